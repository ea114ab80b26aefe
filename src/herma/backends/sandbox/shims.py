"""Shims that stand in for host tools during one command."""

import contextlib
import os
import select
import shlex
import shutil
import socket
import struct
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO

from herma.backends.channel import interpreter
from herma.backends.inside import shim
from herma.backends.inside.processes import read_proc
from herma.backends.protocol import HostTools, Stream
from herma.backends.sandbox.ports import Listener
from herma.backends.state import SCRIPT
from herma.model import HermaError

_MAX_REQUEST = 1 << 21
_REFUSED = 126
_CREDENTIALS = struct.Struct("iII")
_COMMAND_SHELL = os.fsencode(f"bash\0--norc\0--noprofile\0-c\0{SCRIPT}\0")


@contextlib.contextmanager
def installed_shims(tools: HostTools, parent: str, before_each: Callable[[], None]) -> Iterator[str]:
    """Yields the folder to put first on PATH. Its name is the key to it: commands cannot list `parent`."""
    if bad := [name for name in tools.names if not name or "/" in name or name.startswith(".")]:
        raise HermaError(f"{bad[0]!r} cannot be the name of a host tool.")
    folder = f"{parent}/{os.urandom(8).hex()}"
    os.makedirs(f"{folder}/bin")
    try:
        shutil.copy(shim.__file__, folder)
        for name in tools.names:
            with open(os.open(f"{folder}/bin/{name}", os.O_WRONLY | os.O_CREAT, 0o700), "w") as script:
                call = shlex.join([interpreter(), "-I", "-S", f"{folder}/shim.py", folder, name])
                script.write(f'#!/bin/sh\nexec {call} "$@"\n')
        server = socket.socket(socket.AF_UNIX)
        if sys.platform == "linux":
            server.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        server.bind(f"{folder}/socket")
        with contextlib.closing(Listener(server, lambda peer: _serve(ShimCall(peer, folder), tools, before_each))):
            yield f"{folder}/bin"
    finally:
        shutil.rmtree(folder)


class ShimCall:
    """One use of a shim. All that comes from it is untrusted. Its methods raise OSError once it has gone."""

    def __init__(self, connection: socket.socket, folder: str) -> None:
        self._connection = connection
        self._sending = threading.Lock()
        self.shims = f"{folder}/bin"
        # Not SO_PEERCRED: under Landlock it is Herma that connects.
        _, notes, _, _ = connection.recvmsg(1, socket.CMSG_SPACE(_CREDENTIALS.size), socket.MSG_PEEK)
        self.started_by = _ancestors(_CREDENTIALS.unpack(notes[0][2])[0] if notes else 0)
        """The programs between it and the command's own shell, or None if it does not descend from that shell."""
        self.cwd, *self.argv = os.fsdecode(self._receive(_MAX_REQUEST)).split("\0")

    def _receive(self, limit: int) -> bytes:
        _, length = shim.HEADER.unpack(shim.receive(self._connection, shim.HEADER.size))
        if not 0 < length <= limit:
            raise ConnectionAbortedError
        return shim.receive(self._connection, length)

    def send(self, kind: bytes, payload: bytes = b"") -> None:
        with self._sending:
            self._connection.sendall(shim.message(kind, payload))

    def _lend(self, kind: bytes, payload: bytes) -> socket.socket:
        near, far = socket.socketpair()
        with far, self._sending:
            socket.send_fds(self._connection, [shim.HEADER.pack(kind, len(payload))], [far.fileno()])
            self._connection.sendall(payload)
        return near

    def write(self, stream: Stream, data: bytes) -> None:
        self.send(shim.STDOUT if stream == "stdout" else shim.STDERR, data)

    def has_gone(self) -> bool:
        poll = select.poll()
        poll.register(self._connection, select.POLLHUP)
        return bool(poll.poll(0))

    def take_input(self) -> socket.socket:
        """Its standard input, which stays with the command's other programs unless this is called."""
        stream = self._lend(shim.INPUT, b"")
        stream.shutdown(socket.SHUT_WR)
        return stream

    @contextlib.contextmanager
    def inside(self, *argv: str) -> Iterator[BinaryIO]:
        """Runs a program in the sandbox, and yields its input and output. HermaError has its words if it fails."""
        with self._lend(shim.RUN, os.fsencode("\0".join(argv))) as stream, stream.makefile("rwb") as file:
            yield file  # type: ignore[misc]
            file.flush()
            with contextlib.suppress(OSError):
                stream.shutdown(socket.SHUT_WR)
                while file.read(1 << 16):
                    pass
        if (reply := self._receive(shim.MAX_ERRORS + 1))[0]:
            raise HermaError(reply[1:].decode(errors="replace").strip() or f"{argv[0]} failed in the sandbox.")

    def output_of(self, *argv: str) -> str:
        with self.inside(*argv) as file:
            output = file.read(16 * _MAX_REQUEST)
        return os.fsdecode(output).removesuffix("\n")


def _ancestors(pid: int) -> tuple[str, ...] | None:
    if sys.platform != "linux":
        return ()
    names: list[str] = []
    caller, leader = pid, 0
    while status := read_proc(f"{pid}/stat"):
        start, _, rest = status.rpartition(b") ")
        _, parent, _, session = rest.split()[:4]
        if (leader := leader or int(session)) != int(session):
            break
        is_shell = read_proc(f"{pid}/cmdline") == _COMMAND_SHELL
        if pid == leader:
            return tuple(names) if is_shell else None
        if pid != caller and not is_shell:
            names.append(os.fsdecode(start.partition(b"(")[2]))
        pid = int(parent)
    return None


def _serve(call: ShimCall, tools: HostTools, before_each: Callable[[], None]) -> None:
    if not call.argv or call.argv[0] not in tools.names:
        return
    outcome: int | Sequence[str]
    try:
        before_each()
        outcome = tools.run(call)
    except (HermaError, OSError) as error:
        call.write("stderr", f"herma: {error}\n".encode(errors="replace"))
        outcome = _REFUSED
    if isinstance(outcome, int):
        call.send(shim.EXIT, bytes([outcome & 255]))
    else:
        call.send(shim.INSTEAD, os.fsencode("\0".join(outcome)))
