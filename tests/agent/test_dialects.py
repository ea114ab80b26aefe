"""What servers and models do beyond the common protocol."""

import json

import pytest

from herma.agent.loop import Agent
from herma.agent.tool import spelled_out
from tests.scripted_model import Raw, Say, call

READ = {"id": "c1", "function": {"name": "read_file", "arguments": '{"path": "a"}'}}


def stream(*events):
    return Raw("".join(f"data: {json.dumps(event)}\n\n" for event in events).encode(), "text/event-stream")


def deltas(*parts):
    return stream(*({"choices": [{"delta": part}]} for part in parts), {"choices": [{"finish_reason": "stop"}]})


def sent_back(server):
    return next(message for message in server.requests[-1].messages if message["role"] == "assistant")


@pytest.mark.parametrize(
    "pieces",
    [
        [("read_file", '{"path": "a"}'), ("read_file", '{"path": "b}"}')],
        [("read_file", ""), ("", '{"path": "a"}'), ("read_file", ""), ("", '{"path": "b}'), ("", '"}')],
        [("read_file", '{"path": "a"}'), ("read_file", '{"path": "b}'), ("read_file", '"}'), ("read_file", "")],
    ],
)
@pytest.mark.parametrize("label", [{}, {"id": "call_0", "index": 0}])
def test_calls_that_no_id_or_index_separates_are_told_apart(server, start, workspace, pieces, label):
    (workspace / "a").write_text("one")
    (workspace / "b}").write_text("two")
    calls = [{**label, "function": {"name": name, "arguments": part}} for name, part in pieces]
    server.script(deltas(*({"tool_calls": [each]} for each in calls)))
    start().reply("go")
    assert server.tool_results == ["one", "two"]


def test_reasoning_goes_back_whole_and_is_never_shown(server, start):
    text, sealed = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "index": 0}
    signature = {"google": {"thought_signature": "c2ln"}}
    server.script(
        deltas(
            {"reasoning_content": "Let me ", "reasoning_details": [{**text, "text": "Let me ", "signature": None}]},
            {"reasoning_content": "look.", "reasoning_details": [{**text, "text": "look."}]},
            {"reasoning_details": [{**text, "signature": "s"}, {**sealed, "data": "A"}, {**sealed, "data": "B"}]},
            {"tool_calls": [{**READ, "extra_content": signature}]},
        )
    )
    shown = []
    start().reply("go", on_text=shown.append)
    message = sent_back(server)
    assert message["reasoning_content"] == "Let me look."
    assert message["reasoning_details"] == [
        {**text, "text": "Let me look.", "signature": "s"},
        {**sealed, "data": "A"},
        {**sealed, "data": "B"},
    ]
    assert message["tool_calls"][0]["extra_content"] == signature
    assert "".join(shown) == "Done."


def test_a_model_without_reasoning_gets_no_field_for_it(server, start):
    server.script(deltas({"reasoning_content": None, "reasoning_details": [], "tool_calls": [READ]}))
    start().reply("go")
    assert set(sent_back(server)) == {"role", "content", "tool_calls"}


def test_anthropics_thinking_leads_its_calls(server, start):
    def block(index, **fields):
        return {"type": "content_block_start", "index": index, "content_block": fields}

    def delta(**fields):
        return {"type": "content_block_delta", "index": 0, "delta": fields}

    server.script(
        stream(
            block(0, type="thinking", thinking=""),
            delta(type="thinking_delta", thinking="Let me "),
            delta(type="thinking_delta", thinking="look."),
            delta(type="signature_delta", signature="s"),
            block(1, type="redacted_thinking", data="A"),
            block(2, type="tool_use", id="c1", name="read_file", input={"path": "a"}),
            {"type": "message_stop"},
        )
    )
    start("  provider: anthropic\n").reply("go")
    assert sent_back(server)["content"] == [
        {"type": "thinking", "thinking": "Let me look.", "signature": "s"},
        {"type": "redacted_thinking", "data": "A"},
        {"type": "tool_use", "id": "c1", "name": "read_file", "input": {"path": "a"}},
    ]


@pytest.mark.parametrize("is_same_model", [True, False])
def test_stored_reasoning_holds_no_secret_and_goes_to_its_own_model_only(server, open_guard, token, is_same_model):
    details = [{"type": "reasoning.text", "text": token}]
    server.script(deltas({"reasoning_content": f"It is {token}", "reasoning_details": details, "tool_calls": [READ]}))
    with Agent(open_guard(), keep_history=True) as first:
        first.reply("go")
        assert token not in str(first.history.messages(first.conversation))
    server.settings = server.settings if is_same_model else server.settings.replace("scripted", "other")
    with Agent(open_guard(), resume=first.conversation) as second:
        second.reply("go on")
    assert sent_back(server).get("reasoning_content", "").startswith("It is [REDACTED") is is_same_model


def test_an_argument_that_would_be_lost_stops_the_call(server, start, workspace):
    (workspace / "log").write_text("old")
    server.script(
        call("write_file", path="log", content="new", append=True),
        call("terminal", command="touch misplaced", workdir="src"),
        call("terminal", command="echo ran", description="Says so.", background=False),
    )
    start().reply("go")
    appended, misplaced, ran = server.tool_results
    assert "no 'append'; it takes path, content" in appended and "no 'workdir'" in misplaced and ran == "ran"
    assert (workspace / "log").read_text() == "old" and not (workspace / "misplaced").exists()


def test_an_empty_answer_is_named(server, start):
    server.script("", "Yes.")
    agent = start()
    assert "without a word" in agent.reply("go").notice and not agent.reply("again").notice


def test_reasoning_goes_back_under_the_name_that_it_came_with(server, start):
    server.script(deltas({"content": "", "reasoning": "Let me "}, {"reasoning": "look.", "tool_calls": [READ]}))
    start().reply("go")
    assert sent_back(server)["reasoning"] == "Let me look." and "reasoning_content" not in sent_back(server)


def test_calls_after_a_first_finish_reason_and_a_chunk_of_usage_are_read(server, start):
    def chunk(index):
        delta = {"tool_calls": [{**READ, "id": f"c{index}", "index": index}]}
        return {"choices": [{"delta": delta, "finish_reason": "tool_calls"}]}

    server.script(stream({"choices": [], "prompt_filter_results": []}, chunk(0), chunk(1), {"usage": {"total": 1}}))
    start().reply("go")
    assert len(server.tool_results) == 2


@pytest.mark.parametrize(
    ("settings", "events"),
    [
        ("", [{"choices": [{"delta": {"content": "Half"}, "finish_reason": "content_filter"}]}]),
        (
            "  provider: anthropic\n",
            [{"type": "message_delta", "delta": {"stop_reason": "refusal"}}, {"type": "message_stop"}],
        ),
    ],
)
def test_a_filtered_answer_does_not_pass_for_a_whole_one(server, start, settings, events):
    server.script(stream(*events))
    reply = start(settings).reply("go")
    assert reply.ending == "cut_short" and "filter" in reply.notice


def test_an_answer_that_the_server_gave_up_is_asked_for_again(server, start):
    server.script(stream({"choices": [{"delta": {"content": "Half"}, "finish_reason": "error"}]}))
    assert start().reply("go").text == "Done."


def test_a_call_that_was_cut_off_does_not_run_and_the_model_hears_why(server, start, workspace):
    writes = tuple(("write_file", {"path": name, "content": "part"}) for name in ("whole", "cut"))
    server.script(Say(calls=writes, cut_short=True))
    start().reply("go")
    assert [path.name for path in workspace.iterdir()] == ["whole"] and "smaller parts" in server.tool_results[1]


def test_every_turn_ends_in_an_answer_however_it_ended(server, start):
    server.script(call("nothing"), "")
    agent = start(steps=1)
    assert [agent.reply("go").ending for _ in range(3)] == ["out_of_steps", "answered", "answered"]
    sent = server.requests[-1].messages[1:]
    assert " ".join(message["role"] for message in sent) == "user assistant tool assistant user assistant user"
    assert all(message["content"] or message["tool_calls"] for message in sent)


def test_schemas_leave_nothing_implied(server, start):
    start(toolsets="memory").reply("go")
    assert server.requests[0].body["tools"][0]["function"]["parameters"]["properties"]["action"]["type"] == "string"
    given = {"type": "object", "properties": {"enum": {"anyOf": [{"type": "array"}, {"type": "object"}]}, "b": True}}
    either = [{"type": "array", "items": {}}, {"type": "object", "properties": {}}]
    assert spelled_out(given) == {"type": "object", "properties": {"enum": {"anyOf": either}, "b": True}}
