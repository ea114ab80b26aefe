"""The credentials that could have been read. Values are looked at only to tell a secret from a setting."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from msgspec import Struct

from herma.config.files import read_bytes
from herma.config.home import CONFIG_FILE, ENV_FILE, expand_home
from herma.config.loading import Config
from herma.filters.environment import is_secret_name
from herma.filters.secrets.known import secrets_in
from herma.guard.secrets import assignments_in, is_env_file
from herma.model import HermaError
from herma.models.keys import AUTH_FILE, KeyPool
from herma.policy.places import HOME_CREDENTIALS, is_within


class Credential(Struct, frozen=True, order=True):
    where: str
    name: str


def exposed_credentials(
    config: Config, folders: Iterable[str], environments: Iterable[Mapping[str, str]], is_unconfined: bool
) -> list[Credential]:
    """`folders` are where the agent worked. Unconfined, it could also read the home folder, other profiles included."""
    found, terminal = set(_of_profile(config.profile_dir)), config.settings.terminal
    for environ in (config.environ, *environments):
        found.update(Credential("the environment", name) for name in _secret_names(environ.items(), in_file=False))
    mounted = [expand_home(each.partition(":")[0].strip(), config.user_home) for each in terminal.docker_volumes]
    for folder in _with_parents((*folders, *mounted), config.user_home):
        with suppress(OSError, ValueError):
            found.update(each for name in os.listdir(folder) if is_env_file(name) for each in _in(f"{folder}/{name}"))
    found.update(_in_settings(config))
    settings = config.settings
    named = (*settings.sandbox.read_paths, *settings.sandbox.write_paths)
    opened = [os.path.realpath(expand_home(path, config.user_home)) for path in named]
    for name in HOME_CREDENTIALS:
        path = f"{config.user_home}/{name}"
        if os.path.lexists(path) and (is_unconfined or any(is_within(each, path) for each in opened)):
            found.add(Credential("your home folder", f"~/{name}"))
    if is_unconfined:
        others = f"{config.home}/profiles"
        for folder in (config.home, *(f"{others}/{n}" for n in (os.listdir(others) if os.path.isdir(others) else ()))):
            found.update(_of_profile(folder))
    return sorted(found)


def _of_profile(folder: str) -> Iterator[Credential]:
    yield from _in(f"{folder}/{ENV_FILE}")
    yield from _in(f"{folder}/{CONFIG_FILE}")
    try:
        keys = [f"key {key.label or key.id} for {key.base_url}" for key in KeyPool(folder).stored()]
    except HermaError:
        keys = ["every key in it (the file is damaged)"]
    yield from (Credential(f"{folder}/{AUTH_FILE}", name) for name in keys)


def _in_settings(config: Config) -> Iterator[Credential]:
    settings = config.settings
    yield from (Credential("network.credentials", name) for name in settings.network.credentials)
    yield from (Credential("webhook.routes", route.secret_env) for route in settings.webhook.routes.values())
    for server, given in settings.mcp_servers.items():
        names = _secret_names((*given.env.items(), *given.headers.items()), in_file=True)
        yield from (Credential(f"the MCP server {server}", name) for name in names)
    if settings.terminal.is_elsewhere and settings.terminal.docker_mount_cwd_to_workspace:
        # The audit trail knows each of them only as /workspace.
        yield Credential("every workspace that was mounted", "whatever its .env files hold")
    if settings.terminal.backend == "ssh":
        yield Credential(f"the machine {settings.terminal.ssh_host}", "whatever its account can read")


def _in(path: str) -> list[Credential]:
    try:
        text = (read_bytes(path) or b"").decode("utf-8-sig", "replace")
    except HermaError:
        return [Credential(path, "whatever is in it (it cannot be read)")] if os.path.isfile(path) else []
    pairs = list(assignments_in(text))
    if path.endswith(CONFIG_FILE):  # many a setting's name sounds secret, so its value must too
        pairs = [(name, value) for name, value in pairs if any(secrets_in(name, value, secret_name=False))]
    return [Credential(path, name) for name in _secret_names(pairs, in_file=True)]


def _secret_names(pairs: Iterable[tuple[str, str]], in_file: bool) -> Iterator[str]:
    for name, value in pairs:
        # A line of base64 reads as a name before an equals sign, and must not be printed.
        is_set = bool(value.strip("= \"'"))
        if is_set and (is_secret_name(name) or any(secrets_in(name, value, secret_name=False, secret_file=in_file))):
            yield name


def _with_parents(folders: Iterable[str], user_home: str) -> set[str]:
    """A command's folder may lie below its workspace's `.env`."""
    found: set[str] = set()
    for folder in filter(os.path.isabs, folders):
        while folder not in found and not is_within(user_home, folder) and folder != os.path.dirname(folder):
            found.add(folder)
            folder = os.path.dirname(folder)
    return found
