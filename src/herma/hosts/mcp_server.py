"""The agent's shell, file and fetch tools, for any MCP client."""

import json
from contextlib import closing
from typing import Any

import mcp_types as types
from msgspec.structs import replace

from herma.agent.toolbox import Toolbox, enabled_toolsets
from herma.config.home import local_user
from herma.config.keys import with_setting
from herma.config.loading import Config
from herma.guard.api import Guard, print_notice
from herma.guard.guardrails import Guardrails
from herma.hosts.mcp_asking import Asking, Context, serve_stdio, text_result
from herma.model import Caller, HermaError
from herma.models.messages import ToolCall

_TOOLSETS = ("terminal", "files", "web")
_READ_ONLY = ("read_file", "search_files")


def serve_tools(config: Config) -> None:
    toolsets = tuple(name for name in enabled_toolsets(config) if name in _TOOLSETS)
    config = replace(config, settings=with_setting(config.settings, "agent.toolsets", toolsets))
    with (
        Guard(config, caller=Caller(local_user(), "mcp")) as guard,
        closing(Toolbox(guard, Guardrails(guard.gate), print_notice)) as toolbox,
    ):
        asking = Asking(guard)

        async def list_tools(ctx: Context, params: object) -> types.ListToolsResult:
            return types.ListToolsResult(
                tools=[
                    types.Tool(
                        name=name,
                        description=tool.description,
                        input_schema=dict(tool.parameters),
                        annotations=types.ToolAnnotations(read_only_hint=name in _READ_ONLY),
                    )
                    for name, tool in toolbox.tools().items()
                ]
            )

        async def call_tool(ctx: Context, params: types.CallToolRequestParams) -> Any:
            call = ToolCall("", params.name, json.dumps(params.arguments or {}))
            try:
                return await asking.run(ctx, params, lambda: text_result(*toolbox.run(call)))
            except HermaError as error:
                return text_result(str(error), True)

        serve_stdio("herma", on_list_tools=list_tools, on_call_tool=call_tool)
