"""The file system as a command will find it: the disk, plus what the command's earlier parts do to it."""

from collections.abc import Callable, Iterator
from itertools import dropwhile

from msgspec.structs import astuple, replace

from herma.policy.facts import Facts, Kind
from herma.policy.places import lineage
from herma.shell.command import Source
from herma.shell.limits import MAX_ALTERNATIVES, MAX_TEXT, PastLimit
from herma.shell.marks import DEEP, UNKNOWN, derived_from, is_foreign, is_literal, is_pattern, replace_unknown
from herma.shell.patterns import matcher, matches

MAX_ENTRIES = 300_000
"""Directory entries that one decision may look at."""
_MAX_LINKS = 40
_MOST_VERSIONS = 4
_MAX_PATH = 8192
# These links lead somewhere else for the command than they do for Herma.
_PER_PROCESS = ("/proc/", "/dev/std", "/dev/fd")


Change = Callable[[str], str | None]
"""From a file's text to its new text. None or `UNKNOWN` when that cannot be worked out."""
Enters = Callable[[str], bool]
"""Whether a walk goes into a folder."""


def _always(folder: str) -> bool:
    return True


class Tree:
    def __init__(self, facts: Facts, real_folder: str) -> None:
        self.facts = facts
        self.written: dict[str, list[Source]] = {}
        self.folders: set[str] = set()
        self.links: dict[str, str] = {}
        self.moved: dict[str, str] = {}
        """Where things are moved to, and where from."""
        self.copied: dict[str, str] = {}
        self.unsure: set[str] = set()
        """Paths that may be missing: they are removed, or making them may fail."""
        self.clones: set[str] = set()
        """New folders that hold nothing but a repository's copy."""
        self.unpacked: dict[str, str] = {}
        """Folders into which a downloaded or decoded archive is unpacked, with the mark of its origin."""
        self.has_foreign_files = False
        """Something downloaded or decoded has been written or unpacked."""
        self._written_by_scripts: set[str] = set()
        self._edits: list[tuple[str, Change, bool]] = []
        self._edited: dict[tuple[str, ...], tuple[int, list[Source]]] = {}
        """What files on disk hold after so many of the edits."""
        self._real_folder = real_folder
        self._entries_seen = 0

    def resolve(self, path: str, *, follow: bool = True, here: bool = True) -> str:
        """Normalises an absolute path. Links are followed up to the first wildcard, and only `here` on this machine."""
        if len(path) > _MAX_PATH:
            return path[:_MAX_PATH]
        resolved = self._real_folder if here and path.startswith(self._real_folder + "/") else ""
        waiting = path[len(resolved) :].split("/")[::-1]
        links = 0
        while waiting:
            name = waiting.pop()
            if name == "..":
                resolved = resolved[: resolved.rfind("/")]
            elif name and name != ".":
                parent, resolved = resolved, f"{resolved}/{name}"
                if here and (waiting or follow) and links < _MAX_LINKS and (target := self._link_target(resolved)):
                    links += 1
                    if not target.startswith("/") and not is_literal(target[0]) and not is_pattern(target[0]):
                        return UNKNOWN
                    resolved = "" if target.startswith("/") else parent
                    waiting += target.split("/")[::-1]
        return resolved or "/"

    def _link_target(self, path: str) -> str | None:
        if path in self.links:
            return self.links[path]
        if path.startswith(_PER_PROCESS):
            is_process = path.startswith("/proc/") and path.count("/") == 3
            return {"root": "/", "cwd": UNKNOWN}.get(path.rpartition("/")[2]) if is_process else None
        return self.facts.link_target(path) if is_literal(path) else None

    def kind(self, path: str) -> Kind | None:
        if path in self.links:
            return Kind.LINK
        if path in self.folders:
            return Kind.FOLDER
        if not is_literal(path):
            return None
        return (
            self.facts.kind(path) or self.facts.kind(self.origin(path)) or (Kind.FILE if path in self.written else None)
        )

    def origin(self, path: str) -> str:
        """Where the content at a path is now, if the command copies or moves it there."""
        for ancestor in lineage(path) if self.copied else ():
            if ancestor in self.copied:
                return self.copied[ancestor] + path[len(ancestor) :]
        return path

    def is_surely_folder(self, path: str) -> bool:
        return self.kind(path) is Kind.FOLDER and self.unsure.isdisjoint(lineage(path))

    def is_in_clone(self, path: str) -> bool:
        return bool(self.clones) and not self.clones.isdisjoint(lineage(path))

    def make_folder(self, path: str, *, with_parents: bool) -> None:
        self.unsure.discard(path)
        self.clones.discard(path)
        above = path
        while above.startswith("/") and above != "/" and self.kind(above) is None:
            self.folders.add(above)
            above = above[: above.rfind("/")]
        if self.kind(above or "/") is not Kind.FOLDER or not (with_parents or above in (path, path.rpartition("/")[0])):
            self.unsure.add(path)

    def sources(self, path: str) -> list[Source]:
        held = self._held(path)
        return [replace(source, on_disk=True) for source in held] if path in self._written_by_scripts else held

    def _held(self, path: str) -> list[Source]:
        if path in self.written:
            return self.written[path]
        names = [each for each in dict.fromkeys((path, self.origin(path))) if is_literal(each)]
        done, sources = self._edited.get(tuple(names)) or (0, self._on_disk(names))
        pending = self._edits[done:] if sources else []
        self._count(len(pending))
        for pattern, change, certain in pending:
            if any(_is_meant(pattern, name) for name in names):
                sources = _changed(sources, change, certain and names == [pattern])
        self._edited[tuple(names)] = len(self._edits), sources
        return sources

    def _on_disk(self, paths: list[str]) -> list[Source]:
        texts = (self.facts.text(path, MAX_TEXT + 1) for path in paths)
        return [Source(_showing_cut(text), on_disk=True) for text in texts if text is not None]

    def write(self, path: str, text: str, *, append: bool, certain: bool, by_script: bool = False) -> None:
        """What a script on disk writes is read as leniently as that script."""
        before = self._held(path) if append or not certain else []
        if append:
            # What was on disk stays a source of its own, so that it is still read leniently.
            after = [replace(old, text=old.text + text) for old in before if not old.on_disk]
            after = (after or [Source(text, on_disk=False)]) + [old for old in before if old.on_disk]
        else:
            after = [Source(text, on_disk=False), *(old for old in before if old.text != text)]
        self.has_foreign_files |= is_foreign(text)
        if not by_script:
            self._written_by_scripts.discard(path)
        elif path not in self.written:
            self._written_by_scripts.add(path)
        self.written[path] = _bounded(after)

    def edit(self, pattern: str, change: Change, *, certain: bool) -> None:
        """Changes the files that a path or pattern names. Those on disk are not read until something needs them."""
        for path in self.written_at(pattern):
            self.written[path] = _changed(self.written[path], change, certain and path == pattern)
        self._edits.append((pattern, change, certain))

    def written_at(self, pattern: str) -> list[str]:
        if is_literal(pattern):
            return [pattern] if pattern in self.written else []
        self._count(len(self.written))
        return [path for path in self.written if _is_meant(pattern, path)]

    def copy(self, origin: str, path: str, *, certain: bool) -> None:
        """Gives `path` whatever `origin` now holds."""
        self.written[path] = _bounded(self.sources(origin) + ([] if certain else self.sources(path)))
        self._written_by_scripts.discard(path)

    def entries(self, folder: str) -> list[tuple[str, Kind]]:
        entries = self.facts.entries(folder or "/")
        self._count(len(entries) + 1)
        return entries

    def _count(self, entries: int) -> None:
        self._entries_seen += entries
        if self._entries_seen > MAX_ENTRIES:
            raise PastLimit(f"judging it would mean looking at more than {MAX_ENTRIES:,} files")

    def walk(self, folder: str, enters: Enters = _always) -> Iterator[tuple[str, list[tuple[str, Kind]]]]:
        """A folder and each one below it, nearest first, with its entries. Links are not followed."""
        folders = [folder]
        for current in folders:
            entries = self.entries(current)
            yield current, entries
            folders += filter(enters, [f"{current}/{name}" for name, kind in entries if kind is Kind.FOLDER])

    def expand(self, pattern: str, enters: Enters = _always) -> Iterator[str]:
        """The paths on disk that a resolved pattern matches. They may hold links."""
        names = pattern.split("/")[1:]
        fixed = next((at for at, name in enumerate(names) if not is_literal(name)), len(names))
        return self._expand("".join(f"/{name}" for name in names[:fixed]), names[fixed:], False, enters)

    def _expand(self, folder: str, names: list[str], hidden: bool, enters: Enters) -> Iterator[str]:
        if not names:
            yield folder
            return
        is_deep = names[0] == DEEP
        name, *rest = list(dropwhile(DEEP.__eq__, names)) or [""]
        hidden |= is_deep
        is_match, sees_hidden = matcher(name), hidden or name[0] == "."
        for current, entries in self.walk(folder, enters) if is_deep else [(folder, self.entries(folder))]:
            if not name:
                yield current
            for each, kind in entries:
                if not is_match(each) or (each[0] == "." and not sees_hidden):
                    continue
                path = f"{current}/{each}"
                if not rest:
                    yield path
                elif kind is Kind.LINK or path in self.links:
                    yield from self._expand(self.resolve(path), rest, hidden, enters)
                elif kind is Kind.FOLDER:
                    yield from self._expand(path, rest, hidden, enters)


def _showing_cut(text: str) -> str:
    """A file is cut off by bytes, and its text must then be past the limit in characters too."""
    return text if text.isascii() or len(text.encode()) <= MAX_TEXT else text.ljust(MAX_TEXT + 1)


def _is_meant(pattern: str, path: str) -> bool:
    return pattern == path or (not is_literal(pattern) and reaches(pattern, path, exactly=True))


def _changed(sources: list[Source], change: Change, certain: bool) -> list[Source]:
    # Each edit that may not happen doubles the versions. Past a few, only the newest is edited further.
    changed = len(sources) if certain or len(sources) <= _MOST_VERSIONS else 1
    after = []
    for source in sources[:changed]:
        text = change(source.text) if replace_unknown(source.text, "") or not source.text else None
        if text is None or text == UNKNOWN:
            after += [source, Source(derived_from(source.text), on_disk=False)]
        else:
            after += [replace(source, text=text)] + [source] * (not certain)
    return _bounded(after + sources[changed:])


def _bounded(sources: list[Source]) -> list[Source]:
    distinct = list({astuple(source): source for source in sources}.values())
    if len(distinct) > MAX_ALTERNATIVES or any(len(source.text) > MAX_TEXT + 1 for source in distinct):
        return [Source(derived_from(*(source.text for source in distinct)), on_disk=False)]
    return distinct


def fixed_part(pattern: str) -> str:
    """The folder above the first component that is not plain text."""
    names = pattern.split("/")
    return "/".join(names[: next((at for at, name in enumerate(names) if not is_literal(name)), len(names))]) or "/"


def reaches(pattern: str, path: str, *, exactly: bool = False) -> bool:
    """Whether a pattern may match the path or, unless `exactly`, something below or above it."""
    wanted, names = pattern.rstrip("/").split("/"), path.split("/")
    for at, (name, each) in enumerate(zip(names, wanted, strict=False)):
        if each == DEEP:
            last = names[-1:] if exactly else names[at:]
            return any(matches(below, wanted[-1]) for below in last)
        if not matches(name, each) or (name[:1] == "." and each[:1] != "."):
            return False
    return not exactly or len(wanted) == len(names)
