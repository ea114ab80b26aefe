"""Secrets inside base64 or URL encoding, which are decoded and handed to the other rules."""

from binascii import a2b_base64, unhexlify
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate

from herma.filters.secrets.finder import with_escapes
from herma.filters.secrets.keys import LINE_NUMBER
from herma.filters.secrets.rule import LONG_RUN, Match, Rule, Span, line_before, regex

Search = Callable[[bytes], list[Span]]

# Four characters of base64, whose first two show that they stand for ASCII.
_ENCODED_TEXT = r"[CDI-Za-f][A-HQ-Xg-nw-z0-3][\w+/-]{2}"
_ONE_LINE = rf"(?:{_ENCODED_TEXT}){{5}}[\w+/-]*+"
_WRAPPED = rf"(?:[A-Za-z0-9+/]{{60,76}}\r?\n{LINE_NUMBER}|(?!))++[A-Za-z0-9+/]*+"
_DIGITS_OF_LINE = rf"(?:\n{LINE_NUMBER}|(?!))?+(?P<digits>[\w+/-]+)=*"
_FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_PERCENT = r"%([0-9A-Fa-f]{2})"
_URL_BYTES = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.~%+-"


def _in_base64(search: Search, data: bytes, match: Match) -> Sequence[Span]:
    """Each line that holds a part of a secret is hidden whole."""
    lines = list(regex(_DIGITS_OF_LINE).finditer(data, *match.span()))
    digits = b"".join([line["digits"] for line in lines]).translate(_FROM_URL_SAFE)
    # A lone last digit is less than a byte.
    if not (found := search(a2b_base64(digits[: len(digits) - (len(digits) % 4 == 1)] + b"=="))):
        return ()
    from bisect import bisect

    ends = list(accumulate(len(line["digits"]) for line in lines))
    return [
        (line.start("digits"), line.end())
        for start, end in found
        for line in lines[bisect(ends, start * 4 // 3) : bisect(ends, (end * 4 - 1) // 3) + 1]
    ]


def _in_url(search: Search, data: bytes, match: Match) -> Sequence[Span]:
    before = line_before(data, match.start(), 80)
    start = match.start() - len(before) + len(before.rstrip(_URL_BYTES))
    word = data[start : match.end()]
    found = search(regex(_PERCENT).sub(lambda escape: unhexlify(escape[1]), word))
    return [(start + first, start + last) for first, last in with_escapes(word, found, _PERCENT, 1)] if found else ()


def rules(search: Search) -> list[Rule]:
    return [
        Rule([LONG_RUN], f"(?:{_WRAPPED}|{_ONE_LINE})={{0,2}}", partial(_in_base64, search)),
        # An encoded `:` or `=`, without which no setting, header or URL can be written.
        Rule(["%3A", "%3D", "%3a", "%3d"], r"[\w.~%+/=-]{11,}", partial(_in_url, search)),
    ]
