"""A profile's `state.db`, shared by any number of threads and processes."""

import os
import sqlite3
import time
from _thread import RLock
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from herma.config.files import ensure_private_dir, newer_format
from herma.model import HermaError

Parameters = Sequence[object] | Mapping[str, object]

_WRITABLE = "Check that you may write to it and to its folder, and that the disk is not read-only."
_DAMAGED = "It is damaged. Restore it from a backup, or move it and its -wal and -shm files aside to start afresh."
_FIXES = {
    sqlite3.SQLITE_BUSY: "Another process has kept it locked. Try again, or stop that process.",
    sqlite3.SQLITE_FULL: "Free some disk space.",
    sqlite3.SQLITE_IOERR: "Check the disk's free space and health.",
    sqlite3.SQLITE_READONLY: _WRITABLE,
    sqlite3.SQLITE_CANTOPEN: _WRITABLE,
    sqlite3.SQLITE_PERM: _WRITABLE,
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
}


class Database:
    """Opens on first use, and again after `close`. `timeout` is how long to wait for another writer, in seconds."""

    def __init__(self, profile_dir: str | os.PathLike[str], timeout: float = 10) -> None:
        self.path = os.path.join(os.path.abspath(profile_dir), "state.db")
        self._timeout = timeout
        self._lock = RLock()
        self._connection: sqlite3.Connection | None = None
        self._pid = os.getpid()
        self._ensured: dict[str, int] = {}

    def ensure(self, component: str, migrations: Sequence[str]) -> None:
        """Apply those of the component's SQL scripts that have not run yet, all or none. Free when repeated."""
        if self._ensured.get(component) == len(migrations):
            return
        with self._shared() as connection:
            if self._version(connection, component, len(migrations)) < len(migrations):
                with self.transaction():
                    # Asked again under the write lock, since another process may just have migrated.
                    for script in migrations[self._version(connection, component, len(migrations)) :]:
                        for statement in _statements(script):
                            connection.execute(statement)
                    connection.execute("REPLACE INTO formats VALUES (?, ?)", (component, len(migrations)))
            if not connection.in_transaction:  # an enclosing transaction could still roll it back
                self._ensured[component] = len(migrations)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Holds the write lock; commits at the end, or rolls back on an exception. It may be nested."""
        with self._shared() as connection:
            nested = connection.in_transaction
            try:
                connection.execute("SAVEPOINT nested" if nested else "BEGIN IMMEDIATE")
                yield connection
                connection.execute("RELEASE nested" if nested else "COMMIT")
            except BaseException:
                if nested and connection.in_transaction:
                    connection.execute("ROLLBACK TO nested")
                    connection.execute("RELEASE nested")
                else:
                    connection.rollback()
                raise

    def query(self, sql: str, params: Parameters = ()) -> list[Any]:
        """Every row of one statement, as tuples."""
        with self._shared() as connection:
            return connection.execute(sql, params).fetchall()

    @contextmanager
    def snapshot(self) -> Iterator[sqlite3.Connection]:
        """An unchanging view on a connection of its own, for long reads that must hold up no writer."""
        with self._explained():
            connection = self._connect()
            try:
                connection.execute("PRAGMA query_only = ON")
                connection.execute("BEGIN")
                connection.execute("SELECT count(*) FROM formats").fetchall()  # the first read fixes the view
                yield connection
            finally:
                connection.close()

    def close(self) -> None:
        with self._lock, self._explained():
            connection, self._connection = self._connection, None
            self._ensured.clear()
            if connection is not None:
                connection.close()

    @contextmanager
    def _shared(self) -> Iterator[sqlite3.Connection]:
        if self._pid != os.getpid():
            # A forked child holds none of its parent's file locks, so it needs a connection of its own.
            self._pid, self._lock = os.getpid(), RLock()
            self.close()
        with self._lock, self._explained():
            if self._connection is None:
                self._connection = self._connect()
            yield self._connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = _primary_code(error)
            # With no room for the write-ahead log's index, SQLite reports only an I/O error.
            is_full = code == sqlite3.SQLITE_IOERR and not os.statvfs(os.path.dirname(self.path)).f_bavail
            fix = _FIXES.get(sqlite3.SQLITE_FULL if is_full else code, "")
            raise HermaError(f"Cannot use {self.path}: {error}. {fix}".rstrip()) from error
        except OSError as error:
            if error.filename != self.path:
                raise
            raise HermaError(f"Cannot use {self.path}: {error.strerror}. {_WRITABLE}") from error

    def _connect(self) -> sqlite3.Connection:
        ensure_private_dir(os.path.dirname(self.path))
        connection = sqlite3.connect(self.path, timeout=self._timeout, isolation_level=None, check_same_thread=False)
        try:
            # By name, because closing a descriptor of our own would drop every lock this process has on the file.
            if os.stat(self.path).st_mode & 0o077:
                os.chmod(self.path, 0o600)
            self._enter_wal(connection)
            # A commit then survives any crash of the process without waiting for the disk.
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("CREATE TABLE IF NOT EXISTS formats (component TEXT PRIMARY KEY, version INTEGER)")
        except BaseException:
            connection.close()
            raise
        return connection

    def _enter_wal(self, connection: sqlite3.Connection) -> None:
        """SQLite does not wait its turn when several processes switch a new file to WAL at once."""
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL").fetchall()
                return
            except sqlite3.OperationalError as error:
                if _primary_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.005)

    def _version(self, connection: sqlite3.Connection, component: str, known: int) -> int:
        rows = connection.execute("SELECT version FROM formats WHERE component = ?", (component,)).fetchall()
        version: int = rows[0][0] if rows else 0
        if version > known:
            raise HermaError(newer_format(self.path, version, known, component))
        return version


def _primary_code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _statements(script: str) -> Iterator[str]:
    """`executescript` would commit first, and so leave a failed migration half applied."""
    statement = ""
    for piece in script.split(";"):
        statement += piece + ";"
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
    yield statement
