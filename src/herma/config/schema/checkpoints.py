from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from herma.config.schema.section import Section


class Checkpoints(Section, frozen=True):
    enabled: Annotated[bool, Meta(description="Whether the workspace is checkpointed for undo.")] = True
    max_file_mb: Annotated[int, Meta(ge=1, description="Larger files are skipped, except inside `.git`.")] = 100
    max_files: Annotated[
        int, Meta(ge=1, description="A workspace with more files and folders than this is not checkpointed.")
    ] = 300_000
    max_workspace_mb: Annotated[
        int, Meta(ge=1, description="How much of a workspace is covered. Past it, the largest files are skipped.")
    ] = 2048
    max_disk_mb: Annotated[
        int, Meta(ge=1, description="Disk for all of a profile's checkpoints. Each workspace keeps its newest.")
    ] = 5120
    keep: Annotated[int, Meta(ge=1, description="How many checkpoints each workspace keeps.")] = 200
    keep_days: Annotated[int, Meta(ge=1, description="Older checkpoints are deleted.")] = 30
