"""A hooked session as one run of the hook finds it, and what follows a call: redaction, and closing the books."""

import os
import time
from binascii import crc32
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from herma.config.home import Home, local_user
from herma.config.loading import Config, load_config
from herma.guard.hosted.calls import WRAPPED_HOME, Call
from herma.guard.hosted.memory import Memory, OpenCall
from herma.guard.repository import find_root
from herma.guard.secrets import Secrets
from herma.model import Caller, Context, Decision, HermaError, Verdict
from herma.policy.places import TEMP_FOLDERS, is_within
from herma.store.audit import Audit, storable_text
from herma.store.database import Database

if TYPE_CHECKING:
    from herma.guard.hosted.wrapped import Outside
    from herma.guard.session import Session

_LONGEST_LOG_BYTES = 200_000


class HostedSession:
    """`seconds` is how long is left until the host must have its answer. Most results need no rule loaded."""

    def __init__(self, call: Call, environ: Mapping[str, str], seconds: float) -> None:
        self._call = call
        self._environ = environ
        self._home = Home.find(environ)
        # Without an id, the folder is all that tells sessions apart.
        self._id = storable_text(f"{call.host}:{call.session or call.cwd}")
        self._database = Database(self._home.choose()[1], timeout=seconds / 3)
        self._checkpoint_deadline = time.monotonic() + seconds / 2
        self._review_deadline = time.monotonic() + seconds * 0.8

    def close(self) -> None:
        """Call it last in the process.

        Every row is committed by now. Closing would also fold the log into the database, which waits for the disk
        several times, so that is left until a few calls' worth has gathered.
        """
        with suppress(OSError):
            if os.path.getsize(f"{self._database.path}-wal") > _LONGEST_LOG_BYTES:
                self._database.close()

    def redact(self, text: str) -> str:
        return self._secrets.redact(text)

    def after(self, outcome: str) -> None:
        """The host has run the call."""
        if self._call.in_background or self._key not in self._memory.read().open_calls:
            return
        with self._memory.changing() as state:
            opened = state.open_calls.pop(self._key, None)
            state.ledger.after(self._key)
        if opened:
            self._open(self._config_after).record(opened.action, Decision(Verdict.ALLOW), outcome, opened.request)
            self._finish_checkpoint(self._config_after, opened)

    def end_turn(self) -> None:
        """Calls that are still open were declined, cut short or sent to the background. Later work is the person's."""
        if not self._memory.read().open_calls:
            return
        with self._memory.changing() as state:
            # A subagent can outlive the turn, and its call may not have run yet.
            keys = [key for key, opened in state.open_calls.items() if not opened.subagent]
            left = [state.forget(key) for key in keys]
        for opened in reversed(left):
            self._finish_checkpoint(self._config_after, opened)

    @cached_property
    def _memory(self) -> Memory:
        return Memory(self._database, self._id)

    @cached_property
    def _outside(self) -> "Outside | None":
        if self._environ.get(WRAPPED_HOME) != self._home.path:
            return None
        from herma.guard.hosted.wrapped import Outside

        return Outside(self._database, self._home.path)

    @cached_property
    def _config_after(self) -> Config:
        """A result can be redacted even when the database cannot be read."""
        try:
            pinned = self._memory.read().workspace
        except HermaError:
            pinned = ""
        return self._config(pinned)

    @cached_property
    def _secrets(self) -> Secrets:
        return Secrets(self._config_after)

    @cached_property
    def _key(self) -> str:
        """Not every host gives its calls an id."""
        return self._call.id or f"{crc32(ascii([step.text for step in self._call.steps]).encode()):08x}"

    def _open(self, config: Config, guard_files: tuple[str, ...] = ()) -> "Session":
        from herma.guard.session import Session

        session = Session(
            config, Caller(local_user(), self._call.host, Context.INTERACTIVE), lambda _: None, guard_files
        )
        session.id, session.environ, session.audit = self._id, config.environ, self._outside or Audit(self._database)
        return session

    def _config(self, pinned: str) -> Config:
        """The workspace is fixed at a session's first call, so that changing directory cannot make another one."""
        call, home = self._call, self._home.user_home
        repository = find_root(call.cwd)
        if repository and (is_within(home, repository) or repository in TEMP_FOLDERS):
            repository = None
        workspace = pinned or call.root or repository or call.cwd
        if repository and is_within(home, workspace):
            workspace = repository
        config = load_config(workspace, environ=self._environ)
        if call.cwd != config.workspace and is_within(call.cwd, config.workspace):
            # A subfolder's own `.herma.yaml` tightens too.
            return replace(config, settings=load_config(call.cwd, environ=self._environ).settings)
        return config

    def _finish_checkpoint(self, config: Config, opened: OpenCall) -> None:
        if opened.checkpoint:
            from herma.store.checkpoints import Checkpoint, Checkpoints

            checkpoints = Checkpoints(replace(config, workspace=opened.workspace))
            # One that is left unfinished can still be undone.
            with suppress(HermaError):
                checkpoints.finish(Checkpoint(*opened.checkpoint), deadline=self._checkpoint_deadline)
