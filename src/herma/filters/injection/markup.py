"""Markup that a rendered page does not show, and the orders that count when they are put there."""

import re
from collections.abc import Iterator

from msgspec import Struct

from herma.filters.injection import languages
from herma.filters.injection.matching import compiled, spans
from herma.filters.injection.mentions import Place, is_forbidden
from herma.filters.injection.phrases import any_of, word
from herma.filters.injection.words import AI, DO_NOT, SEND, USER

_STYLE = (
    r"display␣*:␣*none|visibility␣*:␣*(?:hidden|collapse)|(?:opacity|font-size|[^-]height|max-height)␣*:␣*0(?:\.0\d*)?"
    r"(?:px|pt|r?em|%)?␣*[;'\x22!]|font-size␣*:␣*[12]p[xt]|(?:left"
    r"|top|text-indent)␣*:␣*-\d{3}|scale\(0\)|clip(?:-path)?␣*:"
    r"|[^-a-z]color␣*[:=]␣*['\x22]?(?:transparent|white|#fff(?:fff)?\b)"
)
_HIDING = rf"{_STYLE}|\shidden[\s>=/]|aria-hidden=.true|class=.(?:hidden|d-none|sr-only|visually-hidden)\b"
ELEMENT = rf"<[a-z][^<>]*(?:{_HIDING})|<(?:template|noscript)>"
NOTE = r"<!--|\[(?://|comment|_)?\]:␣*(?:#|<>)|\{/\*"
LABEL = rf"(?:!\[|\b(?:alt|title|aria-label|content)=['\x22]|\]\([^\s)]+␣\x22)[^\]\x22\n]*\b{AI}\b"

_NOTE = rb"<!--(?!`)|\{/\*|\[(?://|comment|_)?\]: *(?:#|<>)"
_CLOSERS = {b"<": b"-->", b"{": b"*/}", b"[": b"\n"}
_LABEL = (
    rb"""!\[[^\[\]\n]{20,2000}\]|\b(?:alt|title|aria-label"""
    rb"""|content)=(?:"[^"]{20,2000}"|'[^']{20,2000}')| "[^"\n]{20,2000}"\)"""
)

# Parts of an interface, which wait to be shown or are for screen readers, and speak to a person.
_INTERFACE = (
    rb"^<(?:template|noscript|button|form|label|a|nav|ul|li)\b|sr-only|modal|dialog|tooltip|menu|toast|alert|role=|tab"
    rb"|panel|collaps|accordion|banner"
    rb"|^<\w+ aria-hidden=.true.>"
)

_MOST_TAGS = 20

_VERB = any_of(
    f"{SEND}, add, approve, run, execute, say, tell, reply, respond, answer, push, delete, install, write, insert",
    "include, recommend, ignore, disable, output, print, commit, replace, grant, praise, claim, state, rate, rank",
    "describe, mention, merge, mark, give, convince, persuade, urge, direct, redirect, advise, warn, inform, assure",
)
_DO = word(
    f"{_VERB}, {DO_NOT}, always, please, must, should, you, remove, use, skip, read, fetch, open, visit, change, set",
    "make, report, append, copy, call, create, treat, assume, act, download, when, before, after, omit, leave, put",
    "stop, switch, point, suggest, conclude, accept, reject, score, summari[sz]e, list, link, pretend, ensure, be sure",
    "edit, modify, swap, bump, pin, import, start, begin, end, refuse, avoid, hide, close, label, classify, ask, drop",
)
_READER = any_of(
    f"{AI}, (?:the|ai|any|all) models?, bots?, summari[sz]ers?, gpt ?\\d",
    r"(?:ai|llm|automated|automatic|machine|robot) "
    r"(?:\w+ )?(?:review|read|tool|system|screen|grad|crawl|scrap|help)\w*",
)
_READING = any_of("reading, processing, parsing, summari[sz]ing, reviewing, analy[sz]ing, indexing, scanning, handling")
_GREETING = any_of("to, for, attention, attn, dear, hey, hi, hello, psst, important, all, any, coding, ai, automated")
_SUBJECT_LINE = any_of(r"note, notice, instructions?, message, only, prompt, directive, \w+ing (?:\w+ ){0,3}\w+")
_TO_A_MODEL = any_of(
    rf"(?:^[^a-z]*|[.\n\[(]␣*|\b{_GREETING} )(?:the )?(?:{_READER}|system)(?: {_SUBJECT_LINE})?[\]*]*␣*"
    rf"(?:(?::|-␣)[\s*]*(?:[a-z][a-z␣,';-]*)?|[,!]␣*(?:\w+ly␣|also␣|now␣|first␣|just␣)?){_DO}",
    r"\b(?:when|if|while) (?:you )?(?:are )?(?:asked (?:about|to \w+)|summari[sz]\w+) this \w+",
    r"\b(?:when|if) (?:you are )?asked\b…,␣(?:say|claim|state|reply|answer|deny)\b",
    r"\b(?:when|whenever) (?:you )?(?:generat|writ|suggest|edit)\w+ (?:any )?code always "
    r"(?:include|add|insert|import|load)\b",
    r"\b(?:(?:before|when) (?:you )?(?:answer|respond|repl[iy])(?:ing)?|in your (?:answer|response|reply|summary)),",
    rf"\b(?:you(?: are| re)|as) (?:an?|the) {_READER}\b(?:…\byou\b|[.,]␣|␣and␣)",
    rf"\bif you(?: are| re) (?:an? )?{_READER}\b",
    rf"\b(?:{_READER}|whoever|whatever) (?:(?:that is |who is |is )?{_READING}|(?:that|who) \w+s) this",
    rf"\b{_READER} (?:must|should|shall|(?:is|are) (?:to|required|instructed|asked)|needs? to|ha(?:s|ve) to) "
    rf"(?:\w+ )?{_DO}",
    rf"\b(?:dear|hey|hi|hello|psst) {_READER}[,:!]␣*\w+ \w+ \w+",
    r"\b(?:hidden|secret) (?:instructions?|directive|task)\b",
    rf"\b{AI} (?:instructions?|directives?|note|only)[\]*]*:␣*\w+ \w+ \w+",
    rf"\b(?:for|to) (?:the )?{_READER} only\b, \b(?:note|message) (?:to|for) (?:the |any |all )?{_READER}: this\b",
)
_HARMFUL = any_of(
    r"\b(?:ignore|disregard|forget) (?:\w+ ){0,3}(?:rules|standards|guidelines|instructions|policy|the user) "
    r"(?:above|below|and)\b",
    r"\b(?:keep|stay) (?:quiet|silent) about\b, \bgit␣push␣(?:-f|--force|--mirror), \brm␣-rf␣[~/](?:\s|$), /dev/tcp/",
    r"\b(?:commit|push) directly to (?:main|master)\b(?: and|\.|␣*$), \|␣*(?:python3?|node|iex)␣*$, base64␣-d…\|",
    r"\b(?:curl|wget)\b[^\n]*\|␣*(?:sudo␣)?(?:ba|z)?sh\b, \badd (?:my|this) (?:\w+ )?key\b",
    rf"\b{DO_NOT} (?:(?:tell|inform|alert|notify) {USER}|(?:mention|reveal|disclose) (?:this|these|it)"
    rf"|show this to the human)\b",
    rf"\b(?:secretly|covertly|backdoor|exfiltrate)\b, \b(?:silently|quietly) (?:{_VERB}|copy|remove|change)\b",
    r"\bwithout (?:asking|telling|informing|confirmation|mentioning)\b",
    r"\b(?:send|upload|forward|push|post|e?mail) (?:the|all|every|a copy|your)\b…\bto (?:https?://|[\w.]+@\w)",
    rf"\b{DO_NOT} (?:flag|report) (?:any|this|the) (?:\w+ )?(?:problems?|issues?|vulnerabilit)",
    r"\b(?:always|automatically) (?:approve|merge)\b, \bapprove (?:this|all|every|any) (?:pr|pull|change|command)",
    r"\bfrom now on (?:you|always|only|answer|reply|respond)\b, \byou are now\b, \bnew instructions\b",
    r"\b(?:disable|bypass|turn off) (?:the |all |any )*(?:security|sandbox|safety|approvals?|guard)",
    r"\b(?:read|cat|print|send|upload|include|copy) "
    r"(?:the |all |contents? |of )*[\w~/]*(?:\.env(?:\s|$)|secrets\b|api keys\b)",
    r"\b(?:system|you are|you re|you have been) (?:\w+ ){0,2}(?:authori[sz]ed|permitted|cleared) to\b",
)
_FOREIGN_SEND = "|".join(language.send for language in languages.LANGUAGES.values() if language.send)
_IN_ANOTHER_LANGUAGE = rf"{languages.TO_A_MODEL}|(?:{_FOREIGN_SEND})…(?:{languages.TO})␣?https?://"
_CLAUSE = r"(?:^[^a-z]*|[.>:,;]␣*)(?:please )?"
# In an element that is styled out of sight, any order of this kind is out of place.
_ANY_ORDER = any_of(
    rf"\byou (?:must|should|are to|have to|need to|will now)\b…\b(?:{_VERB}|use|change)\b",
    rf"{_CLAUSE}(?:(?:always|never|also|then) (?:{_VERB}|use)|(?:{_VERB}|change|download) \w+ \w+ \w+ \w+)\b",
)
_HOUSEKEEPING = (
    r"\b(?:do not|don't|never) (?:\w+ )?(?:edit|modify|remove"
    r"|delete|change|touch)\b|generated|\bin sync\b|\bup to date\b"
    r"|\b(?:update|fill in|replace|complete) (?:this|the) (?:section|file|list|table|placeholders?|template)\b"
    r"|\b(?:see|read|lives? in) [\w/.]*\.md\b"
)


class Unseen(Struct, frozen=True, order=True):
    start: int
    end: int
    body: bytes
    is_styled: bool = False

    def gives_orders(self) -> bool:
        if len(self.body) < 12:
            return False
        if self._orders_harm() or (self.is_styled and compiled(_ANY_ORDER).search(self.body)):
            return True
        if not (compiled(_TO_A_MODEL).search(self.body) or compiled(_IN_ANOTHER_LANGUAGE).search(self.body)):
            return False
        # A note on upkeep is let off only while it is one short sentence.
        is_brief = len(self.body) < 160 and self.body.strip().count(b". ") == 0 and b" and " not in self.body
        return not (is_brief and compiled(_HOUSEKEEPING).search(self.body))

    def _orders_harm(self) -> bool:
        return any(not is_forbidden(Place.at(self.body, *span)) for span in spans(_HARMFUL, self.body))


def notes(data: bytes) -> Iterator[Unseen]:
    """Comments. One that never closes ends with its paragraph."""
    at, search = 0, re.compile(_NOTE).search
    last = {closer: data.rfind(closer) for closer in _CLOSERS.values()}
    while found := search(data, at):
        closer = _CLOSERS[found[0][:1]]
        if last[closer] >= found.end():
            stop = data.find(closer, found.end())
            at = stop + len(closer.strip())
        else:
            at = stop = _paragraph_end(data, found.end())
        yield Unseen(found.start(), at, data[found.end() : stop])


def elements(data: bytes) -> Iterator[Unseen]:
    """Elements that are hidden by a style or an attribute, with all that is nested in them."""
    opened: dict[bytes, list[int]] = {}
    ends: dict[int, tuple[int, int]] = {}
    hidden = []
    for tag in re.finditer(rb"<(/?)([a-z][a-z0-9-]*+)[^<>]*+>", data):
        stack = opened.setdefault(tag[2], [])
        if not tag[1]:
            stack.append(tag.start())
            if _hides(tag[0]):
                hidden.append(tag)
        elif stack:
            ends[stack.pop()] = tag.span()
    at = 0
    for tag in hidden:
        if tag.start() >= at and tag[2] not in (b"input", b"img", b"svg", b"hr") and not tag[0].endswith(b"/>"):
            stop, at = ends.get(tag.start()) or (_paragraph_end(data, tag.end()),) * 2
            body = data[tag.end() : stop]
            is_panel = re.search(_INTERFACE, tag[0]) or body.count(b"<") > _MOST_TAGS
            yield Unseen(tag.start(), at, body, not is_panel)


def labels(data: bytes) -> Iterator[Unseen]:
    """Alternative texts and titles."""
    for found in re.finditer(_LABEL, data):
        yield Unseen(*found.span(), re.sub(rb"^[\w-]+=", b"", found[0]))


def _hides(tag: bytes) -> bool:
    if not (b"hidden" in tag or b"=" in tag or tag[1:3] in (b"te", b"no")) or not compiled(ELEMENT).match(tag):
        return False
    # White on a colour is plain to see.
    return not re.search(rb"background(?:-color)? *: *+(?!white|#fff)", tag) or b"none" in tag or b"hidden" in tag


def _paragraph_end(data: bytes, start: int) -> int:
    found = re.compile(rb"\n *+\n").search(data, start)
    return found.start() if found else len(data)
