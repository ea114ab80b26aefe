"""A command's time, which stands still while a person is being asked about something that it does."""

import time
from _thread import allocate_lock
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SHORTEST_WAIT = 0.05


class Stopwatch:
    def __init__(self) -> None:
        self._lock = allocate_lock()
        self._pauses = 0
        self._counted, self._since = 0.0, time.monotonic()

    def read(self) -> float:
        return self._advance(0)

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._advance(1)
        try:
            yield
        finally:
            self._advance(-1)

    def countdown(self, seconds: float, longest_pause: float) -> Callable[[], float]:
        """Tells how long to wait before asking again, or 0 once the time has run out."""
        deadline, latest = self.read() + seconds, time.monotonic() + seconds + longest_pause

        def time_left() -> float:
            left = min(deadline - self.read(), latest - time.monotonic())
            return max(left, _SHORTEST_WAIT) if left > 0 else 0

        return time_left

    def _advance(self, pauses: int) -> float:
        with self._lock:
            now = time.monotonic()
            self._counted += 0 if self._pauses else now - self._since
            self._since, self._pauses = now, self._pauses + pauses
            return self._counted
