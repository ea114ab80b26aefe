"""What the interpreter reports, and to whom."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from herma.shell.marks import NAME, UNKNOWN, is_unknown, shown
from herma.shell.state import UNSET, State

ELSEWHERE = {"HOME": f"/home/{NAME}"}
"""All that is known of another machine's environment."""

_NEEDS_QUOTES = frozenset(" \t\n'\"\\$`|&;<>()*?")


class Machine(Struct, frozen=True):
    """Somewhere other than this machine: an ssh host, a container, a pod."""

    name: str
    mounts: tuple[tuple[str, str], ...] = ()
    """Its folders that are really ours, as (there, here)."""
    disposable: bool = False
    """Made for this command, so that nothing of value is in it yet."""


class Frame(Struct):
    """The circumstances under which a piece of a script runs."""

    environ: Mapping[str, str]
    machine: Machine | None = None
    stdin: str | None = None
    script: str = ""
    """The script file that is being read."""
    lenient: bool = False
    """That file was already on disk, so only what is definite in it counts."""
    posix: bool = False
    conditional: bool = False
    """It may not run at all."""
    unreachable: bool = False
    """As far as can be told it does not run. It is judged all the same."""
    in_loop: bool = False
    loops: int = 0
    """The loops that `break` surely leaves: those within the same function and subshell."""
    tested: bool = False
    """Its failure is tested for, so `set -e` ignores it."""
    can_return: bool = False
    calls: tuple[Call, ...] = ()
    depth: int = 0
    forks: int = 0
    branches: int = 0


class Call(Struct):
    """A function or script that has not returned, and how many forks and branches had been entered before it."""

    name: str
    forks: int
    branches: int
    argv: list[str]
    state: State
    text: str
    """That of a script on disk."""


class Command(Struct):
    """One program with its resolved words, which may hold `marks`. A bare redirection has no words."""

    argv: list[str]
    name: str
    """The program without its folder, in lower case as some file systems would find it."""
    cwd: str
    frame: Frame
    state: State
    env: Mapping[str, str] = {}
    """Variables set for this command alone."""
    launcher: Command | None = None
    """The `sudo`, `env`, `xargs` or the like that starts it on the same machine."""

    @property
    def args(self) -> list[str]:
        return self.argv[1:]

    @property
    def stdin(self) -> str | None:
        return self.frame.stdin

    def variable(self, name: str) -> str | None:
        value = self.env.get(name, self.state.get(name, self.frame.environ.get(name)))
        return None if value is None or value == UNSET else value if isinstance(value, str) else UNKNOWN

    def absolute(self, path: str) -> str:
        """Not normalised, since `..` after a link cannot be worked out from the text."""
        return path if path.startswith("/") or is_unknown(path[:1]) else f"{self.cwd}/{path}"

    def __str__(self) -> str:
        return shown(" ".join(map(_quoted, self.argv)))


def maybe(frame: Frame) -> Frame:
    return replace(frame, conditional=True, branches=frame.branches + 1)


def with_environment(command: Command) -> State:
    """The state as a function, `eval` or `source` sees it."""
    return {**command.state, **command.env, **{f"export {name}": "" for name in command.env}}


def program_name(word: str) -> str:
    return word[word.rfind("/") + 1 :].lower()


def _quoted(word: str) -> str:
    if word and _NEEDS_QUOTES.isdisjoint(word):
        return word
    return "'" + word.replace("'", "'\\''") + "'"


class Source(Struct):
    """One content that a script file may have when it is run."""

    text: str
    on_disk: bool


class World(Protocol):
    """Hears of every effect, in order, and answers the few questions that the text cannot."""

    def run(self, command: Command) -> str | None:
        """A program starts. Returns what it prints, if that is known."""

    def export(self, name: str, value: str, site: Command) -> None: ...

    def read(self, path: str, site: Command) -> str:
        """A file is read. Returns its content."""

    def redirect(self, path: str, text: str, append: bool, site: Command) -> None: ...

    def pipe(self, text: str) -> str:
        """A path from which `text` can be read."""

    def sources(self, path: str, site: Command) -> list[Source]:
        """Empty for a file that is missing or not text."""

    def is_folder(self, path: str, site: Command) -> bool: ...

    def paths(self, pattern: str, site: Command) -> list[str]:
        """The files that a path or pattern names, with links resolved. Where that is not known, the pattern itself."""

    def opaque(self, reason: str, value: str, site: Command) -> None:
        """Something runs that cannot be worked out. `value` is as much of it as is known."""

    def unparsed(self, reason: str, site: Command) -> None:
        """Some text is not valid shell, or is past a limit, so that anything may be in it."""

    def fork_bomb(self, name: str, site: Command) -> None: ...
