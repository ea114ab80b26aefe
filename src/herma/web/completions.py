"""OpenAI's shapes for a chat completion: the request, the answer, its chunks and an error."""

import json
import os
import time
from itertools import groupby
from typing import Any, Literal

from msgspec import Struct
from starlette.exceptions import HTTPException

from herma.agent.loop import Reply
from herma.models.messages import Message

MODEL = "herma"
_TOOL_ROLES = ("tool", "function")
_LEFT_OUT = "[A part that is not text is left out.]"
_FINISH_REASONS = {"answered": "stop", "blocked": "content_filter"}
_KINDS = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_CODES = {401: "invalid_api_key", 404: "not_found", 413: "request_too_large", 429: "too_many_requests"}


class _Part(Struct, frozen=True):
    type: str
    text: str | None = None


class _Turn(Struct, frozen=True):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[_Part] | None = None

    @property
    def parts(self) -> list[_Part]:
        return self.content if isinstance(self.content, list) else [_Part("text", self.content or "")]

    def text(self) -> str:
        """A front end sends its whole history each time, so what cannot be used there must not end the chat."""
        if self.role in _TOOL_ROLES:
            return "[The result of one of the application's tools is left out.]"
        text = "\n".join(_LEFT_OUT if part.text is None else part.text for part in self.parts)
        return f"[Instructions from the application]\n{text}" if text and self.role in ("system", "developer") else text


class ChatRequest(Struct, frozen=True):
    """Other fields, such as `model`, `tools` and `temperature`, are ignored: the profile decides."""

    messages: list[_Turn]
    stream: bool | None = None
    n: int | None = None
    user: str | None = None

    def conversation(self) -> list[Message]:
        """Turns that alternate, as some providers insist, and end with the user's."""
        if self.n not in (None, 1):
            raise HTTPException(400, "Only n=1 is supported, since every choice would run its own commands.")
        # Some front ends end with an empty turn of the assistant's, which the answer is to fill.
        turns = [turn for turn in self.messages if turn.role != "assistant" or turn.text().strip()]
        if not turns or turns[-1].role == "assistant" or not turns[-1].text().strip():
            raise HTTPException(400, "The last message must be the user's, and not empty.")
        if turns[-1].role in _TOOL_ROLES:
            raise HTTPException(400, "Tool messages are not supported: the agent calls its own tools.")
        if any(part.text is None for part in turns[-1].parts):
            raise HTTPException(400, "Only text content is supported.")
        said = [(turn.role == "assistant", text) for turn in turns if (text := turn.text()).strip()]
        return [
            Message("assistant" if is_assistant else "user", "\n\n".join(text for _, text in run))
            for is_assistant, run in groupby(said, key=lambda pair: pair[0])
        ]


class Answer:
    def __init__(self) -> None:
        self._head = {"id": f"chatcmpl-{os.urandom(12).hex()}", "created": int(time.time()), "model": MODEL}

    def whole(self, reply: Reply) -> dict[str, Any]:
        message = {"role": "assistant", "content": reply.text or reply.notice}
        choice = {"index": 0, "message": message, "finish_reason": finish_reason(reply)}
        return self._head | {"object": "chat.completion", "choices": [choice]}

    def chunk(self, finish_reason: str | None = None, **delta: str) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return event(self._head | {"object": "chat.completion.chunk", "choices": [choice]})


def finish_reason(reply: Reply) -> str:
    return _FINISH_REASONS.get(reply.ending, "length")


def event(value: object) -> str:
    return f"data: {json.dumps(value)}\n\n"


def error_body(error: HTTPException) -> dict[str, Any]:
    status = error.status_code
    kind = _KINDS.get(status, "server_error" if status >= 500 else "invalid_request_error")
    return {"error": {"message": error.detail, "type": kind, "param": None, "code": _CODES.get(status)}}
