"""Finds the repositories in a workspace, at any depth."""

import os

from herma.backends.sandbox.disk_view import stamp
from herma.policy.places import is_rebuildable_folder


def _may_be_repository(folder: str) -> bool:
    return any(os.access(f"{folder}/{name}", os.F_OK, follow_symlinks=False) for name in (".git", "HEAD"))


class RepositorySearch:
    """After the first search, a folder that has not changed costs one `stat`."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[object, bool, list[str]]] = {}

    def below(self, top: str) -> set[str]:
        """It looks at `node_modules` and its like, but not into them."""
        found, known, pending = set(), {}, [top]
        while pending:
            version = stamp(folder := pending.pop())
            if not (record := self._known.get(folder)) or record[0] != version:
                is_skipped = folder != top and is_rebuildable_folder(folder.rpartition("/")[2])
                record = version, _may_be_repository(folder), [] if is_skipped else _subfolders(folder)
            known[folder] = record
            if record[1]:
                found.add(folder)
            pending += record[2]
        self._known = known
        return found - {top}


def _subfolders(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return [entry.path for entry in entries if entry.is_dir(follow_symlinks=False) and entry.name != ".git"]
    except OSError:
        return []
