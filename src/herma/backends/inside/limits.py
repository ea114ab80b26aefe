"""Measures a sandbox's processes and memory. Only a control group could cap their totals, and that takes privileges."""

import os
import time

from herma.backends.inside import processes

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.01, 0.25
_PAUSE_PER_MEASUREMENT = 10
# About as fast as programs can fill memory.
_BYTES_PER_SECOND = 4 << 30


class Limits:
    def __init__(self, max_processes: int, max_memory: int, in_memory: list[str]) -> None:
        """Files in the folders `in_memory` count as memory."""
        self._max_processes, self._max_memory, self._in_memory = max_processes, max_memory, in_memory

    def enforce(self, runner: int) -> float:
        """Exits past a limit. Returns the seconds until the next look: the less memory is left, the sooner."""
        start = time.process_time()
        found = [] if processes.is_childless(runner) else processes.descendants(runner)
        if sum(process.threads for process in found) > self._max_processes:
            _give_up(f"its commands had more than {self._max_processes} processes and threads (sandbox.max_processes)")
        if (left := self._max_memory - (self._memory(found) if found else 0)) < 0:
            _give_up(f"its commands used more than {self._max_memory >> 20} MB of memory (sandbox.max_memory_mb)")
        shortest = max(_SHORTEST_PAUSE, (time.process_time() - start) * _PAUSE_PER_MEASUREMENT)
        return min(max(left / _BYTES_PER_SECOND, shortest), _LONGEST_PAUSE)

    def _memory(self, found: list[processes.Process]) -> int:
        files = sum(map(_bytes_in, self._in_memory))
        resident = sum(_bytes(processes.read_proc(f"{process.pid}/status"), b"\nVmRSS:") for process in found)
        # That is cheap to read but counts shared pages many times, so it only says when to look closer.
        if resident + files <= self._max_memory:
            return resident + files
        shares = b"".join(processes.read_proc(f"{process.pid}/smaps_rollup") for process in found)
        return _bytes(shares, b"\nPss:") + max(files - _bytes(shares, b"\nPss_Shmem:"), 0)


def _bytes(report: bytes, field: bytes) -> int:
    return sum(int(rest.split(None, 1)[0]) << 10 for rest in report.split(field)[1:])


def _bytes_in(folder: str) -> int:
    try:
        usage = os.statvfs(folder)
    except OSError:
        return 0
    return (usage.f_blocks - usage.f_bfree) * usage.f_frsize


def _give_up(reason: str) -> None:
    os.write(2, reason.encode())
    raise SystemExit
