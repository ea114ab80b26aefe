"""Draws a turn. Whatever a model or a tool wrote is made visible first, so the only escapes are Herma's own."""

import os
import re
import shutil
from collections.abc import Iterator
from typing import Any, TextIO

import click

from herma.agent.loop import ToolEvent
from herma.approvals.terminal import rows, wrapped
from herma.filters.visible import visible
from herma.guard.gate import YOLO_WARNING

_SUBJECTS = ("command", "code", "pattern", "path", "query", "url", "urls", "name")
_FIRST_LINES, _LAST_LINES = 2, 3
_FAILURE_LINES = 8
_CHANGED_LINES = 12
_LONGEST_COMPARED = 20_000
_LOGGED_COLUMNS = 400
_MARGIN = "  │ "
_ERASE_LINE = "\r\x1b[K"
_FENCE = r"\s*(?:```|~~~)"
# Indented code and a table's rows, which like fenced code must be copied and read as they were written.
_VERBATIM = r"(?: {4}|\t)(?!\s*(?:[-*+]|\d+[.)]) )|\s*\|"
_LIST_MARK = r"\s*(?:(?:[-*+>]|\d+[.)]) +)?"


class Screen:
    def __init__(self, file: TextIO, *, shows_results: bool = True) -> None:
        self._file = file
        self._shows_results = shows_results
        self._status = ""
        self._is_in_code = False

    def line(self, text: str = "", **style: Any) -> None:
        """Herma's own words, wrapped to the terminal."""
        self._write([self._styled(row, **style) for line in visible(text).split("\n") for row in self._wrapped(line)])

    def text(self, text: str) -> None:
        """Whole lines of an answer, or its end."""
        shown: list[str] = []
        for line in visible(text.replace("\r", "")).removesuffix("\n").split("\n"):
            self._is_in_code ^= re.match(_FENCE, line) is not None
            shown += [line] if self._is_in_code or re.match(_VERBATIM, line) else self._wrapped(line)
        self._write(shown)

    def notice(self, message: str) -> None:
        self.line(f"herma: {message}", fg="yellow")

    def warn_of_yolo(self) -> None:
        self.line(YOLO_WARNING, fg="red", bold=True)

    def tool(self, event: ToolEvent) -> None:
        if event.result is None:
            self._write([self._heading(event)])
        elif event.has_failed:
            lines = _lines_of(event.result)[:_FAILURE_LINES]
            shown = [row for line in lines for row in self._wrapped(visible(line[:_LOGGED_COLUMNS]), len(_MARGIN))]
            self._write([self._styled(_MARGIN + row, fg="red") for row in shown])
        elif self._shows_results:
            summary = _summary(event, _lines_of(event.result))
            self._write([self._styled(self._fitted(_MARGIN + line), **style) for line, style in summary])

    def status(self, text: str) -> str:
        """It stays below whatever is written, until another replaces it. Returns the one before."""
        earlier = self._status
        if self._is_terminal:
            self._write([], self._fitted(text))
        return earlier

    def show_stopping(self) -> None:
        """For a signal handler, which must not enter the file's buffer."""
        if self._status:
            os.write(self._file.fileno(), (_ERASE_LINE + self._styled("stopping…", dim=True)).encode())

    def end_turn(self) -> None:
        self.status("")
        self._is_in_code = False  # An answer that broke off may have left a fence open.

    @property
    def _is_terminal(self) -> bool:
        return self._file.isatty() and os.environ.get("TERM") != "dumb"

    def _heading(self, event: ToolEvent) -> str:
        named = (event.arguments[name] for name in _SUBJECTS if event.arguments.get(name))
        everything = " ".join(f"{name}={value}" for name, value in event.arguments.items())
        first, *more = str(next(named, everything)).strip().split("\n")
        head = f"• {event.name} "
        return self._styled(head, fg="cyan") + self._fitted(first + " …" * bool(more), len(head))

    def _columns(self) -> int:
        return shutil.get_terminal_size().columns - 1 if self._is_terminal else _LOGGED_COLUMNS

    def _wrapped(self, line: str, margin: int = 0) -> list[str]:
        if not self._is_terminal or len(line) <= self._columns() - margin:
            return [line]
        mark = re.match(_LIST_MARK, line)
        indent = " " * min(mark.end() if mark else 0, self._columns() // 2)
        return wrapped(line, self._columns() - margin, "", indent, breaks_words=False) or [""]

    def _fitted(self, line: str, margin: int = 0) -> str:
        room = max(self._columns() - margin, 10)
        line = visible(line[: room + 1].expandtabs(4))
        return line if len(rows(line, room)) == 1 else f"{rows(line, room - 1)[0]}…"

    def _styled(self, text: str, **style: Any) -> str:
        has_colour = text and style and self._is_terminal and not os.environ.get("NO_COLOR")
        return click.style(text, **style) if has_colour else text

    def _write(self, lines: list[str], status: str | None = None) -> None:
        erase = _ERASE_LINE if self._status else ""
        self._status = self._status if status is None else status
        self._file.write(erase + "".join(f"{line}\n" for line in lines) + self._styled(self._status, dim=True))
        self._file.flush()


def _lines_of(result: str) -> list[str]:
    return [line for line in result.splitlines() if line.strip() and not re.match("</?untrusted-", line)]


def _summary(event: ToolEvent, lines: list[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """What a person wants of a result: an edit's change, a file's size, and how a command began and ended."""
    if event.name == "patch":
        changes = _changes(*(str(event.arguments.get(name, "")) for name in ("old_string", "new_string")))
        yield from ((line, {"fg": "red" if line[0] == "-" else "green"}) for line in changes[:_CHANGED_LINES])
        lines = [f"… {len(changes) - _CHANGED_LINES:,} more"] if len(changes) > _CHANGED_LINES else []
    elif event.name == "read_file" and len(lines) > _FIRST_LINES + _LAST_LINES:
        lines = [lines[-1] if lines[-1].startswith("[Line") else f"{len(str(event.result).splitlines()):,} lines"]
    elif (hidden := len(lines) - _FIRST_LINES - _LAST_LINES) > 1:
        lines = [*lines[:_FIRST_LINES], f"… {hidden:,} more", *lines[-_LAST_LINES:]]
    yield from ((line, {"dim": True}) for line in lines)


def _changes(old: str, new: str) -> list[str]:
    from difflib import unified_diff

    before, after = (text[:_LONGEST_COMPARED].splitlines() for text in (old, new))
    return [line for line in list(unified_diff(before, after, n=0))[2:] if not line.startswith("@@")]
