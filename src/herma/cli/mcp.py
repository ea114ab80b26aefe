"""`herma mcp`."""

import json
from contextlib import closing
from typing import TYPE_CHECKING

import click

from herma.cli.common import echo_line, listing_group
from herma.cli.mcp_serve import proxy, serve
from herma.guard.api import Guard
from herma.model import HermaError

if TYPE_CHECKING:
    from herma.guard.mcp.server import Server


def _server(guard: Guard, name: str) -> "closing[Server]":
    from herma.guard.mcp.server import Server

    servers = guard.config.settings.mcp_servers
    if name not in servers:
        raise HermaError(f"mcp_servers has no {name!r}. It has: {', '.join(servers) or 'none'}.")
    return closing(Server(guard, name, servers[name]))


@listing_group
def mcp() -> None:
    """MCP servers, and the tools that they may offer."""


@mcp.command("list")
@click.argument("names", metavar="[SERVER]...", nargs=-1)
@click.pass_context
def list_(ctx: click.Context, names: tuple[str, ...]) -> None:
    """Start each server, and list its tools with their verdicts. Exits with 1 if a server fails."""
    has_failed = False
    with Guard.load(profile=ctx.obj, on_notice=lambda _: None) as guard:
        names = names or tuple(name for name, each in guard.config.settings.mcp_servers.items() if each.enabled)
        for name in names:
            with _server(guard, name) as server:
                echo_line(name)
                try:
                    for review in server.review():
                        tool = review.tool["name"]
                        echo_line(f"  {server.policy.verdict(tool):5}  {review.state:8}  {tool}")
                except HermaError as error:
                    echo_line(f"  {error}")
                    has_failed = True
    if not names:
        click.echo("No MCP servers. Add one under mcp_servers with `herma config edit`.")
    ctx.exit(has_failed)


@mcp.command()
@click.argument("name", metavar="SERVER")
@click.argument("tools", metavar="[TOOL]...", nargs=-1)
@click.option("-y", "--yes", is_flag=True, help="Do not ask. A flagged tool must then be named.")
@click.pass_obj
def approve(profile: str | None, name: str, tools: tuple[str, ...], yes: bool) -> None:
    """Show a server's new, changed and flagged tools, and pin those that you approve."""
    with Guard.load(profile=profile, on_notice=lambda _: None) as guard, _server(guard, name) as server:
        review_tools(server, tools, yes)


def review_tools(server: "Server", tools: tuple[str, ...], yes: bool) -> None:
    name = server.name
    reviews = {review.tool["name"]: review for review in server.review()}
    if missing := [tool for tool in tools if tool not in reviews]:
        raise HermaError(f"{name} has no tool {missing[0]!r}. `herma mcp list {name}` shows its tools.")
    waiting = [tool for tool in tools or reviews if reviews[tool].state != "approved"]
    for tool in waiting:
        review = reviews[tool]
        echo_line(f"{tool} is {review.state}:")
        for line in json.dumps(review.tool, ensure_ascii=False, indent=2).split("\n"):
            echo_line(f"  │ {line}")
        for finding in review.findings:
            echo_line(f"  ! {finding}")
        if (tool in tools or not review.findings) if yes else click.confirm("Approve it?"):
            server.policy.approve([review.tool])
            echo_line(f"Approved {tool}.")
        else:
            echo_line(f"{tool} stays withheld.")
    if not waiting:
        click.echo("Nothing waits for approval.")


mcp.add_command(serve)
mcp.add_command(proxy)
