"""Loads a page in Chromium, whose only way out is the egress proxy."""

import asyncio
import os
import shutil
import socket
import tempfile
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING, Any

import anyio
import msgspec
from anyio.from_thread import BlockingPortal, start_blocking_portal
from msgspec import Struct

from herma.config.home import expand_home
from herma.config.loading import Config
from herma.extras import install_line
from herma.guard.gate import Interrupted
from herma.guard.programs import agent_can_write, host_environment
from herma.guard.taint import open_host
from herma.guard.web import clear_look_up
from herma.model import Action, ActionKind, HermaError
from herma.policy.rules import deception

if TYPE_CHECKING:
    from playwright.async_api import Browser as Chromium
    from playwright.async_api import ProxySettings

    from herma.guard.api import Guard

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_SWITCHES = (
    "--disable-quic",
    "--dns-prefetch-disable",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
)
_LONGEST_TEXT = 200_000
_MOST_LINKS = 100
_READ_PAGE = f"""() => [
    document.title.slice(0, 500),
    (document.body ?? document.documentElement).innerText?.slice(0, {_LONGEST_TEXT}) ?? "",
    [...document.links].slice(0, {_MOST_LINKS}).map(link => [link.href.slice(0, 2000), link.innerText.slice(0, 100)]),
]"""


class _Page(Struct, frozen=True):
    url: str
    status: int
    title: str
    text: str
    links: list[tuple[str, str]]


class _DriverLoop(asyncio.SelectorEventLoop):
    """Playwright hands its driver all of this process's environment, and has no setting for it."""

    def __init__(self, environ: dict[str, str]) -> None:
        super().__init__()
        self._environ = environ

    async def subprocess_exec(self, *args: Any, **options: Any) -> Any:
        own = {name: value for name, value in (options.pop("env", None) or {}).items() if name.startswith("PW_")}
        return await super().subprocess_exec(*args, env=self._environ | own, **options)


class Browser:
    """Each page starts with no cookies or storage. So it knows nothing of the session but its own URL, and what it
    loads in turn is judged by the URL policy without a prompt, like a redirect."""

    def __init__(self, guard: "Guard") -> None:
        self._guard = guard
        self._session = guard.gate.session
        self._lock = Lock()
        # Playwright leaves its driver running when its start is cancelled, so a start that nobody waits for any more
        # runs to its end on this thread, with any closing in line behind it.
        self._keeper = ThreadPoolExecutor(1, "browser")
        self._stack = ExitStack()
        self._proxy: ProxySettings | None = None
        self._running: tuple[BlockingPortal, Chromium] | None = None

    def navigate(self, url: str) -> str:
        """The page's text and links, fit for a model. Raises `Refused`."""
        session = self._session
        is_exempt = session.taint.is_link(url) or clear_look_up(self._guard.gate, url)
        vetted = session.urls.check_url(url)
        findings = [*vetted.decision.findings, *deception.in_address(url)]
        if vetted.allowed and not is_exempt:
            findings += session.taint.objections([vetted.host])
        for fix in filter(None, map(session.urls.narrow_fix, vetted.decision.findings)):
            session.notify(f"{vetted.target} is closed. To allow it: {fix}")
        with self._guard.gate.effect(Action(ActionKind.FETCH, vetted.url or url), findings), self._lock:
            page = self._load(vetted.url + "".join(url.strip().partition("#")[1:]))
        links = {href: " ".join(label.split()) for href, label in page.links if open_host(href, session.urls)}
        lines = [f"{page.title} (HTTP {page.status}, {page.url})", page.text]
        lines += ["Links:\n" + "\n".join(f"{label}: {href}" for href, label in links.items())] if links else []
        return self._guard.admit("\n\n".join(lines), vetted.url)

    def close(self) -> None:
        with self._keeper:
            self._keeper.submit(self._end)

    def _end(self) -> None:
        self._running = None
        with suppress(Exception):
            self._stack.close()

    def _load(self, url: str) -> _Page:
        try:
            from playwright.async_api import Error
        except ImportError:
            raise HermaError(
                f"The browser is not installed. The operator can add it: {install_line('browser')}"
            ) from None
        timeout = self._guard.config.settings.browser.timeout
        try:
            portal, chromium = self._guard.gate.result_of(lambda: self._keeper.submit(self._started))
            return self._guard.gate.result_of(lambda: portal.start_task_soon(_visit, chromium, url, timeout))
        except (Interrupted, KeyboardInterrupt):
            self._keeper.submit(self._end)  # Its page would go on loading.
            raise
        except Error as error:
            line = self._guard.scan(self._guard.redact(error.message.partition("\n")[0])).text[:300]
            raise HermaError(f"The page could not be loaded: {line}") from None
        except TimeoutError:
            self._keeper.submit(self._end)
            raise HermaError(f"The page did not load within {timeout:g} s.") from None

    def _started(self) -> "tuple[BlockingPortal, Chromium]":
        if self._running and self._running[1].is_connected():
            return self._running
        self._end()
        config = self._guard.config
        executable = _find_chromium(config)
        if self._proxy is None:
            listener, password = socket.create_server(("127.0.0.1", 0)), os.urandom(16).hex()
            address = f"http://127.0.0.1:{listener.getsockname()[1]}"
            self._guard.serve_proxy(listener, password, asks=False)
            # Left to itself, Chromium reaches loopback and link-local addresses directly.
            self._proxy = {"server": address, "bypass": "<-loopback>", "username": "herma", "password": password}
        home = self._stack.enter_context(tempfile.TemporaryDirectory(prefix="herma-browser-"))
        environ = {"PATH": host_environment(config)["PATH"], "HOME": home, "LANG": "C.UTF-8"}
        options = {"loop_factory": partial(_DriverLoop, environ)}
        portal = self._stack.enter_context(start_blocking_portal(backend_options=options))
        launch = portal.wrap_async_context_manager(_launched(executable, environ, self._proxy))
        self._running = portal, self._stack.enter_context(launch)
        return self._running


@asynccontextmanager
async def _launched(executable: str, environ: dict[str, str], proxy: "ProxySettings") -> "AsyncIterator[Chromium]":
    from playwright.async_api import async_playwright

    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(
            executable_path=executable,
            args=_SWITCHES,
            env={**environ},
            proxy=proxy,
            chromium_sandbox=os.geteuid() != 0,  # It refuses to start as root with its sandbox on.
        ) as chromium,
    ):
        yield chromium


async def _visit(chromium: "Chromium", url: str, timeout: float) -> _Page:
    from playwright.async_api import TimeoutError as NotIdle

    with anyio.fail_after(timeout):
        async with await chromium.new_context(accept_downloads=False, service_workers="block") as context:
            page = await context.new_page()
            response = await page.goto(url, timeout=0, wait_until="domcontentloaded")
            with suppress(NotIdle):
                await page.wait_for_load_state("networkidle", timeout=min(3, timeout / 4) * 1000)
            if not page.url.startswith(("http://", "https://")):
                raise HermaError("The page could not be loaded: it moved to an address that is closed or is down.")
            read = await page.evaluate(_READ_PAGE)
            try:
                title, text, links = msgspec.convert(read, tuple[str, str, list[tuple[str, str]]])
            except msgspec.ValidationError:
                raise HermaError("The page could not be read: its scripts interfere.") from None
            return _Page(page.url, response.status if response else 0, title, text[:_LONGEST_TEXT], links[:_MOST_LINKS])


def _find_chromium(config: Config) -> str:
    chosen, path = config.settings.browser.executable, host_environment(config)["PATH"]
    for name in [expand_home(chosen, config.user_home)] if chosen else _NAMES:
        if (found := shutil.which(name, path=path)) and not agent_can_write(config, os.path.abspath(found)):
            return os.path.abspath(found)
    missing = f"{chosen} is not a program outside the workspace" if chosen else "Chromium is not on PATH"
    raise HermaError(f"The browser cannot start: {missing}. The operator can install Chromium, or name its path.")
