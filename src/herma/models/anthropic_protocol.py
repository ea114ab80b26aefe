"""Anthropic's Messages API."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from herma.models.draft import FILTERED, TOO_MUCH, Draft
from herma.models.endpoints import Endpoint, provider_of
from herma.models.failures import Rejected
from herma.models.messages import Message, Prompt, Request

_VERSION = "2023-06-01"
_CUT_SHORT = {"max_tokens": TOO_MUCH, "model_context_window_exceeded": TOO_MUCH, "refusal": FILTERED}
# The API has no default, and every current model allows this many.
_MAX_TOKENS = 8192


class _Block(Struct):
    """A content block, or a change to a block or to the message."""

    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: Any = None
    partial_json: str = ""
    thinking: str = ""
    signature: str = ""
    data: str = ""
    stop_reason: str | None = None


class _Event(Struct):
    type: str
    index: int = 0
    content: list[_Block] = []
    content_block: _Block | None = None
    delta: _Block | None = None
    stop_reason: str | None = None
    error: Any = None


def request(endpoint: Endpoint, key: str, prompt: Prompt, max_tokens: int) -> Request:
    body: dict[str, object] = {
        "model": endpoint.model,
        "system": prompt.system,
        "messages": _spelled(prompt.messages),
        "max_tokens": max_tokens or _MAX_TOKENS,
        "stream": True,
    }
    if prompt.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": dict(tool.parameters)}
            for tool in prompt.tools
        ]
        if provider_of(endpoint.base_url) == "anthropic":
            # Unasked, it caches nothing, and each step would pay in full for all those before it.
            body["cache_control"] = {"type": "ephemeral"}
    headers = {"anthropic-version": _VERSION} | ({"x-api-key": key} if key else {})
    return Request(f"{endpoint.base_url.removesuffix('/v1')}/v1/messages", headers, body)


def take_event(data: str | bytes, draft: Draft) -> None:
    if data == "[DONE]":  # Some relays add OpenAI's ending.
        return
    event = msgspec.json.decode(data, type=_Event)
    if event.error:
        raise Rejected.in_answer(event.error)
    for index, block in (*enumerate(event.content), (event.index, event.content_block or event.delta or _Block())):
        draft.add_text(block.text)
        if block.type in ("tool_use", "input_json_delta"):
            draft.add_to_call(index, block.id, block.name, block.input or block.partial_json)
        elif block.type in ("thinking", "thinking_delta", "signature_delta"):
            draft.add_to_block(index, {"type": "thinking", "thinking": block.thinking, "signature": block.signature})
        elif block.type == "redacted_thinking":
            draft.add_to_block(index, {"type": block.type, "data": block.data})
        draft.cut_short = draft.cut_short or _CUT_SHORT.get(block.stop_reason or event.stop_reason or "", "")
    draft.is_whole |= event.type in ("message", "message_stop")


take_whole = take_event


def _spelled(messages: Sequence[Message]) -> list[dict[str, Any]]:
    """The results of one step's calls share a message, and no block of text may be blank."""
    spelled: list[dict[str, Any]] = []
    for message in messages:
        blocks: list[dict[str, object]] = []
        if message.role == "tool":
            blocks.append({"type": "tool_result", "tool_use_id": message.answers, "content": message.text})
        elif message.text.strip():
            blocks.append({"type": "text", "text": message.noted_text})
        blocks += [
            {"type": "tool_use", "id": call.id, "name": call.name, "input": msgspec.Raw(call.arguments)}
            for call in message.calls
        ]
        if message.reasoning and message.calls:
            blocks[:0] = message.reasoning.blocks
        role = "assistant" if message.role == "assistant" else "user"
        if spelled and spelled[-1]["role"] == role:
            spelled[-1]["content"] += blocks
        elif blocks:
            spelled.append({"role": role, "content": blocks})
    return spelled
