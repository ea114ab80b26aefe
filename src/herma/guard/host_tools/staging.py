"""A host tool works on copies. Programs in the sandbox read and write the originals, so no link or race leads out."""

import os
import posixpath
import re
import shutil
import tarfile

from herma.guard.host_tools.host import Host
from herma.model import HermaError
from herma.policy.places import is_within

_MAX_BYTES = 8 << 30


def leaves_folder(path: str) -> bool:
    return path.startswith("/") or ".." in path.split("/")


class Stage:
    def __init__(self, host: Host) -> None:
        self._host, self._call = host, host.call
        self._folders = {host.cwd: self._call.cwd}
        """Each folder of copies, and the one in the sandbox that it stands for."""
        self._copies: dict[str, tuple[int, int]] = {}
        self._bytes = 0

    def place(self, path: str) -> str:
        """What to give the tool for a path that it will write."""
        if not leaves_folder(path):
            return path
        parent, name = posixpath.split(posixpath.normpath(posixpath.join(self._call.cwd, path)))
        folder = f"{self._host.folder}/{len(self._folders)}"
        os.mkdir(folder)
        self._folders[folder] = parent
        return f"{folder}/{name}" + ("/." if path.endswith("/.") else "/" * path.endswith("/"))

    def target(self, path: str) -> str:
        """The same, for a tool that acts differently where the path is a folder already."""
        placed = self.place(path)
        there = os.path.normpath(os.path.join(self._host.cwd, placed))
        os.makedirs(there if self.kind(path) == "folder" else os.path.dirname(there), exist_ok=True)
        return placed

    def kind(self, path: str) -> str:
        test = 'if [ -d "$1" ]; then echo folder; elif [ -e "$1" ]; then echo file; fi'
        return self._call.output_of("sh", "-c", test, "sh", path)

    def copy(self, path: str, leaving_out: tuple[str, ...] = ()) -> str:
        """What to give the tool for a file or folder that it will read."""
        if not (kind := self.kind(path)):
            raise HermaError(f"{path} does not exist in the sandbox, and a host tool reads only what commands can.")
        placed = self.place(path)
        there = os.path.normpath(os.path.join(self._host.cwd, placed))
        os.makedirs(os.path.dirname(there), exist_ok=True)
        if kind == "folder":
            self._copy_folder(path, there, leaving_out)
        else:
            with self._call.inside("cat", "--", path) as source, open(there, "wb") as copy:
                while data := source.read(1 << 20):
                    self._count(copy.write(data))
            self._note(there)
        return placed

    def ignored_by_docker(self, folder: str) -> tuple[str, ...]:
        """The plain names in a build context's `.dockerignore`, such as `node_modules`, which need no copy."""
        text = self._call.output_of("sh", "-c", 'cat -- "$1/.dockerignore" 2>/dev/null; :', "sh", folder)
        names = [line.strip().strip("/") for line in text.splitlines()]
        if any(name.startswith("!") for name in names):
            return ()
        return tuple(name for name in names if re.fullmatch(r"(?!Dockerfile|\.dockerignore)\.?\w[\w.-]*", name))

    def _copy_folder(self, path: str, there: str, leaving_out: tuple[str, ...]) -> None:
        links = {}
        os.makedirs(there, exist_ok=True)
        packing = ("tar", "-cf", "-", *(f"--exclude=./{name}" for name in leaving_out), "-C", path, ".")
        try:
            with self._call.inside(*packing) as source, tarfile.open(fileobj=source, mode="r|") as archive:
                for member in archive:
                    target = os.path.normpath(f"{there}/{member.name}")
                    if leaves_folder(member.name) or not is_within(os.path.realpath(target), self._host.folder):
                        raise tarfile.TarError(f"{member.name} leads out of it")
                    if member.issym():
                        links[target] = member.linkname
                    elif member.isdir():
                        os.makedirs(target, exist_ok=True)
                    elif member.islnk() and not leaves_folder(member.linkname):
                        shutil.copy2(f"{there}/{member.linkname}", target)
                        self._count(self._note(target))
                    elif member.isreg() and (content := archive.extractfile(member)):
                        self._count(member.size)
                        with open(target, "wb") as copy:
                            shutil.copyfileobj(content, copy)
                        os.chmod(target, member.mode & 0o755 | 0o600)
                        os.utime(target, (member.mtime, member.mtime))
                        self._note(target)
        except tarfile.TarError as error:
            raise HermaError(f"{path} could not be copied out of the sandbox: {error}.") from None
        # Links come last, so that nothing is written through one. Only those that lead to a copy are made.
        for target, leads_to in links.items():
            real = os.path.realpath(os.path.join(os.path.dirname(target), leads_to))
            is_plain = os.path.realpath(target) == target and not os.path.lexists(target)
            if is_plain and is_within(real, there) and os.path.exists(real):
                os.symlink(leads_to, target)
                self._note(target)

    def _count(self, size: int) -> None:
        self._bytes += size
        if self._bytes > _MAX_BYTES:
            raise HermaError(f"A host tool cannot be given more than {_MAX_BYTES >> 30} GB of files.")

    def _note(self, path: str) -> int:
        status = os.lstat(path)
        self._copies[path] = (status.st_size, status.st_mtime_ns)
        return status.st_size

    def hand_back(self) -> None:
        """Puts what the tool made or changed where the command expects it."""
        for folder, original in self._folders.items():
            made = [
                path
                for parent, folders, names in os.walk(folder)
                for path in (f"{parent}/{name}" for name in (*names, *folders))
                if os.path.islink(path) or not os.path.isdir(path)
                if self._copies.get(path) != ((status := os.lstat(path)).st_size, status.st_mtime_ns)
            ]
            if made:
                unpacking = ("sh", "-c", 'mkdir -p "$1" && tar -xof - -C "$1"; e=$?; cat >/dev/null; exit $e')
                with (
                    self._call.inside(*unpacking, "sh", original) as sink,
                    tarfile.open(fileobj=sink, mode="w|") as archive,
                ):
                    for path in made:
                        archive.add(path, os.path.relpath(path, folder))
