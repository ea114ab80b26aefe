"""Decides which URLs and destinations may be reached. It resolves names and connects nowhere."""

from collections.abc import Callable
from functools import cached_property
from ipaddress import ip_address
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from herma.config.loading import Config
from herma.filters.addresses import is_metadata_host, is_this_machine, parse_address
from herma.model import Decision, Finding, HermaError, Rule, Verdict
from herma.net.blocklist import Blocklist
from herma.net.hosts import (
    DEFAULT_PORTS,
    Pattern,
    any_matches,
    join_port,
    normal_host,
    parse_pattern,
    parse_patterns,
    split_port,
)
from herma.net.ranges import objection, overlaps_lan
from herma.net.resolver import LOOPBACK, resolve
from herma.net.rules import BLOCKED, INVALID, METADATA, PRIVATE, RESERVED, RULES, SCHEME, UNLISTED, UNRESOLVED

if TYPE_CHECKING:
    from herma.net.dialer import Dialer

__all__ = ["RULES", "UrlPolicy", "UrlRefused", "Vetted"]

BeforeLookup = Callable[[str], object] | None

RESOLVE_SECONDS = 10.0
MAX_URL_LENGTH = 65536
_INTERNAL_SUFFIXES = (".internal", ".local", ".localdomain", ".lan", ".corp", ".home", ".arpa", ".svc")


class Vetted(Struct, frozen=True):
    decision: Decision
    host: str = ""
    """In its normal spelling; empty when it could not be read."""
    port: int = 0
    addresses: tuple[str, ...] = ()
    """The only addresses that may be dialled. A refusal has none."""
    url: str = ""
    """Normalised, with no user, password or fragment. Empty for a bare destination."""
    scheme: str = ""
    by_name: bool = False
    """Whether an upstream proxy is given the name rather than an address."""

    @property
    def allowed(self) -> bool:
        return self.decision.verdict == Verdict.ALLOW

    @property
    def target(self) -> str:
        return join_port(self.host, self.port) if self.host else ""


class UrlRefused(HermaError):
    """Its message is fit for a model."""

    def __init__(self, vetted: Vetted) -> None:
        super().__init__(" ".join(f"{one.detail} {one.reason} {one.safer}" for one in vetted.decision.findings))
        self.vetted = vetted
        self.decision = vetted.decision


class UrlPolicy:
    """One session's view of the network. Safe to share between threads."""

    def __init__(self, config: Config) -> None:
        security, network = config.settings.security, config.settings.network
        self._config = config
        self._environ = {**config.environ, **config.dotenv}
        self._blocklist = Blocklist(config)
        self._listed = None
        if network.allowed_hosts is not None:
            self._listed = parse_patterns("network.allowed_hosts", network.allowed_hosts)
        self._opened: list[Pattern] = []
        for pattern in parse_patterns("security.allowed_private_networks", security.allowed_private_networks):
            self._open(pattern)
        self._fake = parse_patterns("security.fake_ip_ranges", security.fake_ip_ranges)
        for entry, pattern in zip(security.fake_ip_ranges, self._fake, strict=True):
            if pattern.network is None or overlaps_lan(pattern.network):
                raise HermaError(
                    f"security.fake_ip_ranges: {entry!r} must be a range outside the LAN, such as 198.18.0.0/15."
                )

    @property
    def filters_names(self) -> bool:
        return self._listed is not None or not self._blocklist.is_empty

    @cached_property
    def dialer(self) -> "Dialer":
        from herma.net.dialer import Dialer

        return Dialer(self._environ)

    def check_url(
        self, url: str, *, own_call: bool = False, timeout: float = RESOLVE_SECONDS, before_lookup: BeforeLookup = None
    ) -> Vetted:
        """`own_call` is for a URL taken from the user's settings: only metadata stays closed to it.

        `before_lookup` gets a name that is about to go to the resolver, and may raise to keep it here.
        """
        from ada_url import URL

        url = url.strip()
        if len(url) > MAX_URL_LENGTH:
            return _refusal(INVALID, f"The URL is longer than {MAX_URL_LENGTH} characters.")
        try:
            parsed = URL(url)
        except ValueError:
            return _refusal(INVALID, "The text is not a URL.")
        scheme = parsed.protocol.removesuffix(":")
        default_port = DEFAULT_PORTS.get(scheme)
        if default_port is None:
            return _refusal(SCHEME, f"The scheme is {scheme[:40]}.")
        # A browser ends the host at a backslash and skips line breaks; curl and Python do not.
        authority = url.partition(":")[2].lstrip("/").partition("/")[0].partition("?")[0].partition("#")[0]
        if "\\" in authority or any(char < " " for char in authority):
            return _refusal(INVALID, "The host part holds a backslash or a control character.")
        vetted = self._check(
            scheme, parsed.hostname, int(parsed.port or default_port), own_call, timeout, before_lookup
        )
        parsed.username = parsed.password = parsed.hash = ""
        return replace(vetted, url=parsed.href, scheme=scheme)

    def check_destination(
        self,
        host: str,
        port: int,
        *,
        own_call: bool = False,
        timeout: float = RESOLVE_SECONDS,
        before_lookup: BeforeLookup = None,
    ) -> Vetted:
        return self._check("", host, port, own_call, timeout, before_lookup)

    def check_name(self, name: str, port: int) -> Vetted:
        """Judges by the lists alone a name that is claimed inside a connection, as in TLS or a Host header."""
        try:
            host = normal_host(name)
        except ValueError:
            return _refusal(INVALID, f"{name[:80]!a} is not a host.")
        return self._refusal_by_name(host, port, self._is_unlisted(host, port)) or _permit(host, port, ())

    def open_destination(self, target: str) -> None:
        """Opens one private `host:port` for this session, after a person has granted it."""
        try:
            name, port = split_port(target)
            host = normal_host(name)
        except ValueError:
            port = None
        if port is None:
            raise HermaError(f"{target!r} is not a destination of the form host:port.")
        if is_metadata_host(host):
            raise HermaError(f"{target} is a cloud metadata service, which is never opened.")
        self._open(parse_pattern(join_port(host, port)))

    def narrow_fix(self, finding: Finding) -> str | None:
        """What would allow just this. It is for the operator, never for a model."""
        import shlex

        if finding.rule in (PRIVATE.id, RESERVED.id):
            return f"herma config add security.allowed_private_networks {shlex.quote(finding.target)}"
        if finding.rule == UNLISTED.id:
            return f"herma config add network.allowed_hosts {shlex.quote(finding.target)}"
        if finding.rule == BLOCKED.id:
            return "take its entry out of security.website_blocklist, or out of the shared file that lists it."
        if finding.rule == UNRESOLVED.id:
            host, port = split_port(finding.target)
            if self._proxy_could_resolve("http" if port == 80 else "https", host, port or 0):
                return "herma config set network.proxy_resolves_names true"
        return None

    def _open(self, pattern: Pattern) -> None:
        self._opened.append(pattern)
        names = ("localhost", *LOOPBACK)
        if any(pattern == replace(parse_pattern(name), port=pattern.port) for name in names):
            self._opened += [replace(parse_pattern(name), port=pattern.port) for name in names]

    def _check(
        self, scheme: str, name: str, port: int, own_call: bool, timeout: float, before_lookup: BeforeLookup
    ) -> Vetted:
        try:
            host = normal_host(name)
        except ValueError:
            return _refusal(INVALID, f"{name[:80]!a} is not a host.")
        if not 0 < port < 65536:
            return _refusal(INVALID, f"{port} is not a port.")
        is_name = parse_address(host) is None
        unlisted = not own_call and self._is_unlisted(host, port)
        # A look-up is itself a message to whoever owns the name, so the lists come first.
        needs_lookup = is_name and not is_this_machine(host)
        if refusal := self._refusal_by_name(host, port, unlisted and needs_lookup, own_call):
            return refusal
        if needs_lookup and before_lookup:
            before_lookup(host)
        by_name = self._config.settings.network.proxy_resolves_names
        addresses = resolve(host, port, min(timeout, RESOLVE_SECONDS))
        if not addresses and not (by_name and (own_call or self._proxy_could_resolve(scheme, host, port))):
            return _refusal(UNRESOLVED, f"{host} did not resolve.", host, port)
        findings = []
        for address in addresses:
            rule = objection(ip_address(address))
            if rule is not METADATA and needs_lookup and any_matches(self._fake, address, port):
                rule, by_name = None, True
            if rule := self._after_exceptions(rule, host, port, address, own_call, unlisted):
                subject = join_port(host, port) + (f" (at {address})" if is_name else "")
                findings.append(rule.finding(f"{subject} is closed.", join_port(host, port)))
        if findings:
            # One finding, and the one that no grant can lift if there is such.
            worst = min(findings, key=lambda one: (one.rule != METADATA.id, one.rule == PRIVATE.id))
            return Vetted(Decision.of([worst]), host, port)
        return _permit(host, port, addresses, by_name)

    def _after_exceptions(
        self, rule: Rule | None, host: str, port: int, address: str, own_call: bool, unlisted: bool
    ) -> Rule | None:
        if rule is METADATA:
            return rule
        if own_call:
            return None
        if self._blocklist.covers(address):
            return BLOCKED
        if rule is None:
            return UNLISTED if unlisted else None
        if rule is PRIVATE and self._config.settings.security.allow_private_urls:
            return None
        return None if any_matches(self._opened, host, port) or any_matches(self._opened, address, port) else rule

    def _refusal_by_name(self, host: str, port: int, unlisted: bool, own_call: bool = False) -> Vetted | None:
        if is_metadata_host(host):
            return _refusal(METADATA, f"{host} is a metadata service.", host, port)
        if not own_call and self._blocklist.covers(host):
            return _refusal(BLOCKED, f"{host} is blocked.", host, port)
        return _refusal(UNLISTED, f"{join_port(host, port)} is closed.", host, port) if unlisted else None

    def _is_unlisted(self, host: str, port: int) -> bool:
        if self._listed is None or any_matches(self._listed, host, port):
            return False
        return not any_matches((pattern for pattern in self._opened if pattern.name), host, port)

    def _proxy_could_resolve(self, scheme: str, host: str, port: int) -> bool:
        from herma.net.upstream import upstream_for

        looks_public = "." in host and not host.endswith(_INTERNAL_SUFFIXES)
        return looks_public and upstream_for(self._environ, scheme, host, port, ()) is not None


def _permit(host: str, port: int, addresses: tuple[str, ...], by_name: bool = False) -> Vetted:
    return Vetted(Decision(Verdict.ALLOW), host, port, addresses, by_name=by_name)


def _refusal(rule: Rule, detail: str, host: str = "", port: int = 0) -> Vetted:
    return Vetted(Decision.of([rule.finding(detail, join_port(host, port) if host else "")]), host, port)
