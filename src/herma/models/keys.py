"""The key pool in `auth.json`: each key with the one endpoint that it may be sent to."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from herma.config.files import decode_text, decode_versioned, ensure_private_dir, read_bytes, write_atomically
from herma.model import HermaError
from herma.models.endpoints import normal_url

AUTH_FILE = "auth.json"
_VERSION = 1
_LOCK_SECONDS = 20


class Key(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    id: str
    base_url: str
    api_key: str
    label: str = ""
    rests_until: float = 0
    """In seconds since the epoch."""
    failure: str = ""

    @property
    def name(self) -> str:
        return self.label or self.id

    def __repr__(self) -> str:
        return f"Key({self.id!r})"


class _File(Struct, forbid_unknown_fields=True):
    version: int = _VERSION
    keys: list[Key] = []


def clean_key(text: str, source: str) -> str:
    """A key as people paste it. What cannot go into a header is refused here, so that no library quotes it."""
    key = text.strip().removeprefix("\ufeff").strip("\"'")
    if not (key and key.isascii() and key.isprintable()) or " " in key:
        raise HermaError(f"{source} is empty, or holds spaces or characters that no API key has.")
    return key


class KeyPool:
    """Read afresh on every use, since other processes add keys and rest them."""

    def __init__(self, profile_dir: str) -> None:
        self.path = os.path.join(profile_dir, AUTH_FILE)

    def stored(self, base_url: str | None = None) -> list[Key]:
        text = decode_text(self.path, read_bytes(self.path) or b"")
        try:
            found = decode_versioned(self.path, text, _File, _VERSION)
        except msgspec.DecodeError as error:
            raise HermaError(f"{self.path} is damaged ({error}). Repair it, or move it aside.") from None
        keys = [replace(key, base_url=normal_url(key.base_url, f"{self.path}: base_url")) for key in found.keys]
        return [key for key in keys if base_url in (None, key.base_url)]

    def add(self, base_url: str, api_key: str, label: str = "") -> Key:
        """A key that is there already stays as it is."""
        key = Key(os.urandom(3).hex(), normal_url(base_url, "The endpoint"), clean_key(api_key, "The key"), label)
        with self._editing() as keys:
            for other in keys:
                if (other.base_url, other.api_key) == (key.base_url, key.api_key):
                    return other
            keys.append(key)
        return key

    def remove(self, key: Key) -> None:
        with self._editing() as keys:
            keys[:] = [other for other in keys if other.id != key.id]

    def rest(self, key: Key, seconds: float, failure: str) -> None:
        until = time.time() + seconds

        def rested(other: Key) -> Key:
            is_longer = other.id == key.id and until > other.rests_until
            return replace(other, rests_until=until, failure=failure) if is_longer else other

        with self._editing() as keys:
            keys[:] = map(rested, keys)

    def reset(self, is_chosen: Callable[[Key], bool]) -> None:
        with self._editing() as keys:
            keys[:] = [replace(key, rests_until=0, failure="") if is_chosen(key) else key for key in keys]

    @contextmanager
    def _editing(self) -> Iterator[list[Key]]:
        from filelock import FileLock, Timeout

        folder = os.path.dirname(self.path)
        ensure_private_dir(folder)
        try:
            with FileLock(os.path.join(folder, ".auth.lock"), timeout=_LOCK_SECONDS, mode=0o600):
                keys = self.stored()
                yield keys
                write_atomically(self.path, msgspec.json.format(msgspec.json.encode(_File(keys=keys))) + b"\n")
        except Timeout:
            raise HermaError(f"Another process has kept {self.path} locked. Try again.") from None


def when(moment: float) -> str:
    """As in "in 5 min, at 14:02:11"."""
    left = max(moment - time.time(), 0)
    span = f"{left:.0f} s" if left < 120 else f"{left / 60:.0f} min" if left < 7200 else f"{left / 3600:.0f} h"
    return f"in {span}, at {time.strftime('%H:%M:%S' if left < 43200 else '%Y-%m-%d %H:%M', time.localtime(moment))}"
