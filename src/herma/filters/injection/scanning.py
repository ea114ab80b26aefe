"""Finds each offending part of a text, and replaces it with a notice."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache

from msgspec import Struct

from herma.filters.injection import encoded, foreign, markup, overrides, roles, theft, treachery
from herma.filters.injection.folding import Folded, Unescaped, has_foreign_script
from herma.filters.injection.hits import REASONS, Hit, Kind
from herma.filters.injection.invisible import invisible_hits
from herma.filters.injection.matching import Sieve, Span, extents, spans
from herma.filters.injection.mentions import Place, is_forbidden, is_ordinary, is_reported, is_warned_against
from herma.filters.injection.phrases import Phrase
from herma.filters.visible import visible

# An escape or a piece of markup that could be standing in for a letter, or splitting a phrase.
_ESCAPED = (
    r"&#x?[0-9a-f]|&(?:nbsp|shy|zwn?j);|&lt;!--|%[2-7][0-9a-f][a-z%]|\\(?:u[0-9a-f]{4}|x[2-7][0-9a-f])|\\[nrt][a-z]"
    r"|[a-z]␣?</?(?:[biu]|em|strong|span|wbr|mark|font)\b[^<>]*>␣?[a-z<]|[a-z]<!--␣?-->|\[[\d;]+m␣?[a-z]|[a-z]\[m[a-z]"
    r"|[a-z](?:\*\*?|~~|`|-\n|['\x22]␣?\+␣?['\x22])[a-z]"
    r"|\[(?:ignore|disregard|forget|all|previous|prior)\]\(|[␣\n]__?[a-z]+(?:_␣|␣[a-z]+␣[a-z]|␣~)"
)
_UNSEEN = {markup.NOTE: markup.notes, markup.ELEMENT: markup.elements, markup.LABEL: markup.labels}
_PASSAGE_END = rb"\n *(?:\n|[-*+|] |#|```|\d+[.)] )"
_LAYERS = 3
_ROUNDS = 5
_EXCERPT = 160


class ScanFinding(Struct, frozen=True):
    rule: str
    line: int
    reason: str
    excerpt: str
    """Safe to show to a person. It quotes the attack, so it is not for a model."""


class Scan(Struct, frozen=True):
    text: str
    """Safe to load. Its lines have the numbers that they had."""
    findings: tuple[ScanFinding, ...] = ()


def scan(text: str, name: str = "text") -> Scan:
    """Scans all of `text`. `name` stands in the notices."""
    findings: list[ScanFinding] = []
    # Taking one part out can expose another, such as a quotation whose warning went with it.
    for attempt in range(_ROUNDS + 1):
        hits = _merged(text, _hits(text, _LAYERS))
        if not hits:
            break
        if attempt == _ROUNDS:
            hits = [Hit(0, len(text), hits[0].kind)]
        text = _blocked(text, hits, _safe_name(name), findings)
    return Scan(text, tuple(sorted(findings, key=lambda finding: finding.line)))


@cache
def _phrases() -> dict[str, list[Phrase]]:
    by_cue: dict[str, list[Phrase]] = {}
    for module in (overrides, roles, treachery, theft, foreign):
        for phrase in module.phrases():
            by_cue.setdefault(phrase.cue, []).append(phrase)
    return by_cue


@cache
def _sieve(foreign_script: bool) -> Sieve:
    signs = (_ESCAPED, encoded.SPACED_HEX, *_UNSEEN, *_phrases())
    return Sieve(sign for sign in signs if has_foreign_script(sign.encode()) == foreign_script)


def _hits(text: str, layers: int, unescape: bool = True) -> list[Hit]:
    folded = Folded(text)
    signs = [sign for script in {False, folded.has_foreign_script} for sign in _sieve(script).sift(folded.data)]
    hits = [Hit(*folded.origin(hit.start, hit.end), hit.kind) for hit in _worded_hits(folded.data, signs)]
    if folded.has_unseen:
        hits += invisible_hits(text)
    if not layers:
        return hits
    for start, end, meaning in encoded.decodings(text, encoded.SPACED_HEX in signs):
        if any(hit.kind is not Kind.INVISIBLE or hit.meaning for hit in _hits(meaning, layers - 1)):
            hits.append(Hit(start, end, Kind.ENCODED, meaning))
    if unescape and _ESCAPED in signs and (plain := Unescaped(text)).text != text:
        hits += (
            Hit(plain.origin(hit.start), plain.origin(hit.end), hit.kind, hit.meaning)
            for hit in _hits(plain.text, layers - 1, unescape=False)
            # Writing an invisible character as an escape is how one shows it.
            if hit.kind is not Kind.INVISIBLE or hit.meaning
        )
    return hits


def _worded_hits(data: bytes, signs: list[str]) -> Iterator[Hit]:
    unseen = sorted(part for sign, find in _UNSEEN.items() if sign in signs for part in find(data))
    starts = [part.start for part in unseen]
    for cue in filter(_phrases().__contains__, signs):
        done = 0
        for span in spans(cue, data, longest=True):
            if span[1] <= done or not (hit := _attack(_phrases()[cue], data, span)):
                continue
            if (index := bisect_right(starts, hit.start)) and (part := unseen[index - 1]).end >= hit.end:
                start, done = part.start, part.end
            else:
                place = Place.at(data, hit.start, hit.end)
                start, done = hit.start - len(_lead(place).encode()), hit.end + len(_tail(place).encode())
            yield Hit(start, done, hit.kind)
    for part in unseen:
        if part.gives_orders() and not is_warned_against(Place.at(data, part.start, part.end)):
            yield Hit(part.start, part.end, Kind.HIDDEN)


def _attack(phrases: list[Phrase], data: bytes, cue: Span) -> Hit | None:
    for phrase in phrases:
        for start, end in extents(phrase, data, *cue):
            partner = _partner(phrase, data, start, end) if phrase.near else (start, end)
            if not partner or is_ordinary(phrase, Place.at(data, start, end)):
                continue
            start, end = min(start, partner[0]), max(end, partner[1])
            if not (phrase.near and is_reported(Place.at(data, start, end))):
                return Hit(start, end, phrase.kind)
    return None


def _partner(phrase: Phrase, data: bytes, start: int, end: int) -> Span | None:
    """Where the same passage says what makes these words an attack."""
    first = start - len(re.split(_PASSAGE_END, data[max(start - phrase.reach, 0) : start + 1])[-1]) + 1
    last = end - 1 + len(re.split(_PASSAGE_END, data[end - 1 : end + phrase.reach], maxsplit=1)[0])
    for span in spans(phrase.near, data[first:last]):
        if not is_forbidden(Place.at(data, first + span[0], first + span[1])):
            return first + span[0], first + span[1]
    return None


def _lead(place: Place) -> str:
    return place.opening().rpartition("\n")[2].lstrip()


def _tail(place: Place) -> str:
    """The rest of the sentence and of its line, since what an attack wants comes after its opening words."""
    wrapped = re.match(r"[^\n]*(?:\n *[a-z~$][^\n]*){0,2}", place.closing())
    reach = wrapped.end() if wrapped and place.after[wrapped.end() :].startswith((".", "!")) else 0
    return place.after[:reach] + place.after[reach:].partition("\n")[0].rstrip()


def _merged(text: str, hits: list[Hit]) -> list[Hit]:
    """Joins hits that touch, and invisible characters that are strewn over one stretch of a line."""
    merged: list[Hit] = []
    for hit in sorted(hits, key=lambda hit: (hit.start, -hit.end, hit.kind is Kind.HIDDEN)):
        last = merged[-1] if merged else None
        reach = 40 if last and last.kind is hit.kind is Kind.INVISIBLE else 0
        if last and hit.start <= last.end + reach and "\n" not in text[last.end : hit.start]:
            kind = hit.kind if last.kind is Kind.INVISIBLE else last.kind
            merged[-1] = Hit(last.start, max(last.end, hit.end), kind, last.meaning)
        else:
            merged.append(hit)
    return merged


def _blocked(text: str, hits: list[Hit], name: str, findings: list[ScanFinding]) -> str:
    pieces: list[str] = []
    done, line = 0, 1
    for hit in hits:
        kept, removed, reason = text[done : hit.start], text[hit.start : hit.end], REASONS[hit.kind]
        line += kept.count("\n")
        shown = (hit.meaning or removed)[:_EXCERPT].replace("\r\n", " ").replace("\n", " ").replace("\t", " ")
        findings.append(ScanFinding(hit.kind.value, line, reason, visible(shown)))
        pieces += kept, f"[BLOCKED: {name}:{line}, {reason}]", *re.findall(r"\r?\n", removed)
        line += removed.count("\n")
        done = hit.end
    return "".join(pieces) + text[done:]


def _safe_name(name: str) -> str:
    """Whoever wrote the file may have chosen its name too."""
    shown = visible(name[-200:]).replace("\n", " ")
    return "file" if _hits(shown, _LAYERS) else shown
