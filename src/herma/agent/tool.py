"""What the loop knows of a tool."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec import Struct


class Tool(Struct, frozen=True):
    name: str
    description: str
    parameters: Mapping[str, Any]
    """A JSON Schema for the arguments."""
    call: Callable[[dict[str, Any]], str]
    """Returns text that is fit for the model. A `HermaError`, such as `Refused`, is shown to it instead."""


class Toolset:
    """Made from a `Guard`, once a session. `prompt` gives what it adds to the system prompt, and is called once."""

    def __init__(
        self, *tools: Tool, prompt: Callable[[], str] = lambda: "", close: Callable[[], object] = lambda: None
    ) -> None:
        self._tools = tools
        self.prompt = prompt
        self.close = close

    def tools(self) -> Sequence[Tool]:
        return self._tools
