"""The tools of the configured MCP servers."""

import re
import zlib
from collections.abc import Sequence
from functools import partial

from herma.agent.tool import Tool, Toolset, spelled_out
from herma.guard.api import Guard
from herma.guard.building import built_once
from herma.guard.mcp.server import Server

_LONGEST_NAME = 64


class McpTools(Toolset):
    def __init__(self, guard: Guard) -> None:
        super().__init__(close=self._close_servers)
        configured = guard.config.settings.mcp_servers
        self._servers = [Server(guard, name, settings) for name, settings in configured.items() if settings.enabled]

    @built_once
    def _listed(self) -> list[Tool]:
        tools: dict[str, Tool] = {}
        for server in self._servers:
            for tool in server.tools():
                names = (server.name, tool["name"])
                alias = re.sub(r"[^A-Za-z0-9_-]", "_", "_".join(("mcp", *names)))
                if len(alias) > _LONGEST_NAME or alias in tools:
                    alias = f"{alias[: _LONGEST_NAME - 9]}_{zlib.crc32(ascii(names).encode()):08x}"
                call = partial(server.call, tool["name"])
                tools[alias] = Tool(alias, tool.get("description", ""), spelled_out(tool["inputSchema"]), call)
        return list(tools.values())

    def tools(self) -> Sequence[Tool]:
        return self._listed

    def _close_servers(self) -> None:
        for server in self._servers:
            server.close()


def open_toolset(guard: Guard) -> Toolset:
    return McpTools(guard)
