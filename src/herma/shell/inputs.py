"""The builtins that fill variables from their input or from the arguments."""

import re

from herma.shell.command import Command
from herma.shell.expansion import Expander, split_fields
from herma.shell.marks import NAME, UNKNOWN, derived_from, is_literal, is_pattern, is_unknown
from herma.shell.options import Options
from herma.shell.state import ARGUMENTS, UNSET, Outcome, Single, Spread, choice_of, either, join, strings
from herma.shell.variables import assign


def _input(command: Command, expander: Expander, options: Options) -> str:
    source = expander.get(f"<{descriptor}") if (descriptor := options.value("-u")) else command.stdin
    text = source if isinstance(source, str) else UNKNOWN
    expander.shell.budget.produce(len(text))
    # What a program is thought to print has one name a line, whatever really parts the names.
    return text.replace("\n", "\0") if options.value("-d") == "" and is_pattern(text) and "\0" not in text else text


def read(command: Command, expander: Expander) -> Outcome:
    options = Options(command.args, "-a -d -i -n -N -p -t -u")
    if any(len(name) != 2 or name[1] not in "adeinNprstu" for name, _ in options.given):
        return None, expander.state
    text, delimiter = _input(command, expander, options), options.value("-d")
    if delimiter or options.has("-n", "-N") or ("\\" in text and not options.has("-r")):
        text = derived_from(text)
    *lines, unfinished = text.split("\0") if delimiter == "" else text.replace("\0", "").split("\n")
    separators = command.env.get("IFS", expander.separators())
    if expander.has_own_input and not options.has("-u") and not is_unknown(text):
        _fill(lines[0] if lines else unfinished, separators, options, expander)
        return either(expander.state)
    # Which line this call gets is not tracked, so it may be any, or the end of the input.
    candidates: list[Single] = [*lines, unfinished] if is_unknown(unfinished) else [*lines]
    line, before = str(expander.pick(choice_of(candidates or [UNKNOWN]))), expander.state
    _fill(line, separators, options, expander)
    got, expander.state = expander.state if candidates else None, before
    _fill("", separators, options, expander)
    ended, expander.state = expander.state, before
    if unfinished:
        _fill(unfinished, separators, options, expander)
    return got, join(ended, expander.state) if unfinished else ended


def _fill(line: str, separators: str, options: Options, expander: Expander) -> None:
    if not options.operands and not options.has("-a"):
        assign("REPLY", line, expander)
        return
    pieces = split_fields(line.strip("".join(char for char in " \t\n" if char in separators)), separators)
    is_known = all(map(is_literal, pieces))
    if array := options.value("-a"):
        items = pieces[::2] if pieces[-1] else pieces[:-1:2]
        assign(array, tuple(items) if is_known else Spread(items), expander)
        return
    for at, name in enumerate(options.operands):
        rest = pieces[2 * at :]
        takes_rest = at == len(options.operands) - 1 and not (len(rest) == 3 and not rest[2])
        value = "".join(rest if takes_rest else rest[:1])
        assign(name, derived_from(line) if at and not is_known else value, expander)


def mapfile(command: Command, expander: Expander) -> Outcome:
    options = Options(command.args, "-d -n -O -s -u -C -c")
    if callback := options.value("-C"):
        expander.shell.world.opaque("`mapfile` runs a callback", callback, command)
    text, delimiter = _input(command, expander, options), options.value("-d")
    if delimiter or options.has("-n", "-O", "-s"):
        text = derived_from(text)
    end = "\0" if delimiter == "" else "\n"
    *lines, unfinished = text.split(end)
    lines = [line + end * (not options.has("-t") and end == "\n") for line in lines] + [unfinished] * bool(unfinished)
    name = options.operands[0] if options.operands else "MAPFILE"
    assign(name, tuple(lines) if is_literal(text) else Spread(lines), expander)
    return either(expander.state)


def getopts(command: Command, expander: Expander) -> Outcome:
    held = tuple(command.args[2:]) or expander.get(ARGUMENTS)
    arguments = (UNKNOWN,) if held is None else strings(held)
    if len(command.args) < 2:
        return None, expander.state
    letters, name = command.args[:2]
    given = Options(arguments, " ".join(f"-{each}" for each in re.findall(r"(\w):", letters)), leading=True).given
    expander.shell.budget.produce(20 * len(arguments))
    found: list[Single] = [
        (option[1], UNSET if value is None else value) if option[1] in letters and value != "" else (NAME, UNKNOWN)
        for option, value in given
    ]
    if not all(map(is_literal, (letters, *arguments))):
        found.append((NAME, derived_from(*arguments)))
    expander.set("OPTIND", NAME if found else "1")
    letter, *value = strings(expander.pick(choice_of(found or [UNKNOWN])))
    before = expander.state
    assign(name, "?", expander)
    expander.set("OPTARG", UNSET)
    ended, expander.state = expander.state, before
    assign(name, letter, expander)
    expander.set("OPTARG", value[0] if value else UNKNOWN)
    return expander.state if found else None, ended
