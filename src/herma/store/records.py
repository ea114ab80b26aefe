"""Small JSON files in the profile that several sessions may change at once."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

import msgspec

from herma.config.files import decode_text, newer_format, read_bytes, write_atomically
from herma.config.locking import locked
from herma.model import HermaError

T = TypeVar("T")
_LARGEST = 64 << 20


class _Versioned(msgspec.Struct):
    version: int = 1


class Records(Generic[T]):
    def __init__(self, path: str, shape: type[T], version: int = 1) -> None:
        self.path = path
        self._shape = shape
        self._version = version

    def read(self) -> T:
        text = decode_text(self.path, read_bytes(self.path, _LARGEST) or b"").strip() or "{}"
        try:
            # The version is read first, or a newer file would pass for a damaged one.
            if (version := msgspec.json.decode(text, type=_Versioned).version) > self._version:
                raise HermaError(newer_format(self.path, version, self._version))
            return msgspec.json.decode(text, type=self._shape)
        except msgspec.DecodeError as error:
            raise HermaError(f"{self.path} is damaged ({error}). Repair it, or move it aside.") from None

    @contextmanager
    def changing(self) -> Iterator[T]:
        """Saves what the body does to the value. The body must not ask, audit or redact: they take the same lock."""
        with locked(os.path.dirname(self.path)):
            value = self.read()
            yield value
            saved = {"version": self._version, **msgspec.to_builtins(value)}
            write_atomically(self.path, msgspec.json.format(msgspec.json.encode(saved)) + b"\n")
