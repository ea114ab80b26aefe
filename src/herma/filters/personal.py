"""Personal data: user ids, e-mail addresses and phone numbers."""

from _blake2 import blake2s
from collections.abc import Sequence
from functools import cache

from herma.filters.secrets.rule import Match, Rule, Span, any_case, encode, regex

_LETTER = r"A-Za-z\xc3-\xdf\x80-\xbf"
_DOMAIN = rf"@(?:[{_LETTER}0-9-]{{1,63}}\.){{1,8}}([A-Za-z]{{2,24}})\b"
# After an `@`, these end a file's or a unit's name: `logo@2x.png`, `getty@tty1.service`.
_NOT_DOMAINS = frozenset(
    b"png jpg jpeg gif svg webp js mjs cjs ts css json yaml yml txt tgz gz patch service socket timer target".split()
)
_INTERNATIONAL = r"\+\(?[1-9](?:[ .()-]{0,2}\d){6,14}"
_NORTH_AMERICAN = r"(?:1[ -])?(?:\([2-9]\d\d\) ?\d{3}[ .-]|[2-9]\d\d-\d{3}-|[2-9]\d\d\.\d{3}\.)\d{4}"
_LABEL = r"(?i:(?:phone|mobile|\btel|\bfax|whatsapp)(?:[_ ]?(?:number|no\.?))?)"
_LABELLED = rf"""{_LABEL}["']?[ :=]+["']?(\+?\(?\d(?:[ .()/-]{{0,2}}\d){{6,14}})"""


def hash_user_id(key: bytes, user_id: str) -> str:
    """Stable for one key. Without the key, ids cannot be tried one by one to find the person."""
    digest = blake2s(encode(user_id), key=blake2s(key).digest(), digest_size=8, person=b"user")
    return f"user_{digest.hexdigest()}"


def _email(data: bytes, match: Match) -> Sequence[Span]:
    before = data[max(match.start() - 80, 0) : match.start()]
    local = regex(r"(?:[\w.%+'-]|[\x80-\xbf][\xc3-\xdf])+").match(before[::-1])
    name = local[0][::-1].lstrip(b".%+'-") if local else b""
    lead = before[: len(before) - len(name)]
    if lead.endswith(b"\\") and name[:1] in b"nrt":
        name = name[1:]
    if not name or name == b"git" or match[1].lower() in _NOT_DOMAINS or regex(r"@v?\d+\.(?:\d|x\b)").match(match[0]):
        return ()
    is_remote = regex(r":[\w~/]").match(data, match.end()) or regex(r"://[^\s/]*$|\b(?:ssh|sftp|mosh) $").search(lead)
    return () if is_remote else ((match.start() - len(name), match.end()),)


def _stands_alone(data: bytes, start: int, end: int) -> bool:
    before = data[max(start - 1, 0) : start]
    return not (before.isalnum() or before in (b".", b"-", b"_") or regex(r"\w|[.-]\d").match(data, end))


def _international(data: bytes, match: Match) -> Sequence[Span]:
    import phonenumbers

    # The number may be followed by other figures, so shorter readings are tried too.
    ends = [match.start() + group.end() for group in regex(r"\d+").finditer(match[0])]
    for test in (phonenumbers.is_valid_number, phonenumbers.is_possible_number):
        for end in reversed(ends):
            text = data[match.start() : end]
            if not _stands_alone(data, match.start(), end) or regex(r"\+\d+\.\d+$|\+\d{4}-\d\d-\d\d").match(text):
                continue
            try:
                if len(text) > 8 and test(phonenumbers.parse(text.decode())):
                    return ((match.start(), end),)
            except phonenumbers.NumberParseException:
                continue
    return ()


def _national(data: bytes, match: Match) -> Sequence[Span]:
    start, end = match.span(match.lastindex or 0)
    return ((start, end),) if _stands_alone(data, start, end) else ()


def _north_american(data: bytes, match: Match) -> Sequence[Span]:
    number = regex(_NORTH_AMERICAN + r"\Z").search(data, max(match.start() - 12, 0), match.end())
    return _national(data, number) if number else ()


@cache
def rules() -> list[Rule]:
    return [
        Rule(["@"], _DOMAIN, _email),
        Rule(["+"], _INTERNATIONAL, _international),
        Rule([joint + digit for joint in " .-" for digit in "0123456789"], r"(?<=\d{3}).\d{4}", _north_american),
        Rule(any_case(["phone", "mobile", "tel", "fax", "WhatsApp"]), _LABELLED, _national),
    ]
