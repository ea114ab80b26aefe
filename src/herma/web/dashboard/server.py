"""The checks that every request passes, in order, before any page sees it."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import closing, suppress
from urllib.parse import urlsplit

from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import Receive, Scope, Send

from herma.config.loading import Config
from herma.config.ports import DASHBOARD_PORT
from herma.guard.secrets import Secrets
from herma.model import HermaError
from herma.store.audit import Audit
from herma.store.database import Database
from herma.store.running import DASHBOARD, Registration
from herma.web.dashboard import approvals, audit, checkpoints, dials, pairing
from herma.web.dashboard.entrance import Entrance
from herma.web.dashboard.logins import Login, is_same
from herma.web.dashboard.rendering import Renderer
from herma.web.dashboard.summary import Summary
from herma.web.dashboard.visit import Visit, profiles_in_view
from herma.web.serving import authority, is_loopback, is_own_host, listen, read_body, serve_until

_LARGEST_FORM = 1 << 20
_LARGEST_LOGIN = 8 << 10
_DRAIN_SECONDS = 5
_HEADERS = (
    ("Cache-Control", "no-store"),
    ("Cross-Origin-Opener-Policy", "same-origin"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Referrer-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
    ("X-Frame-Options", "DENY"),
)


class Dashboard:
    def __init__(self, config: Config, host: str = "127.0.0.1", port: int = DASHBOARD_PORT) -> None:
        """Checks the settings, and then listens."""
        host = host.strip().strip("[]").lower()
        self._config = config
        self._secrets = Secrets(config, always=True)
        self._renderer = Renderer()
        self.entrance = Entrance(config, self._renderer)
        public = _public_url(config)
        if self.entrance.is_by_link and (public or not is_loopback(host)):
            raise HermaError(
                f"On {public or host or 'every address'} the dashboard needs a log-in. Run `herma dashboard password`, "
                "or set dashboard.oidc. Or keep it on 127.0.0.1, and reach it through an SSH tunnel."
            )
        if self.entrance.provider and not (public or is_loopback(host)):
            raise HermaError("Set dashboard.public_url, to which the provider sends the browser back.")
        self._listener = listen(config, "dashboard", host, port)
        self.port: int = self._listener.getsockname()[1]
        self.url = self.entrance.base_url = public or f"http://{authority(host, self.port)}"
        self.is_exposed = not (self.url.startswith("https:") or is_loopback(host))
        self._names = {host, urlsplit(self.url).hostname or host}
        self._summaries: dict[str, Summary] = {}
        self._pages: dict[tuple[str, str], Callable[[Visit], Response]] = {
            ("GET", "approvals"): approvals.show,
            ("GET", "approvals/waiting"): approvals.waiting,
            ("POST", "approvals/answer"): approvals.answer,
            ("GET", "audit"): audit.show,
            ("GET", "checkpoints"): checkpoints.show,
            ("GET", "checkpoints/undo"): checkpoints.plan,
            ("POST", "checkpoints/undo"): checkpoints.undo,
            ("GET", "pairing"): pairing.show,
            ("POST", "pairing/approve"): pairing.approve,
            ("POST", "pairing/revoke"): pairing.revoke,
            ("POST", "pairing/clear"): pairing.clear,
            ("GET", "dials"): dials.show,
            ("POST", "dials"): dials.save,
        }

    async def serve(self, stopping: asyncio.Event) -> None:
        registration = Registration(self._config, DASHBOARD)  # for `herma incident`
        reading = asyncio.create_task(asyncio.to_thread(self._read_ahead))
        try:
            await serve_until(stopping, self._app, self._listener, _DRAIN_SECONDS)
        finally:
            registration.withdraw()
            await reading

    def _summary(self, profile: str) -> Summary:
        return self._summaries.setdefault(profile, Summary(self._config.workspace))

    def _read_ahead(self) -> None:
        """A long trail takes a second or two, which pass while the link is opened. A page reports any failure."""
        with suppress(HermaError), closing(Database(self._config.profile_dir)) as database:
            summary = self._summary(self._config.profile)
            summary.verdicts(Audit(database))
            summary.folders(Audit(database))

    async def _app(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._answer(Request(scope, receive))
        except HTTPException as error:
            response = PlainTextResponse(error.detail, error.status_code)
        except Exception as error:
            logging.getLogger("herma.dashboard").error("A request failed: %s", self._secrets.redact(ascii(error)))
            response = PlainTextResponse("It failed. The dashboard's terminal says why.", 500)
        response.headers.update(dict(_HEADERS, **{"Content-Security-Policy": self._renderer.policy}))
        await response(scope, receive, send)

    async def _answer(self, request: Request) -> Response:
        host, is_get = request.headers.get("host", ""), request.method == "GET"
        if not is_own_host(host, self._names):
            raise HTTPException(403, "This is not the dashboard's name. Its operator can set dashboard.public_url.")
        if request.headers.get("origin", self.url) not in (self.url, f"http://{host}"):
            raise HTTPException(403, "The request came from another site.")
        _, area, profile, page = [*request.scope["path"].split("/", 3), "", "", ""][:4]
        login = self.entrance.logins.find(area, request.cookies)
        body = b"" if is_get else await read_body(request, _LARGEST_FORM if login else _LARGEST_LOGIN)
        fields = request.query_params if is_get else QueryParams(body)
        if login is None:
            return await self.entrance.answer(request, fields)
        if not is_get and not is_same(fields.get("csrf", ""), login.csrf):
            raise HTTPException(403, "The form did not come from this dashboard. Reload the page.")
        if (request.method, profile) == ("POST", "logout") and not page:
            self.entrance.logins.end(login)
            response = RedirectResponse("/", 303)
            response.delete_cookie(login.cookie_name, login.path)
            return response
        if is_get and not page:
            return RedirectResponse(f"{login.path}{self._config.profile}/approvals", 303)
        return await asyncio.to_thread(self._visit, login, request.method, profile, page, fields)

    def _visit(self, login: Login, method: str, profile: str, page: str, fields: QueryParams) -> Response:
        if (method, page) not in self._pages or profile not in profiles_in_view(self._config):
            raise HTTPException(404, "There is no such page.")
        section = page.partition("/")[0]
        visit = Visit(self._config, self._renderer, login, profile, self._summary(profile), section, fields)
        with closing(visit.database):
            try:
                return self._pages[method, page](visit)
            except HermaError as error:
                problem = self._secrets.redact(str(error))
                return visit.page("problem", 409, problem=problem) if method == "GET" else visit.done(problem, "bad")


def _public_url(config: Config) -> str:
    """As a browser spells it in an Origin header."""
    from ada_url import URL

    typed = (config.variable("HERMA_DASHBOARD_PUBLIC_URL") or config.settings.dashboard.public_url).strip()
    if not typed:
        return ""
    if URL.can_parse(typed) and (url := URL(typed)).protocol in ("http:", "https:") and url.href == f"{url.origin}/":
        return url.origin
    raise HermaError("dashboard.public_url must be a URL with no path, such as https://herma.example.com.")
