"""Carries out `connect` and `listen` for commands that share the host's network, as they do under Landlock.

The kernel pauses the call and reports it. Herma takes a copy of the socket and of the address, and acts on its
copies, so a command cannot change either after they were checked.
"""

import contextlib
import errno
import fcntl
import functools
import os
import select
import socket
import stat
import struct
import threading

from herma.backends.inside import seccomp
from herma.backends.inside.linux import SOCKET_DIAGNOSTICS, Libc
from herma.backends.inside.processes import read_proc
from herma.backends.sandbox.plan import Plan
from herma.backends.sandbox.ports import Handler, PortRouter, in_background, listening
from herma.policy.places import is_within_any

_RECEIVE, _SEND, _STILL_WAITING = 0xC0502100, 0xC0182101, 0x40082102
_NOTIFICATION = struct.Struct("=QIIiIQ6Q")
_PIDFD_OPEN = 434
_PIDFD_GETFD = 438
_MAX_ADDRESS = 128
_MAX_CALLS = 256
_MAX_CONNECTIONS = 512
_LOCAL = ("127.0.0.1", "0.0.0.0", "::1", "::", "::ffff:127.0.0.1")


class SocketCalls:
    def __init__(self, notifications: int, router: PortRouter, plan: Plan, sockets: list[str], online: bool) -> None:
        self._notifications = notifications
        self._router, self._plan, self._sockets, self._online = router, plan, tuple(sockets), online
        # An offline command must not reach a server that has the proxy.
        self._servers = router.own_servers if online else set()
        self._libc = Libc()
        self._calls = threading.Semaphore(_MAX_CALLS)
        self._connections = threading.Semaphore(_MAX_CONNECTIONS)
        in_background(self._listen)

    def _listen(self) -> None:
        """Ends by itself when the sandbox's last process has."""
        poll = select.poll()
        poll.register(self._notifications, select.POLLIN)
        while poll.poll()[0][1] & select.POLLIN:
            notification = bytearray(_NOTIFICATION.size)
            with contextlib.suppress(OSError):
                fcntl.ioctl(self._notifications, _RECEIVE, notification)
                self._calls.acquire()
                in_background(functools.partial(self._answer, *_NOTIFICATION.unpack(notification)))
        for _ in range(_MAX_CALLS):
            self._calls.acquire()
        os.close(self._notifications)

    def _answer(
        self, call_id: int, thread: int, _flags: int, number: int, _arch: int, _at: int, *arguments: int
    ) -> None:
        failure = errno.EPERM
        try:
            with self._borrow(thread, arguments[0] & 0x7FFFFFFF) as borrowed:
                connecting = number == seccomp.number("connect")
                address = _peek(thread, arguments[1], min(arguments[2], _MAX_ADDRESS)) if connecting else b""
                # The thread may have died, and its number gone to a process outside.
                fcntl.ioctl(self._notifications, _STILL_WAITING, struct.pack("Q", call_id))
                if not connecting:
                    self._start_server(thread, borrowed, arguments[1] & 0xFFFF)
                elif borrowed.family == socket.AF_UNIX:
                    self._connect_unix(thread, borrowed, address)
                else:
                    self._connect_inet(borrowed, address)
            failure = 0
        except OSError as error:
            failure = error.errno or errno.EPERM
        except (ValueError, IndexError):
            failure = errno.EINVAL
        finally:
            with contextlib.suppress(OSError):
                fcntl.ioctl(self._notifications, _SEND, struct.pack("=QqiI", call_id, 0, -failure, 0))
            self._calls.release()

    def _borrow(self, thread: int, descriptor: int) -> socket.socket:
        pid = int(read_proc(f"{thread}/status").partition(b"\nTgid:")[2].split()[0])
        process = self._libc.call("syscall", _PIDFD_OPEN, pid, 0)
        try:
            copy = self._libc.call("syscall", _PIDFD_GETFD, process, descriptor, 0)
        finally:
            os.close(process)
        if not stat.S_ISSOCK(os.fstat(copy).st_mode):
            os.close(copy)
            raise OSError(errno.ENOTSOCK, "")
        # Told that it is non-blocking, Python leaves the command's own setting alone, whatever the default time-out.
        return socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK, fileno=copy)

    def _start_server(self, thread: int, server: socket.socket, backlog: int) -> None:
        name: object
        if server.family == socket.AF_UNIX:
            name = server.getsockname()
            if isinstance(name, str):
                status = os.stat(os.path.join(f"/proc/{thread}/cwd", name))
                name = (status.st_dev, status.st_ino)
        else:
            # Whatever address it asked for, only this machine can reach it.
            if server.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16).rstrip(b"\0") != b"lo":
                server.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
            name = os.fstat(server.fileno()).st_ino
        self._keep_off_reserved_ports(server)
        self._servers.add(name)
        self._router.own_servers.add(name)
        server.listen(backlog)
        self._keep_off_reserved_ports(server)  # another thread may have bound it meanwhile

    def _keep_off_reserved_ports(self, server: socket.socket) -> None:
        if server.family != socket.AF_UNIX and server.getsockname()[1] in self._router.reserved():
            with contextlib.suppress(OSError):
                server.shutdown(socket.SHUT_RDWR)
            raise OSError(errno.EADDRINUSE, "")

    def _connect_unix(self, thread: int, client: socket.socket, address: bytes) -> None:
        name = address[2:]
        if name.startswith(b"\0"):
            if name not in self._servers:
                raise OSError(errno.EACCES, "")
            client.connect(name)
            return
        target = os.open(os.path.join(b"/proc/%d/cwd" % thread, name.partition(b"\0")[0]), os.O_PATH)
        try:
            path, status = os.readlink(f"/proc/self/fd/{target}"), os.fstat(target)
            own = (status.st_dev, status.st_ino) in self._servers and self._plan.is_writable(path)
            if not own and not (is_within_any(path, self._sockets) and self._plan.nearest(path)[1].shown):
                raise OSError(errno.EACCES, "")
            client.connect(f"/proc/self/fd/{target}")
        finally:
            os.close(target)

    def _connect_inet(self, client: socket.socket, address: bytes) -> None:
        family, port = int.from_bytes(address[:2], "little"), int.from_bytes(address[2:4])
        if family != client.family or family not in (socket.AF_INET, socket.AF_INET6):
            raise OSError(errno.EAFNOSUPPORT, "")
        host = socket.inet_ntop(family, address[4:8] if family == socket.AF_INET else address[8:24])
        if host not in _LOCAL:
            raise OSError(errno.ENETUNREACH, "")
        owners = _listeners_at(port) if self._servers else set()
        if owners and owners <= self._servers:
            client.connect((host, port))
        elif self._online and (handler := self._router.handler(port)):
            self._lead_out(client, handler)
        else:
            raise OSError(errno.ECONNREFUSED, "")

    def _lead_out(self, client: socket.socket, handler: Handler) -> None:
        """Through a port that serves this one connection, so that no other user of the machine can use the proxy."""
        if not self._connections.acquire(blocking=False):
            raise OSError(errno.EAGAIN, "")
        loopback = "127.0.0.1" if client.family == socket.AF_INET else "::1"
        try:
            with socket.create_server((loopback, 0), family=client.family) as door:
                door.settimeout(5)
                outcome = client.connect_ex(door.getsockname())
                if outcome not in (0, errno.EINPROGRESS):
                    raise OSError(outcome, "")
                connection, peer = door.accept()
            if peer[:2] != client.getsockname()[:2]:
                connection.close()
                raise OSError(errno.ECONNREFUSED, "")
        except OSError:
            self._connections.release()
            raise
        in_background(lambda: self._serve(connection, handler))
        if outcome:
            raise OSError(outcome, "")

    def _serve(self, connection: socket.socket, handler: Handler) -> None:
        try:
            with connection, contextlib.suppress(OSError):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                handler(connection)
        finally:
            self._connections.release()


def _listeners_at(port: int) -> set[int]:
    with socket.socket(*SOCKET_DIAGNOSTICS) as diagnostics:
        return {inode for at, inode in listening(diagnostics) if at == port}


def _peek(thread: int, pointer: int, size: int) -> bytes:
    if pointer >= 1 << 63:
        raise OSError(errno.EFAULT, "")
    with open(f"/proc/{thread}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, pointer)
