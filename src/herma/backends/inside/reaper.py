"""The runner's parent. It enforces the limits, and ends every descendant when the runner or the channel ends."""

import os
import select
import sys
import time

from herma.backends.inside import processes
from herma.backends.inside.processes import SIGKILL
from herma.backends.inside.runner import child_alarm

_PATROL_MILLISECONDS = 250
_PARTING_SECONDS = 2


def adopt_orphans() -> None:
    if sys.platform == "linux":
        from herma.backends.inside import linux

        linux.Libc().prctl(linux.PR_SET_CHILD_SUBREAPER, 1)


def fork_runner(max_processes: int = 0, max_memory: int = 0) -> None:
    """Returns in the child, which is to be the runner. The parent keeps it, and never returns."""
    adopt_orphans()
    alarm = child_alarm()
    if runner := os.fork():
        try:
            _keep(runner, alarm, max_processes, max_memory)
        finally:
            _end_all(runner)
            os._exit(0)
    os.close(alarm)
    adopt_orphans()


def _keep(runner: int, alarm: int, max_processes: int, max_memory: int) -> None:
    poll = select.poll()
    poll.register(alarm, select.POLLIN)
    # Only the hang-up, so that Herma's end is seen even while the runner is stopped or busy.
    poll.register(0, getattr(select, "POLLRDHUP", 0))
    while runner not in processes.reap():
        ready = dict(poll.poll(_PATROL_MILLISECONDS if max_processes or max_memory else None))
        if 0 in ready:
            return
        if ready:
            os.read(alarm, 4096)
        elif not is_childless(runner):
            _patrol(runner, max_processes, max_memory)


def is_childless(pid: int) -> bool:
    """False when it cannot be told."""
    try:
        with open(f"/proc/{pid}/task/{pid}/children", "rb", buffering=0) as file:
            return not file.read(1)
    except OSError:
        return False


def _patrol(runner: int, max_processes: int, max_memory: int) -> None:
    found = processes.descendants(runner)
    if max_processes and sum(process.threads for process in found) > max_processes:
        _give_up(f"its commands had more than {max_processes} processes and threads (sandbox.max_processes)")
    # Resident memory is cheap to read but counts shared pages many times, so it only says when to look closer.
    if max_memory and all(
        sum(_bytes(f"{process.pid}/{source}", field) for process in found) > max_memory
        for source, field in (("status", b"\nVmRSS:"), ("smaps_rollup", b"\nPss:"))
    ):
        _give_up(f"its commands used more than {max_memory >> 20} MB of memory (sandbox.max_memory_mb)")


def _bytes(source: str, field: bytes) -> int:
    kilobytes = processes.read_proc(source).partition(field)[2].split(None, 1)
    return int(kilobytes[0]) << 10 if kilobytes else 0


def _give_up(reason: str) -> None:
    os.write(2, reason.encode())
    raise SystemExit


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
