"""Finds what a call does in a language's table of library functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from msgspec import Struct

from herma.policy.rules.inline.run import Run
from herma.policy.rules.inline.values import (
    Choice,
    Function,
    Thing,
    Value,
    choice,
    combinations,
    narrowed,
    text_of,
    unknown_from,
)
from herma.shell.marks import UNKNOWN, is_literal

_KINDS = ("Path", "file", "socket", "environ", "child", "connection", "Request")
_LONGEST_NAME = 200


class Call(Struct):
    run: Run
    library: Library
    name: str
    args: Sequence[Value]
    """For a method of text, of a list or of one of the known kinds, the first is what it is called on."""
    keywords: dict[str, Value]

    @property
    def verb(self) -> str:
        return self.name.rpartition(".")[2]

    def given(self, *values: Value, **keywords: Value) -> Call:
        """The same call with other arguments, for an action that hands over to another."""
        return Call(self.run, self.library, self.name, values, self.keywords | keywords)

    def arg(self, at: int, *names: str) -> Value:
        if at < len(self.args) and not (names and self.args[at] is self.keywords):
            return self.args[at]
        return self.option(*names)

    def option(self, *names: str) -> Value:
        return next((self.keywords[name] for name in names if name in self.keywords), None)

    def text(self, at: int, *names: str) -> str:
        return text_of(self.arg(at, *names))

    def text_option(self, *names: str) -> str | None:
        value = self.option(*names)
        return None if value is None else text_of(value)


Action = Callable[[Call], Value]
Table = dict[str, Action]
"""Each key lists names: `open` is a global, `os.remove` ends a dotted name, `.unlink` is a function or method of
anything, `requests..get` is a method of anything that came from `requests`, and `boto3..` is every such method."""


def _spread(*tables: Table) -> Table:
    return {name: action for table in tables for names, action in table.items() for name in names.split()}


class Library:
    def __init__(self, functions: Sequence[Table], properties: Table) -> None:
        self.functions = _spread(*functions)
        self.properties = _spread(properties)

    def action(self, name: str) -> Action | None:
        get = self.functions.get
        before, _, last = name.rpartition(".")
        if not before:
            return get(last) or get("." + last)
        root = name.partition(".")[0]
        pair = f"{before.rpartition('.')[2].lstrip('_')}.{last}"
        return get(pair) or get(f"{root}..{last}") or get(f"{root}..") or get("." + last)

    def named(self, run: Run, name: str, text: str = UNKNOWN, owner: Value = None) -> Value:
        """What a dotted name stands for."""
        if action := self.properties.get(".".join(name.rsplit(".", 2)[-2:])):
            return action(Call(run, self, name, [owner], {}))
        return Thing(name if len(name) < _LONGEST_NAME else f"{name.partition('.')[0]}.{name[-100:]}", text, owner)

    def member(self, run: Run, value: Value, name: str) -> Value:
        if isinstance(value, Thing):
            if value.name in _KINDS:
                return self.named(run, f"{value.name}.{name}", unknown_from(value), value)
            return self.named(run, f"{value.name}.{name}", value.text)
        if isinstance(value, Choice):
            run.step(len(value.values))
            return choice(self.member(run, each, name) for each in value.values)
        if isinstance(value, dict) and name in value:
            return value[name]
        kind = "list" if isinstance(value, list) else "dict" if isinstance(value, dict) else "str"
        return self.named(run, f"{kind}.{name}", unknown_from(value) if kind == "str" else UNKNOWN, value)

    def element(self, run: Run, value: Value, key: Value) -> Value:
        if isinstance(value, Choice) or isinstance(key, Choice):
            return choice(self.element(run, *each) for each in combinations([value, key]))
        if isinstance(value, list):
            is_there = isinstance(key, int) and -len(value) <= key < len(value)
            return narrowed(value[key] if isinstance(key, int) and is_there else choice(value))
        name = text_of(key)
        if isinstance(value, dict):
            return value.get(name, UNKNOWN) if is_literal(name) else choice(value.values())
        if isinstance(value, Thing) and value.name == "environ":
            return run.command.variable(name) or UNKNOWN
        if isinstance(value, Thing) and value.name not in _KINDS and name.isidentifier():
            return self.member(run, value, name)
        return unknown_from(value)

    def invoke(self, run: Run, callee: Value, args: Sequence[Value], keywords: dict[str, Value]) -> Value:
        run.step()
        if isinstance(callee, Function):
            callee.was_called = True
            return callee.call(list(args), keywords)
        if isinstance(callee, Choice):
            return choice([self.invoke(run, each, args, keywords) for each in callee.values])
        if isinstance(callee, dict):
            # A class and its instances share one set of attributes.
            if isinstance(start := callee.get("__init__"), Function):
                self.invoke(run, start, args, keywords)
            return callee
        if not isinstance(callee, Thing):
            return unknown_from(callee, *args)
        action = self.action(callee.name)
        if action is None:
            return Thing(callee.name + "()", unknown_from(callee, callee.owner, *args, *keywords.values()))
        results = []
        for each in combinations(args if callee.owner is None else [callee.owner, *args]):
            run.step(1 + sum(len(arg) // 256 for arg in each if isinstance(arg, str | list)))
            results.append(action(Call(run, self, callee.name, each, keywords)))
        return results[0] if len(results) == 1 else choice(results)
