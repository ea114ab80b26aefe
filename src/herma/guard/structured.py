"""The text inside JSON values. It is filtered string by string, since escaping would hide it from the filters."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from herma.filters.environment import is_secret_name


def strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for part in value.items() if isinstance(value, Mapping) else value:
            yield from strings_in(part)


def redacted(
    value: Any, redact: Callable[[str], str], name: str = "", keeps: Callable[[Any], bool] | None = None
) -> Any:
    """A value under a name such as `password` is judged together with that name. `keeps` spares whole objects."""
    if isinstance(value, Mapping):
        if keeps and keeps(value):
            return value
        return {redact(str(key)): redacted(part, redact, str(key), keeps) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [redacted(part, redact, keeps=keeps) for part in value]
    if value is None or isinstance(value, int | float):
        return value
    label = f"{name}=" if name and is_secret_name(name) else ""
    return redact(label + redact(str(value))).removeprefix(label) if label else redact(str(value))
