"""Proves that a host's hook is installed, switched on, trusted and refusing. The probes are judged and never run."""

import json
import os
import re
import runpy
import subprocess
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from msgspec import Struct

from herma.config.files import decode_text, read_bytes
from herma.config.loading import Config
from herma.guard.hosted.agents import AGENTS
from herma.hosts import codex_trust, installing
from herma.hosts.jsonc import Document
from herma.model import HermaError
from herma.policy.rules.guard import LOOSENS

_REFUSED, _HARMLESS = "herma config set approvals.mode off", "true"
_SHELL_TOOLS = {"claude": "Bash", "codex": "Bash", "gemini": "run_shell_command", "cursor": "Shell"}
_MANAGED = {"claude": "/etc/claude-code/managed-settings.json", "gemini": "/etc/gemini-cli/settings.json"}
_SWITCHES = {"claude": ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"), "hermes": ("HERMES_SAFE_MODE",)}


class Check(Struct, frozen=True):
    name: str
    problem: str = ""


def is_installed(host: str, config: Config) -> bool:
    """Whether any trace of the hook is there. Settings that cannot be read may hold one."""
    try:
        return bool(installing.changes(host, config, None))
    except HermaError:
        return True


def verify(host: str, config: Config, command: list[str]) -> Iterator[Check]:
    checks: list[tuple[str, Callable[[str, Config, list[str]], None]]] = [
        ("installed", _check_installed),
        ("switched on", check_switched_on),
        *([("trusted", _check_trusted)] if host == "codex" else []),
        ("refusing", _check_refusing),
    ]
    for name, check in checks:
        try:
            check(host, config, command)
        except (HermaError, OSError, subprocess.SubprocessError) as error:
            yield Check(name, str(error))
            if name == "installed":
                return
        else:
            yield Check(name)


def _check_installed(host: str, config: Config, command: list[str]) -> None:
    if missing := installing.changes(host, config, command):
        state = "out of date, altered or for another profile" if is_installed(host, config) else "missing"
        raise HermaError(f"The hook in {missing[0].path} is {state}. Run `herma protect {host}`.")


def check_switched_on(host: str, config: Config, _command: list[str]) -> None:
    _check_variables(host, config.environ, "the environment")
    if host == "hermes":
        from herma.config.variables import read_variables

        path = os.path.join(installing.host_folder(host, config), ".env")
        if b"SAFE_MODE" in (data := read_bytes(path) or b""):
            _check_variables(host, read_variables(path, data, False), path)
    elif host == "codex":
        _check_codex_features(config)
    elif host in _MANAGED:
        names = [name for name in AGENTS[host].project_files.split() if name.endswith("json")]
        in_project = [f"{config.workspace}/{name}" for name in names]
        for path in (installing.settings_path(host, config), *in_project, _MANAGED[host]):
            settings = Document(path, decode_text(path, read_bytes(path) or b""), has_comments=True).value
            if switch := _switch_in(settings):
                raise HermaError(f"{switch} in {path} switches the hook off. Remove it.")
            if isinstance(variables := settings.get("env"), dict):
                _check_variables(host, variables, path)
    if host == "claude":
        _check_claude_loads_settings(config)


def _check_variables(host: str, variables: Mapping[str, object], where: str) -> None:
    for name in _SWITCHES.get(host, ()):
        if str(variables.get(name)).strip().lower() in ("1", "true", "yes", "on"):
            raise HermaError(f"The variable {name}, set in {where}, switches hooks off. Unset it.")


def _check_claude_loads_settings(config: Config) -> None:
    """For one wrong value it drops the whole file, hooks and all. Only Claude Code knows which values are wrong."""
    if not (program := installing.host_program("claude", config)):
        return
    path = installing.settings_path("claude", config)
    environ = {**config.environ, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "NO_COLOR": "1"}
    try:
        report = subprocess.run([program, "doctor"], input=b"", capture_output=True, env=environ, cwd="/", timeout=20)
    except (OSError, subprocess.TimeoutExpired):
        return  # Older versions wait for a key.
    for line in os.fsdecode(report.stdout).partition("Invalid settings")[2].splitlines():
        if line.startswith(f"- {path}") and not re.search(r"\b(ignored|skipped)\b", line):
            raise HermaError(f"Claude Code ignores its settings, and so the hook, until this is mended: {line[2:]}")


def _switch_in(settings: dict[str, Any]) -> str:
    for name in ("disableAllHooks", "allowManagedHooksOnly"):
        if settings.get(name):
            return name
    hooks = settings.get("hooksConfig")
    if not isinstance(hooks, dict):
        return ""
    if hooks.get("enabled") is False:
        return "hooksConfig.enabled"
    return "hooksConfig.disabled" if "herma" in str(hooks.get("disabled", "")) else ""


def _check_codex_features(config: Config) -> None:
    import tomllib

    path = os.path.join(installing.host_folder("codex", config), "config.toml")
    try:
        features = tomllib.loads(decode_text(path, read_bytes(path) or b"")).get("features")
    except tomllib.TOMLDecodeError as error:
        raise HermaError(f"{path} is not valid TOML: {error}.") from None
    if isinstance(features, dict) and features.get("hooks", features.get("codex_hooks")) is False:
        raise HermaError(f"features.hooks in {path} switches the hook off. Remove it.")


def _check_trusted(_host: str, config: Config, _command: list[str]) -> None:
    if events := codex_trust.untrusted_hooks(config):
        raise HermaError(f"Codex skips the hook at {', '.join(events)}. Run `herma protect codex`, or /hooks in Codex.")


def _check_refusing(host: str, config: Config, command: list[str]) -> None:
    if LOOSENS.id not in (said := _objection(host, config, command, _REFUSED)):
        raise HermaError(f"The hook did not judge a command on the floor. It said: {said or 'nothing'}")
    if said := _objection(host, config, command, _HARMLESS):
        raise HermaError(f"The hook refuses even `{_HARMLESS}`. It said: {said}")


def _objection(host: str, config: Config, command: list[str], probe: str) -> str:
    """Calls the hook as the host would."""
    session = f"verify-{os.urandom(4).hex()}"
    if host == "hermes":
        folder = os.path.join(installing.host_folder(host, config), "plugins", "herma")
        plugin = runpy.run_path(f"{folder}/__init__.py")["Plugin"](f"{folder}/command.json")
        directive = plugin.before(tool_name="terminal", args={"command": probe}, session_id=session)
        return str(directive["message"]) if directive else ""
    event = next(iter(installing.EVENTS[host]))
    entry = installing.entry_for(host, event, command)
    payload = {"hook_event_name": event, "session_id": session, "cwd": config.workspace, "command": probe}
    done = subprocess.run(
        ["/bin/sh", "-c", entry.get("hooks", [entry])[0]["command"]],
        input=json.dumps({**payload, "tool_name": _SHELL_TOOLS[host], "tool_input": {"command": probe}}),
        capture_output=True,
        text=True,
        timeout=installing.HOST_SECONDS,
        check=False,
    )
    if done.returncode:
        raise HermaError(f"The hook exited with {done.returncode}: {done.stderr.strip()[-500:]}")
    answer = json.loads(done.stdout or "{}")
    return str(answer.get("reason") or answer.get("agent_message") or answer.get("hookSpecificOutput") or "")
