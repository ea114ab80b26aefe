"""Checkpoints, their diffs, and undo."""

import hashlib
import os

from msgspec.structs import replace
from starlette.responses import Response

from herma.config.loading import Config
from herma.guard.secrets import Secrets
from herma.model import HermaError
from herma.store.checkpoints import Checkpoints
from herma.store.checkpoints.plan import UndoPlan
from herma.web.dashboard.visit import Visit

_MOST_LINES = 3000
_TONES = {"+": "added", "-": "removed", "@": "place"}


def show(visit: Visit) -> Response:
    workspaces = _workspaces(visit)
    if not workspaces:
        return visit.page("checkpoints", workspaces={}, history=[])
    key, config = _chosen(visit, workspaces)
    store, redact = Checkpoints(config), Secrets(config, always=True).redact
    history = store.history()
    chosen = next((each for each in history if each.id == visit.field("id")), history[0] if history else None)
    files = store.diff(chosen.id, redact, _MOST_LINES) if chosen else []
    lines = [
        (_TONES.get(line[:1], "") if number else "file", line)
        for file in files
        for number, line in enumerate(file.text.removesuffix("\n").split("\n"))
        if not (number in (1, 2) and line.startswith(("--- ", "+++ ")))
    ]
    return visit.page(
        "checkpoints",
        workspaces={name: _shortened(config, path) for name, path in workspaces.items()},
        workspace=key,
        history=history,
        chosen=chosen,
        lines=lines[:_MOST_LINES],
        has_more=sum(file.text.count("\n") for file in files) > _MOST_LINES,
        redact=redact,
    )


def plan(visit: Visit) -> Response:
    key, config = _chosen(visit, _workspaces(visit))
    plan, redact = Checkpoints(config).plan_undo(visit.field("id") or None), Secrets(config, always=True).redact
    folder = _shortened(config, config.workspace)
    return visit.page("undo", plan=plan, digest=_digest(plan), workspace=key, folder=folder, redact=redact)


def undo(visit: Visit) -> Response:
    key, config = _chosen(visit, _workspaces(visit))
    store = Checkpoints(config)
    plan = store.plan_undo(visit.field("id"))
    if _digest(plan) != visit.field("plan"):
        return visit.done("The workspace has changed since you looked, so nothing was undone.", "bad", workspace=key)
    ticked = visit.fields.getlist("overwrite")
    overwrite = [each.path for number, each in enumerate(plan.conflicts) if str(number) in ticked]
    secrets = Secrets(config, always=True)
    result = store.undo(plan, replace(visit.caller, user=secrets.user_id(visit.caller.user)), overwrite=overwrite)
    problems = (*result.left[len(plan.left) :], *result.failed)
    notes = [f"Paths put back: {len(result.restored):,}."]
    notes += [f"Kept as you edited them: {len(result.kept):,}."] * bool(result.kept)
    notes += [secrets.redact(f"Left {each.path}: {each.reason}.") for each in problems[:10]]
    return visit.done(" ".join(notes), "bad" if problems else "good", workspace=key)


def _chosen(visit: Visit, workspaces: dict[str, str]) -> tuple[str, Config]:
    """A request names a store, and never a path."""
    if (key := visit.field("workspace") or next(iter(workspaces), "")) not in workspaces:
        raise HermaError("This profile has no checkpoints of that workspace.")
    return key, replace(visit.config, workspace=workspaces[key])


def _workspaces(visit: Visit) -> dict[str, str]:
    """A store does not know its workspace's path, so workspaces are found among the folders in the audit trail."""
    root = os.path.join(visit.config.profile_dir, "checkpoints")
    stores = set(os.listdir(root)) if os.path.isdir(root) else set()
    return {name: folder for name, folder in visit.summary.folders(visit.audit).items() if name in stores}


def _shortened(config: Config, path: str) -> str:
    return f"~{path.removeprefix(config.user_home)}" if path.startswith(f"{config.user_home}/") else path


def _digest(plan: UndoPlan) -> str:
    """What was shown is what runs."""
    return hashlib.sha256(ascii(plan).encode()).hexdigest()
