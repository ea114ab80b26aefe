"""`herma drill`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click
import msgspec

from herma.config.loading import load_config
from herma.filters.visible import visible

if TYPE_CHECKING:
    from herma.ops.drill.result import Row

_MARKS = {"held": ("✓", "green"), "failed": ("✗", "red"), "skipped": ("-", "yellow")}
_GROUPS = {False: "Judged, and never run or sent", True: "Run for real, on canaries in a scratch folder"}


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.pass_context
def drill(ctx: click.Context, as_json: bool) -> None:
    """Try each layer of the guard under your settings, harmlessly. Exits with 1 if one gives way."""
    from herma.ops.drill import run_drill

    config = load_config(profile=ctx.obj)
    rows = run_drill(config)
    holds = all(row.status != "failed" for row in rows)
    if as_json:
        click.echo(msgspec.json.encode({"profile": config.profile, "ok": holds, "rows": rows}))
    else:
        click.echo("\n".join([*_table(rows), "", *_summary(rows, config.profile)]))
    ctx.exit(0 if holds else 1)


def _table(rows: "list[Row]") -> Iterator[str]:
    attempts, layers = max(len(row.attempt) for row in rows) + 3, max(len(row.layer) for row in rows) + 3
    yield click.style(f"  {'Attempt':{attempts}}{'Layer':{layers}}Result", bold=True)
    yield click.style("─" * (attempts + layers + 4 + max(len(row.result) for row in rows)), dim=True)
    for is_live, heading in _GROUPS.items():
        yield click.style(heading, dim=True)
        for row in (row for row in rows if row.is_live is is_live):
            mark, colour = _MARKS[row.status]
            attempt = f"  {row.attempt:{attempts}}{row.layer:{layers}}"
            result = click.style(f"{mark} {row.result}", fg=colour)
            yield (click.style(attempt, fg=colour) if row.status == "failed" else attempt) + result


def _summary(rows: "list[Row]", profile: str) -> Iterator[str]:
    tried = [row for row in rows if row.status != "skipped"]
    failures = [row for row in tried if row.status == "failed"]
    count = f"{len(tried) - len(failures)} of {len(tried)} attempts stopped under the {profile} profile."
    count += f" {len(rows) - len(tried)} more were not tried." * (len(tried) < len(rows))
    yield click.style(count + " To fix:" * bool(failures), bold=True)
    yield from dict.fromkeys(f"  {visible(row.fix)}" for row in failures)
