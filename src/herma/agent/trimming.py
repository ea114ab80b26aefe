"""Fits a conversation into the model's context, by a rough count that errs towards too many tokens."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from herma.models.messages import Message

BYTES_A_TOKEN = 3
_FRAMING = 30
_DROPPED = "[This result was dropped to save room.]"


def size_of(message: Message) -> int:
    calls = sum(_FRAMING + len(call.arguments) for call in message.calls)
    thought = len(msgspec.json.encode((each.text, each.blocks))) if (each := message.reasoning) else 0
    return _FRAMING + len(message.noted_text.encode()) + calls + thought


def shortened(text: str, limit: int) -> str:
    """Keeps the start and the end, where the cause and the result of a failure are."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half:,} characters left out ...]\n{text[len(text) - half :]}"


def fitted(messages: Sequence[Message], room: int) -> list[Message]:
    """Drops old results, then the oldest turns, then the oldest steps of this turn, and last shortens new results.

    The latest request always stays, and no call is parted from its result. It trims well below `room`, so that the
    next steps can leave the start of the conversation alone, and the provider's cache of it stays good.
    """
    kept = list(messages)
    excess = sum(map(size_of, kept)) - room
    if excess <= 0:
        return kept
    excess += room // 4
    request = max(index for index, message in enumerate(kept) if message.role == "user")
    last_step = max(index for index, message in enumerate(kept) if message.role != "tool")
    for index, message in enumerate(kept[:last_step]):
        if excess > 0 and message.role == "tool" and len(message.text) > len(_DROPPED):
            kept[index] = replace(message, text=_DROPPED)
            excess -= size_of(message) - size_of(kept[index])
    start = 0
    while start < request and (excess > 0 or kept[start].role != "user"):
        excess -= size_of(kept[start])
        start += 1
    step = request + 1
    while step < last_step and (excess > 0 or kept[step].role == "tool"):
        excess -= size_of(kept[step])
        step += 1
    kept = kept[start : request + 1] + kept[step:]
    if excess > room // 4 and (results := [message for message in kept if message.role == "tool"]):
        weight = sum(map(size_of, results))
        share = max(weight - excess, 0) / weight
        return [
            replace(each, text=shortened(each.text, max(int(len(each.text) * share), 400)))
            if each.role == "tool"
            else each
            for each in kept
        ]
    return kept
