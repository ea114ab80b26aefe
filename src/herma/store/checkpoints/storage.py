"""One workspace's store: the last state seen, a journal of what agents changed, and the content of both.

A store is used under its lock, and changes in transactions, so a killed process leaves it as it was.
"""

import errno
import hashlib
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress

from msgspec import DecodeError, Struct, msgpack
from msgspec.structs import replace

from herma.config.files import newer_format
from herma.config.locking import StillLocked, locked
from herma.store.checkpoints.values import (
    Change,
    Checkpoint,
    CheckpointError,
    DeadlinePassed,
    DiskFull,
    Entry,
    Kind,
    join,
    split,
)

DATABASE = "store.db"
HASH_SIZE = 32

_VERSION = 1
_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
BEGIN;
CREATE TABLE chunks (hash BLOB NOT NULL UNIQUE, data BLOB NOT NULL);
-- The last state seen. A stamp or digest is empty while timestamps cannot yet vouch for the content.
CREATE TABLE folders (path BLOB PRIMARY KEY, digest BLOB, size INT, count INT) WITHOUT ROWID;
CREATE TABLE entries (folder BLOB, name BLOB, stamp BLOB, entry BLOB, PRIMARY KEY (folder, name)) WITHOUT ROWID;
-- Files copied by a scan that has not completed.
CREATE TABLE copied (path BLOB PRIMARY KEY, stamp BLOB, entry BLOB) WITHOUT ROWID;
CREATE TABLE checkpoints (id TEXT PRIMARY KEY, checkpoint BLOB) WITHOUT ROWID;
-- An undo writes its changes here as `intended` before it makes them.
CREATE TABLE changes (
    seq INTEGER PRIMARY KEY, checkpoint TEXT, path BLOB, old BLOB, new BLOB, doubtful INT, intended INT, time REAL
);
CREATE INDEX changes_by_checkpoint ON changes (checkpoint);
CREATE INDEX changes_by_path ON changes (path);
CREATE INDEX changes_intended ON changes (seq) WHERE intended;
CREATE TABLE notes (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
PRAGMA user_version = {_VERSION};
COMMIT;
"""

pack = msgpack.encode
_ENTRY: msgpack.Decoder[Entry | None] = msgpack.Decoder(Entry | None)
unpack = _ENTRY.decode


class Folder(Struct, frozen=True, gc=False):
    """Enough about a folder's own entries to tell that none has changed."""

    digest: bytes
    size: int
    count: int


class Running(Struct, frozen=True):
    """A checkpoint whose command has not been seen to end."""

    checkpoint: Checkpoint
    pid: int
    since: float


def store_path(root: str, workspace: str) -> str:
    return os.path.join(root, hashlib.sha256(os.fsencode(workspace)).hexdigest()[:24])


def hashes_of(entry: Entry | None) -> list[bytes]:
    content = entry.content if entry is not None and entry.kind is Kind.FILE else b""
    return [content[at : at + HASH_SIZE] for at in range(0, len(content), HASH_SIZE)]


def delete_store(path: str) -> None:
    """The caller holds the lock."""
    for name in sorted(os.listdir(path)):
        os.unlink(os.path.join(path, name))
    os.rmdir(path)


@contextmanager
def open_store(path: str, deadline: float | None = None) -> Iterator["Store"]:
    """Commits when the block ends without an error."""
    full = f"The disk is full, so no checkpoint can be written to {path}. `herma checkpoints prune` may free some."
    seconds = None if deadline is None else deadline - time.monotonic()
    try:
        with locked(path, seconds), closing(sqlite3.connect(os.path.join(path, DATABASE))) as db:
            db.execute("PRAGMA synchronous = NORMAL")
            version = db.execute("PRAGMA user_version").fetchone()[0]
            if version == 0:
                os.chmod(os.path.join(path, DATABASE), 0o600)
                db.executescript(_SCHEMA)
            elif version != _VERSION:
                raise CheckpointError(newer_format(path, version, _VERSION))
            yield Store(path, db)
            db.commit()
    except StillLocked:
        raise DeadlinePassed from None
    except (sqlite3.Error, DecodeError) as error:
        if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_FULL:
            raise DiskFull(full) from error
        advice = "" if isinstance(error, sqlite3.OperationalError) else " `herma checkpoints clear` starts afresh."
        raise CheckpointError(f"Cannot use the checkpoints in {path}: {error}.{advice}") from error
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFull(full) from error
        raise CheckpointError(f"Cannot checkpoint the workspace: {error}.") from error


class Store:
    def __init__(self, path: str, db: sqlite3.Connection) -> None:
        self.path = path
        self.db = db

    def put_chunk(self, data: bytes) -> bytes:
        digest = hashlib.sha256(data).digest()
        self.db.execute("INSERT OR IGNORE INTO chunks VALUES (?, ?)", (digest, data))
        return digest

    def read(self, entry: Entry) -> Iterator[bytes]:
        for digest in hashes_of(entry):
            row = self.db.execute("SELECT data FROM chunks WHERE hash = ?", (digest,)).fetchone()
            if row is None or hashlib.sha256(row[0]).digest() != digest:
                raise CheckpointError("its saved copy is missing or damaged")
            yield row[0]

    def note(self, name: str) -> float:
        row = self.db.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
        return float(row[0]) if row else 0.0

    def set_note(self, name: str, value: float) -> None:
        self.db.execute("REPLACE INTO notes VALUES (?, ?)", (name, value))

    def workspace(self) -> str:
        """Empty until one has been noted."""
        row = self.db.execute("SELECT value FROM notes WHERE name = 'workspace'").fetchone()
        return os.fsdecode(row[0]) if row else ""

    def note_workspace(self, path: str) -> None:
        self.db.execute("INSERT OR IGNORE INTO notes VALUES ('workspace', ?)", (os.fsencode(path),))

    def folders(self) -> dict[str, Folder]:
        return {os.fsdecode(path): Folder(*rest) for path, *rest in self.db.execute("SELECT * FROM folders")}

    def entries_in(self, folder: str) -> dict[str, tuple[bytes, Entry | None]]:
        """Each name's stamp and entry."""
        rows = self.db.execute("SELECT name, stamp, entry FROM entries WHERE folder = ?", (os.fsencode(folder),))
        return {os.fsdecode(name): (stamp, unpack(entry)) for name, stamp, entry in rows}

    def entry_at(self, path: str) -> Entry | None:
        query = "SELECT entry FROM entries WHERE folder = ? AND name = ?"
        row = self.db.execute(query, split_encoded(path)).fetchone()
        return unpack(row[0]) if row else None

    def paths_under(self, top: str) -> list[str]:
        start = os.fsencode(top)
        query = "SELECT folder, name FROM entries WHERE folder = ? OR (folder >= ? AND folder < ?)"
        rows = self.db.execute(query, (start, start + b"/", start + b"0"))  # "0" follows "/"
        return [join(os.fsdecode(folder), os.fsdecode(name)) for folder, name in rows]

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        self.db.execute("REPLACE INTO checkpoints VALUES (?, ?)", (checkpoint.id, pack(checkpoint)))

    def has_checkpoint(self, checkpoint: Checkpoint) -> bool:
        return self.db.execute("SELECT 1 FROM checkpoints WHERE id = ?", (checkpoint.id,)).fetchone() is not None

    def history(self, counted: bool = False) -> list[Checkpoint]:
        """The checkpoints that changed something, the one that did so last coming first."""
        count = "SELECT count(DISTINCT path) FROM changes WHERE checkpoint = c.id" if counted else "0"
        rows = self.db.execute(
            f"SELECT checkpoint, ({count}), (SELECT max(seq) FROM changes WHERE checkpoint = c.id) AS last "
            "FROM checkpoints c WHERE last IS NOT NULL ORDER BY last DESC"
        )
        return [replace(msgpack.decode(data, type=Checkpoint), changed=changed) for data, changed, _ in rows]

    def delete_checkpoint(self, checkpoint: Checkpoint) -> None:
        self.db.execute("DELETE FROM changes WHERE checkpoint = ?", (checkpoint.id,))
        self.db.execute("DELETE FROM checkpoints WHERE id = ?", (checkpoint.id,))

    def add_change(self, checkpoint: Checkpoint, change: Change, intended: bool = False) -> None:
        states = pack(change.before), pack(change.after)
        self.db.execute(
            "INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            (checkpoint.id, os.fsencode(change.path), *states, change.doubtful, intended, time.time()),
        )

    def changes_of(self, checkpoints: Iterable[Checkpoint]) -> dict[str, list[Change]]:
        """Each path's changes, oldest first."""
        query = "SELECT seq, path, old, new, doubtful FROM changes WHERE checkpoint = ?"
        rows = sorted(row for checkpoint in checkpoints for row in self.db.execute(query, (checkpoint.id,)))
        found: dict[str, list[Change]] = {}
        for _, encoded, old, new, doubtful in rows:
            path = os.fsdecode(encoded)
            found.setdefault(path, []).append(Change(path, unpack(old), unpack(new), bool(doubtful)))
        return found

    # Running checkpoints are small files, so that a command which changes nothing costs no database write.

    def running(self) -> list[Running]:
        """Oldest first."""
        found = []
        for name in os.listdir(self.path):
            if name.startswith("running-"):
                with open(os.path.join(self.path, name), "rb") as file:
                    try:
                        found.append(msgpack.decode(file.read(), type=Running))
                    except DecodeError:  # cut short by a crash
                        since = os.fstat(file.fileno()).st_mtime
                        found.append(Running(Checkpoint(name.partition("-")[2], "(unknown)", "", since), 0, since))
        return sorted(found, key=lambda running: running.since)

    def mark_running(self, checkpoint: Checkpoint) -> None:
        with open(self._marker(checkpoint), "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(pack(Running(checkpoint, os.getpid(), time.time())))

    def mark_ended(self, checkpoint: Checkpoint) -> None:
        self.db.commit()  # its changes must be safe before it stops collecting them
        with suppress(FileNotFoundError):
            os.unlink(self._marker(checkpoint))

    def _marker(self, checkpoint: Checkpoint) -> str:
        return os.path.join(self.path, f"running-{checkpoint.id}")


def split_encoded(path: str) -> tuple[bytes, bytes]:
    folder, name = split(path)
    return os.fsencode(folder), os.fsencode(name)
