"""Undo from inside a session, which may take back its own changes and nobody else's."""

from typing import TYPE_CHECKING

from herma.guard.gate import Gate
from herma.model import BadMessage

if TYPE_CHECKING:
    from herma.store.checkpoints.restore import UndoResult


def undo_between(gate: Gate, start: float, end: float) -> "UndoResult | None":
    """Goes back to before the session's first change in that time, if it made one. A person's later edits stay."""
    session, checkpoints = gate.session, gate.session.checkpoints
    own = [
        each
        for each in checkpoints.history()
        if each.session == session.id and not each.undoes and start <= each.time < end
    ]
    if not own:
        return None
    plan = checkpoints.plan_undo(own[-1].id)
    if any(each.session != session.id for each in plan.covers):
        raise BadMessage(f"Another session has changed the workspace since. `herma undo {own[-1].id}` undoes both.")
    return checkpoints.undo(plan, session.caller, session=session.id)


def undo_earlier(gate: Gate) -> "UndoResult | None":
    """Takes back the workspace's last change that still stands, if any session of the same caller made it."""
    from herma.store.audit_search import Filter, actions
    from herma.store.checkpoints.plan import last_standing

    session, checkpoints = gate.session, gate.session.checkpoints
    if (last := last_standing(checkpoints.history())) is None:
        return None
    makers = {
        (row.entry.user, row.entry.channel)
        for rows in actions(session.audit, Filter(session=last.session), 1)
        for row in rows
    }
    if makers != {(session.secrets.user_id(session.caller.user), session.caller.channel)}:
        return None
    return checkpoints.undo(checkpoints.plan_undo(last.id), session.caller, session=session.id)
