"""A session's folder and its running sandboxes, one for each kind of access."""

import contextlib
import fcntl
import os
import socket
import stat

from msgspec import structs

from herma.backends.channel import find_program, find_shell
from herma.backends.client import RunnerClient
from herma.backends.inside import files
from herma.backends.inside.wire import UNAVAILABLE
from herma.backends.protocol import Egress
from herma.backends.removal import remove_tree
from herma.backends.sandbox import mechanisms
from herma.backends.sandbox.copies import Copier
from herma.backends.sandbox.file_watch import FileWatch
from herma.backends.sandbox.layout import Layout
from herma.backends.sandbox.mechanisms import MOUNTING, Launch, Unavailable
from herma.backends.sandbox.mounts import root_secrets
from herma.backends.sandbox.plan import Area, Plan
from herma.backends.sandbox.ports import Listener, Loopback, PortRouter, listen_on_loopback
from herma.backends.sandbox.repairs import put
from herma.backends.sandbox.running import RunningSandbox
from herma.backends.sandbox.transient import transient_paths
from herma.config.loading import Config
from herma.config.ports import own_ports
from herma.model import HermaError
from herma.policy.places import is_within

_EDITED_SETTINGS = ("gitconfig", "npmrc")
_NO_MECHANISM = (
    "No sandbox can be started here, so the command did not run. {reasons}. Install bubblewrap (on Ubuntu 24.04 and "
    "later, also load its AppArmor profile), or run without a sandbox: `herma config set terminal.backend local`."
)


class Sandboxes:
    def __init__(self, config: Config, layout: Layout, plan: Plan, egress: Egress | None, ports: set[int]) -> None:
        self._config, self._layout = config, layout
        self._settings = config.settings.sandbox
        self._shell = find_program("bash", ()) or find_shell(plan.trusted(os.get_exec_path(config.environ)))
        self.mechanism = ""
        self.landlock_version = 0
        self.router = PortRouter(
            egress, layout.proxy_port, ports, self._settings.publish_ports, lambda: own_ports(config)
        )
        self._running: dict[str, RunningSandbox] = {}
        self._host_listeners: list[Listener] = []
        self._lost: set[str] = set()

        self.plan = structs.replace(plan, areas=dict(plan.areas), links=dict(plan.links))
        self.authority = egress.ca_certificate() if egress else None
        try:
            _make_folders(config, layout)
            self._cache_in_use = _hold_cache(layout, self.plan)
            self._copier = Copier(config, layout, self.plan)
            self._copier.copy(self.authority)
            self._copied = self._settings_now()
            self.watch = FileWatch(config, layout, self.plan, self._running, self._follow_servers)
        except OSError as error:
            remove_tree(layout.session)
            raise HermaError(f"The sandbox's folders cannot be made: {error}.") from None
        self._lock = self.watch.lock

    def _follow_servers(self, busy: list[RunningSandbox]) -> list[str]:
        return self.router.refresh({sandbox.loopback for sandbox in busy}.__contains__)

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

    def background_programs(self) -> list[str]:
        with self._lock:
            return sorted({name for sandbox in self._running.values() for name in sandbox.programs()})

    def _settings_now(self) -> dict[str, tuple[int, int]]:
        found = {}
        for name in _EDITED_SETTINGS:
            with contextlib.suppress(OSError):
                status = os.lstat(f"{self._layout.settings}/{name}")
                found[name] = (status.st_mtime_ns, status.st_size)
        return found

    def client(self, name: str, online: bool, plan: Plan | None = None) -> RunnerClient:
        """The sandbox of this name, started if need be. Call it within `watch.around`."""
        with self._lock:
            if name in self._running and not self._running[name].client.is_alive():
                self.end(name)
            if name not in self._running:
                self._running[name] = self._start(self._launch(plan or self.plan, online), online)
                self.watch.start_patrol()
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
            self.watch.protected.fixed,
            sockets=[layout.tools, *plan.granted, *([layout.temp] if online else [])],
            ports=[layout.proxy_port, *self.router.opened] if online else [],
            reserved_ports=tuple(sorted(self.router.reserved())),
            shell=self._shell,
            search_path=os.get_exec_path(self._config.environ),
            max_processes=self._settings.max_processes,
            max_memory=megabytes and megabytes << 20,
            copies=self._copy_generated_hooks(),
        )

    def _copy_generated_hooks(self) -> dict[str, str]:
        """Husky writes its hooks anew at each `npm install`, which a read-only mount would fail."""
        protected = self.watch.protected
        copies = {
            folder: f"{self._layout.private}/hooks-{os.urandom(6).hex()}"
            for folder in protected.fixed
            if folder.endswith("/.husky/_")
        }
        for folder, copy in copies.items():
            for path, (mode, content) in sorted(protected.baseline.entries.items()):
                if is_within(path, folder) and isinstance(content, bytes):
                    put(copy + path[len(folder) :], mode, content)
        return copies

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
                self._copier.do_without_mounts()
            self.mechanism = mechanism
            return sandbox
        raise HermaError(_NO_MECHANISM.format(reasons="; ".join(reasons)))

    def _start_under(self, mechanism: str, launch: Launch, online: bool) -> RunningSandbox:
        with contextlib.ExitStack() as on_failure:
            side, far = socket.socketpair()
            on_failure.enter_context(side)
            with far:
                channel = mechanisms.start(mechanism, launch, far, self.watch.cleanup.life)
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
        with self._lock:
            for sandbox in self._running.values():
                sandbox.client.close()
            try:
                self.watch.close()
            finally:
                for name in list(self._running):
                    self.end(name)
                for listener in self._host_listeners:
                    listener.close()
                remove_tree(self._layout.session)
                self.watch.cleanup.dismiss()
                self._cache_in_use.close()


def _make_folders(config: Config, layout: Layout) -> None:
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


def _hold_cache(layout: Layout, plan: Plan) -> contextlib.ExitStack:
    """Its lock keeps it from being pruned, and its time tells when it was last used."""
    held = contextlib.ExitStack()
    try:
        os.close(files.open_parent(f"{layout.cache}/_", make=True)[0])
        held.callback(os.close, folder := os.open(layout.cache, os.O_RDONLY | os.O_NOFOLLOW))
    except OSError:
        plan.areas[layout.cache] = Area("scratch", "package caches")
        return held
    with contextlib.suppress(OSError):
        fcntl.flock(folder, fcntl.LOCK_SH | fcntl.LOCK_NB)
        os.utime(folder)
    return held
