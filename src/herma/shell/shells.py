"""Shell text that another command runs: `sh -c`, a script file, standard input, `source`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from herma.shell.command import Call, Command, Frame, Source, with_environment
from herma.shell.expansion import Expander
from herma.shell.marks import UNKNOWN, derived_from, is_foreign, is_literal, is_pattern, is_unknown
from herma.shell.state import (
    ARGUMENTS,
    CWD,
    EXIT_ON_ERROR,
    OUTPUT,
    Outcome,
    Single,
    Spread,
    State,
    alternatives,
    choice_of,
    either,
    join,
    outputs_of,
    printed,
    restored,
)

if TYPE_CHECKING:
    from herma.shell.interpreter import Interpreter

_POSIX_SHELLS = frozenset(("sh", "dash", "ash", "posh", "yash"))
SHELLS = _POSIX_SHELLS | {"bash", "rbash", "zsh", "ksh", "ksh93", "mksh", "fish", "csh", "tcsh"}
STANDARD_INPUT = ("-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0")
RECURSIONS_FOLLOWED = 3
_LONG_SCRIPT = 20_000
_BASH_ONLY = r"""(?<!\$)\{[^{}\n,.]*+[,.]|\},|\$['"\[]|\[\[|(?<!\$)\(\(|&>|[]+]=|echo +-[eE]|[=:]~|~[-+]"""


def entering(name: str, command: Command, shell: Interpreter, text: str = "") -> Frame | None:
    """The frame in which a function or script runs; None once it has called itself often enough."""
    frame = shell.descend(command.frame)
    earlier = [call for call in frame.calls if call.name == name]
    if earlier and frame.forks > earlier[-1].forks and frame.branches == earlier[-1].branches:
        shell.world.fork_bomb(name, command)
        return None
    if len(earlier) >= RECURSIONS_FOLLOWED:
        if frame.forks >= earlier[-1].forks + 1 and not (frame.in_loop or frame.unreachable):
            shell.world.opaque("it starts copies of itself, with no end that can be seen", "", command)
        return None
    return replace(
        frame, calls=(*frame.calls, Call(name, frame.forks, frame.branches, command.argv, command.state, text))
    )


def _entering_script(path: str, command: Command, shell: Interpreter, text: str = "") -> Frame | None:
    name = command.absolute(path.removeprefix("./"))
    frame = entering(name, command, shell, text)
    is_new = all(call.argv != command.argv for call in command.frame.calls)
    if frame is None and is_new and not command.frame.unreachable:
        shell.world.opaque("a script runs itself too many times to follow", "", command)
    return frame


def check_origin(text: str, command: Command, shell: Interpreter) -> None:
    if is_foreign(text):
        shell.world.opaque(f"`{command.name}` is given code", text, command)


def run_shell(command: Command, shell: Interpreter) -> str:
    letters, operands = _read_arguments(command.args)
    if "n" in letters and "i" not in letters:
        return ""
    command = replace(command, frame=replace(command.frame, posix=command.name in _POSIX_SHELLS))
    if "e" in letters:
        command = replace(command, env={**command.env, EXIT_ON_ERROR: "on"})
    if "c" in letters:
        return run_text(operands[0], command, shell, operands[1:]) if operands else ""
    if operands and "s" not in letters and operands[0] not in STANDARD_INPUT:
        sources = _sources(operands[0], command, shell)
        return "".join(run_source(source, operands, command, shell) for source in sources) or UNKNOWN
    if command.stdin is None:
        return UNKNOWN
    arguments = operands if "s" in letters else operands[1:]
    reading = replace(command, frame=replace(command.frame, stdin=None))
    return run_text(command.stdin, reading, shell, [command.name, *arguments])


def _read_arguments(args: list[str]) -> tuple[str, list[str]]:
    letters, rest = "", iter(args)
    for arg in rest:
        if arg in ("--", "-"):
            break
        if arg in ("--version", "--help"):
            return "n", []
        if arg in ("--rcfile", "--init-file"):
            next(rest, None)
        elif arg == "--command":
            letters += "c"
        elif arg[:1] not in ("-", "+"):
            return letters, [arg, *rest]
        elif not arg.startswith("--"):
            letters = letters + arg[1:] if arg[0] == "-" else letters.replace("n", "") + "c" * ("c" in arg)
            for _ in range(arg.lower().count("o")):
                next(rest, None)
    return letters, list(rest)


def _sources(path: str, command: Command, shell: Interpreter) -> list[Source]:
    if is_unknown(path.rpartition("/")[2]):
        shell.world.opaque("the name of the script is not known", path, command)
    return shell.world.sources(path, command)


def _starts_again(frame: Frame) -> bool:
    """A long script that hands itself to a better shell, as `configure` does, is not worth reading twice."""
    *earlier, call = frame.calls
    is_long = len(call.text) > _LONG_SCRIPT
    return is_long and any((each.text, each.argv[1:]) == (call.text, call.argv[1:]) for each in earlier)


def run_source(source: Source, argv: Sequence[str], command: Command, shell: Interpreter) -> str:
    frame = _entering_script(argv[0], replace(command, argv=[*argv]), shell, source.text if source.on_disk else "")
    if frame is None or _starts_again(frame):
        return UNKNOWN
    frame = replace(frame, script=argv[0], lenient=source.on_disk)
    return run_text(source.text, replace(command, frame=frame), shell, argv)


def run_text(text: str, command: Command, shell: Interpreter, argv: Sequence[str] = ()) -> str:
    """Runs text in a new shell, whose `$0` and arguments are `argv`. Returns what it prints."""
    check_origin(text, command, shell)
    frame = replace(shell.descend(command.frame), in_loop=False, loops=0, tested=False, can_return=False)
    state = _inherited(command)
    arguments = tuple(argv[1:]) if all(is_literal(each) for each in argv[1:]) else _arguments(argv[1:])
    state |= {CWD: command.cwd, ARGUMENTS: arguments, "0": argv[0] if argv else command.name}
    if OUTPUT in command.state:
        state[OUTPUT] = ""
    if state.get("BASH_ENV"):
        text = f'. "$BASH_ENV"; {text}'
    # `sh` is bash on some systems and dash on others, so text that they read differently is judged both ways.
    frames = [frame]
    if frame.posix and re.search(_BASH_ONLY, text):
        frames = [replace(frame, conditional=True), replace(frame, conditional=True, posix=False)]

    ends = [shell.subshell(partial(shell.run_text, text, each, state), each, state) for each in frames]
    outputs = {output for end in ends for output in outputs_of(end)}
    return outputs.pop() if len(outputs) == 1 else derived_from(*outputs)


def _arguments(words: Sequence[str]) -> tuple[str, ...]:
    return Spread(words) if is_pattern("".join(words)) or is_unknown(words[-1]) else tuple(words)


def _inherited(command: Command) -> State:
    state: State = {}
    for key, value in command.state.items():
        exported = command.state.get(f"export {key}", "" if key in command.frame.environ else None)
        if key == "PWD" or value is None or (exported is None and key not in command.frame.environ):
            continue
        values: list[Single] = [None if isinstance(each, tuple) else each for each in alternatives(value)]
        state[key] = choice_of(values + [UNKNOWN] * (exported != "" and "()" not in key))
        state[f"export {key}"] = exported or ""
    for name, value in command.env.items():
        state[name], state[f"export {name}"] = value, ""
    state.pop("IFS", None)
    return state


def source(command: Command, expander: Expander) -> Outcome:
    shell, args = expander.shell, command.args[1:] if command.args[:1] == ["--"] else command.args
    if not args:
        return None, command.state
    is_input = args[0] in STANDARD_INPUT
    sources = [Source(command.stdin or "", on_disk=False)] if is_input else _sources(args[0], command, shell)
    frame = _entering_script(args[0], command, shell)
    if not sources or frame is None:
        return either(printed(command.state, UNKNOWN))
    own = [ARGUMENTS] if args[1:] else []
    state = {**with_environment(command), **dict.fromkeys(own, expander.as_list(args[1:]))}
    since = len(shell.jumps)
    last = None
    for each in sources:
        check_origin(each.text, command, shell)
        stdin = None if is_input else frame.stdin
        inner = replace(frame, script=args[0], lenient=each.on_disk, stdin=stdin, can_return=True)
        outcome = shell.run_text(each.text, inner, state)
        last = join(last, join(*shell.returned(outcome, since)))
    return either(restored(last or command.state, own, command.state))
