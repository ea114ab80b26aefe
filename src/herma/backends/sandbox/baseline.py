"""How protected files were when no command could have changed them, with the harmless changes since."""

import os

from msgspec import Struct

from herma.backends.sandbox.disk_view import Entry
from herma.policy.places import is_within, is_within_any

REPOSITORY = "repository:"
"""With an inode's number, the key of an entry that holds the path of that git folder."""


class Baseline(Struct):
    entries: dict[str, Entry] = {}
    nested: set[str] | None = None
    """Every repository in the workspace, if it has been searched for them."""
    visited: set[str] = set()
    """Repositories that no search finds, but that commands have worked in."""

    def follow_move(self, old: str, new: str) -> None:
        """A repository that was only renamed keeps the user's hooks and settings."""
        if not is_within_any(old, tuple(self.visited)):
            moved = {new + path[len(old) :]: entry for path, entry in self.entries.items() if is_within(path, old)}
            self.entries = self.entries | moved

    def of_repositories(self, keys: set[str]) -> dict[str, Entry]:
        folders = tuple(os.fsdecode(self.entries[key][1]) for key in keys)
        return {key: entry for key, entry in self.entries.items() if key in keys or is_within_any(key, folders)}
