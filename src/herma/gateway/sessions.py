"""Runs each conversation's messages in order, within the limits, and closes the sessions that are not needed."""

import asyncio
import logging
import sys
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from herma.config.schema.gateway import Gateway
from herma.gateway.channel import Message
from herma.gateway.outbox import Errands
from herma.gateway.seats import Seat
from herma.model import BadMessage, HermaError
from herma.wording import counted

T = TypeVar("T")
_INTERRUPT_SECONDS = 0.1
_LAST_SECONDS = 10
_GUESTS_AT_ONCE = 256
"""Thousands of threads would spend their time contending for the interpreter."""
_log = logging.getLogger(__name__)


class TurnedAway(HermaError):
    """The message is fit for the sender."""


class Session(ABC):
    """`answer` and `release` run on a worker thread, one at a time; the rest on the event loop."""

    def __init__(self, seat: Seat, is_owner: bool) -> None:
        self.seat = seat
        self.is_owner = is_owner
        self.waiting: deque[Message] = deque()
        """What is unanswered, the message under way included."""
        self.is_busy = False
        self.is_stopped = False
        self.dropped = 0
        """How many messages a stop has dropped, of which the sender has not been told."""
        self.must_close = False
        self.last_used = time.monotonic()
        """While it is busy, when the message under way was started on."""

    @property
    def seconds_busy(self) -> float:
        return time.monotonic() - self.last_used if self.is_busy else 0

    @property
    def is_asking(self) -> bool:
        """Whether it waits for an approval."""
        return False

    @abstractmethod
    def answer(self, message: Message) -> str: ...

    @abstractmethod
    async def say(self, text: str) -> None: ...

    @abstractmethod
    def interrupt(self) -> None: ...

    @abstractmethod
    def release(self) -> None:
        """Ends the guard and its sandbox. A later `answer` starts new ones."""

    def is_welcome(self) -> bool:
        return True

    def explain(self, error: Exception) -> str:
        # An error may name settings, paths and endpoints.
        is_told = self.is_owner and isinstance(error, HermaError)
        return str(error) if is_told else "That failed. The operator's log says why."


class Rates:
    """So many a minute for each key."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._times: dict[Hashable, deque[float]] = {}

    def allows(self, key: Hashable) -> bool:
        now, times = time.monotonic(), self._times.setdefault(key, deque(maxlen=self._most))
        if len(times) == self._most and now - times[0] < 60:
            return False
        times.append(now)
        return True

    def tidy(self) -> None:
        since = time.monotonic() - 60
        self._times = {key: times for key, times in self._times.items() if times[-1] > since}


class Sessions:
    def __init__(self, limits: Gateway) -> None:
        self.open: dict[Seat, Session] = {}
        self.is_draining = False
        self._limits = limits
        self._rates = Rates(limits.messages_per_minute)
        self._work = Errands()
        # Threads are made as they are needed, and a session uses one at a time. No owner waits for a guest's.
        self._owners_threads = ThreadPoolExecutor(sys.maxsize, "owner")
        self._guests_threads = ThreadPoolExecutor(_GUESTS_AT_ONCE, "guest")

    def submit(self, seat: Seat, message: Message, is_owner: bool, make: Callable[[], Session]) -> None:
        """Raises `TurnedAway`."""
        limits, session = self._limits, self.open.get(seat)
        if self.is_draining:
            raise TurnedAway("The gateway is stopping. Send that again when it is back.")
        if session and session.must_close:
            raise TurnedAway("Your last session is still closing. Send that again in a moment.")
        if session and len(session.waiting) >= limits.max_waiting_messages:
            raise TurnedAway(f"{limits.max_waiting_messages} messages are waiting already. Wait for their answers.")
        is_full = session is None and len(self.open) >= limits.max_sessions
        idle = [each for each in self.open.values() if not each.is_busy] if is_full else []
        spare = min(idle, key=lambda each: (each.is_owner, each.last_used), default=None)
        if is_full and not is_owner and (spare is None or spare.is_owner):
            raise TurnedAway(f"All {limits.max_sessions} sessions are in use. Try again in a few minutes.")
        if not self._rates.allows((seat.platform, seat.user)):
            raise TurnedAway(f"The limit is {limits.messages_per_minute} messages a minute. Wait, and send that again.")
        if spare:
            self._close(spare)
        if session is None:
            session = self.open[seat] = make()
        session.waiting.append(message)
        if not session.is_busy:
            session.is_busy, session.last_used = True, time.monotonic()
            self._work.start(self._serve(session))

    def stop(self, session: Session) -> None:
        """Ends the reply under way, and drops what waits behind it."""
        while len(session.waiting) > 1:
            session.waiting.pop()
            session.dropped += 1
        if session.is_busy and not session.is_stopped:
            session.is_stopped = True
            self._work.start(self._keep_interrupting(session))

    def tidy(self) -> None:
        self._rates.tidy()
        since = time.monotonic() - self._limits.idle_seconds
        for session in list(self.open.values()):
            if not session.is_welcome() or (not session.is_busy and session.last_used < since):
                self.end(session)

    def end(self, session: Session) -> None:
        if session.is_busy:
            session.must_close = True
            self.stop(session)
        else:
            self._close(session)

    async def drain(self) -> None:
        self.is_draining = True
        await self._work.finish(self._limits.drain_seconds)
        for session in list(self.open.values()):
            self.end(session)
        await self._work.finish(_LAST_SECONDS)
        for threads in (self._owners_threads, self._guests_threads):
            threads.shutdown(wait=False)

    def _close(self, session: Session) -> None:
        del self.open[session.seat]
        self._work.start(self._on_thread(session, session.release))

    async def _on_thread(self, session: Session, work: Callable[[], T]) -> T:
        threads = self._owners_threads if session.is_owner else self._guests_threads
        return await asyncio.get_running_loop().run_in_executor(threads, work)

    async def _serve(self, session: Session) -> None:
        try:
            while session.waiting and session.is_welcome():
                text = await self._answer(session, session.waiting[0])
                if dropped := session.dropped:
                    text += f"\nDropped unread: {counted(dropped, 'later message')}."
                    session.dropped = 0
                try:
                    if session.is_welcome():
                        await session.say(text)
                except HermaError as error:
                    _log.error("%s", error)
                session.waiting.popleft()
                session.is_stopped, session.last_used = False, time.monotonic()
        finally:
            session.waiting.clear()
            session.is_busy = session.is_stopped = False
            session.dropped = 0
            if session.must_close:
                self._close(session)

    async def _answer(self, session: Session, message: Message) -> str:
        try:
            return await self._on_thread(session, lambda: "Stopped." if session.is_stopped else session.answer(message))
        except BadMessage as error:
            return str(error)
        except Exception as error:
            _log.error("%s: %s", session.seat.platform, error, exc_info=not isinstance(error, HermaError))
            return session.explain(error)

    async def _keep_interrupting(self, session: Session) -> None:
        """A session that is still opening would miss a single interrupt."""
        while session.is_stopped:
            session.interrupt()
            await asyncio.sleep(_INTERRUPT_SECONDS)
