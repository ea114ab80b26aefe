"""Judges the steps of a host's call. Nothing confines them, and they run in the host's environment."""

from msgspec.structs import replace

from herma.config.files import read_bytes
from herma.config.home import expand_home
from herma.filters.secrets.placeholder import find_placeholder
from herma.guard.gate import Gate
from herma.guard.hosted.agents import AGENTS
from herma.guard.hosted.calls import Call, Step, command_line
from herma.guard.hosted.memory import State
from herma.guard.hosted.unhooking import project_files, switches_in_dotenv, unhooking
from herma.guard.judging import Judging
from herma.model import Finding, HermaError
from herma.policy.decide import Judgement, decide_command, decide_file
from herma.policy.places import is_dotenv, is_within
from herma.policy.readonly import only_reads
from herma.policy.rules import deception, guard, unseen, writing
from herma.policy.scene import Effects
from herma.shell.marks import is_literal

_LARGEST_RESTORED = 32 << 20
_CANNOT_BE_READ = (unseen.UNREADABLE.id, unseen.UNPARSED.id)


class Steps:
    """The findings and effects of one call."""

    def __init__(self, gate: Gate, call: Call, state: State) -> None:
        self.findings: list[Finding] = []
        self.effects = Effects()
        self.restored: dict[str, str] = {}
        self.typed: dict[str, str] = {}
        self._session = session = gate.session
        self._judging = Judging(gate)
        self._call = call
        self._folder = call.workdir
        self._state = state
        self._agent = AGENTS[call.host]
        self._projects = (session.config.workspace, call.cwd)
        policy = session.policy
        self._policy = replace(policy, guard_files=(*policy.guard_files, *project_files(self._agent, *self._projects)))
        for step in call.steps:
            self._judge(step)
        texts = [text for step in call.steps for text in (step.text, *step.texts)]
        self.findings += switches_in_dotenv(self._agent, texts, self.effects.written)
        self._keep_requests_from_agent(texts)

    def _judge(self, step: Step) -> None:
        match step.kind:
            case "command":
                self.findings += self._command(step.text, skipping=_CANNOT_BE_READ if self._call.is_guessed else ())
                self._follow_patch()
            case "typed":
                self._typed(step.text, step.texts[0])
            case "fetch":
                self.findings += self._session.urls.check_url(step.text).decision.findings
                self.findings += deception.in_address(step.text)
            case "read":
                self.findings += self._file(step.text, writes=False)[0].decision.findings
            case "search":
                self.findings += self._file(step.text, writes=False)[0].decision.findings
                self._like("grep -r -e text --", step.text)
            case "delete":
                self._like("rm -r --", step.text)
            case "move":
                self._like("mv --", step.text, step.texts[0])
            case "write" | "edit":
                self._write(step)

    def _command(self, text: str, *, skipping: tuple[str, ...] = (), is_typed_out: bool = True) -> list[Finding]:
        session, plain = self._session, self._session.policy
        globs = {} if is_typed_out else {"deny": (), "ask": ()}
        for policy in (self._policy, plain):
            session.policy = replace(policy, **globs)
            if is_typed_out:
                judgement = self._judging.unconfined(text, self._folder)
            else:
                judgement = decide_command(text, self._folder, session.environ, session.policy, session.facts())
            # `chmod -R u+w .` is aimed at the project, not at a settings file that the project may not even have.
            if not self._only_surrounds_project(judgement):
                break
        session.policy = plain
        self._note(judgement.effects)
        findings = (*judgement.decision.findings, *unhooking(self._agent, judgement.effects.programs, session.config))
        return [finding for finding in findings if finding.rule not in skipping]

    def _follow_patch(self) -> None:
        """The steps that follow a command are those of a patch in it, whose paths start where `cd` has led."""
        folders = {each.cwd for each in self.effects.programs if each.name in ("apply_patch", "applypatch")}
        if len(folders) > 1 or not all(map(is_literal, folders)):
            raise HermaError("It cannot be told in which folder the patch is applied. Use the apply_patch tool.")
        self._folder = folders.pop() if folders else self._folder

    def _only_surrounds_project(self, judgement: Judgement) -> bool:
        on_guard = [each for each in judgement.decision.findings if each.rule == guard.CHANGES_FILES.id]
        return bool(on_guard) and all(
            any(is_within(project, each.target) for project in self._projects) for each in on_guard
        )

    def _like(self, program: str, *paths: str) -> None:
        """Judges a file tool as the command that does the same."""
        self.findings += self._command(command_line(*program.split(), *map(self._path, paths)), is_typed_out=False)

    def _typed(self, data: str, process: str) -> None:
        """The process may be a shell or Python, and a line may come in pieces."""
        import ast

        text = self._state.typed.get(process, "") + data.replace("\r\n", "\n").replace("\r", "\n")
        self.typed[process] = text[text.replace("\\\n", "  ").rfind("\n") + 1 :]
        if not text.strip("\x03\x04\n "):
            return
        try:
            ast.parse(text)
        except (SyntaxError, ValueError, RecursionError):
            self.findings += self._command(text)
        else:
            self.findings += self._command(text, skipping=(unseen.UNPARSED.id,))
            code = f"import os, shutil, subprocess\n{text}"
            self.findings += self._command(command_line("python3", "-c", code), is_typed_out=False)

    def _path(self, path: str) -> str:
        if not path or "\0" in path or not is_literal(path):
            raise HermaError(f"{path[:200]!a} is not a path.")
        return expand_home(path, self._session.config.user_home)

    def _file(self, path: str, *, writes: bool, edits: bool = False) -> tuple[Judgement, str]:
        facts = self._session.facts()
        return decide_file(self._path(path), self._folder, self._policy, facts, writes=writes, edits=edits)

    def _write(self, step: Step) -> None:
        judgement, resolved = self._file(step.text, writes=True, edits=True)
        if not judgement.decision.findings and step.kind == "write" and is_dotenv(resolved.rpartition("/")[2]):
            from herma.guard.files import keeps_settings

            if not keeps_settings(self._session.secrets.redact(_content(resolved)), "".join(step.texts)):
                judgement = self._file(step.text, writes=True)[0]
        self._note(judgement.effects)
        findings = judgement.decision.findings
        if findings and self._is_note(resolved):
            findings = tuple(each for each in findings if each.rule not in (writing.PERSISTS.id, writing.OVERWRITES.id))
        self.findings += findings
        # A file that is closed to the agent is not opened to look for secrets either.
        if all(finding.verdict != "deny" for finding in findings):
            for text in filter(find_placeholder, step.texts):
                self._restore(text, resolved)

    def _is_note(self, path: str) -> bool:
        from fnmatch import fnmatchcase

        config = self._session.config
        inside = path.removeprefix(self._agent.folder(config.user_home, config.environ) + "/")
        return path.endswith(".md") and any(fnmatchcase(inside, place) for place in self._agent.notes.split())

    def _restore(self, text: str, path: str) -> None:
        try:
            restored = self._session.secrets.restore(text, _content(path))
        except HermaError as error:
            self.findings.append(writing.PLACEHOLDER.finding(str(error), path))
            return
        if restored != text and self._call.can_rewrite:
            self.restored[text] = restored
        elif restored != text:
            finding = writing.PLACEHOLDER.finding(f"it would write {find_placeholder(text)}", path)
            self.findings.append(replace(finding, safer="Make an edit that leaves out the lines with placeholders."))

    def _note(self, more: Effects) -> None:
        effects = self.effects
        effects.programs += more.programs
        effects.written |= more.written
        effects.removed |= more.removed
        effects.moved |= more.moved
        effects.writes_unknown |= more.writes_unknown

    def _keep_requests_from_agent(self, texts: list[str]) -> None:
        """Whatever types `herma approve` into a terminal for it, the agent must get the request's id there."""
        if self._state.requests and not only_reads(self.effects):
            for request in self._state.requests:
                if any(request in text for text in texts):
                    self.findings.append(guard.LOOSENS.finding(f"it passes on the id of request {request}", request))


def _content(path: str) -> str:
    return (read_bytes(path, _LARGEST_RESTORED) or b"").decode(errors="surrogateescape")
