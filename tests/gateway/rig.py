"""A gateway in this process, between a fake platform and a scripted model."""

import asyncio
import json
import socket
import threading
from concurrent.futures import Future
from pathlib import Path

from herma.config.loading import load_config
from herma.gateway.pairing import Pairing
from herma.gateway.seats import Seat, workspace_of
from herma.gateway.server import Gateway
from herma.store.database import Database
from herma.store.requests import Requests
from herma.web.webhooks import WebhookServer
from tests.scripted_model import call

ASKS = "touch asked"
"""Harmless, and flagged by the settings below."""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def obey(request):
    """A model that runs what follows "run ", reports a tool's result, and echoes anything else."""
    last = request.messages[-1]
    if last["role"] == "tool":
        return f"result: {last['content']}"
    text = last["content"]
    return call("terminal", command=text[4:]) if text.startswith("run ") else f"echo: {text}"


def write_profile(home, model, fake, settings=None, **variables):
    """By default the owner and the guest are let in, and the group is the home channel. None unsets a variable."""
    prefix = fake.name.upper()
    variables = {
        f"{prefix}_ALLOWED_USERS": f"{fake.owner},{fake.guest}",
        f"{prefix}_OWNERS": fake.owner,
        f"{prefix}_HOME_CHANNEL": fake.group,
        **fake.variables,
        **variables,
    }
    tree = {
        "model": {"base_url": model.url, "default": "scripted"},
        "approvals": {"ask": ["touch asked*"]},
        fake.name: {**fake.settings, "pace_replies": False},
    }
    for key, value in (settings or {}).items():
        section, _, name = key.rpartition(".")
        (tree.setdefault(section, {}) if section else tree)[name] = value
    folder = Path(home) / ".herma"
    folder.mkdir(mode=0o700, exist_ok=True)
    (folder / "config.yaml").write_text(json.dumps(tree))
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items() if value is not None))
    return folder


class Rig:
    def __init__(self, home, fake, services=None):
        self.fake = fake
        self.config = load_config(home)
        self.gateway = Gateway(self.config)
        self.gateway.services |= services or {}
        if self.config.settings.webhook.routes:
            self.gateway.services["webhooks"] = WebhookServer(self.gateway.webhooks)
        self.pairing = Pairing(self.config.profile_dir)
        self.database = Database(self.config.profile_dir)
        self.requests = Requests(self.database)
        self._ready, self._ended = Future(), Future()
        threading.Thread(target=asyncio.run, args=(self._serve(),), daemon=True).start()
        self._ready.result(30)

    async def _serve(self):
        self.loop, self.stopping = asyncio.get_running_loop(), asyncio.Event()
        try:
            await self.gateway.serve(self.stopping, self._ready.set_result)
        except Exception as error:
            (self._ended if self._ready.done() else self._ready).set_exception(error)
        else:
            self._ended.set_result(None)

    def begin_stopping(self):
        if not self._ended.done():
            self.loop.call_soon_threadsafe(self.stopping.set)

    def stop(self):
        self.begin_stopping()
        self._ended.result(60)
        self.database.close()

    def deliver(self, target, text):
        asyncio.run_coroutine_threadsafe(self.gateway.deliver(target, text), self.loop).result(30)

    def workspace(self, user, chat=None, is_direct=False):
        seat = Seat(self.fake.name, chat or self.fake.direct(user), user, is_direct or chat is None)
        return Path(workspace_of(self.config, seat, False))

    def has_run(self, user, chat=None, name="asked", is_direct=False):
        return (self.workspace(user, chat, is_direct) / name).exists()

    def audit(self, where="1"):
        return self.database.query(f"SELECT user, text, outcome, approver FROM audit WHERE {where}")
