"""Reads a repository's own files as data. Running git costs a process, and obeys settings that an agent can write."""

import os
import stat

_LARGEST_READ = 1 << 28
_LENGTH_BITS = 0xFFF
# How far before an entry's name its length may stand. Version 4 abbreviates names, so it cannot be searched.
_LENGTH_OFFSETS = {b"DIRC\0\0\0\2": (2,), b"DIRC\0\0\0\3": (2, 4)}


def read_regular(path: str) -> bytes:
    """Empty unless the path is an ordinary file that can be read."""
    try:
        status = os.lstat(path)
        if not stat.S_ISREG(status.st_mode) or status.st_size > _LARGEST_READ:
            return b""
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as file:
            return file.read(status.st_size) or b""
    except (OSError, ValueError):
        return b""


def git_folder(top: str) -> str:
    """The work tree's `.git`, or the folder that a file of that name points to."""
    pointer = read_regular(f"{top}/.git")
    if pointer.startswith(b"gitdir: ") and b"\0" not in pointer:
        return os.path.join(top, os.fsdecode(pointer.removeprefix(b"gitdir: ").strip()))
    return f"{top}/.git"


class Index:
    """A work tree's list of tracked files. Searching its bytes is many times quicker than parsing it."""

    def __init__(self, top: str) -> None:
        folder = git_folder(top)
        self._data = read_regular(f"{folder}/index")
        self._offsets = _LENGTH_OFFSETS.get(self._data[:8], ())
        self._mentions: dict[bytes, bool] = {}
        try:
            names = os.listdir(folder)
        except OSError:
            self.is_searchable = False
        else:
            # A split index keeps most of its entries in another file.
            is_split = any(name.startswith("sharedindex.") for name in names)
            self.is_searchable = "index" not in names or (bool(self._offsets) and not is_split)

    def holds(self, path: str) -> bool:
        """Whether it lists this file, or any file in this folder. The path is relative to the work tree."""
        name = os.fsencode(path)
        last = name.rpartition(b"/")[2]
        if last not in self._mentions:  # one search then answers for a thousand `__pycache__`
            self._mentions[last] = last in self._data
        return self._mentions[last] and (self._has_name_from(name + b"/") or self._has_name_from(name + b"\0"))

    def _has_name_from(self, start: bytes) -> bool:
        data, at = self._data, 0
        while (at := data.find(start, at + 1)) >= 0:
            length = min(data.find(b"\0", at) - at, _LENGTH_BITS)
            if any(int.from_bytes(data[at - back : at - back + 2]) & _LENGTH_BITS == length for back in self._offsets):
                return True
        return False
