"""`herma checkpoints`, `herma diff` and `herma undo`."""

import json
from collections.abc import Callable, Sequence

import click
import msgspec

from herma.cli.common import confirm, listing_group, yes_option
from herma.config.home import local_user
from herma.config.loading import load_config
from herma.filters.visible import one_line
from herma.guard.secrets import Secrets
from herma.model import Caller, HermaError
from herma.store.checkpoints import Checkpoint, Checkpoints
from herma.store.checkpoints.plan import UndoPlan
from herma.store.checkpoints.restore import UndoResult
from herma.store.checkpoints.values import MB, Change, git_folder_of, is_folder
from herma.wording import counted, local_time

_MOST_LINES = 40
_LABEL_WIDTH = 100
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}

Show = Callable[[str], str]


def _load(profile: str | None) -> tuple[Checkpoints, Secrets, Show]:
    config = load_config(".", profile)
    secrets = Secrets(config)
    return Checkpoints.nearest(config), secrets, lambda text: one_line(secrets.redact(text))


def _title(checkpoint: Checkpoint, show: Show) -> str:
    label = show(checkpoint.label)
    label = label if len(label) <= _LABEL_WIDTH else f"{label[: _LABEL_WIDTH - 3]}..."
    return f"{checkpoint.id}  {local_time(checkpoint.time)}  {label}{'' if checkpoint.finished else '  (unfinished)'}"


def _list(lines: Sequence[str], most: int | None = _MOST_LINES) -> None:
    for line in lines[:most]:
        click.echo(f"  {line}")
    if most is not None and len(lines) > most:
        click.echo(f"  ... and {len(lines) - most:,} more (--dry-run lists them all)")


@listing_group
def checkpoints() -> None:
    """This workspace's checkpoints. With no command, it lists them."""


@checkpoints.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
@click.pass_obj
def list_(profile: str | None, as_json: bool) -> None:
    """List those that changed something, newest first."""
    store, secrets, show = _load(profile)
    history = store.history()
    if as_json:
        for checkpoint in history:
            click.echo(json.dumps(msgspec.to_builtins(checkpoint) | {"label": secrets.redact(checkpoint.label)}))
    elif history:
        click.echo(f"Checkpoints of {show(store.workspace)}, newest first ({store.disk_used() / MB:,.1f} MB):")
        _list([f"{_title(checkpoint, show)}  [{counted(checkpoint.changed, 'path')}]" for checkpoint in history], None)
    else:
        click.echo(show(store.refusal() or f"There are no checkpoints of {store.workspace}."))


@checkpoints.command()
@click.argument("checkpoint_id", metavar="ID")
@yes_option
@click.pass_obj
def delete(profile: str | None, checkpoint_id: str, yes: bool) -> None:
    """Delete one checkpoint."""
    store, _, show = _load(profile)
    confirm(f"Delete checkpoint {show(checkpoint_id)}, so that it can no longer be undone?", yes)
    click.echo(f"Deleted {_title(store.delete(checkpoint_id), show)}")


@checkpoints.command()
@click.pass_obj
def prune(profile: str | None) -> None:
    """Apply the retention settings now."""
    store = Checkpoints.nearest(load_config(".", profile))
    store.prune()
    click.echo(f"This workspace's checkpoints now take {store.disk_used() / MB:,.1f} MB.")


@checkpoints.command()
@yes_option
@click.pass_obj
def clear(profile: str | None, yes: bool) -> None:
    """Delete everything saved from this workspace."""
    # Finding the workspace must not depend on reading a store that may be damaged.
    store = Checkpoints.nearest(load_config(".", profile), or_damaged=True)
    confirm(f"Delete every checkpoint of {one_line(store.workspace)}?", yes)
    store.clear()
    click.echo(f"Deleted the checkpoints of {one_line(store.workspace)}.")


@click.command()
@click.argument("checkpoint_id", metavar="[ID]", required=False)
@click.pass_obj
def diff(profile: str | None, checkpoint_id: str | None) -> None:
    """Show what the last command, or those of checkpoint ID, changed."""
    store, secrets, _ = _load(profile)
    for file in store.diff(checkpoint_id, secrets.redact):
        lines = file.text.splitlines()
        click.echo("\n".join(click.style(line, fg=_COLOURS.get(line[:1]), bold=line is lines[0]) for line in lines))


@click.command()
@click.argument("checkpoint_id", metavar="[ID]", required=False)
@click.option("-y", "--yes", is_flag=True, help="Do not ask. Your own later edits are kept.")
@click.option("--overwrite", is_flag=True, help="Also put back the paths that you have edited since.")
@click.option("--dry-run", is_flag=True, help="Only show what would be done.")
@click.pass_obj
def undo(profile: str | None, checkpoint_id: str | None, yes: bool, overwrite: bool, dry_run: bool) -> None:
    """Go back to before the last command that changed the workspace, or to checkpoint ID.

    An undo is such a command too, so a second `herma undo` undoes the first. To go further back, give an ID.
    """
    store, _, show = _load(profile)
    if checkpoint_id is None and (folder := store.changed_later_from()):
        raise HermaError(
            f"The last change was made from {show(folder)}, which has checkpoints of its own. "
            "Run `herma undo` there, or give an ID from `herma checkpoints`."
        )
    plan = store.plan_undo(checkpoint_id)
    _show_plan(store.workspace, plan, show, None if dry_run else _MOST_LINES)
    if dry_run:
        return
    if not (plan.changes or plan.conflicts or plan.continues):
        click.echo("There is nothing to put back.")
        _show_earlier(plan, show)
        return
    confirm("Go ahead?", yes)
    overwritten = [
        conflict.path
        for conflict in plan.conflicts
        if overwrite or (not yes and click.confirm(f"{show(conflict.path)}: {conflict.reason}. Undo it all the same?"))
    ]
    result = store.undo(plan, Caller(local_user(), "cli"), overwrite=overwritten)
    _show_result(plan, result, show)
    if result.failed:
        raise HermaError(f"{counted(len(result.failed), 'path')} could not be put back. `herma undo` tries again.")


def _show_plan(workspace: str, plan: UndoPlan, show: Show, most: int | None) -> None:
    click.echo(f"{'Completing the undo of' if plan.continues else 'Undoing'}, in {show(workspace)}:")
    _list([_title(checkpoint, show) for checkpoint in plan.covers], most)
    if plan.changes:
        click.echo("Changes:")
        _list(_describe(plan.changes, show), most)
    if plan.conflicts:
        click.echo("Yours to decide:")
        _list([f"{show(conflict.path)}: {conflict.reason}" for conflict in plan.conflicts], most)
    if plan.left:
        click.echo("Cannot be undone:")
        _list([f"{show(left.path)}: {left.reason}" for left in plan.left], most)
    if any(not checkpoint.finished and not checkpoint.undoes for checkpoint in plan.covers):
        click.echo("The end of a command was not seen, so these changes may include some of your own.")
    if plan.git_moved:
        click.echo("Git's commits, branches and stashes stay as they are; `git reflog` shows how they moved.")


def _describe(changes: Sequence[Change], show: Show) -> list[str]:
    """One line a path, and one for a whole repository."""
    lines: dict[str, str] = {}
    for change in changes:
        git = git_folder_of(change.path)
        verb = "remove" if change.after is None else "restore" if change.before is None else "revert"
        if not git or git == change.path:
            lines[change.path] = f"{verb:8}{show(change.path)}{'/' if is_folder(change.after or change.before) else ''}"
        elif git not in lines:
            lines[git] = f"{'restore':8}{show(git)}/"
    return [lines[path] for path in sorted(lines)]


def _show_result(plan: UndoPlan, result: UndoResult, show: Show) -> None:
    click.echo(f"Put back {counted(len(result.restored), 'path')}.")
    if result.kept:
        click.echo(f"Kept your version of these (`herma undo --overwrite {plan.target.id}` undoes them too):")
        _list([show(path) for path in result.kept], None)
    if problems := (*result.left[len(plan.left) :], *result.failed):
        click.echo("Left as they are:")
        _list([f"{show(left.path)}: {left.reason}" for left in problems], None)
    if result.checkpoint:
        click.echo(f"To undo this undo:   herma undo{f' {result.checkpoint.id}' if result.failed else ''}")
    _show_earlier(plan, show)


def _show_earlier(plan: UndoPlan, show: Show) -> None:
    if plan.earlier:
        click.echo(f"To go further back:  herma undo {plan.earlier.id}   # before: {show(plan.earlier.label)[:60]}")
