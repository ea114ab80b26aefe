"""Runs one program, such as a whole agent, as a command of a sandbox of its own."""

import contextlib
import os
import shlex
import socket
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from msgspec import structs

from herma.backends.channel import interpreter
from herma.backends.inside import terminal as leader
from herma.backends.protocol import SESSION_ACCESS, Egress, OnOutput
from herma.backends.sandbox.backend import SandboxBackend
from herma.backends.sandbox.plan import Area
from herma.backends.sandbox.planning import is_too_broad, show
from herma.backends.sandbox.ports import in_background
from herma.backends.sandbox.relay import Terminal
from herma.config.loading import Config
from herma.model import HermaError
from herma.policy.places import is_within_any

# What agents load from a project, and which can start programs or grant itself tools.
_EXTENSIONS = """
    .claude/agents .claude/commands .claude/skills .agents/skills .codex/agents .codex/skills .cursor/commands
    .cursor/hooks .gemini/.env .gemini/agents .gemini/commands .gemini/extensions .gemini/hooks .gemini/policies
    .gemini/skills .gemini/sandbox.Dockerfile .gemini/sandbox.bashrc .hermes/plugins
"""


class WrappingBackend(SandboxBackend):
    def __init__(self, config: Config, environ: Mapping[str, str], egress: Egress, terminal: Terminal | None) -> None:
        super().__init__(config, environ, egress)
        self._terminal = terminal
        if terminal:
            del self._state.exports["GIT_EDITOR"]
            self._state.exports.update((name, environ[name]) for name in environ.keys() & {"GIT_EDITOR"})
        extensions = tuple(f"{config.workspace}/{name}" for name in _EXTENSIONS.split())
        self._plan = structs.replace(
            self.plan,
            devices=(terminal.name,) if terminal else (),
            protected=(*self.plan.protected, *extensions),
            extensions=extensions,
        )
        if self.plan.nearest(config.workspace)[1].why != "workspace":
            raise HermaError(
                f"{config.workspace} is not one project's folder, so it is not opened. Start in a project."
            )

    def show(self, paths: Iterable[str]) -> None:
        """Read-only, and never credentials or Herma's home."""
        show(self.plan, paths, "the wrapped program", self._config.user_home)

    def show_program(self, word: str) -> None:
        """The program, with the `node_modules` or the virtual environment that it is part of."""
        import shutil

        found = shutil.which(word, path=self._config.environ.get("PATH"))
        if not found or is_within_any(found := os.path.abspath(found), self.plan.projects):
            return
        real = os.path.realpath(found)
        above, modules, _ = real.partition("/node_modules/")
        prefix = os.path.dirname(os.path.dirname(real))
        if modules:
            self.show([above + modules])
        elif os.path.isfile(f"{prefix}/pyvenv.cfg") and not is_too_broad(prefix, self._config.user_home):
            self.show([prefix, os.path.dirname(os.path.dirname(os.path.realpath(f"{prefix}/bin/python")))])
        self.show([found])

    def lend(self, folder: str, fixed: Iterable[str] = ()) -> None:
        """A folder that Herma made for the program to write, but for the `fixed` files in it."""
        self.plan.areas[folder] = Area("write", "the wrapped program's state")
        self.plan.areas.update(dict.fromkeys(fixed, Area("read", "the wrapped program's policy")))

    @contextlib.contextmanager
    def listening(self, name: str, serve: Callable[[socket.socket], None]) -> Iterator[str]:
        """The path of a socket that the program may connect to. Its connections are served one at a time."""
        self.confinement()
        address, is_over = f"{self._layout.tools}/{name}", False

        def accept() -> None:
            while not is_over:
                with contextlib.suppress(OSError), listener.accept()[0] as connection:
                    serve(connection)

        with socket.create_server(address, family=socket.AF_UNIX) as listener:
            thread = in_background(accept)
            try:
                yield address
            finally:
                is_over = True
                with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as waking:
                    waking.connect(address)
                thread.join(1)

    def run_program(self, argv: Sequence[str], on_output: OnOutput) -> int:
        """Streams that are not the terminal go through pipes: a file's descriptor could be reopened for writing."""
        streams = self._terminal.streams if self._terminal else ()
        with self._led(argv) as words:
            stdin = None if 0 in streams else 0
            return self.run(f"exec -- {shlex.join(words)}", on_output, float("inf"), SESSION_ACCESS, stdin).code

    @contextlib.contextmanager
    def _led(self, argv: Sequence[str]) -> Iterator[Sequence[str]]:
        if not (terminal := self._terminal):
            yield argv
            return
        self.confinement()
        script, address = f"{self._layout.tools}/terminal.py", f"{self._layout.tools}/terminal"
        with open(leader.__file__, "rb") as source, open(script, "xb") as copy:
            copy.write(source.read())
        sys.stderr.flush()
        for stream in set(terminal.streams) - {0}:
            os.dup2(terminal.report.fileno(), stream)

        def hand_over() -> None:
            with contextlib.suppress(OSError), listener.accept()[0] as connection:
                os.unlink(address)
                socket.send_fds(connection, [b"t"], terminal.handed)
            for descriptor in terminal.handed:
                os.close(descriptor)

        with socket.create_server(address, family=socket.AF_UNIX) as listener:
            in_background(hand_over)
            yield [interpreter(), "-I", "-S", script, address, "".join(map(str, terminal.streams)), *argv]
