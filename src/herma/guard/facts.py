"""Answers the rules' questions from this machine's disk."""

import os
import stat
from collections.abc import Callable

from herma.config.loading import Config
from herma.guard.ledger import Ledger
from herma.guard.repository import GitFailed, Repository, find_root
from herma.policy.facts import Kind

_KINDS = {stat.S_IFREG: Kind.FILE, stat.S_IFDIR: Kind.FOLDER, stat.S_IFLNK: Kind.LINK, stat.S_IFBLK: Kind.DISK}


class DiskFacts:
    """For one decision: it remembers what git said."""

    def __init__(self, config: Config, ledger: Ledger, host_path: Callable[[str], str] = str) -> None:
        """`host_path` says where this process finds the file that a command knows by a path."""
        self._config = config
        self._ledger = ledger
        self._host_path = host_path
        self._tracked: dict[str, bool] = {}
        self._repositories: dict[str, Repository] = {}
        self._changed: dict[str, list[str] | None] = {}

    def kind(self, path: str) -> Kind | None:
        try:
            return _KINDS.get(stat.S_IFMT(os.lstat(self._host_path(path)).st_mode), Kind.OTHER)
        except (OSError, ValueError):
            return None

    def link_target(self, path: str) -> str | None:
        try:
            return os.readlink(self._host_path(path))
        except (OSError, ValueError):
            return None

    def entries(self, folder: str) -> list[tuple[str, Kind]]:
        try:
            with os.scandir(self._host_path(folder)) as entries:
                return [
                    (entry.name, Kind.LINK if entry.is_symlink() else Kind.FOLDER if entry.is_dir() else Kind.FILE)
                    for entry in entries
                ]
        except (OSError, ValueError):
            return []

    def text(self, path: str, limit: int) -> str | None:
        # Opening a device or a pipe can have effects of its own, and so can reading some files of /proc.
        if path.startswith(("/proc/", "/sys/")) or self.kind(path) is not Kind.FILE:
            return None
        try:
            with open(os.open(self._host_path(path), os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb", 0) as file:
                data = file.read(min(limit, 512))
                if b"\0" in data.partition(b"\n")[0]:
                    return None
                data += file.read(min(limit, os.fstat(file.fileno()).st_size) - len(data)) if len(data) == 512 else b""
        except (OSError, ValueError):
            return None
        return data.decode(errors="replace").replace("\0", "")

    def is_tracked(self, path: str) -> bool:
        if path not in self._tracked:
            repository = self.repository(os.path.dirname(path)) if self.kind(path) else None
            try:
                self._tracked[path] = bool(repository and repository.tracks(path))
            except GitFailed:
                self._tracked[path] = True
        return self._tracked[path]

    def uncommitted(self, folder: str) -> list[str] | None:
        repository = self.repository(folder)
        if repository is None:
            return None
        if repository.root not in self._changed:
            try:
                changed = repository.changed().items()
                own = self._ledger.has_only_own_changes
                self._changed[repository.root] = [path for path, committed in changed if not own(path, committed)]
            except GitFailed:
                self._changed[repository.root] = None
        return self._changed[repository.root]

    def repository(self, folder: str) -> Repository | None:
        root = find_root(folder) if self._host_path(folder) == folder else None
        if root and root not in self._repositories:
            self._repositories[root] = Repository(root, self._config.environ, self._config.workspace)
        return self._repositories[root] if root else None

    def is_session_made(self, path: str) -> bool:
        return self._ledger.has_made(path)

    def is_session_moved(self, path: str) -> bool:
        return self._ledger.has_moved(path)

    def process_command(self, pid: int) -> str | None:
        try:
            with open(f"/proc/{pid}/cmdline", "rb") as file:
                return os.fsdecode(b" ".join(file.read().split(b"\0")[:3]))
        except OSError:
            return None
