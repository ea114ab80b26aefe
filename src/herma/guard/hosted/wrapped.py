"""Carries audit rows and requests for approval from a hook inside `herma wrap` to the wrap itself.

The wrapped agent can send whatever the hook can. So the wrap judges nothing and reads no file for it, marks what it
stores as coming from inside, and says no more than how a request stands.
"""

import os
import re
import socket
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from herma.guard.hosted import json_text
from herma.guard.hosted.agents import AGENTS
from herma.guard.hosted.memory import Memory
from herma.guard.hosted.waiting import Asked, Settled, rules_and_targets, settle
from herma.guard.structured import redacted
from herma.model import HermaError
from herma.store.audit import Audit, Entry, storable_text
from herma.store.database import Database

if TYPE_CHECKING:
    from herma.guard.session import Session

SOCKET = "outside"
"""A link to it, in the home that the hook is lent."""
SESSION_PREFIX = "wrapped:"
"""No answer or grant for a wrapped agent may reach a session outside."""
_SECONDS = 10
_LONGEST_MESSAGE = 16 << 20
_MOST_BYTES = 512 << 20


class _Recorded(Struct, frozen=True, tag=True):
    entry: Entry


class Outside(Audit):
    """The hook's end. It takes the place of the audit trail."""

    def __init__(self, database: Database, home: str) -> None:
        super().__init__(database)
        self._address = os.path.realpath(f"{home}/{SOCKET}")

    def append(self, entry: Entry) -> int:
        return int(self._send(_Recorded(entry)))

    def settle(self, asked: Asked) -> Settled:
        return msgspec.convert(self._send(asked), Settled)

    def _send(self, message: _Recorded | Asked) -> Any:
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.connect(self._address)
                connection.sendall(json_text.dumps(message).encode())
                connection.shutdown(socket.SHUT_WR)
                reply = json_text.loads(connection.makefile("rb").read())
        except (OSError, ValueError):
            raise HermaError("`herma wrap` did not take the hook's record.") from None
        if "error" in reply:
            raise HermaError(reply["error"])
        return reply["result"]


class Inside:
    """The wrap's end."""

    def __init__(self, session: "Session") -> None:
        self._session = session
        self._bytes_left = _MOST_BYTES

    def serve(self, connection: socket.socket) -> None:
        connection.settimeout(_SECONDS)
        with suppress(OSError), connection.makefile("rb") as incoming:
            data = incoming.read(_LONGEST_MESSAGE + 1)
            try:
                reply = {"result": self._take(data)}
            except HermaError as error:
                reply = {"error": str(error)}
            except (ValueError, RecursionError, OverflowError, msgspec.ValidationError):
                reply = {"error": "`herma wrap` cannot read the hook's record."}
            connection.sendall(json_text.dumps(reply).encode())

    def _take(self, data: bytes) -> object:
        self._bytes_left -= len(data)
        if len(data) > _LONGEST_MESSAGE or self._bytes_left < 0:
            raise HermaError("The hook has more to record than `herma wrap` takes.")
        message = msgspec.convert(redacted(json_text.loads(data), self._session.secrets.redact), _Recorded | Asked)
        return self._settle(message) if isinstance(message, Asked) else self._record(message.entry)

    def _record(self, entry: Entry) -> int:
        session = self._session
        return session.audit.append(
            replace(
                entry,
                session=SESSION_PREFIX + entry.session,
                user=session.secrets.user_id(session.caller.user),
                channel=session.caller.channel,
                note="; ".join(filter(None, ("reported from inside", entry.note))),
            )
        )

    def _settle(self, asked: Asked) -> Settled:
        session, host = self._session, asked.question.caller.channel
        if host not in AGENTS or not re.fullmatch("[0-9a-f]{12}", asked.request):
            raise ValueError("not a hook's request")
        question = replace(
            asked.question,
            caller=replace(session.caller, channel=host),
            project=session.config.workspace,
            approvers=None,
            asker=str(os.getpid()),
        )
        asked = replace(asked, session=storable_text(SESSION_PREFIX + asked.session), question=question)
        database = session.audit.database
        if not session.is_halted() and rules_and_targets(question) <= Memory(database, asked.session).read().grants:
            return Settled("approved", asked.request, "a grant for the session")
        return settle(asked, session.config, database)
