"""Reads and writes files under the same path policy as the shell, without ever corrupting a masked secret."""

import re
from collections.abc import Callable

from herma.backends.protocol import SESSION_ACCESS, Access
from herma.config.home import expand_home
from herma.guard import openings
from herma.guard.commands import Commands
from herma.guard.gate import Clearance, Gate, Refused
from herma.model import Action, ActionKind, Finding, HermaError, Verdict
from herma.policy.decide import Judgement, decide_file
from herma.policy.places import is_dotenv
from herma.policy.rules.writing import PLACEHOLDER
from herma.shell.marks import is_literal

MAX_FILE_BYTES = 32 << 20
_BYTE_ORDER_MARK = "\ufeff"


class Files:
    def __init__(self, gate: Gate, commands: Commands) -> None:
        self._gate = gate
        self._commands = commands
        self._session = gate.session

    def vet_read(self, path: str) -> tuple[str, Access]:
        """Clears a read, and returns the resolved path, which is the one to open."""
        judgement, resolved = self.judge(path, writes=False)
        return resolved, self._clear(Action(ActionKind.READ, resolved), judgement)[1]

    def vet_host_read(self, path: str) -> str:
        """The same for a file that Herma itself opens, on this machine, wherever commands run."""
        session, config = self._session, self._session.config
        if not config.settings.terminal.is_elsewhere:
            return self.vet_read(path)[0]
        facts = session.facts(on_host=True)
        judgement, resolved = decide_file(
            expand_home(_checked(path), config.user_home), config.workspace, session.policy, facts, writes=False
        )
        self._clear(Action(ActionKind.READ, resolved), judgement)
        return resolved

    def read(self, path: str) -> str:
        self._session.secrets.refresh()
        resolved, access = self.vet_read(path)
        text = self._content(resolved, access)
        if text is None:
            raise HermaError(f"{resolved} does not exist.")
        shown = self._session.secrets.redact(text).removeprefix(_BYTE_ORDER_MARK)
        return shown.encode(errors="surrogateescape").decode(errors="replace")

    def write(self, path: str, text: str) -> None:
        def whole(shown: str | None) -> str:
            if shown and not _is_utf8(shown):
                raise HermaError(f"{path} is not UTF-8, so rewriting it would change what was not shown. Patch it.")
            mark = _BYTE_ORDER_MARK if shown and shown.startswith(_BYTE_ORDER_MARK) else ""
            return mark + _with_line_ends_of(shown or "", text.removeprefix(mark))

        self._change(path, whole, is_patch=False)

    def patch(self, path: str, old: str, new: str, everywhere: bool) -> None:
        def patched(shown: str | None) -> str:
            if shown is None:
                raise HermaError(f"{path} does not exist.")
            # A model cannot see line ends, so it may give either kind.
            wanted = re.escape(old) if old in shown else r"\r?\n".join(map(re.escape, re.split(r"\r?\n", old)))
            count = len(re.findall(wanted, shown)) if old else 0
            if count == 0:
                raise HermaError(f"The text to replace is not in {path}.")
            if count > 1 and not everywhere:
                raise HermaError(f"The text to replace is in {path} {count} times. Give more of it, or replace all.")
            if "\n" in old:
                return re.sub(wanted, lambda found: _with_line_ends_of(found[0], new), shown)
            return shown.replace(old, _with_line_ends_of(shown, new))

        self._change(path, patched, is_patch=True)

    def _change(self, path: str, edit: Callable[[str | None], str], is_patch: bool) -> None:
        """`edit` sees the file as a model does, so that no search or patch can probe a hidden value."""
        session, secrets = self._session, self._session.secrets
        secrets.refresh()
        judgement, resolved = self.judge(path, writes=True, edits=True)
        action = Action(ActionKind.WRITE, resolved)
        if is_dotenv(resolved.rpartition("/")[2]) and not is_patch and not judgement.decision.findings:
            if self._drops_settings(resolved, edit):
                judgement = self.judge(path, writes=True)[0]
        clearance, access = self._clear(action, judgement)
        try:
            current = self._content(resolved, access, any_kind=not is_patch)
            edited = edit(None if current is None else secrets.redact(current))
            try:
                data = secrets.restore(edited, current or "").encode(errors="surrogateescape")
            except UnicodeError:
                raise HermaError("The text holds characters that cannot be written as UTF-8.") from None
            except HermaError as error:
                raise Refused(self._gate.clear(action, (PLACEHOLDER.finding(str(error), resolved),))) from None
            is_risky = bool(judgement.decision.findings)
            with self._commands.turns.changing(
                f"write {resolved}", judgement.effects, is_risky=is_risky, must_be_undoable=False
            ):
                self._commands.backend.write_file(resolved, data, access)
        except HermaError as error:
            session.record(action, clearance.decision, "failed", clearance.request, note=str(error))
            raise
        session.record(action, clearance.decision, "finished", clearance.request)

    def _drops_settings(self, resolved: str, edit: Callable[[str | None], str]) -> bool:
        """Writing `.env` back is an edit as long as every name and every hidden value is still there."""
        try:
            shown = self._session.secrets.redact(self._content(resolved, SESSION_ACCESS) or "")
        except HermaError:
            return True
        return not keeps_settings(shown, edit(shown))

    def judge(self, path: str, *, writes: bool, edits: bool = False) -> tuple[Judgement, str]:
        session, backend = self._session, self._commands.backend
        if session.config.settings.terminal.is_elsewhere:
            from herma.guard.elsewhere import judge_file

            return judge_file(session, backend, _checked(path), writes=writes, edits=edits)
        path = expand_home(_checked(path), session.config.user_home)
        return decide_file(path, backend.cwd, session.policy, session.facts(), writes=writes, edits=edits)

    def _clear(self, action: Action, judgement: Judgement) -> tuple[Clearance, Access]:
        access, opened = SESSION_ACCESS, list[Finding]()
        plan = self._commands.backend.plan
        if plan and judgement.decision.verdict is not Verdict.DENY:
            # The file is written from here, so its folder need not be opened.
            judgement.effects.replaced.clear()
            access, opened = openings.path_openings(judgement.effects, plan, self._session.policy)
        clearance = self._gate.clear(action, (*judgement.decision.findings, *opened), confined=True)
        if not clearance.is_given:
            raise Refused(clearance)
        return clearance, access

    def _content(self, resolved: str, access: Access, *, any_kind: bool = False) -> str | None:
        try:
            data = self._commands.backend.read_file(resolved, MAX_FILE_BYTES, access)
        except FileNotFoundError:
            return None
        if b"\0" not in data:
            return data.decode(errors="surrogateescape")
        if any_kind:
            return ""
        raise HermaError(f"{resolved} is not a text file, or is saved as UTF-16.")


def keeps_settings(shown: str, new: str) -> bool:
    kept = r"(?m)^[ \t]*(?:export[ \t]+)?([\w.]+)[ \t]*=|(\[REDACTED[^\]]*\])"
    return set(re.findall(kept, shown)) <= set(re.findall(kept, new))


def _checked(path: str) -> str:
    if not path or "\0" in path or not is_literal(path):
        raise HermaError(f"{path!a} is not a path.")
    return path


def _is_utf8(text: str) -> bool:
    return text.isascii() or not re.search("[\udc80-\udcff]", text)


def _with_line_ends_of(model: str, text: str) -> str:
    """A file keeps its line ends. In one that mixes them each line keeps its own, unless the text mixes them too."""
    windows, total = model.count("\r\n"), model.count("\n")
    if not total:
        return text
    if windows in (0, total):
        text = text.replace("\r\n", "\n")
        return text.replace("\n", "\r\n") if windows else text
    if "\r\n" in text:
        return text
    lines, (*ended, rest) = set(model.split("\n")), text.split("\n")
    return "".join(line + ("\r\n" if line + "\r" in lines and line not in lines else "\n") for line in ended) + rest
