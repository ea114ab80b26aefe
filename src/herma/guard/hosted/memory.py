"""What a hooked session remembers between calls, each of which is a process of its own."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from msgspec import Struct

from herma.guard.hosted import json_text
from herma.guard.ledger import Ledger
from herma.model import Action, HermaError
from herma.store.database import Database
from herma.store.hosted import HostedSessions


class OpenCall(Struct):
    """A call that was let through, and whose end the host has not reported."""

    action: Action
    request: str
    checkpoint: tuple[str, str, str, float] | None = None
    """Its id, label, session and time."""
    workspace: str = ""
    subagent: str = ""


class State(Struct):
    workspace: str = ""
    ledger: Ledger = msgspec.field(default_factory=Ledger)
    grants: set[tuple[str, str]] = set()
    open_calls: dict[str, OpenCall] = {}
    typed: dict[str, str] = {}
    """For each of the host's processes, what has been typed into it since the last line end."""
    requests: list[str] = []
    """The ids of its latest requests for approval."""

    def forget(self, call: str) -> OpenCall:
        """The session gets no credit for what the call may have made."""
        self.ledger.running.pop(call, None)
        return self.open_calls.pop(call)


class Memory:
    def __init__(self, database: Database, session: str) -> None:
        self._sessions = HostedSessions(database)
        self._session = session

    def read(self) -> State:
        stored = self._sessions.load(self._session)
        try:
            return msgspec.convert(json_text.loads(stored), State) if stored else State()
        except (ValueError, msgspec.ValidationError):
            raise HermaError("The record of this session is damaged. Start a new session.") from None

    @contextmanager
    def changing(self) -> Iterator[State]:
        """Parallel calls take turns here, and each sees what the others wrote."""
        with self._sessions.database.transaction():
            state = self.read()
            yield state
            self._sessions.save(self._session, json_text.dumps(state))
