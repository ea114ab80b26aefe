"""Runs programs on the host for one call, in a folder that no command can reach."""

import contextlib
import os
import select
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence

from herma.backends.protocol import Stream
from herma.backends.sandbox.plan import Plan
from herma.backends.sandbox.shims import ShimCall
from herma.guard.session import Session
from herma.model import HermaError

_CHUNK = 1 << 16
_LOOK_MILLISECONDS = 100
_PARTING_SECONDS = 2
_OF_ANOTHER_PROGRAM = ("HERMA_", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_", "GIT_COMMON_DIR")
_NO_TERMINAL = {"GIT_TERMINAL_PROMPT": "0", "GH_PROMPT_DISABLED": "1", "AWS_PAGER": "", "PAGER": "cat"}
Process = subprocess.Popen[bytes]


def user_environment(session: Session, plan: Plan) -> dict[str, str]:
    """The user's own variables, less every mention of a place that commands can write."""
    environ = {}
    for name, value in session.config.environ.items():
        parts = value.split(":")
        kept = [
            part for part in parts if not any(w[0] == "/" and plan.is_exposed(w) for w in (*part.split(), part) if w)
        ]
        if name == "PATH":
            kept = [part for part in kept if part.startswith("/")]
        if kept and not name.startswith(_OF_ANOTHER_PROGRAM):
            environ[name] = ":".join(kept)
    return environ | _NO_TERMINAL


def find_tool(name: str, environ: Mapping[str, str], plan: Plan) -> str | None:
    for folder in os.get_exec_path(environ):
        path = os.path.join(folder, name)
        if os.path.isfile(path) and os.access(path, os.X_OK) and not plan.is_exposed(path):
            return path
    return None


class Host:
    def __init__(self, session: Session, plan: Plan, call: ShimCall, folder: str, environ: Mapping[str, str]) -> None:
        self.session, self.plan, self.call, self.folder = session, plan, call, folder
        self.environ = dict(environ)
        self.cwd = f"{folder}/cwd"
        os.mkdir(self.cwd)
        # Git would otherwise look for a repository in the folders above.
        self.environ["GIT_CEILING_DIRECTORIES"] = os.path.dirname(folder)

    @contextlib.contextmanager
    def started(self, argv: Sequence[str], stdin: int = subprocess.DEVNULL) -> Iterator[Process]:
        if not (program := find_tool(argv[0], self.environ, self.plan)):
            raise HermaError(f"{argv[0]} is not installed on the host, outside the folders that commands can write.")
        with subprocess.Popen(
            [program, *argv[1:]],
            bufsize=0,
            cwd=self.cwd,
            env={**self.environ, "PWD": self.cwd},
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        ) as process:
            try:
                yield process
            finally:
                _stop(process)

    def output(self, process: Process) -> Iterator[tuple[Stream, bytes]]:
        """Until the process ends. What it leaves behind, such as a shared ssh connection, may hold the pipes open."""
        assert process.stdout and process.stderr
        streams: dict[int, Stream] = {process.stdout.fileno(): "stdout", process.stderr.fileno(): "stderr"}
        poll = select.poll()
        for descriptor in streams:
            poll.register(descriptor, select.POLLIN)
        while (is_running := process.poll() is None) or streams:
            if self.call.has_gone():
                raise ConnectionAbortedError
            ready = poll.poll(is_running * (_LOOK_MILLISECONDS if streams else 2))
            if not (ready or is_running):
                return
            for descriptor, _ in ready:
                if data := os.read(descriptor, _CHUNK):
                    yield streams[descriptor], data
                else:
                    poll.unregister(descriptor)
                    del streams[descriptor]

    def relay(self, process: Process, *, is_text: bool = True, kept: bytearray | None = None) -> int:
        """Redacts before the sandbox sees anything, since a command could encode it. Stdout goes to `kept` if given."""
        secrets = self.session.secrets
        redactors = {"stdout": secrets.stream(), "stderr": secrets.stream()}
        for stream, data in self.output(process):
            if stream == "stdout" and kept is not None:
                kept += data
            else:
                self.call.write(stream, redactors[stream].feed(data) if is_text or stream == "stderr" else data)
        self.call.write("stdout", redactors["stdout"].finish())
        self.call.write("stderr", redactors["stderr"].finish())
        return process.returncode if process.returncode >= 0 else 128 - process.returncode

    def run(self, argv: Sequence[str], *, with_input: bool = False) -> int:
        with contextlib.ExitStack() as stack:
            stdin = stack.enter_context(self.call.take_input()).fileno() if with_input else subprocess.DEVNULL
            return self.relay(stack.enter_context(self.started(argv, stdin)))

    def ask(self, *argv: str, quietly: bool = False) -> tuple[int, str]:
        """A program's exit code and output, for Herma's own use."""
        kept = bytearray()
        with self.started(argv) as process:
            if quietly:
                kept += b"".join(data for stream, data in self.output(process) if stream == "stdout")
            else:
                self.relay(process, kept=kept)
        return process.returncode, os.fsdecode(bytes(kept))


def _stop(process: Process) -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        if process.poll() is None:
            with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, number)
                process.wait(_PARTING_SECONDS)
