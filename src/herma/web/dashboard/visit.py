"""One request by someone who has logged in, to one profile."""

from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from starlette.datastructures import QueryParams
from starlette.responses import RedirectResponse, Response

from herma.config.home import DEFAULT_PROFILE, Home
from herma.config.loading import Config, load_config
from herma.config.profiles import list_profiles
from herma.gateway.unattended import recorded_change
from herma.model import Caller
from herma.store.audit import MIGRATIONS, Audit
from herma.store.database import Database
from herma.store.requests import Requests
from herma.web.dashboard.logins import Login
from herma.web.dashboard.rendering import Renderer
from herma.web.dashboard.summary import Summary


def profiles_in_view(started: Config) -> list[str]:
    """A log-in to another profile's dashboard must not reach beyond that profile."""
    if started.profile != DEFAULT_PROFILE:
        return [started.profile]
    return list_profiles(Home(started.home, started.user_home))


class Visit:
    def __init__(
        self,
        started: Config,
        renderer: Renderer,
        login: Login,
        profile: str,
        summary: Summary,
        section: str,
        fields: QueryParams,
    ) -> None:
        self._started = started
        self.summary = summary
        self.login = login
        self.profile = profile
        self.fields = fields
        """The form of a POST, or else the query."""
        self.caller = Caller(f"dashboard:{login.user}", "dashboard")
        self.database = Database(Home(started.home, started.user_home).choose(profile)[1])
        self._renderer = renderer
        self._section = section

    @cached_property
    def config(self) -> Config:
        """As it is now, and without the files of whichever project the dashboard was started in."""
        return load_config("/", self.profile, self._started.environ)

    @cached_property
    def audit(self) -> Audit:
        self.database.ensure("audit", MIGRATIONS)
        return Audit(self.database)

    def field(self, name: str) -> str:
        return self.fields.get(name, "").strip()

    def url(self, section: str, **query: object) -> str:
        given = urlencode({name: value for name, value in query.items() if value}, errors="replace")
        return f"{self.login.path}{self.profile}/{section}{'?' * bool(given)}{given}"

    def change(self, text: str) -> AbstractContextManager[list[str]]:
        return recorded_change(self.config, self.caller, text)

    def fragment(self, name: str, status: int = 200, **values: Any) -> Response:
        return self._renderer.page(name, status, visit=self, url=self.url, **values)

    def page(self, name: str, status: int = 200, **values: Any) -> Response:
        messages, self.login.messages[:] = self.login.messages[:], []
        frame = {"section": self._section, "profiles": profiles_in_view(self._started), "messages": messages}
        return self.fragment(name, status, waiting=len(Requests(self.database).pending()), **frame, **values)

    def done(self, message: str, tone: str = "good", **query: object) -> Response:
        self.login.messages.append((tone, message))
        return RedirectResponse(self.url(self._section, **query), 303)
