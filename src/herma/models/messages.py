"""A conversation, in no provider's spelling."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    arguments: str
    """JSON, if the model wrote it well."""


class Reasoning(Struct, frozen=True, omit_defaults=True):
    """What a model thought before it answered. Nobody is shown it, but some models fail unless they get it back."""

    text: str | None = None
    blocks: tuple[dict[str, Any], ...] = ()
    """Signed or encrypted, in the provider's own spelling, so they cannot be altered."""
    signatures: dict[str, Any] = {}
    """By the id of the call that each came with."""
    author: str = ""
    """The endpoint and model, which alone can use it."""
    field: str = "reasoning_content"
    """The name that the text came under."""


class Message(Struct, frozen=True, omit_defaults=True):
    role: Literal["user", "assistant", "tool"]
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    answers: str = ""
    """The id of the call whose result this is."""
    reasoning: Reasoning | None = None
    note: str = ""
    """Herma's own words, which the model reads ahead of the user's. They approve nothing."""
    is_tainted: bool = False
    """Stored by a session that had read untrusted text."""

    @property
    def noted_text(self) -> str:
        return self.note + self.text


class ToolSpec(Struct, frozen=True):
    name: str
    description: str
    parameters: Mapping[str, Any]
    """A JSON Schema for the arguments."""


class Prompt(Struct, frozen=True):
    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()


class Completion(Struct, frozen=True):
    text: str
    calls: tuple[ToolCall, ...] = ()
    cut_short: str = ""
    """Why the answer ended before the model was done, if it did."""
    reasoning: Reasoning | None = None


class Request(Struct, frozen=True):
    """A prompt in one provider's spelling."""

    url: str
    headers: dict[str, str]
    body: dict[str, object]
