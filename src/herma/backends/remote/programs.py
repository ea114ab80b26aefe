"""An engine's own command-line client: calls, long-lived streams, and clean-up that outlives Herma."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import threading
from collections.abc import Sequence

from herma.backends.inside.processes import SIGKILL, send
from herma.backends.remote.venue import Venue
from herma.filters.visible import visible
from herma.model import HermaError
from herma.policy.places import is_within

_PARTING_SECONDS = 5
_PREAMBLE = rb"^(?:(?:docker|ssh|FATAL|Error|Error response from daemon): +)+"
# A shell costs next to nothing while it waits. Its input ends when Herma does, however that happens.
_WHEN_INPUT_ENDS = 'while read -r _; do :; done; exec "$@"'


def last_words(text: bytes) -> bytes:
    """The line that says what went wrong, without the advice that clients put after it."""
    lines = [line.strip() for line in text[-4000:].splitlines()]
    advice = (b"See '", b"Run '", b"command terminated with exit code")
    return next((line for line in reversed(lines) if line and not line.startswith(advice)), b"")


def one_line(text: bytes) -> str:
    line = re.sub(_PREAMBLE, b"", last_words(text))
    return visible(line[:500].decode(errors="replace")).rstrip(".?")


class Failed(HermaError):
    pass


class Program:
    def __init__(self, venue: Venue, names: Sequence[str], granted: tuple[str, ...] = ()) -> None:
        """The first of `names` that is installed. It also gets the variables whose names start with `granted`."""
        config = venue.config
        # Commands may be able to write these folders.
        exposed = [mount.here for mount in venue.mounts if mount.writable]
        exposed += [config.workspace] if not is_within(config.user_home, config.workspace) else []
        path = ":".join(
            folder
            for folder in os.get_exec_path(config.environ)
            if os.path.isabs(folder) and not any(is_within(os.path.realpath(folder), each) for each in exposed)
        )
        found = next(filter(None, (shutil.which(name, path=path) for name in names)), None)
        if not found:
            needed = " or ".join(f"`{name}`" for name in names)
            raise HermaError(f"The {venue.settings.backend} backend needs {needed}, which is not on PATH.")
        own = {name: value for name, value in {**config.environ, **config.dotenv}.items() if name.startswith(granted)}
        self._patience = venue.patience
        self.argv = [found]
        self.name = os.path.basename(found)
        self.environ = {**venue.environ, **own, "PATH": path}

    def start(self, argv: Sequence[str], **streams: object) -> "subprocess.Popen[bytes]":
        try:
            return subprocess.Popen(argv, env=self.environ, cwd="/", start_new_session=True, **streams)  # type: ignore[call-overload,no-any-return]
        except (OSError, ValueError) as error:
            raise HermaError(f"Cannot start {self.name}: {error}.") from None

    def call(self, *arguments: str, stdin: bytes = b"", seconds: float = 60) -> tuple[str, str]:
        """What it printed on each stream. Raises `Failed` with its last words."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with self.start([*self.argv, *arguments], **pipes) as process:
            try:
                assert process.stdin
                with contextlib.suppress(BrokenPipeError):  # `communicate` gives up on input when it times out.
                    os.write(process.stdin.fileno(), stdin)
                for wait in self._patience(seconds):
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        out, err = process.communicate(timeout=wait)
                        break
                else:
                    raise Failed(f"{self.name} did not answer in {seconds:g} seconds")
            finally:
                if process.returncode is None:
                    send(-process.pid, SIGKILL)
        if process.returncode:
            raise Failed(one_line(err) or f"{self.name} ended with code {process.returncode}")
        return out.decode(errors="replace"), err.decode(errors="replace")


class ProgramChannel:
    """A client whose standard input and output lead to the far side."""

    def __init__(self, program: Program, arguments: Sequence[str], third: socket.socket | None = None) -> None:
        """`third` becomes its descriptor 3."""
        self.stream, far = socket.socketpair()
        argv = [*program.argv, *arguments]
        if third:
            argv = ["/bin/sh", "-c", 'exec "$@" 3<&0 <&1', "sh", *argv]
        with far:
            self._process = program.start(argv, stdin=third or far, stdout=far, stderr=subprocess.PIPE)
        self._words = b""
        self._listener = threading.Thread(target=self._listen, name="herma-stderr", daemon=True)
        self._listener.start()

    def _listen(self) -> None:
        assert self._process.stderr
        with self._process.stderr as errors:
            while data := os.read(errors.fileno(), 4096):
                self._words = (self._words + data)[-4000:]

    def close(self) -> bytes:
        with self.stream:
            # The end of its input ends the runner, and the client leaves once that has tidied up.
            with contextlib.suppress(OSError):
                self.stream.shutdown(socket.SHUT_RDWR)
            try:
                self._process.wait(_PARTING_SECONDS)
            except subprocess.TimeoutExpired:
                send(-self._process.pid, SIGKILL)
                self._process.wait()
        self._listener.join(0.5)
        return last_words(self._words)


class Removal:
    """Runs a command when told to, or else when this process ends, even by SIGKILL."""

    def __init__(self, program: Program, argv: Sequence[str]) -> None:
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._process = program.start(["/bin/sh", "-c", _WHEN_INPUT_ENDS, "herma-removal", *argv], **streams)

    def run(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.communicate(timeout=30)
