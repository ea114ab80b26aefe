"""Asks through the host's own prompt or, where it has none, by a stored request that a person answers elsewhere."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from herma.guard.gate import Gate
from herma.guard.hosted.calls import Call
from herma.guard.hosted.memory import Memory
from herma.guard.session import Session
from herma.model import Action, Decision

if TYPE_CHECKING:
    from herma.guard.hosted.wrapped import Outside

ASKED = "asked"
"""The outcome of a call that the host puts to its user."""
_REMEMBERED_REQUESTS = 20


class HostGate(Gate):
    def __init__(self, session: Session, call: Call, memory: Memory, outside: "Outside | None") -> None:
        super().__init__(session, None, None, session.config.yolo)
        self.waiting_on = ""
        """The id of the request that must be answered first."""
        self.blast_radius: tuple[str, ...] = ()
        self._call = call
        self._memory = memory
        self._outside = outside

    def unattended_mode(self) -> str:
        """A person can always be asked, if only by a stored request."""
        return "deny"

    def put_to_person(
        self, request_id: str, action: Action, decision: Decision, blast_radius: Callable[[], Iterable[str]]
    ) -> tuple[str, str, str]:
        session, call, redact = self.session, self._call, self.session.secrets.redact
        self.blast_radius = tuple(map(redact, blast_radius()))
        if call.can_ask:
            return ASKED, "", "put to the host's own prompt"
        from hashlib import sha256

        from herma.guard.hosted.lineage import host_process
        from herma.guard.hosted.waiting import Asked, settle
        from herma.store.requests import Question

        written = [text for step in call.steps if step.kind in ("write", "edit") for text in step.texts]
        question = Question(
            Action(action.kind, redact("\n\n".join((action.text, *written))), redact(action.cwd)),
            session.caller,
            tuple(replace(finding, paths=(), spellings=()) for finding in decision.objections),
            self.blast_radius,
            session.config.workspace,
            asker=host_process(call.host),
        )
        fingerprint = sha256(ascii((call.tool, call.workdir, call.steps)).encode()).hexdigest()
        asked = Asked(request_id, session.id, fingerprint, question)
        settled = (
            self._outside.settle(asked) if self._outside else settle(asked, session.config, session.audit.database)
        )
        if settled.outcome != "unattended":
            return settled.outcome, settled.approver, f"request {settled.request}"
        self.waiting_on = settled.request
        with self._memory.changing() as state:
            state.requests = list(dict.fromkeys((*state.requests, settled.request)))[-_REMEMBERED_REQUESTS:]
        return settled.outcome, "", f"waits for request {settled.request}"
