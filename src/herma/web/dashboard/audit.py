"""The audit trail, searched."""

import re
import time

from msgspec import Struct
from starlette.responses import Response

from herma.model import Finding
from herma.store.audit import Entry, Record
from herma.store.audit_search import Filter, actions
from herma.web.dashboard.chart import PERIODS, chart_of
from herma.web.dashboard.visit import Visit

_PAGE = 50
_FILTERS = ("text", "verdict", "user", "rule", "kind", "outcome", "session")


class Event(Struct, frozen=True):
    """One action, with all of its rows."""

    time: float
    last_time: float
    """Of its last row within the search."""
    first: Entry
    ending: str
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]


def show(visit: Visit) -> Response:
    period = visit.field("period") if visit.field("period") in PERIODS else ""
    wanted = {name: visit.field(name)[:1000] for name in _FILTERS}
    until = float(visit.field("until")) if re.fullmatch(r"[0-9]{1,11}(\.[0-9]+)?", visit.field("until")) else None
    since = time.time() - PERIODS[period].seconds if period else None
    chosen = Filter(**{name: value or None for name, value in wanted.items()}, since=since, until=until)
    events = latest(visit, chosen, _PAGE)
    # A long command starts far before it ends. Going on from the earliest last row may repeat one, but skips none.
    onward = min(each.last_time for each in events) if len(events) == _PAGE else None
    older = visit.url("audit", **wanted, period=period, until=onward) if onward else ""
    chart = chart_of(visit.summary.verdicts(visit.audit), period or "30d")
    return visit.page("audit", events=events, wanted=wanted, period=period, periods=PERIODS, chart=chart, older=older)


def latest(visit: Visit, wanted: Filter, limit: int) -> list[Event]:
    """Newest first."""
    return [_event(parts, wanted.until) for parts in reversed(actions(visit.audit, wanted, limit))]


def _event(parts: tuple[Record, ...], until: float | None) -> Event:
    entries = [part.entry for part in parts]
    steps = (
        f"exit {each.exit_code}"
        if each.exit_code is not None and each.outcome in ("finished", "failed")
        else f"{each.outcome.replace('_', ' ')}{each.approver and ' by '}{each.approver}"
        for each in entries
    )
    return Event(
        parts[0].time,
        max((part.time for part in parts if until is None or part.time < until), default=parts[0].time),
        entries[0],
        ", ".join(dict.fromkeys(filter(None, steps))),
        tuple(dict.fromkeys(finding for each in entries for finding in each.findings)),
        tuple(dict.fromkeys(each.note for each in entries if each.note)),
    )
