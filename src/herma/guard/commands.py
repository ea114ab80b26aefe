"""Runs a command: judge, ask, checkpoint, confine, redact, record."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, cast

from msgspec import Struct
from msgspec.structs import replace

from herma.backends.protocol import INTERRUPTED_CODE, Access, Backend, Exit, GivenUp, OnOutput, Stdin
from herma.guard.assessment import Assessment
from herma.guard.egress import GuardedEgress
from herma.guard.gate import Clearance, Gate, Interrupted
from herma.guard.judging import Judging
from herma.guard.output import Output
from herma.guard.taint import web_source
from herma.guard.turns import Turns
from herma.model import Action, ActionKind, Decision, HermaError, Verdict
from herma.policy.readonly import only_reads
from herma.policy.scene import Effects

if TYPE_CHECKING:
    from collections.abc import Iterable

    from herma.backends.sandbox.backend import SandboxBackend

REFUSED_EXIT = 126
# A command that keeps raising questions still ends.
_MOST_QUESTIONS = 10


class Result(Struct, frozen=True):
    ran: bool
    exit_code: int
    """126 when it was refused, 124 after a time-out and 130 after an interrupt."""
    output: str
    """Both streams, redacted and capped. For a refusal, the reasons. Either is fit for a model."""
    decision: Decision
    timed_out: bool = False
    truncated: bool = False
    web_source: str = ""
    """The hosts that it read from, as curl does. Pass such output through `Guard.admit` before a model reads it."""


class Commands:
    """The caller holds the guard's lock, so that nothing changes between judging a command and running it."""

    def __init__(self, gate: Gate, judging: Judging, on_progress: Callable[[int, int], None] | None) -> None:
        self._gate = gate
        self._judging = judging
        self._session = gate.session
        self.egress = GuardedEgress(gate)
        self.turns = Turns(gate.session, on_progress)
        self._offered: set[int] = set()

    @property
    def backend(self) -> Backend:
        session = self._session
        if session.backend is None:
            from herma.backends.select import open_backend

            session.backend = open_backend(session.config, session.environ, self.egress, session.caller.user)
            session.watch()
            session.add_temp_folder(session.backend.environ.get("TMPDIR", ""))
            if self._is_sandboxed:
                cast("SandboxBackend", session.backend).on_undo = self._tell_of_undoing
                for port in self.egress.granted_ports():
                    session.backend.open_port(port)
        return session.backend

    @property
    def _is_sandboxed(self) -> bool:
        return self._session.config.settings.terminal.backend == "sandbox"

    def run(self, text: str, timeout: float | None, on_output: OnOutput | None, stdin: Stdin) -> Result:
        session, backend = self._session, self.backend
        session.secrets.refresh()
        action = Action(ActionKind.COMMAND, text, backend.cwd)
        try:
            assessment = self._judging.on_backend(text, backend, has_input=stdin is not None)
        except GivenUp as error:
            return Result(False, INTERRUPTED_CODE, str(error), Decision(Verdict.DENY))
        clearance = self._gate.clear(
            action,
            assessment.findings,
            confined=assessment.is_confined,
            blast_radius=lambda: self._blast_radius(assessment),
            is_undoable=lambda decision: self._judging.is_undoable(assessment, decision),
        )
        if not clearance.is_given:
            return Result(False, REFUSED_EXIT, clearance.refusal, clearance.decision)
        ended = Decision(clearance.decision.verdict)
        known = session.secrets.count_known()
        output = Output(session.secrets, session.config.settings.terminal.max_output_bytes, on_output)
        try:
            if clearance.outcome == "approved":
                self._check_unchanged(text, stdin, assessment)
            exit_ = self._execute(text, assessment, clearance, timeout, output, stdin)
        except Interrupted as error:
            session.record(action, ended, "interrupted", clearance.request, note="before it started")
            return Result(False, INTERRUPTED_CODE, str(error), clearance.decision)
        except BaseException as error:
            outcome = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
            session.record(action, ended, outcome, clearance.request, note=str(error))
            raise
        kept = output.finish()
        if not only_reads(assessment.effects):
            # The command may have written the very secrets that it printed.
            session.secrets.refresh()
        if session.secrets.count_known() != known:
            kept = session.secrets.redact(kept)
        if exit_.code and self._is_sandboxed and assessment.is_confined and not assessment.left_closed:
            self._name_closed_path(kept)
        outcome = "timed_out" if exit_.timed_out else "interrupted" if exit_.interrupted else "finished"
        try:
            session.record(action, ended, outcome, clearance.request, exit_code=exit_.code)
        except HermaError as error:
            session.notify(f"The command ran, but its end could not be recorded: {error}")
        source = session.secrets.redact(web_source(assessment.effects))
        return Result(True, exit_.code, kept, clearance.decision, exit_.timed_out, bool(output.left_out), source)

    def transient_paths(self) -> list[str]:
        backend = self._session.backend
        paths = cast("SandboxBackend", backend).transient_paths() if backend and self._is_sandboxed else []
        return [self._session.secrets.redact(path) for path in paths]

    def background_programs(self) -> list[str]:
        backend = self._session.backend
        names = cast("SandboxBackend", backend).background_programs() if backend and self._is_sandboxed else []
        return [self._session.secrets.redact(name) for name in names]

    def _name_closed_path(self, output: str) -> None:
        from herma.guard.blocked import closed_paths

        plan = cast("SandboxBackend", self.backend).plan
        if closed := next(closed_paths(output, plan, self._session.config.user_home), None):
            self._tell_setting(f"The sandbox keeps {closed[1]} closed.", *closed)

    def _tell_setting(self, cause: str, setting: str, value: str) -> None:
        import shlex

        self._session.notify(f"{cause} To open it: herma config add {setting} {shlex.quote(value)}")

    def _tell_of_undoing(self, path: str, kept: str) -> None:
        from shlex import quote

        again = f"herma run {quote(f'cat > {quote(path)}')} < {quote(kept)}" if kept else "make it with `herma run`."
        self._session.notify(
            f"{path} changed while a sandboxed process was at work, and was put back. If the change was yours: {again}"
        )

    def _blast_radius(self, assessment: Assessment) -> "Iterable[str]":
        from herma.guard.radius import blast_radius

        return blast_radius(self._session, assessment.findings, assessment.effects)

    def _check_unchanged(self, text: str, stdin: Stdin, approved: Assessment) -> None:
        """While the person was reading, a background process may have rewritten a script or moved a link."""
        now = self._judging.on_backend(text, self.backend, has_input=stdin is not None)
        shown = {(finding.rule, finding.target) for finding in approved.findings}
        if any(each.verdict is not Verdict.ALLOW and (each.rule, each.target) not in shown for each in now.findings):
            raise HermaError("The command did not run: what it would do changed while it waited for approval.")

    def _execute(
        self,
        text: str,
        assessment: Assessment,
        clearance: Clearance,
        timeout: float | None,
        output: Output,
        stdin: Stdin,
    ) -> Exit:
        session, effects = self._session, assessment.effects
        timeout = timeout or session.config.settings.terminal.timeout
        self.egress.begin_command(clearance.request, (host.lower() for host in effects.destinations))
        changes = not only_reads(effects)
        closed = self._offer_ports(effects) if changes and self._is_sandboxed else set()
        with (
            self._access_for(assessment) as access,
            self.turns.changing(
                text,
                effects,
                changes=changes,
                is_risky=bool(assessment.findings or effects.removed or effects.writes_unknown),
                must_be_undoable=assessment.is_unread
                or (clearance.outcome in ("approved", "undoable") and _is_loss(assessment)),
            ),
        ):
            self.turns.check_not_interrupted()
            access = replace(access, only_reads=not changes, time_left=self._time_left(timeout))
            exit_ = self.backend.run(text, output.feed, timeout, access, stdin)
        if exit_.timed_out:
            output.remark(f"the command was ended after {timeout:g} s.")
        if assessment.is_unread and exit_.code:
            output.remark("a command that cannot be read gets no network. Write it out if it needs one.")
        elif exit_.code and self._is_sandboxed and assessment.is_confined:
            from herma.guard.blocked import network_trouble

            if trouble := network_trouble(output.tail(), bool(self.egress.environment())):
                output.remark(trouble)
        for finding in assessment.left_closed:
            output.remark(f"the sandbox hides {finding.target}.")
            self._tell_setting("Nobody could be asked about that path.", "sandbox.read_paths", finding.target)
        for port in sorted(closed) if exit_.code and not self._gate.approver else ():
            output.remark(f"the sandbox cannot reach the host's port {port}.")
            self._tell_setting("Nobody could be asked about that port.", "sandbox.ports", str(port))
        for refusal in self.egress.refusals():
            output.remark(refusal)
        return exit_

    def _time_left(self, seconds: float) -> Callable[[], float]:
        """In the sandbox a person may be asked in mid-command, and their time is not the command's."""
        patience = _MOST_QUESTIONS * self._session.config.settings.approvals.timeout
        return self._gate.stopwatch.countdown(seconds, patience)

    def _offer_ports(self, effects: Effects) -> set[int]:
        """Returns the closed ports that the command names. Earlier offers stay, for what runs in the background."""
        from herma.backends.sandbox.repositories import read_small
        from herma.guard.local_ports import named_ports

        backend = cast("SandboxBackend", self.backend)
        settings = read_small(f"{self._session.config.workspace}/.env").decode(errors="replace")
        named = named_ports(effects, backend.environ, settings)
        closed = backend.closed_ports(named | self._offered)
        if self._gate.approver and closed != self._offered:
            backend.offer_ports(closed)
            self._offered = closed
        return closed & named

    @contextmanager
    def _access_for(self, assessment: Assessment) -> Iterator[Access]:
        if not assessment.host_calls:
            yield assessment.access
            return
        from herma.guard.host_tools.dispatch import Dispatcher

        tools = Dispatcher(
            self._gate,
            cast("SandboxBackend", self.backend).plan,
            assessment.host_calls,
            assessment.findings,
            lambda text, cwd: self._judging.unconfined(text, cwd).decision.findings,
        )
        with closing(tools):
            yield replace(assessment.access, host_tools=tools)


def _is_loss(assessment: Assessment) -> bool:
    from herma.guard.radius import paths_at_risk

    return bool(paths_at_risk(assessment.findings))
