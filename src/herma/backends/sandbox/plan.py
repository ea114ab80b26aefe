"""What commands may see and change, as data that every mechanism enforces. Paths are absolute and hold no links."""

import os
import stat
from collections.abc import Iterable
from typing import Literal, Self

from msgspec import Struct, structs

from herma.policy.places import is_within, is_within_any, lineage

Kind = Literal["hidden", "scratch", "read", "write"]
"""`scratch` hides the host's folder behind an empty one that may be written, and is lost with the sandbox."""

PRIVATE_TEMP = "private temp folder"
# Where a system keeps files that only root can read. For anyone else, their modes hide them.
ROOT_SECRET_FOLDERS = ("/etc", "/usr/local/etc", "/private/etc")
# A sandbox has its own of these.
KERNEL_FOLDERS = ("/proc", "/dev")
DEVICES = tuple(f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom", "tty"))
_STREAMS = ("/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd", "/dev/shm", "/dev/pts", "/proc/self/fd")


class Area(Struct, frozen=True):
    kind: Kind
    why: str = ""
    source: str = ""
    """The host's folder or file that appears here, if not the one at this very path."""

    @property
    def shown(self) -> bool:
        return self.kind in ("read", "write")


class Plan(Struct, frozen=True):
    areas: dict[str, Area]
    """The nearest area at or above a path decides. Where there is none, the path is hidden."""
    links: dict[str, str] = {}
    """The links by which the host reaches some of the areas."""
    sealed: tuple[str, ...] = ()
    """Hidden whatever is opened."""
    installation: tuple[str, ...] = ()
    """Herma's own code, read-only whatever is opened."""
    protected: tuple[str, ...] = ()
    """What the host would later execute. It may not exist yet."""
    projects: tuple[str, ...] = ()
    """Folders whose git repositories are protected."""
    granted: tuple[str, ...] = ()
    """Opened for writing by name. Only here may commands connect to the host's sockets."""
    notes: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    """A terminal that was made for a wrapped program, where a mechanism lets it make none."""
    extensions: tuple[str, ...] = ()
    """Those of `protected` that a wrapped agent would otherwise leave for the unwrapped one."""
    absent: tuple[str, ...] = ()
    """Writable by the user's settings, but missing when the plan was drawn up, so that no mount holds them."""

    def nearest(self, path: str) -> tuple[str, Area]:
        for folder in lineage(path):
            if area := self.areas.get(folder):
                return folder, area
        return "/", Area("hidden")

    def can_read(self, path: str) -> bool:
        if is_within(path, "/proc") or is_within_any(path, DEVICES + _STREAMS):
            return True
        seen = self.host_path(path)
        # A file that only the host's /tmp has is worth asking for.
        return seen is not None and (seen == path or os.path.lexists(seen) or not os.path.lexists(path))

    def can_write(self, path: str) -> bool:
        if is_within_any(path, DEVICES + _STREAMS):
            return True
        return self.is_writable(path) and not self.is_protected(path) and self.host_path(path) is not None

    def is_writable(self, path: str) -> bool:
        """Whether `path` lies in a writable area, protected or not."""
        return self.nearest(path)[1].kind == "write" and not is_within_any(path, self.installation)

    def can_hold_changes(self, host_path: str) -> bool:
        """Whether commands could write this path of the host's, by whatever name they know it."""
        area = self.nearest(host_path)[1]
        if area.kind == "write" and not area.source:
            return True
        return any(other.source and is_within(host_path, other.source) for other in self.areas.values())

    def is_exposed(self, host_path: str) -> bool:
        """Whether commands could have written what a path leads to, or a link on the way."""
        steps = {*lineage(path := os.path.normpath(host_path))}
        if os.path.realpath(host_path) != path or ".." in host_path:
            steps |= {os.path.realpath(step) for step in (host_path, *steps)}
        return any(map(self.can_hold_changes, steps))

    def trusted(self, search_path: Iterable[str]) -> list[str]:
        """The folders in which no command can have left a program."""
        return [folder for folder in search_path if os.path.isabs(folder) and not self.is_exposed(folder)]

    def is_protected(self, path: str) -> bool:
        return is_within_any(path, self.protected) and not self.is_released(path)

    def is_released(self, path: str) -> bool:
        """A protected path is opened by naming it, or its folder in a project, and not by opening a whole tree."""
        return any(
            is_within(path, name)
            and (
                is_within_any(name, self.protected)
                or (is_within_any(name, self.projects) and name not in self.projects)
            )
            for name in self.granted
        )

    def host_path(self, path: str) -> str | None:
        folder, area = self.nearest(path)
        if not area.shown or is_within(path, "/proc") or _is_root_secret(path, folder):
            return None
        if not area.source or path == folder:
            return area.source or path
        top = os.path.join(folder, path[len(folder) + 1 :].partition("/")[0])
        private = area.source + top[len(folder) :]
        # Either the way to another area, or a folder that only the host has.
        if any(is_within(other, top) for other in self.areas) or (os.path.isdir(top) and not os.path.lexists(private)):
            return None
        seen = area.source + path[len(folder) :]
        # The host would follow a link here to somewhere else than a command would.
        return seen if os.path.realpath(seen) == seen else None

    def opened(self, read: Iterable[str], write: Iterable[str], why: str = "opened for this command") -> Self:
        """Credentials below an opened folder stay hidden, unless they are named themselves."""
        areas, granted = dict(self.areas), list(self.granted)
        for path in read:
            area = self.nearest(path)[1]
            if self._may_open(path) and (area.source or not area.shown or _is_root_secret(path, "/")):
                areas[path] = Area("read", why)
        for path in filter(self._may_open, write):
            areas = {at: area for at, area in areas.items() if area.kind != "read" or not is_within(at, path)}
            # A mount on what is writable already would only stop it from being renamed.
            if (outer := self.nearest(path)[1]).kind != "write" or outer.source:
                areas[path] = Area("read" if is_within_any(path, self.installation) else "write", why)
            granted.append(path)
        return structs.replace(self, areas=areas, granted=tuple(granted))

    def _may_open(self, path: str) -> bool:
        return path != "/dev" and not is_within_any(path, (*self.sealed, "/proc", *DEVICES, *_STREAMS))

    @property
    def has_mounts(self) -> bool:
        return any(area.source for area in self.areas.values())

    def without_substitutes(self) -> Self:
        """For a mechanism that cannot mount: what would have been replaced is hidden instead."""
        areas = {
            path: Area("hidden", area.why) if area.source or area.kind == "scratch" else area
            for path, area in self.areas.items()
        }
        return structs.replace(self, areas=areas)


def is_private(mode: int) -> bool:
    return not mode & (stat.S_IXOTH if stat.S_ISDIR(mode) else stat.S_IROTH)


def _is_root_secret(path: str, shown_from: str) -> bool:
    if os.geteuid() != 0 or not is_within_any(path, ROOT_SECRET_FOLDERS):
        return False
    for step in lineage(path):
        if step == shown_from:
            break
        if os.path.lexists(step) and is_private(os.lstat(step).st_mode):
            return True
    return False
