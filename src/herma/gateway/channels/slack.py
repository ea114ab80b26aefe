"""Slack, in Socket Mode. The library reconnects."""

import asyncio
import re
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.web.async_client import AsyncWebClient

from herma.config.loading import Config
from herma.gateway.attachments import Attachment, download
from herma.gateway.channel import Button, Channel, Inbox, Message, Pace, TryAgain
from herma.model import HermaError

_WRITTEN_BY_A_PERSON = (None, "file_share", "thread_broadcast")


class Slack(Channel):
    longest = 3000
    pace = Pace(direct=1, group=1)

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        base_url = config.settings.slack.base_url.rstrip("/") or "https://slack.com/api"
        self._web = AsyncWebClient(self.variable("SLACK_BOT_TOKEN"), f"{base_url}/", retry_handlers=[])
        self._app_token = self.variable("SLACK_APP_TOKEN")
        self._me = ""

    async def listen(self, inbox: Inbox) -> None:
        async def on_request(_: object, request: SocketModeRequest) -> None:
            # Nothing is awaited before a message is passed on, so that none overtakes another.
            payload = request.payload
            if request.type == "events_api":
                self._read(payload.get("event", {}), inbox)
            await socket.send_socket_mode_response({"envelope_id": request.envelope_id})
            if payload.get("type") == "block_actions":
                chat, user = payload["channel"]["id"], payload["user"]["id"]
                if note := await inbox.press("slack", chat, user, payload["actions"][0].get("value", "")):
                    await self._web.chat_postEphemeral(channel=chat, user=user, text=self.escaped(note))

        socket = SocketModeClient(self._app_token, web_client=self._web)
        socket.socket_mode_request_listeners.append(on_request)
        try:
            self._me = (await self._web.auth_test())["user_id"]
            socket.wss_uri = await socket.issue_new_wss_url()
            await socket.connect()  # type: ignore[no-untyped-call]
            self.is_connected.set()
            await asyncio.Future()
        except SlackApiError as error:
            if error.response.status_code != 200:
                raise
            cause = error.response.get("error")
            raise HermaError(f"Slack does not accept SLACK_BOT_TOKEN or SLACK_APP_TOKEN: {cause}.") from None
        finally:
            await socket.close()  # type: ignore[no-untyped-call]

    async def send(self, chat: str, text: str, buttons: tuple[Button, ...]) -> str:
        row = [
            {"type": "button", "text": _plain(each.label), "action_id": each.label.lower(), "value": each.value}
            for each in buttons
        ]
        blocks: list[dict[str, Any]] = [{"type": "section", "text": _plain(text)}]
        try:
            sent = await self._web.chat_postMessage(
                channel=chat,
                text=text,
                blocks=[*blocks, {"type": "actions", "elements": row}] if row else blocks,
                mrkdwn=False,
                parse="none",
                link_names=False,
                unfurl_links=False,
                unfurl_media=False,
            )
        except SlackApiError as error:
            status = error.response.status_code
            if status == 429 or status >= 500:
                raise TryAgain(f"status {status}", float(error.response.headers.get("Retry-After", 0))) from None
            raise HermaError(error.response.get("error")) from None
        except (aiohttp.ClientError, OSError) as error:
            raise TryAgain(error) from None
        return str(sent["ts"])

    def escaped(self, text: str) -> str:
        return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")

    def _read(self, event: dict[str, Any], inbox: Inbox) -> None:
        if event.get("type") not in ("message", "app_mention") or event.get("subtype") not in _WRITTEN_BY_A_PERSON:
            return
        if event.get("bot_id") or event.get("user", self._me) == self._me:
            return
        text, mentions = re.subn(f"<@{self._me}>", "", event.get("text", ""))
        text = re.sub(r"<((?:https?|mailto):[^<>|]+)(?:\|([^<>]*))?>", _as_typed, text)
        inbox.receive(
            Message(
                "slack",
                event["channel"],
                event["user"],
                text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"),
                event.get("channel_type") == "im",
                event.get("ts", ""),
                reply_to=event.get("thread_ts", ""),
                is_addressed=bool(mentions) or event.get("parent_user_id") == self._me,
                attachments=tuple(map(self._attachment, event.get("files", ()))),
            )
        )

    def _attachment(self, file: dict[str, Any]) -> Attachment:
        name, url, api = file.get("name") or "file", file.get("url_private_download", ""), urlsplit(self._web.base_url)
        # The download carries the token. A remote file's address is its sender's choice, and could be an API call.
        is_slacks = url.startswith((f"{api.scheme}://{api.netloc}/", f"{api.scheme}://files.{api.netloc}/"))
        fetch = partial(download, url, token=self._web.token or "")
        return Attachment(name, fetch if is_slacks and not file.get("is_external") else None)


def _plain(text: str) -> dict[str, Any]:
    return {"type": "plain_text", "text": text, "emoji": False}


def _as_typed(link: re.Match[str]) -> str:
    """Slack makes a link of anything like a host's name, `setup.py` included."""
    url, label = link[1], link[2]
    if not label:
        return url
    return label if url.endswith(label) else f"{label} ({url})"
