"""`herma grants`."""

import hashlib

import click
import msgspec

from herma.approvals.grants import SETTING
from herma.cli.common import listing_group
from herma.config.editing import remove_from_list
from herma.config.loading import load_config
from herma.config.schema.approvals import Grant
from herma.filters.visible import one_line
from herma.model import HermaError


def _id(entry: str | Grant) -> str:
    """Made from the entry, so that it stays the same when others are revoked."""
    return hashlib.sha256(ascii(entry).encode()).hexdigest()[:8]


def _described(entry: str | Grant) -> str:
    text = f"glob  {entry}" if isinstance(entry, str) else f"{entry.rule}  {entry.target}  (in {entry.project})"
    return one_line(text)


@listing_group
def grants() -> None:
    """List and revoke what never asks: saved "always" answers, and allowlist globs."""


@grants.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
@click.pass_obj
def list_(profile: str | None, as_json: bool) -> None:
    """List the grants, each with its id."""
    entries = load_config(profile=profile, as_written=True).settings.command_allowlist
    for entry in entries:
        fields = {"glob": entry} if isinstance(entry, str) else msgspec.structs.asdict(entry)
        click.echo(
            msgspec.json.encode({"id": _id(entry), **fields}) if as_json else f"{_id(entry)}  {_described(entry)}"
        )
    if not entries and not as_json:
        click.echo("No grants.")


@grants.command()
@click.argument("ids", metavar="ID...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Revoke every grant and glob.")
@click.pass_obj
def revoke(profile: str | None, ids: tuple[str, ...], everything: bool) -> None:
    """Revoke grants by id. Sessions that are running keep theirs until they end."""
    if bool(ids) == everything:
        raise click.UsageError("Give ids from `herma grants list`, or --all.")
    config = load_config(profile=profile, as_written=True)
    entries = {_id(entry): entry for entry in config.settings.command_allowlist}
    wanted = list(entries) if everything else [each.strip().lower() for each in ids]
    if missing := [each for each in wanted if each not in entries]:
        raise HermaError(f"There is no grant {missing[0]!a}; nothing was revoked. `herma grants list` shows the ids.")
    for each in wanted:
        remove_from_list(config.profile_dir, SETTING, entries[each])
        click.echo(f"Revoked {_described(entries[each])}")
