import json
import os
import re
import secrets
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pexpect
import pytest

from herma.config.loading import load_config
from herma.store.checkpoints import Checkpoints

HERMA = os.path.join(os.path.dirname(sys.executable), "herma")


@pytest.fixture
def agent(workspace):
    @contextmanager
    def command(label="command"):
        store = Checkpoints(load_config(workspace))
        checkpoint = store.begin(label, "session")
        yield checkpoint
        store.finish(checkpoint)

    return command


def test_undo_twice_redoes_and_the_printed_id_goes_further_back(workspace, home, herma, agent):
    file = workspace / "sub" / "a"
    file.parent.mkdir()
    file.write_text("0")
    for text in "12":
        with agent(f"write {text}"):
            file.write_text(text)
    for expected in "121":
        result = herma("undo", "--yes", cwd=file.parent)
        assert (result.returncode, file.read_text()) == (0, expected), result.stderr
    assert "revert  sub/a" in result.stdout
    further = re.search(r"further back: +herma undo (\w+)", result.stdout)[1]
    assert herma("undo", "--yes", further).returncode == 0 and file.read_text() == "0"
    with closing(sqlite3.connect(home / ".herma" / "state.db")) as db:
        assert db.execute("SELECT count(*) FROM audit WHERE kind = 'undo' AND outcome = 'finished'").fetchone() == (4,)


def test_with_no_terminal_nothing_changes_without_yes_and_edits_are_kept(workspace, herma, agent):
    with agent() as checkpoint:
        (workspace / "a").write_text("agent")
        (workspace / "b").write_text("agent")
    (workspace / "b").write_text("mine")
    result = herma("undo", stdin="y\n")
    assert result.returncode == 3 and "--yes" in result.stderr
    assert "remove  a" in herma("undo", "--dry-run", "--yes").stdout and (workspace / "a").exists()
    assert f"herma undo --overwrite {checkpoint.id}" in herma("undo", "--yes").stdout
    assert os.listdir(workspace) == ["b"]
    herma("undo", "--yes", "--overwrite", checkpoint.id[:6])
    assert os.listdir(workspace) == []


def test_a_terminal_is_asked_first_and_then_for_each_edited_path(workspace, agent):
    with agent():
        for name in "abc":
            (workspace / name).write_text("agent")
    for name in "ab":
        (workspace / name).write_text("mine")
    dialogues = {"abc": [("Go ahead", "n")], "a": [("Go ahead", "y"), ("a: .*same", "n"), ("b: .*same", "y")]}
    for remaining, dialogue in dialogues.items():
        child = pexpect.spawn(HERMA, ["undo"], cwd=str(workspace))
        for question, answer in dialogue:
            child.expect(question)
            child.sendline(answer)
        child.expect(pexpect.EOF)
        child.close()
        assert sorted(os.listdir(workspace)) == list(remaining)


def test_output_is_redacted_and_cannot_drive_a_terminal(workspace, herma, agent):
    token = "ghp_" + secrets.token_hex(18)
    (workspace / "a").write_text("same\nold\n")
    with agent(f"echo \x1b[2J {token}\nfake"):
        (workspace / "a").write_text(f"same\nnew\x1b[2J\rx {token}")
        (workspace / os.fsdecode(b"odd\xff\nfake\x1b")).write_bytes(b"\0binary")
    outputs = [herma(*args).stdout for args in (["diff"], ["checkpoints"], ["undo", "--dry-run"])]
    for output in outputs:
        assert "<U+001B>" in output and "\x1b" not in output and token not in output and "\nfake" not in output
    assert "--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n same\n-old\n+new<U+001B>[2J<U+000D>x " in outputs[0]
    assert "Binary" in outputs[0] and token not in herma("checkpoints", "--json").stdout


def test_checkpoints_are_listed_and_deleted(workspace, home, herma, agent):
    assert "no checkpoints" in herma("checkpoints").stdout and "no checkpoints" in herma("undo", "--yes").stderr
    for name in "ab":
        with agent(name) as checkpoint:
            (workspace / name).write_text(name)
    assert "No checkpoint starts with" in herma("undo", "--yes", "zz").stderr
    assert herma("checkpoints", "delete", checkpoint.id, "--yes").returncode == 0
    assert herma("checkpoints", "prune").returncode == 0
    assert [json.loads(line)["label"] for line in herma("checkpoints", "--json").stdout.splitlines()] == ["a"]
    next(home.glob(".herma/checkpoints/*/store.db")).write_bytes(b"damaged" * 1000)
    assert "clear" in herma("undo", "--yes").stderr
    assert herma("checkpoints", "clear", "--yes").returncode == 0
    assert not list(home.glob(".herma/checkpoints/*"))


def test_a_killed_undo_is_completed_by_the_next(workspace, herma, agent):
    folder, names = workspace / "d", [f"{n:04}" for n in range(2000)]
    folder.mkdir()
    for name in names:
        (folder / name).write_text(name)
    with agent():
        shutil.rmtree(folder)
    with subprocess.Popen([HERMA, "undo", "--yes"], cwd=workspace, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not (folder / names[5]).exists():
            pass
        process.kill()
    assert "Completing" in herma("undo", "--yes").stdout
    assert {file.name: file.read_text() for file in folder.iterdir()} == dict(zip(names, names, strict=True))


def test_an_undo_does_not_pass_over_a_later_change_made_from_a_subfolder(workspace, herma):
    for name in ("sub", "../other"):
        (workspace / name).mkdir()
    herma("run", "touch first")
    herma("run", "touch second", cwd=workspace / "sub")
    stopped = herma("undo", "--yes")
    assert stopped.returncode == 3 and str(workspace / "sub") in stopped.stderr
    assert (workspace / "first").exists()
    herma("run", "touch third")
    herma("run", "touch elsewhere", cwd=workspace / "../other")
    assert herma("undo", "--yes").returncode == 0
    assert not (workspace / "third").exists() and (workspace / "sub/second").exists()
