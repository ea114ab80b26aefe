"""`herma approve`."""

import os
import time
from collections.abc import Iterator
from contextlib import closing

import click

from herma.approvals.request import Choice
from herma.approvals.terminal import ask_at_terminal, has_terminal
from herma.config.home import Home, local_user
from herma.config.loading import load_config
from herma.config.profiles import list_profiles
from herma.filters.visible import visible
from herma.guard.hosted import answering
from herma.model import HermaError
from herma.store.database import Database
from herma.store.requests import GATEWAY, Requests, StoredRequest


@click.command()
@click.argument("request_id", metavar="[ID]", required=False)
@click.option("--deny", is_flag=True, help="Deny it without being asked.")
@click.pass_context
def approve(ctx: click.Context, request_id: str | None, deny: bool) -> None:
    """Answer a request from an agent that cannot ask you itself. With no ID, list those that wait.

    Exits with 0 once it is approved, and with 1 if it is denied or expires.
    """
    if request_id is None:
        waiting = [request for _, requests in _tables(ctx.obj) for request in requests.pending()]
        click.echo("\n".join(map(_line, waiting)) or "No request is waiting.")
        return
    profile, request = _find(request_id.strip().lower(), ctx.obj)
    config = load_config("/", profile)
    if request.status != "pending":
        raise HermaError(f"The request is already {request.status}. If it is still wanted, have the agent try again.")
    choice: Choice | None = Choice.DENY
    if not deny:
        if not has_terminal():
            raise HermaError("Only a person can approve. Run this in a terminal of your own.")
        answering.check_is_not_asker(request, config)
        click.echo(visible(f"Request {request.id}, from session {request.session}"))
        choice = ask_at_terminal(answering.as_shown(request))
    if choice is None:
        click.echo("The request has expired.")
        ctx.exit(1)
    answering.answer(config, request.id, choice, local_user())
    if choice is Choice.ALWAYS and not answering.can_be_saved(request):
        click.echo("The request came from inside `herma wrap`, so the grant holds for that session only.")
    sequel = "The agent goes on by itself." if request.question.asker == GATEWAY else "Tell the agent to try again."
    click.echo("Denied." if choice is Choice.DENY else f"Approved. {sequel}")
    ctx.exit(int(choice is Choice.DENY and not deny))


def _tables(chosen: str | None) -> Iterator[tuple[str, Requests]]:
    """A hook may run under another profile than the active one."""
    home = Home.find()
    for profile in [home.choose(chosen)[0]] if chosen else list_profiles(home):
        with closing(Database(home.folder(profile))) as database:
            if os.path.exists(database.path):
                yield profile, Requests(database)


def _find(request_id: str, chosen: str | None) -> tuple[str, StoredRequest]:
    for profile, requests in _tables(chosen):
        if request := requests.find(request_id):
            return profile, request
    raise HermaError(f"There is no request {request_id[:80]!a}. `herma approve` lists those that wait.")


def _line(request: StoredRequest) -> str:
    question = request.question
    text = " ".join(question.action.text.split())
    left = f"{max(request.expires - time.time(), 0):.0f} s left"
    return visible(f"{request.id}  {question.caller.channel:7} {left:>10}  {text[:100]}{'…' * (len(text) > 100)}")
