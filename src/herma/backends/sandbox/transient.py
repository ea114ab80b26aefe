"""What commands have written in the sandbox's stand-in folders, and a person may be expecting to find later."""

import contextlib
import os
from collections.abc import Iterator

from herma.backends.sandbox.plan import PRIVATE_TEMP, Plan
from herma.policy.places import lineage

# Any other hidden name is a tool's own state, which nobody misses.
_INSTALLS = (".local/bin", ".local/lib", ".local/pipx", ".npm-global", ".bun/bin", ".deno/bin", ".gem")
_STATE = (".", "hsperfdata_", "node-compile-cache")


def transient_paths(plan: Plan, root: str) -> Iterator[str]:
    """`root` is where this process sees the sandbox's `/`."""
    mounts = {*plan.areas, *plan.links, *plan.installation}
    ways = {step for path in mounts for step in lineage(path)}
    for folder, area in plan.areas.items():
        if area.kind != "scratch" and not (area.source and area.why == PRIVATE_TEMP):
            continue
        seen = area.source or root + folder
        pending = [""]
        while pending:
            for entry in _entries(seen + (inner := pending.pop())):
                relative = f"{inner}/{entry.name}"
                if (path := folder + relative) in mounts:
                    continue
                if path in ways or any(name.startswith(f"{relative[1:]}/") for name in _INSTALLS):
                    pending += [relative] * entry.is_dir(follow_symlinks=False)
                elif relative[1:] in _INSTALLS or not (entry.name.startswith(_STATE) or inner.startswith("/.")):
                    yield path


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return list(entries)
    return []
