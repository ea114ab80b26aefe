"""What every backend shares: the carried-over state, one command at a time, and runners that restart."""

from _thread import allocate_lock
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from herma.backends.protocol import Exit, OnOutput, Stdin
from herma.backends.state import ShellState
from herma.model import HermaError

if TYPE_CHECKING:
    from herma.backends.channel import Channel
    from herma.backends.client import RunnerClient


class LazyRunner:
    """A runner that starts on first use, and again when it is found dead before a request."""

    def __init__(self, open_channel: "Callable[[], Channel]") -> None:
        self._open_channel = open_channel
        self._client: RunnerClient | None = None

    def client(self) -> "RunnerClient":
        if not (self._client and self._client.is_alive()):
            from herma.backends.client import RunnerClient

            self.close()
            self._client = RunnerClient(self._open_channel())
        return self._client

    def close(self) -> None:
        if self._client:
            self._client.close()
            self._client = None


class Session:
    """Used as a context manager, it is one request's turn."""

    def __init__(self, state: ShellState) -> None:
        self.state = state
        self._turn = allocate_lock()
        self._running: RunnerClient | None = None
        self._interrupted = self._closed = False

    def __enter__(self) -> None:
        self._turn.acquire()
        self._interrupted = False
        if self._closed:
            self._turn.release()
            raise HermaError("This session is closed.")

    def __exit__(self, *_: object) -> None:
        self._turn.release()

    def run(
        self,
        client: "RunnerClient",
        command: str,
        environ: Mapping[str, str],
        on_output: OnOutput,
        timeout: float,
        stdin: Stdin,
        time_left: Callable[[], float] | None = None,
    ) -> tuple[Exit, bytes]:
        """Runs in the directory that `environ` names. The caller decides whether the shell's report is absorbed."""
        from herma.backends.client import DirectoryGone

        self._running = client
        try:
            return client.run(
                command, environ["PWD"], environ, on_output, timeout, stdin, self.is_interrupted, time_left
            )
        except DirectoryGone as error:
            raise self.state.lose_directory(str(error)) from None
        finally:
            self._running = None

    def is_interrupted(self) -> bool:
        return self._interrupted or self._closed

    def interrupt(self) -> None:
        self._interrupted = True
        if client := self._running:
            client.interrupt()

    def close(self, tidy_up: Callable[[], None]) -> None:
        """Ends the running command, if there is one, before it calls `tidy_up`."""
        self._closed = True
        self.interrupt()
        with self._turn:
            tidy_up()
