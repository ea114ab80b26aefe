"""`herma mcp serve` and `herma mcp proxy`."""

import gc
from collections.abc import Iterator
from contextlib import closing, contextmanager

import click
from msgspec.structs import replace

from herma.config.home import local_user
from herma.config.loading import load_config
from herma.config.variables import is_variable_name
from herma.guard.api import Guard, print_notice
from herma.model import Caller, HermaError


@click.command()
@click.option("--workspace", type=click.Path(exists=True, file_okay=False), default=".", help="The project's folder.")
@click.pass_obj
def serve(profile: str | None, workspace: str) -> None:
    """Offer the guarded shell, file and fetch tools to an MCP client, on standard input and output."""
    with _loading():
        from herma.hosts.mcp_server import serve_tools

    serve_tools(load_config(workspace, profile))


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("argv", metavar="-- SERVER...", nargs=-1)
@click.option("--name", help="Use this entry of mcp_servers. The command may then be left out.")
@click.option("--allow", metavar="GLOB", multiple=True, help="Tools that run without asking.")
@click.option("--ask", metavar="GLOB", multiple=True, help="Tools that ask, as all do by default.")
@click.option("--deny", metavar="GLOB", multiple=True, help="Tools that are neither offered nor run.")
@click.option("--env", metavar="NAME", multiple=True, help="Pass this variable on to the server.")
@click.option("--sandbox", is_flag=True, help="Run the server in the sandbox.")
@click.option("--review", is_flag=True, help="Do not serve: show its withheld tools, and ask about each.")
@click.pass_obj
def proxy(
    profile: str | None,
    /,
    argv: tuple[str, ...],
    name: str | None,
    sandbox: bool,
    review: bool,
    **lists: tuple[str, ...],
) -> None:
    """Put Herma's policy between an MCP client and a server."""
    with _loading():
        from herma.cli.mcp import review_tools
        from herma.guard.mcp.relayed import RelayedServer
        from herma.hosts.mcp_proxy import serve_proxy, server_for

    config = load_config(profile=profile)
    name, settings = server_for(config, name, argv)
    if not all(map(is_variable_name, lists["env"])):
        raise HermaError("--env takes a variable's name, without its value.")
    settings = replace(
        settings,
        env=settings.env | {each: f"${{{each}}}" for each in lists.pop("env")},
        sandbox=sandbox or settings.sandbox,
        **{verdict: (*getattr(settings, verdict), *globs) for verdict, globs in lists.items()},
    )

    def on_notice(message: str) -> None:
        print_notice(message.replace(f"herma mcp approve {name}", "run this proxy in a terminal with --review"))

    with (
        Guard(config, caller=Caller(local_user(), "mcp"), on_notice=on_notice) as guard,
        closing(RelayedServer(guard, name, settings)) as server,
    ):
        server.policy.environment()  # A variable that is not set should show now.
        if review:
            review_tools(server, (), yes=False)
        else:
            serve_proxy(guard, server)


@contextmanager
def _loading() -> Iterator[None]:
    """The SDK builds hundreds of classes as it loads, and looking for garbage among them takes a sixth of the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
