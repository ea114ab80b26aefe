"""The key pool in `auth.json`: each key with the one endpoint that it may be sent to."""

import hashlib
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


class Key(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, kw_only=True):
    id: str = ""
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
        keys: dict[str, Key] = {}
        for key in found.keys:
            url = normal_url(key.base_url, f"{self.path}: base_url")
            # An entry that was typed in or copied has no id of its own.
            own_id = key.id if key.id and key.id not in keys else _made_id(url, key.api_key)
            keys[own_id] = replace(key, id=own_id, base_url=url)
        return [key for key in keys.values() if base_url in (None, key.base_url)]

    def add(self, base_url: str, api_key: str, label: str = "") -> Key:
        """A key that is there already stays as it is."""
        url, value = normal_url(base_url, "The endpoint"), clean_key(api_key, "The key")
        key = Key(id=os.urandom(3).hex(), base_url=url, api_key=value, label=label)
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


def _made_id(base_url: str, api_key: str) -> str:
    """The same in every process."""
    return hashlib.sha256(ascii((base_url, api_key)).encode()).hexdigest()[:6]


def when(moment: float) -> str:
    """As in "in 5 min, at 14:02:11"."""
    left = max(moment - time.time(), 0)
    span = f"{left:.0f} s" if left < 120 else f"{left / 60:.0f} min" if left < 7200 else f"{left / 3600:.0f} h"
    return f"in {span}, at {time.strftime('%H:%M:%S' if left < 43200 else '%Y-%m-%d %H:%M', time.localtime(moment))}"
