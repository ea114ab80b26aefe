"""Which sessions have a backend just now. Each keeps a small file, under a lock that ends with its process."""

import fcntl
import os
import sys
from contextlib import suppress

import msgspec
from msgspec import Struct

from herma.config.files import ensure_private_dir
from herma.config.loading import Config

RUNNING = "running"
DASHBOARD = "dashboard"
"""Stands for a session's id in the record of a dashboard, which has no backend."""


class RunningSession(Struct, frozen=True):
    id: str
    profile: str
    pid: int
    birth: str
    """Empty where reading it would take a child process. There the lock alone vouches for the id."""
    is_herma: bool
    """False for a program that only uses Herma as a library."""
    backend: str
    workspace: str

    @property
    def is_within_reach(self) -> bool:
        """Whether its id names that very process here. One in a container has another id."""
        return self.pid > 0 and bool(found := birth(self.pid)) and self.birth in (found, "")


class Registration:
    def __init__(self, config: Config, session: str) -> None:
        pid, main = os.getpid(), getattr(sys.modules.get("__main__"), "main", None)
        record = RunningSession(
            session,
            config.profile,
            pid,
            birth(pid) if sys.platform == "linux" else "",
            getattr(main, "__module__", "") == "herma.cli",
            config.settings.terminal.backend,
            config.workspace.encode(errors="replace").decode(),
        )
        ensure_private_dir(folder := f"{config.home}/{RUNNING}")
        self._path = f"{folder}/{pid}-{os.urandom(6).hex()}"
        self._file = open(os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb", 0)  # noqa: SIM115
        fcntl.lockf(self._file, fcntl.LOCK_EX)
        self._file.write(msgspec.json.encode(record))

    def withdraw(self) -> None:
        with suppress(OSError):
            os.unlink(self._path)
        self._file.close()


def running_sessions(home: str, profile: str | None = None) -> list[RunningSession]:
    """Those of other processes. It also removes the files that killed processes left."""
    folder, found = f"{home}/{RUNNING}", []
    for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
        # Closing a descriptor of this process's own file would drop its lock.
        if name.startswith(f"{os.getpid()}-"):
            continue
        with suppress(OSError, msgspec.DecodeError), open(f"{folder}/{name}", "rb") as file:
            record = msgspec.json.decode(file.read(), type=RunningSession)
            try:
                fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except (BlockingIOError, PermissionError):
                found.append(record)
            else:
                os.unlink(file.name)
    return [each for each in found if profile in (None, each.profile)]


def birth(pid: int) -> str:
    """When the system says that the process began. Empty once it has ended, even if it has not been collected."""
    if not os.path.isdir("/proc/self"):
        import subprocess

        argv, plain = ["/bin/ps", "-o", "state=,lstart=", "-p", str(pid)], {"TZ": "UTC", "LC_ALL": "C"}
        state, *start = subprocess.run(argv, capture_output=True, text=True, env=plain).stdout.split() or ["Z"]
        return "" if state.startswith("Z") else " ".join(start)
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].decode().split()
    except OSError:
        return ""
    return "" if not fields or fields[0] == "Z" else fields[19]
