"""One spelling for every host, and the patterns that settings use to name hosts."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from ipaddress import IPv4Network, IPv6Network, ip_network
from types import MappingProxyType

from msgspec import Struct

from herma.filters.addresses import parse_address
from herma.model import HermaError

Network = IPv4Network | IPv6Network

DEFAULT_PORTS = MappingProxyType({"http": 80, "https": 443})
_NAME_CHARACTERS = frozenset("abcdefghijklmnopqrstuvwxyz0123456789-_.")
_GLOB_CHARACTERS = _NAME_CHARACTERS | {"*", "?"}


def normal_host(text: str, glob: bool = False) -> str:
    """Lower-case ASCII with no trailing dot or brackets, and addresses in their usual form. Raises ValueError."""
    if text != text.strip() or len(text) > 1024:
        raise ValueError("not a host")
    if (address := parse_address(text)) is not None:
        return str(address)
    if not text.isascii():
        from ada_url import idna_to_ascii

        text = idna_to_ascii(text.encode()).decode()
    name = text.lower().removesuffix(".")
    labels = name.split(".")
    if len(name) > 253 or not all(0 < len(label) < 64 for label in labels):
        raise ValueError("not a host")
    # A name that ends in a number is a broken address, which each resolver reads in its own way.
    if not (_GLOB_CHARACTERS if glob else _NAME_CHARACTERS).issuperset(name) or labels[-1].isdigit():
        raise ValueError("not a host")
    return name


def split_port(text: str) -> tuple[str, int | None]:
    """Splits `host`, `host:port`, `[v6]:port` or a bare IPv6 address. Raises ValueError."""
    host, colon, port = text.rpartition(":")
    if not colon or (":" in host and not host.endswith("]")):
        return text, None
    if not (port.isascii() and port.isdigit() and 0 < int(port) < 65536):
        raise ValueError("not a port")
    return host, int(port)


def bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def join_port(host: str, port: int) -> str:
    return f"{bracketed(host)}:{port}"


class Pattern(Struct, frozen=True):
    """A name, a glob or a range of addresses, on one port or on all."""

    name: str = ""
    network: Network | None = None
    port: int | None = None

    def matches(self, host: str, port: int) -> bool:
        if self.port not in (None, port):
            return False
        if self.network is None:
            return fnmatchcase(host, self.name)
        address = parse_address(host)
        return address is not None and address in self.network


def parse_pattern(entry: str) -> Pattern:
    """Reads a name, glob, address or range, with or without a port, or the host of a URL. Raises ValueError."""
    scheme, is_url, rest = entry.strip().partition("://")
    text = rest if is_url else scheme
    authority, _, path = text.partition("/")
    if not is_url and path[:1].isdigit() and parse_address(authority) is not None:
        prefix, port = split_port(path)
        return Pattern(network=ip_network(f"{authority.strip('[]')}/{prefix}", strict=False), port=port)
    if is_url:
        authority = authority.partition("?")[0].partition("#")[0].rpartition("@")[2]
    host, port = split_port(authority)
    if is_url and port is None:
        port = DEFAULT_PORTS.get(scheme.lower())
    name = normal_host("*" + host if host.startswith(".") and host != "." else host, glob=True)
    if name[0].isdigit() and name[-1] in "*?" and not name.strip("0123456789.*?"):
        return Pattern(network=_starred_range(name), port=port)
    address = parse_address(name)
    return Pattern(name, port=port) if address is None else Pattern(network=ip_network(address), port=port)


def _starred_range(text: str) -> Network:
    """As a glob, `192.168.*` would also match the name `192.168.example.com`, which anyone could own."""
    while text.endswith(".*"):
        text = text.removesuffix(".*")
    octets = text.count(".") + 1
    return ip_network(f"{text}{'.0' * (4 - octets)}/{8 * octets}")


def parse_patterns(setting: str, entries: Iterable[str]) -> tuple[Pattern, ...]:
    patterns = []
    for entry in entries:
        try:
            patterns.append(parse_pattern(entry))
        except ValueError:
            raise HermaError(f"{setting}: {entry!r} is not a host, host:port, glob, address range or URL.") from None
    return tuple(patterns)


def any_matches(patterns: Iterable[Pattern], host: str, port: int) -> bool:
    return any(pattern.matches(host, port) for pattern in patterns)
