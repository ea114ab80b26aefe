"""A question to a person, and the only states that it can pass through."""

import time
from _thread import allocate_lock
from collections.abc import Awaitable, Callable, Iterator
from enum import StrEnum

from msgspec import Struct

from herma.model import Action, ActionKind, Caller, Decision, Finding, HermaError

_NOUNS = {
    ActionKind.MCP: "MCP call",
    ActionKind.MEMORY: "change to memory",
    ActionKind.SKILL: "change to a skill",
    ActionKind.CONNECT: "connection",
}


class Choice(StrEnum):
    ONCE = "once"
    SESSION = "session"
    ALWAYS = "always"
    DENY = "deny"


class Answer(Struct, frozen=True):
    request: str
    """The id of the request that is answered."""
    choice: Choice
    approver: str


class Request(Struct, frozen=True):
    """Its text is redacted, and its invisible characters are spelled out."""

    id: str
    action: Action
    caller: Caller
    decision: Decision
    blast_radius: tuple[str, ...]
    scope: tuple[str, ...]
    """What "session" and "always" would grant."""
    project: str
    deadline: float
    """On the clock of `time.monotonic`."""

    @property
    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0)

    @property
    def noun(self) -> str:
        return _NOUNS.get(self.action.kind, self.action.kind)

    def reasons(self) -> Iterator[tuple[Finding, list[str]]]:
        """A finding for each rule that objects, with those of the rule's details that say more than the action."""
        findings = self.decision.objections
        for rule, finding in {each.rule: each for each in findings}.items():
            details = dict.fromkeys(each.detail for each in findings if each.rule == rule)
            yield finding, [detail for detail in details if detail not in ("", self.action.text)]


Reply = Answer | Choice | str | None
Approver = Callable[[Request], Reply | Awaitable[Reply]]
"""Answers for the person. A bare choice counts as the caller's own answer; anything else refuses."""


class Status(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    DENIED = "denied"
    EXPIRED = "expired"
    SPENT = "spent"


_TRANSITIONS = {
    (Status.PENDING, "approve"): Status.APPROVED,
    (Status.PENDING, "deny"): Status.DENIED,
    (Status.PENDING, "expire"): Status.EXPIRED,
    (Status.APPROVED, "use"): Status.SPENT,
}


class Approval:
    """Binds an answer to one request id, one exact action and an entitled approver."""

    def __init__(self, request: Request, action: Action, is_entitled: Callable[[str], bool]) -> None:
        self.request = request
        self.status = Status.PENDING
        self.answer: Answer | None = None
        self._action = action
        self._is_entitled = is_entitled
        self._lock = allocate_lock()

    def give(self, answer: Answer) -> None:
        if answer.request != self.request.id:
            raise HermaError("The answer is for another request.")
        if not self._is_entitled(answer.approver):
            raise HermaError(f"{answer.approver} may not answer this request.")
        if not self.request.seconds_left:
            self._move("expire")
        else:
            self._move("deny" if Choice(answer.choice) is Choice.DENY else "approve", answer)

    def close(self) -> None:
        """Ends the wait. A request that is still open has expired if its time is up, and is denied otherwise."""
        with self._lock:
            if self.status is Status.PENDING:
                self.status = _TRANSITIONS[self.status, "deny" if self.request.seconds_left else "expire"]

    def use(self, action: Action) -> None:
        if action != self._action:
            raise HermaError("The approval is for another action.")
        self._move("use")

    def _move(self, event: str, answer: Answer | None = None) -> None:
        with self._lock:
            if (self.status, event) not in _TRANSITIONS:
                raise HermaError(f"The request is already {self.status}.")
            self.status, self.answer = _TRANSITIONS[self.status, event], answer or self.answer
