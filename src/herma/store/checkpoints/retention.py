"""Bounds the disk that checkpoints use."""

import os
import time
from contextlib import suppress

from herma.config.locking import locked
from herma.config.schema.checkpoints import Checkpoints as Limits
from herma.model import HermaError
from herma.store.checkpoints.storage import DATABASE, Store, delete_store, hashes_of, open_store, unpack
from herma.store.checkpoints.values import MB, CheckpointError

_DAY = 24 * 3600
_SWEPT_SIZE = "size when swept"
_SWEPT_TIME = "time when swept"


def size_of(path: str) -> int:
    try:
        return os.stat(os.path.join(path, DATABASE)).st_size
    except (FileNotFoundError, NotADirectoryError):
        return 0


def tidy(store: Store, limits: Limits, thorough: bool = False) -> None:
    """Applies the limits. Other workspaces' stores are left alone while they are in use."""
    now = time.time()
    oldest = now - limits.keep_days * _DAY
    history = store.history()
    for at, checkpoint in enumerate(history):
        if at >= limits.keep or (at > 0 and checkpoint.time < oldest):
            store.delete_checkpoint(checkpoint)
    store.db.commit()
    # A sweep reads the whole index, so it waits until there may be enough to gain.
    has_grown = size_of(store.path) > store.note(_SWEPT_SIZE) * 1.5 + 16 * MB
    is_due = bool(history) and now - (store.note(_SWEPT_TIME) or history[-1].time) > _DAY
    if thorough or has_grown or is_due:
        sweep(store)

    others = []
    for last_used, path in other_stores(store.path):
        with suppress(HermaError, OSError):
            if last_used >= oldest:
                others.append(path)
                continue
            with locked(path, 0):
                delete_store(path)

    def excess() -> int:
        return sum(map(size_of, [store.path, *others])) - limits.max_disk_mb * MB

    # The cheapest loss comes first: garbage, then copies that a scan can make again, then history.
    if excess() > 0:
        sweep(store)
    for shrink in (_drop_last_state, _drop_history):
        for path in others:
            if excess() <= 0:
                return
            with suppress(CheckpointError), open_store(path, deadline=0) as other:
                shrink(other)
    while excess() > 0 and (older := store.history()[1:]):
        for checkpoint in older[len(older) * 3 // 4 :]:
            store.delete_checkpoint(checkpoint)
        sweep(store)


def sweep(store: Store) -> None:
    """Deletes the content that nothing refers to."""
    db = store.db
    rows = db.execute(
        "SELECT entry FROM entries UNION ALL SELECT entry FROM copied "
        "UNION ALL SELECT old FROM changes UNION ALL SELECT new FROM changes"
    )
    needed = {digest for (entry,) in rows for digest in hashes_of(unpack(entry))}
    unneeded = [row for row in db.execute("SELECT hash FROM chunks") if row[0] not in needed]
    db.executemany("DELETE FROM chunks WHERE hash = ?", unneeded)
    db.execute("DELETE FROM checkpoints WHERE NOT EXISTS (SELECT 1 FROM changes WHERE checkpoint = checkpoints.id)")
    db.commit()
    store.set_note(_SWEPT_SIZE, size_of(store.path))
    store.set_note(_SWEPT_TIME, time.time())
    db.commit()


def other_stores(own: str) -> list[tuple[float, str]]:
    """The profile's other stores with when each was last used, the longest idle first."""
    found = []
    with os.scandir(os.path.dirname(own)) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                if entry.path != own and entry.is_dir(follow_symlinks=False):
                    found.append((entry.stat().st_mtime, entry.path))
    return sorted(found)


def _drop_last_state(store: Store) -> None:
    # A running command's "before" is that very state.
    if not store.running() and store.db.execute("SELECT 1 FROM folders UNION ALL SELECT 1 FROM copied").fetchone():
        for table in ("folders", "entries", "copied"):
            store.db.execute(f"DELETE FROM {table}")
        sweep(store)


def _drop_history(store: Store) -> None:
    if older := store.history()[1:]:
        for checkpoint in older:
            store.delete_checkpoint(checkpoint)
        sweep(store)
