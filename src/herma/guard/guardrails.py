"""What passes between a person and a model: free of terminal control, redacted, and held to the guardrails."""

import unicodedata
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from herma.config.loading import Config
from herma.filters.visible import ControlStripper, strip_controls
from herma.guard.gate import Gate
from herma.guard.taint import holds_data
from herma.model import Action, ActionKind, HermaError, Reach, Rule, Verdict
from herma.models.messages import Message

INPUT = Rule(
    "guardrail.input",
    Verdict.DENY,
    Reach.GUARD,
    "The prompt was blocked by one of the operator's guardrails, and was not sent to the model.",
    "Ask the operator what this agent may be used for.",
)
OUTPUT = Rule(
    "guardrail.output",
    Verdict.DENY,
    Reach.GUARD,
    "The reply was blocked by one of the operator's guardrails.",
    "Ask the operator what this agent may be used for.",
)
RULES = (INPUT, OUTPUT)


class Blocked(HermaError):
    """A guardrail matched. The message names neither the pattern nor the text."""


class Guardrails:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._session = gate.session
        self._patterns = patterns_of(self._session.config)

    def clean(self, text: str) -> str:
        """Fit for a model, a store or a terminal. Controls go first, since they can split a secret."""
        return self._session.secrets.redact(plain_text(text))

    def prompt(self, text: str) -> str:
        """The user's words as the model may have them. Raises `Blocked`."""
        self._session.secrets.refresh()
        self._check(INPUT, text)
        return self.clean(text)

    def reply(self, text: str) -> str:
        """The model's words as a person may have them. Raises `Blocked`."""
        self._check(OUTPUT, text)
        return self.clean(text)

    def reply_stream(self, on_text: Callable[[str], object]) -> "ReplyStream | None":
        """None under an output guardrail: a match may start anywhere, so nothing can be shown before the end."""
        return None if self._patterns[OUTPUT] else ReplyStream(self._gate, on_text)

    def storable(self, message: Message) -> Message:
        """Signed reasoning cannot be redacted, and no model needs it after its own turn."""
        reasoning = message.reasoning and replace(message.reasoning, blocks=(), signatures={})
        return replace(message, reasoning=reasoning, is_tainted=bool(self._session.taint.source))

    def recalled(self, message: Message) -> str:
        """An earlier message's text. What tainted it taints this session, and the hosts that it named stay named."""
        session = self._session
        if message.is_tainted or holds_data(message.text):
            session.taint.mark("untrusted text earlier in the conversation")
        if message.role == "user":
            try:
                self._check(INPUT, message.text)
            except Blocked as error:
                return f"[{error}]"
            if not session.is_guest:
                session.taint.trust_hosts_in(message.text)
        return self.clean(message.text)

    def _check(self, rule: Rule, text: str) -> None:
        if not self._patterns[rule]:
            return
        plain = plain_text(text)
        forms = [form.encode(errors="replace") for form in {text, plain, _folded(plain)}]
        for number, pattern in enumerate(self._patterns[rule], 1):
            if any(map(pattern.search, forms)):
                action = Action(ActionKind.MESSAGE, "a prompt" if rule is INPUT else "a reply")
                self._gate.clear(action, (rule.finding(f"pattern {number}"),))
                raise Blocked(rule.reason)


class ReplyStream:
    """Passes a reply on line by line, which is as soon as it can be known to hold no secret."""

    def __init__(self, gate: Gate, on_text: Callable[[str], object]) -> None:
        self._secrets = gate.session.secrets
        self._on_text = on_text
        self.passed_on: list[str] = []
        self.restart()

    def restart(self) -> bool:
        """Forgets the reply so far. Returns whether none of it had been passed on."""
        self._stripper = ControlStripper(keep_colours=False)
        self._redactor = self._secrets.stream()
        earlier, self.passed_on = self.passed_on, []
        return not earlier

    def feed(self, text: str) -> None:
        self._pass_on(self._redactor.feed(self._stripper.feed(text).encode(errors="replace")))

    def finish(self) -> None:
        """Not for a reply that broke off: its open line may end in half a secret, which nothing would recognise."""
        self._pass_on(self._redactor.feed(self._stripper.flush().encode()) + self._redactor.finish())

    def _pass_on(self, data: bytes) -> None:
        if data:
            self.passed_on.append(text := data.decode(errors="replace"))
            self._on_text(text)


def linear_pattern(pattern: str, name: str, *, ignore_case: bool) -> Any:
    """An RE2 pattern over UTF-8 bytes, in which `^` and `$` match at each line."""
    import re2

    options = re2.Options()
    options.log_errors, options.case_sensitive = False, not ignore_case
    try:
        return re2.compile(f"(?m){pattern}".encode(errors="replace"), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise HermaError(
            f"{name} is not a valid pattern ({str(cause).replace('(?m)', '', 1)}). "
            "The syntax is RE2's, which has no look-around and no back-references."
        ) from None


def patterns_of(config: Config) -> dict[Rule, tuple[Any, ...]]:
    """Raises for a pattern that does not compile."""
    settings = config.settings.security.guardrails
    return {INPUT: _compiled("input", settings.input), OUTPUT: _compiled("output", settings.output)}


@lru_cache(maxsize=16)
def _compiled(side: str, patterns: tuple[str, ...]) -> tuple[Any, ...]:
    for number, pattern in enumerate(patterns, 1):
        if not pattern.strip():
            raise HermaError(f"security.guardrails.{side}: entry {number} is empty, and would block everything.")
    return tuple(
        linear_pattern(pattern, f"security.guardrails.{side}: entry {number}", ignore_case=True)
        for number, pattern in enumerate(patterns, 1)
    )


def plain_text(text: str) -> str:
    return strip_controls(text.encode(errors="replace").decode(), keep_colours=False)


def _folded(text: str) -> str:
    """As a reader takes it: no invisible characters, plain letter forms, and any run of white space as one space."""
    if not text.isascii():
        unseen = {ord(char): None for char in set(text) if unicodedata.category(char) == "Cf"}
        text = unicodedata.normalize("NFKC", text.translate(unseen))
    return " ".join(text.split())
