"""The Matrix adapter against a real Synapse."""

import asyncio
import io
import json
import secrets
import shutil
import subprocess
import threading
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import httpx2
import nio
import peewee
import pytest

from herma.model import HermaError
from tests.gateway.fakes import until
from tests.gateway.rig import ASKS, Rig, free_port, write_profile
from tests.needs import TOOLS, need

pytestmark = pytest.mark.heavy
PYTHON = TOOLS / "synapse/bin/python"


class Synapse:
    def __init__(self, folder):
        port, fast = free_port(), {"per_second": 1000, "burst_count": 1000}
        self.url, self.folder = f"http://127.0.0.1:{port}", folder
        listener = {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http", "resources": [{"names": ["client"]}]}
        settings = {
            "server_name": "test.invalid",
            "report_stats": False,
            "listeners": [listener],
            "database": {"name": "sqlite3", "args": {"database": str(folder / "db")}},
            "signing_key_path": str(folder / "key"),
            "media_store_path": str(folder / "media"),
            "trusted_key_servers": [],
            "federation_domain_whitelist": [],
            "enable_registration": True,
            "enable_registration_without_verification": True,
            "bcrypt_rounds": 4,
            **dict.fromkeys(("rc_message", "rc_registration", "rc_room_creation"), fast),
            "rc_joins": {"local": fast},
            "rc_invites": dict.fromkeys(("per_room", "per_user", "per_issuer"), fast),
        }
        (folder / "settings.yaml").write_text(json.dumps(settings))
        self.argv = [PYTHON, "-m", "synapse.app.homeserver", "-c", "settings.yaml"]
        self.http = httpx2.Client(base_url=f"{self.url}/_matrix/client", trust_env=False, timeout=30)
        subprocess.run([*self.argv, "--generate-keys"], cwd=folder, check=True, capture_output=True)

    def start(self):
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(self.argv, cwd=self.folder, stdout=log, stderr=log)
        until(self._answers, 90)

    def stop(self):
        self.process.terminate()
        self.process.wait(60)

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with suppress(httpx2.TransportError):
            return self.http.get("/versions").is_success


class Person:
    def __init__(self, server):
        self.http = server.http
        account = {"username": f"u{secrets.token_hex(4)}", "password": secrets.token_hex(8)}
        made = self.http.post("/v3/register", json=account | {"auth": {"type": "m.login.dummy"}}).json()
        self.id, self.token, self.device = made["user_id"], made["access_token"], made["device_id"]

    def call(self, method, path, **body):
        headers = {"Authorization": f"Bearer {self.token}"}
        return self.http.request(method, f"/v3/{path}", json=body or None, headers=headers).raise_for_status().json()

    def room_with(self, *others):
        return self.call("POST", "createRoom", invite=[each.id for each in others], is_direct=len(others) == 1)[
            "room_id"
        ]

    def say(self, room, text, **more):
        self.call(
            "PUT", f"rooms/{room}/send/m.room.message/{secrets.token_hex(8)}", msgtype="m.text", body=text, **more
        )

    def heard(self, room):
        events = self.call("GET", f"rooms/{room}/messages?dir=f&limit=200")["chunk"]
        return [event for event in events if event["content"].get("msgtype") == "m.notice"]

    def hears(self, room, words):
        return until(lambda: [each for each in self.heard(room) if words in each["content"]["body"]], 60)[0]


class Encrypting:
    """A person's client with encryption, used from outside its loop."""

    def __init__(self, server, person, folder):
        self.run = asyncio.new_event_loop().run_until_complete
        self.client = nio.AsyncClient(server.url, store_path=str(folder))
        self.client.restore_login(person.id, person.device, person.token)
        self.room, self.events = "", []

    def room_with(self, other):
        state = [nio.EnableEncryptionBuilder().as_dict()]
        self.room = self.run(self.client.room_create(invite=[other.id], is_direct=True, initial_state=state)).room_id
        self.sync()
        return self.room

    def sync(self):
        if self.client.should_upload_keys:
            self.run(self.client.keys_upload())
        if joined := self.run(self.client.sync(100)).rooms.join.get(self.room):
            self.events += joined.timeline.events
        if self.client.should_query_keys:
            self.run(self.client.keys_query())
        return self.events

    def say(self, body, **more):
        self.sync()
        content = {"msgtype": "m.text", "body": body, **more}
        self.run(self.client.room_send(self.room, "m.room.message", content, ignore_unverified_devices=True))

    def upload(self, name, data):
        sent, keys = self.run(self.client.upload(io.BytesIO(data), encrypt=True, filesize=len(data)))
        self.say(name, msgtype="m.file", file={"url": sent.content_uri, **keys})

    def hears(self, words):
        return until(lambda: [e for e in self.sync() if isinstance(e, nio.RoomMessageNotice) and words in e.body])[0]


@pytest.fixture(autouse=True)
def _one_store_at_a_time(monkeypatch):
    """nio binds its tables to a store for the whole process, in which the gateway and a person each have one."""
    lock, bind = threading.RLock(), peewee.Database.bind_ctx

    @contextmanager
    def alone(*arguments):
        with lock, bind(*arguments):
            yield

    monkeypatch.setattr(peewee.Database, "bind_ctx", alone)


@pytest.fixture(scope="module")
def synapse(tmp_path_factory):
    need(PYTHON.exists(), "Synapse, from .ci/install/synapse")
    server = Synapse(tmp_path_factory.mktemp("synapse"))
    try:
        server.start()
        yield server
    finally:
        server.stop()


@pytest.fixture
def scene(synapse, home, model):
    bot, owner, guest = (Person(synapse) for _ in range(3))
    direct, group = owner.room_with(bot), owner.room_with(bot, guest)
    guest.call("POST", f"join/{group}", reason="invited")
    bot.call("POST", f"join/{direct}", reason="invited")
    owner.say(direct, "from before the start")
    variables = {"MATRIX_HOMESERVER": synapse.url, "MATRIX_ACCESS_TOKEN": bot.token}
    platform = SimpleNamespace(name="matrix", owner=owner.id, guest=guest.id, group=group, variables=variables)
    platform.settings = {}
    write_profile(home, model, platform)
    rig = Rig(home, platform)
    until(lambda: group in bot.call("GET", "joined_rooms")["joined_rooms"])
    scene = SimpleNamespace(bot=bot, owner=owner, guest=guest, direct=direct, group=group, rig=rig, platform=platform)
    yield scene
    scene.rig.stop()


def test_matrix_pairs_a_stranger_and_answers_in_order_without_mentions(synapse, scene, model):
    stranger = Person(synapse)
    stranger.call("PUT", f"profile/{stranger.id}/displayname", displayname=scene.owner.id)
    room = stranger.room_with(scene.bot)
    code = stranger.hears(room, "pairing approve")["content"]["body"].split()[-1]
    stranger.say(room, "too early")
    scene.owner.say(scene.group, "among people")
    scene.owner.say(scene.direct, "odd", **{"m.relates_to": {"m.in_reply_to": 5}, "m.mentions": {"room": False}})
    for number in range(15):
        scene.owner.say(scene.direct, f"@room {number}")
    content = scene.owner.hears(scene.direct, "@room 14")["content"]
    assert content["m.mentions"] == {} and "formatted_body" not in content
    replies = [each["content"]["body"] for each in scene.owner.heard(scene.direct)]
    assert replies == ["echo: odd", *(f"echo: @room {number}" for number in range(15))]
    assert not any(words in model.received for words in ("too early", "among people", "before the start"))
    scene.rig.pairing.approve("matrix", code)
    stranger.say(room, "now")
    stranger.hears(room, "echo: now")
    scene.rig.deliver(f"matrix:{room}", "😀" * 20_000)
    assert "".join(each["content"]["body"] for each in stranger.heard(room)[2:]) == "😀" * 20_000


def test_matrix_takes_an_owners_reply_as_the_answer(scene):
    scene.guest.say(scene.group, f"{scene.bot.id}: run {ASKS}")
    prompt = scene.owner.hears(scene.group, f"│ {ASKS}")
    reply = {"m.relates_to": {"m.in_reply_to": {"event_id": prompt["event_id"]}}}
    reply["m.mentions"] = {"user_ids": [scene.bot.id]}
    scene.guest.say(scene.group, "yes", **reply)
    scene.guest.hears(scene.group, "Only an owner")
    assert not scene.rig.has_run(scene.guest.id, scene.group)
    scene.owner.say(scene.group, "> <quoted> Request\n> more\n\nyes", **reply)
    until(lambda: scene.rig.has_run(scene.guest.id, scene.group))


def test_an_encrypted_room_works_across_a_restart_and_lost_keys_are_explained(synapse, scene, home, tmp_path, model):
    owner = Encrypting(synapse, scene.owner, tmp_path)
    room = owner.room_with(scene.bot)
    until(lambda: room in scene.bot.call("GET", "joined_rooms")["joined_rooms"])
    owner.say(f"run {ASKS}")
    assert owner.hears(f"│ {ASKS}").decrypted
    owner.say("yes")
    until(lambda: scene.rig.has_run(scene.owner.id, room, is_direct=True))
    owner.upload("notes.txt", b"heliotrope")
    owner.upload("large.txt", b"x" * 200_000)
    assert owner.hears("heliotrope").decrypted and owner.hears("large.txt (a message's files may hold")
    scene.rig.deliver(f"matrix:{room}", "\u2028x" * 8000 + "the end")
    owner.hears("the end")

    scene.rig.stop()
    scene.rig = Rig(home, scene.platform)
    owner.say("again")
    assert owner.hears("echo: again").decrypted and not scene.owner.heard(room)
    assert (home / ".herma/matrix").stat().st_mode & 0o777 == 0o700

    scene.rig.stop()
    shutil.rmtree(home / ".herma/matrix")
    scene.rig = Rig(home, scene.platform)
    owner.say("and now?")
    owner.hears("cannot use encryption")
    with pytest.raises(HermaError, match="encrypted"):
        scene.rig.deliver(f"matrix:{room}", "marzipan")
    assert "marzipan" not in json.dumps(scene.owner.heard(room)) and "and now?" not in model.received
    owner.run(owner.client.close())


def test_a_stranger_is_paired_in_an_encrypted_room_and_a_missing_key_is_explained(
    synapse, scene, tmp_path, monkeypatch
):
    monkeypatch.setattr("herma.gateway.channels.matrix_keys._KEY_SECONDS", 1)
    stranger = Encrypting(synapse, Person(synapse), tmp_path)
    stranger.sync()
    stranger.room_with(scene.bot)
    offer = stranger.hears("pairing approve")
    assert offer.decrypted
    scene.rig.pairing.approve("matrix", offer.body.split()[-1])
    stranger.client.olm.create_outbound_group_session(stranger.room)
    stranger.client.olm.outbound_group_sessions[stranger.room].shared = True  # so its key is never sent
    stranger.say("unreadable")
    stranger.hears("could not be decrypted")
    stranger.client.olm.create_outbound_group_session(stranger.room)
    stranger.say("readable")
    stranger.hears("echo: readable")
    stranger.run(stranger.client.close())


def test_an_encrypted_message_cannot_make_a_group_pass_for_a_direct_chat(synapse, scene, tmp_path):
    guest = Encrypting(synapse, scene.guest, tmp_path)
    scene.owner.call("PUT", f"rooms/{scene.group}/state/m.room.encryption", algorithm="m.megolm.v1.aes-sha2")
    guest.room = scene.group
    guest.say(f"{scene.bot.id}: one")
    guest.hears("echo: one")
    leaving = {"type": "m.room.member", "state_key": scene.owner.id, "content": {"membership": "leave"}}
    sealed = guest.client.olm.group_encrypt(scene.group, leaving | {"unsigned": {}})
    scene.guest.call("PUT", f"rooms/{scene.group}/send/m.room.encrypted/1", **sealed)
    guest.say(f"{scene.bot.id}: two")
    guest.hears("echo: two")
    assert [seat.is_direct for seat in scene.rig.gateway.sessions.open] == [False]
    guest.run(guest.client.close())


def test_matrix_reconnects_and_refuses_a_wrong_token(synapse, scene, home, model):
    synapse.stop()
    synapse.start()
    scene.owner.say(scene.direct, "still there?")
    scene.owner.hears(scene.direct, "echo: still there?")
    write_profile(home, model, scene.platform, MATRIX_ACCESS_TOKEN="wrong")
    with pytest.raises(HermaError, match="does not accept MATRIX_ACCESS_TOKEN"):
        Rig(home, scene.platform)
