from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta

from herma.config.schema.section import Section


class Sandbox(Section, frozen=True):
    mechanism: Annotated[
        Literal["auto", "bubblewrap", "namespaces", "landlock", "seatbelt"],
        Meta(description="What enforces the sandbox. `auto` takes the strongest that works here."),
    ] = "auto"
    read_paths: Annotated[tuple[str, ...], Meta(description="More paths that commands may read.")] = ()
    write_paths: Annotated[tuple[str, ...], Meta(description="More paths that commands may write.")] = ()
    ports: Annotated[
        tuple[Annotated[int, Meta(ge=1, le=65535)], ...],
        Meta(description="Ports of this machine's loopback that commands may reach, such as a database's."),
    ] = ()
    publish_ports: Annotated[
        bool, Meta(description="Whether servers that commands start appear on this machine's loopback.")
    ] = True
    max_processes: Annotated[int, Meta(ge=16, description="The most processes and threads in one sandbox.")] = 4096
    max_memory_mb: Annotated[
        Annotated[int, Meta(ge=16)] | None,
        Meta(description="The most memory that one sandbox may use. Unset, three quarters of the machine's."),
    ] = None
