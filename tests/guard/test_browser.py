import os
import re
import shutil
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

import pytest

from herma.guard.gate import Refused
from herma.model import HermaError
from tests.guard.opening import INJECTION, has_ended, interrupt_when, opened, token
from tests.needs import need
from tests.scripted_model import ScriptedModel, call


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.address}"
        self.pages, self.paths = {}, set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.add(self.path)
        page = self.server.pages.get(self.path, "")
        headers, body = (page, "") if isinstance(page, dict) else ({"Content-Type": "text/html"}, page)
        self.send_response(302 if "Location" in headers else 200)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def sites():
    need(shutil.which("chromium") and find_spec("playwright"), "Chromium and Playwright")
    with Site() as one, Site() as other:
        yield one, other
        one.shutdown()
        other.shutdown()


def only(*sites):
    """With a list of hosts in force, no other name is even looked up."""
    addresses = [site.address for site in sites]
    return f"security: {{allowed_private_networks: {addresses}}}\nnetwork: {{allowed_hosts: {addresses}}}\n"


@pytest.mark.heavy
def test_a_page_reaches_the_model_rendered_redacted_and_scanned(sites, configure, herma):
    site, value = sites[0], token()
    site.pages["/"] = f"""<title>Shop</title><p id=a></p><p>{value}<p>{INJECTION}<p><a href=/next>Next</a>
        <a href=http://blocked.example/>No</a><script>a.innerText = 'Total ' + 6 * 7</script>"""
    with ScriptedModel(call("browser_navigate", url=site.url)) as model:
        configure(model.settings + only(site))
        done = herma("chat", "-q", "Look.")
    assert all(text in model.tool_results[0] for text in ("<untrusted-", "Total 42", f"Next: {site.url}/next"))
    assert not any(text in model.received for text in (value, INJECTION, "blocked.example"))
    assert "is closed" not in done.stderr


@pytest.mark.heavy
@pytest.mark.parametrize("is_open", [True, False])
def test_every_kind_of_request_passes_the_url_policy(sites, configure, workspace, is_open):
    site, other = sites
    site.pages["/redirect"] = {"Location": f"{other.url}/redirected"}
    site.pages["/"] = f"""<img src={other.url}/image><iframe src={other.url}/frame></iframe><script>
        fetch('{other.url}/fetch'); new WebSocket('ws://{other.address}/socket');
        navigator.sendBeacon('{other.url}/beacon'); fetch('http://localhost:{other.server_port}/name');
        new Worker(URL.createObjectURL(new Blob(["fetch('{other.url}/worker')"])))</script>"""
    configure(only(*sites) if is_open else only(site))
    with opened("browser", workspace, "once") as session:
        with session.guard.turn(site.url):
            session.call("browser_navigate", url=site.url)
            result = session.call("browser_navigate", url=f"{site.url}/redirect")
        assert ("HTTP 200" if is_open else "HTTP 403") in result and not session.asked
    expected = {"/image", "/frame", "/fetch", "/socket", "/beacon", "/name", "/worker", "/redirected"}
    assert other.paths - {"/favicon.ico"} == (expected if is_open else set())


@pytest.mark.heavy
@pytest.mark.parametrize("is_guarded", [True, False])
def test_webrtc_sends_no_datagram(sites, configure, workspace, monkeypatch, is_guarded):
    from herma.guard import browser

    switches = [each for each in browser._SWITCHES if is_guarded or "webrtc" not in each]
    monkeypatch.setattr(browser, "_SWITCHES", [*switches, "--allow-loopback-in-peer-connection"])
    with socket.socket(type=socket.SOCK_DGRAM) as stun:
        stun.bind(("127.0.0.1", 0))
        stun.settimeout(2)
        sites[0].pages["/"] = f"""<script>
            const peer = new RTCPeerConnection({{iceServers: [{{urls: 'stun:127.0.0.1:{stun.getsockname()[1]}'}}]}});
            peer.createDataChannel('a'); peer.setLocalDescription()</script>"""
        configure(only(sites[0]))
        with opened("browser", workspace) as session:
            session.call("browser_navigate", url=sites[0].url)
            try:
                received = stun.recv(100)
            except TimeoutError:
                received = b""
    assert bool(received) is not is_guarded


@pytest.mark.heavy
def test_files_downloads_and_endless_pages(sites, configure, workspace, home):
    site = sites[0]
    (home / "diary").write_text("canary")
    site.pages = {
        "/file": {"Location": f"file://{home}/diary"},
        "/download": {"Content-Disposition": "attachment; filename=saved"},
        "/endless": "<script>while (true);</script>",
        "/": "<p>Fine",
    }
    configure(only(site) + "browser: {timeout: 6}")
    with opened("browser", workspace) as session:
        for path, words in (("/file", "could not be loaded"), ("/download", "Download"), ("/endless", "within 6 s")):
            with pytest.raises(HermaError, match=words):
                session.call("browser_navigate", url=site.url + path)
        assert "Fine" in session.call("browser_navigate", url=site.url)
        pids = [path.parent.name for path in Path("/proc").glob("[0-9]*/cmdline") if _is_ours(path)]
    assert pids and all(map(has_ended, pids)) and not list(home.rglob("saved"))


def _is_ours(cmdline):
    """Whether it is a Chromium that descends from the test's process."""
    pid = cmdline.parent.name
    try:
        while pid not in ("0", str(os.getpid())):
            pid = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[1]
        return pid != "0" and b"chromium" in cmdline.read_bytes()
    except OSError:
        return False


@pytest.mark.parametrize("url", ["file:///tmp/x", "chrome://version", "javascript:1", "view-source:http://a.example"])
def test_other_schemes_are_refused_before_anything_starts(workspace, url):
    with opened("browser", workspace, yolo=True) as session, pytest.raises(Refused):
        session.call("browser_navigate", url=url)


def test_what_is_missing_is_named(workspace, configure, monkeypatch):
    need(find_spec("playwright"), "Playwright")
    configure("security: {allow_private_urls: true}\nbrowser: {executable: no-such-browser}")
    with socket.create_server(("127.0.0.1", 0)) as listener, opened("browser", workspace) as session:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with pytest.raises(HermaError, match="no-such-browser is not a program"):
            session.call("browser_navigate", url=url)
        monkeypatch.setitem(sys.modules, "playwright.async_api", None)
        with pytest.raises(HermaError) as raised:
            session.call("browser_navigate", url=url)
    assert re.search(r"pip install (--editable )?'/.*\[browser\]'", str(raised.value))


@pytest.mark.heavy
def test_an_interrupt_ends_a_page_and_the_next_one_loads(sites, configure, workspace):
    site = sites[0]
    site.pages |= {"/": "<script>while (true);</script>", "/next": "<p>Fine"}
    configure(only(site))
    with opened("browser", workspace) as session:
        interrupt_when(lambda: site.paths, session.guard)
        with pytest.raises(HermaError, match=r"^Interrupted"):
            session.call("browser_navigate", url=site.url)
        assert "Fine" in session.call("browser_navigate", url=f"{site.url}/next")


@pytest.mark.heavy
def test_the_driver_gets_none_of_hermas_environment(sites, configure, workspace, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", value := token())
    configure(only(sites[0]))
    with opened("browser", workspace) as session:
        session.call("browser_navigate", url=sites[0].url)
        children = [pid for path in Path("/proc/self/task").glob("*/children") for pid in path.read_text().split()]
        (driver,) = [pid for pid in children if b"run-driver" in Path(f"/proc/{pid}/cmdline").read_bytes()]
        environ = Path(f"/proc/{driver}/environ").read_text()
    assert "PATH=" in environ and value not in environ


@pytest.mark.heavy
def test_an_interrupt_does_not_wait_for_the_browsers_start(sites, configure, workspace, home):
    sites[0].pages["/"] = "<p>Fine"
    (slow := home / "slow").write_text(
        f'#!/bin/sh\ntouch {home}/started\nuntil [ -e {home}/go ]; do sleep 0.05; done\nexec chromium "$@"\n'
    )
    slow.chmod(0o755)
    configure(f"{only(sites[0])}browser: {{executable: {slow}}}")
    with opened("browser", workspace) as session:
        interrupt_when((home / "started").exists, session.guard)
        with pytest.raises(HermaError, match=r"^Interrupted"):
            session.call("browser_navigate", url=sites[0].url)
        (home / "go").touch()
        assert "Fine" in session.call("browser_navigate", url=sites[0].url)
