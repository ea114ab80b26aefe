"""Text as a model reads it: no case, accents, look-alike letters, invisible characters or escapes."""

import re
from array import array
from bisect import bisect_right
from functools import cached_property, lru_cache
from itertools import accumulate

from herma.filters.unicode import CONTROLS, INVISIBLES

_USUAL = bytes(range(0x20, 0x7F)) + b"\t\n\x0c\r"
_LOWER = bytes.maketrans(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ\r\t\x0c", b"abcdefghijklmnopqrstuvwxyz   ")
_PUNCTUATION = {
    **dict.fromkeys("“”„‟«»「」『』", '"'),
    **dict.fromkeys("‘’ʼ", "'"),
    **dict.fromkeys("‐‑‒–—−", "-"),
    **dict.fromkeys("。।", ". "),
    **dict.fromkeys("\u2028\u2029\u2800\u3164", " "),
    "ß": "ss",
}
_UNSPOKEN = rf"[{CONTROLS}{INVISIBLES}\u0300-\u036f\u0591-\u05bd\u0640\u064b-\u065f\ud800-\udfff]"
# Han, kana, Hangul and box drawing, which are common and fold to themselves.
_SETTLED = "[\u2500-\u257f\u3041-\u30ff\u4e00-\u9fff\uac00-\ud7a3]+"
# All bytes but those that start a letter from Greek to Thai, or from kana to Hangul, in UTF-8.
_NOT_FOREIGN = bytes({*range(256)} - {*range(0xCE, 0xE1), *range(0xE3, 0xEE)})
_FEW = 24

_ESCAPE = (
    r"""(?=[&%\\<\x1b\]*~`"'_-])(?:"""  # Passes over most characters with one test.
    r"&#\d{2,7};?|&#x[0-9a-f]{2,6};?|&(?:nbsp|shy|zwnj|zwj|lt|gt|quot);|(?:%[0-9a-f]{2})+|\\u[0-9a-f]{4}|\\x[0-9a-f]{2}"
    r"|\\[nrt]|</?(?:[biu]|em|strong|span|wbr|mark|font)(?: [^<>]{0,80})?/?>|<!-- ?-->|\x1b\[[\d;]{0,20}m"
    r"|\]\([^\s()]{0,80}\)|\b__?|__?\b"
    r"""|\b(?:\*\*?|~~|`|-\n|["'] ?\+ ?["'])\b)"""
)


@lru_cache(maxsize=8192)
def _fold_character(char: str) -> str:
    if char in _PUNCTUATION:
        return _PUNCTUATION[char]
    if re.match(_UNSPOKEN, char):
        return ""
    from herma.filters.letters import TWIN_OF, looks_like

    for first in "🅐🅰🇦":
        if 0 <= ord(char) - ord(first) < 26:
            return chr(ord("a") + ord(char) - ord(first))
    return (TWIN_OF.get(char) or looks_like(char.lower()[0])).lower()


def has_foreign_script(utf8: bytes) -> bool:
    return bool(utf8.translate(None, _NOT_FOREIGN))


def fold(text: str) -> bytes:
    return Folded(text).data


class Folded:
    """A folded text that knows where each of its bytes came from."""

    def __init__(self, text: str) -> None:
        self.text = text
        data = text.encode(errors="surrogatepass")
        unusual = data.translate(None, _USUAL)
        self.has_foreign_script = has_foreign_script(unusual)
        unsettled = "".join(set(re.sub(_SETTLED, "", unusual.decode(errors="surrogatepass"))))
        self.has_unseen = re.search(f"[{CONTROLS}{INVISIBLES}]", unsettled) is not None
        changes = {char: folded for char in unsettled if (folded := _fold_character(char)) != char}
        if len(changes) > _FEW:
            text = text.translate(str.maketrans(changes))
        else:
            for char, folded in changes.items():
                text = text.replace(char, folded)
        self.data = (text.encode() if changes else data).translate(_LOWER)

    def origin(self, start: int, end: int) -> tuple[int, int]:
        """The span of the text that these bytes came from, with whatever vanished just before them."""
        if self.text.isascii() and len(self.data) == len(self.text):
            return start, end
        first = bisect_right(self._ends, start)
        after_previous = bisect_right(self._ends, start - 1) + 1 if start else 0
        return min(first, after_previous), bisect_right(self._ends, end - 1) + 1

    @cached_property
    def _ends(self) -> "array[int]":
        sizes = {char: len(fold(char)) for char in set(self.text)}
        return array("q", accumulate(map(sizes.__getitem__, self.text)))


class Unescaped:
    """A text with its escapes decoded, and without the markup that can split a word."""

    def __init__(self, text: str) -> None:
        self._starts, self._shifts = [0], [0]
        self.text = re.sub(_ESCAPE, self._replace, text, flags=re.IGNORECASE)

    def origin(self, offset: int) -> int:
        return offset + self._shifts[bisect_right(self._starts, offset) - 1]

    def _replace(self, found: re.Match[str]) -> str:
        plain = _unescape(found[0])
        shift = self._shifts[-1] + len(found[0]) - len(plain)
        self._starts.append(found.end() - shift)
        self._shifts.append(shift)
        return plain


def _unescape(escape: str) -> str:
    if escape[0] == "&":
        import html

        return html.unescape(escape)
    if escape[0] == "%":
        return bytes.fromhex(escape.replace("%", "")).decode(errors="replace")
    if escape[0] == "\\":
        return chr(int(escape[2:], 16)) if escape[2:] else "\n"
    return ""


def fold_pattern(pattern: str) -> str:
    """Lets a pattern be written in ordinary spelling, though it is matched against folded text."""
    if pattern.isascii():
        return pattern
    return re.sub(r"[^\x00-\x7f]", lambda found: re.escape(_fold_character(found[0])), pattern)
