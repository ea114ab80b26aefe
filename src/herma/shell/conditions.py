"""Branches and tests. The simplest tests are decided, so that a script's other branches are not held against it."""

from __future__ import annotations

import posixpath
from functools import reduce
from typing import TYPE_CHECKING

from herma.shell import arithmetic
from herma.shell.command import Command, Frame
from herma.shell.expansion import Expander
from herma.shell.marks import is_literal, plain
from herma.shell.parameters import is_number
from herma.shell.patterns import is_exact, matches
from herma.shell.state import CWD, MISSING_FILE, Outcome, State, either, join, merge
from herma.shell.syntax import Arithmetic, Case, Conditional, If

if TYPE_CHECKING:
    from herma.shell.interpreter import Interpreter


def run_if(shell: Interpreter, node: If, frame: Frame, state: State) -> Outcome:
    outcomes = []
    taken: State | None = None
    rest: State | None = state
    for condition, body in node.branches:
        holds, rest = shell.condition(condition, frame, rest, taken)
        outcomes.append(shell.branch(body, frame, holds, rest or taken or (None if holds else state)))
        taken = holds or taken
    outcomes.append(shell.branch(node.otherwise, frame, rest, taken) if node.otherwise else (rest, None))
    return reduce(merge, outcomes)


def run_case(shell: Interpreter, node: Case, frame: Frame, state: State) -> Outcome:
    def run(expander: Expander) -> Outcome:
        word = expander.text(node.word)
        outcomes: list[Outcome] = []
        fallen: State | None = None
        is_open, is_known = True, is_literal(word) and "shopt nocasematch" not in state
        for arm in node.arms:
            patterns = [expander.pattern(pattern) for pattern in arm.patterns]
            may_match = is_open and (not is_known or any(matches(word, each) for each in patterns))
            shell.budget.spend(0.1)
            entry = join(expander.state if may_match else None, fallen)
            outcomes.append(shell.branch(arm.body, frame, entry, expander.state))
            fallen = join(*outcomes[-1]) if arm.falls_through else None
            is_certain = is_known and all(map(is_exact, patterns))
            is_open = is_open and (arm.falls_through or not (may_match and is_certain))
        return reduce(merge, [*outcomes, (expander.state if is_open else None, None)])

    return shell.each_way(run, frame, state)


def run_conditional(shell: Interpreter, node: Conditional, frame: Frame, state: State) -> Outcome:
    def run(expander: Expander) -> Outcome:
        words = [expander.pattern(word) for word in node.words]
        outcome = _test(words, expander, ("-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-v"))
        return either(expander.state) if "shopt nocasematch" in state else outcome

    return shell.each_way(run, frame, state)


def run_arithmetic(shell: Interpreter, node: Arithmetic, frame: Frame, state: State) -> Outcome:
    def run(expander: Expander) -> Outcome:
        arithmetic.evaluate(expander.text(node.expression), expander)
        return either(expander.state)

    return shell.each_way(run, frame, state)


def run_test(command: Command, expander: Expander) -> Outcome:
    """The builtins `test` and `[`."""
    outcome = _test(command.args[:-1] if command.argv[0] == "[" else command.args, expander, ("-v",))
    return outcome if command.argv[0] != "[" or command.args[-1:] == ["]"] else (None, expander.state)


def _test(words: list[str], expander: Expander, calculating: tuple[str, ...]) -> Outcome:
    """`calculating` lists the operators whose operands are arithmetic."""
    if any(word in calculating for word in words):
        arithmetic.evaluate(plain(" ; ".join(word for word in words if word != "=")), expander)
    state = expander.state
    if words[:-1] in (["-e"], ["-f"], ["!", "-e"], ["!", "-f"]) and isinstance(folder := state.get(CWD), str):
        missing = {**state, MISSING_FILE: posixpath.join(folder, words[-1])}
        return (missing, state) if words[0] == "!" else (state, missing)
    holds = _holds(words) if all(map(is_literal, words)) else None
    return (state, state) if holds is None else (state, None) if holds else (None, state)


def _holds(words: list[str]) -> bool | None:
    match words:
        case [left, "=" | "==" | "!=" as operator, right]:
            return (left == right) != (operator == "!=")
        case ["-z" | "-n" as operator, value]:
            return bool(value) == (operator == "-n")
        case [left, "-eq" | "-ne" | "-lt" | "-gt" as operator, right] if is_number(left) and is_number(right):
            one, other = int(left), int(right)
            return {"-eq": one == other, "-ne": one != other, "-lt": one < other, "-gt": one > other}[operator]
    return None
