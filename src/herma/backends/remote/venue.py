"""What each of these backends has to provide."""

import os
import time
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

from msgspec import Struct

from herma.backends.protocol import GivenUp
from herma.config.loading import Config
from herma.model import HermaError

if TYPE_CHECKING:
    from herma.backends.channel import Channel

WORKSPACE = "/workspace"
MAX_PROCESSES = 256
TEMP_MEGABYTES = 512
_GLANCE_SECONDS = 0.2
IDLE = "while sleep 86400 || [ $? -gt 128 ]; do :; done"
"""A container's first process. While it waits for its child, it also reaps what commands leave behind."""


class Mount(Struct, frozen=True):
    there: str
    here: str
    writable: bool


class Venue(ABC):
    """A place where `sh` can be started. Making one starts nothing."""

    name: str
    """The mechanism, and for a machine also which one. Grants are bound to it."""
    is_boundary = True
    """Whether it has no network of its own, and holds nothing but what the session puts there."""
    has_only_loopback = False
    workspace = WORKSPACE
    mounts: tuple[Mount, ...] = ()
    kept: tuple[str, ...] = ()
    """Its own folders that outlive the session."""

    def __init__(self, config: Config, environ: Mapping[str, str], owner: str) -> None:
        """`environ` is this machine's, less its secrets. `owner` is the user whose session this is."""
        self.config, self.environ, self.owner = config, environ, owner
        self.settings = config.settings.terminal
        self.is_interrupted: Callable[[], bool] = lambda: False
        if self.settings.backend not in ("docker", "singularity"):
            for name in ("docker_mount_cwd_to_workspace", "docker_volumes", "container_persistent"):
                if self.is_boundary and getattr(self.settings, name):
                    raise HermaError(f"The {self.settings.backend} backend cannot honour terminal.{name}. Remove it.")

    def patience(self, seconds: float) -> Iterator[float]:
        """Short waits that add up to this. Fetching an image can take minutes, and Ctrl-C must not wait for it."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self.heed_interrupt()
            yield min(left, _GLANCE_SECONDS)

    def heed_interrupt(self) -> None:
        if self.is_interrupted():
            raise GivenUp("It was interrupted before it started.")

    @abstractmethod
    def open_shells(self, count: int) -> "list[Channel]":
        """Makes the place if need be, and starts `sh` there this many times, each reading its own stream."""

    @abstractmethod
    def gaps(self) -> list[str]:
        """What is not enforced. It is asked after `open_shells`."""

    def explain(self, failure: Exception) -> str:
        """Adds what to do about a failure to start, where the client does not say."""
        return str(failure)

    def has_ended(self) -> bool:
        """True only when the place is known to be gone, files and all."""
        return False

    def remount(self, mounts: tuple[Mount, ...]) -> bool:
        """Makes the next shells see these afresh. False if that took a new place."""
        self.close()
        self.mounts = mounts
        return False

    def close(self) -> None:  # noqa: B027 (a machine that was there before stays)
        """Removes the place. A later `open_shells` makes a new one."""

    def storage_name(self) -> str:
        """Of what `container_persistent` keeps: one for each profile, workspace and user."""
        import hashlib

        key = os.fsencode("\0".join((self.config.profile_dir, self.config.workspace, self.owner)))
        return f"herma-{hashlib.sha256(key).hexdigest()[:20]}"


def new_name() -> str:
    return f"herma-{os.urandom(6).hex()}"


def process_label() -> str:
    """Names this process so that a later one, on the same machine, can tell whether it has ended."""
    namespace = os.stat("/proc/self/ns/pid").st_ino if os.path.exists("/proc/self/ns/pid") else 0
    return f"{zlib.crc32(os.fsencode(f'{os.uname().nodename} {namespace}')):08x}-{os.getpid()}"


def is_orphan(label: str) -> bool:
    machine, _, pid = label.partition("-")
    if machine != process_label().partition("-")[0] or not (pid.isdecimal() and len(pid) < 9):
        return False
    try:
        os.kill(int(pid), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
