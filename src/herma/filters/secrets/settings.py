"""Secrets known by the name that they are given to, in configuration, code, logs and query strings."""

from collections.abc import Sequence
from functools import cache

from herma.filters.secrets import nearby
from herma.filters.secrets.names import (
    CUES,
    PASSWORD,
    PERHAPS_KEY,
    PERHAPS_SECRET,
    SECRET,
    Holds,
    classify,
    name_before,
)
from herma.filters.secrets.randomness import is_unlike_words, looks_random
from herma.filters.secrets.reading import ELEMENT_END, QUERY_END, QUOTE, read_value
from herma.filters.secrets.rule import Match, Rule, Span, line_after, regex
from herma.filters.secrets.values import JUDGED, is_stand_in, is_talk, is_uuid

_ASSIGNMENT = rf"""
    (?: {QUOTE} | \*\* | \[\d*\] )? \]? [ \t]*+
    (?: :\ ?&?(?:'static\ )?[A-Za-z\[\]]{{3,16}}\ (?==\ ) )?    # a type
    (?P<sign>
        :(?!:[A-Za-z][a-z_]{{2}}) =? (?:\*\*\ )? (?:-(?=\w))?    # also Go, Markdown and a shell's default, but no `::`
      | [=!]==?\ (?={QUOTE})                                     # compared with a string
      | => | \?= | <-\  | =
    ) [ \t]*+
"""
_PLAINLY_NO_VALUE = r"""
    [a-z_.]{3,7}+ (?: [\s,;=)\]}] | :\s )    # a short name
  | [a-z_.]{3,}+ [(\[]                       # a call or an index
  | [a-z_]++ \. [a-z_.]++ [\s,;)]            # a member
  | \$ [{(]? [A-Z_]++ [\s})"]                # a variable
"""
_BARE_PHRASE = r"""
    (?: (?:[a-z]{4}\ ){3} [a-z]{4}                                # an app password
      | (?: (?!the\ |and\ |for\ ) [a-z]{3,8}\ ){11,23} [a-z]{3,8}  # a wallet's words
    ) (?![^\r\n])
"""
_SETTING = rf"""(?x)
    (?P<rest_of_name> [\w.-]{{0,50}}+ )
    (?! :\d{{1,6}}: )    # not a file in grep's output
    (?:
        (?: {_ASSIGNMENT}
          | (?P<comma> {QUOTE},\ ? | \( ) (?={QUOTE})
          | (?P<tag> (?:["']|\ [\w:]+="[^"\n]{{0,120}}")? > (?:<!\[CDATA\[)? )
          | (?P<space> [ \t]++ (?>is:?\ |\|\ +|) ) (?![A-Za-z][a-z]{{0,10}}+[.,:;)]?\s)    # but no next word in prose
        )
        (?!{_PLAINLY_NO_VALUE}) (?= [^\x00-\x20]{{6}} | {QUOTE}[^\x00-\x1f]{{6}} )
      | [:=]\ *+ (?P<phrase>{_BARE_PHRASE})
      | (?-x:{nearby.MAY_FOLLOW})
    )
"""
_DIRECTIVES = (b"requirepass", b"masterauth", b"bindpw", b"rootpw", b"_authToken")
_SETS_A_VARIABLE = r"(?:ENV|setenv|setx|\bset -[a-zA-Z]+|config(?:ure)? set|login[ \t]+\S+)\s+\Z"
_SETTER = r"(?:\.|^)(?:[Ss]et|[Ww]ith)[A-Z_]|(?:Key|Token)Credential$|\.(?!get|has|is)\w*(?:[Pp]assword|Psk|Secret)$"
# After a bare colon: the line that grep found in a file, or the next part of an ARN.
_NOT_A_VALUE = r"\d+[:-]|[\w.-]+ ?=[^=\s]|[\w.-]+:"
_OTHER_NAME = r"[a-z_]\w*(?:\.[a-z_]\w+)*[(\[,]|[A-Z]+_[A-Z_]+\b"


def _setting(data: bytes, match: Match) -> Sequence[Span]:
    name_end = match.end("rest_of_name")
    lead, name = name_before(data, name_end)
    holds = classify(name)
    if holds == PERHAPS_KEY and lead[-1:] == b" ":
        # In prose, as in "API key", the word before belongs to the name.
        holds = SECRET if classify(b"_".join((*lead.split()[-1:], name))) == SECRET else holds
    if not holds or (lead[-2:] == b"::" and holds < SECRET):
        return ()
    start, how = match.end(), match.lastgroup
    if name.endswith((b"lientToken", b"client-token")) and is_uuid(data[start : start + 37].strip(b'"')[:36]):
        return ()  # AWS's word for an idempotency key
    found: Sequence[Span] = ()
    if how == "sign":
        found = _assigned(data, start, name, holds, lead, match[how])
    elif how == "comma":
        found = _argument(data, start, name, holds, lead, match[how])
    elif how == "tag":
        found = _element(data, start, holds, lead)
    elif how == "space":
        found = _spaced(data, start, name, holds, lead)
    elif how == "phrase" and holds == PASSWORD:
        found = (match.span(how),)
    if not found:
        return nearby.after_name(data, match, name_end, holds)
    # Only a quoted value can be the first of several.
    return (
        nearby.continued(data, found, holds)
        if data.startswith((b'", "', b'","', b"', '", b'" -> '), found[0][1])
        else found
    )


def _assigned(data: bytes, start: int, name: bytes, holds: Holds, lead: bytes, sign: bytes) -> Sequence[Span]:
    if data[start] in b"=:>" and not looks_random(data[start : start + 12]):
        return ()
    literal = False
    if sign == b"=":
        if lead.endswith((b"?", b"&", b"&amp;", b"\\u0026")) or name == b"jsessionid":
            return read_value(data, start, max(holds, PERHAPS_SECRET), True, QUERY_END)
        # Programs write `password=other_name` too, but not with such names.
        is_variable = (name.isupper() or name[:2] == b"--" or ord(".") in name) and lead[-1:] != b"("
        literal = is_variable and data[start - 1] == ord("=") and not regex(_OTHER_NAME).match(data, start)
        if holds == PERHAPS_KEY and name.isupper() and (literal or data[start] in b"'\""):
            holds = PERHAPS_SECRET
    elif data[start - 1] == ord(":"):
        if b"arn:" in lead or lead.endswith(b"//") or regex(_NOT_A_VALUE).match(data, start, start + JUDGED):
            return ()
    found = read_value(data, start, holds, literal)
    if not found and literal and holds == PASSWORD and name.isupper():
        return _word_in_variable(data, start)
    if not found and holds >= PERHAPS_SECRET:
        return nearby.in_account(data, start)
    return found


def _word_in_variable(data: bytes, start: int) -> Sequence[Span]:
    """After `DB_PASSWORD=`, even plain words are a password. Elsewhere they are a name, a label or a type."""
    found = regex(r"""["']?([A-Za-z][a-z]{7}[a-z_-]{0,80}|[a-z]{4,20}\d{2,4})["']?(?![^\x00-\x20])""").match(
        data, start
    )
    return (found.span(1),) if found and not is_talk(found[1]) and not is_stand_in(found[1]) else ()


def _argument(data: bytes, start: int, name: bytes, holds: Holds, lead: bytes, joint: bytes) -> Sequence[Span]:
    """`setPassword("…")` and `define("DB_PASSWORD", "…")` set a value. A list of names does not."""
    if joint == b"(":
        return read_value(data, start, holds, literal=True) if regex(_SETTER).search(name) else ()
    if not regex(r"""(?:\w\( ?|\(")\\*["']?$""").search(lead[-6:]):
        return ()
    return [span for span in read_value(data, start, holds, literal=True) if _is_strange(data[span[0] : span[1]])]


def _is_strange(value: bytes) -> bool:
    return len(value) >= 8 and bool(regex(r"\d").search(value) or looks_random(value) or is_unlike_words(value))


def _element(data: bytes, start: int, holds: Holds, lead: bytes) -> Sequence[Span]:
    is_closed = b"</" in line_after(data, start, 4 * JUDGED)
    is_element = is_closed and lead.endswith((b"<", b":", b'="'))
    return read_value(data, start, holds, False, ELEMENT_END) if is_element else ()


def _spaced(data: bytes, start: int, name: bytes, holds: Holds, lead: bytes) -> Sequence[Span]:
    """Flags, `.netrc`, Dockerfiles and SQL, where only a space follows the name."""
    if data[start] in b"-=":
        return ()
    is_literal = data[start] in b"'\"" and (name.upper() == b"PASSWORD" or lead.endswith(b"#define "))
    is_setting = is_literal or name.startswith(b"-") or name in _DIRECTIVES or regex(_SETS_A_VARIABLE).search(lead)
    return read_value(data, start, holds, literal=False) if is_setting else ()


@cache
def rules() -> list[Rule]:
    return [Rule(CUES, _SETTING, _setting)]
