"""The sandbox's way out: the proxy, with each destination audited, and private ones put to a person."""

import threading
from collections.abc import Iterable, Mapping
from contextvars import copy_context
from typing import TYPE_CHECKING

from herma.guard.building import built_once
from herma.guard.gate import Gate
from herma.guard.session import Session
from herma.model import Action, ActionKind, Finding, HermaError, Reach, Rule, Verdict

if TYPE_CHECKING:
    from socket import socket

    from herma.net.credentials import Credentials
    from herma.net.proxy import EgressProxy
    from herma.net.urls import Vetted

DESTINATION = Rule(
    "sandbox.destination",
    Verdict.ASK,
    Reach.HOST,
    "It connects to a service on this machine or its private network. Only that host and port would be opened.",
    "Start the service inside the sandbox, or tell the operator which host and port you need.",
)
RULES = (DESTINATION,)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_MOST_REFUSALS = 5


class GuardedEgress:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._session = gate.session
        self._lock = threading.Lock()
        self._proxies: dict[str | None, EgressProxy] = {}
        self._seen: set[tuple[str, bool, bool]] = set()
        self._declined: set[str] = set()
        self._cleared: set[str] = set()
        self._refused: dict[str, str] = {}
        self._asking = threading.Lock()
        self._context = copy_context()
        self.request = ""

    def begin_command(self, request: str, cleared: Iterable[str] = ()) -> None:
        """Each destination is audited, and asked about, once a command. It has passed the gate for `cleared`."""
        self.request, self._seen, self._declined, self._cleared = request, set(), set(), set(cleared)
        self._context, self._refused = copy_context(), {}

    @built_once
    def _credentials(self) -> "Credentials":
        from herma.net.credentials import Credentials

        credentials = Credentials(self._session.config, withheld=not self._session.lends_credentials)
        for value in credentials.values():
            self._session.secrets.add(value)
        return credentials

    def environment(self) -> Mapping[str, str]:
        return self._credentials.environment() if self._session.config.settings.network.credentials else {}

    def ca_certificate(self) -> bytes | None:
        return self._credentials.ca_certificate() if self._session.config.settings.network.credentials else None

    def handle(self, connection: "socket") -> None:
        self._started().handle(connection)

    def forward(self, connection: "socket", host: str, port: int) -> None:
        """The proxy asks about a port that was only offered, as it does about any private destination."""
        if port in self._session.config.settings.sandbox.ports:
            self._session.urls.open_destination(f"localhost:{port}")
        self._started().forward(connection, host, port)

    def granted_ports(self) -> list[int]:
        targets = (target.partition(":") for rule, target in self._gate.grants.held if rule == DESTINATION.id)
        return [int(port) for host, _, port in targets if host == "localhost" and port.isdecimal()]

    def refusals(self) -> list[str]:
        """Why the last command's connections were refused, since clients hide the proxy's answer. Fit for a model."""
        lines = {target: f"the connection to {target} was not approved." for target in sorted(self._declined)}
        for target, why in list(self._refused.items()):
            lines[target] = f"{lines.get(target, f'the connection to {target} was refused.')} {why}"
        return list(lines.values())[:_MOST_REFUSALS]

    def serve(self, listener: "socket", password: str, asks: bool = True) -> None:
        self._started(password, asks).serve(listener)

    def close(self) -> None:
        for proxy in list(self._proxies.values()):
            proxy.close()

    def _started(self, password: str | None = None, asks: bool = True) -> "EgressProxy":
        with self._lock:
            if password not in self._proxies:
                from herma.net.proxy import EgressProxy

                self._proxies[password] = EgressProxy(
                    self._session.urls,
                    self._credentials,
                    lambda vetted: self._connects(vetted, asks),
                    lambda vetted: self._is_mirrored(vetted) or (asks and self._is_granted(vetted)),
                    before_lookup=self._check_taint if asks else None,
                    password=password,
                )
            return self._proxies[password]

    def _connects(self, vetted: "Vetted", asks: bool) -> None:
        if (key := (vetted.target, vetted.allowed, asks)) in self._seen:
            return
        if still_to_ask(self._session, vetted) and not (asks and self._is_granted(vetted)):
            raise HermaError(f"{vetted.target} was not approved.")
        if vetted.allowed and asks:
            self._check_taint(vetted.host)
        outcome = "allowed" if vetted.allowed else "refused"
        decision = self._gate.weigh(vetted.decision.findings, confined=True)
        self._session.record(Action(ActionKind.CONNECT, vetted.target), decision, outcome, note=f"for {self.request}")
        self._seen.add(key)
        for finding in vetted.decision.findings:
            self._refused[_destination(vetted) or "that address"] = f"{finding.reason} {finding.safer}"
            fix = self._session.urls.narrow_fix(finding)
            self._session.notify(f"{finding.detail} " + (f"To allow it: {fix}" if fix else finding.reason))

    def _check_taint(self, host: str) -> None:
        """Catches what no reading of a command can: where a program really connects."""
        with self._asking:
            if host in self._cleared or not (findings := tuple(self._session.taint.objections([host]))):
                return
            if host in self._declined or not self._clear(host, findings):
                self._declined.add(host)
                raise HermaError(f"{host} was not approved.")
            self._cleared.add(host)

    def _clear(self, target: str, findings: tuple[Finding, ...]) -> bool:
        # An asynchronous approver is found through the context of whoever ran the command.
        return self._context.copy().run(self._gate.clear, Action(ActionKind.CONNECT, target), findings).is_given

    def _is_mirrored(self, vetted: "Vetted") -> bool:
        """No agent chooses where a well-known registry's name leads, so a private answer is a local mirror."""
        from herma.config.postures import PACKAGE_REGISTRIES

        is_mirror = vetted.host in PACKAGE_REGISTRIES and vetted.port == 443
        if is_mirror:
            self._session.urls.open_destination(vetted.target)
        return is_mirror

    def _is_granted(self, vetted: "Vetted") -> bool:
        target = _destination(vetted)
        # Taken first, so that an answer which comes after its command has ended is not the next one's.
        cleared, declined = self._cleared, self._declined
        with self._asking:
            if target in cleared or target in declined:
                return target in cleared
            finding = _question(target)
            is_decided = self._gate.approver is not None or self._gate.grants.covers(finding)
            if not (is_decided and self._clear(target, (finding,))):
                declined.add(target)
                return False
            self._session.lent.add(target)
            self._session.urls.open_destination(target)
            cleared.add(target)
            return True


def still_to_ask(session: Session, vetted: "Vetted") -> tuple[Finding, ...]:
    """The URL policy keeps a destination open once a person has said yes, even if they said it for one command."""
    target = _destination(vetted)
    return (_question(target),) if vetted.allowed and target in session.lent else ()


def _question(target: str) -> Finding:
    return DESTINATION.finding(f"connects to {target}", target)


def _destination(vetted: "Vetted") -> str:
    return f"localhost:{vetted.port}" if vetted.host in _LOOPBACK else vetted.target
