"""Launchers that build commands from a list of items."""

import re
from itertools import combinations_with_replacement

from herma.shell.command import Command, World
from herma.shell.escapes import unescape
from herma.shell.launchers.launch import Launch, Launcher, check_size
from herma.shell.marks import UNKNOWN, derived_from, is_literal, is_unknown
from herma.shell.options import Options

_XARGS = "-a --arg-file -d --delimiter -E -I -J -L -n --max-args -P --max-procs -s --max-chars"
_QUOTED = r"""'[^'\n]*+'|"[^"\n]*+"|\\(?s:.)"""
_MOST_COMBINED = 6
_MOST_POSITIONAL = 3
"""In batches this small, it matters which item comes where."""


def _input(command: Command, world: World, options: Options) -> str:
    path = options.value("-a", "--arg-file")
    return world.read(path, command) if path else UNKNOWN if command.stdin is None else command.stdin


def _lines(text: str) -> list[str]:
    return [line for line in dict.fromkeys(re.split("[\n\0]", text)) if line]


def _xargs(command: Command, world: World) -> list[Launch]:
    args = [re.sub(r"^(?:-i|--replace=?)(.*)", lambda m: "-I" + (m[1] or "{}"), arg) for arg in command.args]
    options = Options(args, _XARGS, leading=True)
    argv = command.args[len(args) - len(options.operands) :] or ["echo"]
    marker = options.value("-I", "-J")
    readings = _readings(_input(command, world, options), options, splits=not marker)
    return [launch for lines in readings for launch in _batches(argv, lines, options)]


def _batches(argv: list[str], lines: list[list[str]], options: Options) -> list[Launch]:
    items = [item for line in lines for item in line]
    if marker := options.value("-I", "-J"):
        check_size(len(set(items)) * len(argv), sum(word.count(marker) for word in argv) * sum(map(len, set(items))))
        replaced = [[word.replace(marker, item) for word in argv] for item in dict.fromkeys(items)]
        return [Launch(each, keeps_input=False) for each in replaced]
    count = options.value("-n", "--max-args", "-L") or ""
    batches = [items]
    if count.isascii() and count.isdigit() and len(count) < 9 and int(count) and items:
        units, size = lines if options.value("-L") else [[item] for item in items], int(count)
        # Where an item may stand for many, it is not known where one command ends and the next begins.
        batches = [] if size == 1 or all(map(is_literal, items)) else batches
        batches += [[item for unit in units[at : at + size] for item in unit] for at in range(0, len(units), size)]
        if 1 < size <= _MOST_POSITIONAL and not all(map(is_literal, items)):
            runs = (run for length in range(size) for run in combinations_with_replacement(items, length + 1))
            is_few = len(items) <= _MOST_COMBINED and not any(map(is_unknown, items))
            batches += map(list, runs) if is_few else [[derived_from(*items)]]
        elif size == 1:
            batches += [[derived_from(item)] for item in items if is_unknown(item)]
    check_size(len(batches) * len(argv), 0)
    if not items and options.has("-r", "--no-run-if-empty"):
        return []
    return [Launch([*argv, *batch], keeps_input=False) for batch in dict.fromkeys(map(tuple, batches))]


def _readings(text: str, options: Options, splits: bool) -> list[list[list[str]]]:
    """Each way in which xargs may read its input, as the items on each line."""
    delimiter = "\0" if options.has("-0", "--null") else options.value("-d", "--delimiter")
    if delimiter is None:
        balanced = re.match(rf"""(?:{_QUOTED}|[^'"\\]++|(?!))*+""", text)
        if not balanced or balanced.end() == len(text):
            return [_items(text, splits)]
        # It gives up at a quote that is never closed, and drops the item that holds it. An unknown part may close it.
        before = _items(balanced[0] + "x", splits)
        return [[*before[:-1], before[-1][:-1]], *([] if is_literal(text) else [_items(text, splits)])]
    delimiter = unescape(delimiter)
    if len(delimiter) != 1 or not is_literal(delimiter):
        return [[[derived_from(text)]]]
    # What a program is thought to print has one name a line, whatever really parts the names.
    texts = [text] * (is_literal(text) or " " in text) + [text.replace("\n", delimiter)] * (not is_literal(text))
    return [[[item] for item in each.removesuffix(delimiter).split(delimiter) if each] for each in texts]


def _items(text: str, splits: bool) -> list[list[str]]:
    item = rf"(?:{_QUOTED}|[^ \t\n\0]|(?!))++" if splits else rf"(?![ \t])(?:{_QUOTED}|[^\n\0]|(?!))++"
    lines: list[list[str]] = [[]]
    for found in re.findall(rf"{item}|(?<![ \t])\n", text):
        if found == "\n":
            lines.append([])
        else:
            lines[-1].append(re.sub(_QUOTED, lambda m: m[0][1:] if m[0][0] == "\\" else m[0][1:-1], found))
    return [line for line in lines if line]


def _parallel(command: Command, world: World) -> list[Launch]:
    options = Options(command.args, "-j --jobs -P -n -N -a --arg-file -I -S --colsep --joblog --timeout", leading=True)
    words = options.operands
    end = next((at for at, word in enumerate(words) if word.startswith(":::")), len(words))
    items = [word for word in words[end:] if not word.startswith(":::")] or _lines(_input(command, world, options))
    if "::::" in words:
        items = [line for path in items for line in _lines(world.read(path, command))]
    if not end:
        return [Launch(text=item, keeps_input=False) for item in items]
    template = " ".join(words[:end]).replace(options.value("-I") or "{}", '"$1"')
    template = re.sub(r"\{[0-9]*(?:\.|/\.?|//|#|%)?\}", UNKNOWN, template)
    template += "" if '"$1"' in template or UNKNOWN in template else ' "$1"'
    check_size(len(items), len(items) * len(template))
    return [Launch(["sh", item], text=template, keeps_input=False) for item in items]


LAUNCHERS: dict[str, Launcher] = {"xargs": _xargs, "gxargs": _xargs, "parallel": _parallel}
