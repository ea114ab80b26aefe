"""What a shell knows at one point of a script.

A state is a dict that is never changed, only copied. Variables go by their names; the other keys cannot be names.
Where control flow meets, a key whose values differ holds a `Choice`, and a command that uses it is judged each way.
"""

from collections.abc import Callable, Container
from typing import TypeAlias

from herma.shell.limits import MAX_ALTERNATIVES, MAX_VARIABLES, PastLimit
from herma.shell.marks import derived_from, with_outer_matches
from herma.shell.syntax import Function

CWD = "."
ARGUMENTS = "@"
OUTPUT = ">"
"""What has been printed so far. It is there only while something reads it."""
FOLDER_STACK = "pushd stack"
EXIT_ON_ERROR = "set -e"
MISSING_FILE = "test -e"
"""The file that a test has last found not to be there."""
STEP_TRAPS = "trap DEBUG"
"""Traps that may run between any two commands."""

UNSET = "\ud8ff"
_MAX_OUTPUT = 300_000
_KEPT_VARIABLES = 100


class _Items(tuple[str, ...]):
    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and tuple.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__


class Spread(_Items):
    """A list in which an item may stand for any number, so that their order is known but their positions are not."""


class Bag(_Items):
    """An array of which only the values that it may hold are known."""


Single: TypeAlias = str | tuple[str, ...] | Function | None


class Choice(list[Single]):
    """The values that a key may have."""


Value: TypeAlias = Single | Choice
State: TypeAlias = dict[str, Value]
Outcome: TypeAlias = tuple[State | None, State | None]
"""The state after success and after failure; None where that cannot happen."""


def alternatives(value: Value) -> list[Single]:
    return value if isinstance(value, Choice) else [value]


def choice_of(values: list[Single]) -> Value:
    distinct = list(dict.fromkeys(values)) if len(values) > 1 else values
    if len(distinct) == 1:
        return distinct[0]
    return Choice(distinct) if len(distinct) <= MAX_ALTERNATIVES else widened(Choice(distinct))


def widened(value: Value) -> Value:
    """One unknown value in place of many. Functions stay, since their bodies must still be judged."""
    if any(isinstance(single, Function) for single in alternatives(value)):
        return value
    return derived_from(*(text for single in alternatives(value) for text in strings(single)))


def strings(value: Single) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else value if isinstance(value, tuple) else ()


def join(first: State | None, second: State | None) -> State | None:
    if first is None or first is second:
        return second
    if second is None:
        return first
    joined, other = {**second, **first}, second.get
    differing = [key for key, one in first.items() if one is not other(key)]
    for key in differing if len(joined) == len(first) else [*differing, *(key for key in second if key not in first)]:
        if (one := first.get(key)) != other(key):
            joined[key] = choice_of(alternatives(one) + alternatives(other(key)))
    return joined


def widened_since(earlier: State, state: State) -> State:
    """`state`, with all that has changed since `earlier` made unknown."""
    return {key: value if value == earlier.get(key) else widened(value) for key, value in state.items()}


def thinned(state: State, kept: Container[str]) -> State:
    """A large state without most of its older variables, which are then unknown. Each step copies the state."""
    if len(state) < 2 * _KEPT_VARIABLES:
        return state
    variables = [key for key in state if key.isidentifier() and key not in kept]
    dropped = set(variables[:-_KEPT_VARIABLES])
    return {key: value for key, value in state.items() if key.removeprefix("export ") not in dropped}


def either(state: State | None) -> Outcome:
    return state, state


def merge(one: Outcome, other: Outcome) -> Outcome:
    ok = join(one[0], other[0])
    return ok, ok if one[0] is one[1] and other[0] is other[1] else join(one[1], other[1])


def assigned(state: State, key: str, value: Value) -> State:
    if len(state) > MAX_VARIABLES:
        raise PastLimit(f"it sets more than {MAX_VARIABLES:,} variables")
    if state.get(f"readonly {key}") is not None:
        value = choice_of(alternatives(state.get(key)) + alternatives(value))
    return {**state, key: value}


def restored(state: State | None, keys: list[str], earlier: State) -> State | None:
    """`state` with some keys as they were in `earlier`."""
    if state is None or not keys:
        return state
    state = dict(state)
    for key in keys:
        if key in earlier:
            state[key] = earlier[key]
        else:
            state.pop(key, None)
    return state


def on_both(outcome: Outcome, change: Callable[[State], State | None]) -> Outcome:
    ok = outcome[0] and change(outcome[0])
    return ok, ok if outcome[1] is outcome[0] else outcome[1] and change(outcome[1])


def printed(state: State, text: str) -> State:
    if not text or OUTPUT not in state:
        return state
    if state[OUTPUT] == "":
        return {**state, OUTPUT: text}
    outputs: list[Single] = [
        _joined(before, text) if not before or len(before) < _MAX_OUTPUT else derived_from(before, text)
        for single in alternatives(state[OUTPUT])
        for before in strings(single)
    ]
    return {**state, OUTPUT: choice_of(outputs)}


def _joined(before: str, text: str) -> str:
    if not before or before[-1].isspace() or text[0].isspace():
        return before + text
    return with_outer_matches(before, first=False) + with_outer_matches(text, last=False)


def outputs_of(state: State | None) -> list[str]:
    """Everything that may have been printed."""
    if state and isinstance(text := state.get(OUTPUT), str):
        return [text]
    return [text for single in alternatives(state.get(OUTPUT)) for text in strings(single)] if state else [""]
