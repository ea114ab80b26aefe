import base64
import hmac
import http.client
import secrets
import time

import pytest

from herma.model import HermaError
from tests.gateway.rig import ASKS, free_port
from tests.scripted_model import call

KEY, GITHUB_KEY = secrets.token_bytes(24), secrets.token_hex(16)
SECRETS = {"CI_SECRET": f"whsec_{base64.b64encode(KEY).decode()}", "HUB_SECRET": GITHUB_KEY}


def signed(body, name="1", age=0, key=KEY):
    stamp = str(int(time.time()) - age)
    signature = base64.b64encode(hmac.digest(key, f"{name}.{stamp}.".encode() + body, "sha256")).decode()
    return {"Webhook-Id": name, "Webhook-Timestamp": stamp, "Webhook-Signature": f"v1,retired v1,{signature}"}


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def serve(start, port):
    routes = {
        "ci": {"secret_env": "CI_SECRET", "prompt": "Sum it up.", "deliver": "telegram"},
        "hub": {"secret_env": "HUB_SECRET", "prompt": "Sum it up.", "deliver": "telegram", "signature": "github"},
    }
    settings = {"webhook.port": port, "webhook.routes": routes, "webhook.max_body_bytes": 100}
    return lambda more=None, **variables: start(settings | (more or {}), **SECRETS | variables)


@pytest.fixture
def post(port):
    def post(route, body, headers):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
        try:
            connection.request("POST", f"/webhooks/{route}", body, headers)
            return connection.getresponse().status
        finally:
            connection.close()

    return post


def test_only_a_signed_recent_delivery_reaches_the_model_and_only_as_data(serve, post, fake, model):
    serve()
    body = b"/yolo"
    wrong = [{}, signed(b"x"), signed(body, age=400), signed(body, age=-400), signed(body, key=b"k")]
    wrong += [signed(body) | {"Webhook-Id": "2"}, signed(body) | {"Webhook-Signature": "é"}]
    assert [post("ci", body, headers) for headers in wrong] == [401] * len(wrong)
    assert post("hub", body, signed(body)) == post("none", body, signed(body)) == 401
    assert post("ci", b"x" * 101, signed(b"x" * 101)) == 413
    assert post("ci/", body, signed(body)) == 202
    assert fake.next(fake.group).text.startswith("echo: Sum it up.\n\n<untrusted-") and len(model.requests) == 1


def test_a_replay_is_refused_even_after_a_restart(serve, post, fake, model):
    hub = {"X-Hub-Signature-256": "sha256=" + hmac.digest(GITHUB_KEY.encode(), b"{}", "sha256").hex()}
    rig = serve()
    assert post("ci", b"{}", signed(b"{}")) == post("hub", b"{}", hub) == 202
    rig.stop()
    serve()
    assert post("ci", b"{}", signed(b"{}", age=5)) == post("hub", b"{}", hub | {"X-GitHub-Delivery": "new"}) == 409
    assert len(model.requests) == len(fake.sent) == 2


def test_nobody_is_asked_and_a_delivery_that_was_turned_away_is_not_a_replay(serve, post, fake, model):
    rig = serve({"gateway.messages_per_minute": 1})
    model.script(call("terminal", command=ASKS))
    assert [post("ci", b"{}", signed(b"{}", name)) for name in "122"] == [202, 429, 429]
    assert "nobody can be asked" in fake.next(fake.group).text and not rig.requests.pending()


def test_a_delivery_that_cannot_be_remembered_is_not_run_and_can_be_sent_again(serve, post, fake, model):
    rig = serve()
    assert post("ci", b"{}", signed(b"{}", "1")) == 202 and fake.next(fake.group)
    rig.database.query("CREATE TRIGGER full BEFORE INSERT ON webhook_deliveries BEGIN SELECT raise(ABORT, 'no'); END")
    assert post("ci", b"{}", signed(b"{}", "2")) == 503 and len(model.requests) == 1
    rig.database.query("DROP TRIGGER full")
    assert post("ci", b"{}", signed(b"{}", "2")) == 202


@pytest.mark.parametrize("secret", [None, "short", "whsec_é", GITHUB_KEY], ids=["none", "short", "broken", "shared"])
def test_a_route_does_not_start_without_a_good_secret_of_its_own(serve, secret):
    with pytest.raises(HermaError, match="secret"):
        serve(CI_SECRET=secret)
