"""A tool, and its making from a struct that gives both the schema of its arguments and their checking."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from herma.model import HermaError
from herma.models.messages import ToolSpec

Arguments = TypeVar("Arguments", bound=Struct)
# Models that are used to other agents add these, and nothing is lost with them.
_REMARKS = ("description", "explanation", "justification", "reason")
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


def typed_tool(name: str, description: str, shape: type[Arguments], call: Callable[[Arguments], str]) -> Tool:
    def checked(arguments: dict[str, Any]) -> str:
        # Models often send null for what they mean to leave out, and numbers in quotes.
        given = {key: value for key, value in arguments.items() if value is not None}
        # A call that lost its `workdir` or its `append` would do something else than was meant.
        known = shape.__struct_fields__
        if unknown := [key for key, value in given.items() if value and key not in (*known, *_REMARKS)]:
            raise HermaError(f"{name} has no {unknown[0][:80]!r}; it takes {', '.join(known)}. Nothing was done.")
        try:
            converted = msgspec.convert(given, shape, strict=False)
        except msgspec.ValidationError as error:
            raise HermaError(f"Bad arguments for {name}: {error}. Nothing was done.") from None
        return call(converted)

    return Tool(name, description, _schema(shape), checked)


@cache
def _schema(shape: type) -> dict[str, Any]:
    schema = msgspec.json.schema(shape)["$defs"][shape.__name__]
    return dict(spelled_out({key: schema[key] for key in ("type", "properties", "required")}))
