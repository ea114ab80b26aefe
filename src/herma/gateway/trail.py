"""What the gateway itself logs and audits."""

import asyncio
import logging
import os
from collections import Counter, deque
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from typing import Any

from herma.config.files import ensure_private_dir
from herma.config.loading import Config
from herma.filters.visible import visible
from herma.gateway.platforms import PLATFORMS
from herma.guard.secrets import Secrets
from herma.model import ActionKind, HermaError
from herma.store.audit import Audit, Entry
from herma.store.database import Database

_LOG_BYTES = 5 << 20
_FATAL = "herma.fatal"
_log = logging.getLogger(__name__)


class Trail:
    def __init__(self, config: Config) -> None:
        self.database = Database(config.profile_dir)
        self.audit = Audit(self.database)
        self.secrets = Secrets(config, always=True)
        names = [name for platform in PLATFORMS.values() for name in platform.tokens]
        for name in (*names, *(route.secret_env for route in config.settings.webhook.routes.values())):
            if token := (config.variable(name) or "").strip():
                self.secrets.add(token)
                self.secrets.add(token.rpartition(":")[2])  # a URL spells the colon otherwise
        self._refused: Counter[str] = Counter()
        self._last_refused: dict[str, str] = {}

    def record(self, channel: str, user: str, text: str, outcome: str, approver: str = "") -> None:
        user_id, verdict = self.secrets.user_id, "deny" if outcome in ("refused", "revoked") else "allow"
        self.audit.append(
            Entry(
                session="gateway",
                user=user and user_id(user),
                channel=channel,
                kind=ActionKind.MESSAGE,
                text=text,
                verdict=verdict,
                outcome=outcome,
                approver=approver and user_id(approver),
            )
        )

    def count_refusal(self, channel: str, user: str) -> None:
        """Only counted, so that strangers can fill neither the disk nor memory."""
        self._refused[channel] += 1
        self._last_refused[channel] = user[:255]

    async def record_refusals(self) -> bool:
        """One row for each channel that has had any since the last call. Returns whether there were any."""
        refused, self._refused = self._refused, Counter()
        for channel, count in refused.items():
            user, text = self._last_refused[channel], f"messages from senders or chats that are not let in: {count}"
            last = f"; the last was from {self.secrets.user_id(user)}" if user else ""
            _log.warning("Refused %s %s%s", channel, text, last)
            try:
                await asyncio.to_thread(self.record, channel, user, text, "refused")
            except HermaError as error:
                _log.error("%s", error)
        return bool(refused)


def log_path(profile_dir: str) -> str:
    return os.path.join(profile_dir, "logs", "gateway.log")


def start_logging(config: Config, secrets: Secrets) -> None:
    """For the whole process. Libraries log only their warnings, and they put tokens in those too."""
    ensure_private_dir(os.path.dirname(path := log_path(config.profile_dir)))
    handlers: list[logging.Handler] = [logging.StreamHandler(), _PrivateFile(path, maxBytes=_LOG_BYTES, backupCount=3)]
    for handler in handlers:
        handler.setFormatter(secrets.log_formatter(_Shown("%(asctime)s %(levelname)s %(message)s")))
    handlers[0].addFilter(lambda record: record.name != _FATAL)
    logging.basicConfig(level=logging.WARNING, handlers=handlers, force=True)
    logging.getLogger("herma").setLevel(logging.INFO)
    logging.captureWarnings(True)


def log_fatal(error: Exception) -> None:
    """To the file alone, since the command prints it as it exits. In the background nobody reads that."""
    logging.getLogger(_FATAL).critical("%s", error)


def last_fatal(profile_dir: str) -> str:
    """What `log_fatal` wrote, if the log ends with that."""
    with suppress(OSError), open(log_path(profile_dir), encoding="utf-8", errors="replace") as file:
        return "".join(deque(file, 1)).partition(" CRITICAL ")[2].strip()
    return ""


class _Shown(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # Indented, so that no one's text can pass for a line of the log.
        return visible(super().format(record)).replace("\n", "\n    ")


class _PrivateFile(RotatingFileHandler):
    def _open(self) -> Any:
        return open(self.baseFilename, "a", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600))
