"""For each agent that Herma hooks into: where its settings are, and every known way to switch its hooks off."""

import os
from collections.abc import Mapping, Sequence

from msgspec import Struct


class Agent(Struct, frozen=True):
    """Lists are written as words with spaces between."""

    name: str
    title: str
    programs: str
    """Its commands and packages."""
    user_files: str
    """In its folder. The first is where the hook is installed."""
    project_files: str
    system_files: str = ""
    folder_variable: str = ""
    notes: str = ""
    """Places in its folder where it has the model keep plans and notes."""
    unhooking_options: str = ""
    unhooking_variables: str = ""
    unhooking_words: str = ""
    """A pattern for those of its arguments, joined by spaces, that change which hooks load."""
    shell_marks: str = ""
    """Variables that it sets for the commands that it runs."""

    def folder(self, user_home: str, environ: Mapping[str, str]) -> str:
        chosen = environ.get(self.folder_variable, "").strip()
        if chosen and self.name != "gemini":
            return os.path.abspath(os.path.expanduser(chosen))
        # Gemini CLI's variable stands for the home, not for its own folder.
        return os.path.abspath(os.path.join(chosen or user_home, f".{self.name}"))


_ALL = (
    Agent(
        "claude",
        "Claude Code",
        programs="claude claude-code",
        user_files="settings.json settings.local.json",
        project_files=".claude/settings.json .claude/settings.local.json",
        system_files="/etc/claude-code",
        folder_variable="CLAUDE_CONFIG_DIR",
        notes="plans/* projects/*/memory/*",
        unhooking_options="--bare --safe-mode --settings --setting-sources --restricted",
        unhooking_variables="CLAUDE_CODE_SIMPLE CLAUDE_CODE_SAFE_MODE CLAUDE_CODE_SHELL CLAUDE_CODE_SHELL_PREFIX",
        unhooking_words=r"\bconfig (?:set|add|remove|rm) .*(?:hook|\benv\b)",
        shell_marks="CLAUDECODE",
    ),
    Agent(
        "codex",
        "Codex",
        programs="codex",
        user_files="hooks.json config.toml",
        project_files=".codex/hooks.json .codex/config.toml",
        system_files="/etc/codex",
        folder_variable="CODEX_HOME",
        unhooking_options="--ignore-user-config --profile -p",
        unhooking_words=r"\bdisable[ =]\S*hooks|(?:^| )(?:-c ?|--config[ =])\W*(?:features|hooks)\b|^app-server\b",
        shell_marks="CODEX_THREAD_ID CODEX_SANDBOX CODEX_SANDBOX_NETWORK_DISABLED",
    ),
    Agent(
        "gemini",
        "Gemini CLI",
        programs="gemini gemini-cli",
        user_files="settings.json trustedFolders.json .env",
        project_files=".gemini/settings.json .gemini/.env",
        system_files="/etc/gemini-cli",
        folder_variable="GEMINI_CLI_HOME",
        notes="tmp/*",
        unhooking_variables="GEMINI_CLI_SYSTEM_SETTINGS_PATH GEMINI_CLI_SYSTEM_DEFAULTS_PATH",
        unhooking_words=r"(?:^|[ /])hooks (?:disable|migrate)",
        shell_marks="GEMINI_CLI",
    ),
    Agent(
        "cursor",
        "Cursor",
        programs="cursor-agent",
        user_files="hooks.json",
        project_files=".cursor/hooks.json",
        system_files="/etc/cursor",
        unhooking_variables="CURSOR_CONFIG_DIR",
        shell_marks="CURSOR_AGENT",
    ),
    Agent(
        "hermes",
        "Hermes",
        programs="hermes hermes-agent hermes-acp hermes_cli.main",
        user_files="config.yaml plugins .env active_profile shell-hooks-allowlist.json",
        project_files=".hermes/plugins",
        system_files="/etc/hermes",
        folder_variable="HERMES_HOME",
        unhooking_options="--safe-mode --ignore-user-config --profile -p",
        unhooking_variables="HERMES_SAFE_MODE HERMES_IGNORE_USER_CONFIG HERMES_ENABLE_PROJECT_PLUGINS",
        unhooking_words=(
            r"^(?:-\S+ )*(?:plugins(?! (?:list|ls)\b)|hooks (?:revoke|remove|rm)|profile (?:use|import)|import"
            r"|uninstall|config (?:edit|(?:set|unset) (?:-\S+ )*(?:plugins|hooks|hermes_)))"
        ),
        shell_marks="HERMES_SESSION_ID HERMES_INTERACTIVE",
    ),
)
AGENTS = {agent.name: agent for agent in _ALL}

_RUNNERS = ("npx", "bunx", "pnpx", "uvx", "node", "bun", "python", "python3")
_RUNNERS_BY_VERB = ("npm", "pnpm", "yarn", "uv", "pipx")
_RUNNER_VERBS = ("dlx", "exec", "x", "tool", "run")


def without_runner(argv: Sequence[str]) -> Sequence[str]:
    """From the package or script that `npx`, `node` and the like would start. Empty if they name none."""
    name = os.path.basename(argv[0]).partition(".")[0]
    if name in _RUNNERS or (name in _RUNNERS_BY_VERB and any(verb in argv[1:3] for verb in _RUNNER_VERBS)):
        operands = (at for at, word in enumerate(argv) if at and word[:1] != "-" and word not in _RUNNER_VERBS)
        return argv[next(operands, len(argv)) :]
    return argv


def agent_named(word: str) -> Agent | None:
    """The agent that a path or a package such as `@openai/codex@latest` starts."""
    name = word.rpartition("/")[2].partition("@")[0].partition("=")[0].lower().removesuffix(".js")
    return next((agent for agent in _ALL if name in agent.programs.split()), None)
