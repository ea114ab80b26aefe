"""Checkpoints the workspace around whatever changes it: once a turn, and before anything risky."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from herma.guard.gate import Interrupted
from herma.guard.session import Session
from herma.model import HermaError
from herma.policy.scene import Effects

if TYPE_CHECKING:
    from herma.store.checkpoints import Checkpoint

_LONGEST_LABEL = 500


class Turns:
    def __init__(self, session: Session, on_progress: Callable[[int, int], None] | None) -> None:
        self._session = session
        self._on_progress = on_progress
        self._in_turn = False
        self._checkpoint: Checkpoint | None = None

    @contextmanager
    def turn(self) -> Iterator[None]:
        self._in_turn, self._checkpoint = True, None
        try:
            yield
        finally:
            self._in_turn, self._checkpoint = False, None

    @contextmanager
    def changing(
        self, label: str, effects: Effects, *, changes: bool = True, is_risky: bool, must_be_undoable: bool
    ) -> Iterator[None]:
        session = self._session
        if not changes or self._is_out_of_reach():
            yield
            return
        checkpoint = self._begin(label, is_risky, must_be_undoable)
        cwd = session.backend.cwd if session.backend else session.config.workspace
        if session.backend and session.config.settings.terminal.is_elsewhere:
            cwd = session.backend.host_path(cwd) or session.config.workspace
        session.ledger.before(effects, cwd)
        try:
            yield
        finally:
            session.ledger.after()
            self._checkpoint = checkpoint if self._in_turn else None
            if checkpoint:
                try:
                    session.checkpoints.finish(checkpoint)
                except HermaError as error:
                    self._session.notify_once(f"The checkpoint was left unfinished, and can still be undone: {error}")

    def check_not_interrupted(self) -> None:
        if self._session.is_interrupted:
            raise Interrupted("It was interrupted before it started.")

    def _note_progress(self, done: int, total: int) -> None:
        """A first checkpoint can take seconds. What it has copied is kept for the next try."""
        if self._on_progress:
            self._on_progress(total if self._session.is_interrupted else done, total)
        self.check_not_interrupted()

    def _is_out_of_reach(self) -> bool:
        """Whether commands run where the workspace is not, so that there is nothing to checkpoint."""
        if not (self._session.backend and self._session.config.settings.terminal.is_elsewhere):
            return False
        from herma.guard.elsewhere import why_no_checkpoint

        if reason := why_no_checkpoint(self._session):
            self._session.notify_once(reason)
        return bool(reason)

    def _begin(self, label: str, is_risky: bool, must_be_undoable: bool) -> "Checkpoint | None":
        session = self._session
        if not session.config.settings.checkpoints.enabled:
            return None
        if refusal := session.checkpoints.refusal():
            self._session.notify_once(refusal)
            return None
        try:
            if self._checkpoint and not is_risky:
                session.checkpoints.resume(self._checkpoint)
                return self._checkpoint
            label = session.secrets.redact(label)[:_LONGEST_LABEL]
            return session.checkpoints.begin(label, session.id, progress=self._note_progress)
        except Interrupted:
            raise
        except HermaError as error:
            if must_be_undoable:
                raise HermaError(f"It did not run, since it could not have been undone: {error}") from None
            self._session.notify_once(f"No checkpoint was taken, so this cannot be undone: {error}")
            return None
