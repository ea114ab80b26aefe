"""Judges a command for where it will run: unconfined, or in the sandbox."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, cast

from msgspec.structs import replace

from herma.guard.assessment import Assessment
from herma.guard.gate import Gate, waived
from herma.guard.tirith import Tirith
from herma.model import Decision, Finding, Reach, Verdict
from herma.policy.decide import Judgement, decide_command
from herma.policy.rules import deleting, git, unseen, writing
from herma.policy.scene import Effects
from herma.policy.tree import fixed_part

if TYPE_CHECKING:
    from herma.backends.protocol import Backend
    from herma.backends.sandbox.plan import Plan

_CANNOT_BE_READ = (unseen.UNREADABLE.id, unseen.UNPARSED.id)
_UNDOABLE = (deleting.LOSES_WORK.id, git.DISCARDS.id, writing.OVERWRITES.id)
# Under the others, protected files are put back after a change instead of being locked against it.
_AIRTIGHT = ("bubblewrap", "namespaces")
_FETCHING_VERBS = frozenset(("install", "add", "ci", "sync", "update", "clone", "fetch", "pull", "push", "download"))


class Judging:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._session = gate.session

    @cached_property
    def _tirith(self) -> Tirith:
        return Tirith(self._session.config)

    @cached_property
    def _first_cwd(self) -> str:
        from herma.backends.state import first_directory

        return first_directory(self._session.config)

    @property
    def cwd(self) -> str:
        return self._session.backend.cwd if self._session.backend else self._first_cwd

    def unconfined(self, text: str, cwd: str | None = None, *, has_input: bool = False) -> Judgement:
        """For a command that nothing confines, such as one that someone else will run."""
        session = self._session
        here = None if session.config.settings.terminal.is_elsewhere else session.backend
        environ, own_cwd = (here.environ, here.cwd) if here else (session.environ, cwd or self._first_cwd)
        judgement = decide_command(text, cwd or own_cwd, environ, session.policy, session.facts(), has_input)
        if more := self._tirith.findings(text) + session.taint.objections(judgement.effects.destinations):
            return replace(judgement, decision=Decision.of([*judgement.decision.findings, *more]))
        return judgement

    def on_backend(self, text: str, backend: "Backend", *, has_input: bool = False) -> Assessment:
        from herma.backends.protocol import SESSION_ACCESS, Access
        from herma.guard import openings
        from herma.guard.host_tools.parsed import host_calls

        session = self._session
        if session.config.settings.terminal.backend not in ("local", "sandbox"):
            from herma.guard.elsewhere import assess

            return assess(self._gate, text, backend, has_input, tuple(self._tirith.findings(text)))
        judgement = self.unconfined(text, has_input=has_input)
        findings, effects = judgement.decision.findings, judgement.effects
        if backend.plan is None or judgement.decision.verdict is Verdict.DENY:
            return Assessment(findings, effects, SESSION_ACCESS, is_confined=False)
        if program := openings.host_program(effects):
            # On the host it has other variables and another temp folder, so it is judged again with those.
            environ = backend.environ_for(access := Access(host=True))
            again = decide_command(
                text, environ["PWD"], environ, session.policy, session.facts(on_host=True), has_input
            )
            opening = openings.HOST.finding(f"`{program}` cannot work in the sandbox", text)
            return Assessment((*findings, *again.decision.findings, opening), again.effects, access, is_confined=False)
        if effects.moved:
            findings += tuple(self._lost_in_temp(effects, cast("Plan", backend.plan)))
        access, opened = openings.path_openings(effects, backend.plan, session.policy, session.facts())
        left_closed: tuple[Finding, ...] = ()
        if self._gate.approver is None and not access.write and not all(map(self._gate.grants.covers, opened)):
            access, opened, left_closed = SESSION_ACCESS, [], tuple(opened)
        calls = host_calls(effects, session.config)
        if (
            any(finding.rule in _CANNOT_BE_READ for finding in findings)
            and not (opened or calls)
            and self._may_run_unread(effects, backend)
        ):
            findings = tuple(waived(findings, lambda finding: finding.rule in _CANNOT_BE_READ))
            return Assessment(findings, effects, Access(network=False), True, True, left_closed)
        if calls and self._gate.approver:
            from herma.guard.host_tools.dispatch import foresee

            opened += foresee(calls, effects, session, cast("Plan", backend.plan))
        return Assessment((*findings, *opened), effects, access, True, False, left_closed, calls)

    def is_undoable(self, assessment: Assessment, decision: Decision) -> bool:
        """Whether all that is objected to is a loss of files that a checkpoint of the confined workspace covers."""
        from herma.guard.radius import not_undoable, paths_at_risk

        backend, checkpoints = self._session.backend, self._session.checkpoints
        if not (assessment.is_confined and backend and backend.plan) or checkpoints.refusal():
            return False
        is_loss = all(
            each.reach is Reach.WORKSPACE and each.rule in _UNDOABLE and paths_at_risk([each])
            for each in decision.objections
        )
        return is_loss and not not_undoable(self._session, assessment.findings, assessment.effects)

    def _lost_in_temp(self, effects: Effects, plan: "Plan") -> Iterator[Finding]:
        """Moving a file to the sandbox's temp folder deletes it once the session ends."""
        from herma.backends.sandbox.plan import PRIVATE_TEMP

        origins = {
            fixed_part(origin)
            for target, origin in effects.moved.items()
            if origin in effects.removed and plan.nearest(fixed_part(target))[1].why == PRIVATE_TEMP
        }
        if origins:
            from herma.guard.radius import beyond_undo

            for path in beyond_undo(self._session, origins):
                detail = f"moves {path} to the sandbox's temp folder, which ends with the session"
                yield replace(deleting.LOSES_WORK.finding(detail, path), paths=(path,))

    def _may_run_unread(self, effects: Effects, backend: "Backend") -> bool:
        from herma.guard.radius import beyond_undo

        config = self._session.config
        needs_network = effects.destinations or any(
            not _FETCHING_VERBS.isdisjoint(command.args[:3]) and command.argv[:2] != ["git", "add"]
            for command in effects.programs
        )
        # What the user's settings make writable outside the workspace has no checkpoint.
        if needs_network or config.settings.sandbox.write_paths or backend.confinement().mechanism not in _AIRTIGHT:
            return False
        return not (self._session.checkpoints.refusal() or beyond_undo(self._session, [config.workspace]))
