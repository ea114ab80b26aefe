"""The `memory` tool."""

from functools import partial
from typing import Annotated, Literal

from msgspec import Meta, Struct

from herma.agent.tool import Toolset, typed_tool
from herma.guard.api import Guard
from herma.guard.memory import FILES, Memory
from herma.model import HermaError


class _Arguments(Struct):
    action: Literal["add", "replace", "remove", "read"]
    target: Annotated[Literal["memory", "user"], Meta(description="`user` is for facts about the user.")] = "memory"
    content: str = ""
    old_text: Annotated[str, Meta(description="A part of the one entry to replace or remove.")] = ""


def open_toolset(guard: Guard) -> Toolset:
    memory, description = Memory(guard), "Keep short, lasting facts for later sessions with this user."
    return Toolset(typed_tool("memory", description, _Arguments, partial(_call, memory)), prompt=lambda: _notes(memory))


def _notes(memory: Memory) -> str:
    notes = {name: memory.load(target) for target, name in FILES.items()}
    return "\n\n".join(f"Your notes in {name}:\n{text}" for name, text in notes.items() if text)


def _call(memory: Memory, given: _Arguments) -> str:
    if given.action == "read":
        return memory.load(given.target) or "It is empty."
    needs_old, needs_new = given.action != "add", given.action != "remove"
    if needs_old and not given.old_text.strip():
        raise HermaError(f"{given.action} needs old_text.")
    if needs_new and not given.content.strip():
        raise HermaError(f"{given.action} needs content.")
    return memory.change(given.target, given.old_text if needs_old else "", given.content if needs_new else "")
