"""Everything of a session that exists on the machine: its folder, its sandboxes, and the watch kept over them."""

import contextlib
import os
import socket
import stat
import threading
from collections.abc import Iterator

from msgspec import structs

from herma.backends.channel import find_shell
from herma.backends.client import RunnerClient
from herma.backends.inside import files
from herma.backends.inside.wire import UNAVAILABLE
from herma.backends.protocol import Egress
from herma.backends.removal import remove_tree
from herma.backends.sandbox import mechanisms
from herma.backends.sandbox.copies import Copier
from herma.backends.sandbox.crash_cleanup import CrashCleanup
from herma.backends.sandbox.layout import Layout
from herma.backends.sandbox.mechanisms import MOUNTING, Launch, Unavailable
from herma.backends.sandbox.mounts import root_secrets
from herma.backends.sandbox.plan import Area, Plan
from herma.backends.sandbox.ports import Listener, Loopback, PortRouter, in_background, listen_on_loopback
from herma.backends.sandbox.protected_files import ProtectedFiles
from herma.backends.sandbox.running import RunningSandbox
from herma.backends.sandbox.transient import transient_paths
from herma.config.loading import Config
from herma.config.ports import own_ports
from herma.model import HermaError
from herma.policy.places import is_within, lineage

_PATROL_SECONDS = 0.25
_MAX_NOTICES = 20
_EDITED_SETTINGS = ("gitconfig", "npmrc")
_NO_MECHANISM = (
    "No sandbox can be started here, so the command did not run. {reasons}. Install bubblewrap (on Ubuntu 24.04 and "
    "later, also load its AppArmor profile), or run without a sandbox: `herma config set terminal.backend local`."
)


class Sandboxes:
    def __init__(self, config: Config, layout: Layout, plan: Plan, egress: Egress | None, ports: set[int]) -> None:
        self._config, self._layout = config, layout
        self._settings = config.settings.sandbox
        self._shell = find_shell([path for path in os.get_exec_path(config.environ) if not plan.is_writable(path)])
        self.mechanism = ""
        self.landlock_version = 0
        self.router = PortRouter(
            egress, layout.proxy_port, ports, self._settings.publish_ports, lambda: own_ports(config)
        )
        self._running: dict[str, RunningSandbox] = {}
        self._host_listeners: list[Listener] = []
        self._lost: set[str] = set()
        self._notices = list(plan.notes)
        self._lock = threading.RLock()
        self._closing = threading.Event()
        self._patrol: threading.Thread | None = None
        self._commanding = self._exposed = False

        self.plan = structs.replace(plan, areas=dict(plan.areas), links=dict(plan.links))
        self.authority = egress.ca_certificate() if egress else None
        try:
            _make_folders(config, layout, self.plan)
            Copier(config, layout, self.plan).copy(self.authority)
            self._copied = self._settings_now()
            self._crash_cleanup = CrashCleanup(layout)
        except OSError as error:
            remove_tree(layout.session)
            raise HermaError(f"The sandbox's folders cannot be made: {error}.") from None
        self._protected = self._protected_for(self.plan)

    def _protected_for(self, plan: Plan) -> ProtectedFiles:
        return ProtectedFiles(plan, self._config.user_home, f"{self._config.profile_dir}/set-aside")

    @contextlib.contextmanager
    def watching(self, cwd: str, plan: Plan | None = None) -> Iterator[None]:
        """Around anything done for the agent. What changes while none of its processes is alive is the user's doing."""
        usual = self._protected
        with self._lock:
            self._settle()
            if not self._exposed:
                usual.accept()
            if repository := self._unvisited_repository(cwd):
                usual.visited_projects.add(repository)
                self._notices += usual.enforce(spared=lambda path: is_within(path, repository))
            if plan:
                self._protected = self._protected_for(plan)
                self._protected.accepted, self._protected.visited_projects = usual.accepted, usual.visited_projects
                self._notices += self._protected.enforce(spared=lambda path: not usual.plan.can_hold_changes(path))
            self._commanding = self._exposed = True
            self._crash_cleanup.arm(self._protected)
        try:
            yield
        finally:
            with self._lock:
                self._commanding = False
                self._settle()
                if plan:
                    usual.accepted, self._protected = self._protected.accepted, usual
                    self._notices += usual.enforce(spared=plan.is_released)
                    self._crash_cleanup.arm(usual if self._exposed else None)

    def settle(self) -> None:
        """Before the host runs anything for the agent."""
        with self._lock:
            self._settle()

    def _unvisited_repository(self, cwd: str) -> str:
        for folder in lineage(cwd):
            if folder in self.plan.projects or self.plan.nearest(folder)[1].why != "workspace":
                break
            if not self._protected.covers(folder) and os.path.lexists(f"{folder}/.git"):
                return folder
        return ""

    def _settle(self) -> None:
        """Checks the protected files if a command may have touched them since the last check."""
        if not self._exposed:
            return
        # Asked first: a process that ends during the check may have written after it.
        busy = {sandbox.loopback for sandbox in self._running.values() if sandbox.is_busy()}
        self._notices += self._protected.enforce(spared=self._is_out_of_reach)
        self._exposed = self._commanding or bool(busy)
        self._crash_cleanup.arm(self._protected if self._exposed else None)
        self._notices += self.router.refresh(busy.__contains__)
        self._notices = list(dict.fromkeys(self._notices))[:_MAX_NOTICES]

    def _is_out_of_reach(self, path: str) -> bool:
        return bool(self._running) and all(sandbox.cannot_write(path) for sandbox in self._running.values())

    def _keep_watch(self) -> None:
        while not self._closing.wait(_PATROL_SECONDS):
            # A check that fails is repeated after the next command, where its error has somewhere to go.
            with self._lock, contextlib.suppress(Exception):
                self._settle()

    def take_notices(self) -> list[str]:
        with self._lock:
            notices, self._notices = self._notices, []
        return notices

    def note_transient(self, name: str, plan: Plan) -> None:
        """Before a sandbox that was opened for one command ends, and its stand-in home with it."""
        with self._lock:
            if sandbox := self._running.get(name):
                stand_ins = (path for path in transient_paths(plan, sandbox.root) if not plan.nearest(path)[1].source)
                self._lost.update(stand_ins)

    def transient_paths(self) -> list[str]:
        with self._lock:
            roots = [sandbox.root for sandbox in self._running.values()] or [os.devnull]
            paths = {path for root in roots for path in transient_paths(self.plan, root)}
            changed = (name for name, status in self._settings_now().items() if status != self._copied.get(name))
            return sorted({*paths, *self._lost, *(f"{self._config.user_home}/.{name}" for name in changed)})

    def _settings_now(self) -> dict[str, tuple[int, int]]:
        found = {}
        for name in _EDITED_SETTINGS:
            with contextlib.suppress(OSError):
                status = os.lstat(f"{self._layout.settings}/{name}")
                found[name] = (status.st_mtime_ns, status.st_size)
        return found

    def client(self, name: str, online: bool, plan: Plan | None = None) -> RunnerClient:
        """The sandbox of this name, started if need be. Call it while `watching`."""
        with self._lock:
            if name in self._running and not self._running[name].client.is_alive():
                self.end(name)
            if name not in self._running:
                self._running[name] = self._start(self._launch(plan or self.plan, online), online)
                self._patrol = self._patrol or in_background(self._keep_watch)
            return self._running[name].client

    def end(self, name: str) -> None:
        with self._lock:
            if sandbox := self._running.pop(name, None):
                sandbox.close()
                if sandbox.loopback:
                    self.router.detach(sandbox.loopback)

    def _launch(self, plan: Plan, online: bool) -> Launch:
        secrets = dict.fromkeys(root_secrets(plan), Area("hidden", "only root may read it"))
        plan = structs.replace(plan, areas=plan.areas | secrets)
        layout, megabytes = self._layout, self._settings.max_memory_mb
        return Launch(
            plan,
            layout,
            self._protected.fixed,
            sockets=[layout.tools, *plan.granted, *([layout.temp] if online else [])],
            ports=[layout.proxy_port, *self.router.opened] if online else [],
            reserved_ports=tuple(sorted(self.router.reserved())),
            shell=self._shell,
            search_path=os.get_exec_path(self._config.environ),
            max_processes=self._settings.max_processes,
            max_memory=megabytes << 20
            if megabytes
            else os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 4 * 3,
        )

    def _start(self, launch: Launch, online: bool) -> RunningSandbox:
        """Once a mechanism has worked, the session never falls back to another."""
        chosen = self.mechanism or self._settings.mechanism
        reasons = []
        for mechanism in mechanisms.STRONGEST_FIRST if chosen == "auto" else (chosen,):
            usable = (
                launch if mechanism in MOUNTING else structs.replace(launch, plan=launch.plan.without_substitutes())
            )
            try:
                sandbox = self._start_under(mechanism, usable, online)
            except Unavailable as error:
                reasons.append(f"{mechanism}: {error}")
                continue
            if not self.mechanism and mechanism not in MOUNTING:
                self.plan = self.plan.without_substitutes()
            self.mechanism = mechanism
            return sandbox
        raise HermaError(_NO_MECHANISM.format(reasons="; ".join(reasons)))

    def _start_under(self, mechanism: str, launch: Launch, online: bool) -> RunningSandbox:
        with contextlib.ExitStack() as on_failure:
            side, far = socket.socketpair()
            on_failure.enter_context(side)
            with far:
                channel = mechanisms.start(mechanism, launch, far, self._crash_cleanup.life)
            try:
                client = RunnerClient(channel)
            except HermaError as error:
                words = str(error)
                if words.startswith(UNAVAILABLE) or (
                    mechanism == "bubblewrap" and not mechanisms.bubblewrap_works(launch)
                ):
                    raise Unavailable(words.removeprefix(UNAVAILABLE)) from None
                raise HermaError(
                    f"The sandbox ({mechanism}) did not start, so the command did not run: {words}"
                ) from None
            on_failure.callback(client.close)
            try:
                loopback = self._connect(mechanism, launch, side, online)
            except OSError as error:
                raise HermaError(
                    f"The sandbox's network cannot be set up, so the command did not run: {error}."
                ) from None
            on_failure.pop_all()
            return RunningSandbox(client, channel.pid, loopback, launch.fixed if mechanism in MOUNTING else ())

    def _connect(self, mechanism: str, launch: Launch, side: socket.socket, online: bool) -> Loopback | None:
        if mechanism == "seatbelt":
            side.close()
            if not self._host_listeners and (proxy := self.router.handler(self._layout.proxy_port)):
                self._host_listeners = listen_on_loopback(socket.socket, self._layout.proxy_port, proxy)
            return None
        note, descriptors, _, _ = socket.recv_fds(side, 1, 1)
        self.landlock_version = note[0]
        os.set_inheritable(descriptors[0], False)
        if mechanism == "landlock":
            from herma.backends.sandbox.socket_calls import SocketCalls

            side.close()
            SocketCalls(descriptors[0], self.router, launch.plan, launch.sockets, online)
            return None
        loopback = Loopback(side, socket.socket(fileno=descriptors[0]))
        try:
            self.router.attach(loopback, online)
        except OSError:
            self.router.detach(loopback)
            raise
        return loopback

    def close(self) -> None:
        self._closing.set()
        with self._lock:
            for sandbox in self._running.values():
                sandbox.client.close()
            try:
                self._settle()
            finally:
                for name in list(self._running):
                    self.end(name)
                for listener in self._host_listeners:
                    listener.close()
                remove_tree(self._layout.session)
                self._crash_cleanup.dismiss()


def _make_folders(config: Config, layout: Layout, plan: Plan) -> None:
    with contextlib.suppress(FileExistsError):
        os.mkdir(layout.sessions, 0o700)
    status = os.lstat(layout.sessions)
    if status.st_uid != os.geteuid() or not stat.S_ISDIR(status.st_mode) or status.st_mode & 0o077:
        raise HermaError(f"{layout.sessions} is not a private folder of this user's. Remove it, and try again.")
    for folder in (layout.session, layout.temp, layout.slash_tmp, layout.settings, layout.private):
        os.mkdir(folder, 0o700)
    os.mkdir(f"{layout.private}/root")
    os.mkdir(layout.tools, 0o300)
    os.close(os.open(f"{layout.private}/blank", os.O_CREAT, 0))
    # A folder that is missing cannot be hidden, and a command could then make it.
    with contextlib.suppress(OSError):
        os.makedirs(config.home, 0o700, exist_ok=True)
    try:
        os.close(files.open_parent(f"{layout.cache}/_", make=True)[0])
    except OSError:
        plan.areas[layout.cache] = Area("scratch", "package caches")
