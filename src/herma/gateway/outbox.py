"""The one way out to a chat: redacted, split to fit, escaped, in order and at the platform's pace."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import suppress
from typing import Any

from herma.gateway.channel import Button, Channel, TryAgain
from herma.gateway.platforms import PLATFORMS
from herma.gateway.trust import Trust, destination
from herma.guard.guardrails import plain_text
from herma.guard.secrets import Secrets
from herma.model import HermaError

Place = tuple[str, str]
"""A platform and a chat."""

_PAUSES = (0.5, 1, 2, 4, 8, 15, 30, 60)
_LONGEST_WAIT = 600
_CONNECT_SECONDS = 120
_TYPING_SECONDS = 2
_BURST = 3
_LONGEST_QUEUE = 20


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def split(text: str, longest: int, escaped: Callable[[str], str] = str) -> Iterator[str]:
    """Pieces that fit once escaped, and that join up to the text. It cuts after a line or a word if one is near."""
    start = 0
    while start < len(text):
        piece = text[start : start + longest]
        while (size := utf16_length(escaped(piece))) > longest and len(piece) > 1:
            piece = piece[: max(len(piece) * longest // size, 1)]
        if start + len(piece) < len(text):
            half = len(piece) // 2
            piece = piece[: piece.rfind("\n", half) + 1 or piece.rfind(" ", half) + 1 or None]
        yield piece
        start += len(piece)


class Errands:
    """Work that nobody waits for. A failure is logged."""

    def __init__(self) -> None:
        self.tasks: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, Any]) -> None:
        self.tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._ended)

    async def finish(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self.tasks and (left := deadline - time.monotonic()) > 0:
            await asyncio.wait(self.tasks, timeout=left)

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self.tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            logging.getLogger(__name__).error("%s", error, exc_info=None if isinstance(error, HermaError) else error)


class _Lane:
    """Spaces messages out, after a short burst."""

    def __init__(self) -> None:
        self.lock = asyncio.Lock()
        self.senders = 0
        self.due = 0.0

    async def wait(self, gap: float) -> None:
        now = time.monotonic()
        self.due = max(self.due, now) + gap
        if (pause := self.due - _BURST * gap - now) > 0:
            await asyncio.sleep(pause)


class Outbox:
    def __init__(self, channels: Mapping[str, Channel], trust: Mapping[str, Trust], secrets: Secrets) -> None:
        self.errands = Errands()
        self._channels = channels
        self._trust = trust
        self._secrets = secrets
        self._lanes: dict[Place, _Lane] = {}
        self._overall = {platform: _Lane() for platform in channels}

    def place_of(self, target: str) -> Place:
        return destination(self._trust, target)

    async def deliver(self, target: str, text: str) -> None:
        """To "platform", which is its home channel, or to "platform:chat". Raises `HermaError` if it cannot."""
        await self.send(self.place_of(target), text)

    def pieces(self, platform: str, text: str) -> list[str]:
        # Redacted whole, since no piece would show a secret that a cut runs through.
        channel = self._channels[platform]
        pieces = split(self._secrets.redact(plain_text(text)), channel.longest, channel.escaped)
        return [channel.escaped(piece) for piece in pieces if piece.strip()]

    def post(self, place: Place, text: str) -> None:
        """`send` without waiting."""
        self.errands.start(self.send(place, text))

    async def show_typing(self, place: Place) -> None:
        with suppress(Exception):  # a sign is not worth a second try, or a line in the log
            await asyncio.wait_for(self._channels[place[0]].show_typing(place[1]), _TYPING_SECONDS)

    def serves(self, place: Place) -> bool:
        return place[0] in self._channels

    def is_behind(self, place: Place) -> bool:
        return place in self._lanes and self._lanes[place].senders >= _LONGEST_QUEUE

    async def send(self, place: Place, text: str, buttons: tuple[Button, ...] = ()) -> list[str]:
        """The buttons go on the last piece. Returns the ids of the messages."""
        pieces, lane = self.pieces(place[0], text), self._lanes.setdefault(place, _Lane())
        lane.senders += 1
        try:
            async with lane.lock:
                return [
                    await self._send(place, lane, piece, buttons if number == len(pieces) else ())
                    for number, piece in enumerate(pieces, 1)
                ]
        finally:
            lane.senders -= 1

    def tidy(self) -> None:
        now = time.monotonic()
        self._lanes = {place: lane for place, lane in self._lanes.items() if lane.senders or lane.due > now}

    async def _send(self, place: Place, lane: _Lane, text: str, buttons: tuple[Button, ...]) -> str:
        platform, chat = place
        channel, pauses = self._channels[platform], iter(_PAUSES)
        if PLATFORMS[platform].settings(channel.config).pace_replies:
            await lane.wait(channel.pace.group if channel.is_group(chat) else channel.pace.direct)
            await self._overall[platform].wait(channel.pace.overall)
        while True:
            try:
                async with asyncio.timeout(_CONNECT_SECONDS):
                    await channel.is_connected.wait()
                return await channel.send(chat, text, buttons)
            except TryAgain as error:
                if (pause := next(pauses, None)) is None or (error.seconds or 0) > _LONGEST_WAIT:
                    raise self._failure(platform, error) from None
                await asyncio.sleep(error.seconds or pause)
            except Exception as error:
                raise self._failure(platform, error) from None

    def _failure(self, platform: str, error: Exception) -> HermaError:
        return HermaError(self._secrets.redact(f"Could not send to {platform}: {str(error) or 'it is not connected'}"))
