"""Checks of what ages: packages, advisories, backups and an incident's lock."""

import time
from collections.abc import Iterator

from herma.config.loading import Config
from herma.ops.advisories import acknowledged_ids, affecting
from herma.ops.advisories.installed import own_packages, project_packages
from herma.ops.backup import last_backup_time
from herma.ops.doctor.finding import Finding, note, problem
from herma.ops.incident import is_locked
from herma.policy.advisories.installs import install_of
from herma.policy.advisories.matching import Advisory, Package
from herma.shell.command import program_name
from herma.store.advisories import AdvisoryIndex
from herma.wording import counted

_STALE_DAYS = 30
_OWN = "installed beside Herma"


def advisories(config: Config) -> Iterator[Finding]:
    places = dict.fromkeys(project_packages(config), "installed in this project")
    places |= dict(_mcp_packages(config)) | dict.fromkeys(own_packages(), _OWN)
    quiet, acknowledged = acknowledged_ids(config.profile_dir), set()
    for package, listed in affecting(config.profile_dir, places).items():
        acknowledged |= {each.id for each in listed if not quiet.isdisjoint(each.ids)}
        if open_ := [each for each in listed if quiet.isdisjoint(each.ids)]:
            yield _finding(package, places[package], open_)
    if acknowledged:
        message = f"Acknowledged advisories that still apply: {len(acknowledged)}."
        yield note("advisories", message, "Replace the packages when you can.")
    if (updated := AdvisoryIndex(config.profile_dir).updated()) and _days_since(updated) >= _STALE_DAYS:
        yield note("advisories", f"The OSV data is {_days_since(updated)} days old.", "herma advisories refresh")


def _finding(package: Package, place: str, listed: list[Advisory]) -> Finding:
    worst = listed[0]
    kind = "holds malware" if worst.is_malware else "has a known vulnerability"
    cure = "Remove it, and rotate the secrets that it could read" if worst.is_malware else "Upgrade it"
    details = [f"{each.id}: {each.summary} {each.source}" + f" ({each.credit})" * bool(each.credit) for each in listed]
    level = problem if worst.is_malware or place == _OWN else note
    fix = f"{cure}. To hear no more of it: herma doctor --ack {worst.id}"
    return level("advisories", f"{package}, {place}, {kind}.", fix, *details)


def _mcp_packages(config: Config) -> Iterator[tuple[Package, str]]:
    for name, server in config.settings.mcp_servers.items():
        if server.enabled and (install := install_of(program_name(server.command), list(server.args))):
            yield from ((package, f"run as the MCP server {name}") for package in install.packages)


def backups(config: Config) -> Iterator[Finding]:
    if (last := last_backup_time(config)) is None:
        yield note("backup", "No backup has been made.", "herma backup FILE")
    else:
        days = _days_since(last)
        fix = "herma backup FILE" if days >= _STALE_DAYS else "Keep a copy of it on another machine."
        age = counted(days, "day") if days else "less than a day"
        yield note("backup", f"The last backup is {age} old.", fix)


def _days_since(moment: float) -> int:
    return int((time.time() - moment) / 86400)


def incident_lock(config: Config) -> Iterator[Finding]:
    if is_locked(config):
        message = "This profile is locked after an incident, to manual approval and few tools."
        yield note("incident-lock", message, "Once its credentials are rotated: herma incident --release")
