"""What people see of work that takes a while: that it goes on, and after a crash that it has ended."""

import asyncio
import logging
import os
import time
from contextlib import suppress

import msgspec

from herma.config.files import ensure_private_dir, read_bytes, write_atomically
from herma.gateway.outbox import Outbox, Place
from herma.gateway.sessions import Session, Sessions
from herma.model import HermaError

_LOOK_SECONDS = 0.5
_TYPING_AFTER_SECONDS = 3
_TYPING_LASTS_SECONDS = 4
_MOST_SIGNS_AT_ONCE = 3
"""The signs count against the platforms' rates."""
_CUT_OFF = (
    "The gateway ended while it was working on a message from here. Some of the work may be done, and the rest "
    "will not be. Send the message again to go on."
)


class Progress:
    def __init__(self, profile_dir: str, sessions: Sessions, outbox: Outbox) -> None:
        self._path = os.path.join(profile_dir, "cache", "unanswered.json")
        self._sessions = sessions
        self._outbox = outbox
        self._recorded: frozenset[Place] = frozenset()
        self._signed: dict[Place, float] = {}

    async def follow(self) -> None:
        """Until cancelled. It looks now and then, so that a quick reply pays nothing."""
        with suppress(HermaError, msgspec.DecodeError):
            self._recorded = msgspec.json.decode(read_bytes(self._path) or b"[]", type=frozenset[Place])
        for place in filter(self._outbox.serves, self._recorded):
            self._outbox.post(place, _CUT_OFF)
        while True:
            busy = [each for each in self._sessions.open.values() if each.is_busy]
            busy = [each for each in busy if self._outbox.serves(each.seat.place)]
            self._show_typing(busy)
            if (places := frozenset(each.seat.place for each in busy)) != self._recorded:
                await asyncio.to_thread(self._record, places)
            await asyncio.sleep(_LOOK_SECONDS)

    def finish(self) -> None:
        """After a drain, which has told everyone how their message ended."""
        with suppress(OSError):
            os.unlink(self._path)

    def _show_typing(self, busy: list[Session]) -> None:
        now = time.monotonic()
        slow = {each.seat.place for each in busy if each.seconds_busy > _TYPING_AFTER_SECONDS and not each.is_asking}
        self._signed = {place: self._signed.get(place, now - _TYPING_LASTS_SECONDS - 1) for place in slow}
        due = sorted((at, place) for place, at in self._signed.items() if now - at > _TYPING_LASTS_SECONDS)
        for _, place in due[:_MOST_SIGNS_AT_ONCE]:
            self._signed[place] = now
            self._outbox.errands.start(self._outbox.show_typing(place))

    def _record(self, places: frozenset[Place]) -> None:
        self._recorded = places
        try:
            ensure_private_dir(os.path.dirname(self._path))
            write_atomically(self._path, msgspec.json.encode(places))
        except HermaError as error:
            logging.getLogger(__name__).warning("%s", error)
