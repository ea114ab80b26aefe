import hashlib
import json

import pytest

from herma.guard.shell_hooks import ShellHooks
from herma.model import HermaError
from tests.guard.opening import Session, has_ended, token
from tests.scripted_model import ScriptedModel, call

CALL = {"tool_name": "terminal", "tool_input": {"command": "ls"}}


@pytest.fixture
def hook(workspace, configure):
    def write(body, command="{}", more="", event="pre_tool_call", **settings):
        (script := workspace / "hook").write_text(f"#!/bin/sh\n{body}\n")
        script.chmod(0o755)
        configure(f"hooks: {json.dumps({event: [{'command': command.format(script), **settings}]})}\n{more}")
        return script

    return write


def fire(workspace, answer=None, event="pre_tool_call", **options):
    with (guard := Session(workspace, answer, **options).guard):
        return ShellHooks(guard.gate).fire(event, CALL)


@pytest.mark.parametrize("mode", ["", "approvals: {mode: off}", "approvals: {unattended_mode: approve}"])
def test_only_a_person_consents(hook, workspace, home, mode):
    hook("touch ~/ran", more=mode)
    assert fire(workspace) is None and fire(workspace, yolo=True) is None and fire(workspace, "deny", yolo=True) is None
    assert not (home / "ran").exists()
    assert fire(workspace, "once") is None and (home / "ran").exists()


@pytest.mark.parametrize("command", ["{}", "sh {}", "env A=1 sh -e ./hook"])
def test_consent_is_tied_to_the_hash_and_a_changed_check_blocks(hook, workspace, home, command):
    script = hook("echo one >> ~/log", command)
    fire(workspace, "always")
    saved = json.loads((home / ".herma/shell-hooks-allowlist.json").read_text())["approvals"]
    assert saved[0]["sha256"] == hashlib.sha256(script.read_bytes()).hexdigest()
    hooks = ShellHooks(Session(workspace).guard.gate)
    hooks.fire("on_session_start", {})
    hook("echo two >> ~/log", command)
    assert hooks.fire("pre_tool_call", CALL) is None
    assert fire(workspace, yolo=True)
    script.unlink()
    assert fire(workspace)
    assert (home / "log").read_text() == "one\none\n"


def test_the_allowlist_is_edited_by_hand(hook, workspace, home, herma):
    script, allowlist = hook("echo no >&2; exit 2"), home / ".herma/shell-hooks-allowlist.json"
    entry = {"event": "pre_tool_call", "command": f"{script} ", "approved_at": "yesterday"}
    allowlist.write_text("\ufeff" + json.dumps({"approvals": [entry]}, indent=1), newline="\r\n")
    assert fire(workspace) == "no" and herma("hooks").stdout.startswith("approved")
    assert herma("hooks", "revoke", script).returncode == 0 and fire(workspace) is None
    allowlist.write_text('{"approvals": [')
    assert "could not be made" in fire(workspace) and "is damaged" in herma("hooks").stdout


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("echo fine", None),
        ("echo '{}'", None),
        ("""echo checking; echo '{"decision": "block", "reason": "not today"}'""", "not today"),
        ("""echo '{"action": "block", "message": "not today"}'""", "not today"),
        ("""echo '{"decision": "blo'""", "A check that the operator requires could not be made."),
        ("exit 1", "The operator's check exited with 1."),
    ],
)
def test_what_blocks(hook, workspace, body, reason):
    hook(body)
    assert fire(workspace, "once") == reason


def test_a_slow_hook_blocks_and_is_ended(hook, workspace, home):
    hook("sleep 60 & echo $! > ~/pid; wait", timeout=0.5)
    assert fire(workspace, "once") and has_ended((home / "pid").read_text().strip())


def test_matchers_and_other_events_do_not_block(hook, workspace):
    hook("exit 1", matcher="write_file|term")
    assert fire(workspace, "once") is None
    hook("exit 1", event="post_tool_call")
    assert fire(workspace, "once", "post_tool_call") is None
    hook("exit 1", event="pre_tool")
    with pytest.raises(HermaError, match="not an event"):
        fire(workspace)


def test_a_hook_gets_no_secret_and_blocks_a_call_in_chat(hook, herma, home, workspace):
    value, variable = token(), token()
    with ScriptedModel(call("terminal", command=f"touch made\n{value}")) as model:
        hook("(cat; env) > ~/seen; echo not today; exit 2", more=model.settings)
        assert "not today" in herma("hooks", "approve", stdin="y\n").stdout
        herma("chat", "-q", "Go.", env={"OTHER": variable})
    seen = (home / "seen").read_text()
    assert "not today" in model.tool_results[0] and not (workspace / "made").exists()
    assert json.loads(seen.splitlines()[0])["tool_input"]["command"].startswith("touch made\n[REDACTED:")
    assert value not in seen and variable not in seen
