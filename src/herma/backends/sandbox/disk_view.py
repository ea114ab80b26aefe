"""How protected files are read. They are checked around every command, so this rereads only what may have changed."""

import os
import stat
import time
from collections.abc import Callable
from typing import TypeVar

from herma.backends.inside import files
from herma.backends.sandbox.repositories import MAX_SETTINGS_BYTES, gitlinks

Entry = tuple[int, bytes | str]
"""A mode, and a file's content or a link's target. For what cannot be kept, text that changes when it does."""

# A second write within one tick of the file system's clock would leave the same times.
_CLOCK_TICK_SECONDS = 0.02
_Version = tuple[int, int, int]
_Answer = TypeVar("_Answer")


def is_folder_entry(entry: Entry | None) -> bool:
    return entry is not None and stat.S_ISDIR(entry[0])


def content_of(entry: Entry | None) -> bytes:
    return entry[1] if entry and stat.S_ISREG(entry[0]) and isinstance(entry[1], bytes) else b""


def _version(status: os.stat_result) -> _Version:
    return status.st_ino, status.st_size, status.st_ctime_ns


def _is_settled(status: os.stat_result, by: float) -> bool:
    # Some file systems keep whole seconds, or pairs of them.
    return by - status.st_ctime > (_CLOCK_TICK_SECONDS if status.st_ctime_ns % 1_000_000_000 else 2)


def stamp(folder: str) -> object:
    """Equal to an earlier one only if no name in the folder has come, gone or been replaced since."""
    now = time.time()
    try:
        status = os.stat(folder)
    except OSError:
        return None
    return _version(status) if _is_settled(status, now) else object()


class DiskView:
    """It remembers what its answers rest on, so that a check which would find nothing new can be left out."""

    def __init__(self) -> None:
        self._grounds: dict[tuple[Callable[[str], object], str], object] = {}
        self._since = time.time()
        self._files: dict[str, tuple[_Version, Entry]] = {}
        self._folders: dict[str, tuple[_Version, dict[str, bool]]] = {}
        self._indexes: dict[str, tuple[_Version, dict[str, set[str]]]] = {}

    def start_over(self) -> None:
        self._grounds = {}

    def is_unchanged(self) -> bool:
        """Whether every question since `start_over` would get the same answer again."""
        return all(question(path) == answer for (question, path), answer in list(self._grounds.items()))

    def folders_used(self) -> dict[str, object]:
        """Each with its stamp."""
        return {path: answer for (question, path), answer in self._grounds.items() if question is stamp and answer}

    def ask(self, question: Callable[[str], _Answer], path: str) -> _Answer:
        self._grounds.setdefault((question, path), answer := question(path))
        return answer

    def _rest_on(self, folder: str) -> None:
        if (stamp, folder) not in self._grounds:
            self.ask(stamp, folder)

    def exists(self, path: str) -> bool:
        self._rest_on(path.rpartition("/")[0] or "/")
        return os.access(path, os.F_OK, follow_symlinks=False)  # Several times faster than `lexists`.

    def look(self, path: str) -> Entry | None:
        entry = self._look(path) if self.exists(path) else None
        if entry and stat.S_ISREG(entry[0]):
            self._grounds.setdefault((self._look, path), entry)
        return entry

    def _look(self, path: str) -> Entry | None:
        try:
            status = os.lstat(path)
            if stat.S_ISDIR(status.st_mode):
                return stat.S_IFDIR, b""
            if stat.S_ISLNK(status.st_mode):
                return stat.S_IFLNK, os.readlink(os.fsencode(path))
        except OSError:
            return None
        if (known := self._files.get(path)) and known[0] == _version(status):
            return known[1]
        try:
            entry = status.st_mode, files.read(path, MAX_SETTINGS_BYTES)
        except OSError:
            return status.st_mode, str(_version(status))
        # Only if no command has ever written it: through a memory map, later writes leave the times alone.
        if _is_settled(status, self._since):
            self._files[path] = (_version(status), entry)
        return entry

    def listing(self, folder: str) -> dict[str, bool]:
        """Each name, and whether it is a folder rather than a file or a link."""
        self._rest_on(folder)
        try:
            now, status = time.time(), os.stat(folder)
            if (known := self._folders.get(folder)) and known[0] == _version(status):
                return known[1]
            with os.scandir(folder) as entries:
                names = {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}
        except OSError:
            return {}
        if _is_settled(status, now):
            self._folders[folder] = (_version(status), names)
        return names

    def gitlinks(self, git_folder: str) -> dict[str, set[str]]:
        """By their first component."""
        return self.ask(self._gitlinks, git_folder)

    def _gitlinks(self, git_folder: str) -> dict[str, set[str]]:
        try:
            now, status = time.time(), os.stat(f"{git_folder}/index")
        except OSError:
            return {}
        if (known := self._indexes.get(git_folder)) and known[0] == _version(status):
            return known[1]
        found: dict[str, set[str]] = {}
        for index in ("index", *(name for name in self.listing(git_folder) if name.startswith("sharedindex."))):
            for name in gitlinks(os.path.realpath(f"{git_folder}/{index}")):
                found.setdefault(name.partition("/")[0], set()).add(name)
        if _is_settled(status, now):
            self._indexes[git_folder] = (_version(status), found)
        return found
