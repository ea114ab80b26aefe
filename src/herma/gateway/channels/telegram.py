"""Telegram, by long polling."""

import asyncio
import re
from contextlib import suppress
from datetime import timedelta
from functools import cached_property, partial
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import telegram
from msgspec.structs import replace
from telegram import InlineKeyboardButton, InlineKeyboardMarkup, LinkPreviewOptions, MessageEntity
from telegram.error import BadRequest, InvalidToken, NetworkError, RetryAfter, TelegramError
from telegram.request import BaseRequest, RequestData

from herma.config.loading import Config
from herma.gateway.attachments import Attachment, download
from herma.gateway.channel import Button, Channel, Inbox, Message, Pace, TryAgain
from herma.gateway.outbox import Errands, utf16_length
from herma.model import HermaError

# Even in plain text, Telegram makes a mention of @name and a button of /word, unless they are marked as code.
_LIVE = r"(?<![A-Za-z0-9_])(?:@|(?<!/)/)\w\S*"
_MOST_ENTITIES = 100
_POLL_SECONDS = 30
_ANSWER_SECONDS = 30
_CONNECT_SECONDS = 10
_CONNECTIONS = 32
# A client sends a long text as several messages, each of them nearly full but the last.
_PART_LENGTHS = range(3500, 4097)
_NEXT_PART_SECONDS = 1
_MOST_JOINED = 1 << 20
_NOT_TEXT = ("photo", "video", "video_note", "voice", "audio", "sticker", "location", "contact", "poll")


class _Http(BaseRequest):
    """The library's own client costs more than all the rest of a message does, and more the more of them wait."""

    def __init__(self, origin: str) -> None:
        # Looked up once. With `trust_env`, it would be done on a thread for each request.
        parts = urlsplit(origin)
        proxies = {} if proxy_bypass(parts.hostname or "") else getproxies()
        self._proxy = proxies.get(parts.scheme) or proxies.get("all")

    @property
    def read_timeout(self) -> float:
        return _ANSWER_SECONDS

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=_CONNECTIONS), proxy=self._proxy)

    async def initialize(self) -> None:
        pass

    async def shutdown(self) -> None:
        await self._session.close()

    async def do_request(  # type: ignore[override]
        self, url: str, method: str, request_data: RequestData | None = None, read_timeout: Any = None, **_: Any
    ) -> tuple[int, bytes]:
        seconds = read_timeout if isinstance(read_timeout, int | float) else _ANSWER_SECONDS
        timeout = aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=seconds)
        form = request_data.json_parameters if request_data else None
        async with self._session.request(method, url, data=form, timeout=timeout, allow_redirects=False) as response:
            return response.status, await response.read()


class Telegram(Channel):
    longest = 4096
    pace = Pace(direct=1, group=3, overall=1 / 30)

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        origin = config.settings.telegram.base_url.rstrip("/").removesuffix("/bot") or "https://api.telegram.org"
        self._http = _Http(origin)
        token = self.variable("TELEGRAM_BOT_TOKEN")
        self._bot = telegram.Bot(token, f"{origin}/bot", f"{origin}/file/bot", self._http, self._http)
        self._unfinished: dict[tuple[str, str], tuple[Message, asyncio.TimerHandle]] = {}
        self._offset = 0
        self._errands = Errands()

    async def listen(self, inbox: Inbox) -> None:
        try:
            await self._bot.initialize()
            self.is_connected.set()
            while True:
                for update in await self._updates(_POLL_SECONDS):
                    self._offset = update.update_id + 1
                    if update.message:
                        self._read(update.message, inbox)
                    elif update.callback_query:
                        self._errands.start(self._pressed(update.callback_query, inbox))
        except InvalidToken:
            raise HermaError("Telegram does not accept TELEGRAM_BOT_TOKEN.") from None

    async def send(self, chat: str, text: str, buttons: tuple[Button, ...]) -> str:
        live = [found.span() for found in re.finditer(_LIVE, text)]
        entities = [
            MessageEntity("code", utf16_length(text[:start]), utf16_length(text[start:end]))
            for start, end in (live if len(live) <= _MOST_ENTITIES else [(0, len(text))])
        ]
        row = [InlineKeyboardButton(button.label, callback_data=button.value) for button in buttons]
        try:
            sent = await self._bot.send_message(
                chat,
                text,
                entities=entities or None,
                link_preview_options=LinkPreviewOptions(is_disabled=True),
                reply_markup=InlineKeyboardMarkup([row]) if row else None,
            )
        except RetryAfter as error:
            wait = error.retry_after
            raise TryAgain(error, wait.total_seconds() if isinstance(wait, timedelta) else wait) from None
        except NetworkError as error:
            raise error if isinstance(error, BadRequest) else TryAgain(error) from None
        return str(sent.message_id)

    async def show_typing(self, chat: str) -> None:
        await self._bot.send_chat_action(chat, "typing")

    async def close(self) -> None:
        if self._offset:
            # Or the next gateway would be given the last messages again.
            with suppress(TelegramError):
                await self._updates(0)
        await self._http.shutdown()

    def is_group(self, chat: str) -> bool:
        return chat.startswith("-")

    async def _updates(self, seconds: int) -> tuple[telegram.Update, ...]:
        kinds = ("message", "callback_query")
        return await self._bot.get_updates(self._offset, timeout=timedelta(seconds=seconds), allowed_updates=kinds)

    async def _pressed(self, query: telegram.CallbackQuery, inbox: Inbox) -> None:
        chat = str(query.message.chat.id) if query.message else ""
        if (note := await inbox.press("telegram", chat, str(query.from_user.id), query.data or "")) is not None:
            await query.answer(note[:200])

    def _read(self, message: telegram.Message, inbox: Inbox) -> None:
        # What is sent in a chat's name comes from one stand-in user, whoever wrote it.
        if not (sender := message.from_user) or sender.is_bot or message.sender_chat:
            return
        written = message.text or message.caption or ""
        text, mentions = re.subn(f"(?i)@{re.escape(self._bot.username)}\\b", "", written)
        attachments = [Attachment(kind.replace("_", " ")) for kind in _NOT_TEXT if getattr(message, kind)]
        if document := message.document:
            attachments.append(Attachment(document.file_name or "file", partial(self._download, document)))
        if message.forward_origin and text:
            # Someone else's words are no command, no answer and no approval of a host.
            attachments.append(Attachment("forwarded message", partial(_encoded, text)))
            text = ""
        replied = message.reply_to_message
        if replied and replied.forum_topic_created:
            replied = None
        read = Message(
            "telegram",
            str(message.chat.id),
            str(sender.id),
            text,
            message.chat.type == "private",
            str(message.message_id),
            sender.full_name,
            str(replied.message_id) if replied else "",
            bool(mentions or (replied and replied.from_user and replied.from_user.id == self._bot.id)),
            attachments=tuple(attachments),
        )
        self._join(read, bool(text) and utf16_length(written) in _PART_LENGTHS, inbox)

    def _join(self, message: Message, may_go_on: bool, inbox: Inbox) -> None:
        """Holds a part back, so that the agent does not act on half of a text."""
        key = (message.chat, message.user)
        if held := self._unfinished.pop(key, None):
            start, timer = held
            timer.cancel()
            text, attachments = f"{start.text}\n{message.text}", start.attachments + message.attachments
            message = replace(start, text=text, attachments=attachments)
        if may_go_on and len(message.text) < _MOST_JOINED:
            timer = asyncio.get_running_loop().call_later(
                _NEXT_PART_SECONDS, lambda: inbox.receive(self._unfinished.pop(key)[0])
            )
            self._unfinished[key] = (message, timer)
        else:
            inbox.receive(message)

    async def _download(self, document: telegram.Document, most: int) -> bytes:
        return await download((await self._bot.get_file(document.file_id)).file_path or "", most)


async def _encoded(text: str, _most: int) -> bytes:
    return text.encode(errors="replace")
