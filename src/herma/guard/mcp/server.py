"""One MCP server behind its policy. It is started when it is first needed, and again after it has died."""

import json
import os
from collections.abc import Callable, Mapping
from threading import RLock
from typing import TYPE_CHECKING, Any, TypeVar

from herma.config.home import expand_home
from herma.config.schema.extensions import McpServer
from herma.guard.gate import Interrupted
from herma.guard.mcp.pins import Definition
from herma.guard.mcp.policy import Review, ServerPolicy
from herma.model import HermaError, Verdict

if TYPE_CHECKING:
    from herma.guard.api import Guard
    from herma.guard.mcp.connection import Connection

T = TypeVar("T")


class Server:
    def __init__(self, guard: "Guard", name: str, settings: McpServer) -> None:
        self.name = name
        self.policy = ServerPolicy(guard, name, settings)
        self._guard = guard
        self._settings = settings
        self._lock = RLock()
        self._connection: Connection | None = None
        self._has_failed = False

    def tools(self) -> list[Definition]:
        """The approved tools. Only a server that was never seen is started; a failure is told to the operator."""
        try:
            if (tools := self.policy.offered()) is None and not self._has_failed:
                self.review()
                tools = self.policy.offered()
        except Interrupted:
            raise
        except HermaError as error:
            self._has_failed = True
            self._guard.gate.session.notify(str(error))
            return []
        return tools or []

    def review(self, for_tool: str | None = None) -> list[Review]:
        """Asks the server for its tools."""
        timeout = self._settings.connect_timeout
        return self.policy.review(self._use(lambda connection: connection.list_tools(timeout), for_tool))

    def call(self, tool: str, arguments: dict[str, Any]) -> str:
        """The result as text for a model."""
        result = self.call_unfiltered(tool, arguments)
        text = self.policy.admit(_as_text(result), tool)
        return f"The tool reported an error:\n{text}" if result.get("isError") else text

    def call_unfiltered(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """The protocol's own result, whose text must pass `policy.admit` before a model sees it."""
        with self._lock:
            if self.policy.verdict(tool) is not Verdict.DENY:
                self.review(tool)
            with self.policy.calling(tool, arguments):
                return self._use(lambda connection: connection.call_tool(tool, arguments, self._settings.timeout), tool)

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def _use(self, request: "Callable[[Connection], T]", tool: str | None = None) -> T:
        """`tool` is the one whose call this serves."""
        from herma.guard.mcp.connection import Connection, Disconnected, ServerError

        with self._lock:
            try:
                if self._connection is None:
                    self._connection = Connection(self._guard.gate)
                    try:
                        self._connect(self._connection)
                    except BaseException:
                        self.close()
                        raise
                return request(self._connection)
            except ServerError as error:
                if tool is not None and not isinstance(error, Disconnected):
                    raise HermaError(f"The tool failed:\n{self.policy.admit(str(error), tool)}") from None
                self.close()
                if tool is not None:
                    # A model will read this, and it may hold the server's own words.
                    self._guard.gate.session.taint.mark(f"MCP {self.name}")
                line = " ".join(self._guard.scan(self._guard.redact(str(error))).text.split())[:300]
                raise HermaError(f"The MCP server {self.name} failed: {line}") from None

    def _connect(self, connection: "Connection") -> None:
        settings, config = self._settings, self._guard.config
        if bool(settings.command) == bool(settings.url):
            raise HermaError(f"The MCP server {self.name} needs either a command or a url, and not both.")
        if settings.url:
            return self._dial(connection)
        words = (settings.command, *settings.args)
        argv = [expand_home(self.policy.expanded(word), config.user_home) for word in words]
        # In the workspace, `python -m` and `npx` would load code that the agent wrote.
        cwd = expand_home(settings.cwd or ("." if settings.sandbox else "~"), config.user_home)
        if not os.path.isdir(cwd := os.path.join(config.workspace, cwd)):
            raise HermaError(f"The MCP server {self.name} cannot start: {cwd} is not a folder.")
        environ = self.policy.environment()
        if settings.sandbox:
            return connection.start_confined(argv, environ, cwd, settings.connect_timeout)
        return connection.start(argv, environ, cwd, settings.connect_timeout)

    def _dial(self, connection: "Connection") -> None:
        import httpx2

        from herma.net.hosts import join_port
        from herma.net.upstream import upstream_for

        config = self._guard.config
        if self._settings.sandbox:
            raise HermaError(f"The MCP server {self.name} has a url, so it cannot be run in the sandbox.")
        endpoint = self._guard.gate.session.urls.check_url(self.policy.expanded(self._settings.url), own_call=True)
        if not endpoint.allowed:
            why = self._guard.redact(endpoint.decision.findings[0].detail)
            raise HermaError(f"The MCP server {self.name} cannot be reached. {why}")
        environ = {**config.environ, **config.dotenv}
        via = upstream_for(environ, endpoint.scheme, endpoint.host, endpoint.port, endpoint.addresses)
        proxy = httpx2.Proxy(f"http://{join_port(via.host, via.port)}", headers=via.headers) if via else None
        connection.dial(endpoint, self.policy.headers(), proxy, self._settings.connect_timeout)


def _as_text(result: Mapping[str, Any]) -> str:
    parts = [
        block.get("text")
        or block.get("resource", {}).get("text")
        or block.get("uri")
        or ("" if block["type"] == "text" else f"[{block['type']} left out]")
        for block in result.get("content", ())
    ]
    if not parts and "structuredContent" in result:
        return json.dumps(result["structuredContent"], ensure_ascii=False, indent=1)
    return "\n".join(parts)
