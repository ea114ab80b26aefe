"""Stored conversations. A caller's every query names the owner, so that none can list or open another's."""

import hashlib
import os
import time
from collections.abc import Collection, Sequence

import msgspec
from msgspec import Struct

from herma.model import BadMessage, Caller, HermaError
from herma.store.database import Database
from herma.store.erasing import erasing, rebuild

_MIGRATIONS = (
    """
    CREATE TABLE conversations (id TEXT PRIMARY KEY, owner TEXT NOT NULL, title TEXT NOT NULL, updated REAL NOT NULL);
    CREATE INDEX conversations_by_owner ON conversations (owner, updated);
    CREATE TABLE conversation_messages (
        position INTEGER PRIMARY KEY,
        conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
        message BLOB NOT NULL
    );
    CREATE INDEX messages_by_conversation ON conversation_messages (conversation, position);
    """,
)


class Conversation(Struct, frozen=True):
    id: str
    title: str
    updated: float


class Conversations:
    """One caller's conversations. It stores what it is given, so redact first."""

    def __init__(self, database: Database, caller: Caller) -> None:
        self._database = database
        # A hash, since a user's id may be a phone number.
        self._owner = hashlib.sha256(ascii((caller.channel, caller.user)).encode()).hexdigest()

    def append(self, conversation: str | None, title: str, messages: Sequence[object]) -> str:
        """With None, or with one that has been deleted, it starts a conversation under that title. Returns the id."""
        self._database.ensure("conversations", _MIGRATIONS)
        with self._database.transaction() as connection:
            known = connection.execute("SELECT 1 FROM conversations WHERE id = ?", (conversation,)).fetchone()
            if conversation is None or not known:
                conversation = os.urandom(5).hex()
                connection.execute(
                    "INSERT INTO conversations VALUES (?, ?, ?, ?)", (conversation, self._owner, title, time.time())
                )
            elif not connection.execute(
                "UPDATE conversations SET updated = ? WHERE id = ? AND owner = ?",
                (time.time(), conversation, self._owner),
            ).rowcount:
                raise _missing()
            connection.executemany(
                "INSERT INTO conversation_messages (conversation, message) VALUES (?, ?)",
                [(conversation, msgspec.json.encode(message)) for message in messages],
            )
        return conversation

    def recent(self, limit: int = 20, prefix: str = "") -> list[Conversation]:
        """Newest first."""
        self._database.ensure("conversations", _MIGRATIONS)
        rows = self._database.query(
            "SELECT id, title, updated FROM conversations WHERE owner = ? AND substr(id, 1, ?) = ?"
            " ORDER BY updated DESC LIMIT ?",
            (self._owner, len(prefix), prefix, limit),
        )
        return [Conversation(*row) for row in rows]

    def find(self, prefix: str) -> Conversation:
        found = self.recent(2, prefix.lower()) if prefix.isascii() and prefix.isalnum() else []
        if len(found) > 1:
            raise BadMessage("More than one conversation has an id that starts so. Give more of it.")
        if not found:
            raise _missing()
        return found[0]

    def messages(self, conversation: str) -> list[bytes]:
        """Each as JSON, oldest first."""
        self._database.ensure("conversations", _MIGRATIONS)
        rows = self._database.query(
            "SELECT message FROM conversation_messages JOIN conversations ON id = conversation"
            " WHERE id = ? AND owner = ? ORDER BY position",
            (conversation, self._owner),
        )
        return [message for (message,) in rows]


class AllConversations:
    """Everyone's, for the operator to list and delete. It cannot read a message."""

    def __init__(self, database: Database) -> None:
        self._database = database
        database.ensure("conversations", _MIGRATIONS)

    def listed(self, idle_since: float | None = None) -> list[Conversation]:
        """Newest first."""
        rows = self._database.query(
            "SELECT id, title, updated FROM conversations WHERE :t IS NULL OR updated < :t ORDER BY updated DESC",
            {"t": idle_since},
        )
        return [Conversation(*row) for row in rows]

    def find(self, prefix: str) -> Conversation:
        wanted = prefix.strip().lower()
        found = [each for each in self.listed() if wanted and each.id.startswith(wanted)]
        if len(found) != 1:
            raise HermaError(f"{len(found) or 'No'} conversations have an id that starts with {prefix[:40]!a}.")
        return found[0]

    def delete(self, ids: Collection[str]) -> int:
        """Their text is gone from the file when this returns."""
        with erasing(self._database), self._database.transaction() as connection:
            count = connection.executemany("DELETE FROM conversations WHERE id = ?", [(each,) for each in ids]).rowcount
            if count > 0:
                rebuild(connection, ("conversations", "conversation_messages"))
        return max(count, 0)


def _missing() -> HermaError:
    return BadMessage("You have no conversation with that id.")
