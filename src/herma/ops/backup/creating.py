"""Makes a backup."""

import fcntl
import glob
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import BinaryIO

from msgspec import Struct

from herma.config.files import ensure_private_dir, write_atomically
from herma.config.home import DEFAULT_PROFILE, Home
from herma.config.locking import locked
from herma.model import HermaError
from herma.ops.backup import BACKUPS, LAST_BACKUP, archive
from herma.ops.backup.contents import (
    Advance,
    Item,
    Progress,
    copy_database,
    fault_in_database,
    is_database,
    no_progress,
    walk,
)
from herma.ops.backup.sealing import MAGIC, Key
from herma.policy.places import is_within

_DRAFT = ".herma-backup-"
_SPARE_BYTES = 16 << 20  # for what is still in a write-ahead log


class Backup(Struct, frozen=True):
    summary: archive.Summary
    skipped: tuple[str, ...]
    """Links and special files, each with the reason."""


def check_home(home: Home) -> None:
    if is_within(home.user_home, home.path):
        raise HermaError(f"Herma's home, {home.path}, holds your whole home folder. Give it a folder of its own.")


def check_target(home: Home, path: str) -> None:
    """An earlier backup may be replaced. A slip of the hand must not replace anything else."""
    if path == "-":
        raise HermaError("A backup is read back before it counts, so it needs a file. Give the name of one.")
    if not os.path.isdir(folder := os.path.dirname(os.path.realpath(path))):
        raise HermaError(f"Cannot write {path}: there is no folder {folder}.")
    with suppress(FileNotFoundError):
        if path.endswith("/") or not stat.S_ISREG(os.stat(path).st_mode):
            raise HermaError(f"{path} is not a file. Give the name of the file to write.")
        with open(path, "rb") as file:
            if file.read(len(MAGIC)) not in (MAGIC, b""):
                raise HermaError(f"{path} exists and is not a backup. Choose another name, or remove it.")
    if is_within(folder, home.path) and folder != f"{home.path}/{BACKUPS}":
        raise HermaError(f"{path} is inside Herma's home, so each later backup would hold it. Choose another folder.")


def create_backup(home: Home, path: str, passphrase: str, progress: Progress = no_progress) -> Backup:
    """Of every profile. The file appears only once it has been read back. The home may be full, or read-only."""
    check_home(home)
    check_target(home, path)
    if not os.path.isdir(home.path):
        raise HermaError(f"There is nothing to back up: {home.path} does not exist.")
    key, target, skipped = Key(passphrase), os.path.realpath(path), list[str]()
    with ExitStack() as stack:
        with suppress(HermaError):  # Where this folder cannot be made, no restore is under way.
            stack.enter_context(locked(f"{home.path}/{BACKUPS}", None))
        home.choose(DEFAULT_PROFILE)  # refuses half a home
        created = int(time.time())
        try:
            size, largest_database = _measure(home)
            with _replacing(target) as file, _room_for_a_copy(home, largest_database) as scratch:
                with progress("Backing up", size) as advance, archive.writing(file, key, created, advance) as writer:
                    for item in walk(home.path, skipped.append):
                        if not os.path.samestat(item.status, os.fstat(file.fileno())):
                            _add(writer, item, scratch, advance)
                file.flush()
                summary = archive.read(file, key, progress)
        except OSError as error:
            cause = f"{error.filename or os.path.dirname(target)}: {error.strerror or error}"
            raise HermaError(f"No backup was made: {cause}.") from error
        with suppress(HermaError):  # `doctor` then goes by an earlier one.
            write_atomically(f"{home.path}/{LAST_BACKUP}", b"%d\n" % created)
    return Backup(summary, tuple(skipped))


def _measure(home: Home) -> tuple[int, int]:
    """The bytes to handle, a database's twice, and the most that the copy of one database needs."""
    size = largest = 0
    for item in walk(home.path, len):
        size += item.status.st_size
        if is_database(item.name):
            size += item.status.st_size
            largest = max(largest, item.status.st_size)
    return size, largest + _SPARE_BYTES


@contextmanager
def _replacing(target: str) -> Iterator[BinaryIO]:
    """A draft is locked while it is written, so one that is not was left by a backup that was killed."""
    folder = os.path.dirname(target)
    for path in glob.glob(f"{glob.escape(folder)}/{_DRAFT}*.tmp"):
        with suppress(OSError), open(os.open(path, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as left:
            fcntl.flock(left, fcntl.LOCK_EX | fcntl.LOCK_NB)
            os.unlink(path)
    descriptor, draft = tempfile.mkstemp(".tmp", _DRAFT, folder)
    try:
        with open(descriptor, "w+b") as file:
            with suppress(OSError):  # not every file system can
                fcntl.flock(file, fcntl.LOCK_EX)
            yield file
            os.fsync(descriptor)
            os.replace(draft, target)
    finally:
        with suppress(OSError):
            os.unlink(draft)
    sync_folder(folder)


def _room_for_a_copy(home: Home, size: int) -> AbstractContextManager[str]:
    if os.access(f"{home.path}/{BACKUPS}/", os.W_OK) and shutil.disk_usage(home.path).free > size:
        return scratch_folder(home)
    return tempfile.TemporaryDirectory(prefix="herma-backup-")


@contextmanager
def scratch_folder(home: Home) -> Iterator[str]:
    """Inside the home, as it holds plain text. The caller has the lock, so one that is there was left by a crash."""
    shutil.rmtree(path := f"{home.path}/{BACKUPS}/draft", ignore_errors=True)
    ensure_private_dir(path)
    try:
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)


def sync_folder(path: str) -> None:
    with suppress(OSError):  # not every file system can
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _add(writer: archive.Writer, item: Item, scratch: str, advance: Advance) -> None:
    if item.is_folder:
        writer.add_folder(item.name)
    elif is_database(item.name):
        copy_database(item.path, copy := f"{scratch}/copy.db", advance)
        if fault := fault_in_database(copy):
            raise HermaError(f"No backup was made: {item.path} is damaged ({fault}). Restore it, or move it aside.")
        with open(copy, "rb") as file:
            writer.add_file(item.name, file)
        os.unlink(copy)
    else:
        with suppress(FileNotFoundError), open(item.path, "rb") as file:  # it may have been deleted since
            writer.add_file(item.name, file)
