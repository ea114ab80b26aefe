"""Stands between an MCP client and one server."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import mcp_types as types
from mcp import MCPError
from msgspec.structs import replace

from herma.config.loading import Config
from herma.config.schema.extensions import McpServer
from herma.guard.api import Guard
from herma.guard.hosted.agents import without_runner
from herma.guard.mcp.pins import fingerprint
from herma.guard.mcp.relayed import RelayedServer
from herma.hosts.mcp_asking import Asking, Context, serve_stdio, text_result
from herma.model import HermaError

_Handler = Callable[[Context, Any], Awaitable[Any]]


def server_for(config: Config, name: str | None, argv: Sequence[str]) -> tuple[str, McpServer]:
    """A command line that is in `mcp_servers` gets that entry's policy. Any other gets a name of its own."""
    servers = config.settings.mcp_servers
    name = name or next((key for key, each in servers.items() if [each.command, *each.args] == list(argv)), None)
    if name is None and argv:
        # A person who is asked would learn nothing from "npx".
        word = next((word for word in without_runner(argv)[:1] if re.fullmatch(r"[\w.@/-]+", word)), argv[0])
        label = re.sub(r"[^\w.-]", "_", os.path.basename(word))
        return f"{label}-{fingerprint(list(argv))[:12]}", McpServer(command=argv[0], args=tuple(argv[1:]), cwd=".")
    if name is None:
        raise HermaError("Give the server's command after `--`, or --name for one in mcp_servers.")
    if name not in servers:
        raise HermaError(f"mcp_servers has no {name!r}. It has: {', '.join(servers) or 'none'}.")
    if not (settings := servers[name]).enabled:
        raise HermaError(f"mcp_servers.{name}.enabled is false.")
    if argv:
        settings = replace(settings, command=argv[0], args=tuple(argv[1:]), url="", cwd=settings.cwd or ".")
    return name, settings


def serve_proxy(guard: Guard, server: RelayedServer) -> None:
    asking = Asking(guard)

    def handler(shape: Any, work: Callable[[Any], dict[str, Any]]) -> _Handler:
        def checked(params: Any) -> Any:
            try:
                return shape.model_validate(work(params))
            except ValueError:
                # The library's message would quote the server.
                raise HermaError(f"The answer of {server.name} is not valid once it is filtered.") from None

        async def handle(ctx: Context, params: Any) -> Any:
            try:
                if isinstance(params, types.InputResponseRequestParams):
                    return await asking.run(ctx, params, lambda: checked(params))
                return await asyncio.to_thread(checked, params)
            except HermaError as error:
                if shape is types.CallToolResult:
                    return text_result(guard.redact(str(error)), True)
                raise MCPError(types.INTERNAL_ERROR, guard.redact(str(error))) from None

        return handle

    def listing(shape: Any, method: str, field: str) -> _Handler:
        return handler(shape, lambda params: server.listing(method, field, params and params.cursor))

    serve_stdio(
        server.name,
        on_list_tools=handler(types.ListToolsResult, lambda _: {"tools": server.list_tools()}),
        on_call_tool=handler(types.CallToolResult, lambda given: server.call_tool(given.name, given.arguments or {})),
        on_list_resources=listing(types.ListResourcesResult, "list_resources", "resources"),
        on_list_resource_templates=listing(
            types.ListResourceTemplatesResult, "list_resource_templates", "resourceTemplates"
        ),
        on_read_resource=handler(types.ReadResourceResult, lambda given: server.read_resource(given.uri)),
        on_list_prompts=listing(types.ListPromptsResult, "list_prompts", "prompts"),
        on_get_prompt=handler(
            types.GetPromptResult, lambda given: server.get_prompt(given.name, given.arguments or {})
        ),
    )
