from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from herma.config.schema.section import Section


class Network(Section, frozen=True):
    allowed_hosts: Annotated[
        tuple[str, ...] | None,
        Meta(description="When set, the only public hosts (names, globs or host:port) that can be reached."),
    ] = None
    credentials: Annotated[
        dict[str, tuple[str, ...]], Meta(description="Secrets by variable name, each with the hosts it is sent to.")
    ] = {}
    proxy_resolves_names: Annotated[
        bool, Meta(description="Give an upstream proxy the name instead of the vetted address, and trust its answer.")
    ] = False
