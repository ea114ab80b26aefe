"""`herma audit`."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from typing import Any

import click
import msgspec

from herma.cli.common import VERDICT_COLOURS, confirm, listing_group, moment, state_database, yes_option
from herma.config.home import Home, local_user
from herma.filters.visible import one_line
from herma.model import Verdict
from herma.store import audit_chain
from herma.store.audit import Audit, Record
from herma.store.audit_search import Filter, actions, records
from herma.wording import counted, local_time

_TEXT_WIDTH = 200


def _filter_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--text", help="Part of the command, path or URL."),
        click.option("--until", metavar="WHEN", callback=moment, help="Before this age or date."),
        click.option("--since", metavar="WHEN", callback=moment, help="From this age (12h, 7d) or date on."),
        click.option("--request", metavar="ID"),
        click.option("--session", metavar="ID"),
        click.option("--user"),
        click.option("--kind", type=str.lower, metavar="KIND", help="Such as command, read, write or fetch."),
        click.option("--rule", metavar="ID"),
        click.option("--outcome", type=str.lower, metavar="WORD", help="Such as approved, refused or failed."),
        click.option("--verdict", type=click.Choice([verdict.value for verdict in Verdict], case_sensitive=False)),
    ):
        command = option(command)
    return command


@listing_group
def audit() -> None:
    """The record of every action. With no command, it lists the latest."""


@audit.command("list")
@_filter_options
@click.option("-n", "--limit", type=click.IntRange(min=1), default=50, show_default=True, help="How many actions.")
@click.option("-v", "--verbose", is_flag=True, help="Show whole texts, folders, ids and reasons.")
@click.option("--json", "as_json", is_flag=True, help="Print their rows as `export` does.")
@click.pass_obj
def list_(profile: str | None, /, limit: int, verbose: bool, as_json: bool, **wanted: Any) -> None:
    """List the latest actions: who asked, what, the verdict, who approved and how it ended."""
    with _trail(profile) as trail:
        found = actions(trail, Filter(**wanted), limit)
    if as_json:
        _write_rows(record for parts in found for record in parts)
        return
    if not found:
        click.echo("No actions are recorded." if Filter(**wanted) == Filter() else "Nothing matches.", err=True)
        return
    table = [_cells(parts) for parts in found]
    heading = ["TIME", "USER", "KIND", "VERDICT", "OUTCOME"]
    widths = [max(map(len, column)) for column in zip(heading, *table, strict=True)]
    click.secho("  ".join([*map(str.ljust, heading, widths), "ACTION"]), bold=True)
    for parts, cells in zip(found, table, strict=True):
        padded = list(map(str.ljust, cells, widths))
        padded[3] = click.style(padded[3], fg=VERDICT_COLOURS.get(cells[3]))
        click.echo("  ".join([*padded, one_line(parts[0].entry.text, None if verbose else _TEXT_WIDTH)]))
        for detail in _details(parts, verbose):
            click.secho(f"{'':{widths[0]}}  {one_line(detail, None if verbose else _TEXT_WIDTH)}", dim=True)


@audit.command()
@_filter_options
@click.pass_obj
def export(profile: str | None, /, **wanted: Any) -> None:
    """Write every matching row to standard output as JSON Lines, oldest first."""
    with _trail(profile) as trail, closing(records(trail, Filter(**wanted))) as found:
        _write_rows(found)


@audit.command()
@click.option("--anchor", metavar="ID:HASH", help="Also require this row, as an earlier run printed it.")
@click.pass_context
def verify(ctx: click.Context, anchor: str | None) -> None:
    """Check the hash chain. Exits with 1 if it is broken."""
    progress = click.progressbar(length=100, file=sys.stderr, hidden=not sys.stderr.isatty())
    with _trail(ctx.obj) as trail, progress as bar:
        result = audit_chain.verify(
            trail, anchor, lambda done, total: bar.update(100 * done // max(total, 1) - bar.pos)
        )
        bar.update(100 - bar.pos)
    if result.problem:
        click.echo(f"The audit trail is broken. {result.problem}")
        ctx.exit(1)
    pruned = f", after {result.pruned:,} that were pruned" if result.pruned else ""
    click.echo(f"The audit trail is intact: {counted(result.rows, 'row')}{pruned}.")
    if result.rows:
        click.echo(f"Anchor: {result.anchor}")


@audit.command()
@click.option("--before", metavar="WHEN", callback=moment, required=True, help="An age (90d) or a date.")
@yes_option
@click.pass_obj
def prune(profile: str | None, before: float, yes: bool) -> None:
    """Delete old rows. The rest still verifies."""
    from herma.ops.retention import check_is_unlocked

    home = Home.find()
    check_is_unlocked(home.path, home.choose(profile)[0])
    confirm(f"Delete the audit rows from before {local_time(before)}?", yes)
    with _trail(profile) as trail:
        click.echo(f"Rows pruned: {audit_chain.prune(trail, before, local_user()):,}")


@contextmanager
def _trail(profile: str | None) -> Iterator[Audit]:
    with state_database(profile) as database:
        yield Audit(database)


def _write_rows(found: Iterable[Record]) -> None:
    for record in found:
        when = datetime.fromtimestamp(record.time, UTC).isoformat(timespec="microseconds")
        row = {"id": record.id, "time": when, **msgspec.to_builtins(record.entry), "hash": record.hash}
        sys.stdout.write(json.dumps(row) + "\n")  # ASCII only, so it is safe on a terminal too


def _cells(parts: tuple[Record, ...]) -> list[str]:
    first = parts[0].entry
    steps = []
    for entry in (part.entry for part in parts):
        if entry.exit_code is not None and entry.outcome in ("finished", "failed"):
            steps.append(f"exit {entry.exit_code}")
        else:
            steps.append(f"{entry.outcome} by {entry.approver}" if entry.approver and not steps else entry.outcome)
    cells = (first.user, first.kind, first.verdict, ", ".join(filter(None, steps)))
    return [local_time(parts[0].time), *(one_line(cell, 60) for cell in cells)]


def _details(parts: tuple[Record, ...], verbose: bool) -> list[str]:
    first = parts[0].entry
    findings = dict.fromkeys(finding for part in parts for finding in part.entry.findings)
    lines = [f"{finding.rule}: {finding.detail or finding.reason}" for finding in findings]
    if verbose:
        lines += dict.fromkeys(part.entry.note for part in parts if part.entry.note)
        facts = {"row": parts[0].id, "session": first.session, "request": first.request, "via": first.channel}
        lines.append(", ".join(f"{name} {value}" for name, value in (facts | {"in": first.cwd}).items() if value))
    return lines
