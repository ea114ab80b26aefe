"""What every way of finding a secret has in common."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache

Span = tuple[int, int]
Match = re.Match[bytes]
Judge = Callable[[bytes, Match], Sequence[Span]]

# A cue that is no fixed text: the start of a long run of base64's characters that is neither a name nor a digest.
LONG_RUN = ""
# Stands for text that is already hidden. No rule takes it for part of a value.
BLANK = b"\x01"
# How far below its cue a rule may find a secret. A stream remembers a little more.
REACH = 2_000


@lru_cache(maxsize=2048)
def regex(pattern: str) -> re.Pattern[bytes]:
    """Compiles on first use, since a short-lived process needs only a few of the patterns."""
    return re.compile(pattern.encode("latin-1"))


def encode(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def decode(data: bytes) -> str:
    return data.decode(errors="surrogatepass")


def any_case(words: Iterable[str]) -> list[str]:
    """Cues for these words, as names and headers spell them."""
    return list(dict.fromkeys(each for word in words for each in (word, word.lower(), word.title(), word.upper())))


def line_before(data: bytes, end: int, reach: int) -> bytes:
    return data[end - reach if end > reach else 0 : end].rpartition(b"\n")[2]


def line_after(data: bytes, start: int, reach: int) -> bytes:
    """A carriage return ends it too, since a stream is released there."""
    return data[start : start + reach].partition(b"\n")[0].partition(b"\r")[0]


class Rule:
    """Where a cue starts, the pattern is tried. If it matches, the judge says which bytes near it are secret.

    The pattern is there to turn ordinary text away before any Python runs. A cue inside the rule's last match is passed
    over, and so is one inside a secret that was just found, unless the rule `overlaps`.
    """

    def __init__(self, cues: Sequence[str], pattern: str, judge: Judge, *, overlaps: bool = False) -> None:
        self.cues = cues
        self.pattern = pattern
        self.judge = judge
        self.overlaps = overlaps

    @cached_property
    def match(self) -> Callable[[bytes, int], Match | None]:
        return regex(self.pattern).match
