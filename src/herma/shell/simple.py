"""Runs one simple command: its assignments, then a function, a builtin or a program."""

import re
from functools import partial

from msgspec.structs import replace

from herma.shell import programs
from herma.shell.builtins import BUILTINS
from herma.shell.command import Command, with_environment
from herma.shell.expansion import Expander
from herma.shell.marks import UNKNOWN
from herma.shell.redirects import redirected
from herma.shell.shells import RECURSIONS_FOLLOWED, entering
from herma.shell.state import (
    ARGUMENTS,
    Choice,
    Outcome,
    State,
    either,
    join,
    merge,
    on_both,
    printed,
    restored,
    widened_since,
)
from herma.shell.syntax import Function, Simple
from herma.shell.tokens import DECLARING
from herma.shell.variables import assign, declare, value_of, without_locals

_SPECIAL = frozenset(": . break continue eval exec export readonly return set shift source trap unset".split())


def run(node: Simple, expander: Expander) -> Outcome:
    argv = expander.fields(node.words)
    if len(argv) > 8:
        # A long command is cheap once, but not once for each value of its variables.
        expander.shell.budget.spend(len(argv) / (1 if any(expander.picks) else 16))
    if not (node.assignments or node.redirects):
        return _run(node, argv, {}, expander)
    env, spread_at = {}, expander.spread_at
    if argv and node.assignments:
        before = expander.state
        for assignment in node.assignments:
            value = value_of(assignment, expander)
            if assignment.index is not None:
                continue  # Bash refuses to set one item for one command.
            env[assignment.name] = value if isinstance(value, str) else " ".join(value)
            expander.set(assignment.name, value)
        expander.state = restored(expander.state, list(env), before) or before
    elif node.assignments:
        if node.redirects and expander.frame.posix:
            # A plain sh opens the files before it assigns, and bash after.
            before = expander.state
            redirected(node.redirects, expander, lambda: (expander.state, None))
            expander.state = before
        for assignment in node.assignments:
            assign(assignment.name, value_of(assignment, expander), expander)

    def run() -> Outcome:
        expander.spread_at = spread_at
        return _run(node, argv, env, expander)

    if not node.redirects:
        return run()
    outcome = redirected(node.redirects, expander, run, lasts=argv == ["exec"])
    if argv == ["exec"] and expander.frame.stdin is not None:
        return either({**(join(*outcome) or expander.state), "<0": expander.frame.stdin})
    return outcome


def _run(node: Simple, argv: list[str], env: dict[str, str], expander: Expander) -> Outcome:
    if not argv:
        is_sure = all(isinstance(each.value, str) and each.items is None for each in node.assignments)
        return expander.state, None if is_sure and not node.words else expander.state
    # With only the folder in the state, there is no function, alias or open descriptor to look up.
    if len(expander.state) == 1 and not env and argv[0] not in DECLARING:
        return dispatch(expander.command(argv), expander)
    if expander.frame.stdin is None and isinstance(stdin := expander.get("<0"), str):
        expander.frame = replace(expander.frame, stdin=stdin)
    function, alias = expander.get(argv[0] + "()"), expander.get("alias " + argv[0])
    command = expander.command(argv, env)
    for name, value in env.items():
        expander.shell.world.export(name, value, command)
    if argv[0] in DECLARING:
        declared = [(assignment.name, value_of(assignment, expander)) for assignment in node.declared]
        spelled = [f"{name}={value}" for name, value in declared if isinstance(value, str)]
        expander.shell.world.run(replace(command, argv=argv + spelled))
        outcome = declare(command, expander, declared)
        if isinstance(function, Function):
            outcome = merge(outcome, _call(function, replace(command, argv=argv + spelled), expander))
    else:
        outcome = _call(function, command, expander) if isinstance(function, Function) else dispatch(command, expander)
    if env and argv[0] in _SPECIAL:
        # A plain sh keeps what is assigned in front of these, and bash does not.
        own = [*env, *(f"export {name}" for name in env)]
        outcome = on_both(outcome, lambda state: join(restored(state, own, command.state), join(state, state | env)))
    # Whether an alias is expanded depends on the shell and its options, so both readings are judged.
    return merge(outcome, _alias(alias, command, expander)) if isinstance(alias, str) else outcome


def dispatch(command: Command, expander: Expander) -> Outcome:
    word = command.argv[0]
    if word in ("command", "builtin") and not re.match(r"-p?[vV]", "".join(command.argv[1:2])):
        rest = command.args
        while rest and rest[0] in ("-p", "--"):
            rest = rest[1:]
        expander.frame = expander.shell.descend(expander.frame)
        return dispatch(expander.command(rest, dict(command.env)), expander) if rest else (command.state, None)
    if word in DECLARING:
        return declare(command, expander, [])
    if builtin := BUILTINS.get(word):
        expander.shell.world.run(command)
        return builtin(command, expander)
    shell = expander.shell
    state = printed(command.state, programs.start(command, shell))
    if not shell.on_success:
        return state, state
    gained, shell.on_success = shell.on_success, {}
    return state | gained, state


def _call(function: Function, command: Command, expander: Expander) -> Outcome:
    shell = expander.shell
    if shell.skimmed is not None:
        if (call := (command.cwd, *command.argv)) in shell.skimmed:
            return either(printed(command.state, UNKNOWN))
        shell.skimmed.add(call)
    inner = {**with_environment(command), ARGUMENTS: expander.as_list(command.args)}
    earlier = [call for call in command.frame.calls if call.name == function.name]
    frame = entering(function.name, command, shell)
    if frame is None:
        return either(printed(widened_since(earlier[0].state, command.state), UNKNOWN))
    if len(earlier) == RECURSIONS_FOLLOWED - 1:
        # The last call that is followed stands for all deeper ones.
        inner = widened_since({**earlier[-1].state, ARGUMENTS: tuple(earlier[-1].argv[1:])}, inner)
    script = function.script or frame.script
    frame = replace(frame, loops=0, can_return=True, lenient=bool(function.script), script=script)
    since, dropped, shell.abandoned = len(shell.jumps), shell.abandoned, None
    run = partial(shell.run, function.body, frame, inner)
    outcome = shell.leniently(run) if frame.lenient and not command.frame.lenient else run()
    own = [ARGUMENTS, *command.env, *(f"export {name}" for name in command.env)]

    def left(state: State) -> State:
        state = without_locals(len(frame.calls), state)
        after = restored(state, own, command.state) or state
        # Bash keeps a variable that was set for this call alone if the function exports it anew.
        changed = {
            name: state.get(name)
            for name, value in command.env.items()
            if state.get(name) != value or f"kept {name}" in state
        }
        return (join(after, after | changed) or after) if changed else after

    shell.abandoned = join(dropped, shell.abandoned and left(shell.abandoned))
    return on_both(shell.returned(outcome, since), left)


def _alias(text: str, command: Command, expander: Expander) -> Outcome:
    if "<<" in text:
        expander.shell.world.opaque("an alias holds a here-document", text, command)
    key, args = "alias " + command.argv[0], command.args
    while args and text.endswith((" ", "\t")) and isinstance(more := expander.get("alias " + args[0]), str):
        # The argument counts as an alias only if it was written as one.
        if expander.pick(Choice(["alias", "word"])) == "word":
            break
        text, args = text + more, args[1:]
    text = " ".join([text, *("'" + arg.replace("'", "'\\''") + "'" for arg in args)])
    shell = expander.shell
    outcome = shell.run_text(text, shell.descend(command.frame), {**with_environment(command), key: None})
    return on_both(outcome, lambda state: restored(state, [key, *command.env], command.state))
