"""Remembers what a file parsed to, because importing the parsers would take half of a hook's time."""

import marshal
import os
import sys
from binascii import crc32
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from herma.config.files import ensure_private_dir, read_bytes, write_atomically
from herma.model import HermaError

T = TypeVar("T")


def cached(profile_dir: str, name: str, data: bytes, parse: Callable[[], T]) -> T:
    """An entry counts only if it is whole, and was made from these very bytes by this very code."""
    path = _entry_path(profile_dir, name)
    key = _code_stamp() + data
    with suppress(HermaError, EOFError, ValueError, TypeError):
        stored = read_bytes(path, limit=16_000_000, follow_links=False) or b""
        if stored[:4] == _checksum(stored[4:]):
            entry: tuple[bytes, Any] = marshal.loads(stored[4:])
            if entry[0] == key:
                result: T = entry[1]
                return result
    result = parse()
    fresh = marshal.dumps((key, result))  # type: ignore[arg-type]
    forget(profile_dir, name)
    with suppress(HermaError):
        ensure_private_dir(os.path.dirname(path))
        write_atomically(path, _checksum(fresh) + fresh)
    return result


def forget(profile_dir: str, name: str) -> None:
    with suppress(OSError):
        os.unlink(_entry_path(profile_dir, name))


def _entry_path(profile_dir: str, name: str) -> str:
    return os.path.join(profile_dir, "cache", name)


def _checksum(data: bytes) -> bytes:
    return crc32(data).to_bytes(4)


@cache
def _code_stamp() -> bytes:
    """Changes with any upgrade or edit of this package, whether or not the version number does."""
    package = os.path.dirname(__file__)
    files = [
        (entry.path, entry.stat().st_size, entry.stat().st_ctime_ns)
        for folder in (package, os.path.join(package, "schema"))
        for entry in os.scandir(folder)
        if entry.is_file()
    ]
    return repr((sys.hexversion, sorted(files))).encode()
