"""Tells values that a machine drew at random from words and names."""

from functools import cache
from itertools import pairwise, repeat

from herma.filters.secrets.rule import regex

# Each letter, then the letters that commonly follow it: 97% of the pairs in words and identifiers, 44% of all pairs.
_FOLLOWERS = (
    "abcdfgiklmnprstuvwxy baceijlorsuy cacehiklmorstuy dadeilorstu eabcdefgiklmnopqrstvwxy faefilorstu gaeghilnorstu "
    "haeiortu iabcdefglmnoprstvxz jeou keilsw labdefilopstuy mabeilmopsuy nacdefgiklnopstuvy oabcdfgiklmnoprstuvwx "
    "padefhiloprstuy qlu racdefgiklmnoprstuvy sacefghiklmopqstuwy tacdefhilmnoprstuwy uabcdefgilmnoprst vaeio "
    "waehinors xaceipt yeinopst ze"
)
# Lower case, upper case, digit and separator. Everything else is a symbol.
_KINDS = bytes(
    ord("a" if c.islower() else "A" if c.isupper() else "0" if c.isdigit() else "_" if c in b"_-./: " else "!")
    for c in (bytes((byte,)) for byte in range(256))
)
_SAMPLE = 40
_ALGORITHM = r"""(?x)
    (?i: sha-?(?:1|2\d\d|384|512) | pkcs | x50\d | pbkdf | hmac | argon2 | [dex]25519 | oauth | base64 | utf-?[813] )
  | MD5 | AES | DES | RSA
"""


@cache
def _surprises() -> dict[tuple[int, int], float]:
    """How unlike a name each pair of neighbours is. A pair that is not listed scores 1."""
    scores = {(first, second): 0.5 for first in b"0123456789" for second in b"0123456789"}
    for first, *followers in _FOLLOWERS.encode().split():
        for second in followers:
            scores[first, second] = scores[first - 32, second] = scores[first - 32, second - 32] = 0
    return scores


def _surprise(value: bytes) -> float:
    """Neighbours that a name would not have. Separators and the humps of camel case do not count."""
    kinds = value.translate(_KINDS)
    total = sum(map(_surprises().get, pairwise(value), repeat(1.0)))
    return total - 2 * kinds.count(b"_") - kinds.count(b"aaAa") * 0.8


def is_jumbled(value: bytes) -> bool:
    """Digits and cases alternate as in no name. This settles most random values at a tenth of the cost."""
    kinds = value[-_SAMPLE:].translate(_KINDS)
    jumps = kinds.count(b"0a") + kinds.count(b"0A") + kinds.count(b"AaA") + kinds.count(b"aAA")
    return jumps >= 2 + len(kinds) / 12 + kinds.count(b"_") / 2 and value.isascii()


def _is_mostly_words(value: bytes) -> bool:
    """Names such as `xmlSecPkcs12Load` are surprising in places, but a random value is surprising all through."""
    if value.translate(_KINDS).count(b"aa") * 6 < len(value) or (value.isalnum() and value.islower()):
        return False
    words = regex(r"[A-Z][a-z]{2,}|[a-z]{3,}").findall(value)
    weight = sum(len(word) - (len(word) == 3) for word in words if _surprise(word) <= (len(word) > 5))
    return weight >= max((0.55 if value.isalnum() else 0.45) * len(value), 5)


def looks_random(value: bytes) -> bool:
    if is_jumbled(value):
        return True
    sample = value[-_SAMPLE:]
    is_surprising = _surprise(sample) >= 0.14 * len(sample) + 1.6 and value.isascii()
    return is_surprising and not _is_mostly_words(sample) and not names_an_algorithm(sample)


def names_an_algorithm(value: bytes) -> bool:
    """A random value has `AES` in it now and then, but is still random without it."""
    rest, found = regex(_ALGORITHM).subn(b"", value)
    return found > 0 and not (len(rest) >= 12 and rest.isalnum() and _surprise(rest) >= 0.4 * len(rest))


def is_very_random(value: bytes, mixed_case: bool = True) -> bool:
    sample = value[-_SAMPLE:]
    cased = has_mixed_case(value) if mixed_case else value.lower() != value.upper()
    return cased and _surprise(sample) >= 0.38 * len(sample) and looks_random(value)


def is_unlike_words(value: bytes) -> bool:
    """A short random value often falls short of `looks_random`. Under a secret's name, a little strangeness will do."""
    return 8 <= len(value) <= 20 and value.isalnum() and _surprise(value) >= 2 and not _is_mostly_words(value)


def is_long_and_strange(value: bytes) -> bool:
    """A random value may spell a few syllables by chance. A name that long has next to no odd neighbours."""
    return len(value) >= 16 and value.isalnum() and _surprise(value[-_SAMPLE:]) >= 3.5


def is_plain_word(value: bytes) -> bool:
    if not value.isalpha() or len(value) > 15 or has_mixed_case(value[1:]):
        return False
    word = value.lower()
    vowels = len(word) - len(word.translate(None, b"aeiouy"))
    return _surprise(word) <= 1 and vowels * 5 >= len(word)


def has_mixed_case(value: bytes) -> bool:
    return value != value.lower() and value != value.upper()
