"""The skills that one user can load, and the record of those that were accepted."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from functools import partial

import msgspec
from msgspec import Struct

from herma.config.cache import cached
from herma.guard.owner import own_folder
from herma.guard.session import Session
from herma.guard.skills.bundle import Bundle, is_manifest
from herma.guard.skills.header import MANIFEST, Header
from herma.model import HermaError
from herma.policy.places import is_within
from herma.store.records import Records

PROJECT_FOLDERS = (".herma/skills", ".agents/skills", ".claude/skills")
_BUILTIN = os.path.join(os.path.dirname(__file__), "builtin")


class Record(Struct, frozen=True):
    sha256: str
    header: Header
    level: str
    """A trust level, or `agent` or `project`."""
    source: str = ""
    variables: tuple[str, ...] = ()
    """Those that a person has agreed to pass to commands."""


class _File(Struct):
    skills: dict[str, Record] = {}
    """By folder, relative to the file's own where it lies below."""


class Skill(Struct, frozen=True):
    name: str
    folder: str
    level: str
    state: str
    """`ready`, `unscanned` (copied in by hand), `untrusted`, `changed` or `broken`. The first two can be loaded."""
    header: Header | None = None
    record: Record | None = None
    problem: str = ""


class Library:
    def __init__(self, session: Session) -> None:
        self._config = session.config
        self._own = own_folder(session)
        self.folder = os.path.join(self._own, "skills")
        """Where this user's skills are written. The operator's are offered to everyone."""

    def skills(self) -> list[Skill]:
        """Of two with one name the earlier counts, so a project cannot take the place of the user's own."""
        found = [self._examined(folder, "builtin", None) for folder in skill_folders(_BUILTIN)]
        for home in dict.fromkeys((self._config.profile_dir, self._own)):
            records = _records(home).read().skills
            folders = skill_folders(os.path.join(home, "skills"))
            found += [self._examined(each, "community", records.get(os.path.relpath(each, home))) for each in folders]
        records = _records(self._config.profile_dir).read().skills
        for place in PROJECT_FOLDERS:
            folders = skill_folders(os.path.join(self._config.workspace, place))
            inside = [each for each in folders if is_within(os.path.realpath(each), self._config.workspace)]
            found += [
                self._examined(each, "project", records.get(each))
                for each in inside
                if not is_within(each, self._config.home)
            ]
        return found

    def find(self, name: str) -> Skill | None:
        return next((skill for skill in self.skills() if skill.name == name.strip().lower()), None)

    def install(self, bundle: Bundle, record: Record, folder: str = "") -> None:
        """Takes the place of what is there, whole or not at all."""
        folder = folder or os.path.join(self.folder, record.header.name)
        records, key = self._place(folder)
        with records.changing() as file, tempfile.TemporaryDirectory(prefix=".skill-", dir=self._own) as scratch:
            bundle.write(f"{scratch}/new")
            os.makedirs(self.folder, 0o700, exist_ok=True)
            if os.path.lexists(folder):
                os.rename(folder, f"{scratch}/old")
            os.rename(f"{scratch}/new", folder)
            file.skills[key] = record

    def accept(self, folder: str, record: Record) -> None:
        records, key = self._place(folder)
        with records.changing() as file:
            file.skills[key] = record

    def remove(self, skill: Skill) -> None:
        """A project's skill only loses its trust."""
        if skill.level == "builtin":
            raise HermaError(f"{skill.name} is built in, and cannot be removed.")
        records, key = self._place(skill.folder)
        with records.changing() as file:
            if skill.level != "project":
                (os.unlink if os.path.islink(skill.folder) else shutil.rmtree)(skill.folder)
            file.skills.pop(key, None)

    def _place(self, folder: str) -> tuple[Records[_File], str]:
        for home in (self._own, self._config.profile_dir):
            if is_within(folder, os.path.join(home, "skills")):
                return _records(home), os.path.relpath(folder, home)
        return _records(self._config.profile_dir), folder

    def _examined(self, folder: str, level: str, record: Record | None) -> Skill:
        name = record.header.name if record else os.path.basename(folder).lower()
        if level == "project" and not record:
            return Skill(name, folder, level, "untrusted")
        try:
            bundle = Bundle.read(folder)
            if record:
                state = "ready" if bundle.sha256 == record.sha256 else "changed"
                return Skill(name, folder, record.level, state, record.header, record)
            # The YAML parser is slow to import, and a session's first request waits for this.
            key, data = f"skill-{name}", bundle.files[MANIFEST].data
            header = msgspec.convert(
                cached(self._config.profile_dir, key, data, partial(_parsed, bundle, name)), Header
            )
        except HermaError as error:
            return Skill(name, folder, level, "broken", problem=str(error))
        return Skill(header.name, folder, level, "ready" if level == "builtin" else "unscanned", header)


def _parsed(bundle: Bundle, name: str) -> object:
    return msgspec.to_builtins(bundle.header(name))


def _records(home: str) -> Records[_File]:
    return Records(os.path.join(home, "skills.json"), _File)


def skill_folders(root: str, depth: int = 3) -> Iterator[str]:
    """Skills may be sorted into folders by topic."""
    for folder in (os.path.join(root, name) for name in _names_in(root) if not name.startswith(".")):
        if holds_a_skill(folder):
            yield folder
        elif depth > 1:
            yield from skill_folders(folder, depth - 1)


def holds_a_skill(folder: str) -> bool:
    return any(map(is_manifest, _names_in(folder)))


def _names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []
