import base64
import gzip
import socket
import threading
import time
import tracemalloc

import pytest

from herma.model import HermaError
from herma.net.fetch import Response, fetch
from herma.net.relay import relay
from herma.net.urls import UrlRefused


def test_fetch_connects_to_the_address_it_vetted(internet, make_policy):
    site = internet.site("a.example", 443)
    answers = iter([[site.address], ["10.0.0.8"]])
    internet.names["a.example"] = lambda: next(answers)
    response = fetch(make_policy(), "https://a.example/x?y=1#z", method="post", body=b"abc")
    assert (response.status, response.text, response.url) == (200, "ok", "https://a.example/x?y=1")
    assert internet.dials == [(site.address, 443)]
    assert (site.seen[0].headers["Host"], site.seen[0].path, site.seen[0].size) == ("a.example", "/x?y=1", 3)


def test_the_next_address_is_tried(internet, make_policy):
    internet.site("a.example")
    internet.names["a.example"].insert(0, "2606:4700::1111")
    assert fetch(make_policy(), "http://a.example/").text == "ok"


def test_the_certificate_must_be_for_the_name(internet, make_policy):
    site = internet.site("a.example", 443, certified=["b.example"])
    with pytest.raises(HermaError, match="certificate is not trusted"):
        fetch(make_policy(), "https://a.example/")
    assert site.seen == []


@pytest.mark.parametrize("target", ["http://10.0.0.8/", "//169.254.169.254/", "file:///etc/hostname", "//bad.example"])
def test_each_redirect_is_vetted(target, internet, make_policy):
    internet.site("a.example")
    internet.site("bad.example")
    policy, hops = make_policy(security={"website_blocklist": ["bad.example"]}), []
    with pytest.raises(UrlRefused) as error:
        fetch(policy, f"http://a.example/redirect?to={target}", on_hop=hops.append)
    assert error.value.decision.verdict == "deny"
    assert [hop.allowed for hop in hops] == [True, False]
    assert len(internet.dials) == 1
    assert fetch(policy, "http://a.example/redirect?to=/end").url == "http://a.example/end"


def test_credentials_stay_at_their_origin(internet, make_policy):
    first, second = internet.site("a.example"), internet.site("b.example")
    headers = {"Cookie": "c=1", "X-Api-Key": "k", "Accept": "text/plain"}
    fetch(make_policy(), "http://me:pw@a.example/redirect?to=/redirect?to=//b.example/", headers=headers)
    assert all(name in first.seen[1].headers for name in ("Authorization", *headers))
    assert [name for name in ("Authorization", *headers) if name in second.seen[0].headers] == ["Accept"]


def test_a_redirects_cookie_returns_to_its_origin_only(internet, make_policy):
    first, second = internet.site("a.example"), internet.site("b.example")
    cookie = {"Set-Cookie": "seen=1; Expires=Wed, 09 Jun 2100 10:18:14 GMT; Path=/"}
    first.routes["/"] = lambda handler: handler.answer(b"", 302, Location="/redirect?to=//b.example/", **cookie)
    fetch(make_policy(), "http://a.example/", headers={"Cookie": "seen=0; c=1"})
    assert (first.seen[1].headers["Cookie"], second.seen[0].headers["Cookie"]) == ("seen=1; c=1", None)


@pytest.mark.parametrize(("status", "method", "size"), [(302, "GET", 0), (303, "GET", 0), (307, "POST", 3)])
def test_redirected_posts(status, method, size, internet, make_policy):
    site = internet.site("a.example")
    fetch(make_policy(), f"http://a.example/redirect?to=/&status={status}", method="POST", body=b"abc")
    assert (site.seen[1].method, site.seen[1].size) == (method, size)


def test_an_own_call_does_not_follow_a_redirect_into_the_lan(internet, make_policy):
    url = f"http://localhost:{internet.site().server_port}/redirect?to="
    assert fetch(make_policy(), url + "/", own_call=True).text == "ok"
    with pytest.raises(UrlRefused):
        fetch(make_policy(), url + "http://10.0.0.8/", own_call=True)


def test_size_is_capped_after_decompression(internet, make_policy):
    site, bomb = internet.site("a.example"), gzip.compress(bytes(40_000_000))
    site.routes["/bomb"] = lambda request: request.answer(bomb, **{"Content-Encoding": "gzip"})
    site.routes["/small"] = lambda request: request.answer(
        gzip.compress(b"caf\xe9"), **{"Content-Encoding": "gzip", "Content-Type": "text/plain; charset=latin-1"}
    )
    small = fetch(make_policy(), "http://a.example/small", max_bytes=4)
    assert (small.text, small.truncated) == ("café", False)
    tracemalloc.start()
    response = fetch(make_policy(), "http://a.example/bomb", max_bytes=1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (response.content, response.truncated) == (bytes(1000), True)
    assert peak < 10_000_000


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX: ", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_a_slow_drip_is_cut_off(start, internet, make_policy):
    def drip(request):
        request.wfile.write(start)
        for _ in range(1000):
            request.wfile.write(b"x")
            time.sleep(0.02)

    internet.site("a.example").routes["/"] = drip
    with pytest.raises(HermaError, match="took too long"):
        fetch(make_policy(), "http://a.example/", timeout=0.2)


def test_a_slow_resolver_is_left_behind(internet, make_policy):
    site, released = internet.site("a.example"), threading.Event()
    internet.names["a.example"] = lambda: released.wait(20) and [site.address]
    with pytest.raises(UrlRefused, match="did not resolve"):
        fetch(make_policy(), "http://a.example/", timeout=0.1)
    released.set()
    assert fetch(make_policy(), "http://a.example/").text == "ok"


@pytest.mark.parametrize(
    ("route", "message"),
    [
        (lambda request: request.answer(b"", 302, Location="/"), "10 redirects"),
        (lambda request: request.answer(b"", 302, Location="http://["), "not a URL"),
        (lambda request: request.answer(b"x", Connection="close", **{"Content-Length": 9}), "cut short"),
        (lambda request: request.answer(b"plain", **{"Content-Encoding": "gzip"}), "damaged"),
        (lambda request: request.answer(b"x", **{"Content-Encoding": "gzip, gzip"}), "not asked for"),
    ],
)
def test_bad_answers_are_clear_errors(route, message, internet, make_policy):
    internet.site("a.example").routes["/"] = route
    with pytest.raises(HermaError, match=message):
        fetch(make_policy(), "http://a.example/")


def test_a_header_cannot_add_another(internet, make_policy):
    with pytest.raises(HermaError, match="not valid"):
        fetch(make_policy(), "http://93.184.215.14/", headers={"A": "b\r\nHost: c"})
    assert internet.dials == []


@pytest.fixture
def company_proxy(internet):
    """It stands at a private address, and joins every tunnel to the one secure site."""
    proxy, site = internet.site("proxy.corp", 3128, "10.0.0.1"), internet.site("a.example", 443)

    def carry(request):
        if request.command != "CONNECT":
            request.answer(b"proxied")
            return
        request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with socket.socket() as server:
            server.connect(site.server_address)
            relay(request.connection, server)

    proxy.routes["*"] = carry
    proxy.environ = dict.fromkeys(("HTTPS_PROXY", "http_proxy"), "http://me:p%40ss@proxy.corp:3128")
    proxy.site = site
    return proxy


def test_an_upstream_proxy_gets_the_vetted_address_and_the_lan_stays_closed(
    company_proxy, make_policy, start_proxy, internet
):
    policy, egress = make_policy(environ=company_proxy.environ), start_proxy(environ=company_proxy.environ)
    for url, text in (("https://a.example/", "ok"), ("http://a.example/", "proxied")):
        assert fetch(policy, url).text == egress.curl(url).stdout == text
    address = company_proxy.site.address
    assert [seen.path for seen in company_proxy.seen] == [f"{address}:443"] * 2 + [f"http://{address}/"] * 2
    login = "Basic " + base64.b64encode(b"me:p@ss").decode()
    assert {seen.headers["Proxy-Authorization"] for seen in company_proxy.seen} == {login}
    assert not any("Proxy-Authorization" in seen.headers for seen in company_proxy.site.seen)
    for url in ("http://proxy.corp:3128/", "https://10.0.0.8/", "https://unknown.example/"):
        assert not policy.check_url(url).allowed
    assert set(internet.dials) == {("10.0.0.1", 3128)}


@pytest.mark.parametrize("exception", ["*", "other.org, .EXAMPLE", "a.example:443", "93.184.0.0/16"])
def test_no_proxy(exception, company_proxy, make_policy):
    assert (
        fetch(make_policy(environ={**company_proxy.environ, "NO_PROXY": exception}), "https://a.example/").text == "ok"
    )
    assert company_proxy.seen == []


def test_a_proxy_can_be_trusted_with_names(company_proxy, make_policy, internet):
    internet.names |= {"a.example": None, "lan.example": ["10.0.0.8"]}
    strict = make_policy(environ=company_proxy.environ)
    assert "proxy_resolves_names" in strict.narrow_fix(strict.check_url("https://a.example/").decision.findings[0])
    policy = make_policy(environ=company_proxy.environ, network={"proxy_resolves_names": True})
    assert fetch(policy, "https://a.example/").text == "ok"
    assert company_proxy.seen[0].path == "a.example:443"
    assert not any(policy.check_url(f"https://{host}/").allowed for host in ("lan.example", "wiki", "db.internal"))


def test_an_unusable_proxy_is_not_bypassed(internet, make_policy):
    with pytest.raises(HermaError, match="HTTPS_PROXY must have the form"):
        fetch(make_policy(environ={"HTTPS_PROXY": "socks5://proxy.corp:1080"}), "https://93.184.215.14/")
    assert internet.dials == []


@pytest.mark.parametrize(
    ("content_type", "page", "encoding"),
    [
        ("text/html", '<META http-equiv="Content-Type" content="text/html; charset=Shift_JIS">日本語', "shift_jis"),
        ("text/xml", "<?xml version='1.0' encoding='windows-1251'?>Привет", "cp1251"),
        ("text/html; charset=utf-8", '<meta charset="gbk">中文', "utf-8"),
        ("text/html", '<meta charset="utf-16">é', "utf-8"),
        ("text/plain; charset=iso-8859-1", "héllo", "utf-16"),
    ],
)
def test_a_page_is_read_in_the_encoding_that_it_declares(content_type, page, encoding):
    assert Response("", 200, {"content-type": content_type}, page.encode(encoding)).text == page
