"""Finds the answer to a call that needs approval among the stored requests, or else stores one."""

from typing import Literal

from msgspec import Struct

from herma.config.loading import Config
from herma.store.database import Database
from herma.store.requests import Question, Requests

REQUEST_SECONDS = 900


class Asked(Struct, frozen=True, tag=True):
    request: str
    session: str
    fingerprint: str
    question: Question


class Settled(Struct, frozen=True):
    outcome: Literal["approved", "denied", "unattended"]
    request: str
    approver: str = ""


def rules_and_targets(question: Question) -> set[tuple[str, str]]:
    return {(finding.rule, finding.target) for finding in question.findings}


def settle(asked: Asked, config: Config, database: Database) -> Settled:
    requests = Requests(database)
    with database.transaction():
        for request in requests.for_action(asked.session, asked.fingerprint):
            # The same text may do more by now, if a script was rewritten or a link moved.
            if not rules_and_targets(asked.question) <= rules_and_targets(request.question):
                continue
            if request.status == "pending":
                return Settled("unattended", request.id)
            if request.status == "denied":
                return Settled("denied", request.id, request.approver)
            if requests.spend(request.id, asked.session, asked.fingerprint):
                return Settled("approved", request.id, request.approver)
        # The usual minute is for a prompt that is already on the screen.
        seconds = config.settings.approvals.timeout if "approvals.timeout" in config.origins else REQUEST_SECONDS
        requests.open(asked.request, asked.session, asked.fingerprint, asked.question, seconds)
    return Settled("unattended", asked.request)
