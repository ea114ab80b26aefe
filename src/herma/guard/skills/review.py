"""The operator's side: a skill that is scanned, and then installed or trusted exactly as it was scanned."""

import os
import re
from typing import TYPE_CHECKING, Self

from msgspec import Struct
from msgspec.structs import replace

from herma.guard.skills.bundle import Bundle, choose_folder, is_manifest
from herma.guard.skills.header import Header
from herma.guard.skills.library import PROJECT_FOLDERS, Library, Record, Skill, holds_a_skill, skill_folders
from herma.guard.skills.scanning import Sign, scan_skill
from herma.guard.skills.trust import Level, level_of, verdict_for
from herma.model import Action, ActionKind, Decision, HermaError, Verdict

if TYPE_CHECKING:
    from herma.guard.api import Guard


class Candidate(Struct, frozen=True):
    bundle: Bundle
    header: Header
    source: str
    level: Level
    signs: list[Sign]

    @classmethod
    def from_source(cls, guard: "Guard", source: str, folder: str = "", ref: str = "") -> Self:
        """`source` is a folder or a git URL."""
        if re.match(r"(?i)(?:https?|file)://", source):
            from herma.guard.skills.fetching import fetch_skill

            bundle, folder = fetch_skill(guard, source, folder, ref)
            name = os.path.basename(folder or source.rstrip("/").removesuffix(".git"))
        elif not os.path.exists(source):
            raise HermaError(
                f"{source} is neither a folder nor an https:// URL. For SSH, clone it and name the folder."
            )
        elif ref:
            raise HermaError("--ref is for a git URL.")
        else:
            source = _skill_in(source, folder)
            bundle, name = Bundle.read(source), os.path.basename(source)
        return cls(
            bundle, bundle.header(name), guard.redact(source), level_of(source, guard.config), scan_skill(bundle)
        )

    @classmethod
    def from_skill(cls, skill: Skill) -> Self:
        """Once it has changed, a skill is no longer what its source gave."""
        bundle = Bundle.read(skill.folder)
        is_unchanged = skill.level == Level.BUILTIN or (skill.record and skill.record.sha256 == bundle.sha256)
        level = Level(skill.level) if is_unchanged and skill.level in tuple(Level) else Level.COMMUNITY
        header = bundle.header(os.path.basename(skill.folder))
        return cls(bundle, header, skill.record.source if skill.record else "", level, scan_skill(bundle))

    @property
    def verdict(self) -> Verdict:
        return verdict_for(self.signs, self.level)

    def accept(self, guard: "Guard", variables: tuple[str, ...], in_place: Skill | None = None) -> None:
        """Call it once a person has answered whatever the verdict asks."""
        session = guard.gate.session
        action = Action(ActionKind.SKILL, f"{'trust' if in_place else 'install'} {self.header.name}")
        note = f"SHA-256 {self.bundle.sha256}; from {self.source or 'its folder'}; variables: {' '.join(variables)}"
        is_refused = self.verdict is Verdict.DENY
        session.record(action, Decision(self.verdict), "refused" if is_refused else "approved", note=note)
        if is_refused:
            raise HermaError(f"{self.header.name} is refused: the scan found it dangerous.")
        header = replace(self.header, description=guard.scan(self.header.description).text)
        level = in_place.level if in_place and in_place.level in ("project", "agent") else self.level
        record, library = Record(self.bundle.sha256, header, level, self.source, variables), Library(session)
        if in_place:
            library.accept(in_place.folder, record)
        else:
            existing = library.find(header.name)
            library.install(self.bundle, record, existing.folder if existing and existing.level != "project" else "")


def _skill_in(root: str, wanted: str) -> str:
    """The real folder of the skill that is named, or of the only one in a collection."""
    named = os.path.realpath(os.path.join(root, wanted))
    named = os.path.dirname(named) if is_manifest(os.path.basename(named)) and os.path.isfile(named) else named
    if holds_a_skill(named):
        return named
    places = (root, *(os.path.join(root, place) for place in PROJECT_FOLDERS))
    folders = [os.path.relpath(folder, root) for place in places for folder in skill_folders(place)]
    return os.path.realpath(os.path.join(root, choose_folder(folders, wanted, root)))
