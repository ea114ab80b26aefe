"""A host's tool call and Herma's ruling on it, in terms that are the same for every host."""

from typing import Literal

from msgspec import Struct

WRAPPED_HOME = "HERMA_WRAPPED_HOME"
"""Names the home that `herma wrap` lends a hook, since it hides the real one."""


class Step(Struct, frozen=True):
    """One thing that a call does."""

    kind: Literal["command", "typed", "read", "search", "write", "edit", "delete", "move", "fetch"]
    text: str
    """The command, path or URL."""
    texts: tuple[str, ...] = ()
    """For a write or an edit, the text that it names. For a move, where to. For typed input, into which process."""


class Call(Struct, frozen=True):
    host: str
    session: str
    tool: str
    steps: tuple[Step, ...]
    cwd: str
    """Where the host's session stands."""
    workdir: str
    """Where this call runs, which the model may have chosen."""
    root: str = ""
    """The project, if the host says which it is."""
    id: str = ""
    can_ask: bool = False
    """The host will put an ask to a person, and will not run the call if there is none."""
    can_rewrite: bool = False
    is_guessed: bool = False
    """The tool is not a known one, so what was taken for a command may be none."""
    in_background: bool = False
    """The host reports its end as soon as it has started."""
    subagent: str = ""


class Ruling(Struct, frozen=True):
    answer: Literal["pass", "ask", "refuse"]
    reason: str = ""
    restored: dict[str, str] = {}
    """Each text of the call that held placeholders, and the same with the secrets back."""
    shown: str = ""
    """The action, for a host whose prompt does not show it."""


def command_line(*words: str) -> str:
    import shlex  # which most calls do not wait for

    return shlex.join(words)
