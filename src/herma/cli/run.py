"""`herma run`."""

import click

from herma.cli.running import run_text


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("words", metavar="COMMAND", nargs=-1, required=True)
@click.option("--yolo", is_flag=True, help="Do not ask. The floor and approvals.deny still hold.")
@click.option("--timeout", type=click.FloatRange(0, min_open=True), help="Seconds, instead of terminal.timeout.")
@click.pass_context
def run(ctx: click.Context, words: tuple[str, ...], yolo: bool, timeout: float | None) -> None:
    """Run a command under the guard. Exits with its code, or 126 when it is refused.

    One argument is shell text. Several are a program and its arguments.
    """
    if len(words) > 1:
        import shlex

        if " " in words[0] and words[1].partition("=")[0] in ("--yolo", "--timeout"):
            raise click.UsageError(f"Put {words[1].partition('=')[0]} before the command.")
        words = (shlex.join(words),)
    ctx.exit(run_text(words[0], ctx.obj, yolo, timeout))
