"""An approver whose requests wait in the database, where a chat, the dashboard or `herma approve` answers them."""

import hashlib
import threading
from collections.abc import Callable
from contextlib import suppress

from herma.approvals.request import Answer, Choice, Request
from herma.model import HermaError
from herma.store.requests import GATEWAY, Question, Requests

_POLL_SECONDS = 0.05
_ANSWER_SECONDS = 10


class StoredApprover:
    """For one conversation: `Guard(config, approver=it)`, and then `it.session = guard.session_id`.

    Whoever can write to the database may answer. A chat's answer must be checked before it is passed on.
    """

    def __init__(
        self,
        requests: Requests,
        on_open: Callable[[Request], object] = lambda _: None,
        on_end: Callable[[Request, str], object] = lambda *_: None,
    ) -> None:
        """Both are called on the approver's thread; `on_end` with approved, denied or expired."""
        self.session = ""
        self._requests = requests
        self._on_open = on_open
        self._on_end = on_end
        self._waits: set[threading.Event] = set()

    def __call__(self, request: Request) -> Answer | None:
        session, fingerprint = self.session, hashlib.sha256(ascii(request.action).encode()).hexdigest()
        findings, radius = request.decision.objections, request.blast_radius
        question = Question(request.action, request.caller, findings, radius, request.project, asker=GATEWAY)
        self._waits.add(withdrawn := threading.Event())
        ending = "denied"
        try:
            self._requests.open(request.id, session, fingerprint, question, request.seconds_left)
            self._on_open(request)
            while request.seconds_left and not withdrawn.wait(min(_POLL_SECONDS, request.seconds_left)):
                stored = self._requests.get(request.id)
                if stored.status == "denied":
                    return Answer(request.id, Choice.DENY, stored.approver)
                if stored.status == "approved" and self._requests.spend(request.id, session, fingerprint):
                    ending = "approved"
                    return Answer(request.id, Choice(stored.choice), stored.approver)
            ending = "denied" if request.seconds_left else "expired"
            return None
        finally:
            self._waits.discard(withdrawn)
            if ending == "denied":
                _deny(self._requests, request.id)
            self._on_end(request, ending)

    @property
    def is_waiting(self) -> bool:
        return bool(self._waits)

    def withdraw(self) -> None:
        """Denies what is waiting. Call it when a reply has ended, since an interrupt leaves the question open."""
        for wait in list(self._waits):
            wait.set()


def pass_on(requests: Requests, request_id: str, choice: Choice, approver: str) -> None:
    requests.answer(request_id, choice, approver, _ANSWER_SECONDS)


def deny_abandoned(requests: Requests) -> None:
    """What a killed gateway left waiting. Only for the process that now holds its lock."""
    for stored in requests.pending():
        if stored.question.asker == GATEWAY:
            _deny(requests, stored.id)


def _deny(requests: Requests, request_id: str) -> None:
    with suppress(HermaError):  # it has been answered, or has expired
        pass_on(requests, request_id, Choice.DENY, GATEWAY)
