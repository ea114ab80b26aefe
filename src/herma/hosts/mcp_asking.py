"""Puts the guard's questions to the person behind an MCP client, by elicitation.

Older protocol versions let a server ask in the middle of a call. From 2026-07-28 the call returns the question and
the client repeats it with the answer. Either way the guarded action waits where it is, so a yes fits no other.
"""

import asyncio
import secrets
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from msgspec import Struct

from herma.approvals.request import Choice, Request
from herma.guard.api import Guard
from herma.model import ActionKind, HermaError

Context = ServerRequestContext[Any]
# No "always": a grant that outlives the client is given in Herma's own prompt.
_ANSWERS = (Choice.ONCE, Choice.SESSION, Choice.DENY)
_MOST_WAITING = 64


class _Question(Struct, frozen=True):
    request: Request
    answer: "Future[Choice]"


class _Call(Struct, frozen=True):
    asked_for: dict[str, Any]
    result: "asyncio.Task[Any]"
    questions: "asyncio.Queue[_Question | None]"
    """None comes last."""


class Asking:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._waiting: dict[str, tuple[_Call, _Question]] = {}

    async def run(self, ctx: Context, params: types.InputResponseRequestParams, work: Callable[[], Any]) -> Any:
        """What `work` returns, or the question that stands in its way."""
        asked_for = params.model_dump(exclude={"meta", "input_responses", "request_state"})
        if params.request_state is None:
            call = self._start(asked_for, work, _can_be_asked(ctx))
        else:
            call = self._resume(asked_for, params.request_state, params.input_responses or {})
        try:
            while question := await call.questions.get():
                if ctx.session.protocol_version in MODERN_PROTOCOL_VERSIONS:
                    return self._park(call, question)
                await _ask_now(ctx, question)
            return await call.result
        except asyncio.CancelledError:
            call.result.cancel()
            raise

    def _start(self, asked_for: dict[str, Any], work: Callable[[], Any], can_be_asked: bool) -> _Call:
        loop, gate = asyncio.get_running_loop(), self._guard.gate
        questions: asyncio.Queue[_Question | None] = asyncio.Queue()

        def approver(request: Request) -> Choice | None:
            loop.call_soon_threadsafe(questions.put_nowait, question := _Question(request, Future()))
            with suppress(TimeoutError):
                return question.answer.result(request.seconds_left)
            return None

        def in_turn() -> Any:
            gate.approver = approver if can_be_asked else None
            try:
                return work()
            finally:
                gate.approver = None

        result = asyncio.create_task(self._guard.call(in_turn))
        result.add_done_callback(lambda _: questions.put_nowait(None))
        return _Call(asked_for, result, questions)

    def _park(self, call: _Call, question: _Question) -> types.InputRequiredResult:
        if len(self._waiting) >= _MOST_WAITING:
            del self._waiting[next(iter(self._waiting))]
        self._waiting[state := secrets.token_hex(16)] = call, question
        asking = types.ElicitRequest(params=_form(question.request))
        return types.InputRequiredResult(input_requests={question.request.id: asking}, request_state=state)

    def _resume(self, asked_for: dict[str, Any], state: str, responses: dict[str, Any]) -> _Call:
        if state not in self._waiting:
            raise HermaError("Refused: this answers no open request. Nothing was done.")
        call, question = self._waiting.pop(state)
        is_same = asked_for == call.asked_for
        question.answer.set_result(_choice(responses.get(question.request.id)) if is_same else Choice.DENY)
        if not is_same:
            raise HermaError("Refused: the answer is for another call. Nothing was done.")
        return call


def _can_be_asked(ctx: Context) -> bool:
    capabilities = ctx.session.client_capabilities
    elicitation = capabilities.elicitation if capabilities else None
    return elicitation is not None and (elicitation.form is not None or elicitation.url is None)


async def _ask_now(ctx: Context, question: _Question) -> None:
    form = _form(question.request)
    try:
        async with asyncio.timeout(question.request.seconds_left):
            reply = await ctx.session.elicit_form(form.message, form.requested_schema, ctx.request_id)
    except TimeoutError:
        return
    except (MCPError, ValueError):
        reply = None
    question.answer.set_result(_choice(reply))


def _choice(reply: object) -> Choice:
    answer = (reply.content or {}).get("answer") if isinstance(reply, types.ElicitResult) else None
    is_accepted = getattr(reply, "action", "") == "accept"
    return next((choice for choice in _ANSWERS if is_accepted and choice == answer), Choice.DENY)


def _form(request: Request) -> types.ElicitRequestFormParams:
    action = request.action
    kind = "MCP call" if action.kind is ActionKind.MCP else action.kind
    lines = [f"Herma asks about this {kind}" + (f" in {action.cwd}:" if action.cwd else ":"), ""]
    # The margin keeps the action's text from passing for Herma's own, and Markdown from hiding any of it.
    lines += [*(f"    │ {line}" for line in action.text.split("\n")), ""]
    reasons = [f"{each.reason} [{each.rule}] {each.detail}".strip() for each in request.decision.objections]
    notes = [*dict.fromkeys(reasons), *request.blast_radius, f"For the session, it allows {'; '.join(request.scope)}"]
    lines += ["    • " + note.replace("\n", "⏎") for note in notes]
    answer = {"type": "string", "title": "Allow it?", "enum": [choice.value for choice in _ANSWERS]}
    schema = {"type": "object", "properties": {"answer": answer}, "required": ["answer"]}
    return types.ElicitRequestFormParams(message="\n".join(lines), requested_schema=schema)


def text_result(text: str, has_failed: bool) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=has_failed)


def serve_stdio(name: str, **handlers: Any) -> None:
    """Returns when the client hangs up."""

    async def serve() -> None:
        server = Server(name, version=version("herma"), **handlers)
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    asyncio.run(serve())
