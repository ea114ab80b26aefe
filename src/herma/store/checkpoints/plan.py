"""Works out what an undo would do. It reads the store, and touches nothing."""

from collections.abc import Collection
from itertools import pairwise

from msgspec import Struct

from herma.store.checkpoints.journal import GIT_MOVED
from herma.store.checkpoints.storage import Store
from herma.store.checkpoints.values import (
    Change,
    Checkpoint,
    CheckpointError,
    Entry,
    Kind,
    git_folder_of,
    is_folder,
    same,
)

_EDITED = "edited since"
_DOUBTFUL = "may be your own work, as the end of the command was not seen"
# Git rewrites these while it only looks.
_GIT_SCRATCH = ("/index", "/FETCH_HEAD", ".lock")


class Conflict(Struct, frozen=True):
    """A path, or a whole `.git`, that only a person can decide about."""

    path: str
    reason: str
    overwrite: tuple[Change, ...]
    keep: tuple[Change, ...] = ()
    """Brings the person's version back, where the agent changed it again afterwards."""


class Left(Struct, frozen=True):
    """A path that an undo could not put back."""

    path: str
    reason: str


class UndoPlan(Struct, frozen=True):
    """Each change leads from what is there now to what will be."""

    target: Checkpoint
    covers: tuple[Checkpoint, ...]
    """The target and everything after it, newest first."""
    changes: tuple[Change, ...]
    conflicts: tuple[Conflict, ...]
    left: tuple[Left, ...]
    git_moved: bool
    """A command since moved a branch or HEAD, which stays moved."""
    earlier: Checkpoint | None
    """The target that goes one command further back."""
    continues: Checkpoint | None
    """An undo to the same target that was cut short."""

    def chosen(self, overwrite: Collection[str]) -> list[Change]:
        decided = (c.overwrite if c.path in overwrite else c.keep for c in self.conflicts)
        return [*self.changes, *(change for changes in decided for change in changes)]


def find(history: list[Checkpoint], prefix: str | None) -> Checkpoint:
    """The checkpoint whose id starts so, or the newest."""
    if not history:
        raise CheckpointError("No checkpoint of this workspace holds a change.")
    if prefix is None:
        return history[0]
    wanted = prefix.strip().lower()
    matches = [checkpoint for checkpoint in history if wanted and checkpoint.id.startswith(wanted)]
    if len(matches) != 1:
        count = "More than one" if matches else "No"
        raise CheckpointError(f"{count} checkpoint starts with {prefix!r}. `herma checkpoints` lists them.")
    return matches[0]


def make_plan(store: Store, prefix: str | None) -> UndoPlan:
    history = store.history()
    target, newest = find(history, prefix), history[0]
    cut_short = newest if newest.undoes and not newest.finished else None
    if cut_short and prefix is None:
        target = next((checkpoint for checkpoint in history if checkpoint.id == cut_short.undoes), target)
    end = history.index(target) + 1

    by_repository: dict[str, dict[str, list[Change]]] = {}
    for path, changes in sorted(store.changes_of(history[:end]).items()):
        by_repository.setdefault(git_folder_of(path), {})[path] = changes
    planner = _Planner(store)
    for changes in by_repository.pop("", {}).values():
        planner.add_path(changes)
    for git, inside in by_repository.items():
        planner.add_repository(git, inside)
    return UndoPlan(
        target,
        tuple(history[:end]),
        tuple(planner.changes),
        tuple(planner.conflicts),
        tuple(planner.left),
        git_moved=store.note(GIT_MOVED) >= target.time,
        earlier=last_standing(history[end:]),
        continues=cut_short if cut_short and cut_short.undoes == target.id else None,
    )


def last_standing(history: list[Checkpoint]) -> Checkpoint | None:
    """The newest command that has not been undone."""
    skip_to = ""
    for checkpoint in history:
        if skip_to:
            skip_to = "" if checkpoint.id == skip_to else skip_to
        elif checkpoint.undoes:
            skip_to = checkpoint.undoes
        else:
            return checkpoint
    return None


def _is_expected(now: Entry | None, left_behind: Entry | None) -> bool:
    return same(now, left_behind) or (now is None and left_behind is not None and left_behind.kind is Kind.UNSEEN)


def _edits_between(changes: list[Change]) -> list[Entry | None]:
    """The states that someone else gave a path between two of the agent's changes."""
    return [later.before for earlier, later in pairwise(changes) if not _is_expected(later.before, earlier.after)]


class _Planner:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.changes: list[Change] = []
        self.conflicts: list[Conflict] = []
        self.left: list[Left] = []

    def add_path(self, changes: list[Change]) -> None:
        path = changes[0].path
        step = self._step(path, changes[0].before)
        if step is None:
            return
        now = step.before
        if is_folder(now) and step.after is None:
            self.changes.append(step)  # only ever removed when empty
        elif not _is_expected(now, changes[-1].after):
            self.conflicts.append(Conflict(path, _EDITED, (step,)))
        elif now and now.skipped and not is_folder(now):
            self.conflicts.append(Conflict(path, f"what is there now is {now.skipped}, and would be lost", (step,)))
        elif any(change.doubtful for change in changes):
            self.conflicts.append(Conflict(path, _DOUBTFUL, (step,)))
        elif (edits := _edits_between(changes)) and not same(edits[-1], step.after):
            keep = self._step(path, edits[-1])
            self.conflicts.append(Conflict(path, "edited between two commands", (step,), (keep,) if keep else ()))
        else:
            self.changes.append(step)

    def add_repository(self, git: str, inside: dict[str, list[Change]]) -> None:
        """Half of one repository and half of another is neither, so a `.git` is decided as a whole."""
        targets = {path: changes[0].before for path, changes in inside.items()}
        edited = [
            path
            for path, changes in inside.items()
            if _edits_between(changes) or not _is_expected(self._store.entry_at(path), changes[-1].after)
        ]
        if git in targets and not is_folder(targets[git]):
            under = self._store.paths_under(git)
            edited += [path for path in under if path not in inside]
            targets = dict.fromkeys([*targets, *under]) | {git: targets[git]}
        steps = tuple(step for path, target in targets.items() if (step := self._step(path, target)))
        if not steps:
            return
        if any(not path.endswith(_GIT_SCRATCH) for path in edited):
            self.conflicts.append(Conflict(git, "this repository has been worked in since", steps))
        elif any(change.doubtful for changes in inside.values() for change in changes):
            self.conflicts.append(Conflict(git, _DOUBTFUL, steps))
        else:
            self.changes += steps

    def _step(self, path: str, target: Entry | None) -> Change | None:
        """None if there is nothing to do, or nothing that can be done."""
        now = self._store.entry_at(path)
        if same(now, target):
            return None
        if is_folder(now) and is_folder(target):
            return Change(path, now, target)
        if target and target.skipped:
            self.left.append(Left(path, f"it was not saved, being {target.skipped}"))
        elif now and now.skipped and target is None:
            self.left.append(Left(path, f"it is {now.skipped}, so removing it could not be undone"))
        else:
            return Change(path, now, target)
        return None
