"""How a call to a model fails, and what each provider's way of saying so means."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from herma.model import HermaError

RATE_LIMITED, OUT_OF_QUOTA, NOT_ACCEPTED = "rate limited", "out of quota", "not accepted"
_LONGEST_REST = 7 * 86400
_QUOTA_SIGNS = ("insufficient_quota", "credit balance", "insufficient credits", "billing_")
# Gemini and xAI refuse a key with 400.
_BAD_KEY_SIGNS = ("api key not valid", "valid api key", "api key expired", "incorrect api key")
# A 403 for what was asked is no fault of the key, and must not let one user's prompt rest the whole pool.
_CONTENT_SIGNS = ("moderation", "flagged", "content_policy", "content policy", "guardrail")
_LENGTH_SIGNS = (
    *("context_length", "context length", "context window", "context size", "prompt is too long", "input is too long"),
    *("input token count", "maximum prompt length", "model token limit", "reduce the length", "request too large"),
)


class TooLong(HermaError):
    """The prompt does not fit the model."""


class Passing(HermaError):
    """A failure that another try may get past."""

    def __init__(self, message: str, wait: float = 0, *, is_busy: bool = False) -> None:
        super().__init__(message)
        self.wait = wait
        self.is_busy = is_busy
        """The endpoint is there and has no room, so a longer wait is worth it."""


class Rejected(HermaError):
    """The endpoint answered with an error, in the words of the message."""

    def __init__(self, status: int, body: object, headers: Mapping[str, str]) -> None:
        fields = _error_in(_decoded(body) if isinstance(body, str) else body)
        super().__init__(_message_in(fields))
        self.status = status
        self.retry_after = _retry_after(headers.get("retry-after", ""))
        self._words = f"{fields.get('code', '')} {fields.get('type', '')} {self}".lower()

    @classmethod
    def in_answer(cls, error: object) -> "Rejected":
        """An error that came after a status of 200."""
        fields = _error_in(error)
        status = 429 if "rate_limit" in f"{fields.get('type')} {fields.get('code')}" else fields.get("code")
        return cls(status if isinstance(status, int) and 400 <= status < 600 else 500, fields, {})

    @property
    def fault_of_key(self) -> str:
        """Empty if another key would fare no better."""
        if self.status == 402 or (self.status in (400, 403, 429) and self._says(*_QUOTA_SIGNS)):
            return OUT_OF_QUOTA
        if self.status == 429:
            # No wait helps a request that alone is more than a minute's allowance.
            return "" if self._says("request too large") else RATE_LIMITED
        is_refused = {400: self._says(*_BAD_KEY_SIGNS), 401: True, 403: not self._says(*_CONTENT_SIGNS)}
        return NOT_ACCEPTED if is_refused.get(self.status) else ""

    @property
    def is_too_long(self) -> bool:
        return self.status == 413 or self._says(*_LENGTH_SIGNS)

    def _says(self, *signs: str) -> bool:
        return any(sign in self._words for sign in signs)


def _decoded(text: str) -> object:
    """JSON, or else plain text or the title of a proxy's page."""
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(text)
    if title := re.search(r"(?i)<title>([^<]*)", text):
        return title[1]
    return "" if text.lstrip().startswith("<") else text


def _error_in(body: object) -> dict[str, Any]:
    if isinstance(body, list) and body:  # as Gemini sends it
        body = body[0]
    error = body.get("error") or body if isinstance(body, dict) else body
    return error if isinstance(error, dict) else {"message": error}


def _message_in(fields: Mapping[str, Any]) -> str:
    # OpenRouter says only that its provider failed, and keeps the cause apart.
    metadata = fields.get("metadata")
    cause = metadata.get("raw") if isinstance(metadata, dict) else None
    return ": ".join(str(part) for part in (fields.get("message") or fields.get("detail"), cause) if part)


def _retry_after(value: str) -> float | None:
    from email.utils import parsedate_to_datetime

    for read in (float, lambda date: parsedate_to_datetime(date).timestamp() - time.time()):
        with suppress(ValueError, OverflowError):
            if not math.isnan(seconds := read(value)):
                return min(max(seconds, 0), _LONGEST_REST)
    return None
