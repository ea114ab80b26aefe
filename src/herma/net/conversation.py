"""One client connection to the proxy, from its first byte to its last."""

import re
import select
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import h11

from herma.net import socks
from herma.net.channel import CHUNK_BYTES, Channel, header, seconds_until
from herma.net.exchange import Exchanges, reaching
from herma.net.gate import Gate, Refusal, handshake_deadline
from herma.net.hello import ACCESS_DENIED_ALERT, is_http, is_tls, read_hello
from herma.net.hosts import split_port
from herma.net.relay import IDLE_SECONDS, relay, wait_for
from herma.net.sockets import Sockets
from herma.net.urls import Vetted

KEEP_ALIVE_SECONDS = 120.0
_LINGER_SECONDS = 2.0


class Conversation:
    def __init__(self, gate: Gate, client: socket.socket) -> None:
        self._gate = gate
        self._client = client
        self.sockets = Sockets(client)

    def serve(self) -> None:
        """Speaks SOCKS5 or HTTP, whichever the client does."""
        deadline = handshake_deadline()
        self._client.settimeout(seconds_until(deadline))
        if self._client.recv(1, socket.MSG_PEEK) == socks.VERSION:
            self._serve_socks(deadline)
        else:
            self._serve_http()

    def forward(self, host: str, port: int) -> None:
        """No password was asked for, so no credential is swapped in."""
        with suppress(Refusal):
            vetted = self._gate.admit_destination(host, port)
            self._tunnel(vetted, self._dial(vetted), may_swap=False)

    def _serve_socks(self, deadline: float) -> None:
        host, port = socks.read_request(self._client, self._gate.accepts, deadline)
        try:
            vetted = self._gate.admit_destination(host, port)
            server = self._dial(vetted)
        except Refusal as refusal:
            socks.reply(self._client, socks.NOT_ALLOWED if refusal.status == 403 else socks.UNREACHABLE)
        else:
            socks.reply(self._client, socks.SUCCEEDED)
            self._tunnel(vetted, server)

    def _serve_http(self) -> None:
        client = Channel(self._client, is_server=True)
        client.may_become_tunnel = True
        exchanges = Exchanges(self._gate, self.sockets)
        with _answering_refusals(client):
            for request in _requests(client):
                self._gate.check_login(header(request.headers, b"proxy-authorization"))
                if request.method == b"CONNECT":
                    self._connect(client, request)
                    return
                url = re.fullmatch(rb"([A-Za-z][\w+.-]*://[^/?#]*)/?([^#]*).*", request.target)
                if url is None:
                    raise Refusal(400, "This is a proxy: send it a whole URL, or CONNECT.")
                vetted = self._gate.admit_url(request.target.decode())
                if not exchanges.carry(client, request, vetted, b"/" + url[2], vetted.scheme):
                    return

    def _connect(self, client: Channel, request: h11.Request) -> None:
        try:
            host, port = split_port(request.target.decode())
        except ValueError:
            port = None
        has_length = header(request.headers, b"content-length").strip(b"0")
        if port is None or has_length or header(request.headers, b"transfer-encoding"):
            raise Refusal(400, "CONNECT takes host:port, and no body.")
        vetted = self._gate.admit_destination(host, port)
        server = self._dial(vetted)
        client.receive()  # The end of the request.
        client.send(h11.Response(status_code=200, reason=b"Connection established", headers=[]))
        self._tunnel(vetted, server)

    def _dial(self, vetted: Vetted) -> socket.socket:
        with reaching(vetted):
            return self.sockets.hold(self._gate.policy.dialer.connect(vetted, handshake_deadline()))

    def _tunnel(self, vetted: Vetted, server: socket.socket, may_swap: bool = True) -> None:
        is_bound = self._gate.credentials.is_bound(vetted.host, vetted.port)
        filters_names = self._gate.policy.filters_names
        opening = self._opening(server) if is_bound or filters_names else b""
        if is_tls(opening, vetted.port) and is_bound and may_swap:
            self._serve_inside(self._terminate(vetted.host), vetted, server, "https")
        elif is_tls(opening, vetted.port) and filters_names:
            self._relay_tls(vetted, server)
        elif is_http(opening) and (may_swap or not is_bound):
            self._serve_inside(self._client, vetted, server, "http")
        else:
            relay(self._client, server)

    def _opening(self, server: socket.socket) -> bytes:
        """The client's first bytes, left unread. None come if the server speaks first, as for ssh or MySQL."""
        waits = [(self._client.fileno(), select.POLLIN), (server.fileno(), select.POLLIN)]
        if self._client.fileno() not in wait_for(waits, IDLE_SECONDS):
            return b""
        return self._client.recv(16384, socket.MSG_PEEK)

    def _relay_tls(self, vetted: Vetted, server: socket.socket) -> None:
        try:
            hello, name = read_hello(self._client, handshake_deadline())
            if name is not None:
                self._gate.admit_claim(name, vetted)
        except (Refusal, ConnectionError):
            self._client.sendall(ACCESS_DENIED_ALERT)
        else:
            relay(self._client, server, to_server=hello)

    def _terminate(self, host: str) -> socket.socket:
        context = self._gate.credentials.server_context(host)
        secured = self.sockets.hold(context.wrap_socket(self._client, server_side=True, do_handshake_on_connect=False))
        secured.settimeout(seconds_until(handshake_deadline()))
        secured.do_handshake()
        return secured

    def _serve_inside(self, stream: socket.socket, vetted: Vetted, server: socket.socket, scheme: str) -> None:
        client = Channel(stream, is_server=True)
        exchanges = Exchanges(self._gate, self.sockets, server)
        with _answering_refusals(client):
            for request in _requests(client):
                # A whole URL as the target would overrule the Host header at the server.
                if request.method == b"CONNECT" or not (request.target.startswith(b"/") or request.target == b"*"):
                    raise Refusal(400, "Inside a tunnel, a request names a path only.")
                if not exchanges.carry(client, request, vetted, request.target, scheme):
                    return


def _requests(client: Channel) -> Iterator[h11.Request]:
    client.deadline = handshake_deadline()
    while isinstance(request := client.receive(), h11.Request):
        client.deadline = None
        yield request
        client.deadline = time.monotonic() + KEEP_ALIVE_SECONDS


@contextmanager
def _answering_refusals(client: Channel) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        refuse(client, refusal)
    except h11.RemoteProtocolError as error:
        refuse(client, Refusal(error.error_status_hint, "The request is not valid HTTP, or its headers are too large."))
    if client.http.their_state in (h11.SEND_BODY, h11.ERROR):
        _linger(client.socket)


def refuse(client: Channel, refusal: Refusal) -> None:
    """Once a response has begun, only the cut connection can tell the client."""
    if client.http.our_state not in (h11.IDLE, h11.SEND_RESPONSE):
        return
    text = f"Herma: {refusal}\n".encode()
    headers = [
        ("Content-Type", "text/plain; charset=utf-8"),
        ("Content-Length", str(len(text))),
        ("Connection", "close"),
    ]
    if refusal.status == 407:
        headers.append(("Proxy-Authenticate", 'Basic realm="Herma"'))
    # Clients hide the body of a failed CONNECT, but many show the reason phrase.
    reason = re.sub(rb"[^ -~]", b"?", text.strip())[:400]
    client.send(h11.Response(status_code=refusal.status, reason=reason, headers=headers))
    with suppress(h11.LocalProtocolError):  # The answer to HEAD has no body.
        client.send(h11.Data(text))
        client.send(h11.EndOfMessage())


def _linger(sock: socket.socket) -> None:
    """Closing on unread input resets the connection, and the client would lose the answer."""
    deadline = time.monotonic() + _LINGER_SECONDS
    sock.shutdown(socket.SHUT_WR)
    while True:
        sock.settimeout(seconds_until(deadline))
        if not sock.recv(CHUNK_BYTES):
            return
