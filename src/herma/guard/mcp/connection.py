"""A synchronous connection to one MCP server, on the official SDK. Importing this module is slow."""

import logging
import os
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, suppress
from typing import IO, Any, TypeVar

import anyio
import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError

from herma.guard.gate import Gate, Interrupted
from herma.guard.mcp.pins import Definition
from herma.net.urls import Vetted

T = TypeVar("T")
Transport = AbstractAsyncContextManager[Any]
# The SDK gives this shell a process group of its own. Whatever the server leaves in it ends with the server.
_SUPERVISOR = 'unset LOGNAME; "$@"; kill -s KILL -- -$$'
_MOST_PAGES = 100


class ServerError(Exception):
    """The message may hold the server's own words, which have not been filtered."""


class Disconnected(ServerError):
    """The connection is of no more use."""


class Connection:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        # Unhandled, the SDK's records would be printed with the server's text in them.
        for name in ("mcp", "client"):
            if not (logger := logging.getLogger(name)).handlers:
                logger.addHandler(logging.NullHandler())
        self._stack = ExitStack()
        self._errors: IO[str] = self._stack.enter_context(tempfile.TemporaryFile("a+"))  # noqa: SIM115
        self._portal = self._stack.enter_context(start_blocking_portal())
        self._client: Client | None = None

    def start(self, argv: Sequence[str], environ: Mapping[str, str], cwd: str, timeout: float) -> None:
        server = StdioServerParameters(
            command="/bin/sh", args=["-c", _SUPERVISOR, "sh", *argv], env=dict(environ), cwd=cwd
        )
        self._open(stdio_client(server, self._errors), timeout)  # type: ignore[arg-type]

    def start_confined(self, argv: Sequence[str], environ: Mapping[str, str], cwd: str, timeout: float) -> None:
        from herma.guard.mcp.confined import confined_client

        self._open(confined_client(self._gate, argv, environ, cwd, self._errors), timeout)

    def dial(self, endpoint: Vetted, headers: Mapping[str, str], proxy: httpx2.Proxy | None, timeout: float) -> None:
        self._open(_over_http(endpoint, headers, proxy), timeout)

    def list_tools(self, timeout: float) -> list[Definition]:
        async def pages(client: Client) -> list[Definition]:
            tools: list[Definition] = []
            cursor = None
            for _ in range(_MOST_PAGES):
                page = await client.list_tools(cursor=cursor)
                tools += [_plain(tool) for tool in page.tools]
                if not (cursor := page.next_cursor):
                    return tools
            raise ServerError("its list of tools does not end")

        try:
            return self._request(pages, timeout)
        except ServerError as error:
            # Such as a session that has expired: the next use starts afresh.
            raise Disconnected(str(error)) from None

    def call_tool(self, name: str, arguments: dict[str, Any], timeout: float) -> dict[str, Any]:
        return _plain(self._request(lambda client: client.call_tool(name, arguments), timeout))

    def send(self, kind: str, method: str, arguments: dict[str, Any], timeout: float) -> dict[str, Any]:
        """A request about `resources` or `prompts`. Empty if the server has none."""
        if self._client and getattr(self._client.server_capabilities, kind) is None:
            return {}
        return _plain(self._request(lambda client: getattr(client, method)(**arguments), timeout))

    def close(self) -> None:
        self._client = None
        with suppress(Exception):
            self._stack.close()

    def _open(self, transport: Transport, timeout: float) -> None:
        @asynccontextmanager
        async def connected() -> AsyncIterator[Client]:
            with anyio.fail_after(timeout) as limit:
                async with Client(transport, cache=None, validate_tool_results=False) as client:
                    limit.deadline = float("inf")
                    yield client

        session = self._portal.wrap_async_context_manager(connected())
        with ThreadPoolExecutor(1) as thread:
            try:
                self._client = self._gate.result_of(lambda: thread.submit(self._stack.enter_context, session))
            except (Interrupted, KeyboardInterrupt):
                self._portal.call(self._portal.stop, True)  # which cancels the start, and so ends the server
                raise
            except Exception as error:
                raise Disconnected(str(self._explained(error, timeout))) from None

    def _request(self, send: Callable[[Client], Awaitable[T]], timeout: float) -> T:
        async def in_time(client: Client) -> T:
            with anyio.fail_after(timeout):
                return await send(client)

        if (client := self._client) is None:
            raise Disconnected("it is not connected")
        try:
            return self._gate.result_of(lambda: self._portal.start_task_soon(in_time, client))
        except Interrupted:
            raise
        except Exception as error:
            raise self._explained(error, timeout) from None

    def _explained(self, error: BaseException, timeout: float) -> ServerError:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            return Disconnected(f"it did not answer within {timeout:g} s")
        if isinstance(error.__cause__, httpx2.RequestError):
            return Disconnected(f"it cannot be reached ({str(error.__cause__) or type(error.__cause__).__name__})")
        if isinstance(error, ConnectionClosedError | anyio.ClosedResourceError | anyio.BrokenResourceError):
            return Disconnected("it has stopped" + self._last_words())
        if isinstance(error, MCPError):
            return ServerError(error.message)
        return Disconnected(str(error) or type(error).__name__)

    def _last_words(self) -> str:
        descriptor = self._errors.fileno()
        start = max(os.fstat(descriptor).st_size - 8000, 0)
        # A line that is cut could start with the end of a secret.
        lines = os.pread(descriptor, 8000, start).decode(errors="replace").strip().splitlines()[bool(start) :]
        return f" ({lines[-1].strip()})" if lines else ""


class _Pinned(httpx2.AsyncHTTPTransport):
    """Connects only to the addresses that were vetted."""

    def __init__(self, endpoint: Vetted) -> None:
        super().__init__()
        self._endpoint = endpoint

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        failure = httpx2.ConnectError("it has no address")
        for address in self._endpoint.addresses:
            pinned = httpx2.Request(
                request.method,
                request.url.copy_with(host=address),
                headers=request.headers,
                stream=request.stream,
                extensions={**request.extensions, "sni_hostname": self._endpoint.host},
            )
            try:
                return await super().handle_async_request(pinned)
            except httpx2.ConnectError as error:
                failure = error
        raise failure


@asynccontextmanager
async def _over_http(endpoint: Vetted, headers: Mapping[str, str], proxy: httpx2.Proxy | None) -> AsyncIterator[Any]:
    """The SDK follows no redirect to another origin, so the headers reach this endpoint only."""
    transport = httpx2.AsyncHTTPTransport(proxy=proxy) if proxy else _Pinned(endpoint)
    timeout = httpx2.Timeout(10, read=None)
    async with (
        httpx2.AsyncClient(transport=transport, headers=headers, timeout=timeout, trust_env=False) as http,
        streamable_http_client(endpoint.url, http_client=http, keep_open_on_network_error=True) as streams,
    ):
        yield streams


def _plain(model: Any) -> dict[str, Any]:
    return dict(model.model_dump(mode="json", by_alias=True, exclude_none=True))
