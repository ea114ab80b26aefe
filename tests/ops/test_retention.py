import os
import random
import subprocess
import time
from contextlib import closing

import pytest

from herma import Guard
from herma.config.loading import load_config
from herma.model import Caller
from herma.ops.retention import prune
from herma.store import audit_chain
from herma.store.audit import Audit, Entry
from herma.store.audit_search import Filter, records
from herma.store.checkpoints import Checkpoints
from herma.store.conversations import AllConversations, Conversations
from herma.store.database import Database

DAY = 24 * 3600


@pytest.fixture
def database(home):
    with closing(Database(home / ".herma")) as database:
        database.query("PRAGMA secure_delete = OFF")  # as most builds of SQLite have it
        yield database


def on_disk(home):
    # By another process, since closing the file here would drop SQLite's locks.
    return subprocess.check_output(["cat", *(home / ".herma").glob("state.db*")])


def old_and_new(database):
    history = Conversations(database, Caller("ann"))
    old, new = history.append(None, "old", ["x"]), history.append(None, "new", ["y"])
    database.query("UPDATE conversations SET updated = ? WHERE id = ?", (time.time() - 40 * DAY, old))
    return history, old, new


@pytest.mark.parametrize("is_large", [False, True])
def test_a_deleted_conversation_leaves_no_text_in_the_file(database, home, is_large, monkeypatch):
    if is_large:
        monkeypatch.setattr("herma.store.erasing._MOST_REWRITTEN_BYTES", 0)
    history, rng = Conversations(database, Caller("ann")), random.Random(1)
    ids = [history.append(None, f"canary{n}.", []) for n in range(6)]
    for n in rng.choices(range(6), k=600):
        history.append(ids[n], "", [f"canary{n}." * rng.choice((1, 20, 900))])
    kept = history.messages(ids[5])
    for n in range(5):
        assert b"canary%d" % n in on_disk(home)
        assert AllConversations(database).delete([ids[n]]) == 1
        assert b"canary%d" % n not in on_disk(home)
    assert history.messages(ids[5]) == kept
    assert history.append(ids[0], "again", ["an open chat goes on"]) not in ids


def test_pruned_audit_rows_leave_no_text_in_the_file(database, home):
    audit = Audit(database)
    for n in range(300):
        audit.append(Entry("s", "u", "cli", "command", f"canary {n} ¤¤¤¤"))
    assert b"canary" in on_disk(home) and "¤¤".encode() in on_disk(home)
    assert audit_chain.prune(audit, time.time() + 1) == 300
    assert b"canary" not in on_disk(home) and "¤¤".encode() not in on_disk(home)


def test_text_shorter_than_a_trigram_is_found_anywhere_in_a_row(database):
    audit, rng = Audit(database), random.Random(2)
    texts = ["".join(rng.choices('abQ §É%"😀', k=rng.randrange(6))) for _ in range(300)]
    for text in texts:
        audit.append(Entry("s", "u", "cli", "command", text))
    for wanted in ("§", "q", "É", "%", " ", "😀", '"a', "Bq", "b ", "z"):
        expected = [text for text in texts if wanted.encode().lower() in text.encode().lower()]
        assert [each.entry.text for each in records(audit, Filter(text=wanted))] == expected


def test_by_default_only_old_logs_and_idle_checkpoints_go(database, home, workspace):
    history, *_ = old_and_new(database)
    (logs := home / ".herma/logs").mkdir()
    recent = time.strftime("%Y-%m-%d %H:%M:%S,000 INFO new\n    more\n")
    (logs / "gateway.log").write_text("2020-01-01 00:00:00,000 INFO old\n    more\n" + recent)
    (logs / "gateway.log.1").write_text("older\n")
    os.utime(logs / "gateway.log.1", (0, 0))
    Checkpoints(config := load_config(workspace)).begin("label", "session")
    assert prune(config, "tester").workspaces == 0
    assert {path.name: path.read_text() for path in logs.iterdir()} == {"gateway.log": recent}
    (store,) = home.glob(".herma/checkpoints/*")
    os.utime(store, (0, 0))
    assert prune(config, "tester").workspaces == 1 and not store.exists()
    assert len(history.recent()) == 2


def test_a_session_has_the_settings_applied_in_the_background(database, configure, workspace):
    history, _, new = old_and_new(database)
    configure("retention: {sessions_days: 30}")
    Guard.load(workspace).close()
    deadline = time.monotonic() + 60
    while len(history.recent()) > 1 and time.monotonic() < deadline:
        time.sleep(0.05)
    assert [each.id for each in history.recent()] == [new]


def test_conversations_are_listed_and_deleted_by_command(database, herma):
    history, old, new = old_and_new(database)
    assert [line.split()[0] for line in herma("sessions").stdout.splitlines()] == [new, old]
    assert herma("sessions", "delete", old).returncode == 3
    assert herma("sessions", "delete", new, "nonesuch", "--yes").returncode == 3
    assert herma("sessions", "delete", "--before", "30d", "--yes").returncode == 0
    assert [each.id for each in history.recent()] == [new]


def test_idle_caches_go_unless_they_are_in_use_or_another_profiles(home, workspace, herma):
    config = load_config(workspace)
    with Guard(config) as guard:
        assert guard.run("mkdir -p $GOMODCACHE/x; chmod -R a-w $GOMODCACHE").exit_code == 0
        (cache,) = home.glob(".cache/herma/*")
        (other := cache.with_name(f"default-2-{'0' * 8}")).mkdir()
        for folder in (cache, other):
            os.utime(folder, (0, 0))
        assert prune(config, "tester").caches == 0
    assert prune(config, "tester").caches == 1 and list(cache.parent.iterdir()) == [other]
    cache.mkdir()
    os.utime(cache, (0, 0))
    with Guard(config) as guard:
        guard.run("true")
    assert prune(config, "tester").caches == 0
    assert herma("prune", "--caches", "--yes").returncode == 0 and not cache.exists()
