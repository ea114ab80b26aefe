"""The values that every layer shares. All are frozen."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NoReturn, Self

from msgspec import Struct, structs


class HermaError(Exception):
    """A failure whose message names the cause and is fit to show to the operator."""


class BadMessage(HermaError):
    """The agent cannot use what it was sent. The message is fit for the sender, whoever that is."""


class Verdict(StrEnum):
    ALLOW = "allow"
    ASK = "ask"
    DENY = "deny"


_STRICTEST_FIRST = (Verdict.DENY, Verdict.ASK, Verdict.ALLOW)


class Reach(StrEnum):
    """Where an effect lands."""

    WORKSPACE = "workspace"
    HOST = "host"
    REMOTE = "remote"
    GUARD = "guard"


class ActionKind(StrEnum):
    COMMAND = "command"
    READ = "read"
    WRITE = "write"
    FETCH = "fetch"
    CONNECT = "connect"
    UNDO = "undo"
    MEMORY = "memory"
    SKILL = "skill"
    MCP = "mcp"
    HOOK = "hook"
    MESSAGE = "message"


class Context(StrEnum):
    """How a session was started, which picks the `approvals.*_mode` that applies when nobody can be asked."""

    INTERACTIVE = "interactive"
    SINGLE_QUERY = "single_query"
    CRON = "cron"
    UNATTENDED = "unattended"


class Action(Struct, frozen=True):
    kind: ActionKind
    text: str
    """The command, path, URL or destination."""
    cwd: str = ""


class Caller(Struct, frozen=True):
    user: str
    channel: str = "library"
    context: Context = Context.UNATTENDED


class Finding(Struct, frozen=True):
    """One rule's objection to one part of an action."""

    rule: str
    """A stable id of the form `topic.name`."""
    verdict: Verdict
    reach: Reach
    reason: str
    """Why this kind of action matters. It never names a setting, since models read it."""
    detail: str = ""
    """What this action does, in particular."""
    safer: str = ""
    target: str = ""
    """What a grant for this finding covers: one path, one destination or one exact command."""
    paths: tuple[str, ...] = ()
    """Resolved local paths that would be lost or changed."""
    spellings: tuple[str, ...] = ()
    """The one command at fault, with and without its launchers, for allowlist globs to match."""


class Decision(Struct, frozen=True):
    verdict: Verdict
    findings: tuple[Finding, ...] = ()
    """Strictest first. One that a grant or a mode has waived stays, with the verdict `allow`."""

    @classmethod
    def of(cls, findings: Iterable[Finding]) -> Self:
        """The strictest finding wins, whatever the order."""
        ordered = sorted(
            set(findings), key=lambda f: (_STRICTEST_FIRST.index(f.verdict), f.rule, f.target, f.detail, f.spellings)
        )
        return cls(ordered[0].verdict if ordered else Verdict.ALLOW, tuple(ordered))

    @property
    def objections(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.verdict is not Verdict.ALLOW)

    def as_json(self) -> dict[str, object]:
        """Plain data, as `herma check --json` and the API give it."""
        findings = [structs.asdict(finding) for finding in self.findings]
        for finding in findings:
            del finding["spellings"]
        return {"verdict": self.verdict, "findings": findings}

    def __bool__(self) -> NoReturn:
        raise TypeError("A Decision is neither true nor false: compare its .verdict")


class Rule(Struct, frozen=True):
    """A reason to object, with the examples from which its tests and its documentation are made."""

    id: str
    verdict: Verdict
    reach: Reach
    reason: str
    safer: str
    fires: tuple[str, ...] = ()
    quiet: tuple[str, ...] = ()

    def finding(self, detail: str = "", target: str = "") -> Finding:
        return Finding(self.id, self.verdict, self.reach, self.reason, detail, self.safer, target)
