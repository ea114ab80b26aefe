"""Waits for a change in any of some folders. Without inotify, or past its limits, the wait only times out."""

import contextlib
import os
import select
import sys
from collections.abc import Mapping

# modified, attributes, moved from, moved to, created, deleted
_EVENTS = 0x2 | 0x4 | 0x40 | 0x80 | 0x100 | 0x200
_ONLY_FOLDERS = 0x1000000
# The user's other programs draw on the same allowance.
_MOST_FOLDERS = 2000


class FolderEvents:
    def __init__(self) -> None:
        self._poll = select.poll()
        self._descriptor = -1
        self._folders: Mapping[str, object] = {}
        self._watched: set[int] = set()

    def watch(self, folders: Mapping[str, object]) -> bool:
        """In place of those before, each with its stamp. Tells whether any is new, and so may have changed unseen."""
        if folders == self._folders or sys.platform != "linux":
            return False
        from herma.backends.inside.linux import Libc  # Most commands are over before it is needed.

        self._folders, libc = folders, Libc()
        if self._descriptor < 0:
            try:
                self._descriptor = libc.call("inotify_init1", os.O_CLOEXEC | os.O_NONBLOCK)
            except OSError:
                return False
            self._poll.register(self._descriptor, select.POLLIN)
        before, self._watched = self._watched, set()
        for folder in sorted(folders, key=len)[:_MOST_FOLDERS]:
            with contextlib.suppress(OSError):
                name = os.fsencode(folder)
                self._watched.add(libc.call("inotify_add_watch", self._descriptor, name, _EVENTS | _ONLY_FOLDERS))
        for number in before - self._watched:
            with contextlib.suppress(OSError):
                libc.call("inotify_rm_watch", self._descriptor, number)
        return bool(self._watched - before)

    def wait(self, seconds: float) -> None:
        if self._poll.poll(seconds * 1000):
            os.read(self._descriptor, 1 << 20)

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
