"""Work that nobody watches, as cron and the API do it, and the record of what an operator changes."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager

from herma.agent.loop import Agent, OnText, OnTool, Reply
from herma.config.loading import Config
from herma.guard.api import Guard
from herma.guard.commands import Result
from herma.guard.secrets import Secrets
from herma.model import Caller, HermaError
from herma.models.messages import Message
from herma.store.audit import Audit, Entry
from herma.store.database import Database

_INTERRUPT_AGAIN_SECONDS = 0.1


class Errand:
    """One piece of work in a session of its own, with no approver. Any thread can cancel it, at any moment."""

    def __init__(self, settings: Callable[[], Config], caller: Caller, on_notice: Callable[[str], object]) -> None:
        self._settings = settings
        self._caller = caller
        self._on_notice = on_notice
        self._is_cancelled = False
        self._interrupt: Callable[[], None] | None = None

    def guard(self, config: Config | None = None) -> Guard:
        return Guard(config or self._settings(), caller=self._caller, on_notice=self._on_notice)

    def reply(
        self, text: str, prior: Iterable[Message] = (), on_text: OnText | None = None, on_tool: OnTool | None = None
    ) -> Reply:
        with self.guard() as guard, Agent(guard, prior=prior) as agent, self._interruptible(agent.interrupt):
            return agent.reply(text, on_text=on_text, on_tool=on_tool)

    def run(self, guard: Guard, command: str, timeout: float | None) -> Result:
        with self._interruptible(guard.interrupt):
            longest = guard.config.settings.terminal.timeout
            return guard.run(command, timeout=min(timeout or longest, longest))

    def cancel(self) -> None:
        self._is_cancelled = True
        if self._interrupt:
            threading.Thread(target=self._keep_interrupting, daemon=True).start()

    @contextmanager
    def _interruptible(self, interrupt: Callable[[], None]) -> Iterator[None]:
        self._interrupt = interrupt
        try:
            if self._is_cancelled:
                raise HermaError("It was cancelled before it started.")
            yield
        finally:
            self._interrupt = None

    def _keep_interrupting(self) -> None:
        """Work that is only just starting would miss a single interrupt."""
        while interrupt := self._interrupt:
            interrupt()
            time.sleep(_INTERRUPT_AGAIN_SECONDS)


def record_event(config: Config, by: Caller, text: str, outcome: str, request: str = "", note: str = "") -> None:
    """Secrets are hidden whatever the settings say, since the change may be the one that turns redaction off."""
    secrets = Secrets(config, always=True)
    user, text, note = secrets.user_id(by.user), secrets.redact(text), secrets.redact(note)
    with closing(Database(config.profile_dir)) as database:
        Audit(database).append(Entry("", user, by.channel, "admin", text, outcome=outcome, request=request, note=note))


@contextmanager
def recorded_change(config: Config, by: Caller, text: str) -> Iterator[list[str]]:
    """Audits the body before it starts, so that no change goes unrecorded, and at its end, with any notes it adds."""
    request = os.urandom(6).hex()
    notes: list[str] = []
    record_event(config, by, text, "allowed", request)
    try:
        yield notes
    except Exception as error:
        record_event(config, by, text, "failed", request, str(error))
        raise
    record_event(config, by, text, "finished", request, "; ".join(notes))
