"""What the programs that Herma itself starts on the host may inherit."""

import os

from herma.config.home import expand_home
from herma.config.loading import Config
from herma.filters.environment import mcp_environment
from herma.policy.places import is_within, is_within_any


def agent_can_write(config: Config, path: str) -> bool:
    """Whether the path is in the workspace or in `sandbox.write_paths`. A whole home is never opened as a workspace."""
    named = (expand_home(each.strip(), config.user_home) for each in config.settings.sandbox.write_paths)
    folders = tuple(os.path.realpath(os.path.join(config.workspace, each)) for each in named if "\0" not in each)
    if not is_within(config.user_home, config.workspace):
        folders += (config.workspace,)
    names = (path, os.path.realpath(path))
    return any(is_within_any(name, folders) and not is_within(name, config.home) for name in names)


def host_environment(config: Config) -> dict[str, str]:
    """No secrets, and no folder on PATH in which the agent could have left a program."""
    path = [
        folder
        for folder in os.get_exec_path(config.environ)
        if os.path.isabs(folder) and not agent_can_write(config, folder)
    ]
    return mcp_environment(config.environ, {"PATH": ":".join(path) or os.defpath})
