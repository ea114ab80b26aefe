"""Verdicts over time, as the numbers that a stacked bar chart is drawn from."""

import time
from collections import Counter
from types import MappingProxyType

from msgspec import Struct

from herma.web.dashboard.summary import SLOT_SECONDS

_HOUR = 3600
# The rare ones go at the bottom, where a common baseline lets them be compared.
_VERDICTS = ("deny", "ask", "allow")


class Period(Struct, frozen=True):
    title: str
    bars: int
    step: int
    labelled_every: int
    label: str

    @property
    def seconds(self) -> int:
        return self.bars * self.step


PERIODS = MappingProxyType(
    {
        "24h": Period("Last 24 hours", 24, _HOUR, 4, "%H:%M"),
        "7d": Period("Last 7 days", 28, 6 * _HOUR, 4, "%a"),
        "30d": Period("Last 30 days", 30, 24 * _HOUR, 7, "%b %d"),
    }
)


class Bar(Struct, frozen=True):
    title: str
    label: str
    parts: tuple[tuple[str, float, float], ...]
    """Each verdict with its top and its height, in percent from the top of the chart."""


class Chart(Struct, frozen=True):
    title: str
    bars: tuple[Bar, ...]
    top: int
    totals: Counter[str]


def chart_of(verdicts: Counter[tuple[int, str]], period_name: str) -> Chart:
    """`verdicts` are a `Summary`'s."""
    period, now = PERIODS[period_name], time.time()
    offset = time.localtime(now).tm_gmtoff
    first = int((now + offset) // period.step) + 1 - period.bars
    start = first * period.step - offset
    counts: list[Counter[str]] = [Counter() for _ in range(period.bars)]
    for (slot, verdict), count in verdicts.items():
        if 0 <= (bar := (slot * SLOT_SECONDS - start) // period.step) < period.bars:
            counts[bar][verdict] += count
    top = _round_above(max(each.total() for each in counts))
    bars = tuple(_bar(period, first + index, each, top) for index, each in enumerate(counts))
    return Chart(period.title, bars, top, sum(counts, Counter()))


def _bar(period: Period, number: int, counts: Counter[str], top: int) -> Bar:
    local, parts, level = time.gmtime(number * period.step), [], 100.0
    for verdict in filter(counts.get, _VERDICTS):
        height = max(100 * counts[verdict] / top, 1)  # a single refusal must show
        level -= height
        parts.append((verdict, round(level, 2), round(height, 2)))
    said = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in reversed(_VERDICTS))
    label = time.strftime(period.label, local) if number % period.labelled_every == 0 else ""
    return Bar(f"{time.strftime('%b %d, %H:%M', local)}: {said}", label, tuple(parts))


def _round_above(most: int) -> int:
    """An even and round number, so that the middle line has a round label too."""
    power: int = 10 ** max(len(str(most)) - 2, 0)
    return next(step * power for step in (2, 4, 6, 10, 12, 16, 20, 24, 30, 40, 50, 60, 80, 100) if step * power >= most)
