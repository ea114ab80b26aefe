"""Fetches a URL under the policy, with caps on size and time."""

import codecs
import re
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from email.message import Message
from functools import partial
from threading import Thread

import h11
from ada_url import URL, join_url
from msgspec import Struct

from herma.model import HermaError
from herma.net.channel import Channel, Headers, header, seconds_until
from herma.net.codings import decoded
from herma.net.dialer import describe
from herma.net.sockets import Sockets
from herma.net.upstream import basic_authorization
from herma.net.urls import UrlPolicy, UrlRefused, Vetted

MAX_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)
_OWN_HEADERS = (b"host", b"content-length", b"transfer-encoding", b"connection", b"accept-encoding", b"upgrade")
# Any other header may be a credential, whatever its name.
_HEADERS_FOR_ANY_ORIGIN = (b"accept", b"accept-language", b"user-agent", b"content-type", b"range")
_MARKS = ((codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16"), (codecs.BOM_UTF16_BE, "utf-16"))
# Markup that can be read as ASCII is not UTF-16, whatever it says.
_DECLARED_ENCODING = rb"""(?i)<(?:meta\s[^<>]*charset|\?xml\s[^<>]*encoding)\s*=\s*["']?(?!utf-?16)([\w-]+)"""


class Response(Struct, frozen=True):
    url: str
    """Where the redirects ended."""
    status: int
    headers: Mapping[str, str]
    """By lower-case name, as the server sent them."""
    content: bytes
    """Decompressed."""
    truncated: bool = False
    """Whether the body went on past `max_bytes`."""

    @property
    def text(self) -> str:
        """In the encoding that a byte-order mark declares, or else the header, or else the page's own markup."""
        message = Message()
        message["content-type"] = self.headers.get("content-type", "")
        declared = re.search(_DECLARED_ENCODING, self.content[:1024])
        encoding = message.get_content_charset(declared[1].decode() if declared else "utf-8")
        encoding = next((name for mark, name in _MARKS if self.content.startswith(mark)), encoding)
        try:
            return self.content.decode(encoding, "replace").removeprefix("\ufeff")
        except (LookupError, ValueError):
            return self.content.decode("utf-8-sig", "replace")


Wait = Callable[[Callable[[], Future[Response]]], Response]
"""Starts an exchange with the function that it is given, and waits for the answer."""


def fetch(
    policy: UrlPolicy,
    url: str,
    *,
    method: str = "GET",
    headers: Mapping[str, str] | None = None,
    body: bytes | None = None,
    max_bytes: int = 10 * 1024 * 1024,
    timeout: float = 30.0,
    own_call: bool = False,
    on_hop: Callable[[Vetted], object] | None = None,
    wait: Wait | None = None,
) -> Response:
    """Raises UrlRefused for a refusal at any hop, and HermaError for any other failure.

    `timeout` covers everything, look-ups and redirects included. `on_hop` sees each hop, allowed or not, before it is
    dialled. `own_call` lasts only while the redirects stay at the first origin. With `wait`, each exchange runs on a
    thread of its own, and is cut off if `wait` raises.
    """
    if max_bytes < 0 or not timeout > 0:
        raise HermaError("A fetch needs a timeout above zero and a size cap of zero or more.")
    deadline = time.monotonic() + timeout
    method = method.upper()
    given = {"user-agent": "herma", "accept": "*/*"} | {name.lower(): value for name, value in (headers or {}).items()}
    sent = [(name.encode(), value.strip().encode()) for name, value in given.items()]
    sent = [(name, value) for name, value in sent if name not in _OWN_HEADERS]
    for _ in range(MAX_REDIRECTS + 1):
        vetted = policy.check_url(url, own_call=own_call, timeout=deadline - time.monotonic())
        if on_hop:
            on_hop(vetted)
        if not vetted.allowed:
            raise UrlRefused(vetted)
        parsed = URL(url.strip())
        if (parsed.username or parsed.password) and not header(sent, b"authorization"):
            sent.append((b"authorization", basic_authorization(parsed.username, parsed.password)))
        try:
            request = partial(_request, policy, vetted, method, sent, body, max_bytes, deadline)
            response = _aside(request, wait) if wait else request(Sockets())
        except h11.LocalProtocolError:
            raise HermaError("The request's method or one of its headers is not valid in HTTP.") from None
        except TimeoutError as error:
            raise HermaError(f"Cannot fetch from {vetted.target}: it took too long (limit {timeout:g} s).") from error
        except (OSError, h11.RemoteProtocolError) as error:
            raise HermaError(f"Cannot fetch from {vetted.target}: {describe(error)}.") from error
        if not _is_redirect(response.status, response.headers):
            return response
        try:
            url = join_url(vetted.url, response.headers["location"])
        except ValueError:
            raise HermaError(f"{vetted.target} redirected to something that is not a URL.") from None
        if URL(url).origin == parsed.origin:
            sent = _with_cookies(sent, response.headers.get("set-cookie", ""))
        else:
            own_call = False
            sent = [(name, value) for name, value in sent if name in _HEADERS_FOR_ANY_ORIGIN]
        if (response.status == 303 and method != "HEAD") or (response.status in (301, 302) and method == "POST"):
            method, body = "GET", None
            sent = [(name, value) for name, value in sent if not name.startswith(b"content-")]
    raise HermaError(f"Gave up at {vetted.target} after {MAX_REDIRECTS} redirects.")


def _is_redirect(status: int, headers: Mapping[str, str]) -> bool:
    return status in _REDIRECTS and "location" in headers


def _with_cookies(sent: Headers, set_cookie: str) -> Headers:
    """Some sites redirect to themselves until a cookie comes back."""
    given = re.findall(rb"(?:^|, )([^\s=;,]+)=([^;,]*)", set_cookie.encode())
    if not given:
        return sent
    cookies = dict([*re.findall(rb"([^\s=;]+)=([^;]*)", header(sent, b"cookie")), *given])
    others = [(name, value) for name, value in sent if name != b"cookie"]
    return [*others, (b"cookie", b"; ".join(b"=".join(pair).strip() for pair in cookies.items()))]


def _aside(request: Callable[[Sockets], Response], wait: Wait) -> Response:
    """A dial cannot be woken, so its thread is left to end alone. It then sends nothing."""
    sockets, answer = Sockets(), Future[Response]()
    answer.set_running_or_notify_cancel()

    def work() -> None:
        try:
            answer.set_result(request(sockets))
        except BaseException as error:
            answer.set_exception(error)

    def start() -> Future[Response]:
        Thread(target=work, daemon=True).start()
        return answer

    try:
        return wait(start)
    finally:
        sockets.cut()


def _request(
    policy: UrlPolicy,
    vetted: Vetted,
    method: str,
    sent: Headers,
    body: bytes | None,
    max_bytes: int,
    deadline: float,
    sockets: Sockets,
) -> Response:
    url = URL(vetted.url)
    target, for_proxy = policy.dialer.addressed(vetted, (url.pathname + url.search).encode())
    sent = [(b"host", url.host.encode()), *sent, *for_proxy, (b"accept-encoding", b"gzip"), (b"connection", b"close")]
    if body is not None or method in ("POST", "PUT", "PATCH"):
        sent.append((b"content-length", b"%d" % len(body or b"")))
    request = h11.Request(method=method.encode(), target=target, headers=[(key.title(), value) for key, value in sent])
    sock = policy.dialer.connect(vetted, deadline)
    with policy.dialer.secure(sock, vetted.host, deadline) if vetted.scheme == "https" else sock as stream:
        channel = Channel(sockets.hold(stream), deadline=deadline)
        channel.send(request)
        with suppress(ConnectionError):  # A server may answer, and hang up, before the upload ends.
            channel.send(h11.Data(body or b""))
            channel.send(h11.EndOfMessage())
        head = channel.response()
        headers: dict[str, str] = {}
        for key, value in head.headers:
            name, text = key.decode(), value.decode(errors="replace")
            headers[name] = f"{headers[name]}, {text}" if name in headers and name != "location" else text
        content = bytearray()
        if not _is_redirect(head.status_code, headers):
            for chunk in decoded(header(head.headers, b"content-encoding"), channel.body()):
                seconds_until(deadline)
                content += chunk
                if len(content) > max_bytes:
                    break
    return Response(
        vetted.url, head.status_code, headers, bytes(memoryview(content)[:max_bytes]), len(content) > max_bytes
    )
