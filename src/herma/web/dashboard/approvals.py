"""The first page: the requests that wait, and what has happened lately."""

from starlette.responses import Response

from herma.approvals.request import Choice, Request
from herma.guard.hosted import answering
from herma.model import HermaError
from herma.store.audit_search import Filter
from herma.store.requests import Requests
from herma.web.dashboard.audit import latest
from herma.web.dashboard.chart import chart_of
from herma.web.dashboard.visit import Visit

_MOST_SHOWN = 100


def show(visit: Visit) -> Response:
    refused = latest(visit, Filter(outcome="refused"), 4)
    chart = chart_of(visit.summary.verdicts(visit.audit), "7d")
    return visit.page("approvals", requests=_waiting(visit), chart=chart, events=refused)


def waiting(visit: Visit) -> Response:
    return visit.fragment("requests", requests=_waiting(visit))


def answer(visit: Visit) -> Response:
    if (choice := visit.field("choice")) not in tuple(Choice):
        raise HermaError("Choose once, session, always or deny.")
    stored = Requests(visit.database).get(visit.field("request"))
    if choice != Choice.DENY:
        answering.check_is_not_asker(stored, visit.config)
    answering.answer(visit.config, stored.id, Choice(choice), visit.caller.user)
    return visit.done(f"{'Denied' if choice == Choice.DENY else 'Approved'} request {stored.id}.")


def _waiting(visit: Visit) -> list[Request]:
    return [answering.as_shown(stored) for stored in Requests(visit.database).pending()[:_MOST_SHOWN]]
