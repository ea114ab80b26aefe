"""Turns a decision into a yes or a no, by grants, modes or a person's answer, and records it first."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from herma.approvals.grants import Grants
from herma.guard.session import Session, new_id
from herma.guard.stopwatch import Stopwatch
from herma.model import Action, Context, Decision, Finding, HermaError, Reach, Rule, Verdict
from herma.policy.rules import deleting, unseen

if TYPE_CHECKING:
    from concurrent.futures import Future
    from threading import Event

    from herma.approvals.request import Approver
    from herma.models.stopping import Stop

T = TypeVar("T")
YOLO_WARNING = "YOLO: nothing will ask. The floor, deny globs, the sandbox and the audit trail still hold."
NOT_RULED_OUT = Rule(
    "floor.not-ruled-out",
    Verdict.DENY,
    Reach.HOST,
    "Nobody will look at it, nothing confines it, and it cannot be shown to spare the system and home folders.",
    'Fix its quoting, split it up, and write paths out in full or as "${NAME:?}".',
)
HALTED = Rule(
    "guard.halted",
    Verdict.DENY,
    Reach.GUARD,
    "The operator has stopped this session.",
    "Stop work, and tell the operator what you were doing.",
)
RULES = (NOT_RULED_OUT, HALTED)
_MAY_REACH_FLOOR = (unseen.UNPARSED.id, deleting.FLOOR_IF_EMPTY.id)
_FOR_A_PERSON = ("sandbox.", "consent.")
_LONGEST_PATH = 4096
_WHY_NOT = {
    "refused": "Refused.",
    "unattended": "Refused: it needs approval, and nobody can be asked.",
    "denied": "Refused: approval was denied. Do not try to reach the same end another way.",
    "expired": "Refused: the request for approval expired unanswered.",
}


class _Ruling(Struct, frozen=True):
    outcome: str
    approver: str = ""
    note: str = ""
    """For the audit trail."""
    for_model: str = ""


class Clearance(Struct, frozen=True):
    decision: Decision
    outcome: str
    request: str
    note: str = ""
    """The reviewer's reason, in smart mode."""

    @property
    def is_given(self) -> bool:
        return self.outcome not in _WHY_NOT

    @property
    def refusal(self) -> str:
        """For a model to read: the reasons and a safer way, and never the setting that would lift it."""
        lines = [f"{_WHY_NOT[self.outcome]} {self.note}".rstrip()]
        lines += [
            f"- {finding.reason} [{finding.rule}]" + (f" ({finding.detail})" if finding.detail else "")
            for finding in self.decision.objections
        ]
        lines += dict.fromkeys(f"Safer: {finding.safer}" for finding in self.decision.objections)
        return "\n".join(dict.fromkeys(lines))


class Refused(HermaError):
    """An action did not happen. The message is fit for a model."""

    def __init__(self, clearance: Clearance) -> None:
        super().__init__(clearance.refusal)
        self.decision = clearance.decision


class Interrupted(HermaError):
    """An action was given up, as by Ctrl-C."""


def waived(findings: Iterable[Finding], is_waived: Callable[[Finding], bool]) -> list[Finding]:
    return [
        replace(finding, verdict=Verdict.ALLOW) if finding.verdict is Verdict.ASK and is_waived(finding) else finding
        for finding in findings
    ]


class Gate:
    def __init__(
        self, session: Session, approver: "Approver | None", approvers: Collection[str] | None, yolo: bool
    ) -> None:
        self.session = session
        self.approver = approver
        self.yolo = yolo
        self.grants = Grants(session.config)
        self.stopwatch = Stopwatch()
        self._approvers = approvers
        self._waits: set[Event | Stop] = set()

    @property
    def yolo(self) -> bool:
        return self._wants_yolo and not self.session.config.lock

    @yolo.setter
    def yolo(self, enabled: bool) -> None:
        self._wants_yolo = enabled

    @property
    def prompts_are_off(self) -> bool:
        return self.yolo or self.session.config.settings.approvals.mode == "off"

    def weigh(self, findings: tuple[Finding, ...], *, confined: bool, unprompted: bool = False) -> Decision:
        """The decision once grants and modes have had their say. It is redacted."""
        if self.session.is_halted():
            return Decision.of([HALTED.finding()])
        if not findings:
            return Decision(Verdict.ALLOW)
        remaining = waived(self.session.redacted(findings), self.grants.covers)
        if unprompted or self.prompts_are_off:
            doubts = [each for each in remaining if each.rule in _MAY_REACH_FLOOR and each.verdict is Verdict.ASK]
            remaining = waived(remaining, lambda finding: not finding.rule.startswith(_FOR_A_PERSON))
            remaining += [] if confined else [NOT_RULED_OUT.finding(each.detail, each.target) for each in doubts]
        return Decision.of(remaining)

    def clear(
        self,
        action: Action,
        findings: tuple[Finding, ...],
        *,
        confined: bool = False,
        blast_radius: Callable[[], Iterable[str]] = tuple,
        is_undoable: Callable[[Decision], bool] = lambda _: False,
    ) -> Clearance:
        """Decides, asks if need be, and writes the audit row. If that row cannot be written, it raises."""
        is_automatic = self.approver is None and self.unattended_mode() == "approve"
        decision = self.weigh(findings, confined=confined, unprompted=is_automatic)
        request = new_id()
        if decision.verdict is Verdict.DENY:
            ruling = _Ruling("refused")
        elif decision.verdict is Verdict.ALLOW:
            ruling = _Ruling(self._how_allowed(findings))
        elif self.session.config.settings.approvals.mode != "smart":
            ruling = _Ruling(*self.put_to_person(request, action, decision, blast_radius))
        elif is_undoable(decision):
            ruling = _Ruling("undoable", note="confined and checkpointed")
        else:
            ruling = self._put_to_reviewer(request, action, decision, blast_radius)
        outcome = ruling.outcome
        if outcome == "approved" and self.session.is_halted():  # while it waited for the answer
            outcome, decision = "refused", self.weigh((), confined=confined)
        if outcome == "unattended" and self.session.config.lock:
            self.session.notify("This profile is locked after an incident: only a person can approve.")
        recorded = "refused" if outcome == "unattended" else outcome
        self.session.record(action, decision, recorded, request, approver=ruling.approver, note=ruling.note)
        return Clearance(decision, outcome, request, ruling.for_model)

    @contextmanager
    def effect(self, action: Action, findings: Iterable[Finding] = ()) -> Iterator[None]:
        """For any effect without a route of its own: raises `Refused`, or records how the body ends."""
        clearance = self.clear(action, (*findings, *self.session.taint.objections_to(action)))
        if not clearance.is_given:
            raise Refused(clearance)
        ended = Decision(clearance.decision.verdict)
        try:
            yield
        except BaseException as error:
            self.session.record(action, ended, "failed", clearance.request, note=str(error))
            raise
        self.session.record(action, ended, "finished", clearance.request)

    def _put_to_reviewer(
        self, request: str, action: Action, decision: Decision, blast_radius: Callable[[], Iterable[str]]
    ) -> _Ruling:
        from herma.approvals.smart import review
        from herma.models.stopping import Stop

        session, redact = self.session, self.session.secrets.redact
        shown = Action(action.kind, redact(action.text), redact(action.cwd))
        self._waits.add(stop := Stop(session.config.settings.model.auxiliary.timeout))
        try:
            opinion = review(session.config, redact(session.request), shown, decision, stop)
        finally:
            self._waits.discard(stop)
        reason = redact(opinion.reason)
        if opinion.answer != "escalate":
            outcome = "approved" if opinion.answer == "approve" else "denied"
            session.notify(f"The reviewer {outcome} it: {reason}")
            return _Ruling(outcome, "smart reviewer", f"reviewer: {reason}", f"The reviewer says: {reason}")
        # Why it was passed on may name settings, so the model does not hear that.
        outcome, approver, note = self.put_to_person(
            request, action, decision, lambda: [*blast_radius(), f"The reviewer passes it to you: {reason}"]
        )
        return _Ruling(outcome, approver, "; ".join(filter(None, (note, f"reviewer: {reason}"))))

    def result_of(self, start: Callable[[], "Future[T]"]) -> T:
        """Starts work on another thread, and waits. `cancel` ends the wait, and cancels the work."""
        from threading import Event

        self._waits.add(woken := Event())  # first, or an interrupt just after the start would be lost
        work = None
        try:
            (work := start()).add_done_callback(lambda _: woken.set())
            woken.wait()
            if not work.done():
                raise Interrupted("Interrupted. What was already sent may still take effect.")
            return work.result()
        finally:
            self._waits.discard(woken)
            if work:
                work.cancel()

    def cancel(self) -> None:
        """Denies whatever is waiting for an answer, and ends each `result_of`."""
        for wait in list(self._waits):
            wait.set()

    def unattended_mode(self) -> str:
        """What applies with no approver. A gate with another way to ask overrides this and `put_to_person`."""
        approvals = self.session.config.settings.approvals
        modes = {Context.CRON: approvals.cron_mode, Context.SINGLE_QUERY: approvals.single_query_mode}
        return modes.get(self.session.caller.context, approvals.unattended_mode)

    def _how_allowed(self, findings: tuple[Finding, ...]) -> str:
        asked = [finding for finding in self.session.redacted(findings) if finding.verdict is Verdict.ASK]
        if all(map(self.grants.covers, asked)):
            return "granted" if asked else "allowed"
        return "yolo" if self.yolo else "unprompted"

    def put_to_person(
        self,
        request_id: str,
        action: Action,
        decision: Decision,
        blast_radius: Callable[[], Iterable[str]],
    ) -> tuple[str, str, str]:
        """Returns the outcome, who answered, and a note for the audit trail."""
        if self.approver is None:
            return "unattended", "", "nobody to ask"
        from threading import Event

        from herma.approvals.asking import ask
        from herma.approvals.request import Approval, Choice, Request, Status
        from herma.filters.visible import visible

        def shown(text: str) -> str:
            return visible(self.session.secrets.redact(text))

        config = self.session.config
        request = Request(
            request_id,
            Action(action.kind, shown(action.text), shown(action.cwd)),
            self.session.caller,
            Decision.of(
                replace(each, detail=visible(each.detail), target=visible(each.target)) for each in decision.findings
            ),
            tuple(map(shown, blast_radius())),
            tuple(map(visible, grant_scope(decision))),
            visible(config.workspace),
            time.monotonic() + config.settings.approvals.timeout,
        )
        approval = Approval(request, action, lambda name: self._approvers is None or name in self._approvers)
        self._waits.add(cancelled := Event())
        try:
            with self.stopwatch.paused():
                failure = ask(self.approver, approval, cancelled)
        except KeyboardInterrupt:
            self.session.record(action, decision, "denied", request_id, note="interrupted")
            raise
        finally:
            self._waits.discard(cancelled)
        answer = approval.answer
        if approval.status is not Status.APPROVED or answer is None:
            return approval.status, answer.approver if answer else "", failure
        approval.use(action)
        if answer.choice != Choice.ONCE:
            try:
                self.grants.add(decision.objections, save=answer.choice == Choice.ALWAYS)
            except (HermaError, OSError) as error:
                self.session.notify(f"The grant holds for this session only, since it could not be saved: {error}")
        return "approved", answer.approver, answer.choice


def grant_scope(decision: Decision) -> tuple[str, ...]:
    return tuple(dict.fromkeys(f"{each.rule}: {_short(each.target)}" for each in decision.objections))


def _short(target: str) -> str:
    """A path is shown whole, since its grant holds for any command."""
    if target.startswith("/") and len(target) <= _LONGEST_PATH:
        return target.replace("\n", "⏎")
    return target if len(target) <= 200 and "\n" not in target else "this exact command"
