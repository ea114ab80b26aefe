"""Joins a session's sandboxes to the egress proxy, to opened ports, to each other and to the user's browser."""

import contextlib
import os
import socket
import struct
import threading
from collections.abc import Callable, Iterable

from herma.backends.protocol import Egress

Handler = Callable[[socket.socket], None]
MakeSocket = Callable[[socket.AddressFamily], socket.socket]

_LOOPBACKS = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}
_BY_FAMILY, _DUMP, _LISTENING = 20, 0x301, 1 << 10
# What one sandbox can make Herma hold open.
_MAX_CONNECTIONS = 256
_MAX_PUBLISHED = 64
_FIRST_PUBLISHED = 1024
_FIRST_EPHEMERAL = 32768
_SIDE_SECONDS = 5


def in_background(work: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=work, name="herma-sandbox", daemon=True)
    thread.start()
    return thread


def _end(connection: socket.socket) -> None:
    """Wakes any thread that waits on it."""
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


class Listener:
    """Serves each connection to a listening socket on a thread of its own."""

    def __init__(self, server: socket.socket, handler: Handler) -> None:
        self._server = server
        self._handler = handler
        self._room = threading.Semaphore(_MAX_CONNECTIONS)
        self._open: set[socket.socket] = set()
        self._closed = False
        server.listen(socket.SOMAXCONN)
        in_background(self._accept)

    def _accept(self) -> None:
        with self._server:
            while self._room.acquire() and not self._closed:
                try:
                    connection = self._server.accept()[0]
                except OSError:
                    self._room.release()
                    threading.Event().wait(0 if self._closed else 0.05)
                    continue
                self._open.add(connection)
                threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        try:
            with connection, contextlib.suppress(OSError):
                if connection.family in _LOOPBACKS:
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._handler(connection)
        finally:
            self._open.discard(connection)
            self._room.release()

    def close(self, and_connections: bool = True) -> None:
        self._closed = True
        _end(self._server)
        self._room.release()
        for connection in list(self._open) if and_connections else ():
            _end(connection)


def listen_on_loopback(make: MakeSocket, port: int, handler: Handler, ipv6: bool = True) -> list[Listener]:
    """Raises OSError if the port is taken."""
    listeners: list[Listener] = []
    for family in list(_LOOPBACKS)[: 1 + ipv6]:
        try:
            with contextlib.ExitStack() as on_failure:
                server = on_failure.enter_context(make(family))
                server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                server.bind((_LOOPBACKS[family], port))
                listeners.append(Listener(server, handler))
                on_failure.pop_all()
        except OSError:
            if not listeners:
                raise
    return listeners


def splice(first: socket.socket, second: socket.socket) -> None:
    def pour(source: socket.socket, sink: socket.socket) -> None:
        try:
            while data := source.recv(1 << 18):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)
        except OSError:
            _end(source)
            _end(sink)

    back = in_background(lambda: pour(second, first))
    pour(first, second)
    back.join()


def listening(diagnostics: socket.socket) -> list[tuple[int, int]]:
    """The port and inode of each TCP listener where this netlink socket was made. /proc/net/tcp is far slower."""
    found = []
    diagnostics.settimeout(_SIDE_SECONDS)
    for family in _LOOPBACKS:
        query = struct.pack("=BBxxI48x", family, socket.IPPROTO_TCP, _LISTENING)
        diagnostics.send(struct.pack("=IHH8x", 16 + len(query), _BY_FAMILY, _DUMP) + query)
        replies = b""
        while replies := replies or diagnostics.recv(1 << 16):
            length, kind = struct.unpack_from("=IH", replies)
            if kind != _BY_FAMILY:
                break
            found.append((int.from_bytes(replies[20:22]), struct.unpack_from("=I", replies, 84)[0]))
            replies = replies[max(length + 3 & ~3, 16) :]
    return found


class Loopback:
    """One sandbox's own loopback, reached through sockets that its runner makes."""

    def __init__(self, side: socket.socket, diagnostics: socket.socket) -> None:
        self._side, self._diagnostics = side, diagnostics
        self._lock = threading.Lock()
        self._listeners: dict[int, list[Listener]] = {}
        side.settimeout(_SIDE_SECONDS)

    def _socket(self, family: socket.AddressFamily) -> socket.socket:
        with self._lock:
            self._side.send(bytes([family]))
            descriptors = socket.recv_fds(self._side, 1, 1)[1]
        if not descriptors:
            raise OSError("the sandbox gave no socket")
        os.set_inheritable(descriptors[0], False)
        return socket.socket(fileno=descriptors[0])

    def offer(self, port: int, handler: Handler, ipv6: bool = True) -> None:
        if port not in self._listeners:
            self._listeners[port] = listen_on_loopback(self._socket, port, handler, ipv6)

    def withdraw(self, port: int) -> None:
        for listener in self._listeners.pop(port, ()):
            listener.close(and_connections=False)

    def servers(self) -> set[int]:
        return {port for port, _ in listening(self._diagnostics)} - set(self._listeners)

    def join(self, connection: socket.socket, port: int) -> None:
        for family, address in _LOOPBACKS.items():
            with self._socket(family) as server:
                if server.connect_ex((address, port)) == 0:
                    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    splice(connection, server)
                    return

    def close(self) -> None:
        for listeners in self._listeners.values():
            for listener in listeners:
                listener.close()
        self._side.close()
        self._diagnostics.close()


class PortRouter:
    def __init__(
        self,
        egress: Egress | None,
        proxy_port: int,
        ports: Iterable[int],
        publish: bool,
        reserved: Callable[[], set[int]],
    ) -> None:
        self.proxy_port = proxy_port
        self.reserved = reserved
        """The ports of Herma's own servers. A command that posed as one would be sent its key."""
        self.opened = set(ports) if egress else set()
        self._offered: set[int] = set()
        """Ports that lead to the egress, which asks before it joins them to the host's."""
        self.own_servers: set[object] = set()
        """What commands have listened on, where they share the host's network."""
        self._egress = egress
        self._publish = publish
        self._lock = threading.Lock()
        self._online: dict[Loopback, bool] = {}
        self._published: dict[int, tuple[Loopback, list[Listener]]] = {}

    def handler(self, port: int) -> Handler | None:
        """What serves a port that leads out of the sandbox."""
        if not (egress := self._egress):
            return None
        # A copy, since the egress takes it over and may return before it is done with it.
        if port in self.opened or port in self._offered:
            return lambda connection: egress.forward(connection.dup(), "127.0.0.1", port)
        return (lambda connection: egress.handle(connection.dup())) if port == self.proxy_port else None

    def attach(self, loopback: Loopback, online: bool) -> None:
        with self._lock:
            self._online[loopback] = online
            if online and (proxy := self.handler(self.proxy_port)):
                loopback.offer(self.proxy_port, proxy, ipv6=False)
            self._offer_all()

    def detach(self, loopback: Loopback) -> None:
        with self._lock:
            self._online.pop(loopback, None)
            for port in [port for port, (owner, _) in self._published.items() if owner is loopback]:
                self._unpublish(port)
            loopback.close()

    def open_port(self, port: int) -> None:
        with self._lock:
            self.opened.add(port)
            self._offer_all()

    def hosts_own(self, ports: set[int]) -> set[int]:
        """Those on which a program outside the sandbox is listening."""
        from herma.backends.inside.linux import SOCKET_DIAGNOSTICS

        with socket.socket(*SOCKET_DIAGNOSTICS) as diagnostics, self._lock:
            taken = {port for port, inode in listening(diagnostics) if inode not in self.own_servers}
            return (ports & taken) - set(self._published) - self.opened

    def offer_ports(self, ports: set[int]) -> None:
        """In place of those offered before."""
        with self._lock:
            gone, self._offered = self._offered - ports - self.opened, ports
            for loopback in self._online:
                for port in gone:
                    loopback.withdraw(port)
            self._offer_all()

    def _offer_all(self) -> None:
        for loopback in (loopback for loopback, online in self._online.items() if online):
            routes = {port: self.handler(port) for port in self.opened | self._offered}
            routes |= {port: _joiner(owner, port) for port, (owner, _) in self._published.items() if owner != loopback}
            for port, handler in routes.items():
                # Where a command's own server has the port, commands reach that one.
                with contextlib.suppress(OSError):
                    if handler:
                        loopback.offer(port, handler)

    def refresh(self, busy: Callable[[Loopback], bool]) -> list[str]:
        """Follows the servers that commands have started and stopped. Returns notices."""
        with self._lock:
            servers = {
                port: loopback for loopback in self._online if busy(loopback) for port in sorted(loopback.servers())
            }
            gone = [port for port, (owner, _) in self._published.items() if servers.get(port) is not owner]
            for port in gone:
                self._unpublish(port)
            new = [port for port in servers if port not in self._published][: _MAX_PUBLISHED - len(self._published)]
            notices = [notice for port in new if (notice := self._publish_port(port, servers[port]))]
            if new or gone:
                self._offer_all()
            return notices

    def _publish_port(self, port: int, owner: Loopback) -> str | None:
        self._published[port] = (owner, [])
        # An opened port belongs to a service of the user's, which a command must not pose as while it is down.
        if self._publish and port >= _FIRST_PUBLISHED and port not in self.opened:
            if port in self.reserved():
                return f"A browser cannot reach the sandbox's server on port {port}: it is kept for Herma's own."
            try:
                self._published[port] = (owner, listen_on_loopback(socket.socket, port, _joiner(owner, port)))
            except OSError:
                if port < _FIRST_EPHEMERAL:
                    return f"A browser cannot reach the sandbox's server on port {port}: the host has that port."
        return None

    def _unpublish(self, port: int) -> None:
        for listener in self._published.pop(port)[1]:
            listener.close(and_connections=False)
        for loopback in self._online if port not in self.opened else ():
            loopback.withdraw(port)


def _joiner(owner: Loopback, port: int) -> Handler:
    return lambda connection: owner.join(connection, port)
