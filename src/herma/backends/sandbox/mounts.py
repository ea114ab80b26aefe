"""A plan as a list of mounts, in bubblewrap's words, and as Landlock's rules."""

import os
from collections.abc import Iterable, Iterator

from herma.backends.inside import landlock
from herma.backends.sandbox.plan import DEVICES, ROOT_SECRET_FOLDERS, Area, Plan, is_private
from herma.model import HermaError
from herma.policy.places import is_within, is_within_any, lineage

Mount = tuple[str, ...]
Identities = dict[str, tuple[int, int] | None]

# Hidden, but commands may have to start in them.
_ENTERABLE = ("not a project", "the rest of home")


def root_secrets(plan: Plan) -> Iterator[str]:
    """A sandbox's root has no capabilities, but still owns these."""
    pending = [folder for folder in ROOT_SECRET_FOLDERS if os.geteuid() == 0 and not os.path.islink(folder)]
    while pending:
        try:
            with os.scandir(pending.pop()) as scan:
                entries = [(entry, entry.stat(follow_symlinks=False)) for entry in scan if not entry.is_symlink()]
        except OSError:
            continue
        for entry, status in entries:
            if entry.path in plan.areas:
                continue
            if not is_private(status.st_mode):
                pending += [entry.path] if entry.is_dir() else []
            elif status.st_size and 0 in (status.st_uid, status.st_gid):
                yield entry.path


def _with_protection(plan: Plan, fixed: Iterable[str]) -> dict[str, Area]:
    """The areas that exist, with what is read-only inside writable ones, and the folders on the way to it pinned."""
    areas = {path: area for path, area in plan.areas.items() if not area.shown or os.path.lexists(area.source or path)}
    for path in (*plan.installation, *fixed):
        if plan.can_hold_changes(path) and not plan.nearest(path)[1].source and os.path.lexists(path):
            areas[path] = Area("read")
    whole = Plan(dict(areas))
    for path, area in whole.areas.items():
        folder, outer = whole.nearest(os.path.dirname(path))
        if path == "/" or outer.kind != "write":
            continue
        between = [step for step in lineage(os.path.dirname(path)) if len(step) > len(folder)]
        if outer.source:
            # Keeps the way to an area out of the private folder, where commands could rename it.
            areas.update(dict.fromkeys(between[-1:], Area("hidden")))
        elif os.path.lexists(path) and (area.kind != "write" or area.source):
            # A mount point cannot be renamed.
            areas.update(dict.fromkeys(between, Area("write")))
    return areas


def mounts_for(plan: Plan, fixed: Iterable[str], blank: str) -> tuple[list[Mount], Identities]:
    """The mounts, and what must be found at each once they are made. `blank` is a file that covers hidden files."""
    whole = Plan(_with_protection(plan, fixed))
    mounts: list[Mount] = []
    last: list[Mount] = []
    expected: Identities = {}
    for path, area in sorted(whole.areas.items()):
        outer = whole.nearest(os.path.dirname(path))[1] if path != "/" else Area("hidden")
        real = outer.shown and not outer.source
        if area.shown:
            if real and outer.kind == area.kind == "read" and not area.source:
                continue
            source = area.source or path
            if os.path.realpath(source) != source:
                raise HermaError(f"The sandbox did not start: a link has appeared in {source}.")
            option = "--ro-bind" if area.kind == "read" else "--dev-bind" if is_within(path, "/dev") else "--bind"
            mounts.append((option, source, path))
            status = os.lstat(source)
            expected[path] = (status.st_dev, status.st_ino)
        elif real and not os.path.lexists(path):
            continue
        elif real and not os.path.isdir(path):
            mounts.append(("--ro-bind", blank, path))
            expected[path] = None
        elif path != "/" and (real or outer.source or area.kind == "scratch" or area.why in _ENTERABLE):
            mounts.append(("--tmpfs", path))
            last += [("--remount-ro", path)] if area.kind == "hidden" else []
            expected[path] = None
    for link, target in sorted(plan.links.items()):
        outer = whole.nearest(link)[1]
        in_the_way = is_within_any(os.path.dirname(link), tuple(plan.links)) or any(
            is_within(at, link) for at in expected
        )
        if not outer.shown and not in_the_way:
            mounts.append(("--symlink", target, link))
    # After a mount of the whole root, which would cover them.
    at_root = int(bool(mounts) and mounts[0][-1] == "/")
    mounts[at_root:at_root] = [("--proc", "/proc"), ("--dev", "/dev")]
    return [*mounts, *last, *([] if at_root else [("--remount-ro", "/")])], expected


def landlock_rules(plan: Plan) -> list[tuple[str, int]]:
    """Landlock can only add rights, so a folder that holds something hidden is granted entry by entry."""
    rules = [(device, landlock.DEVICE) for device in (*DEVICES, *plan.devices, "/dev/ptmx")]
    rules += [("/proc", landlock.READ), (os.path.realpath("/dev/shm"), landlock.SHARED_MEMORY)]
    for path, area in plan.areas.items():
        if not area.shown:
            continue
        apart = [other for other, inner in plan.areas.items() if not inner.shown and os.path.lexists(other)]
        if area.kind == "write":
            apart += [*plan.installation, *(name for name in plan.protected if _is_outside_projects(plan, name))]
            rules += _around(path, [other for other in apart if not plan.is_released(other)], landlock.WRITE)
            apart = [other for other in apart if other in plan.areas]
        rules += _around(path, [*apart, "/dev"], landlock.READ)
    return rules


def _is_outside_projects(plan: Plan, path: str) -> bool:
    return plan.nearest(path)[0] in plan.granted and not is_within_any(path, plan.projects) and os.path.lexists(path)


def _around(path: str, apart: list[str], rights: int) -> Iterator[tuple[str, int]]:
    inside = [other for other in apart if is_within(other, path)]
    if not inside:
        yield path, rights
    elif path not in inside:
        yield path, landlock.READ_DIR
        try:
            names = os.listdir(path)
        except OSError:
            return
        for name in names:
            yield from _around(os.path.join(path, name), inside, rights)
