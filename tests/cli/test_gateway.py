import json
import os
import secrets
import socket
import subprocess
import sys
from contextlib import closing

import msgspec
import pytest

from herma.gateway import process
from herma.gateway.pairing import Pairing
from herma.model import HermaError
from herma.store.database import Database
from herma.store.requests import Requests
from herma.store.running import running_sessions
from tests.conftest import HERMA
from tests.gateway.fakes import Telegram, until
from tests.gateway.rig import ASKS, obey, write_profile
from tests.scripted_model import ScriptedModel


@pytest.fixture
def fake():
    with Telegram() as telegram:
        yield telegram


@pytest.fixture
def profile(home, fake):
    with ScriptedModel(otherwise=obey) as model:
        yield write_profile(home, model, fake)
        process.stop(str(home / ".herma"), 10)


def test_after_a_kill_nothing_is_lost_and_nothing_is_approved(herma, home, fake, profile):
    argv = [HERMA, "gateway", "run", "--allow-root"]
    with subprocess.Popen(argv, cwd=home, stderr=subprocess.PIPE, text=True) as first:
        try:
            code = fake.ask(fake.stranger, "hello").split()[-1]
            Pairing(profile).approve("telegram", code)
            fake.drop()
            assert fake.ask(fake.owner, f"run {ASKS}").startswith("Request")
            assert "approved" in fake.ask(fake.owner, "always") + fake.next(fake.owner).text
            fake.say(fake.owner, f"run {ASKS}-never")
            prompt = fake.next(fake.owner)
            until(lambda: any(fake.owner in each.read_text() for each in profile.glob("cache/unanswered.json")))
            second = herma(*argv[1:])
            assert second.returncode == 3 and "already running" in second.stderr
            assert f"process {first.pid}: telegram, cron" in herma("gateway", "status").stdout
        finally:
            first.kill()
        log = first.stderr.read() + (profile / "logs/gateway.log").read_text()
    assert "No upstream for" in log and fake.token[2:] not in log and code not in log
    assert (profile / "logs/gateway.log").stat().st_mode & 0o777 == 0o600
    assert herma("gateway", "status").returncode == 1

    assert herma("gateway", "restart", "--allow-root").stdout.startswith("Running as process")
    assert "ended while it was working" in fake.next(fake.owner).text
    fake.press(fake.owner, fake.owner, prompt.buttons["Once"])
    assert until(lambda: fake.notes) == ["That request is not open here."]
    with closing(Database(profile)) as database:
        assert Requests(database).get(prompt.buttons["Once"][5:]).status == "denied"
        assert database.query("SELECT text FROM audit WHERE outcome = 'approved'") == [(ASKS,)]
    assert fake.ask(fake.stranger, "hello") == "echo: hello"
    assert fake.ask(fake.owner, f"run {ASKS}").startswith("result:")
    listing = fake.ask(fake.owner, "run ls")
    assert "asked" in listing and "never" not in listing

    (profile / "config.yaml").write_text("{")
    assert herma("gateway", "restart", "--allow-root").returncode == 3 and process.running(str(profile))
    assert herma("gateway", "stop").stdout.startswith("Stopped") and not process.running(str(profile))
    assert "has stopped" in (profile / "logs/gateway.log").read_text()


def test_an_incident_stops_a_dashboard_that_covers_the_profile(herma, home):
    herma("profile", "create", "other")
    argv, pipe = ["dashboard", "--port", "0"], {"cwd": home, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([HERMA, *argv], **pipe) as all_,
        subprocess.Popen([HERMA, "-p", "other", *argv], **pipe) as own,
    ):
        try:
            until(lambda: len(running_sessions(str(home / ".herma"))) == 2)
            result = herma("incident")
            assert result.returncode == 0 and f"the dashboard, process {all_.pid}" in result.stdout
            assert (all_.wait(10), own.poll()) == (0, None)
        finally:
            all_.kill()
            own.kill()


def test_root_needs_a_flag(monkeypatch):
    from click.testing import CliRunner

    from herma.cli.app import app

    monkeypatch.setattr(os, "geteuid", lambda: 0)
    assert "--allow-root" in str(CliRunner().invoke(app, ["gateway", "run"]).exception)


@pytest.mark.parametrize("token", ["t", ""])
def test_an_open_door_on_the_local_backend_does_not_start(herma, configure, token):
    configure("terminal:\n  backend: local\n")
    result = herma("gateway", "run", "--allow-root", env={"SLACK_BOT_TOKEN": token, "GATEWAY_ALLOW_ALL_USERS": "1"})
    assert result.returncode == 3 and "GATEWAY_ALLOW_ALL_USERS lets anyone" in result.stderr


def test_a_start_that_fails_in_the_background_says_why(herma, home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        variables = {"API_SERVER_ENABLED": "1", "API_SERVER_KEY": secrets.token_hex(16)}
        variables["API_SERVER_PORT"] = str(taken.getsockname()[1])
        for verb in ("restart", "run"):
            result = herma("gateway", verb, "--allow-root", env=variables)
            assert result.returncode == 3 and result.stderr.count("choose another with API_SERVER_PORT") == 1
    assert "it is in use" in (home / ".herma/logs/gateway.log").read_text()


def test_who_lists_every_door(herma, configure):
    configure("terminal: {backend: local}\nwebhook: {routes: {ci: {secret_env: CI_SECRET, prompt: Go}}}")
    variables = {"TELEGRAM_BOT_TOKEN": "t", "TELEGRAM_ALLOWED_USERS": "1", "TELEGRAM_ALLOW_ALL_USERS": "1"}
    result = herma("gateway", "who", "--json", env=variables | {"API_SERVER_ENABLED": "1"})
    assert [(each["why"], each["is_owner"]) for each in map(json.loads, result.stdout.splitlines())] == [
        ("TELEGRAM_ALLOW_ALL_USERS", False),
        ("TELEGRAM_ALLOWED_USERS", True),
        ("whoever holds CI_SECRET", False),
        ("whoever holds API_SERVER_KEY", False),
    ]
    assert "does not start" in result.stderr


def test_a_process_that_only_has_the_recorded_id_is_left_alone(tmp_path):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as other:
        try:
            stale = msgspec.json.encode(process.Running(other.pid, "0", 0))
            (tmp_path / "gateway.pid").write_bytes(stale)
            assert process.stop(str(tmp_path), 1) is None
            with process.sole_gateway(str(tmp_path)):
                assert process.running(str(tmp_path)).pid == os.getpid()
                (tmp_path / "gateway.pid").write_bytes(stale)
                with pytest.raises(HermaError, match="cannot be found from here"):
                    process.stop(str(tmp_path), 1)
            assert other.poll() is None
        finally:
            other.kill()


def test_who(herma, home):
    assert herma("gateway", "who").stdout == "Nobody can get in by chat.\n"
    Pairing(home / ".herma").add_user("telegram", "2", "Bo")
    variables = {"TELEGRAM_BOT_TOKEN": "t", "TELEGRAM_ALLOWED_USERS": "1"}
    result = herma("gateway", "who", env=variables)
    assert [line.split() for line in result.stdout.splitlines()] == [
        ["telegram", "1", "owner", "TELEGRAM_ALLOWED_USERS"],
        ["telegram", "2", "guest", "paired", "(Bo)"],
    ]
    assert "Guests get no MCP servers" in result.stderr and "Warning" not in result.stderr
    assert json.loads(herma("gateway", "who", "--json").stdout)["why"] == "paired"
