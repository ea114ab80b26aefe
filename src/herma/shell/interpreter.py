"""Follows a script's control flow without running anything, and tells the `World` what it would do."""

from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import Any

from msgspec.structs import replace

from herma.shell import conditions, loops, simple
from herma.shell.command import Command, Frame, World, maybe
from herma.shell.expansion import Expander, Picks
from herma.shell.limits import FOLLOWED_SCRIPT_STEPS, MAX_NESTING, SCRIPT_STEPS, Budget, PastLimit, T, Unreadable
from herma.shell.marks import UNKNOWN, is_literal
from herma.shell.parser import Script
from herma.shell.redirects import STANDARD_OUTPUT, redirected
from herma.shell.state import (
    ARGUMENTS,
    CWD,
    EXIT_ON_ERROR,
    OUTPUT,
    STEP_TRAPS,
    Choice,
    Outcome,
    State,
    Value,
    alternatives,
    assigned,
    choice_of,
    either,
    join,
    merge,
    on_both,
    outputs_of,
    printed,
    restored,
    strings,
    thinned,
)
from herma.shell.syntax import (
    AndOr,
    Arithmetic,
    Case,
    Conditional,
    For,
    Function,
    If,
    Negation,
    Node,
    Pipeline,
    Redirected,
    Sequence,
    Simple,
    Subshell,
    While,
)

_DESCRIPTORS = frozenset(f">{number}" for number in range(2, 10))


class Interpreter:
    def __init__(self, world: World) -> None:
        self.world = world
        self.budget = Budget()
        self.jumps: list[tuple[str, int, State]] = []
        """Each `break`, `continue`, `return` or `exit` that nothing has caught yet, with its levels and state."""
        self.traps: list[tuple[str, Frame]] = []
        self.stopped: State | None = None
        """Where `set -e` may have ended this shell."""
        self.abandoned: State | None = None
        """Where an error may have made bash drop the rest of the line, and go on with the next."""
        self.on_success: State = {}
        """What a rule wants to know later, on the paths where the program that it is judging has succeeded."""
        self.skimmed: set[tuple[str, ...]] | None = None
        """While a script is skimmed, the calls of functions that have been followed. See `leniently`."""
        self._parsed: dict[tuple[str, bool, bool], Script] = {}

    def start(self, text: str, cwd: str, environ: Mapping[str, str]) -> None:
        frame = Frame(environ)
        state: State = {CWD: cwd}
        try:
            if not is_literal(text) or "\0" in text:
                raise PastLimit("it holds characters that no shell can be given")
            self._finish(self.run_text(text, frame, state), frame, state, is_used=False)
        except (PastLimit, Unreadable, RecursionError) as error:
            self._give_up(error, frame, state)

    def charge_text(self, characters: int) -> None:
        """For rules that read text of their own, such as inline code."""
        self.budget.produce(characters + 20)

    def descend(self, frame: Frame) -> Frame:
        if frame.depth >= MAX_NESTING:
            raise PastLimit(f"it nests more than {MAX_NESTING} levels deep")
        return replace(frame, depth=frame.depth + 1)

    def run_text(self, text: str, frame: Frame, state: State) -> Outcome:
        script = self._parsed.get((text, frame.posix, frame.lenient))
        if script is None:
            if frame.depth:
                self.budget.produce(len(text) // 8 if frame.lenient else len(text) * 4)
            script = self._parsed[text, frame.posix, frame.lenient] = Script(text, frame.posix, self.budget)
        outcome: Outcome = state, None
        live: State | None = state
        since, index, dropped = len(self.jumps), 0, None
        next_command = partial(self._read_on, script) if frame.lenient else script.command
        try:
            while (live or dropped or not frame.lenient) and (found := next_command(index)):
                index += 1
                if len(self.jumps) > since and not frame.conditional:
                    frame = maybe(frame)
                state, outer, self.abandoned = live or state, self.abandoned, None
                if frame.lenient:
                    outcome, live = self._lenient_step(found[0], frame, live, state)
                else:
                    outcome, live = self._step(found[0], frame, live, state)
                if not (outer or dropped or self.abandoned):
                    continue
                dropped = join(dropped, self.abandoned)
                # The error that ends a line of `eval` text may end the line of the `eval` too.
                self.abandoned = join(outer, self.abandoned) if frame.depth else None
                if dropped and found[1]:
                    outcome, live, dropped = (outcome[0], join(outcome[1], dropped)), join(live, dropped), None
        except Unreadable as error:
            self.world.unparsed(str(error), Command([], "", UNKNOWN, frame, state))
            return either(join(*outcome) or state)
        except (PastLimit, RecursionError) as error:
            if not frame.lenient:
                raise
            return self._give_up(error, frame, live or state)
        return outcome

    def _read_on(self, script: Script, index: int) -> tuple[Node, bool] | None:
        return self.budget.for_script(lambda: script.command(index))

    def _give_up(self, error: Exception, frame: Frame, state: State) -> Outcome:
        """Anything may be in what is left unread, so this counts even in a script on disk."""
        reason = "it nests too deeply" if isinstance(error, RecursionError) else str(error)
        self.world.unparsed(reason, Command([], "", UNKNOWN, replace(frame, lenient=False), state))
        return either(printed(state, UNKNOWN))

    def leniently(self, run: Callable[[], T]) -> T:
        """Runs code from a script on disk, and skims it if following it takes too long.

        Skimming still judges every command, but in time that grows only with the text: a variable that may hold several
        values is unknown, an open-ended loop takes one turn, and a function is followed once for the same arguments.
        """
        if self.skimmed is not None:
            return self.budget.for_script(run)
        if self.budget.script_steps <= FOLLOWED_SCRIPT_STEPS:
            since = len(self.jumps)
            try:
                return self.budget.for_script(run, SCRIPT_STEPS)
            except (PastLimit, RecursionError):
                del self.jumps[since:]
        self.skimmed = set()
        try:
            return self.budget.for_script(run)
        finally:
            self.skimmed = None

    def run(self, node: Node, frame: Frame, state: State) -> Outcome:
        return _RUN[type(node)](self, node, frame, state)

    def subshell(self, run: Callable[[], Outcome], frame: Frame, state: State) -> State:
        """The state in which a shell of its own ends, after its traps."""
        outer = self.jumps, self.traps, self.stopped, self.abandoned
        self.jumps, self.traps, self.stopped, self.abandoned = [], [], None, None
        try:
            return self._finish(run(), frame, state, is_used=OUTPUT in state or "shopt lastpipe" in state)
        finally:
            self.jumps, self.traps, self.stopped, self.abandoned = outer

    def _finish(self, outcome: Outcome, frame: Frame, state: State, is_used: bool) -> State:
        if not (is_used or self.traps):
            return state
        last = join(join(*outcome), join(self.stopped, self.abandoned))
        for _, _, left in self.jumps:
            last = join(last, left)
        last = last or state
        # A trap may set another, which the loop then reaches too.
        for text, origin in self.traps:
            last = self._trap(
                text, replace(frame, script=origin.script, lenient=origin.lenient), last, last.get(STEP_TRAPS)
            )
        return last

    def _trap(self, text: str, frame: Frame, state: State, active: Value = None) -> State:
        frame, inner = self.descend(maybe(frame)), {**state, STEP_TRAPS: active}
        after = join(*self.run_text(text, frame, inner))
        return join(state, restored(after, [STEP_TRAPS], state)) or state

    def _step_traps(self, frame: Frame, state: State) -> State:
        for texts in alternatives(state.get(STEP_TRAPS)):
            for text in strings(texts):
                state = self._trap(text, frame, state)
        return state

    def capture(self, node: Node, frame: Frame, state: State) -> list[str]:
        """Everything that a subshell may print."""
        inner = {**state, OUTPUT: "", EXIT_ON_ERROR: None}
        for key in inner.keys() & _DESCRIPTORS:
            if inner.get(key) in STANDARD_OUTPUT:
                del inner[key]
        frame = replace(frame, loops=0) if frame.loops else frame
        return outputs_of(self.subshell(lambda: self.run(node, frame, inner), frame, inner))

    def catch(self, kind: str, since: int) -> State | None:
        """Takes the jumps of one kind that were made since `len(self.jumps)` was `since`."""
        caught, passing = None, []
        for made, levels, state in self.jumps[since:]:
            if made == kind and levels <= 1:
                caught = join(caught, state)
            else:
                passing.append((made, levels - (made == kind), state))
        self.jumps[since:] = passing
        return caught

    def returned(self, outcome: Outcome, since: int) -> Outcome:
        """The outcome of a function or sourced script, with its `return`s."""
        if len(self.jumps) == since:
            return outcome
        outcome = merge(outcome, (self.catch("succeed", since), self.catch("fail", since)))
        return merge(outcome, either(self.catch("return", since)))

    def each_way(self, run: Callable[[Expander], Outcome], frame: Frame, state: State) -> Outcome:
        """Runs once for each combination of the possible values that `run` uses."""
        ways: list[Picks] = [()]
        outcome: Outcome = None, None
        for picks in ways:
            self.budget.spend(1 + len(state) / 200)
            found = run(Expander(self, frame, state, picks, ways))
            outcome = merge(outcome, found) if picks else found
        return outcome

    def branch(self, node: Node, frame: Frame, state: State | None, other: State | None) -> Outcome:
        """Runs from `state`, where `other` is the state of the way not taken."""
        if state is not None:
            return self.run(node, frame if other is None else maybe(frame), state)
        if other is not None and not frame.lenient:
            # In the command itself even unreachable code is judged, so that no verdict rests on a proof that it is.
            since = len(self.jumps)
            self.run(node, replace(maybe(frame), unreachable=True), other)
            del self.jumps[since:]
        return None, None

    def _simple(self, node: Simple, frame: Frame, state: State) -> Outcome:
        if not state.get(STEP_TRAPS):
            return self.each_way(partial(simple.run, node), frame, state)
        outcome = self.each_way(partial(simple.run, node), frame, self._step_traps(frame, state))
        return on_both(outcome, partial(self._step_traps, frame))

    def _step(self, node: Node, frame: Frame, live: State | None, last: State) -> tuple[Outcome, State | None]:
        """Runs one command of a list. Returns also the state in which the list goes on."""
        outcome = ok, failed = (
            _RUN[type(node)](self, node, frame, live) if live else self.branch(node, frame, None, last)
        )
        if ok and failed and failed.get(EXIT_ON_ERROR) == "on" and not frame.tested and isinstance(node, Simple):
            if self.traps or OUTPUT in failed:
                self.stopped = join(self.stopped, failed)
            return outcome, ok
        return outcome, ok if ok is failed else join(ok, failed)

    def _lenient_step(self, node: Node, frame: Frame, live: State | None, last: State) -> tuple[Outcome, State | None]:
        """Each command of a script has a budget of its own, so that a hard one does not hide those after it."""
        if live and self.budget.script_steps > FOLLOWED_SCRIPT_STEPS:
            live = thinned(live, frame.environ)
        return self.leniently(lambda: self._step(node, frame, live, last))

    def _sequence(self, node: Sequence, frame: Frame, state: State) -> Outcome:
        outcome: Outcome = state, None
        live: State | None = state
        since = len(self.jumps)
        for item in node.items:
            if len(self.jumps) > since and not frame.conditional:
                frame = maybe(frame)
            state = live or state
            outcome, live = self._step(item, frame, live, state)
        return outcome

    def _pipeline(self, node: Pipeline, frame: Frame, state: State) -> Outcome:
        frames = [forked := replace(frame, forks=frame.forks + 1)]
        for command in node.commands[:-1]:
            texts = choice_of([text for each in frames for text in self.capture(command, each, state)])
            frames = [
                replace(forked, stdin=str(text), conditional=frame.conditional or isinstance(texts, Choice))
                for text in alternatives(texts)
            ]
        keeps = "shopt lastpipe" in state
        if len(frames) == 1:
            return self._apart(node.commands[-1], frames[0], state, keeps)
        return reduce(merge, [self._apart(node.commands[-1], each, state, keeps) for each in frames])

    def _subshell(self, node: Subshell, frame: Frame, state: State) -> Outcome:
        # What runs in the background may not have happened by the time of the next command.
        inner = replace(frame, forks=frame.forks + 1, conditional=True) if node.background else frame
        return self._apart(node.body, inner, state)

    def _apart(self, node: Node, frame: Frame, state: State, may_keep_state: bool = False) -> Outcome:
        frame = replace(frame, loops=0) if frame.loops else frame
        last = self.subshell(lambda: self.run(node, frame, state), frame, state)
        after = restored(state, [OUTPUT], last) if OUTPUT in state else state
        return either(join(after, last) if may_keep_state else after)

    def condition(self, node: Node, frame: Frame, state: State | None, other: State | None = None) -> Outcome:
        return self.branch(node, frame if frame.tested else replace(frame, tested=True), state, other)

    def _negation(self, node: Negation, frame: Frame, state: State) -> Outcome:
        ok, failed = self.condition(node.body, frame, state)
        return failed, ok

    def _and_or(self, node: AndOr, frame: Frame, state: State) -> Outcome:
        ok, failed = self.condition(node.first, frame, state)
        for at, (operator, command) in enumerate(node.rest, 1):
            run = self.branch if at == len(node.rest) else self.condition
            if operator == "&&":
                ok, also_failed = run(command, frame, ok, failed if ok else failed or state)
                failed = join(failed, also_failed)
            else:
                also_ok, failed = run(command, frame, failed, ok if failed else ok or state)
                ok = join(ok, also_ok)
        return ok, failed

    def _redirected(self, node: Redirected, frame: Frame, state: State) -> Outcome:
        def run(expander: Expander) -> Outcome:
            return redirected(node.redirects, expander, lambda: self.run(node.body, expander.frame, expander.state))

        return self.each_way(run, frame, state)

    def _function(self, node: Function, frame: Frame, state: State) -> Outcome:
        node.script = frame.script if frame.lenient else ""
        state = assigned(state, f"{node.name}()", node)
        if node.name == "command_not_found_handle":
            self.branch(node.body, frame, None, {**state, ARGUMENTS: UNKNOWN})
        return state, None


_RUN: dict[type, Callable[[Interpreter, Any, Frame, State], Outcome]] = {
    Simple: Interpreter._simple,
    Sequence: Interpreter._sequence,
    Pipeline: Interpreter._pipeline,
    Subshell: Interpreter._subshell,
    Negation: Interpreter._negation,
    AndOr: Interpreter._and_or,
    Redirected: Interpreter._redirected,
    If: conditions.run_if,
    While: loops.run_while,
    For: loops.run_for,
    Case: conditions.run_case,
    Conditional: conditions.run_conditional,
    Arithmetic: conditions.run_arithmetic,
    Function: Interpreter._function,
}
