"""What keys and signals do while the agent works."""

import os
import signal
import sys
import termios
from _thread import start_new_thread
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Lock
from typing import Any

from herma.agent.loop import Agent
from herma.approvals.request import Choice, Request
from herma.approvals.terminal import ask_at_terminal

_LOCAL_MODES = 3
_MARK_PASTES, _PLAIN_PASTES = "\x1b[?2004h", "\x1b[?2004l"


@contextmanager
def signals_interrupting(agent: Agent, on_interrupt: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Ctrl-C ends the turn in good order. A second one breaks out of a tool that does not listen."""
    received: list[int] = []

    def handle(number: int, _: object) -> None:
        received.append(number)
        if len(received) > 1:
            raise KeyboardInterrupt
        on_interrupt()
        # On a thread, since the code that the signal landed in may hold a lock that this needs.
        start_new_thread(agent.interrupt, ())

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if ending := set(received) - {signal.SIGINT}:
            raise SystemExit(128 + ending.pop())


class Keyboard:
    """During a turn, what is typed waits unseen for the next prompt, and a paste stays one message."""

    def __init__(self) -> None:
        self._usual: list[Any] | None = None
        """The terminal's modes from before the turn. None between turns."""
        self._lock = Lock()
        self._withdrawn, self._withdraw = os.pipe()
        os.set_blocking(self._withdrawn, False)

    @contextmanager
    def held_for(self, agent: Agent, on_interrupt: Callable[[], object]) -> Iterator[None]:
        def withdraw() -> None:
            os.write(self._withdraw, b"x")
            with suppress(OSError):
                on_interrupt()

        with suppress(BlockingIOError):
            os.read(self._withdrawn, 4096)
        self._usual = termios.tcgetattr(sys.stdin)
        try:
            self._set_modes(is_held=True)
            with signals_interrupting(agent, withdraw):
                yield
        finally:
            self._set_modes(is_held=False, ends_turn=True)

    def ask(self, request: Request) -> Choice | None:
        """It runs on a thread of its own, and may still be leaving when the turn has ended."""
        self._set_modes(is_held=False)
        try:
            return ask_at_terminal(request, self._withdrawn)
        finally:
            self._set_modes(is_held=True)

    def _set_modes(self, *, is_held: bool, ends_turn: bool = False) -> None:
        with self._lock, suppress(termios.error, OSError):  # The terminal may have hung up.
            if (usual := self._usual) is None:
                return
            self._usual, modes = None if ends_turn else usual, list(usual)
            if is_held:
                modes[_LOCAL_MODES] &= ~(termios.ECHO | termios.ICANON)
            termios.tcsetattr(sys.stdin, termios.TCSANOW, modes)
            if sys.stdout.isatty() and os.environ.get("TERM") != "dumb":
                print(_MARK_PASTES if is_held else _PLAIN_PASTES, end="", flush=True)
