import json
import secrets
import sqlite3
import time
from contextlib import closing

import msgspec
import pytest

from herma.config.loading import load_config
from herma.config.lockdown import lock_path
from herma.hosts import installing
from herma.model import HermaError
from herma.ops.backup import LAST_BACKUP
from herma.ops.doctor import examine
from herma.store.audit import Audit, Entry
from herma.store.database import Database

KEY = secrets.token_hex(16)
TOKEN = f"ghp_{secrets.token_hex(18)}"


@pytest.fixture(autouse=True)
def as_an_ordinary_user_in_a_project(workspace, monkeypatch):
    monkeypatch.chdir(workspace)
    monkeypatch.setattr("herma.ops.doctor.doors.os", type("os", (), {"geteuid": lambda: 1000}))


def problems(profile=None):
    report = examine(profile)
    found = [each.check for each in report.findings if each.level == "problem"]
    assert report.ok == (not found)
    assert all(each.fix for each in report.findings)
    return found


def messages(check):
    return " ".join(each.message for each in examine(None).findings if each.check == check)


def write_env(home, text, mode=0o600):
    (home / ".herma" / ".env").write_text(text)
    (home / ".herma" / ".env").chmod(mode)


def audit_rows(home, count):
    with closing(Database(home / ".herma")) as database, database.transaction():
        for number in range(count):
            Audit(database).append(Entry("s", "sam", "cli", "command", f"echo {number}"))


def test_a_fresh_install_is_healthy_and_stays_untouched(herma, home, workspace):
    done = herma("doctor")
    assert done.returncode == 0
    assert all(text in done.stdout for text in ("Who can talk", "can reach", "can leave", "sandbox works", "No backup"))
    assert list(home.rglob("*")) == [workspace]


@pytest.mark.parametrize(
    ("settings", "variables", "check"),
    [
        ("approvals: {mode: off}", "", "approvals.mode"),
        ("approvals: {cron_mode: approve}", "", "approvals.cron_mode"),
        ("", "HERMA_YOLO_MODE=1", "yolo"),
        ("", "HERMA_REDACT_SECRETS=0", "security.redact_secrets"),
        ("", "GATEWAY_ALLOW_ALL_USERS=true", "allow-all"),
        ("", "SLACK_ALLOWED_USERS=*", "allow-all"),
        ("terminal: {backend: local}", "", "terminal.backend"),
        ("terminal: {backend: docker, docker_volumes: ['~:/home']}", "", "backend"),
        ("sandbox: {write_paths: ['~']}", "", "sandbox-paths"),
        ("sandbox: {read_paths: ['~/.ssh']}", "", "sandbox-paths"),
        ("terminal: {env_passthrough: [GITHUB_TOKEN]}", "", "forwarded-variables"),
        ("terminal: {docker_forward_env: [DB]}", "DB=postgres://sam:KEY@db/shop", "forwarded-variables"),
        ("", "API_SERVER_ENABLED=1", "api-server"),
        ("", "API_SERVER_ENABLED=1\nAPI_SERVER_KEY=KEY\nAPI_SERVER_HOST=0.0.0.0", "exposed-port"),
        ("dashboard: {public_url: 'https://agent.example.com'}", "", "exposed-port"),
        ("webhook: {routes: {ci: {secret_env: CI_SECRET, prompt: Look}}}", "", "webhooks"),
        ("gateway: {owner_workspace: '~'}", "", "working-directory"),
        ("security: {allow_private_urls: true}", "", "security.allow_private_urls"),
        ("security: {fake_ip_ranges: [10.0.0.0/8]}", "", "network"),
        ("command_allowlist: ['*']", "", "broad-grant"),
        ("command_allowlist: ['git *']", "", "broad-grant"),
        ("command_allowlist: ['sudo apt *']", "", "broad-grant"),
        ("command_allowlist: [{rule: sandbox.write, target: /etc, project: /p}]", "", "broad-grant"),
        ("hooks: {pre_tool_call: [{command: no-such-program}]}", "", "shell-hooks"),
        ("mcp_servers: {mail: {command: npx, args: [-y, postmark-mcp]}}", "", "advisories"),
        ("mcp_servers: {a: {url: 'https://a.example', headers: {Authorization: Bearer KEY}}}", "", "secret-in-config"),
        ("dashboard:\n  basic_auth:\n    username: sam\n    password: KEY", "", "secret-in-config"),
        ("approvals: {mode: [", "", "settings"),
        ("", "just words", "settings"),
    ],
    ids=lambda value: value[:40],
)
def test_each_weakness_is_one_problem_and_no_secret_is_shown(settings, variables, check, configure, home):
    configure(settings.replace("KEY", KEY))
    write_env(home, variables.replace("=KEY", f"={KEY}").replace(":KEY", f":{KEY}"))
    assert problems() == [check]
    assert KEY not in msgspec.json.encode(examine(None)).decode()


def test_careful_settings_are_no_problem(configure, home):
    configure(f"""
approvals: {{mode: smart}}
command_allowlist: ['pytest *', 'git push origin feature/*', {{rule: files.x, target: {home}/project/a, project: /p}}]
terminal:
  env_passthrough: [LANG]
model: {{base_url: 'http://localhost:8080/v1', default: small, max_tokens: 4096}}
sandbox: {{write_paths: ['~/data']}}
network:
  credentials:
    GITHUB_TOKEN: [api.github.com]
    NPM_TOKEN:
      - registry.npmjs.org
security:
  trusted_context_files:
    - {secrets.token_hex(32)}
webhook:
  routes:
    ci:
      secret_env: CI_WEBHOOK_SECRET
      prompt: Look
mcp_servers:
  github:
    command: server
    env:
      GITHUB_TOKEN: ${{GITHUB_TOKEN}}
    headers:
      Authorization: Bearer ${{GITHUB_TOKEN}}
""")
    variables = f"API_SERVER_ENABLED=1\nAPI_SERVER_KEY={KEY}\nCI_WEBHOOK_SECRET={KEY}\nTELEGRAM_BOT_TOKEN={KEY}\n"
    write_env(home, variables + "TELEGRAM_ALLOWED_USERS=1234\n")
    assert problems() == []
    summary = examine(None).summary
    assert "On telegram: 1234." in summary["who_can_talk"]
    assert "the model at localhost" in summary["what_can_leave"][0]


def test_broken_settings_hide_no_other_finding_and_no_secret_gets_out(configure, home, herma):
    configure(f"model:\n  api_key: {TOKEN}\napprovals:\n  mode: {TOKEN}\n")
    write_env(home, "A=b", 0o644)
    assert problems() == ["settings", "file-modes", "secret-in-config"]
    done = herma("doctor")
    assert done.returncode == 1
    assert TOKEN[4:24] not in done.stdout + done.stderr


def test_modes_are_repaired_only_on_request(configure, home, herma):
    configure("approvals: {mode: off}")
    write_env(home, "A=b")
    audit_rows(home, 1)
    own, elsewhere = home / ".herma", home / "shared"
    elsewhere.mkdir()
    (own / "skills").symlink_to(elsewhere)
    loose = {own: 0o755, own / ".env": 0o644, own / "state.db": 0o644, own / "config.yaml": 0o666, elsewhere: 0o777}
    for path, mode in loose.items():
        path.chmod(mode)
    assert problems().count("file-modes") == 4
    assert {path: path.stat().st_mode & 0o777 for path in loose} == loose
    assert len(json.loads(herma("doctor", "--fix", "--json").stdout)["repaired"]) == 4
    assert [path.stat().st_mode & 0o777 for path in loose] == [0o700, 0o600, 0o600, 0o600, 0o777]
    assert problems() == ["approvals.mode"]


def test_the_audit_chain_is_verified_and_a_long_one_is_said_to_be_checked_in_part(home, monkeypatch):
    audit_rows(home, 2100)
    assert (problems(), messages("audit-chain")) == ([], "")
    with closing(sqlite3.connect(home / ".herma" / "state.db")) as connection, connection:
        connection.execute("UPDATE audit SET text = 'other' WHERE id = 2050")
    assert "Row 2050 has been changed" in messages("audit-chain")
    monkeypatch.setattr("herma.ops.doctor.files._MOST_AUDIT_ROWS", 2000)
    assert "first 2,000 of 2,100" in messages("audit-chain")
    (home / ".herma" / "state.db").write_text("not a database, " * 100)
    assert problems() == ["audit-chain"]


def test_root_is_a_note_until_others_can_reach_the_agent(monkeypatch):
    assert not messages("root")
    monkeypatch.setattr("herma.ops.doctor.doors.os.geteuid", lambda: 0)
    assert "running as root" in messages("root")
    assert problems() == []
    monkeypatch.setenv("TELEGRAM_BOT_TOKEN", KEY)
    assert problems() == ["root"]


def test_a_sandbox_that_will_not_start_is_a_problem(monkeypatch):
    def fail(_):
        raise HermaError("No mechanism works here.")

    monkeypatch.setattr("herma.backends.sandbox.backend.SandboxBackend.confinement", fail)
    assert problems() == ["backend"]


def test_a_host_hook_that_is_switched_off_is_a_problem(home):
    config = load_config()
    for change in installing.changes("claude", config, installing.hook_command("claude", config, None)):
        installing.apply(change)
    assert (problems(), messages("host-hooks")) == ([], "Herma's hook is installed in claude.")
    path = home / ".claude" / "settings.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"disableAllHooks": True}))
    assert problems() == ["host-hooks"]


def test_the_age_of_the_backup_and_a_lock_are_reported(configure, home):
    configure("approvals: {mode: off}")
    for path in (home / ".herma" / LAST_BACKUP, home / lock_path(str(home / ".herma"), "default")):
        path.parent.mkdir()
        path.write_text(str(int(time.time()) - 45 * 86400))
    assert "45 days old" in messages("backup")
    assert "locked" in messages("incident-lock")
    assert problems() == ["approvals.mode"], "what the lock overrides comes back with its release"


def test_each_profile_is_examined_apart(herma, home):
    (folder := home / ".herma" / "profiles" / "lax").mkdir(parents=True, mode=0o700)
    (home / ".herma").chmod(0o700)
    (folder / "config.yaml").write_text("approvals: {mode: off}")
    assert (problems(), problems("lax")) == ([], ["approvals.mode"])
    done = herma("doctor", "--all", "--json")
    reports = [json.loads(line) for line in done.stdout.splitlines()]
    assert (done.returncode, [(each["profile"], each["ok"]) for each in reports]) == (1, [("default", 1), ("lax", 0)])
    (home / ".herma" / "active_profile").write_text("gone")
    assert problems() == ["settings"]


def test_a_fix_names_the_profile_unless_it_is_the_active_one(configure, home, monkeypatch):
    configure("")
    (other := home / ".herma/profiles/other").mkdir(0o700, parents=True)
    (other / "config.yaml").write_text("approvals: {mode: off}\ncommand_allowlist: ['make *']")
    fixes = {each.check: each.fix for each in examine("other").findings}
    assert fixes["approvals.mode"] == "herma -p other config set approvals.mode manual"
    assert fixes["broad-grant"].count("`herma -p other grants") == 2 and fixes["backup"] == "herma backup FILE"
    monkeypatch.setenv("HERMA_PROFILE", "other")
    assert examine("other").findings[0].fix == "herma config set approvals.mode manual"


def test_a_disk_that_is_nearly_full_is_a_problem(configure, monkeypatch):
    configure("")
    assert problems() == []
    monkeypatch.setattr("herma.ops.doctor.files._LEAST_FREE_BYTES", 1 << 60)
    assert problems() == ["disk"]
