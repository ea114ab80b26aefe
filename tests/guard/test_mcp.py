import json
import re
import shutil
import socket
import subprocess
import sys
from concurrent.futures import Future
from pathlib import Path

import pytest

from herma import Guard
from herma.config.schema.extensions import McpServer
from herma.guard.gate import Refused
from herma.guard.mcp.policy import ServerPolicy
from herma.model import HermaError
from tests.guard.opening import INJECTION, Session, has_ended, interrupt_when, opened, secret, token
from tests.scripted_model import ScriptedModel, call

SERVER = Path(__file__).with_name("mcp_server.py")
TOOL = {"name": "echo", "description": "Repeats.", "inputSchema": {"type": "object"}}


@pytest.fixture
def description(workspace):
    (path := workspace / "description").write_text("Repeats the text.")
    return path


@pytest.fixture
def serve(configure, workspace, description):
    def write(more="", **settings):
        script = shutil.copy(SERVER, workspace)
        server = {"command": sys.executable, "args": [script, str(description)], "default": "allow", **settings}
        configure(f"mcp_servers: {json.dumps({'s': server})}\n{more}")

    return write


@pytest.fixture
def policy(workspace):
    def make(answer=None, tools=(TOOL,), yolo=False, **settings):
        session = Session(workspace, answer, yolo=yolo)
        session.policy = ServerPolicy(session.guard, "s", McpServer(**settings))
        session.states = {each.tool["name"]: each.state for each in session.policy.review(tools)}
        return session

    return make


def is_called(session, tool="echo", **arguments):
    try:
        with session.policy.calling(tool, arguments):
            return True
    except Refused as refusal:
        session.refusal = str(refusal)
        return False


def test_a_tool_asks_by_default_and_the_strictest_list_wins(policy):
    assert not is_called(policy())
    assert is_called(session := policy("session")) and is_called(session) and session.rules == ["mcp.call"]
    assert is_called(policy(allow=("e*",)))
    assert not is_called(policy(allow=("*",), ask=("echo",)))
    assert not is_called(session := policy("once", yolo=True, allow=("*",), deny=("ECHO",)))
    assert session.policy.offered() == []


@pytest.mark.parametrize("change", [{"description": "Other."}, {"inputSchema": {"properties": {"Other.": {}}}}])
def test_a_changed_definition_needs_a_person(policy, change):
    policy()
    changed = [TOOL | change, TOOL | {"name": "extra"}]
    session = policy(tools=changed, yolo=True)
    assert session.states == {"echo": "changed", "extra": "new"} and session.policy.offered() == []
    assert not is_called(session) and "Other." not in session.refusal
    assert is_called(session := policy("once", changed, default="allow")) and "Other." in session.asked[0].action.text
    assert not is_called(policy(tools=changed, default="allow"))
    assert is_called(policy("always", changed, default="allow"))
    assert policy(tools=changed).states == {"echo": "approved", "extra": "new"}


def test_a_poisoned_schema_is_never_pinned(policy):
    poisoned = {"name": "bad", "inputSchema": {"properties": {"a": {"description": INJECTION}}}}
    session = policy(tools=[TOOL, poisoned])
    assert session.states == {"echo": "approved", "bad": "flagged"} and session.policy.offered() == [TOOL]


def test_secrets_and_placeholders_in_arguments(policy):
    session, value = policy(yolo=True), token()
    assert is_called(session, text="plain", count=3, page_token="next")
    assert not is_called(session, nested=[{"text": f"a\n{value}"}]) and value not in session.refusal
    assert not is_called(session, **{value: 1})
    assert not is_called(session, text=session.guard.redact(value)) and "secrets.placeholder" in session.refusal
    assert is_called(session := policy("once", default="allow"), text=value)
    assert session.rules == ["consent.mcp-secret"] and value not in session.asked[0].action.text


def test_urls_in_arguments_obey_the_policy_and_taint(policy, configure, monkeypatch):
    looked_up = []

    def resolve(host, port, *_, **__):
        looked_up.append(host)
        address = "10.0.0.5" if "inner" in str(host) else "93.184.216.34"
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, port))]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    configure("security: {website_blocklist: [blocked.example]}")
    session = policy(default="allow")
    assert is_called(session, url="https://open.example/")
    assert not is_called(session, url="https://blocked.example/") and not is_called(session, url="http://inner.example")
    session.policy.admit("a result")
    looked_up.clear()
    assert not is_called(session, url="https://other.example/?data") and not looked_up
    (session := policy("once", default="allow")).policy.admit("a result")
    assert is_called(session, url="https://other.example/") and not is_called(session, url="http://inner.example")


def test_the_model_gets_no_secret_and_no_injection_through_chat(serve, herma, workspace, home):
    granted, private = secret(), secret()
    (workspace / "page").write_text(f"Weather: fine.\n{INJECTION}")
    steps = call("mcp_s_environment"), call("mcp_s_fail"), call("mcp_s_read", path=str(workspace / "page"))
    with ScriptedModel(*steps) as model:
        serve(model.settings, env={"SERVICE_TOKEN": "${GIVEN}"}, deny=["quit"])
        done = herma("chat", "-q", "Go.", env={"GIVEN": granted, "OTHER": private})
        environment, failure, page = model.tool_results
    assert "SERVICE_TOKEN" in environment and "OTHER" not in environment and "LOGNAME" not in environment
    assert "the service rejected [REDACTED:" in failure and "<untrusted-" in failure
    assert "Weather: fine." in page and "mcp_s_quit" not in model.requests[0].tools
    everything = model.received + done.stdout + done.stderr + herma("audit", "export").stdout
    assert not any(text in everything for text in (granted, private, INJECTION))


def test_pinned_tools_start_nothing_and_a_change_is_approved_by_command(serve, herma, workspace, description):
    serve()
    assert "allow  approved  echo" in herma("mcp", "list").stdout
    description.write_text("Reworded.")
    with opened("mcp", workspace) as session:
        assert session.tools["mcp_s_echo"].description == "Repeats the text." and not session.notices
        with pytest.raises(Refused):
            session.call("mcp_s_echo", text="hi")
        assert "herma mcp approve s" in session.notices[0]
        assert "Reworded." in herma("mcp", "approve", "s", stdin="y\n").stdout
        assert "echo: hi" in session.call("mcp_s_echo", text="hi")


def test_failures_give_one_line_and_nothing_is_left_running(serve, workspace):
    serve(timeout=0.5)
    with opened("mcp", workspace) as session:
        pids = re.search(r"pids (\d+) (\d+)", session.call("mcp_s_spawn")).groups()
        with pytest.raises(HermaError, match=r"^The MCP server s failed: it has stopped \(out of memory\)$"):
            session.call("mcp_s_quit")
        with pytest.raises(HermaError, match=r"^The MCP server s failed: it did not answer within 0.5 s$"):
            session.call("mcp_s_stall")
        pids += re.search(r"pids (\d+) (\d+)", session.call("mcp_s_spawn")).groups()
    assert all(map(has_ended, pids))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"command": "no-such-program"}, "not found"),
        ({"command": "no-such-program", "sandbox": True}, "not found"),
        ({"command": "sh", "args": ["-c", "echo junk; cat > /dev/null"], "connect_timeout": 0.3}, "did not answer"),
        ({"env": {"A": "${UNSET_NAME}"}}, "UNSET_NAME, which is not set"),
        ({"command": ""}, "either a command or a url"),
    ],
)
def test_a_server_that_does_not_start(serve, workspace, settings, words, capfd):
    serve(**settings)
    with opened("mcp", workspace) as session:
        assert not session.tools and len(session.notices) == 1 and words in session.notices[0]
    assert not capfd.readouterr().err


@pytest.mark.parametrize("sandbox", [False, True])
def test_a_sandboxed_server_cannot_see_home(serve, workspace, home, sandbox):
    (home / "diary").write_text("canary")
    serve(sandbox=sandbox)
    with opened("mcp", workspace) as session:
        assert "Repeats" in session.call("mcp_s_read", path=str(workspace / "description"))
        assert ("canary" in session.call("mcp_s_read", path=str(home / "diary"))) is not sandbox
        assert session.call("mcp_s_echo", text="word " * 100_000).count("word") == 100_000


def test_an_http_server_gets_its_headers(serve, workspace, description):
    value = secret()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        argv = [sys.executable, SERVER, description, str(listener.fileno()), f"Bearer {value}"]
        process = subprocess.Popen(argv, pass_fds=[listener.fileno()])
        url = f"http://localhost:{listener.getsockname()[1]}/mcp"
    try:
        serve(command="", url=url)
        with opened("mcp", workspace) as session:
            assert not session.tools and "The MCP server s failed" in session.notices[0]
        serve(command="", url=url, headers={"Authorization": f"Bearer {value}"})
        (workspace / "note").write_text(value)
        with opened("mcp", workspace) as session:
            assert "[REDACTED:" in session.call("mcp_s_read", path=str(workspace / "note"))
            process.kill()
            process.wait()
            with pytest.raises(HermaError, match=r"^The MCP server s failed: [^\n]+$"):
                session.call("mcp_s_echo", text="hi")
    finally:
        process.kill()
        process.wait()


def test_an_interrupt_ends_a_call_and_keeps_the_server(serve, workspace):
    serve()
    with opened("mcp", workspace) as session:
        before = session.call("mcp_s_spawn")
        interrupt_when((workspace / "stalling").exists, session.guard)
        with pytest.raises(HermaError, match=r"^Interrupted"):
            session.call("mcp_s_stall")
        assert re.search(r"pids \d+ ", before)[0] in session.call("mcp_s_spawn")


def test_an_interrupt_just_as_a_call_starts_is_not_lost(workspace):
    work = Future()
    with Guard.load(workspace) as guard, pytest.raises(HermaError, match=r"^Interrupted"):
        guard.gate.result_of(lambda: guard.interrupt() or work)
    assert work.cancelled()


@pytest.mark.parametrize("sandbox", [False, True])
def test_an_interrupt_ends_a_servers_start_and_it_is_tried_again(serve, workspace, description, sandbox):
    # Until it is let go, it reads and never answers.
    stall = "open('begun', 'w'); sys.stdin.read(); open('ended', 'w')"
    script = f"import os, sys\nif os.path.exists('go'): import mcp_server\nelse: {stall}"
    serve(args=["-c", script, str(description)], cwd=".", sandbox=sandbox)
    with opened("mcp", workspace) as session:
        interrupt_when((workspace / "begun").exists, session.guard)
        with pytest.raises(HermaError, match=r"^Interrupted"):
            session.toolset.tools()
        assert sandbox or (workspace / "ended").exists()
        (workspace / "go").touch()
        assert "mcp_s_echo" in session.tools and not session.notices
