"""Verdicts that depend on what is on the disk, and what is read of a repository without git."""

import os
import subprocess

import pytest

from herma.config.loading import load_config
from herma.guard.facts import DiskFacts
from herma.guard.ledger import Ledger
from herma.guard.repository import Repository
from herma.policy import tree
from herma.policy.decide import decide_command
from herma.policy.facts import Kind
from herma.policy.settings import Policy
from tests import sample_project

FILES = {"dist/a.js": "", "pkg/build/b.js": "", "buildings/c": "", "out": "", "é/target/d": ""}
TRACKED = ["dist", "pkg/build", "out", "src/app.py", "é/target", "pkg"]
UNTRACKED = ["build", "target", "node_modules", "src/__pycache__", "dis", "a.js", "notes"]


def git(project, *args):
    identity = ["-c", "user.name=Example", "-c", "user.email=dev@example.com"]
    subprocess.run(["git", *identity, *args], cwd=project, check=True, capture_output=True)


@pytest.fixture
def own_project(home):
    project = sample_project.make(home)
    sample_project.write_files(project, FILES)
    git(project, "add", "-f", *FILES)
    git(project, "commit", "-m", "More")
    return project


def test_every_layout_gives_the_same_answers(own_project):
    for change in (
        ["status"],
        ["pack-refs", "--all"],
        ["checkout", "--detach"],
        ["update-index", "--split-index"],
        ["update-index", "--no-split-index", "--index-version=4"],
        ["init", f"--separate-git-dir={own_project.parent}/apart"],
    ):
        git(own_project, *change)
        repository = Repository(str(own_project), os.environ, str(own_project))
        # The second time round, the answers come from git's own listing.
        for _ in range(2):
            assert [name for name in TRACKED + UNTRACKED if repository.tracks(f"{own_project}/{name}")] == TRACKED
        if "--split-index" not in change:
            assert list(repository.changed()) == [f"{own_project}/src/app.py"], change


def test_deleting_build_output_starts_no_process_and_a_reset_starts_one(judge, monkeypatch):
    started, start = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda argv, **options: started.append(argv) or start(argv, **options))
    assert judge("rm -rf node_modules build").verdict == "allow"
    assert not started
    assert judge("git reset --hard").verdict == "ask"
    assert len(started) == 1


def test_a_sweep_does_not_walk_what_can_be_rebuilt(judge_with, monkeypatch):
    judge = judge_with({f"node_modules/p{at}/old.bak": "" for at in range(300)})
    monkeypatch.setattr(tree, "MAX_ENTRIES", 300)
    assert judge("find . -name '*.bak' -delete").verdict == "allow"
    assert judge("find . -name '*.md' -delete").findings[0].rule == "files.delete"


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("chown -R sam /home/sam", "deny"),
        ("mkdir -p /home/sam && chown -R sam:sam /home/sam", "deny"),
        ("useradd kim && chown -R kim /home/sam", "deny"),
        ("useradd sam && chown -R sam: /home/sam", "ask"),
        ("chown sam /home/sam", "ask"),
    ],
)
def test_a_home_that_exists_is_not_given_away(project, text, verdict):
    class WithSam(DiskFacts):
        def kind(self, path):
            return Kind.FOLDER if path == "/home/sam" else super().kind(path)

    config = load_config(project, environ={"HOME": str(project.parent)})
    policy = Policy(config.workspace, config.user_home, config.home)
    assert decide_command(text, config.workspace, {}, policy, WithSam(config, Ledger())).decision.verdict == verdict


def test_a_script_that_is_cut_off_asks(judge_with):
    judge = judge_with({"long.sh": "#" + "é" * 1_100_000 + "\nrm -r notes", "short.sh": "#" + "é" * 900_000 + "\nls"})
    assert [judge(f"sh {name}.sh").verdict for name in ("long", "short")] == ["ask", "allow"]


def test_what_a_script_on_disk_writes_and_runs_is_read_as_leniently(judge_with):
    judge = judge_with({"setup.sh": "echo '$CC --version' > probe.sh; sh probe.sh"})
    assert judge("sh setup.sh").verdict == "allow"
    assert judge("echo '$CC --version' > probe.sh; sh probe.sh").verdict == "ask"
