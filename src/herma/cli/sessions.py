"""`herma sessions` and `herma prune`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import click
import msgspec

from herma.cli.common import confirm, listing_group, moment, state_database, yes_option
from herma.config.home import Home, local_user
from herma.config.loading import load_config
from herma.filters.visible import visible
from herma.ops import retention
from herma.store.conversations import AllConversations
from herma.wording import local_time


@listing_group
def sessions() -> None:
    """List or delete stored conversations, whoever had them."""


@sessions.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
@click.pass_obj
def list_(profile: str | None, as_json: bool) -> None:
    """List them, newest first."""
    with _conversations(profile) as stored:
        found = stored.listed()
    for each in found:
        line = f"{each.id}  {local_time(each.updated, seconds=False)}  {visible(' '.join(each.title.split()))}"
        click.echo(json.dumps(msgspec.to_builtins(each)) if as_json else line)
    if not found:
        click.echo("No conversations are stored.", err=True)


@sessions.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--before", metavar="WHEN", callback=moment, help="Those idle since this age (30d) or date.")
@click.option("--all", "everything", is_flag=True, help="Every one.")
@yes_option
@click.pass_obj
def delete(profile: str | None, ids: tuple[str, ...], before: float | None, everything: bool, yes: bool) -> None:
    """Erase conversations from the database. Their commands stay in the audit trail."""
    if bool(ids) + (before is not None) + everything != 1:
        raise click.UsageError("Give ids, --before or --all.")
    _unlocked_folder(profile)
    with _conversations(profile) as stored:
        chosen = {each.id for each in (map(stored.find, ids) if ids else stored.listed(before))}
        if chosen:
            confirm(f"Delete {len(chosen):,} of the conversations for good?", yes)
        click.echo(f"Conversations deleted: {stored.delete(chosen):,}")


@click.command()
@click.option("--logs", is_flag=True, help="Instead, delete all logs.")
@click.option("--checkpoints", is_flag=True, help="Instead, delete the checkpoints of every workspace.")
@click.option("--caches", is_flag=True, help="Instead, delete the sandbox's package caches and installs.")
@yes_option
@click.pass_obj
def prune(profile: str | None, logs: bool, checkpoints: bool, caches: bool, yes: bool) -> None:
    """Delete what is older than the retention settings allow."""
    folder = _unlocked_folder(profile)
    if not (logs or checkpoints or caches):
        pruned = retention.prune(load_config("/", profile), local_user())
        click.echo(f"Conversations deleted: {pruned.conversations:,}\nAudit rows pruned: {pruned.audit_rows:,}")
        click.echo(f"Bytes of logs deleted: {pruned.log_bytes:,}\nIdle workspaces forgotten: {pruned.workspaces:,}")
        click.echo(f"Idle projects' caches deleted: {pruned.caches:,}")
        return
    confirm(
        f"Delete all {' and '.join(['logs'] * logs + ['checkpoints'] * checkpoints + ['caches'] * caches)} for good?",
        yes,
    )
    if logs:
        click.echo(f"Bytes of logs deleted: {retention.delete_logs(folder):,}")
    if checkpoints:
        click.echo(f"Workspaces whose checkpoints were deleted: {retention.delete_checkpoints(folder):,}")
    if caches:
        click.echo(f"Projects whose caches were deleted: {retention.delete_caches(load_config('/', profile)):,}")


@contextmanager
def _conversations(profile: str | None) -> Iterator[AllConversations]:
    with state_database(profile) as database:
        yield AllConversations(database)


def _unlocked_folder(profile: str | None) -> str:
    home = Home.find()
    name, folder = home.choose(profile)
    retention.check_is_unlocked(home.path, name)
    return folder
