import fcntl
import gzip
import io
import os
import sqlite3
import subprocess
import sys
import tarfile
import threading
from contextlib import closing
from pathlib import Path

import pytest

from herma import Guard
from herma.config.home import Home
from herma.config.loading import load_config
from herma.gateway.process import sole_gateway
from herma.model import HermaError
from herma.ops.backup import last_backup_time, sealing
from herma.ops.backup.creating import create_backup
from herma.ops.backup.restoring import Restore, finish_restore
from herma.store.audit import Audit, Entry
from herma.store.audit_chain import verify
from herma.store.database import Database

PHRASE = "correct horse battery"
ENV = {"HERMA_BACKUP_PASSPHRASE": PHRASE}


@pytest.fixture
def own(home, configure):
    configure("approvals:\n  timeout: 7\n")
    own = home / ".herma"
    (own / ".env").write_text("NOTE=canary-in-dotenv\n")
    (own / "profiles/work/skills/one/cache").mkdir(parents=True)
    (own / "profiles/work/skills/one/cache/uv.lock").write_bytes(os.urandom(600_000))
    with closing(Database(own)) as database:
        Audit(database).append(Entry("s", "u", "cli", "command", "first"))
    return own


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(sealing, "_MEMORY_BYTES", 8192)


@pytest.fixture
def archive(own, home, quick):
    create_backup(Home.find(), str(home / "b"), PHRASE)
    return home / "b"


def restore(path, phrase=PHRASE):
    with open(path, "rb") as file:
        return Restore(Home.find(), file, phrase).apply()


def tree(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_backup_comes_back_over_broken_settings_and_into_an_empty_home(own, home, herma):
    assert last_backup_time(config := load_config()) is None
    made = herma("backup", home / "b", env=ENV)
    assert made.returncode == 0 and "Left out: caches" in made.stdout
    assert (home / "b").stat().st_mode & 0o777 == 0o600 and b"canary" not in (home / "b").read_bytes()
    assert last_backup_time(config) and os.listdir(own / "backups") == ["last"]
    (own / "config.yaml").write_text("approvals: [")
    assert herma("restore", home / "b", env=ENV).returncode == 3
    assert herma("restore", home / "b", "--yes", env=ENV).returncode == 0
    assert not (own / "cache").exists() and load_config().settings.approvals.timeout == 7
    (kept,) = own.glob("backups/replaced-*")
    assert (kept / "config.yaml").read_text() == "approvals: ["
    assert herma("restore", home / "b", "--yes", env=ENV | {"HERMA_HOME": str(home / "new")}).returncode == 0
    assert tree(home / "new/profiles") == tree(kept / "profiles")
    assert (home / "new/.env").stat().st_mode & 0o777 == 0o600


def test_what_a_restore_replaced_is_out_of_the_agents_reach(own, archive, workspace):
    kept = restore(archive)
    with Guard.load(workspace) as guard:
        assert guard.check_command("cat notes").verdict == "allow"
        for text in (f"cat {kept}/.env", f"rm -r {kept}", f"herma restore {archive} --yes", "herma backup x"):
            assert guard.check_command(text).verdict == "deny"


def test_a_backup_is_consistent_while_another_writes(own, home, quick, monkeypatch):
    monkeypatch.setattr("herma.ops.backup.contents._PAGES_AT_ONCE", 1)
    is_done = threading.Event()

    def write():
        with closing(Database(own)) as database:
            while not is_done.wait(0.001):
                Audit(database).append(Entry("s", "u", "cli", "command", "more " * 200))

    (writer := threading.Thread(target=write)).start()
    try:
        is_done.wait(0.2)
        create_backup(Home.find(), str(home / "b"), PHRASE)
    finally:
        is_done.set()
        writer.join()
    restore(home / "b")
    with closing(Database(own)) as database:
        assert (result := verify(Audit(database))).rows > 1 and not result.problem


def test_damage_or_a_wrong_passphrase_changes_nothing(own, archive):
    whole, before = archive.read_bytes(), tree(own)
    with pytest.raises(HermaError, match="passphrase is wrong"):
        restore(archive, "another")
    spots = (0, 13, 20, 40, 60, 71, 71 + (1 << 18) + 17, 400_000, len(whole) - 1)
    flipped = [whole[:at] + bytes([whole[at] ^ 2]) + whole[at + 1 :] for at in spots]
    for data in (*flipped, *(whole[:at] for at in spots), whole + b"\0"):
        archive.write_bytes(data)
        with pytest.raises(HermaError, match="Nothing was changed"):
            restore(archive)
    assert tree(own) == before
    archive.write_bytes(whole)
    assert restore(archive)


def forge(path, name, kind):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", pax_headers={"herma.created": "1"}) as tar:
        for each, its_kind in (("first", tarfile.REGTYPE), (name, kind)):
            member = tarfile.TarInfo(each)
            member.type, member.linkname, member.size = its_kind, "first", 200 * (its_kind == tarfile.REGTYPE)
            tar.addfile(member, io.BytesIO(b"x" * 200))
    with open(path, "wb") as file:
        sealer = sealing.Sealer(file, sealing.Key(PHRASE))
        sealer.write(gzip.compress(packed.getvalue()))
        sealer.finish()


def test_links_devices_and_paths_outside_the_home_change_nothing(own, home, archive):
    before = tree(own)
    names = ("../out", f"{home}/out", "a/../../out", "incidents/default.lock", "first", "first/below", "state.db")
    kinds = (tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.CHRTYPE, tarfile.FIFOTYPE)
    for name, kind in (*((name, tarfile.REGTYPE) for name in names), *(("odd", kind) for kind in kinds)):
        forge(archive, name, kind)
        with pytest.raises(HermaError):
            restore(archive)
        assert tree(own) == before and not (home / "out").exists()
    forge(archive, "second", tarfile.REGTYPE)
    restore(archive)
    assert (own / "second").exists()


def test_a_restore_refuses_while_any_profiles_gateway_runs(own, archive):
    with sole_gateway(str(own / "profiles/work")), pytest.raises(HermaError, match="-p work gateway stop"):
        restore(archive)
    assert restore(archive)


@pytest.mark.parametrize("renames", [0, 2, 5, 7, 9])
def test_a_restore_survives_being_killed(own, archive, renames):
    (own / "config.yaml").write_text("approvals:\n  timeout: 9\n")
    script = f"""
import itertools, os
from herma.config.home import Home
from herma.ops.backup import restoring, sealing
sealing._MEMORY_BYTES, calls, replace = 8192, itertools.count(), os.replace
os.replace = lambda *names: os.kill(os.getpid(), 9) if next(calls) == {renames} else replace(*names)
restoring.Restore(Home.find(), open({str(archive)!r}, "rb"), {PHRASE!r}).apply()
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    if renames:
        with pytest.raises(HermaError, match="has not finished"):
            load_config()
        kept = finish_restore(Home.find())
    else:
        assert load_config().settings.approvals.timeout == 9
        kept = restore(archive)
    assert load_config().settings.approvals.timeout == 7 and (own / "profiles/work").is_dir()
    assert "timeout: 9" in Path(kept, "config.yaml").read_text() and Path(kept, "state.db").exists()


def test_linked_settings_are_kept_and_deeper_links_are_named(own, home, quick):
    (own / "config.yaml").rename(home / "dotfile")
    (own / "config.yaml").symlink_to(home / "dotfile")
    (own / "profiles/work/skills/planted").symlink_to(home / "dotfile")
    assert create_backup(Home.find(), str(home / "b"), PHRASE).skipped == ("profiles/work/skills/planted: a link",)
    restore(home / "b")
    assert (own / "config.yaml").read_text() == (home / "dotfile").read_text()


def test_a_failed_backup_replaces_nothing(own, home, archive):
    before = archive.read_bytes()
    with pytest.raises(HermaError, match="not a backup"):
        create_backup(Home.find(), str(own / "config.yaml"), PHRASE)
    (own / "state.db").write_bytes(b"not a database" * 100)
    with pytest.raises(HermaError, match=r"state\.db"):
        create_backup(Home.find(), str(archive), PHRASE)
    assert archive.read_bytes() == before and not list(home.glob(".b.*"))


def test_a_backup_of_format_1_still_opens(home):
    restore(Path(__file__).with_name("test_backup_format_1.bin"))
    assert load_config().settings.approvals.timeout == 7
    with closing(sqlite3.connect(home / ".herma/state.db")) as connection:
        assert connection.execute("SELECT text FROM audit").fetchall() == [("first",)]


def test_a_killed_backups_draft_is_removed_and_a_running_ones_spared(own, home, quick):
    for name in ("killed", "running"):
        (home / f".herma-backup-{name}.tmp").touch()
    with open(home / ".herma-backup-running.tmp") as running:
        fcntl.flock(running, fcntl.LOCK_EX)
        create_backup(Home.find(), str(home / "b"), PHRASE)
    assert [each.name for each in home.glob(".herma-backup-*")] == [".herma-backup-running.tmp"]


@pytest.mark.parametrize(("target", "reason"), [("-", "needs a file"), ("{own}/b", "inside Herma's home")])
def test_a_backup_is_not_written_where_it_was_hardly_meant(own, quick, target, reason):
    with pytest.raises(HermaError, match=reason):
        create_backup(Home.find(), target.format(own=own), PHRASE)


def test_a_home_that_cannot_be_written_can_be_backed_up(own, home, quick):
    (own / "backups").touch()  # Even root can write nothing below a file.
    made = create_backup(Home.find(), str(home / "b"), PHRASE)
    (own / "backups").unlink()
    restore(home / "b")
    with closing(Database(own)) as database:
        assert verify(Audit(database)).rows == 1 and made.summary.files > 3


def test_text_is_compressed_beside_what_cannot_be(own, home, quick):
    (own / "log").write_text("the same line again\n" * 200_000)
    create_backup(Home.find(), str(home / "b"), PHRASE)
    assert 600_000 < (home / "b").stat().st_size < 1_000_000


def test_a_database_that_nobody_can_open_is_copied_with_its_log(own, home, quick, monkeypatch):
    monkeypatch.setattr("herma.ops.backup.contents._begin_reading", lambda live: False)
    with closing(Database(own)) as database:
        Audit(database).append(Entry("s", "u", "cli", "command", "only in the log"))
        create_backup(Home.find(), str(home / "b"), PHRASE)
    restore(home / "b")
    with closing(Database(own)) as database:
        assert verify(Audit(database)).rows == 2
