"""Regular expressions as sed and Perl read them, run by RE2, which takes linear time whatever they are."""

import re
from typing import Any

import re2
from msgspec import Struct

_LONGEST_EXPRESSION = 1_000
_NOT_TEXT = "[\ud800-\udfff]"
_NOT_UTF8 = "[\ud900-\udfff]"  # the other surrogates are marks
_LONGEST_LINE = 5_000
_MOST_ADDED = 1_000_000
_PIECE = r"(?s)\[\^?\]?(?:\[:\w+:\]|[^\]]|(?!))*+\]|\\.|."
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_WORD_EDGE = r"\\[bB<>]"


class CannotFollow(Exception):
    pass


class Dialect(Struct, frozen=True):
    is_extended: bool = False
    is_perl: bool = False


def unescaped(text: str) -> str:
    return re.sub(r"(?s)\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), text)


class Expression:
    def __init__(self, source: str, dialect: Dialect, *, ignores_case: bool = False) -> None:
        has_variable = dialect.is_perl and re.search(r"(?<!\\)(?:\$[^|)]|@[\w{])", source)
        if has_variable or len(source) > _LONGEST_EXPRESSION or re.search(_NOT_TEXT, source):
            raise CannotFollow
        self._source, self._is_perl = source, dialect.is_perl
        options = re2.Options()
        options.longest_match = options.dot_nl = not dialect.is_perl
        options.case_sensitive, options.log_errors = not ignores_case, False
        try:
            self._compiled = re2.compile("(?m)" + source if dialect.is_perl else _translated(source, dialect), options)
        except re2.error as error:
            raise CannotFollow from error

    def search(self, line: str, start: int = 0) -> Any:
        if len(line) > _LONGEST_LINE:
            raise CannotFollow
        if not line.isascii():
            if re.search(_NOT_UTF8, line):
                raise CannotFollow
            # What counts as a letter depends on the locale.
            if re.search(rf"{_WORD_EDGE}|\\[wW]|\[:(?!space|blank|digit)", self._source) and re.search(
                r"[^\W\0-\x7f]", line
            ):
                raise CannotFollow
            # A mark takes part as one character that is like no other.
            line = re.sub("[\ud800-\ud8ff]", "\ufffd", line)
        # Perl sees the line with its line break.
        return self._compiled.search(line + "\n" * self._is_perl, start)

    def substitute(self, line: str, template: str, *, repeats: bool) -> str:
        pieces: list[str] = []
        done = at = 0
        while at <= len(line) and (match := self.search(line, at)):
            start, end = match.span()
            is_stepping = repeats and start == end
            # Perl, and sed after an empty match, may go by bytes.
            if (
                end > len(line)
                or (self._is_perl and is_stepping)
                or ((self._is_perl or is_stepping) and not line.isascii())
            ):
                raise CannotFollow
            if len(template) * (len(pieces) + end - start) > _MOST_ADDED:
                raise CannotFollow
            if end > done or not pieces:
                pieces += line[done:start], self._filled(template, match, line)
                done = end
            if not repeats:
                break
            at = end + is_stepping
        return "".join(pieces) + line[done:]

    def _filled(self, template: str, match: Any, line: str) -> str:
        def value(found: re.Match[str]) -> str:
            last = found[0][-1]
            group = int(last) if last in "0123456789" else 0 if found[0] in ("&", "$&") else None
            if group is not None and group <= self._compiled.groups:
                return line[slice(*match.span(group))]
            if found[0][0] != "\\" or (last.isalnum() and last not in _ESCAPES):
                raise CannotFollow
            return unescaped(found[0])

        return re.sub(r"(?s)\\.|\$[0-9&]|[$@]" if self._is_perl else r"(?s)\\.|&", value, template)


def _translated(source: str, dialect: Dialect) -> str:
    """A POSIX expression as RE2 spells it."""
    pieces = re.findall(_PIECE, source)
    neighbours = zip(["", *pieces], pieces, [*pieces[1:], ""], strict=False)
    return "".join(_translated_piece(*each, dialect) for each in neighbours)


def _translated_piece(before: str, piece: str, after: str, dialect: Dialect) -> str:
    if piece[0] == "[" and len(piece) > 1:
        return re.sub(r"\\(?![ntr])", r"\\\\", piece)
    if (piece == "\\<" and after.isalnum()) or (piece == "\\>" and before.isalnum()):
        return r"\b"
    if piece[0] == "\\" and (piece[1:].isalnum() or piece[1:] in ("<", ">", "`", "'")):
        if piece[1] not in "ntrsSwWbB":
            raise CannotFollow
        return piece
    special = piece if dialect.is_extended else piece[1:]
    # To RE2, a repeat followed by `?` is a lazy one.
    if special == "?" and before[-1:] in ("*", "+", "?", "}"):
        raise CannotFollow
    if dialect.is_extended:
        return piece
    if piece[-1] in "(){}+?|":
        return special or "\\" + piece
    # In a basic expression, an anchor is special only at an end.
    is_text = (piece == "^" and before not in ("", "\\(", "\\|")) or (piece == "$" and after not in ("", "\\)", "\\|"))
    return "\\" + piece if is_text else piece
