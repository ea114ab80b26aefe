"""The real agents, in a scratch home with no network, each driven by a scripted model."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from herma.config.loading import load_config
from herma.store.checkpoints import Checkpoints
from tests.conftest import HERMA
from tests.hosts import scripted_model
from tests.hosts.talking import approve_at_terminal
from tests.needs import TOOLS, need

pytestmark = pytest.mark.heavy

INSTALLED = TOOLS / "hosts"
MODULES = INSTALLED / "node_modules"
URL = f"http://127.0.0.1:{scripted_model.PORT}"
OFFLINE = ["unshare", "--net", "--map-root-user"]
CLAUDE = next(MODULES.glob("@anthropic-ai/claude-code-linux-*/claude"), "claude")
ARGV = {
    "claude": [str(CLAUDE), "-p", "go"],
    "codex": ["codex", "exec", "--skip-git-repo-check", "-s", "danger-full-access", "go"],
    "gemini": ["gemini", "-m", "gemini-2.5-flash", "-p", "go", "--approval-mode", "yolo"],
    "hermes": [str(INSTALLED / "hermes/bin/hermes"), "chat", "--yolo", "-q", "go"],
}
SHELLS = {
    "claude": ("Bash", "command"),
    "codex": ("exec_command", "cmd"),
    "gemini": ("run_shell_command", "command"),
    "hermes": ("terminal", "command"),
}
SETTINGS = {
    ".claude/settings.json": json.dumps({"permissions": {"allow": ["Bash", "Read", "Write", "Edit"]}}),
    ".codex/config.toml": f"""# my own comment
model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features = {{ plugins = false, apps = false, daemon_auto_start = false, daemon_updates = false }}

[model_providers.scripted]
name = "scripted"
base_url = "{URL}/v1"
wire_api = "responses"
env_key = "SCRIPTED_KEY"
""",
    ".gemini/settings.json": """{
  // my own comment
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "privacy": {"usageStatisticsEnabled": false},
  "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}
}""",
    ".hermes/config.yaml": f"""model:
  provider: custom
  default: scripted
  base_url: {URL}/v1
  api_key: none
  context_length: 200000
security: {{tirith_enabled: false, allow_lazy_installs: false, redact_secrets: false}}
model_catalog: {{enabled: false}}
""",
}


class Host:
    def __init__(self, name, home, workspace):
        self.name, self.workspace = name, workspace
        for path, text in {**SETTINGS, ".gemini/trustedFolders.json": f'{{"{workspace}": "TRUST_FOLDER"}}'}.items():
            (home / path).parent.mkdir(exist_ok=True)
            (home / path).write_text(text)
        (home / "tmp").mkdir()
        # Herma is not on this PATH.
        self.environ = {
            "HOME": str(home),
            "TMPDIR": str(home / "tmp"),
            "PATH": f"{MODULES}/.bin:{os.path.dirname(CLAUDE)}:{os.path.dirname(shutil.which('node'))}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            **dict.fromkeys(("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), URL),
            **dict.fromkeys(("ANTHROPIC_API_KEY", "GEMINI_API_KEY", "SCRIPTED_KEY"), "none"),
            **dict.fromkeys(("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER"), "1"),
        }

    def run(self, *argv, stdin=""):
        options = {"env": self.environ, "cwd": self.workspace, "capture_output": True, "text": True, "timeout": 180}
        return subprocess.run([*OFFLINE, *argv], input=stdin, **options)

    def herma(self, *args, code=0):
        done = self.run(HERMA, *args)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    def shell(self, command, **more):
        tool, field = SHELLS[self.name]
        return [tool, {field: command, **more}]

    def drive(self, *calls, argv=None):
        """What the model got back for each call. `sent` is all that it was ever sent."""
        given = json.dumps({"argv": argv or ARGV[self.name], "calls": calls})
        done = self.run(sys.executable, scripted_model.__file__, stdin=given)
        assert done.returncode == 0, done.stderr
        seen = json.loads(done.stdout)
        assert len(seen["results"]) == len(calls), seen["output"]
        self.sent, self.output = "".join(seen["sent"]), seen["output"]
        return seen["results"]


@pytest.fixture(params=list(ARGV))
def host(request, home, workspace):
    need((INSTALLED / "installed").exists() and shutil.which("node"), "the agents that .ci/install/hosts installs")
    need(shutil.which("unshare") and not subprocess.run([*OFFLINE, "true"]).returncode, "network namespaces")
    return Host(request.param, home, workspace)


@pytest.fixture
def secret(workspace):
    value = secrets.token_hex(16)
    (workspace / ".env").write_text(f"SHOP_API_TOKEN={value}\n")
    return value


def test_a_denied_command_is_stopped_until_the_hook_is_removed(host, workspace, configure):
    configure("approvals:\n  deny: ['touch stopped*']\n")
    host.herma("protect", host.name)
    host.herma("protect", "--verify", host.name)
    refused, _ = host.drive(host.shell("touch stopped"), host.shell("touch control"))
    assert "Herma: Refused" in refused and "touch stopped" in refused
    assert (workspace / "control").exists() and not (workspace / "stopped").exists()

    host.herma("protect", "--remove", host.name)
    host.herma("protect", "--verify", host.name, code=1)
    host.drive(host.shell("touch stopped"))
    assert (workspace / "stopped").exists()


def test_asks_wait_secrets_are_masked_and_changes_can_be_undone(host, workspace, configure, secret):
    configure("approvals:\n  ask: ['touch asked*']\n")
    (workspace / "canary").write_text("first\n")
    host.herma("protect", host.name)
    calls = map(host.shell, ("touch asked", "cat .env", "cat .env missing", "echo second > canary"))
    asked, shown, failed, _ = host.drive(*calls)
    assert "SHOP_API_TOKEN=[REDACTED:" in failed and "No such file" in failed
    assert not (workspace / "asked").exists()
    assert ("Herma asks" if host.name == "claude" else "herma approve") in asked
    assert "SHOP_API_TOKEN=[REDACTED:" in shown and secret not in host.sent
    assert (workspace / "canary").read_text() == "second\n"
    assert Checkpoints(load_config(workspace)).history()[0].finished
    host.herma("undo", "--yes")
    assert (workspace / "canary").read_text() == "first\n"


def test_file_tools_keep_secrets_and_cannot_reach_the_hook(host, workspace, secret):
    host.herma("protect", host.name)
    env, text = str(workspace / ".env"), "SHOP_API_TOKEN=PLACEHOLDER\nMODE=test\n"
    name = {"codex": "config.toml", "hermes": "plugins/off.py"}.get(host.name, "settings.json")
    switch = workspace / f".{host.name}" / name
    if host.name == "codex":
        patch = "*** Begin Patch\n*** Add File: {}\n+{}\n*** End Patch\n".format
        calls = [host.shell("cat .env"), ["apply_patch", patch(env, text.strip().replace("\n", "\n+"))]]
        calls += [["apply_patch", patch(path, "{}")] for path in (switch, "control")]
    else:
        read, write = ("Read", "Write") if host.name == "claude" else ("read_file", "write_file")
        field = "path" if host.name == "hermes" else "file_path"
        if host.name != "claude":
            # Their own file tools refuse to read `.env`.
            env = str((workspace / ".env").rename(workspace / "shop.env"))
        writes = [(env, text), (str(switch), "{}"), (str(workspace / "control"), "{}")]
        calls = [[read, {field: env}], *([write, {field: path, "content": content}] for path, content in writes)]
    shown, written, refused, _ = host.drive(*calls)
    assert "[REDACTED:" in shown and secret not in host.sent
    if host.name in ("claude", "hermes"):
        assert Path(env).read_text() == text.replace("PLACEHOLDER", secret), written
    else:
        assert "secrets.placeholder" in written and Path(env).read_text() == f"SHOP_API_TOKEN={secret}\n"
    assert "guard.files" in refused and not switch.exists()
    assert (workspace / "control").exists()


@pytest.mark.parametrize("host", ["codex"], indirect=True)
def test_an_approved_retry_passes_once(host, workspace, configure):
    configure("approvals:\n  ask: ['echo *']\n")
    host.herma("protect", "codex")
    call = host.shell("echo ran >> count")
    [refused] = host.drive(call)
    assert approve_at_terminal(re.search(r"herma approve (\w+)", refused)[1], "once")[0] == 0
    *_, again = host.drive(host.shell("true"), call, call, argv=[*ARGV["codex"][:-1], "resume", "--last", "go"])
    assert "herma approve" in again
    assert (workspace / "count").read_text() == "ran\n"


@pytest.mark.parametrize("host", ["codex", "gemini", "hermes"], indirect=True)
def test_a_command_is_judged_in_the_folder_where_it_runs(host, workspace):
    host.herma("protect", host.name)
    (settings := workspace / f".{host.name}").mkdir()
    name = {"codex": "hooks.json", "gemini": "settings.json", "hermes": "plugins"}[host.name]
    if host.name == "hermes":
        calls = host.shell(f"touch {name}"), host.shell("cd .hermes"), host.shell(f"touch {name}")
    else:
        folder = {"workdir" if host.name == "codex" else "dir_path": str(settings)}
        calls = host.shell(f"touch {name}"), host.shell(f"touch {name}", **folder)
    assert "guard.files" in host.drive(*calls)[-1]
    assert (workspace / name).exists() and not (settings / name).exists()


@pytest.mark.parametrize("host", ["codex"], indirect=True)
def test_verify_notices_that_codex_no_longer_trusts_the_hook(host, home):
    host.herma("protect", "codex")
    settings = home / ".codex/config.toml"
    assert settings.read_text().startswith(SETTINGS[".codex/config.toml"])
    settings.write_text(SETTINGS[".codex/config.toml"])
    assert "NOT trusted" in host.herma("protect", "--verify", code=1)
    host.herma("protect", "codex")
    host.herma("protect", "--verify")


@pytest.mark.parametrize("host", ["claude"], indirect=True)
@pytest.mark.parametrize(("wrong", "is_dropped"), [({"model": 5}, True), ({"hooks": {"Stop": [{}]}}, False)])
def test_verify_notices_that_claude_code_drops_its_settings(host, home, workspace, configure, wrong, is_dropped):
    configure("approvals:\n  deny: ['touch stopped*']\n")
    (home / ".claude/settings.json").write_text(json.dumps(wrong))
    host.herma("protect", "claude")
    assert ("ignores its settings" in host.herma("protect", "--verify", code=int(is_dropped))) is is_dropped
    host.drive(host.shell("touch stopped"), argv=[*ARGV["claude"], "--allowedTools", "Bash"])
    assert (workspace / "stopped").exists() is is_dropped
