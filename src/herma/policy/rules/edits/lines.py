"""The everyday part of sed's language, and Perl's `s///`. Anything else cannot be followed.

The user's expressions go to RE2, which takes linear time whatever they are.
"""

import re
from collections.abc import Callable
from typing import Any

import re2
from msgspec import Struct

from herma.shell.marks import is_literal, plain

_LONGEST_TEXT = 300_000
_LONGEST_LINE = 5_000
_ADDRESS = r"[0-9]{1,9}|\$|/(?:\\.|[^\\/\n]|(?!))++/"
_COMMAND = rf"""(?x)
    [\s;]*+ (?: (?P<first>{_ADDRESS}) (?:,(?P<last>{_ADDRESS}))? )? [ ]*+ (?P<negated>!?) [ ]*+
    (?: s(?P<d>[^\\\n\w]) (?P<old>(?:\\.|(?!(?P=d))[^\\\n]|(?!))++) (?P=d)
            (?P<new>(?:\\(?s:.)|(?!(?P=d))[^\\\n]|(?!))*+) (?P=d) (?P<flags>[giI]*+) [ ]*+ (?![^;\n])
      | (?P<verb>d) [ ]*+ (?![^;\n])
      | (?P<adds>[aic]) [ ]*+ (?:\\\n?)? (?P<text>(?:\\(?s:.)|[^\\\n]|(?!))++) )
"""
_PIECE = r"(?s)\[\^?\]?(?:\[:\w+:\]|[^\]]|(?!))*+\]|\\.|."
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


class _CannotFollow(Exception):
    pass


class Dialect(Struct, frozen=True):
    is_extended: bool = False
    is_perl: bool = False


def edited(script: str, dialect: Dialect, charge: Callable[[int], None], text: str) -> str | None:
    """What the script makes of the text. `charge` is told of the work, in characters."""
    if len(text) > _LONGEST_TEXT:
        return None
    lines = [_Line(line) for line in text.removesuffix("\n").split("\n")]
    script, at = plain(script).rstrip("; \n"), 0
    try:
        while at < len(script):
            if not (found := re.compile(_COMMAND).match(script, at)) or (dialect.is_perl and not found["old"]):
                return None
            charge(len(text) + 200 * len(lines))
            _run(found, dialect, lines)
            at = found.end()
    except (_CannotFollow, re2.error, IndexError):
        return None
    return "".join(line.before + ("" if line.text is None else line.text + "\n") + line.after for line in lines)


class _Line(Struct):
    text: str | None
    """None once it is deleted."""
    before: str = ""
    after: str = ""


def _run(command: re.Match[str], dialect: Dialect, lines: list[_Line]) -> None:
    if command["old"]:
        old = command["old"] if dialect.is_perl else command["old"].replace("\\" + command["d"], command["d"])
        expression = _compiled(old, dialect, ignores_case="i" in command["flags"].lower())
    added = re.sub(r"(?s)\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), command["text"] or "") + "\n"
    for line, ends_range in _selected(command, dialect, lines):
        if command["old"]:
            line.text = _substituted(_readable(line), expression, command, dialect)
        elif command["adds"] == "a":
            line.after += added
        elif command["adds"] == "i":
            line.before += added
        else:
            line.text = None
            line.before += added if command["adds"] and ends_range else ""


def _substituted(text: str, expression: Any, command: re.Match[str], dialect: Dialect) -> str:
    pieces: list[str] = []
    done, at, repeats = 0, 0, "g" in command["flags"]
    # What counts as a letter, or as one character, depends on the locale.
    if re.search(r"\\[wW]|\[:(?!space|blank|digit)", command["old"]) and re.search(r"[^\W\0-\x7f]", text):
        raise _CannotFollow
    # Perl sees the line with its line break.
    while at <= len(text) and (match := expression.search(text + "\n" * dialect.is_perl, at)):
        start, end = match.span()
        if dialect.is_perl and (end > len(text) or (repeats and start == end)):
            raise _CannotFollow
        if not text.isascii() and (dialect.is_perl or (repeats and start == end) or "\\b" in command["old"].lower()):
            raise _CannotFollow
        if end > done or not pieces:
            pieces += text[done:start], _replacement(command["new"], match, dialect)
            done = end
        if not repeats:
            break
        at = end + (start == end)
    return "".join(pieces) + text[done:]


def _selected(command: re.Match[str], dialect: Dialect, lines: list[_Line]) -> list[tuple[_Line, bool]]:
    """The lines that the command's addresses pick, each with whether it is the last of its range."""
    first, last = command["first"], command["last"]
    searches = {each: _compiled(each[1:-1], dialect) for each in (first, last) if each and each[0] == "/"}

    def holds(address: str, number: int) -> bool:
        if address in searches:
            return searches[address].search(_readable(lines[number - 1])) is not None
        return number == (len(lines) if address == "$" else int(address))

    if first and first.isdigit() and (not int(first) or (last and lines[int(first) - 1].text is None)):
        raise _CannotFollow
    selected, is_open = [], False
    for number, line in enumerate(lines, 1):
        if line.text is None:
            continue
        is_inside = is_open or not first or holds(first, number)
        if is_inside and last:
            is_open = number < int(last) if last.isdigit() else not (is_open and holds(last, number))
        if is_inside != bool(command["negated"]):
            selected.append((line, not is_open))
    return selected


def _readable(line: _Line) -> str:
    if line.text is None or len(line.text) > _LONGEST_LINE or not is_literal(line.text):
        raise _CannotFollow
    return line.text


def _compiled(expression: str, dialect: Dialect, *, ignores_case: bool = False) -> Any:
    has_variable = dialect.is_perl and re.search(r"(?<!\\)(?:\$[^|)]|@[\w{])", expression)
    if has_variable or not is_literal(expression) or (not expression.isascii() and "\\b" in expression):
        raise _CannotFollow
    options = re2.Options()
    options.longest_match, options.case_sensitive, options.log_errors = not dialect.is_perl, not ignores_case, False
    options.dot_nl = not dialect.is_perl
    if dialect.is_perl:
        return re2.compile("(?m)" + expression, options)
    pieces = re.findall(_PIECE, expression)
    return re2.compile("".join(_translated(pieces, at, dialect) for at in range(len(pieces))), options)


def _translated(pieces: list[str], at: int, dialect: Dialect) -> str:
    """One piece of a POSIX expression, as RE2 spells it."""
    piece = pieces[at]
    if piece[0] == "[" and len(piece) > 1:
        return re.sub(r"\\(?![ntr])", r"\\\\", piece)
    if piece[0] == "\\" and (piece[1:].isalnum() or piece[1:] in ("<", ">", "`", "'")):
        if piece[1] not in "ntrsSwWbB":
            raise _CannotFollow
        return piece
    if dialect.is_extended:
        return piece
    if piece[-1] in "(){}+?|":
        return piece[1:] or "\\" + piece
    # In a basic expression, an anchor is special only at an end.
    starts, ends = not at or pieces[at - 1] in ("\\(", "\\|"), pieces[at + 1 : at + 2] in ([], ["\\)"], ["\\|"])
    return "\\" + piece if (piece == "^" and not starts) or (piece == "$" and not ends) else piece


def _replacement(template: str, match: Any, dialect: Dialect) -> str:
    def filled(found: re.Match[str]) -> str:
        last = found[0][-1]
        if last.isdigit() or found[0] in ("&", "$&"):
            return match.group(int(last) if last.isdigit() else 0) or ""
        if found[0][0] != "\\" or (last.isalpha() and last not in _ESCAPES):
            raise _CannotFollow
        return _ESCAPES.get(last, last)

    return re.sub(r"(?s)\\.|\$[0-9&]|[$@]" if dialect.is_perl else r"(?s)\\.|&", filled, template)
