"""Keeps a hooked agent from switching the hook off, or from getting round it through a copy of itself."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

import msgspec

from herma.config.files import read_bytes
from herma.config.loading import Config
from herma.guard.hosted.agents import Agent, agent_named, without_runner
from herma.model import Finding, HermaError, Reach, Rule, Verdict
from herma.policy.places import is_within
from herma.shell.command import Command
from herma.shell.marks import is_literal, is_unknown

UNHOOKS = Rule(
    "guard.unhook",
    Verdict.DENY,
    Reach.GUARD,
    "It switches off the hook through which this session is guarded, or starts the agent without it.",
    "Tell the operator what you need and why.",
)
OTHER_AGENT = Rule(
    "guard.other-agent",
    Verdict.ASK,
    Reach.GUARD,
    "It starts another agent, whose commands this guard may not see.",
    "Do the work in this session.",
)
RULES = (UNHOOKS, OTHER_AGENT)

_INSTALLERS = ("pip", "uv", "python", "conda", "mamba", "brew")
_SELF_DESCRIBING = frozenset(("--help", "-h", "--version", "-V", "-v", "help", "version", "doctor", "status"))


def hook_files(agent: Agent, config: Config) -> tuple[str, ...]:
    """What the hook depends on outside the project: the agent's settings, and the Python that runs Herma."""
    folders = {agent.folder(config.user_home, config.environ), agent.folder(config.user_home, {})}
    if agent.name == "hermes":
        with suppress(OSError):
            folders.update(entry.path for entry in os.scandir(f"{config.user_home}/.hermes/profiles"))
    paths = [f"{folder}/{name}" for folder in folders for name in agent.user_files.split()]
    libraries = os.path.dirname(os.path.dirname(msgspec.__file__))
    return _spellings([*paths, *agent.system_files.split(), sys.executable, f"{sys.prefix}/pyvenv.cfg", libraries])


def project_files(agent: Agent, *folders: str) -> tuple[str, ...]:
    """A project's settings can switch off a hook that is installed for the user."""
    return _spellings([f"{folder}/{name}" for folder in set(folders) for name in agent.project_files.split()])


def _spellings(paths: list[str]) -> tuple[str, ...]:
    """A link can be replaced as well as written through, and so can a link to its folder."""
    found = set()
    for path in paths:
        folder, name = os.path.split(path)
        found |= {path, f"{os.path.realpath(folder)}/{name}", os.path.realpath(path)}
    return tuple(sorted(found))


def unhooking(host: Agent, programs: list[Command], config: Config) -> Iterator[Finding]:
    for command in programs:
        if _removes_herma(command) or _plays_host(command) or _exports_switch(host, command):
            yield UNHOOKS.finding(str(command), str(command))
        agent, args = _agent_in(command, config.workspace)
        if agent is None or (len(args) <= 2 and not _SELF_DESCRIBING.isdisjoint(args[:1] + args[-1:])):
            continue
        if _is_unhooked(agent, args, command, config):
            yield (UNHOOKS if agent is host else OTHER_AGENT).finding(str(command), str(command))
        elif any(is_unknown(arg[:1]) for arg in args) or (agent is not host and not _has_hook(agent, config)):
            yield OTHER_AGENT.finding(str(command), str(command))


def switches_in_dotenv(host: Agent, texts: list[str], written: set[str]) -> Iterator[Finding]:
    """Some agents load the project's `.env` into their own environment."""
    for path in written:
        if path.endswith("/.env") and host.name in ("gemini", "hermes"):
            names = (name for name in _switches(host) if any(name in text for text in texts))
            yield from (UNHOOKS.finding(f"it sets {name} in {path}", path) for name in names)


def _agent_in(command: Command, workspace: str) -> tuple[Agent | None, list[str]]:
    words = without_runner(command.argv)
    agent = agent_named(words[0]) if words else None
    if agent is None or _is_projects_own(words[0], command.cwd, workspace):
        return None, []
    return agent, [word for word in words[1:] if word != "--"]


def _is_projects_own(word: str, cwd: str, workspace: str) -> bool:
    """A project may well have a `scripts/gemini.js`. An agent that is installed in it is still an agent."""
    if not ("/" in word or word.endswith(".js")) or not is_literal(path := os.path.join(cwd, word)):
        return False
    path = os.path.realpath(path)
    is_installed = "/node_modules/" in path or os.path.exists(f"{os.path.dirname(path)}/../pyvenv.cfg")
    return is_within(path, workspace) and os.path.isfile(path) and not is_installed


def _is_unhooked(agent: Agent, args: list[str], command: Command, config: Config) -> bool:
    options = agent.unhooking_options.split()
    for name in (arg.partition("=")[0] for arg in args if arg.startswith("-")):
        # Python's option parser also takes any clear abbreviation.
        is_short_for = agent.name == "hermes" and len(name) > 3 and any(each.startswith(name) for each in options)
        if name in options or name[:2] in options or is_short_for:
            return True
    if agent.unhooking_words and re.search(agent.unhooking_words, " ".join(args), re.IGNORECASE):
        return True
    return any(command.variable(name) != config.environ.get(name) for name in ("HOME", *_switches(agent)))


def _switches(agent: Agent) -> list[str]:
    return f"{agent.folder_variable} {agent.unhooking_variables}".split()


def _exports_switch(host: Agent, command: Command) -> bool:
    """Some agents keep their shell, so that a later call would inherit it unseen."""
    is_export = command.name in ("export", "declare", "typeset")
    return is_export and any(arg.partition("=")[0] in _switches(host) for arg in command.args)


def _removes_herma(command: Command) -> bool:
    if not command.name.startswith(_INSTALLERS):
        return False
    args = [arg.lower() for arg in command.args]
    return "uninstall-all" in args or ("herma" in args and ("uninstall" in args or "remove" in args))


def _plays_host(command: Command) -> bool:
    """Calling the hook as it is installed, the agent could report calls that it never made."""
    pairs = pairwise(command.args if command.name.startswith("python") else ())
    return any(first.rstrip("/").endswith("/herma") and second == "hook" for first, second in pairs)


def _has_hook(agent: Agent, config: Config) -> bool:
    folder = agent.folder(config.user_home, config.environ)
    if agent.name == "hermes":
        return os.path.isdir(f"{folder}/plugins/herma")
    try:
        return f" hook {agent.name} --home ".encode() in (read_bytes(f"{folder}/{agent.user_files.split()[0]}") or b"")
    except HermaError:
        return False
