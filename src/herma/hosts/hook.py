"""Carries one event from a host to the guard, and the ruling back."""

import os
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from herma.guard.hosted.calls import WRAPPED_HOME, Ruling
from herma.hosts import replies
from herma.hosts.events import MAX_INPUT_BYTES, Event, read_event
from herma.model import HermaError

if TYPE_CHECKING:
    from herma.guard.hosted.session import HostedSession

_WITHHELD = "Herma could not check this result for secrets, so it is withheld. The call did run."
# A project can set variables for some hosts, which pass them on to their hooks. This one can only tighten.
_KEPT_VARIABLE = "HERMA_WRITE_SAFE_ROOT"


def answers(host: str, options: dict[str, str], deadline: float) -> Iterator[str | None]:
    """Each answer replaces the one before it. None says that the process can end."""
    event = None
    try:
        with open(0, "rb", closefd=False) as source:
            event = read_event(host, source.read(MAX_INPUT_BYTES + 1), os.environ)
        if event.moment == "start" and host == "claude" and (script := os.environ.get("CLAUDE_ENV_FILE")):
            from herma.hosts.claude_shell import set_trap

            set_trap(event.call, script)
        if event.moment in ("start", "other") or (event.moment == "before" and not event.call.steps):
            yield replies.ruling(event, Ruling("pass"))
            return
        if event.moment != "before":
            yield replies.withheld(event, _WITHHELD)
        session, answer = _answer(event, _environment(options), deadline - time.monotonic())
        yield answer
    except Exception as error:
        yield _failure(host, event, error)
        return
    # The host has its answer by now, and no failure here may take it back.
    if event.moment == "after":
        session.after(event.outcome)
    elif event.moment == "end":
        session.end_turn()
    session.close()
    # Returning would free the session, and so close its database after all.
    yield None


def _answer(event: Event, environ: dict[str, str], seconds: float) -> tuple["HostedSession", str]:
    if event.moment == "before":
        from herma.guard.hosted.ruling import JudgedSession

        judged = JudgedSession(event.call, environ, seconds)
        return judged, replies.ruling(event, judged.before())
    from herma.guard.hosted.session import HostedSession
    from herma.guard.structured import redacted

    session = HostedSession(event.call, environ, seconds)
    if event.moment == "shell failed":
        from herma.hosts.claude_shell import mask_output

        mask_output(session.redact, _WITHHELD)
    return session, replies.result(event, redacted(event.result, session.redact, keeps=replies.is_media))


def _environment(options: dict[str, str]) -> dict[str, str]:
    environ = dict(os.environ)
    if "--home" in options:
        environ = {name: value for name, value in environ.items() if name[:6] != "HERMA_" or name == _KEPT_VARIABLE}
        environ["HERMA_HOME"] = options["--home"]
    if "--profile" in options:
        environ["HERMA_PROFILE"] = options["--profile"]
    # Outside a wrap, where the home can be seen, the variable counts for nothing.
    if (lent := os.environ.get(WRAPPED_HOME)) and "--home" in options and _is_hidden(options["--home"]):
        environ |= {"HERMA_HOME": lent, WRAPPED_HOME: lent, "HERMA_PROFILE": "default"}
    return environ


def _is_hidden(folder: str) -> bool:
    try:
        return not os.listdir(folder)
    except OSError:
        return True


def _failure(host: str, event: Event | None, error: Exception) -> str:
    from herma.filters.secrets.redactor import Redactor
    from herma.filters.visible import visible

    cause = str(error) if isinstance(error, HermaError | OSError) else f"internal error: {type(error).__name__}"
    # The settings may be what is broken, so only the shapes of secrets are known here.
    cause = visible(Redactor(os.urandom(32)).redact(cause)[:2000])
    if event and event.moment != "before":
        return replies.withheld(event, f"{_WITHHELD} Tell the user: {cause}")
    return replies.refusal(host, f"Herma could not judge this, so it is refused. Tell the user: {cause}")
