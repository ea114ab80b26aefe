import os
import random
import shutil
import sqlite3
import stat
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest
from msgspec.structs import replace

from herma.config.loading import load_config
from herma.config.locking import locked
from herma.model import Caller
from herma.store.checkpoints import (
    CheckpointError,
    Checkpoints,
    DeadlinePassed,
    DiskFull,
    NotCheckpointable,
    capture,
    journal,
    restore,
    storage,
    walk,
)

MB = 1 << 20
ME = Caller("me")


def make(workspace, **limits):
    config = load_config(workspace)
    settings = replace(config.settings, checkpoints=replace(config.settings.checkpoints, **limits))
    return Checkpoints(replace(config, settings=settings))


def tree(root):
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (os.path.join(folder, name) for name in folders + files):
            mode = os.lstat(path).st_mode
            content = os.readlink(path) if stat.S_ISLNK(mode) else None
            if stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    content = file.read()
            found[os.path.relpath(path, root)] = (mode, content)
    return found


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def git(folder, *args):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "init.defaultBranch=main"]
    return subprocess.run(["git", *identity, *args], cwd=folder, check=True, capture_output=True, text=True).stdout


def commit(folder, files):
    write(folder, files)
    git(folder, "init", "-q")
    git(folder, "add", "-f", *files)
    git(folder, "commit", "-qm", "+".join(files))


@contextmanager
def command(store, label="command"):
    checkpoint = store.begin(label, "session")
    yield checkpoint
    store.finish(checkpoint)


def undo(store, checkpoint=None, overwrite=False):
    plan = store.plan_undo(checkpoint and checkpoint.id)
    return store.undo(plan, ME, overwrite=[c.path for c in plan.conflicts if overwrite])


@pytest.fixture
def store(workspace):
    return make(workspace)


def test_every_kind_of_change_is_undone_and_redone(workspace, store):
    odd = os.fsdecode(b"caf\xe9\nname")
    files = {".gitignore": "data\n.env\n", "data/x": "x", ".env": "A=1", odd: "odd", "run": "#!", "f": "f", "d/in": "i"}
    write(workspace, files | {"big": os.urandom(2 * MB + 5), "zero": ""})
    (workspace / "empty").mkdir(0o750)
    (workspace / "run").chmod(0o755)
    (workspace / "link").symlink_to(odd)
    before = tree(workspace)
    with command(store):
        for name in (".env", odd, "f", "link", "zero"):
            (workspace / name).unlink()
        for name in ("data", "d", "empty"):
            shutil.rmtree(workspace / name)
        write(workspace, {"f/now/a/folder": "1", "d": "now a file", "big": "small", "link": "no link", "new/n": "n"})
        (workspace / "run").chmod(0o600)
        (workspace / "data").symlink_to("new")
    after = tree(workspace)
    for expected in (before, after, before):
        result = undo(store)
        assert tree(workspace) == expected
        assert not result.left and not result.failed and not result.kept


def scramble(workspace, rng):
    for _ in range(rng.randint(1, 5)):
        path = workspace
        for name in rng.choices("ab", k=rng.randint(0, 2)):
            path /= name
            if path.is_symlink() or path.is_file():
                path.unlink()
            path.mkdir(exist_ok=True)
        path /= rng.choice("abc")
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
        kind = rng.randrange(4)
        if kind == 0:
            path.write_text(rng.choice("xyz"))
            path.chmod(rng.choice([0o644, 0o700]))
        elif kind == 1:
            path.mkdir(rng.choice([0o755, 0o700]))
        elif kind == 2:
            path.symlink_to(rng.choice("abc"))


@pytest.mark.parametrize("seed", range(6))
def test_any_checkpoint_of_a_random_history_can_be_reached(workspace, store, seed):
    rng, states = random.Random(seed), {}
    write(workspace, {"a/a": "start"})
    for _ in range(14):
        before = tree(workspace)
        if (history := store.history()) and rng.random() < 0.4:
            target = rng.choice(history)
            checkpoint = undo(store, target).checkpoint
            assert tree(workspace) == states[target.id]
        else:
            with command(store) as checkpoint:
                scramble(workspace, rng)
        if checkpoint:
            states[checkpoint.id] = before
        store.prune()


def test_a_command_that_changes_nothing_is_not_listed(workspace, store):
    write(workspace, {"a": "1"})
    with command(store, "edit"):
        write(workspace, {"a": "2"})
    with command(store, "idle") as checkpoint:
        write(workspace, {"a": "2", "scratch": "", "__pycache__/a.pyc": ""})
        store.finish(checkpoint)
        (workspace / "scratch").unlink()
    assert [(c.label, c.changed) for c in store.history()] == [("edit", 1)]


def test_a_change_that_keeps_size_and_mtime_is_seen(workspace, store):
    write(workspace, {"a": "1"})
    time.sleep(0.05)
    status = (workspace / "a").stat()
    with command(store):
        write(workspace, {"a": "2"})
        os.utime(workspace / "a", ns=(status.st_atime_ns, status.st_mtime_ns))
    undo(store)
    assert (workspace / "a").read_text() == "1"


def test_a_change_within_one_tick_of_the_clock_is_seen(workspace, store, monkeypatch):
    write(workspace, {"a": "1"})
    now = (workspace / "a").stat().st_ctime_ns
    monkeypatch.setattr(time, "time_ns", lambda: now)
    monkeypatch.setattr(walk, "_stamp_fields", lambda status: (status.st_mode, status.st_size, 0, 0, status.st_ino))
    with command(store):
        write(workspace, {"a": "2"})
    undo(store)
    assert (workspace / "a").read_text() == "1"


def test_a_persons_edits_are_kept_unless_overridden(workspace, store):
    write(workspace, {"both": "0", "agent": "0", "mine": "0"})
    with command(store) as checkpoint:
        write(workspace, {"both": "agent", "agent": "agent", "new/agent": "agent"})
    write(workspace, {"both": "me", "mine": "me", "new/mine": "me"})
    result = undo(store)
    texts = {path: content for path, (_, content) in tree(workspace).items()}
    assert texts == {"both": b"me", "agent": b"0", "mine": b"me", "new": None, "new/mine": b"me"}
    assert result.kept == ("both",)
    undo(store, checkpoint, overwrite=True)
    assert (workspace / "both").read_text() == "0" and (workspace / "mine").read_text() == "me"
    undo(store)
    assert (workspace / "both").read_text() == "me"


def test_resume_keeps_edits_between_commands_the_persons(workspace, store):
    write(workspace, {"both": "0", "mine": "0"})
    with command(store) as checkpoint:
        write(workspace, {"both": "agent"})
        store.finish(checkpoint)
        write(workspace, {"both": "me", "mine": "me"})
        store.resume(checkpoint)
        (workspace / "both").unlink()
    assert undo(store).kept == ("both",)
    assert [(workspace / name).read_text() for name in ("both", "mine")] == ["me", "me"]


def test_an_edit_after_planning_is_not_overwritten(workspace, store, monkeypatch):
    write(workspace, dict.fromkeys("abc", "0"))
    with command(store):
        write(workspace, dict.fromkeys("abc", "agent"))
    plan = store.plan_undo()
    write(workspace, {"a": "me"})
    run = restore._Restorer.run
    monkeypatch.setattr(restore._Restorer, "run", lambda *args: (write(workspace, {"b": "me"}), run(*args)))
    assert [left.path for left in store.undo(plan, ME).left] == ["a", "b"]
    assert [(workspace / name).read_text() for name in "abc"] == ["me", "me", "0"]


def test_an_unfinished_checkpoint_is_undone_conservatively(workspace, store):
    write(workspace, {"gone": "0", "edited": "0"})
    checkpoint = store.begin("hook", "host")
    assert store.history() == []  # looking does not end it
    assert make(workspace).unfinished("host") == checkpoint and store.unfinished("other") is None
    (workspace / "gone").unlink()
    write(workspace, {"edited": "1", "new": "whose?"})
    assert undo(store).kept == ("new",)
    assert [(workspace / name).read_text() for name in ("gone", "edited", "new")] == ["0", "0", "whose?"]


def test_a_late_edit_is_not_put_down_to_an_unfinished_command(workspace, store, monkeypatch):
    write(workspace, {"a": "0"})
    store.begin("hook", "host")
    monkeypatch.setattr(journal, "_PRESUMED_SECONDS", -1)
    write(workspace, {"a": "hours later"})
    assert undo(store).kept == ("a",)


def test_overlapping_commands_lose_nothing(workspace, store):
    write(workspace, dict.fromkeys("abc", "0"))
    before = tree(workspace)
    slow = store.begin("slow", "one")
    (workspace / "a").unlink()
    with command(store):
        (workspace / "b").unlink()
    (workspace / "c").unlink()
    with command(store):
        write(workspace, {})
    store.finish(slow)
    undo(store, store.history()[-1])
    assert tree(workspace) == before


def test_many_users_of_one_store(workspace):
    def work(name):
        store = make(workspace)
        for turn in range(5):
            checkpoint = store.begin(name, name)
            write(workspace, {f"{name}{turn}": name})
            store.finish(checkpoint)

    threads = [threading.Thread(target=work, args=(name,)) for name in "abcd"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(tree(workspace)) == 20
    store = make(workspace)
    undo(store, store.history()[-1], overwrite=True)
    assert tree(workspace) == {}


@pytest.mark.parametrize("where", ["", "vendor/lib"])
@pytest.mark.parametrize("damage", ["delete", "start over", "objects"])
def test_a_destroyed_repository_comes_back_whole(workspace, where, damage):
    store, folder = make(workspace, max_file_mb=1), workspace / where
    commit(folder, {"large": os.urandom(MB + 9)})
    commit(folder, {"a": "1"})
    before, log = tree(workspace), git(folder, "log")
    time.sleep(0.04)
    with command(store):
        shutil.rmtree(folder / (".git/objects" if damage == "objects" else ".git"))
        if damage == "start over":
            commit(folder, {"a": "1"})
    after = tree(workspace)
    for expected in (before, after, before):
        undo(store)
        assert tree(workspace) == expected
    assert git(folder, "log") == log
    git(folder, "fsck", "--strict")


def test_a_deleted_workspace_comes_back(workspace, store):
    commit(workspace, {"a": "1"})
    before = tree(workspace)
    with command(store):
        shutil.rmtree(workspace)
    undo(store)
    assert tree(workspace) == before


@pytest.mark.parametrize("action", [["commit", "-am", "x"], ["reset", "--hard", "HEAD~"], ["stash"], ["gc"]])
def test_an_ordinary_undo_leaves_gits_state_alone(workspace, store, action):
    commit(workspace, {"a": "1"})
    commit(workspace, {"a": "2"})
    write(workspace, {"a": "uncommitted"})
    with command(store):
        write(workspace, {"a": "agent"})
        git(workspace, *action)
    state = tree(workspace / ".git")
    assert store.plan_undo().git_moved
    undo(store)
    assert (workspace / "a").read_text() == "uncommitted"
    assert tree(workspace / ".git") == state


def test_deleted_objects_come_back_without_moving_a_branch(workspace, store):
    commit(workspace, {"a": "1"})
    git(workspace, "gc", "-q")
    with command(store):
        git(workspace, "branch", "new")
        shutil.rmtree(workspace / ".git/objects/pack")
    undo(store)
    git(workspace, "fsck", "--strict")
    assert git(workspace, "show", "new:a") == "1"


def test_a_new_repository_is_removed_unless_a_person_has_worked_in_it(workspace, store):
    with command(store) as checkpoint:
        commit(workspace / "one", {"a": "1"})
        commit(workspace / "two", {"a": "1"})
    git(workspace / "two", "branch", "mine")
    state = tree(workspace / "two/.git")
    assert undo(store, checkpoint).kept == ("two/.git",)
    assert not (workspace / "one").exists() and tree(workspace / "two/.git") == state


def test_no_program_is_started(workspace, store, monkeypatch):
    commit(workspace, {"build/a": "1", ".gitattributes": "* filter=x"})
    for name in ("fork", "posix_spawn", "system"):
        monkeypatch.delattr(os, name)
    monkeypatch.delattr(subprocess, "Popen")
    with command(store):
        (workspace / "build/a").unlink()
    assert undo(store).restored == ("build/a",)


@pytest.mark.parametrize("index_version", ["2", "4"])
def test_not_covered_is_exactly_what_an_undo_cannot_bring_back(workspace, home, index_version):
    store = make(workspace, max_file_mb=1)
    commit(workspace, {"build/source.c": "c", "env/prod": "p", "x/node_modules/kept": "k"})
    write(workspace, {".gitignore": "build/\n/dist\n", "dist/o": "o", "target/new.c": "c", "big": bytes(MB + 1)})
    write(workspace, {"node_modules/m": "m", ".venv/pyvenv.cfg": ""})
    os.mkfifo(workspace / "pipe")
    git(workspace, "update-index", "--index-version", index_version)
    skipped = {"big", "node_modules", ".venv", "pipe", "dist" if index_version == "2" else "x/node_modules"}
    expected = {str(workspace / name) for name in skipped}
    assert set(store.not_covered([str(workspace)])) == expected
    before = tree(workspace)
    time.sleep(0.04)
    with command(store):
        assert set(store.not_covered([str(workspace)])) == expected
        asked = [str(home / "x"), str(workspace / "node_modules/m"), str(workspace / ".git/refs/stash")]
        assert set(store.not_covered([*asked, str(workspace / "build"), str(workspace / ".git")])) == set(asked)
        shutil.rmtree(workspace)
    assert {left.path for left in undo(store).left} == skipped
    assert tree(workspace) == {p: v for p, v in before.items() if not any(f"{p}/".startswith(f"{s}/") for s in skipped)}


def test_changing_what_counts_as_rebuildable_hides_and_removes_nothing(workspace, store):
    write(workspace, {".gitignore": "dist", "dist/o": "o", "build/source": "s"})
    before = tree(workspace)
    with command(store):
        write(workspace, {".gitignore": "build", "build/source": "broken"})
    undo(store)
    assert tree(workspace) == before


def test_what_cannot_be_saved_is_not_removed(workspace):
    store = make(workspace, max_file_mb=1)
    write(workspace, {"big": bytes(MB + 1), "big2": bytes(MB + 1), "small": "s"})
    with command(store):
        (workspace / "big").rename(workspace / "moved")
        (workspace / "big2").rename(workspace / "small")
    assert undo(store).kept == ("small",)
    assert [(workspace / name).stat().st_size for name in ("moved", "small")] == [MB + 1, MB + 1]


def test_past_the_size_limit_the_largest_files_are_skipped(workspace):
    store = make(workspace, max_workspace_mb=1)
    write(workspace, {"small": "s", "medium": bytes(MB // 2), "large": bytes(MB * 3 // 4)})
    assert list(store.not_covered([str(workspace)])) == [str(workspace / "large")]
    with command(store):
        shutil.rmtree(workspace)
    undo(store)
    assert set(tree(workspace)) == {"small", "medium"}


def test_home_and_huge_workspaces_are_refused(workspace, home):
    write(workspace, {str(n): "" for n in range(6)})
    for store in (make(home), make("/"), make(workspace, max_files=5), make(workspace, enabled=False)):
        with pytest.raises(NotCheckpointable, match="undoable"):
            store.begin("x", "s")
        assert list(store.not_covered([str(workspace / "1")])) == [str(workspace / "1")]
    assert make(workspace, max_files=6).not_covered([str(workspace / "1")]) == {}


def test_a_command_that_floods_the_workspace_can_still_be_undone(workspace):
    store = make(workspace, max_files=5)
    write(workspace, {"a": "0"})
    with command(store):
        write(workspace, {"a": "1"} | {f"flood/{n}/x": "" for n in range(9)})
    undo(store)
    assert (workspace / "a").read_text() == "0"


def test_hermas_home_is_neither_captured_nor_restored(workspace, monkeypatch):
    monkeypatch.setenv("HERMA_HOME", str(workspace / "h"))
    write(workspace, {"h/auth.json": "canary-one", "a": "canary-two"})
    store = make(workspace)
    with command(store):
        write(workspace, {"h/auth.json": "changed", "a": "changed"})
    assert undo(store).restored == ("a",)
    assert (workspace / "h/auth.json").read_text() == "changed"
    saved = next(workspace.glob("h/checkpoints/*/store.db")).read_bytes()
    assert b"canary-two" in saved and b"canary-one" not in saved


@pytest.mark.parametrize("moment", ["command", "capture", "restore"])
def test_links_out_of_the_workspace_are_never_followed(workspace, home, store, monkeypatch, moment):
    write(home, {"outside/a": "canary-outside", "outside/new": "agent"})
    write(workspace, {"d/a": "inside", "d/b": "inside"})
    outside, before = tree(home / "outside"), tree(workspace)

    def swap():
        if not (workspace / "d").is_symlink():
            shutil.rmtree(workspace / "d")
            (workspace / "d").symlink_to(home / "outside")

    with command(store):
        write(workspace, {"d/a": "agent", "d/new": "agent"})
        (workspace / "d/b").unlink()
        if moment == "command":
            swap()
        elif moment == "capture":
            copy = capture.Capture._copy
            monkeypatch.setattr(capture.Capture, "_copy", lambda *args: (swap(), copy(*args)))
    if moment == "restore":
        run = restore._Restorer.run
        monkeypatch.setattr(restore._Restorer, "run", lambda *args: (swap(), run(*args)))
    undo(store)
    assert tree(home / "outside") == outside
    assert b"canary-outside" not in next(home.glob(".herma/checkpoints/*/store.db")).read_bytes()
    assert (tree(workspace) == before) == (moment == "command")


def test_a_hard_link_is_not_written_through(workspace, home, store):
    write(home, {"outside": "outside", "project/a": "mine"})
    with command(store):
        (workspace / "a").unlink()
        os.link(home / "outside", workspace / "a")
    undo(store)
    assert (workspace / "a").read_text() == "mine" and (home / "outside").read_text() == "outside"


def test_unreadable_and_read_only_paths_as_an_ordinary_user(workspace):
    write(workspace, {"locked/a": "1", "locked/gone": "2", "secret": "3", "frozen/b": "4"})
    (workspace / "frozen").chmod(0o555)
    before = tree(workspace)
    script = """if 1:
        import os
        from herma.config.loading import load_config
        from herma.model import Caller
        from herma.store.checkpoints import Checkpoints
        store = Checkpoints(load_config())
        checkpoint = store.begin("chmod", "s")
        os.unlink("locked/gone"), os.chmod("locked", 0), os.chmod("secret", 0)
        os.chmod("frozen", 0o755), os.unlink("frozen/b"), os.chmod("frozen", 0o555)
        store.finish(checkpoint)
        assert not os.access("secret", os.R_OK)
        assert store.not_covered([os.path.abspath("locked")])
        for _ in range(3):
            result = store.undo(store.plan_undo(), Caller("me"))
            assert not (result.left or result.failed or result.kept), result
    """
    if os.geteuid() == 0 and not shutil.which("setpriv"):
        pytest.skip("needs setpriv to give up root's way around modes")
    drop = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    subprocess.run([*drop, sys.executable, "-c", script], cwd=workspace, check=True)
    assert tree(workspace) == before


def test_work_done_before_a_deadline_is_not_repeated(workspace, store, monkeypatch):
    write(workspace, {str(n): str(n) for n in range(30)})
    time.sleep(0.05)
    reads, read = [], capture.read_entry
    monkeypatch.setattr(capture, "read_entry", lambda *args: (reads.append(args[1]), read(*args))[1])
    monkeypatch.setattr(time, "monotonic", lambda: len(reads))
    with pytest.raises(DeadlinePassed):
        store.begin("x", "s", deadline=20)
    seen = []
    store.begin("x", "s", deadline=40, progress=lambda *done: seen.append(done))
    assert len(reads) == 30 and seen == [(30, 30)]


def test_a_deadline_ends_the_wait_for_another_process(store):
    with locked(store._path), pytest.raises(DeadlinePassed):
        store.begin("x", "s", deadline=time.monotonic() + 0.02)


def test_a_full_disk_is_named_and_loses_nothing(workspace, store, monkeypatch):
    write(workspace, {"a": "0"})
    checkpoint = store.begin("x", "s")
    write(workspace, {"a": os.urandom(MB)})
    connect = sqlite3.connect
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", lambda path: connect(path).execute("PRAGMA max_page_count=50").connection)
        with pytest.raises(DiskFull):
            store.finish(checkpoint)
    undo(store)
    assert (workspace / "a").read_text() == "0"


def test_a_damaged_copy_is_not_restored(workspace, store):
    write(workspace, {"a": "0"})
    with command(store):
        write(workspace, {"a": "1"})
    with storage.open_store(store._path) as opened:
        opened.db.execute("UPDATE chunks SET data = x'00'")
    assert [(left.path, "damaged" in left.reason) for left in undo(store).failed] == [("a", True)]
    assert tree(workspace)["a"][1] == b"1" and len(tree(workspace)) == 1


def test_stored_size_grows_with_what_changed(workspace, store):
    write(workspace, {f"f{n}": str(n) for n in range(500)} | {"log": os.urandom(3 * MB)})
    store.finish(store.begin("first", "s"))
    size = store.disk_used()
    for turn in range(10):
        with command(store), open(workspace / "log", "a") as log:
            log.write(f"{turn}\n")
    assert store.disk_used() - size < 40_000


@pytest.mark.parametrize("limits", [{"keep": 1}, {"max_disk_mb": 1}])
def test_limits_evict_the_oldest_and_never_the_newest(workspace, limits):
    store = make(workspace, **limits)
    for turn in range(4):
        before = tree(workspace)
        with command(store, str(turn)):
            write(workspace, {"a": os.urandom(MB)})
    store.prune()
    assert [checkpoint.label for checkpoint in store.history()] == ["3"] and store.disk_used() < 2.3 * MB
    undo(store)
    assert tree(workspace) == before


def test_the_disk_limit_spans_workspaces_without_breaking_them(workspace, home):
    other = make(home / "other")
    write(home, {"other/large": os.urandom(2 * MB), "other/a": "0", "project/b": "0"})
    with command(other) as checkpoint:
        write(home, {"other/a": "1"})
    make(workspace, max_disk_mb=1).begin("x", "s")
    assert other.disk_used() < MB
    other.finish(checkpoint)  # with no state to compare, it must not take every file for new
    assert undo(other).restored == ("a",)


def test_old_checkpoints_and_idle_workspaces_expire(workspace, home, store, monkeypatch):
    write(home, {"other/a": "0"})
    idle = make(home / "other")
    idle.begin("x", "s")
    for name in "ab":
        with command(store, name):
            write(workspace, {name: ""})
    store.prune()
    assert len(store.history()) == 2 and idle.disk_used()
    later = time.time() + 31 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    store.prune()
    assert [checkpoint.label for checkpoint in store.history()] == ["b"] and not idle.disk_used()


def test_a_stale_plan_is_refused(workspace, store):
    with command(store):
        write(workspace, {"a": "1"})
    plan = store.plan_undo()
    with command(store):
        write(workspace, {"b": "1"})
    with pytest.raises(CheckpointError, match="Nothing was undone"):
        store.undo(plan, ME)


def killed_at(point, action):
    """Runs the action in a child that is killed at its nth system or database call. False if it outlived that."""
    pid = os.fork()
    if pid == 0:
        calls = iter(range(1, 10**9))

        def count(frame, event, function):
            owner = getattr(function, "__self__", None)
            is_effect = getattr(owner, "__name__", "") == "posix" or isinstance(owner, sqlite3.Connection)
            if event == "c_return" and is_effect and function.__name__ not in _LOOKS and next(calls) == point:
                os.kill(os.getpid(), 9)

        code = 1
        try:
            sys.setprofile(count)
            action()
            code = 0
        finally:
            os._exit(code)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code in (0, -9)
    return code == -9


_LOOKS = ("fspath", "lstat", "stat", "fstat", "close", "_path_normpath", "geteuid", "getpid", "listdir", "read")
_PROJECT = {"a": "a", "d/b": "b", "swap": "file", "fold/c": "c", ".git/HEAD": "h", ".git/objects/ab/cd": "o"}
# HERMA_TEST_EVERY_KILL=1 tries every point, which takes a minute or two.
_STRIDE = 1 if os.environ.get("HERMA_TEST_EVERY_KILL") else 7


def wreck(workspace):
    for name in ("d", "fold", ".git"):
        shutil.rmtree(workspace / name)
    (workspace / "swap").unlink()
    write(workspace, {"a": "agent", "swap/x": "x", "fold": "file", "new": "new"})


@pytest.mark.parametrize("stage", ["begin", "finish", "undo"])
def test_a_kill_at_any_point_loses_nothing_and_running_again_completes(home, stage, monkeypatch):
    monkeypatch.setattr(capture, "_SAVE_EVERY_SECONDS", -1 if stage == "begin" else 1)
    for point in range(1, 10**4, _STRIDE):
        workspace = home / f"w{point}"
        write(workspace, _PROJECT)
        store, before = make(workspace), tree(workspace)
        if stage == "begin":
            was_killed = killed_at(point, lambda store=store: store.begin("x", "s"))
            assert tree(workspace) == before
        checkpoint = store.begin("x", "s")
        wreck(workspace)
        after = tree(workspace)
        if stage == "finish":
            was_killed = killed_at(point, lambda store=store, checkpoint=checkpoint: store.finish(checkpoint))
        else:
            store.finish(checkpoint)
        if stage == "undo":
            was_killed = killed_at(point, lambda store=store: undo(store))
            write(workspace, {"mine": "typed after the crash"})
            mine = {"mine": tree(workspace)["mine"]}
            before, after = before | mine, after | mine
        newest = store.history()[0]
        if not (newest.undoes and newest.finished):
            assert not undo(store, overwrite=stage == "finish").kept
        assert tree(workspace) == before, point
        undo(store)
        assert tree(workspace) == after, point
        store.clear()
        if not was_killed:
            break
    assert point > 40


def test_a_diff_is_a_patch_that_git_applies(workspace, tmp_path):
    rng, store = random.Random(7), make(workspace)

    def text():
        return "".join(rng.choices(["a\n", "b\n", "\n", "same\n" * 8], k=rng.randrange(12))) + rng.choice("\nz")

    before = {f"f{number}": text() for number in range(60)}
    write(workspace, before)
    write(tmp_path, before)
    with command(store):
        write(workspace, {name: text() for name in [*before, "new"]})
        (workspace / "f0").unlink()
    (workspace.parent / "patch").write_text("".join(file.text for file in store.diff(None, str)))
    git(tmp_path, "apply", "--whitespace=nowarn", str(workspace.parent / "patch"))
    assert tree(tmp_path) == tree(workspace)
