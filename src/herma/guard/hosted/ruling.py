"""What comes before a host's call: judge, checkpoint, ask and record."""

import os
import time
from collections.abc import Iterable

from msgspec.structs import replace

from herma.config.keys import with_setting
from herma.config.loading import Config
from herma.guard.gate import Clearance
from herma.guard.hosted.agents import AGENTS
from herma.guard.hosted.asking import ASKED, HostGate
from herma.guard.hosted.calls import Ruling
from herma.guard.hosted.memory import OpenCall, State
from herma.guard.hosted.session import HostedSession
from herma.guard.hosted.steps import Steps
from herma.guard.hosted.unhooking import hook_files
from herma.guard.session import Session
from herma.model import Action, ActionKind, Finding, HermaError, Reach, Rule, Verdict
from herma.policy.places import is_within
from herma.policy.readonly import only_reads
from herma.shell.marks import is_literal

NO_CHECKPOINT = Rule(
    "undo.no-checkpoint",
    Verdict.ASK,
    Reach.WORKSPACE,
    "It changes files, and a checkpoint could not be taken first, so it could not be undone.",
    "Try again: a checkpoint that ran out of time continues where it stopped.",
)
RULES = (NO_CHECKPOINT,)

_KINDS = {
    **dict.fromkeys(("command", "typed"), ActionKind.COMMAND),
    **dict.fromkeys(("read", "search"), ActionKind.READ),
    "fetch": ActionKind.FETCH,
}
_GIT_REWRITERS = tuple("checkout switch restore reset clean stash rm apply am merge pull rebase revert".split())
_REWRITERS = tuple("patch unzip black isort rustfmt gofmt goimports pyupgrade pre-commit dos2unix mogrify".split())
_REWRITING_WORDS = tuple("fmt format fix clean distclean black isort --fix --write --in-place --autocorrect".split())
_MOST_OPEN_CALLS = 64
_LONGEST_LABEL = 500
_LONGEST_REASON = 6000


class JudgedSession(HostedSession):
    def before(self) -> Ruling:
        state = self._memory.read()
        config = self._config(state.workspace)
        session = self._open(config, hook_files(AGENTS[self._call.host], config))
        session.ledger = state.ledger
        gate = HostGate(session, self._call, self._memory, self._outside)
        gate.grants.held |= state.grants
        steps = Steps(gate, self._call, state)
        findings, action = tuple(steps.findings), self._action()
        shown = replace(action, text=session.secrets.redact(action.text)[:_LONGEST_LABEL])
        opened = OpenCall(shown, "", workspace=config.workspace, subagent=self._call.subagent)
        is_denied = any(finding.verdict is Verdict.DENY for finding in findings)
        if not is_denied and _is_destructive(steps, config.workspace):
            findings += self._take_checkpoint(session, opened)
        session.config = self._with_time_to_ask(config)
        clearance = gate.clear(action, findings, blast_radius=lambda: self._blast_radius(session, findings, steps))
        if not clearance.is_given:
            self._finish_checkpoint(config, opened)
            self._pin(config.workspace, state)
            return Ruling("refuse", _refusal(clearance, gate.waiting_on))
        is_asked = clearance.outcome == ASKED
        if is_asked or steps.typed or opened.checkpoint or not only_reads(steps.effects):
            opened.request = clearance.request
            self._remember(opened, steps, is_asked)
        else:
            self._pin(config.workspace, state)
        if is_asked:
            from herma.filters.visible import visible

            lines = (f"Herma asks about this {action.kind}.", _reasons(clearance), *map(visible, gate.blast_radius))
            rows = visible(session.secrets.redact(f"{action.text}\n(in {action.cwd})")).split("\n")
            return Ruling("ask", "\n".join(lines), steps.restored, "\n".join(f"│ {row}" for row in rows))
        return Ruling("pass", "", steps.restored)

    def _action(self) -> Action:
        steps = self._call.steps
        text = "\n".join(dict.fromkeys(step.text for step in steps))
        return Action(_KINDS.get(steps[0].kind, ActionKind.WRITE), text, self._call.workdir)

    def _with_time_to_ask(self, config: Config) -> Config:
        """A slow reviewer must give up while the call can still be put to a person."""
        seconds = min(config.settings.model.auxiliary.timeout, max(self._review_deadline - time.monotonic(), 0.01))
        return replace(config, settings=with_setting(config.settings, "model.auxiliary.timeout", seconds))

    def _pin(self, workspace: str, known: State) -> None:
        if not known.workspace:
            with self._memory.changing() as state:
                state.workspace = state.workspace or workspace

    def _remember(self, opened: OpenCall, steps: Steps, is_asked: bool) -> None:
        with self._memory.changing() as state:
            state.workspace = state.workspace or opened.workspace
            # While a prompt waits, a new file in the folder may well be the person's.
            is_watched = opened.action.kind is ActionKind.COMMAND and not is_asked
            state.ledger.before(steps.effects, self._call.workdir if is_watched else None, self._key)
            state.open_calls[self._key] = opened
            for key in list(state.open_calls)[:-_MOST_OPEN_CALLS]:
                state.forget(key)
            state.typed = {process: text for process, text in (state.typed | steps.typed).items() if text}

    def _blast_radius(self, session: Session, findings: tuple[Finding, ...], steps: Steps) -> Iterable[str]:
        from herma.guard.radius import blast_radius, paths_at_risk

        lines = list(blast_radius(session, findings, steps.effects))
        # Its last line tells of undo. That is wrong if the checkpoint failed, and in a wrap, which keeps its own.
        is_wrong = self._outside or any(finding.rule == NO_CHECKPOINT.id for finding in findings)
        return lines[:-1] if is_wrong and paths_at_risk(findings) else lines

    def _take_checkpoint(self, session: Session, opened: OpenCall) -> tuple[Finding, ...]:
        from herma.store.checkpoints import NotCheckpointable

        label = opened.action.text
        if opened.action.kind is ActionKind.WRITE:
            label = f"{self._call.tool} {label.replace(f'{opened.workspace}/', '')}"
        try:
            taken = session.checkpoints.begin(label, session.id, deadline=self._checkpoint_deadline)
        except NotCheckpointable:
            return ()
        except HermaError as error:
            return (NO_CHECKPOINT.finding(str(error), self._action().text),)
        opened.checkpoint = (taken.id, taken.label, taken.session, taken.time)
        return ()


def _is_destructive(steps: Steps, workspace: str) -> bool:
    effects = steps.effects
    if only_reads(effects) and not any(finding.reach is Reach.WORKSPACE for finding in steps.findings):
        return False
    if effects.writes_unknown or any(finding.reach is not Reach.REMOTE for finding in steps.findings):
        return True
    if any(_rewrites_files(command.name, command.args) for command in effects.programs):
        return True
    changed = (*effects.removed, *effects.moved.values(), *(path for path in effects.written if _may_exist(path)))
    return any(is_within(path, workspace) for path in changed)


def _rewrites_files(name: str, args: list[str]) -> bool:
    """Whether it changes files that it does not name. A wrong yes costs only a checkpoint."""
    if name == "git":
        return any(arg in _GIT_REWRITERS for arg in args[:5])
    if name in ("tar", "bsdtar", "7z"):
        return "--extract" in args or any("x" in arg for arg in args[:2] if arg.lstrip("-").isalpha())
    return name in _REWRITERS or any(arg.rpartition(":")[2] in _REWRITING_WORDS for arg in args)


def _may_exist(path: str) -> bool:
    return not is_literal(path) or os.path.lexists(path)


def _reasons(clearance: Clearance) -> str:
    from herma.filters.visible import visible

    reasons = visible(replace(clearance, outcome="refused", note="").refusal.partition("\n")[2])
    return reasons if len(reasons) <= _LONGEST_REASON else reasons[:_LONGEST_REASON] + "… (cut short)"


def _refusal(clearance: Clearance, request: str) -> str:
    if not request:
        opening = clearance.refusal.partition("\n")[0]
        return f"Herma: {opening}\n{_reasons(clearance)}"
    return (
        f"Herma: this needs the user's approval.\n{_reasons(clearance)}\n"
        f"Ask the user to run `herma approve {request}` in a terminal of their own. "
        "Once they have, repeat exactly this call."
    )
