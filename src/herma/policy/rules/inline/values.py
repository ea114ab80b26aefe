"""What is known of a value in a program, whatever its language. Text is a `str` that may hold `marks`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import product
from math import prod
from typing import TypeAlias

from msgspec import Struct

from herma.shell.marks import (
    SECRET,
    SOME,
    STAR,
    UNKNOWN,
    derived_from,
    is_foreign,
    is_literal,
    is_pattern,
)

MAX_CHOICES = 256
MAX_STRING = 200_000
_MAX_PARTS = 2_000


class Thing(Struct, frozen=True):
    """Something from a library, known by the dotted name that led to it, or by its kind, such as `Path`."""

    name: str
    text: str = UNKNOWN
    """What it reads as: a path, a file's content, or just where its data came from."""
    owner: Value = None
    """What a method is bound to; the path of a file; the address of a connection."""


class Choice(Struct, frozen=True):
    """Any one of these."""

    values: tuple[Value, ...]


class Function(Struct, eq=False):
    """One that the program defines."""

    call: Callable[[list[Value], dict[str, Value]], Value]
    was_called: bool = False


Value: TypeAlias = "str | int | list[Value] | dict[str, Value] | Thing | Choice | Function | None"


def options_of(value: Value) -> Sequence[Value]:
    return value.values if isinstance(value, Choice) else (value,)


def choice(values: Iterable[Value]) -> Value:
    found = {each if isinstance(each, str) else id(each): each for value in values for each in options_of(value)}
    if len(found) > MAX_CHOICES:
        return derived_from(*map(text_of, found.values()))
    return Choice(tuple(found.values())) if len(found) > 1 else next(iter(found.values()), UNKNOWN)


def combinations(values: Sequence[Value]) -> Iterable[Sequence[Value]]:
    """Each way to settle the choices among some values."""
    if Choice not in map(type, values):
        return (values,)
    if prod(len(options_of(value)) for value in values) > MAX_CHOICES:
        return ([text_of(value) if isinstance(value, Choice) else value for value in values],)
    return product(*map(options_of, values))


def texts_in(value: Value) -> list[str]:
    """All the text in a value, however it is nested."""
    found, pending = [], [value]
    for each in pending:
        if isinstance(each, list | dict | Choice):
            if len(pending) < _MAX_PARTS:
                inner = each.values if isinstance(each, Choice) else each.values() if isinstance(each, dict) else each
                pending += inner
        else:
            found.append(text_of(each))
    return found


def text_of(value: Value) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, Thing):
        return value.text
    if isinstance(value, int):
        return str(value) if value.bit_length() < 64 else UNKNOWN
    return UNKNOWN if value is None or isinstance(value, Function) else derived_from(*texts_in(value))


def unknown_from(*values: Value) -> str:
    return derived_from(*map(text_of, values))


def has_origin(text: str) -> bool:
    return is_foreign(text) or SECRET in text


def bounded(text: str) -> str:
    return text if len(text) <= MAX_STRING else derived_from(text)


def unmarked(text: str) -> str:
    """Text that a program computed, which must not be able to forge a mark."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def joined(parts: Sequence[Value], separator: str = "") -> Value:
    def join(texts: list[str]) -> str:
        is_short = sum(map(len, texts)) + len(separator) * len(texts) <= MAX_STRING
        return separator.join(texts) if is_short else derived_from(separator, *texts)

    return choice(join([text_of(part) for part in each]) for each in combinations(parts))


def added(left: Value, right: Value) -> Value:
    if isinstance(left, list):
        items = left + (right if isinstance(right, list) else [unknown_from(right)])
        return items if len(items) <= _MAX_PARTS else unknown_from(items)
    if isinstance(left, int) and isinstance(right, int):
        return left + right
    return joined([left, right])


def path_of(parts: Sequence[Value], *, restarts: bool = True) -> str:
    """Joins paths. With `restarts`, an absolute one drops those before it, as in Python."""
    path = ""
    for part in map(text_of, parts):
        path = part if not path or (restarts and part.startswith("/")) else f"{path.rstrip('/')}/{part}"
    return bounded(path) or "."


def item_of(value: Value) -> Value:
    """What a loop over the value is given."""
    if isinstance(value, Choice):
        return choice(map(item_of, value.values))
    if isinstance(value, list | dict):
        return choice(value)
    if isinstance(value, Thing) and value.name not in ("Path", "file", "environ"):
        return Thing(value.name + "[]", unknown_from(value))
    return unknown_from(value)


def narrowed(value: Value, name: str | None = None) -> Value:
    """Some of the paths that a pattern stands for: those whose name matches `name`, if that is given."""
    if isinstance(value, Choice):
        return choice(narrowed(each, name) for each in value.values)
    if isinstance(value, Thing):
        return Thing(value.name, text_of(narrowed(value.text, name)), value.owner)
    if not isinstance(value, str) or not is_pattern(value):
        return value
    bare = value.removesuffix(SOME)
    return bare[:-1] + name if name and bare.endswith(STAR) else bare + SOME


def name_test(subject: Value, name: Value, shape: str = "{}") -> Value:
    """The result of comparing a listed file's name with known text, which tells a filter what it lets through."""
    names = texts_in(name)
    if is_pattern(text_of(subject)) and len(names) == 1 and is_literal(names[0]) and "/" not in names[0]:
        return Thing("name test", UNKNOWN, shape.replace("{}", names[0]))
    return UNKNOWN


def tested_name(test: Value) -> str | None:
    return text_of(test.owner) if isinstance(test, Thing) and test.name == "name test" else None
