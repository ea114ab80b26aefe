"""The `terminal` tool."""

from typing import Annotated

from msgspec import Meta, Struct

from herma.agent.tool import Toolset, typed_tool
from herma.guard.api import Guard
from herma.model import HermaError

_LONGEST_SECONDS = 1800


class _Arguments(Struct):
    command: Annotated[str, Meta(min_length=1)]
    timeout: Annotated[float, Meta(ge=0, description="Seconds, for a command that needs longer than usual.")] = 0


def run_command(guard: Guard, command: str, timeout: float = 0) -> str:
    longest = max(_LONGEST_SECONDS, guard.config.settings.terminal.timeout)
    result = guard.run(command, timeout=min(timeout, longest) or None)
    if not result.ran:
        raise HermaError(result.output)
    output = result.output.rstrip("\n")
    if result.web_source:
        output = guard.admit(output, result.web_source)
    return f"{output}\n[exit code {result.exit_code}]".lstrip("\n") if result.exit_code else output


def open_toolset(guard: Guard) -> Toolset:
    description = "Run a bash command, with no terminal and no input. The directory and exports carry over."
    return Toolset(
        typed_tool("terminal", description, _Arguments, lambda given: run_command(guard, given.command, given.timeout))
    )
