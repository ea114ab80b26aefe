"""`herma protect`."""

import difflib
import os
import sys
from contextlib import suppress

import click

from herma.config.loading import Config, load_config
from herma.filters.visible import visible
from herma.guard.hosted.agents import AGENTS
from herma.guard.secrets import Secrets
from herma.hosts import codex_trust, installing, verifying
from herma.hosts.installing import Change
from herma.model import HermaError


@click.command()
@click.argument("hosts", metavar="[HOST]...", nargs=-1, type=click.Choice(list(AGENTS), case_sensitive=False))
@click.option("--remove", is_flag=True, help="Take the hook out.")
@click.option("--verify", is_flag=True, help="Prove that the hook is installed, trusted and refusing. Exits 1 if not.")
@click.option("--dry-run", is_flag=True, help="Show the change and make none.")
@click.option("-y", "--yes", is_flag=True, help="With no HOST, take every agent that is found without asking.")
@click.pass_context
def protect(ctx: click.Context, hosts: tuple[str, ...], remove: bool, verify: bool, dry_run: bool, yes: bool) -> None:
    """Put Herma's hook into an agent that you already use.

    HOST is claude, codex, gemini, cursor or hermes. With none, it offers those that it finds.
    """
    if verify and (remove or dry_run):
        raise click.UsageError("--verify changes nothing, and goes with neither --remove nor --dry-run.")
    config = load_config(profile=ctx.obj)
    is_wanted = verifying.is_installed if verify or remove else _is_present
    found = list(dict.fromkeys(hosts)) or [host for host in AGENTS if is_wanted(host, config)]
    if not found:
        click.echo("No agent is protected." if verify or remove else f"Found none of: {', '.join(AGENTS)}.")
        ctx.exit(int(verify))
    if verify:
        failures = [host for host in found if not _verify(host, config, ctx.obj)]
        ctx.exit(int(bool(failures)))
    errors = []
    for host in found:
        try:
            command = None if remove else installing.hook_command(host, config, ctx.obj)
            _change(host, config, command, dry_run=dry_run, must_ask=not (hosts or yes))
        except HermaError as error:
            errors.append(f"{error} {AGENTS[host].title}'s settings were left alone.")
    if errors:
        raise HermaError("\n".join(errors))


def _is_present(host: str, config: Config) -> bool:
    return os.path.isdir(installing.host_folder(host, config)) or bool(installing.host_program(host, config))


def _verify(host: str, config: Config, profile: str | None) -> bool:
    click.echo(AGENTS[host].title)
    checks = list(verifying.verify(host, config, installing.hook_command(host, config, profile)))
    redact = Secrets(config, always=True).redact
    for check in checks:
        click.echo(visible(f"  NOT {check.name}: {redact(check.problem)}" if check.problem else f"  ok  {check.name}"))
    return not any(check.problem for check in checks)


def _change(host: str, config: Config, command: list[str] | None, *, dry_run: bool, must_ask: bool) -> None:
    title, changes = AGENTS[host].title, installing.changes(host, config, command)
    for change in changes:
        click.echo(visible(_shown(change, Secrets(config, always=True))))
    if dry_run:
        click.echo(f"{title}: nothing was changed.")
        return
    if changes and must_ask:
        if not sys.stdin.isatty():
            click.echo(f"Found {title}. To make this change: herma protect {host}{'' if command else ' --remove'}")
            return
        if not click.confirm(f"Make this change for {title}?", default=True):
            return
    if host == "codex" and changes and not command:
        with suppress(HermaError):
            codex_trust.set_trust(config, None)
    for change in changes:
        installing.apply(change)
    if not command:
        click.echo(f"{title}: the hook is removed." if changes else f"{title}: there was no hook.")
        return
    installing.prepare_first_call(config)
    try:
        verifying.check_switched_on(host, config, command)
        if host == "codex":
            _trust(config, command)
    except HermaError as error:
        click.echo(visible(f"{title}: the hook is installed, but is not yet in force. {error}"))
        return
    click.echo(f"{title}: protected from its next start." if changes else f"{title}: already protected.")


def _trust(config: Config, command: list[str]) -> None:
    entries = (installing.entry_for("codex", event, command) for event in installing.EVENTS["codex"])
    try:
        if codex_trust.set_trust(config, {entry["hooks"][0]["command"] for entry in entries}):
            click.echo("Codex has recorded in its config.toml that these hooks are trusted.")
    except HermaError as error:
        raise HermaError(f"{error} Trust it with /hooks in Codex.") from None


def _shown(change: Change, secrets: Secrets) -> str:
    if change.is_own:
        return f"{'Remove' if change.after is None else 'Write'} {change.path}"
    before, after = (secrets.redact((data or b"").decode()).splitlines() for data in (change.before, change.after))
    return "\n".join(difflib.unified_diff(before, after, change.path, change.path, n=1, lineterm=""))
