"""Fuzzes the code that reads outside text, by seeded mutation. It runs no command and connects nowhere.

python -m scripts.fuzz shell|redaction|proxy|hook [--seconds 60] [--seed 1]
"""

import argparse
import json
import os
import random
import resource
import signal
import socket
import ssl
import sys
import tempfile
import threading
import time
import traceback
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import h11
import msgspec

from benchmarks.redaction_samples import by_setting, by_shape, fill, private_key, spellings
from herma.config.loading import load_config
from herma.config.schema import Settings
from herma.filters.secrets.redactor import Redactor
from herma.guard.facts import DiskFacts
from herma.guard.hosted.ruling import JudgedSession
from herma.guard.ledger import Ledger
from herma.hosts import replies
from herma.hosts.events import read_event
from herma.model import HermaError
from herma.net import dialer
from herma.net.conversation import Conversation
from herma.net.credentials import Credentials
from herma.net.gate import Gate
from herma.net.urls import UrlPolicy
from herma.policy import decide
from herma.policy.settings import Policy
from tests import sample_project
from tests.hosts.talking import HOSTS, Session

MEMORY_BYTES = 2 << 30
CPU_SECONDS_AN_INPUT = 2
TESTS = Path(__file__).parent.parent / "tests"
ODD = [*"\0\r\n\t \\'\"%:/@[]{}=,.-*?~é²٣İ\u202e\ue000\udcff", "\r\n", "\x1b[1m", "-1", "0", "9" * 30, "9" * 5000, ""]
SHELL = [*"$( ) ${ ` $(( )) | ; && & < > <<E <<< <( [[ ]] $' {1..9} {a,b} $@ $x x= -- -c \\x \\U [z-a] ..".split()]


class TooSlow(BaseException):
    """Not an Exception, or the code under test would take it for a failed rule."""


def mutate(chance, seeds, pieces=ODD):
    text = chance.choice(seeds)
    for _ in range(chance.randint(1, 4)):
        start = chance.randint(0, len(text))
        end = start + chance.choice((0, 0, 1, 2, 8, 40))
        other, words = chance.choice(seeds), text.split(" ")
        match chance.randrange(7):
            case 0 | 1:
                text = text[:start] + chance.choice(pieces) + text[end:]
            case 2:
                text = text[:start] + text[start:end] * chance.choice((0, 0, 2, 3, 200)) + text[end:]
            case 3:
                text = text[:start] + other[chance.randint(0, len(other)) :]
            case 4:
                text += chance.choice(("\n", " ", *pieces[:3])) + other
            case _:
                words[chance.randrange(len(words))] = chance.choice(chance.choice((pieces, other.split(" "), [""])))
                text = " ".join(words)
    return text[:50_000]


def commands():
    lines = [line for path in sorted(TESTS.glob("policy/verdicts/*.txt")) for line in path.read_text().splitlines()]
    rows = [json.loads(line) for line in (TESTS / "policy/commands.jsonl").read_text().splitlines()]
    return [line.replace("⏎", "\n") for line in lines if line[:1] not in "#"] + [row["command"] for row in rows]


def expose_failed_rules():
    """A rule that raises is turned into a finding, which is safe but would hide the fault here."""
    guarded = decide._decide

    def unguarded(judge, scene):
        judge(scene)
        return guarded(lambda _: None, scene)

    decide._decide = unguarded


def shell(chance, config):
    """No rule raises."""
    expose_failed_rules()
    policy, seeds = Policy(config.workspace, config.user_home, config.home), commands()
    facts = DiskFacts(config, Ledger())

    def check(text):
        decide.decide_command(text, config.workspace, config.environ, policy, facts)

    return lambda: mutate(chance, seeds, ODD + SHELL), check


def redaction(chance, _):
    """Redacting twice changes nothing, restoring gives the original, and a stream is the same however it is split."""
    value = fill("<p20>", chance)
    redactor = Redactor(b"key", [value])
    seeds = [text for text, _ in (*by_shape(chance), *by_setting(chance), *spellings(value))]
    seeds += [private_key(chance, size=300)] * 10 + [redactor.redact(text) for text in seeds[::9]]

    def check(text):
        shown = redactor.redact(text)
        assert redactor.redact(shown) == shown, "not idempotent"
        assert redactor.restore(shown, text) == text, "not restored"
        data, stream = text.encode(errors="surrogatepass"), redactor.stream()
        size = 1 + len(data) % 97
        split = b"".join(stream.feed(data[at : at + size]) for at in range(0, len(data), size)) + stream.finish()
        assert split == shown.encode(errors="surrogatepass"), "the stream differs"

    return lambda: mutate(chance, seeds), check


def client_hello(name):
    sent = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name).do_handshake()
    return sent.read().decode("latin-1")


def answer_once(sock):
    with sock, suppress(OSError):
        sock.recv(65536)
        sock.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")


def drain(sock):
    with sock, suppress(OSError):
        while sock.recv(65536):
            pass


def proxy(chance, config):
    """Only errors that the proxy expects are raised, and only public addresses reach the mocked dialer."""
    settings = msgspec.convert({"security": {"website_blocklist": ["blocked.example.com"]}}, Settings)
    config = msgspec.structs.replace(config, settings=settings)
    gate = Gate(UrlPolicy(config), Credentials(config), lambda _: None, lambda _: False, None, None)

    def getaddrinfo(host, port, *_):
        return [
            (socket.AF_INET, socket.SOCK_STREAM, 6, "", ("10.0.0.5" if "inside" in host else "93.184.215.20", port))
        ]

    def open_socket(address, deadline, port):
        assert ip_address(address).is_global and 0 < port < 65536, "dialled what is not public"
        near, far = socket.socketpair()
        threading.Thread(target=answer_once, args=(far,), daemon=True).start()
        return near

    socket.getaddrinfo, dialer.open_socket = getaddrinfo, open_socket
    seeds = []
    for host in ("example.com", "blocked.example.com", "inside.example.com", "127.0.0.1", "[::ffff:10.0.0.5]"):
        head = f"HTTP/1.1\r\nHost: {host}\r\nProxy-Authorization: Basic YTpi\r\n"
        socks = f"\x05\x01\x00\x03{chr(len(host))}{host}\x00\x50GET / {head}\r\n"
        seeds += [
            f"GET http://{host}:80/a?b=c {head}Connection: upgrade\r\nUpgrade: websocket\r\n\r\n",
            f"POST http://{host}/ {head}Expect: 100-continue\r\nContent-Length: 2\r\n\r\nhi",
            f"PUT http://u:p@{host}/ {head}Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nA: b\r\n\r\n",
            f"CONNECT {host}:80 {head}\r\nGET / {head}\r\n",
            f"CONNECT {host}:443 {head}\r\n{client_hello('example.com')}",
            f"\x05\x01\x00{socks}",
            f"\x05\x01\x02\x01\x01a\x01b{socks}",
            "\x05\x01\x00\x05\x01\x00\x01\x0a\x00\x00\x05\x00\x50",
        ]

    def check(text):
        client, served = socket.socketpair()
        threading.Thread(target=drain, args=(client.dup(),), daemon=True).start()
        conversation = Conversation(gate, served)
        try:
            client.sendall(text.encode("latin-1", "replace"))
            client.shutdown(socket.SHUT_WR)
            with suppress(OSError, h11.ProtocolError):
                conversation.serve()
        finally:
            conversation.sockets.close()
            client.close()

    return lambda: mutate(chance, seeds, [*ODD, *"\x01\x03\x04\x05\x16\xff"]), check


def hook(chance, config):
    """An event gets a ruling or an error that names its cause."""
    expose_failed_rules()
    patch = "*** Begin Patch\n*** Update File: README.md\n*** Move to: b\n@@\n-a\n+b\n*** End Patch"
    calls = [
        (None, {"command": "git status", "workdir": "src"}),
        (None, {"command": ["bash", "-lc", "ls"]}),
        ("Write", {"file_path": "a.txt", "content": "a"}),
        ("MultiEdit", {"file_path": "README.md", "edits": [{"old_string": "a", "new_string": "b"}]}),
        ("Read", {"file_path": "~/.bashrc"}),
        ("Grep", {"pattern": "a", "path": "src", "glob": "*.py"}),
        ("apply_patch", {"command": patch}),
        ("execute_code", {"code": "print(1)"}),
        ("mcp__files__run", {"command": "ls", "path": "a"}),
    ]
    more = {"workspace_roots": [config.workspace], "transcript_path": "t", "tool_use_id": "1", "herma": {"root": "."}}
    seeds = [(host, Session(host, config.workspace).payload(*call, **more)) for host in HOSTS for call in calls]

    def changed(value):
        if isinstance(value, dict):
            return {name: changed(item) for name, item in value.items() if chance.random() > 0.03}
        if chance.random() > 0.15:
            return [changed(item) for item in value] if isinstance(value, list) else value
        if isinstance(value, str) and chance.random() > 0.3:
            return mutate(chance, [value])
        return chance.choice((None, True, 7, 1.5, "", [], {}, [value], [[]], {"a": value}))

    def make():
        host, data = chance.choice(seeds)
        return host, json.dumps(changed(json.loads(data)))

    def check(given):
        with suppress(HermaError, OSError):
            event = read_event(given[0], given[1].encode(), config.environ)
            if event.moment == "before" and event.call.steps and event.call.cwd.startswith(config.workspace):
                session = JudgedSession(event.call, dict(config.environ), 5)
                try:
                    replies.ruling(event, session.before()).encode()
                finally:
                    session.close()

    return make, check


def fault_of(check, given):
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_AN_INPUT)
    try:
        check(given)
    except (Exception, TooSlow) as error:
        frames = traceback.extract_tb(error.__traceback__)
        place = ([frame for frame in frames if "/src/herma/" in frame.filename] or frames)[-1]
        return f"{type(error).__name__} at {place.filename.rpartition('/src/')[2]}:{place.lineno}"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return None


def shrunk(check, text, fault):
    size = len(text) // 2 if isinstance(text, str) and not fault.startswith("TooSlow") else 0
    deadline = time.monotonic() + 3
    while size and time.monotonic() < deadline:
        for at in reversed(range(0, len(text), size)):
            if time.monotonic() < deadline and fault_of(check, shorter := text[:at] + text[at + size :]) == fault:
                text = shorter
        size //= 2
    return text


def stop(*_):
    raise TooSlow


def main():
    targets = {target.__name__: target for target in (shell, redaction, proxy, hook)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=targets)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    signal.signal(signal.SIGPROF, stop)
    faults, count = set(), 0
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HOME"] = home = os.path.realpath(folder)
        os.chdir(project := sample_project.make(Path(home)))
        config = load_config(project, environ={"HOME": home, "PATH": os.defpath})
        make, check = targets[options.target](random.Random(options.seed), config)
        deadline = time.monotonic() + options.seconds
        while time.monotonic() < deadline:
            count += 1
            if (fault := fault_of(check, given := make())) and fault not in faults:
                faults.add(fault)
                print(f"{fault}: {shrunk(check, given, fault)!a}", flush=True)
    print(f"{count} inputs, {len(faults)} faults")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
