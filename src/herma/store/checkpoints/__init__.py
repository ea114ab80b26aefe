"""Checkpoints of a workspace, kept outside it, and undo.

The store holds the last state seen, and each scan brings it up to date. What differs after a command is journalled
under that command's checkpoint; what differs before one is a person's work. An undo plays the journal backwards.
"""

import os
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager, suppress
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from herma.config.loading import Config
from herma.config.locking import locked
from herma.model import Caller
from herma.policy.places import is_within
from herma.store.checkpoints.capture import Capture
from herma.store.checkpoints.journal import catch_up, is_abandoned
from herma.store.checkpoints.retention import other_stores, size_of, sweep, tidy
from herma.store.checkpoints.storage import Store, delete_store, open_store, store_path
from herma.store.checkpoints.values import (
    Checkpoint,
    CheckpointError,
    DeadlinePassed,
    DiskFull,
    NotCheckpointable,
    Progress,
    git_folder_of,
    new_checkpoint,
    upward,
)
from herma.store.checkpoints.walk import too_many_files

if TYPE_CHECKING:  # a command's start-up does not pay for these
    from herma.store.checkpoints.diffs import FileDiff
    from herma.store.checkpoints.plan import UndoPlan
    from herma.store.checkpoints.restore import UndoResult

__all__ = ["Checkpoint", "CheckpointError", "Checkpoints", "DeadlinePassed", "DiskFull", "NotCheckpointable"]

_REFUSAL_SECONDS = 300
_T = TypeVar("_T")


class Checkpoints:
    """One workspace's checkpoints, for any number of threads and processes. Deadlines are `time.monotonic()` values."""

    def __init__(self, config: Config) -> None:
        self.workspace = config.workspace
        self._config = config
        self._limits = config.settings.checkpoints
        self._path = store_path(os.path.join(config.profile_dir, "checkpoints"), config.workspace)

    @classmethod
    def nearest(cls, config: Config, or_damaged: bool = False) -> "Checkpoints":
        """Those of the workspace, or else of the closest folder above it that has any."""
        for folder in upward(config.workspace):
            found = cls(replace(config, workspace=folder))
            if found.disk_used() if or_damaged else found.history():
                return found
        return cls(config)

    def refusal(self) -> str:
        """Why nothing here is undoable, if that is known without looking at the files; otherwise empty."""
        if not self._limits.enabled:
            return "Checkpoints are off, so nothing is undoable."
        if is_within(self._config.user_home, self.workspace):
            return f"{self.workspace} holds your whole home folder, so nothing is undoable. Start in a project."
        if is_within(self.workspace, self._config.home):
            return f"{self.workspace} is in Herma's home, so nothing in it is undoable."
        return ""

    def begin(
        self, label: str, session: str, *, progress: Progress | None = None, deadline: float | None = None
    ) -> Checkpoint:
        """Takes the state before a command. The label is stored as given, so redact it first."""
        with self._open_for_command(deadline) as store:
            self._take_state_before(store, session, progress, deadline)
            checkpoint = new_checkpoint(label, session)
            store.mark_running(checkpoint)
        return checkpoint

    def resume(self, checkpoint: Checkpoint, *, scan: bool = True, deadline: float | None = None) -> None:
        """Call before a later command of the same turn, so that edits since `finish` stay the person's.

        With `scan` off it costs next to nothing, and such edits count as the agent's.
        """
        with self._open_for_command(deadline) as store:
            if scan or not store.folders():
                self._take_state_before(store, checkpoint.session, None, deadline)
            store.mark_running(checkpoint)

    def finish(self, checkpoint: Checkpoint, *, deadline: float | None = None) -> None:
        """Records what the command changed. If this fails, the checkpoint is still undoable, as an unfinished one."""
        with open_store(self._path, deadline) as store:
            catch_up(self._config, store, finishing=checkpoint, deadline=deadline)
            store.mark_ended(checkpoint)
            self._tidy(store, deadline)

    def unfinished(self, session: str) -> Checkpoint | None:
        """The session's running checkpoint, for a process other than the one that began it to finish."""
        if not size_of(self._path):
            return None
        with open_store(self._path) as store:
            return next((r.checkpoint for r in reversed(store.running()) if r.checkpoint.session == session), None)

    def not_covered(self, paths: Iterable[str], *, deadline: float | None = None) -> dict[str, str]:
        """What an undo could not bring back at or under these absolute paths, and why. No last link is followed."""
        found, inside = {}, {}
        for path in paths:
            folder, name = os.path.split(path)
            real = os.path.normpath(os.path.join(os.path.realpath(folder), name))
            relative = real[len(self.workspace) + 1 :]
            if not is_within(real, self.workspace):
                found[path] = "outside the workspace"
            elif git_folder_of(relative) not in ("", relative):
                found[path] = "git's own state"
            else:
                inside[relative] = path
        if not inside:
            return found
        try:
            with self._open_for_command(deadline) as store:
                skipped = self._unless_too_many(
                    store, lambda: Capture(self._config, store, deadline, False, tuple(inside)).skipped()
                )
        except CheckpointError as error:
            return found | dict.fromkeys(inside.values(), str(error))
        for relative, path in inside.items():
            if above := next((above for above in upward(relative) if above in skipped), None):
                found[path] = skipped[above].value
        for relative, skip in sorted(skipped.items()):
            if relative not in inside and any(above in inside for above in (*upward(relative), "")):
                found[f"{self.workspace}/{relative}"] = skip.value
        return found

    def history(self) -> list[Checkpoint]:
        """The checkpoints that changed something, newest first."""
        if not size_of(self._path):
            return []
        with open_store(self._path) as store:
            self._catch_up_with_running(store)
            return store.history(counted=True)

    def changed_later_from(self) -> str:
        """A folder inside the workspace, with checkpoints of its own, whose last change is later than any here."""
        if not os.path.isdir(os.path.dirname(self._path)):
            return ""
        latest, folder = max((each.time for each in self.history()), default=0), ""
        for last_used, path in other_stores(self._path):
            if last_used > latest - 1 and size_of(path):  # a file's time may lag the clock
                with suppress(CheckpointError), open_store(path, time.monotonic() + 1) as other:
                    changed = max((each.time for each in other.history()), default=0)
                    if changed > latest and is_within(other.workspace(), self.workspace):
                        latest, folder = changed, other.workspace()
        return folder

    def diff(self, checkpoint_id: str | None, redact: Callable[[str], str], most_lines: int = 0) -> "list[FileDiff]":
        """What one checkpoint's commands changed, redacted and fit to show. None means the newest.

        With `most_lines`, it ends with the file that takes it past so many.
        """
        from herma.store.checkpoints.diffs import diffs_of
        from herma.store.checkpoints.plan import find

        with self._open_existing() as store:
            self._catch_up_with_running(store)
            files, lines = [], 0
            for file in diffs_of(store, find(store.history(), checkpoint_id), redact):
                files.append(file)
                if 0 < most_lines < (lines := lines + file.text.count("\n")):
                    break
            return files

    def plan_undo(self, checkpoint_id: str | None = None) -> "UndoPlan":
        """What going back to a checkpoint would do. None means the newest, or completing an undo that was cut short."""
        from herma.store.checkpoints.plan import make_plan

        with self._open_existing() as store:
            catch_up(self._config, store)
            return make_plan(store, checkpoint_id)

    def undo(
        self, plan: "UndoPlan", caller: Caller, *, overwrite: Collection[str] = (), session: str = ""
    ) -> "UndoResult":
        """Carries out a plan and audits it. `overwrite` names the conflicts in which the person's version gives way."""
        from herma.store.checkpoints.restore import apply_audited

        with self._open_existing() as store:
            return apply_audited(self._config, store, plan, frozenset(overwrite), caller, session)

    def delete(self, checkpoint_id: str) -> Checkpoint:
        from herma.store.checkpoints.plan import find

        with self._open_existing() as store:
            checkpoint = find(store.history(), checkpoint_id)
            store.delete_checkpoint(checkpoint)
            store.mark_ended(checkpoint)
            sweep(store)
        return checkpoint

    def prune(self) -> None:
        """Applies the retention settings now, and frees all the space that can be."""
        with open_store(self._path) as store:
            tidy(store, self._limits, thorough=True)

    def clear(self) -> None:
        """Deletes everything stored about this workspace, even if it is damaged."""
        with locked(self._path, None):
            delete_store(self._path)

    def disk_used(self) -> int:
        return size_of(self._path)

    def _open_for_command(self, deadline: float | None) -> AbstractContextManager[Store]:
        if refusal := self.refusal():
            raise NotCheckpointable(refusal)
        return open_store(self._path, deadline)

    def _open_existing(self) -> AbstractContextManager[Store]:
        if not size_of(self._path):
            raise CheckpointError(self.refusal() or f"There are no checkpoints of {self.workspace}.")
        return open_store(self._path)

    def _catch_up_with_running(self, store: Store) -> None:
        if store.running() or any(not checkpoint.finished for checkpoint in store.history()[:1]):
            catch_up(self._config, store)

    def _take_state_before(self, store: Store, session: str, progress: Progress | None, deadline: float | None) -> None:
        self._unless_too_many(
            store, lambda: catch_up(self._config, store, tolerant=False, progress=progress, deadline=deadline)
        )
        store.note_workspace(self.workspace)
        for running in store.running():
            if running.checkpoint.session == session or is_abandoned(running):
                store.mark_ended(running.checkpoint)
        self._tidy(store, deadline)

    def _tidy(self, store: Store, deadline: float | None) -> None:
        if store.db.total_changes and (deadline is None or deadline - time.monotonic() > 2):
            tidy(store, self._limits)

    def _unless_too_many(self, store: Store, scan: Callable[[], _T]) -> _T:
        """Remembers a refusal for a while, so that every command does not count the files again."""
        note = f"more than {self._limits.max_files} files"
        refused = store.note(note)
        if refused > max(time.time() - _REFUSAL_SECONDS, os.stat(self.workspace).st_ctime):
            raise too_many_files(self._config)
        try:
            return scan()
        except NotCheckpointable:
            store.set_note(note, time.time())
            store.db.commit()
            raise
