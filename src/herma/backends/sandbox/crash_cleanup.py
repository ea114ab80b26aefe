"""Finishes a session whose Herma was killed: one last check of the protected files, then the session's folder goes.

What that check needs is kept on the disk, where other sessions in the same workspace find it too.
"""

import contextlib
import fcntl
import marshal
import os
import sys

import msgspec

from herma.backends.channel import spawn
from herma.backends.inside.processes import SIGKILL, send
from herma.backends.removal import remove_tree
from herma.backends.sandbox.baseline import Baseline
from herma.backends.sandbox.disk_view import Entry
from herma.backends.sandbox.layout import Layout
from herma.backends.sandbox.plan import Plan
from herma.backends.sandbox.protected_files import ProtectedFiles

# A shell costs next to nothing while it waits. The pipe closes once Herma and all its sandboxes have ended.
_WAIT = 'cd /; while read -r _; do :; done; exec "$@"'
_FINISH = (
    "import sys; sys.path += sys.argv[2:]; from herma.backends.sandbox.crash_cleanup import finish; finish(sys.argv[1])"
)


class CrashCleanup:
    def __init__(self, layout: Layout) -> None:
        self._private = layout.private
        self._saved: object = None
        self._armed = os.open(f"{self._private}/armed", os.O_WRONLY | os.O_CREAT, 0o600)
        fcntl.flock(self._armed, fcntl.LOCK_EX)
        waiting, self.life = os.pipe()
        roots = [__file__.rsplit("/", 4)[0], msgspec.__file__.rsplit("/", 2)[0]]
        with open(waiting, "rb"), open(os.devnull, "wb") as nowhere:
            last_check = [sys.executable, "-I", "-c", _FINISH, layout.session, *roots]
            argv = ["/bin/sh", "-c", _WAIT, "herma-crash-cleanup", *last_check]
            self._pid = spawn(argv, [waiting, nowhere.fileno(), nowhere.fileno()])

    def arm(self, protected: ProtectedFiles | None) -> None:
        """Leaves what the last check needs. None while changes can only be the user's own."""
        if protected and self._saved != (
            current := (protected.plan, protected.busy_folders, _fields(protected.baseline))
        ):
            self._saved = current
            record = (msgspec.to_builtins(protected.plan), protected.user_home, protected.set_aside, *current[1:])
            with open(f"{self._private}/draft", "wb") as file:
                marshal.dump(record, file)
            os.replace(f"{self._private}/draft", f"{self._private}/accepted")
        os.pwrite(self._armed, b"1" if protected else b"0", 0)

    def dismiss(self) -> None:
        send(self._pid, SIGKILL)
        with contextlib.suppress(ChildProcessError):
            os.waitpid(self._pid, 0)
        os.close(self.life)
        os.close(self._armed)


def _fields(baseline: Baseline) -> tuple[dict[str, Entry], set[str] | None, set[str]]:
    return baseline.entries, baseline.nested, set(baseline.visited)


def is_armed(session: str) -> bool:
    with open(f"{session}/private/armed", "rb") as armed:
        return armed.read() == b"1"


def _armed_check(session: str) -> ProtectedFiles | None:
    if not is_armed(session):
        return None
    with open(f"{session}/private/accepted", "rb") as file:
        plan, user_home, set_aside, busy_folders, baseline = marshal.loads(file.read())
    protected = ProtectedFiles(msgspec.convert(plan, Plan), user_home, set_aside, Baseline(*baseline))
    protected.busy_folders = busy_folders
    return protected


def check_of_other_session(layout: Layout, plan: Plan) -> ProtectedFiles | None:
    """That of a live session whose commands may be changing this workspace, if it protects all that `plan` does."""
    for session in layout.neighbours():
        with contextlib.suppress(OSError), open(f"{session}/private/armed", "rb") as armed:
            try:
                fcntl.flock(armed, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                if (protected := _armed_check(session)) and plan.extensions in ((), protected.plan.extensions):
                    return protected
    return None


def finish(session: str) -> None:
    try:
        if protected := _armed_check(session):
            if protected.baseline.nested is not None:
                protected.search()
            protected.enforce()
    finally:
        remove_tree(session)
