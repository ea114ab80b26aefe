"""The `skills` tool."""

from functools import partial
from typing import Annotated, Literal

from msgspec import Meta, Struct

from herma.agent.tool import Toolset, typed_tool
from herma.guard.api import Guard
from herma.guard.skills.access import Skills
from herma.model import HermaError


class _Arguments(Struct):
    action: Literal["list", "view", "write", "delete"]
    name: str = ""
    path: Annotated[str, Meta(description="A file inside the skill. The default is SKILL.md.")] = ""
    content: str = ""


def open_toolset(guard: Guard) -> Toolset:
    skills, description = Skills(guard), "Read saved procedures, or save one of your own."
    return Toolset(typed_tool("skills", description, _Arguments, partial(_call, skills)), prompt=lambda: _offer(skills))


def _offer(skills: Skills) -> str:
    catalogue = skills.catalogue()
    return catalogue and f"Skills. When one fits the task, view it with the skills tool:\n{catalogue}"


def _call(skills: Skills, given: _Arguments) -> str:
    if given.action == "list":
        return skills.catalogue() or "There are no skills."
    if given.action == "view":
        return skills.view(given.name, given.path)
    if given.action == "delete":
        return skills.delete(given.name)
    if not given.content.strip():
        raise HermaError("write needs content.")
    return skills.write(given.name, given.path, given.content)
