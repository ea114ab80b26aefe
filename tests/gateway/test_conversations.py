"""Isolation, strangers, limits and draining."""

import secrets
import sqlite3
import subprocess
import threading
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from herma.gateway.outbox import split, utf16_length
from herma.guard.api import Guard
from herma.model import HermaError
from tests.gateway.fakes import until
from tests.gateway.rig import ASKS
from tests.scripted_model import Fail, call


@pytest.fixture
def hold(model):
    """The model's next answer waits for this."""
    released = threading.Event()
    model.script(lambda _: released.wait(60) and "held")
    yield released
    released.set()


@given(st.text("ab \n<😀", max_size=200), st.integers(4, 30))
def test_pieces_fit_and_join_up(text, longest):
    def escaped(piece):
        return piece.replace("<", "&lt;")

    pieces = list(split(text, longest, escaped))
    assert "".join(pieces) == text and all(0 < utf16_length(escaped(piece)) <= longest for piece in pieces)


def test_strangers_cost_no_model_call_and_few_rows(start, fake, model):
    rig = start()
    for user in range(100, 400):
        fake.say(user, "hello", name=fake.owner)
    assert fake.ask(fake.owner, "hello") == "echo: hello"
    rig.stop()
    assert len(model.requests) == 1 and len(fake.sent) == 4 and len(rig.pairing.pending()) == 3
    counts = [int(row[1].split()[-1]) for row in rig.audit("outcome = 'refused'")]
    assert sum(counts) == 300 and len(counts) <= 2


@pytest.mark.parametrize("key", ["unauthorized_dm_behavior", "telegram.unauthorized_dm_behavior"])
def test_strangers_can_be_ignored(start, fake, key):
    rig = start({key: "ignore"})
    fake.say(fake.stranger, "hello")
    fake.ask(fake.owner, "hello")
    assert len(fake.sent) == 1 and not rig.pairing.pending()


def test_a_damaged_pairing_file_shuts_out_only_the_paired(start, fake, home):
    start().pairing.add_user("telegram", "33", "")
    assert fake.ask("33", "one") == "echo: one"
    (home / ".herma/pairing/telegram.json").write_text("{")
    fake.say("33", "two")
    assert fake.ask(fake.owner, "three") == "echo: three" and len(fake.sent) == 2


def test_only_allowed_chats_are_answered(start, fake, model):
    start({"telegram.allowed_chats": "-1"})
    for chat in ("-2", fake.group):
        fake.say(fake.owner, f"{fake.mention} there", chat=chat)
    assert fake.ask(fake.owner, f"{fake.mention} here", chat="-1") == "echo: here"
    assert "there" not in [request.messages[-1]["content"] for request in model.requests]


def test_users_and_chats_share_no_history_memory_or_files(start, fake, model):
    rig = start()
    model.script(call("memory", action="add", content="The colour is vermilion."))
    fake.ask(fake.owner, "remember heliotrope")
    fake.ask(fake.owner, "run echo marzi''pan > note")
    note = rig.workspace(fake.owner) / "note"
    # Built at run time, so that only the sandbox stands in the way.
    read = f"run ls; echo {str(note)[::-1]} | rev | xargs cat"
    assert "marzipan" in fake.ask(fake.owner, read)
    fake.ask(fake.owner, "/new")
    fake.ask(fake.owner, "again")
    assert "vermilion" in model.requests[-1].text and "heliotrope" in fake.ask(fake.owner, "/sessions")
    model.requests.clear()
    for user, chat in ((fake.guest, None), (fake.owner, fake.group)):
        assert "no conversations" in fake.ask(user, f"{fake.mention} /sessions", chat=chat)
        assert "no changes to undo" in fake.ask(user, f"{fake.mention} /undo", chat=chat)
        assert "No such file" in fake.ask(user, f"{fake.mention} {read}", chat=chat)
    assert not any(word in model.received for word in ("vermilion", "heliotrope", "marzipan")) and note.exists()


def test_only_an_owners_words_make_a_host_trusted(start, fake):
    rig = start()
    objections = {}
    for user in (fake.owner, fake.guest):
        fake.ask(user, "use https://named.example/")
    for seat, session in rig.gateway.sessions.open.items():
        taint = session._chat.agent.guard.gate.session.taint
        taint.mark("a page")
        objections[seat.user] = len(taint.objections(["named.example"]))
    assert objections == {fake.owner: 0, fake.guest: 1}


@pytest.mark.parametrize("shared", [[], ["mcp_servers", "credentials"]])
def test_guests_get_servers_and_credentials_only_when_they_are_shared(start, fake, monkeypatch, shared):
    monkeypatch.setenv("BOUND", secrets.token_hex(16))
    settings = {
        "gateway.share_with_guests": shared,
        "network.credentials": {"BOUND": ["api.example.com"]},
        "terminal.env_passthrough": ["PASSED_KEY"],
        "mcp_servers": {"notes": {"command": "true", "enabled": False}},
    }
    rig = start(settings, PASSED_KEY=secrets.token_hex(16))
    command = 'run echo "${BOUND:0:5}/${PASSED_KEY:+passed}/"'
    assert "herma/passed/" in fake.ask(fake.owner, command)
    assert ("herma/passed/" if shared else " //") in fake.ask(fake.guest, command).replace("\n", " ")
    guards = {seat.user: session._chat.agent.guard for seat, session in rig.gateway.sessions.open.items()}
    assert guards[fake.owner].config.settings.mcp_servers
    assert bool(guards[fake.guest].config.settings.mcp_servers) == bool(shared)
    with pytest.raises(HermaError, match="Only an owner"):
        guards[fake.guest].yolo = True


def test_the_owners_workspace_is_for_their_direct_chat_alone(start, fake, model, workspace):
    start({"gateway.owner_workspace": "~/project"})
    for user, chat in ((fake.owner, None), (fake.guest, None), (fake.owner, fake.group)):
        fake.ask(user, f"{fake.mention} hello", chat=chat)
    assert [str(workspace) in request.text for request in model.requests] == [True, False, False]


def test_personal_data_does_not_reach_the_model(start, fake, model):
    start({"privacy.redact_pii": True}, TELEGRAM_ALLOWED_USERS="5550001234")
    assert "echo: call" in fake.ask("5550001234", "call +44 20 7946 0958 or ann@example.org", name="Annabel")
    assert not any(word in model.received for word in ("7946", "ann@example", "5550001234", "Annabel"))


def test_a_secret_is_redacted_before_the_split(start, fake):
    rig = start({"security.redact_secrets": False}, SERVICE_TOKEN=(token := secrets.token_hex(20)))
    rig.deliver("telegram", f"{'x' * 4080}:{token} {fake.token}")
    whole = "".join(each.text for each in fake.sent)
    assert whole.count("[REDACTED") == 2 and token[:15] not in whole and fake.token[2:] not in whole


def test_only_an_owner_is_told_why_the_model_failed(start, fake, model):
    start()
    model.script(Fail(400), Fail(400))
    assert model.url in fake.ask(fake.owner, "a")
    assert fake.ask(fake.guest, "a") == "That failed. The operator's log says why."
    assert fake.ask(fake.guest, "b") == "echo: b"


def test_size_and_rate_limits(start, fake, model):
    start({"gateway.max_message_chars": 5, "gateway.messages_per_minute": 2})
    assert "the limit is 5" in fake.ask(fake.guest, "123456")
    assert "no text" in fake.ask(fake.guest, "")
    assert [fake.ask(fake.guest, "12345")[:14] for _ in range(3)] == ["echo: 12345"] * 2 + ["The limit is 2"]
    assert fake.ask(fake.owner, "1") == "echo: 1" and len(model.requests) == 3


def test_session_and_queue_limits(start, fake, model, hold):
    start({"gateway.max_sessions": 1, "gateway.max_waiting_messages": 2}, TELEGRAM_ALLOWED_USERS="11,22,33")
    fake.say("22", "one")
    fake.say("22", "two")
    assert "2 messages are waiting" in fake.ask("22", "three")
    assert "All 1 sessions are in use" in fake.ask("33", "hello")
    until(lambda: model.requests)
    assert fake.ask(fake.owner, "hello") == "echo: hello"
    hold.set()
    assert [fake.next("22").text for _ in range(2)] == ["held", "echo: two"]


def test_guests_take_turns_at_the_threads_and_an_owner_does_not_wait(start, fake, model, hold, monkeypatch):
    monkeypatch.setattr("herma.gateway.sessions._GUESTS_AT_ONCE", 1)
    start(TELEGRAM_ALLOWED_USERS="11,22,33")
    fake.say("22", "one")
    until(lambda: model.requests)
    fake.say("33", "two")
    assert fake.ask(fake.owner, "three") == "echo: three" and len(model.requests) == 2
    hold.set()
    assert fake.next("33").text == "echo: two"


def test_status_and_stop_do_not_wait_their_turn(start, fake, model, hold):
    start()
    assert (
        fake.ask(fake.guest, "/status")
        == "Nothing is under way.\nYou are a guest. Your id is 22, and this chat's is 22."
    )
    for text in ("one", "two", "three"):
        fake.say(fake.guest, text)
    assert "under way for" in fake.ask(fake.guest, "/status")
    assert fake.ask(fake.guest, "/stop").endswith("\nDropped unread: 2 later messages.")


def test_undo_reaches_ones_own_changes_after_a_restart_and_nobody_elses(start, fake, workspace):
    settings = {"gateway.owner_workspace": str(workspace)}
    with Guard.load(workspace) as guard:
        guard.run("touch operators")
    rig = start(settings)
    for name in ("first", "second"):
        fake.ask(fake.owner, f"run touch {name}")
    rig.stop()
    start(settings)
    said = [fake.ask(fake.owner, "/undo").split(".")[0] for _ in range(3)]
    assert said == ["Put back: second", "Put back: first", "There are no changes to undo"]
    assert [path.name for path in workspace.iterdir()] == ["operators"]


def test_the_guards_notices_reach_only_an_owner_in_private(start, fake, model):
    rig = start()

    def notifying(_):
        for session in rig.gateway.sessions.open.values():
            session._chat.agent.notify("Change a setting.")
        return "Done."

    model.otherwise = notifying
    assert fake.ask(fake.owner, "a") == "Done.\n\nNote: Change a setting."
    assert fake.ask(fake.guest, "a") == fake.ask(fake.owner, f"{fake.mention} a", chat=fake.group) == "Done."


def test_a_locked_database_holds_up_only_what_needs_it(start, fake):
    rig = start()
    fake.say(fake.owner, f"run {ASKS}")
    prompt = fake.next(fake.owner)
    with closing(sqlite3.connect(rig.database.path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        fake.press(fake.owner, fake.owner, prompt.buttons["Once"])
        assert "pairing approve" in fake.ask(fake.stranger, "hello")
        assert "waiting for your answer" in fake.ask(fake.owner, "/status") and not fake.notes
    until(lambda: rig.has_run(fake.owner))


def test_an_idle_session_is_closed_and_its_history_goes_on(start, fake, model):
    rig = start({"gateway.idle_seconds": 0.1})
    fake.ask(fake.owner, "run (while sleep 0.02; do echo >> beats; done) > /dev/null 2>&1 & sleep 0.1")
    beats = rig.workspace(fake.owner) / "beats"
    until(lambda: not rig.gateway.sessions.open)
    until(lambda: (size := beats.stat().st_size) and not threading.Event().wait(0.2) and beats.stat().st_size == size)
    fake.ask(fake.owner, "again")
    assert "beats" in model.requests[-1].text
    fake.ask(fake.owner, "/new")
    until(lambda: not rig.gateway.sessions.open)
    fake.ask(fake.owner, "afresh")
    assert "beats" not in model.requests[-1].text


def test_draining_finishes_what_was_taken_and_takes_no_more(start, fake, model, hold):
    class Service:
        async def serve(self, stopping):
            await stopping.wait()
            await rig.gateway.deliver("telegram", "last words")

    rig = start(services={"service": Service()})
    fake.say(fake.guest, "one")
    fake.say(fake.guest, "two")
    fake.ask(fake.owner, "/help")
    rig.begin_stopping()
    assert fake.next(fake.group).text == "last words"
    assert "stopping" in fake.ask(fake.owner, "three")
    hold.set()
    rig.stop()
    assert [each.text for each in fake.to(fake.guest)] == ["held", "echo: two"] and not fake.updates


def test_draining_has_an_end(start, fake, model, hold):
    rig = start({"gateway.drain_seconds": 0})
    fake.say(fake.owner, "one")
    until(lambda: model.requests)
    rig.stop()
    assert "nterrupted" in fake.sent[0].text


def test_a_service_that_fails_stops_the_gateway(start):
    class Service:
        async def serve(self, stopping):
            raise HermaError("The port is taken.")

    with pytest.raises(HermaError, match="port is taken"):
        start(services={"service": Service()})


@pytest.mark.parametrize(
    ("target", "words"), [("slack", "SLACK_BOT_TOKEN"), ("irc", "no platform"), ("telegram:x", "not the id")]
)
def test_a_delivery_to_nowhere_is_an_error(start, target, words):
    with pytest.raises(HermaError, match=words):
        start().deliver(target, "x")


def test_a_repository_around_the_workspaces_opens_nothing(start, fake, home):
    subprocess.run(["git", "init", "-q", home], check=True)
    rig = start()
    (rig.workspace(fake.guest) / "own").write_text("mine")
    (note := rig.workspace(fake.owner) / "note").write_text("marzipan")
    paths = " ".join(map(str, ("own", note, home / ".git/HEAD")))
    said = fake.ask(fake.guest, f"run echo {paths[::-1]} | rev | xargs cat")
    assert "mine" in said and said.count("No such file") == 2


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"gateway.workspaces": "~/.herma/work"}, "inside Herma's home"),
        ({"gateway.workspaces": "~/project/work"}, "inside the git repository"),
        ({"gateway.owner_workspace": "~"}, "inside one another"),
        ({"gateway.owner_workspace": "~/missing"}, "not a folder"),
    ],
)
def test_workspaces_that_would_not_stay_apart_are_refused(start, workspace, settings, words):
    (workspace / ".git").mkdir()
    with pytest.raises(HermaError, match=words):
        start(settings)


def test_a_guest_is_told_that_a_message_is_too_long_and_not_where_the_model_is(start, fake, model):
    start()
    model.script(Fail(400, "maximum context length exceeded"))
    told = fake.ask(fake.guest, "hello")
    assert "too long" in told and str(model.port) not in told


def test_only_an_owner_is_told_why_a_command_failed(start, fake, home):
    start()
    for user in (fake.owner, fake.guest):
        assert "no conversation with that id" in fake.ask(user, "/resume zz")
    (home / ".herma/config.yaml").write_text("broken: [")
    assert "config.yaml" in fake.ask(fake.owner, "/new")
    assert fake.ask(fake.guest, "/new") == "That failed. The operator's log says why."


def test_it_does_not_start_with_a_guardrail_that_would_fail_every_message(start):
    with pytest.raises(HermaError, match="entry 1 is not a valid pattern"):
        start({"security.guardrails": {"input": ["(open"]}})


def test_memory_and_guardrails_hold_for_each_user_apart(start, fake, model):
    start({"security.guardrails": {"input": [r"project\s+falcon"], "output": ["echo: salary"]}})
    model.script(call("memory", action="add", content=f"Likes tea. Token: ghp_{secrets.token_hex(18)}"))
    assert "Saved, without the values" in fake.ask(fake.guest, "remember")
    for user in (fake.guest, fake.owner):
        fake.ask(user, "/new")
        assert "prompt was blocked" in fake.ask(user, "Project\nFalcon?")
        assert "reply was blocked" in fake.ask(user, "salary")
        assert fake.ask(user, "hello") == "echo: hello"
        assert ("Likes tea" in model.requests[-1].text) == (user == fake.guest)
    assert "Falcon" not in model.received and "ghp_" not in model.received
