"""`herma wrap`."""

import os
import signal
import threading
from contextlib import nullcontext, suppress

import click
from msgspec.structs import replace

from herma.approvals.terminal import ask_at_terminal, has_terminal
from herma.backends.sandbox.relay import ENDING_SIGNALS, Terminal, fork_relay
from herma.cli.running import show_progress
from herma.config.home import local_user
from herma.config.keys import with_setting
from herma.config.loading import Config, load_config
from herma.filters.visible import visible
from herma.guard.api import Guard
from herma.guard.commands import REFUSED_EXIT
from herma.guard.gate import Refused
from herma.guard.wrapping import Allowance, run_wrapped
from herma.hosts.wrap_presets import PRESETS, prepared, preset_for
from herma.model import Caller, Context, HermaError


class _Ended(KeyboardInterrupt):
    """Its argument is the signal's number."""


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("argv", metavar="-- PROGRAM...", nargs=-1, required=True)
@click.option("--preset", type=click.Choice([*PRESETS, "none"]), help="Which agent it is. By default, its name says.")
@click.option("--env", "names", metavar="NAME", multiple=True, help="Pass on this variable, though it is secret.")
@click.option("--port", "ports", type=click.IntRange(1, 65535), multiple=True, help="Open this port of localhost.")
@click.pass_context
def wrap(
    ctx: click.Context, argv: tuple[str, ...], preset: str | None, names: tuple[str, ...], ports: tuple[int, ...]
) -> None:
    """Run a program, such as a whole agent, in the sandbox. Exits with its code, or 126 when it is refused."""
    config = load_config(profile=ctx.obj)
    config = replace(config, settings=with_setting(config.settings, "terminal.cwd", "."))
    granted = {name: _value(config, name) for name in names}
    preset = preset or preset_for(argv) or "none"
    if preset in PRESETS and (advice := PRESETS[preset].advice) and "danger" not in " ".join(argv):
        click.echo(f"herma: {advice}", err=True)
    is_attended = has_terminal()
    caller = Caller(local_user(), "wrap", Context.INTERACTIVE if is_attended else Context.UNATTENDED)
    terminal = fork_relay()
    _end_on_signals(terminal)
    try:
        with (
            Guard(config, approver=ask_at_terminal if is_attended else None, caller=caller) as guard,
            prepared(preset, config) if preset in PRESETS else nullcontext(Allowance()) as given,
        ):
            given = replace(given, variables={**given.variables, **granted}, ports=(*given.ports, *ports))
            code = run_wrapped(guard.gate, argv, given, terminal, show_progress)
    except Refused as refusal:
        click.echo(f"herma: {visible(str(refusal))}", err=True)
        code = REFUSED_EXIT
    except _Ended as ended:
        code = 128 + ended.args[0]
    ctx.exit(code)


def _value(config: Config, name: str) -> str:
    if (value := config.variable(name)) is None:
        raise HermaError(f"--env takes the name of a variable that is set, and {name.partition('=')[0]} is not.")
    return value


def _end_on_signals(terminal: Terminal | None) -> None:
    def end(number: int, _: object) -> None:
        for each in ENDING_SIGNALS:
            signal.signal(each, lambda *_: None)  # A second one must not cut the tidying short.
        raise _Ended(number)

    def follow_relay(terminal: Terminal) -> None:
        with suppress(OSError):
            terminal.report.recv(1)
        os.kill(os.getpid(), signal.SIGHUP)

    for number in ENDING_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, end)
    if terminal:
        threading.Thread(target=follow_relay, args=(terminal,), daemon=True).start()
