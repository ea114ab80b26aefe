"""`herma checkpoints`, `herma diff` and `herma undo`."""

import json
from collections.abc import Callable, Sequence

import click
import msgspec

from herma.cli.common import confirm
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


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
@click.option("--delete", metavar="ID", help="Delete one checkpoint.")
@click.option("--prune", is_flag=True, help="Apply the retention settings now.")
@click.option("--clear", is_flag=True, help="Delete everything saved from this workspace.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask before deleting.")
@click.pass_obj
def checkpoints(profile: str | None, as_json: bool, delete: str | None, prune: bool, clear: bool, yes: bool) -> None:
    """List or delete this workspace's checkpoints."""
    if (delete is not None) + prune + clear + as_json > 1:
        raise click.UsageError("Give only one of --json, --delete, --prune and --clear.")
    if clear:
        # Finding the workspace must not depend on reading a store that may be damaged.
        store = Checkpoints.nearest(load_config(".", profile), or_damaged=True)
        confirm(f"Delete every checkpoint of {one_line(store.workspace)}?", yes)
        store.clear()
        click.echo(f"Deleted the checkpoints of {one_line(store.workspace)}.")
        return
    store, secrets, show = _load(profile)
    if delete is not None:
        confirm(f"Delete checkpoint {show(delete)}, so that it can no longer be undone?", yes)
        click.echo(f"Deleted {_title(store.delete(delete), show)}")
    elif prune:
        store.prune()
        click.echo(f"This workspace's checkpoints now take {store.disk_used() / MB:,.1f} MB.")
    elif as_json:
        for checkpoint in store.history():
            click.echo(json.dumps(msgspec.to_builtins(checkpoint) | {"label": secrets.redact(checkpoint.label)}))
    elif history := store.history():
        click.echo(f"Checkpoints of {show(store.workspace)}, newest first ({store.disk_used() / MB:,.1f} MB):")
        _list([f"{_title(checkpoint, show)}  [{counted(checkpoint.changed, 'path')}]" for checkpoint in history], None)
    else:
        click.echo(show(store.refusal() or f"There are no checkpoints of {store.workspace}."))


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
