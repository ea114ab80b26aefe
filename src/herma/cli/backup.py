"""`herma backup` and `herma restore`. Neither reads the settings, which may be what is broken."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from herma.approvals.terminal import has_terminal
from herma.cli.common import check_can_confirm, confirm, yes_option
from herma.config.home import Home
from herma.filters.visible import visible
from herma.model import HermaError
from herma.ops.backup.archive import Summary
from herma.ops.backup.contents import LEFT_OUT, Advance
from herma.ops.backup.creating import check_target, create_backup
from herma.ops.backup.restoring import Restore, check_is_idle, finish_restore, open_archive
from herma.ops.backup.sealing import read_salt
from herma.wording import local_time

_VARIABLE = "HERMA_BACKUP_PASSPHRASE"
_SHORT_PASSPHRASE = 12


@click.command()
@click.argument("file")
def backup(file: str) -> None:
    """Write an encrypted copy of Herma's home, with every profile, to FILE.

    The passphrase is asked for, or taken from HERMA_BACKUP_PASSPHRASE. The gateway may keep running.
    """
    check_target(home := Home.find(), file)
    passphrase = _passphrase(is_new=True)
    made = create_backup(home, file, passphrase, _progress)
    click.echo(visible(f"Wrote and verified {file}: {_described(made.summary)}."))
    click.echo(f"Left out: {LEFT_OUT}. Workspaces and package caches lie outside the home.")
    for line in made.skipped:
        click.echo(visible(f"Left out: {line}"))
    if len(passphrase) < _SHORT_PASSPHRASE:
        click.echo("Warning: a passphrase this short can be guessed, and the backup holds your keys.", err=True)


@click.command()
@click.argument("file", required=False)
@yes_option
@click.option("--check", is_flag=True, help="Only verify the backup, and say what it holds.")
def restore(file: str | None, yes: bool, check: bool) -> None:
    """Replace Herma's home, with every profile, by the backup in FILE. What it replaces is kept.

    With no FILE, finish a restore that was cut short.
    """
    home = Home.find()
    if file is None:
        if check or (kept := finish_restore(home)) is None:
            raise click.UsageError("Give the FILE to restore from.")
    else:
        with open_archive(file) as archive:
            read_salt(archive)
            if not check:
                check_can_confirm(yes)
                check_is_idle(home)
            pending = Restore(home, archive, _passphrase(is_new=False), _progress)
            created = local_time(pending.summary.created, seconds=False)
            click.echo(visible(f"The backup of {created} is sound: {_described(pending.summary)}."))
            if check:
                return
            confirm(f"Replace everything in {home.path} with it?", yes)
            kept = pending.apply()
    click.echo(visible(f"Restored {home.path}." + f" The files that were there are in {kept}." * bool(kept)))


def _passphrase(is_new: bool) -> str:
    if given := os.environ.get(_VARIABLE):
        return given
    if not has_terminal():
        raise HermaError(f"There is no terminal to ask for the passphrase on. Set {_VARIABLE}.")
    return str(click.prompt("Passphrase", hide_input=True, confirmation_prompt=is_new, err=True))


@contextmanager
def _progress(step: str, size: int) -> Iterator[Advance]:
    with click.progressbar(length=size, label=f"{step:10}", file=sys.stderr, hidden=not sys.stderr.isatty()) as bar:
        yield bar.update
        bar.update(max(size - bar.pos, 0))


def _described(summary: Summary) -> str:
    return f"{summary.files:,} files, {summary.size / 1e6:,.1f} MB, profiles {', '.join(summary.profiles)}"
