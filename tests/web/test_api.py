import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx2
import openai
import pytest

from herma.config.loading import load_config
from herma.guard.api import Guard
from herma.model import HermaError
from herma.web.api import LARGEST_BODY, ApiServer
from herma.web.kept_sessions import KeptSessions
from tests.scripted_model import Fail, Say, ScriptedModel, call
from tests.web.running import eventually, running

KEY = os.urandom(16).hex()
HELLO = [{"role": "user", "content": "hello"}]
SLOW = "touch started; sleep 60; touch finished"


@pytest.fixture
def serve(configure, workspace, monkeypatch, stack):
    def serve(settings="", backend="local", **variables):
        model = stack.enter_context(ScriptedModel())
        configure(f"{model.settings}agent:\n  toolsets: [terminal]\nterminal:\n  backend: {backend}\n{settings}")
        for name, value in ({"KEY": KEY, "PORT": "0", "WORKSPACE": str(workspace)} | variables).items():
            monkeypatch.setenv(f"API_SERVER_{name}", value)
        server = ApiServer(load_config(workspace))
        stop = stack.enter_context(running(server))
        eventually(server.listening.is_set)
        url, key = f"http://127.0.0.1:{server.port}", {"Authorization": f"Bearer {KEY}"}
        http = stack.enter_context(httpx2.Client(base_url=url, headers=key, trust_env=False, timeout=30))
        client = openai.OpenAI(base_url=f"{url}/v1", api_key=KEY, http_client=httpx2.Client(trust_env=False))
        stack.enter_context(client)

        def chat(messages=HELLO, **options):
            return client.chat.completions.create(model="herma", messages=messages, **options)

        return SimpleNamespace(model=model, http=http, client=client, chat=chat, stop=stop, port=server.port)

    return serve


def text_of(stream):
    return "".join(chunk.choices[0].delta.content or "" for chunk in stream)


@pytest.mark.parametrize("key", ["", "   ", "short", "change-me-local-dev", "é" * 20, "two words " * 3])
def test_it_does_not_start_without_a_good_key(monkeypatch, workspace, key):
    monkeypatch.setenv("API_SERVER_KEY", key)
    with pytest.raises(HermaError, match="API_SERVER_KEY"):
        ApiServer(load_config(workspace))


def test_it_is_off_and_on_loopback_by_default(monkeypatch, workspace):
    monkeypatch.setenv("API_SERVER_KEY", KEY)
    server = ApiServer(config := load_config(workspace))
    assert (ApiServer.is_enabled(config), server.host, server.port) == (False, "127.0.0.1", 8642)
    monkeypatch.setenv("API_SERVER_ENABLED", " True ")
    assert ApiServer.is_enabled(load_config(workspace))


def test_every_path_needs_the_key(serve, workspace):
    api = serve()
    for given in ("", "Bearer", f"Bearer {KEY[:-1]}", f"Bearer {KEY}0", f"Basic {KEY}", KEY, b"Bearer \xff"):
        for path in ("/health", "/v1/models", "/v1/chat/completions", "/v1/check", "/v1/run", "/other"):
            response = api.http.post(path, json={"command": "touch a"}, headers={"Authorization": given})
            assert (response.status_code, response.json()["error"]["code"]) == (401, "invalid_api_key")
    with pytest.raises(openai.AuthenticationError):
        api.client.with_options(api_key="wrong").models.list()
    assert not (workspace / "a").exists()
    assert [model.id for model in api.client.models.list()] == ["herma"]


def test_other_hosts_and_origins_are_refused(serve):
    http = serve(ALLOWED_HOSTS="agent.test", CORS_ORIGINS="https://ui.test/").http
    hosts = {"localhost:1": 200, "[::1]:1": 200, "Agent.test": 200, "evil.test": 403, "127.0.0.1.evil.test": 403}
    hosts |= {"evil.test@localhost": 403, "localhost/x": 403, "[": 403}
    assert {host: http.get("/health", headers={"Host": host}).status_code for host in hosts} == hosts
    assert http.get("/health", headers={"Origin": "https://evil.test"}).status_code == 403
    allowed = http.get("/health", headers={"Origin": "https://ui.test"})
    assert (allowed.status_code, allowed.headers["access-control-allow-origin"]) == (200, "https://ui.test")


def test_a_conversation_with_a_tool_call(serve):
    api = serve()
    api.model.script(call("terminal", command="echo from-the-shell"), "All done.")
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "first"},
        {"role": "assistant", "content": "noted"},
        {"role": "user", "content": [{"type": "text", "text": "second"}]},
    ]
    choice = api.chat(messages, temperature=0).choices[0]
    assert (choice.message.content, choice.finish_reason) == ("All done.", "stop")
    _, first, noted, second = (message["content"] for message in api.model.requests[0].messages)
    assert first.endswith("Be brief.\n\nfirst") and (noted, second) == ("noted", "second")
    assert "from-the-shell" in api.model.tool_results[0]


def test_streaming_is_redacted_across_pieces(serve, token):
    api = serve()
    api.model.script(Say("Looking.", (("terminal", {"command": "true"}),)), Say(f"It is {token} or {KEY}, é.", piece=3))
    chunks = list(api.chat([{"role": "user", "content": f"use {token}"}], stream=True))
    text = text_of(chunks)
    assert text.startswith("Looking.\n\nIt is [REDACTED") and text.endswith(", é.")
    assert (chunks[0].choices[0].delta.role, chunks[-1].choices[0].finish_reason) == ("assistant", "stop")
    assert not any(secret in text + api.model.received for secret in (token, KEY))


@pytest.mark.parametrize("stream", [False, True])
def test_a_failure_is_an_error_that_the_client_does_not_repeat(serve, stream):
    api = serve()
    api.model.script(call("terminal", command="true"), Fail(400, "no such model"))
    with pytest.raises(openai.InternalServerError, match="no such model"):
        api.chat(stream=stream)
    assert len(api.model.requests) == 2


def test_a_failure_in_mid_stream_is_an_error(serve):
    api = serve()
    api.model.script(Say("Looking.", (("terminal", {"command": "true"}),)), Fail(400, "no such model"))
    with pytest.raises(openai.APIError, match="no such model"):
        text_of(api.chat(stream=True))


def test_a_guardrail_is_a_content_filter(serve):
    api = serve("security:\n  guardrails:\n    input: [hello]\n")
    assert api.chat().choices[0].finish_reason == "content_filter"
    assert "blocked" in text_of(api.chat(stream=True))
    assert not api.model.requests


@pytest.mark.parametrize(("mode", "ran"), [("unattended_mode", True), ("cron_mode", False)])
def test_unattended_mode_decides_a_flagged_command(serve, workspace, trail, mode, ran):
    api = serve(f"approvals:\n  ask: ['touch *']\n  {mode}: approve\n")
    result = api.http.post("/v1/run", json={"command": "touch a"}).json()
    api.model.script(call("terminal", command="touch b"))
    api.chat()
    assert (result["ran"], result["exit_code"]) == (ran, 0 if ran else 126)
    assert sorted(os.listdir(workspace)) == ["a", "b"] * ran
    assert {(entry.user, entry.channel) for entry in trail(kind="command")} == {("api", "api")}


def test_a_changed_setting_holds_for_the_next_request(serve, configure):
    http = serve().http
    assert http.post("/v1/run", json={"command": "true"}).json()["ran"]
    configure("approvals:\n  deny: ['true']\n")
    assert not http.post("/v1/run", json={"command": "true"}).json()["ran"]
    configure("approvals: [\n")
    assert http.post("/v1/run", json={"command": "true"}).status_code == 500


def test_check_judges_without_running(serve, workspace):
    http = serve().http
    verdicts = {"touch a": "allow", "git push -f": "ask", "rm -rf /": "deny"}
    assert {text: http.post("/v1/check", json={"command": text}).json()["verdict"] for text in verdicts} == verdicts
    assert http.post("/v1/check", json={"url": "file:///etc/hosts"}).json()["verdict"] == "deny"
    assert not os.listdir(workspace)


@pytest.mark.parametrize("backend", ["local", "sandbox"])
def test_requests_share_no_shell_and_output_is_redacted(serve, token, backend):
    api = serve(backend=backend)
    first = api.http.post("/v1/run", json={"command": f"mkdir sub; cd sub; export X=1; echo {token}; exit 3"})
    assert first.json()["exit_code"] == 3 and "[REDACTED" in first.text and token not in first.text
    second = api.http.post("/v1/run", json={"command": 'echo "[$X$API_SERVER_KEY]"; ls'})
    assert second.json()["output"] == "[]\nsub\n"


def test_a_kept_session_keeps_its_shell_until_the_settings_change(serve, configure, workspace):
    http = serve().http

    def run(command, session):
        return http.post("/v1/run", json={"command": command, "session": session})

    first, second = (run(f"export X={name}", "new").json()["session"] for name in "ab")
    assert [run('echo "[$X]"', each).json()["output"] for each in (first, second, None)] == ["[a]\n", "[b]\n", "[]\n"]
    configure("approvals:\n  timeout: 5\n")
    assert [run("touch a", each).status_code for each in (first, first, "unknown")] == [404] * 3
    assert not (workspace / "a").exists()


def test_too_many_kept_sessions_end_the_longest_idle_and_stopping_ends_the_rest(workspace):
    kept, config, guards = KeptSessions(1), load_config(workspace), {}
    for _ in range(2):
        with kept.using("new", config, Guard) as (name, guard):
            guards[name] = guard.gate.session
    kept.tidy(60)
    assert [session.is_closed for session in guards.values()] == [True, False]
    kept.tidy(0)
    assert guards[name].is_closed


def test_what_cannot_be_used_in_the_history_does_not_end_the_chat(serve):
    api = serve()
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "look"}, {"type": "image_url", "image_url": {}}]},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
        {"role": "tool", "tool_call_id": "1", "content": "marzipan"},
        {"role": "user", "content": [{"type": "input_text", "text": "now"}]},
        {"role": "assistant", "content": ""},
    ]
    assert api.http.post("/v1//chat/completions/", json={"messages": messages}).status_code == 200
    said = api.model.requests[0].messages[-1]["content"]
    assert said.startswith("look\n[") and said.endswith("]\n\nnow") and "marzipan" not in said


def test_conversations_at_once_are_not_crossed(serve):
    api = serve()
    api.model.otherwise = lambda request: " ".join(message["content"] for message in request.messages[1:])
    with ThreadPoolExecutor(8) as threads:
        said = threads.map(lambda n: text_of(api.chat([{"role": "user", "content": f"n{n}"}], stream=True)), range(16))
        assert list(said) == [f"n{n}" for n in range(16)]


def test_bad_requests_name_their_fault(serve):
    api, chat = serve(), "/v1/chat/completions"
    for path, body, status, words in (
        (chat, b"{", 400, "not valid"),
        (chat, b'{"messages": "\xff"}', 400, "not valid"),
        (chat, b'{"x": ' + b"[" * 100_000, 400, "not valid"),
        (chat, {"messages": []}, 400, "last message"),
        (chat, {"messages": [*HELLO, {"role": "assistant", "content": "x"}]}, 400, "last message"),
        (chat, {"messages": [{"role": "tool", "content": "x"}]}, 400, "Tool messages"),
        (chat, {"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, 400, "Only text"),
        (chat, {"messages": HELLO, "n": 2}, 400, "n=1"),
        (chat, {"messages": HELLO, "user": "a\nb", "stream": True}, 400, "visible"),
        ("/v1/run", {"command": "true", "yolo": True}, 400, "yolo"),
        ("/v1/run", {"command": "true", "timeout": 0}, 400, "timeout"),
        ("/v1/check", {}, 400, "either"),
        ("/v1/check", b" " * (LARGEST_BODY + 1), 413, "larger"),
        ("/v1/check", iter([b" " * LARGEST_BODY, b" "]), 413, "larger"),
        ("/v1/models", {}, 405, "Not Allowed"),
        ("/v1/embeddings", {}, 404, "/v1/chat/completions"),
    ):
        response = api.http.post(path, content=json.dumps(body) if isinstance(body, dict) else body)
        assert response.status_code == status and words in response.json()["error"]["message"], words
    assert not api.model.requests


@pytest.mark.parametrize("body", [{"command": SLOW}, {"messages": HELLO}, {"messages": HELLO, "stream": True}])
def test_a_client_that_leaves_interrupts_its_work_and_frees_its_place(serve, workspace, trail, body):
    api = serve(MAX_CONCURRENT="1")
    api.model.script(call("terminal", command=SLOW))
    path, data = "/v1/run" if "command" in body else "/v1/chat/completions", json.dumps(body)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\nContent-Length: {len(data)}"
    with socket.create_connection(("127.0.0.1", api.port)) as connection:
        connection.sendall(f"{head}\r\n\r\n{data}".encode())
        eventually((workspace / "started").exists)
        assert api.http.post("/v1/check", json={"command": "ls"}).status_code == 200
        assert api.http.post("/v1/run", json={"command": "ls"}).status_code == 429
    eventually(lambda: api.http.post("/v1/run", json={"command": "ls"}).status_code == 200)
    assert trail(outcome="interrupted") and not (workspace / "finished").exists()
    assert len(api.model.requests) <= 1


@pytest.mark.parametrize(("drain", "sleep", "outcome"), [(20, 0.5, "finished"), (0, 60, "interrupted")])
def test_stopping_drains_and_then_interrupts(serve, workspace, trail, drain, sleep, outcome):
    api = serve(f"gateway:\n  drain_seconds: {drain}\n")
    with ThreadPoolExecutor() as threads:
        sent = threads.submit(api.http.post, "/v1/run", json={"command": f"touch started; sleep {sleep}"})
        eventually((workspace / "started").exists)
        api.stop()
        assert trail()[-1].outcome == outcome
        assert (sent.result().status_code, sent.result().json()["exit_code"]) == (200, 0 if drain else 130)


@pytest.mark.parametrize("stream", [False, True])
def test_a_prompt_that_cannot_be_used_is_the_clients_fault(serve, stream):
    api = serve()
    api.model.script(Fail(400, "maximum context length exceeded"))
    for text, words in (("hello", "too long"), ("word " * 200_000, "too long"), ("\x1b[2J", "empty")):
        with pytest.raises(openai.BadRequestError, match=words):
            api.chat([{"role": "user", "content": text}], stream=stream)
    assert api.chat().choices[0].message.content == "Done."
