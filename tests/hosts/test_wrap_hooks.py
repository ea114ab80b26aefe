"""Herma's hook inside `herma wrap`, called by a script that stands for the agent."""

import json
import secrets
import shlex
import socket

import msgspec
import pytest

from herma import Guard
from herma.config.loading import load_config
from herma.guard.hosted.wrapped import Inside
from herma.hosts.installing import hook_command
from herma.store.requests import Requests
from tests.hosts.talking import Session, approve_at_terminal, understood
from tests.hosts.test_wrap import AGENT, mechanism  # noqa: F401


@pytest.fixture
def wrapped(herma, workspace):
    """What the hook says to each call. They are only judged."""

    def run(*calls):
        hook = shlex.join(hook_command("codex", load_config(workspace), None))
        payloads = (Session("codex", workspace).payload(*call).decode() for call in calls)
        script = "".join(f'printf "%s\\n" "$(printf %s {shlex.quote(each)} | {hook})"\n' for each in payloads)
        (workspace / "agent").write_text(script)
        done = herma("wrap", "--preset", "codex", *AGENT)
        assert done.returncode == 0, done.stderr
        return [understood("codex", line) for line in done.stdout.splitlines()]

    return run


def shell(command):
    return None, {"command": command}


def test_its_decisions_reach_the_audit_trail(mechanism, wrapped, herma):  # noqa: F811
    calls = shell("herma config edit"), shell("ls -l"), ("web_fetch", {"url": "https://docs.example.com/"})
    assert [said.verdict for said in wrapped(*calls)] == ["refuse", "pass", "pass"]
    rows = [json.loads(line) for line in herma("audit", "--json", "--session", "wrapped:codex:one").stdout.splitlines()]
    assert [(row["text"], row["outcome"]) for row in rows[:2]] == [
        ("herma config edit", "refused"),
        ("ls -l", "allowed"),
    ]
    assert {(row["channel"], row["note"]) for row in rows} == {("wrap", "reported from inside")}


def test_an_answer_reaches_it_and_holds_for_that_session_only(wrapped, workspace, home):
    push = shell("git push --force")
    [asked] = wrapped(push)
    code, shown = approve_at_terminal(asked.request, "always")
    assert code == 0 and "git push --force" in shown and "that session only" in shown
    assert [said.verdict for said in wrapped(push, push, shell("git push -f a b"))] == ["pass", "pass", "refuse"]
    assert Session("codex", workspace).shell("git push --force").verdict == "refuse"
    assert not (home / ".herma/config.yaml").exists()


def test_what_the_agent_sends_is_checked_redacted_and_marked(workspace, monkeypatch):
    monkeypatch.setenv("SHOP_API_TOKEN", secret := secrets.token_hex(16))
    caller = {"user": "someone else", "channel": "codex"}
    question = {"action": {"kind": "command", "text": secret, "cwd": "/"}, "caller": caller, "project": "/"}
    question["findings"] = [{"rule": "a.b", "verdict": "ask", "reach": "host", "reason": "", "safer": ""}]
    asked = {"type": "Asked", "request": "0" * 12, "session": "codex:one", "fingerprint": "f", "question": question}
    with Guard.load(workspace) as guard:

        def send(data):
            ours, theirs = socket.socketpair()
            with ours, theirs:
                ours.sendall(data if isinstance(data, bytes) else msgspec.json.encode(data))
                ours.shutdown(socket.SHUT_WR)
                Inside(guard.gate.session).serve(theirs)
                return json.loads(ours.recv(1000))

        for bad in (b"", b"\xff", b"[" * 5000, b"[1]", {"type": "Asked"}, {**asked, "request": "\x1b[2J"}):
            assert "error" in send(bad)
        assert send(asked)["result"]["outcome"] == "unattended"
        [stored] = Requests(guard.gate.session.audit.database).pending()
    assert stored.session == "wrapped:codex:one" and stored.question.project == str(workspace)
    assert secret not in stored.question.action.text and stored.question.caller.user != caller["user"]


def test_redirected_output_is_redacted(herma, workspace):
    (workspace / ".env").write_text(f"SHOP_API_TOKEN={(secret := secrets.token_hex(16))}\n")
    (workspace / "agent").write_text(f"echo a {secret} >&2; printf 'b {secret}'")
    done = herma("wrap", *AGENT)
    assert "a [REDACTED:" in done.stderr and done.stdout.startswith("b [REDACTED:") and secret not in repr(done)
