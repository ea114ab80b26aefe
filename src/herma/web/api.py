"""The API server: OpenAI's chat completions, and the guard's check and run. A request is a session of its own."""

import asyncio
import hashlib
import hmac
import json
import logging
import os
import re
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from herma.agent.loop import Reply
from herma.config.files import ensure_private_dir
from herma.config.loading import Config, load_config
from herma.config.ports import API_PORT
from herma.config.variables import switch
from herma.gateway.platforms import listed
from herma.gateway.seats import folder_named
from herma.gateway.unattended import Errand
from herma.guard.commands import Result
from herma.guard.secrets import Secrets
from herma.model import BadMessage, Caller, Context, Decision, HermaError
from herma.policy.places import is_within
from herma.web.completions import MODEL, Answer, ChatRequest, error_body, event, finish_reason
from herma.web.kept_sessions import KeptSessions
from herma.web.serving import authority, is_loopback, is_own_host, listen, read_body, serve_until

T = TypeVar("T")
_Pieces = asyncio.Queue[str | asyncio.Future[Reply] | None]
"""Text, None for a tool call, and at last the finished reply."""
LARGEST_BODY = 4 << 20
_SHORTEST_KEY = 16
_KEEP_ALIVE_SECONDS = 10
_LAST_WORDS_SECONDS = 5
_CHECKS_AT_ONCE = 4
_TIDY_SECONDS = 1
_CALLER = Caller("api", "api", Context.UNATTENDED)
_log = logging.getLogger("herma.api")


class _Check(Struct, frozen=True, forbid_unknown_fields=True):
    command: str | None = None
    url: str | None = None
    confined: bool = False


class _Run(Struct, frozen=True, forbid_unknown_fields=True):
    command: str
    timeout: Annotated[float, Meta(gt=0)] | None = None
    session: str | None = None


class ApiServer:
    @staticmethod
    def is_enabled(config: Config) -> bool:
        return bool(switch("API_SERVER_ENABLED", config.variable("API_SERVER_ENABLED")))

    def __init__(self, config: Config) -> None:
        self._key = _digest(checked_key(config))
        self.host = (config.variable("API_SERVER_HOST") or "").strip().strip("[]").lower() or "127.0.0.1"
        self.port = _number(config, "API_SERVER_PORT", API_PORT, range(65536))
        """Once `listening` is set, the port that it got."""
        self.listening = asyncio.Event()
        self._most = _number(config, "API_SERVER_MAX_CONCURRENT", 16, range(1, 1025))
        self._names = {self.host, *map(str.lower, listed(config.variable("API_SERVER_ALLOWED_HOSTS")))}
        self._origins = [each.rstrip("/").lower() for each in listed(config.variable("API_SERVER_CORS_ORIGINS"))]
        self._config = _in_own_workspace(config)
        self._secrets = Secrets(self._config, always=True)
        self._threads = ThreadPoolExecutor(self._most, "api")
        self._checkers = ThreadPoolExecutor(_CHECKS_AT_ONCE, "check")
        self._kept = KeptSessions(self._most)
        self._working: set[Errand] = set()
        model = {"id": MODEL, "object": "model", "created": 0, "owned_by": "herma"}
        self._routes = Starlette(
            routes=[
                Route("/health", lambda _: _json({"status": "ok"})),
                Route("/v1/models", lambda _: _json({"object": "list", "data": [model]})),
                Route(f"/v1/models/{MODEL}", lambda _: _json(model)),
                Route("/v1/chat/completions", self._chat, methods=["POST"]),
                Route("/v1/check", self._check, methods=["POST"]),
                Route("/v1/run", self._run, methods=["POST"]),
            ],
            exception_handlers={HTTPException: lambda _, error: _refusal(self._as_http(error))},
        )
        self._routes.router.redirect_slashes = False
        self._routes.router.default = self._no_such_path

    async def serve(self, stopping: asyncio.Event) -> None:
        """Once `stopping` is set, requests under way get `gateway.drain_seconds`, and are then interrupted."""
        listener = listen(self._config, "API", self.host, self.port)
        self.port = listener.getsockname()[1]
        _log.info("The API is at http://%s/v1", authority(self.host, self.port))
        if not is_loopback(self.host):
            _log.warning("The API is open to the network in plain HTTP. Put a proxy that speaks TLS in front of it.")
        app: ASGIApp = self._admit
        if self._origins:
            app = CORSMiddleware(app, self._origins, allow_methods=("GET", "POST"), allow_headers=("*",))
        self.listening.set()
        drain_seconds = self._config.settings.gateway.drain_seconds
        upkeep = asyncio.create_task(self._keep_tidy(stopping, drain_seconds))
        try:
            with self._threads, self._checkers:
                await serve_until(stopping, app, listener, drain_seconds + _LAST_WORDS_SECONDS)
        finally:
            upkeep.cancel()
            await asyncio.to_thread(self._kept.tidy, 0)

    async def _keep_tidy(self, stopping: asyncio.Event, drain_seconds: float) -> None:
        while not stopping.is_set():
            await asyncio.to_thread(self._kept.tidy, self._config.settings.gateway.idle_seconds)
            with suppress(TimeoutError):
                await asyncio.wait_for(stopping.wait(), _TIDY_SECONDS)
        await asyncio.sleep(drain_seconds)
        for errand in self._working:
            errand.cancel()

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Request(scope).headers
        scheme, _, key = headers.get("authorization", "").partition(" ")
        app: ASGIApp = self._routes
        if not hmac.compare_digest(_digest(key.strip()), self._key) or scheme.lower() != "bearer":
            app = _refusal(HTTPException(401, "The API key is missing or wrong.", {"WWW-Authenticate": "Bearer"}))
        elif not is_own_host(headers.get("host", ""), self._names):
            app = _refusal(HTTPException(403, "This Host is not in API_SERVER_ALLOWED_HOSTS."))
        elif "origin" in headers and {"*", headers["origin"].lower()}.isdisjoint(self._origins):
            app = _refusal(HTTPException(403, "This Origin is not in API_SERVER_CORS_ORIGINS."))
        await app({**scope, "path": re.sub("/+", "/", scope["path"]).rstrip("/")}, receive, send)

    async def _no_such_path(self, scope: Scope, receive: Receive, send: Send) -> None:
        paths = ", ".join(route.path for route in self._routes.routes if isinstance(route, Route))
        await _refusal(HTTPException(404, f"Not Found. The paths are: {paths}."))(scope, receive, send)

    async def _check(self, request: Request) -> Response:
        asked = await _parsed(request, _Check)
        if (asked.command is None) == (asked.url is None):
            raise HTTPException(400, 'Give either "command" or "url".')

        def judge(errand: Errand) -> Decision:
            with errand.guard() as guard:
                if asked.url is not None:
                    return guard.check_url(asked.url)
                return guard.check_command(asked.command or "", confined=asked.confined)

        if asked.confined:  # it may have to start the backend
            async with self._started(request, judge) as decision:
                return _json((await decision).as_json())
        # It takes a moment, so it queues apart, and is never turned away because long work is under way.
        errand = Errand(self._settings_now, _CALLER, _log.warning)
        try:
            judged = await asyncio.get_running_loop().run_in_executor(self._checkers, judge, errand)
            return _json(judged.as_json())
        except Exception as error:
            raise self._as_http(error) from None

    async def _run(self, request: Request) -> Response:
        asked = await _parsed(request, _Run)

        def work(errand: Errand) -> tuple[str | None, Result]:
            if asked.session is None:
                with errand.guard() as guard:
                    return None, errand.run(guard, asked.command, asked.timeout)
            with self._kept.using(asked.session, self._settings_now(), errand.guard) as (name, guard):
                return name, errand.run(guard, asked.command, asked.timeout)

        async with self._started(request, work) as running:
            session, result = await running
            return _json(msgspec.structs.asdict(result) | {"decision": result.decision.as_json(), "session": session})

    async def _chat(self, request: Request) -> Any:
        asked = await _parsed(request, ChatRequest)
        *prior, last = asked.conversation()
        if not asked.stream:
            async with self._started(request, lambda errand: errand.reply(last.text, prior), asked.user) as reply:
                return _json(Answer().whole(_finished(await reply)))
        loop = asyncio.get_running_loop()
        pieces: _Pieces = asyncio.Queue()

        def say(piece: str | None) -> None:
            loop.call_soon_threadsafe(pieces.put_nowait, piece)

        def work(errand: Errand) -> Reply:
            return errand.reply(last.text, prior, say, lambda _: say(None))

        async def stream(_: Scope, __: Receive, send: Send) -> None:
            async with self._started(request, work, asked.user) as reply:
                reply.add_done_callback(pieces.put_nowait)
                await self._stream(send, pieces)

        return stream

    async def _stream(self, send: Send, pieces: _Pieces) -> None:
        answer, has_started, gap, has_text = Answer(), False, "", False

        async def write(text: str, more: bool = True) -> None:
            nonlocal has_started
            if not has_started:  # not sooner, so that an early failure can have a status of its own
                has_started, text = True, answer.chunk(role="assistant", content="") + text
                headers = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-store")]
                await send({"type": "http.response.start", "status": 200, "headers": headers})
            await send({"type": "http.response.body", "body": text.encode(), "more_body": more})

        reply, unsent = None, ""
        while reply is None:
            try:
                async with asyncio.timeout(_KEEP_ALIVE_SECONDS):
                    piece = await pieces.get()
            except TimeoutError:
                await write(": working\n\n")
                continue
            if isinstance(piece, asyncio.Future):
                reply = piece
            elif piece is None:
                gap = "\n\n" * has_text
            elif piece:
                unsent, gap, has_text = unsent + gap + piece, "", True
            if unsent and pieces.empty():  # what has piled up goes as one chunk
                await write(answer.chunk(content=unsent))
                unsent = ""
        try:
            ended = _finished(reply.result())
        except Exception as error:
            if not has_started:
                raise
            return await write(event(error_body(self._as_http(error))), more=False)
        notice = answer.chunk(content=gap + ended.notice) if ended.notice and not ended.text else ""
        return await write(f"{notice}{answer.chunk(finish_reason(ended))}data: [DONE]\n\n", more=False)

    @asynccontextmanager
    async def _started(
        self, request: Request, work: Callable[[Errand], T], user: str | None = None
    ) -> AsyncIterator["asyncio.Future[T]"]:
        """The work is interrupted when the client leaves or the body ends, and keeps its place until it has stopped."""
        if len(self._working) >= self._most:
            raise HTTPException(429, f"{self._most} requests are already under way.", {"Retry-After": "2"})
        if user and (len(user) > 256 or not user.isprintable()):
            raise HTTPException(400, '"user" must be at most 256 visible characters.')
        caller = msgspec.structs.replace(_CALLER, user=f"api:{user}") if user else _CALLER
        errand = Errand(self._settings_now, caller, _log.warning)
        self._working.add(errand)
        done = asyncio.get_running_loop().run_in_executor(self._threads, work, errand)
        done.add_done_callback(lambda _: self._working.discard(errand))
        # The body has been read, so the only message left to receive is the client's disconnection.
        leaving = asyncio.ensure_future(request.receive())
        leaving.add_done_callback(lambda _: errand.cancel())
        try:
            yield asyncio.shield(done)
        except Exception as error:
            raise self._as_http(error) from None
        finally:
            leaving.cancel()
            await asyncio.gather(done, return_exceptions=True)

    def _settings_now(self) -> Config:
        """So that a tightened setting holds for the next request."""
        return load_config(self._config.workspace, self._config.profile, self._config.environ)

    def _as_http(self, error: Exception) -> HTTPException:
        if isinstance(error, HTTPException):
            return HTTPException(error.status_code, self._secrets.redact(error.detail), error.headers)
        if isinstance(error, HermaError):
            return HTTPException(400 if isinstance(error, BadMessage) else 500, self._secrets.redact(str(error)))
        _log.error("A request failed: %s", self._secrets.redact(repr(error)))
        return HTTPException(500, "Internal error. The gateway's log says more.")


def _finished(reply: Reply) -> Reply:
    if reply.ending == "interrupted":
        raise HTTPException(503, "The request was interrupted.")
    return reply


async def _parsed(request: Request, shape: type[T]) -> T:
    body = await read_body(request, LARGEST_BODY)
    try:
        return msgspec.json.decode(body.removeprefix(b"\xef\xbb\xbf"), type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise HTTPException(400, f"The body is not valid: {str(error)[:300]}") from None


def _json(value: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    # ASCII JSON can hold the lone surrogates of a file name that is not UTF-8.
    body = json.dumps(msgspec.to_builtins(value))
    return Response(body, status, {"Cache-Control": "no-store", **(headers or {})}, "application/json")


def _refusal(error: HTTPException) -> Response:
    # OpenAI's clients repeat a request that got a 5xx, which would repeat the commands that it had already run.
    once = {"X-Should-Retry": "false"} if error.status_code >= 500 else {}
    return _json(error_body(error), error.status_code, {**(error.headers or {}), **once})


def _digest(key: str) -> bytes:
    """Digests are compared, so that the time taken does not even tell the key's length."""
    return hashlib.sha256(key.encode()).digest()


def checked_key(config: Config) -> str:
    key = (config.variable("API_SERVER_KEY") or "").strip()
    if not key:
        problem = "The API server does not start without API_SERVER_KEY, even on loopback."
    elif len(key) < _SHORTEST_KEY or not re.fullmatch("[!-~]+", key):
        problem = f"API_SERVER_KEY must be at least {_SHORTEST_KEY} ASCII characters, with no spaces."
    elif re.search("(?i)change.?me|your.?(api|secret|key)|placeholder", key):
        problem = "API_SERVER_KEY is an example, which anyone could guess."
    else:
        return key
    raise HermaError(f"{problem} Make one with `openssl rand -hex 32`, and run `herma config set API_SERVER_KEY`.")


def _number(config: Config, name: str, default: int, allowed: range) -> int:
    text = (config.variable(name) or "").strip() or str(default)
    if not re.fullmatch("[0-9]{1,5}", text) or int(text) not in allowed:
        raise HermaError(f"{name} must be a whole number from {allowed[0]} to {allowed[-1]}, not {text[:40]!r}.")
    return int(text)


def _in_own_workspace(config: Config) -> Config:
    """Not the folder in which the gateway happened to start, which for a service is often the home folder."""
    default = os.path.join(config.settings.gateway.workspaces, config.profile, "api")
    named = (config.variable("API_SERVER_WORKSPACE") or "").strip()
    folder = folder_named(config, named or default)
    if is_within(folder, config.home):
        raise HermaError(f"The API cannot work in {folder}, inside Herma's home. Set API_SERVER_WORKSPACE.")
    if not named:
        ensure_private_dir(folder)
    if not os.path.isdir(folder):
        raise HermaError(f"API_SERVER_WORKSPACE names {folder}, which is not a folder.")
    return load_config(folder, config.profile, config.environ)
