import io
import os

import pexpect
import pytest

from tests.conftest import HERMA
from tests.scripted_model import Fail, Say, ScriptedModel, call

ASKS = "approvals:\n  ask: ['touch *']\n"


@pytest.fixture
def server(configure):
    with ScriptedModel() as server:
        configure(server.settings)
        yield server


def test_a_query_prints_the_reply_and_nothing_else(server, herma):
    server.script(
        Say("Let me look.", (("terminal", {"command": "echo hello"}),)), Say("It says hello.", streamed=False)
    )
    done = herma("chat", "-q", "look", env={"OPENAI_API_KEY": "from-the-environment"})
    assert (done.returncode, done.stdout) == (0, "It says hello.\n")
    assert "echo hello" in done.stderr
    assert server.requests[0].key == "from-the-environment"
    assert {"terminal", "execute_code", "read_file", "web_extract", "memory", "skills"} <= set(server.requests[0].tools)


@pytest.mark.parametrize(
    ("flags", "more", "runs"), [((), "", False), (("--yolo",), "", True), ((), "  single_query_mode: approve\n", True)]
)
def test_a_query_has_nobody_to_ask(server, herma, configure, workspace, flags, more, runs):
    configure(server.settings + ASKS + more)
    server.script(call("terminal", command="touch made"))
    herma("chat", *flags, "-q", "/yolo")
    assert (workspace / "made").exists() == runs
    assert "single_query_mode" not in server.received


def test_piped_text_is_one_query_and_a_failure_has_its_own_exit_code(server, herma):
    server.script(Fail(404, "no such \x1b]0;x\x07model"))
    done = herma(stdin="/yolo\nhello")
    assert server.requests[0].messages[-1]["content"] == "/yolo\nhello"
    assert (done.returncode, done.stdout) == (3, "")
    assert "404: no such model" in done.stderr


def test_piped_text_joins_a_query_only_when_asked_to(server, herma):
    assert "-q -" in herma("chat", "-q", "sum up", stdin="the data").stderr
    server.script("漢")
    done = herma("chat", "-q", "sum up", "-q", "-", stdin="the data", env={"PYTHONIOENCODING": "latin-1"})
    assert [request.messages[-1]["content"] for request in server.requests] == ["sum up", "sum up\n\nthe data"]
    assert (done.stdout, done.stderr) == ("\\u6f22\n", "")


def test_with_no_model_it_points_to_setup(herma):
    done = herma("chat", "-q", "hello")
    assert done.returncode == 3
    assert "herma setup" in done.stderr


def test_at_a_terminal(server, configure, workspace):
    configure(server.settings + ASKS)
    (workspace / "escapes").write_text("seen\x1b]52;c;Zm9v\x07\x1b[?1049h\u202e\n")
    environment = {**os.environ, "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    child = pexpect.spawn(HERMA, cwd=str(workspace), env=environment, encoding="utf-8", timeout=60)
    child.logfile_read = screen = io.StringIO()
    child.delaybeforesend = None

    def type_(line, *steps):
        server.script(*steps)
        child.expect_exact("\x1b[?2004h")  # The line editor has the keyboard.
        child.send(f"{line}\r")

    try:
        type_("show", call("terminal", command="cat escapes"), "Shown\x1b]0;title\x07.")
        child.expect("Shown.")
        type_("make", call("terminal", command="touch approved"), "Made.")
        child.expect(r"\[D\]eny")
        child.sendline("o")
        child.expect("Made.")
        type_("again", call("terminal", command="touch withdrawn"))
        child.expect(r"\[D\]eny")
        child.sendintr()
        child.expect("Interrupted")
        type_("wait", call("terminal", command="echo so far $((6 * 7)); sleep 600"))
        child.expect("running… so far 42")
        child.sendintr()
        child.expect("Interrupted")
        type_("slowly", call("terminal", command="until [ -e go ]; do sleep 0.05; done; rm go"), "Went.", "Read.")
        child.expect("running")
        child.send("\x1b[200~/yolo\rpasted\x1b[201~\r")
        (workspace / "go").touch()
        child.expect("Went.")
        assert "pasted" not in child.before
        child.expect("Read.")
        assert server.requests[-1].messages[-1]["content"] == "/yolo\npasted"
        type_("/yolo")
        child.expect("\x1b\\[31m.*YOLO: nothing will ask")
        type_("unasked", call("terminal", command="touch undone"), "Made.")
        child.expect("Made.")
        type_("/undo")
        child.expect("Put back: undone")
        type_("/exit")
        child.expect("herma chat -r ")
        child.expect(pexpect.EOF)
    finally:
        child.close(force=True)
    assert child.exitstatus == 0
    assert sorted(path.name for path in workspace.iterdir()) == ["approved", "escapes"]
    assert "seen<U+202E>" in screen.getvalue()
    assert not any(escape in screen.getvalue() for escape in ("\x1b]", "?1049h", "\u202e"))


def test_a_guardrail_that_does_not_compile_stops_the_chat_and_shows_in_the_doctor(server, herma, configure):
    configure(server.settings + "security: {guardrails: {input: ['(open']}}")
    assert "entry 1 is not a valid pattern" in herma("chat", "-q", "hello").stderr and not server.requests
    assert "entry 1 is not a valid pattern" in herma("doctor", "--json").stdout
