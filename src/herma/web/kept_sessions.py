"""Sessions that last from one `/v1/run` to the next, with their shell and sandbox."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from starlette.exceptions import HTTPException

from herma.config.loading import Config
from herma.guard.api import Guard

NEW = "new"


class KeptSessions:
    """Safe to share between threads. One that is in use is not in the table, so nothing else can reach it."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._lock = threading.Lock()
        self._idle: dict[str, tuple[Guard, float]] = {}

    @contextmanager
    def using(self, name: str, config: Config, open_guard: Callable[[Config], Guard]) -> Iterator[tuple[str, Guard]]:
        """An ended session is an error, and not a new one, in which a command would run in another folder."""
        if name == NEW:
            name, guard = os.urandom(12).hex(), open_guard(config)
        else:
            guard = self._take(name, config)
        try:
            yield name, guard
        except BaseException:
            guard.close()
            raise
        with self._lock:
            self._idle[name] = (guard, time.monotonic())

    def tidy(self, idle_seconds: float) -> None:
        """Closes those that have been idle for so long, and the longest idle of too many."""
        with self._lock:
            too_many, since = len(self._idle) - self._most, time.monotonic() - idle_seconds
            names = [name for at, (name, kept) in enumerate(self._idle.items()) if at < too_many or kept[1] <= since]
            ended = [self._idle.pop(name)[0] for name in names]
        for guard in ended:
            guard.close()

    def _take(self, name: str, config: Config) -> Guard:
        with self._lock:
            guard, _ = self._idle.pop(name, (None, 0))
        if guard is None:
            raise HTTPException(404, f'That session has ended, or is in use. Nothing ran. Start one with "{NEW}".')
        if guard.config != config:
            guard.close()
            raise HTTPException(404, f'The settings changed, which ended that session. Start one with "{NEW}".')
        return guard
