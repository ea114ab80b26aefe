"""Tools whose arguments are a struct, which gives both their schema and their checking."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from herma.agent.tool import Tool, spelled_out
from herma.model import HermaError

Arguments = TypeVar("Arguments", bound=Struct)
# Models that are used to other agents add these, and nothing is lost with them.
_REMARKS = ("description", "explanation", "justification", "reason")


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
