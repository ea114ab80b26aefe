"""The inside of an archive: a gzipped tar of plain files and folders."""

import gzip
import io
import os
import shutil
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, BinaryIO

from msgspec import Struct

from herma.config.files import ensure_private_dir
from herma.config.home import DEFAULT_PROFILE
from herma.ops.backup.contents import OF_THIS_MACHINE, Advance, Progress
from herma.ops.backup.sealing import Damaged, Key, Opener, Sealer

_CREATED = "herma.created"
_BUFFER_BYTES = 1 << 18


class Summary(Struct, frozen=True):
    created: int
    profiles: tuple[str, ...]
    files: int
    size: int
    """Of the files, in bytes."""


class Writer:
    def __init__(self, tar: tarfile.TarFile, advance: Advance) -> None:
        self._tar = tar
        self._advance = advance

    def add_folder(self, name: str) -> None:
        member = tarfile.TarInfo(name)
        member.type, member.mode = tarfile.DIRTYPE, 0o700
        self._add(member)

    def add_file(self, name: str, file: BinaryIO) -> None:
        status, member = os.fstat(file.fileno()), tarfile.TarInfo(name)
        member.size, member.mode, member.mtime = status.st_size, _private(status.st_mode), int(status.st_mtime)
        self._add(member, _Counted(file, self._advance))

    def _add(self, member: tarfile.TarInfo, content: Any = None) -> None:
        self._tar.addfile(member, content)
        _forget_members(self._tar)


class _Counted:
    def __init__(self, file: BinaryIO, advance: Advance) -> None:
        self._file, self._advance = file, advance

    def read(self, size: int) -> bytes:
        self._advance(size)
        return self._file.read(size)


class _Packer(io.RawIOBase):
    """Each piece is a gzip member of its own, so that no time is spent on one that would not shrink."""

    def __init__(self, sealer: Sealer) -> None:
        self._sealer, self._position = sealer, 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def write(self, data: Any) -> int:
        piece = bytes(data)
        sample = piece[::61]
        shrinks = len(zlib.compress(sample, 1)) < 0.95 * len(sample)
        self._sealer.write(gzip.compress(piece, int(shrinks), mtime=0))
        self._position += len(piece)
        return len(piece)


@contextmanager
def writing(file: BinaryIO, key: Key, created: int, advance: Advance) -> Iterator[Writer]:
    sealer = Sealer(file, key)
    with (
        io.BufferedWriter(_Packer(sealer), _BUFFER_BYTES) as packed,
        tarfile.TarFile(None, "w", packed, pax_headers={_CREATED: str(created)}, copybufsize=_BUFFER_BYTES) as tar,
    ):
        yield Writer(tar, advance)
    sealer.finish()


def read(file: BinaryIO, key: Key, progress: Progress, into: str = "") -> Summary:
    """Checks every byte and every name. With `into`, a new folder, it also unpacks them there."""
    files, size, profiles = 0, 0, {DEFAULT_PROFILE: None}
    try:
        with (
            progress("Unpacking" if into else "Verifying", os.fstat(file.fileno()).st_size) as advance,
            gzip.GzipFile("", "rb", fileobj=Opener(file, key, advance)) as packed,
            tarfile.open(fileobj=packed, mode="r:") as tar,
        ):
            while member := tar.next():
                _forget_members(tar)
                parts = _checked_name(member)
                files, size = files + member.isreg(), size + member.size
                profiles |= dict.fromkeys(parts[1:2] if parts[0] == "profiles" and member.isdir() else ())
                if into:
                    _unpack(member, tar.extractfile(member), os.path.join(into, *parts))
            # The reader of tar stops at the first header that it does not understand, and says nothing.
            while rest := packed.read(_BUFFER_BYTES):
                if rest.strip(b"\0"):
                    raise Damaged("its list of files is damaged")
            return Summary(int(tar.pax_headers[_CREATED]), tuple(profiles), files, size)
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, KeyError, ValueError, OverflowError) as error:
        raise Damaged(f"its content is malformed ({error})") from None


def _checked_name(member: tarfile.TarInfo) -> list[str]:
    parts, shown = member.name.split("/"), ascii(member.name[:200])
    if not {"", ".", ".."}.isdisjoint(parts) or "\0" in member.name:
        raise Damaged(f"it holds a path that is not plainly inside Herma's home, {shown}")
    if member.type not in (tarfile.REGTYPE, tarfile.DIRTYPE) or member.issparse():
        raise Damaged(f"it holds a link, a device or another special file, {shown}")
    if parts[0].casefold() in OF_THIS_MACHINE:
        raise Damaged(f"it holds {shown}, which no backup does")
    return parts


def _unpack(member: tarfile.TarInfo, content: IO[bytes] | None, path: str) -> None:
    ensure_private_dir(path if content is None else os.path.dirname(path))
    if content is None:
        return
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, _private(member.mode))
    except FileExistsError:
        raise Damaged(f"it holds {member.name[:200]!a} twice") from None
    with open(descriptor, "wb") as file:
        shutil.copyfileobj(content, file, _BUFFER_BYTES)
        file.flush()
        os.utime(descriptor, (member.mtime, member.mtime))
        os.fsync(descriptor)


def _private(mode: int) -> int:
    return 0o600 | mode & 0o100


def _forget_members(tar: Any) -> None:
    """The library lists every member that it has seen, so memory would grow with their number."""
    tar.members.clear()
