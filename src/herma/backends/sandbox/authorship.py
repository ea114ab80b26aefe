"""Tells which changes to protected files are a person's, although a confined process is alive."""

import contextlib
import fcntl
import os
import stat
import time
from collections.abc import Iterator, Mapping

from herma.backends.sandbox.crash_cleanup import is_armed
from herma.backends.sandbox.layout import Layout
from herma.backends.sandbox.plan import Plan
from herma.backends.sandbox.running import RunningSandbox
from herma.policy.places import is_within, lineage

# The clocks of the scheduler and of file systems lag by up to a tick.
_TICKS_SECONDS = 0.02


class Stillness:
    """What changes while the kernel runs no confined thread was not done by one."""

    def __init__(self, layout: Layout, running: Mapping[str, RunningSandbox]) -> None:
        self._layout, self._running = layout, running
        self._activity: object = None
        self._since = 0.0

    def note(self) -> None:
        if (activity := self._measure()) != self._activity:
            self._activity, self._since = activity, time.time()

    def covers(self, path: str) -> bool:
        """Ask only after reading `path`, or a process could write between the two."""
        with contextlib.suppress(OSError):
            status = os.lstat(next(filter(os.path.lexists, lineage(path)), "/"))
            is_recent = self._since + _TICKS_SECONDS < status.st_ctime <= time.time()
            has_one_name = stat.S_ISDIR(status.st_mode) or status.st_nlink == 1
            return is_recent and has_one_name and self._measure() == self._activity
        return False

    def _measure(self) -> object:
        """Equal to nothing else if it cannot be told, as while another session's processes are alive."""
        activity: list[object] = [sandbox.activity() for sandbox in self._running.values()]
        for session in self._layout.neighbours():
            with contextlib.suppress(OSError):
                activity.append(object() if is_armed(session) else os.stat(f"{session}/private/armed").st_mtime_ns)
        return activity


class Releases:
    """Tells the workspace's other sessions, a confined MCP server's among them, what a person has opened."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._folder = f"{layout.private}/released"
        os.mkdir(self._folder)

    @contextlib.contextmanager
    def announced(self, plan: Plan) -> Iterator[None]:
        """The note is locked for as long as the paths are open."""
        if not (paths := list(filter(plan.is_released, plan.granted))):
            yield
            return
        with open(name := f"{self._layout.private}/{os.urandom(8).hex()}", "xb", buffering=0) as note:
            fcntl.flock(note, fcntl.LOCK_EX)
            note.write(os.fsencode("\0".join(paths)))
            for session in self._layout.neighbours():
                with contextlib.suppress(OSError):
                    os.link(name, f"{session}/private/released/{os.path.basename(name)}")
            os.unlink(name)
            yield

    def take_over(self) -> None:
        """The notes that the others have yet to act on, in place of any that came while this session was at rest."""
        with self.spent():
            pass
        for session in self._layout.neighbours():
            with contextlib.suppress(OSError):
                for name in os.listdir(f"{session}/private/released") if is_armed(session) else ():
                    with contextlib.suppress(OSError):
                        os.link(f"{session}/private/released/{name}", f"{self._folder}/{name}")

    def covers(self, path: str) -> bool:
        for name in os.listdir(self._folder):
            with open(f"{self._folder}/{name}", "rb") as note:
                if any(is_within(path, opened) for opened in os.fsdecode(note.read()).split("\0")):
                    return True
        return False

    @contextlib.contextmanager
    def spent(self) -> Iterator[None]:
        """Around a check. A note holds until one has seen all that its command did."""
        over = []
        for name in os.listdir(self._folder):
            with contextlib.suppress(BlockingIOError), open(path := f"{self._folder}/{name}", "rb") as note:
                fcntl.flock(note, fcntl.LOCK_SH | fcntl.LOCK_NB)
                over.append(path)
        yield
        for path in over:
            os.unlink(path)
