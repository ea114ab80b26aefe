"""`herma pairing`."""

import math
import time
from contextlib import closing

import click

from herma.cli.common import listing_group
from herma.config.loading import Config, load_config
from herma.gateway.pairing import PairedUser, Pairing
from herma.gateway.platforms import PLATFORMS, platform_named
from herma.gateway.trust import admit, read_trust, trust_warnings
from herma.model import HermaError
from herma.wording import counted


def _described(user: PairedUser) -> str:
    return f"{user.user_id} on {user.platform}" + (f" ({user.name})" if user.name else "")


def _record(config: Config, user: PairedUser, outcome: str) -> None:
    from herma.config.home import local_user
    from herma.gateway.trail import Trail

    trail = Trail(config)
    with closing(trail.database):
        trail.record(user.platform, user.user_id, "pairing", outcome, local_user())


@listing_group
def pairing() -> None:
    """Let people in by the code that the gateway gave them."""


@pairing.command("list")
@click.pass_obj
def list_(profile: str | None) -> None:
    """List the requests that wait, and the users who are paired."""
    store = Pairing(load_config(profile=profile).profile_dir)
    requests, users = store.pending(), store.users()
    click.echo("Waiting (anyone can choose any name; a code proves more):" if requests else "No request is waiting.")
    for each in requests:
        minutes = math.ceil((each.expires - time.time()) / 60)
        click.echo(f"  {each.platform:8}  {each.id}  user {each.user_id}  {minutes} min left  {each.name}".rstrip())
    click.echo("Paired:" if users else "Nobody is paired.")
    for user in users:
        since = time.strftime("%Y-%m-%d", time.localtime(user.approved))
        click.echo(f"  {user.platform:8}  user {user.user_id}  since {since}  {user.name}".rstrip())
    for platform in PLATFORMS:
        if seconds := store.seconds_locked(platform):
            click.echo(f"Pairing on {platform} is locked for {math.ceil(seconds / 60)} more minutes.")


@pairing.command()
@click.argument("platform")
@click.argument("words", metavar="CODE_OR_ID", nargs=-1, required=True)
@click.pass_obj
def approve(profile: str | None, platform: str, words: tuple[str, ...]) -> None:
    """Let in the user who has this code, or whose listed request has this id."""
    config = load_config(profile=profile)
    user = Pairing(config.profile_dir).approve(platform, "".join(words))
    _record(config, user, "approved")
    click.echo(f"Paired {_described(user)}.")
    # A first guest may have nowhere to send requests, which was no problem when the gateway started.
    for warning in trust_warnings(config, Pairing(config.profile_dir).users()):
        click.echo(f"Warning: {warning}", err=True)


@pairing.command()
@click.argument("platform")
@click.argument("user_id")
@click.pass_obj
def revoke(profile: str | None, platform: str, user_id: str) -> None:
    """Shut a paired user out, and end their sessions."""
    config = load_config(profile=profile)
    store, kind = Pairing(config.profile_dir), platform_named(platform)
    admission = admit(read_trust(config, kind.name), kind.spelled(user_id), ())
    if admission and kind.spelled(user_id) not in store.paired(kind.name):
        raise HermaError(
            f"That user is not paired, and gets in by {admission.why}. Change it, and restart the gateway."
        )
    user = store.revoke(platform, user_id)
    _record(config, user, "revoked")
    click.echo(f"Revoked {_described(user)}.")
    if admission:
        click.echo(f"They can still get in, because of {admission.why}. Change it, and restart the gateway.")


@pairing.command("clear-pending")
@click.argument("platform", required=False)
@click.pass_obj
def clear_pending(profile: str | None, platform: str | None) -> None:
    """Drop the requests that wait."""
    store = Pairing(load_config(profile=profile).profile_dir)
    count = store.clear_pending([platform_named(platform).name] if platform else PLATFORMS)
    click.echo(f"Dropped {counted(count, 'request')}.")
