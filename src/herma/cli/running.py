"""The work of `herma run`. It needs no click, which takes longer to load than the sandbox takes to run a command."""

import codecs
import os
import signal
import stat
import sys

from herma.approvals.terminal import ask_at_terminal, has_terminal
from herma.backends.protocol import INTERRUPTED_CODE, Stream
from herma.cli.streams import reopen_closed_streams
from herma.config.home import local_user
from herma.filters.visible import ControlStripper, visible
from herma.guard.api import Guard
from herma.guard.gate import YOLO_WARNING
from herma.model import Caller, Context, Decision, Verdict
from herma.policy.places import HOST_EXECUTED

_MOST_NAMED = 5
_NARROW_SETTINGS = {"sandbox.read": "sandbox.read_paths", "sandbox.write": "sandbox.write_paths"}


class _Passthrough:
    """Bytes go to a pipe as they are. A terminal gets no control sequences but plain colours."""

    def __init__(self) -> None:
        self._files = {"stdout": sys.stdout, "stderr": sys.stderr}
        self._filters = {
            name: (codecs.getincrementaldecoder("utf-8")("replace"), ControlStripper())
            for name, file in self._files.items()
            if file.isatty()
        }

    def __call__(self, stream: Stream, data: bytes) -> None:
        if stream in self._filters:
            decoder, stripper = self._filters[stream]
            data = stripper.feed(decoder.decode(data)).encode()
        file = self._files[stream]
        try:
            file.buffer.write(data)
            file.buffer.flush()
        except OSError:
            # What is left in the buffer would fail again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), file.fileno())
            raise


def _say(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)


def show_progress(done: int, total: int) -> None:
    if sys.stderr.isatty():
        _say("\r\x1b[K" + f"herma: checkpoint {done:,} of {total:,} files" * (done < total), end="")


def warn_of_yolo() -> None:
    import click

    click.secho(YOLO_WARNING, fg="red", bold=True, err=True)


def run_text(text: str, profile: str | None = None, yolo: bool = False, timeout: float | None = None) -> int:
    reopen_closed_streams()
    is_attended = has_terminal()
    caller = Caller(local_user(), "cli", Context.INTERACTIVE if is_attended else Context.UNATTENDED)
    approver = ask_at_terminal if is_attended else None
    with Guard.load(profile=profile, approver=approver, caller=caller, yolo=yolo, on_progress=show_progress) as guard:
        if guard.yolo:
            warn_of_yolo()
        received = _interrupt_on_signals(guard)
        try:
            result = guard.run(text, timeout=timeout, on_output=_Passthrough(), stdin=_piped_input())
        except BrokenPipeError:
            # The reader has gone, as `head` does. The command has been ended, and a shell would say the same.
            return 128 + signal.SIGPIPE
        _tell_of_loss(guard.transient_paths())
        if not (received or result.timed_out) and (names := guard.background_programs()):
            _say(
                f"herma: ended with this `herma run`: {visible(', '.join(names[:_MOST_NAMED]))}. "
                "To keep a server, run it in the foreground: `herma run 'COMMAND' &`."
            )
    if not result.ran:
        _say(f"herma: {visible(result.output)}")
        if not is_attended and result.decision.verdict is Verdict.ASK:
            _tell_operator(result.decision)
    return 128 + received[0] if received and result.exit_code == INTERRUPTED_CODE else result.exit_code


def _interrupt_on_signals(guard: Guard) -> list[int]:
    """Returns the list to which each signal is added as it comes."""
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        guard.interrupt()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:  # as under `nohup`
            signal.signal(number, interrupt)
    return received


def _piped_input() -> int | None:
    try:
        mode = os.fstat(0).st_mode
    except OSError:
        return None
    return 0 if stat.S_ISFIFO(mode) or stat.S_ISREG(mode) or stat.S_ISSOCK(mode) else None


def _tell_of_loss(paths: list[str]) -> None:
    if paths:
        named = ", ".join(paths[:_MOST_NAMED]) + f" and {len(paths) - _MOST_NAMED:,} more" * (len(paths) > _MOST_NAMED)
        _say(
            f"herma: not kept: {visible(named)}. The sandbox's /tmp, home folder and global settings are its own, and "
            "end with each `herma run`. Write inside the workspace, or add a folder to sandbox.write_paths."
        )


def _tell_operator(decision: Decision) -> None:
    import shlex

    _say("herma: run it in a terminal to be asked.")
    for finding in decision.objections:
        # To open for good what the host executes would be to give up the sandbox.
        is_protected = any(f"/{name}/" in f"{finding.target}/" for name in (*HOST_EXECUTED, ".husky"))
        if not is_protected and (setting := _NARROW_SETTINGS.get(finding.rule)):
            _say(
                visible(f"herma: or open it for good: herma config add {setting} {shlex.quote(finding.target)}"),
            )
