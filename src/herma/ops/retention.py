"""Applies the retention settings, and deletes logs, checkpoints and the sandbox's caches."""

import fcntl
import math
import os
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress

from msgspec import Struct

from herma.backends.removal import remove_tree
from herma.backends.sandbox.layout import caches_folder
from herma.config.loading import Config
from herma.config.lockdown import current_lock
from herma.config.locking import locked
from herma.model import HermaError
from herma.store import audit_chain
from herma.store.audit import Audit
from herma.store.checkpoints.retention import tidy
from herma.store.checkpoints.storage import delete_store, open_store
from herma.store.conversations import AllConversations
from herma.store.database import Database

_DAY = 24 * 3600
_LOG_TIME = "%Y-%m-%d %H:%M:%S"


class Pruned(Struct, frozen=True):
    conversations: int
    audit_rows: int
    log_bytes: int
    workspaces: int
    """Those whose checkpoints all went."""
    caches: int


def check_is_unlocked(home: str, profile: str) -> None:
    if current_lock(home, profile):
        raise HermaError("Nothing is deleted while the profile is locked after an incident.")


def prune(config: Config, user: str) -> Pruned:
    check_is_unlocked(config.home, config.profile)
    kept, now, conversations, rows = config.settings.retention, time.time(), 0, 0
    log_bytes = delete_logs(config.profile_dir, now - kept.logs_days * _DAY) if kept.logs_days else 0
    workspaces = delete_checkpoints(config.profile_dir, now - config.settings.checkpoints.keep_days * _DAY)
    with closing(Database(config.profile_dir)) as database:
        if kept.sessions_days:
            everyones = AllConversations(database)
            conversations = everyones.delete([each.id for each in everyones.listed(now - kept.sessions_days * _DAY)])
        if kept.audit_days:
            rows = audit_chain.prune(Audit(database), now - kept.audit_days * _DAY, user)
    for path in _stores(config.profile_dir):
        used = os.stat(path)
        with suppress(HermaError), open_store(path, deadline=0) as store:  # one that is in use tidies itself
            tidy(store, config.settings.checkpoints)
        with suppress(FileNotFoundError):
            os.utime(path, ns=(used.st_atime_ns, used.st_mtime_ns))  # or it would never look idle
    caches = delete_caches(config, now - kept.caches_days * _DAY) if kept.caches_days else 0
    return Pruned(conversations, rows, log_bytes, workspaces, caches)


def delete_logs(profile_dir: str, before: float = math.inf) -> int:
    """Returns how many bytes went. A file is shortened in place, since the gateway may have it open."""
    deleted = 0
    for entry in _entries(f"{profile_dir}/logs"):
        if not entry.is_file(follow_symlinks=False):
            continue
        with open(entry.path, "r+b") as file:
            status = os.fstat(file.fileno())
            is_all_old = status.st_mtime < before
            start = status.st_size if is_all_old else _old_bytes(file, before)
            if start:
                file.seek(start)
                rest = file.read()
                file.seek(0)
                file.write(rest)
                file.truncate()
                deleted += start
        if is_all_old and not entry.name.endswith(".log"):
            os.unlink(entry.path)
    return deleted


def delete_checkpoints(profile_dir: str, idle_since: float = math.inf) -> int:
    """Of every workspace, or of those not used since then. Returns how many workspaces."""
    count = 0
    for path in _stores(profile_dir):
        with locked(path, None):
            if os.stat(path).st_mtime < idle_since:
                delete_store(path)
                count += 1
    return count


def delete_caches(config: Config, idle_since: float = math.inf) -> int:
    """The profile's package caches and installs, unless a session has them open. Returns for how many projects."""
    count = 0
    for entry in _entries(caches_folder(config)):
        if not re.fullmatch(rf"{re.escape(config.profile)}-[0-9a-f]{{8}}(\.old)*", entry.name):
            continue
        with suppress(OSError), ExitStack() as stack:
            stack.callback(os.close, folder := os.open(entry.path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW))
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(folder).st_mtime < idle_since or entry.name.endswith(".old"):
                os.rename(entry.path, old := f"{entry.path}.old")  # so that no session finds half a cache
                remove_tree(old)
                count += 1
    return count


def _old_bytes(lines: Iterator[bytes], before: float) -> int:
    """A line with no time of its own belongs to the entry above it."""
    limit, count, is_old = time.strftime(_LOG_TIME, time.localtime(before)).encode(), 0, False
    for line in lines:
        if line[:4].isdigit() and line[4:5] == b"-":
            is_old = line[: len(limit)] < limit
        if not is_old:
            break
        count += len(line)
    return count


def _stores(profile_dir: str) -> Iterator[str]:
    """Tidying one may delete another, so each is looked at when its turn comes."""
    found = _entries(f"{profile_dir}/checkpoints")
    return (entry.path for entry in found if entry.is_dir(follow_symlinks=False) and os.path.isdir(entry.path))


def _entries(folder: str) -> list[os.DirEntry[str]]:
    return list(os.scandir(folder)) if os.path.isdir(folder) else []
