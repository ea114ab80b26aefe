"""Private folders, careful reads, and writes that a crash cannot leave half done."""

import os
import stat
from contextlib import suppress

from herma.model import HermaError


def ensure_private_dir(path: str | os.PathLike[str]) -> None:
    """Create the folder, and any missing parents, for their owner alone. A folder that exists keeps its mode."""
    path = os.path.abspath(path)
    if os.path.isdir(path):
        return
    ensure_private_dir(os.path.dirname(path))
    try:
        os.mkdir(path, 0o700)
    except OSError as error:
        if not os.path.isdir(path):  # otherwise another process got there first
            raise HermaError(f"Cannot create the folder {path}: {error.strerror}.") from error


def write_atomically(path: str | os.PathLike[str], data: bytes, mode: int = 0o600) -> None:
    """Readers see the old content or the new. A link is written through, as dotfile managers expect."""
    target = os.path.realpath(path)
    folder, name = os.path.split(target)
    draft = os.path.join(folder, f".{name[:100]}.{os.urandom(6).hex()}.tmp")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(data)
            file.flush()
            os.fchmod(file.fileno(), mode)
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise HermaError(f"Cannot write {os.fspath(path)}: {error.strerror}. The file is unchanged.") from error
    finally:
        with suppress(OSError):
            os.unlink(draft)


def read_bytes(path: str, limit: int = 4_000_000, follow_links: bool = True) -> bytes | None:
    """None only when nothing at all is there: a file that cannot be read must never pass for a missing one."""
    # Non-blocking, or opening a FIFO would wait for ever.
    flags = os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY | (0 if follow_links else os.O_NOFOLLOW)
    try:
        with open(path, "rb", opener=lambda name, _: os.open(name, flags)) as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode):
                raise HermaError(f"Cannot read {path}: it is not a regular file.")
            data = file.read(limit + 1)
    except OSError as error:
        missing = isinstance(error, FileNotFoundError)
        if os.path.islink(path) and (missing or not follow_links):
            cause = "a link to nothing. Repair or remove it" if follow_links else "a link. Put the file itself there"
            raise HermaError(f"Cannot read {path}: it is {cause}.") from error
        if missing:
            return None
        raise HermaError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > limit:
        raise HermaError(f"Cannot read {path}: it is larger than the limit of {limit:,} bytes.")
    return data


def decode_text(path: str, data: bytes) -> str:
    """The text with no byte-order mark, and with plain newlines."""
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise error_at(path, line, "this is not UTF-8 text. Save the file as UTF-8.") from None


def newer_format(path: str, version: int, known: int, part: str = "") -> str:
    """The message for stored data that this release must neither read nor write."""
    found = f"{part} format {version}".lstrip()
    return f"{path} was written by a newer Herma ({found}; this release reads up to {known}). Upgrade Herma."


def error_at(path: str, line: int, problem: str) -> HermaError:
    return HermaError(f"{path}, line {line}: {problem}")
