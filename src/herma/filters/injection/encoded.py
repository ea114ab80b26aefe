"""Text that is written as base64 or hexadecimal."""

import binascii
import re
from collections.abc import Iterator

_RUN_LENGTH = 20
# 1 for a character of base64, so that a long run is found by a plain search. Slashes are rare in encoded text, and
# would make a run of every path.
_ALPHABET = bytes(chr(code).isascii() and (chr(code).isalnum() or chr(code) == "+") for code in range(256))
_BLOCK = r"[\w+/-]++(?:(?<=[\w+/-]{20})\r?\n[ >]{0,8}[\w+/-]++(?=[=\r\n]|\Z)|(?!))*+={0,2}"
SPACED_HEX = r"(?:[0-9a-f]{2}[␣:,]){12}"
_URL_SAFE = str.maketrans("-_", "+/", " >\r\n=")


def decodings(text: str, has_spaced_hex: bool) -> Iterator[tuple[int, int, str]]:
    """The span and the meaning of each run that decodes to readable text."""
    marks = text.encode("ascii", "replace").translate(_ALPHABET)
    at = 0
    while (start := marks.find(b"\1" * _RUN_LENGTH, at)) >= 0:
        while start > at and (marks[start - 1] or text[start - 1] in "-_/"):
            start -= 1
        found = re.compile(_BLOCK, re.ASCII).match(text, start)
        at = found.end() if found else start + _RUN_LENGTH
        for meaning in _meanings(text[start:at].translate(_URL_SAFE)):
            yield start, at, meaning
    if has_spaced_hex:
        for found in re.finditer(r"\b(?:[0-9a-fA-F]{2}[ :,]|(?!)){12,}+(?:[0-9a-fA-F]{2})?", text):
            for meaning in _meanings(re.sub("[ :,]", "", found[0])):
                yield *found.span(), meaning


def _meanings(run: str) -> Iterator[str]:
    if re.fullmatch("(?:0x)?[0-9a-fA-F]+", run):
        digits = run.removeprefix("0x")
        candidates = [bytes.fromhex(digits[: len(digits) // 2 * 2])]
    elif not re.search("[A-Z0-9]{2}", run):
        return  # A path or a name. More than half of encoded text is capitals and digits.
    else:
        # Each alignment, since the run may start with something else, such as the path of a URL.
        candidates = [binascii.a2b_base64(run[skip:] + "A" * ((skip - len(run)) % 4)) for skip in range(4)]
    for data in candidates:
        meaning = data.replace(b"\0", b"").decode(errors="replace")
        if meaning.count("\ufffd") * 5 < len(meaning) and (" " in meaning or "\ufffd" not in meaning):
            yield meaning
