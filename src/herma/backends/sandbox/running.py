"""One running sandbox, and what the kernel, rather than its runner, says about it."""

import contextlib
import os
import stat
from collections.abc import Iterable

from herma.backends.client import RunnerClient
from herma.backends.inside.processes import is_childless, read_proc
from herma.backends.sandbox.ports import Loopback
from herma.policy.places import lineage

_MOST_THREADS = 500


def _children(pid: int) -> list[int]:
    return list(map(int, read_proc(f"{pid}/task/{pid}/children").split()))


class RunningSandbox:
    def __init__(self, client: RunnerClient, launcher: int, loopback: Loopback | None, mounted: Iterable[str]) -> None:
        self.client = client
        self.loopback = loopback
        # Before any command has run, the runner is the end of a single line of descent.
        self._runner = launcher
        while children := _children(self._runner):
            self._runner = children[0]
        # Held open, so that a file which takes the place of one cannot have its number too.
        self._mounted: dict[str, int] = {}
        for path in mounted:
            with contextlib.suppress(OSError):
                self._mounted[path] = os.open(path, os.O_PATH | os.O_NOFOLLOW)

    @property
    def root(self) -> str:
        return f"/proc/{self._runner}/root"

    def is_busy(self) -> bool:
        """Whether any command's process may be alive."""
        return not is_childless(self._runner)

    def activity(self) -> object:
        """Equal to an earlier one only if no thread of the runner's or of a command's has run since."""
        turns: dict[str, bytes] = {}
        pending = [self._runner]
        with contextlib.suppress(OSError):
            while pending and len(turns) < _MOST_THREADS:
                for thread in os.listdir(f"/proc/{(pid := pending.pop())}/task"):
                    turns[thread] = read_proc(f"{pid}/task/{thread}/schedstat")
                    pending += map(int, read_proc(f"{pid}/task/{thread}/children").split())
            if not pending and len(turns) > 1 and all(turn.strip(b"0 \n") for turn in turns.values()):
                return turns
        return object()

    def programs(self) -> set[str]:
        """The names of those that commands have left running."""
        return {os.fsdecode(read_proc(f"{pid}/comm")).strip() for pid in _children(self._runner)} - {""}

    def cannot_write(self, path: str) -> bool:
        """Whether `path` is still under a read-only mount. Replacing a file from outside takes its mount away."""
        if not (point := next((step for step in lineage(path) if step in self._mounted), None)):
            return False
        with contextlib.suppress(OSError):
            if not os.path.samestat(os.fstat(self._mounted[point]), os.lstat(point)):
                return False
            status = os.lstat(path) if os.path.lexists(path) else None
            return not status or stat.S_ISDIR(status.st_mode) or status.st_nlink == 1
        return False

    def close(self) -> None:
        self.client.close()
        for descriptor in self._mounted.values():
            os.close(descriptor)
