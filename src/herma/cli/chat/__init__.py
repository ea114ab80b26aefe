"""`herma chat`."""

import fcntl
import io
import sys
import termios
from contextlib import suppress

import click

from herma.agent.chat import Chat
from herma.cli.chat.keyboard import signals_interrupting
from herma.cli.chat.screen import Screen
from herma.config.home import local_user
from herma.config.loading import Config, load_config
from herma.filters.visible import visible
from herma.guard.api import Guard
from herma.model import Caller, Context, HermaError
from herma.models.endpoints import is_set_up
from herma.ops.advisories import startup_lines

_LONGEST_QUERY = 8 << 20
_EXIT_CODES = {"answered": 0, "cut_short": 1, "blocked": 1, "out_of_steps": 1, "interrupted": 130}


@click.command()
@click.option(
    "-q",
    "--query",
    metavar="TEXT",
    multiple=True,
    help="Answer once and exit; '-' reads standard input, and several are joined. Nobody is asked.",
)
@click.option("--yolo", is_flag=True, help="Do not ask. The floor and approvals.deny still hold.")
@click.option("-r", "--resume", metavar="ID", help="Go on with a stored conversation.")
@click.pass_context
def chat(ctx: click.Context, query: tuple[str, ...], yolo: bool, resume: str | None) -> None:
    """Talk to the agent. Everything that it does passes through the guard."""
    config = load_config(".", ctx.obj)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A model writes in any script, whatever the locale is.
    for line in startup_lines(config):
        Screen(sys.stderr).notice(line)
    if query or not sys.stdin.isatty():
        if query and "-" not in query and _has_unread_input():
            Screen(sys.stderr).notice("Standard input was not read. To send it too, add: -q -")
        text = "\n\n".join(_piped_query() if part == "-" else part for part in query or ("-",))
        ctx.exit(_answer_once(config, text, yolo, resume))
    from herma.cli.chat.interactive import converse

    if not is_set_up(config):
        from herma.cli.setup import walk_through

        click.echo("No model is set up yet.\n")
        walk_through(config)
        config = load_config(".", ctx.obj)
    converse(config, yolo, resume)


def _has_unread_input() -> bool:
    """It is not read unasked: it may be a loop's own list, or a pipe that never ends."""
    with suppress(OSError, ValueError):
        return not sys.stdin.isatty() and any(fcntl.ioctl(sys.stdin, termios.FIONREAD, bytes(4)))
    return False


def _piped_query() -> str:
    data = sys.stdin.buffer.read(_LONGEST_QUERY + 1)
    if len(data) > _LONGEST_QUERY:
        raise HermaError(f"The query is longer than {_LONGEST_QUERY >> 20} MiB.")
    if not data.strip():
        raise HermaError("Standard input is empty. Give a query with -q TEXT, or chat at a terminal.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise HermaError("The query on standard input is not UTF-8 text.") from None


def _answer_once(config: Config, query: str, yolo: bool, resume: str | None) -> int:
    """Standard output gets the reply and nothing else."""
    screen = Screen(sys.stderr, shows_results=False)
    caller = Caller(local_user(), "cli", Context.SINGLE_QUERY)
    with Chat(lambda: Guard(config, caller=caller, yolo=yolo, on_notice=screen.notice), resume=resume) as session:
        if session.agent.guard.yolo:
            screen.warn_of_yolo()
        with signals_interrupting(session.agent):
            reply = session.say(query, on_tool=screen.tool)
    if reply.text:
        click.echo((visible(reply.text) if sys.stdout.isatty() else reply.text).rstrip("\n"))
    if reply.notice:
        screen.notice(reply.notice)
    return _EXIT_CODES[reply.ending]
