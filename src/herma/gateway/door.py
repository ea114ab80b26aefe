"""Every message from every platform passes here before the agent sees anything."""

import logging
import re
from collections import OrderedDict
from collections.abc import Mapping

from msgspec.structs import replace

from herma.agent.chat import COMMANDS
from herma.config.loading import Config
from herma.gateway.channel import Message
from herma.gateway.conversation import AT_ONCE, Conversation, Surroundings
from herma.gateway.desk import Desk
from herma.gateway.outbox import Outbox
from herma.gateway.pairing import Pairing
from herma.gateway.platforms import PLATFORMS
from herma.gateway.seats import Seat
from herma.gateway.sessions import Rates, Session, Sessions, TurnedAway
from herma.gateway.trail import Trail
from herma.gateway.trust import Admission, Trust, admit, admits_chat
from herma.model import HermaError
from herma.store.requests import Requests

_REMEMBERED_IDS = 4096
_NOTICES_A_MINUTE = 5
_LONG_TURN_SECONDS = 10
_log = logging.getLogger(__name__)


class Door:
    def __init__(
        self, config: Config, trust: Mapping[str, Trust], trail: Trail, outbox: Outbox, sessions: Sessions
    ) -> None:
        self._config = config
        self._trust = trust
        self._trail = trail
        self._outbox = outbox
        self._sessions = sessions
        self._pairing = Pairing(config.profile_dir)
        self._seen: OrderedDict[tuple[str, str, str], None] = OrderedDict()
        self._notices = Rates(_NOTICES_A_MINUTE)
        self._complaints = Rates(1)
        requests = Requests(trail.database)
        self._desk = Desk(outbox, requests, trust, self._is_owner)
        self._around = Surroundings(
            config, trail, requests, outbox, self._desk, self._admission, lambda: sessions.is_draining
        )

    def receive(self, message: Message) -> None:
        try:
            self._receive(message)
        except Exception as error:
            if self._complaints.allows(type(error).__name__):
                _log.error("A message was dropped: %s", error, exc_info=not isinstance(error, HermaError))

    async def press(self, platform: str, chat: str, user: str, value: str) -> str | None:
        if not self.admits(platform, user):
            self._trail.count_refusal(platform, user)
            return None
        return await self._desk.press((platform, chat), user, value)

    def admits(self, platform: str, user: str) -> bool:
        return self._admission(platform, user) is not None

    def withdraw_requests(self) -> None:
        for session in self._sessions.open.values():
            if isinstance(session, Conversation):
                session.approver.withdraw()

    def tidy(self) -> None:
        self._notices.tidy()
        self._desk.tidy()

    def _admission(self, platform: str, user: str) -> Admission | None:
        try:
            return admit(self._trust[platform], user, self._pairing.paired(platform))
        except (HermaError, OSError) as error:
            if self._complaints.allows(platform):
                _log.error("No paired user can get in: %s", error)
            return admit(self._trust[platform], user, ())

    def _is_owner(self, platform: str, user: str) -> bool:
        admission = self._admission(platform, user)
        return admission is not None and admission.is_owner

    def _receive(self, message: Message) -> None:
        platform, trust = message.platform, self._trust[message.platform]
        needs_mention = not message.is_direct and PLATFORMS[platform].settings(self._config).require_mention
        is_for_us = message.is_addressed or not needs_mention
        is_in_chat = admits_chat(trust, (message.chat, message.parent_chat), message.is_direct)
        if (admission := self._admission(platform, message.user)) is None:
            if is_for_us:
                self._trail.count_refusal(platform, message.user)
            if message.is_direct and is_in_chat and trust.pairs:
                self._offer_code(message)
        elif self._is_repeat(message) or not (is_in_chat or message.chat in (trust.home_channel, trust.owner_chat)):
            if is_for_us and not is_in_chat:
                self._trail.count_refusal(platform, message.user)
        elif (is_for_us or admission.is_owner) and self._desk.takes(message, admission.is_owner):
            pass
        elif is_for_us and is_in_chat:
            try:
                notice = self._submit(message, trust, admission.is_owner)
            except TurnedAway as error:
                notice = str(error)
            # Only so often, or a flood would be answered with a flood.
            place = (platform, message.chat)
            if notice and not self._outbox.is_behind(place) and self._notices.allows((platform, message.user)):
                self._outbox.post(place, notice)

    def _submit(self, message: Message, trust: Trust, is_owner: bool) -> str:
        """Returns what to tell the sender at once, if anything."""
        seat = Seat(message.platform, message.chat, message.user, message.is_direct)
        if len(message.text) > (most := self._config.settings.gateway.max_message_chars):
            size = f"That has {len(message.text):,} characters, and the limit is {most:,}."
            return f"{size} It was not read. A longer text can be sent as a file."
        text = _as_command(message.text.strip())
        if message.problem or not (text or message.attachments):
            return message.problem or "There is no text in that message."
        if (session := self._sessions.open.get(seat)) and not session.is_welcome():
            self._sessions.end(session)
        if text.lower() == "/status":
            role = "an owner" if is_owner else "a guest"
            return f"{_doing(session)}\nYou are {role}. Your id is {seat.user}, and this chat's is {seat.chat}."
        if text.lower() == "/stop":
            if not (session and session.is_busy):
                return _doing(session)
            self._sessions.stop(session)
            return ""
        will_wait = session and (session.is_asking or session.seconds_busy > _LONG_TURN_SECONDS)
        message = replace(message, text=text)
        self._sessions.submit(seat, message, is_owner, lambda: Conversation(self._around, trust, seat, is_owner))
        return f"{_doing(session)} This message will be read afterwards." if will_wait else ""

    def _offer_code(self, message: Message) -> None:
        if code := self._pairing.request_code(message.platform, message.user, message.name):
            profile = "" if self._config.profile == "default" else f" -p {self._config.profile}"
            self._outbox.post(
                (message.platform, message.chat),
                "This agent is private. Ask its operator to run this within an hour, and then write again:\n"
                f"herma{profile} pairing approve {message.platform} {code}",
            )
            _log.info("Someone on %s asks to be let in. See `herma pairing list`.", message.platform)

    def _is_repeat(self, message: Message) -> bool:
        """Platforms send again what they think was lost."""
        if (key := (message.platform, message.chat, message.id)) in self._seen:
            return True
        if message.id:
            self._seen[key] = None
        if len(self._seen) > _REMEMBERED_IDS:
            self._seen.popitem(last=False)
        return False


def _doing(session: Session | None) -> str:
    if not (session and session.is_busy):
        return "Nothing is under way."
    if session.is_asking and session.is_owner:
        return "A request is waiting for your answer: say yes or no, with no other words."
    if session.is_asking:
        return "A request is waiting for an owner's answer. /stop withdraws it."
    return f"An earlier message has been under way for {session.seconds_busy:.0f} s. /stop ends it."


def _as_command(text: str) -> str:
    """Slack and Matrix clients keep a slash for themselves, so `!` does as well. Telegram's open with /start."""
    if re.fullmatch(r"(?i)/start(?: \S*)?", text):
        return "/help"
    is_command = text[:1] == "!" and f"/{text[1:].partition(' ')[0].lower()}" in (*COMMANDS, *AT_ONCE)
    return f"/{text[1:]}" if is_command else text
