"""The key pool in `auth.json`: each key with the one endpoint that it may be sent to."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec import Struct
from msgspec.structs import replace

from herma.config.files import read_bytes
from herma.model import HermaError
from herma.models.endpoints import normal_url
from herma.store.records import Records

AUTH_FILE = "auth.json"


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
    version: int = 1
    keys: list[Key] = []


class _AuthFile(Records[_File]):
    def read(self) -> _File:
        try:
            return super().read()
        except HermaError:
            if b'"credential_pool"' not in (read_bytes(self.path) or b""):
                raise
            raise HermaError(
                f"{self.path} is in Hermes' format. Move it aside, and run `herma import hermes` to bring its keys."
            ) from None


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
        self._records = _AuthFile(self.path, _File)

    def stored(self, base_url: str | None = None) -> list[Key]:
        return [key for key in self._keys_in(self._records.read()) if base_url in (None, key.base_url)]

    def _keys_in(self, found: _File) -> list[Key]:
        keys: dict[str, Key] = {}
        for key in found.keys:
            url = normal_url(key.base_url, f"{self.path}: base_url")
            # An entry that was typed in or copied has no id of its own.
            own_id = key.id if key.id and key.id not in keys else _made_id(url, key.api_key)
            keys[own_id] = replace(key, id=own_id, base_url=url)
        return list(keys.values())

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
        with self._records.changing() as found:
            found.keys = self._keys_in(found)
            yield found.keys


def _made_id(base_url: str, api_key: str) -> str:
    """The same in every process."""
    return hashlib.sha256(ascii((base_url, api_key)).encode()).hexdigest()[:6]


def when(moment: float) -> str:
    """As in "in 5 min, at 14:02:11"."""
    left = max(moment - time.time(), 0)
    span = f"{left:.0f} s" if left < 120 else f"{left / 60:.0f} min" if left < 7200 else f"{left / 3600:.0f} h"
    return f"in {span}, at {time.strftime('%H:%M:%S' if left < 43200 else '%Y-%m-%d %H:%M', time.localtime(moment))}"
