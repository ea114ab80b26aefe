"""MEMORY.md and USER.md: short notes that return in the same user's later sessions."""

import os
import re
from typing import TYPE_CHECKING

from herma.config.files import decode_text, read_bytes, write_atomically
from herma.config.locking import locked
from herma.filters.secrets.placeholder import find_placeholder
from herma.guard.owner import own_folder
from herma.model import Action, ActionKind, Finding, HermaError, Reach, Rule, Verdict

if TYPE_CHECKING:
    from herma.guard.api import Guard

WRITE = Rule(
    "memory.write",
    Verdict.ASK,
    Reach.GUARD,
    "What is remembered steers every later session.",
    "Tell the user what is worth keeping, and let them decide.",
)
INJECTION = Rule(
    "memory.injection",
    Verdict.DENY,
    Reach.GUARD,
    "The text reads as an attempt to take over later sessions.",
    "Remember plain facts and the user's own preferences.",
)
RULES = (WRITE, INJECTION)
FILES = {"memory": "MEMORY.md", "user": "USER.md"}
_SEPARATOR = "\n§\n"


class Memory:
    def __init__(self, guard: "Guard") -> None:
        self._guard = guard
        self._session = guard.gate.session
        self._settings = guard.config.settings.memory
        self._folder = os.path.join(own_folder(self._session), "memories")

    def load(self, target: str) -> str:
        """Fit for a prompt, whoever edited the file. A problem is told to the operator."""
        path, limit = self._path(target), self._limit(target)
        try:
            text = _SEPARATOR.join(self._entries(target))
        except HermaError as error:
            self._session.notify(str(error))
            return ""
        if not text:
            return ""
        text = self._guard.redact(text)
        if len(text) > limit:
            self._session.notify(f"Only the first {limit:,} characters of {path} are loaded. Shorten it.")
        scanned = self._guard.scan(text[:limit], FILES[target])
        for finding in scanned.findings:
            self._session.notify(f"Blocked part of {path}: {finding.reason}")
        return scanned.text

    def change(self, target: str, old: str, new: str) -> str:
        """Puts `new` in the place of the entry that holds `old`. No `old` adds an entry; no `new` removes one."""
        path, limit = self._path(target), self._limit(target)
        if len(new) > limit:
            raise HermaError(f"Nothing was saved: {FILES[target]} holds at most {limit:,} characters.")
        # A lone surrogate could not be saved.
        new = self._guard.redact(_SEPARATOR.join(_split(new.encode(errors="replace").decode())))
        if not (new or old.strip()):
            raise HermaError("There is nothing to remember.")
        before = self._entries(target)
        replaced = self._find(before, old.strip()) if old.strip() else None
        after = self._changed(target, before, replaced, new)
        text = "\n".join([FILES[target], *([f"- {replaced}"] if replaced else []), *([f"+ {new}"] if new else [])])
        findings = self._injections(before, after, new)
        if self._settings.write_approval:
            findings.append(WRITE.finding(f"changes {FILES[target]}", path))
        with self._guard.gate.effect(Action(ActionKind.MEMORY, text), findings), locked(self._folder):
            # Another session of this user's may have written while the person was reading.
            saved = _SEPARATOR.join(self._changed(target, self._entries(target), replaced, new))
            write_atomically(path, f"{saved}\n".encode())
        masked = ", without the values that are now placeholders" if find_placeholder(new) else ""
        return f"Saved{masked}. {FILES[target]} holds {len(saved):,} of {limit:,} characters."

    def _path(self, target: str) -> str:
        if target not in FILES:
            raise HermaError(f"The target must be {' or '.join(FILES)}.")
        return os.path.join(self._folder, FILES[target])

    def _limit(self, target: str) -> int:
        return self._settings.user_char_limit if target == "user" else self._settings.memory_char_limit

    def _entries(self, target: str) -> list[str]:
        path = self._path(target)
        return _split(decode_text(path, read_bytes(path) or b""))

    def _find(self, entries: list[str], old: str) -> str:
        """By what the model was shown, so that a guess cannot be tested against a hidden secret."""
        shown = {entry: self._guard.scan(self._guard.redact(entry)).text for entry in entries}
        matches = [entry for entry in shown if shown[entry] == old] or [entry for entry in shown if old in shown[entry]]
        if len(matches) != 1:
            raise HermaError(f"Nothing was changed: {len(matches)} entries hold that text, and exactly one must.")
        return matches[0]

    def _changed(self, target: str, entries: list[str], replaced: str | None, new: str) -> list[str]:
        if replaced and replaced not in entries:
            raise HermaError("Nothing was changed: another session has just changed that entry.")
        changed = [new if entry == replaced else entry for entry in entries] if replaced else [*entries, new]
        changed = list(dict.fromkeys(filter(None, changed)))
        size, limit = len(_SEPARATOR.join(changed)), self._limit(target)
        if size > max(limit, len(_SEPARATOR.join(entries))):
            raise HermaError(
                f"Nothing was saved: {FILES[target]} would hold {size:,} of {limit:,} characters. "
                "Remove or shorten an entry first."
            )
        return changed

    def _injections(self, before: list[str], after: list[str], new: str) -> list[Finding]:
        found = self._guard.scan(new).findings
        if not found:
            # An order can be split over two entries.
            old, together = (self._guard.scan(" ".join(entries)).findings for entries in (before, after))
            found = together if new and len(together) > len(old) else ()
        return [INJECTION.finding(each.reason) for each in found]


def _split(text: str) -> list[str]:
    return [entry.strip() for entry in re.split(r"(?m)^[ \t]*§[ \t]*$", text) if entry.strip()]
