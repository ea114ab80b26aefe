"""`herma incident`."""

import os
from collections.abc import Sequence
from itertools import groupby

import click
import msgspec

from herma.approvals.terminal import has_terminal
from herma.cli.common import moment
from herma.config.home import Home, local_user
from herma.config.lockdown import current_lock
from herma.filters.visible import one_line
from herma.guard.hosted.agents import AGENTS
from herma.model import HermaError
from herma.ops.incident import responding
from herma.ops.incident.responding import Report

_MOST_LINES = 10
_WIDTH = 160


@click.command()
@click.option("--since", metavar="WHEN", callback=moment, help="List activity from this age (12h) or date on.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@click.option("--release", is_flag=True, help="Lift the lock. It asks, on a terminal.")
@click.pass_context
def incident(ctx: click.Context, since: float | None, as_json: bool, release: bool) -> None:
    """Stop this profile's gateway and sessions, lock it, preserve evidence, and list what to rotate.

    It does not ask, and it deletes none of your data. Exits with 1 if it could not lock, or stop something.
    """
    if release:
        _release(Home.find(), ctx.obj)
        return
    report = responding.respond(Home.find(), ctx.obj, local_user(), since or 0)
    if as_json:
        click.echo(report.as_json())
    else:
        _show(report)
    ctx.exit(int(not report.has_stopped_all))


def _release(home: Home, profile: str | None) -> None:
    name = home.choose(profile)[0]
    if not current_lock(home.path, name):
        click.echo(f"The profile {name} is not locked.")
        return
    is_agents = any(os.environ.get(mark) for agent in AGENTS.values() for mark in agent.shell_marks.split())
    if is_agents or not (has_terminal() and os.isatty(0)):
        raise HermaError("Only a person can release the lock. Run this in a terminal of your own.")
    click.confirm(f"Give the profile {name} its settings, grants and tools back?", abort=True)
    responding.release(home, name, local_user())
    click.echo("Released. Sessions and a gateway that started under the lock keep it until they are restarted.")


def _show(report: Report) -> None:
    state = "is locked: manual approval, no grants, file tools only" if report.is_locked else "COULD NOT BE LOCKED"
    click.secho(f"The profile {report.profile} {state}.", bold=True)
    _section("Stopped", report.stopped or ["nothing was running"])
    kept = [report.evidence or "none", f"manifest SHA-256: {report.manifest_hash or 'none'}"]
    if chain := report.audit:
        kept += [f"audit chain: {chain.problem or 'intact'}", f"audit anchor: {chain.anchor}"]
    _section("Evidence (keep these hashes on another machine)", kept)
    if report.setup:
        facts = msgspec.structs.asdict(report.setup).items()
        shown = {name: ", ".join(value) or "none" if isinstance(value, tuple) else value for name, value in facts}
        _section("Reach, by the settings", [f"{name.replace('_', ' ')}: {value}" for name, value in shown.items()])
    for name, listing in msgspec.structs.asdict(report.activity).items() if report.activity else ():
        lines = [text[:_WIDTH] + "…" * (len(text) > _WIDTH) for text in listing.latest[:_MOST_LINES]]
        more = [f"… and {listing.total - len(lines):,} more; see {responding.REPORT}"] * (listing.total > len(lines))
        _section(f"{name.replace('_', ' ').capitalize()} ({listing.total:,})", lines + more or ["none"])
    by_place = groupby(report.credentials, lambda each: each.where)
    rotate = [f"{where}: {', '.join(each.name for each in found)}" for where, found in by_place]
    _section("Rotate these at their issuers; deleting them here revokes nothing", rotate or ["none were found"])
    if report.problems:
        _section("Problems", report.problems)
    then = "incident --release" if report.is_locked else "incident"
    click.echo(f"\nWhen that is done: herma -p {report.profile} {then}")


def _section(title: str, lines: Sequence[str]) -> None:
    click.secho(f"\n{title}", bold=True)
    for line in lines:
        click.echo("  " + one_line(line))
