"""Brings the store's last seen state up to date, and says what differed."""

import os
import time
from stat import S_ISDIR, S_ISREG

from herma.config.loading import Config
from herma.model import HermaError
from herma.policy.places import is_within
from herma.store.checkpoints.disk import MOVED, open_folder, read_entry
from herma.store.checkpoints.storage import Store, pack, split_encoded, unpack
from herma.store.checkpoints.values import (
    MB,
    Change,
    Entry,
    Kind,
    Progress,
    Skip,
    check_deadline,
    describe,
    git_folder_of,
    is_folder,
    join,
    split,
    upward,
)
from herma.store.checkpoints.walk import Listing, Walk, is_settled, stamp_of

_SAVE_EVERY_SECONDS = 1.0


class Capture:
    """Making one walks the workspace and reads no file. Folders at or under `relist` count as changed."""

    def __init__(
        self, config: Config, store: Store, deadline: float | None, tolerant: bool, relist: tuple[str, ...] = ()
    ) -> None:
        self._config = config
        self._store = store
        self._deadline = deadline
        self._known = store.folders()
        self.is_first = not self._known
        wanted = {split(path)[0] for path in relist}
        trusted = self._known
        if relist:
            trusted = {
                path: folder
                for path, folder in trusted.items()
                if path not in wanted and not any(not top or is_within(path, top) for top in relist)
            }
        self._walk = Walk(config, trusted, deadline, tolerant)
        self._old: dict[str, tuple[bytes, Entry | None]] = {}
        self._new: dict[str, tuple[bytes, Entry | None]] = {}
        self._to_read: dict[str, os.stat_result] = {}
        self._unsettled: set[str] = set()
        self._sizes: dict[str, int] = {}
        self._saved_at = time.monotonic()
        self.changed_at: dict[str, float] = {}
        for listing in self._walk.changed:
            check_deadline(deadline)
            self._compare(listing)
        self._fit_in_room()

    def skipped(self) -> dict[str, Skip]:
        """What would be left out: every such folder, and such files in the folders that count as changed."""
        found = {path: entry.skipped for path, (_, entry) in self._new.items() if entry and entry.skipped}
        for path, status in self._to_read.items():
            if S_ISREG(status.st_mode) and not os.access(f"{self._config.workspace}/{path}", os.R_OK):
                found[path] = Skip.UNREADABLE
        return found | self._walk.skipped

    def save(self, progress: Progress | None) -> list[Change]:
        """Copies what is new, and writes the new state without committing, for the journal to join it."""
        try:
            self._copy(progress)
        except (HermaError, KeyboardInterrupt):  # time ran out, or the caller gave up
            self._store.db.commit()
            raise
        self._forget_missing_folders()
        self._write_state()
        # What appears because a skipped folder can now be seen into is not new, and an undo must not remove it.
        revealed = {path for path, (_, old) in self._old.items() if old and old.skipped and is_folder(old)}
        changes = []
        for path, (_, new) in self._new.items():
            old = self._old_entry(path)
            if old != new and not (revealed and old is None and revealed.intersection(upward(path))):
                changes.append(Change(path, old, new))
        return changes

    def _old_entry(self, path: str) -> Entry | None:
        return self._old[path][1] if path in self._old else None

    def _compare(self, listing: Listing) -> None:
        stored = self._store.entries_in(listing.path) if listing.path in self._known else {}
        largest = self._config.settings.checkpoints.max_file_mb * MB
        size = 0
        for name, status in listing.statuses.items():
            old = stored.pop(name, None)
            if old and old[1] and old[0] == stamp_of(status) and not old[1].skipped:
                size += old[1].size
                continue
            path = join(listing.path, name)
            self.changed_at[path] = status.st_ctime
            if old:
                self._old[path] = old
            if S_ISDIR(status.st_mode):
                self._new[path] = b"", describe(status, skipped=self._walk.skipped.get(path))
            elif status.st_size > largest and not git_folder_of(path):
                self._new[path] = b"", describe(status, skipped=Skip.TOO_LARGE)
            elif (entry := describe(status)).kind is Kind.SPECIAL:
                self._new[path] = b"", entry
            else:
                self._to_read[path] = status
        self._sizes[listing.path] = size
        for name, old in stored.items():
            self._old[join(listing.path, name)] = old
            self._new[join(listing.path, name)] = b"", None

    def _fit_in_room(self) -> None:
        """What is covered stays so; then come working files before git's, and small ones before large."""
        used = sum(self._sizes.values()) + sum(self._known[path].size for path in self._walk.unchanged)
        room = self._config.settings.checkpoints.max_workspace_mb * MB - used
        if sum(status.st_size for status in self._to_read.values()) <= room:
            return

        def priority(path: str) -> tuple[bool, bool, int, str]:
            old = self._old_entry(path)
            return old is None or bool(old.skipped), bool(git_folder_of(path)), self._to_read[path].st_size, path

        for path in sorted(self._to_read, key=priority):
            status = self._to_read[path]
            if status.st_size <= room or not S_ISREG(status.st_mode):
                room -= status.st_size
            else:
                self._new[path] = b"", describe(self._to_read.pop(path), skipped=Skip.NO_ROOM)
                self._unsettled.add(split(path)[0])

    def _copy(self, progress: Progress | None) -> None:
        by_folder: dict[str, list[str]] = {}
        for path in self._to_read:
            by_folder.setdefault(split(path)[0], []).append(path)
        done = 0
        for folder_path, paths in by_folder.items():
            try:
                with open_folder(self._config.workspace, folder_path) as folder:
                    for path in paths:
                        self._copy_one(folder, path)
                        done += 1
                        if progress and (done % 64 == 0 or done == len(self._to_read)):
                            progress(done, len(self._to_read))
            except OSError as error:
                if error.errno not in MOVED:
                    raise
            for path in paths:
                # What moved while we looked stays as we knew it, for the next scan to settle.
                stamp, entry = self._new.setdefault(path, (b"", self._old_entry(path)))
                self._sizes[folder_path] += entry.size if entry and not entry.skipped else 0
                if not stamp:
                    self._unsettled.add(folder_path)

    def _copy_one(self, folder: int, path: str) -> None:
        db, status, key = self._store.db, self._to_read[path], os.fsencode(path)
        stamp = stamp_of(status)
        if row := db.execute("SELECT entry FROM copied WHERE path = ? AND stamp = ?", (key, stamp)).fetchone():
            self._new[path] = stamp, unpack(row[0])
            return
        settled = is_settled(status, time.time_ns())
        try:
            entry = read_entry(folder, split(path)[1], status, self._old_entry(path), self._keep)
        except OSError as error:
            if error.errno not in MOVED:
                raise
            return
        self._new[path] = stamp if settled else b"", entry
        if settled:
            db.execute("REPLACE INTO copied VALUES (?, ?, ?)", (key, stamp, pack(entry)))
        check_deadline(self._deadline)

    def _keep(self, chunk: bytes) -> bytes:
        digest = self._store.put_chunk(chunk)
        if len(chunk) == MB:
            check_deadline(self._deadline)
        if time.monotonic() - self._saved_at > _SAVE_EVERY_SECONDS:
            self._store.db.commit()
            self._saved_at = time.monotonic()
        return digest

    def _forget_missing_folders(self) -> None:
        for folder in self._known.keys() - self._walk.unchanged - self._sizes.keys():
            is_hidden = any(above in self._walk.skipped for above in upward(folder))
            for name, old in self._store.entries_in(folder).items():
                self._old[join(folder, name)] = old
                self._new[join(folder, name)] = b"", Entry(Kind.UNSEEN) if is_hidden else None
            self._store.db.execute("DELETE FROM folders WHERE path = ?", (os.fsencode(folder),))

    def _write_state(self) -> None:
        db = self._store.db
        for path, new in self._new.items():
            stamp, entry = new
            if entry is None or entry.kind is Kind.UNSEEN:
                db.execute("DELETE FROM entries WHERE folder = ? AND name = ?", split_encoded(path))
            elif new != self._old.get(path):
                db.execute("REPLACE INTO entries VALUES (?, ?, ?, ?)", (*split_encoded(path), stamp, pack(entry)))
        for listing in self._walk.changed:
            digest = b"" if listing.path in self._unsettled else listing.digest
            row = os.fsencode(listing.path), digest, self._sizes[listing.path], len(listing.statuses)
            db.execute("REPLACE INTO folders VALUES (?, ?, ?, ?)", row)
        if self._to_read:
            db.execute("DELETE FROM copied")
