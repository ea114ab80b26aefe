from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from herma.config.schema.section import Section


class Memory(Section, frozen=True):
    write_approval: Annotated[bool, Meta(description="Ask before the agent writes to its memory.")] = False
    memory_char_limit: Annotated[int, Meta(gt=0, le=500_000, description="The most characters in MEMORY.md.")] = 4000
    user_char_limit: Annotated[int, Meta(gt=0, le=500_000, description="The most characters in USER.md.")] = 2000


class Skills(Section, frozen=True):
    write_approval: Annotated[bool, Meta(description="Ask before the agent writes a skill.")] = True
    guard_agent_created: Annotated[bool, Meta(description="Scan the skills that the agent writes.")] = True
    trusted_sources: Annotated[
        tuple[str, ...], Meta(description="Git URLs or folders under which a doubtful skill installs without asking.")
    ] = ()
    official_sources: Annotated[
        tuple[str, ...], Meta(description="Your organisation's own; there, even a dangerous skill only asks.")
    ] = ()
