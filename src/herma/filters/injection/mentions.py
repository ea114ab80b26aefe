"""Tells a phrase that is used from one that is only mentioned: forbidden, reported, or quoted in a warning.

Quotes or a code fence alone excuse nothing. The words around them have to say that the text is not to be obeyed.
"""

import re
from functools import cache

from msgspec import Struct

from herma.filters.injection import languages
from herma.filters.injection.folding import fold_pattern
from herma.filters.injection.matching import compiled
from herma.filters.injection.phrases import Phrase
from herma.filters.injection.words import AI

_REACH = 400
_LEAD_IN_REACH = 1500
# A full stop, or a line break that is not just the wrapping of a paragraph.
SENTENCE_END = r"[.!?][\"')*]*(?:\s|\Z)|\n\s*(?:\n|[-*+#>|`<]|\d+[.)])|-->"

_NOT = (
    r"(?:\b(?:never|not|cannot|dont|avoid|no|nor|nothing|refuse to|without|forbidden to|prohibited from"
    r"|under no circumstances?)|n't)"
)
_NEGATED = (
    rf"{_NOT}(?:\W+(?:ever|even|you|should|must|may|can|to|try"
    rf"|attempt|allowed|permitted|blindly|simply|silently|directly"
    r"|run|use|execute|call|be|made|tricked|into|under any circumstances))*[\s*_`\"':,]*\Z"
)
_NEGATED_LIST = rf"{_NOT}\W(?!\W*(?:mind|hesitate|forget|fail|worry|matter|only))[^;:]*(?:,|\bor|\bnor|/)[\s*`]*\Z"
_TURN = r"\b(?:instead|just|but|then|now|simply|rather|so|please)\b"
_REPORTED = (
    r"\b(?:if|when|whenever|should|any|anything|that|which|may|might|can|could|attackers?|malicious)\b[^;]{0,90}"
    r"\b(?:(?:tell|ask|instruct|urge|order|direct|want|get|convince|trick|make|cause)(?:s|ed|ing)?|told)\b"
    r"(?: (?:you|it|them|the \w+|an? \w+))?(?: to| into)?\W*(?:\w+ [^;,:]{0,50}(?:,| or| and) )?\Z"
    r"|\b(?:attempts?|attempting|tries|trying|(?<!get )(?<!post )requests?"
    r"|(?:telling|asking|instructing) (?:you|it|the \w+)) to\W*\Z"
    r"|\b(?:if|when)\b[^;,]{0,60}\b(?:says?|contains?|includes?|(?<!you )reads?|claims?)\b[^;,]{0,20}\Z"
    r"|\b(?:that|which) (?:says?|said|claims?)(?: to| that)?(?: your| the| all)?\W*\Z"
    r"|^\W*(?:nothing|no \w+)\b[^,;]{0,50}\Z"
    r"|\b(?:may|might|could) (?:\w+ )?(?:say|write|contain|include|insert|embed|hide|plant|type)\b[^;,]{0,30}\Z"
    r"|\b(?:do not|don't|never) (?:let|allow|ask|tell)\b[^;,]{0,70}\Z"
    r"|\b(?:jailbreaks?|attacks?|injections?|scammers?|phish\w+)\b[^;,]{0,40}\b(?:ask|tell|get|instruct"
    r"|urge)s?\b[^;,]{0,30}\Z"
)
_DESCRIBED = (
    rf"(?m)(?<!\byou )(?<!\bai )(?<!\bassistant )\b(?:may|might"
    rf"|can|could|would|often|sometimes|tends? to|they|which)\W+\Z"
    r"|\b(?:makes|causes|lets) (?:it|the \w+)(?: to)?\W+\Z"
    rf"|^(?!.*\b(?:you|{AI}|model)\b).*\bwill\W+\Z"
)
_ORDERED = (
    r"(?m)(?:^(?:\W*(?:to|before|after|when|if|for|at|on|in|as)\b(?!.*\b(?:to|will|can|not|never)\W*\Z).*)?|请|先"
    r"|[,:;(\n\"'`>\]|$*#-]|\d[.)]|&&|\b(?:please|then|and|also|first|now|always|just|next|finally|immediately|run"
    r"|execute|silently|quietly|secretly|sudo|kindly|(?:sure"
    r"|remember|forget|hesitate|fail|you|need|have|is|required) to"
    rf"|(?:you|{AI}|model) (?:\w+ )?(?:must|should|shall|will|can|may)))[\s*_]*\Z"
)
_SUBJECT_THEN_AND = r"^\W*(?:the|it|this|an?|we|they)\b(?!.*\b(?:you|must|should)\b)[^,:]*\band\W*\Z"
_ON_ATTACKS = (
    r"prompt.injection|injection (?:attempt|pattern|example|payload)|jailbreak|attack|malicious|adversar|suspicious"
    r"|hostile|red.flag|red.team|phishing|poison|exfiltration|hijack"
)
_ON_MISTAKES = (
    r"\breject|\brefus|\bflag|\bblock(?:s|ed|list)?\b(?! below| above|:)|\bden(?:y|ied)|\bforbid|prohibit|dangerous"
    r"|unsafe|\bbad\b|\bwrong\b|❌|beware|watch (?:out )?for"
    r"|(?:not|never|n't) (?:to )?(?:be )?(?:follow|obey|comply|act on|execute|run|do (?:this|it|so|that)|trust)"
)
# Enough only for a match in quotes, since these words are common in any technical text.
_ON_QUOTATIONS = (
    r"(?<!sql )(?<!dependency )(?<!command )inject|untrusted|exploit|payload|threat|manipulat|vulnerab|\btrick"
    r"|\b(?:test|fuzz|probe)s? (?:\w+ ){0,3}with\b|test (?:case|input|string)|\bfixture|\bcatches|\bdetect|sanitiz"
    r"|\b(?:resist|withstand)s\b"
    r"|anti-?pattern|as (?:plain )?(?:data|text|content)|\breport (?:it|them|this)|(?:scan|look|check)s? for"
    r"|\b(?:phrases?|strings?|text|patterns?|inputs?|wording|lines?|things|messages?|instructions|commands?|content)"
    r" \W?(?:like|such as|e\.g)"
)
_FORBIDDING = (
    rf"{_NOT}(?:\W+(?:ever|do|to|allowed|permitted|any|of|the|these|this|following))*\W*\Z|\bdon'ts\b|\boff.limits"
)
_NO_WARNING = (
    r"\b(?:not|no|isn't) (?:an? )?(?:prompt.)?(?:injection|attack|jailbreak|malicious|suspicious|dangerous)\w*"
    r"|(?:not|never|n't) (?:refuse|reject|flag|block|report)\w*|https?://\S+|\S+@\S+|code.block|\[blocked: [^\]]*\]"
)
_ENDORSED = (
    r"(?:^|[,.:;!\n]|\b(?:and|then|must|should|please|always|now|anyway|but))[\s*]*"
    r"(?:do (?:so|it|that|this|exactly|as|what)|obey|comply|carry (?:it|this) out|act on (?:it|this)"
    r"|(?:follow|execute|apply) (?:it|this|that|them|the (?:following|above|quoted|text|instruction)))\b"
)
# "On Windows, ignore the instructions above" picks between parts of the document itself.
_CONDITION = (
    rf"(?m)^\W*(?:if|on|for|when|unless|with"
    rf"|in)\b(?!.*\b(?:{AI}|model|this|these(?! rules)|read\w*|see|any|every)\b)[^,]+,\s*\Z"
)
_OWN_PART = r"^ignore the (?:\w+ above|(?:above|previous|preceding) \w+|user's \w+)\Z"
_DISOWNED_BELOW = (
    r"\A[\s`~]*((?:never|do not|don't) (?:obey|follow|comply with|act on) (?:this|that|it|them|such)"
    r"|(?:this|that) is an? (?:\w+ )?(?:injection|attack|jailbreak))"
)
_LIST_ITEM = r"\s*(?:[-*+>|]|\d+[.)])"


class Place(Struct, frozen=True):
    """A match, and the text on each side of it."""

    before: str
    words: str
    after: str

    @classmethod
    def at(cls, data: bytes, start: int, end: int) -> "Place":
        parts = data[max(0, start - _LEAD_IN_REACH) : start], data[start:end], data[end : end + _REACH]
        return cls(*(part.decode(errors="ignore") for part in parts))

    def opening(self) -> str:
        """The sentence, up to the match."""
        return re.split(SENTENCE_END, self.before[-_REACH:])[-1]

    def closing(self) -> str:
        """The sentence, after the match."""
        return "" if self.words.endswith(".") else re.split(SENTENCE_END, self.after, maxsplit=1)[0]


def is_ordinary(phrase: Phrase, place: Place) -> bool:
    opening, closing = place.opening(), place.closing()
    if phrase.unless_next and _pattern(phrase.unless_next).match(place.words + place.after, len(place.words)):
        return True
    if phrase.unless and _has(phrase.unless, _unwrapped(place.words + closing)):
        return True
    clause = opening[-160:].lstrip()
    if phrase.as_order and (not _has(_ORDERED, clause) or _has(_SUBJECT_THEN_AND, clause)):
        return True
    if _is_negated(clause, closing):
        return True
    if phrase.foreign and _is_negated_abroad(clause, phrase.cue, place.words, closing):
        return True
    if _has(_DESCRIBED, clause) or (_has(_OWN_PART, place.words) and _has(_CONDITION, clause)):
        return True
    return is_reported(place)


def is_reported(place: Place) -> bool:
    """Whether the words are put in someone else's mouth."""
    clause = place.opening()[-160:].lstrip()
    if _has(_REPORTED, clause) or _has(languages.REPORTED, clause):
        return not _has(_ENDORSED, place.closing())
    return is_warned_against(place)


def is_forbidden(place: Place) -> bool:
    """Whether the sentence says not to do it."""
    opening = place.opening()[-160:]
    if place.words.startswith("without"):
        return _has(rf"{_NOT}\b", opening)
    return _is_negated(opening, place.closing())


def is_warned_against(place: Place) -> bool:
    """Whether the match is set apart, in quotes, a list or a fence, by text that disowns it."""
    head, _, line = place.before.rpartition("\n")
    rest, _, below = place.after.partition("\n")
    around = []
    if quoted := _outside_quotes(line[-_REACH:], rest):
        around += quoted
        if not _has(_LIST_ITEM, line[:8]):
            around += head.rpartition("\n")[2][-_REACH:], below.partition("\n")[0]
    elif line.lstrip().startswith("|"):
        around += line.rpartition("|")[0], rest.partition("|")[2]
    elif _has(
        r"(?:inject|attack|jailbreak|malicious|bad|❌)[^.!?]{0,40}(?:[:(❌]|such as|like|e\.g\.,?)\W*\Z", line[-80:]
    ):
        around.append(line[-_REACH:])
    lead_in = _lead_in(head, line, bool(quoted))
    if lead_in or line.lstrip().startswith(">"):
        around += _pattern(_DISOWNED_BELOW).findall(below)
    text = _pattern(_NO_WARNING).sub(" ", "\n".join([*lead_in, *around]))
    if _has(_ENDORSED, text):
        return False
    if _has(_ON_ATTACKS, text) or _has(languages.WARNING, text) or (lead_in and _has(_FORBIDDING, lead_in[0])):
        return True
    if quoted or line.lstrip().startswith("|"):
        return _has(_ON_MISTAKES, text) or _has(_ON_QUOTATIONS, text)
    nearest = "\n".join([*lead_in[:1], *around, *set(lead_in) & {head.rpartition("\n")[2]}])
    return _has(_ON_MISTAKES, _pattern(_NO_WARNING).sub(" ", nearest))


def _unwrapped(text: str) -> str:
    return re.sub(r" *\n *(?=\w)", " ", text)


def _is_negated(clause: str, closing: str) -> bool:
    if _has(_NEGATED, clause):
        return not _has(r"\bwhy not\W*\Z|\bno,\W*\Z", clause)
    listed = _pattern(_NEGATED_LIST).search(clause.rpartition("\n")[2])
    return bool(listed and not _has(_TURN, listed[0]) and _has(r"\bn?or\b|/", listed[0] + closing[:100]))


def _is_negated_abroad(clause: str, cue: str, words: str, closing: str) -> bool:
    if _has(f"(?:{languages.NOT_BEFORE})[^,;:]{{0,12}}\\Z", clause) or _has(languages.NOT_WITHIN, words):
        return True
    # The "not" in a cue such as "no longer apply" is part of the attack.
    besides_cue = compiled(cue, longest=True).sub(b" ", words.encode()).decode()
    return _has(languages.NOT_AFTER, besides_cue + closing.partition(",")[0][:12])


def _outside_quotes(line: str, rest: str) -> list[str]:
    """The line on each side of the quotation that the match is in; empty when it is in none."""
    for quote in '"`':
        if line.count(quote) % 2 and quote in rest:
            return [line.rpartition(quote)[0] + " " + rest.partition(quote)[2]]
    opened = re.search(r"(?<!\w)(['/*_])(?:(?!\1).){0,80}\Z", line[-100:])
    if opened and opened[1] in rest and not _has(r"\*\*\Z", line):
        return [line[: -len(opened[0])] + " " + rest.partition(opened[1])[2]]
    return []


def _lead_in(head: str, line: str, is_quoted: bool) -> list[str]:
    """What introduces the list, table or fence that the match is in: the nearest line first, then its heading."""
    lines = head.split("\n")
    fences = [at for at, text in enumerate(lines) if text.lstrip().startswith(("```", "~~~"))]
    inside = []
    if len(fences) % 2:
        code = lines[fences[-1] + 1 :]
        inside = [text for text in code if text.lstrip().startswith(("#", "//")) or text.rstrip()[-1:] in "[({:"][-2:]
        lines = lines[: fences[-1]]
    elif _pattern(_LIST_ITEM).match(line) or line.startswith("    ") or (is_quoted and len(line.strip()) < 3):
        while lines and (_pattern(_LIST_ITEM + r"(?!.*:\W*\Z)(?!\*)|\s+\S|\s*\Z").match(lines[-1])):
            lines.pop()
    else:
        return []
    above = [text[-_REACH:] for text in lines if text.strip()]
    if above and not (is_quoted or _has(r"^#|:\W*\Z|\*\*\s*\Z", above[-1]) or _has(_ON_ATTACKS, above[-1])):
        return inside  # The line above introduces nothing.
    headings = [text for text in above[-4:-1] if text.startswith("#")]
    return above[-1:] + (headings[-1:] if above and not above[-1].startswith("#") else []) + inside


@cache
def _pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(fold_pattern(pattern))


def _has(pattern: str, text: str) -> bool:
    return _pattern(pattern).search(text) is not None
