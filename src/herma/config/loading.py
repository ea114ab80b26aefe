"""Reads everything that a session is configured with, once."""

import os
from binascii import crc32
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct

from herma.config.cache import cached, forget
from herma.config.files import read_bytes
from herma.config.home import CONFIG_FILE, ENV_FILE, Home, expand_home
from herma.config.keys import flatten, with_setting
from herma.config.lockdown import current_lock, locked_down
from herma.config.project import ADDITIVE, MAX_PROJECT_BYTES, project_paths, tighten
from herma.config.schema import Settings
from herma.config.variables import look_up, read_variables, switch
from herma.model import HermaError


class Config(Struct, frozen=True):
    """Frozen when a session starts. Paths are absolute, with links resolved."""

    settings: Settings
    workspace: str
    user_home: str
    home: str
    """Herma's home, which holds every profile."""
    profile: str
    profile_dir: str
    """This profile's `config.yaml`, `.env`, `auth.json` and `state.db` are here. It may not exist yet."""
    environ: Mapping[str, str]
    """The process environment."""
    dotenv: Mapping[str, str]
    """The profile's `.env`."""
    yolo: bool = False
    write_safe_roots: tuple[str, ...] = ()
    project_files: tuple[str, ...] = ()
    """The `.herma.yaml` files in force, outermost first."""
    origins: Mapping[str, str] = {}
    """Where each dotted key that is not a default was set."""
    lock: str = ""
    """The incident lock under which these settings were tightened; empty when there was none."""

    def variable(self, name: str) -> str | None:
        """The profile's `.env` wins over the process environment."""
        return look_up(name, self.dotenv, self.environ)

    def __repr__(self) -> str:
        # The generated one would put every secret in a traceback or a log.
        return f"Config(profile={self.profile!r}, workspace={self.workspace!r})"


def load_config(
    workspace: str | os.PathLike[str] = ".",
    profile: str | None = None,
    environ: Mapping[str, str] | None = None,
    *,
    as_written: bool = False,
) -> Config:
    """`as_written` looks past an incident lock, for reports. While the lock lasts, a guard given that refuses all."""
    environ = dict(os.environ if environ is None else environ)
    workspace = os.path.realpath(workspace)
    home = Home.find(environ)
    profile, profile_dir = home.choose(profile)
    dotenv = _load_dotenv(profile_dir)

    def variable(name: str) -> str | None:
        return look_up(name, dotenv, environ)

    settings = Settings()
    origins: dict[str, str] = {}
    path = os.path.join(profile_dir, CONFIG_FILE)
    if found := _load_yaml(profile_dir, path, trusted=True):
        # Section by section, since msgspec takes a while to study each type that it meets.
        types = Settings.__annotations__
        settings = Settings(**{key: msgspec.convert(value, types[key]) for key, value in found[0].items()})
        _note_origins(origins, path, *found)

    if (redact := switch("HERMA_REDACT_SECRETS", variable("HERMA_REDACT_SECRETS"))) is not None:
        settings = with_setting(settings, "security.redact_secrets", redact)
        origins["security.redact_secrets"] = "HERMA_REDACT_SECRETS"

    project_files = []
    for path in project_paths(workspace):
        if found := _load_yaml(profile_dir, path, trusted=False):
            settings = tighten(settings, path, *found)
            _note_origins(origins, path, *found)
            project_files.append(path)

    if lock := "" if as_written else current_lock(home.path, profile):
        settings = locked_down(settings, origins)

    return Config(
        settings,
        workspace,
        home.user_home,
        home.path,
        profile,
        profile_dir,
        environ,
        dotenv,
        yolo=bool(switch("HERMA_YOLO_MODE", variable("HERMA_YOLO_MODE"))) and not lock,
        write_safe_roots=_safe_roots(variable("HERMA_WRITE_SAFE_ROOT") or "", workspace, home.user_home),
        project_files=tuple(project_files),
        origins=origins,
        lock=lock,
    )


def saved_settings(profile_dir: str) -> dict[str, Any]:
    """What a profile's `config.yaml` says just now, as plain data."""
    found = _load_yaml(profile_dir, os.path.join(profile_dir, CONFIG_FILE), trusted=True)
    return found[0] if found else {}


def _load_dotenv(profile_dir: str) -> dict[str, str]:
    path = os.path.join(profile_dir, ENV_FILE)
    if data := read_bytes(path):
        return cached(profile_dir, ENV_FILE, data, lambda: read_variables(path, data))
    forget(profile_dir, ENV_FILE)  # deleted secrets must not live on in the cache
    return {}


def _load_yaml(profile_dir: str, path: str, trusted: bool) -> tuple[dict[str, Any], dict[str, int]] | None:
    data = read_bytes(path) if trusted else read_bytes(path, MAX_PROJECT_BYTES, follow_links=False)
    if data is None:
        if os.path.lexists(misnamed := path.removesuffix("yaml") + "yml"):
            raise HermaError(f"{misnamed} would be ignored. Rename it to {os.path.basename(path)}.")
        return None

    def parse() -> tuple[dict[str, Any], dict[str, int]]:
        from herma.config.reading import read_settings

        return read_settings(path, data, aliases=trusted)

    return cached(profile_dir, "settings" if trusted else f"project-{crc32(os.fsencode(path)):08x}", data, parse)


def _note_origins(origins: dict[str, str], path: str, values: dict[str, Any], lines: dict[str, int]) -> None:
    for key in flatten(values):
        earlier = f"{origins[key]} and " if key in ADDITIVE and key in origins else ""
        origins[key] = f"{earlier}{path}:{lines[key]}"


def _safe_roots(value: str, workspace: str, user_home: str) -> tuple[str, ...]:
    roots = [expand_home(part.strip(), user_home) for part in value.split(os.pathsep) if part.strip()]
    if value.strip() and not roots:
        raise HermaError("HERMA_WRITE_SAFE_ROOT names no folder. Give folders separated by ':', or unset it.")
    return tuple(os.path.realpath(os.path.join(workspace, root)) for root in roots)
