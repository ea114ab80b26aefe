"""The tools of the configured MCP servers."""

import re
import zlib
from contextlib import ExitStack
from functools import cache, partial

from herma.agent.tool import Tool, Toolset, spelled_out
from herma.guard.api import Guard
from herma.guard.mcp.server import Server

_LONGEST_NAME = 64


def open_toolset(guard: Guard) -> Toolset:
    servers = [Server(guard, name, each) for name, each in guard.config.settings.mcp_servers.items() if each.enabled]
    opened = ExitStack()
    for server in servers:
        opened.callback(server.close)
    return Toolset(listing=cache(lambda: _tools(servers)), close=opened.close)


def _tools(servers: list[Server]) -> list[Tool]:
    tools: dict[str, Tool] = {}
    for server in servers:
        for tool in server.tools():
            names = (server.name, tool["name"])
            alias = re.sub(r"[^A-Za-z0-9_-]", "_", "_".join(("mcp", *names)))
            if len(alias) > _LONGEST_NAME or alias in tools:
                alias = f"{alias[: _LONGEST_NAME - 9]}_{zlib.crc32(ascii(names).encode()):08x}"
            call = partial(server.call, tool["name"])
            tools[alias] = Tool(alias, tool.get("description", ""), spelled_out(tool["inputSchema"]), call)
    return list(tools.values())
