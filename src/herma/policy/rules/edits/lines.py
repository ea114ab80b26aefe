"""The everyday part of sed's language, and Perl's `s///`. Anything else cannot be followed."""

import re
from collections.abc import Callable

from msgspec import Struct

from herma.policy.rules.edits.expressions import CannotFollow, Dialect, Expression, unescaped
from herma.shell.marks import plain

_LONGEST_TEXT = 300_000
_ADDRESS = r"[0-9]{1,9}|\$|/(?:\\.|[^\\/\n]|(?!))++/"
_COMMAND = rf"""(?x)
    [\s;]*+ (?: (?P<first>{_ADDRESS}) (?:,(?P<last>\+[0-9]{{1,9}}|{_ADDRESS}))? )? [ ]*+ (?P<negated>!?) [ ]*+
    (?: s(?P<d>[^\\\n\w]) (?P<old>(?:\\.|(?!(?P=d))[^\\\n]|(?!))*+) (?P=d)
            (?P<new>(?:\\(?s:.)|(?!(?P=d))[^\\\n]|(?!))*+) (?P=d) (?P<flags>[giI]*+) [ ]*+ (?![^;\n}}])
      | (?P<verb>[{{}}]|d(?=[ ]*+(?![^;\n}}])))
      | (?P<adds>[aic]) [ ]*+ (?:\\\n?)? (?P<text>(?:\\(?s:.)|[^\\\n]|(?!))++) )
"""


class _Line(Struct):
    number: int
    text: str
    before: str = ""
    after: str = ""
    is_deleted: bool = False


def edited(script: str, dialect: Dialect, charge: Callable[[int], None], text: str) -> str | None:
    """What the script makes of the text. `charge` is told of the work, in characters."""
    if len(text) > _LONGEST_TEXT:
        return None
    lines = [_Line(*each) for each in enumerate(text.removesuffix("\n").split("\n"), 1)]
    script, at = plain(script).rstrip("; \n"), 0
    # No command that is followed looks at another line, so each can go over all of them in turn.
    blocks = [lines]
    try:
        while at < len(script):
            command = re.compile(_COMMAND).match(script, at)
            if not (command and blocks) or (dialect.is_perl and not command["old"]):
                return None
            charge(len(text) + 200 * len(lines))
            at, selected = command.end(), _selected(command, dialect, blocks[-1], len(lines))
            if command["verb"] == "{":
                blocks.append([line for line, _ in selected])
            elif command["verb"] == "}":
                blocks.pop()
            else:
                _run(command, dialect, selected, charge)
    except CannotFollow:
        return None
    return "".join(line.before + (line.text + "\n") * (not line.is_deleted) + line.after for line in lines)


def _run(
    command: re.Match[str], dialect: Dialect, selected: list[tuple[_Line, bool]], charge: Callable[[int], None]
) -> None:
    if command["d"]:
        expression = Expression(_searched(command, dialect), dialect, ignores_case="i" in command["flags"].lower())
        for line, _ in selected:
            line.text = expression.substitute(line.text, command["new"], repeats="g" in command["flags"])
            charge(len(line.text))
        return
    added = unescaped(command["text"]) + "\n" if command["adds"] else ""
    charge(len(added) * len(selected))
    for line, ends_range in selected:
        if command["adds"] == "a":
            line.after += added
        elif command["adds"] == "i":
            line.before += added
        else:
            line.is_deleted = True
            line.before += added * ends_range


def _searched(command: re.Match[str], dialect: Dialect) -> str:
    if command["old"]:
        return command["old"] if dialect.is_perl else command["old"].replace("\\" + command["d"], command["d"])
    # An empty expression repeats the last one that was used.
    used = [address[1:-1] for address in (command["first"], command["last"]) if address and address[0] == "/"]
    if len(used) != 1 or command["first"] not in ("0", f"/{used[0]}/"):
        raise CannotFollow
    return used[0]


def _selected(command: re.Match[str], dialect: Dialect, lines: list[_Line], count: int) -> list[tuple[_Line, bool]]:
    """The lines that the command's addresses pick, each with whether it is the last of its range."""
    first, last = command["first"], command["last"]
    searches = {each: Expression(each[1:-1], dialect) for each in (first, last) if each and each[0] == "/"}
    live = [line for line in lines if not line.is_deleted]
    # sed has rules of its own for a numbered range some of whose lines it never sees.
    if last and len(live) < count and not (first in searches and last in (*searches, "$")):
        raise CannotFollow

    def holds(address: str, line: _Line) -> bool:
        if address in searches:
            return searches[address].search(line.text) is not None
        return line.number == (count if address == "$" else int(address))

    selected, is_open, start = [], first == "0", 0
    for line in live:
        is_inside = is_open or not first or holds(first, line)
        if is_inside and last:
            start = start if is_open else line.number
            if last.lstrip("+").isdigit():
                is_open = line.number < int(last) + start * (last[0] == "+")
            else:
                is_open = not (is_open and holds(last, line))
        if is_inside != bool(command["negated"]):
            selected.append((line, not is_open))
    return selected
