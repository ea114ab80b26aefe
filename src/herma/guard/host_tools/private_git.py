"""A git folder of the host's own, with the user's global settings and nothing that a command has written but data."""

import contextlib
import os
import re
import shutil
import stat

from herma.backends.inside import files
from herma.backends.sandbox.gitconfig import Setting
from herma.guard.host_tools.host import Host
from herma.model import HermaError

OBJECT_ID = r"[0-9a-f]{40}(?:[0-9a-f]{24})?"
_OBJECT_FILES = {"pack": r"[\w.-]+\.(?:pack|idx)"} | {f"{n:02x}": r"[0-9a-f]{38,62}" for n in range(256)}
_FIXED = (("core.hooksPath", os.devnull), ("core.fsmonitor", "false"), ("gc.auto", "0"), ("maintenance.auto", "false"))


class PrivateGit:
    def __init__(self, host: Host) -> None:
        self._host = host
        self.folder = f"{host.folder}/git"
        for name in ("objects", "refs"):
            os.makedirs(f"{self.folder}/{name}")
        self.write("HEAD", "ref: refs/heads/main\n")
        host.environ["GIT_ALLOW_PROTOCOL"] = "https:http:ssh"
        conditional = self._users_settings()
        host.environ["GIT_DIR"] = self.folder
        usual = self._users_settings()
        self.configure([("core.bare", "true"), *(each for each in conditional if each not in usual), *_FIXED])

    def _users_settings(self) -> list[tuple[str, str]]:
        """Before GIT_DIR is set, as they are in the workspace, where `includeIf` may pick another identity."""
        host = self._host
        where = host.cwd if "GIT_DIR" in host.environ else host.session.config.workspace
        listing = ("git", "-C", where, "config", "--global", "--includes", "--show-origin", "--list", "-z")
        fields = host.ask(*listing, quietly=True)[1].split("\0")[:-1]
        for origin in {field.removeprefix("file:") for field in fields[::2]}:
            if host.plan.is_exposed(origin):
                raise HermaError(f"Git was not run on the host: commands can write its settings in {origin}.")
        pairs = (field.partition("\n") for field in fields[1::2])
        return [(key, value if given else "true") for key, given, value in pairs if not key.startswith("include")]

    def write(self, name: str, text: str) -> None:
        with open(f"{self.folder}/{name}", "wb") as file:
            file.write(os.fsencode(text))

    def configure(self, settings: list[tuple[str, str]]) -> None:
        with open(f"{self.folder}/config", "ab") as file:
            for key, value in settings:
                section, *middle, name = key.split(".")
                file.write(Setting(section, ".".join(middle) if middle else None, name, value).render())

    def take_objects(self) -> None:
        """Links or copies the repository's objects. Alternates and links, which could lead to a hidden one, stay."""
        call = self._host.call
        where = ("git", "rev-parse", "--show-object-format", "--git-path", "objects")
        hashing, _, named = call.output_of(*where).partition("\n")
        if hashing == "sha256":
            self.configure([("core.repositoryFormatVersion", "1"), ("extensions.objectFormat", hashing)])
        objects = os.path.normpath(os.path.join("/", call.cwd, named))
        for name, pattern in _OBJECT_FILES.items():
            if seen := self._host.plan.host_path(f"{objects}/{name}"):
                with contextlib.suppress(FileNotFoundError):
                    self._take_folder(seen, f"{self.folder}/objects/{name}", pattern)
        shallow = call.output_of("sh", "-c", 'cat "$(git rev-parse --git-path shallow)" 2>/dev/null; :')
        if shallow:
            self.write("shallow", "".join(f"{each}\n" for each in re.findall(OBJECT_ID, shallow)))

    def _take_folder(self, source: str, target: str, pattern: str) -> None:
        parent, name = files.open_parent(source)
        try:
            folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
        finally:
            os.close(parent)
        try:
            os.mkdir(target)
            for name in os.listdir(folder):
                # One that a command is repacking just now may have gone.
                with contextlib.suppress(FileNotFoundError):
                    if re.fullmatch(pattern, name):
                        _take_file(folder, name, f"{target}/{name}")
        finally:
            os.close(folder)


def _take_file(folder: int, name: str, target: str) -> None:
    try:
        os.link(name, target, src_dir_fd=folder, follow_symlinks=False)
    except OSError:
        with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb") as source:
            if stat.S_ISREG(os.fstat(source.fileno()).st_mode):
                with open(target, "wb") as copy:
                    shutil.copyfileobj(source, copy)
    else:
        if not stat.S_ISREG(os.lstat(target).st_mode):
            os.unlink(target)
