"""A skill's files as one value."""

import hashlib
import os
import posixpath
import re
import stat
from collections.abc import Iterable, Iterator
from typing import NoReturn, Self

from msgspec import Struct

from herma.config.files import decode_text, ensure_private_dir, write_atomically
from herma.guard.skills.header import MANIFEST, Header, read_header
from herma.model import HermaError

MOST_FILES = 1000
MOST_BYTES = 20 << 20
_LITTER = (".git", "__pycache__", ".DS_Store")


class File(Struct, frozen=True):
    data: bytes
    is_executable: bool = False
    is_link: bool = False
    """Then `data` is its target."""


class Bundle(Struct, frozen=True):
    files: dict[str, File]
    """By relative path. There are no links."""

    @classmethod
    def of(cls, entries: Iterable[tuple[str, File]]) -> Self:
        """A link to another of the skill's files becomes a copy of it. Any other link is refused."""
        found: dict[str, File] = {}
        size = 0
        for path, file in entries:
            parts = path.split("/")
            if not path.isprintable() or "\\" in path or not {"", ".", "..", ".git"}.isdisjoint(map(str.lower, parts)):
                raise HermaError(f"{path[:200]!a} is not a plain path inside the skill.")
            found[path] = file
            check_size(len(found), size := size + len(file.data))
        if len({path.casefold() for path in found}) < len(found):
            raise HermaError("Two of the skill's files have names that differ only in case.")
        if clashes := found.keys() & {path[: slash.start()] for path in found for slash in re.finditer("/", path)}:
            raise HermaError(f"{min(clashes)} is both a file and a folder.")
        found = {MANIFEST if is_manifest(path) else path: file for path, file in found.items()}
        files = {}
        for path, file in sorted(found.items()):
            if file.is_link:
                target = found.get(posixpath.normpath(posixpath.join(posixpath.dirname(path), os.fsdecode(file.data))))
                if target is None or target.is_link:
                    raise HermaError(f"{path} is a link to something that is not one of the skill's files.")
                check_size(len(found), size := size + len((file := target).data))
            files[path] = file
        if MANIFEST not in files:
            raise HermaError(f"There is no {MANIFEST}.")
        return cls(files)

    @classmethod
    def read(cls, folder: str) -> Self:
        try:
            return cls.of(_walk(os.path.realpath(folder)))
        except OSError as error:
            raise HermaError(f"Cannot read the skill in {folder}: {error.strerror}.") from None

    @property
    def sha256(self) -> str:
        digest = hashlib.sha256()
        for path, file in self.files.items():
            digest.update(f"{path}\0{file.is_executable:d}\0{len(file.data)}\0".encode())
            digest.update(file.data)
        return digest.hexdigest()

    def text(self, path: str) -> str | None:
        """None for a binary file. A stray byte does not make it one, since an interpreter would still run it."""
        data = self.files[path].data
        if b"\0" in data[:512]:
            return None
        text = data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
        # To a shell, a lone carriage return ends no line.
        return text.replace("\r", "\n") if path.endswith(".md") else text

    def write(self, folder: str) -> None:
        for path, file in self.files.items():
            ensure_private_dir(os.path.dirname(target := os.path.join(folder, path)))
            write_atomically(target, file.data, 0o700 if file.is_executable else 0o600)

    def header(self, default_name: str) -> Header:
        return read_header(decode_text(MANIFEST, self.files[MANIFEST].data), default_name)


def is_manifest(name: str) -> bool:
    return name.lower() == MANIFEST.lower()


def choose_folder(folders: list[str], wanted: str, source: str) -> str:
    """Of the relative `folders` that hold a skill, the one with the `wanted` path or name, or else the only one."""
    if not folders:
        raise HermaError(f"{source} has no {MANIFEST}.")
    path = posixpath.normpath(wanted).strip("/").removesuffix(MANIFEST).rstrip("/")
    path = "" if path == "." else path
    if path in folders:
        return path
    matches = [folder for folder in folders if not path or posixpath.basename(folder) == path]
    if len(matches) == 1:
        return matches[0]
    problem = "holds several skills" if matches else f"has no skill at {wanted}"
    raise HermaError(f"{source} {problem}. Choose one with --path: {', '.join(sorted(matches or folders)[:40])}")


def is_litter(path: str) -> bool:
    return any(part in _LITTER for part in path.split("/"))


def check_size(files: int, size: int) -> None:
    if files > MOST_FILES or size > MOST_BYTES:
        raise HermaError(f"A skill may have at most {MOST_FILES} files, and {MOST_BYTES >> 20} MiB in all.")


def _walk(root: str) -> Iterator[tuple[str, File]]:
    """By descriptors, so that a link which appears meanwhile is not followed."""

    def refuse(error: OSError) -> NoReturn:
        raise error

    for folder, subfolders, names, descriptor in os.fwalk(root, onerror=refuse):
        subfolders[:] = [name for name in subfolders if not is_litter(name)]
        for name in (*subfolders, *(name for name in names if not is_litter(name))):
            path = os.path.join(folder, name)[len(root) :].lstrip("/")
            mode = os.lstat(name, dir_fd=descriptor).st_mode
            if stat.S_ISLNK(mode):
                yield path, File(os.fsencode(os.readlink(name, dir_fd=descriptor)), is_link=True)
            elif stat.S_ISREG(mode):
                with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor), "rb") as file:
                    size = os.fstat(file.fileno()).st_size
                    check_size(0, size)
                    yield path, File(file.read(size), bool(mode & stat.S_IXUSR))
            elif not stat.S_ISDIR(mode):
                raise HermaError(f"{path!a} is not a regular file.")
