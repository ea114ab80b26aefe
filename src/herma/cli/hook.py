"""`herma hook`, for its help and for calls with a profile. `herma.cli.main` usually takes a shorter way."""

import click

from herma.hosts.supervisor import run_hook


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", metavar="HOST", nargs=-1, type=click.UNPROCESSED)
@click.pass_context
def hook(ctx: click.Context, words: tuple[str, ...]) -> None:
    """Judge another agent's tool call, given as that agent's JSON on standard input.

    HOST is claude, codex, gemini, cursor or hermes. `herma protect` installs this command.

    \b
    --home FOLDER       Herma's home. HERMA_* variables that could loosen policy are then ignored.
    --profile NAME      The profile whose policy applies.
    --deadline SECONDS  Refuse if there is no answer by then; 15 by default.
    --on-failure die    On a crash or at the deadline, die with no answer. For a caller that then refuses.
    """
    run_hook([*words, *(("--profile", ctx.obj) if ctx.obj else ())])
