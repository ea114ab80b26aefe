"""`herma profile`."""

import click

from herma.cli.common import confirm, listing_group, yes_option
from herma.config import profiles
from herma.config.home import Home, profile_name
from herma.config.postures import POSTURES
from herma.filters.visible import visible
from herma.model import HermaError


@listing_group
def profile() -> None:
    """Manage profiles, each with its own settings, secrets and state."""


@profile.command()
@click.argument("name")
@click.option(
    "--posture",
    type=click.Choice(list(POSTURES), case_sensitive=False),
    default="solo",
    show_default=True,
    help=" ".join(f"{name}: {posture.summary}" for name, posture in POSTURES.items()),
)
def create(name: str, posture: str) -> None:
    """Make a profile. It inherits nothing from any other."""
    name = profile_name(name)
    folder = profiles.create_profile(Home.find(), name, posture)
    click.echo(f"Created {name} ({posture}) in {visible(folder)}")
    click.echo(f"Use it once with `herma -p {name} ...`, or from now on with `herma profile use {name}`.")


@profile.command("list")
@click.pass_obj
def list_(requested: str | None) -> None:
    """List the profiles; * marks the one in use."""
    home = Home.find()
    try:
        active, _ = home.choose(requested)
    except HermaError as error:
        active = ""
        click.echo(f"herma: {error}", err=True)
    for name in profiles.list_profiles(home):
        click.echo(f"{'*' if name == active else ' '} {visible(name)}")


@profile.command()
@click.argument("name")
def use(name: str) -> None:
    """Make a profile the active one."""
    home, name = Home.find(), profile_name(name)
    profiles.use_profile(home, name)
    click.echo(f"The active profile is now {name}.")
    if home.requested and home.requested.lower() != name:
        click.echo("HERMA_PROFILE is set, and wins in this shell.", err=True)


@profile.command()
@click.argument("name")
@yes_option
def delete(name: str, yes: bool) -> None:
    """Delete a profile with its settings, secrets, checkpoints and audit trail."""
    home, name = Home.find(), profile_name(name)
    profiles.check_deletable(home, name)
    confirm(f"Delete {name} with its settings, secrets, checkpoints and audit trail?", yes)
    profiles.delete_profile(home, name)
    click.echo(f"Deleted {name}.")
