import json
from contextlib import closing

import pytest

from herma.model import Finding, Reach, Verdict
from herma.store.audit import Audit, Entry
from herma.store.database import Database

HOSTILE = "echo \x1b[2J\u202e\nforged row"


@pytest.fixture
def database(home):
    why = (Finding("git.force-push", Verdict.ASK, Reach.REMOTE, "Replaces history."),)
    push = ("s", "ada", "cli", "command", "git push -f", "/w", "ask")
    with closing(Database(home / ".herma")) as database:
        audit = Audit(database)
        audit.append(Entry(*push, why, "approved", "bob", "r1"))
        audit.append(Entry("s", "eve", "cli", "command", HOSTILE, verdict="deny", outcome="refused", request="r2"))
        audit.append(Entry(*push, outcome="failed", request="r1", exit_code=1))
        yield database


def test_an_action_is_listed_once_with_its_ending(herma, database):
    _, push, why, hostile = herma("audit").stdout.splitlines()
    assert push.endswith("approved by bob, exit 1  git push -f")
    assert why.strip() == "git.force-push: Replaces history."
    assert hostile.endswith("echo <U+001B>[2J<U+202E>⏎forged row")
    failed = herma("audit", "--outcome", "FAILED", "--since", "1h", "-v").stdout
    assert "approved by bob, exit 1" in failed
    assert "eve" not in failed
    assert herma("audit", "--until", "2001-01-01").stderr == "Nothing matches.\n"
    assert herma("audit", "--since", "soon").returncode == 3


def test_export(herma, database):
    rows = [json.loads(line) for line in herma("audit", "export").stdout.splitlines()]
    assert [(row["id"], row["outcome"]) for row in rows] == [(1, "approved"), (2, "refused"), (3, "failed")]
    output = herma("audit", "export", "--user", "eve").stdout
    assert output.strip().isprintable()
    assert json.loads(output)["text"] == HOSTILE


def test_verify_and_prune_work_whatever_the_settings(herma, database, configure):
    configure("broken: [")
    assert "intact: 3 rows" in herma("audit", "verify").stdout
    assert "--yes" in herma("audit", "prune", "--before", "0s").stderr
    assert herma("audit", "prune", "--before", "0s", "--yes").stdout == "Rows pruned: 3\n"
    assert herma("audit", "verify").returncode == 0
    database.query("UPDATE audit SET user = user || '2'")
    broken = herma("audit", "verify")
    assert (broken.returncode, broken.stdout) == (1, "The audit trail is broken. Row 4 has been changed or moved.\n")
