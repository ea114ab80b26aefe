"""Requests for approval that outlive a process. Only `answer` turns one into a yes, and only `spend` uses it."""

import json
import time

import msgspec
from msgspec import Struct

from herma.model import Action, Caller, Finding, HermaError
from herma.store.database import Database

MIGRATIONS = (
    """
    CREATE TABLE requests (
        id TEXT PRIMARY KEY, session TEXT NOT NULL, fingerprint TEXT NOT NULL, question TEXT NOT NULL,
        status TEXT NOT NULL CHECK (status IN ('pending', 'approved', 'denied', 'expired', 'spent')),
        created REAL NOT NULL, expires REAL NOT NULL, choice TEXT NOT NULL, approver TEXT NOT NULL
    );
    CREATE INDEX requests_action ON requests (session, fingerprint);
    CREATE INDEX requests_expiry ON requests (status, expires);
    """,
)
_YES = ("once", "session", "always")
_KEPT_SECONDS = 7 * 24 * 3600


GATEWAY = "gateway"
"""The asker of a request whose agent is waiting for the answer, and records it."""


class Question(Struct, frozen=True):
    """What the approver is shown. It is redacted already."""

    action: Action
    caller: Caller
    findings: tuple[Finding, ...]
    blast_radius: tuple[str, ...] = ()
    project: str = ""
    approvers: tuple[str, ...] | None = None
    """Whose answers count; None for anyone who can reach this table."""
    asker: str = ""
    """The process that asks, which may not answer."""


class StoredRequest(Struct, frozen=True):
    id: str
    session: str
    fingerprint: str
    """A hash of the exact action, since the text that is shown has its secrets masked."""
    question: Question
    status: str
    created: float
    expires: float
    """Seconds since the epoch. Once approved, when the approval lapses unused."""
    choice: str
    approver: str


class Requests:
    """Each change of status is one conditional update, so that of two processes only one makes it."""

    def __init__(self, database: Database) -> None:
        self.database = database
        database.ensure("requests", MIGRATIONS)

    def open(self, request_id: str, session: str, fingerprint: str, question: Question, seconds: float) -> None:
        now = time.time()
        # ASCII JSON can hold the lone surrogates of a file name that is not UTF-8.
        row = (request_id, session, fingerprint, json.dumps(msgspec.to_builtins(question)), now, now + seconds)
        with self.database.transaction() as connection:
            connection.execute("DELETE FROM requests WHERE expires < ?", (now - _KEPT_SECONDS,))
            connection.execute("INSERT INTO requests VALUES (?, ?, ?, ?, 'pending', ?, ?, '', '')", row)

    def find(self, request_id: str) -> StoredRequest | None:
        return next(iter(self._select("id = ?", request_id)), None) if request_id.isascii() else None

    def get(self, request_id: str) -> StoredRequest:
        if not (found := self.find(request_id)):
            raise HermaError(f"There is no request {request_id[:80]!a}.")
        return found

    def pending(self) -> list[StoredRequest]:
        """Oldest first."""
        return self._select("status = 'pending'")

    def for_action(self, session: str, fingerprint: str) -> list[StoredRequest]:
        """Those whose time is not up and that are not spent, oldest first."""
        where = "session = ? AND fingerprint = ? AND expires > ? AND status IN ('pending', 'approved', 'denied')"
        return self._select(where, session, fingerprint, time.time())

    def answer(self, request_id: str, choice: str, approver: str, seconds: float) -> StoredRequest:
        """Any choice but once, session or always denies. The answer stands for `seconds`."""
        with self.database.transaction() as connection:
            request = self.get(request_id)
            if request.question.approvers is not None and approver not in request.question.approvers:
                raise HermaError(f"{approver} may not answer this request.")
            if request.status != "pending":
                raise HermaError(f"The request is already {request.status}.")
            connection.execute(
                "UPDATE requests SET status = ?, choice = ?, approver = ?, expires = ? WHERE id = ?",
                ("approved" if choice in _YES else "denied", choice, approver, time.time() + seconds, request_id),
            )
            return self.get(request_id)

    def spend(self, request_id: str, session: str, fingerprint: str) -> bool:
        """Whether this call is the one that may act on the approval."""
        with self.database.transaction() as connection:
            spent = connection.execute(
                "UPDATE requests SET status = 'spent' "
                "WHERE id = ? AND session = ? AND fingerprint = ? AND status = 'approved' AND expires > ?",
                (request_id, session, fingerprint, time.time()),
            )
            return spent.rowcount == 1

    def _select(self, where: str, *values: object) -> list[StoredRequest]:
        # Written down, so that setting the clock back revives nothing. Looking first spares a poll the write lock.
        lapsed, now = "status IN ('pending', 'approved') AND expires <= ?", (time.time(),)
        if self.database.query(f"SELECT 1 FROM requests WHERE {lapsed} LIMIT 1", now):
            self.database.query(f"UPDATE requests SET status = 'expired' WHERE {lapsed}", now)
        rows = self.database.query(f"SELECT * FROM requests WHERE {where} ORDER BY created", values)
        return [StoredRequest(*row[:3], msgspec.convert(json.loads(row[3]), Question), *row[4:]) for row in rows]  # type: ignore[call-arg]
