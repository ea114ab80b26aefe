"""A session's tools: opens the profile's toolsets, and turns a model's call into a result that it may read."""

from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.util import find_spec
from typing import Any, get_args

import msgspec

from herma.agent.tool import Tool, Toolset
from herma.agent.trimming import shortened
from herma.config.loading import Config
from herma.config.schema.agent import ToolsetName
from herma.guard.api import Guard
from herma.guard.guardrails import Guardrails
from herma.model import HermaError
from herma.models.messages import ToolCall

LONGEST_RESULT = 60_000
_DEEPEST_ARGUMENTS = 50


def enabled_toolsets(config: Config) -> Iterator[str]:
    chosen = config.settings.agent.toolsets
    for name in get_args(ToolsetName) if chosen is None else dict.fromkeys(chosen):
        if name == "mcp" and not config.settings.mcp_servers:
            continue
        if name != "browser" or chosen is not None or find_spec("playwright"):
            yield name


def arguments_of(call: ToolCall) -> dict[str, Any]:
    try:
        arguments = msgspec.json.decode(call.arguments.strip() or "{}", type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise HermaError(f"The arguments are not a JSON object ({error}). Nothing was done.") from None
    level: list[Any] = [arguments]
    for _ in range(_DEEPEST_ARGUMENTS):
        holders = [each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)]
        if not (level := [value for holder in holders for value in holder]):
            return arguments
    raise HermaError(f"The arguments are nested more than {_DEEPEST_ARGUMENTS} deep. Nothing was done.")


class Toolbox:
    def __init__(self, guard: Guard, guardrails: Guardrails, on_notice: Callable[[str], object]) -> None:
        self._guard = guard
        self._guardrails = guardrails
        self._on_notice = on_notice
        self._toolsets: list[Toolset] = []
        self._hooks = None
        if guard.config.settings.hooks:
            from herma.guard.shell_hooks import ShellHooks

            self._hooks = ShellHooks(guard.gate)
        self._fire("on_session_start")
        for name in enabled_toolsets(guard.config):
            try:
                self._toolsets.append(import_module(f"herma.agent.toolsets.{name}").open_toolset(guard))
            except HermaError as error:
                on_notice(f"The {name} tools are off: {error}")

    def tools(self) -> dict[str, Tool]:
        """The first of a name wins, so that no server's tool can stand in for a built-in one."""
        tools: dict[str, Tool] = {}
        for toolset in self._toolsets:
            for tool in toolset.tools():
                tools.setdefault(tool.name, tool)
        return tools

    def prompts(self) -> list[str]:
        return [toolset.prompt() for toolset in self._toolsets]

    def run(self, call: ToolCall, check: Callable[[], object] = lambda: None) -> tuple[str, bool]:
        """The result, and whether the call failed. Nothing that a tool raises ends the conversation.

        `check` raises if the call is no longer wanted, which may come about while a hook runs.
        """
        try:
            text, has_failed = self._run(call, check), False
        except (HermaError, OSError) as error:
            text, has_failed = str(error), True
        except Exception as error:
            text, has_failed = f"The tool failed: {error!r}", True
        return shortened(self._guardrails.clean(text), LONGEST_RESULT) or "(no output)", has_failed

    def close(self) -> None:
        for toolset in self._toolsets:
            try:
                toolset.close()
            except Exception as error:
                self._on_notice(f"Some tools did not close cleanly: {error}")
        self._fire("on_session_end")

    def _run(self, call: ToolCall, check: Callable[[], object]) -> str:
        tools = self.tools()
        if call.name not in tools:
            raise HermaError(f"There is no tool {call.name[:80]!r}. There are: {', '.join(tools) or 'none'}.")
        arguments = arguments_of(call)
        if reason := self._fire("pre_tool_call", tool_name=call.name, tool_input=arguments):
            raise HermaError(f"Refused by a hook: {reason}")
        check()
        try:
            result = tools[call.name].call(arguments)
        except HermaError as error:
            self._fire("post_tool_call", tool_name=call.name, tool_input=arguments, result=str(error))
            raise
        self._fire("post_tool_call", tool_name=call.name, tool_input=arguments, result=result)
        return result

    def _fire(self, event: str, **payload: object) -> str | None:
        return self._hooks.fire(event, payload) if self._hooks else None
