"""What the backends on a vendor's SDK share."""

import contextlib
import importlib
import socket
import threading
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from types import ModuleType
from typing import Any

from herma.backends.channel import Channel
from herma.backends.inside.wire import CHUNK
from herma.backends.remote.programs import Failed, last_words, one_line
from herma.backends.remote.venue import Venue
from herma.extras import install_line
from herma.model import HermaError

_PARTING_SECONDS = 5


def import_sdk(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise HermaError(f"The {name} backend needs its SDK: {install_line(name)}") from None


@contextlib.contextmanager
def sdk_errors() -> Iterator[None]:
    """An SDK raises its transports' errors as well as its own."""
    try:
        yield
    except HermaError:
        raise
    except Exception as error:
        raise Failed(one_line(" ".join(str(error).split()).encode(errors="replace")) or type(error).__name__) from None


class SdkChannel:
    """A far process's streams as a socket. Nothing is sent twice: after any failure the channel is over."""

    def __init__(self, write: Callable[[bytes], object], end: Callable[[], object], output: Iterable[bytes]) -> None:
        """`output` yields what the process prints on its standard output, and ends when that does."""
        self.stream, self._far = socket.socketpair()
        self.words = b""
        self._threads = [
            threading.Thread(target=work, args=arguments, name="herma-sdk", daemon=True)
            for work, arguments in ((self._send, (write, end)), (self._receive, (output,)))
        ]
        for thread in self._threads:
            thread.start()

    @contextlib.contextmanager
    def _ending(self) -> Iterator[None]:
        try:
            with sdk_errors(), contextlib.suppress(BrokenPipeError, ConnectionResetError):
                yield
        except HermaError as error:
            self.words = self.words or str(error).encode()
        finally:
            with contextlib.suppress(OSError):
                self._far.shutdown(socket.SHUT_RDWR)

    def _send(self, write: Callable[[bytes], object], end: Callable[[], object]) -> None:
        with self._ending():
            while data := self._far.recv(4 * CHUNK):
                write(data)
        with contextlib.suppress(Exception):
            end()

    def _receive(self, output: Iterable[bytes]) -> None:
        with self._ending():
            for data in output:
                with contextlib.suppress(OSError):  # Reading on shows when the far side has tidied up.
                    self._far.sendall(data)

    def close(self) -> bytes:
        with self.stream, self._far:
            with contextlib.suppress(OSError):
                self.stream.shutdown(socket.SHUT_RDWR)
            for thread in self._threads:
                thread.join(_PARTING_SECONDS)
        return last_words(self.words)


class CloudVenue(Venue):
    """If Herma is killed, the service ends the sandbox at `terminal.container_lifetime`."""

    _sandbox: Any = None

    @abstractmethod
    def _create(self) -> Any: ...

    @abstractmethod
    def _open_shell(self) -> Channel: ...

    @abstractmethod
    def _remove(self, sandbox: Any) -> None: ...

    def open_shells(self, count: int) -> list[Channel]:
        with sdk_errors(), contextlib.ExitStack() as on_failure:
            if self._sandbox is None:
                self._sandbox = self._create()
            shells = [on_failure.enter_context(contextlib.closing(self._open_shell())) for _ in range(count)]
            on_failure.pop_all()
            return shells

    def gaps(self) -> list[str]:
        return [
            "Herma asks the service to block the sandbox's network, and with it the cloud metadata address, but "
            "cannot check that it does.",
            "The number of processes is not limited.",
        ]

    def close(self) -> None:
        sandbox, self._sandbox = self._sandbox, None
        if sandbox is not None:
            with contextlib.suppress(Exception):  # Its lifetime still ends it.
                self._remove(sandbox)
