"""`herma gateway`."""

import os
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import click
import msgspec

from herma.config.home import Home
from herma.config.loading import Config, load_config
from herma.gateway import process
from herma.model import HermaError
from herma.wording import local_time

if TYPE_CHECKING:
    from herma.gateway.server import Gateway

_START_SECONDS = 60
_STOP_SECONDS = 25
_MOST_OPEN_FILES = 10_240
_allow_root = click.option("--allow-root", is_flag=True, help="Start even as root.")


def _assemble(config: Config, allow_root: bool) -> "Gateway":
    if os.geteuid() == 0 and not allow_root:
        raise HermaError("The gateway does not start as root. Use an ordinary account, or pass --allow-root.")
    from herma.gateway.cron import Scheduler
    from herma.gateway.server import Gateway
    from herma.web.api import ApiServer
    from herma.web.webhooks import WebhookServer

    server = Gateway(config)
    server.services["cron"] = Scheduler(config, server.deliver)
    if ApiServer.is_enabled(config):
        server.services["api"] = ApiServer(config)
    if config.settings.webhook.routes:
        server.services["webhooks"] = WebhookServer(server.webhooks)
    return server


def _stop(profile: str | None) -> process.Running | None:
    """Broken settings must not keep a gateway running."""
    from herma.config.schema.gateway import Gateway

    limits = Gateway()
    with suppress(HermaError):
        limits = load_config(profile=profile).settings.gateway
    return process.stop(Home.find().choose(profile)[1], limits.drain_seconds + _STOP_SECONDS)


@click.group()
def gateway() -> None:
    """Keep the agent available in chats, to webhooks, for cron and over the API."""


@gateway.command()
@_allow_root
@click.pass_obj
def run(profile: str | None, allow_root: bool) -> None:
    """Run in the foreground, until SIGTERM or Ctrl-C."""
    import asyncio
    import gc
    import logging
    import resource
    import signal

    from herma.gateway.trail import log_fatal, start_logging
    from herma.ops.advisories import startup_lines

    config = load_config(profile=profile)
    server = _assemble(config, allow_root)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _MOST_OPEN_FILES:  # each sandbox holds a few
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (min(hard, _MOST_OPEN_FILES) if hard > 0 else _MOST_OPEN_FILES, hard)
        )

    async def serve() -> None:
        stopping = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        with process.sole_gateway(config.profile_dir) as announce:
            start_logging(config, server.trail.secrets)
            for line in startup_lines(config):
                logging.getLogger("herma.advisories").warning("%s", line)
            try:
                await server.serve(stopping, announce)
            except HermaError as error:
                log_fatal(error)
                raise

    gc.freeze()  # or each full collection would go through every loaded library, while messages wait
    asyncio.run(serve())


@gateway.command()
@click.pass_context
def status(ctx: click.Context) -> None:
    """Say whether it is running. Exits with 1 if not."""
    if (found := process.running(Home.find().choose(ctx.obj)[1])) is None:
        click.echo("No gateway is running.")
        ctx.exit(1)
    since = local_time(found.started)
    click.echo(f"Running since {since} as process {found.pid}: {', '.join(found.serves) or 'starting'}.")


@gateway.command()
@click.pass_obj
def stop(profile: str | None) -> None:
    """Let work under way finish, and stop."""
    stopped = _stop(profile)
    click.echo(f"Stopped process {stopped.pid}." if stopped else "No gateway is running.")


@gateway.command()
@_allow_root
@click.pass_obj
def restart(profile: str | None, allow_root: bool) -> None:
    """Check the settings, stop the gateway if one is running, and start one in the background."""
    import subprocess

    from herma.config.files import ensure_private_dir
    from herma.gateway.trail import last_fatal, log_path

    config = load_config(profile=profile)
    for warning in _assemble(config, allow_root).warnings():
        click.echo(f"Warning: {warning}", err=True)
    _stop(profile)
    ensure_private_dir(os.path.dirname(log := log_path(config.profile_dir)))
    argv = [sys.executable, "-P", "-c", "from herma.cli import main; main()", "-p", config.profile, "gateway", "run"]
    argv += ["--allow-root"] * allow_root
    quiet = subprocess.DEVNULL
    child = subprocess.Popen(argv, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
    deadline = time.monotonic() + _START_SECONDS
    while child.poll() is None and time.monotonic() < deadline:
        if (found := process.running(config.profile_dir)) and found.pid == child.pid and found.is_ready:
            click.echo(f"Running as process {child.pid}. The log is {log}.")
            return
        time.sleep(0.05)
    cause = last_fatal(config.profile_dir) or f"See {log}, or try `herma gateway run`."
    raise HermaError(f"The gateway has not started. {cause}")


@gateway.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
@click.pass_obj
def who(profile: str | None, as_json: bool) -> None:
    """List who can get in under the present settings, and why."""
    from herma.filters.visible import visible
    from herma.gateway import trust
    from herma.gateway.pairing import Pairing
    from herma.web.api import ApiServer

    config = load_config(profile=profile)
    paired, served = Pairing(config.profile_dir).users(), trust.configured_trust(config)
    entrants = trust.who(config, paired)
    routes = config.settings.webhook.routes
    holders = [("webhook", name, "guest", route.secret_env) for name, route in routes.items()]
    holders += [("api", "api", "client", "API_SERVER_KEY")] * ApiServer.is_enabled(config)
    for each in entrants:
        user, role = "anyone" if each.user_id == trust.ANYONE else each.user_id, "owner" if each.is_owner else "guest"
        notes = (each.name and f"({each.name})", "" if each.platform in served else "[no token is set]")
        line = "  ".join(filter(None, (f"{each.platform:8}  {user:20}  {role}", each.why, *notes)))
        click.echo(msgspec.json.encode(each) if as_json else line)
    for door, user, role, secret in holders:
        holder = trust.Entrant(door, user, "", f"whoever holds {secret}", is_owner=False)
        click.echo(msgspec.json.encode(holder) if as_json else visible(f"{door:8}  {user:20}  {role}  {holder.why}"))
    if not as_json:
        if not entrants:
            click.echo("Nobody can get in by chat.")
        for platform, settings in served.items():
            if settings.chats:
                click.echo(visible(f"{platform:8}  only in these groups: {', '.join(sorted(settings.chats))}"))
        if routes or not all(each.is_owner for each in entrants):
            shared = " and ".join(config.settings.gateway.share_with_guests) or "no MCP servers or credentials"
            click.echo(f"Guests get {shared} (gateway.share_with_guests).", err=True)
    for warning in trust.trust_warnings(config, paired):
        click.echo(f"Warning: {warning}", err=True)
