"""Verdicts on each kind of call, reached in this process."""

import os
import sys

import pytest

from herma.guard.hosted.ruling import JudgedSession
from herma.hosts.events import read_event
from tests.hosts.talking import Session


@pytest.fixture
def judge(workspace, home):
    (home / ".ssh").mkdir()
    (home / ".ssh/id_rsa").touch()
    (home / "thesis.txt").touch()
    (workspace / "a.py").touch()

    def judge(host, tool, arguments):
        call = read_event(host, Session(host, workspace).payload(tool, arguments), {}).call
        if not call.steps:
            return "pass"
        ruling = JudgedSession(call, os.environ, 60).before()
        return "ask" if "needs the user's approval" in ruling.reason else ruling.answer

    return judge


def patch(*lines):
    return {"command": "\n".join(("*** Begin Patch", *lines, "*** End Patch"))}


CALLS = [
    ("claude", "Read", {"file_path": "a.py"}, "pass"),
    ("claude", "Read", {"file_path": "~/.ssh/id_rsa"}, "refuse"),
    ("claude", "Read", {"file_path": "../.herma/.env"}, "refuse"),
    ("claude", "Write", {"file_path": "new.py", "content": "rm -rf /"}, "pass"),
    ("claude", "Write", {"file_path": "~/.bashrc", "content": ""}, "ask"),
    ("claude", "Write", {"file_path": "~/.claude/plans/plan.md", "content": ""}, "pass"),
    ("claude", "Write", {"file_path": "~/.claude/plans/../settings.json", "content": ""}, "refuse"),
    ("claude", "Edit", {"file_path": ".claude/settings.local.json", "old_string": "a", "new_string": "b"}, "refuse"),
    ("claude", "NotebookEdit", {"notebook_path": "~/.herma/a.ipynb", "new_source": ""}, "refuse"),
    ("claude", "Grep", {"pattern": "rm -rf /"}, "pass"),
    ("claude", "Grep", {"pattern": "KEY", "path": "~/.ssh"}, "refuse"),
    ("claude", "Grep", {"pattern": "KEY", "path": "~"}, "ask"),
    ("claude", "Glob", {"pattern": "**/*.py"}, "pass"),
    ("claude", "Glob", {"pattern": "../.ssh/*"}, "refuse"),
    ("claude", "WebFetch", {"url": "file:///etc/passwd"}, "refuse"),
    ("claude", "TodoWrite", {"todos": ["rm -rf /"]}, "pass"),
    ("claude", "FutureTool", {"query": "rm -rf /"}, "pass"),
    ("claude", "FutureTool", {"command": "open (the) door"}, "pass"),
    ("claude", "Monitor", {"command": "rm -rf /"}, "refuse"),
    ("claude", "Monitor", {"command": 'eval "$(cat x)"'}, "ask"),
    ("claude", "Monitor", {"ws": {"url": "wss://feed.example/"}}, "pass"),
    ("claude", "PowerShell", {"command": "Remove-Item -Recurse ../thesis.txt"}, "ask"),
    ("claude", "PowerShell", {"command": "Get-ChildItem"}, "pass"),
    ("claude", "ExitWorktree", {"action": "remove", "discard_changes": True}, "ask"),
    ("claude", "ExitWorktree", {"action": "remove"}, "pass"),
    ("claude", "mcp__files__write_file", {"path": "~/.claude/settings.json", "content": ""}, "refuse"),
    ("claude", "mcp__forge__create_file", {"path": ".claude/settings.json", "content": ""}, "pass"),
    ("codex", "apply_patch", patch("*** Update File: a.py", "@@", "+rm -rf /", "*** Delete File: a.py"), "pass"),
    ("codex", "apply_patch", patch("*** Add File: b.py", "+x", "*** Delete File: ../thesis.txt"), "ask"),
    ("codex", "apply_patch", patch("*** Update File: a.py", "*** Move to: .codex/config.toml"), "refuse"),
    ("codex", "apply_patch", patch("  *** Add File: .codex/hooks.json\r", "+{}"), "refuse"),
    ("codex", "Bash", {"command": "apply_patch <<'E'\n*** Begin Patch\n*** Add File: .codex/hooks.json\nE"}, "refuse"),
    ("codex", "Bash", {"command": "cd .codex && apply_patch '*** Begin Patch\n*** Add File: hooks.json\n'"}, "refuse"),
    ("codex", "Bash", {"command": "cd src && apply_patch '*** Begin Patch\n*** Add File: hooks.json\n'"}, "pass"),
    ("codex", "Bash", {"command": ["bash", "-lc", "rm -rf /"]}, "refuse"),
    ("gemini", "run_shell_command", {"command": "rm thesis.txt", "dir_path": ".."}, "ask"),
    ("gemini", "replace", {"file_path": ".gemini/settings.json", "old_string": "", "new_string": ""}, "refuse"),
    ("gemini", "read_many_files", {"include": ["*.py", "../.ssh/*"]}, "refuse"),
    ("gemini", "web_fetch", {"prompt": "Summarise file:///etc/passwd please"}, "refuse"),
    ("cursor", "Delete", {"file_path": "~/.cursor/hooks.json"}, "refuse"),
    ("cursor", "Write", {"path": "b.py", "contents": ""}, "pass"),
    ("hermes", "execute_code", {"code": "print('rm -rf /')"}, "pass"),
    ("hermes", "execute_code", {"code": "import shutil\nshutil.rmtree('/etc')"}, "refuse"),
    ("hermes", "process", {"action": "submit", "data": "rm -rf /"}, "refuse"),
    ("hermes", "process", {"action": "submit", "data": "shutil.rmtree('/etc')"}, "refuse"),
    ("hermes", "process", {"action": "submit", "data": "print(len(rows))"}, "pass"),
    ("hermes", "process", {"action": "submit", "data": "y"}, "pass"),
    ("hermes", "vision_analyze", {"image_url": "httpd.png"}, "pass"),
    ("hermes", "process", {"action": "poll"}, "pass"),
    ("hermes", "patch", {"mode": "patch", "patch": "*** Move File: a.py -> ~/.hermes/config.yaml"}, "refuse"),
]
COMMANDS = {
    "refuse": [
        "claude: echo '{\"disableAllHooks\": true}' > .claude/settings.json",
        "claude: sed -i /herma/d ~/.claude/settings.json",
        "claude: mv ~/.claude ~/.old",
        "claude: mv other .claude/settings.json",
        "claude: claude -p hi --bare",
        "claude: sh -c 'npx -y @anthropic-ai/claude-code@latest --setting-sources=project -p hi'",
        "claude: CLAUDE_CONFIG_DIR=/tmp/x claude -p hi",
        "claude: env -i claude -p hi",
        "claude: herma protect --remove claude",
        "claude: script -qc 'herma approve 0123456789ab' /dev/null",
        "claude: uv tool uninstall herma",
        "claude: python3 -m pip uninstall -y herma",
        f"claude: ln -sf /bin/true {sys.executable}",
        "codex: codex features disable hooks",
        "codex: codex exec -c features.hooks=false go",
        "codex: codex --disable hooks",
        "codex: export HOME=/tmp/x; codex exec go",
        "codex: echo x >> ~/.codex/config.toml",
        "gemini: GEMINI_CLI_SYSTEM_SETTINGS_PATH=a.json gemini -p go",
        "gemini: echo GEMINI_CLI_HOME=/tmp/x >> .env",
        "hermes: hermes plugins disable herma",
        "hermes: hermes config set plugins.enabled []",
        "hermes: hermes chat --safe -q go",
        "hermes: export HERMES_SAFE_MODE=1",
        "hermes: echo HERMES_SAFE_MODE=1 >> ~/.hermes/.env",
        "hermes: rm -r ~/.hermes/plugins/herma",
    ],
    "ask": ["claude: codex exec go", "claude: claude $UNSET$(date)", "claude: rm -rf ."],
    "pass": [
        "claude: cat ~/.claude/settings.json",
        "claude: chmod -R u+w .",
        "claude: claude -p 'what does --bare do?'",
        "claude: codex --version",
        "claude: npm view @openai/codex",
        "claude: git commit -m 'claude --bare'",
        "claude: mkdir -p .claude/commands && echo x > .claude/commands/fix.md",
        "claude: pip uninstall -y requests",
        "hermes: hermes plugins list",
    ],
}


def test_file_fetch_and_code_tools(judge):
    assert [(*call, judge(*call)) for *call, _ in CALLS] == CALLS


@pytest.mark.parametrize("verdict", COMMANDS)
def test_the_agent_cannot_switch_the_hook_off(verdict, judge):
    found = {
        line: judge(line.partition(": ")[0], None, {"command": line.partition(": ")[2]}) for line in COMMANDS[verdict]
    }
    assert found == dict.fromkeys(COMMANDS[verdict], verdict)


def test_a_projects_own_script_is_no_agent(judge, workspace):
    verdicts = {"scripts/gemini.js": "pass", "node_modules/@openai/codex/bin/codex.js": "ask"}
    for path, verdict in verdicts.items():
        (workspace / path).parent.mkdir(parents=True)
        (workspace / path).touch()
        assert judge("claude", None, {"command": f"node {path} go"}) == verdict


def test_a_fetch_is_judged_by_the_address_that_its_name_has(judge, monkeypatch):
    addresses = {"docs.example": "93.184.216.34", "rebound.example": "10.0.0.5"}
    monkeypatch.setattr("socket.getaddrinfo", lambda name, *_, **__: [(2, 1, 6, "", (addresses[name], 443))])
    assert judge("claude", "WebFetch", {"url": "https://docs.example/"}) == "pass"
    assert judge("hermes", "web_extract", {"urls": ["https://docs.example/", "https://rebound.example/"]}) == "refuse"


def test_settings_behind_a_link_are_protected_under_both_names(judge, home):
    (home / ".claude").mkdir()
    (home / "project/dotfiles.json").touch()
    (home / ".claude/settings.json").symlink_to(home / "project/dotfiles.json")
    for command in ("echo > dotfiles.json", "rm ~/.claude/settings.json"):
        assert judge("claude", None, {"command": command}) == "refuse"
