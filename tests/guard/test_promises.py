"""What a prompt, a setting or an interrupt promises is what happens."""

import os
import secrets
import socket
import subprocess
import threading
import time

import pytest

from herma import Guard, HermaError, Refused
from herma.guard.building import built_once
from tests import sample_project
from tests.conftest import HERMA
from tests.guard.sandboxed import MECHANISMS, Person, fails, ok, open_guard, person, stubs
from tests.guard.test_sandboxed import port
from tests.needs import needs

__all__ = ["open_guard", "person", "port", "stubs"]


@pytest.fixture
def workspace(home):
    """With a file that is too large for a checkpoint, under `SMALL`."""
    project = sample_project.make(home)
    (project / "big.bin").write_bytes(bytes(2 << 20))
    (project / "small.bin").write_bytes(b"canary")
    return project


SMALL = "checkpoints: {max_file_mb: 1}\n"


@pytest.mark.parametrize("command", ["rm -rf notes {}", "rm -rf notes; rm {}", "rm -rf notes; : > {}"])
def test_undoable_is_said_of_the_whole_command(command, configure, open_guard, workspace):
    configure(SMALL)
    guard = open_guard(person := Person("deny"))
    guard.run(command.format("big.bin"))
    guard.run(command.format("small.bin") + "; rm -rf build")
    assert [request.blast_radius[-1] for request in person.asked] == [
        "Not undoable: big.bin (too large).",
        "`herma undo` can bring this back.",
    ]
    configure(SMALL + "approvals: {mode: smart}")
    smart = open_guard()
    refused = smart.run(command.format("big.bin"))
    assert not refused.ran
    assert "model.base_url" not in refused.output
    ok(smart, command.format("small.bin"))


def test_undo_is_not_promised_for_what_is_no_file(open_guard):
    open_guard(person := Person("deny")).run("rm -rf notes; git stash drop")
    assert "but not the rest" in person.asked[0].blast_radius[-1]


def test_a_move_to_the_private_temp_folder_asks_if_it_is_for_good(configure, open_guard, workspace):
    configure(SMALL)
    guard = open_guard()
    for target in ("/tmp/", "$TMPDIR/kept", "/tmp/kept"):
        assert "ends with the session" in fails(guard, f"mv big.bin {target}")
    ok(guard, "mv small.bin build /tmp/ && cp big.bin /tmp/ && mv /tmp/big.bin /tmp/other && mv big.bin notes/")


@needs("make")
@pytest.mark.parametrize("mechanism", MECHANISMS[:2])
def test_run_names_what_it_does_not_keep(mechanism, stubs, open_guard, herma, home, workspace):
    open_guard(mechanism=mechanism)
    (workspace / "Makefile").write_text("all:\n\t@cd $$(printenv HOME); mkdir -p .state .local/bin .local/x venv\n")
    name = f"/tmp/{secrets.token_hex(8)}"
    told = herma("run", f"make; echo a >{name}; git config --global user.name Ada").stderr
    lost = sorted([f"{home}/.gitconfig", f"{home}/.local/bin", f"{home}/venv", name])
    assert told.startswith(f"herma: not kept: {', '.join(lost)}. ")
    assert herma("run", f"touch kept {name} $TMPDIR/a; rm {name}").stderr == ""


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_a_write_path_that_is_missing_is_really_written(mechanism, configure, open_guard, home):
    open_guard(mechanism=mechanism)
    configure(f"sandbox: {{mechanism: {mechanism}, write_paths: [~/new.txt, ~/out/, ~/unused]}}")
    guard = open_guard()
    ok(guard, "echo a >~/new.txt; mkdir -p ~/out; echo c >~/out/c")
    ok(guard, "echo b >>~/new.txt")
    assert ok(guard, "cat ~/new.txt ~/out/c") == "a\nb\nc"
    assert ((home / "new.txt").read_text(), (home / "out/c").read_text()) == ("a\nb\n", "c\n")
    assert not (home / "unused").exists()


@needs("curl")
def test_once_opens_a_destination_for_one_command(stubs, open_guard, port):
    guard, fetch = open_guard(person := Person("once")), f"curl -sS localhost:{port}"
    assert ok(guard, f"{fetch}; {fetch}") == "servedserved"
    assert len(person.rules()) == 1
    assert guard.check_url(f"http://localhost:{port}/").verdict != "allow"
    person.answer = "deny"
    assert "was not approved" in fails(guard, fetch)
    with pytest.raises(Refused):
        guard.fetch(f"http://127.0.0.1:{port}/")
    person.answer = "session"
    assert ok(guard, fetch) == ok(guard, fetch) == "served"
    assert guard.fetch(f"http://127.0.0.1:{port}/").text == "served"
    assert len(person.rules()) == 3


@needs("curl")
def test_the_time_to_answer_is_not_the_commands(stubs, open_guard, port):
    guard = open_guard(lambda _: time.sleep(2.5) or "once")
    assert ok(guard, f"curl -sS localhost:{port}", timeout=2) == "served"
    late = guard.run("sleep 30", timeout=0.2)
    assert (late.exit_code, late.timed_out) == (124, True)


def test_an_interrupt_does_not_wait_for_a_long_checkpoint(workspace):
    for number in range(300):
        (workspace / str(number)).write_text("x")
    reports = []
    with Guard.load(workspace, on_progress=lambda done, _: (reports.append(done), guard.interrupt())) as guard:
        assert not guard.run("touch canary").ran
        with pytest.raises(HermaError, match="interrupted"):
            guard.write_file("canary", "x")
    assert reports == [64, 64] and not (workspace / "canary").exists()


@pytest.mark.parametrize("backend", ["local", "sandbox"])
def test_an_interrupt_during_the_checkpoint_stops_the_command(backend, configure, workspace):
    configure(f"terminal: {{backend: {backend}}}")
    with Guard.load(workspace, on_progress=lambda *_: guard.interrupt()) as guard:
        stopped = guard.run("touch canary")
    assert (stopped.ran, stopped.exit_code, (workspace / "canary").exists()) == (False, 130, False)
    with Guard.load(workspace) as guard:
        guard.interrupt()
        ok(guard, "touch canary")


def test_a_closed_guard_starts_nothing(workspace):
    with Guard.load(workspace) as guard:
        pass
    for call in (lambda: guard.run("touch canary"), lambda: guard.write_file("canary", "")):
        with pytest.raises(HermaError, match="closed"):
            call()
    assert not (workspace / "canary").exists()


@pytest.mark.parametrize(
    ("command", "options"),
    [(["ls"], {}), (None, {}), ("cat", {"stdin": "text"}), ("ls", {"timeout": -1}), ("ls", {"timeout": float("nan")})],
)
def test_bad_arguments_are_named(command, options, workspace):
    with Guard.load(workspace) as guard, pytest.raises(HermaError, match=", not "):
        guard.run(command, **options)


def test_threads_share_one_part():
    class Whole:
        @built_once
        def part(self):
            time.sleep(0.02)
            return object()

    whole, parts = Whole(), []
    threads = [threading.Thread(target=lambda: parts.append(whole.part)) for _ in range(8)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert parts == [whole.part] * 8


@pytest.mark.parametrize("closing", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
def test_closed_streams(closing, workspace):
    script = f"'{HERMA}' run 'cat; echo a; exit 7' {closing}; a=$?; '{HERMA}' check --batch {closing}; echo $a $?"
    done = subprocess.run(["sh", "-c", script], cwd=workspace, input=b"", capture_output=True, start_new_session=True)
    assert done.stdout.endswith(b"7 0\n")


def test_input_from_a_socket_as_node_gives_it(workspace):
    near, far = socket.socketpair()
    with near, far:
        near.sendall(b"given")
        near.shutdown(socket.SHUT_WR)
        assert subprocess.check_output([HERMA, "run", "cat"], cwd=workspace, stdin=far) == b"given"


def test_a_usage_error_repeats_no_secret(herma):
    token = "ghp_" + os.urandom(18).hex()
    told = herma("check", "echo", token).stderr
    assert "extra argument" in told
    assert token not in told


@pytest.mark.parametrize(
    ("command", "made", "opened"),
    [
        ("mkdir ~/Documents/new && touch ~/Documents/new/a", "new/a", "Documents"),
        ("mkdir -p ~/Documents/new && mv README.md ~/Documents/new/", "new/README.md", "Documents/new/"),
        ("cp -r src ~/Documents/new", "new/app.py", "Documents"),
        ("cp -a src ~/Documents", "src/app.py", "Documents"),
        ("cp README.md ~/Documents/", "README.md", "Documents/README.md"),
        ("mv README.md ~/Documents/", "README.md", "Documents"),
        ("mv README.md ~/Documents/thesis.txt", "thesis.txt", "Documents"),
        ("mv scripts ~/Documents/new", "new/hello.sh", "Documents"),
        ("ln -s ../project/README.md ~/Documents/new", "new", "Documents"),
    ],
)
def test_what_is_approved_outside_the_workspace_works(command, made, opened, open_guard, person, home):
    ok(open_guard(person), command)
    assert (home / "Documents" / made).is_file()
    assert [line for line in person.asked[0].scope if "sandbox.write" in line] == [f"sandbox.write: {home}/{opened}"]
