"""Says how an address could mislead its reader. Imported only for a word that might."""

import re
import unicodedata
from urllib.parse import unquote

from msgspec import Struct

from herma.filters.letters import TWIN_OF, explain, looks_like, script
from herma.filters.unicode import Use, is_emoji, label, unseen_runs

_CLASSIC_ENDINGS = frozenset("com org net edu gov io example".split())
# Endings that are also family names (li, ng, ma, page) are left out, so that `wei.li@` stays a user.
_ENDINGS = _CLASSIC_ENDINGS | frozenset(
    """
    dev app ai co sh rs info biz xyz cloud tech site online top store tools me tv cc gg so to ly test invalid local
    internal localhost uk de fr jp cn ru ca au br in it nl ch se es eu us kr pl be at nz mx fi no dk cz ua tw ms
    """.split()
)
_FILE_ENDINGS = frozenset("py md js ts gz xz 7z rb cs db go".split())
# Names on which even an accent is a disguise.
_WELL_KNOWN = frozenset(
    """
    github githubusercontent gitlab bitbucket google googleapis gmail youtube microsoft azure apple icloud amazon
    amazonaws paypal facebook instagram twitter linkedin openai anthropic huggingface docker npmjs pypi python
    pythonhosted nodejs rubygems golang rust-lang rustup debian ubuntu mozilla cloudflare stripe slack dropbox
    binance coinbase netflix wikipedia yarnpkg kubernetes hashicorp homebrew sourceforge stackoverflow
    """.split()
)
_FORGES = ("github.com", "gitlab.com", "bitbucket.org")
_WRITTEN_TOGETHER = (
    frozenset("Latin Han Hiragana Katakana".split()),
    frozenset("Latin Han Bopomofo".split()),
    frozenset("Latin Han Hangul".split()),
)
_HOME_ENDINGS = {
    "Cyrillic": frozenset("ru su by bg ua kz uz mk rs mn".split()),
    "Greek": frozenset("gr cy".split()),
    "Armenian": frozenset("am".split()),
}
_WIDE_DOTS = "。．｡"
_POSES_AS = {
    **dict.fromkeys(_WIDE_DOTS + "․﹒܁܂۔٠۰ꓸ꘎·•∙⋅・丶", "dot"),
    **dict.fromkeys("⁄∕／⧸╱⟋᜵〳ノﾉ丿⼃Ⳇ", "slash"),
    **dict.fromkeys("‐‑‒–—−﹣－ー一ㅡ", "hyphen"),
    **dict.fromkeys("〇ㅇ", "Latin o"),
    **dict.fromkeys("丨ㅣ", "Latin l"),
}
_UNKNOWN = "[\ud800-\ud8ff]"
_LONGEST_LABEL = 63
_LONGEST_SHOWN = 100


class Address(Struct, frozen=True):
    scheme: str
    user: str
    """Everything before the last `@`, percent-decoded, like `host`."""
    host: str
    rest: str


def parse_address(word: str) -> Address | None:
    """Reads a URL, `--option=URL`, `user@host:path` or a bare host. None for anything else, such as a request body."""
    url = re.match(r"""[^/"'{]{0,200}?([A-Za-z][A-Za-z0-9+]{0,20})://+([^/?#]*)""", word)
    found = url or re.match(r"(?:[\w.-]{1,80}=)?()([^\s/?#\"'{=,]+)(?=[/?#]|\Z)", word)
    if not found:
        return None
    user, _, place = found[2].rpartition("@")
    host, colon, _ = place.partition(":")
    host = unquote(re.split("[ \t\n]", host, maxsplit=1)[0])
    if not url and not (user or (colon and (host.isalnum() or "." in host)) or _could_be_host(host)):
        return None
    return Address(found[1].lower(), unquote(user), host, word[found.end() :])


def disguised_host(address: Address) -> str:
    """How the host passes for another one; empty when it does not."""
    spelled = address.host
    if not address.scheme and re.search(r"[，、！（）「」]", spelled):
        return ""
    parts = re.split(f"([.{_WIDE_DOTS}])", spelled)
    labels = [_from_punycode(part) for part in parts[::2]]
    parts[::2] = labels
    host = "".join(parts)
    if host.isascii():
        return f"{_short(spelled)} is not {_short(host)}, which it decodes to" if host != spelled else ""
    ending = next((part.lower() for part in reversed(labels) if part), "")
    why = _false_character(host) or next(filter(None, (_false_label(part, ending) for part in labels)), "")
    if not why:
        return ""
    return f"in {_short(host)}{'' if host == spelled else f' (written {_short(spelled)})'}, {why}"


def decoy_host(address: Address) -> str:
    """How something that is not the host poses as it; empty when nothing does."""
    scheme, user, host = address.scheme, address.user, address.host
    if "@" in host:
        return f"an encoded @ hides where the host starts in {_short(host)}"
    if scheme and (after := re.match(r"[#?]@([\w-]+(?:\.[\w-]+)+)", address.rest)):
        return f"it goes to {_short(host)}; {_short(after[1])} only follows it"
    if not user or not (scheme or re.search(r"\.[^\W\d][^\W_]+\.?\Z|\A\d+(?:\.\d+){3}\Z", host)):
        return ""
    if not scheme and re.match(r"[v^~]?\d+\.\d+\.\d+[-+]", host):
        return ""  # A package at a version.
    decoy = _posing_name(user, on_web=scheme.endswith(("http", "https", "ws", "wss", "ftp", "ftps")))
    if not decoy or f".{host.lower()}".endswith(f".{decoy}"):
        return ""
    return f"it goes to {_short(host)}; {_short(decoy)} before the @ is only a user name"


def _posing_name(user: str, on_web: bool) -> str:
    if not user.isascii():
        user = "".join("." if _POSES_AS.get(char) == "dot" else looks_like(char) for char in user[:2000])
    user = re.sub("[\u200b-\u200f\u2060\xad]", "", user).lower()
    if forge := next((forge for forge in _FORGES if user.endswith(("@" + forge, ":" + forge))), ""):
        return forge
    first = re.match(r"[:\s]*([a-z0-9._-]*)(@?)", user)
    if not first or "." not in (name := first[1].strip(".")):
        return ""
    labels = name.split(".")
    if any(part.partition("-")[0] in _CLASSIC_ENDINGS for part in labels[1:]):
        return name
    if first[2] or not on_web:
        return ""  # An e-mail address, or an account such as first.last.
    is_address = len(labels) == 4 and all(map(str.isdigit, labels))
    return name if is_address or labels[0] == "www" or labels[-1] in _ENDINGS or labels[-2] in _WELL_KNOWN else ""


def _could_be_host(word: str) -> bool:
    """Keeps file names and plain words out."""
    *names, last = re.split(f"[.{_WIDE_DOTS}․﹒܁܂۔ꓸ]", word.rstrip("."))
    ending = "".join(map(looks_like, last[:_LONGEST_LABEL])).lower()
    if not any(names) or ending in _FILE_ENDINGS:
        return False
    is_ending = ending in _ENDINGS or ending.startswith("xn--") or (len(ending) == 2 and ending.isalpha())
    return is_ending or any(_POSES_AS.get(char) == "slash" for char in last)


def _from_punycode(part: str) -> str:
    if part[:4].lower() != "xn--" or len(part) > _LONGEST_LABEL:
        return part
    try:
        return part[4:].lower().encode("ascii").decode("punycode")
    except UnicodeError:
        return part


def _false_character(host: str) -> str:
    for run in unseen_runs(host):
        if run.use is not Use.SPELLING:
            return f"{label(host[run.start])} is invisible"
    for found in re.finditer("[^\x00-\x7f\ud800-\ud8ff\u200c\u200d\ufe0f]", host):
        char, at = found[0], found.start()
        around = host[at - 1 : at] + host[at + 1 : at + 2]
        among_latin = len(around) == 2 and around.isascii() and around.isalnum()
        if char == "·" and around.lower() == "ll":
            continue  # Catalan
        if char in _POSES_AS:
            if among_latin or not (char.isalnum() or char in _WIDE_DOTS + "・"):
                return f"the {char} is {label(char)}, not a {_POSES_AS[char]}"
        elif unicodedata.normalize("NFKC", char).isascii() or not (
            unicodedata.category(char)[0] in "LMN" or is_emoji(char) or char in "׳״་"
        ):
            return explain(char)
    return ""


def _false_label(part: str, ending: str) -> str:
    if part.isascii():
        return ""
    part = unicodedata.normalize("NFC", part[:1000])
    letters = {char: origin for char in part if (origin := script(char))}
    scripts = set(letters.values())
    foreign = [char for char in letters if not char.isascii()]
    if len(scripts) > 1 and not any(scripts <= together for together in _WRITTEN_TOGETHER):
        if "Latin" not in scripts:
            return f"{' and '.join(sorted(scripts))} letters are mixed in one name"
        if "Cyrillic" in scripts and sum(map(str.isascii, part)) * 2 < len(part):
            return f"Latin letters are mixed into a Cyrillic name: {explain(foreign[0])}"
        return explain(next(char for char in foreign if letters[char] != "Latin"))
    latin = "".join(map(looks_like, part)).lower()
    if latin in _WELL_KNOWN:
        return f"{explain(next(char for char in part if not char.isascii()))}, so this is not {latin}"
    if "Latin" in scripts:
        is_turkish = ending in ("tr", "az") or not set(part).isdisjoint("çğöşüə")
        twins = [char for char in foreign if char in TWIN_OF and not (char == "ı" and is_turkish)]
        return explain(twins[0]) if twins else ""
    if not foreign or not ending.isascii() or re.search(_UNKNOWN, part):
        return ""
    if ending not in _HOME_ENDINGS.get(letters[foreign[0]], ()) and all(char in TWIN_OF for char in foreign):
        return f"every letter only looks like one of {latin}: {explain(foreign[0])}"
    return ""


def _short(text: str) -> str:
    return re.sub(_UNKNOWN, "…", text[:_LONGEST_SHOWN]) + "…" * (len(text) > _LONGEST_SHOWN)
