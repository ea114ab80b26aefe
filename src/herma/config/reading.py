"""Reads a YAML tree as the schema's types, forgiving what has one meaning and explaining the rest."""

import math
from enum import Enum
from types import NoneType
from typing import Any, Literal, get_args, get_origin

import msgspec
from msgspec import Struct, structs

from herma.config.files import decode_text, error_at
from herma.config.hermes_keys import changes_nothing
from herma.config.keys import alternatives, canonical, is_section, unknown
from herma.config.schema import Settings
from herma.config.syntax import Node, parse
from herma.config.variables import CURLY_QUOTES, SWITCHES


class Problem(Struct, frozen=True):
    line: int
    message: str


class _Invalid(Exception):
    pass


def read_settings(path: str, data: bytes, aliases: bool = True) -> tuple[dict[str, Any], dict[str, int]]:
    """What the file sets, as plain values, and the line of each key."""
    reader = Reader()
    values = reader.read(parse(path, decode_text(path, data), aliases), Settings, "")
    if reader.problems:
        first, *others = reader.problems
        more = "".join(f"\nAlso line {problem.line}: {problem.message}" for problem in others[:9])
        raise error_at(path, first.line, first.message + more)
    return values, reader.lines


class Reader:
    """Carries on past a bad entry, so that one edit can mend it while others are still wrong."""

    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self.lines: dict[str, int] = {}
        self._fields: dict[type, dict[str, Any]] = {}

    def read(self, node: Node, annotation: Any, key: str, exact: bool = False) -> Any:
        known = len(self.problems)
        try:
            value = self._value(node, alternatives(annotation), key, exact)
            if len(self.problems) == known:
                msgspec.convert(value, annotation)  # bounds, patterns and required fields
            return value
        except _Invalid as error:
            self.problems.append(Problem(node.line, f"{key or 'the file'} {error}"))
        except msgspec.ValidationError as error:
            self.problems.append(Problem(node.line, f"{key or 'the file'} is not valid. {error}."))
        return None

    def _value(self, node: Node, options: list[Any], key: str, exact: bool) -> Any:
        mapping = next((o for o in options if is_section(o) or get_origin(o) is dict), None)
        sequence = next((o for o in options if get_origin(o) in (tuple, list, frozenset)), None)
        if node.is_null:
            if NoneType not in options and (sequence or mapping):
                return [] if sequence else {}
            if NoneType in options and node.text:
                return None
            # A blank allow-list could mean everything or nothing.
            raise _Invalid(f"has no value. Give {describe(options)}, or remove the line.")
        if node.kind == "mapping" and mapping:
            return self._mapping(node, mapping, key, exact)
        if node.kind == "list" and sequence:
            return [self._item(item, sequence, key) for item in node.children]
        if node.kind != "scalar":
            hint = " Put quotes around text that holds ': ' or starts with a bracket." if str in options else ""
            raise _Invalid(f"must be {describe(options)}, not a {node.kind}.{hint}")
        if node.plain and node.text[0] in CURLY_QUOTES:
            raise _Invalid("is in curly quotes. Use straight ones.")
        text = node.text if exact else node.text.strip()
        for option in options:
            if (value := _scalar(text, option)) is not None:
                return value
        if sequence:
            if not text or text.startswith("-") or text.lower() in SWITCHES or any(mark in text for mark in ",;\n"):
                raise _Invalid("must be a list. Write it as [a, b], or as [] for none.")
            return [self._item(node, sequence, key)]
        hint = " A colon needs a space after it." if mapping and ":" in text else ""
        shown = "text" if mapping else repr(text[:40])
        raise _Invalid(f"must be {describe(options)}, not {shown}.{hint}")

    def _item(self, node: Node, sequence: Any, key: str) -> Any:
        # The fields of a record, such as a grant's path, are kept to the letter.
        return self.read(node, get_args(sequence)[0], key, exact=node.kind == "mapping")

    def _mapping(self, node: Node, option: Any, key: str, exact: bool) -> dict[str, Any]:
        section = is_section(option)
        if section and option not in self._fields:
            self._fields[option] = {field.name: field.type for field in structs.fields(option)}
        values: dict[str, Any] = {}
        for name_node, value_node in node.pairs:
            if len(self.problems) >= 100:
                break
            name = canonical(name_node.text) if section else name_node.text.strip()
            dotted = f"{key}.{name}" if key else name
            if not name or not name.isprintable():
                problem = f"a key under {key or 'the top level'} is not a plain name. Retype it, or quote the line."
            elif name in values:
                problem = f"{dotted} is given twice. Merge the two, or remove one."
            elif section and name not in self._fields[option]:
                if changes_nothing(dotted, value_node):
                    continue
                problem = unknown(dotted)
            else:
                self.lines[dotted] = name_node.line
                annotation = self._fields[option][name] if section else get_args(option)[1]
                values[name] = self.read(value_node, annotation, dotted, exact)
                continue
            self.problems.append(Problem(name_node.line, problem))
        return values


def _choices(option: Any) -> list[Any]:
    if isinstance(option, type) and issubclass(option, Enum):
        return [member.value for member in option]
    return list(get_args(option)) if get_origin(option) is Literal else []


def _scalar(text: str, option: Any) -> Any:
    if option is str:
        return text
    if option is bool:
        return SWITCHES.get(text.lower())
    if option in (int, float):
        try:
            number = float(text)
        except ValueError:
            return None
        if number.is_integer():
            return int(text) if text.isdecimal() and len(text) < 30 else int(number)
        return number if option is float and math.isfinite(number) else None
    return next((choice for choice in _choices(option) if canonical(str(choice)) == canonical(text)), None)


def describe(options: list[Any]) -> str:
    """What a value of these types looks like, in words."""
    names = {str: "text", bool: "true or false", int: "a whole number", float: "a number", NoneType: "null"}
    words = []
    for option in options:
        if get_origin(option) in (tuple, list, frozenset):
            words.append("a list")
        else:
            words.extend([str(choice) for choice in _choices(option)] or [names.get(option, "a mapping")])
    return " or ".join(words)
