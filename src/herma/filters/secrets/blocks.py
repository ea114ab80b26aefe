"""Secrets known by the structure that they stand in: a name and value pair, a Secret's data, a table, a JSON key."""

import binascii
from collections.abc import Iterator, Sequence
from functools import cache

from herma.filters.secrets.names import PASSWORD, PERHAPS_KEY, PERHAPS_SECRET, SECRET, classify, is_public
from herma.filters.secrets.reading import BARE_END, ELEMENT_END, QUOTE, read_value
from herma.filters.secrets.rule import BLANK, REACH, Match, Rule, Span, any_case, line_before, regex
from herma.filters.secrets.values import is_credential, is_evident_password, is_evident_token, is_token

_ABOVE = 240
_VALUE_LABELS = any_case(["value", "default", "content"])
_VALUE = rf"""(?x)
    (?: \w+ (?:{QUOTE})? \ *[:=]\ * | (?P<tag> <string> | [Vv]alue> ) )
    (?![A-Za-z_.]{{0,11}}+[\s,;:()\[\]}}]) (?=[^\x00-\x20]{{6}})
"""
# What a value further on belongs to. The last one before it counts.
_OWNER = rf"""(?xs) .* (?:
    (?:[Nn]ame|[Kk]ey) (?:{QUOTE})? \ *[:=>]\ * (?:{QUOTE})? ([\w./-]+)   # name: DB_PASSWORD
  | \b([\w.-]++) (?:{QUOTE})? (?: :?\ \{{ | :\r?\n )                      # variable "db_password" {{
  | \}} | \n\n | \x01                                                     # nothing, after a block or a secret
)"""
_ENTRY_IN_BASE64 = r"""[\w.-]+: +(?=["']?([A-Za-z0-9+/]{12,}+={0,2})?)"""
_MEMBER = r"""["']?([\w.@-]+)["']?: +["']?([^\s"']{8,200})["']?,?\s*$"""
_PRIVATE_PARTS = '"d" "p" "q" "dp" "dq" "qi" "k" <D> <P> <Q> <DP> <DQ> <InverseQ>'
_HEADER = r"""[\w ,;|\t"'-]{1,400}+\r?\n"""
_JOINT = r"[,;|\t]|(?<=\w)  "
_CELL = r' *+"?([^JOINT"\r\n]*?)"? *+(?:[JOINT]|\r?\n|\Z)'
_CELL_BETWEEN_SPACES = r"(\S+(?: \S+)*)"
_ROW = r"[^\r\n]{1,400}+(?:\r?\n|(?=\r)|\Z)"
_RULING = r"[-+|=: ]+\s*"


def _value_of_entry(data: bytes, match: Match) -> Sequence[Span]:
    """A Kubernetes `env` entry, a Terraform variable or output, a property list, a parameter store."""
    above = data[max(match.start() - _ABOVE, 0) : match.start()]
    owner = regex(_OWNER).match(above)
    name = owner[owner.lastindex] if owner and owner.lastindex else b""
    holds = classify(name.rpartition(b"/")[2]) or min(classify(name), PERHAPS_SECRET)
    if b"SecureString" in above[-60:]:
        holds = max(holds, SECRET)
    if not holds:
        return ()
    return read_value(data, match.end(), holds, match["tag"] is not None, ELEMENT_END if match["tag"] else BARE_END)


def _lines_below(data: bytes, start: int, pattern: str) -> Iterator[Match]:
    position = start
    while position < start + REACH - _ABOVE and (line := regex(pattern).match(data, position)) and line[0]:
        yield line
        # Placeholders change the distances, and a second pass must not reach further than the first.
        if BLANK in line[0]:
            return
        position = line.end()


def _indented_below(data: bytes, match: Match) -> Iterator[Span]:
    """The lines that are indented further than the one that the match ends, less their indentation."""
    head = line_before(data, match.start(), 80)
    deeper = rf" {{{len(head) - len(head.lstrip(b' ')) + 1}}} *([^\r\n]*)(?:\r?\n)?"
    return (line.span(1) for line in _lines_below(data, match.end(), deeper))


def _secret_data(data: bytes, match: Match) -> Sequence[Span]:
    if line_before(data, match.start(), 80).strip():
        return ()
    document = data[max(match.start() - 2 * _ABOVE, 0) : match.start()].split(b"---")[-1]
    is_secret = match[0].startswith(b"stringData") or b"kind: Secret" in document
    spans: list[Span] = []
    for line in _indented_below(data, match):
        if entry := regex(_ENTRY_IN_BASE64).match(data, *line):
            # `kubectl` prints the kind last, but only a Secret keeps text in base64.
            if entry[1] and _is_encoded_text(entry[1]):
                spans.append(entry.span(1))
            elif is_secret:
                spans += read_value(data, entry.end(), SECRET, literal=False)
    return spans


def _members(data: bytes, match: Match) -> Sequence[Span]:
    """A mapping named `secrets` or `passwords`, whose own keys say what each one is for."""
    spans: list[Span] = []
    for line in _indented_below(data, match):
        entry = regex(_MEMBER).match(data, *line)
        if entry and not is_public(entry[1]):
            is_password = match[0][:1] in b"pP" and is_evident_password(entry[2])
            spans += [entry.span(2)] if is_password or is_evident_token(entry[2], may_be_hex=True) else []
    return spans


def _is_encoded_text(value: bytes) -> bool:
    try:
        return regex(r"[ -~\n]+").fullmatch(binascii.a2b_base64(value, strict_mode=True)) is not None
    except binascii.Error:
        return False


def _column(data: bytes, match: Match) -> Sequence[Span]:
    """CSV, or a table that a database or a command printed, with a secret's name in its header."""
    start = match.start() - len(line_before(data, match.start(), 200))
    header = data[start : match.end()]
    joint = regex(_JOINT).search(header)
    if not joint or not regex(_HEADER).fullmatch(header):
        return ()
    cells = regex(_CELL_BETWEEN_SPACES if joint[0] == b"  " else _CELL.replace("JOINT", joint[0].decode()))
    names = cells.findall(header)
    columns = {index: holds for index, holds in enumerate(map(classify, names)) if holds > PERHAPS_KEY}
    spans: list[Span] = []
    for line in _lines_below(data, match.end(), _ROW):
        if regex(_RULING).fullmatch(line[0]):
            continue
        row = list(cells.finditer(data, *line.span()))
        if len(row) != len(names):
            break
        if any(row[index][1] == names[index] for index in columns) and regex(_HEADER).fullmatch(line[0]):
            break  # It is read as a header in its turn.
        for index, holds in columns.items():
            if is_credential(row[index][1], holds if holds == PASSWORD else PERHAPS_SECRET, False):
                spans.append(row[index].span(1))
    return spans


def _private_part(data: bytes, match: Match) -> Sequence[Span]:
    """The members of a JSON Web Key, or of .NET's XML for a key, that are not public."""
    is_key = regex(r'"kty"|<RSAKeyValue>').search(data, max(match.start() - REACH, 0), match.start())
    is_key = is_key or regex(r'[^\r\n}]{0,400}"kty"').match(data, match.end())
    return (match.span(1),) if is_key and is_token(match[1][:100]) else ()


@cache
def rules() -> list[Rule]:
    labels = [label + end for label in _VALUE_LABELS for end in (":", "=", " =", "  ", '"', "'", '\\"', ">")]
    plurals = [
        name + end for name in ("secrets", "passwords", "tokens", "credentials", "_keys", "api_key") for end in ':"'
    ]
    names = any_case(["password", "secret", "token", "_key", "API key"])
    headings = [name + end for name in names for end in (",", '",', ";", "\t", "  ", " |", "\n", '"\n', "\r")]
    return [
        Rule([*labels, "<string>"], _VALUE, _value_of_entry),
        Rule(["data:\n", "data:\r", "stringData:"], r"\w+:\r?\n", _secret_data),
        Rule(any_case(plurals), r"""\w+"?:(?: \{)?\r?\n""", _members),
        Rule(headings, rf"""(?!\w{{1,20}}"?[,;](?:\r?\n| )){_HEADER}""", _column),
        Rule(_PRIVATE_PARTS.split(), r"""(?:"\w+": ?"|<\w+>)([\w+/-]{20,}=*)""", _private_part),
    ]
