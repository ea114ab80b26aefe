"""Characters that stand for the parts of a value that are not plain text.

A value is an ordinary `str`, so what is unknown about it, and where it came from, follows it through variables, pipes,
files and nested shells with no bookkeeping. The marks are lone surrogates, which no real command can contain.
"""

import re

from herma.shell.regexes import deferred

UNKNOWN = "\ud800"
"""Any text, possibly none."""
DOWNLOADED = "\ud801"
DECODED = "\ud802"
SECRET = "\ud803"
"""The content of a credential file, or the environment."""
PROCESSES = "\ud805"
"""Text from a listing of processes. It only ever stands beside `UNKNOWN`."""
NAME = "\ud804"
"""Some text with no slash or space in it, never empty: a number, a date, a random suffix."""

STAR = "\ud810"
ONE = "\ud811"
SET = "\ud812"
DEEP = "\ud813"
"""A path component that stands for any number of components, hidden ones included."""
SOME = "\ud814"
"""Only some of the paths that the pattern matches are meant."""

_ORIGINS = (DOWNLOADED, DECODED, SECRET, PROCESSES)
_ANY_MARK = deferred("[\ud800-\ud8ff]")
_ACTIVATE = str.maketrans({"*": STAR, "?": ONE, "[": SET})
_DEACTIVATE = str.maketrans({STAR: "*", ONE: "?", SET: "[", DEEP: "**", SOME: ""})
_SHOW = _DEACTIVATE | str.maketrans(dict.fromkeys((UNKNOWN, *_ORIGINS, NAME), "…"))


def is_literal(value: str) -> bool:
    return value.isascii() or not _ANY_MARK.search(value)


def is_unknown(value: str) -> bool:
    """Whether any part could be anything at all."""
    return not value.isascii() and (UNKNOWN in value or DOWNLOADED in value or DECODED in value or SECRET in value)


def is_foreign(value: str) -> bool:
    """Whether any part was downloaded or decoded, so that nobody has read it."""
    return DOWNLOADED in value or DECODED in value


def is_pattern(value: str) -> bool:
    return not value.isascii() and (STAR in value or ONE in value or SET in value or DEEP in value)


def derived_from(*values: str) -> str:
    """An unknown value that keeps the origins of the values it was made from."""
    marked = "".join([value for value in values if not value.isascii()])
    return UNKNOWN + "".join(each for each in _ORIGINS if each in marked) if marked else UNKNOWN


def replace_unknown(value: str, replacement: str) -> str:
    for origin in _ORIGINS:
        value = value.replace(origin, UNKNOWN)
    return value.replace(UNKNOWN, replacement)


def with_globs(text: str) -> str:
    """Unquoted text, whose wildcards are active."""
    return text.translate(_ACTIVATE) if "*" in text or "?" in text or "[" in text else text


def settle_brackets(word: str) -> str:
    """A bracket that never closes is no wildcard."""
    if SET not in word:
        return word
    last = word.rfind("]") + 1
    return word[:last] + word[last:].replace(SET, "[")


def with_outer_matches(output: str, *, first: bool = True, last: bool = True) -> str:
    """Only the first and last match of a printed pattern join the text around it, so it stands alone as well."""
    if not is_pattern(output) or SOME in output:
        return output
    start, end = output.split(maxsplit=1)[0], output.rsplit(maxsplit=1)[-1]
    return f"{start} " * (first and is_pattern(start)) + output + f" {end}" * (last and is_pattern(end))


def plain(value: str) -> str:
    """The value where it is no file name, so that wildcards are just characters."""
    return value.translate(_DEACTIVATE) if is_pattern(value) else value


def shown(value: str) -> str:
    """The value for a person to read."""
    return value if is_literal(value) else re.sub("…+", "…", value.translate(_SHOW))
