"""Connects a command's input and output as its redirections say."""

from collections.abc import Callable

from msgspec.structs import replace

from herma.shell.command import maybe
from herma.shell.expansion import Expander
from herma.shell.marks import DOWNLOADED, NAME, UNKNOWN, derived_from
from herma.shell.state import (
    OUTPUT,
    Outcome,
    State,
    Value,
    alternatives,
    choice_of,
    join,
    on_both,
    outputs_of,
    printed,
    restored,
)
from herma.shell.syntax import ProcessSubstitution, Redirect

_NOWHERE = "/dev/null"
STANDARD_OUTPUT = ("/dev/stdout", "/dev/fd/1", "/proc/self/fd/1")


def is_socket(path: str) -> bool:
    return path.startswith(("/dev/tcp/", "/dev/udp/"))


def redirected(
    redirects: list[Redirect], expander: Expander, run: Callable[[], Outcome], lasts: bool = False
) -> Outcome:
    """Runs with the redirections in place. In the state, `<n` is what descriptor n reads and `>n` where it writes."""
    world = expander.shell.world
    writes: list[tuple[str, bool]] = []
    opened: State = {}
    stdout: str | None = None
    may_fail = prints_errors = False
    unexpanded = expander.state
    for redirect in redirects:
        expander.shell.budget.spend(0.5)
        operator = redirect.operator
        descriptor = redirect.descriptor or ("0" if operator[0] == "<" else "1")
        content: str | None = None
        if operator.startswith("<<"):
            content = expander.text(redirect.target) + ("\n" if operator == "<<<" else "")
        else:
            target = _target(redirect, expander)
            if operator[-1] == "&" and (target.rstrip("-").isdigit() or target == "-"):
                may_fail = may_fail or target not in ("0", "1", "2", "-")
                prints_errors = prints_errors or (descriptor, target, stdout) == ("2", "1", None)
                content, target = _duplicate(expander, target.rstrip("-"), opened)
                content = None if operator == ">&" and descriptor in ("1", "2") else content
            else:
                may_fail = may_fail or not (target == _NOWHERE or _is_process(redirect))
                if operator in ("<", "<&", "<>"):
                    content = world.read(target, expander.command([]))
                if operator not in ("<", "<&") and target != _NOWHERE:
                    writes.append((target, operator in (">>", "&>>", "<>")))
                    content = DOWNLOADED if is_socket(target) else content
            if operator != "<":
                stdout = target if descriptor == "1" else stdout
                opened[f">{descriptor}"] = target
        if content is not None and descriptor == "0":
            expander.frame, expander.has_own_input = replace(expander.frame, stdin=content), operator != "<&"
        elif content is not None:
            opened[f"<{descriptor}"] = content
        if descriptor.startswith("{"):
            expander.set(descriptor[1:-1], NAME)

    before, site = expander.state, expander.command([])
    # For a program, redirections are expanded in the child, so what they assign may be lost.
    changed = () if before is unexpanded else before.items()
    lost = {key: unexpanded.get(key) for key, value in changed if _is_new(value, unexpanded.get(key))}
    opened.pop(">1", None)
    expander.state = before | opened
    own = [] if lasts else [*opened]
    is_diverted = stdout is not None and stdout not in STANDARD_OUTPUT
    if is_diverted:
        before = printed(before, UNKNOWN) if prints_errors else before
        own.append(OUTPUT)
        expander.state.pop(OUTPUT, None)
        if stdout and stdout != _NOWHERE:
            expander.state[OUTPUT] = ""
            if all(path != stdout for path, _ in writes):
                writes.append((stdout, True))
    shell, since = expander.shell, len(expander.shell.jumps)
    stops, shell.stopped, shell.abandoned = (shell.stopped, shell.abandoned), None, None
    outcome = run()

    def left(state: State) -> State:
        return restored(state, own, before) or state

    outputs = [UNKNOWN]
    if is_diverted and not lasts and writes:
        ends = [*outcome, *(state for _, _, state in shell.jumps[since:])]
        outputs = [
            str(text) for text in alternatives(choice_of([t for end in ends if end for t in outputs_of(end)] or [""]))
        ]
    shell.jumps[since:] = [(kind, levels, left(state)) for kind, levels, state in shell.jumps[since:]]
    shell.stopped = join(stops[0], shell.stopped and left(shell.stopped))
    shell.abandoned = join(stops[1], shell.abandoned and left(shell.abandoned))
    for path, append in writes:
        world.redirect(path, outputs[0] if path == stdout else derived_from(*outputs), append, site)
        for other in outputs[1:] if path == stdout else []:
            world.redirect(path, other, append, replace(site, frame=maybe(site.frame)))
    ok, failed = on_both(outcome, left) if own else outcome
    if lost:
        ok, failed = on_both((ok, failed), lambda state: join(state, state | lost))
    # When a redirection fails, the command does not run.
    return ok, join(failed, before) if may_fail else failed


def _is_process(redirect: Redirect) -> bool:
    return [type(part) for part in redirect.target] == [ProcessSubstitution]


def _is_new(value: Value, earlier: Value) -> bool:
    return value is not earlier and value not in alternatives(earlier)


def _target(redirect: Redirect, expander: Expander) -> str:
    """Bash refuses a target that is not one word, and a plain sh does not split it."""
    if isinstance(redirect.target, str):
        return redirect.target
    if expander.frame.posix:
        return expander.text(redirect.target)
    return " ".join(expander.fields([redirect.target]))


def _duplicate(expander: Expander, descriptor: str, opened: State) -> tuple[str, str]:
    """What an open descriptor reads, and where it writes."""
    content = (
        expander.frame.stdin if descriptor == "0" else opened.get(f"<{descriptor}") or expander.get(f"<{descriptor}")
    )
    path = opened.get(f">{descriptor}") or expander.get(f">{descriptor}")
    if descriptor == "1":
        path = STANDARD_OUTPUT[0] if path != _NOWHERE else path
    elif descriptor == "2" and path not in STANDARD_OUTPUT:
        path = None
    return content if isinstance(content, str) else UNKNOWN, path if isinstance(path, str) else _NOWHERE
