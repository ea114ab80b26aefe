"""Bounds on the work spent on one command. Past any of them the answer is `Opaque`."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

MAX_TEXT = 2_000_000
"""Characters in a command, or in a script that it runs."""
MAX_NESTING = 48
"""Levels of grouping and substitution, and also of functions, launchers and shells."""
MAX_BRACE_WORDS = 10_000
MAX_STEPS = 50_000
"""A step is the work of judging one short command. Each turn of a loop and each possible value of a variable counts."""
SCRIPT_STEPS = 2_000
"""Steps spent on following one command of a script that was already on disk, before it is skimmed instead."""
FOLLOWED_SCRIPT_STEPS = 15_000
"""Steps spent on such scripts in all, before the rest of them is only skimmed."""
MAX_SCRIPT_STEPS = 100_000
"""Steps spent on such scripts in all, skimming included. They do not count towards `MAX_STEPS`."""
MAX_WAYS = 256
"""Combinations of values under which one command is judged, before further values count as unknown."""
MAX_EXPANDED = 20_000_000
"""Characters that expansions may produce in all."""
MAX_VARIABLES = 2_000
MAX_ALTERNATIVES = 32
"""Possible values that are tracked for one variable, before it counts as unknown."""


class Unreadable(Exception):
    """The text is not valid shell, or uses syntax whose meaning differs between shells."""


class PastLimit(Exception):
    """Reading on would take more than the limits allow."""


class Budget:
    """The work that is left for one command."""

    def __init__(self) -> None:
        self.steps: float = 0
        self.characters = 0
        self.script_steps: float = 0
        self._limit: float = MAX_STEPS

    def for_script(self, work: Callable[[], T], steps: float = MAX_SCRIPT_STEPS) -> T:
        """Does some work on a script on disk, in at most this many steps of the scripts' own allowance."""
        outer = self.steps, self.characters, self._limit
        self.steps, self.characters, self._limit = 0, 0, min(steps, MAX_SCRIPT_STEPS - self.script_steps)
        try:
            return work()
        finally:
            self.script_steps += self.steps
            self.steps, self.characters, self._limit = outer

    def spend(self, steps: float = 1) -> None:
        self.steps += steps
        if self.steps > self._limit:
            raise PastLimit("it takes too much work to judge")

    def produce(self, characters: int) -> None:
        self.characters += characters
        if self.characters > MAX_EXPANDED:
            raise PastLimit("it expands to too much text")
        self.spend(characters / 2000)
