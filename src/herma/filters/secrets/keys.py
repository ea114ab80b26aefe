"""Private keys. Each line gets its own placeholder, so line numbers hold and a part of the file can be restored."""

from collections.abc import Iterator, Sequence
from functools import cache

from herma.filters.secrets.randomness import has_mixed_case, looks_random
from herma.filters.secrets.rule import Match, Rule, Span, line_before, regex

REACH_AFTER_HEADER = 24_000
_REACH_BEFORE_FOOTER = 8_000
OPENERS = ("PRIVATE KEY", "Private-Lines:", "Static key")

_LABEL = r"(?:[A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?|OpenVPN Static key V1) ?----"
_LINE_END = r"\r\n?|\n|\\\\{0,7}+(?:r\\{1,8}+)?n|&#(?:10|xA);|<br ?/?>"
_ARMOUR = r"(?:Proc-Type|DEK-Info|Version|Comment|Hash|Charset): "
_PIECE = r"""(?P<text>(?:[A-Za-z0-9+/]++|\\/|(?!))++=*)(?:(?=(?P<line_end>[\\"'`,;+ \t)$.]*\Z))|)"""
_FULL_LINE = r"\r?\n[ \t]*+([A-Za-z0-9+/]{60,76}+)(?=\r?\n)"
# Indentation, and what `cat -n` or `grep -n` puts before a line.
LINE_NUMBER = r"[ \t]*(?:\d+[:\t|-][ \t]*)?"
_WRAPPED_LINE = rf"{LINE_NUMBER}([A-Za-z0-9+/]{{60,76}})\r?\n"
# How keys start in base64. After `MII` come three characters of length.
_BARE_KEYS = {
    "RSA in PKCS #8": "MII...IBADANBgkqhkiG9w0BAQEFAAS",
    "RSA in PKCS #1": "MII...IBAAK",
    "a curve in SEC 1": "MHcCAQEEI",
    "a curve in PKCS #8": "MIGHAgEAMBMG",
    "Ed25519 in PKCS #8": "MC4CAQAwBQYDK2V",
    "OpenSSH": "b3BlbnNzaC1rZXktdjE",
    "a PEM file, encoded again": "LS0tLS1CRUdJTiB(?:QUklWQVRF|SU0EgUFJJVkFU|FQyBQUklWQVRF|PUEVOU1NIIFBSSVZB)",
}
BARE_KEY_CUES = ("MII", "MHcCAQEEI", "MIGHAgEA", "MC4CAQAw", "b3BlbnNz", "LS0tLS1C")


def _lines(data: bytes, start: int, limit: int) -> Iterator[Span]:
    """Lines however they are ended: really, or by an escape inside a string."""
    limit = min(limit, len(data))
    if (next_key := data.find(b"BEGIN ", start, limit)) >= 0:
        limit = next_key + len(b"BEGIN ")
    for ending in regex(_LINE_END).finditer(data, start, limit):
        yield start, ending.start()
        start = ending.end()
    if limit == len(data) or next_key >= 0:
        yield start, limit


def _body(data: bytes, start: int, width: int = 0, in_diff: bool = False) -> list[Span]:
    """The base64 after a header, up to the footer or to where a key that was cut short gives way to other text."""
    spans: list[Span] = []
    # Most keys are printed as they are saved, and need no closer look.
    limit = start + REACH_AFTER_HEADER
    while not in_diff and (line := regex(_FULL_LINE).match(data, start, limit)):
        spans.append(line.span(1))
        start, width = line.end(), len(line[1])
    idle = 0
    for first, last in _lines(data, start, limit):
        footer = regex("---- ?(?:END|BEGIN)").search(data, first, last)
        last = footer.start() if footer else last
        first += in_diff and data[first : first + 1] == b"+"
        pieces = [] if regex(_ARMOUR).search(data, first, last) else _pieces(data, first, last, width, not spans)
        if pieces:
            begin, end = pieces[0][0], pieces[-1][1]
            if spans and not regex(r"[\r\n]").search(data, spans[-1][1], begin):
                begin = spans.pop()[0]
            spans.append((begin, end))
            idle, width = 0, pieces[-1][1] - pieces[-1][0]
        else:
            idle += 1
        if footer or idle > (2 if spans else 5):
            break
    return spans


def _pieces(data: bytes, first: int, last: int, width_above: int, is_first: bool) -> list[Span]:
    """The key material on one line, after whatever a pager, a logger or a string's quotes put before it."""
    pieces: list[Span] = []
    for found in regex(_PIECE).finditer(data, first, last):
        text, ends_line = found["text"], found["line_end"] is not None
        follows_key = width_above >= 40 or (bool(pieces) and found.start() == pieces[-1][1] + 1)
        is_cut_start = is_first and len(text) >= 8 and text.startswith((b"MI", b"b3Bl"))
        if _is_key_line(text, ends_line) or (ends_line and (is_cut_start or (follows_key and _is_last_line(text)))):
            pieces.append(found.span())
    return pieces


def _is_key_line(text: bytes, ends_line: bool) -> bool:
    if len(text) < (16 if ends_line else 40):
        return False
    if not has_mixed_case(text):
        return len(text) == 32 and looks_random(text)  # OpenVPN writes hex
    return len(text) >= 60 or looks_random(text) or b"AAAA" in text


def _is_last_line(text: bytes) -> bool:
    """It can be as short as four characters."""
    return (
        len(text) >= 4 and not text.isdigit() and (text.endswith(b"=") or has_mixed_case(text[1:]) or len(text) >= 40)
    )


def _after_header(data: bytes, match: Match) -> Sequence[Span]:
    return _body(data, match.end(), in_diff=line_before(data, match.start(), 6) == b"+-----")


def _headless(data: bytes, match: Match) -> Sequence[Span]:
    continues = len(match[0]) in (64, 70, 76) and data[match.end() : match.end() + 1] in (b"\r", b"\n")
    return [match.span(), *(_body(data, match.end(), len(match[0])) if continues else ())]


def _wrapped_lines_before(data: bytes, end: int) -> list[Span]:
    """The base64 of the full lines that lead up to `end`, a line's start, last line first."""
    spans: list[Span] = []
    floor = end - _REACH_BEFORE_FOOTER
    while end > max(floor, 0):
        start = data.rfind(b"\n", max(end - 201, 0), end - 1) + 1
        line = regex(_WRAPPED_LINE).fullmatch(data, start, end) if 60 < end - start <= 200 else None
        if not line or not has_mixed_case(line[1]):
            break
        spans.append(line.span(1))
        end = start
    return spans


def _before_footer(data: bytes, match: Match) -> Sequence[Span]:
    """The end of a key without its header, as `tail` shows it."""
    floor = max(match.start() - 200, 0)
    last = regex(rf"\n{LINE_NUMBER}([A-Za-z0-9+/]+=*)\r?\n[ \t\d:|-]*$").search(data, floor, match.start())
    above = _wrapped_lines_before(data, last.start() + 1) if last else []
    return [*above, last.span(1)] if last and above else ()


@cache
def rules() -> list[Rule]:
    dashes = "(?:(?<=----)|(?<=---- ))"
    return [
        Rule(["BEGIN ", "Private-Lines:"], rf"{dashes}BEGIN {_LABEL}|Private-Lines: \d+", _after_header, overlaps=True),
        Rule(["END "], f"{dashes}END {_LABEL}", _before_footer, overlaps=True),
        Rule(BARE_KEY_CUES, f"(?:{'|'.join(_BARE_KEYS.values())})[A-Za-z0-9+/]{{16,}}=*", _headless, overlaps=True),
    ]
