"""One person's session in one chat."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from types import MappingProxyType

from msgspec import Struct

from herma.agent.chat import COMMANDS, Chat, is_command
from herma.approvals.request import Answer, Request
from herma.config.loading import Config
from herma.gateway.approver import StoredApprover
from herma.gateway.attachments import read_attachments
from herma.gateway.channel import Message
from herma.gateway.desk import Desk
from herma.gateway.outbox import Outbox
from herma.gateway.seats import Seat, open_guard
from herma.gateway.sessions import Session
from herma.gateway.trail import Trail
from herma.gateway.trust import Admission, Trust
from herma.guard.api import Guard
from herma.model import HermaError
from herma.store.requests import Requests

_MIGRATIONS = ("CREATE TABLE gateway_seats (seat TEXT PRIMARY KEY, conversation TEXT) WITHOUT ROWID;",)
AT_ONCE = MappingProxyType({"/stop": "end the reply under way", "/status": "show what is under way, and your ids"})
"""The commands that do not wait their turn."""
_MOST_NOTICES = 3
_log = logging.getLogger(__name__)


class Surroundings(Struct, frozen=True):
    config: Config
    trail: Trail
    requests: Requests
    outbox: Outbox
    desk: Desk
    admission: Callable[[str, str], Admission | None]
    is_draining: Callable[[], bool]


class Conversation(Session):
    def __init__(self, around: Surroundings, trust: Trust, seat: Seat, is_owner: bool) -> None:
        super().__init__(seat, is_owner)
        self._around = around
        self._trust = trust
        self._loop = asyncio.get_running_loop()
        self._chat: Chat | None = None
        self._saved: str | None = None
        self._notices: list[str] = []
        self.approver = StoredApprover(around.requests, self._show, self._end)

    @property
    def is_asking(self) -> bool:
        return self.approver.is_waiting

    def answer(self, message: Message) -> str:
        chat = self._chat = self._chat or self._open()
        self.approver.session = chat.agent.guard.session_id
        try:
            is_for_model = message.attachments or not is_command(message.text)
            said = self._reply(chat, message) if is_for_model else self._command(chat, message.text)
        finally:
            self.approver.withdraw()
            self._remember(chat.agent.conversation)
        notices, self._notices = list(dict.fromkeys(self._notices)), []
        return "\n\n".join([said, *(f"Note: {notice}" for notice in notices[:_MOST_NOTICES])])

    async def say(self, text: str) -> None:
        self._around.desk.note_reply(self.seat.place)
        await self._around.outbox.send(self.seat.place, text)

    def interrupt(self) -> None:
        if chat := self._chat:
            chat.agent.interrupt()

    def release(self) -> None:
        chat, self._chat = self._chat, None
        if chat:
            chat.close()

    def is_welcome(self) -> bool:
        admission = self._around.admission(self.seat.platform, self.seat.user)
        return admission is not None and admission.is_owner == self.is_owner

    def _reply(self, chat: Chat, message: Message) -> str:
        files, unread = list[str](), list[str]()
        if message.attachments:
            reading = read_attachments(message.attachments, self._around.config.settings.gateway.max_attachment_bytes)
            texts, unread = asyncio.run_coroutine_threadsafe(reading, self._loop).result()
            files = [chat.agent.guard.admit(text, name) for name, text in texts]
            if not (message.text or files):
                return "\n".join(unread)
        # Without the names, which are someone else's words.
        lacking = "[An attachment could not be read. The user has been told.]" if unread else ""
        reply = chat.say("\n\n".join(filter(None, (message.text, lacking, *files))))
        return "\n\n".join(filter(None, ("\n".join(unread), reply.text.strip(), reply.notice)))

    def _command(self, chat: Chat, line: str) -> str:
        name = line.split()[0].lower()
        if name == "/yolo" and not self.is_owner:
            return "Only an owner can use /yolo."
        said = chat.command(line)
        if name == "/yolo":
            state = "on" if chat.agent.guard.yolo else "off"
            self._around.trail.record(self.seat.platform, self.seat.user, f"/yolo {state}", "allowed")
        more = (f"{each:10} {purpose}" for each, purpose in AT_ONCE.items() if name == "/help")
        return "\n".join((said, *more))

    def _open(self) -> Chat:
        """Goes on with the conversation that this seat was in. Its session grants and YOLO state are gone."""
        database = self._around.trail.database
        database.ensure("gateway_seats", _MIGRATIONS)
        rows = database.query("SELECT conversation FROM gateway_seats WHERE seat = ?", (self.seat.key,))
        self._saved = rows[0][0] if rows else None
        commands = [name for name in COMMANDS if self.is_owner or name != "/yolo"]
        # A session ends when it is idle, and its user has no terminal in which to go further back.
        open_chat = partial(Chat, self._open_guard, commands=commands, undoes_earlier=True)
        try:
            return open_chat(resume=self._saved)
        except HermaError as error:
            chat = open_chat()
            _log.warning("A conversation could not be resumed: %s", error)
            return chat

    def _open_guard(self) -> Guard:
        around = self._around
        return open_guard(
            around.config, around.trail.audit, self.seat, self._trust, self.is_owner, self._ask, self._note
        )

    def _note(self, notice: str) -> None:
        """A notice may name settings and paths, so nobody else may be reading."""
        if self.is_owner and self.seat.is_direct:
            self._notices.append(notice)

    def _remember(self, conversation: str | None) -> None:
        if conversation == self._saved:
            return
        try:
            self._around.trail.database.query("REPLACE INTO gateway_seats VALUES (?, ?)", (self.seat.key, conversation))
            self._saved = conversation
        except HermaError as error:  # the reply is worth more, and the next message tries again
            _log.error("%s", error)

    def _ask(self, request: Request) -> Answer | None:
        answer = None if self._around.is_draining() else self.approver(request)
        return answer if self.is_welcome() else None

    def _show(self, request: Request) -> None:
        asker = f"{self._around.trail.secrets.user_id(self.seat.user)} on {self.seat.platform}"
        self._loop.call_soon_threadsafe(self._around.desk.show, request, self.seat.place, self.is_owner, asker)

    def _end(self, request: Request, ending: str) -> None:
        self._loop.call_soon_threadsafe(self._around.desk.end, request, ending)
