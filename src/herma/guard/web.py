"""Fetches a URL under the policy, with every hop audited and the answer redacted."""

from collections.abc import Mapping

from msgspec import Struct

from herma.guard.egress import still_to_ask
from herma.guard.gate import Gate, Refused
from herma.model import Action, ActionKind
from herma.net.fetch import fetch
from herma.net.urls import Vetted
from herma.policy.rules import deception


class Page(Struct, frozen=True):
    url: str
    """Where the redirects ended."""
    status: int
    content_type: str
    text: str
    truncated: bool
    archive: bytes = b""
    """In place of the text, a zip that an `own_call` fetched. It is not redacted, and is never for a model."""


def clear_look_up(gate: Gate, url: str) -> bool:
    """After untrusted text, a new host is asked about before its name is resolved. Returns whether it was."""
    session = gate.session
    early = tuple(session.taint.objections_to_look_up(url, session.urls))
    if early and not (clearance := gate.clear(Action(ActionKind.FETCH, url), early)).is_given:
        raise Refused(clearance)
    return bool(early)


def tell_narrow_fix(gate: Gate, vetted: Vetted) -> None:
    for fix in filter(None, map(gate.session.urls.narrow_fix, vetted.decision.findings)):
        gate.session.notify(f"{vetted.target} is closed. To allow it: {fix}")


def guarded_fetch(
    gate: Gate,
    url: str,
    *,
    method: str,
    headers: Mapping[str, str] | None,
    body: bytes | None,
    max_bytes: int,
    timeout: float,
    own_call: bool,
) -> Page:
    session = gate.session
    is_first, is_plain = True, method.upper() == "GET" and not (headers or body)

    is_exempt = own_call or (is_plain and session.taint.is_link(url))
    is_exempt = is_exempt or clear_look_up(gate, url)

    def clear(vetted: Vetted) -> None:
        nonlocal is_first
        findings = [
            *vetted.decision.findings,
            *([] if own_call else still_to_ask(session, vetted)),
            *([] if own_call else deception.in_address(url if is_first else vetted.url)),
        ]
        # Where a redirect leads is the server's choice, and carries nothing of the session's.
        if is_first and vetted.allowed and not is_exempt:
            findings += session.taint.objections([vetted.host])
        is_first = False
        clearance = gate.clear(Action(ActionKind.FETCH, vetted.url or url), tuple(findings))
        if not clearance.is_given:
            tell_narrow_fix(gate, vetted)
            raise Refused(clearance)

    response = fetch(
        session.urls,
        url,
        method=method,
        headers=headers,
        body=body,
        max_bytes=max_bytes,
        timeout=timeout,
        own_call=own_call,
        on_hop=clear,
        wait=gate.result_of,
    )
    redact = session.secrets.redact
    content_type = redact(response.headers.get("content-type", ""))
    if own_call and response.content.startswith(b"PK\x03\x04"):
        return Page(redact(response.url), response.status, content_type, "", response.truncated, response.content)
    return Page(redact(response.url), response.status, content_type, redact(response.text), response.truncated)
