from collections.abc import Callable

from msgspec import Struct

from herma.shell.command import Command, Machine, World
from herma.shell.limits import MAX_EXPANDED, MAX_STEPS, PastLimit


class Launch(Struct):
    """A command that a launcher starts."""

    argv: list[str] = []
    text: str | None = None
    """Shell text to run instead; `argv` is then its `$0` and arguments."""
    cwd: str | None = None
    env: dict[str, str] = {}
    clears_environment: bool = False
    keeps_input: bool = True
    machine: Machine | None = None
    is_typed: bool = False
    """The text is typed into a terminal, where something other than a shell may be reading."""


Launcher = Callable[[Command, World], list[Launch]]


def check_size(words: int, characters: int = 0) -> None:
    """For a launcher that multiplies its arguments, before it does so."""
    if words > 4 * MAX_STEPS or characters > MAX_EXPANDED:
        raise PastLimit("it starts too many commands")


def split_assignments(words: list[str]) -> tuple[dict[str, str], list[str]]:
    """The leading NAME=value words, and the rest."""
    count = next((at for at, word in enumerate(words) if "=" not in word[1:]), len(words))
    return {name: value for name, _, value in (word.partition("=") for word in words[:count])}, words[count:]
