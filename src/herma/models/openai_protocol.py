"""OpenAI's Chat Completions, which most other servers speak too."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from herma.models.draft import FILTERED, TOO_MUCH, Draft, Unusable
from herma.models.endpoints import Endpoint, provider_of
from herma.models.failures import Rejected
from herma.models.messages import Message, Prompt, Reasoning, Request

_CUT_SHORT = {"length": TOO_MUCH, "model_length": TOO_MUCH, "content_filter": FILTERED}
_GIVEN_UP = ("error", "abort", "insufficient_system_resource")
_NO_ANSWER = "[No answer was given.]"


class _Function(Struct):
    name: str | None = None
    arguments: Any = None


class _Call(Struct):
    index: int | None = None
    id: str | int | None = None
    function: _Function | None = None
    extra_content: Any = None
    """Gemini's signature."""


class _Part(Struct):
    text: str = ""


class _Content(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None
    reasoning_content: Any = None
    """DeepSeek's and Kimi's."""
    reasoning: Any = None
    """Ollama's, vLLM's and Groq's."""
    reasoning_details: list[dict[str, Any]] | None = None
    """OpenRouter's."""


class _Choice(Struct):
    delta: _Content | None = None
    message: _Content | None = None
    finish_reason: str | None = None


class _Answer(Struct):
    choices: list[_Choice] | None = None
    error: Any = None


def request(endpoint: Endpoint, key: str, prompt: Prompt, max_tokens: int) -> Request:
    body: dict[str, object] = {
        "model": endpoint.model,
        "messages": [{"role": "system", "content": prompt.system}, *map(_spelled, _in_turns(prompt.messages))],
        "stream": True,
    }
    if prompt.tools:
        body["tools"] = [
            {
                "type": "function",
                "function": {"name": tool.name, "description": tool.description, "parameters": dict(tool.parameters)},
            }
            for tool in prompt.tools
        ]
    if max_tokens:
        body["max_completion_tokens" if provider_of(endpoint.base_url) == "openai" else "max_tokens"] = max_tokens
    return Request(f"{endpoint.base_url}/chat/completions", {"authorization": f"Bearer {key}"} if key else {}, body)


def take_whole(body: bytes, draft: Draft) -> None:
    if not _take(body, draft):
        raise Unusable("its answer holds no choices")
    draft.is_whole = True


def take_event(data: str, draft: Draft) -> None:
    if data.strip() == "[DONE]":
        draft.is_whole = True
    else:
        _take(data, draft)


def _take(data: str | bytes, draft: Draft) -> bool:
    answer = msgspec.json.decode(data, type=_Answer)
    if answer.error:
        raise Rejected.in_answer(answer.error)
    if not answer.choices:
        return False
    choice = answer.choices[0]
    if choice.finish_reason in _GIVEN_UP:
        raise Unusable(f"it gave up its answer ({choice.finish_reason})")
    part = choice.delta or choice.message or _Content()
    text = part.content or part.refusal or ""
    draft.add_text(text if isinstance(text, str) else "".join(each.text for each in text))
    if isinstance(part.reasoning_content, str):
        draft.add_thought("reasoning_content", part.reasoning_content)
    elif part.reasoning and isinstance(part.reasoning, str) and not part.reasoning_details:
        draft.add_thought("reasoning", part.reasoning)
    for detail in part.reasoning_details or ():
        # Encrypted blocks come whole, and may share their index.
        is_piece = choice.delta and "data" not in detail
        draft.add_to_block((detail.get("type"), detail.get("index")) if is_piece else object(), detail)
    for position, call in enumerate(part.tool_calls or ()):
        function = call.function or _Function()
        index = position if call.index is None or not choice.delta else call.index
        arguments = "" if function.arguments is None else function.arguments
        draft.add_to_call(index, str(call.id or ""), function.name or "", arguments, call.extra_content)
    if choice.finish_reason:
        draft.is_whole = True
        draft.cut_short = draft.cut_short or _CUT_SHORT.get(choice.finish_reason, "")
    return True


def _in_turns(messages: Sequence[Message]) -> Iterator[Message]:
    """Mistral and others refuse a conversation, for good, in which an answer is empty or a turn ends without one."""
    last_role = ""
    for message in messages:
        if (last_role, message.role) == ("tool", "user"):
            yield Message("assistant", _NO_ANSWER)
        is_empty = message.role == "assistant" and not (message.text.strip() or message.calls)
        yield Message("assistant", _NO_ANSWER) if is_empty else message
        last_role = message.role


def _spelled(message: Message) -> dict[str, object]:
    spelled: dict[str, object] = {"role": message.role, "content": message.noted_text}
    if message.role == "tool":
        spelled["tool_call_id"] = message.answers
    reasoning = message.reasoning or Reasoning()
    if reasoning.text is not None:
        spelled[reasoning.field] = reasoning.text
    if reasoning.blocks:
        spelled["reasoning_details"] = reasoning.blocks
    if message.calls:
        spelled["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            | ({"extra_content": reasoning.signatures[call.id]} if call.id in reasoning.signatures else {})
            for call in message.calls
        ]
    return spelled
