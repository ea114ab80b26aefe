"""What the parts of one guard share. Each part is built when it is first needed."""

import os
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from msgspec.structs import replace

from herma.config.loading import Config
from herma.config.lockdown import current_lock
from herma.filters.environment import command_environment
from herma.guard.building import built_once
from herma.guard.facts import DiskFacts
from herma.guard.ledger import Ledger
from herma.guard.taint import Taint
from herma.guard.upkeep import prune_when_due
from herma.model import Action, Caller, Decision, Finding
from herma.policy.places import is_within
from herma.policy.settings import Policy
from herma.store.advisories import AdvisoryIndex

if TYPE_CHECKING:
    from herma.backends.protocol import Backend
    from herma.guard.secrets import Secrets
    from herma.guard.watch import Watch
    from herma.net.urls import UrlPolicy
    from herma.store.audit import Audit
    from herma.store.checkpoints import Checkpoints

_PACKAGE = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))


def new_id() -> str:
    return os.urandom(6).hex()


class Session:
    def __init__(
        self,
        config: Config,
        caller: Caller,
        on_notice: Callable[[str], object],
        guard_files: tuple[str, ...],
        is_guest: bool = False,
    ) -> None:
        self.id = new_id()
        self.config = config
        self.caller = caller
        self.is_guest = is_guest
        self.lends_credentials = not is_guest or "credentials" in config.settings.gateway.share_with_guests
        self.ledger = Ledger()
        self.taint = Taint(config)
        self.request = ""
        """What the user asked for in this turn."""
        self.backend: Backend | None = None
        """None until something has to run."""
        self._watch: Watch | None = None
        self._is_halted = False
        self.is_interrupted = False
        """Since the present call began. A backend hears of an interrupt only once the command has reached it."""
        self.is_closed = False
        self.lent: set[str] = set()
        """The private destinations that a person has opened. Each later use needs a grant, or a new yes."""
        self._on_notice = on_notice
        self._told: set[str] = set()
        own = (_PACKAGE, os.path.realpath(os.path.join(sys.prefix, "bin", "herma")), *guard_files)
        self.policy = Policy.of(config, own, AdvisoryIndex(config.profile_dir).look_up)
        self.add_temp_folder(config.environ.get("TMPDIR", ""))
        prune_when_due(config)

    def is_halted(self) -> bool:
        """Whether an incident was declared after the settings were read. Its release revives no session."""
        config = self.config
        self._is_halted = self._is_halted or current_lock(config.home, config.profile) not in ("", config.lock)
        return self._is_halted

    def watch(self) -> "Watch":
        """From now on `herma incident` finds this session, and ends its backend."""
        from herma.guard.watch import Watch

        self._watch = self._watch or Watch(self)
        return self._watch

    def add_temp_folder(self, folder: str) -> None:
        """Only when a session or its backend starts: a TMPDIR that a command exports changes nothing."""
        folder = os.path.realpath(folder) if folder.startswith("/") else "/"
        if folder != "/" and folder not in (self.config.user_home, self.config.workspace):
            self.policy = replace(self.policy, temp_folders=(*self.policy.temp_folders, folder))

    @built_once
    def environ(self) -> Mapping[str, str]:
        """What a command starts with, before any backend adds to it."""
        terminal = self.config.settings.terminal
        return command_environment(
            {**self.config.dotenv, **self.config.environ},
            passthrough=terminal.env_passthrough,
            own_names={*self.config.dotenv, *self.config.settings.network.credentials},
            keep_ssh_agent=terminal.backend == "local",
        )

    @built_once
    def secrets(self) -> "Secrets":
        from herma.guard.secrets import Secrets

        return Secrets(self.config)

    @built_once
    def urls(self) -> "UrlPolicy":
        from herma.net.urls import UrlPolicy

        return UrlPolicy(self.config)

    @built_once
    def audit(self) -> "Audit":
        from herma.store.audit import Audit
        from herma.store.database import Database

        return Audit(Database(self.config.profile_dir))

    @built_once
    def checkpoints(self) -> "Checkpoints":
        from herma.store.checkpoints import Checkpoints

        return Checkpoints(self.config)

    def facts(self, *, on_host: bool = False) -> DiskFacts:
        """The disk as commands see it or, with `on_host`, as this process does."""
        if on_host or self.backend is None or self.backend.plan is None:
            return DiskFacts(self.config, self.ledger)
        return DiskFacts(self.config, self.ledger, self._host_path)

    def _host_path(self, path: str) -> str:
        """A hidden path is judged by what is really there, since a person may open it."""
        if self.backend is None or is_within(path, self.config.workspace):
            return path
        if seen := self.backend.host_path(path):
            return seen
        folder, name = os.path.split(path)
        link = f"{self.backend.host_path(folder) or folder}/{name}"
        return link if os.path.islink(link) else path

    def redacted(self, findings: tuple[Finding, ...]) -> list[Finding]:
        if not findings:
            return []
        redact = self.secrets.redact
        return [
            replace(
                finding,
                detail=redact(finding.detail),
                target=redact(finding.target),
                paths=tuple(map(redact, finding.paths)),
                spellings=tuple(map(redact, finding.spellings)),
            )
            for finding in findings
        ]

    def record(
        self,
        action: Action,
        decision: Decision,
        outcome: str,
        request: str = "",
        *,
        approver: str = "",
        note: str = "",
        exit_code: int | None = None,
    ) -> None:
        """The decision must be redacted already. Raises when the row cannot be written."""
        from herma.store.audit import Entry

        redact, user_id = self.secrets.redact, self.secrets.user_id
        # The paths say nothing that the rest does not, and there may be thousands.
        findings = tuple(replace(finding, paths=(), spellings=()) for finding in decision.findings)
        self.audit.append(
            Entry(
                session=self.id,
                user=user_id(self.caller.user),
                channel=self.caller.channel,
                kind=action.kind,
                text=redact(action.text),
                cwd=redact(action.cwd),
                verdict=decision.verdict,
                findings=findings,
                outcome=outcome,
                approver=approver and user_id(approver),
                request=request,
                note=note and redact(note),
                exit_code=exit_code,
            )
        )

    def notify(self, message: str) -> None:
        """Tells the operator. A model never sees this, so it may name settings."""
        from herma.filters.visible import visible

        self._on_notice(visible(self.secrets.redact(message)))

    def notify_once(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            self.notify(message)

    def close(self) -> None:
        if self._watch:
            self._watch.close()
        elif self.backend:
            self.backend.close()
        if "audit" in self.__dict__:
            self.audit.database.close()
