"""All that answers without a log-in: the ways to get one."""

import asyncio
import logging
import math
import secrets

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from herma.config.home import local_user
from herma.config.loading import Config
from herma.gateway.unattended import record_event
from herma.guard.secrets import Secrets
from herma.model import Caller, HermaError
from herma.web.dashboard.logins import Logins, Throttle
from herma.web.dashboard.password import PREFIX, configured_password
from herma.web.dashboard.provider import CALLBACK, configured_provider
from herma.web.dashboard.rendering import Renderer

_TICKET = "herma_ticket"
_TICKET_SECONDS = 600
_LOGIN_SECONDS = 12 * 3600


class Entrance:
    def __init__(self, config: Config, renderer: Renderer) -> None:
        self.password = configured_password(config)
        self.provider = configured_provider(config)
        self.logins = Logins(_login_seconds(config))
        self.base_url = ""
        """Set once the port is known."""
        self._config = config
        self._renderer = renderer
        self._throttle = Throttle()
        self._provider_throttle = Throttle()
        self._hashing = asyncio.Semaphore(2)

    @property
    def is_by_link(self) -> bool:
        return not (self.password or self.provider)

    def new_link(self) -> str:
        return f"{self.base_url}/enter?token={self.logins.new_link_token()}"

    async def answer(self, request: Request, fields: QueryParams) -> Response:
        match request.method, request.scope["path"]:
            case "GET", "/enter" if self.is_by_link:
                if self.logins.spend_link_token(fields.get("token", "")):
                    return await self._let_in(local_user(), "the one-time link")
                return self._page(401, "This link has been used, or has expired.")
            case "POST", "/login" if self.password:
                return await self._by_password(request, fields)
            case "GET", "/login/provider" if self.provider:
                return await self._through_provider(request, None)
            case "GET", path if path == CALLBACK and self.provider:
                return await self._through_provider(request, fields)
        return self._page(401)

    async def _by_password(self, request: Request, fields: QueryParams) -> Response:
        assert self.password
        if seconds := self._throttle.start_try(address := _address(request)):
            return self._wait(seconds)
        async with self._hashing:
            typed = fields.get("username", ""), fields.get("password", "")
            is_right = await asyncio.to_thread(self.password.matches, *typed)
        if not is_right:
            # The typed name is left out, since people type their password there by mistake.
            await self._record("unknown", f"log in by password from {address}", "refused")
            return self._page(401, "The name or the password is wrong.")
        self._throttle.forgive(address)
        return await self._let_in(self.password.username, f"password from {address}")

    async def _through_provider(self, request: Request, answer: QueryParams | None) -> Response:
        assert self.provider
        try:
            if answer is None:
                ticket = secrets.token_hex(32)
                response = RedirectResponse(await self.provider.start(ticket, self.base_url), 303)
                self._set_cookie(response, _TICKET, ticket, CALLBACK, _TICKET_SECONDS)
                return response
            if not self.provider.is_answer_to(ticket := request.cookies.get(_TICKET, ""), answer):
                return self._page(401, "This log-in was not started in this browser, or took too long.")
            if seconds := self._provider_throttle.start_try(address := _address(request)):
                return self._wait(seconds)
            user, is_allowed = await self.provider.finish(ticket, self.base_url, answer)
        except Exception as error:
            cause = Secrets(self._config, always=True).redact(str(error) or repr(error))
            logging.getLogger("herma.dashboard").warning("A log-in through the provider failed: %a", cause[:500])
            return self._page(502, "The log-in did not go through. The dashboard's terminal says why.")
        if not is_allowed:
            await self._record(user, f"log in by {self.provider.name} from {address}", "refused")
            return self._page(403, f"{user} is not on the list of who may log in.")
        self._provider_throttle.forgive(address)
        return await self._let_in(user, f"{self.provider.name} from {address}")

    async def _let_in(self, user: str, how: str) -> Response:
        await self._record(user, f"log in by {how}", "allowed")
        login = self.logins.start(user)
        response = RedirectResponse(f"{login.path}{self._config.profile}/approvals", 303)
        self._set_cookie(response, login.cookie_name, login.cookie, login.path)
        return response

    async def _record(self, user: str, text: str, outcome: str) -> None:
        await asyncio.to_thread(record_event, self._config, Caller(f"dashboard:{user}", "dashboard"), text, outcome)

    def _set_cookie(self, response: Response, name: str, value: str, path: str, seconds: int | None = None) -> None:
        # Lax, since a provider sends the browser back from another site. No GET changes anything.
        is_secure = self.base_url.startswith("https:")
        response.set_cookie(name, value, seconds, path=path, secure=is_secure, httponly=True, samesite="lax")

    def _wait(self, seconds: int) -> Response:
        response = self._page(429, f"Too many tries. Wait {math.ceil(seconds / 60)} min.")
        response.headers["Retry-After"] = str(seconds)
        return response

    def _page(self, status: int, problem: str = "") -> Response:
        provider = self.provider and {"name": self.provider.name, "url": f"{self.base_url}/login/provider"}
        return self._renderer.page("login", status, problem=problem, password=bool(self.password), provider=provider)


def _address(request: Request) -> str:
    return request.client.host if request.client else ""


def _login_seconds(config: Config) -> int:
    typed = (config.variable(f"{PREFIX}TTL_SECONDS") or "").strip()
    if typed and not (typed.isdecimal() and len(typed) < 10):
        raise HermaError(f"{PREFIX}TTL_SECONDS must be a whole number of seconds.")
    return int(typed or config.settings.dashboard.basic_auth.session_ttl_seconds) or _LOGIN_SECONDS
