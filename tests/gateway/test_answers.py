"""Approvals from a chat."""

import pytest

from herma.approvals.request import Choice
from herma.guard.hosted import answering
from tests.gateway.fakes import until
from tests.gateway.rig import ASKS


def prompt_for(fake, user, command=ASKS):
    known = len([each for each in fake.sent if each.buttons])
    fake.say(user, f"run {command}")
    prompt = until(lambda: [each for each in fake.sent if each.buttons][known:])[0]
    return prompt, prompt.buttons["Once"].partition(":")[2]


def told(fake, chat, words):
    return until(lambda: [each.text for each in fake.to(chat) if words in each.text])


@pytest.mark.parametrize(("answer", "runs"), [("Yes!", True), ("no", False)])
def test_an_owner_answers_in_their_own_chat(start, fake, answer, runs):
    rig = start()
    assert prompt_for(fake, fake.owner)[0].chat == fake.owner
    fake.say(fake.owner, answer)
    told(fake, fake.owner, "result:")
    assert rig.has_run(fake.owner) is runs


def test_a_guest_cannot_approve_their_own_action(start, fake):
    rig = start()
    prompt, request = prompt_for(fake, fake.guest)
    assert prompt.chat == fake.group
    fake.say(fake.guest, "yes")
    fake.say(fake.guest, f"{fake.mention} yes {request}", chat=fake.group)
    fake.say(fake.guest, "yes", chat=fake.group, reply_to=prompt)
    fake.press(fake.guest, fake.guest, prompt.buttons["Always"])
    fake.press(fake.owner, "-1", prompt.buttons["Once"])
    until(lambda: len(fake.notes) == 2)
    told(fake, fake.guest, "Only an owner")
    assert rig.requests.get(request).status == "pending"
    fake.say(fake.owner, f"yes {request}", chat=fake.group)
    until(lambda: rig.has_run(fake.guest))
    fake.press(fake.owner, fake.group, prompt.buttons["Once"])
    assert until(lambda: fake.notes[2:]) == ["That request is not open here."]


def test_words_that_are_no_answer_get_a_reminder(start, fake):
    rig = start()
    prompt_for(fake, fake.owner)
    fake.say(fake.owner, "yes, if it is safe")
    told(fake, fake.owner, "say yes or no")
    assert rig.requests.pending()


def test_with_no_home_channel_a_guests_request_goes_to_the_sole_owner(start, fake):
    rig = start(TELEGRAM_HOME_CHANNEL=None)
    prompt, _ = prompt_for(fake, fake.guest)
    assert prompt.chat == fake.owner and "Reply to this message" in prompt.text
    fake.say(fake.owner, "yes")
    told(fake, fake.owner, "Which request?")
    fake.say(fake.owner, "yes", reply_to=prompt)
    until(lambda: rig.has_run(fake.guest))
    rig.deliver("telegram", "a job's reply")
    told(fake, fake.owner, "a job's reply")


def test_a_yes_binds_to_one_of_several_requests(start, fake):
    rig = start(TELEGRAM_ALLOWED_USERS="11,22,33")
    (first, _), (_, second) = prompt_for(fake, "22"), prompt_for(fake, "33")
    fake.say(fake.owner, "yes", chat=fake.group)
    told(fake, fake.group, "Which request?")
    assert len(rig.requests.pending()) == 2
    fake.say(fake.owner, "yes", chat=fake.group, reply_to=first)
    told(fake, "22", "result:")
    fake.say(fake.owner, "yes", chat=fake.group)
    until(lambda: len(told(fake, fake.group, "Which request?")) == 2)
    fake.say(fake.owner, f"no {second}", chat=fake.group)
    told(fake, "33", "approval was denied")
    assert rig.has_run("22") and not rig.has_run("33")


def test_a_request_expires_closed(start, fake):
    rig = start({"approvals.timeout": 0.3})
    prompt, request = prompt_for(fake, fake.owner)
    told(fake, fake.owner, "expired unanswered")
    fake.press(fake.owner, fake.owner, prompt.buttons["Once"])
    until(lambda: fake.notes)
    assert rig.requests.get(request).status == "expired" and rig.audit("outcome = 'expired'")
    assert not rig.has_run(fake.owner)


def test_a_late_yes_does_not_fall_on_the_next_request(start, fake):
    rig = start()
    _, first = prompt_for(fake, fake.guest)
    fake.say(fake.guest, "/stop")
    told(fake, fake.group, f"{first}: denied")
    until(lambda: len(fake.to(fake.guest)) == 2)
    _, second = prompt_for(fake, fake.guest, f"{ASKS}-instead")
    fake.say(fake.owner, "yes", chat=fake.group)
    told(fake, fake.group, "Which request?")
    assert [each.id for each in rig.requests.pending()] == [second]


def test_a_yes_to_the_agent_does_not_approve_a_guests_request(start, fake):
    rig = start(TELEGRAM_HOME_CHANNEL=fake.owner)
    fake.ask(fake.owner, "shall we?")
    prompt_for(fake, fake.guest)
    fake.say(fake.owner, "yes")
    told(fake, fake.owner, "Which request?")
    assert rig.requests.pending()


def test_another_process_can_answer_what_is_too_long_for_a_chat(start, fake):
    rig = start({"gateway.max_message_chars": 30_000})
    fake.say(fake.owner, f"run {ASKS} # {'x ' * 9000}")
    told(fake, fake.owner, "too long for a chat")
    (request,) = rig.requests.pending()
    fake.say(fake.owner, f"yes {request.id}")
    told(fake, fake.owner, "not open here")
    answering.answer(rig.config, request.id, Choice.ONCE, "operator")
    until(lambda: rig.has_run(fake.owner))


@pytest.mark.parametrize("answer", ["session", "always"])
def test_a_grant_stays_with_one_user_in_one_chat(start, fake, answer):
    start()
    prompt_for(fake, fake.owner)
    fake.say(fake.owner, answer)
    told(fake, fake.owner, "result:")
    fake.say(fake.owner, f"run {ASKS}")
    until(lambda: len(told(fake, fake.owner, "result:")) == 2)
    assert "from 22" in prompt_for(fake, fake.guest)[0].text
    fake.say(fake.owner, f"{fake.mention} run {ASKS}", chat=fake.group)
    told(fake, fake.group, "from 11")


def test_yolo_is_for_owners_and_for_one_session(start, fake):
    rig = start()
    assert fake.ask(fake.guest, "/YOLO on") == "Only an owner can use /yolo."
    assert fake.ask(fake.owner, "/yolo").startswith("YOLO: nothing will ask")
    assert fake.ask(fake.owner, f"run {ASKS}").startswith("result:") and rig.has_run(fake.owner)
    prompt_for(fake, fake.guest)
    assert not rig.has_run(fake.guest)


def test_the_yolo_variable_does_not_reach_guests(start, fake):
    rig = start(HERMA_YOLO_MODE="1")
    fake.ask(fake.owner, f"run {ASKS}")
    prompt_for(fake, fake.guest)
    assert rig.has_run(fake.owner) and not rig.has_run(fake.guest)


def test_revoking_a_user_withdraws_their_request(start, fake):
    rig = start()
    rig.pairing.add_user("telegram", "33", "")
    _, request = prompt_for(fake, "33")
    rig.pairing.revoke("telegram", "33")
    until(lambda: not rig.gateway.sessions.open)
    until(lambda: rig.requests.get(request).status == "denied")
    assert "pairing approve" in fake.ask("33", "hello") or "pairing approve" in fake.next("33").text
    assert not rig.has_run("33")


def test_stopping_denies_what_is_waiting(start, fake):
    rig = start()
    _, request = prompt_for(fake, fake.owner)
    rig.stop()
    assert rig.requests.get(request).status == "denied" and not rig.has_run(fake.owner)
