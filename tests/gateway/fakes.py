"""Telegram, Discord and Slack as their real libraries see them, on loopback.

Each fake has `settings` and `variables` to start a gateway with, `say` and `press` to act as a user, and `sent`.
"""

import asyncio
import itertools
import json
import secrets
import threading
import time
from dataclasses import dataclass

from aiohttp import web


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.005)
    return found


@dataclass
class Sent:
    id: str
    chat: str
    text: str
    buttons: dict
    raw: dict
    time: float


class Fake:
    def __init__(self):
        self.sent, self.notes, self.failures, self.attempts = [], [], [], []
        self.files, self.downloads, self.typing = {}, [], []
        self.accepts_token = True
        self.socket = None
        self.ids = itertools.count(1000)
        self._read = {}
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()
        self.origin = self.run(self._start())

    async def _start(self):
        app = web.Application()
        app.router.add_get("/file/{_:.*}", self._download)
        app.router.add_route("*", "/{path:.*}", self.handle)
        self._runner = web.AppRunner(app, shutdown_timeout=0.01, access_log=None, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _download(self, request):
        self.downloads.append(request.headers.get("Authorization"))
        data = self.files[request.path.rpartition("/")[2]]
        return web.Response(body=data, status=404 if data is None else 200)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.run(self._runner.cleanup())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()

    def run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self.loop).result(30)

    def keep(self, chat, text, buttons, raw):
        self.sent.append(sent := Sent(str(next(self.ids)), str(chat), text, buttons, raw, time.perf_counter()))
        return sent.id

    def failure(self):
        self.attempts.append(time.monotonic())
        return self.failures.pop(0) if self.failures else None

    def to(self, chat):
        return [each for each in self.sent if each.chat == str(chat)]

    def next(self, chat):
        """The next message to this chat that has not been looked at."""
        seen = self._read.get(str(chat), 0)
        self._read[str(chat)] = seen + 1
        return until(lambda: self.to(chat)[seen:])[0]

    def direct(self, user):
        return str(user)

    def upload(self, user, text, name, data):
        """Returns the answer. With None for `data`, the download fails."""
        self.files[name] = data
        return self.ask(user, text, **self.attached(name))

    def ask(self, user, text, **options):
        self.say(user, text, **options)
        return self.next(options.get("chat") or self.direct(user)).text

    def drop(self):
        socket, self.socket = until(lambda: self.socket), None
        self.run(socket.close(code=1000))

    def push(self, frame):
        self.run(until(lambda: self.socket).send_json(frame))


class Telegram(Fake):
    name = "telegram"
    owner, guest, stranger, group, mention = "11", "22", "99", "-500", "@herma_bot"
    me = {"id": 7, "is_bot": True, "first_name": "Herma", "username": "herma_bot"}

    def __init__(self):
        self.updates, self.arrived = [], asyncio.Event()
        super().__init__()
        self.token = f"7:{secrets.token_hex(12)}"
        self.variables = {"TELEGRAM_BOT_TOKEN": self.token}
        self.settings = {"base_url": self.origin}

    def say(self, user, text, chat=None, reply_to=None, name="Someone", **more):
        message = self._message(chat or user, text) | {"from": {"id": int(user), "is_bot": False, "first_name": name}}
        if reply_to:
            message["reply_to_message"] = self._message(chat or user, "") | {"message_id": int(reply_to.id)}
            message["reply_to_message"]["from"] = self.me
        self._update(message=message | more)

    def press(self, user, chat, value):
        sender = {"id": int(user), "is_bot": False, "first_name": "Someone"}
        query = {"id": "1", "from": sender, "chat_instance": "1", "data": value, "message": self._message(chat, "")}
        self._update(callback_query=query)

    def attached(self, name):
        return {"document": {"file_id": name, "file_unique_id": name, "file_name": name}}

    def drop(self):
        self.failures.append("poll")
        self.loop.call_soon_threadsafe(self.arrived.set)
        until(lambda: not self.failures)

    def _message(self, chat, text):
        kind = "supergroup" if int(chat) < 0 else "private"
        return {"message_id": next(self.ids), "date": 1, "chat": {"id": int(chat), "type": kind}, "text": text}

    def _update(self, **update):
        def add():
            self.updates.append({"update_id": next(self.ids), **update})
            self.arrived.set()

        self.loop.call_soon_threadsafe(add)

    async def handle(self, request):
        token, method = request.match_info["path"].removeprefix("bot").split("/")
        given, result = dict(await request.post()), True
        if token != self.token or not self.accepts_token:
            return web.json_response({"ok": False, "description": "Unauthorized"}, status=401)
        if method == "getMe":
            if self.failures[:1] == ["start"]:
                return web.json_response({"ok": False, "description": self.failures.pop(0)}, status=502)
            result = self.me
        elif method == "getUpdates":
            self.updates = [each for each in self.updates if each["update_id"] >= int(given.get("offset", 0))]
            if not self.updates and float(given["timeout"]) and "poll" not in self.failures:
                self.arrived.clear()
                await self.arrived.wait()
            if "poll" in self.failures:
                self.failures.remove("poll")
                return web.json_response({"ok": False, "description": f"No upstream for {request.url}"}, status=502)
            result = self.updates[:100]
        elif method == "getFile":
            result = {"file_id": "f", "file_unique_id": "f", "file_path": given["file_id"]}
        elif method == "sendChatAction":
            self.typing.append(given["chat_id"])
        elif method == "answerCallbackQuery":
            self.notes.append(given.get("text", ""))
        elif status := self.failure():
            more = {"parameters": {"retry_after": 1}} if status == 429 else {}
            return web.json_response({"ok": False, "description": "Not now", **more}, status=status)
        else:
            assert len(given["text"].encode("utf-16-le")) <= 2 * 4096
            rows = json.loads(given.get("reply_markup", "{}")).get("inline_keyboard", [[]])
            number = self.keep(given["chat_id"], given["text"], {b["text"]: b["callback_data"] for b in rows[0]}, given)
            result = self._message(given["chat_id"], "") | {"message_id": int(number)}
        return web.json_response({"ok": True, "result": result})


def _discord_user(number, is_bot=False):
    return {"id": str(number), "username": f"user{number}", "discriminator": "0", "avatar": None, "bot": is_bot}


def _discord_json(body, status=200, **headers):
    """The library takes a body for JSON only when no character set is named."""
    return web.Response(body=json.dumps(body).encode(), status=status, content_type="application/json", headers=headers)


class Discord(Fake):
    name = "discord"
    owner, guest, stranger, group, mention = "11", "22", "99", "500", "<@7>"

    def __init__(self):
        super().__init__()
        self.token = secrets.token_hex(16)
        self.variables = {"DISCORD_BOT_TOKEN": self.token}
        self.settings = {"base_url": f"{self.origin}/api", "gateway_url": self.origin.replace("http", "ws") + "/ws"}

    def direct(self, user):
        return f"8{user}"

    def attached(self, name):
        url = f"{self.origin}/file/{name}"
        return {"attachments": [{"id": "1", "filename": name, "size": 1, "url": url, "proxy_url": url}]}

    def say(self, user, text, chat=None, reply_to=None, is_bot=False, **more):
        message = self._message(chat or self.direct(user), _discord_user(user, is_bot), text) | more
        if chat == self.group:
            message["guild_id"] = "5"
        if reply_to:
            message["message_reference"] = {"message_id": reply_to.id, "channel_id": message["channel_id"]}
        self._dispatch("MESSAGE_CREATE", message)

    def press(self, user, chat, value):
        interaction = {"id": "1", "type": 3, "token": "t", "version": 1, "application_id": "7"}
        interaction |= {"attachment_size_limit": 1, "user": _discord_user(user), "channel_id": chat}
        interaction |= {"channel": {"id": chat, "type": 1}, "data": {"custom_id": value, "component_type": 2}}
        self._dispatch("INTERACTION_CREATE", interaction)

    def _dispatch(self, kind, data):
        self.push({"op": 0, "s": next(self.ids), "t": kind, "d": data})

    def _message(self, chat, author, text):
        message = {"id": str(next(self.ids)), "channel_id": chat, "author": author, "content": text, "type": 0}
        return message | {"attachments": [], "embeds": [], "mentions": [], "mention_roles": []}

    async def handle(self, request):
        path, me = request.path, _discord_user(7, is_bot=True)
        if path.startswith("/ws"):
            return await self._connect(request, me)
        if "/interactions/" in path:
            self.notes.append((await request.json()).get("data", {}).get("content", ""))
            return _discord_json({"interaction": {"id": "1", "type": 3}})
        if request.headers.get("Authorization") != f"Bot {self.token}" or not self.accepts_token:
            return _discord_json({"message": "Unauthorized"}, 401)
        if path.endswith("/typing"):
            self.typing.append(path.split("/")[-2])
            return web.Response(status=204)
        if path.endswith("/users/@me"):
            return _discord_json(me)
        if path.endswith("/applications/@me"):
            application = {"id": "7", "name": "Herma", "description": "", "icon": None, "owner": me, "verify_key": ""}
            return _discord_json(application | {"bot_public": False, "bot_require_code_grant": False})
        if status := self.failure():
            return _discord_json({"message": "Not now", "retry_after": 1}, status, Via="proxy")
        given, chat = await request.json(), path.split("/")[-2]
        assert len(given["content"]) <= 2000
        buttons = {b["label"]: b["custom_id"] for row in given.get("components", []) for b in row["components"]}
        return _discord_json(self._message(chat, me, "") | {"id": self.keep(chat, given["content"], buttons, given)})

    async def _connect(self, request, me):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"op": 10, "d": {"heartbeat_interval": 40_000}})
        async for frame in socket:
            if (operation := json.loads(frame.data)["op"]) == 1:
                await socket.send_json({"op": 11})
            elif operation in (2, 6):
                ready = {
                    "user": me,
                    "guilds": [],
                    "session_id": "s",
                    "resume_gateway_url": self.settings["gateway_url"],
                }
                await socket.send_json({"op": 0, "s": 1, "t": "READY", "d": ready})
                self.socket = socket
        return socket


class Slack(Fake):
    name = "slack"
    owner, guest, stranger, group, mention = "U11", "U22", "U99", "C500", "<@U7>"

    def __init__(self):
        super().__init__()
        self.token, self.acknowledged = secrets.token_hex(16), []
        self.variables = {"SLACK_BOT_TOKEN": self.token, "SLACK_APP_TOKEN": secrets.token_hex(16)}
        self.settings = {"base_url": f"{self.origin}/api"}

    def direct(self, user):
        return f"D{user}"

    def attached(self, name):
        return {
            "subtype": "file_share",
            "files": [{"name": name, "url_private_download": f"{self.origin}/file/{name}"}],
        }

    def say(self, user, text, chat=None, reply_to=None, **more):
        chat = chat or self.direct(user)
        event = {"type": "message", "channel": chat, "user": user, "text": text, "ts": str(next(self.ids))}
        event |= {"channel_type": "im" if chat[0] == "D" else "channel"}
        event |= {"thread_ts": reply_to.id, "parent_user_id": "U7"} if reply_to else {}
        self._envelope("events_api", {"event": event | more})

    def press(self, user, chat, value):
        action = {"type": "block_actions", "user": {"id": user}, "channel": {"id": chat}, "actions": [{"value": value}]}
        self._envelope("interactive", action)

    def _envelope(self, kind, payload):
        self.push({"type": kind, "envelope_id": str(next(self.ids)), "payload": payload})

    async def handle(self, request):
        method = request.path.rpartition("/")[2]
        if method == "ws":
            socket = web.WebSocketResponse()
            await socket.prepare(request)
            await socket.send_json({"type": "hello"})
            self.socket = socket
            async for frame in socket:
                self.acknowledged.append(frame.data)
            return socket
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if token not in self.variables.values() or not self.accepts_token:
            return web.json_response({"ok": False, "error": "invalid_auth"})
        if not method.startswith("chat."):
            return web.json_response({"ok": True, "user_id": "U7", "url": self.origin.replace("http", "ws") + "/ws"})
        given = await request.json()
        if method == "chat.postEphemeral":
            self.notes.append(given["text"])
            return web.json_response({"ok": True})
        if status := self.failure():
            return web.json_response({"ok": False, "error": "not_now"}, status=status, headers={"Retry-After": "1"})
        assert len(given["blocks"][0]["text"]["text"]) <= 3000
        buttons = {b["text"]["text"]: b["value"] for block in given["blocks"] for b in block.get("elements", [])}
        return web.json_response({"ok": True, "ts": self.keep(given["channel"], given["text"], buttons, given)})
