"""A byte stream to a runner, and the one kind of it that is a child process of this machine."""

import contextlib
import importlib.machinery
import marshal
import os
import select
import socket
import sys
from collections.abc import Mapping, Sequence
from typing import Protocol

from herma.backends.inside.processes import SIGKILL, send, start_session
from herma.model import HermaError

_PACKAGE = "herma.backends.inside"
RUNNER_MODULES = ("wire", "files", "processes", "linux", "runner", "reaper")
_PARTING_MILLISECONDS = 3000

# The code arrives on the channel, so the far end needs no sight of Herma's files, and nothing shows in `ps`.
BOOTSTRAP = f"""# herma runner
import marshal, os, sys
modules, arguments, unused = marshal.loads(sys.stdin.buffer.read(int(sys.stdin.buffer.read(10))))
os.closerange(unused, 1 << 16)
for name in 'herma', 'herma.backends', '{_PACKAGE}':
    package = sys.modules[name] = type(sys)(name)
for name, code in modules:
    module = sys.modules['{_PACKAGE}.' + name] = vars(package)[name] = type(sys)(name)
    exec(code, vars(module))
module.main(**arguments)
os._exit(0)
"""


class Channel(Protocol):
    """All that a backend has to open. The far end speaks the protocol of `inside.wire`."""

    @property
    def stream(self) -> socket.socket: ...

    def close(self) -> bytes:
        """Ends the runner and all that it started. Returns its last words, if it had any."""


def interpreter() -> str:
    return os.path.realpath(sys.executable)


def find_program(name: str, folders: Sequence[str]) -> str | None:
    """The system's copy comes first: a folder on PATH may be one that commands can write."""
    for folder in ("/usr/bin", "/bin", *folders):
        path = os.path.join(folder, name)
        if os.path.isabs(folder) and os.path.isfile(path) and os.access(path, os.X_OK):
            return os.path.realpath(path)
    return None


def find_shell(folders: Sequence[str]) -> str:
    if shell := find_program("bash", folders):
        return shell
    raise HermaError("Commands need bash, which is not installed.")


def _code(name: str) -> object:
    path = os.path.join(os.path.dirname(__file__), "inside", f"{name}.py")
    return importlib.machinery.SourceFileLoader(name, path).get_code(name)


def spawn(argv: Sequence[str], descriptors: Sequence[int]) -> int:
    """Starts a program in a session of its own, with no variables and with `descriptors` as its 0, 1, 2..."""
    import fcntl

    # Copies above the targets, so that placing one cannot overwrite another.
    copies = [fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, len(descriptors)) for descriptor in descriptors]
    try:
        return start_session(argv[0], list(argv), {}, dict(enumerate(copies)))
    except OSError as error:
        raise HermaError(f"Cannot start {argv[0]}: {error.strerror}.") from None
    finally:
        for copy in copies:
            os.close(copy)


class ProcessChannel:
    """A bare interpreter, behind `launcher` if given, that calls `main(**arguments)` of the last of `modules`."""

    def __init__(
        self,
        modules: Sequence[str],
        arguments: Mapping[str, object],
        launcher: Sequence[str] = (),
        descriptors: Sequence[int] = (),
    ) -> None:
        self.stream, far = socket.socketpair()
        self._errors, far_errors = socket.socketpair()
        with far, far_errors:
            ends = [far.fileno(), far.fileno(), far_errors.fileno(), *descriptors]
            argv = [*launcher, interpreter(), "-I", "-S", "-X", "utf8", "-c", BOOTSTRAP]
            self.pid = spawn(argv, ends)
        code = [(name, _code(name)) for name in (*RUNNER_MODULES, *modules)]
        program = marshal.dumps((code, dict(arguments), len(ends)))
        # A launcher that has failed already is reported by whoever waits for `ready`.
        with contextlib.suppress(ConnectionError):
            self.stream.sendall(b"%010d%s" % (len(program), program))

    def close(self) -> bytes:
        with self.stream, self._errors:
            with contextlib.suppress(OSError):
                self.stream.shutdown(socket.SHUT_RDWR)
            # The reaper holds this open until everything under it has ended.
            poll, words = select.poll(), b""
            poll.register(self._errors, select.POLLIN)
            while (ended := poll.poll(_PARTING_MILLISECONDS)) and (data := self._errors.recv(4096)):
                words = (words + data)[-1000:]
        if not ended:
            send(-self.pid, SIGKILL)
        with contextlib.suppress(ChildProcessError):
            os.waitpid(self.pid, 0)
        return words.strip().rpartition(b"\n")[2]
