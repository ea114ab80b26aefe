"""The `execute_code` tool. A program becomes a command, so it is judged and confined as one."""

from typing import Annotated

from msgspec import Meta, Struct

from herma.agent.tool import Toolset, typed_tool
from herma.agent.toolsets.terminal import run_command
from herma.guard.api import Guard


class _Arguments(Struct):
    code: Annotated[str, Meta(min_length=1)]


def as_command(code: str) -> str:
    """The same code always gives the same command, so that a grant for it holds."""
    end, number = "PYTHON", 0
    lines = set(code.splitlines())
    while end in lines:
        number += 1
        end = f"PYTHON{number}"
    return f"python3 - <<'{end}'\n{code.rstrip()}\n{end}"


def open_toolset(guard: Guard) -> Toolset:
    description = "Run a Python program where the terminal runs, and get what it prints."
    return Toolset(
        typed_tool("execute_code", description, _Arguments, lambda given: run_command(guard, as_command(given.code)))
    )
