"""Which files of a home are worth keeping, and how to copy a database that is in use."""

import os
import shutil
import sqlite3
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from fnmatch import fnmatchcase

from msgspec import Struct

from herma.config.lockdown import INCIDENTS
from herma.config.locking import locked
from herma.model import HermaError
from herma.ops.backup import BACKUPS
from herma.store.checkpoints.storage import DATABASE
from herma.store.running import RUNNING

Advance = Callable[[int], object]
Progress = Callable[[str, int], AbstractContextManager[Advance]]
"""Given a step's name and its size in bytes, it gives a function to call with each amount done."""

OF_THIS_MACHINE = (BACKUPS, INCIDENTS, RUNNING)
"""At the top of a home. No archive holds them, and no restore moves them."""
LEFT_OUT = "caches, locks, drafts, containers' files, incidents' evidence, and what earlier restores replaced"
_TRANSIENT = (
    *("cache", "containers", "host-tools", "hook-*", "cron/*.lock", "gateway.lock", "gateway.pid"),
    *("state.db-*", f"checkpoints/*/{DATABASE}-*", ".*.tmp", "*/.*.????????????.tmp"),
)
_PAGES_AT_ONCE = 2048


def no_progress(step: str, size: int) -> AbstractContextManager[Advance]:
    return nullcontext(lambda _: None)


class Item(Struct, frozen=True):
    name: str
    """Relative to the folder that was listed."""
    path: str
    status: os.stat_result

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.status.st_mode)


def within_profile(name: str) -> str:
    parts = name.split("/", 2)
    return "".join(parts[2:]) if parts[0] == "profiles" else name


def is_database(name: str) -> bool:
    own = within_profile(name)
    return own == "state.db" or (own.count("/") == 2 and fnmatchcase(own, f"checkpoints/*/{DATABASE}"))


def walk(root: str, on_skip: Callable[[str], object], below: str = "", without: Collection[str] = ()) -> Iterator[Item]:
    """Folders come before what is in them.

    Links are followed only at the top of a profile, where a dotfile manager puts them. Deeper ones may be an agent's.
    """
    try:
        names = sorted(os.listdir(os.path.join(root, below)))
    except FileNotFoundError:
        return
    for name in (os.path.join(below, each) for each in names):
        own, path = within_profile(name), os.path.join(root, name)
        if name in OF_THIS_MACHINE or name in without or (below == "profiles" and name.startswith("profiles/.")):
            continue
        if any(fnmatchcase(own, pattern) for pattern in _TRANSIENT):
            continue
        try:
            item = Item(name, path, os.stat(path, follow_symlinks="/" not in own))
        except FileNotFoundError:
            if os.path.islink(path):
                on_skip(f"{name}: a link to nothing")
            continue
        if item.is_folder:
            yield item
            yield from walk(root, on_skip, name)
        elif stat.S_ISREG(item.status.st_mode):
            yield item
        else:
            on_skip(f"{name}: {'a link' if stat.S_ISLNK(item.status.st_mode) else 'not a regular file'}")


def copy_database(source: str, target: str, advance: Advance = lambda _: None) -> None:
    """As it was at one moment, whoever is writing to it."""
    # A checkpoint store has no write-ahead log, so its writers must wait their turn, or they would time out.
    turn = locked(os.path.dirname(source), None) if os.path.basename(source) == DATABASE else nullcontext()
    os.close(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
    try:
        with turn, closing(sqlite3.connect(source, timeout=30)) as live, closing(sqlite3.connect(target)) as copy:
            if _begin_reading(live):
                (page,) = live.execute("PRAGMA page_size").fetchone()
                copy.execute("PRAGMA synchronous = OFF")
                live.backup(copy, pages=_PAGES_AT_ONCE, progress=lambda *_: advance(_PAGES_AT_ONCE * page))
            else:
                for suffix in filter(lambda suffix: os.path.exists(source + suffix), ("", "-wal")):
                    shutil.copyfile(source + suffix, target + suffix)
                copy.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    except sqlite3.Error as error:
        raise HermaError(f"Cannot copy {source}: {error}.") from error


def _begin_reading(live: sqlite3.Connection) -> bool:
    """Inside one read transaction the copying never starts over.

    False on a full or read-only disk, where the index that readers share cannot be made. Then nobody has it open.
    """
    try:
        live.execute("BEGIN")
        live.execute("SELECT count(*) FROM sqlite_master").fetchall()
    except sqlite3.OperationalError as error:
        if not error.sqlite_errorname.startswith(("SQLITE_IOERR_SHM", "SQLITE_CANTOPEN", "SQLITE_READONLY_DIRECTORY")):
            raise
        return False
    return True


def fault_in_database(path: str) -> str:
    try:
        with closing(sqlite3.connect(path)) as connection:
            (answer,) = connection.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.Error as error:
        return str(error)
    return "" if answer == "ok" else " ".join(answer.split())
