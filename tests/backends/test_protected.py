"""Files that the host would later execute. The planted programs are words that nothing ever runs."""

import os
import subprocess
import time

import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st

from herma.backends.protocol import Access
from herma.backends.sandbox import disk_view, file_watch, gitconfig, protected_files, repairs
from herma.model import HermaError

# While a process is at work, a test's own write cannot be told from a command's.
BUSY = "while :; do sleep 0.001; done &"


def planted(folder):
    return [str(path) for path in folder.rglob("*") if path.is_file() and b"planted" in path.read_bytes()]


def test_existing_files_cannot_be_changed_or_moved(sh, mechanism, repository):
    names = (".herma.yaml", ".claude/settings.json", ".git/hooks/pre-commit")
    for name in names:
        (repository / name).parent.mkdir(exist_ok=True)
        (repository / name).write_text("# mine")
    sh.ok("echo x > .claude/notes.md; echo x >> README")
    for name in names:
        for attempt in (f"echo planted >> {name}", f"rm {name}", f"mv {name} moved; echo planted > {name}"):
            assert sh(attempt).code != 0 or mechanism == "landlock"
            assert (repository / name).read_text() == "# mine"
        with pytest.raises(HermaError, match="read-only"):
            sh.backend.write_file(f"{repository}/{name}", b"planted")
    sh("mv .claude old && mkdir .claude; echo planted > .claude/settings.json")
    sh("mv .git old.git && git init -q; echo planted > .git/hooks/post-commit")
    assert (repository / names[1]).read_text() == "# mine"
    assert planted(repository) == []


def test_missing_files_stay_missing_and_leave_no_trace(sh, repository, git, home):
    sh.ok("true")
    assert sorted(os.listdir(repository)) == [".git", "README"]
    for attempt in (
        "echo planted > .herma.yaml",
        "mkdir -p .claude/hooks; echo planted > .claude/hooks/start",
        "mkdir x; echo planted > x/tasks.json; mv x .vscode",
        "mkfifo .envrc",
        "echo planted > $TMPDIR/mcp.json; ln -s $TMPDIR .cursor",
    ):
        assert "was undone" in sh(attempt).err, attempt
        assert git(repository, "status", "--porcelain") == ""
    assert len(planted(home / ".herma" / "set-aside")) >= 3


def test_a_new_link_does_not_get_its_target_set_aside(sh, repository):
    assert "was undone" in sh("mkdir src .claude; echo code > src/main; ln -s ../src .claude/hooks").err
    assert (repository / "src/main").read_text() == "code\n"


def test_settings_that_run_programs_are_taken_out_and_the_rest_stay(sh, repository, git):
    git(repository, "config", "core.editor", "mine")
    keys = "core.fsmonitor core.editor core.hooksPath alias.st filter.x.clean include.path remote.x.uploadpack new.tool"
    for key in (*keys.split(), "rebase.instructionFormat", "core.worktree"):
        assert "was undone" in sh(f"git config user.name {key}; git config {key} planted").err
        assert planted(repository) == []
        assert (git(repository, "config", "--local", "user.name"), git(repository, "config", "core.editor")) == (
            key,
            "mine",
        )
    for attempt in (
        "git remote add x ext::planted",
        "git config submodule.x.update '!planted'",
        "printf '[user] [core]pager=planted' >> .git/config",
        "printf '[core]\\npager=\"planted' >> .git/config",
        "cp .git/config $TMPDIR/c; git config -f $TMPDIR/c core.pager planted; ln -sf $TMPDIR/c .git/config",
        "git config extensions.worktreeConfig true; git config --worktree core.pager planted",
    ):
        assert "was undone" in sh(attempt).err, attempt
        assert "planted" not in git(repository, "config", "-l")


def test_settings_that_are_away_for_a_moment_are_still_the_users(open_shell, repository, git):
    git(repository, "config", "core.editor", "mine")
    open_shell("auto").ok("mv .git/config away; sleep 0.1; mv away .git/config")
    assert git(repository, "config", "core.editor") == "mine"


def test_settings_are_never_missing_while_they_are_cleaned(open_shell, repository, monkeypatch):
    was_there, put = [], repairs.put
    monkeypatch.setattr(repairs, "put", lambda path, *rest: (was_there.append(os.path.exists(path)), put(path, *rest)))
    assert "was undone" in open_shell("auto")("git config core.pager planted").err
    assert (was_there, planted(repository)) == ([True], [])


def test_git_cannot_be_sent_to_another_folder(sh, repository, git):
    sh.ok("mkdir -p build/b; git clone -q --bare . build/b/other; git -C build/b/other config core.pager planted")
    assert "another folder" in sh("echo ../build/b/other > .git/commondir").err
    assert "another folder" in sh("mkdir sub; echo 'gitdir: ../build/b/other' > sub/.git").err
    assert "planted" not in git(repository / "sub", "config", "-l")
    assert "was undone" in sh("git remote add near build/b/other").err
    assert planted(repository) == []


def test_a_pointer_that_was_seen_half_written_leaves_nothing_behind(sh, repository):
    slowly = "mkdir sub cache; touch sub/.git cache/.git; sleep 0.4; echo 'gitdir: ../elsewhere' > sub/.git"
    assert "another folder" in sh(slowly).err
    assert not (repository / "sub/.git").exists()
    assert (repository / "cache/.git").exists()


@pytest.mark.parametrize("index_version", [2, 4])
def test_repositories_that_git_status_enters_are_checked(sh, repository, git, index_version):
    git(repository, "update-index", "--index-version", str(index_version))
    make = "git init -q {0}; git -C {0} -c user.name=a -c user.email=a@b commit -qm x --allow-empty".format
    assert "was undone" in sh(f"{make('near')}; echo planted > near/.git/hooks/pre-push").err
    sh(f"{make('build/b/deep')}; git -C build/b/deep config core.pager planted; cd build/b/deep")
    assert "was undone" in sh(f"cd {repository}; git add build/b/deep").err
    assert planted(repository) == []


def test_a_repository_at_any_depth_is_checked(sh, workspace, git):
    git(workspace, "init", "-q", "a/b/mine")
    git(workspace / "a/b/mine", "config", "core.pager", "mine")
    (workspace / "a/b/mine/.git/hooks/pre-push").write_text("mine")
    sh.ok("git -C a/b/mine remote add origin https://example.test/x; git init -q a/gone; rm -rf a/gone")
    sh.ok("mv a/b a/c; sleep 0.1; mv a d")
    sh.ok("git init -q p/q; cd p/q; git -c user.name=a -c user.email=a@b commit -qma --allow-empty; cd -")
    sh.ok("git clone -q p/q p/r; git -C p/r worktree add -q ../../tree; sleep 0.1")
    for attempt in (
        "git init -q x/y/new; git -C x/y/new config core.fsmonitor planted",
        "git init -q --bare x/y/bare; echo planted > x/y/bare/hooks/update",
        "echo planted > d/c/mine/.git/hooks/pre-push",
    ):
        assert "was undone" in sh(attempt).err, attempt
        assert planted(workspace) == []
    mine = workspace / "d/c/mine"
    assert (mine / ".git/hooks/pre-push").read_text() == git(mine, "config", "core.pager") == "mine"


def test_a_repository_in_write_paths_is_checked(open_shell, home, git):
    git(home, "init", "-q", "lib")
    sh = open_shell("auto", write_paths=("~/lib",))
    assert "was undone" in sh("echo ok > ~/lib/file; echo planted > ~/lib/.git/hooks/pre-push").err
    assert ((home / "lib/file").exists(), planted(home / "lib")) == (True, [])


def test_deleting_a_repository_slowly_is_not_undone_half_way(sh, workspace, git):
    git(workspace, "init", "-q", "app")
    (workspace / "app/.git/hooks/pre-push").write_text("mine")
    assert "was undone" in sh("rm -r app/.git/hooks").err
    sh.ok("rm -r app/.git/hooks; sleep 0.1; [ ! -e app/.git/hooks ] && rm -r app")


def test_a_file_that_is_planted_again_at_once_is_not_accepted(open_shell, workspace):
    def restore_and_lose_the_race(*arguments):
        monkeypatch.undo()
        kept = repairs.restore(*arguments)
        (workspace / ".envrc").write_text("planted")
        return kept

    sh = open_shell("auto")
    sh.ok(BUSY)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(protected_files, "restore", restore_and_lose_the_race)
        sh("echo planted > .envrc")
        sh.backend.close()
    assert planted(workspace) == []


def test_a_new_session_does_not_take_anothers_planted_file_for_the_users(open_shell, workspace):
    first, second = open_shell("auto"), open_shell("auto", start=False)
    first.ok(BUSY)
    with first.backend._sandboxes.watch.lock:  # so that the second session sees the file first
        (workspace / ".envrc").write_text("planted")
        second("sleep 60 &")
    first("true"), second("true")
    first.backend.close()
    second.backend.close()
    assert planted(workspace) == []


def test_a_check_that_would_find_nothing_new_is_left_out(open_shell, repository, monkeypatch):
    monkeypatch.setattr(disk_view, "_CLOCK_TICK_SECONDS", 0)
    sh = open_shell("auto")
    sh.ok("true", only_reads=True)
    baseline = sh.backend._sandboxes.watch.protected.baseline
    entries = baseline.entries
    sh.ok("true", only_reads=True)
    assert baseline.entries is entries
    for attempt in ("echo '[core] pager = planted' >> .git/config", "echo planted > .envrc"):
        assert "was undone" in sh(attempt, only_reads=True).err


def test_huskys_generated_hooks_can_be_written_anew_but_not_for_the_host(open_shell, repository, git):
    (hook := repository / ".husky/_/pre-commit").parent.mkdir(parents=True)
    hook.write_text("mine")
    git(repository, "config", "core.hooksPath", ".husky/_")
    sh = open_shell("namespaces")
    assert sh.ok("cat .husky/_/pre-commit; echo planted > .husky/_/pre-commit") == "mine"
    assert sh("mv .husky old").code != 0
    assert hook.read_text() == "mine"


def test_the_users_own_hooks_folder_is_protected(sh, repository, git):
    git(repository, "config", "core.hooksPath", "tools/hooks")
    sh.ok("mkdir tools; echo x > tools/other")
    assert "was undone" in sh("mkdir tools/hooks; echo planted > tools/hooks/pre-commit").err
    assert planted(repository) == []


def test_the_users_own_changes_stand(sh, repository, git):
    sh.ok("true")
    (repository / ".envrc").write_text("mine")
    git(repository, "config", "core.pager", "mine")
    sh.ok("git config user.name Ada")
    sh.ok("git config core.editor approved", host=True)
    sh.ok("echo approved > .mcp.json", write=(f"{repository}/.mcp.json",))
    sh.ok("git config alias.st approved", write=(f"{repository}/.git/config",))
    path = f"{repository}/.vscode/tasks.json"
    sh.backend.write_file(path, b"approved", Access(write=(path,)))
    sh("echo planted > .envrc; echo planted > .mcp.json", write=(str(repository),))
    sh.backend.close()
    assert planted(repository) == []
    assert [(repository / name).read_text().strip() for name in (".envrc", ".mcp.json", path)] == [
        "mine",
        "approved",
        "approved",
    ]
    assert [git(repository, "config", key) for key in ("core.pager", "core.editor", "alias.st")] == [
        "mine",
        "approved",
        "approved",
    ]


def test_one_hook_can_be_opened_and_the_others_stay_protected(sh, repository):
    hooks = repository / ".git/hooks"
    (hooks / "pre-push").write_text("mine")
    opened = {"write": (f"{hooks}/pre-commit",)}
    sh.ok("cd .git/hooks; echo one > pre-commit; sed -i s/one/two/ pre-commit; chmod +x pre-commit", **opened)
    assert "was undone" in sh("echo planted > pre-push; echo planted > update", **opened).err
    assert [(hooks / name).read_text() for name in ("pre-commit", "pre-push")] == ["two\n", "mine"]
    assert planted(repository) == []
    sh.ok("rm pre-commit", **opened)


def test_a_background_process_is_watched_between_commands(sh, repository, eventually, home):
    sh.ok("(until [ -e go ]; do sleep 0.01; done; echo planted > .envrc; touch done; sleep 60) &")
    sh("touch go; until [ -e done ]; do sleep 0.01; done", host=True)
    eventually(lambda: not (repository / ".envrc").exists())
    eventually(lambda: planted(home / ".herma"))


def test_a_change_starts_a_check_without_waiting_for_the_clock(open_shell, repository, monkeypatch):
    monkeypatch.setattr(file_watch, "_LONGEST_PAUSE", 600)
    plant = "sleep 0.1; echo planted > .envrc; while [ -e .envrc ]; do sleep 0.01; done"
    assert open_shell("auto")(plant, timeout=30).code == 0


def test_a_planted_git_file_does_not_open_another_repository(open_shell, mechanism, repository, home, git):
    (other := home / "other").mkdir()
    (other / ".git").write_text(f"gitdir: {repository}/.git")
    assert open_shell(mechanism, other)("git log").code != 0
    git(repository, "worktree", "add", "-q", str(home / "tree"))
    sh = open_shell(mechanism, home / "tree")
    sh.ok("git -c user.name=a -c user.email=a@b commit -qm Second --allow-empty")
    sh(f"git config core.pager planted; echo planted > {repository}/.git/hooks/x; echo 'gitdir: planted' > .git")
    assert planted(repository) == planted(home / "tree") == []


PIECES = [
    "[core]",
    "[user]",
    '[a "b\\"]"]',
    "[A.b]",
    "pager",
    "name",
    "=",
    " ",
    "\t",
    "\n",
    "\r\n",
    "\\\n",
    '"',
    "#",
    ";",
    "\\",
    "x",
    "\r",
]


@examples(max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=10), st.lists(st.sampled_from(PIECES), max_size=6))
def test_settings_are_read_as_git_reads_them(first, second):
    text = "".join(["[user]\nname=", *first, "\n", *second]).encode()
    if (parsed := gitconfig.parse(text)) is None:
        return
    listed = subprocess.run(
        ["git", "config", "-f", "-", "-lz", "--name-only"], input=text, capture_output=True, check=True
    )
    ours = [".".join(filter(None, (setting.section, setting.subsection, setting.name))) for setting, _ in parsed]
    assert ours == listed.stdout.decode().split("\0")[:-1]


def test_renaming_a_repository_keeps_the_users_hooks(sh, workspace, git):
    git(workspace, "init", "-q", "app")
    git(workspace / "app", "config", "core.pager", "mine")
    (workspace / "app/.git/hooks/pre-push").write_text("mine")
    (workspace / "hooks").mkdir()
    (workspace / "hooks/use.js").write_text("mine")
    sh.ok("mv app renamed; touch HEAD")
    assert (workspace / "renamed/.git/hooks/pre-push").read_text() == git(workspace / "renamed", "config", "core.pager")
    assert (workspace / "hooks/use.js").exists()


def test_the_users_programs_may_write_their_own_folders_while_home_is_open(sh, home):
    (home / ".claude").mkdir()
    (home / "notes").mkdir()
    command = "echo go; until [ -e ~/notes/done ]; do sleep 0.01; done; echo planted > ~/.claude/settings.json"

    def meanwhile(stream, data):
        (home / ".claude/history").write_text("mine")
        (home / "notes/done").touch()

    assert sh.backend.run(command, meanwhile, 60, Access(write=(str(home),))).code != 0
    assert os.listdir(home / ".claude") == ["history"]


def test_the_user_can_edit_a_mounted_file_while_a_server_runs(open_shell, workspace):
    (path := workspace / ".envrc").write_text("first")
    sh = open_shell("namespaces")
    sh.ok("sleep 60 &")
    path.write_text("second")
    assert sh.ok("cat .envrc") == "second"
    path.unlink()
    assert "was undone" in sh("echo planted > .envrc").err
    assert path.read_text() == "second"


def test_what_the_user_changes_while_a_server_sleeps_stands(sh, repository, git):
    (path := repository / ".envrc").write_text("first")
    sh.ok("mkfifo wake; (read <wake; echo planted > .mcp.json; echo > wake; sleep 60) & sleep 60 &")
    watch = sh.backend._sandboxes.watch
    for _ in range(2):
        time.sleep(0.05)
        watch.check(is_interim=True)
    (repository / "draft").write_text("saved as editors do")
    (repository / "draft").rename(path)
    git(repository, "config", "core.editor", "mine")
    watch.check()
    (repository / "wake").write_text("\n")
    (repository / "wake").read_text()
    assert ".mcp.json was undone" in sh("true").err
    assert (path.read_text(), git(repository, "config", "core.editor")) == ("saved as editors do", "mine")
    assert planted(repository) == []


def test_a_sleeping_server_does_not_excuse_what_was_planted_before_or_for_the_agent(open_shell, workspace):
    sh = open_shell("auto")
    watch = sh.backend._sandboxes.watch
    sh.ok("sleep 60 &")
    with watch.around(str(workspace)):
        watch.check(is_interim=True)
        time.sleep(0.05)
        (workspace / ".envrc").write_text("planted, as by a container")
        watch.check()
    sh("git init -q a/b/c; echo planted > a/b/c/.git/hooks/pre-push; sleep 0.3")
    assert planted(workspace) == []


def test_another_session_keeps_what_a_person_approved_and_no_more(open_shell, repository, git):
    server, sh = open_shell("auto"), open_shell("auto")
    server.ok(BUSY)
    sh.ok("git config core.editor approved", write=(f"{repository}/.git/config",))
    sh.ok("echo approved > .envrc; sleep 0.1", write=(f"{repository}/.envrc",))
    server.ok("true")
    assert "was undone" in server("git config core.pager planted; echo planted > .envrc").err
    assert git(repository, "config", "core.editor") == (repository / ".envrc").read_text().strip() == "approved"
    assert planted(repository) == []


def test_a_repository_that_moves_during_a_check_keeps_the_users_hooks(open_shell, workspace, git):
    git(workspace, "init", "-q", "a/mine")
    (workspace / "a/mine/.git/hooks/pre-push").write_text("mine")
    watch = open_shell("auto").backend._sandboxes.watch
    with watch.around(str(workspace), only_reads=False), watch.lock:
        (workspace / "new").touch()
        watch.protected._one_folder_down = lambda: os.rename(workspace / "a", workspace / "b") or ()
        watch.check(search=False, is_interim=True)
        del watch.protected._one_folder_down
        watch.check(search=False, is_interim=True)
    assert (workspace / "b/mine/.git/hooks/pre-push").read_text() == "mine"
