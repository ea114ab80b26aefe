"""The website blocklist. A large file is indexed once, so that a later process reads only a few pages of the index."""

import mmap
import os
import struct
import threading
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from ipaddress import ip_network
from itertools import accumulate
from zlib import crc32

from herma.config.files import ensure_private_dir, write_atomically
from herma.config.home import expand_home
from herma.config.loading import Config
from herma.filters.addresses import carried_addresses, parse_address
from herma.model import HermaError
from herma.net.blockfile import key_of, read_keys
from herma.net.hosts import parse_patterns

_BUCKETS = 4096
_OFFSET = struct.Struct("<Q")
_SMALLEST_CACHED_FILE = 64 * 1024
_INDEX_FORMAT = 1


class _Index:
    """A table of offsets, then lines hashed into buckets. The last bucket has the globs and ranges."""

    def __init__(self, data: bytes | mmap.mmap) -> None:
        self._data = data
        loose = self._bucket(_BUCKETS).decode().split()
        self._ranges = [ip_network(key) for key in loose if "/" in key]
        # A glob is compiled only for a name that contains its longest plain part.
        self._globs = [(max(key.replace("?", "*").split("*"), key=len), key) for key in loose if "/" not in key]

    @staticmethod
    def build(keys: Iterable[str], stamp: bytes = b"") -> bytes:
        buckets = [bytearray(b"\n") for _ in range(_BUCKETS + 1)]
        for key in keys:
            line = key.encode()
            is_loose = "/" in key or "?" in key or ("*" in key and "*" in key.removeprefix("*."))
            buckets[_BUCKETS if is_loose else crc32(line) % _BUCKETS] += line + b"\n"
        offsets = accumulate(map(len, buckets), initial=_OFFSET.size * (_BUCKETS + 2))
        return b"".join([*map(_OFFSET.pack, offsets), *buckets, stamp])

    def covers(self, host: str) -> bool:
        if (address := parse_address(host)) is not None:
            return any(
                self._has(str(one)) or self._globbed(str(one)) or any(one in network for network in self._ranges)
                for one in (address, *carried_addresses(address))
            )
        labels = host.split(".")
        names = [".".join(labels[at:]) for at in range(len(labels))]
        keys = [*names, *(f"*.{name}" for name in names[1:]), f"www.{host}"]
        return any(map(self._has, keys)) or any(map(self._globbed, names))

    def _has(self, key: str) -> bool:
        line = key.encode()
        return b"\n" + line + b"\n" in self._bucket(crc32(line) % _BUCKETS)

    def _globbed(self, name: str) -> bool:
        return any(plain in name and fnmatchcase(name, glob) for plain, glob in self._globs)

    def _bucket(self, number: int) -> bytes:
        start, end = struct.unpack_from("<2Q", self._data, number * _OFFSET.size)
        return self._data[start:end]


class Blocklist:
    """Checks at once that its files exist, and reads them at the first look-up."""

    def __init__(self, config: Config) -> None:
        setting = config.settings.security.website_blocklist
        domains: tuple[str, ...] = ()
        files: tuple[str, ...] = ()
        if isinstance(setting, tuple):
            domains = setting
        elif setting.enabled:
            domains, files = setting.domains, setting.shared_files
        self._keys = [key_of(pattern) for pattern in parse_patterns("security.website_blocklist", domains)]
        self._paths = [_locate(config, path) for path in files]
        self._cache_folder = os.path.join(config.profile_dir, "cache")
        self._indexes: list[_Index] | None = None
        self._loading = threading.Lock()
        self.is_empty = not (domains or files)

    def covers(self, host: str) -> bool:
        """`host` is in its normal spelling."""
        if self.is_empty:
            return False
        with self._loading:
            if self._indexes is None:
                self._indexes = [_Index(_Index.build(self._keys)), *map(self._load, self._paths)]
        return any(index.covers(host) for index in self._indexes)

    def _load(self, path: str) -> _Index:
        cache = os.path.join(self._cache_folder, f"blocklist-{crc32(os.fsencode(path)):08x}")
        try:
            status = os.stat(path)
            identity = (_INDEX_FORMAT, path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            stamp = ascii(identity).encode()
            with suppress(OSError, ValueError), open(cache, "rb") as file:
                saved = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                if saved[-len(stamp) :] == stamp:
                    return _Index(saved)
            data = _Index.build(read_keys(path), stamp)
        except OSError as error:
            raise HermaError(f"Cannot read the blocklist {path}: {error.strerror}.") from error
        if status.st_size >= _SMALLEST_CACHED_FILE:
            with suppress(HermaError):  # Without the saved index, the next process is only slower.
                ensure_private_dir(self._cache_folder)
                write_atomically(cache, data)
        return _Index(data)


def _locate(config: Config, entry: str) -> str:
    path = os.path.join(config.profile_dir, expand_home(entry, config.user_home))
    if not os.path.isfile(path):
        raise HermaError(f"security.website_blocklist.shared_files: there is no file at {path}.")
    return path
