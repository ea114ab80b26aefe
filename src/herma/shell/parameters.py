"""`$name` and `${...}`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from herma.shell import operators
from herma.shell.marks import NAME, UNKNOWN, derived_from, is_literal, is_unknown, replace_unknown
from herma.shell.state import ARGUMENTS, UNSET, Bag, Choice, Single, Spread, choice_of, strings
from herma.shell.syntax import FOREIGN, Parameter

if TYPE_CHECKING:
    from herma.shell.expansion import Expander

Segment = tuple[str, bool] | None
"""Text, and whether it is still to be split and globbed. None is the gap between the items of "$@"."""


def expand(part: Parameter, expander: Expander, splits: bool) -> Iterator[Segment]:
    operator = part.operator
    if operator == FOREIGN:
        expander.text(part.operand)
        expander.shell.world.unparsed("a ${...} has a form that bash does not know", expander.command([]))
        yield UNKNOWN, not part.quoted
        return
    values, is_list = _values(part, expander)
    if part.prefix == "#":
        is_counted = is_list and values is not None and all(map(is_literal, values))
        yield (str(len(values or ())) if is_counted else NAME), not part.quoted
        return
    if operator and operator[-1] in "-=?+":
        if _uses_operand(part, values, expander):
            if operator[-1] == "=":
                expander.set(part.name, value := expander.text(part.operand))
                yield value, not part.quoted
            else:
                yield from [("", False)] if part.quoted else []
                yield from expander.segments(part.operand, splits)
            return
        values = _without_operand(part, values)
    elif operator:
        values = _edited(part, [UNKNOWN] if values is None else values, is_list, expander)
    values = [UNKNOWN] if values is None else values
    is_joined = not is_list or "*" in (part.name, part.index)
    if is_joined and (part.quoted or not splits):
        yield (values[0] if len(values) == 1 else expander.separators()[:1].join(values)), not part.quoted
        return
    expander.shell.budget.produce(20 * len(values))
    if is_list and not all(map(is_literal, values)):
        expander.is_spread = True
    for at, value in enumerate(values):
        yield from [None] if at else []
        yield value, not part.quoted


def _uses_operand(part: Parameter, values: list[str] | None, expander: Expander) -> bool:
    is_missing = not values or (part.operator[0] == ":" and values == [""])
    may_be_missing = bool(values) and not any(replace_unknown(value, "") for value in values or ())
    may_be_missing = may_be_missing and any(map(is_unknown, values or ()))
    if part.operator[-1] == "?":
        if is_missing or may_be_missing:
            expander.abandon(expander.state)
        expander.text(part.operand)
        return False
    if may_be_missing:
        return expander.pick(Choice(["operand", "value"])) == "operand"
    return is_missing != (part.operator[-1] == "+")


def _without_operand(part: Parameter, values: list[str] | None) -> list[str]:
    if part.operator[-1] == "+":
        return [""] if values is None or values or "@" not in (part.name, part.index) else []
    if part.operator == ":?" and (not values or values[0] in ("", UNKNOWN)):
        # The command does not run when this is empty, so it must not be judged as if it were.
        return [UNKNOWN + NAME]
    return [UNKNOWN] if values is None else values


def _values(part: Parameter, expander: Expander) -> tuple[list[str] | None, bool]:
    """The items that a parameter holds (none when unset, None when not known), and whether it is a list."""
    name, index = part.name, None if part.index is None else expander.text(part.index)
    if part.prefix == "!":
        target = expander.variable(name)
        if not isinstance(target, str) or not target.isidentifier() or index or part.operator in ("*", "@"):
            expander.calculate(name)
            if not index and part.operator not in ("*", "@"):
                expander.abandon(expander.state)
            return [UNKNOWN], False
        name = target
    if name in ("@", "*", "#") or (name.isdigit() and name != "0"):
        held, index = expander.get(ARGUMENTS), str(int(name[:9]) - 1) if name.isdigit() else "@"
    else:
        held = expander.variable(name)
    if index not in (None, "@", "*"):
        index = subscript(index or "0", expander)
    if held is None:
        return [NAME] if name == "#" else None, index in ("@", "*") and name != "#"
    items = [] if held == UNSET else list(strings(held))
    if name == "#":
        return [str(len(items)) if not isinstance(held, Bag) and all(map(is_literal, items)) else NAME], False
    if index not in ("@", "*"):
        return _item(held, items, index or "0", expander), False
    if isinstance(held, Bag) and expander.pick(Choice(["items", "others"])) == "others":
        return [derived_from(*items)], True
    return items, True


def subscript(index: str, expander: Expander) -> str:
    """The number that an index stands for, or `NAME`."""
    if not is_number(index):
        held = expander.get(index) if index.isidentifier() else None
        if isinstance(held, str) and is_number(held):
            return held
        expander.calculate(index)
        return NAME
    return index


def is_number(text: str) -> bool:
    digits = text.removeprefix("-")
    return digits.isascii() and digits.isdigit() and len(digits) < 9 and (digits == "0" or digits[0] != "0")


def _item(held: Single, items: list[str], index: str, expander: Expander) -> list[str]:
    if isinstance(held, str) and (index == "0" or is_unknown(held)):
        return items
    candidates: list[Single] = [*items, UNSET]
    if index != NAME and not isinstance(held, Bag):
        position = int(index)
        known = next(at for at, item in enumerate(items) if not is_literal(item)) if isinstance(held, Spread) else None
        if position < -len(items) and known is None:
            expander.abandon(expander.state)
            return []
        if known is None or 0 <= position < known:
            return items[position:][:1]
        if position == known and not is_unknown(items[known]):
            return [items[known]]
        candidates = candidates[known if position >= 0 else 0 :]
    expander.shell.budget.produce(20 * len(candidates))
    picked = expander.pick(choice_of(candidates))
    return [] if picked == UNSET else [str(picked)]


def _edited(part: Parameter, values: list[str], is_list: bool, expander: Expander) -> list[str]:
    if part.operator == "@":
        if expander.text(part.operand) == "P":
            for value in values:
                expander.shell.world.opaque("a value is expanded as a prompt", value, expander.command([]))
        return [derived_from(*values)]
    if part.operator != ":":
        pattern, replacement = expander.pattern(part.operand), expander.text(part.replacement)
        for value in values:
            expander.shell.budget.produce(operators.cost(value, part.operator, pattern, replacement))
        return [operators.edit(value, part.operator, pattern, replacement) for value in values]
    expander.calculate(expression := expander.text(part.operand))
    zero = [str(expander.variable("0"))] if part.name in ("@", "*") else []
    whole = zero + values if is_list else "".join(values)
    span = operators.span(expression, len(whole))
    # The number in the path of a process substitution is made up.
    if span is None or not all(is_literal(value) and not value.startswith("/dev/fd/") for value in values):
        return [derived_from(*values)] if not is_list or expander.pick(Choice(["all", "some"])) == "some" else values
    if span.stop < 0:
        expander.abandon(expander.state)
    return whole[span] if isinstance(whole, list) else [whole[span]]
