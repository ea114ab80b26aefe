"""What the loop knows of a tool."""

from collections.abc import Callable, Sequence
from typing import Any

from herma.models.messages import ToolSpec

_NAMED_SCHEMAS = ("properties", "$defs", "definitions")
_INNER_SCHEMAS = ("items", "additionalProperties", "anyOf", "oneOf", "allOf")


class Tool(ToolSpec, frozen=True):
    call: Callable[[dict[str, Any]], str]
    """Returns text that is fit for the model. A `HermaError`, such as `Refused`, is shown to it instead."""


def spelled_out(schema: Any) -> Any:
    """Adds what a JSON Schema leaves implied. OpenAI, Gemini and Kimi refuse a whole request over one such gap."""
    if not isinstance(schema, dict):
        return [spelled_out(each) for each in schema] if isinstance(schema, list) else schema
    full = dict(schema)
    for key, part in schema.items():
        if key in _NAMED_SCHEMAS and isinstance(part, dict):
            full[key] = {name: spelled_out(each) for name, each in part.items()}
        elif key in _INNER_SCHEMAS:
            full[key] = spelled_out(part)
    if isinstance(choices := full.get("enum"), list) and all(isinstance(each, str) for each in choices):
        full.setdefault("type", "string")
    if full.get("type") in ("object", "array"):
        full.setdefault("properties" if full["type"] == "object" else "items", {})
    return full


class Toolset:
    """Made once a session. `listing` finds tools that are not known yet, and `prompt` adds to the system prompt."""

    def __init__(
        self,
        *tools: Tool,
        listing: Callable[[], Sequence[Tool]] | None = None,
        prompt: Callable[[], str] = lambda: "",
        close: Callable[[], object] = lambda: None,
    ) -> None:
        self.tools = listing or (lambda: tools)
        self.prompt = prompt
        self.close = close
