"""`herma import`."""

import os

import click

from herma.cli.common import confirm, yes_option
from herma.config.home import Home, profile_name
from herma.filters.secrets.redactor import Redactor
from herma.filters.visible import one_line, visible
from herma.guard.hosted.agents import AGENTS
from herma.ops.importing.hermes import ProfilePlan, carry_out, draw_up
from herma.ops.importing.steps import Fate


@click.group("import")
def import_() -> None:
    """Bring over another agent's set-up."""


@import_.command()
@click.option("--from", "root", metavar="FOLDER", help="Hermes' folder, if not HERMES_HOME or ~/.hermes.")
@click.option("-n", "--dry-run", is_flag=True, help="Only show the plan.")
@yes_option
@click.option("--overwrite", is_flag=True, help="Replace values that Herma has already.")
@click.pass_obj
def hermes(profile: str | None, root: str | None, dry_run: bool, yes: bool, overwrite: bool) -> None:
    """Import Hermes' settings, allowlists, paired users, keys and profiles. With -p, only that profile."""
    home = Home.find()
    root = os.path.expanduser(root) if root else AGENTS["hermes"].folder(home.user_home, os.environ)
    plans = draw_up(root, home, only=profile and profile_name(profile), overwrites=overwrite)
    for plan in plans:
        _show(plan)
    click.echo("Hermes' defaults (smart approvals, the local backend, failing open) are not carried either.")
    if not (count := sum(plan.changes for plan in plans)) or dry_run:
        click.echo("Nothing was changed." if count else "There is nothing to import.")
        return
    confirm("Import it?", yes)
    for plan in plans:
        carry_out(plan, home)
    click.echo("Imported. Hermes is unchanged; stop its gateway before you start Herma's with the same tokens.")


def _show(plan: ProfilePlan) -> None:
    redact = Redactor(os.urandom(32)).redact
    click.secho(visible(f"Profile {plan.name}{' (new)' * plan.is_new}, from {plan.source}"), bold=True)
    for fate in Fate:
        lines = [step.subject + (step.why and f" — {step.why}") for step in plan.steps if step.fate is fate]
        if lines:
            click.echo(f"  {fate}:" + (f" {len(lines)}" if fate is Fate.SAME else ""))
        for line in () if fate is Fate.SAME else lines:
            click.echo("    " + one_line(redact(line)))
    click.echo()
