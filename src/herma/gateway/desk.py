"""Shows requests to owners in a chat, and passes on an answer only if it is an owner's and means one request."""

import asyncio
import logging
import math
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from types import MappingProxyType

from herma.approvals.request import Choice, Request
from herma.gateway.approver import pass_on
from herma.gateway.channel import Button, Message
from herma.gateway.outbox import Outbox, Place
from herma.gateway.trust import Trust
from herma.model import HermaError
from herma.store.requests import Requests

_WORDS = MappingProxyType(
    {
        **dict.fromkeys(("yes", "y", "approve", "once"), Choice.ONCE),
        **dict.fromkeys(("no", "n", "deny"), Choice.DENY),
        "session": Choice.SESSION,
        "always": Choice.ALWAYS,
    }
)
_ANSWER = rf"(?ai)[/!]?({'|'.join(_WORDS)})(?:[\s,:]+([0-9a-f]{{12}}))?[\s.!]*"
_MOST_PIECES = 4
_SETTLE_SECONDS = 20
_ECHO_SECONDS = 0.5
_NOT_OPEN = "That request is not open here."
_NOT_OWNER = "Only an owner can answer a request."


class _Open:
    def __init__(self, request: Request, origin: Place, place: Place | None) -> None:
        self.request = request
        self.origin = origin
        self.place = place
        """Where it is shown, and so the only chat that can answer it."""
        self.is_plain = True
        """Whether a bare yes can mean nothing else."""
        self.is_answered_here = False
        self.is_shown = asyncio.Event()
        self.messages: list[str] = []


class Desk:
    def __init__(
        self, outbox: Outbox, requests: Requests, trust: Mapping[str, Trust], is_owner: Callable[[str, str], bool]
    ) -> None:
        self._outbox = outbox
        self._requests = requests
        self._trust = trust
        self._is_owner = is_owner
        self._open: dict[str, _Open] = {}
        self._last_ending: dict[Place, float] = {}
        self._last_reply: dict[Place, float] = {}

    def show(self, request: Request, origin: Place, is_owner: bool, asker: str) -> None:
        """An owner is asked where they are; anyone else's request goes to the home channel."""
        place = origin if is_owner else self._home(origin[0])
        text = "\n".join(_lines(request, asker))
        if place and not is_owner and self._outbox.is_behind(place):
            place = None  # it would expire in the queue, and guests could make that grow without end
        if place and len(self._outbox.pieces(place[0], text)) > _MOST_PIECES:
            # Nobody may approve what they were shown only a part of.
            self._outbox.post(place, f"A request is too long for a chat. See `herma approve {request.id}`.")
            place = None
        entry = _Open(request, origin, place)
        if place:
            for other in self._shown_in(place):
                other.is_plain = entry.is_plain = False
            last = max(
                self._last_ending.get(place, -math.inf),
                -math.inf if is_owner else self._last_reply.get(place, -math.inf),
            )
            entry.is_plain &= time.monotonic() - last > _SETTLE_SECONDS
            # An owner who chose no home channel does not expect a guest's request in mid-conversation.
            entry.is_plain &= is_owner or place[1] == self._trust[place[0]].home_channel
            how = "Answer" if entry.is_plain else "Reply to this message with"
            text += f"\n{how} yes, no, session or always within {request.seconds_left:.0f} s."
            self._outbox.errands.start(self._send(entry, place, text))
        else:
            logging.getLogger(__name__).warning("A request is in no chat. See `herma approve %s`.", request.id)
        self._open[request.id] = entry
        if not is_owner and place != origin:
            self._outbox.post(origin, "This needs an owner's approval. Waiting for it.")

    def end(self, request: Request, ending: str) -> None:
        if (entry := self._open.pop(request.id, None)) and entry.place:
            # A late yes, or a second owner's, must not fall on the next request.
            if not entry.is_answered_here or len(self._trust[entry.place[0]].owners) > 1:
                self._last_ending[entry.place] = time.monotonic()
            self._outbox.post(entry.place, f"Request {request.id}: {ending}.")

    def note_reply(self, place: Place) -> None:
        """The agent has spoken in this chat, so a yes there may be meant for the agent."""
        self._last_reply[place] = time.monotonic()
        for entry in self._shown_in(place):
            entry.is_plain = False

    def takes(self, message: Message, is_owner: bool) -> bool:
        """Whether the message is an answer, which then goes no further."""
        if not (found := re.fullmatch(_ANSWER, message.text.strip())):
            return False
        place, choice, named = (message.platform, message.chat), _WORDS[found[1].lower()], (found[2] or "").lower()
        is_theirs = any(
            each.origin == place and each.request.caller.user == message.user for each in self._open.values()
        )
        if not is_owner:
            if (is_theirs or named) and not self._outbox.is_behind(place):
                self._outbox.post(place, _NOT_OWNER + " /stop withdraws yours." * is_theirs)
            return bool(is_theirs or named)
        if not (shown := self._shown_in(place)) and not named:
            return False
        self._outbox.errands.start(self._read(message, shown, choice, named))
        return True

    async def press(self, place: Place, user: str, value: str) -> str:
        word, _, request_id = value.partition(":")
        if not self._is_owner(place[0], user):
            return _NOT_OWNER
        entry = self._open.get(request_id)
        if entry is None or entry.place != place or word not in _WORDS:
            return _NOT_OPEN
        return await self._answer(entry, _WORDS[word], user)

    def tidy(self) -> None:
        since = time.monotonic() - _SETTLE_SECONDS
        self._last_ending = {place: at for place, at in self._last_ending.items() if at > since}
        self._last_reply = {place: at for place, at in self._last_reply.items() if at > since}

    def _home(self, platform: str) -> Place | None:
        served = [self._trust[name] for name in (platform, *self._trust)]
        homes = [(each.platform, each.home_channel) for each in served if each.owners]
        homes += [(each.platform, each.owner_chat) for each in served]
        return next((home for home in homes if home[1]), None)

    def _shown_in(self, place: Place) -> list[_Open]:
        return [entry for entry in self._open.values() if entry.place == place]

    async def _send(self, entry: _Open, place: Place, text: str) -> None:
        buttons = tuple(Button(choice.title(), f"{choice}:{entry.request.id}") for choice in Choice)
        entry.messages = await self._outbox.send(place, text, buttons)
        entry.is_shown.set()

    async def _read(self, message: Message, shown: list[_Open], choice: Choice, named: str) -> None:
        place = (message.platform, message.chat)
        if named:
            self._outbox.post(place, await self.press(place, message.user, f"{choice}:{named}"))
            return
        # An answer can overtake the platform's word that the question has arrived.
        with suppress(TimeoutError):
            async with asyncio.timeout(_ECHO_SECONDS):
                for entry in shown:
                    await entry.is_shown.wait()
        if message.reply_to:
            meant = [entry for entry in shown if message.reply_to in entry.messages]
        else:
            is_safe = choice is Choice.DENY and len(shown) == 1
            meant = [entry for entry in shown if entry.is_shown.is_set() and (entry.is_plain or is_safe)]
        if len(meant) == 1:
            self._outbox.post(place, await self._answer(meant[0], choice, message.user))
        else:
            ids = ", ".join(entry.request.id for entry in shown[:10])
            self._outbox.post(place, f"Which request? Reply to its message, or say yes or no with its id: {ids}")

    async def _answer(self, entry: _Open, choice: Choice, user: str) -> str:
        # Noted first, since the request may end before this call does.
        was_answered, entry.is_answered_here = entry.is_answered_here, True
        try:
            await asyncio.to_thread(pass_on, self._requests, entry.request.id, choice, user)
        except HermaError as error:
            entry.is_answered_here = was_answered
            return str(error)
        return ""


def _lines(request: Request, asker: str) -> Iterator[str]:
    def flat(text: str) -> str:
        return text.replace("\n", "⏎")

    action = request.action
    yield flat(f"Request {request.id} from {asker}, for this {request.noun}" + (action.cwd and f" in {action.cwd}"))
    # The margin keeps the action's text from passing for Herma's own.
    yield from (f"│ {line}" for line in action.text.split("\n"))
    for finding, details in request.reasons():
        yield f"• {finding.reason} [{finding.rule}]"
        yield from (f"  {flat(detail)}" for detail in details)
    yield from (f"! {flat(line)}" for line in request.blast_radius)
    yield f"Session and always allow only: {flat('; '.join(request.scope))}"
