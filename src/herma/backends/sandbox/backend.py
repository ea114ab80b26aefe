"""The default backend: commands run confined, on this machine."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

from herma.backends.local import open_local_channel
from herma.backends.protocol import SESSION_ACCESS, Access, Confinement, Egress, Exit, OnOutput, Stdin
from herma.backends.sandbox.layout import Layout
from herma.backends.session import LazyRunner, Session
from herma.backends.state import first_state, inert
from herma.config.loading import Config
from herma.model import HermaError

if TYPE_CHECKING:
    from herma.backends.sandbox.plan import Plan
    from herma.backends.sandbox.sandboxes import Sandboxes


class SandboxBackend:
    """Access cannot be taken from a process that has it, so each kind of access gets a sandbox of its own."""

    def __init__(self, config: Config, environ: Mapping[str, str], egress: Egress | None, apart: str = "") -> None:
        """`apart` names a program whose caches the agent's commands must not be able to write."""
        self._config, self._egress = config, egress
        self._layout = Layout.choose(config, apart)
        self._inherited = inert(environ)
        unbound = {name: value for name, value in environ.items() if name not in config.settings.network.credentials}
        self._state = first_state(config, self._layout.environment(unbound))
        self._session = Session(self._state)
        self._host = LazyRunner(lambda: open_local_channel(self.environ_for(Access(host=True))))
        self._ports = set(config.settings.sandbox.ports)
        self._plan: Plan | None = None
        self._sandboxes: Sandboxes | None = None
        self.on_undo: Callable[[str, str], None] = lambda path, kept: None

    @property
    def cwd(self) -> str:
        return self._state.cwd

    @property
    def environ(self) -> Mapping[str, str]:
        return self.environ_for(SESSION_ACCESS)

    def environ_for(self, access: Access) -> Mapping[str, str]:
        if access.host:
            return self._host_environ()
        if not (access.network and self._egress):
            return self._state.environ
        placeholders = self._egress.environment()
        trust = (
            self._layout.ca_environment() if (self._sandboxes.authority if self._sandboxes else placeholders) else {}
        )
        unchanged = {name: value for name, value in {**trust, **placeholders}.items() if self._is_inherited(name)}
        return {**self._layout.proxy_environment(), **self._state.environ, **unchanged}

    def _is_inherited(self, name: str) -> bool:
        return self._state.exports.get(name) in (None, self._inherited.get(name))

    def _host_environ(self) -> dict[str, str]:
        """The user's own variables, less any folder on PATH where a confined command could have left a program."""
        plan = self.plan
        path = plan.trusted(os.get_exec_path(self._inherited))
        cwd = plan.host_path(self.cwd) or self.cwd
        return {**self._inherited, "PATH": ":".join(path) or os.defpath, "PWD": cwd}

    @property
    def plan(self) -> "Plan":
        if self._sandboxes:
            return self._sandboxes.plan
        if not self._plan:
            from herma.backends.sandbox.planning import draw_up

            self._plan = draw_up(self._config, self._layout)
        return self._plan

    def host_path(self, path: str) -> str | None:
        return self.plan.host_path(path)

    def _started(self) -> "Sandboxes":
        if not self._sandboxes:
            from herma.backends.sandbox.sandboxes import Sandboxes

            first = self._state.first_cwd
            if first != self._config.workspace and not self.plan.can_read(first):
                raise HermaError(f"terminal.cwd is {first}, which the sandbox hides. Add it to sandbox.read_paths.")
            self._sandboxes = Sandboxes(self._config, self._layout, self.plan, self._egress, self._ports)
            self._sandboxes.watch.on_undo = self.on_undo
        return self._sandboxes

    def confinement(self) -> Confinement:
        """Starts the sandbox the first time, since only that shows which mechanism works."""
        from herma.backends.sandbox.mechanisms import gaps

        if not (self._sandboxes and self._sandboxes.mechanism):
            with self._session, (sandboxes := self._started()).watch.around(self.cwd):
                sandboxes.client("online", online=True)
        sandboxes = self._started()
        return Confinement(
            sandboxes.mechanism, True, tuple(gaps(sandboxes.mechanism, sandboxes.landlock_version, sandboxes.plan))
        )

    def run(self, command: str, on_output: OnOutput, timeout: float, access: Access, stdin: Stdin = None) -> Exit:
        with self._session:
            sandboxes = self._started()
            if access.host:
                sandboxes.watch.check()
                client = self._host.client()
                outcome = self._session.run(client, command, self._host_environ(), on_output, timeout, stdin)[0]
            else:
                installed = self._installed()
                outcome = self._run_confined(sandboxes, command, on_output, timeout, access, stdin)
                if new := sorted(self._installed() - installed):
                    sandboxes.watch.notify(self._of_installing(new))
            for notice in self._notices(sandboxes):
                on_output("stderr", notice.encode(errors="replace"))
            return outcome

    def _run_confined(
        self, sandboxes: "Sandboxes", command: str, on_output: OnOutput, timeout: float, access: Access, stdin: Stdin
    ) -> Exit:
        with contextlib.ExitStack() as stack:
            name, plan = "online" if access.network else "offline", None
            if access.read or access.write:
                from herma.backends.sandbox import openings

                name, plan = "opened", self._opened(access)
                stack.enter_context(sandboxes.watch.releases.announced(plan))
                stack.enter_context(openings.made_if_missing(access.write, plan))
                stack.enter_context(openings.mount_points(plan, self.plan))
            stack.enter_context(sandboxes.watch.around(self.cwd, plan, access.only_reads, bool(access.host_tools)))
            if plan:
                stack.callback(sandboxes.end, name)
                stack.callback(sandboxes.note_transient, name, plan)
            client = sandboxes.client(name, access.network, plan)
            environ, shims = dict(self.environ_for(access)), ""
            if access.host_tools:
                from herma.backends.sandbox.shims import installed_shims

                shims = (
                    stack.enter_context(installed_shims(access.host_tools, self._layout.tools, sandboxes.watch.check))
                    + ":"
                )
                environ["PATH"] = shims + environ.get("PATH", os.defpath)
            before = self.cwd
            outcome, report = self._session.run(client, command, environ, on_output, timeout, stdin, access.time_left)
            self._state.absorb(environ, report)
            if shims and "PATH" in self._state.exports:
                self._state.exports["PATH"] = self._state.exports["PATH"].replace(shims, "")
            if plan and not self.plan.can_read(self.cwd):
                self._state.cwd = before
            return outcome

    def _installed(self) -> set[str]:
        try:
            return set(os.listdir(f"{self._layout.prefix}/bin"))
        except OSError:
            return set()

    def _of_installing(self, names: list[str]) -> str:
        notice = f"Installed for this project's sandbox only, in {self._layout.prefix}/bin: {', '.join(names[:8])}."
        folders = os.get_exec_path(self._inherited)
        if taken := next((path for name in names for at in folders if os.path.exists(path := f"{at}/{name}")), None):
            notice += f" {taken} comes first on PATH."
        return notice

    def _opened(self, access: Access) -> "Plan":
        if not (access.read or access.write):
            return self.plan
        read, write = ([path.rstrip("/") or "/" for path in paths] for paths in (access.read, access.write))
        for path in (*read, *write):
            if "\0" in path or not os.path.isabs(path) or os.path.realpath(path) != path:
                raise HermaError(f"{path!r} was not opened: it is not a resolved path, or a link has appeared in it.")
        return self.plan.opened(read, write)

    def _notices(self, sandboxes: "Sandboxes") -> list[str]:
        if not (notices := sandboxes.watch.take_notices()):
            return []
        from herma.filters.visible import visible

        return [f"herma: {visible(notice)}\n" for notice in notices]

    def read_file(self, path: str, max_bytes: int, access: Access = SESSION_ACCESS) -> bytes:
        from herma.backends.inside import files

        with self._on_host("read", path, access) as seen:
            return files.read(seen, max_bytes)

    def write_file(self, path: str, data: bytes, access: Access = SESSION_ACCESS) -> None:
        from herma.backends.inside import files

        access = Access(write=(path,)) if access.host else access
        with self._session, self._on_host("write", path, access) as seen:
            watch, plan = self._started().watch, self._opened(access)
            with watch.releases.announced(plan), watch.around(os.path.dirname(path), plan if access.write else None):
                files.write(seen, data)
                written = os.lstat(seen)
            if not os.path.lexists(seen) or os.lstat(seen).st_ino != written.st_ino:
                raise HermaError(" ".join([f"Cannot write {path}.", *watch.take_notices()]))

    @contextlib.contextmanager
    def _on_host(self, verb: str, path: str, access: Access) -> Iterator[str]:
        """The plan says exactly what commands see, so files need no trip through a sandbox."""
        plan = self._opened(Access(write=(path,)) if access.host else access)
        if not (seen := plan.host_path(path)):
            raise HermaError(f"Cannot {verb} {path}: it is outside the sandbox.")
        if verb == "write" and not plan.can_write(path):
            raise HermaError(f"Cannot write {path}: it is read-only in the sandbox.")
        try:
            yield seen
        except FileNotFoundError as error:
            raise FileNotFoundError(error.errno, error.strerror, path) from None
        except OSError as error:
            raise HermaError(f"Cannot {verb} {path}: {error.strerror}.") from None

    def transient_paths(self) -> list[str]:
        """What commands have written that will not be there in the next session."""
        return self._sandboxes.transient_paths() if self._sandboxes else []

    def background_programs(self) -> list[str]:
        return self._sandboxes.background_programs() if self._sandboxes else []

    def open_port(self, port: int) -> None:
        if not 0 < port < 65536:
            raise HermaError(f"{port} is not a port number.")
        self._ports.add(port)
        if self._sandboxes:
            self._sandboxes.router.open_port(port)
            if self._sandboxes.mechanism == "seatbelt":
                self._sandboxes.end("online")  # A profile cannot be changed once it is in force.

    def closed_ports(self, ports: set[int]) -> set[int]:
        """Those of them on which the host is listening, and that commands cannot reach."""
        return self._started().router.hosts_own(ports) if ports and sys.platform == "linux" else set()

    def offer_ports(self, ports: set[int]) -> None:
        """Connections to these go to the egress, to be asked about. They take the place of those offered before."""
        self._started().router.offer_ports(ports)

    def interrupt(self) -> None:
        self._session.interrupt()

    def close(self) -> None:
        self._session.close(self._tidy_up)

    def _tidy_up(self) -> None:
        self._host.close()
        if sandboxes := self._sandboxes:
            self._sandboxes = None
            sandboxes.close()
            # No command is left to carry these.
            sys.stderr.writelines(self._notices(sandboxes))
