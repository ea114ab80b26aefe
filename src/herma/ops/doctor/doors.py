"""Checks of who can get in."""

import os
from collections.abc import Iterator
from urllib.parse import urlsplit

from herma.config.loading import Config
from herma.gateway import trust
from herma.gateway.pairing import Pairing
from herma.gateway.platforms import listed
from herma.models.endpoints import main_url
from herma.ops.doctor.finding import Finding, note, problem
from herma.ops.listening import api_host

_USE_TLS = "Listen on 127.0.0.1, and reach it by an ssh tunnel or through a proxy that speaks TLS."


def _is_loopback(host: str) -> bool:
    from herma.web.serving import is_loopback

    return is_loopback(host)


def chats(config: Config) -> Iterator[Finding]:
    paired = Pairing(config.profile_dir).users()
    doors: dict[str, list[str]] = {}
    for entrant in trust.who(config, paired):
        if entrant.user_id == trust.ANYONE:
            doors.setdefault(entrant.why, []).append(entrant.platform)
    for variable, platforms in doors.items():
        message = f"{variable} allows all: anyone on {', '.join(platforms)} can use the agent."
        yield problem("allow-all", message, f"Remove {variable}, and list or pair each user.")
    for warning in trust.trust_warnings(config, paired):
        if not warning.startswith("Anyone on "):
            yield note("gateway", warning, "`herma gateway who` shows who gets in.")


def api_server(config: Config) -> Iterator[Finding]:
    if (host := api_host(config)) is None:
        return
    from herma.web.api import checked_key

    if not _is_loopback(host):
        yield problem("exposed-port", f"API_SERVER_HOST opens the API server on {host}, in plain HTTP.", _USE_TLS)
    if "*" in listed(config.variable("API_SERVER_CORS_ORIGINS")):
        yield note("exposed-port", "Any web page may call the API.", "List the origins in API_SERVER_CORS_ORIGINS.")
    checked_key(config)


def webhooks(config: Config) -> Iterator[Finding]:
    webhook = config.settings.webhook
    for name, route in webhook.routes.items():
        if not (config.variable(route.secret_env) or "").strip():
            yield problem("webhooks", f"The webhook {name} has no secret.", f"herma config set {route.secret_env}")
    if webhook.routes and not _is_loopback(webhook.host):
        message = f"Webhooks listen on {webhook.host} port {webhook.port}. They are signed, but not encrypted."
        yield note("exposed-port", message, _USE_TLS)


def dashboard(config: Config) -> Iterator[Finding]:
    settings = config.settings.dashboard
    if settings == type(settings)() and not any(
        name.upper().startswith("HERMA_DASHBOARD_") for name in (*config.dotenv, *config.environ)
    ):
        return
    from herma.web.dashboard.password import configured_password
    from herma.web.dashboard.provider import configured_provider

    has_login = any([configured_password(config), configured_provider(config)])
    url = urlsplit(settings.public_url.strip())
    if url.hostname and not _is_loopback(url.hostname):
        if url.scheme != "https":
            yield problem("exposed-port", f"The dashboard is reached at {url.hostname} in plain HTTP.", _USE_TLS)
        if not has_login:
            yield problem("exposed-port", "The dashboard has a public URL and no log-in.", "herma dashboard password")


def model(config: Config) -> Iterator[Finding]:
    url = urlsplit(main_url(config))
    if url.scheme == "http" and url.hostname and not _is_loopback(url.hostname):
        message = f"Prompts and the model's key go to {url.hostname} in plain HTTP."
        yield note("model", message, "Give model.base_url an https address, or use an ssh tunnel.")


def root(config: Config) -> Iterator[Finding]:
    if os.geteuid() == 0:
        is_served = trust.configured_trust(config) or api_host(config) or config.settings.webhook.routes
        level = problem if is_served or config.settings.terminal.backend == "local" else note
        message = "Herma is running as root, so whatever gets past the guard has the whole machine."
        yield level("root", message, "Run it from an ordinary account.")
