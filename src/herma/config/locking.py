"""Locks between threads and processes. The kernel drops each one however its holder ends, so none goes stale."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from herma.config.files import ensure_private_dir
from herma.model import HermaError

_POLL_SECONDS = 0.005


class StillLocked(HermaError):
    """Another holder did not let go in time."""


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def locked(folder: str, seconds: float | None = 20) -> Iterator[None]:
    """Makes the folder if it is missing, and holds it. With `None`, it waits for as long as that takes."""
    deadline = None if seconds is None else time.monotonic() + seconds
    while True:
        ensure_private_dir(folder)
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            if deadline is None:
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            while deadline is not None and not try_lock(descriptor):
                if time.monotonic() >= deadline:
                    raise StillLocked(f"Another process has kept {folder} locked. Try again.")
                time.sleep(_POLL_SECONDS)
            # The holder that we waited for may have deleted the folder.
            if os.path.isdir(folder) and os.path.samestat(os.fstat(descriptor), os.stat(folder)):
                yield
                return
        finally:
            os.close(descriptor)
