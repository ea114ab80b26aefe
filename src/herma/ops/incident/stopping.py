"""Stops one profile's gateway, dashboards and sessions. A process is known by its own record, and never by its name."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct

from herma.config.files import ensure_private_dir
from herma.config.home import DEFAULT_PROFILE
from herma.config.lockdown import lock_path
from herma.gateway import process
from herma.model import HermaError
from herma.store.running import DASHBOARD, RunningSession, birth, running_sessions

_CLOSING_SECONDS = 10
_PARTING_SECONDS = 2


class Stopped(Struct, frozen=True):
    gateway: process.Running | None
    dashboards: tuple[RunningSession, ...]
    sessions: tuple[RunningSession, ...]
    environments: tuple[dict[str, str], ...]
    """What those processes were started with, where the system tells."""


def lock_and_stop(home: str, profile: str, profile_dir: str, problems: list[str]) -> Stopped:
    """On seeing the lock, each session closes its own backend, which removes its container or pod."""
    try:
        earlier = running_sessions(home, profile)  # one that is quick to see the lock withdraws its record
    finally:
        try:
            _lock(lock_path(home, profile))
        except (HermaError, OSError) as error:
            problems.append(f"The profile is not locked, so new sessions can start. {error}")
    sessions = [each for each in dict.fromkeys(earlier + running_sessions(home, profile)) if each.id != DASHBOARD]
    # The default profile's dashboard can change every profile.
    covering = (profile, DEFAULT_PROFILE)
    dashboards = [each for each in running_sessions(home) if each.id == DASHBOARD and each.profile in covering]
    recorded, gateway = sessions + dashboards, None
    reachable = {each.pid: birth(each.pid) for each in recorded if each.is_within_reach}
    try:
        gateway = process.running(profile_dir)
    except HermaError as error:
        problems.append(f"{error} Stop it there.")
    environments = tuple(map(_environment, {*reachable, *([gateway.pid] if gateway else [])}))
    own = {each.pid: reachable[each.pid] for each in recorded if each.is_herma and each.pid in reachable}
    own |= {gateway.pid: gateway.birth} if gateway else {}

    def alive() -> list[int]:
        return [pid for pid, began in own.items() if began and birth(pid) == began]

    def still_open() -> list[RunningSession]:
        return [each for each in running_sessions(home, profile) if each in sessions]

    _wait(still_open, _CLOSING_SECONDS)
    for number in (signal.SIGTERM, signal.SIGKILL):
        for pid in alive():
            with suppress(OSError):
                os.kill(pid, number)
        _wait(alive, _PARTING_SECONDS)
    problems += [f"Process {pid} could not be ended." for pid in alive()]
    problems += [
        f"The session {each.id} has not closed its {each.backend} backend. End its program, process {each.pid}."
        for each in still_open()
    ]
    problems += [f"Stop the dashboard yourself: process {each.pid}." for each in dashboards if each.pid not in own]
    return Stopped(gateway, tuple(dashboards), tuple(sessions), environments)


def _lock(path: str) -> None:
    """An empty file, which even a full disk has room for. Its time tells this incident from an earlier one."""
    ensure_private_dir(os.path.dirname(path))
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600))
    os.utime(path, ns=(time.time_ns(),) * 2)


def _wait(remaining: Callable[[], object], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while remaining() and time.monotonic() < deadline:
        time.sleep(0.02)


def _environment(pid: int) -> dict[str, str]:
    try:
        with open(f"/proc/{pid}/environ", "rb") as file:
            return {name: value for name, _, value in (e.partition("=") for e in os.fsdecode(file.read()).split("\0"))}
    except OSError:
        return {}
