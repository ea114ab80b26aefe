"""`herma dashboard`."""

import asyncio
import logging
import os
import signal
import sys
from contextlib import suppress

import click

from herma.config.editing import set_variable, unset_setting
from herma.config.home import local_user
from herma.config.loading import load_config
from herma.config.ports import DASHBOARD_PORT
from herma.gateway.unattended import recorded_change
from herma.guard.api import print_notice
from herma.model import Caller, HermaError
from herma.web.dashboard.logins import LINK_SECONDS
from herma.web.dashboard.password import PREFIX, hash_password
from herma.web.dashboard.server import Dashboard


@click.group(invoke_without_command=True)
@click.option("--host", default="127.0.0.1", show_default=True, help="Any but loopback needs a password or OIDC.")
@click.option(
    "--port", default=DASHBOARD_PORT, show_default=True, type=click.IntRange(0, 65535), help="0 takes a free one."
)
@click.pass_context
def dashboard(ctx: click.Context, host: str, port: int) -> None:
    """Serve the dashboard: approvals, the audit trail, undo, pairing and the security dials."""
    if ctx.invoked_subcommand is None:
        logging.basicConfig(format="herma: %(message)s")
        asyncio.run(_serve(Dashboard(load_config(".", ctx.obj), host, port)))


@dashboard.command()
@click.argument("username", default="admin")
@click.pass_obj
def password(profile: str | None, username: str) -> None:
    """Set the name and the password to log in with. The password is asked for, or read from standard input."""
    config = load_config(".", profile)
    if not username.strip() or not username.isprintable():
        raise HermaError("The name must be visible text.")
    if sys.stdin.isatty():
        hashed = hash_password(click.prompt("Password", hide_input=True, confirmation_prompt=True))
    else:
        hashed = hash_password(sys.stdin.readline().rstrip("\r\n").removeprefix("\ufeff"))
    with recorded_change(config, Caller(local_user(), "cli"), "dashboard: set the log-in"):
        for name, value in (("PASSWORD_HASH", hashed), ("USERNAME", username.strip()), ("PASSWORD", None)):
            set_variable(config, PREFIX + name, value)
        unset_setting(config, "dashboard.basic_auth.password")
    click.echo(f"Saved. From its next start, the dashboard asks for {username.strip()} and this password.")


async def _serve(server: Dashboard) -> None:
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stopping.set)

    def on_line() -> None:
        typed = b""
        with suppress(OSError):
            typed = os.read(0, 4096)
        if typed:
            click.echo(f"  {server.entrance.new_link()}")
        else:
            loop.remove_reader(0)

    if server.is_exposed:
        print_notice("The dashboard is on the network in plain HTTP. Put a proxy that speaks TLS in front of it.")
    if not server.entrance.is_by_link:
        click.echo(f"The dashboard is at {server.url}")
    else:
        # Printed, and not handed to a browser, whose command line any process could read.
        click.echo(f"Open this link. It works once, within {LINK_SECONDS // 60} minutes.")
        click.echo(f"\n  {server.entrance.new_link()}\n")
        with suppress(OSError):
            if os.tcgetpgrp(0) == os.getpgrp():
                click.echo("Enter makes another link. Ctrl-C stops the dashboard.")
                loop.add_reader(0, on_line)
    await server.serve(stopping)
