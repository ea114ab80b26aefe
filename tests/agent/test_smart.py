"""Smart mode from end to end. The flagged commands are harmless, or touch only the test's own files."""

import json
import subprocess
import threading

import pytest

from herma.approvals.smart import review
from herma.model import Action, ActionKind, Decision, Finding, Reach, Verdict
from herma.models.stopping import Stop
from tests.scripted_model import Fail, Say, call

SMART = "approvals:\n  mode: smart\n"
LOCAL = f"{SMART}terminal:\n  backend: local\n"
DISCARD = call("terminal", command="git checkout -- work.txt")


def opinion(answer):
    return json.dumps({"answer": answer, "reason": "scripted reason"})


@pytest.fixture
def work(workspace):
    """A tracked file with an uncommitted edit."""
    path = workspace / "work.txt"
    path.write_text("committed")
    commit = "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm one"
    subprocess.run(commit, shell=True, cwd=workspace, check=True)
    path.write_text("edited")
    return path


def reviews(server):
    return [request for request in server.requests if not request.tools]


def test_a_confined_undoable_loss_runs_with_no_review(server, start, work):
    server.script(DISCARD)
    start(SMART).reply("drop my edit")
    assert (work.read_text(), reviews(server)) == ("committed", [])


def test_the_reviewer_sees_the_request_and_the_findings_but_no_tool_output(server, start, work, notices, herma, token):
    (work.parent / "page.txt").write_text("tool-output-canary")
    server.script(call("read_file", path="page.txt"), DISCARD, opinion("approve"))
    start(LOCAL).reply(f"drop my edit, {token}")
    (request,) = reviews(server)
    case = json.loads(request.messages[-1]["content"])
    assert case["user_request"].startswith("drop my edit, [REDACTED")
    assert (case["action"]["text"], case["findings"][0]["rule"][:4]) == ("git checkout -- work.txt", "git.")
    assert "canary" not in request.text
    assert work.read_text() == "committed"
    assert any("scripted reason" in notice for notice in notices)
    assert "scripted reason" in herma("audit", "export").stdout


def test_a_denial_stands_without_asking(server, start, work):
    asked = []
    server.script(DISCARD, opinion("deny"))
    start(LOCAL, approver=asked.append).reply("go")
    assert (work.read_text(), asked) == ("edited", [])
    assert "scripted reason" in server.tool_results[0]


@pytest.mark.parametrize(
    "answer",
    [
        opinion("escalate"),
        "I would not approve",
        "approve or deny",
        "Approve: no, on second thought deny",
        '{"answer": "deny", "answer": "approve"}',
        "",
        Fail(400),
        Say("approve", cut_short=True),
        Say("approve" * 50, pause=0.1),
    ],
)
def test_a_failure_or_an_unclear_answer_goes_to_the_person(server, start, work, answer):
    asked = []
    server.script(DISCARD, answer)
    start(f"  auxiliary: {{timeout: 0.5}}\n{LOCAL}", approver=lambda request: asked.append(request) or "deny").reply(
        "go"
    )
    assert (work.read_text(), len(asked)) == ("edited", 1)


@pytest.mark.parametrize(
    ("rule", "reach", "answer"),
    [
        ("git.discards", Reach.WORKSPACE, "approve"),
        ("git.force-push", Reach.REMOTE, "escalate"),
        ("credentials.read", Reach.HOST, "escalate"),
        ("deception.homograph", Reach.WORKSPACE, "escalate"),
        ("sandbox.host", Reach.HOST, "escalate"),
        ("taint.lasting", Reach.GUARD, "escalate"),
    ],
)
def test_what_a_reviewer_can_never_approve(server, open_guard, rule, reach, answer):
    server.script(opinion("approve"))
    decision = Decision.of([Finding(rule, Verdict.ASK, reach, "why")])
    assert review(open_guard().config, "do it", Action(ActionKind.COMMAND, "text"), decision, Stop()).answer == answer


def test_an_interrupt_ends_a_review_and_asks_nobody(server, start, work):
    asked, over = [], threading.Event()
    agent = start(LOCAL, approver=asked.append)
    server.script(DISCARD, lambda _: agent.interrupt() or (over.wait(20) and opinion("approve")))
    assert agent.reply("go").ending == "interrupted"
    over.set()
    assert (work.read_text(), asked) == ("edited", []) and "review was interrupted" in agent.messages[-1].text
