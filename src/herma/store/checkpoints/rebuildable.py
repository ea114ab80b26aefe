"""Tells build output from source that is merely named like it. Git's files are read as data; git is never run."""

import os

from herma.policy.places import is_rebuildable_folder
from herma.store.git_files import Index, read_regular

# Tools choose these names, and people do not. Any other name needs evidence besides.
_TOOL_NAMES = ("node_modules", "__pycache__")
_TOOL_MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt", "conda-meta")


class Rebuildable:
    """Remembers what it has read, so it serves one walk."""

    def __init__(self) -> None:
        self._indexes: dict[str, tuple[str, Index | None]] = {}

    def holds(self, folder: str, name: str) -> bool:
        """Whether the subfolder `name` of the absolute path `folder` can be left out."""
        if not is_rebuildable_folder(name):
            return False
        path = f"{folder}/{name}"
        top, index = self._index_above(folder)
        if os.path.lexists(f"{path}/.git") or (index and index.holds(path[len(top) + 1 :])):
            return False
        if name in _TOOL_NAMES or any(os.path.lexists(f"{path}/{marker}") for marker in _TOOL_MARKERS):
            return True
        return (index is None or index.is_searchable) and _is_ignored(top or folder, folder, name)

    def _index_above(self, folder: str) -> tuple[str, Index | None]:
        """The enclosing repository, if there is one, and its index."""
        if folder not in self._indexes:
            if os.path.lexists(f"{folder}/.git"):
                self._indexes[folder] = folder, Index(folder)
            else:
                self._indexes[folder] = self._index_above(folder.rpartition("/")[0]) if folder else ("", None)
        return self._indexes[folder]


def _is_ignored(top: str, folder: str, name: str) -> bool:
    """Knows only the plain spellings. A pattern that it misses leaves the folder covered."""
    relative = name
    while True:
        lines = {
            line.strip().rstrip("/") for line in read_regular(f"{folder}/.gitignore").decode("latin-1").splitlines()
        }
        if any(line.startswith("!") and name in line for line in lines):
            return False
        if lines & {name, f"**/{name}", relative, f"/{relative}"}:
            return True
        if len(folder) <= len(top):
            return False
        folder, _, above = folder.rpartition("/")
        relative = f"{above}/{relative}"
