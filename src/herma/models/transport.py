"""Posts to a model's endpoint: it dials only vetted addresses, follows no redirect and keeps no cookie."""

import select
import socket
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

import httpcore2
import httpx2
import msgspec
from msgspec import Struct

from herma.config.loading import Config
from herma.config.schema import Settings
from herma.config.schema.network import Network
from herma.model import HermaError
from herma.models.messages import Request
from herma.models.stopping import Stop
from herma.net.dialer import Dialer, describe
from herma.net.urls import UrlPolicy

_CONNECT_SECONDS = 10
_IDLE_CONNECTIONS = 32
_IDLE_SECONDS = 30
_ROUTING_VARIABLES = ("HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR")
_HEADERS = {"content-type": "application/json", "accept": "application/json", "user-agent": "herma"}


class _Call(Struct, frozen=True):
    stop: Stop
    before_read: Callable[[], object]


_CALL: ContextVar[_Call] = ContextVar("call")
"""Connections are shared, so each read learns here whose call it serves."""


class _Route(Struct, frozen=True):
    """All that a connection depends on. Sessions with the same route share their connections."""

    environ: tuple[tuple[str, str], ...]
    proxy_resolves_names: bool

    @classmethod
    def to(cls, url: str, config: Config) -> "_Route":
        variables = {**config.environ, **config.dotenv}
        # Plain HTTP never goes by a proxy, which would read the key.
        names = _ROUTING_VARIABLES if url.startswith("https:") else ()
        environ = tuple((name, variables[name]) for name in names if name in variables)
        return cls(environ, config.settings.network.proxy_resolves_names)


@contextmanager
def post(config: Config, request: Request, stop: Stop, before_read: Callable[[], object]) -> Iterator[httpx2.Response]:
    """Gives the answer once its headers have come."""
    timeouts = {"timeout": httpx2.Timeout(config.settings.model.timeout).as_dict()}
    content, headers = msgspec.json.encode(request.body), _HEADERS | request.headers
    sent = httpx2.Request("POST", request.url, headers=headers, content=content, extensions=timeouts)
    token = _CALL.set(_Call(stop, before_read))
    try:
        with closing(_transport(_Route.to(request.url, config)).handle_request(sent)) as response:
            response.request = sent
            yield response
    finally:
        _CALL.reset(token)


@lru_cache(maxsize=16)
def _transport(route: _Route) -> "_Transport":
    return _Transport(route)


class _Transport(httpx2.HTTPTransport):
    def __init__(self, route: _Route) -> None:
        # httpx has no option for a network backend, so this replaces its constructor, which only makes the pool.
        self._pool = httpcore2.ConnectionPool(
            ssl_context=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),  # unused: the dialer has its own
            max_connections=None,
            max_keepalive_connections=_IDLE_CONNECTIONS,
            keepalive_expiry=_IDLE_SECONDS,
            network_backend=_VettedNetwork(route),
        )


class _VettedNetwork(httpcore2.NetworkBackend):
    def __init__(self, route: _Route) -> None:
        settings = Settings(network=Network(proxy_resolves_names=route.proxy_resolves_names))
        self._policy = UrlPolicy(Config(settings, "/", "/", "/", "", "/", dict(route.environ), {}))

    def connect_tcp(
        self, host: str, port: int, timeout: float | None = None, local_address: Any = None, socket_options: Any = None
    ) -> httpcore2.NetworkStream:
        seconds = _CALL.get().stop.within(_CONNECT_SECONDS)
        deadline = time.monotonic() + seconds
        vetted = self._policy.check_destination(host, port, own_call=True, timeout=seconds)
        if not vetted.allowed:
            finding = vetted.decision.findings[0]
            fix = self._policy.narrow_fix(finding)
            raise HermaError(f"Cannot use the model endpoint: {finding.detail} {finding.reason} {fix or ''}".strip())
        with _as(httpcore2.ConnectError):
            return _Stream(self._policy.dialer.connect(vetted, deadline), self._policy.dialer)


class _Stream(httpcore2.NetworkStream):
    def __init__(self, sock: socket.socket, dialer: Dialer) -> None:
        self._socket = sock
        self._dialer = dialer

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        _CALL.get().before_read()
        with _as(httpcore2.ReadError, httpcore2.ReadTimeout), self._waiting(timeout):
            return self._socket.recv(max_bytes)

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        with _as(httpcore2.WriteError, httpcore2.WriteTimeout), self._waiting(timeout):
            self._socket.sendall(buffer)

    def close(self) -> None:
        self._socket.close()

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore2.NetworkStream:
        deadline = time.monotonic() + _CALL.get().stop.within(_CONNECT_SECONDS)
        with _as(httpcore2.ConnectError):
            return _Stream(self._dialer.secure(self._socket, server_hostname or "", deadline), self._dialer)

    def get_extra_info(self, info: str) -> Any:
        if info != "is_readable":
            return None
        if self._socket.fileno() < 0:
            return True
        poll = select.poll()
        poll.register(self._socket, select.POLLIN)
        return bool(poll.poll(0))

    def _waiting(self, timeout: float | None) -> Any:
        return _CALL.get().stop.waiting_on(self._socket, timeout or _CONNECT_SECONDS)


@contextmanager
def _as(failure: type[Exception], timeout: type[Exception] | None = None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise (timeout if timeout and isinstance(error, TimeoutError) else failure)(describe(error)) from None
