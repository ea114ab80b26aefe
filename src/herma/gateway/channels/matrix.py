"""Matrix. The library keeps to the rate limits, and does the encryption."""

import asyncio
import logging
import os
import re
import time
from functools import partial
from typing import Any
from urllib.parse import quote

import aiohttp
import nio  # type: ignore[import-untyped]

from herma.config.files import ensure_private_dir
from herma.config.loading import Config
from herma.gateway.attachments import Attachment, download
from herma.gateway.channel import Button, Channel, Inbox, Message, TryAgain
from herma.gateway.channels.matrix_keys import Client, Keys
from herma.model import HermaError

_POLL_MILLISECONDS = 30_000
_KEY_POLL_MILLISECONDS = 1000
_TYPING_MILLISECONDS = 5000
_JOIN_SECONDS = 30
_MOST_EVENTS = 500
_NO_ENCRYPTION = (
    "This room is encrypted, and the agent cannot use encryption; its operator's log says why. "
    "An unencrypted room works."
)
_NO_KEY = "That could not be decrypted: its key did not arrive. Send it again. In Element, /discardsession may help."


class Matrix(Channel):
    # An event holds 65,536 bytes. JSON may spend six on one unit, and encryption adds a third.
    longest = 7500

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        homeserver = (config.settings.matrix.base_url or self.variable("MATRIX_HOMESERVER")).rstrip("/")
        homeserver = homeserver if "://" in homeserver else f"https://{homeserver}"
        store = nio.store.SqliteStore if nio.crypto.ENCRYPTION_ENABLED else None
        self._client = Client(homeserver, config=nio.AsyncClientConfig(max_timeouts=0, store=store))
        self._client.access_token = self.variable("MATRIX_ACCESS_TOKEN")
        self._keys = Keys(self._client)
        self._told: set[str] = set()
        self._began = time.monotonic()

    async def listen(self, inbox: Inbox) -> None:
        client, keys = self._client, self._keys
        if not self.is_connected.is_set():
            me = _checked(await client.whoami())
            client.user_id, client.device_id = me.user_id, me.device_id
            ensure_private_dir(folder := os.path.join(self.config.profile_dir, "matrix"))
            if problem := await keys.load(folder):
                logging.getLogger(__name__).warning("Encrypted Matrix rooms cannot be used: %s", problem)
        while True:
            is_backlog = not self.is_connected.is_set()
            wait = _KEY_POLL_MILLISECONDS if keys.are_awaited else _POLL_MILLISECONDS
            wait, limit = (0, 1) if is_backlog else (wait, _MOST_EVENTS)
            wanted = {"presence": {"types": []}, "room": {"timeline": {"limit": limit}, "ephemeral": {"types": []}}}
            await keys.exchange()
            rooms = _checked(await client.sync(wait, wanted)).rooms
            self.is_connected.set()
            joined = {} if is_backlog else rooms.join
            events = [(chat, each) for chat in joined for each in joined[chat].timeline.events if self._is_news(each)]
            for chat, event in keys.in_order(events, lambda sender: inbox.admits("matrix", sender)):
                self._read(client.rooms[chat], event, inbox)
            for chat, invited in rooms.invite.items():
                client.invited_rooms.pop(chat, None)
                await self._consider(chat, invited.invite_state, inbox)

    async def send(self, chat: str, text: str, buttons: tuple[Button, ...]) -> str:
        client = self._client
        try:
            if chat not in client.rooms:
                await self._enter(chat)
            # Nothing else may be written in the clear to a room whose members expect encryption.
            is_shut = client.rooms[chat].encrypted and not client.olm
            # Without `m.mentions`, a name or "@room" in the text would notify. The last two keys ask for no previews.
            content = {"msgtype": "m.notice", "body": _NO_ENCRYPTION if is_shut else text, "m.mentions": {}}
            content |= {"m.url_previews": [], "com.beeper.linkpreviews": []}
            await self._keys.learn_devices()
            sent = _checked(await client.room_send(chat, "m.room.message", content, ignore_unverified_devices=True))
        except (aiohttp.ClientError, OSError) as error:
            raise TryAgain(error) from None
        if is_shut:
            raise HermaError("the room is encrypted, and the gateway cannot use encryption")
        return str(sent.event_id)

    async def show_typing(self, chat: str) -> None:
        await self._client.room_typing(chat, timeout=_TYPING_MILLISECONDS)

    async def close(self) -> None:
        await self._client.close()
        self._keys.close()

    async def _enter(self, chat: str) -> None:
        """Only a sync tells whether the room is encrypted."""
        _checked(await self._client.join(chat))
        async with asyncio.timeout(_JOIN_SECONDS):
            while chat not in self._client.rooms:
                await asyncio.sleep(0.05)

    async def _consider(self, chat: str, state: list[Any], inbox: Inbox) -> None:
        """A stranger's room is joined only to send a pairing code, so their invitation stands for a message."""
        for event in state:
            if isinstance(event, nio.InviteMemberEvent) and event.state_key == self._client.user_id:
                if inbox.admits("matrix", event.sender):
                    await self._client.join(chat)
                else:
                    inbox.receive(Message("matrix", chat, event.sender, "", bool(event.content.get("is_direct"))))

    def _is_news(self, event: Any) -> bool:
        """Someone else's message since the start. Joining a room also brings its history."""
        if not isinstance(event, nio.RoomMessage | nio.MegolmEvent) or event.sender == self._client.user_id:
            return False
        return bool(event.source.get("unsigned", {}).get("age", 0) < 1000 * (time.monotonic() - self._began))

    def _read(self, room: Any, event: Any, inbox: Inbox) -> None:
        me, source = self._client.user_id, event.source
        # Anyone's client can put anything in the content.
        content = _inside(source, "content")
        relation = _inside(content, "m.relates_to")
        if content.get("msgtype") == "m.notice" or relation.get("rel_type") in ("m.replace", "m.annotation"):
            return
        reply_to = str(_inside(relation, "m.in_reply_to").get("event_id", ""))
        text = event.body if isinstance(event, nio.RoomMessageText) else ""
        attachments: tuple[Attachment, ...] = ()
        if isinstance(event, nio.RoomMessageMedia | nio.RoomEncryptedMedia):
            # The body is the file's name, unless that is given too: then it is a caption.
            name = str(content.get("filename", event.body))
            fetch = partial(self._download, event) if content.get("msgtype") == "m.file" else None
            text, attachments = "" if name == event.body else event.body, (Attachment(name, fetch),)
        text = re.sub(r"\A(?:>.*\n)+\n", "", text) if reply_to else text
        names = "|".join(map(re.escape, (me, room.user_name(me) or me)))
        marks = f"{text} {_inside(content, 'm.mentions')} {content.get('formatted_body')}"
        is_addressed, problem = me in marks or quote(me) in marks, ""
        if isinstance(event, nio.MegolmEvent):
            problem = _NO_KEY if self._client.olm else _NO_ENCRYPTION
            # It may have been a mention. A group is told once.
            if inbox.admits("matrix", source["sender"]) and room.room_id not in self._told:
                is_addressed = True
                self._told.add(room.room_id)
        inbox.receive(
            Message(
                "matrix",
                room.room_id,
                source["sender"],
                re.sub(rf"\A(?:{names})[:,]\s|{re.escape(me)}", "", text),
                room.member_count <= 2 and room.join_rule == "invite",
                source.get("event_id", ""),
                room.user_name(source["sender"]) or "",
                reply_to,
                is_addressed,
                attachments=attachments,
                problem=problem,
            )
        )

    async def _download(self, event: Any, most: int) -> bytes:
        if not (found := re.fullmatch(r"mxc://(\w[\w.:-]*/[\w-]+)", event.url, re.ASCII)):
            raise HermaError("its address is not a Matrix one")
        url = f"{self._client.homeserver}/_matrix/client/v1/media/download/{found[1]}"
        data = await download(url, most, self._client.access_token, follows_redirects=True)
        if not isinstance(event, nio.RoomEncryptedMedia):
            return data
        if len(data) > most:
            return b" " * len(data)  # a part cannot be decrypted, and only its size matters
        return bytes(nio.crypto.decrypt_attachment(data, event.key["k"], event.hashes["sha256"], event.iv))


def _inside(holder: Any, key: str) -> dict[str, Any]:
    value = holder.get(key) if isinstance(holder, dict) else None
    return value if isinstance(value, dict) else {}


def _checked(response: Any) -> Any:
    if not isinstance(response, nio.ErrorResponse):
        return response
    if response.status_code in ("M_UNKNOWN_TOKEN", "M_MISSING_TOKEN"):
        raise HermaError("The homeserver does not accept MATRIX_ACCESS_TOKEN.")
    is_passing = response.transport_response is None or response.transport_response.status >= 500
    raise (TryAgain if is_passing else ValueError)(response)
