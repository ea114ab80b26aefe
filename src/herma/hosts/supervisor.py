"""Gives the host an answer in time, whatever becomes of the process that works it out.

Every host runs the call when its hook crashes or is late. So the work is done in a child, which may hang in C, be
killed or never get its input, while this process only waits. The child sends answers a line each, and the last whole
one counts: first what to say should it get no further, then the real one.

A caller that itself refuses when the hook dies, as the installed command line does, is spared the child.
"""

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

HOSTS = ("claude", "codex", "gemini", "cursor", "hermes")
DEADLINE_SECONDS = 15.0
FAILED = "Herma failed or ran out of time, so this is refused. Try again, and tell the user if it happens again."
_OPTIONS = ("--home", "--profile", "--deadline", "--on-failure")
_SIGKILL = 9


def run_hook(words: list[str]) -> "NoReturn":
    started, host = time.monotonic(), next((word for word in words if word in HOSTS), "")
    if host == "cursor":
        answers = [f'{{"permission":"deny","user_message":"{FAILED}","agent_message":"{FAILED}"}}'.encode()]
    else:
        answers = [f'{{"decision":"block","reason":"{FAILED}"}}'.encode()]
    output = os.dup(1)

    def finish() -> "NoReturn":
        try:
            with open(output, "wb") as file:
                file.write(answers[-1] and answers[-1] + b"\n")
        finally:
            # Where the host is not known, neither is the form that it obeys; most refuse on this code.
            os._exit(0 if host else 2)

    try:
        options = _options(host, words)
        deadline = started + min(float(options.get("--deadline", DEADLINE_SECONDS)), 3600)
        if options.get("--on-failure") == "die":
            _die_at(deadline)
            _work(host, options, deadline, answers.append, finish)
        answers += _from_child(host, options, deadline, output).split(b"\n")[:-1]
    except BaseException as error:
        os.write(2, f"herma: {error}\n".encode(errors="replace"))
    finally:
        finish()


def _options(host: str, words: list[str]) -> dict[str, str]:
    if not host:
        raise ValueError(f"name the host: one of {', '.join(HOSTS)}.")
    rest = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else (word,))]
    rest.remove(host)
    if len(rest) % 2 or not set(rest[::2]).issubset(_OPTIONS):
        raise ValueError(f"the hook takes only {', '.join(_OPTIONS)}, each with a value.")
    return dict(zip(rest[::2], rest[1::2], strict=True))


def _die_at(deadline: float) -> None:
    """The kernel does it, so no hang in C can put it off."""
    import _signal as signal  # type: ignore[import-not-found]  # `signal` would first build three enums

    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    signal.setitimer(signal.ITIMER_REAL, max(deadline - time.monotonic(), 0.001))


def _from_child(host: str, options: dict[str, str], deadline: float, output: int) -> bytes:
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            os.close(reading)
            os.close(output)  # The host must not wait for a child that cannot be killed to close it.
            pipe = os.fdopen(writing, "wb")

            def send(answer: bytes) -> None:
                pipe.write(answer + b"\n")
                pipe.flush()

            _work(host, options, deadline, send, lambda: os._exit(0))
        finally:
            os._exit(0)
    import select

    os.close(writing)
    chunks: list[bytes] = []
    while (left := deadline - time.monotonic()) > 0 and select.select([reading], [], [], left)[0]:
        if not (chunk := os.read(reading, 1 << 16)):
            os.waitpid(child, 0)
            break
        chunks.append(chunk)
    else:
        os.kill(child, _SIGKILL)
    return b"".join(chunks)


def _work(
    host: str, options: dict[str, str], deadline: float, send: "Callable[[bytes], None]", end: "Callable[[], NoReturn]"
) -> "NoReturn":
    try:
        # Nothing that it prints may pass for an answer.
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, 1)
        if not os.environ.get("HERMA_DEBUG"):
            os.dup2(nowhere, 2)
        from herma.startup import prepare

        prepare()
        from herma.hosts.hook import answers

        for answer in answers(host, options, deadline):
            if answer is None:
                end()
            send(answer.encode())
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
    finally:
        end()
