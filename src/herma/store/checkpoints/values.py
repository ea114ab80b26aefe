"""What checkpoints are made of. Paths are relative to the workspace, which is itself the empty path."""

import os
import stat
import time
from collections.abc import Callable, Iterator
from enum import IntEnum, StrEnum

from msgspec import Struct

from herma.model import HermaError

MB = 1 << 20

Progress = Callable[[int, int], None]
"""Told how many files have been copied, and of how many."""


class CheckpointError(HermaError):
    """A checkpoint could not be taken or used."""


class NotCheckpointable(CheckpointError):
    """Nothing in this workspace is undoable."""


class DeadlinePassed(CheckpointError):
    """Time ran out. What was copied is kept, so the next try has less to do."""

    def __init__(self) -> None:
        super().__init__("The checkpoint did not finish in time. The next try continues where this one stopped.")


class DiskFull(CheckpointError):
    """There is no room for the checkpoint."""


class Kind(IntEnum):
    FILE = 1
    FOLDER = 2
    LINK = 3
    SPECIAL = 4
    UNSEEN = 5
    """Inside a folder that can no longer be looked into."""


class Skip(StrEnum):
    TOO_LARGE = "too large"
    NO_ROOM = "past the size limit of the workspace"
    TOO_MANY = "past the limit on files"
    TOO_DEEP = "nested too deeply"
    REBUILDABLE = "a rebuildable folder"
    UNREADABLE = "unreadable"
    SPECIAL = "a pipe, socket or device"
    HERMA_HOME = "Herma's home"


class Entry(Struct, frozen=True, array_like=True, gc=False):
    """What is at one path. `None` stands for nothing there."""

    kind: Kind
    mode: int = 0
    size: int = 0
    content: bytes = b""
    """A link's target, or the hashes of a file's chunks, joined."""
    skipped: Skip | None = None
    """Why the content was not saved."""
    mtime_ns: int = 0
    uid: int = 0
    gid: int = 0


class Change(Struct, frozen=True, gc=False):
    path: str
    before: Entry | None
    after: Entry | None
    doubtful: bool = False
    """Nobody saw the command end, and this may well be a person's work."""


class Checkpoint(Struct, frozen=True):
    id: str
    label: str
    session: str
    time: float
    undoes: str = ""
    """For the checkpoint that an undo takes, the one it went back to."""
    finished: bool = False
    changed: int = 0
    """How many paths changed. Listings fill it in."""


def new_checkpoint(label: str, session: str, undoes: str = "") -> Checkpoint:
    label, session = (text.encode(errors="backslashreplace").decode() for text in (label[:1000], session))
    return Checkpoint(os.urandom(4).hex(), label, session, time.time(), undoes)


def describe(status: os.stat_result, content: bytes = b"", skipped: Skip | None = None) -> Entry:
    mode = status.st_mode
    owner = status.st_uid, status.st_gid
    if stat.S_ISDIR(mode):
        return Entry(Kind.FOLDER, stat.S_IMODE(mode), 0, b"", skipped, 0, *owner)
    if stat.S_ISLNK(mode):
        return Entry(Kind.LINK, 0, 0, content, skipped, 0, *owner)
    if not stat.S_ISREG(mode):
        return Entry(Kind.SPECIAL, skipped=Skip.SPECIAL)
    mtime = max(-(1 << 63), min(status.st_mtime_ns, (1 << 63) - 1))
    return Entry(Kind.FILE, stat.S_IMODE(mode), status.st_size, content, skipped, mtime, *owner)


def same(one: Entry | None, other: Entry | None) -> bool:
    """Whether an undo has nothing to do to turn one into the other. Times count only where content is unknown."""
    if one is None or other is None:
        return one is other
    if (one.kind, one.mode, one.size, one.content) != (other.kind, other.mode, other.size, other.content):
        return False
    return not (one.skipped or other.skipped) or one.mtime_ns == other.mtime_ns


def is_folder(entry: Entry | None) -> bool:
    return entry is not None and entry.kind is Kind.FOLDER


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def split(path: str) -> tuple[str, str]:
    folder, _, name = path.rpartition("/")
    return folder, name


def upward(path: str) -> Iterator[str]:
    """The path, then each folder above it, short of the workspace."""
    while path:
        yield path
        path = split(path)[0]


def git_folder_of(path: str) -> str:
    """The outermost `.git` that the path is, or is in; empty if none."""
    at = f"/{path}/".find("/.git/")
    return "" if at < 0 else path[: at + 4]


def check_deadline(deadline: float | None) -> None:
    if deadline is not None and time.monotonic() >= deadline:
        raise DeadlinePassed
