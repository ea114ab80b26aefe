"""Protects what a mount cannot: files that do not exist yet, and git's settings, which ordinary work must change.

It walks everything that the host would execute, in the order that git would find it, and undoes each forbidden change
before it follows that change anywhere. Nothing is deleted: what it takes out is set aside in Herma's home.
"""

import os
import stat
from collections.abc import Callable, Iterator

from herma.backends.sandbox import gitconfig
from herma.backends.sandbox.baseline import REPOSITORY, Baseline
from herma.backends.sandbox.disk_view import DiskView, Entry, content_of, is_folder_entry
from herma.backends.sandbox.nested import RepositorySearch
from herma.backends.sandbox.plan import Plan
from herma.backends.sandbox.repairs import restore, unlock
from herma.backends.sandbox.repositories import pointer_target
from herma.config.home import expand_home
from herma.policy.places import HOME_STARTUP, HOST_EXECUTED, is_within, is_within_any

_MAX_LINKS = 40
_GIT_SETTINGS = ("config", "config.worktree")
_GIT_TREES = tuple(
    name[5:] for name in HOST_EXECUTED if name.startswith(".git/") and name[5:] not in (*_GIT_SETTINGS, "commondir")
)


class ProtectedFiles:
    def __init__(self, plan: Plan, user_home: str, set_aside: str, baseline: Baseline) -> None:
        self.baseline = baseline
        self.fixed: list[str] = []
        """The protected paths that exist and that no command may change at all, for mounting read-only."""
        self.plan = plan
        self.user_home = user_home
        self.set_aside = set_aside
        writable = [path for path in plan.protected if plan.is_writable(path)]
        startup = {f"{user_home}/{name}" for name in HOME_STARTUP}.intersection(writable)
        in_projects = tuple(f"/{name}" for name in HOST_EXECUTED if not name.startswith(".git/"))
        self._named = [path for path in writable if path in startup or path.endswith(in_projects)]
        self._named += plan.extensions
        self.busy_folders = {
            path
            for path in startup
            if os.path.isdir(path) and os.path.realpath(path) == path and not is_within_any(path, plan.projects)
        }
        """Of the user's own programs, which keep writing there. The mechanism alone protects these."""
        self._lent = [path for path, area in plan.areas.items() if area.why == "sandbox.write_paths"]
        self.disk = DiskView()
        self._look, self._exists = self.disk.look, self.disk.exists
        self._search = RepositorySearch()
        self._checked: set[str] | None = None
        self._gone: set[str] = set()
        self._settings: dict[bytes, list[gitconfig.Setting]] = {}
        self._below: dict[str, list[str]] = {}
        self._spared: Callable[[str], bool] = lambda path: True
        self._is_interim = self._is_at_rest = False
        self._seen: dict[str, Entry] = {}
        self._walked: set[tuple[str, str]] = set()
        self._notices: list[str] = []
        self.undone: dict[str, str] = {}
        """Where each version that was taken out now is."""

    def search(self) -> set[str]:
        """Adds every repository in the workspace to those that are checked. Returns the new ones."""
        before = self.baseline.nested or set()
        self.baseline.nested = self._search.below(self.plan.projects[0]) if self.plan.projects else set()
        self._is_at_rest &= self.baseline.nested == self._checked
        return self.baseline.nested - before

    def visit(self, repository: str) -> None:
        self.baseline.visited.add(repository)
        self._is_at_rest = False

    def accept(self) -> None:
        """Takes things as they are. For when no command can have changed them."""
        self.enforce(spared=lambda path: True)

    def enforce(self, spared: Callable[[str], bool] = lambda path: False, is_interim: bool = False) -> list[str]:
        """Undoes what is forbidden, except at `spared` paths, and says what that was.

        An interim check may find a command half way through deleting a repository, and lets it finish.
        """
        baseline = self.baseline
        if self._is_at_rest and baseline.entries is self._seen and self.disk.is_unchanged():
            return []
        if (self._gone and baseline.nested is not None) or not all(map(os.path.isdir, baseline.nested or ())):
            self.search()  # One that was moved keeps the user's hooks only if it is found again at once.
        self.disk.start_over()
        self._spared, self._seen, self._walked, self._notices, self.fixed = spared, {}, set(), [], []
        self._is_interim, self._is_at_rest, self._below = is_interim, True, {}
        for path in baseline.entries:
            self._below.setdefault(path.rpartition("/")[0], []).append(path)
        self.fixed += filter(self._is_exposed, self.busy_folders)
        for path in self._named:
            if not is_within_any(path, tuple(self.busy_folders)):
                self._tree(path)
        for project in self.plan.projects:
            self._work_tree(project, outermost=True)
        others = {*self._one_folder_down(), *self._lent, *baseline.visited, *(baseline.nested or ())}
        # A worktree's or a submodule's `.git` file is believed only once the repository that it names is known.
        for top in sorted(others, key=lambda top: (not os.path.isdir(f"{top}/.git"), top)):
            self._work_tree(top)
        # A repository that moved during this check is found by the next, so it is kept in mind for that long.
        missed = baseline.entries.keys() - self._seen.keys() - self._gone if is_interim else ()
        self._gone = {key for key in missed if key.startswith(REPOSITORY)}
        if self._gone:
            self._seen, self._is_at_rest = baseline.of_repositories(self._gone) | self._seen, False
        baseline.entries, self._checked = self._seen, baseline.nested
        return self._notices

    def _one_folder_down(self) -> Iterator[str]:
        """Editors open these by themselves, so they do not wait for a search."""
        for project in self.plan.projects[:1]:
            for name, is_folder in self._listing(project).items():
                folder = f"{project}/{name}"
                if is_folder and name != ".git" and (self._exists(f"{folder}/.git") or self._exists(f"{folder}/HEAD")):
                    yield folder

    def covers(self, work_tree: str) -> bool:
        return ("tree of", work_tree) in self._walked

    def _real(self, path: str) -> str:
        return self.disk.ask(os.path.realpath, path)

    def _is_guarded(self, path: str) -> bool:
        return not self._spared(path) and self._is_exposed(path)

    def _is_exposed(self, path: str) -> bool:
        return self.plan.can_hold_changes(path) and not self.plan.is_released(path)

    def _first_time(self, role: str, path: str) -> bool:
        known = len(self._walked)
        self._walked.add((role, path))
        return len(self._walked) > known

    def _resolve(self, path: str) -> str | None:
        """Like `realpath`, but each link on the way is itself protected. None if the path leads nowhere."""
        start = next((top for top in self.plan.projects if is_within(path, top)), "")
        done, rest, hops = start, path[len(start) :].split("/")[::-1], 0
        while rest:
            if (name := rest.pop()) == "..":
                done = done.rpartition("/")[0]
            elif name not in ("", "."):
                step = f"{done}/{name}"
                if not (
                    (self._exists(step) and os.path.islink(step))
                    or self.baseline.entries.get(step, (0,))[0] == stat.S_IFLNK
                ):
                    done = step
                elif (entry := self._keep(step)) and entry[0] == stat.S_IFLNK:
                    if (hops := hops + 1) > _MAX_LINKS:
                        return None
                    target = os.fsdecode(entry[1])
                    done = "" if target.startswith("/") else done
                    rest += target.split("/")[::-1]
                else:
                    done = step
        return done or "/"

    def _keep(self, path: str) -> Entry | None:
        """What is at `path` once it is as it was. An empty folder may come or go."""
        entry, before = self._look(path), self.baseline.entries.get(path)
        if entry == before or (is_folder_entry(entry) and not before) or not self._is_guarded(path):
            return self._record(path, entry)
        if not entry and self._held_nothing(path):
            return None
        if self._is_interim and not entry and "/hooks/" in f"{path}/":
            self._is_at_rest = False
            return self._record(path, before)
        return self._record(path, self._undo(path, before, "the host would have run or obeyed it"))

    def _held_nothing(self, path: str) -> bool:
        if not is_folder_entry(self.baseline.entries[path]):
            return not self._is_guarded(path)
        return all(map(self._held_nothing, self._below.get(path, ())))

    def _record(self, path: str, entry: Entry | None) -> Entry | None:
        if entry:
            self._seen[path] = entry
        return entry

    def _tree(self, named: str, mount: bool = True) -> None:
        path = self._resolve(named)
        if not path or not (self._exists(path) or path in self.baseline.entries):
            return
        if not self._is_exposed(path) or path in self.plan.projects or not self._first_time("tree", path):
            return
        pending = [(path, mount)]
        while pending:
            current, is_to_mount = pending.pop()
            if not (entry := self._keep(current)):
                continue
            if entry[0] == stat.S_IFLNK:
                self._tree(current, mount)
                continue
            # A folder in which a file has been opened is mounted entry by entry.
            if is_to_mount and not any(is_within(opened, current) for opened in self.plan.granted):
                self.fixed += [current] * self._is_exposed(current)
                is_to_mount = False
            if is_folder_entry(entry):
                found = {f"{current}/{name}" for name in self._listing(current) if not name.endswith(".sample")}
                pending += ((inner, is_to_mount) for inner in found.union(self._below.get(current, ())))

    def _listing(self, folder: str) -> dict[str, bool]:
        # A folder that cannot be listed can still hold a hook that git finds by name.
        if not os.access(folder, os.R_OK) and os.path.isdir(folder) and self._is_guarded(folder):
            unlock(folder)
        return self.disk.listing(folder)

    def _work_tree(self, top: str, outermost: bool = False) -> None:
        if not self._first_time("tree of", top):
            return
        # Git takes any folder that looks like a repository for one.
        if self._exists(f"{top}/HEAD") and (
            self._exists(f"{top}/commondir") or (self._exists(f"{top}/objects") and self._exists(f"{top}/refs"))
        ):
            self._git_folder(top, top, mount=False)
        pointer = f"{top}/.git"
        entry = self._look(pointer)
        if entry and not is_folder_entry(entry):
            entry = self._pointer(pointer, entry)
            if entry and outermost and stat.S_ISREG(entry[0]) and self._is_exposed(pointer):
                self.fixed.append(pointer)
        if entry:
            named = pointer_target(pointer, content_of(entry)) if content_of(entry) else pointer
            if folder := self._resolve(named):
                self._git_folder(folder, top, mount=outermost)

    def _pointer(self, path: str, entry: Entry) -> Entry | None:
        """A `.git` or `commondir` file may only appear as `git worktree` and `git submodule` write it."""
        before = self.baseline.entries.get(path)
        if entry == before or not self._is_guarded(path):
            return self._record(path, entry)
        if stat.S_ISREG(entry[0]) and entry[1] == b"":
            # It may be half written. If what follows is undone, an empty file in its place would stop git.
            self._record(path, before)
            return entry
        if not self._is_usual(path, entry):
            return self._record(path, self._undo(path, before, "it would have sent git to another folder"))
        return self._record(path, entry)

    def _is_usual(self, pointer: str, entry: Entry) -> bool:
        if not stat.S_ISREG(entry[0]) or isinstance(entry[1], str):
            return False
        target = os.path.normpath(pointer_target(pointer, entry[1]))
        if pointer.endswith("/commondir"):
            return os.path.dirname(os.path.dirname(pointer)) == f"{target}/worktrees"
        owner, is_linked, _ = target.partition("/.git/")
        is_searched = self.baseline.nested is not None and is_within_any(owner, self.plan.projects)
        if is_linked and is_searched and self._real(owner) == owner:
            self._work_tree(owner)  # It may be so new that no search has found it yet.
        owners = [path for role, path in self._walked if role == "git"]
        inside = [f"{owner}/{name}" for owner in owners for name in ("worktrees", "modules")]
        return is_within_any(target, tuple(inside)) and os.path.realpath(pointer_target(pointer, entry[1])) == target

    def _git_folder(self, folder: str, top: str, mount: bool) -> None:
        """`top` is its work tree, where that is known."""
        if not self.plan.can_hold_changes(folder) or not is_folder_entry(self._look(folder)):
            return
        if first_time := self._first_time("git", folder):
            self._follow_move(folder)
        for name in _GIT_SETTINGS:
            self._obey(f"{folder}/{name}", folder, top, mount)
        if first_time:
            for name in _GIT_TREES:
                self._tree(f"{folder}/{name}", mount)
            entry = self._look(pointer := f"{folder}/commondir")
            entry = entry and self._pointer(pointer, entry)
            if entry and (common := self._resolve(pointer_target(pointer, content_of(entry)))):
                self._git_folder(common, "", mount)
                self._obey(f"{common}/config", folder, top, mount)
            for name in ("worktrees", "modules"):
                if inner := self._exists(f"{folder}/{name}") and self._resolve(f"{folder}/{name}"):
                    self._git_folders_in(inner)
        if top and (linked := self.disk.gitlinks(folder)):
            for name in (name for first in linked.keys() & self._listing(top).keys() for name in linked[first]):
                if self._exists(f"{top}/{name}/.git") and self._real(f"{top}/{name}") == f"{top}/{name}":
                    self._submodule(f"{top}/{name}")

    def _follow_move(self, folder: str) -> None:
        try:
            mark = f"{REPOSITORY}{os.stat(folder).st_ino}"
        except OSError:
            return
        old = os.fsdecode(self.baseline.entries.get(mark, (0, ""))[1])
        if old and old != folder and not self._exists(old):
            self.baseline.follow_move(old, folder)
        self._record(mark, (stat.S_IFDIR, folder))

    def _submodule(self, top: str) -> None:
        """A deep repository is trusted as first found. That ends if `git status` in the project starts to enter it."""
        mark = f"submodule:{top}"
        if mark not in self.baseline.entries and top in self.baseline.visited and self._is_guarded(top):
            self.baseline.entries = {
                path: entry for path, entry in self.baseline.entries.items() if not is_within(path, top)
            }
        self._record(mark, (stat.S_IFDIR, b""))
        self._work_tree(top)

    def _git_folders_in(self, parent: str) -> None:
        pending = [parent]
        while pending:
            for name, is_folder in self._listing(above := pending.pop()).items():
                if not self.disk.ask(os.path.isdir, f"{above}/{name}") or not (
                    folder := self._resolve(f"{above}/{name}")
                ):
                    continue
                if not self._exists(f"{folder}/HEAD"):
                    pending += [folder] if is_folder else []
                    continue
                self._git_folder(folder, "", mount=False)
                if backlink := content_of(self._look(f"{folder}/gitdir")):
                    top = os.path.dirname(self._real(pointer_target(f"{folder}/gitdir", backlink)))
                    if self.plan.can_hold_changes(top):
                        self._work_tree(top)

    def _obey(self, named: str, folder: str, top: str, mount: bool) -> None:
        """Cleans one file of settings, then protects whatever the remaining ones lead to."""
        if not (self._exists(named) or named in self.baseline.entries):
            return
        if not self._first_time(f"settings of {top}", named) or not (path := self._resolve(named)):
            return
        # A file that has gone may be back in a moment, and the user's own settings in it are still theirs then.
        if not (entry := self._look(path) or (self.baseline.entries.get(path) if self._is_guarded(path) else None)):
            return
        if entry != self.baseline.entries.get(path) and self._is_guarded(path):
            entry = self._clean(path, entry, folder)
        text = content_of(self._record(path, entry))
        if text not in self._settings:
            if len(self._settings) > 256:
                self._settings.clear()
            self._settings[text] = [
                setting for setting in gitconfig.settings_in(text) if gitconfig.names_a_path(setting)
            ]
        for setting in self._settings[text]:
            value = expand_home(setting.value or "", self.user_home)
            if setting.name == "path":
                self._obey(os.path.join(os.path.dirname(path), value), folder, top, mount)
            elif setting.key == "core.hookspath":
                self._tree(os.path.join(top or folder, value), mount)
            elif top:
                # Pushing to a repository on this machine runs that repository's hooks.
                remote = os.path.join(top, value.removeprefix("file://"))
                for candidate in (remote, f"{remote}.git"):
                    if self.disk.ask(os.path.isdir, candidate) and self.plan.can_hold_changes(
                        real := self._real(candidate)
                    ):
                        self._work_tree(real)

    def _clean(self, path: str, entry: Entry, folder: str) -> Entry | None:
        before = self.baseline.entries.get(path)
        is_text = stat.S_ISREG(entry[0]) and isinstance(entry[1], bytes)
        cleaned = gitconfig.cleaned(content_of(entry), content_of(before), lambda new: self._is_harmless(new, folder))
        if not (is_text and cleaned):
            return self._undo(path, before, "it could not be read as git's settings")
        text, keys = cleaned
        if not keys:
            return entry
        why = (
            f"{', '.join(keys[:5])} might make git run a program on the host; other settings were kept. "
            "`git config`, as a command of its own, asks a person"
        )
        return self._undo(path, (entry[0], text), why)

    def _is_harmless(self, setting: gitconfig.Setting, folder: str) -> bool:
        if setting.key == "core.worktree":
            tree = os.path.realpath(os.path.join(folder, setting.value or ""))
            # A checkout there by the host's git must not be able to write anything protected.
            overlaps = any(
                is_within(path, tree) or is_within(tree, path) for path in (*self.plan.protected, *self.fixed)
            )
            return (
                "/modules/" in folder
                and is_within_any(tree, self.plan.projects)
                and "/.git/" not in f"{tree}/"
                and not overlaps
            )
        return gitconfig.is_inert(setting)

    def _undo(self, path: str, wanted: Entry | None, why: str) -> Entry | None:
        """Returns what belongs at `path`, and not what is there now: a command may have written it again already."""
        self._is_at_rest = False
        wanted = wanted if wanted and isinstance(wanted[1], bytes) else None
        try:
            kept = restore(path, (wanted[0], os.fsencode(wanted[1])) if wanted else None, self.set_aside)
            self.undone[path] = kept
            self._notices.append(f"A change to {path} was undone: {why}." + f" It is kept in {kept}." * bool(kept))
        except OSError as error:
            self._notices.append(f"A change to {path} could NOT be undone ({error.strerror}): {why}. Inspect it.")
        return wanted
