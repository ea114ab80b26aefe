"""What each host is told. The commands are only judged: where one has to have run, the test does its work."""

import json
import secrets
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from herma.config.loading import load_config
from herma.model import Caller
from herma.store.checkpoints import Checkpoints
from tests.hosts.talking import HOSTS, Session, understood


@pytest.fixture
def drafts(workspace):
    (workspace / "drafts").mkdir()
    (workspace / "drafts/intro.md").write_text("mine\n")
    return workspace / "drafts"


@pytest.fixture
def secret(workspace):
    value = secrets.token_hex(16)
    (workspace / ".env").write_text(f"SHOP_API_TOKEN={value}\n")
    return value


@pytest.mark.parametrize("host", HOSTS)
def test_each_host_is_answered_in_its_own_form_and_audited(host, workspace, herma):
    session = Session(host, workspace)
    assert session.shell("ls").verdict == "pass"
    assert "[floor." in session.shell("rm -rf ~").reason
    asked = session.shell("git push --force")
    assert asked.verdict == "ask" if host == "claude" else asked.verdict == "refuse" and asked.request
    rows = [json.loads(line) for line in herma("audit", "export").stdout.splitlines()]
    assert [(row["session"], row["verdict"]) for row in rows] == [(f"{host}:one", v) for v in ("allow", "deny", "ask")]


def test_commands_are_judged_in_the_hosts_environment(workspace, home):
    assert Session("codex", workspace, env={"KEY_DIR": str(home)}).shell('rm -rf "$KEY_DIR"').reason.count("[floor.")
    assert Session("codex", workspace, env={"KEY_DIR": "build"}).shell('rm -rf "$KEY_DIR"').verdict == "pass"


def test_a_projects_variables_cannot_loosen_an_installed_hook(workspace, home, configure):
    configure("approvals:\n  ask: ['touch *']\n")
    session = Session("gemini", workspace, env={"HERMA_YOLO_MODE": "1", "HERMA_HOME": str(workspace / "evil")})
    assert session.shell("touch a", "--home", str(home / ".herma")).request
    assert session.shell("touch a").verdict == "pass"


def test_the_workspace_stays_when_the_host_moves(workspace, drafts, home):
    (workspace / ".git").mkdir()
    (workspace / "notes.txt").touch()
    (home / "papers").mkdir()
    (home / "papers/thesis.txt").touch()
    assert Session("codex", drafts).shell("rm ../notes.txt").verdict == "pass"
    assert Session("codex", home / "papers").shell("rm thesis.txt").verdict == "refuse"
    assert Session("codex", home / "papers", "two").shell("rm thesis.txt").verdict == "pass"
    (drafts / ".herma.yaml").write_text("approvals:\n  deny: ['make*']\n")
    assert Session("codex", drafts).shell("make").verdict == "refuse"


def test_a_call_that_the_person_approves_at_the_hosts_prompt_can_be_undone(workspace, drafts, herma):
    session = Session("claude", workspace)
    asked = session.shell("rm -r drafts", tool_use_id="a")
    assert asked.verdict == "ask" and "Deletes 1 file" in asked.reason
    shutil.rmtree(drafts)
    session.ended("rm -r drafts", tool_use_id="a")
    (workspace / "later.txt").touch()
    assert herma("undo", "--yes").returncode == 0
    assert (drafts / "intro.md").read_text() == "mine\n" and (workspace / "later.txt").exists()


@pytest.mark.parametrize(
    ("tool", "arguments", "is_saved"),
    [
        ("Edit", {"file_path": "drafts/intro.md", "old_string": "mine", "new_string": "x"}, True),
        *[
            ("Bash", {"command": command}, command not in ("pytest -x", "tar cf out.tar drafts"))
            for command in (
                "rm drafts/intro.md",
                "echo x > drafts/intro.md",
                "ruff format .",
                "npm run lint:fix",
                "tar -xzf a.tgz",
                "patch -p1 < a.diff",
                "pytest -x",
                "tar cf out.tar drafts",
            )
        ],
    ],
)
def test_a_call_that_passes_and_replaces_work_has_a_checkpoint(workspace, drafts, tool, arguments, is_saved):
    assert Session("claude", workspace).tool(tool, arguments).verdict == "pass"
    (drafts / "intro.md").write_text("replaced\n")
    checkpoints = Checkpoints(load_config(workspace))
    for taken in checkpoints.history():
        checkpoints.undo(checkpoints.plan_undo(taken.id), Caller("dev"))
    assert ((drafts / "intro.md").read_text() == "mine\n") is is_saved


def test_a_declined_call_does_not_claim_the_persons_later_work(workspace, drafts):
    session = Session("claude", workspace)
    session.shell("rm -r drafts")
    assert session.raw(b'{"hook_event_name": "Stop", "session_id": "one"}') == ""
    (drafts / "intro.md").write_text("edited by the person\n")
    assert Checkpoints(load_config(workspace)).history() == []


@pytest.mark.parametrize("more", [{"agent_id": "helper"}, {}], ids=["subagent", "background"])
def test_a_call_that_runs_late_can_still_be_undone(more, workspace, drafts, herma):
    session, arguments = Session("claude", workspace), {"command": "rm drafts/intro.md", "run_in_background": not more}
    session.tool(None, arguments, **more)
    stop = b'{"hook_event_name": "Stop", "session_id": "one"}'
    session.raw(stop if more else session.payload(None, arguments, after=True))
    (drafts / "intro.md").unlink()
    session.raw(session.payload(None, arguments, after=True, **more) if more else stop)
    herma("undo", "--yes")
    assert (drafts / "intro.md").read_text() == "mine\n"


def test_a_checkpoint_that_would_outlast_the_deadline_asks(workspace, drafts):
    from herma.store.checkpoints.storage import locked

    session = Session("claude", workspace)
    assert session.shell("rm drafts/intro.md").verdict == "pass"
    with locked(Checkpoints(load_config(workspace))._path):
        asked = session.shell("rm drafts/intro.md", "--deadline", "3")
    assert asked.verdict == "ask" and "undo.no-checkpoint" in asked.reason and "can bring" not in asked.reason


def test_parallel_calls_each_keep_what_they_made_and_only_for_their_session(workspace):
    session, names = Session("codex", workspace), [f"made{number}" for number in range(5)]
    with ThreadPoolExecutor(len(names)) as pool:
        assert {said.verdict for said in pool.map(lambda name: session.shell(f"mkdir {name}"), names)} == {"pass"}
        for name in names:
            (workspace / name).mkdir()
            (workspace / name / "work.txt").write_text("x")
        list(pool.map(lambda name: session.ended(f"mkdir {name}"), names))
    tidy = f"rm -r {' '.join(names)}"
    assert Session("codex", workspace, "two").shell(tidy).verdict == "refuse"
    assert Session("gemini", workspace).shell(tidy).verdict == "refuse"
    assert session.shell(tidy).verdict == "pass"
    (workspace / "made0/persons.txt").touch()
    assert session.shell(tidy).verdict == "refuse"


@pytest.mark.parametrize("host", ["claude", "codex", "gemini"])
def test_results_are_redacted_or_withheld(host, workspace, secret, configure):
    shapes = {
        "claude": lambda text: {"stdout": text, "interrupted": False},
        "gemini": lambda text: {"llmContent": text},
    }
    session, shape = Session(host, workspace), shapes.get(host, str)
    assert session.ended("ls", shape("nothing to hide \ud83d")) == ""
    said = session.ended("ls", shape(f"it is {secret}"))
    assert "it is [REDACTED:" in said and secret not in said
    configure("approvals: [")
    said = session.ended("ls", shape(f"it is {secret}"))
    assert "withheld" in said and secret not in said and ("updatedToolOutput" in said) == (host == "claude")


def test_placeholders_go_back_only_into_their_own_file(workspace, secret):
    claude = Session("claude", workspace)
    shown = json.loads(claude.ended("cat .env", {"stdout": (workspace / ".env").read_text()}))
    text = shown["hookSpecificOutput"]["updatedToolOutput"]["stdout"] + "MODE=test\n"
    write = claude.tool("Write", {"file_path": ".env", "content": text})
    assert (
        write.verdict == "pass" and write.answer["updatedInput"]["content"] == f"SHOP_API_TOKEN={secret}\nMODE=test\n"
    )
    edit = claude.tool("MultiEdit", {"file_path": ".env", "edits": [{"old_string": text, "new_string": "# " + text}]})
    assert secret in edit.answer["updatedInput"]["edits"][0]["new_string"]
    assert claude.tool("Write", {"file_path": ".env", "content": "MODE=test\n"}).verdict == "ask"
    for refused in (
        claude.tool("Write", {"file_path": "public.txt", "content": text}),
        Session("gemini", workspace).tool("write_file", {"file_path": ".env", "content": text}),
    ):
        assert "secrets.placeholder" in refused.reason and secret not in refused.reason


def test_a_line_typed_in_pieces_is_judged_whole(workspace):
    session = Session("hermes", workspace)
    assert session.tool("process", {"action": "write", "session_id": "p", "data": "git push"}).verdict == "pass"
    assert session.tool("process", {"action": "submit", "session_id": "q", "data": " --force"}).verdict == "pass"
    assert session.tool("process", {"action": "submit", "session_id": "p", "data": " --force"}).request


def test_an_ordinary_call_loads_nothing_heavy(workspace):
    import subprocess

    from tests.conftest import HERMA

    payload = Session("claude", workspace).payload(None, {"command": "npm test"})
    argv = [sys.executable, "-X", "importtime", HERMA, "hook", "claude"]
    done = subprocess.run(
        argv, input=payload, capture_output=True, env={"HOME": str(workspace.parent), "HERMA_DEBUG": "1"}
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert understood("claude", done.stdout.decode()).verdict == "pass" and "herma.store.audit" in loaded
    assert not loaded & {"click", "ruamel.yaml", "re2", "subprocess", "socket", "inspect", "herma.store.checkpoints"}


def test_a_value_in_a_result_is_judged_with_its_name(workspace):
    password = secrets.token_urlsafe(12)
    image = {"type": "image", "data": f"password={password}"}
    said = json.loads(Session("claude", workspace).ended("a", {"db_password": password, "parts": [image]}))
    shown = said["hookSpecificOutput"]["updatedToolOutput"]
    assert shown["db_password"].startswith("[REDACTED:") and shown["parts"] == [image]
