"""Asks at the controlling terminal, which no pipe or redirection of the command can reach."""

import os
import select
import termios
import textwrap
import unicodedata
from collections.abc import Iterator

from herma.approvals.request import Choice, Request

_CHOICES = {
    **dict.fromkeys(("o", "once", "y", "yes"), Choice.ONCE),
    **dict.fromkeys(("s", "session"), Choice.SESSION),
    **dict.fromkeys(("a", "always"), Choice.ALWAYS),
    **dict.fromkeys(("", "d", "deny", "n", "no"), Choice.DENY),
}
_OPTIONS = "[o]nce, [s]ession, [a]lways, [D]eny"
_NARROWEST = 16
_BOLD, _YELLOW, _DIM = "1", "1;33", "2"


def has_terminal() -> bool:
    """Whether a person could answer: there is a terminal, and this is not a background job of it."""
    try:
        descriptor = os.open("/dev/tty", os.O_RDWR | os.O_NOCTTY)
    except OSError:
        return False
    try:
        return os.tcgetpgrp(descriptor) == os.getpgrp()
    finally:
        os.close(descriptor)


def ask_at_terminal(request: Request, withdrawn: int | None = None) -> Choice | None:
    """Once the descriptor `withdrawn` is readable, it stops waiting and leaves the keyboard alone."""
    with open("/dev/tty", "w", errors="replace") as screen, open("/dev/tty", "rb", 0) as keys:
        width = max(os.get_terminal_size(screen.fileno()).columns or 80, _NARROWEST)
        screen.writelines(f"{line}\n" for line in _lines(request, width))
        while True:
            # Keys typed before the question was on screen are no answer to it.
            termios.tcflush(keys, termios.TCIFLUSH)
            screen.write(f"{_styled(_OPTIONS, _BOLD)} ({request.seconds_left:.0f} s): ")
            screen.flush()
            watched = [keys.fileno()] if withdrawn is None else [keys.fileno(), withdrawn]
            if select.select(watched, [], [], request.seconds_left)[0] != [keys.fileno()]:
                screen.write("\n")
                return None
            if (choice := _CHOICES.get(keys.read(1024).decode(errors="replace").strip().lower())) is not None:
                return choice


def _styled(text: str, style: str) -> str:
    return text if os.environ.get("NO_COLOR") else f"\x1b[{style}m{text}\x1b[0m"


def wrapped(text: str, width: int, first: str, rest: str, *, breaks_words: bool = True) -> list[str]:
    """Left whole, a long path or URL can still be copied."""
    return textwrap.wrap(
        text, width, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False, break_long_words=breaks_words
    )


def rows(line: str, width: int) -> list[str]:
    """Cuts a line into pieces that each fit a terminal of that width, where some characters take two columns."""
    pieces, start, used = [], 0, 0
    for index, char in enumerate(line):
        columns = 2 if unicodedata.east_asian_width(char) in ("W", "F") else 1
        if used + columns > width:
            pieces.append(line[start:index])
            start, used = index, 0
        used += columns
    return [*pieces, line[start:]]


def _lines(request: Request, width: int) -> Iterator[str]:
    """The reasons come last, so that a long command cannot push them off the screen."""
    action = request.action
    yield ""
    yield _styled(f"Herma asks about this {request.noun}", _YELLOW) + (f" in {action.cwd}" if action.cwd else "")
    for line in action.text.expandtabs(4).split("\n"):
        # Every row gets the margin, so that no text of the command can pass for Herma's own.
        yield from ("  │ " + _styled(row, _BOLD) for row in rows(line, width - 5))
    yield ""
    for finding, details in request.reasons():
        yield from wrapped(f"{finding.reason} [{finding.rule}]", width, "  • ", "    ")
        for detail in details:
            yield from wrapped(detail, width, "    - ", "      ")
        yield from (_styled(line, _DIM) for line in wrapped(f"Safer: {finding.safer}", width, "    ", "    "))
    for line in request.blast_radius:
        yield from (_styled(row, _YELLOW) for row in wrapped(line, width, "  ! ", "    "))
    yield ""
    yield from wrapped(f"Session and always allow only this, in {request.project}:", width, "  ", "  ")
    for line in request.scope:
        yield from wrapped(line, width, "    ", "      ")
    yield ""
