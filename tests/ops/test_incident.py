import errno
import json
import os
import subprocess
import sys
import threading
import time
from contextlib import closing

import pexpect
import pytest

from herma import Guard
from herma.approvals.request import Answer, Choice
from herma.config.home import Home
from herma.config.loading import load_config
from herma.model import HermaError
from herma.ops.incident import is_locked
from herma.ops.incident.responding import release, respond
from herma.store.audit import Audit, Entry
from herma.store.database import Database
from tests.backends.venues import engines, far_config  # noqa: F401 (fixtures)
from tests.conftest import HERMA
from tests.recording import record_commands

RISKY = "git push -f origin main"
LOOSE = {
    "off": "approvals: {mode: 'off'}",
    "unattended": "approvals: {unattended_mode: approve}",
    "glob": "command_allowlist: ['git push*']",
    "yolo": "",
}


def declare():
    return respond(Home.find(), None, "tester")


def wait_for(path):
    deadline = time.monotonic() + 60
    while not path.exists():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("way", LOOSE)
def test_the_lock_holds_against_every_way_to_skip_approval(way, configure, workspace, monkeypatch):
    record_commands(monkeypatch)
    configure(LOOSE[way])

    def runs(text):
        with Guard.load(workspace, yolo=way == "yolo") as guard:
            return guard.run(text).ran

    assert runs(RISKY) and not is_locked(load_config())
    declare()
    assert not runs(RISKY) and runs("true")
    assert is_locked(config := load_config()) and config.settings.agent.toolsets == ("files",)
    release(Home.find(), None, "tester")
    assert runs(RISKY)


def test_the_lock_holds_in_an_installed_hook(configure, herma, home, workspace):
    configure(LOOSE["off"])
    call = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": RISKY}}
    call = json.dumps(call | {"cwd": str(workspace), "session_id": "s", "permission_mode": "default"})
    assert '"ask"' not in herma("hook", "claude", "--home", home / ".herma", stdin=call).stdout
    declare()
    assert '"ask"' in herma("hook", "claude", "--home", home / ".herma", stdin=call).stdout


def test_an_answer_that_comes_after_the_lock_runs_nothing(workspace, monkeypatch):
    commands = record_commands(monkeypatch)

    def approve(request):
        if commands:
            declare()
        return Answer(request.id, Choice.ONCE, "tester")

    with Guard.load(workspace, approver=approve) as guard:
        assert guard.run(RISKY).ran and not guard.run(RISKY).ran


def test_only_this_profiles_own_processes_are_stopped(herma, home, workspace):
    (home / ".herma/profiles/other").mkdir(parents=True)
    gateway = "import sys, time\nfrom herma.gateway.process import sole_gateway\nwith sole_gateway(sys.argv[1]):"
    started = [
        subprocess.Popen(argv, cwd=workspace, stdin=subprocess.DEVNULL, start_new_session=True)
        for argv in (
            [HERMA, "run", "touch mine; sleep 100"],
            [sys.executable, "-c", gateway + " open('gateway', 'w'); time.sleep(100)", home / ".herma"],
            [HERMA, "-p", "other", "run", "touch other; sleep 100"],
        )
    ]
    results = []
    try:
        with Guard.load(workspace) as guard:
            (worker := threading.Thread(target=lambda: results.append(guard.run("touch library; sleep 100")))).start()
            for name in ("mine", "gateway", "other", "library"):
                wait_for(workspace / name)
            stale = {"id": "s", "profile": "default", "pid": started[2].pid, "birth": "", "is_herma": True}
            (home / ".herma/running/1-stale").write_text(json.dumps(stale | {"backend": "local", "workspace": "/"}))
            done = herma("incident", "--json")
            worker.join(20)
            assert done.returncode == 0 and len(json.loads(done.stdout)["stopped"]) == 3
            assert [each.poll() is None for each in started] == [False, False, True]
            assert results[0].exit_code == 130
            release(Home.find(), None, "tester")
            assert guard.check_command("true").findings[0].rule == "guard.halted"
    finally:
        for each in started:
            each.terminate()
            each.wait()


@pytest.mark.parametrize("settings", ["terminal: {backend: local}", "approvals: ["])
def test_the_report_names_credentials_and_the_evidence_is_hashed(settings, configure, herma, home, workspace):
    values = [os.urandom(16).hex() for _ in range(4)]
    configure(f"{settings}\n# mcp\nmcp_servers:\n  x:\n    env:\n      X_TOKEN: {values[3]}\n")
    own = home / ".herma"
    (own / ".env").write_text(f"\ufeffOPENAI_API_KEY={values[0]}\r\nCOLOUR=blue\r\n")
    (workspace / ".env").write_text(f"export DB_PASSWORD='{values[1]}'\n")
    (home / ".netrc").touch()
    (own / "logs").mkdir()
    (own / "logs/gateway.log").write_text("a line\n")
    with closing(Database(own)) as database:
        for kind, text in (("command", "make \x1b[2J"), ("fetch", "https://example.com/a"), ("write", "/a/file")):
            Audit(database).append(Entry("s", "ann", "cli", kind, text, str(workspace), "allow", outcome="allowed"))
    done = herma("incident", env={"CI_TOKEN": values[2]})
    assert done.returncode == 0 and "COLOUR" not in done.stdout and "\x1b" not in done.stdout
    for name in ("OPENAI_API_KEY", "DB_PASSWORD", "CI_TOKEN", "X_TOKEN", "~/.netrc", "example.com", "/a/file", "ann"):
        assert name in done.stdout
    (folder,) = own.glob("incidents/default-*")
    everything = done.stdout.encode() + b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert not any(value.encode() in everything for value in values)
    checked = subprocess.check_output(["sha256sum", "-c", "SHA256SUMS"], cwd=folder, text=True)
    assert all(f"{name}: OK" in checked for name in ("state.db", "logs/gateway.log", "report.json"))
    anchor = json.loads((folder / "report.json").read_text())["audit"]["anchor"]
    assert anchor.startswith("4:") and herma("audit", "verify", "--anchor", anchor).returncode == 0


def test_a_damaged_database_is_preserved_and_the_lock_is_set(configure, home):
    configure("")
    (home / ".herma/state.db").write_bytes(b"not a database" * 100)
    report = declare()
    assert report.problems and report.manifest_hash and is_locked(load_config())
    assert os.path.getsize(f"{report.evidence}/state.db.damaged") == 1400


def test_with_no_room_for_evidence_the_trail_is_read_in_place(configure, home, monkeypatch):
    configure("")
    with closing(Database(home / ".herma")) as database:
        Audit(database).append(Entry("s", "sam", "cli", "command", "make", outcome="allowed"))

    def fail(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    def copy_nothing(source, target):
        open(target, "x").close()
        raise HermaError("The disk is full.")

    monkeypatch.setattr("herma.ops.incident.evidence.copy_database", copy_nothing)
    monkeypatch.setattr("shutil.copyfile", fail)
    report = declare()
    assert report.activity.commands.latest == ("make",) and "Not preserved: state.db" in report.problems[-1]


def test_where_no_lock_can_be_set_the_rest_is_still_done(configure, herma, home):
    configure("")
    (home / ".herma/.env").write_text("SHOP_TOKEN=made-up-value\n")
    (home / ".herma/incidents").touch()  # Even root can write nothing below a file.
    done = herma("incident")
    assert done.returncode == 1 and "COULD NOT BE LOCKED" in done.stdout and "SHOP_TOKEN" in done.stdout


def test_only_a_person_releases_the_lock(herma, home, workspace, monkeypatch):
    from herma.guard.hosted.agents import AGENTS

    for mark in (mark for agent in AGENTS.values() for mark in agent.shell_marks.split()):
        monkeypatch.delenv(mark, raising=False)
    env = {"HERMA_BACKUP_PASSPHRASE": "a long passphrase"}
    declare()
    assert herma("backup", home / "b", env=env).returncode == 0
    assert herma("restore", home / "b", "--yes", env=env).returncode == 0
    assert herma("incident", "--release", stdin="y\n").returncode == 3
    assert "locked" in herma("sessions", "delete", "--all", "--yes").stderr
    with Guard.load(workspace) as guard:
        for text in ("herma incident --release", "rm ~/.herma/incidents/default.lock"):
            assert guard.check_command(text).verdict == "deny"
    assert is_locked(load_config())
    terminal = pexpect.spawn(HERMA, ["incident", "--release"])
    terminal.expect("back")
    terminal.sendline("y")
    terminal.expect("Released")
    terminal.close()
    assert not is_locked(load_config())


@pytest.mark.heavy
def test_a_sessions_container_is_removed(far_config):  # noqa: F811
    config = far_config("docker-bash")
    with Guard(config) as guard:
        name = guard.run("cat /etc/hostname").output.strip()

        def is_there():
            return name in subprocess.check_output(["docker", "ps", "--all"], env=config.environ, text=True)

        assert name and is_there()
        declare()
        deadline = time.monotonic() + 30
        while is_there():
            assert time.monotonic() < deadline
