"""The host's end of the runner protocol. It trusts the runner with neither its memory nor its time."""

import contextlib
import errno
import os
import select
import signal
import socket
import time
from collections.abc import Callable, Mapping

from herma.backends.channel import Channel
from herma.backends.inside.wire import CHUNK, MAX_STATE, frame, take_frame
from herma.backends.protocol import INTERRUPTED_CODE, TIMED_OUT_CODE, Exit, OnOutput, Stdin
from herma.backends.state import SCRIPT
from herma.model import HermaError

_START_SECONDS = 30
_FILE_SECONDS = 60
_GRACE_SECONDS = 1
_KILL_SECONDS = 5
_MAX_REPLY = MAX_STATE + CHUNK


class DirectoryGone(Exception):
    """The command did not start."""


class RunnerEnded(HermaError):
    """The command may have started."""


class _Broken(Exception):
    pass


def _text(payload: bytes) -> str:
    from herma.filters.visible import visible

    return visible(payload[:500].decode(errors="replace"))


class _Input:
    """Reads a piece only when the runner asks, so that a command which reads nothing costs no memory."""

    def __init__(self, stdin: Stdin) -> None:
        self.descriptor = stdin if isinstance(stdin, int) else None
        self._rest = memoryview(stdin if isinstance(stdin, bytes) else b"")

    def next_piece(self) -> bytes:
        if self.descriptor is None:
            piece, self._rest = self._rest[:CHUNK], self._rest[CHUNK:]
            return bytes(piece)
        try:
            return os.read(self.descriptor, CHUNK)
        except OSError:
            return b""


class RunnerClient:
    """One request at a time; only `interrupt` may be called beside it."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._stream = channel.stream
        self._stream.setblocking(False)
        self._received = bytearray()
        self._unsent = bytearray()
        self._alarm, self._bell = socket.socketpair()
        self._bell.setblocking(False)
        self._closed = False
        try:
            if self._await(_START_SECONDS, _MAX_REPLY)[0] != b"ready":
                raise _Broken("it did not greet")
        except _Broken as error:
            raise HermaError(self._give_up(error)) from None
        except BaseException:
            self.close()
            raise

    def is_alive(self) -> bool:
        """An idle runner says nothing, so anything to read means that it has ended or cannot be relied on."""
        if self._closed or self._received:
            return False
        poll = select.poll()
        poll.register(self._stream, select.POLLIN)
        return not poll.poll(0)

    def interrupt(self) -> None:
        """Wakes `run`, which then consults its `interrupted`."""
        with contextlib.suppress(OSError):
            self._bell.send(b"!")

    def close(self) -> bytes:
        if self._closed:
            return b""
        self._closed = True
        self._alarm.close()
        self._bell.close()
        return self._channel.close()

    def _give_up(self, error: _Broken) -> str:
        return _text(self.close()) or str(error)

    def run(
        self,
        command: str,
        cwd: str,
        environ: Mapping[str, str],
        on_output: OnOutput,
        timeout: float,
        stdin: Stdin,
        interrupted: Callable[[], bool],
        time_left: Callable[[], float] | None = None,
    ) -> tuple[Exit, bytes]:
        """The outcome, and the shell's report of its state."""
        if "\0" in command:
            raise HermaError("The command did not run: it holds a NUL character, which a shell cannot read.")
        fields = [cwd, "" if stdin is None else "1", SCRIPT, command, *map("=".join, environ.items())]
        try:
            request = os.fsencode("\0".join(fields))
        except UnicodeError as error:
            raise HermaError(f"The command did not run: it is not valid text ({error}).") from None
        if interrupted():
            return Exit(INTERRUPTED_CODE, interrupted=True), b""
        self._unsent += frame(b"run", request)
        try:
            return self._follow(on_output, timeout, _Input(stdin), interrupted, time_left)
        except _Broken as error:
            raise RunnerEnded(
                f"The shell's runner ended: {self._give_up(error)}. The command may have run in part and was not "
                "tried again. Background processes have ended, and the next command starts a new runner."
            ) from None
        except (HermaError, DirectoryGone):
            raise
        except BaseException:
            self._abandon()
            raise

    def _abandon(self) -> None:
        """After Ctrl-C or a failing `on_output`: ends the command, and keeps the runner if it still makes sense."""
        try:
            self._follow(lambda stream, data: None, 0, _Input(None), lambda: True)
        except BaseException:
            self.close()

    def _follow(
        self,
        on_output: OnOutput,
        timeout: float,
        source: _Input,
        interrupted: Callable[[], bool],
        time_left: Callable[[], float] | None = None,
    ) -> tuple[Exit, bytes]:
        deadline = time.monotonic() + timeout
        stopped: Exit | None = None
        killed = hungry = False
        while True:
            late = time.monotonic() >= deadline
            if late and time_left and not stopped and (more := time_left()) > 0:
                deadline, late = time.monotonic() + more, False
            if not stopped and (late or interrupted()):
                stopped = (
                    Exit(INTERRUPTED_CODE, interrupted=True) if interrupted() else Exit(TIMED_OUT_CODE, timed_out=True)
                )
                deadline = self._signal(signal.SIGINT if stopped.interrupted else signal.SIGTERM, _GRACE_SECONDS)
            elif late and not killed:
                deadline, killed = self._signal(signal.SIGKILL, _KILL_SECONDS), True
            elif late and stopped:
                self.close()
                return stopped, b""

            if not (reply := self._take(_MAX_REPLY)):
                if self._exchange(deadline, source.descriptor if hungry else None):
                    self._unsent += frame(b"input", source.next_piece())
                    hungry = False
                continue
            kind, payload = reply
            if kind in (b"stdout", b"stderr"):
                self._deliver(on_output, kind, payload)
            elif kind == b"more" and len(self._unsent) <= CHUNK:
                if not (hungry := source.descriptor is not None):
                    self._unsent += frame(b"input", source.next_piece())
            elif kind == b"exit" and (code := payload[:4].partition(b"\0")[0]).isdigit():
                return stopped or Exit(int(code) & 255), payload[len(code) + 1 :]
            elif kind == b"missing":
                raise DirectoryGone(_text(payload).lower())
            elif kind == b"error":
                raise HermaError(f"The command did not run: {_text(payload)}.")
            else:
                raise _Broken("it broke the protocol")

    def _deliver(self, on_output: OnOutput, kind: bytes, payload: bytes) -> None:
        try:
            on_output("stdout" if kind == b"stdout" else "stderr", payload)
        except HermaError:
            self._abandon()  # `run` takes a HermaError to mean that nothing is running.
            raise

    def _signal(self, number: int, patience: float) -> float:
        self._unsent += frame(b"signal", b"%d" % number)
        self._exchange(0)
        return time.monotonic() + patience

    def read_file(self, path: str, max_bytes: int) -> bytes:
        return self._file_request("read", path, b"%d" % max_bytes, max_bytes)

    def write_file(self, path: str, data: bytes) -> None:
        self._file_request("write", path, data, 0)

    def _file_request(self, verb: str, path: str, argument: bytes, limit: int) -> bytes:
        if "\0" in path:
            raise HermaError(f"Cannot {verb} {path!r}: a path cannot hold a NUL character.")
        self._unsent += frame(verb.encode(), os.fsencode(path) + b"\0" + argument)
        try:
            kind, payload = self._await(_FILE_SECONDS, max(limit, CHUNK))
        except _Broken as error:
            raise HermaError(f"Cannot {verb} {path}: the runner ended: {self._give_up(error)}.") from None
        except BaseException:
            self.close()
            raise
        if kind == b"missing":
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        if kind != b"done" or len(payload) > limit:
            raise HermaError(f"Cannot {verb} {path}: {_text(payload)}.")
        return payload

    def _await(self, seconds: float, limit: int) -> tuple[bytes, bytes]:
        deadline = time.monotonic() + seconds
        while not (reply := self._take(limit)):
            if time.monotonic() >= deadline:
                raise _Broken(f"it did not answer in {seconds} seconds")
            self._exchange(deadline)
        return reply

    def _take(self, limit: int) -> tuple[bytes, bytes] | None:
        try:
            return take_frame(self._received, limit)
        except ValueError:
            raise _Broken("it broke the protocol") from None

    def _exchange(self, deadline: float, source: int | None = None) -> bool:
        """Sends and receives what it can, waiting for something to happen. Tells whether `source` can be read."""
        try:
            if self._unsent:
                with contextlib.suppress(BlockingIOError):
                    del self._unsent[: self._stream.send(self._unsent)]
            poll = select.poll()
            poll.register(self._stream, select.POLLIN | (select.POLLOUT if self._unsent else 0))
            poll.register(self._alarm, select.POLLIN)
            if source is not None:
                poll.register(source, select.POLLIN)
            ready = dict(poll.poll(min(max(deadline - time.monotonic(), 0), 3600) * 1000))
            if self._alarm.fileno() in ready:
                self._alarm.recv(CHUNK)
            if ready.get(self._stream.fileno(), 0) & ~select.POLLOUT:
                if not (data := self._stream.recv(4 * CHUNK)):
                    raise _Broken("it was killed or crashed")
                self._received += data
        except OSError:
            raise _Broken("it was killed or crashed") from None
        return source in ready
