"""Decides when protected files are checked. What changes while no confined process is alive is the user's doing."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping

from herma.backends.sandbox.authorship import Releases, Stillness
from herma.backends.sandbox.baseline import Baseline
from herma.backends.sandbox.crash_cleanup import CrashCleanup, check_of_other_session
from herma.backends.sandbox.folder_events import FolderEvents
from herma.backends.sandbox.layout import Layout
from herma.backends.sandbox.plan import Plan
from herma.backends.sandbox.ports import in_background
from herma.backends.sandbox.protected_files import ProtectedFiles
from herma.backends.sandbox.running import RunningSandbox
from herma.config.loading import Config
from herma.policy.places import is_within, is_within_any, lineage

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.02, 0.25
_PAUSE_PER_CHECK = 20
_MAX_NOTICES = 20


class FileWatch:
    """`on_check` is given the sandboxes in which a process was alive, and returns more notices."""

    def __init__(
        self,
        config: Config,
        layout: Layout,
        plan: Plan,
        running: Mapping[str, RunningSandbox],
        on_check: Callable[[list[RunningSandbox]], list[str]],
    ) -> None:
        self.lock = threading.RLock()
        """Also guards `running`."""
        self._notices = list(plan.notes)
        self.on_undo: Callable[[str, str], None] = lambda path, kept: None
        """Told at once what the patrol undoes, which a person may have done."""
        self._told: set[str] = set()
        self.cleanup = CrashCleanup(layout)
        self._layout, self._running, self._on_check = layout, running, on_check
        self._usual = ProtectedFiles(plan, config.user_home, f"{config.profile_dir}/set-aside", Baseline())
        self.protected = self._usual
        """Under the plan of the command that is running."""
        self._exposed = threading.Event()
        """Set while a command may have changed something since the last check."""
        self._is_commanding = self._host_may_write = self._is_closed = False
        self._stillness, self.releases = Stillness(layout, running), Releases(layout)
        self._events = FolderEvents()
        self._patrol: threading.Thread | None = None

    @contextlib.contextmanager
    def around(
        self, cwd: str, plan: Plan | None = None, only_reads: bool = True, on_host: bool = True
    ) -> Iterator[None]:
        """Around anything that is done for the agent, in part `on_host`. `plan` is given if paths are opened for it."""
        usual = self._usual
        with self.lock:
            self.check(search=False)
            if not self._exposed.is_set():
                self.releases.take_over()
                with self.releases.spent():
                    self._take_baseline(search=not only_reads)
            if not only_reads and usual.baseline.nested is None:
                found = tuple(usual.search())
                self._enforce(spared=lambda path: is_within_any(path, found) and path not in usual.baseline.entries)
            if repository := self._unvisited_repository(cwd):
                usual.visit(repository)
                self._enforce(spared=lambda path: is_within(path, repository))
            if plan:
                self.protected = ProtectedFiles(plan, usual.user_home, usual.set_aside, usual.baseline)
                self._enforce(spared=lambda path: not usual.plan.can_hold_changes(path))
            self._is_commanding, self._host_may_write = True, on_host
            self._exposed.set()
            self.cleanup.arm(self.protected)
        try:
            yield
        finally:
            with self.lock:
                self._is_commanding = False
                self.check(search=not only_reads)
                self._host_may_write = False
                if plan:
                    self.protected = usual
                    self._enforce(spared=plan.is_released)
                    self.cleanup.arm(usual if self._exposed.is_set() else None)

    def _take_baseline(self, search: bool) -> None:
        usual = self._usual
        if not (other := check_of_other_session(self._layout, usual.plan)):
            usual.baseline.nested = None
            if search:
                usual.search()
            usual.accept()
        # What is on the disk may be the work of a command that another session is about to undo.
        if other := other or check_of_other_session(self._layout, usual.plan):
            usual.baseline, theirs, is_open = other.baseline, other.plan, self.releases.covers
            self._enforce(
                lambda path: is_open(path) or theirs.is_released(path) or not theirs.can_hold_changes(path),
                is_interim=True,
            )

    def _enforce(self, spared: Callable[[str], bool], is_interim: bool = False) -> None:
        self._notices += self.protected.enforce(spared, is_interim)

    def _unvisited_repository(self, cwd: str) -> str:
        plan = self._usual.plan
        for folder in lineage(cwd):
            if folder in plan.projects or plan.nearest(folder)[1].why != "workspace":
                break
            if not self._usual.covers(folder) and os.path.lexists(f"{folder}/.git"):
                return folder
        return ""

    def check(self, search: bool = True, is_interim: bool = False) -> None:
        """The workspace is searched for new repositories if `search` says so, or if the last process has ended."""
        with self.lock:
            if self._is_closed or not self._exposed.is_set():
                return
            # Asked first: a process that ends during the check may have written after it.
            busy = [sandbox for sandbox in self._running.values() if sandbox.is_busy()]
            stays_exposed = self._is_commanding or bool(busy)
            if (search or not stays_exposed) and self.protected.baseline.nested is not None:
                self.protected.search()
            with self.releases.spent():
                self._enforce(self._is_a_persons, is_interim and stays_exposed)
                self.cleanup.arm(self.protected if stays_exposed else None)
            if is_interim:
                self._stillness.note()
            if not stays_exposed:
                self._exposed.clear()
                self._events.watch({})  # Otherwise Herma's exit would wait some 10 ms for the kernel to do this.
            self._notices = list(dict.fromkeys(self._notices + self._on_check(busy)))[:_MAX_NOTICES]

    def _is_a_persons(self, path: str) -> bool:
        if self._running and all(sandbox.cannot_write(path) for sandbox in self._running.values()):
            return True
        return self.releases.covers(path) or (not self._host_may_write and self._stillness.covers(path))

    def start_patrol(self) -> None:
        self._patrol = self._patrol or in_background(self._keep_patrolling)

    def _keep_patrolling(self) -> None:
        """Checks as soon as a folder on the way to a protected file changes, and at the longest pause anyway."""
        took = 0.0
        while self._exposed.wait() and not self._is_closed:
            time.sleep(pause := min(max(took * _PAUSE_PER_CHECK, _SHORTEST_PAUSE), _LONGEST_PAUSE))
            # A check that fails is repeated after the next command, where its error has somewhere to go.
            with self.lock, contextlib.suppress(Exception):
                start = time.thread_time()
                self.protected.undone.clear()
                self.check(search=False, is_interim=True)
                took = time.thread_time() - start
                for path in sorted(self.protected.undone.keys() - self._told)[: _MAX_NOTICES - len(self._told)]:
                    self._told.add(path)
                    self.on_undo(path, self.protected.undone[path])
                if self._is_closed or not self._exposed.is_set():
                    continue
                if self._events.watch(self.protected.disk.folders_used()):
                    continue
            self._events.wait(_LONGEST_PAUSE - pause)
        self._events.close()

    def notify(self, notice: str) -> None:
        with self.lock:
            self._notices.append(notice)

    def take_notices(self) -> list[str]:
        with self.lock:
            notices, self._notices, self._told = self._notices, [], set()
        return notices

    def close(self) -> None:
        """Once every sandbox has been told to end."""
        with self.lock:
            try:
                self.check()
            finally:
                self._is_closed = True
                self._exposed.set()
