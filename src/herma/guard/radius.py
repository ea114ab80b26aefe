"""Says in a line or two what an approval would put at risk."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from herma.guard.repository import GitFailed
from herma.guard.session import Session
from herma.model import Finding, HermaError, Verdict
from herma.policy.places import is_within
from herma.policy.rules import deleting, git, writing
from herma.policy.scene import Effects
from herma.shell.marks import is_literal, shown
from herma.shell.options import Options
from herma.wording import counted

_MOST_COUNTED = 100_000
_DELETES = frozenset(rule.id for rule in (deleting.LOSES_WORK, deleting.OUTSIDE, deleting.REPOSITORY, deleting.SHRED))
_CHANGES = frozenset((git.DISCARDS.id, writing.OVERWRITES.id))


def paths_at_risk(findings: Iterable[Finding]) -> list[str]:
    return sorted({path for finding in findings if finding.rule in _DELETES | _CHANGES for path in finding.paths})


def beyond_undo(session: Session, paths: Iterable[str]) -> dict[str, str]:
    """What would be lost for good at or under these paths, and why. Build output and the like are no loss."""
    from herma.store.checkpoints.values import Skip

    workspace, temporary = session.config.workspace, (*session.policy.temp_folders, "/dev", "/proc")
    valued = [
        path
        for path in sorted(paths)
        if is_literal(path) and os.path.lexists(path)
        if is_within(path, workspace) or not any(is_within(path, folder) for folder in temporary)
    ]
    no_loss = Skip.REBUILDABLE, Skip.SPECIAL, Skip.HERMA_HOME
    return {path: why for path, why in session.checkpoints.not_covered(valued).items() if why not in no_loss}


def not_undoable(session: Session, findings: Iterable[Finding], effects: Effects | None) -> dict[str, str]:
    """Of the whole command: what needs no approval, such as deleting one file by name, can be past an undo too."""
    changed = {*effects.removed, *filter(os.path.isfile, effects.written)} if effects else set()
    at_risk = paths_at_risk(findings)
    return session.checkpoints.not_covered(at_risk) | beyond_undo(session, changed.difference(at_risk))


def blast_radius(session: Session, findings: tuple[Finding, ...], effects: Effects | None = None) -> Iterator[str]:
    if deleted := sorted({path for finding in findings if finding.rule in _DELETES for path in finding.paths}):
        yield _deletes(session, deleted)
    if discarded := sorted({path for each in findings if each.rule == git.DISCARDS.id for path in each.paths}):
        yield f"Discards uncommitted changes in {counted(len(discarded), 'file')}: {_named(session, discarded)}."
    if effects and any(finding.rule == git.CLEANS.id for finding in findings):
        yield from _cleans(session, effects)
    if paths_at_risk(findings):
        yield _undo(session, findings, effects)


def _cleans(session: Session, effects: Effects) -> Iterator[str]:
    for call in (git.split_call(command) for command in effects.programs if command.name == "git"):
        folder, options = os.path.realpath(shown(call.command.cwd)), Options(call.args)
        if call.verb != "clean" or not (repository := session.facts(on_host=True).repository(folder)):
            continue
        which = () if options.has("-x") else ("--exclude-standard", *["--ignored"] * options.has("-X"))
        with suppress(GitFailed):
            files = repository.untracked([folder], *which)
            named = _named(session, files) or "none is there now"
            yield f"Deletes up to {counted(len(files), 'file')} not in git: {named}."


def _files(paths: list[str]) -> Iterator[str]:
    for path in paths:
        if os.path.isdir(path) and not os.path.islink(path):
            yield from (f"{folder}/{name}" for folder, _, names in os.walk(path) for name in names)
        elif os.path.lexists(path):
            yield path


def _deletes(session: Session, paths: list[str]) -> str:
    files = list(islice(_files(paths), _MOST_COUNTED + 1))
    if len(files) > _MOST_COUNTED:
        return f"Deletes more than {_MOST_COUNTED:,} files."
    if not files:
        return "No file is there now."
    facts = session.facts(on_host=True)
    folder = os.path.dirname(os.path.commonpath(files) + "/" * (len(files) > 1))
    repository = facts.repository(folder)
    try:
        tracked = set(repository.tracked(folder)) if repository else set()
    except GitFailed:
        return f"Deletes {counted(len(files), 'file')}."
    untracked = [path for path in files if path not in tracked]
    changed = len(set(facts.uncommitted(folder) or ()).intersection(files)) if tracked else 0
    parts = [f"Deletes {counted(len(files), 'file')}"]
    parts.append(f"{len(untracked):,} of them not in git ({_named(session, untracked)})" if untracked else "all in git")
    if changed:
        parts.append(f"{changed:,} with uncommitted changes")
    return ", ".join(parts) + "."


def _undo(session: Session, findings: tuple[Finding, ...], effects: Effects | None) -> str:
    try:
        if refusal := session.checkpoints.refusal():
            return refusal
        skipped = not_undoable(session, findings, effects)
    except HermaError as error:
        return f"It may not be undoable: {error}"
    if not skipped:
        if any(each.verdict is not Verdict.ALLOW and not paths_at_risk([each]) for each in findings):
            return "`herma undo` can bring back these files, but not the rest of what it does."
        return "`herma undo` can bring this back."
    reasons = "; ".join(f"{_named(session, [path])} ({why})" for path, why in islice(skipped.items(), 3))
    return f"Not undoable: {reasons}" + (f"; and {len(skipped) - 3:,} more." if len(skipped) > 3 else ".")


def _named(session: Session, paths: list[str]) -> str:
    names = [path.removeprefix(session.config.workspace + "/") for path in paths[:3]]
    return ", ".join(names + ["…"] * (len(paths) > 3))
