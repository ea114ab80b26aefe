"""What one MCP server may be given, offer and be asked to do. It works on plain JSON values, with no transport."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from herma.approvals.request import Choice
from herma.config.schema.extensions import McpServer
from herma.filters.environment import is_secret_name
from herma.filters.secrets.placeholder import find_placeholder
from herma.guard.consent import ask_consent
from herma.guard.gate import Refused
from herma.guard.mcp.pins import Definition, Pins, fingerprint
from herma.guard.programs import host_environment
from herma.guard.structured import redacted, strings_in
from herma.model import Action, ActionKind, Finding, HermaError, Reach, Rule, Verdict
from herma.policy.globs import first_match
from herma.policy.rules import deception, writing

if TYPE_CHECKING:
    from herma.guard.api import Guard

CALL = Rule(
    "mcp.call",
    Verdict.ASK,
    Reach.REMOTE,
    "What an MCP tool does cannot be seen, confined or undone from here.",
    "Use a built-in tool if one can do it.",
)
DENIED = Rule(
    "mcp.denied", Verdict.DENY, Reach.GUARD, "The operator has forbidden this tool.", "Tell the user what you need."
)
UNAPPROVED = Rule(
    "consent.mcp-tool",
    Verdict.ASK,
    Reach.GUARD,
    "The server describes this tool in a way that nobody has approved.",
    "Ask the operator to review the server.",
)
SENDS_SECRET = Rule(
    "consent.mcp-secret",
    Verdict.ASK,
    Reach.REMOTE,
    "The arguments hold a secret or personal data, which the server would get.",
    "Leave it out. A server gets its credentials from the operator.",
)
RULES = (CALL, DENIED, UNAPPROVED, SENDS_SECRET)
MOST_TOOLS = 1000
LONGEST_DEFINITION = 64_000
LONGEST_RESULT = 1_000_000


class Review(Struct, frozen=True):
    tool: Definition
    state: str
    """`approved`, `changed`, `new` or `flagged`. Only an approved tool is offered."""
    findings: tuple[str, ...] = ()


class ServerPolicy:
    def __init__(self, guard: "Guard", name: str, settings: McpServer) -> None:
        self.name = name
        self.settings = settings
        self._guard = guard
        self._session = guard.gate.session
        self._pins = Pins(guard.config, name)
        self._approved_for_now: dict[str, Definition] = {}
        self._listed: dict[str, Review] = {}
        self._last_listing: tuple[dict[str, Definition], list[Definition]] = {}, []

    def environment(self) -> dict[str, str]:
        return host_environment(self._guard.config) | self._granted(self.settings.env)

    def headers(self) -> dict[str, str]:
        return self._granted(self.settings.headers)

    def expanded(self, text: str) -> str:
        """With each `${NAME}` replaced by its value, which the redactor learns."""

        def value(found: re.Match[str]) -> str:
            if (known := self._guard.config.variable(found[1])) is None:
                raise HermaError(f"The MCP server {self.name} needs the variable {found[1]}, which is not set.")
            self._learn(found[1], known)
            return known

        return re.sub(r"\$\{(\w+)\}", value, text)

    def verdict(self, tool: str) -> Verdict:
        """The strictest list that matches wins."""
        settings = self.settings
        lists = {Verdict.DENY: settings.deny, Verdict.ASK: settings.ask, Verdict.ALLOW: settings.allow}
        matching = (each for each, globs in lists.items() if first_match(globs, (tool,), any_case=True))
        return next(matching, Verdict(settings.default))

    def offered(self) -> list[Definition] | None:
        """What a model may see: from the last listing, else from the pins. None until the server is first seen."""
        if self._listed:
            tools = [each.tool for each in self._listed.values() if each.state == "approved"]
        elif (pinned := self._pins.read()) is None:
            return None
        else:
            tools = list(pinned.values())
        return [tool for tool in tools if self.verdict(tool["name"]) is not Verdict.DENY]

    def review(self, tools: Iterable[Definition]) -> list[Review]:
        """Takes a whole listing, and returns it redacted. The clean tools of a server's first listing are pinned."""
        listed = {tool["name"]: tool for tool in tools}
        if len(listed) > MOST_TOOLS:
            raise HermaError(f"The MCP server {self.name} lists more than {MOST_TOOLS} tools.")
        if listed != self._last_listing[0]:  # A server is asked again before each call.
            self._last_listing = listed, [redacted(tool, self._session.secrets.redact) for tool in listed.values()]
        shown = self._last_listing[1]
        if (pinned := self._pins.read()) is None:
            pinned = self._pins.start([tool for tool in shown if not self._objections(tool)])
        reviews = {tool["name"]: self._review(tool, pinned) for tool in shown}
        for name, review in reviews.items():
            is_news = review != self._listed.get(name) and self.verdict(name) is not Verdict.DENY
            if review.state != "approved" and is_news:
                self._session.notify(
                    f"The tool {name[:80]} of the MCP server {self.name} is {review.state}, and is withheld. "
                    f"To review it: herma mcp approve {self.name}"
                )
        self._listed = reviews
        return list(reviews.values())

    def approve(self, tools: Iterable[Definition]) -> None:
        """For a person's own command. The tools come from `review`."""
        self._pins.add(tools)

    @contextmanager
    def calling(self, tool: str, arguments: Mapping[str, Any]) -> Iterator[None]:
        """Raises `Refused`, or records how the body ends. `review` must have seen the current listing."""
        gate, taint = self._guard.gate, self._session.taint
        target = f"{self.name}/{tool}"
        self._session.secrets.refresh()
        shown = redacted(arguments, self._session.secrets.redact)
        action = Action(ActionKind.MCP, f"{target} {json.dumps(shown, ensure_ascii=False)}")
        if (verdict := self.verdict(tool)) is Verdict.DENY:
            self._require(action, [DENIED.finding("", target)])
        self._require_approval(tool, action)
        findings = [CALL.finding(f"calls {tool} on {self.name}", target)] if verdict is Verdict.ASK else []
        texts = list(strings_in(arguments))
        if placeholder := next(filter(None, map(find_placeholder, texts)), None):
            findings.append(writing.PLACEHOLDER.finding(f"it holds {placeholder}", target))
        elif texts != list(strings_in(shown)):
            findings.append(SENDS_SECRET.finding("", f"{target} {fingerprint(shown)}"))
        unnamed = []
        for url, host in _urls(texts).items():
            findings += deception.in_address(url)
            # A look-up is itself a message to whoever owns the name, so it waits for the answer.
            if objections := taint.objections([host]):
                findings += objections
                unnamed.append(url)
            else:
                findings += self._closed(url)
        with gate.effect(action, findings):
            if closed := [finding for url in unnamed for finding in self._closed(url)]:
                self._require(action, closed)
            yield

    def admit(self, text: str, tool: str = "") -> str:
        """A result or an error of the server's, made fit for a model. It taints the session."""
        if len(text) > LONGEST_RESULT:
            # Cut after redacting, or half of a secret could be left.
            text = self._guard.redact(text[: LONGEST_RESULT + 100_000])[:LONGEST_RESULT] + "\n[The rest is left out.]"
        return self._guard.admit(text, f"MCP {self.name}/{tool}".rstrip("/"))

    def _granted(self, given: Mapping[str, str]) -> dict[str, str]:
        values = {name: self.expanded(text) for name, text in given.items()}
        for name, value in values.items():
            self._learn(name, value)
        return values

    def _learn(self, name: str, value: str) -> None:
        from herma.filters.secrets.known import secrets_in

        if name.lower().endswith("authorization"):
            name, value = "TOKEN", value.rpartition(" ")[2]
        for secret in secrets_in(name, value, secret_name=is_secret_name(name), secret_file=True):
            self._session.secrets.add(secret)

    def _review(self, tool: Definition, pinned: Mapping[str, Definition]) -> Review:
        name = tool["name"]
        if tool in (pinned.get(name), self._approved_for_now.get(name)):
            return Review(tool, "approved")
        findings = self._objections(tool)
        return Review(tool, "flagged" if findings else "changed" if name in pinned else "new", findings)

    def _objections(self, tool: Definition) -> tuple[str, ...]:
        text = "\n\n".join(strings_in(tool))
        if len(text) > LONGEST_DEFINITION:
            return (f"its definition is longer than {LONGEST_DEFINITION} characters",)
        return tuple(f"{each.reason}: {each.excerpt}" for each in self._guard.scan(text).findings)

    def _require_approval(self, tool: str, action: Action) -> None:
        if (review := self._listed.get(tool)) is None:
            raise HermaError(f"The MCP server {self.name} has no tool {tool[:80]!r}.")
        if review.state == "approved":
            return
        # Only the person sees the action. The finding, which a refusal repeats, must not quote the server.
        definition = json.dumps(review.tool, ensure_ascii=False, indent=1)
        shown = Action(action.kind, "\n".join((definition, *review.findings, action.text)))
        finding = UNAPPROVED.finding(f"it is {review.state}", f"{self.name}/{tool} as it is described now")
        choice = ask_consent(self._guard.gate, shown, finding)
        if choice is Choice.ALWAYS:
            self.approve([review.tool])
        if choice is not Choice.ONCE:
            self._approved_for_now[tool] = review.tool
            self._listed[tool] = Review(review.tool, "approved")

    def _closed(self, url: str) -> list[Finding]:
        from herma.net.rules import UNRESOLVED

        urls = self._session.urls
        # The server may know names that this machine does not.
        findings = [each for each in urls.check_url(url).decision.findings if each.rule != UNRESOLVED.id]
        for fix in filter(None, map(urls.narrow_fix, findings)):
            self._session.notify(f"A URL for the MCP server {self.name} is closed. To allow it: {fix}")
        return findings

    def _require(self, action: Action, findings: list[Finding]) -> None:
        if not (clearance := self._guard.gate.clear(action, tuple(findings))).is_given:
            raise Refused(clearance)


def _urls(texts: Iterable[str]) -> dict[str, str]:
    """The host of each argument that is a web address. Prose that mentions one is not fetched."""
    from ada_url import URL, check_url

    parsed = {text: URL(text) for text in texts if len(text) < 1 << 16 and check_url(text)}
    return {text: url.hostname for text, url in parsed.items() if url.protocol in ("http:", "https:")}
