"""The builtins that change where a shell is, or what it runs next."""

import posixpath
from collections.abc import Callable

from msgspec.structs import replace

from herma.shell import inputs, programs, shells, variables
from herma.shell.command import Command, with_environment
from herma.shell.conditions import run_test
from herma.shell.expansion import Expander
from herma.shell.marks import UNKNOWN, is_literal, is_unknown
from herma.shell.options import Options
from herma.shell.state import (
    CWD,
    FOLDER_STACK,
    STEP_TRAPS,
    UNSET,
    Outcome,
    alternatives,
    choice_of,
    either,
    printed,
    strings,
)

Builtin = Callable[[Command, Expander], Outcome]
_FREQUENT_SIGNALS = ("DEBUG", "ERR", "RETURN", "CHLD", "USR1", "USR2")


def _change_folder(command: Command, expander: Expander) -> Outcome:
    options = Options(command.args)
    target = options.operands[0] if options.operands else "~"
    if not options.operands or target == "-":
        name = "OLDPWD" if target == "-" else "HOME"
        held = command.env.get(name) or expander.variable(name)
        target = held if isinstance(held, str) and held != UNSET else UNKNOWN
    if not target:
        return command.state, None
    before, world = expander.state, expander.shell.world
    searches = (command.variable("CDPATH") or "") != "" and not target.startswith(("/", "."))
    path = UNKNOWN if searches or "\n" in target else command.absolute(target)
    if options.has("-P") and is_literal(path):
        path = next(iter(world.paths(path, command)), path)
    # `cd missing/..` fails, though where it would lead is a folder.
    passed = path.partition("/..")[0] if ".." in target.lstrip("./") else None
    if not is_unknown(path):
        expander.shell.budget.produce(20 * len(path))
        path = "/" + posixpath.normpath(path).lstrip("/")
    after = {**before, CWD: path, "OLDPWD": command.cwd, "PWD": None}
    if command.argv[0] == "pushd":
        stack = expander.get(FOLDER_STACK)
        after[FOLDER_STACK] = stack if isinstance(stack, str) else (command.cwd, *strings(stack))
    if command.argv[0] == "pushd" or options.operands == ["-"]:
        after = printed(after, UNKNOWN)
    is_plain = len(options.operands) < 2 and all(name in ("-L", "-P") for name, _ in options.given)
    is_sure = is_plain and world.is_folder(path, command) and (not passed or world.is_folder(passed, command))
    return after, None if is_sure else before


def _push_folder(command: Command, expander: Expander) -> Outcome:
    if len(command.args) == 1 and command.args[0][:1] not in "+-":
        return _change_folder(command, expander)
    return {**expander.state, CWD: UNKNOWN, "OLDPWD": UNKNOWN, FOLDER_STACK: UNKNOWN}, expander.state


def _pop_folder(command: Command, expander: Expander) -> Outcome:
    stack = expander.get(FOLDER_STACK)
    if not stack:
        return None, expander.state
    if command.args or not isinstance(stack, tuple):
        return {**expander.state, CWD: UNKNOWN, "OLDPWD": UNKNOWN, FOLDER_STACK: UNKNOWN}, expander.state
    after = {**expander.state, CWD: stack[0], "OLDPWD": command.cwd, "PWD": None, FOLDER_STACK: stack[1:]}
    return printed(after, UNKNOWN), None


def _list_folders(command: Command, expander: Expander) -> Outcome:
    return either(printed({**command.state, FOLDER_STACK: None} if "-c" in command.args else command.state, UNKNOWN))


def _leave(command: Command, expander: Expander) -> Outcome:
    """`exit` and `return`. Outside a function, bash refuses `return` while a plain sh takes it as `exit`."""
    kind, frame, state = command.argv[0], command.frame, command.state
    is_sure = len(command.args) < 2 and (kind == "exit" or frame.can_return)
    if kind == "return" and frame.can_return:
        status = "".join(command.args)
        kind = "succeed" if status == "0" else "fail" if status in ("1", "2") else kind
    if is_sure or frame.posix or command.args[1:]:
        expander.shell.jumps.append((kind, 1, state))
    return (None, None) if is_sure else either(state)


def _leave_loop(command: Command, expander: Expander) -> Outcome:
    frame, count = command.frame, " ".join(command.args) or "1"
    is_sure = frame.loops > 0 and len(count) == 1 and count in "123456789"
    if is_sure:
        expander.shell.jumps.append((command.argv[0], min(int(count), frame.loops), command.state))
    elif frame.in_loop:
        # Shells disagree about a loop that is outside the function or subshell.
        kinds = dict.fromkeys((command.argv[0], "break"))
        expander.shell.jumps += [(kind, at + 1, command.state) for kind in kinds for at in range(frame.loops or 1)]
    return (None, None) if is_sure else either(command.state)


def _exec(command: Command, expander: Expander) -> Outcome:
    argv = Options(command.args, "-a", leading=True).operands
    if not argv:
        return command.state, None
    state = printed(command.state, programs.start(programs.started_by(command, argv), expander.shell))
    expander.shell.jumps.append(("exit", 1, state))
    return either(state if "shopt execfail" in state or not is_literal(argv[0]) else None)


def _eval(command: Command, expander: Expander) -> Outcome:
    text = " ".join(command.args[1:] if command.args[:1] == ["--"] else command.args)
    state = with_environment(command)
    if is_unknown(text):
        expander.shell.world.opaque("the text given to `eval` is not known", text, command)
    return expander.shell.run_text(text, expander.shell.descend(command.frame), state)


def _trap(command: Command, expander: Expander) -> Outcome:
    operands = Options(command.args, leading=True).operands
    if len(operands) > 1 and operands[0] not in ("-", ""):
        text, shell = operands[0], expander.shell
        shells.check_origin(text, command, shell)
        shell.budget.produce(20 * len(shell.traps))
        if all(text != earlier for earlier, _ in shell.traps):
            shell.traps.append((text, command.frame))
        if any(not is_literal(name) or name.upper().removeprefix("SIG") in _FREQUENT_SIGNALS for name in operands[1:]):
            expander.set(STEP_TRAPS, tuple(dict.fromkeys((*strings(expander.get(STEP_TRAPS)), text))))
    return expander.state, None


def _shopt(command: Command, expander: Expander) -> Outcome:
    options = Options(command.args)
    if options.has("-o"):
        flag = "-o" if options.has("-s") else "+o"
        for name in options.operands if options.has("-s", "-u") else []:
            variables.set_(replace(command, argv=["set", flag, name]), expander)
    elif options.has("-s"):
        for name in options.operands:
            if name in ("cdable_vars", "xpg_echo") or not is_literal(name):
                expander.shell.world.opaque("`shopt` changes what commands mean", name, command)
            expander.set(f"shopt {name}", "")
    return either(printed(expander.state, "" if options.operands and options.has("-s", "-u", "-q") else UNKNOWN))


def _alias(command: Command, expander: Expander) -> Outcome:
    for definition in command.args:
        name, equals, text = definition.partition("=")
        if equals:
            # A function keeps the meaning that an alias had when the function was defined.
            expander.set(f"alias {name}", choice_of([*alternatives(expander.state.get(f"alias {name}", text)), text]))
    return expander.state, None


def _rebind(command: Command, expander: Expander) -> Outcome:
    if Options(command.args).has("-p" if command.name == "hash" else "-f", "-n"):
        expander.shell.world.opaque(f"`{command.name}` changes what a name runs", "", command)
    return either(command.state)


BUILTINS: dict[str, Builtin] = {
    "cd": _change_folder,
    "pushd": _push_folder,
    "popd": _pop_folder,
    "dirs": _list_folders,
    **dict.fromkeys(("exit", "return"), _leave),
    **dict.fromkeys(("break", "continue"), _leave_loop),
    "shopt": _shopt,
    "exec": _exec,
    "eval": _eval,
    **dict.fromkeys(("source", "."), shells.source),
    "trap": _trap,
    "alias": _alias,
    **dict.fromkeys(("hash", "enable"), _rebind),
    **dict.fromkeys(("test", "["), run_test),
    **dict.fromkeys(("true", ":"), lambda command, _: (command.state, None)),
    "false": lambda command, _: (None, command.state),
    "unset": variables.unset,
    "set": variables.set_,
    "shift": variables.shift,
    "read": inputs.read,
    **dict.fromkeys(("mapfile", "readarray"), inputs.mapfile),
    "printf": variables.printf,
    "let": variables.let,
    "getopts": inputs.getopts,
}
