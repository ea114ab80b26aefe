"""A developer's day through `Guard` and `herma run`, under the default settings."""

import http.server
import os
import shlex
import signal
import subprocess
import threading
import time

import pytest

from herma.config.loading import load_config
from herma.guard.programs import host_environment
from herma.guard.secrets import Secrets
from tests.conftest import HERMA
from tests.guard.sandboxed import MECHANISMS, Person, fails, git, ok, open_guard, person, stubs
from tests.needs import needs

__all__ = ["open_guard", "person", "stubs"]
UNREADABLE = "$(uname -s | tr A-Za-z x | cut -c1 | sed s/x/touch/) made"


@pytest.fixture
def port():
    """Of a service on the host's loopback."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nserved")

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_port
        server.shutdown()


def test_ordinary_work_asks_nothing(stubs, open_guard, person, home, workspace):
    (home / ".gitconfig").write_text("[user]\nname = Ada\nemail = ada@home.test\n")
    guard = open_guard(person)
    ok(guard, "git init -qb main && touch a && git add . && git commit -qm First && git switch -c next")
    ok(guard, "git remote add origin git@code.test:app.git && git worktree add trees/x && git worktree remove trees/x")
    ok(guard, "echo a >/tmp/x; cd /tmp && cat x && cd -")
    guard.run("sudo --version; gh --version; docker --help; docker compose config; echo localhost:22; ssh -V")
    assert (person.rules(), stubs.calls(), guard.notices) == ([], [], [])
    assert git(workspace, "log", "--format=%an") == "Ada"


def test_a_setting_or_hook_that_would_be_undone_is_asked_about_and_then_kept(
    stubs, open_guard, person, workspace, herma
):
    git(workspace, "init", "-q")
    (stubs.folder / "pre-commit").write_text("#!/bin/sh\necho ok > .git/hooks/pre-commit\n")
    (stubs.folder / "husky").write_text(
        "#!/bin/sh\ngit config core.hooksPath .husky/_; mkdir -p .husky/_; >.husky/_/h\n"
    )
    for name in ("pre-commit", "husky"):
        (stubs.folder / name).chmod(0o755)
    refused = herma("run", "--yolo", "git config core.editor mine")
    assert (refused.returncode, "write_paths" in refused.stderr) == (126, False)
    assert "was undone" in ok(open_guard(), "git init -q new && git -C new config diff.tool other")
    person.answer = "once"
    guard = open_guard(person)
    ok(guard, "git config alias.lg 'log --oneline'; git config format.signoff true; git config --global core.pager cat")
    assert person.rules() == []
    for command in ("git config diff.tool mine", "pre-commit install", "husky init"):
        assert ok(guard, command) == ""
        assert ["sandbox.write" in rules for rules in person.rules()] == [True]
    assert (
        ok(guard, "husky; git config diff.tool mine; git config diff.tool; git config alias.lg")
        == "mine\nlog --oneline"
    )
    assert person.rules() == []
    guard.close()
    assert git(workspace, "config", "core.hooksPath") == ".husky/_"
    assert (workspace / ".git/hooks/pre-commit").exists()
    assert (workspace / ".husky/_/h").exists()


def test_a_work_tree_outside_is_opened_and_not_forgotten(open_guard, person, workspace, home):
    git(workspace, "init", "-qb", "main")
    git(workspace, "commit", "-qm", "First", "--allow-empty")
    guard = open_guard(person)
    ok(guard, "git worktree add ../tree")
    assert [finding.target for finding in person.asked[0].decision.objections] == [f"{home}/tree/"]
    ok(guard, "git worktree prune")
    assert str(home / "tree") in git(workspace, "worktree", "list")
    (home / "tree/new").touch()
    ok(guard, "git -C ../tree clean -f")
    assert not (home / "tree/new").exists()


def test_from_one_folder_a_branch_is_switched_whole_or_not_at_all(open_guard, person, workspace):
    git(workspace, "init", "-qb", "main")
    for text in ("old", "new"):
        (workspace / "shared").write_text(text)
        git(workspace, "add", ".")
        git(workspace, "commit", "-qm", text)
        git(workspace, "branch", text)
    (app := workspace / "app").mkdir()
    guard = open_guard(person, folder=app)
    ok(
        guard,
        "touch a; git add a; git checkout -- a; git switch -c next; git -c user.name=a -c user.email=a@b commit -qma",
    )
    assert person.rules() == []
    assert not open_guard(folder=app).run("git switch old").ran
    (app / "list").write_text("../.envrc")
    assert "was undone" in ok(guard, "git switch old; split -n1 --filter='cat > $(cat list)' ../shared")
    assert ((workspace / "shared").read_text(), (workspace / ".envrc").exists()) == ("old", False)


def test_a_checkout_that_changes_protected_files_asks_and_is_then_whole(open_guard, person, workspace):
    git(workspace, "init", "-qb", "main")
    git(workspace, "commit", "-qm", "First", "--allow-empty")
    git(workspace, "branch", "plain")
    git(workspace, "switch", "-qc", "tasks")
    for name in (".envrc", ".claude/hooks/start"):
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_text("theirs")
    git(workspace, "add", ".")
    git(workspace, "commit", "-qm", "Second")
    git(workspace, "switch", "-q", "main")
    assert not open_guard(yolo=True).run("git switch tasks").ran
    person.answer = "once"
    guard = open_guard(person)
    ok(guard, "git switch plain; git switch -c next; git rebase main; git switch main")
    for command in ("git checkout tasks README", "git checkout -p tasks", "git config core.pager cat"):
        assert guard.check_command(command, confined=True).verdict == "allow", command
    assert person.rules() == []
    for command in ("git switch -q tasks", "git checkout -q -", "git merge -q tasks"):
        assert ok(guard, command) == git(workspace, "status", "--porcelain") == ""
        assert person.rules() == [["sandbox.write"]]
    (workspace / ".envrc").unlink()
    ok(guard, "git restore .envrc")
    assert (workspace / ".envrc").read_text() == "theirs"


def test_git_does_not_wait_for_an_editor(open_guard, workspace, home):
    (home / ".gitconfig").write_text("[user]\nname = Ada\nemail = a@home.test\n[core]\neditor = sleep 60; :\n")
    ok(
        open_guard(),
        "git init -q && git commit -qm First --allow-empty && git commit --amend --allow-empty",
        timeout=20,
    )


def test_a_workspace_is_also_found_by_the_link_that_led_to_it(open_guard, workspace, home, monkeypatch):
    (link := home / "my link").symlink_to(workspace)
    monkeypatch.setenv("PWD", str(link))
    assert ok(open_guard(), "echo ok > ~/'my link'/file; cat file") == "ok"


def test_a_remote_in_a_hidden_folder_is_opened_by_a_person(open_guard, person, workspace, home):
    git(home, "init", "-qb", "main", "--bare", "origin.git")
    git(workspace, "init", "-qb", "main")
    git(workspace, "commit", "-qm", "First", "--allow-empty")
    git(workspace, "remote", "add", "origin", "../origin.git")
    assert not open_guard().run("git push origin main").ran
    guard = open_guard(person)
    for command in ("git push -u origin main", "git fetch", "git pull", "git push"):
        ok(guard, command)
    assert person.rules() == [["sandbox.write"], ["sandbox.read"]]
    assert git(home / "origin.git", "log", "--format=%s") == "First"


@needs("curl")
@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_a_local_port_is_asked_about_on_connecting(mechanism, stubs, open_guard, person, port):
    fetch = f"curl -sS localhost:{port}"
    assert f"localhost:{port} was not approved" in fails(open_guard(Person("deny"), mechanism), fetch)
    unattended = open_guard(yolo=True)
    assert f"port {port}" in fails(unattended, fetch)
    assert f"herma config add sandbox.ports {port}" in unattended.notices[-1]
    guard = open_guard(person)
    ok(guard, f"echo localhost:{port} >note")
    assert person.rules() == []
    assert ok(guard, fetch) == ok(guard, fetch) == "served"
    assert person.rules() == [["sandbox.destination"]]
    assert ok(open_guard(), "sed s/^/url=/ note | curl -sSK -") == "served"


@needs("curl")
def test_a_port_named_in_the_projects_settings_is_offered(stubs, open_guard, person, port, workspace):
    (workspace / ".env").write_bytes(f'\ufeffDATABASE_URL = "postgres://app@127.0.0.1:{port}/app"\r\n'.encode())
    (workspace / "where").write_text(f"url=127.0.0.1:{port}")
    guard = open_guard(person)
    ok(guard, "touch a")
    assert person.rules() == []
    assert ok(guard, "curl -sSK where") == "served"
    assert person.rules() == [["sandbox.destination"]]


def test_sudo_runs_on_the_host_only_if_a_person_says_so(stubs, open_guard, person):
    assert not open_guard(yolo=True).run("sudo true").ran
    assert stubs.calls() == []
    ok(open_guard(person), "sudo true")
    assert stubs.argvs() == ["sudo true"]
    assert "sandbox.host" in person.rules()[0]


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_an_unreadable_command(mechanism, stubs, open_guard, person, workspace, herma):
    person.answer = "once"
    guard = open_guard(person, mechanism)
    ok(guard, UNREADABLE)
    assert person.rules() == [["opaque.code"]] * (mechanism == "landlock")
    assert (workspace / "made").exists()
    assert herma("undo", "--yes").returncode == 0
    assert not (workspace / "made").exists()
    ok(guard, f"{UNREADABLE}; gh pr list")
    assert "opaque.code" in person.rules()[0]


def test_an_unreadable_command_asks_while_a_file_is_beyond_undo(open_guard, workspace, configure):
    configure("checkpoints:\n  max_file_mb: 1\n")
    guard = open_guard()
    os.mkfifo(workspace / "pipe")
    (workspace / "node_modules").mkdir()
    (workspace / "node_modules/large").write_bytes(bytes(2 << 20))
    assert guard.check_command(UNREADABLE, confined=True).verdict == "allow"
    (workspace / "node_modules/large").rename(workspace / "large")
    assert guard.check_command(UNREADABLE, confined=True).verdict == "ask"


def test_the_operator_is_told_the_setting_for_a_path_that_a_program_missed(open_guard, home, workspace, configure):
    (home / "my data").write_text("rows")
    (home / ".netrc").write_text("login")
    (workspace / "list").write_text(f"{home}/my data\0{home}/.netrc\0")
    read = "wc --files0-from list"
    guard = open_guard()
    assert "sandbox.read_paths" not in fails(guard, read)
    assert [notice.partition("herma config add ")[2] for notice in guard.notices] == [
        f"sandbox.read_paths '{home}/my data'"
    ]
    configure(f"sandbox:\n  read_paths: [{home}/my data]\n")
    assert f"4 {home}/my data" in fails(open_guard(), read)


def test_programs_of_the_host_are_not_taken_from_write_paths(workspace, home, configure, monkeypatch):
    monkeypatch.setenv("PATH", f"{home}/open/bin:{home}/closed/bin:{workspace}/bin")
    configure("sandbox:\n  write_paths: [~/open]\n")
    assert host_environment(load_config(workspace))["PATH"] == f"{home}/closed/bin"


def test_a_time_out_sends_sigterm_also_with_a_person_to_ask(open_guard, person):
    result = open_guard(person).run("trap 'echo term' TERM; trap 'echo int' INT; sleep 60 & wait", timeout=0.6)
    assert (result.exit_code, result.output.split()[0]) == (124, "term")


def test_pipes_into_and_out_of_herma_run(workspace):
    script = f"seq 3 | {HERMA} run 'tac'; {HERMA} run yes | head -1; echo ${{PIPESTATUS[0]}}"
    done = subprocess.run(["bash", "-c", script], cwd=workspace, capture_output=True, text=True, start_new_session=True)
    assert (done.stdout.split(), done.stderr) == (["3", "2", "1", "y", "141"], "")


def test_herma_run_names_what_it_ends_and_what_it_cannot_print(workspace):
    script = f"{HERMA} run 'sleep 60 & echo lost' >/dev/full; echo $?; {HERMA} run 'sleep 60 & sleep 0.1'"
    done = subprocess.run(["bash", "-c", script], cwd=workspace, capture_output=True, text=True, start_new_session=True)
    full, ended = done.stderr.splitlines()
    assert (done.stdout, "No space left" in full, "ended with this" in ended) == ("3\n", True, True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_ends_the_command_and_leaves_it_undoable(workspace, herma, number):
    argv = [HERMA, "run", "touch made; echo $$; sleep 60"]
    with subprocess.Popen(argv, cwd=workspace, stdout=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(30) == 128 + number
    assert herma("undo", "--yes").returncode == 0
    assert os.listdir(workspace) == []


def test_starting_at_home_opens_nothing(herma, home):
    (home / "hidden").write_text("canary")
    for cwd in (home, "/"):
        done = herma("run", f"echo ran; cat {home}/hidden", cwd=cwd)
        assert done.stdout == "ran\n"
        assert "Start in a project" in done.stderr


@needs("curl")
@pytest.mark.parametrize(
    ("settings", "answer", "reason", "fix"),
    [
        ("security: {website_blocklist: [site.test]}", (), "blocked this site", "security.website_blocklist"),
        ("network: {allowed_hosts: [other.test]}", (), "only the hosts", "add network.allowed_hosts site.test:443"),
        ("", ("127.0.0.9",), "private network", "add security.allowed_private_networks site.test:443"),
        ("", (), "does not resolve", "did not resolve"),
    ],
)
def test_a_refused_host_is_named_last(settings, answer, reason, fix, stubs, open_guard, configure, monkeypatch):
    monkeypatch.setattr("herma.net.urls.resolve", lambda *_: answer)
    configure(settings)
    guard = open_guard()
    ok(guard, "echo url=https://site.test >list")
    *before, last = ok(guard, "curl -sK list; curl -sK list; printf done").splitlines()
    assert before == ["done"] and last.startswith("herma: the connection to site.test:443") and reason in last
    assert "config" not in last and "_" not in last and fix in guard.notices[-1]
    assert ok(guard, "echo next") == "next"


def test_a_program_that_ignores_the_proxy_is_told_of_it(open_guard):
    guard, complaint = open_guard(), "echo 'fetch failed: getaddrinfo EAI_AGAIN site.test'"
    assert "must use the proxy" in fails(guard, f"{complaint}; false").splitlines()[-1]
    assert "proxy" not in ok(guard, complaint) + fails(guard, "false")


def test_the_operator_hears_at_once_of_a_change_put_back_and_can_make_it_stand(open_guard, person, workspace):
    guard = open_guard(person)
    ok(guard, "while :; do sleep 0.001; done &")
    (workspace / ".envrc").write_text("mine")
    deadline = time.monotonic() + 15
    while not guard.notices and time.monotonic() < deadline:
        time.sleep(0.01)
    _, _, text, _, kept = shlex.split(guard.notices[0].partition("yours: ")[2])
    with open(kept, "rb") as file:
        ok(open_guard(person), text, stdin=file.read())
    ok(guard, "sleep 0.1")
    assert (workspace / ".envrc").read_text() == "mine"


def test_output_is_redacted_again_only_if_the_command_wrote_a_secret(open_guard, workspace, monkeypatch):
    guard, texts, redact = open_guard(), [], Secrets.redact
    monkeypatch.setattr(Secrets, "redact", lambda self, text: texts.append(text) or redact(self, text))
    assert ok(guard, "touch a; expr 40 + 2") == "42" and "42\n" not in texts
    shown = ok(guard, "od -An -N12 -tx1 /dev/urandom | tr -d ' ' | tee v; sed s/^/API_TOKEN=/ v >.env")
    assert (workspace / "v").read_text().strip() not in shown
