"""The lock that `herma incident` puts on a profile. It is a file of its own, so no setting can lift it."""

import os

from msgspec.structs import replace

from herma.config.keys import with_setting
from herma.config.schema import Settings

INCIDENTS = "incidents"
ORIGIN = "the incident lock"
_MINIMAL_TOOLSETS = ("files",)
_FORCED: dict[str, object] = {
    "approvals.mode": "manual",
    "approvals.cron_mode": "deny",
    "approvals.single_query_mode": "deny",
    "approvals.unattended_mode": "deny",
    "command_allowlist": (),
    "terminal.env_passthrough": (),
    "terminal.docker_forward_env": (),
    "security.redact_secrets": True,
    "security.allow_private_urls": False,
    "memory.write_approval": True,
    "skills.write_approval": True,
}


def lock_path(home: str, profile: str) -> str:
    """Outside the profile's own files, so that a restore leaves it in force."""
    return f"{home}/{INCIDENTS}/{profile}.lock"


def current_lock(home: str, profile: str) -> str:
    """Empty when there is none, and different for each incident. A lock that cannot be looked at counts."""
    try:
        status = os.lstat(lock_path(home, profile))
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError:
        return "unreadable"
    return f"{status.st_ino}:{status.st_mtime_ns}"


def locked_down(settings: Settings, origins: dict[str, str]) -> Settings:
    chosen = settings.agent.toolsets
    forced = _FORCED | {
        "agent.toolsets": tuple(name for name in _MINIMAL_TOOLSETS if chosen is None or name in chosen),
        "mcp_servers": {
            name: replace(server, allow=(), default="deny" if server.default == "deny" else "ask")
            for name, server in settings.mcp_servers.items()
        },
    }
    for key, value in forced.items():
        settings = with_setting(settings, key, value)
        origins[key] = ORIGIN
    return settings
