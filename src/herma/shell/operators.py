"""The operators of `${...}` that edit a value."""

import re

from herma.shell.marks import derived_from, is_literal, is_unknown
from herma.shell.patterns import is_exact, matches

_LONGEST_EDITED = 1024
_LONGEST_SEARCHED = 200


def edit(value: str, operator: str, pattern: str, replacement: str) -> str:
    result = None
    if not is_unknown(value) and len(value) <= _LONGEST_EDITED and is_exact(pattern):
        if operator[0] in "#%":
            result = _trim(value, operator, pattern)
        elif operator[0] == "/" and (is_literal(value) or is_literal(pattern)):
            result = _replace(value, operator, pattern, replacement)
        elif operator[0] in "^," and not pattern and is_literal(value):
            changed = len(value) if len(operator) == 2 else 1
            result = (value[:changed].upper() if operator[0] == "^" else value[:changed].lower()) + value[changed:]
    return derived_from(value, replacement) if result is None else result


def cost(value: str, operator: str, pattern: str, replacement: str) -> int:
    """The work of `edit`, as a number of characters."""
    length = len(value) if len(value) <= _LONGEST_EDITED else 0
    searches = operator[0] == "/" and not is_literal(pattern) and length <= _LONGEST_SEARCHED
    return len(value) + length * (len(replacement) + (10 * length if searches else 20))


def span(expression: str, length: int) -> slice | None:
    """What `:offset:count` selects, where both are plain numbers."""
    match = re.fullmatch(r" *(0|-?[1-9][0-9]{0,8}|) *(?:: *(0|-?[1-9][0-9]{0,8}) *)?", expression)
    if not match:
        return None
    start = int(match[1] or 0)
    if start < 0:
        start = length + start if length + start >= 0 else length
    count = length if match[2] is None else int(match[2])
    return slice(start, start + count if count >= 0 else count)


def _trim(value: str, operator: str, pattern: str) -> str:
    lengths = range(len(value), -1, -1) if len(operator) == 2 else range(len(value) + 1)
    for length in lengths:
        cut = length if operator[0] == "#" else len(value) - length
        removed, kept = (value[:cut], value[cut:]) if operator[0] == "#" else (value[cut:], value[:cut])
        if matches(removed, pattern):
            return kept
    return value


def _replace(value: str, operator: str, pattern: str, replacement: str) -> str | None:
    if "&" in replacement or "\\" in replacement:
        return None
    if operator in ("/#", "/%"):
        if not pattern:
            return replacement + value if operator == "/#" else value + replacement
        if not value:
            return None
        kept = _trim(value, operator[1] * 2, pattern)
        if kept == value:
            return None if matches("", pattern) else value
        return replacement + kept if operator == "/#" else kept + replacement
    if is_literal(pattern):
        return value.replace(pattern, replacement, -1 if operator == "//" else 1) if pattern else value
    if len(value) > _LONGEST_SEARCHED or not value:
        return None
    pieces, start = [], 0
    while start < len(value):
        end = next((end for end in range(len(value), start, -1) if matches(value[start:end], pattern)), None)
        pieces.append(value[start] if end is None else replacement)
        start = end or start + 1
        if end and operator == "/":
            break
    return "".join(pieces) + value[start:]
