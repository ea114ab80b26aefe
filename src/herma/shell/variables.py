"""Assignments, and the builtins that set variables."""

import re

from herma.shell import arithmetic
from herma.shell.command import Command
from herma.shell.expansion import Expander
from herma.shell.marks import NAME, SECRET, UNKNOWN, derived_from, is_literal, is_unknown, plain
from herma.shell.options import Options
from herma.shell.outputs import formatted
from herma.shell.parameters import subscript
from herma.shell.state import (
    ARGUMENTS,
    EXIT_ON_ERROR,
    UNSET,
    Bag,
    Choice,
    Outcome,
    Single,
    Spread,
    State,
    alternatives,
    choice_of,
    either,
    printed,
    strings,
)
from herma.shell.syntax import Assignment

_ABSENT = "\ud8fe"
Assigned = str | tuple[str, ...]


def value_of(assignment: Assignment, expander: Expander) -> Assigned:
    """What the variable holds after the assignment."""
    if assignment.items is not None:
        items = expander.as_list(expander.fields(assignment.items))
    else:
        value = expander.text(assignment.value)
        if not assignment.append and assignment.index is None:
            return value
    held = expander.variable(assignment.name) if assignment.append or assignment.index is not None else None
    before = () if held == UNSET else strings(held)
    expander.shell.budget.produce(sum(map(len, before)) + 10 * len(before))
    if assignment.items is not None:
        keyed = [re.match(r"(?s)\[.*?\]\+?=(.*)", plain(item)) for item in items]
        if isinstance(held, Bag) or any(keyed):
            return Bag((*before, *(match[1] if match else item for match, item in zip(keyed, items, strict=True))))
        is_spread = Spread in (type(held), type(items)) or (isinstance(held, str) and is_unknown(held))
        return Spread((*before, *items)) if is_spread else (*before, *items)
    index = "0" if assignment.index is None else subscript(expander.text(assignment.index), expander)
    if assignment.index is None and not isinstance(held, tuple):
        return "".join(before) + value
    if isinstance(held, Bag | Spread) or not index.isdigit() or int(index) > len(before):
        return Bag((*before, derived_from(value) if assignment.append else value))
    at = int(index)
    return (*before[:at], "".join(before[at : at + 1]) * assignment.append + value, *before[at + 1 :])


def assign(name: str, value: Assigned, expander: Expander) -> None:
    if not name.isidentifier():
        arithmetic.evaluate(name, expander)
        if is_unknown(name.partition("[")[0]) and value != UNSET:
            expander.shell.world.opaque("the name of a variable is not known", name, expander.command([]))
        name = name.partition("[")[0]
        if not name.isidentifier():
            return
        value = Bag(each for each in (*strings(expander.get(name)), *strings(value)) if each != UNSET)
    if conversion := expander.get(f"converted {name}"):
        if conversion == "-i":
            expander.calculate(" ".join(strings(value)))
        value = NAME if conversion == "-i" and isinstance(value, str) else derived_from(*strings(value))
    if isinstance(value, str) and value != UNSET and isinstance(expander.state.get(name), tuple | Choice):
        # Only the first item of an array is replaced.
        if any(isinstance(each, tuple) for each in alternatives(expander.state[name])):
            if isinstance(held := expander.get(name), tuple):
                value = (value, *held[1:]) if type(held) is tuple else Bag((value, *held))
    expander.set(name, value)
    if f"export {name}" not in expander.state and (name in expander.frame.environ or "set -a" in expander.state):
        expander.set(f"export {name}", "" if name in expander.frame.environ else Choice([None, ""]))
    if f"export {name}" in expander.state:
        _export(name, expander)


def _hide(name: str, expander: Expander, attributes: bool) -> None:
    """Makes a variable local, keeping what it hides under a key that names the call."""
    prefix = f"local {len(expander.frame.calls)} "
    if expander.get(prefix + name) is not None:
        return
    keys = [name, f"export {name}", f"readonly {name}", f"converted {name}"]
    hidden = {
        prefix + key: choice_of([_ABSENT if each is None else each for each in alternatives(expander.state.get(key))])
        for key in keys
        if key == name or attributes or key in expander.state
    }
    # It keeps a value that was set for this call alone.
    kept = alternatives(expander.state.get(name)) if f"export {name}" in expander.state else []
    expander.state = {**expander.state, **hidden, name: choice_of([UNSET, *kept])}
    expander.state.pop(f"converted {name}", None)


def without_locals(depth: int, state: State) -> State:
    """The state once the call at `depth` has returned."""
    prefix = f"local {depth} "
    keys = [key for key in state if key.startswith(prefix)]
    state = dict(state) if keys else state
    for key in keys:
        name, values = key[len(prefix) :], list[Single]()
        for hidden in alternatives(state.pop(key)):
            values += alternatives(state.get(name)) if hidden is None else [None if hidden == _ABSENT else hidden]
        state[name] = choice_of(values)
        if state[name] is None:
            del state[name]
    return state


def _export(name: str, expander: Expander) -> None:
    for value in alternatives(expander.state.get(name)):
        if isinstance(value, str) and value != UNSET:
            expander.shell.world.export(name, value, expander.command([]))


def declare(command: Command, expander: Expander, declared: list[tuple[str, Assigned]]) -> Outcome:
    word, options = command.argv[0], Options(command.args)
    named: list[tuple[str, Assigned | None]] = [*declared]
    for operand in options.operands:
        name, equals, value = plain(operand).partition("=")
        if not is_unknown(name):
            is_plain = not value.startswith("(") and not name.endswith("+")
            named.append((name.rstrip("+"), (value if is_plain else derived_from(value)) if equals else None))
        if value.startswith("(") and ("$(" in value or "`" in value):
            arithmetic.evaluate(f"[{value}]", expander)
    if (options.has("-p") and word not in ("export", "readonly")) or not (named or options.operands):
        return printed(expander.state, SECRET), None
    if options.has("-n") and word != "export":
        expander.shell.world.opaque("one variable is made to stand for another", "", command)
    if word == "local" and not command.frame.can_return:
        return None, expander.state
    for name, given in named:
        if options.has("-f"):
            expander.set(f"export {name}()", "")
            continue
        if word not in ("export", "readonly") and command.frame.can_return and not options.has("-g"):
            _hide(name, expander, attributes=bool(options.given))
        if options.has("-A") and given is None:
            given = Bag()
        if conversion := next((flag for flag in ("-i", "-l", "-u") if options.has(flag)), None):
            expander.set(f"converted {name}", conversion)
        if given is not None:
            assign(name, given, expander)
        if word == "export" and options.has("-n"):
            expander.set(f"export {name}", None)
        elif word == "export" or options.has("-x"):
            expander.set(f"export {name}", "")
            if command.frame.calls:
                expander.set(f"kept {name}", "")
            _export(name, expander)
        if word == "readonly" or options.has("-r"):
            expander.set(f"readonly {name}", "")
    return expander.state, None


def unset(command: Command, expander: Expander) -> Outcome:
    options = Options(command.args)
    for name in options.operands:
        if f"{name}()" in expander.state and not options.has("-v"):
            # A variable of the same name would go instead.
            kept = [] if options.has("-f") else alternatives(expander.state[f"{name}()"])
            expander.set(f"{name}()", choice_of([None, *kept]))
        if not options.has("-f"):
            if f"converted {name}" in expander.state:
                expander.set(f"converted {name}", None)
            # Unsetting a caller's local variable uncovers the one that it hid.
            uncovers = any(f"local {depth} {name}" in expander.state for depth in range(len(command.frame.calls)))
            assign(name, UNKNOWN if uncovers else UNSET, expander)
            if f"export {name}" in expander.state:
                expander.set(f"export {name}", Choice([None, ""]))
    return expander.state, None


def set_(command: Command, expander: Expander) -> Outcome:
    if not command.args:
        return printed(expander.state, SECRET), None
    rest = iter(command.args)
    for arg in rest:
        if arg in ("--", "-") or arg[:1] not in ("-", "+"):
            arguments = [*([] if arg in ("--", "-") else [arg]), *rest]
            if arguments or arg == "--":
                expander.set(ARGUMENTS, expander.as_list(arguments))
            break
        option = next(rest, "") if "o" in arg else ""
        letters = arg + {"errexit": "e", "allexport": "a", "keyword": "k", "nounset": "u"}.get(option, "")
        if "e" in letters or not is_literal(arg + option):
            expander.set(EXIT_ON_ERROR, "on" if arg[0] == "-" and "e" in letters else None)
        if "a" in letters:
            expander.set("set -a", "")
        if "k" in letters and arg[0] == "-":
            expander.shell.world.opaque("`set -k` changes which words are arguments", "", command)
    return expander.state, None


def shift(command: Command, expander: Expander) -> Outcome:
    held, count = expander.get(ARGUMENTS), command.args[0] if command.args else "1"
    arguments = strings(held)
    expander.shell.budget.produce(len(arguments))
    if not isinstance(held, tuple):
        return either(expander.state)
    if not (count.isascii() and count.isdigit() and len(count) < 9) or isinstance(held, Bag):
        expander.set(ARGUMENTS, Bag(arguments))
    elif isinstance(held, Spread):
        first = next(at for at, argument in enumerate(arguments) if not is_literal(argument))
        rest = arguments[min(first, int(count)) :]
        expander.set(ARGUMENTS, Spread(rest) if int(count) <= first or len(rest) == 1 else Bag(rest))
    elif int(count) > len(arguments):
        return None, expander.state
    else:
        expander.set(ARGUMENTS, arguments[int(count) :])
        return expander.state, None
    return either(expander.state)


def printf(command: Command, expander: Expander) -> Outcome:
    options = Options(command.args, "-v", leading=True)
    if not options.operands:
        return None, expander.state
    text = formatted(options.operands if options.given == [] or options.has("-v") else command.args)
    expander.shell.budget.produce(len(text))
    if name := options.value("-v"):
        assign(name, text, expander)
        return either(expander.state)
    return either(printed(expander.state, text))


def let(command: Command, expander: Expander) -> Outcome:
    arithmetic.evaluate(plain(" , ".join(command.args)), expander)
    return either(expander.state)
