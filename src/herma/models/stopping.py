"""Ends a model call from another thread, or at a deadline."""

import math
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from herma.model import HermaError


class Stopped(HermaError):
    pass


class Stop:
    def __init__(self, seconds: float = math.inf) -> None:
        self._seconds = seconds
        self._deadline = time.monotonic() + seconds
        self._event = threading.Event()
        self._socket: socket.socket | None = None

    def set(self) -> None:
        self._event.set()
        if sock := self._socket:
            with suppress(OSError):
                socket.socket.shutdown(sock, socket.SHUT_RDWR)  # not TLS's own, which is for the reading thread

    def is_set(self) -> bool:
        return self._event.is_set()

    def check(self) -> None:
        if self._event.is_set():
            raise Stopped("Interrupted.")
        if time.monotonic() >= self._deadline:
            raise Stopped(f"The model did not answer within {self._seconds:g} s.")

    def within(self, seconds: float) -> float:
        """`seconds`, or as many as are left."""
        self.check()
        return max(min(seconds, self._deadline - time.monotonic()), 0.001)

    def sleep(self, seconds: float) -> None:
        self._event.wait(self.within(seconds))
        self.check()

    @contextmanager
    def waiting_on(self, sock: socket.socket, seconds: float) -> Iterator[None]:
        self._socket = sock
        try:
            sock.settimeout(self.within(seconds))
            yield
        finally:
            self._socket = None
