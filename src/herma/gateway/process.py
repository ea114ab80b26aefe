"""One gateway for each profile, by a lock that the kernel drops however its holder ends."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from herma.config.files import ensure_private_dir, read_bytes, write_atomically
from herma.config.locking import try_lock
from herma.model import HermaError
from herma.store.running import birth

_LOCK, _RECORD = "gateway.lock", "gateway.pid"
_POLL_SECONDS = 0.02
_SETTLE_SECONDS = 1
_KILL_SECONDS = 5


class Running(Struct, frozen=True):
    pid: int
    birth: str
    """When the system says that the process began, which tells it from a later one with the same id."""
    started: float
    serves: tuple[str, ...] = ()
    is_ready: bool = False


@contextmanager
def sole_gateway(profile_dir: str) -> Iterator[Callable[[tuple[str, ...]], None]]:
    """Holds the profile's lock. Gives a function to call with what is served, once it is."""
    ensure_private_dir(profile_dir)
    path, record = os.path.join(profile_dir, _RECORD), Running(os.getpid(), birth(os.getpid()), time.time())
    descriptor = os.open(os.path.join(profile_dir, _LOCK), os.O_RDWR | os.O_CREAT, 0o600)
    try:
        # Anyone who only looks holds the lock for a moment too.
        if not _soon(lambda: try_lock(descriptor), _SETTLE_SECONDS):
            raise HermaError(f"A gateway is already running for {profile_dir}. See `herma gateway status`.")
        write_atomically(path, msgspec.json.encode(record))
        try:
            yield lambda serves: write_atomically(
                path, msgspec.json.encode(replace(record, serves=serves, is_ready=True))
            )
        finally:
            with suppress(FileNotFoundError):
                os.unlink(path)
    finally:
        os.close(descriptor)


def running(profile_dir: str) -> Running | None:
    """None when nothing holds the lock, whatever a record left behind says."""
    deadline = time.monotonic() + _SETTLE_SECONDS
    while _is_locked(profile_dir):
        with suppress(msgspec.DecodeError):
            record = msgspec.json.decode(read_bytes(os.path.join(profile_dir, _RECORD)) or b"", type=Running)
            if record.pid > 0 and record.birth and birth(record.pid) == record.birth:
                return record
        if time.monotonic() > deadline:
            raise HermaError(
                f"A gateway holds the lock in {profile_dir}, but its process cannot be found from here. "
                "It may be in a container, or on another machine."
            )
        time.sleep(_POLL_SECONDS)
    return None


def stop(profile_dir: str, seconds: float) -> Running | None:
    """Sends SIGTERM, and SIGKILL if it has not drained after `seconds`. Returns what it stopped, once that is gone."""
    if (gateway := running(profile_dir)) is None:
        return None

    def is_gone() -> bool:
        return birth(gateway.pid) != gateway.birth

    for number, wait in ((signal.SIGTERM, seconds), (signal.SIGKILL, _KILL_SECONDS)):
        try:
            if not is_gone():
                os.kill(gateway.pid, number)
        except ProcessLookupError:
            pass
        except PermissionError:
            raise HermaError(f"The gateway (process {gateway.pid}) belongs to another user.") from None
        if _soon(is_gone, wait):
            return gateway
    raise HermaError(f"The gateway (process {gateway.pid}) does not end, even when killed.")


def _soon(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (is_met := condition()) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    return is_met


def _is_locked(profile_dir: str) -> bool:
    try:
        with open(os.path.join(profile_dir, _LOCK), "rb") as file:
            return not try_lock(file.fileno(), shared=True)
    except FileNotFoundError:
        return False
