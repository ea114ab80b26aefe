from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from herma.config.schema.section import Section


class Retention(Section, frozen=True):
    sessions_days: Annotated[
        int, Meta(ge=0, le=36_500, description="Days that an idle conversation is kept. 0 keeps it until deleted.")
    ] = 0
    audit_days: Annotated[int, Meta(ge=0, le=36_500, description="The same for rows of the audit trail.")] = 0
    logs_days: Annotated[int, Meta(ge=0, le=36_500, description="The same for lines of the gateway's log.")] = 90
    caches_days: Annotated[
        int, Meta(ge=0, le=36_500, description="The same for a project's package caches and installs in the sandbox.")
    ] = 30
