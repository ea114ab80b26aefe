"""`Guard`: one session's route to every effect."""

import os
import sys
from _thread import RLock
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, Self, TypeVar

from herma.config.home import local_user
from herma.config.loading import Config, load_config
from herma.guard.building import built_once
from herma.guard.gate import Gate, Interrupted, Refused
from herma.guard.judging import Judging
from herma.guard.session import Session
from herma.guard.taint import as_data, before_data
from herma.model import Caller, Context, Decision, HermaError

if TYPE_CHECKING:
    from socket import socket

    from herma.approvals.request import Approver
    from herma.backends.protocol import Confinement, OnOutput, Stdin
    from herma.filters.injection import Scan
    from herma.guard.commands import Commands, Result
    from herma.guard.files import Files
    from herma.guard.web import Page

T = TypeVar("T")
AnyPath = str | os.PathLike[str]


def print_notice(message: str) -> None:
    print(f"herma: {message}", file=sys.stderr)


def _require_text(command: object) -> None:
    if not isinstance(command, str):
        raise HermaError(f"A command is one string of shell text, not {type(command).__name__}.")


class Guard:
    """Safe to call from several threads; commands and file actions take turns, as they share one shell.

    Settings are frozen when it is made. Sessions share no grants, history, YOLO state or sandbox.
    """

    def __init__(
        self,
        config: Config,
        *,
        approver: "Approver | None" = None,
        approvers: Collection[str] | None = None,
        caller: Caller | None = None,
        yolo: bool = False,
        on_notice: Callable[[str], object] = print_notice,
        on_progress: Callable[[int, int], None] | None = None,
        on_output: "OnOutput | None" = None,
        guard_files: tuple[str, ...] = (),
        guest: bool = False,
    ) -> None:
        """With no `approver`, what needs approval is refused. `approvers` limits whose answers count.

        `on_notice` gets what the operator should know and a model should not. `on_progress` follows a checkpoint.
        `on_output` follows each command that `run` is given no listener for.
        `guard_files` are more paths that no command may change. A `guest` is not in charge: their words approve
        nothing, and they get no YOLO, no published ports and, unless those are shared, no MCP servers or credentials.
        """
        if guest:
            from herma.guard.guests import for_guest

            config, yolo = for_guest(config), False
        caller = caller or Caller(local_user(), context=Context.INTERACTIVE if approver else Context.UNATTENDED)
        self._session = Session(config, caller, on_notice, guard_files, guest)
        self.gate = Gate(self._session, approver, approvers, yolo or config.yolo)
        self._judging = Judging(self.gate)
        self._on_progress = on_progress
        self._on_output = on_output
        self._lock = RLock()
        security, network = config.settings.security, config.settings.network
        if (
            security.website_blocklist
            or security.allowed_private_networks
            or security.fake_ip_ranges
            or network.allowed_hosts
        ):
            self._session.urls  # noqa: B018 - a mistake in these settings must show now, not at the first fetch

    @classmethod
    def load(cls, workspace: AnyPath = ".", profile: str | None = None, **options: Any) -> Self:
        """Starts a session under a profile's settings. The options are those of the constructor."""
        if sys.platform == "win32":
            raise HermaError("Herma does not run on native Windows; use WSL.")
        if not os.path.isdir(workspace):
            raise HermaError(f"The workspace {os.fspath(workspace)!r} is not a directory.")
        return cls(load_config(workspace, profile), **options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends everything that the session started."""
        self._session.is_closed = True
        self.interrupt()
        with self._lock:
            try:
                if "_commands" in self.__dict__:
                    self._commands.egress.close()
            finally:
                self._session.close()

    @property
    def config(self) -> Config:
        return self._session.config

    @property
    def session_id(self) -> str:
        return self._session.id

    @property
    def cwd(self) -> str:
        return self._judging.cwd

    @property
    def yolo(self) -> bool:
        """No prompts in this session. The floor, deny globs, sandbox, filters and audit trail stay."""
        return self.gate.yolo

    @yolo.setter
    def yolo(self, enabled: bool) -> None:
        if enabled and self._session.is_guest:
            raise HermaError("Only an owner can turn YOLO on.")
        self.gate.yolo = enabled

    def confinement(self) -> "Confinement":
        with self._using_backend():
            return self._commands.backend.confinement()

    def check_command(self, command: str, *, confined: bool = False) -> Decision:
        """Judges without running, asking or recording.

        The answer is for a command that the caller runs itself, with nothing around it. With `confined`, it is the
        answer that `run` would get on this session's backend.
        """
        _require_text(command)
        if not confined:
            return self.gate.weigh(self._judging.unconfined(command).decision.findings, confined=False)
        with self._using_backend():
            assessment = self._judging.on_backend(command, self._commands.backend)
            return self.gate.weigh(assessment.findings, confined=assessment.is_confined)

    def check_url(self, url: str) -> Decision:
        """Resolves the name, and connects nowhere."""
        from herma.guard.egress import still_to_ask

        vetted = self._session.urls.check_url(url)
        return self.gate.weigh((*vetted.decision.findings, *still_to_ask(self._session, vetted)), confined=False)

    def run(
        self, command: str, *, timeout: float | None = None, on_output: "OnOutput | None" = None, stdin: "Stdin" = None
    ) -> "Result":
        """`on_output` gets each stream's redacted bytes as they come. A refusal is a result, not an error."""
        _require_text(command)
        if timeout is not None and not timeout > 0:
            raise HermaError(f"The time-out must be a number of seconds above zero, not {timeout!r}.")
        if not isinstance(stdin, bytes | int | None):
            raise HermaError(f"Standard input must be bytes or a descriptor, not {type(stdin).__name__}.")
        with self._using_backend():
            return self._commands.run(command, timeout, on_output or self._on_output, stdin)

    def transient_paths(self) -> list[str]:
        """What commands have written that ends with the session: in the sandbox's own /tmp, home and settings."""
        with self._lock:
            return self._commands.transient_paths()

    def background_programs(self) -> list[str]:
        """What commands have left running in the sandbox. It ends with the session."""
        with self._lock:
            return self._commands.background_programs()

    def interrupt(self) -> None:
        """Ends the running command or call, or denies the open request, as Ctrl-C would. Safe from any thread."""
        self._session.is_interrupted = True
        self.gate.cancel()
        if self._session.backend:
            self._session.backend.interrupt()

    def turn(self, request: str = "") -> AbstractContextManager[None]:
        """Inside it, ordinary changes share one checkpoint. Outside, each command is a turn of its own.

        `request` is the user's own words: the smart reviewer reads them, and the hosts in them count as approved.
        They end where text from `admit` begins.
        """
        self._session.request = "" if self._session.is_guest else before_data(request)
        self._session.taint.trust_hosts_in(self._session.request)
        return self._commands.turns.turn()

    def admit(self, text: str, source: str, links: Collection[str] = ()) -> str:
        """Text from outside, such as a web page: redacted, scanned and marked as data. It taints the session.

        `links` may still be fetched, exactly as they are, without asking: the results of a search.
        """
        self._session.taint.mark(source, links)
        scanned = self.scan(self.redact(text), "untrusted text")
        for finding in scanned.findings:
            self._session.notify(f"Blocked part of {source}, line {finding.line}: {finding.reason}")
        return as_data(scanned.text, self.redact(source))

    def serve_proxy(self, listener: "socket", password: str, *, asks: bool = True) -> None:
        """Serves the egress proxy on a listening socket, for a program of Herma's own such as the browser.

        Without `asks`, the URL policy alone decides: for a program that holds nothing but a URL that was cleared.
        """
        self._commands.egress.serve(listener, password, asks)

    def read_file(self, path: AnyPath) -> str:
        """The file's text, redacted. This and the other actions below raise `Refused`."""
        with self._using_backend():
            return self._files.read(os.fspath(path))

    def write_file(self, path: AnyPath, text: str) -> None:
        """Placeholders that came from this file become their values again; any other is refused."""
        with self._using_backend():
            self._files.write(os.fspath(path), text)

    def patch_file(self, path: AnyPath, old: str, new: str, *, everywhere: bool = False) -> None:
        with self._using_backend():
            self._files.patch(os.fspath(path), old, new, everywhere)

    def search_files(
        self, pattern: str, path: AnyPath = ".", *, glob: str = "", by_name: bool = False, limit: int = 100
    ) -> str:
        """Lines that match an RE2 pattern once they are redacted or, with `by_name`, files that match a glob."""
        from herma.guard.search import FileSearch

        with self._using_backend():
            search = FileSearch(self.gate, self._commands, self._files)
            return search.run(pattern, os.fspath(path), glob, by_name, limit)

    def fetch(
        self,
        url: str,
        *,
        method: str = "GET",
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        max_bytes: int = 10 << 20,
        timeout: float = 30,
        own_call: bool = False,
    ) -> "Page":
        """`own_call` is for an endpoint from the user's settings, and never for a URL that a model chose."""
        from herma.guard.web import guarded_fetch

        with self._redacting_errors():
            return guarded_fetch(
                self.gate,
                url,
                method=method,
                headers=headers,
                body=body,
                max_bytes=max_bytes,
                timeout=timeout,
                own_call=own_call,
            )

    def redact(self, text: str) -> str:
        self._session.secrets.refresh()
        return self._session.secrets.redact(text)

    def scan(self, text: str, name: str = "text") -> "Scan":
        """Looks for instructions that should not reach a prompt. Load the result's `text`."""
        from herma.filters.injection import scan

        return scan(text, name)

    def load_context(self, path: AnyPath) -> str:
        """A context file such as AGENTS.md: scanned and redacted, with the operator told of anything blocked."""
        from herma.guard.context import scan_file

        with self._using_backend():
            is_persona = os.fspath(path) == os.path.join(self.config.profile_dir, "SOUL.md")  # the operator's own file
            resolved = os.fspath(path) if is_persona else self._files.vet_host_read(os.fspath(path))
            scanned = scan_file(resolved, self.config)
        for finding in scanned.findings:
            self._session.notify(f"Blocked part of {resolved}, line {finding.line}: {finding.reason}")
        return self.redact(scanned.text)

    async def arun(self, command: str, **options: Any) -> "Result":
        """`run` for asyncio."""
        return await self.call(lambda: self.run(command, **options))

    async def call(self, action: Callable[[], T]) -> T:
        """Makes any call off the event loop, while an asynchronous approver runs on it. Cancelling interrupts."""
        import asyncio

        from herma.approvals.asking import CALLERS_LOOP

        state = {"cancelled": False, "started": False}

        def in_turn() -> T:
            with self._lock:
                state["started"] = True
                if state["cancelled"]:
                    raise HermaError("The call was cancelled before it started.")
                try:
                    return action()
                finally:
                    state["started"] = False

        CALLERS_LOOP.set(asyncio.get_running_loop())
        try:
            return await asyncio.to_thread(in_turn)
        except asyncio.CancelledError:
            state["cancelled"] = True
            if state["started"]:
                self.interrupt()
            raise

    @built_once
    def _commands(self) -> "Commands":
        from herma.guard.commands import Commands

        return Commands(self.gate, self._judging, self._on_progress)

    @built_once
    def _files(self) -> "Files":
        from herma.guard.files import Files

        return Files(self.gate, self._commands)

    @contextmanager
    def _using_backend(self) -> Iterator[None]:
        with self._lock, self._redacting_errors():
            self._session.is_interrupted = False
            if self._session.is_closed:
                raise HermaError("This session is closed.")
            yield

    @contextmanager
    def _redacting_errors(self) -> Iterator[None]:
        try:
            yield
        except (Refused, Interrupted):
            raise
        except HermaError as error:
            raise HermaError(self._session.secrets.redact(str(error))) from None
