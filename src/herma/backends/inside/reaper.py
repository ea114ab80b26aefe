"""The runner's parent. It enforces the limits, and ends every descendant when the runner or the channel ends."""

import os
import select
import sys
import time

from herma.backends.inside import processes
from herma.backends.inside.processes import SIGKILL
from herma.backends.inside.runner import child_alarm

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_PARTING_SECONDS = 2


def adopt_orphans() -> None:
    if sys.platform == "linux":
        from herma.backends.inside import linux

        linux.Libc().prctl(linux.PR_SET_CHILD_SUBREAPER, 1)


def fork_runner(enforce_limits: "Callable[[int], float] | None" = None) -> None:
    """Returns in the child, which is to be the runner. The parent never returns."""
    adopt_orphans()
    alarm = child_alarm()
    if runner := os.fork():
        try:
            _wait_for_end(runner, alarm, enforce_limits)
        finally:
            _end_all(runner)
            os._exit(0)
    os.close(alarm)
    adopt_orphans()


def _wait_for_end(runner: int, alarm: int, enforce_limits: "Callable[[int], float] | None") -> None:
    poll = select.poll()
    poll.register(alarm, select.POLLIN)
    # Only the hang-up, so that Herma's end is seen even while the runner is stopped or busy.
    poll.register(0, getattr(select, "POLLRDHUP", 0))
    while runner not in processes.reap():
        ready = dict(poll.poll(enforce_limits(runner) * 1000 if enforce_limits else None))
        if 0 in ready:
            return
        if ready:
            os.read(alarm, 4096)


def _end_all(runner: int) -> None:
    if os.getpid() == 1:
        return  # The kernel ends a process namespace with its first process.
    deadline = time.monotonic() + _PARTING_SECONDS
    if sys.platform != "linux":
        # Without /proc, only the runner knows the commands' groups. It ends them as it leaves.
        while processes.send(runner, 0) and runner not in processes.reap() and time.monotonic() < deadline:
            time.sleep(0.005)
        return
    while time.monotonic() < deadline:
        killed = [processes.send(process.pid, SIGKILL) for process in processes.descendants(os.getpid())]
        if not any(killed):
            return
        time.sleep(0.001)
        processes.reap()
