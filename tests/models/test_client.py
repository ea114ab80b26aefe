import json
import os
import select
import socket
import ssl
import threading
import time
from contextlib import nullcontext
from email.utils import formatdate

import pytest
import trustme

from herma.agent.tool import Tool
from herma.config.loading import load_config
from herma.model import HermaError
from herma.models import anthropic_protocol, client
from herma.models.client import Model
from herma.models.endpoints import Endpoint, auxiliary_endpoint, main_endpoint
from herma.models.failures import TooLong
from herma.models.keys import KeyPool
from herma.models.messages import Message, Prompt, ToolCall
from herma.models.stopping import Stop, Stopped
from herma.net import dialer
from tests.scripted_model import Fail, Raw, Say, ScriptedModel

HELLO = Prompt("system", [Message("user", "hello")])
BOTH = pytest.mark.parametrize("provider", ["custom", "anthropic"])


def ask_auxiliary(workspace, stop):
    config = load_config(workspace)
    return Model(config, auxiliary_endpoint(config)).complete(HELLO, stop=stop).text


def new_key():
    return f"sk-{os.urandom(16).hex()}"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(client, "_PAUSES", (0, 0, 0))
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "OPENROUTER_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    with ScriptedModel() as server:
        yield server


@pytest.fixture
def model(server, configure, workspace):
    def make(more="", settings=None):
        configure((settings or server.settings) + more)
        config = load_config(workspace)
        return Model(config, main_endpoint(config))

    return make


@pytest.fixture
def pool(home):
    return KeyPool(str(home / ".herma"))


@BOTH
@pytest.mark.parametrize("streamed", [True, False])
def test_text_and_calls_arrive_whole(server, model, provider, streamed):
    text = "naïve \u2028 line\nend"
    server.script(Say(text, (("a", {"x": "é" * 20}), ("b", {"y": 1})), streamed=streamed))
    pieces = []
    answer = model(f"  provider: {provider}\n").complete(HELLO, pieces.append)
    assert answer.text == "".join(pieces) == text
    assert [(call.name, json.loads(call.arguments)) for call in answer.calls] == [
        ("a", {"x": "é" * 20}),
        ("b", {"y": 1}),
    ]


def test_anthropic_gets_its_own_spelling_and_never_openais_key(server, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", other := new_key())
    monkeypatch.setenv("ANTHROPIC_API_KEY", key := new_key())
    calls = (ToolCall("1", "a", '{"x":1}'), ToolCall("2", "a", "{}"))
    results = [Message("tool", "one", answers="1"), Message("tool", "two", answers="2")]
    model("  provider: anthropic\n").complete(Prompt("s", [*HELLO.messages, Message("assistant", "", calls), *results]))
    (request,) = server.requests
    assert (request.path, request.headers["x-api-key"], request.body["system"]) == ("/v1/messages", key, "s")
    assert [[block["type"] for block in message["content"]] for message in request.messages] == [
        ["text"],
        ["tool_use", "tool_use"],
        ["tool_result", "tool_result"],
    ]
    assert request.messages[1]["content"][0]["input"] == {"x": 1}
    assert other not in str(request.headers)


def test_calls_that_share_an_index_or_lack_an_id_stay_apart(server, model):
    def event(call):
        return f"data: {json.dumps({'choices': [{'delta': {'tool_calls': [call]}}]})}\n\n"

    body = event({"index": 0, "id": "a", "function": {"name": "f", "arguments": {"n": 1}}})
    body += event({"index": 0, "id": "b", "function": {"name": "f", "arguments": '{"n":2}'}})
    body += event({"index": 1, "function": {"name": "g"}}) + "data: [DONE]\n\n"
    server.script(Raw(body.encode(), "text/event-stream"))
    calls = model().complete(HELLO).calls
    assert [(call.name, call.arguments) for call in calls] == [("f", '{"n":1}'), ("f", '{"n":2}'), ("g", "")]
    assert len({call.id for call in calls if call.id}) == 3


@BOTH
@pytest.mark.parametrize(
    "fault",
    [
        Fail(503),
        Say("half an answer", (("a", {"x": 1}),), breaks_after=5),
        Raw(b"<html>", "text/html"),
        Raw(b"{}"),
        Raw(b"[]"),
        Raw(b"data: {nope\n\n", "text/event-stream"),
        Raw(b'data: {"type": "error", "error": {"message": "overloaded"}}\n\n', "text/event-stream"),
        Raw(b"", "text/event-stream"),
    ],
)
def test_a_broken_answer_is_asked_for_again_and_never_used(server, model, provider, fault):
    server.script(fault, "whole", *[fault] * 4)
    asked = model(f"  provider: {provider}\n")
    answer = asked.complete(HELLO)
    assert (answer.text, answer.calls) == ("whole", ())
    with pytest.raises(HermaError, match=server.url):
        asked.complete(HELLO)


def test_text_that_was_passed_on_is_not_repeated(server, model):
    server.script(Say("one two three four", breaks_after=2))
    with pytest.raises(HermaError, match="broke off"):
        model().complete(HELLO, lambda _: None)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("fault", "failure", "rest"),
    [
        (Fail(401), "not accepted", 300),
        (Fail(402), "out of quota", 3600),
        (Fail(429, code="insufficient_quota"), "out of quota", 3600),
        (Fail(429), "rate limited", 60),
        (Fail(429, headers={"Retry-After": "777"}), "rate limited", 777),
        (Fail(429, headers={"Retry-After": "nan"}), "rate limited", 60),
        (lambda _: Fail(429, headers={"Retry-After": formatdate(time.time() + 900, usegmt=True)}), "rate limited", 900),
    ],
)
def test_a_failing_key_rests_and_the_next_is_used(server, model, pool, fault, failure, rest):
    first, second = (pool.add(server.url, new_key()) for _ in range(2))
    server.script(fault)
    model().complete(HELLO)
    model().complete(HELLO)
    assert [request.key for request in server.requests] == [first.api_key, second.api_key, second.api_key]
    rested, ready = pool.stored()
    assert (rested.failure, ready.rests_until) == (failure, 0)
    assert rested.rests_until - time.time() == pytest.approx(rest, abs=20)


def test_a_late_failure_is_charged_to_the_key_that_made_the_request(server, model, pool):
    first, _ = (pool.add(server.url, new_key()) for _ in range(2))
    slow, fast = model(), model()

    def overtaken(_):
        fast.complete(HELLO)
        return Fail(429)

    server.script(overtaken, Fail(429))
    assert slow.complete(HELLO).text == "Done."
    assert [key.id for key in pool.stored() if key.rests_until] == [first.id]


def test_when_all_keys_are_spent_it_says_when_the_first_is_back(server, model, pool):
    for _ in range(2):
        pool.add(server.url, new_key())
    server.script(Fail(429, headers={"Retry-After": 3000}), Fail(429, headers={"Retry-After": 600}))
    for _ in range(2):
        with pytest.raises(HermaError, match=r"All 2 keys .* in 10 min, at \d\d:\d\d"):
            model().complete(HELLO)
    assert len(server.requests) == 2


def test_a_short_retry_after_is_waited_out(server, model):
    server.script(Fail(429, headers={"Retry-After": 0.3}))
    model().complete(HELLO)
    assert server.requests[1].time - server.requests[0].time >= 0.29


@pytest.mark.parametrize("fault", [Fail(400), Fail(403, "Your input was flagged by moderation")])
def test_a_refused_prompt_costs_no_key(server, model, pool, fault):
    pool.add(server.url, new_key())
    server.script(fault)
    with pytest.raises(HermaError, match=f"answered {fault.status}"):
        model().complete(HELLO)
    assert not pool.stored()[0].rests_until


def test_an_error_does_not_quote_the_key(server, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := new_key())
    server.script(Fail(401, f"Incorrect key {key}."))
    with pytest.raises(HermaError, match=r"OPENAI_API_KEY is not accepted.*Incorrect key") as caught:
        model().complete(HELLO)
    assert key not in str(caught.value)


@BOTH
def test_a_key_goes_only_to_its_own_endpoint(server, model, pool, monkeypatch, provider):
    with ScriptedModel() as other:
        stranger = pool.add(other.url, new_key()).api_key
        pool.add(f"{server.origin}/another/v1", stranger)
        for maker in ("OPENAI", "ANTHROPIC"):
            monkeypatch.setenv(f"{maker}_BASE_URL", other.url)
            monkeypatch.setenv(f"{maker}_CUSTOM_HEADERS", f"X-Extra: {stranger}\nauthorization: Bearer {stranger}")
        for name in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, other.origin)
        for name in ("OPENAI_ORG_ID", "OPENAI_ADMIN_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENROUTER_API_KEY"):
            monkeypatch.setenv(name, stranger)
        asked = model(f"  provider: {provider}\n")
        asked.complete(HELLO)
        own = pool.add(server.url + "/", new_key()).api_key
        server.script(Fail(307, headers={"Location": f"{other.url}/chat/completions"}))
        with pytest.raises(HermaError, match="Redirects are not followed"):
            asked.complete(HELLO)
        assert [request.key for request in server.requests] == ["", own]
        assert stranger not in str(server.requests)
        assert not other.requests


def test_the_auxiliary_model_gets_the_main_key_only_at_the_main_endpoint(server, model, workspace, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := new_key())
    model("  auxiliary: {default: small}\n")
    assert ask_auxiliary(workspace, Stop()) == "Done."
    assert (server.requests[0].key, server.requests[0].body["model"]) == (key, "small")
    with ScriptedModel() as other:
        model(f"  auxiliary: {{base_url: '{other.url}'}}\n")
        ask_auxiliary(workspace, Stop())
        assert other.requests[0].key == ""
    model("  auxiliary: {provider: openai}\n")
    assert auxiliary_endpoint(load_config(workspace)).variables == ()


def test_the_auxiliary_time_out_covers_a_dripping_answer(server, model, workspace):
    model()
    server.script(Say("x" * 7000, pause=0.05))
    with pytest.raises(HermaError, match=r"within 0\.3 s"):
        ask_auxiliary(workspace, Stop(0.3))


def test_sessions_share_a_connection_and_no_cookies(server, model):
    server.script(Raw(b'{"choices": [{"message": {"content": "a"}}]}', headers={"Set-Cookie": "who=first"}))
    for _ in range(3):
        model().complete(HELLO)
    assert len({request.port for request in server.requests}) == 1
    assert not any("cookie" in request.headers for request in server.requests)


def test_a_call_can_be_stopped_while_the_server_is_silent(server, model):
    stop, released = Stop(), threading.Event()
    server.script(lambda _: (stop.set(), released.wait(30), "late")[-1])
    with pytest.raises(Stopped):
        model().complete(HELLO, stop=stop)
    released.set()
    assert model().complete(HELLO).text == "Done."


def test_a_name_is_dialled_at_the_vetted_address_and_never_at_metadata(server, model, monkeypatch):
    """The resolver and the dialer are both mocks: nothing is dialled but the test's own server."""
    names, dialled, real = {"models.test": "10.1.2.3", "evil.test": "169.254.169.254"}, [], dialer.open_socket

    def dial(address, deadline, port):
        dialled.append(address)
        return real("127.0.0.1", deadline, server.port)

    monkeypatch.setattr(socket, "getaddrinfo", lambda host, port, *_: [(2, 1, 6, "", (names[host], port))])
    monkeypatch.setattr(dialer, "open_socket", dial)
    assert model(settings="model: {base_url: 'http://models.test/v1', default: m}").complete(HELLO).text == "Done."
    for host in ("evil.test", "169.254.169.254", "metadata.google.internal"):
        with pytest.raises(HermaError, match="Cannot use the model endpoint"):
            model(settings=f"model: {{base_url: 'http://{host}/v1', default: m}}").complete(HELLO)
    assert dialled == ["10.1.2.3"]


def test_https_goes_through_the_proxy_and_plain_http_never_does(server, model, tmp_path, monkeypatch):
    """The resolver and the dialer are mocks here too."""
    authority, context, heard = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    authority.issue_cert("models.test").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    names, dialled, real = {"models.test": "10.1.2.3", "127.0.0.1": "127.0.0.1"}, [], dialer.open_socket

    def dial(address, deadline, port):
        dialled.append(address)
        return real("127.0.0.1", deadline, port)

    def tunnel():
        with proxy.accept()[0] as near, real("127.0.0.1", time.monotonic() + 30, secure.port) as far:
            heard.append(near.recv(4096))
            near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            while data := (ready := select.select([near, far], [], [])[0][0]).recv(65536):
                (far if ready is near else near).sendall(data)

    def ask(url):
        return model(settings=f"model: {{base_url: '{url}/v1', default: m}}").complete(HELLO).text

    with ScriptedModel(tls=context) as secure, socket.create_server(("127.0.0.1", 0)) as proxy:
        threading.Thread(target=tunnel, daemon=True).start()
        monkeypatch.setattr(socket, "getaddrinfo", lambda host, port, *_: [(2, 1, 6, "", (names[host], port))])
        monkeypatch.setattr(dialer, "open_socket", dial)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        monkeypatch.setenv("OPENAI_API_KEY", key := new_key())
        monkeypatch.setenv("no_proxy", "other.test")
        for name in ("https_proxy", "http_proxy"):
            monkeypatch.setenv(name, f"http://me:word@127.0.0.1:{proxy.getsockname()[1]}")
        assert ask("https://models.test") == ask(f"http://models.test:{server.port}") == "Done."
        monkeypatch.setenv("no_proxy", "models.test")
        assert ask(f"https://models.test:{secure.port}") == "Done."
    assert dialled == ["127.0.0.1", "10.1.2.3", "10.1.2.3"]
    assert heard[0].startswith(b"CONNECT 10.1.2.3:443 ") and b"Basic " in heard[0] and key.encode() not in heard[0]
    assert secure.requests[0].key == key and "proxy-authorization" not in secure.requests[0].headers


def test_tls_is_verified(server, model, tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with ScriptedModel(tls=context) as secure:
        with pytest.raises(HermaError, match="certificate is not trusted"):
            model(settings=secure.settings).complete(HELLO)
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert model(settings=secure.settings).complete(HELLO).text == "Done."


@pytest.mark.parametrize("url", ["localhost:8080", "ftp://example.com", "https://me:hunter2@example.com/v1"])
def test_a_bad_endpoint_is_named_without_being_quoted(model, url):
    with pytest.raises(HermaError, match=r"model\.base_url") as caught:
        model(settings=f"model: {{base_url: '{url}', default: m}}")
    assert url not in str(caught.value)


def body(value, status=400):
    return Raw(json.dumps(value).encode(), status=status)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (body([{"error": {"code": 400, "message": "Unknown name."}}]), r"400: Unknown name\.$"),
        (body({"error": {"message": "Provider error", "metadata": {"raw": "bad role"}}}), "Provider error: bad role"),
        (body({"object": "error", "message": "Bad role"}), r"400: Bad role\.$"),
        (body({"error": "no such model"}, 404), "no such model. Check model.base_url and model.default"),
        (Raw(b"<html><title>Bad Request</title><body>nginx</body></html>", "text/html", 400), r"400: Bad Request\.$"),
        (Raw(b"plain \xff words", "text/plain", 422), "422: plain . words"),
    ],
)
def test_an_error_gives_the_providers_own_words(server, model, fault, words):
    server.script(fault)
    with pytest.raises(HermaError, match=words):
        model().complete(HELLO)


@pytest.mark.parametrize(
    "fault",
    [
        body([{"error": {"message": "The input token count (9) exceeds the maximum number of tokens allowed (8)."}}]),
        body({"code": "invalid-argument", "error": "This model's maximum prompt length is 8."}),
        Fail(429, "Request too large for it on tokens per min (TPM): Limit 8, Requested 9."),
    ],
)
def test_a_prompt_that_is_too_long_is_known_in_each_wording(server, model, pool, fault):
    pool.add(server.url, new_key())
    server.script(fault)
    with pytest.raises(TooLong):
        model().complete(HELLO)
    assert not pool.stored()[0].rests_until


@pytest.mark.parametrize("fault", [Fail(401, "Revoked"), Fail(402, "Pay"), Fail(400, "API key not valid")])
def test_an_only_key_says_why_it_failed_and_works_as_soon_as_it_can(server, model, pool, fault):
    key = pool.add(server.url, new_key())
    server.script(fault)
    with pytest.raises(HermaError, match=f"{key.id} is (not accepted|out of quota).*{fault.message}"):
        model().complete(HELLO)
    assert model().complete(HELLO).text == "Done."


@pytest.mark.parametrize("is_watched", [True, False])
def test_only_a_person_who_can_see_it_is_kept_waiting(server, configure, workspace, is_watched):
    class Counting(Stop):
        def sleep(self, seconds):
            waits.append(seconds)

    configure(server.settings)
    config, waits, notices = load_config(workspace), [], []
    server.script(Fail(529, "Overloaded", {"Retry-After": 40}))
    with nullcontext() if is_watched else pytest.raises(HermaError, match="Overloaded"):
        Model(config, main_endpoint(config), notices.append, is_watched=is_watched).complete(HELLO, stop=Counting())
    assert (waits, ["again in 40 s" in notice for notice in notices]) == (([40], [True]) if is_watched else ([], []))


def test_keys_that_were_typed_into_the_file_are_each_tried(server, model, pool):
    asked, keys = model(), [new_key() for _ in range(3)]
    entries = [{"base_url": server.url, "api_key": key} for key in keys]
    with open(pool.path, "w") as file:
        json.dump({"keys": [entries[0] | {"id": "a"}, entries[1] | {"id": "a"}, entries[2]]}, file)
    server.script(Fail(429), Fail(429))
    asked.complete(HELLO)
    assert [request.key for request in server.requests] == keys
    assert [bool(key.rests_until) for key in pool.stored()] == [True, True, False]


@pytest.mark.parametrize(("url", "is_cached"), [("https://api.anthropic.com", True), ("https://relay.test/v1", False)])
def test_anthropic_is_asked_to_cache_the_conversation(url, is_cached):
    prompt = Prompt("s", HELLO.messages, [Tool("f", "", {}, str)])
    request = anthropic_protocol.request(Endpoint(url, "m", True, ()), "key", prompt, 0)
    assert request.url == f"{url.removesuffix('/v1')}/v1/messages" and request.headers["anthropic-version"]
    assert ("cache_control" in request.body) is is_cached


def test_a_stream_under_the_wrong_content_type_is_read(server, model):
    body = b'data: {"choices": [{"delta": {"content": "hi"}}]}\n\ndata: [DONE]\n\n'
    server.script(Raw(body, "application/json"))
    assert model().complete(HELLO).text == "hi"
