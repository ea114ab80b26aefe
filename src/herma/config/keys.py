"""The schema seen as dotted keys, such as `approvals.mode`."""

from collections.abc import Iterator
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from msgspec import Struct, structs

from herma.config.schema import Settings


def canonical(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def alternatives(annotation: Any) -> list[Any]:
    """The bare types that an annotation allows."""
    if get_origin(annotation) is Annotated:
        return alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [option for member in get_args(annotation) for option in alternatives(member)]
    return [annotation]


def is_section(option: Any) -> bool:
    return isinstance(option, type) and issubclass(option, Struct)


def all_fields(section: Any = Settings, prefix: str = "") -> Iterator[tuple[str, structs.FieldInfo]]:
    """Every key of the schema, sections included."""
    for field in structs.fields(section):
        yield prefix + field.name, field
        for option in filter(is_section, alternatives(field.type)):
            yield from all_fields(option, f"{prefix}{field.name}.")


def unknown(key: str) -> str:
    """Says that there is no such key, and what was probably meant."""
    from difflib import get_close_matches

    from herma.config.hermes_keys import instead_of

    if advice := instead_of(key):
        return f"{key!r} is not a setting. {advice}"
    key = key[:80]
    known = [name for name, _ in all_fields()]
    last = key.rpartition(".")[2]
    close = get_close_matches(key, known, 1, 0.85) or [name for name in known if name.endswith(f".{last}")]
    close = close or get_close_matches(key, known, 1, 0.7)
    if key in known:
        fix = "Write each part of it on a line of its own, indented under the one before."
    else:
        fix = f"Did you mean {' or '.join(close)}?" if close else "`herma config show` lists the settings."
    return f"{key!r} is not a setting. {fix}"


def flatten(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for name, value in values.items():
        flat.update(flatten(value, f"{prefix}{name}.") if isinstance(value, dict) and value else {prefix + name: value})
    return flat


def get_setting(settings: Struct, key: str) -> Any:
    value = settings
    for name in key.split("."):
        value = getattr(value, name)
    return value


def with_setting(section: Any, key: str, value: object) -> Any:
    name, _, rest = key.partition(".")
    return structs.replace(section, **{name: with_setting(getattr(section, name), rest, value) if rest else value})
