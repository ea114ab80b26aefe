"""Runs the phrases over a text. One RE2 pass says which cues are in it, and only their surroundings are read.

Whatever a text gives no cause to look for is never compiled.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from herma.filters.injection.folding import fold_pattern
from herma.filters.injection.phrases import Phrase

Span = tuple[int, int]

_BETWEEN_WORDS = r"(?:[^a-z0-9.!?;]+)"
# Anything but the end of a sentence. A wrapped line goes on.
_IN_SENTENCE = r"(?:[^.\n]|\.\S|\n␣*[a-z~`$])*?"
_MEMORY = 64 << 20
# Put before a text, so that a set always has something to find. `^` would do, but it slows every state down.
_LEAD = b"\x01"


def _spell_out(pattern: str) -> bytes:
    return fold_pattern(pattern.replace(" ", _BETWEEN_WORDS).replace("…", _IN_SENTENCE).replace("␣", " ")).encode()


@cache
def _options(is_ascii: bool, longest: bool = False) -> Any:
    import re2

    options = re2.Options()
    options.max_mem = _MEMORY
    options.never_capture = True
    options.log_errors = False
    options.longest_match = longest
    if is_ascii:
        # Bytes need a far smaller automaton than characters.
        options.encoding = re2.Options.Encoding.LATIN1
    return options


@cache
def compiled(pattern: str, longest: bool = False) -> Any:
    import re2

    spelled = _spell_out(pattern)
    return re2.compile(spelled, _options(spelled.isascii(), longest))


class Sieve:
    """Says which of some patterns could match."""

    def __init__(self, patterns: Iterable[str]) -> None:
        # RE2 builds an automaton's states as it reads, and in a new process that is most of a scan's cost.
        # Plain words have few states between them, and so does markup, but wildcards multiply them.
        sorts: dict[str, list[str]] = {}
        for pattern in patterns:
            sort = "markup" if not pattern.startswith(r"\b") else "wildcards" if r"\w" in pattern else "words"
            sorts.setdefault(sort, []).append(pattern)
        self._sets = [(_pattern_set(sort), sort) for sort in sorts.values()]

    def sift(self, data: bytes) -> Iterator[str]:
        padded = _LEAD + b"\n" + data
        for pattern_set, patterns in self._sets:
            # No answer at all means that RE2 ran out of memory.
            found = pattern_set.Match(padded) or range(len(patterns))
            yield from (patterns[index] for index in sorted(found) if index < len(patterns))


def _pattern_set(patterns: list[str]) -> Any:
    import re2

    pattern_set = re2.Set.SearchSet(_options(is_ascii=True))
    for pattern in map(_spell_out, patterns):
        # As a boundary, the start of a word would be weighed at every letter.
        lead = b"[^a-z0-9]" if pattern.startswith(rb"\b") else b""
        pattern_set.Add(b"%s(?:%s)" % (lead, re.sub(rb"(^|[:|])\\b", rb"\1", pattern)))
    pattern_set.Add(_LEAD)
    pattern_set.Compile()
    return pattern_set


def spans(pattern: str, data: bytes, longest: bool = False) -> Iterator[Span]:
    """Every match, overlapping ones too: a harmless match must not shield one that starts inside it."""
    search, start = compiled(pattern, longest).search, 0
    while start <= len(data) and (found := search(data, start)):
        first, last = found.span()
        yield first, last
        space = data.find(b" ", first + 1, last)
        start = space if space > 0 else max(last, first + 1)


def extents(phrase: Phrase, data: bytes, start: int, end: int) -> Iterator[Span]:
    """Each way in which the cue at `start:end` has what the phrase wants before and after it."""
    offset = max(start - phrase.reach, 0)
    if phrase.needs and not compiled(phrase.needs).search(data, offset, end + phrase.reach):
        return
    starts = {start}
    for part in reversed((phrase.before,) if isinstance(phrase.before, str) else phrase.before):
        if part:
            starts = {offset + span[0] for at in starts for span in spans(f"(?:{part})$", data[offset:at])}
    if starts and phrase.after:
        if not (found := compiled(phrase.after).match(data, end, end + phrase.reach)):
            return
        end = found.end()
    yield from ((first, end) for first in sorted(starts))
