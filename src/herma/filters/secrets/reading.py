"""Finds where a value ends, quoted or bare, and has it judged."""

from collections.abc import Sequence

from herma.filters.secrets.names import Holds
from herma.filters.secrets.rule import BLANK, Span, regex
from herma.filters.secrets.values import JUDGED, is_credential

# Also inside a JSON string, or in HTML.
QUOTE = r"""(?:\\{0,3}["'`]|&quot;|\\u002[27])"""
_WRAPPER = r"(?:\[\]byte|(?:new )?[\w:.]{0,20}(?:[Ss]tr|String|Secret|[Ff]rom|Some|new))\("
# A string's opening, after a prefix such as `b`, or inside a wrapper such as `String::from(` or `[]byte(`.
STRING_START = rf"(?:[bfr]{{1,2}}|[uL@\[]|{_WRAPPER})?({QUOTE})"

BARE_END = r"""(?x) (?=\W|$) (?:
    [\x00-\x20\x7f] | $
  | \\+[nr] (?: [A-Z_]{3} | \\ | [a-z_]+[=:] | ["'\s] | $ )          # an escaped line end
  | \\*["'`] (?: [\s,;)\]}] | /?> | $ )                              # the quote around the whole setting
  | </[a-zA-Z]                                                       # a closing tag
  | (?:&amp;|[&;,]) [A-Za-z_][\w.]{1,30} (?:\ [A-Za-z]{2,12})? =     # the next setting
)"""
QUERY_END = r"""[\x00-\x20\x7f&#"'`<>\\]|\?\w+=|$"""
ELEMENT_END = r"[\x00-\x1f]|</|\]\]>|$"
# Most values are one word that ends plainly, which saves searching for the end.
_ONE_WORD = r"""(?:(["'])[\w+/=.-]{6,160}+(?=\1)|[\w+/=-]{6,160}+(?=[\r\n]))"""


def read_value(data: bytes, start: int, holds: Holds, literal: bool, ending: str = BARE_END) -> Sequence[Span]:
    """The secret that starts at `start`, if it is one. A quoted value is `literal` whatever the caller thought."""
    if word := regex(_ONE_WORD).match(data, start):
        if word.lastindex:
            start, literal = start + 1, True
        return ((start, word.end()),) if is_credential(data[start : word.end()], holds, literal) else ()
    if opening := regex(STRING_START + r"(?:\1\1)?").match(data, start):
        start, literal = opening.end(), True
        ending = r"[\x00-\x1f]|$|(?<!\\)" + opening[1].decode().replace("\\", r"\\")
    limit = start + JUDGED
    end = _end(data, ending, start, limit)
    value = data[start:end] if opening else _without_punctuation(data[start:end])
    # What runs into a hidden secret was judged together with it.
    if data.startswith(BLANK, end) or not is_credential(value, holds, literal):
        return ()
    return ((start, _end(data, ending, start, len(data)) if end == limit else start + len(value)),)


def _end(data: bytes, ending: str, start: int, limit: int) -> int:
    found = regex(ending).search(data, start, limit)
    assert found  # `$` matches at the limit
    return found.start()


def _without_punctuation(value: bytes) -> bytes:
    """Less the stops and brackets that belong to the text around it."""
    value = value.rstrip(b",;.\\")
    while value and (kind := b")]}".find(value[-1])) >= 0 and b"([{"[kind] not in value:
        value = value[:-1]
    return value
