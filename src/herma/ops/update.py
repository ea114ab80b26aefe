"""Works out how to upgrade Herma from where it came."""

import os
import shutil
import subprocess
from importlib.metadata import Distribution, distributions
from urllib.parse import urlsplit

from msgspec import Struct
from packaging.requirements import Requirement

from herma.installation import NAME, folder_of, install_command, installer_of, origin_of
from herma.model import HermaError

_UNENCRYPTED = ("http", "git", "ftp")


class Update(Struct, frozen=True):
    source: str
    commands: list[list[str]]
    obstacle: str = ""
    """Why the commands are only to be shown."""


def plan_update(installed: Distribution) -> Update:
    origin, extras = origin_of(installed), _extras(installed)
    is_folder = bool(origin and origin.dir_info is not None)
    if installer_of(installed) == "uv":
        commands = [install_command(installed, extras, f"--reinstall-package={NAME}")]
    else:
        commands = [install_command(installed, extras)]
        # That brings what it now depends on. Except from a folder, pip keeps Herma itself if its version is the same.
        commands += [] if is_folder else [install_command(installed, extras, "--force-reinstall", "--no-deps")]
    if not origin:
        return Update("", commands, "Its installer did not record where it came from. Put its source in place of URL.")
    obstacle = _source_obstacle(urlsplit(origin.url).scheme, origin.path)
    if is_folder and not obstacle and _follows_a_branch(origin.path):
        commands.insert(0, ["git", "-C", origin.path, "pull", "--ff-only"])
    return Update(origin.source, commands, obstacle or _installer_obstacle(installed, commands[-1]))


def carry_out(update: Update) -> None:
    for command in update.commands:
        # Not in the working directory, where a project could have left settings for the installer.
        if code := subprocess.run(command, cwd="/", check=False).returncode:
            raise HermaError(f"The update stopped, since {os.path.basename(command[0])} exited with {code}.")


def _extras(installed: Distribution) -> list[str]:
    """Those that are in use, which no installer records."""
    needs = [Requirement(each) for each in installed.requires or ()]
    return [
        extra
        for extra in installed.metadata.get_all("Provides-Extra") or ()
        if all(_is_installed(each.name) for each in needs if each.marker and each.marker.evaluate({"extra": extra}))
    ]


def _is_installed(name: str) -> bool:
    return any(True for _ in distributions(name=name))


def _source_obstacle(scheme: str, path: str) -> str:
    if scheme in _UNENCRYPTED:
        return "It came over a connection that anyone on the way could alter."
    if path and not os.path.exists(path):
        return f"{path} is no longer there. Put the new version in its place."
    if path and os.stat(path).st_uid not in (0, os.geteuid()):
        return f"{path} belongs to another user. Check what it holds."
    return ""


def _installer_obstacle(installed: Distribution, command: list[str]) -> str:
    installer = installer_of(installed)
    if installer not in ("pip", "pipx", "uv"):
        return f"It was installed by {installer[:40] or 'something else'}, which should also upgrade it."
    if not (_is_installed("pip") if installer == "pip" else shutil.which(command[0])):
        return f"It was installed by {installer}, which cannot be found."
    if not os.access(folder_of(installed), os.W_OK):
        return f"You cannot write to {folder_of(installed)}."
    return ""


def _follows_a_branch(folder: str) -> bool:
    if not (os.path.exists(os.path.join(folder, ".git")) and shutil.which("git")):
        return False
    asked = subprocess.run(["git", "-C", folder, "rev-parse", "@{upstream}"], capture_output=True, check=False)
    return asked.returncode == 0
