from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta

from herma.config.schema.section import Section

ToolsetName = Literal["terminal", "code", "files", "web", "browser", "memory", "skills", "mcp"]


class Agent(Section, frozen=True):
    max_turns: Annotated[int, Meta(gt=0, description="Model calls that one request may take.")] = 60
    toolsets: Annotated[
        tuple[ToolsetName, ...] | None, Meta(description="When set, the only groups of tools that the model gets.")
    ] = None


class Web(Section, frozen=True):
    search_provider: Annotated[Literal["searxng", "brave"], Meta(description="Who answers web_search.")] = "searxng"
    search_url: Annotated[str, Meta(description="Its endpoint. Brave's own is the default for Brave.")] = ""
