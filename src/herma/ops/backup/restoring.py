"""Brings a backup back. It is unpacked and checked beside the present files, which then make way by renaming."""

import os
import shutil
import stat
import tempfile
import time
from typing import BinaryIO

import msgspec
from msgspec import Struct

from herma.config.files import read_bytes, write_atomically
from herma.config.home import DEFAULT_PROFILE, RESTORING, Home
from herma.config.locking import locked
from herma.config.profiles import list_profiles
from herma.gateway import process
from herma.model import HermaError
from herma.ops.backup import BACKUPS, archive
from herma.ops.backup.contents import OF_THIS_MACHINE, Progress, fault_in_database, is_database, no_progress, walk
from herma.ops.backup.creating import check_home, scratch_folder, sync_folder
from herma.ops.backup.sealing import Damaged, Key, read_salt
from herma.store.running import running_sessions

_INCOMING = f"{BACKUPS}/incoming"


class _Journal(Struct, frozen=True):
    kept: str
    """The name of the folder that takes the present files."""
    has_made_way: bool = False


def open_archive(path: str) -> BinaryIO:
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise HermaError(f"{path} is not a file.")
        return open(path, "rb")
    except OSError as error:
        raise HermaError(f"Cannot read {path}: {error.strerror}.") from error


class Restore:
    """Making one reads the whole archive, and writes nothing."""

    def __init__(self, home: Home, file: BinaryIO, passphrase: str, progress: Progress = no_progress) -> None:
        self._home, self._file, self._progress = home, file, progress
        self._key = Key(passphrase, read_salt(file))
        self.summary = archive.read(file, self._key, progress)

    def apply(self) -> str:
        """Returns the folder that now holds the files it replaced, or nothing if there were none."""
        check_home(home := self._home)
        check_is_idle(home)
        with locked(backups := f"{home.path}/{BACKUPS}"):
            _finish(home)
            shutil.rmtree(f"{home.path}/{_INCOMING}", ignore_errors=True)
            if self.summary.size > shutil.disk_usage(backups).free:
                raise Damaged(f"its {self.summary.size:,} bytes do not fit on the disk of {home.path}")
            with scratch_folder(home) as draft:
                self._unpack(draft)
                check_is_idle(home)
                os.rename(draft, f"{home.path}/{_INCOMING}")
            kept = tempfile.mkdtemp(prefix=time.strftime("replaced-%Y%m%d-%H%M%S-"), dir=backups)
            _note(home, _Journal(os.path.basename(kept)))
            return _finish(home) or ""

    def _unpack(self, draft: str) -> None:
        try:
            archive.read(self._file, self._key, self._progress, draft)
        except OSError as error:
            raise Damaged(f"it cannot be unpacked in {self._home.path} ({error.strerror})") from error
        for item in walk(draft, len):
            if item.is_folder:
                sync_folder(item.path)
            elif is_database(item.name) and (fault := fault_in_database(item.path)):
                raise Damaged(f"its {item.name} is damaged ({fault})")


def finish_restore(home: Home) -> str | None:
    """Completes one that was cut short, and returns what `Restore.apply` would have. None if there is no such."""
    if not os.path.lexists(f"{home.path}/{RESTORING}"):
        return None
    with locked(f"{home.path}/{BACKUPS}"):
        return _finish(home)


def check_is_idle(home: Home) -> None:
    for name in list_profiles(home):
        if process.running(home.path if name == DEFAULT_PROFILE else f"{home.path}/profiles/{name}"):
            raise HermaError(f"A gateway is running, so nothing was changed. Run `herma -p {name} gateway stop`.")
    if pids := sorted({each.pid for each in running_sessions(home.path)}):
        raise HermaError(
            f"Sessions or dashboards are running (process {', '.join(map(str, pids))}). End them; nothing was changed."
        )


def _finish(home: Home) -> str | None:
    """Each step may be repeated. No session starts while the journal exists."""
    if (data := read_bytes(path := f"{home.path}/{RESTORING}")) is None:
        return None
    incoming = f"{home.path}/{_INCOMING}"
    try:
        journal = msgspec.json.decode(data, type=_Journal)
        kept = f"{home.path}/{BACKUPS}/{journal.kept}"
        if not journal.has_made_way:
            _move_all(home.path, kept)
            _note(home, _Journal(journal.kept, has_made_way=True))
        _move_all(incoming, home.path)
        os.chmod(home.path, 0o700)
        os.unlink(path)
    except (OSError, msgspec.DecodeError) as error:
        raise HermaError(f"The restore has not finished: {error}. Nothing is lost; `herma restore` goes on.") from error
    os.rmdir(incoming)
    if os.listdir(kept):
        return kept
    os.rmdir(kept)
    return ""


def _move_all(source: str, target: str) -> None:
    for name in sorted(set(os.listdir(source)) - set(OF_THIS_MACHINE)):
        os.replace(f"{source}/{name}", f"{target}/{name}")
    sync_folder(target)
    sync_folder(source)


def _note(home: Home, journal: _Journal) -> None:
    write_atomically(f"{home.path}/{RESTORING}", msgspec.json.encode(journal))
    sync_folder(f"{home.path}/{BACKUPS}")
