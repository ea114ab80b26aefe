"""What each known agent needs in order to work inside `herma wrap`."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from types import MappingProxyType
from urllib.parse import urlsplit

from msgspec import Struct

from herma.config.files import decode_text, read_bytes
from herma.config.loading import Config
from herma.guard.hosted.agents import AGENTS, agent_named, without_runner
from herma.guard.wrapped_state import State, copied, folder_for
from herma.guard.wrapping import Allowance


class Preset(Struct, frozen=True):
    """Lists are words with spaces between. Paths are relative to the agent's folder, and mean what `State` says."""

    variables: str
    logins: str
    settings: str
    linked: str = ""
    seeded: str = ""
    renamed: str = ""
    installation: str = ""
    """Relative to the user's home."""
    advice: str = ""


PRESETS = MappingProxyType(
    {
        "claude": Preset(
            variables="ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_CUSTOM_HEADERS CLAUDE_CODE_OAUTH_TOKEN",
            logins=".credentials.json",
            settings="settings.json settings.local.json keybindings.json",
            linked="CLAUDE.md agents commands hooks output-styles plugins rules skills",
            seeded=".claude.json projects/{project}",
            installation=".local/share/claude .claude/local",
        ),
        "codex": Preset(
            variables="OPENAI_API_KEY CODEX_API_KEY",
            logins="auth.json",
            settings="config.toml hooks.json",
            linked="AGENTS.md AGENTS.override.md prompts",
            seeded="rules skills",
            renamed="config.toml hooks.json",
            installation=".codex/packages",
            advice="Codex's own sandbox cannot start inside Herma's. Give it `--sandbox danger-full-access`.",
        ),
        "gemini": Preset(
            variables="GEMINI_API_KEY GOOGLE_API_KEY",
            logins="oauth_creds.json",
            settings="settings.json trustedFolders.json trusted_hooks.json google_accounts.json installation_id .env",
            linked="GEMINI.md agents commands extensions policies skills",
        ),
        "cursor": Preset(
            variables="CURSOR_API_KEY CURSOR_AUTH_TOKEN",
            logins="",
            settings="cli-config.json hooks.json mcp.json",
            linked="commands hooks rules skills",
            installation=".local/share/cursor-agent",
        ),
        "hermes": Preset(
            variables="OPENROUTER_API_KEY OPENAI_API_KEY ANTHROPIC_API_KEY ANTHROPIC_TOKEN NOUS_API_KEY",
            logins="auth.json",
            settings="config.yaml .env SOUL.md shell-hooks-allowlist.json",
            linked="plugins skins",
            seeded="memories skills",
            installation=".hermes/hermes-agent .hermes/node .hermes/bin",
        ),
    }
)


def preset_for(argv: Sequence[str]) -> str | None:
    agent = agent_named(next(iter(without_runner(argv)), ""))
    return agent.name if agent else None


@contextmanager
def prepared(name: str, config: Config) -> Iterator[Allowance]:
    preset, agent, folder = PRESETS[name], AGENTS[name], folder_for(config, name)
    state = _state(name, config)
    # Its keys come from the caller's environment, as they would unwrapped, and never from Herma's own `.env`.
    variables = {key: config.environ[key] for key in preset.variables.split() if key in config.environ}
    variables[agent.folder_variable or "CURSOR_CONFIG_DIR"] = folder
    shown = [f"{config.user_home}/{path}" for path in preset.installation.split()]
    shown += [*state.linked.values(), *(state.settings.values() if name == "cursor" else ())]
    with copied(state, folder):
        yield Allowance(variables, tuple(shown), folder, tuple(_model_ports(name, config)), has_hooks=True)


def _state(name: str, config: Config) -> State:
    preset, own = PRESETS[name], AGENTS[name].folder(config.user_home, config.environ)
    if name == "hermes" and (active := read_bytes(f"{own}/active_profile")):
        profile = os.path.basename(decode_text(f"{own}/active_profile", active).strip())
        own = f"{own}/profiles/{profile}" if profile not in ("", "default") else own
    inner = ".gemini/" if name == "gemini" else ""
    project = re.sub(r"[^A-Za-z0-9]", "-", config.workspace)

    def paths(words: str) -> dict[str, str]:
        return {inner + path: f"{own}/{path}" for path in words.format(project=project).split()}

    seeded = paths(preset.seeded)
    if name == "claude" and not config.environ.get("CLAUDE_CONFIG_DIR"):
        seeded[".claude.json"] = f"{config.user_home}/.claude.json"
    return State(
        paths(preset.logins), paths(preset.settings), paths(preset.linked), seeded, tuple(preset.renamed.split())
    )


def _model_ports(name: str, config: Config) -> Iterator[int]:
    """The port of a model on this machine, when the agent's own variable names one."""
    variables = {"claude": "ANTHROPIC_BASE_URL", "gemini": "GOOGLE_GEMINI_BASE_URL"}
    with suppress(ValueError):
        url = urlsplit(config.environ.get(variables.get(name, "OPENAI_BASE_URL"), ""))
        if url.hostname in ("localhost", "127.0.0.1", "::1") and url.port:
            yield url.port
