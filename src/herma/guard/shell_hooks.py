"""The operator's programs for agent events. Each runs on the host, and only as it was when a person consented."""

import json
import os
import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from herma.config.loading import Config
from herma.config.schema.extensions import ShellHook
from herma.guard.gate import Gate, Refused
from herma.guard.structured import redacted
from herma.model import Action, ActionKind, HermaError, Reach, Rule, Verdict
from herma.store.records import Records

if TYPE_CHECKING:
    from subprocess import Popen

    from herma.guard.hook_programs import HookProgram, Outcome

CONSENT = Rule(
    "consent.hook",
    Verdict.ASK,
    Reach.GUARD,
    "This hook would run outside the sandbox, with your rights, whenever its event happens.",
    "Read the script first.",
)
RULES = (CONSENT,)
EVENTS = ("on_session_start", "pre_tool_call", "post_tool_call", "on_session_end")
_BLOCKING_EVENT = "pre_tool_call"
_LONGEST_REASON = 2000
_GRACE_SECONDS = 1
_UNUSABLE = "A check that the operator requires could not be made."


class _Approval(Struct, omit_defaults=True):
    event: str
    command: str
    sha256: str = ""

    def is_for(self, event: str, command: str) -> bool:
        return (self.event.strip().lower(), self.command.strip()) == (event, command.strip())


class _File(Struct):
    approvals: list[_Approval] = []


class Allowlist:
    def __init__(self, config: Config) -> None:
        self._records = Records(os.path.join(config.profile_dir, "shell-hooks-allowlist.json"), _File)

    def hashes(self, event: str, command: str) -> set[str]:
        """An entry that was written by hand may have an empty one."""
        return {each.sha256.strip().lower() for each in self._records.read().approvals if each.is_for(event, command)}

    def add(self, event: str, command: str, sha256: str) -> None:
        with self._records.changing() as file:
            file.approvals = [each for each in file.approvals if not each.is_for(event, command)]
            file.approvals.append(_Approval(event, command, sha256))

    def remove(self, command: str) -> int:
        with self._records.changing() as file:
            count = len(file.approvals)
            file.approvals = [each for each in file.approvals if each.command.strip() != command.strip()]
            return count - len(file.approvals)


class Hook(Struct, frozen=True):
    event: str
    settings: ShellHook
    state: str
    """`approved`, `unpinned` (approved by hand, with no hash yet), `new`, `changed` or `broken`."""
    program: "HookProgram | None" = None
    problem: str = ""


def configured_hooks(config: Config) -> list[Hook]:
    if unknown := [event for event in config.settings.hooks if event not in EVENTS]:
        raise HermaError(f"hooks.{unknown[0]} is not an event. The events are {', '.join(EVENTS)}.")
    return [_examined(config, event, each) for event, hooks in config.settings.hooks.items() for each in hooks]


def _examined(config: Config, event: str, settings: ShellHook) -> Hook:
    from herma.guard.hook_programs import HookProgram

    try:
        re.compile(settings.matcher)
    except re.error as error:
        raise HermaError(f"The matcher of the hook {settings.command} is not a regular expression: {error}.") from None
    try:
        program = HookProgram.read(config, settings.command)
        hashes = Allowlist(config).hashes(event, settings.command)
    except HermaError as error:
        return Hook(event, settings, "broken", problem=str(error).rstrip("."))
    state = "approved" if program.sha256 in hashes else "unpinned" if hashes == {""} else "changed" if hashes else "new"
    return Hook(event, settings, state, program)


class ShellHooks:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._session = gate.session
        self._config = gate.session.config
        self._hooks: list[Hook] | None = None

    def fire(self, event: str, payload: dict[str, Any]) -> str | None:
        """Why the tool call is blocked, fit for a model; only `pre_tool_call` blocks. A mistaken setting raises."""
        if self._hooks is None:
            # All at once, before the agent has had a chance to touch a script.
            self._hooks = [self._settled(hook) for hook in configured_hooks(self._config)]
        tool = str(payload.get("tool_name", ""))
        for hook in self._hooks:
            matcher = hook.settings.matcher
            if hook.event != event or hook.state == "new" or (tool and matcher and not re.fullmatch(matcher, tool)):
                continue
            # Were a changed or missing hook skipped, editing it would be a way to switch it off.
            reason = self._run(hook, hook.program, payload) if hook.program and hook.state == "approved" else _UNUSABLE
            if reason and event == _BLOCKING_EVENT:
                return reason
        return None

    def _settled(self, hook: Hook) -> Hook:
        from herma.approvals.request import Choice
        from herma.guard.consent import ask_consent

        command, program = hook.settings.command, hook.program
        if program is None:
            self._session.notify(f"The hook {command} cannot run: {hook.problem}.")
        if program is None or hook.state == "approved":
            return hook
        detail = "its script has changed since it was approved" if hook.state == "changed" else "it is new"
        finding = CONSENT.finding(detail, f"{command} with SHA-256 {program.sha256}")
        try:
            action = Action(ActionKind.HOOK, f"{hook.event}: {command}")
            if hook.state == "unpinned" or ask_consent(self._gate, action, finding) is Choice.ALWAYS:
                Allowlist(self._config).add(hook.event, command, program.sha256)
        except Refused:
            self._session.notify(f"The hook {command} does not run: {detail}. To review it: herma hooks approve")
            return hook
        return Hook(hook.event, hook.settings, "approved", program)

    def _run(self, hook: Hook, program: "HookProgram", payload: dict[str, Any]) -> str:
        session, command = self._session, hook.settings.command
        session.secrets.refresh()
        told = {"session_id": session.id, "cwd": self._config.workspace, **payload, "hook_event_name": hook.event}
        data = json.dumps(redacted(told, session.secrets.redact)).encode() + b"\n"
        try:
            with self._gate.effect(Action(ActionKind.HOOK, f"{hook.event}: {command}")):
                outcome = program.run(self._config, data, lambda process: self._wait(process, hook.settings.timeout))
        except (HermaError, OSError) as error:
            session.notify(f"The hook {command} failed: {error}")
            return _UNUSABLE
        if outcome.code and hook.event != _BLOCKING_EVENT:
            session.notify(f"The hook {command} exited with {outcome.code}.")
        return session.secrets.redact(_objection(outcome))[:_LONGEST_REASON]

    def _wait(self, process: "Popen[bytes]", timeout: float) -> int:
        """An interrupt ends only a slow hook, so that a quick one still logs the call that was interrupted."""
        from concurrent.futures import ThreadPoolExecutor
        from subprocess import TimeoutExpired

        with suppress(TimeoutExpired):
            return process.wait(min(timeout, _GRACE_SECONDS))
        thread = ThreadPoolExecutor(1)
        try:
            return self._gate.result_of(lambda: thread.submit(process.wait, max(timeout - _GRACE_SECONDS, 0)))
        except TimeoutExpired:
            raise HermaError(f"it did not finish within {timeout:g} s") from None
        finally:
            thread.shutdown(wait=False)


def _objection(outcome: "Outcome") -> str:
    if outcome.code:
        return outcome.stderr.strip() or outcome.stdout.strip() or f"The operator's check exited with {outcome.code}."
    output = outcome.stdout.strip()
    # The answer may follow lines of logging.
    if not (start := re.search(r"(?m)^\s*\{", output)):
        return ""
    try:
        answer = json.loads(output[start.start() :])
    except ValueError:
        return _UNUSABLE
    if any(str(answer.get(key)).strip().lower() in ("block", "deny") for key in ("decision", "action")):
        return str(answer.get("reason") or answer.get("message") or "").strip() or "The operator's check refused it."
    return ""
