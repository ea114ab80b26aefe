"""A person's answer to a stored request."""

import time

from msgspec.structs import replace

from herma.approvals.grants import Grants
from herma.approvals.request import Choice, Request
from herma.config.loading import Config
from herma.filters.visible import visible
from herma.guard.gate import grant_scope
from herma.guard.hosted.agents import AGENTS
from herma.guard.hosted.lineage import descends_from
from herma.guard.hosted.memory import Memory
from herma.guard.hosted.waiting import REQUEST_SECONDS, rules_and_targets
from herma.guard.hosted.wrapped import SESSION_PREFIX
from herma.guard.session import Session
from herma.model import Action, Decision, HermaError
from herma.store.database import Database
from herma.store.requests import GATEWAY, Requests, StoredRequest


def as_shown(stored: StoredRequest) -> Request:
    question, action = stored.question, stored.question.action
    decision = Decision.of(
        replace(each, detail=visible(each.detail), target=visible(each.target)) for each in question.findings
    )
    return Request(
        stored.id,
        Action(action.kind, visible(action.text), visible(action.cwd)),
        question.caller,
        decision,
        tuple(map(visible, question.blast_radius)),
        grant_scope(decision),
        visible(question.project),
        time.monotonic() + stored.expires - time.time(),
    )


def check_is_not_asker(stored: StoredRequest, config: Config) -> None:
    agent = AGENTS.get(stored.question.caller.channel)
    if agent and (descends_from(stored.question.asker) or any(map(config.environ.get, agent.shell_marks.split()))):
        raise HermaError(f"This was started from inside {agent.title}. Answer from a terminal of your own.")


def can_be_saved(stored: StoredRequest) -> bool:
    """A wrapped agent could have worded its request itself, so nothing that outlasts its session may follow."""
    return not stored.session.startswith(SESSION_PREFIX)


def answer(config: Config, request_id: str, choice: Choice, approver: str) -> None:
    """The answer, its audit row and any grant for the session are written together or not at all."""
    database = Database(config.profile_dir)
    try:
        requests = Requests(database)
        stored = requests.get(request_id)
        question = stored.question
        if question.asker == GATEWAY:
            requests.answer(request_id, choice, approver, REQUEST_SECONDS)
            return
        choice = Choice.SESSION if choice is Choice.ALWAYS and not can_be_saved(stored) else choice
        config = replace(config, workspace=question.project)
        session = Session(config, question.caller, print, ())
        session.id, session.audit.database = stored.session, database
        with Memory(database, stored.session).changing() as state:
            status = requests.answer(request_id, choice, approver, REQUEST_SECONDS).status
            decision = Decision.of(question.findings)
            session.record(question.action, decision, status, request_id, approver=approver, note=choice)
            if choice in (Choice.SESSION, Choice.ALWAYS):
                state.grants |= rules_and_targets(question)
    finally:
        database.close()
    if choice is Choice.ALWAYS:
        Grants(config).add(question.findings, save=True)
