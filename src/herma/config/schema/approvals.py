from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta

from herma.config.schema.section import Section

Unattended = Literal["deny", "approve"]


class Approvals(Section, frozen=True):
    mode: Annotated[Literal["manual", "smart", "off"], Meta(description="Who decides on a flagged action.")] = "manual"
    timeout: Annotated[float, Meta(gt=0, description="Seconds until an unanswered request is refused.")] = 60
    cron_mode: Annotated[Unattended, Meta(description="What a flagged action gets in a scheduled job.")] = "deny"
    single_query_mode: Annotated[Unattended, Meta(description="The same in a one-shot query.")] = "deny"
    unattended_mode: Annotated[Unattended, Meta(description="The same wherever else nobody can be asked.")] = "deny"
    deny: Annotated[tuple[str, ...], Meta(description="Globs of commands that are always refused.")] = ()
    ask: Annotated[tuple[str, ...], Meta(description="Globs of commands that always ask.")] = ()


class Grant(Section, frozen=True):
    """A saved "always": one rule, on one target, in one project."""

    rule: str
    target: str
    project: str
