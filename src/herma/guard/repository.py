"""Asks git about a repository without letting the repository run anything.

An agent can write a repository's settings, and `git status` obeys those that name programs. So git is pointed at the
index and the objects from a git folder of our own, which has no settings.

A process costs more than all the rest of a verdict. Where a repository is laid out in the usual way, what its own files
say plainly is read from them; anything else is left to git.
"""

import os
import time
from bisect import bisect_left
from collections.abc import Mapping
from functools import cached_property
from typing import IO, cast

from herma.store.git_files import Index, read_regular

_TIMEOUT = 20
_SEARCHES = 16
"""Questions answered by a search of the whole index, before one listing by git becomes cheaper."""
_SAFE = ("--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null")


class GitFailed(Exception):
    pass


def find_root(path: str) -> str | None:
    while path:
        if os.path.lexists(f"{path}/.git"):
            return path
        path = path.rpartition("/")[0]
    return None


class Repository:
    def __init__(self, root: str, environ: Mapping[str, str], untrusted: str) -> None:
        """No program is taken from the `untrusted` folder, even if PATH names it."""
        self.root = root
        folders = environ.get("PATH", os.defpath).split(":")
        path = ":".join(each for each in folders if each.startswith("/") and not each.startswith(untrusted + "/"))
        kept = {name: environ[name] for name in ("HOME", "XDG_CONFIG_HOME", "SUDO_UID") if name in environ}
        self._environ = kept | {"PATH": path or os.defpath, "GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1"}
        self._searches = 0

    def tracks(self, path: str) -> bool:
        """Whether the index holds this file, or any file in this folder."""
        name = path[len(self.root) + 1 :]
        self._searches += 1
        if self._searches <= _SEARCHES and name.isascii() and self._index.is_searchable:
            return self._index.holds(name)
        for wanted in (name, name + "/"):
            at = bisect_left(self._names, wanted)
            if any(each == name or each.startswith(name + "/") for each in self._names[at : at + 1]):
                return True
        return False

    @cached_property
    def _names(self) -> list[str]:
        return sorted(self._git("ls-files", "-z").split("\0"))

    @cached_property
    def _index(self) -> Index:
        return Index(self.root)

    def tracked(self, path: str) -> list[str]:
        return self._paths(self._git("ls-files", "-z", "--", path))

    def untracked(self, paths: list[str], *options: str) -> list[str]:
        return self._paths(self._git("ls-files", "-z", "--others", *options, "--", *paths))

    def differing(self, commit: str, paths: list[str], *options: str) -> list[str]:
        """The files at or below `paths` in which `commit` differs from HEAD."""
        compare = ("diff-tree", "-r", "-z", "--name-only", *options, "--end-of-options", "HEAD", commit)
        return self._paths(self._git(*compare, "--", *paths))

    def changed(self) -> dict[str, str]:
        """Each tracked file that differs from the last commit, with its object id there."""
        records = iter(self._status("--untracked-files=no", "--no-renames"))
        changed = {}
        for record in records:
            fields = record.split(" ", 10 if record[0] == "u" else 8)
            # A file that is only missing has nothing to lose.
            if fields[1] not in (".D", "D."):
                changed[f"{self.root}/{fields[-1]}"] = fields[6]
        return changed

    def _status(self, *options: str) -> list[str]:
        import tempfile

        if head := self._plain_head():
            index, objects = ".git/index", ".git/objects"
        else:
            where = ("--git-path", "index", "--git-path", "objects", "--verify", "HEAD")
            index, objects, head = self._git("rev-parse", *where).splitlines()
        with tempfile.TemporaryDirectory(prefix="herma-git-") as folder:
            os.mkdir(f"{folder}/refs")
            with open(f"{folder}/HEAD", "w") as file:
                file.write(head + "\n")
            output = self._git(
                *("status", "--porcelain=v2", "-z", "--ignore-submodules=all", *options),
                GIT_DIR=folder,
                GIT_WORK_TREE=self.root,
                GIT_INDEX_FILE=os.path.join(self.root, index),
                GIT_OBJECT_DIRECTORY=os.path.join(self.root, objects),
            )
        return [record for record in output.split("\0") if record]

    def _plain_head(self) -> str:
        """The id of the last commit. Empty unless it stands in HEAD, or in the branch that HEAD names."""
        head = self._read("HEAD").strip()
        if head.startswith(b"ref: refs/heads/"):
            branch = head[5:]
            packed = b" " + branch + b"\n"
            head = self._read(os.fsdecode(branch)).strip()
            if not head and packed in (refs := self._read("packed-refs")):
                head = refs.partition(packed)[0].rpartition(b"\n")[2]
        is_id = len(head) == 40 and not head.strip(b"0123456789abcdef")
        return head.decode() if is_id and not os.path.lexists(f"{self.root}/.git/commondir") else ""

    def _read(self, name: str) -> bytes:
        return read_regular(f"{self.root}/.git/{name}")

    def _paths(self, output: str) -> list[str]:
        return [f"{self.root}/{name}" for name in output.split("\0") if name]

    def _git(self, *args: str, **environ: str) -> str:
        # `subprocess.run` with a time-out sleeps while it waits, for longer than git takes.
        import select
        from subprocess import DEVNULL, PIPE, Popen

        argv, env = ["git", *_SAFE, *args], self._environ | environ
        deadline, chunks = time.monotonic() + _TIMEOUT, []
        try:
            with Popen(argv, cwd=self.root, env=env, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL) as git:
                output, poll = cast("IO[bytes]", git.stdout).fileno(), select.poll()
                poll.register(output, select.POLLIN)
                while poll.poll(max(deadline - time.monotonic(), 0) * 1000):
                    if not (chunk := os.read(output, 1 << 16)):
                        break
                    chunks.append(chunk)
                else:
                    git.kill()
        except OSError as error:
            raise GitFailed from error
        if git.returncode:
            raise GitFailed
        return os.fsdecode(b"".join(chunks))
