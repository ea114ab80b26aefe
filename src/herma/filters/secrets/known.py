"""Secrets known by value, in the encodings that programs print them in."""

from binascii import b2a_base64
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

from herma.filters.secrets.names import SECRET, classify
from herma.filters.secrets.randomness import is_plain_word, is_very_random, looks_random
from herma.filters.secrets.rule import Match, Rule, Span, decode, encode, regex
from herma.filters.secrets.values import is_location, is_stand_in, is_token, is_uuid

SHORTEST = 8
# A longer value is sought in pieces, so that a stream never has to hold much back.
_LONGEST = 2_000
_PUBLIC_WORDS = frozenset({"MODEL", "VERSION", "SHA", "COMMIT", "REVISION", "IMAGE", "TAG", "HOST", "REGION", "USERS"})
_ALNUM = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
_SPLIT_AT_SYMBOLS = bytes(byte if byte in _ALNUM else 32 for byte in range(256))
_OTHER_SPELLINGS = {
    " ": r"|\+",
    "&": "|&amp;",
    "<": "|&lt;",
    ">": "|&gt;",
    '"': "|&quot;|&#34;",
    "'": r"""|&#x27;|&#39;|'\\''|'"'"'|''""",
    "\t": r"|\\t",
    # In URL-safe base64.
    "+": "|-",
    "/": "|_",
}
# What those spellings, and the ones that any symbol has, start with.
_ESCAPE_STARTS = "%\\&'+-_"
_LONGEST_SPELLING = 20
_LONGEST_CUE = 10


def secrets_in(name: str, value: str, *, secret_name: bool, secret_file: bool = False) -> Iterator[str]:
    """What is worth hiding everywhere in a variable: not the paths, hosts and modes that stand among secrets."""
    data, holds = encode(value.strip()), classify(encode(name))
    if len(data) < SHORTEST:
        return
    if b"://" in data and (password := regex(r"://[^\s/:]*:(\S+)@").search(data)):
        from urllib.parse import unquote

        text = decode(password[1])
        yield from () if text.startswith("${") else {text, unquote(text)}
    if holds >= SECRET or (secret_name and holds):
        is_path = data.startswith((b"/", b"~/", b"./", b"../")) and is_location(data)
        is_address = b"://" in data and not looks_random(data)
        if not (is_path or is_address or data.startswith(b"${") or (is_stand_in(data) and not looks_random(data))):
            yield value
    elif (secret_name or (secret_file and len(data) >= 12)) and _is_random_value(name, data):
        yield value


def _is_random_value(name: str, data: bytes) -> bool:
    if b" " in data or is_location(data) or not looks_random(data):
        return False
    if not _PUBLIC_WORDS.isdisjoint(name.upper().split("_")):
        return False
    longest = max(data.translate(_SPLIT_AT_SYMBOLS).split(), key=len, default=b"")
    # Lists, versions, addresses and product names come in short pieces. So does a password with symbols in it.
    return is_token(longest, 12) or is_uuid(data) or is_very_random(data, mixed_case=False)


def needles(value: str) -> list[bytes]:
    """What to look for. No needle spans lines, so a value of several lines is hidden line by line."""
    lines = [line.strip() for line in value.replace("\r", "\n").split("\n")]
    if len(value.strip()) < SHORTEST or is_plain_word(encode(value.strip())):
        return []
    if len(lines := [line for line in lines if line and not line.startswith("-----")]) > 1:
        telling = [line for line in lines if len(line) >= SHORTEST and not is_plain_word(encode(line))]
        lines = telling or [line for line in lines if len(line) >= 4]
    return [
        encode(line[max(min(start, len(line) - _LONGEST), 0) :][:_LONGEST])
        for line in lines
        for start in range(0, len(line), _LONGEST)
    ]


def _spellings(character: str) -> str:
    """One character as it is, in a URL, after a backslash, in JSON or in HTML."""
    data = encode(character)
    if data.isalnum():
        return character
    plain = "".join(f"\\x{byte:02x}" for byte in data)
    in_url = "".join(f"%(?:25)?{byte:02x}" for byte in data)
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    in_json = "".join(rf"\\u{unit}" for unit in units)
    others = _OTHER_SPELLINGS.get(character, "")
    return rf"(?:(?i:{in_url}|{in_json}){others}|\\?{plain})"


def _base64_cores(needle: bytes) -> Iterator[bytes]:
    """The characters that depend on the value alone, at each of the three offsets that it can have in encoded data."""
    for offset in range(3):
        encoded = b2a_base64(bytes(offset) + needle, newline=False)
        yield encoded[(0, 2, 3)[offset] : (offset + len(needle)) * 4 // 3]


class _Spelled(Rule):
    """One text, however its symbols are escaped. Its cue is its longest word, which no escaping changes."""

    def __init__(self, text: str, is_base64: bool = False) -> None:
        word = max(encode(text).translate(_SPLIT_AT_SYMBOLS).split(), key=len, default=b"").decode()
        start = text.index(word)
        self._head, self._rest, self._is_base64 = text[:start], text[start:], is_base64
        symbol = self._rest[len(word) : len(word) + 1]
        is_telling = len(word) >= 4 or not symbol
        cues = [word[:_LONGEST_CUE]] if is_telling else [word + each for each in {symbol, *_ESCAPE_STARTS}]
        super().__init__(cues, "", self._found, overlaps=True)

    @cached_property
    def match(self) -> Callable[[bytes, int], Match | None]:
        """Built when first needed, since few texts hold even the cue of a known value."""
        return regex(f"(?=({''.join(map(_spellings, self._rest))}))").match

    def _found(self, data: bytes, match: Match) -> Sequence[Span]:
        start, end = match.span(1)
        if self._head:
            floor = max(start - _LONGEST_SPELLING * len(self._head), 0)
            if not (head := regex("".join(map(_spellings, self._head)) + r"\Z").search(data, floor, start)):
                return ()
            start = head.start()
        # The character after the core of a base64 form still holds a few bits of the value.
        tail = regex(r"[\w+/-]?={1,2}").match(data, end) if self._is_base64 else None
        return ((start, tail.end() if tail else end),)


def known_rules(needles: Iterable[bytes]) -> Iterator[Rule]:
    for needle in needles:
        yield _Spelled(decode(needle))
        yield from (_Spelled(core.decode(), is_base64=True) for core in _base64_cores(needle))
        for in_hex in (needle.hex(), "%" + needle.hex("%")):
            forms = {in_hex, in_hex.upper()}
            yield Rule([form[:_LONGEST_CUE] for form in forms], "|".join(forms), _whole_match, overlaps=True)


def _whole_match(data: bytes, match: Match) -> Sequence[Span]:
    return (match.span(),)
