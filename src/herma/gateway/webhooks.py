"""Signed webhooks. Each delivery gets a new session in which nobody can be asked, and its body is only data."""

import asyncio
import base64
import hashlib
import hmac
import logging
import re
import time
from collections.abc import Mapping
from functools import partial

from herma.agent.loop import Agent
from herma.config.loading import Config
from herma.config.schema.gateway import WebhookRoute
from herma.gateway.channel import Message
from herma.gateway.outbox import Outbox
from herma.gateway.seats import Seat, open_guard
from herma.gateway.sessions import Session, Sessions, TurnedAway
from herma.gateway.trail import Trail
from herma.model import HermaError

_MIGRATIONS = ("CREATE TABLE webhook_deliveries (digest BLOB PRIMARY KEY) WITHOUT ROWID;",)
_TOLERANCE_SECONDS = 300
_SHORTEST_SECRET = 16
_log = logging.getLogger(__name__)


def standard_delivery(key: bytes, headers: Mapping[str, str], body: bytes) -> bytes | None:
    """Standard Webhooks: the delivery's id, if it is signed and recent."""
    name, stamp = headers.get("webhook-id", ""), headers.get("webhook-timestamp", "")
    if not name or not re.fullmatch("[0-9]{1,12}", stamp) or abs(time.time() - int(stamp)) > _TOLERANCE_SECONDS:
        return None
    expected = b"v1," + base64.b64encode(hmac.digest(key, f"{name}.{stamp}.".encode() + body, "sha256"))
    given = headers.get("webhook-signature", "").encode().split()
    return name.encode() if any(hmac.compare_digest(expected, each) for each in given) else None


def github_delivery(key: bytes, headers: Mapping[str, str], body: bytes) -> bytes | None:
    """GitHub signs neither its id nor a time, so only the body tells one delivery from another."""
    expected = b"sha256=" + hmac.digest(key, body, "sha256").hex().encode()
    is_signed = hmac.compare_digest(expected, headers.get("x-hub-signature-256", "").encode())
    return hashlib.sha256(body).digest() if is_signed else None


class _Deliveries(Session):
    def __init__(self, config: Config, trail: Trail, outbox: Outbox, seat: Seat) -> None:
        super().__init__(seat, is_owner=False)
        self._config = config
        self._trail = trail
        self._outbox = outbox
        self._route = config.settings.webhook.routes[seat.user]
        self._agent: Agent | None = None

    def answer(self, message: Message) -> str:
        route = self.seat.user
        self._trail.record("webhook", route, f"a signed delivery of {len(message.text):,} characters", "allowed")
        with open_guard(self._config, self._trail.audit, self.seat) as guard, Agent(guard) as self._agent:
            guard.gate.session.taint.trust_hosts_in(self._route.prompt)
            reply = self._agent.reply(f"{self._route.prompt}\n\n{guard.admit(message.text, f'webhook {route}')}")
        return "\n\n".join(filter(None, (reply.text, reply.notice)))

    async def say(self, text: str) -> None:
        if self._route.deliver:
            await self._outbox.deliver(self._route.deliver, text)
        else:
            _log.info("Webhook %s: %s", self.seat.user, text)

    def interrupt(self) -> None:
        if agent := self._agent:
            agent.interrupt()

    def release(self) -> None:
        self._agent = None


class Webhooks:
    def __init__(self, config: Config, trail: Trail, outbox: Outbox, sessions: Sessions) -> None:
        self.config = config
        self.settings = config.settings.webhook
        self._trail = trail
        self._outbox = outbox
        self._sessions = sessions
        self._keys = {name: _key(config, name, route) for name, route in self.settings.routes.items()}
        if len(set(self._keys.values())) < len(self._keys):
            raise HermaError("Two webhook routes share a secret, so one's deliveries could be replayed to the other.")
        for route in self.settings.routes.values():
            if route.deliver:
                outbox.place_of(route.deliver)

    async def accept(self, name: str, headers: Mapping[str, str], body: bytes) -> tuple[int, str]:
        """Returns an HTTP status, and what it means."""
        route = self.settings.routes.get(name)
        check = github_delivery if route and route.signature == "github" else standard_delivery
        if not route or not (delivery := check(self._keys[name], headers, body)):
            self._trail.count_refusal("webhook", "")
            return 401, "The signature is missing, wrong or too old."
        seat, digest = Seat("webhook", "", name), hashlib.sha256(f"{name}/".encode() + delivery).digest()[:16]
        message = Message("webhook", "", name, body.decode(errors="replace"), is_direct=True)
        try:
            if not await asyncio.to_thread(self._change, "INSERT OR IGNORE INTO webhook_deliveries VALUES (?)", digest):
                return 409, "That was delivered before."
            try:
                session = partial(_Deliveries, self.config, self._trail, self._outbox, seat)
                self._sessions.submit(seat, message, False, session)
            except TurnedAway as error:
                # Forgotten, so that its sender can try again.
                await asyncio.to_thread(self._change, "DELETE FROM webhook_deliveries WHERE digest = ?", digest)
                return 429, str(error)
        except HermaError as error:
            _log.error("Webhook %s: %s", name, error)
            return 503, "It cannot be recorded just now. Send it again later."
        return 202, "Accepted."

    def _change(self, statement: str, digest: bytes) -> bool:
        self._trail.database.ensure("webhooks", _MIGRATIONS)
        with self._trail.database.transaction() as connection:
            return connection.execute(statement, (digest,)).rowcount > 0


def _key(config: Config, name: str, route: WebhookRoute) -> bytes:
    if not re.fullmatch("[A-Za-z0-9_-]{1,64}", name):
        raise HermaError(f"webhook.routes: {name[:80]!a} must be made of letters, digits, '-' and '_'.")
    secret = (config.variable(route.secret_env) or "").strip()
    key = secret.encode(errors="surrogateescape")
    if route.signature == "standard" and secret.startswith("whsec_"):
        try:
            key = base64.b64decode(secret.removeprefix("whsec_") + "==")
        except ValueError:
            raise HermaError(f"The secret of the webhook {name} is not base64 after whsec_. Copy it again.") from None
    if len(key) < _SHORTEST_SECRET:
        raise HermaError(
            f"The webhook {name} needs a secret of {_SHORTEST_SECRET} bytes or more, "
            "in the variable that its secret_env names."
        )
    return key
