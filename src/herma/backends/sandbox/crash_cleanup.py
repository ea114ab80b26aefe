"""Finishes a session whose Herma was killed: one last check of the protected files, then the session's folder goes."""

import contextlib
import marshal
import os
import sys

import msgspec

from herma.backends.channel import spawn
from herma.backends.inside.processes import SIGKILL, send
from herma.backends.removal import remove_tree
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
        waiting, self.life = os.pipe()
        roots = [__file__.rsplit("/", 4)[0], msgspec.__file__.rsplit("/", 2)[0]]
        with open(waiting, "rb"), open(os.devnull, "wb") as nowhere:
            argv = [
                "/bin/sh",
                "-c",
                _WAIT,
                "herma-crash-cleanup",
                sys.executable,
                "-I",
                "-c",
                _FINISH,
                layout.session,
                *roots,
            ]
            self._pid = spawn(argv, [waiting, nowhere.fileno(), nowhere.fileno()])

    def arm(self, protected: ProtectedFiles | None) -> None:
        """Leaves what the last check needs. None while changes can only be the user's own."""
        if protected and self._saved != (
            current := (protected.plan, protected.accepted, set(protected.visited_projects), protected.busy_folders)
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


def finish(session: str) -> None:
    try:
        with open(f"{session}/private/armed", "rb") as armed, open(f"{session}/private/accepted", "rb") as file:
            if armed.read() == b"1":
                plan, user_home, set_aside, accepted, visited, busy = marshal.load(file)
                protected = ProtectedFiles(msgspec.convert(plan, Plan), user_home, set_aside)
                protected.accepted, protected.visited_projects, protected.busy_folders = accepted, visited, busy
                protected.enforce()
    finally:
        remove_tree(session)
