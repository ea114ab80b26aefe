"""Matches names against values that hold wildcards."""

import re
from collections.abc import Callable
from fnmatch import translate
from functools import lru_cache

from herma.shell.marks import DEEP, NAME, ONE, SET, SOME, STAR, is_literal, replace_unknown

_LONGEST_PATTERN = 512
_TO_FNMATCH = str.maketrans(
    {"*": "[*]", "?": "[?]", "[": "[[]", STAR: "*", DEEP: "*", NAME: "?*", ONE: "?", SET: "[", SOME: ""}
)


def matches(name: str, pattern: str) -> bool:
    """Whether `name` may be what `pattern` stands for. An unknown part matches anything."""
    return name == pattern if is_literal(pattern) else _compiled(pattern).match(name) is not None


def matcher(pattern: str) -> Callable[[str], object]:
    """`matches`, for many names."""
    return pattern.__eq__ if is_literal(pattern) else _compiled(pattern).match


def is_exact(pattern: str) -> bool:
    """Whether a match with this pattern is certain, and not just possible."""
    return (
        is_literal(pattern.replace(STAR, "").replace(ONE, "").replace(SET, ""))
        and SET + ":" not in pattern
        and len(pattern) <= _LONGEST_PATTERN
    )


@lru_cache(maxsize=512)
def _compiled(pattern: str) -> re.Pattern[str]:
    # A character class is taken to match any character, which errs on the side of matching.
    with_class = f"{SET}[^]{SET}]*(?:{SET}:[a-z]+:\\][^]{SET}]*)+\\]"
    pattern = re.sub(with_class, ONE, pattern) if SET + ":" in pattern else pattern
    pattern = pattern.replace(SET + "^", SET + "!")
    if len(pattern) > _LONGEST_PATTERN:
        pattern = pattern[:_LONGEST_PATTERN].partition(SET)[0] + STAR
    return re.compile(translate(replace_unknown(pattern, STAR).translate(_TO_FNMATCH)))
