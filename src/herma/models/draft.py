"""An answer as it comes in, in whatever pieces its server cuts it."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from herma.model import HermaError
from herma.models.messages import Completion, Reasoning, ToolCall

MOST_CHARACTERS = 4_000_000
TOO_MUCH = "The model reached its limit on the length of an answer."
FILTERED = "The provider's content filter ended the answer."
_MOST_CALLS = 256
_STREAMED_FIELDS = ("text", "summary", "thinking", "signature")


class Unusable(HermaError):
    """What came is no answer."""


class _Call(msgspec.Struct):
    id: str
    names: list[str] = []
    pieces: list[str] = []
    signature: object = None
    may_be_echo: bool = False
    """Nothing but a repeat of the last call's name began it."""

    def is_complete(self) -> bool:
        if not (self.pieces and self.pieces[-1].rstrip().endswith("}")):
            return False
        try:
            msgspec.json.decode("".join(self.pieces), type=msgspec.Raw)
        except msgspec.DecodeError:
            return False
        return True


class Draft:
    def __init__(self, on_text: Callable[[str], object]) -> None:
        self.is_whole = False
        self.cut_short = ""
        self._on_text = on_text
        self._text: list[str] = []
        self._passed = 0
        self._calls: list[_Call] = []
        self._open_calls: dict[object, _Call] = {}
        self._thought: list[str] = []
        self._thought_field = Reasoning().field
        self._blocks: list[tuple[object, dict[str, Any]]] = []
        self._size = 0

    def add_text(self, text: str) -> None:
        if text:
            self._count(text)
            self._text.append(text)

    def pass_on(self) -> None:
        """Before each wait. Text that came together goes on together, so a reader that falls behind pays less."""
        text, self._passed = "".join(self._text[self._passed :]), len(self._text)
        if text:
            self._on_text(text)

    def add_thought(self, field: str, text: str) -> None:
        self._count(text)
        self._thought_field = field
        self._thought.append(text)

    def add_to_block(self, key: object, fields: Mapping[str, Any]) -> None:
        """A piece of signed reasoning. It continues the last block if that has the same key."""
        self._count(str(fields))
        if not self._blocks or self._blocks[-1][0] != key:
            self._blocks.append((key, {}))
        block = self._blocks[-1][1]
        for name, value in fields.items():
            if name in _STREAMED_FIELDS and isinstance(value, str):
                block.setdefault(name, []).append(value)
            elif name not in _STREAMED_FIELDS and block.get(name) is None:
                block[name] = value

    def add_to_call(self, index: object, call_id: str, name: str, arguments: object, signature: object = None) -> None:
        """Servers differ: some number every call 0, some give no ids either, and some give arguments as an object."""
        last = call = self._open_calls.get(index)
        if call is None or (name and ((call_id and call.id not in ("", call_id)) or call.is_complete())):
            may_be_echo = last is not None and call_id in ("", last.id) and last.names == [name]
            call = self._open_calls[index] = _Call(call_id, may_be_echo=may_be_echo)
            self._calls.append(call)
        if call.names != [name] and name:
            call.names.append(name)
        if piece := arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode():
            call.pieces.append(piece)
        call.signature = signature or call.signature
        self._count(f"{name}{piece}{signature or ''}")

    def finish(self) -> Completion:
        self.pass_on()
        calls: dict[str, ToolCall] = {}
        signatures: dict[str, Any] = {}
        for call in self._calls:
            if call.pieces or not call.may_be_echo:
                call_id = call.id if call.id and call.id not in calls else f"call_{os.urandom(6).hex()}"
                calls[call_id] = ToolCall(call_id, "".join(call.names), "".join(call.pieces))
                signatures |= {call_id: call.signature} if call.signature else {}
        blocks = tuple(
            {name: "".join(value) if name in _STREAMED_FIELDS else value for name, value in block.items()}
            for _, block in self._blocks
        )
        thought = "".join(self._thought) if self._thought else None
        reasoning = Reasoning(thought, blocks, signatures, field=self._thought_field)
        kept = None if reasoning == Reasoning() else reasoning
        return Completion("".join(self._text), tuple(calls.values()), self.cut_short, kept)

    def _count(self, text: str) -> None:
        self._size += len(text)
        if self._size > MOST_CHARACTERS or len(self._calls) > _MOST_CALLS:
            raise too_long()


def too_long() -> HermaError:
    return HermaError(f"The model's answer passed the limit of {MOST_CHARACTERS:,} characters or {_MOST_CALLS} calls.")
