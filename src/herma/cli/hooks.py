"""`herma hooks`."""

import click

from herma.cli.common import listing_group, yes_option
from herma.config.loading import load_config
from herma.filters.visible import one_line, visible
from herma.guard.shell_hooks import Allowlist, Hook, configured_hooks
from herma.model import HermaError

_SHOWN_BYTES = 20_000


def _described(hook: Hook) -> str:
    problem = f"  ({hook.problem})" if hook.problem else ""
    return one_line(f"{hook.state:8}  {hook.event:16}  {hook.settings.command}{problem}")


@listing_group
def hooks() -> None:
    """Your own programs that run on the agent's events, and your consent to them."""


@hooks.command("list")
@click.pass_obj
def list_(profile: str | None) -> None:
    """List the configured hooks, each with its state."""
    click.echo("\n".join(map(_described, configured_hooks(load_config(profile=profile)))) or "No hooks.")


@hooks.command()
@click.argument("commands", metavar="[COMMAND]...", nargs=-1)
@yes_option
@click.pass_obj
def approve(profile: str | None, commands: tuple[str, ...], yes: bool) -> None:
    """Show the hooks that are new or changed, and consent to them as they are now."""
    config = load_config(profile=profile)
    configured = configured_hooks(config)
    if missing := set(commands) - {hook.settings.command for hook in configured}:
        raise HermaError(f"No hook has the command {min(missing)!r}. `herma hooks list` shows them.")
    chosen = [hook for hook in configured if not commands or hook.settings.command in commands]
    waiting = [hook for hook in chosen if hook.state != "approved"]
    for hook in waiting:
        click.echo(_described(hook))
        if hook.program is None:
            raise HermaError(f"The hook cannot be approved: {hook.problem}.")
        for index, data in hook.program.scripts.items():
            is_whole = len(data) <= _SHOWN_BYTES and b"\0" not in data
            click.echo(visible(f"  {hook.program.argv[index]}") + ("" if is_whole else ": too long to show, or binary"))
            for line in visible(data.decode(errors="replace")).splitlines() if is_whole else ():
                click.echo(f"  │ {line}")
        if yes or click.confirm("Let it run outside the sandbox, with your rights?"):
            Allowlist(config).add(hook.event, hook.settings.command, hook.program.sha256)
            click.echo("Approved.")
    if not waiting:
        click.echo("Nothing waits for approval.")


@hooks.command()
@click.argument("command")
@click.pass_obj
def revoke(profile: str | None, command: str) -> None:
    """Withdraw consent to a command, for every event. Sessions that are running keep theirs."""
    if not Allowlist(load_config(profile=profile)).remove(command):
        raise HermaError(f"No consent is on record for {command!r}. `herma hooks list` shows the commands.")
    click.echo("Revoked.")
