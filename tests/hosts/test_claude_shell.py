"""The output of a failing command, in a shell that is started as Claude Code starts it."""

import json
import secrets
import subprocess

import pytest

from tests.hosts.talking import Session


@pytest.fixture
def secret(workspace):
    value = secrets.token_hex(16)
    (workspace / ".env").write_text(f"SHOP_API_TOKEN={value}\n")
    return value


@pytest.fixture
def shell(workspace, tmp_path):
    session = Session("claude", workspace, "it's", env={"CLAUDE_ENV_FILE": str(tmp_path / "env.sh")})
    start = {"hook_event_name": "SessionStart", "session_id": session.name, "cwd": str(workspace)}
    assert session.raw(json.dumps(start).encode()) == ""
    (output := tmp_path / "tasks/a.output").parent.mkdir()

    def run(command):
        output.write_bytes(b"")
        with output.open("ab") as file:
            script = (tmp_path / "env.sh").read_text() + command
            code = subprocess.run(["bash", "-c", script], cwd=workspace, stdout=file, stderr=file).returncode
        return code, output.read_text(errors="replace")

    return run


def test_it_is_masked_and_keeps_its_exit_code(shell, secret):
    code, output = shell("set -e; cat .env >&2; cd /; printf '\\377end'; (exit 7)")
    assert code == 7 and output.startswith("SHOP_API_TOKEN=[REDACTED:") and output.endswith("]\n�end")
    # What succeeds is masked by the hook that follows the call.
    assert shell("cat .env") == (0, f"SHOP_API_TOKEN={secret}\n")


def test_a_file_of_the_users_is_left_alone(shell, secret, workspace):
    assert shell("exec >log; cat .env; false") == (1, "")
    assert secret in (workspace / "log").read_text()


def test_it_is_withheld_when_it_cannot_be_checked(shell, secret, configure):
    configure("approvals: [")
    code, output = shell("cat .env; false")
    assert code == 1 and "withheld" in output and secret not in output


def test_the_user_is_told_of_a_secret_that_got_past(secret, workspace):
    session = Session("claude", workspace)
    told, quiet = (session.ended("a", hook_event_name="PostToolUseFailure", error=text) for text in (secret, "no"))
    assert "Replace that secret" in json.loads(told)["systemMessage"] and secret not in told and quiet == ""
