"""Runs a whole program under the guard: judge it, checkpoint, confine, record."""

import os
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager

import msgspec
from msgspec import Struct

from herma.backends.protocol import Stream
from herma.backends.removal import remove_tree
from herma.backends.sandbox.relay import Terminal
from herma.backends.sandbox.wrap import WrappingBackend
from herma.config.files import write_atomically
from herma.config.home import CONFIG_FILE
from herma.config.loading import Config
from herma.guard.egress import GuardedEgress
from herma.guard.gate import Gate, Refused
from herma.guard.hosted.calls import WRAPPED_HOME
from herma.guard.hosted.wrapped import SOCKET, Inside
from herma.guard.judging import Judging
from herma.guard.output import Output
from herma.guard.turns import Turns
from herma.model import Action, ActionKind, Decision
from herma.policy.rules import unseen
from herma.policy.scene import Effects

_LENT = ("redact_secrets", "allow_private_urls", "allowed_private_networks")


class Allowance(Struct, frozen=True):
    """What a wrapped program gets that a command does not."""

    variables: Mapping[str, str] = {}
    shown: tuple[str, ...] = ()
    state: str = ""
    """A folder of its own to write, which nothing outside the sandbox runs or obeys."""
    ports: tuple[int, ...] = ()
    has_hooks: bool = False
    """Whether it may call `herma hook`."""


def run_wrapped(
    gate: Gate,
    argv: Sequence[str],
    allowance: Allowance,
    terminal: Terminal | None,
    on_progress: Callable[[int, int], None] | None = None,
) -> int:
    """The program's exit code. Raises `Refused`. It uses the sandbox whatever `terminal.backend` says."""
    session, text = gate.session, shlex.join(argv)
    session.secrets.refresh()
    action = Action(ActionKind.COMMAND, text, session.config.workspace)
    # That a program will do things which cannot be read beforehand is the reason to wrap it.
    judged = Judging(gate).unconfined(text).decision.findings
    findings = tuple(each for each in judged if each.rule != unseen.UNREADABLE.id)
    if not (clearance := gate.clear(action, findings, confined=True)).is_given:
        raise Refused(clearance)
    gate.approver = None  # From here the program owns the screen, and could forge or cover a question.
    session.watch()
    ended = Decision(clearance.decision.verdict)
    try:
        with ExitStack() as stack:
            egress = stack.enter_context(closing(GuardedEgress(gate)))
            egress.begin_command(clearance.request)
            hook_home = stack.enter_context(_home_for_hooks(session.config)) if allowance.has_hooks else ""
            environ = {**session.environ, **allowance.variables}
            environ |= dict.fromkeys(("HERMA_HOME", WRAPPED_HOME) if hook_home else (), hook_home)
            backend = WrappingBackend(session.config, environ, egress, terminal)
            _open(backend, argv[0], allowance, hook_home)
            for port in allowance.ports:
                session.urls.open_destination(f"localhost:{port}")
            turns = Turns(session, on_progress)
            stack.enter_context(turns.changing(text, Effects(), is_risky=True, must_be_undoable=bool(findings)))
            # Closed before the checkpoint ends, so that nothing is still writing then.
            stack.enter_context(closing(backend))
            if hook_home:
                address = stack.enter_context(backend.listening(SOCKET, Inside(session).serve))
                os.symlink(address, f"{hook_home}/{SOCKET}")
            output = Output(session.secrets, 0, _pass_on)
            code = backend.run_program(argv, output.feed)
            output.finish()
    except BaseException as error:
        outcome = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
        session.record(action, ended, outcome, clearance.request, note=f"wrapped: {error}")
        raise
    session.record(action, ended, "finished", clearance.request, note="wrapped", exit_code=code)
    return code


def _pass_on(stream: Stream, data: bytes) -> None:
    file = sys.stdout if stream == "stdout" else sys.stderr
    file.buffer.write(data)
    file.buffer.flush()


def _open(backend: WrappingBackend, program: str, allowance: Allowance, hook_home: str) -> None:
    backend.show_program(program)
    backend.show(allowance.shown)
    if allowance.state:
        backend.lend(allowance.state)
    if hook_home:
        backend.show(backend.plan.installation)
        backend.lend(hook_home, [f"{hook_home}/{CONFIG_FILE}"])
    for port in allowance.ports:
        backend.open_port(port)


@contextmanager
def _home_for_hooks(config: Config) -> Iterator[str]:
    """Herma's home is hidden, so a hook inside would judge by the defaults. This one holds the policy and no secret."""
    settings = config.settings
    blocklist = settings.security.website_blocklist
    if not isinstance(blocklist, tuple):
        blocklist = blocklist.domains if blocklist.enabled else ()
    policy = {
        "approvals": msgspec.structs.replace(
            settings.approvals, mode=settings.approvals.mode.replace("smart", "manual")
        ),
        "command_allowlist": settings.command_allowlist,
        "security": {name: getattr(settings.security, name) for name in _LENT} | {"website_blocklist": blocklist},
        # No name resolves in the sandbox. Herma's proxy checks the address.
        "network": {"proxy_resolves_names": True},
        "privacy": settings.privacy,
        "checkpoints": {"enabled": False},
    }
    folder = os.path.realpath(tempfile.mkdtemp(prefix="herma-hooks-", dir="/tmp"))
    try:
        write_atomically(f"{folder}/{CONFIG_FILE}", msgspec.json.format(msgspec.json.encode(policy)))
        yield folder
    finally:
        remove_tree(folder)
