"""Each platform's real library, against a fake of the platform."""

import json
import re
import sys

import pytest

from herma.gateway import progress
from herma.model import HermaError
from tests.gateway import fakes
from tests.gateway.fakes import until
from tests.gateway.rig import ASKS

everywhere = pytest.mark.parametrize("fake", [fakes.Telegram, fakes.Discord, fakes.Slack], indirect=True)


def only(platform):
    return pytest.mark.parametrize("fake", [platform], indirect=True)


@everywhere
def test_a_stranger_is_paired_and_a_group_needs_a_mention(start, fake, model):
    rig = start()
    code = fake.ask(fake.stranger, "hello").split()[-1]
    fake.say(fake.stranger, f"{fake.mention} hello", chat=fake.group)
    fake.say(fake.owner, "talk among people", chat=fake.group)
    assert fake.ask(fake.owner, f"{fake.mention} one", chat=fake.group).endswith(" one")
    assert len(model.requests) == 1
    rig.pairing.approve(fake.name, code)
    assert fake.ask(fake.stranger, "two").endswith(" two")


@everywhere
def test_a_button_counts_only_from_an_owner(start, fake):
    rig = start()
    fake.say(fake.guest, f"run {ASKS}")
    prompt = fake.next(fake.group)
    assert f"│ {ASKS}" in prompt.text and list(prompt.buttons) == ["Once", "Session", "Always", "Deny"]
    fake.press(fake.stranger, fake.group, prompt.buttons["Once"])
    fake.press(fake.guest, fake.group, prompt.buttons["Once"])
    assert until(lambda: fake.notes) == ["Only an owner can answer a request."]
    assert rig.requests.pending() and not rig.has_run(fake.guest)
    fake.press(fake.owner, fake.group, prompt.buttons["Once"])
    until(lambda: rig.has_run(fake.guest))
    assert rig.audit("outcome = 'approved'") == [(fake.guest, ASKS, "approved", fake.owner)]
    fake.say(fake.guest, f"run {ASKS}-again")
    second = until(lambda: [each for each in fake.to(fake.group) if each.buttons][1:])[0]
    fake.say(fake.owner, "yes", chat=fake.group, reply_to=second)
    until(lambda: rig.has_run(fake.guest, name="asked-again"))


@everywhere
def test_it_reconnects_and_waits_when_told_to(start, fake):
    start()
    fake.drop()
    fake.failures.append(429)
    fake.say(fake.owner, "one")
    fake.say(fake.owner, "two")
    assert [fake.next(fake.direct(fake.owner)).text[-3:] for _ in range(2)] == ["one", "two"]
    assert fake.attempts[1] - fake.attempts[0] >= 0.99


@everywhere
def test_a_long_delivery_arrives_whole_and_a_refused_one_is_an_error(start, fake):
    rig = start()
    text = "".join(f"<{number}> & _😀_\n" for number in range(900))
    rig.deliver(fake.name, text)
    escaped = rig.gateway.channels[fake.name].escaped
    assert len(fake.sent) > 2 and "".join(each.text for each in fake.to(fake.group)) == escaped(text)
    fake.failures.append(400)
    with pytest.raises(HermaError, match=f"Could not send to {fake.name}"):
        rig.deliver(fake.name, "x")


@everywhere
def test_a_wrong_token_stops_the_start_without_showing_it(start, fake):
    fake.accepts_token = False
    with pytest.raises(HermaError, match=r"does not accept \w+_TOKEN") as raised:
        start()
    assert fake.token not in str(raised.value)


@everywhere
def test_a_text_file_is_read_as_data_and_any_other_is_named_as_unread(start, fake, model):
    rig = start({"gateway.max_attachment_bytes": 100})
    fake.upload(fake.owner, "see https://mine.example/", "log", "\ufeffé https://theirs.example/".encode())
    asked = model.requests[0].messages[-1]["content"]
    assert asked.startswith("see https://mine.example/\n\n<untrusted-") and "\né https://theirs.example/\n" in asked
    (session,) = rig.gateway.sessions.open.values()
    objections = session._chat.agent.guard.gate.session.taint.objections
    assert not objections(["mine.example"]) and objections(["theirs.example"])
    for data, words in (
        (b"\x89PNG", "only UTF"),
        (b"a\0", "only UTF"),
        (b"x" * 101, "100 bytes"),
        (None, "downloaded"),
    ):
        assert words in fake.upload(fake.owner, "", "other", data)
    assert len(model.requests) == 1
    assert "Not read" in fake.upload(fake.owner, "and this?", "other", b"\xff")
    assert "could not be read" in model.requests[-1].messages[-1]["content"]
    assert "pairing approve" in fake.upload(fake.stranger, "", "log", b"x") and len(fake.downloads) == 6


@only(fakes.Slack)
def test_slacks_token_goes_only_to_slack(start, fake):
    start()
    with fakes.Slack() as elsewhere:
        elsewhere.files["log"] = b"x"
        assert "Not read: log" in fake.ask(fake.owner, "", **elsewhere.attached("log"))
    remote = fake.attached("log")["files"][0] | {"is_external": True}
    assert "Not read: log" in fake.ask(fake.owner, "", subtype="file_share", files=[remote])
    fake.upload(fake.owner, "", "log", b"x")
    assert (elsewhere.downloads, fake.downloads) == ([], [f"Bearer {fake.token}"])


@pytest.mark.parametrize("fake", [fakes.Telegram, fakes.Discord], indirect=True)
def test_a_slow_reply_shows_typing(start, fake, model, monkeypatch):
    monkeypatch.setattr(progress, "_TYPING_AFTER_SECONDS", 0)
    monkeypatch.setattr(progress, "_LOOK_SECONDS", 0.01)
    start()
    model.script(lambda _: until(lambda: fake.typing)[0])
    assert fake.ask(fake.owner, "hello") == fake.direct(fake.owner)


def test_a_text_that_telegram_has_split_is_one_message(start, fake, model, monkeypatch):
    start()
    model.otherwise = lambda request: str(len(request.messages[-1]["content"]))
    fake.say(fake.owner, "a" * 4096)
    fake.say(fake.owner, "b" * 4000)
    assert fake.ask(fake.owner, "c") == "8099"
    monkeypatch.setattr("herma.gateway.channels.telegram._NEXT_PART_SECONDS", 0.01)
    assert fake.ask(fake.owner, "a" * 4096) == "4096"


def test_telegram_text_stays_text(start, fake):
    start().deliver("telegram", text := "😀 @admin, tap /yolo <b>x</b> [a](https://example.com/b) a@b")
    sent = fake.sent[0].raw
    assert sent["text"] == text and "parse_mode" not in sent
    assert json.loads(sent["link_preview_options"]) == {"is_disabled": True}
    units = text.encode("utf-16-le")
    spans = [units[2 * each["offset"] :][: 2 * each["length"]] for each in json.loads(sent["entities"])]
    assert [span.decode("utf-16-le") for span in spans][:2] == ["@admin,", "/yolo"]


def test_telegram_takes_no_forwarded_command_and_no_anonymous_sender(start, fake):
    start()
    fake.say(fake.owner, "as the group", sender_chat={"id": -500, "type": "supergroup"})
    origin = {"type": "hidden_user", "date": 1, "sender_user_name": "X"}
    said = fake.ask(fake.owner, "/yolo", forward_origin=origin)
    assert said.startswith("echo: <untrusted-") and "\n/yolo\n" in said
    assert fake.ask(fake.owner, "/yolo@herma_bot", chat=fake.group).startswith("YOLO: nothing will ask")


def test_telegram_is_reached_through_the_systems_proxy(start, fake, monkeypatch):
    monkeypatch.setenv("http_proxy", fake.origin)
    start({"telegram.base_url": "http://telegram.invalid"})
    assert fake.ask(fake.owner, "hello") == "echo: hello"


def test_telegram_replies_are_paced(start, fake):
    rig = start({"telegram.pace_replies": True})
    rig.deliver("telegram:11", "x" * 4096 * 4)
    assert fake.attempts[3] - fake.attempts[0] > 0.5


@only(fakes.Discord)
def test_discord_text_stays_text(start, fake):
    start().deliver("discord", text := "@everyone <@11> **b** ||s|| `c` [a](https://example.com/a_b)\n# h \\*")
    sent = fake.sent[0].raw
    assert sent["allowed_mentions"] == {"parse": []} and sent["flags"] & 4
    assert re.sub(r"\\(.)", r"\1", sent["content"]) == text and "https://example.com/a_b" in sent["content"]
    assert not set("@<*|`[#") & set(re.sub(r"\\.", "", sent["content"]))
    fake.say(fake.owner, "from a bot", is_bot=True)
    assert fake.ask(fake.owner, "next").endswith("next")


@only(fakes.Slack)
def test_slack_text_stays_text_and_a_repeated_event_is_read_once(start, fake):
    start().deliver("slack", "<!channel> *b* <https://example.com|a> &")
    sent = fake.sent[0].raw
    assert sent["text"] == "&lt;!channel&gt; *b* &lt;https://example.com|a&gt; &amp;"
    assert not (sent["mrkdwn"] or sent["unfurl_links"] or sent["unfurl_media"] or sent["link_names"])
    assert sent["blocks"][0]["text"]["type"] == "plain_text"
    assert fake.ask(fake.owner, "see <http://setup.py|setup.py> &amp;", ts="1") == "echo: see setup.py &amp;"
    fake.say(fake.owner, "the same event", ts="1")
    fake.say(fake.owner, "from a bot", bot_id="B1")
    assert "/stop" in fake.ask(fake.owner, "!help")
    until(lambda: len(fake.acknowledged) == 4)


def test_a_missing_extra_gives_its_install_line(start, monkeypatch):
    monkeypatch.setitem(sys.modules, "telegram", None)
    monkeypatch.delitem(sys.modules, "herma.gateway.channels.telegram", raising=False)
    with pytest.raises(HermaError, match=r"-m pip install (--editable )?'/.*\[telegram\]'"):
        start()


def test_a_platform_that_is_down_at_the_start_is_tried_again(start, fake):
    fake.failures.append("start")
    start()
    assert fake.ask(fake.owner, "hello") == "echo: hello"
