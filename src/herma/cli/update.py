"""`herma update`."""

import os
import shlex

import click

from herma.filters.visible import visible


@click.command()
@click.option("--dry-run", is_flag=True, help="Print the commands, and run none.")
@click.pass_context
def update(ctx: click.Context, dry_run: bool) -> None:
    """Upgrade from the source that Herma was installed from. Where it cannot, it prints how, and exits with 1."""
    from importlib.metadata import distribution

    from herma.filters.secrets.redactor import Redactor
    from herma.ops.update import carry_out, plan_update

    installed = distribution("herma")
    plan = plan_update(installed)
    lines = [f"Herma {installed.version}" + (f", from {plan.source}" if plan.source else "")]
    lines += [f"Herma cannot upgrade itself. {plan.obstacle} To upgrade by hand:"] * bool(plan.obstacle)
    lines += [f"  {shlex.join(command)}" for command in plan.commands]
    click.echo(visible(Redactor(os.urandom(32)).redact("\n".join(lines))))
    if plan.obstacle:
        ctx.exit(1)
    if not dry_run:
        carry_out(plan)
        click.echo("Up to date with that source. Restart any gateway, and run `herma doctor`.")
