"""Runs the rules over a text: one automaton finds every cue, and a rule is tried only at its own."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from operator import itemgetter

from herma.filters.secrets.placeholder import EXACT, OPENING
from herma.filters.secrets.rule import BLANK, LONG_RUN, Rule, Span, encode, regex

COLOUR = r"\x1b(?:\[[0-9;:?]{0,40}[A-Za-z]|\(B)"
ESCAPE = 0x1B
_UTF16_PADDING = r"\0(?:(?=[\t-~]\0)|(?<=\0[\t-~]\0))"
_UNSEEN = ((0, _UTF16_PADDING), (ESCAPE, COLOUR))
_BLOCK = 1 << 16
# Loading and building the automaton takes as long as seeking each cue by itself in this many bytes.
AUTOMATON_PAYS_AFTER = 6_000
_COST_OF_A_CALL = 200
# The fastest kind of automaton takes about 4 kB for each cue, which is too much for a huge `.env`.
_MOST_CUES_IN_DFA = 5_000
_AS_RUNS = bytes(ord("a" if bytes((byte,)).isalnum() or byte in b"+/_-" else " ") for byte in range(256))
_LONG_RUN = b"a" * 27
_ORDINARY_RUN = r"""(?x)
    (?: [a-z_/-]*+ | [A-Z_]*+                                    # a name or a path
      | (?: [A-Z]*+[a-z]{2,}+[_/-]*+ |(?!))++                    # in camel case
      | (?: [A-Za-z\d]{0,10}+[_/-] |(?!))++ [A-Za-z\d]{0,10}+    # in short pieces
      | (?<![.:]) [0-9a-f-]++                                    # a hash or a UUID
    ) (?![\w+/-])
  | sha\d+- | (?<=h1:) | (?<=sha256[:=])                         # a digest in a lock file
"""
_CLOSING = b" \t\r\n\"'`,;&)]}<@\\"
# Straight after a word, or after a name so long that it may have a value in it.
_AFTER_A_WORD = r"""(?<=[^\s"'`=:(\[>,])|(?<===)|(?<=[\w+/-]{24}[=:])"""
_NAME_ABOVE = 120
_ROUNDS = 3
# A rule's number, and where its cue starts and ends.
Hit = tuple[int, int, int]


class Finder:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._all_rules = rules
        self._bytes_read = 0

    def spans(self, data: bytes) -> list[Span]:
        """Where the secrets are, in order and apart. What is left holds none, so redacting again changes nothing."""
        if data.find(OPENING.encode()) >= 0:
            data = blank(data, [found.span() for found in regex(EXACT).finditer(data)])
        spans = self._as_shown(data)
        if not spans:
            return spans
        # Hiding one secret can give its neighbour the word boundary that it lacked.
        more = [span for line in _crowded_lines(data, spans) for span in self._beside(data, *line)]
        return _merge(spans + more) if more else spans

    def search(self, data: bytes) -> list[Span]:
        """The same, for a text that has neither colours nor placeholders."""
        spans: list[Span] = []
        matched_to: dict[Rule, int] = {}
        # The secret that the hits have come to, and where it is in `spans`.
        hidden_from = hidden_to = upcoming = block_end = 0
        while (offset := block_end) < len(data):
            block_end = data.find(b"\n", offset + _BLOCK) + 1 or len(data)
            for number, start, end in self._hits(data[offset:block_end]):
                start += offset
                while start >= hidden_to and upcoming < len(spans):
                    hidden_from, hidden_to = spans[upcoming]
                    upcoming += 1
                is_hidden = end + offset <= hidden_to and start >= hidden_from
                for rule in self._rules[number]:
                    if (is_hidden and not rule.overlaps) or (rule in matched_to and start < matched_to[rule]):
                        continue
                    if match := rule.match(data, start):
                        matched_to[rule] = match.end()
                        spans += rule.judge(data, match)
        return _merge(spans) if len(spans) > 1 else spans

    def _hits(self, block: bytes) -> list[Hit]:
        self._bytes_read += len(block) + _COST_OF_A_CALL
        hits = self._automaton(block, True) if self._bytes_read > AUTOMATON_PAYS_AFTER else self._cue_by_cue(block)
        find, end, long_runs = (block.translate(_AS_RUNS) + b" ").find, 0, []
        while (start := find(_LONG_RUN, end)) >= 0:
            end = find(b" ", start)
            if not regex(_ORDINARY_RUN).match(block, start):
                long_runs.append((-1, start, end))
        return sorted(hits + long_runs, key=itemgetter(2)) if long_runs else hits

    @cached_property
    def _cues(self) -> list[bytes]:
        return [encode(cue) for rule in self._all_rules for cue in rule.cues if cue != LONG_RUN]

    @cached_property
    def _rules(self) -> list[Sequence[Rule]]:
        """By a cue's number. Long runs come last, as number -1."""
        by_cue = [(rule,) for rule in self._all_rules for cue in rule.cues if cue != LONG_RUN]
        return [*by_cue, [rule for rule in self._all_rules if LONG_RUN in rule.cues]]

    def _cue_by_cue(self, block: bytes) -> list[Hit]:
        """What the automaton would find, in its order."""
        hits = []
        for number, start in enumerate(map(block.find, self._cues)):
            while start >= 0:
                hits.append((number, start, start + len(self._cues[number])))
                start = block.find(self._cues[number], start + 1)
        return sorted(hits, key=itemgetter(2, 1, 0))

    @cached_property
    def _automaton(self) -> Callable[[bytes, bool], list[Hit]]:
        """The second argument asks for cues that overlap too."""
        return _automaton_of(tuple(self._cues))

    def _as_shown(self, data: bytes, unseen: Sequence[tuple[int, str]] = _UNSEEN) -> list[Span]:
        """Searches what a terminal would show."""
        for index, (first_byte, pattern) in enumerate(unseen):
            if first_byte in data:
                found = self._as_shown(regex(pattern).sub(b"", data), unseen[index + 1 :])
                return list(with_escapes(data, found, pattern, 0)) if found else found
        return self.search(data)

    def _beside(self, data: bytes, start: int, end: int, found: list[Span]) -> list[Span]:
        # An indented value can have its name on the line above.
        above = min(start, _NAME_ABOVE) if data[start] in b" \t" else 0
        start -= above
        line, more = data[start:end], []
        found = [(first - start, last - start) for first, last in found]
        for _ in range(_ROUNDS):
            line = blank(line, found)
            if not (found := [span for span in self._as_shown(line) if span[0] >= above]):
                break
            more += found
        return [(first + start, last + start) for first, last in more]


@lru_cache(maxsize=8)
def _automaton_of(cues: tuple[bytes, ...]) -> Callable[[bytes, bool], list[Hit]]:
    """It takes megabytes, and a gateway's sessions mostly have the same cues."""
    from ahocorasick_rs import BytesAhoCorasick, Implementation

    kind = Implementation.DFA if len(cues) <= _MOST_CUES_IN_DFA else Implementation.ContiguousNFA
    return BytesAhoCorasick(cues, implementation=kind).find_matches_as_indexes


def _crowded_lines(data: bytes, spans: list[Span]) -> Iterator[tuple[int, int, list[Span]]]:
    """The lines on which a secret touches another word, each with all of its secrets."""
    end = 0
    for index, (first, last) in enumerate(spans):
        if first >= end and (data[last : last + 1] not in _CLOSING or regex(_AFTER_A_WORD).match(data, first)):
            start = data.rfind(b"\n", end, first) + 1 or end
            end = data.find(b"\n", last) + 1 or len(data)
            low = high = index
            while low and spans[low - 1][0] >= start:
                low -= 1
            while high < len(spans) and spans[high][0] < end:
                high += 1
            yield start, end, spans[low:high]


def _merge(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    reached = 0
    for span in sorted(spans):
        if span[0] >= reached:
            merged.append(span)
            reached = span[1]
        elif span[1] > reached:
            reached = span[1]
            merged[-1] = (merged[-1][0], reached)
    return merged


def blank(data: bytes, spans: Iterable[Span]) -> bytes:
    blanked = bytearray(data)
    for start, end in spans:
        blanked[start:end] = BLANK * (end - start)
    return bytes(blanked)


def with_escapes(data: bytes, spans: list[Span], escape: str, width: int) -> Iterator[Span]:
    """Moves spans to their places in `data`, from a copy in which each escape was replaced by `width` bytes."""
    escapes = regex(escape).finditer(data)
    upcoming, shift = next(escapes, None), 0

    def place(position: int) -> int:
        nonlocal upcoming, shift
        while upcoming and upcoming.start() + width <= position + shift:
            shift += len(upcoming[0]) - width
            upcoming = next(escapes, None)
        return position + shift

    for start, end in spans:
        # An escape of no width that follows a secret is no part of it.
        yield place(start), place(end) if width else place(end - 1) + 1
