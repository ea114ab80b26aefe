"""Secrets known by their place in a URL, a connection string or an HTTP header."""

from collections.abc import Sequence
from functools import cache

from herma.filters.secrets.names import PASSWORD, SECRET
from herma.filters.secrets.randomness import looks_random
from herma.filters.secrets.rule import Match, Rule, Span, any_case, line_before, regex
from herma.filters.secrets.values import is_credential, is_reference, is_stand_in, is_token

_USER = r"""[^\x00-\x20"'`/:<>\\]"""
_PASSWORD = r"""[^\x00-\x20"`\\]"""
_SAMPLE_PASSWORD = r"""(?xi)
    (?:[a-z]{1,5}(?:[-_]|%20)?)? (?: pass(?:word|wd|phrase)? | pwd | secret | token ) (?:_?\d|123)?
  | pa?s{0,2}(?:@|%\w\w)s{0,2}w[o0]rd | (?-i:[a-z]{1,5}) | testing | x+ | \W+
"""


def _in_url(data: bytes, match: Match) -> Sequence[Span]:
    if match["token"]:
        return _token(data, match)
    user, start = match["user"], match.end()
    # People leave `@`, `/` and `#` in passwords unescaped, so the last `@` before the host's end counts.
    found = regex(r"""([^\x00-\x20"`\\/]{1,1000})@""").match(data, start)
    found = found or regex(rf"({_PASSWORD}{{1,200}}?)@[\w.-]+(?![\w.-]*@)").match(data, start)
    if not found or regex(r"\d{1,5}[/?#,;)]|\$?\{?\w*(?i:port)\}?/").match(found[1]) or b"://" in found[1]:
        return ()
    password = found[1]
    if password in (b"x-oauth-basic", b"x") and is_token(user):
        return (match.span("user"),)
    if (
        user.startswith(b"[")
        or password.startswith(b"pserver:")
        or password == user
        or is_reference(password)
        or is_stand_in(password)
    ):
        return ()
    if len(password) < 4 or regex(_SAMPLE_PASSWORD).fullmatch(password):
        return ()
    return (found.span(1),) if b"/" not in password or looks_random(password) else ()


def _token(data: bytes, match: Match) -> Sequence[Span]:
    return (match.span(1),) if is_token(match[1][:200]) else ()


def _password(data: bytes, match: Match) -> Sequence[Span]:
    return (match.span(1),) if is_credential(match[1], PASSWORD, literal=True) else ()


def _before_address(data: bytes, match: Match) -> Sequence[Span]:
    """Go's `user:password@tcp(host)`."""
    found = regex(r":([^\x00-\x20:]{6,128})\Z").search(data, max(match.start() - 129, 0), match.start())
    return _password(data, found) if found else ()


def _authorization(data: bytes, match: Match) -> Sequence[Span]:
    value = match[1][:200]
    if b"::" in line_before(data, match.start(), 30):
        return ()  # the end of a type's name
    is_secret = is_credential(value, SECRET, literal=False) or (len(value) > 11 and value.endswith(b"="))
    return (match.span(1),) if is_secret and not regex(r"[a-z_]+=").match(value) else ()


def _cookies(data: bytes, match: Match) -> Sequence[Span]:
    pairs = regex(r"""(?<![\w.-])([\w.-]+)="?([^\x00-\x20;"'\\,<]+)""").finditer(data, *match.span(1))
    return [
        pair.span(2)
        for pair in pairs
        if pair[1].lower() not in (b"expires", b"path", b"domain", b"max-age", b"samesite")
        and is_credential(pair[2][:200], SECRET, literal=True)
    ]


@cache
def rules() -> list[Rule]:
    # Between a header's name and its value: on the wire, in a map, or as two arguments.
    joint = r"""\\?["']?\]?[ \t]*(?:=>|[:=,])[ \t]*\[?\\?["'`]?"""
    signatures = ["sig", "signature", "Signature", "code", "ticket"]
    return [
        Rule(
            ["://"],
            rf"://(?:(?P<token>[\w.~%-]{{16,}}+):?@|(?P<user>{_USER}{{0,128}}+):(?!\d{{1,5}}[/\s]))",
            _in_url,
            overlaps=True,
        ),
        Rule(["@tcp(", "@unix("], "", _before_address),
        Rule(["jdbc:oracle:"], r"jdbc:oracle:\w+:\w+/([^\x00-\x20@]{6,128})@", _password),
        Rule([":5432:", ":*:"], r":(?:5432|\*):[\w*-]+:[\w-]+:(?!\S*:/)([^\x00-\x20]+)", _password),
        Rule(["]:587", "]:465"], r"\]:\d+[ \t]+[\w.@+-]+:([^\x00-\x20]+)", _password),
        Rule(
            [f"{name}=" for name in signatures],
            r"""(?:(?<=[?&;])\w+|(?<=[ ,_-])[Ss]ignature)="?([\w%+/=.~-]+)""",
            _token,
        ),
        Rule(
            any_case(["authorization"]),
            rf"\w{{13,20}}+{joint}(?:[A-Za-z][\w-]{{1,15}} +)?([\w+/=.~:%|!-][\w+/=.~:%|!#$*@^-]{{7,}}+)(?!\()",
            _authorization,
        ),
        Rule([*any_case(["bearer "]), "Basic "], r"\w+ +([\w+/=.~%|-]{16,})", _token),
        Rule(
            [*any_case(["cookie"]), " -b "],
            rf"""(?:\w{{6}}{joint}|(?:(?<=--)cookie| -b) ["']?)([\w.-]+=(?:="|";|[^\x00-\x1f"'])+)""",
            _cookies,
        ),
        # A line of a cookie jar ends in a date, a name and a value.
        Rule(["TRUE\t", "FALSE\t"], r"\w+\t\d+\t[\w.-]+\t([^\x00-\x20]+)", _token),
    ]
