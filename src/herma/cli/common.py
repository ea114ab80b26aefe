"""What several commands share."""

import sys
import time
from collections.abc import Callable
from contextlib import closing
from datetime import datetime
from typing import TYPE_CHECKING

import click

from herma.config.home import Home
from herma.filters.visible import one_line, visible
from herma.model import HermaError

if TYPE_CHECKING:
    from herma.store.database import Database

DECLINED_EXIT = 1
VERDICT_COLOURS = {"allow": "green", "ask": "yellow", "deny": "red"}
_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}

yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask.")


class _ListingGroup(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        rest = args[2:] if args[:1] in (["-p"], ["--profile"]) else args
        names_command = bool(rest) and not rest[0].startswith("-")
        wants_help = len(args) == 1 and args[0] in ctx.help_option_names
        return super().parse_args(ctx, args if names_command or wants_help else ["list", *args])


def listing_group(function: Callable[..., None]) -> click.Group:
    """A group that runs its `list` command when no other is named."""
    return click.group(cls=_ListingGroup)(function)


def echo_line(text: str) -> None:
    click.echo(one_line(text))


def check_can_confirm(yes: bool) -> None:
    if not (yes or sys.stdin.isatty()):
        raise HermaError("There is no terminal to ask on, so nothing was changed. Add --yes to go ahead.")


def confirm(question: str, yes: bool) -> None:
    """Ends the command unless the user agrees."""
    check_can_confirm(yes)
    if not (yes or click.confirm(visible(question))):
        click.echo("Nothing was changed.")
        raise click.exceptions.Exit(DECLINED_EXIT)


def moment(ctx: click.Context, param: click.Parameter, text: str | None) -> float | None:
    """The callback of an option that takes an age or a date."""
    if text is None:
        return None
    text = text.strip()
    number, unit = text[:-1], text[-1:].lower()
    try:
        if unit in _SECONDS_IN and number.isdecimal():
            return max(0.0, time.time() - int(number) * _SECONDS_IN[unit])
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        raise click.BadParameter("give an age (90m, 12h, 7d, 2w) or a date (2026-03-01, 2026-03-01T14:30).") from None


def state_database(profile: str | None) -> "closing[Database]":
    """The settings are not loaded: what is stored must stay readable when they are broken."""
    from herma.store.database import Database

    return closing(Database(Home.find().choose(profile)[1]))
