"""Loops: followed turn by turn while the turns are known, and otherwise until nothing new can happen."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from herma.shell.command import Command, Frame, maybe
from herma.shell.expansion import Expander
from herma.shell.limits import MAX_ALTERNATIVES, MAX_NESTING, PastLimit
from herma.shell.marks import UNKNOWN, derived_from, is_literal
from herma.shell.state import ARGUMENTS, Outcome, State, assigned, either, join, widened_since
from herma.shell.syntax import For, Subshell, While
from herma.shell.variables import assign

if TYPE_CHECKING:
    from herma.shell.interpreter import Interpreter

_TURNS_BEFORE_WIDENING = 2
_TURNS_WHEN_SKIMMING = 8
# One turn gives the state in which the loop goes on, and that in which it is left.
Turn = Callable[[State], tuple[State | None, State | None]]


def run_while(shell: Interpreter, node: While, frame: Frame, state: State) -> Outcome:
    frame = _inside(frame)

    def turn(state: State) -> tuple[State | None, State | None]:
        since = len(shell.jumps)
        holds, ends = shell.condition(node.condition, frame, state)
        after = join(*shell.branch(node.body, frame, holds, state))
        return join(after, shell.catch("continue", since)), join(ends, shell.catch("break", since))

    left: State | None = None
    # A loop that uses up its arguments is followed exactly, since that is how scripts read their options.
    for _ in range(MAX_ALTERNATIVES):
        before = state.get(ARGUMENTS)
        if not (isinstance(before, tuple) and before):
            break
        after, ended = turn(state)
        left = join(left, ended)
        if after is None or after == state:
            return either(left)
        state, arguments = after, after.get(ARGUMENTS)
        if not isinstance(arguments, tuple) or len(arguments) >= len(before):
            break
    left = join(left, _settle(shell, turn, state)[1])
    if left is None and isinstance(node.body, Subshell) and node.body.background:
        shell.world.fork_bomb("while", Command([], "", UNKNOWN, frame, state))
    return either(left)


def run_for(shell: Interpreter, node: For, frame: Frame, state: State) -> Outcome:
    inside = _inside(frame)

    def turn(value: str, state: State) -> tuple[State | None, State | None]:
        def run(expander: Expander) -> Outcome:
            assign(node.name, value, expander)
            return shell.run(node.body, maybe(inside), expander.state)

        since = len(shell.jumps)
        after = join(*shell.each_way(run, frame, state))
        return join(after, shell.catch("continue", since)), shell.catch("break", since)

    def run(expander: Expander) -> Outcome:
        values = expander.fields(node.words)
        if shell.skimmed is not None and len(values) > (1 if frame.in_loop else _TURNS_WHEN_SKIMMING):
            values = [derived_from(*values)]
        live: State | None = expander.state
        left = None
        for value in values or [UNKNOWN]:
            if live is None or not values:
                shell.branch(node.body, inside, None, assigned(expander.state, node.name, value))
            else:
                # A pattern or an unknown value stands for any number of turns.
                live, broken = turn(value, live) if is_literal(value) else any_turns(partial(turn, value), live)
                left = join(left, broken)
        return either(join(live, left))

    def any_turns(turn: Turn, state: State) -> tuple[State | None, State | None]:
        after, broken = turn(state)
        if after is None or after == assigned(state, node.name, after.get(node.name)):
            return join(state, after), broken
        if shell.skimmed is not None:
            return widened_since(state, after), broken
        after, also_broken = _settle(shell, turn, after)
        return join(state, after), join(broken, also_broken)

    return shell.each_way(run, frame, state)


def _inside(frame: Frame) -> Frame:
    return replace(frame, in_loop=True, loops=frame.loops + 1)


def _settle(shell: Interpreter, turn: Turn, state: State) -> tuple[State, State | None]:
    """A state that covers the start of every turn, and the state in which the loop is left."""
    left: State | None = None
    for count in range(MAX_NESTING):
        after, ended = turn(state)
        left = join(left, ended)
        again = join(state, after) or state
        if shell.skimmed is not None:
            return widened_since(state, again), join(left, left and widened_since(state, again))
        if count >= _TURNS_BEFORE_WIDENING:
            again = widened_since(state, again)
        if again == state:
            return state, left
        state = again
    raise PastLimit("a loop does not settle")
