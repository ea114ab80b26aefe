"""Turns bare shells on the far side into a runner and a tunnel, with whatever is installed there."""

import contextlib
import marshal
import os
import shlex
import socket
import threading
from collections.abc import Iterator, Mapping

from msgspec import Struct

from herma.backends.channel import BOOTSTRAP, RUNNER_MODULES, Channel
from herma.backends.inside.wire import CHUNK, MAX_STATE, frame
from herma.backends.protocol import Egress
from herma.backends.remote.programs import Failed, one_line
from herma.backends.remote.tunnel import WINDOW, Tunnel
from herma.backends.remote.venue import Venue

PROXY_PORT = 61080
_GREETING_SECONDS = 120
_RECENT = "import sys, select; assert sys.version_info >= (3, 9)"
# Some builds of Python, such as Debian's minimal one, lack a part that the runner needs.
_AS_RUNNER = {"is_runner": "1", "probe": f"{_RECENT}; import _ctypes"}
_AS_TUNNEL = {"is_runner": "", "probe": f"{_RECENT}; import _socket"}
_MARK = b"\0herma\0"


class Greeting(Struct, frozen=True):
    kind: str
    """What the runner is written in there: `python`, `bash` or `sh`."""
    shell: str
    home: str
    report: bytes
    """The directory and the variables, as a command's shell reports them."""


def _source(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), name), encoding="utf-8") as file:
        return file.read()


def _script(text: str, variables: Mapping[str, object]) -> bytes:
    """In braces, a shell reads all of it before it runs any, and so takes nothing that is meant for the runner."""
    assignments = "".join(f"{name}={shlex.quote(str(value))}\n" for name, value in variables.items())
    return os.fsencode(f"{{\n{assignments}{text}\nexit\n}}\n")


def _python(paths: list[str], arguments: Mapping[str, object]) -> bytes:
    """As source, since the far Python is another version."""
    modules = [
        (os.path.basename(path), f"from __future__ import annotations\n{_source(f'{path}.py')}") for path in paths
    ]
    program = marshal.dumps((modules, dict(arguments), 3), 4)
    return b"%010d%s" % (len(program), program)


def _receive(stream: socket.socket, size: int, patience: Iterator[float]) -> bytes:
    for wait in patience:
        stream.settimeout(wait)
        with contextlib.suppress(TimeoutError):
            if not (data := stream.recv(size)):
                raise ConnectionError("the connection ended")
            stream.settimeout(_GREETING_SECONDS)  # For what is sent next.
            return data
    raise ConnectionError(f"it did not answer in {_GREETING_SECONDS} seconds")


def _greeting(stream: socket.socket, patience: Iterator[float]) -> Greeting:
    """Skips whatever the far side's start-up files print first."""
    received = b""
    while len(fields := received.partition(_MARK)[2].split(b"\0", 3)) < 4 or fields[3].count(b"\0") < 2:
        if len(received := received + _receive(stream, CHUNK, patience)) > MAX_STATE:
            raise ConnectionError("it did not greet")
    kind, shell, home = map(os.fsdecode, fields[:3])
    return Greeting(kind, shell, home, fields[3])


class Link:
    """The channel to a far runner. The tunnel to `egress` starts and ends with it."""

    def __init__(self, venue: Venue, folder: str, egress: Egress | None) -> None:
        self._channels: list[Channel] = venue.open_shells(2 if egress else 1)
        self.stream = self._channels[0].stream
        self._tunnel: threading.Thread | None = None
        try:
            variables = {"folder": folder, "may_make": "1" * venue.is_boundary, "bootstrap": BOOTSTRAP}
            for channel, role in zip(self._channels, (_AS_RUNNER, _AS_TUNNEL), strict=False):
                channel.stream.sendall(_script(_source("greeting.sh"), variables | role))
            patience = venue.patience(_GREETING_SECONDS)
            self.greeting = _greeting(self.stream, patience)
            self.stream.sendall(self._runner())
            if egress:
                self._dig(self._channels[1].stream, egress, venue.has_only_loopback, patience)
        except OSError as error:
            raise Failed(one_line(self.close()) or str(error)) from None
        except BaseException:
            self.close()
            raise

    @property
    def has_tunnel(self) -> bool:
        return self._tunnel is not None

    @property
    def has_lost_tunnel(self) -> bool:
        return self._tunnel is not None and not self._tunnel.is_alive()

    def _runner(self) -> bytes:
        arguments = {"shell": self.greeting.shell}
        if self.greeting.kind == "python":
            return _python([f"../inside/{name}" for name in (*RUNNER_MODULES, "unconfined")], arguments)
        return _script(_source("frames.sh") + _source("runner.sh"), arguments)

    def _dig(self, stream: socket.socket, egress: Egress, has_only_loopback: bool, patience: Iterator[float]) -> None:
        greeting = _greeting(stream, patience)
        if greeting.kind == "python":
            stream.sendall(_python(["../inside/wire", "tunnel"], {"port": PROXY_PORT}))
        else:
            frames = _source("frames.sh")
            variables = {"shell": greeting.shell, "port": PROXY_PORT, "may_listen_widely": "1" * has_only_loopback}
            stream.sendall(_script(frames + _source("tunnel.sh"), {**variables, "frames": frames}))
        answer = b""
        while not answer.endswith(b"\n") and len(answer) < 32:
            answer += _receive(stream, 1, patience)
        if answer != frame(b"ready"):
            return

        def hand_over(connection: socket.socket) -> None:
            threading.Thread(target=egress.handle, args=(connection,), name="herma-egress", daemon=True).start()

        tunnel = Tunnel(stream.fileno(), stream.fileno(), WINDOW if greeting.kind == "python" else 1, hand_over)
        self._tunnel = threading.Thread(target=tunnel.serve, name="herma-tunnel", daemon=True)
        self._tunnel.start()

    def close(self) -> bytes:
        for channel in self._channels:
            with contextlib.suppress(OSError):
                channel.stream.shutdown(socket.SHUT_RDWR)
        if self._tunnel:
            self._tunnel.join()
        channels, self._channels = self._channels, []
        return next(filter(None, [channel.close() for channel in channels]), b"")
