"""The posture in three plain answers."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from herma.config.loading import Config
from herma.gateway import trust
from herma.gateway.pairing import Pairing
from herma.models.endpoints import auxiliary_endpoint, is_set_up, main_url
from herma.ops.listening import api_host

_MOST_NAMED = 4


def who_can_talk(config: Config) -> Iterator[str]:
    yield "You, at this machine's terminal."
    inside = trust.who(config, Pairing(config.profile_dir).users())
    for platform in trust.configured_trust(config):
        users = [each.user_id for each in inside if each.platform == platform]
        yield f"On {platform}: {'ANYONE' if trust.ANYONE in users else _some(users) or 'nobody'}."
    if host := api_host(config):
        yield f"Whoever holds API_SERVER_KEY, on {host}."
    if routes := config.settings.webhook.routes:
        yield f"Whoever can sign for these webhooks: {_some(list(routes))}."


def what_it_can_reach(config: Config) -> Iterator[str]:
    settings, terminal = config.settings, config.settings.terminal
    if terminal.backend == "sandbox":
        yield "The folder that it starts in, and installed tools. The sandbox hides the rest."
        opened = {"reads": settings.sandbox.read_paths, "writes": settings.sandbox.write_paths}
        yield from (f"It also {verb} {_some(list(paths))}." for verb, paths in opened.items() if paths)
    elif terminal.backend in ("local", "ssh"):
        where = "this machine" if terminal.backend == "local" else terminal.ssh_host or "the ssh host"
        yield f"Everything that its account can on {where}. Nothing confines commands."
    else:
        mounts = ["the workspace"] * terminal.docker_mount_cwd_to_workspace + list(terminal.docker_volumes)
        yield f"A {terminal.backend} container, with {_some(mounts) or 'none of your files'} in it."
    if settings.security.allow_private_urls:
        yield "The LAN, and the services of this machine."
    elif private := [*settings.security.allowed_private_networks, *(f"port {n}" for n in settings.sandbox.ports)]:
        yield f"On the private network: {_some(private)}."
    if servers := [name for name, server in settings.mcp_servers.items() if server.enabled]:
        yield f"These MCP servers: {_some(servers)}."


def what_can_leave(config: Config) -> Iterator[str]:
    settings = config.settings
    masked = "with secrets masked" if settings.security.redact_secrets else "secrets included"
    urls = [main_url(config)]
    if settings.approvals.mode == "smart" and is_set_up(config):
        urls.append(auxiliary_endpoint(config).base_url)
    hosts = " and ".join(dict.fromkeys(filter(None, (urlsplit(url).hostname for url in urls))))
    yield f"What it reads goes to {f'the model at {hosts}' if hosts else 'the model (none is set up)'}, {masked}."
    if settings.terminal.backend in ("local", "ssh"):
        yield "Commands can send what they read anywhere."
    elif (allowed := settings.network.allowed_hosts) is None:
        yield "Commands can send what they read to public hosts; network.allowed_hosts narrows that."
    else:
        yield f"Commands can send what they read to {_some(list(allowed)) or 'no host'}."
    for name, bound in settings.network.credentials.items():
        yield f"{name} is sent to {_some(list(bound)) or 'no host'}, unseen by commands."


def _some(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
