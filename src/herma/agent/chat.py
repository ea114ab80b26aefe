"""A person's side of the conversation: the slash commands, with no terminal in them."""

import math
import re
import time
from collections.abc import Callable, Collection, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Self

from herma.agent.loop import Agent, OnText, OnTool, Reply
from herma.filters.visible import visible
from herma.guard.api import Guard
from herma.guard.gate import YOLO_WARNING
from herma.guard.undoing import undo_between, undo_earlier
from herma.model import BadMessage

if TYPE_CHECKING:
    from herma.store.checkpoints.restore import UndoResult

COMMANDS = MappingProxyType(
    {
        "/new": "start a new conversation",
        "/sessions": "list your conversations",
        "/resume": "go on with the last one, or with /resume ID",
        "/undo": "take back the last turn's changes to files",
        "/yolo": "switch approval prompts off or on, for this session",
        "/help": "show this list",
    }
)
_MOST_PATHS = 10


def is_command(line: str) -> bool:
    """One line that starts with a slash and a word. `/etc/hosts is wrong` is not one."""
    return re.fullmatch(r"/[A-Za-z]+(?:[ \t].*)?", line.strip()) is not None


class Chat:
    """Each conversation gets a guard of its own, so that none inherits another's grants, taint or YOLO state."""

    def __init__(
        self,
        open_guard: Callable[[], Guard],
        *,
        resume: str | None = None,
        commands: Collection[str] = COMMANDS,
        undoes_earlier: bool = False,
    ) -> None:
        """`commands` are those that this person may use. With `undoes_earlier`, /undo reaches their past sessions."""
        self._undoes_earlier = undoes_earlier
        self._open_guard = open_guard
        self._commands = [name for name in COMMANDS if name in commands]
        self.agent = self._open(resume)
        self._turns: list[tuple[float, float]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self.agent.guard:
            self.agent.close()

    def say(self, text: str, *, on_text: OnText | None = None, on_tool: OnTool | None = None) -> Reply:
        start = time.time()
        try:
            return self.agent.reply(text, on_text=on_text, on_tool=on_tool)
        finally:
            self._turns.append((start, math.nextafter(time.time(), math.inf)))

    def command(self, line: str) -> str:
        """Only for a line that a person typed, and not while a reply is under way. Returns what to tell them."""
        name, *rest = line.split(maxsplit=1)
        name, argument = name.lower(), "".join(rest).strip()
        if name not in self._commands:
            raise BadMessage(f"There is no command {visible(name[:40])}. /help lists them.")
        if argument and name not in ("/resume", "/yolo"):
            raise BadMessage(f"{name} takes nothing after it.")
        handlers: dict[str, Callable[[], str]] = {
            "/new": self._new,
            "/sessions": self._sessions,
            "/resume": lambda: self._resume(argument),
            "/undo": self._undo,
            "/yolo": lambda: self._yolo(argument.lower()),
            "/help": lambda: "\n".join(f"{each:10} {COMMANDS[each]}" for each in self._commands),
        }
        answer = handlers[name]()
        return visible(self.agent.guard.redact(answer))

    def _open(self, resume: str | None) -> Agent:
        guard = self._open_guard()
        try:
            return Agent(guard, keep_history=True, resume=resume)
        except BaseException:
            guard.close()
            raise

    def _switch(self, resume: str | None) -> None:
        agent = self._open(resume)
        try:
            self.close()
        finally:
            self.agent, self._turns = agent, []

    def _new(self) -> str:
        self._switch(None)
        return "New conversation."

    def _sessions(self) -> str:
        rows = [
            f"{'*' if each.id == self.agent.conversation else ' '} {each.id}  "
            f"{time.strftime('%Y-%m-%d %H:%M', time.localtime(each.updated))}  {each.title[:48]}"
            for each in self.agent.history.recent()
        ]
        return "\n".join(rows) or "You have no conversations yet."

    def _resume(self, prefix: str) -> str:
        history = self.agent.history
        found = [history.find(prefix)] if prefix else [e for e in history.recent(2) if e.id != self.agent.conversation]
        if not found:
            raise BadMessage("You have no earlier conversation.")
        self._switch(found[0].id)
        return f"Resumed {found[0].id}: {found[0].title}"

    def _yolo(self, wish: str) -> str:
        if wish not in ("", "on", "off"):
            raise BadMessage("/yolo takes on, off or nothing.")
        guard = self.agent.guard
        guard.yolo = wish == "on" if wish else not guard.yolo
        if guard.yolo:
            return YOLO_WARNING
        return "YOLO is off, but approvals.mode is off too." if guard.gate.prompts_are_off else "YOLO is off."

    def _undo(self) -> str:
        while self._turns:
            result = undo_between(self.agent.guard.gate, *self._turns[-1])
            if not (result and result.failed):
                self._turns.pop()
            if result:
                return self._undone(result)
        if self._undoes_earlier and (result := undo_earlier(self.agent.guard.gate)):
            return self._undone(result)
        return "There are no changes to undo." + " `herma undo` reaches earlier sessions." * (not self._undoes_earlier)

    def _undone(self, result: "UndoResult") -> str:
        self.agent.tell(f"The user undid an earlier turn's changes to: {_listed(result.restored)}.")
        lines = [f"Put back: {_listed(result.restored)}."]
        lines += [f"Kept your own later edits: {_listed(result.kept)}."] if result.kept else []
        lines += [f"Left as it is: {each.path} ({each.reason})" for each in (*result.failed, *result.left)]
        lines = lines[:_MOST_PATHS]
        lines += [f"To redo it: herma undo {result.checkpoint.id}"] if result.checkpoint else []
        return "\n".join(lines)


def _listed(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - _MOST_PATHS:,} more" if len(paths) > _MOST_PATHS else ""
    return (", ".join(paths[:_MOST_PATHS]) or "nothing") + more
