"""Lets a stranger in by a code that they pass to the operator. Any number of processes may share the files."""

import hashlib
import math
import os
import secrets
import time
from collections.abc import Callable, Iterable, Mapping

from msgspec import Struct

from herma.filters.visible import visible
from herma.gateway.platforms import PLATFORMS, platform_named
from herma.model import HermaError
from herma.store.records import Records

ALPHABET = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"
CODE_LENGTH = 8
CODE_SECONDS = 3600
SECONDS_BETWEEN_REQUESTS = 600
MOST_PENDING = 3
MOST_FAILURES = 5
LOCK_SECONDS = 3600
_CLOCK_TICK_NANOSECONDS = 50_000_000


class PairedUser(Struct, frozen=True):
    platform: str
    user_id: str
    name: str
    """Chosen by the user, so it proves nothing. It is one line, with invisible characters spelled out."""
    approved: float


class PairingRequest(Struct, frozen=True):
    id: str
    platform: str
    user_id: str
    name: str
    expires: float
    salt: str
    hash: str


class _State(Struct):
    users: dict[str, PairedUser] = {}
    pending: list[PairingRequest] = []
    asked: dict[str, float] = {}
    """Only those who got a code, so that a crowd of strangers cannot make it grow."""
    failures: int = 0
    locked_until: float = 0

    def live(self, now: float) -> list[PairingRequest]:
        return [request for request in self.pending if now < request.expires]

    def has_room_for(self, user_id: str, now: float) -> bool:
        others = [request for request in self.live(now) if request.user_id != user_id]
        has_waited = now - self.asked.get(user_id, -math.inf) >= SECONDS_BETWEEN_REQUESTS
        return now >= self.locked_until and has_waited and len(others) < MOST_PENDING

    def admit(self, user: PairedUser) -> None:
        self.users[user.user_id] = user
        self.pending = [request for request in self.pending if request.user_id != user.user_id]


class Pairing:
    def __init__(self, profile_dir: str | os.PathLike[str], clock: Callable[[], float] = time.time) -> None:
        self._folder = os.path.join(profile_dir, "pairing")
        self._clock = clock
        self._known: dict[str, tuple[tuple[int, ...], _State]] = {}

    def paired(self, platform: str) -> Mapping[str, PairedUser]:
        """By id, as of this moment."""
        return self._current(platform).users

    def users(self) -> list[PairedUser]:
        return [user for platform in PLATFORMS for user in self.paired(platform).values()]

    def pending(self) -> list[PairingRequest]:
        return [request for platform in PLATFORMS for request in self._current(platform).live(self._clock())]

    def seconds_locked(self, platform: str) -> float:
        return max(self._current(platform).locked_until - self._clock(), 0)

    def request_code(self, platform: str, user_id: str, name: str = "") -> str | None:
        """None past any limit, and then nothing is written."""
        now = self._clock()
        if not self._current(platform).has_room_for(user_id, now):
            return None
        code, salt = "".join(secrets.choice(ALPHABET) for _ in range(CODE_LENGTH)), secrets.token_hex(16)
        request = PairingRequest(
            secrets.token_hex(6), platform, user_id, _shown(name), now + CODE_SECONDS, salt, _hashed(salt, code)
        )
        with self._records(platform).changing() as state:
            if not state.has_room_for(user_id, now):
                return None
            state.pending = [*(each for each in state.live(now) if each.user_id != user_id), request]
            state.asked = {user: at for user, at in state.asked.items() if now - at < SECONDS_BETWEEN_REQUESTS}
            state.asked[user_id] = now
        return code

    def approve(self, platform: str, code_or_id: str) -> PairedUser:
        """Case, spaces and hyphens do not matter."""
        typed, now = "".join(filter(str.isalnum, code_or_id)).upper(), self._clock()
        with self._records(platform).changing() as state:
            if now < state.locked_until:
                minutes = math.ceil((state.locked_until - now) / 60)
                raise HermaError(f"After {MOST_FAILURES} wrong codes, pairing is locked for {minutes} more minutes.")
            for request in state.live(now):
                if typed == request.id.upper() or secrets.compare_digest(_hashed(request.salt, typed), request.hash):
                    state.admit(user := PairedUser(request.platform, request.user_id, request.name, now))
                    state.failures = 0
                    return user
            state.failures += 1
            if not (left := max(MOST_FAILURES - state.failures, 0)):
                state.failures, state.locked_until = 0, now + LOCK_SECONDS
        then = f"Tries left before pairing locks: {left}." if left else "Pairing is now locked for an hour."
        raise HermaError(f"No request has that code or id, or it has expired. {then}")

    def add_user(self, platform: str, user_id: str, name: str = "") -> PairedUser:
        kind = platform_named(platform)
        if not kind.is_user(user_id := kind.spelled(user_id)):
            raise HermaError(f"{user_id[:80]!a} is not the id of a {kind.name} user.")
        with self._records(platform).changing() as state:
            state.admit(user := PairedUser(kind.name, user_id, _shown(name), self._clock()))
        return user

    def revoke(self, platform: str, user_id: str) -> PairedUser:
        kind = platform_named(platform)
        with self._records(platform).changing() as state:
            if (user := state.users.pop(kind.spelled(user_id), None)) is None:
                raise HermaError(f"No {kind.name} user {user_id[:80]!a} is paired. `herma pairing list` shows the ids.")
        return user

    def clear_pending(self, platforms: Iterable[str] = PLATFORMS) -> int:
        """Returns how many requests there were. A lock stays."""
        count = 0
        for platform in platforms:
            if self._current(platform).pending:
                with self._records(platform).changing() as state:
                    count += len(state.live(self._clock()))
                    state.pending = []
        return count

    def _records(self, platform: str) -> Records[_State]:
        return Records(os.path.join(self._folder, f"{platform_named(platform).name}.json"), _State)

    def _current(self, platform: str) -> _State:
        records = self._records(platform)
        try:
            status = os.stat(records.path)
        except FileNotFoundError:
            return _State()
        stamp = (status.st_ino, status.st_size, status.st_ctime_ns)
        if (known := self._known.get(records.path)) and known[0] == stamp:
            return known[1]
        # A second change within one tick of the file system's clock could leave the same stamp.
        is_settled = time.time_ns() - status.st_ctime_ns > _CLOCK_TICK_NANOSECONDS
        state = records.read()
        if is_settled:
            self._known[records.path] = (stamp, state)
        return state


def _hashed(salt: str, code: str) -> str:
    return hashlib.sha256(f"{salt}{code}".encode(errors="replace")).hexdigest()


def _shown(name: str) -> str:
    return visible(" ".join(name[:64].split()))
