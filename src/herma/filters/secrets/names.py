"""Reads a setting's name for what it says about the value."""

from enum import IntEnum
from functools import lru_cache

from herma.filters.secrets.rule import any_case, regex


class Holds(IntEnum):
    NOTHING = 0
    PERHAPS_KEY = 1
    """A bare `key` or `seed`, more often a map's or a test's. The value must be a long token in mixed case."""
    PERHAPS_SECRET = 2
    """The value must look like a token."""
    SECRET = 3
    """Machine-made, as a rule."""
    PASSWORD = 4
    """It may be something that a person thought of."""


# Looking a member up in its class takes as long as a regular expression does.
NOTHING, PERHAPS_KEY, PERHAPS_SECRET, SECRET, PASSWORD = Holds
_TELLING = "passw passphrase passcode secret token credential key pwd psw jwt mnemonic kennwort senha contrasena"
_AMBIGUOUS = (
    "pass auth bearer pw psk creds salt pepper session sessionid sessid cookie _pat _pin .sid login seed signing hmac "
    "encrypt appid authtok"
)
# Every name that holds anything has one of these in it. A word that is part of many others must end the name.
CUES = [
    *any_case(_TELLING.split()),
    *(word + end for word in any_case(_AMBIGUOUS.split()) for end in ("=", ":", " =", '"', "'", "\\")),
    *(word + end for word in any_case(["pass", "auth", "pw", "psk", "salt", "appid"]) for end in " \t_>(["),
    *("license:", "license=", "LICENSE="),
    *("sessionId", "SessionId", "honeycomb-team", "Honeycomb-Team"),
]
_NAME_BYTES = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PASSWORDS = tuple(
    _words(
        "password passwords passwort passwd passphrase passcode requirepass masterauth sshpass kennwort senha "
        "contrasena storepass keypass rootpw bindpw dbpass dbpwd userpwd authtok"
    )
)
_SHORT_PASSWORDS = _words("pass pwd pw psw pswd psk")
_ACCOUNTS = _words("db smtp admin user root ssh become sudo mail ftp proxy wifi bind auth login card sim hsm so")
_SECRETS = tuple(_words("secret token credential credentials apikey accesskey"))
_WEAK = _words(
    "auth oauth authorization cookie bearer jwt creds cred secrets tokens pat salt pepper "
    "session sessionid phpsessid jsessionid login signing hmac encrypt license licence seed appid"
)
_SECRET_KEYS = _words(
    "api access secret private auth account master signing encryption encrypt app application client license licence "
    "subscription service admin shared preshared session consumer deploy webhook hmac jwt aes write functions unseal "
    "recovery"
)
_OTHER_KEYS = _words(
    "recv public pub publishable cache foreign sort partition idempotency gpg pgp host row object s hash range map "
    "dict index lookup unique site translation message parent query group dedup project lock socket websocket"
)
_OTHER_TOKENS = _words(
    "page next continuation pagination sync cancel cancellation eos bos pad unk sep cls mask key lock change "
    "idempotency request creation forward backward sequence starting resume export update"
)
# As the last word, these say that the value is about the secret and is not the secret.
_ABOUT = _words(
    "id ids name names file files filename path dir url uri endpoint host port type types kind length len size count "
    "limit max min ttl expiry expires expiration timeout at time date header field label prompt hint message "
    "error regex re pattern format prefix suffix env var ref arn hash hashed digest sha md checksum fingerprint "
    "thumbprint version algorithm alg method mode policy provider enabled required user username email address domain "
    "sock socket class index chars characters alphabet oid guid uuid etag commit revision"
)
_PUBLIC = _words(
    "id ids uid uuid guid oid sid arn etag hash hashed sha md digest checksum integrity fingerprint thumbprint commit "
    "revision rev ref version public pub publishable certificate cert serial nonce iv trace signature sig"
)
_QUALIFIERS = _words(
    "value val material content b hex str string raw plain prod production dev test staging live old new base v "
    "confirm confirmation repeat again"
)


def name_before(data: bytes, end: int) -> tuple[bytes, bytes]:
    """What leads up to the name that ends at `end`, and the name."""
    before = data[end - 80 if end > 80 else 0 : end]
    lead = before.rstrip(_NAME_BYTES)
    return lead, before[len(lead) + (lead[-1:] == b"\\") :]


def words_in(name: bytes) -> list[str]:
    return [word.lower().decode() for word in regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])").findall(name)]


def is_public(text: bytes) -> bool:
    """Whether these words announce a value that looks random and is no secret."""
    return not _PUBLIC.isdisjoint(words_in(text))


@lru_cache(maxsize=4096)
def classify(name: bytes) -> Holds:
    words = words_in(name)
    while len(words) > 1 and (words[-1] in _QUALIFIERS or len(words[-1]) == 1):
        words.pop()
    if not words:
        return NOTHING
    if words[-2:] in (["session", "id"], ["secret", "id"], ["connect", "sid"], ["honeycomb", "team"]):
        return PERHAPS_SECRET
    if words[-1] in _ABOUT or words[0] == "hashed" or "public" in words:
        return NOTHING
    holds = _ending(words, shouted=name.isupper())
    if holds:
        return holds
    inner = max((_ending(words[:end], shouted=False) for end in range(1, len(words))), default=NOTHING)
    return PERHAPS_SECRET if inner >= PERHAPS_SECRET else inner


def _ending(words: list[str], shouted: bool) -> Holds:
    last, before = words[-1], words[-2] if len(words) > 1 else ""
    if last.endswith(_PASSWORDS):
        return PASSWORD
    if last in _SHORT_PASSWORDS:
        # `PWD` is the working directory, and compilers and test runners have passes.
        return PASSWORD if last == "psk" or (before and (shouted or before in _ACCOUNTS)) else SECRET
    if last == "mnemonic":
        # User interfaces and assemblers have them too.
        return PASSWORD if shouted or before in ("", "wallet", "seed") else NOTHING
    if last == "pin":
        return PASSWORD if before in _ACCOUNTS else NOTHING
    if last == "token" and before in _OTHER_TOKENS:
        return NOTHING
    if last.endswith(_SECRETS):
        return SECRET
    if last.endswith("key") and last[:-3] in _SECRET_KEYS:
        return SECRET
    if last in ("key", "keys"):
        if before in _OTHER_KEYS:
            return NOTHING
        if before in _SECRET_KEYS and last == "key":
            return SECRET
        return PERHAPS_SECRET if before else PERHAPS_KEY
    if last in ("salt", "seed", "license") and not before:
        return PERHAPS_KEY
    return PERHAPS_SECRET if last in _WEAK or (last.endswith("key") and shouted) else NOTHING
