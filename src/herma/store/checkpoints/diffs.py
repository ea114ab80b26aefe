"""What a checkpoint's commands changed, as text that is safe to show."""

from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from typing import Any

from msgspec import Struct
from rapidfuzz.distance import Levenshtein

from herma.filters.visible import one_line, visible
from herma.store.checkpoints.storage import Store
from herma.store.checkpoints.values import MB, Change, Checkpoint, Entry, Kind, git_folder_of, is_folder, same

_LARGEST_SHOWN = MB
_MOST_LINES = 100_000


class FileDiff(Struct, frozen=True):
    path: str
    """As it is on disk; `text` holds the form to show."""
    text: str


def diffs_of(store: Store, checkpoint: Checkpoint, redact: Callable[[str], str]) -> Iterator[FileDiff]:
    repositories = set()
    for path, changes in sorted(store.changes_of([checkpoint]).items()):
        change = Change(path, changes[0].before, changes[-1].after)
        if git := git_folder_of(path):
            if git not in repositories:
                repositories.add(git)
                yield FileDiff(git, f"repository {one_line(redact(git))}: {_summary(change)}\n")
        elif not same(change.before, change.after):
            yield FileDiff(path, "".join(f"{line}\n" for line in _lines(store, change, redact)))


def _summary(change: Change) -> str:
    before, after = change.before, change.after
    if before is None or after is None:
        return "deleted" if before else "added"
    if after.kind is Kind.UNSEEN:
        return "hidden"
    if before.kind is not after.kind:
        return f"{before.kind.name.lower()} replaced by {after.kind.name.lower()}"
    return "changed" if before.mode == after.mode else f"mode {before.mode:o} to {after.mode:o}"


def _lines(store: Store, change: Change, redact: Callable[[str], str]) -> Iterator[str]:
    before, after, name = change.before, change.after, one_line(redact(change.path))
    yield f"diff {name}{'/' if is_folder(after or before) else ''}: {_summary(change)}"
    if skipped := (before and before.skipped) or (after and after.skipped):
        yield f"Not saved, being {skipped}."
        return
    if (before.content if before else b"") == (after.content if after else b"") or (
        after and after.kind is Kind.UNSEEN
    ):
        return
    old, new = _text(store, before), _text(store, after)
    if old is None or new is None:
        yield "Binary or too large to show."
        return
    # Whole files are redacted, since a hunk could start in the middle of a private key.
    old, new = redact(old), redact(new)
    if old == new:
        yield "Only redacted text differs."
        return
    yield f"--- a/{name}" if before else "--- /dev/null"
    yield f"+++ b/{name}" if after else "+++ /dev/null"
    for line in _hunks(_split(old), _split(new)):
        yield visible(line.removesuffix("\n"))
        if not line.endswith("\n"):
            yield "\\ No newline at end of file"


class _Matcher(SequenceMatcher[str]):
    """difflib's own matching takes minutes on a large file with many changes."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        self._steps = Levenshtein.opcodes(old, new).as_list()

    def get_opcodes(self) -> list[Any]:
        return self._steps


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    for steps in _Matcher(old, new).get_grouped_opcodes():
        first, last = steps[0], steps[-1]
        yield f"@@ -{_range(first[1], last[2])} +{_range(first[3], last[4])} @@\n"
        for kind, old_start, old_end, new_start, new_end in steps:
            if kind == "equal":
                yield from (f" {line}" for line in old[old_start:old_end])
            else:
                yield from (f"-{line}" for line in old[old_start:old_end])
                yield from (f"+{line}" for line in new[new_start:new_end])


def _range(start: int, end: int) -> str:
    length = end - start
    return str(end) if length == 1 else f"{start + 1 if length else start},{length}"


def _text(store: Store, entry: Entry | None) -> str | None:
    if entry is None:
        return ""
    if entry.size > _LARGEST_SHOWN:
        return None
    data = b"link to %s\n" % entry.content if entry.kind is Kind.LINK else b"".join(store.read(entry))
    return None if b"\0" in data or data.count(b"\n") > _MOST_LINES else data.decode(errors="backslashreplace")


def _split(text: str) -> list[str]:
    """At newlines alone, unlike `splitlines`."""
    *lines, rest = text.split("\n")
    return [f"{line}\n" for line in lines] + ([rest] if rest else [])
