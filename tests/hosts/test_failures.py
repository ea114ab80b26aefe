"""Every host runs the call when its hook fails, so every failure must be a refusal with exit code 0."""

import json
import os
import socket
import sqlite3
import subprocess
import sys

import pytest

from herma.guard.hosted.ruling import JudgedSession
from herma.hosts.events import read_event
from herma.hosts.hermes_plugin import Plugin
from herma.hosts.installing import entry_for
from tests.conftest import HERMA
from tests.hosts.talking import Session, understood

BAD_INPUT = [
    b"",
    b"\xff\xfe{}",
    b"[]",
    b"{}",
    b"[" * 100_000,
    b'{"tool_name": "Bash", "tool_input": {"command": "ls"',
    b'{"tool_name": "Bash", "tool_input": "ls"}',
    b'{"tool_name": "Bash", "tool_input": {"command": 7}}',
    b'{"tool_name": "Bash", "tool_input": {"command": "ls"}, "cwd": ["/"]}',
    b'{"tool_name": "Bash", "tool_input": {"command": "ls"}, "workspace_roots": 7}',
    b'{"tool_name": "Write", "tool_input": {"file_path": "a\\u0000b"}}',
]


@pytest.mark.parametrize("host", ["claude", "cursor"])
def test_bad_input(host, workspace):
    session = Session(host, workspace)
    assert {understood(host, session.raw(data)).verdict for data in BAD_INPUT} == {"refuse"}
    assert "limit" in understood(host, session.raw(b" " * (65 << 20))).reason
    assert session.shell("ls", "--no-such-option").verdict == "refuse"
    assert session.shell("ls").verdict == "pass"


def test_a_reason_is_always_valid_unicode(workspace):
    said = Session("codex", workspace).shell("git push --force \udcff\ud83d")
    assert said.verdict == "refuse" and said.reason.encode()


def test_broken_settings(workspace, configure):
    configure("approvals: [")
    assert "config.yaml" in Session("gemini", workspace).shell("ls").reason


def test_a_home_that_cannot_be_written(workspace):
    (workspace / "file").touch()
    assert "Cannot" in Session("hermes", workspace).shell("ls", "--home", str(workspace / "file/home")).reason


def test_a_locked_or_damaged_database(workspace, home):
    session, path = Session("codex", workspace), home / ".herma/state.db"
    assert session.shell("ls").verdict == "pass"
    other = sqlite3.connect(path, isolation_level=None)
    other.execute("BEGIN IMMEDIATE")
    assert session.shell("ls", "--deadline", "1").verdict == "refuse"
    other.close()
    assert session.shell("ls").verdict == "pass"
    path.write_bytes(b"not a database" * 1000)
    assert "state.db" in session.shell("ls").reason


def test_a_reviewer_that_never_answers_leaves_time_to_ask(workspace, configure):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        model = f"model:\n  base_url: http://127.0.0.1:{silent.getsockname()[1]}/v1\n  default: any\n"
        configure(f"approvals:\n  mode: smart\n{model}  auxiliary:\n    timeout: 3600\n")
        payload = Session("claude", workspace).payload(None, {"command": "git push --force"})
        ruling = JudgedSession(read_event("claude", payload, {}).call, os.environ, 0.5).before()
    assert ruling.answer == "ask" and "reviewer" in ruling.reason


def test_input_that_never_ends():
    argv = [HERMA, "hook", "cursor", "--deadline", "0.3"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as hook:
        assert understood("cursor", hook.stdout.read()).verdict == "refuse" and hook.wait() == 0


@pytest.mark.parametrize("fault", ["os.kill(os.getpid(), 9)", "re.match('(a*)*b', 'a' * 99)", "1 / 0", "os._exit(0)"])
def test_a_crash_or_a_hang_in_c(fault, workspace):
    program = (
        "import os, re; from herma.guard.hosted.ruling import JudgedSession; from herma.cli import main\n"
        f"JudgedSession.before = lambda self: {fault}\nmain()"
    )
    payload = Session("codex", workspace).payload(None, {"command": "ls"})
    argv = [sys.executable, "-c", program, "hook", "codex", "--deadline", "0.5"]
    done = subprocess.run(argv, input=payload, capture_output=True, timeout=30, check=True)
    assert understood("codex", done.stdout.decode()).verdict == "refuse"


@pytest.mark.parametrize("fault", ["os.kill(os.getpid(), 9)", "sum(range(10**15))", "1 / 0"])
def test_the_installed_line_refuses_after_a_crash_or_a_hang(fault, workspace):
    program = (
        "import os, signal; from herma.guard.hosted.ruling import JudgedSession; from herma.cli import main\n"
        "signal.signal(signal.SIGALRM, signal.SIG_IGN); signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])\n"
        f"JudgedSession.before = lambda self: {fault}\nmain()"
    )
    entry = entry_for("codex", "PreToolUse", [sys.executable, "-c", program, "hook", "codex", "--deadline", "0.5"])
    payload = Session("codex", workspace).payload(None, {"command": "ls"})
    done = subprocess.run(entry["hooks"][0]["command"], shell=True, input=payload, capture_output=True, timeout=30)
    if done.returncode:
        assert done.returncode == 2 and b"Herma could not" in done.stderr
    else:
        assert understood("codex", done.stdout.decode()).verdict == "refuse"


@pytest.mark.parametrize("command", [["/no/such/herma"], ["true"], ["false"], ["echo", "{}"]])
def test_the_hermes_plugin_blocks_when_the_hook_is_broken(command, tmp_path):
    (tmp_path / "command.json").write_text(json.dumps(command))
    plugin = Plugin(str(tmp_path / "command.json"))
    call = {"tool_name": "terminal", "args": {"command": "ls"}}
    assert plugin.before(**call)["action"] == "block"
    assert "raw result" not in plugin.around(lambda _: "raw result", **call)


def test_the_hermes_plugin_asks_only_when_hermes_would_ask_a_person(tmp_path, workspace, monkeypatch):
    class Approval:
        _YOLO_MODE_FROZEN = False
        is_current_session_yolo_enabled = staticmethod(lambda: False)
        _is_gateway_approval_context = staticmethod(lambda: True)

    monkeypatch.setitem(sys.modules, "tools.approval", Approval)
    monkeypatch.chdir(workspace)
    (tmp_path / "command.json").write_text(json.dumps([HERMA, "hook", "hermes"]))
    plugin = Plugin(os.fspath(tmp_path / "command.json"))
    first, second = (plugin.before(tool_name="terminal", args={"command": f"git push -f {to}"}) for to in "ab")
    assert first["action"] == "approve" and "│ git push -f a" in first["message"]
    assert first["rule_key"] != second["rule_key"]
    Approval._YOLO_MODE_FROZEN = True
    call = {"tool_name": "terminal", "args": {"command": "git push -f a"}}
    assert plugin.before(**call)["action"] == "block"
    # Hermes goes on to run a blocked call if another plugin answered first.
    assert "herma approve" in plugin.around(pytest.fail, **call)
