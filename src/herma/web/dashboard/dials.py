"""A profile's security settings. Only those listed here can be changed from a browser."""

import json
from collections.abc import Iterator
from typing import Any, Literal, get_args

from msgspec import Struct
from starlette.responses import Response

from herma.agent.toolbox import enabled_toolsets
from herma.config.editing import resolve_key, set_setting
from herma.config.keys import alternatives, get_setting
from herma.config.loading import Config
from herma.config.schema.agent import ToolsetName
from herma.config.schema.security import Blocklist
from herma.filters.visible import one_line
from herma.model import HermaError
from herma.net.hosts import parse_patterns
from herma.web.dashboard.visit import Visit

_BLOCKLIST = "security.website_blocklist"
# Group, key, title, and the value that deserves a warning.
_DIALS: tuple[tuple[str, str, str, object], ...] = (
    ("Approvals", "approvals.mode", "Mode", "off"),
    ("Approvals", "approvals.cron_mode", "Scheduled jobs", "approve"),
    ("Approvals", "approvals.single_query_mode", "One-shot queries", "approve"),
    ("Approvals", "approvals.unattended_mode", "API and webhooks", "approve"),
    ("Approvals", "approvals.deny", "Always refused", None),
    ("Approvals", "approvals.ask", "Always asked", None),
    ("Confinement", "terminal.backend", "Backend", "local"),
    ("Confinement", "checkpoints.enabled", "Checkpoints", False),
    ("Confinement", "agent.toolsets", "Toolsets", None),
    ("Network", "security.allow_private_urls", "Private URLs", True),
    ("Network", f"{_BLOCKLIST}.enabled", "Blocklist", False),
    ("Network", f"{_BLOCKLIST}.domains", "Blocked sites", None),
    ("Content", "security.tirith_enabled", "Content scan", False),
    ("Content", "security.redact_secrets", "Redact secrets", False),
    ("Content", "privacy.redact_pii", "Redact personal data", None),
    ("Content", "memory.write_approval", "Approve memories", None),
    ("Content", "skills.write_approval", "Approve skills", False),
    ("Content", "skills.guard_agent_created", "Scan new skills", False),
)

Value = str | bool | list[str]


class Dial(Struct, frozen=True):
    group: str
    key: str
    """The setting that is written, which for the blocklist depends on the form that it has in the file."""
    title: str
    description: str
    kind: Literal["switch", "choice", "choices", "lines"]
    options: tuple[str, ...]
    value: Value
    is_loose: bool
    fixed_by: str
    """A variable that overrides the file."""

    @property
    def stamp(self) -> str:
        """Sent back with the form, so that saving an old page reverts nobody else's change."""
        return json.dumps(self.value)

    @property
    def lines(self) -> dict[str, str]:
        """Each entry by how it is shown, so that one with invisible characters comes back as it was."""
        return {one_line(each).strip(): each for each in self.value} if isinstance(self.value, list) else {}

    def read(self, given: list[str]) -> Value:
        if self.kind == "switch":
            return bool(given)
        if self.kind == "lines":
            lines = filter(None, map(str.strip, "\n".join(given).splitlines()))
            return [self.lines.get(line, line) for line in lines]
        if not set(given) <= set(self.options) or (self.kind == "choice" and len(given) != 1):
            raise HermaError(f"{self.key} takes {', '.join(self.options)}. Nothing was changed.")
        return given[0] if self.kind == "choice" else [each for each in self.options if each in given]


def show(visit: Visit) -> Response:
    return visit.page("dials", dials=list(_dials(visit.config)), is_yolo=visit.config.yolo)


def save(visit: Visit) -> Response:
    changes = []
    for dial in _dials(visit.config):
        if (stamp := visit.fields.get(f"was:{dial.key}")) is None or dial.fixed_by:
            continue
        value = dial.read(visit.fields.getlist(dial.key))
        if json.dumps(value) in (stamp, dial.stamp):
            continue
        if stamp != dial.stamp:
            raise HermaError(f"{dial.key} was changed elsewhere since this page was opened. Nothing was changed.")
        if dial.key.startswith(_BLOCKLIST) and isinstance(value, list):
            parse_patterns(_BLOCKLIST, value)  # a bad entry would stop every session from starting
        changes.append((dial, value))
    for dial, value in changes:
        with visit.change(f"set {dial.key} to {json.dumps(value)}") as notes:
            set_setting(visit.config, dial.key, value)
            notes.append(f"it was {dial.stamp}")
    saved = ", ".join(dial.key for dial, _ in changes)
    return visit.done(f"Saved {saved}. Running sessions keep their settings." if saved else "Nothing was changed.")


def _dials(config: Config) -> Iterator[Dial]:
    is_mapping = isinstance(config.settings.security.website_blocklist, Blocklist)
    for group, key, title, loose in _DIALS:
        annotation = resolve_key(key)[1]
        if key.startswith(_BLOCKLIST) and not is_mapping:
            if key.endswith(".enabled"):
                continue
            key = _BLOCKLIST
        value: Any = get_setting(config.settings, key)
        kind: Any = "switch" if isinstance(value, bool) else "choice" if isinstance(value, str) else "lines"
        options = get_args(alternatives(annotation)[0]) if kind == "choice" else ()
        if key == "agent.toolsets":
            kind, options = "choices", get_args(ToolsetName)
            enabled = set(enabled_toolsets(config) if value is None else value)
            value = tuple(each for each in options if each in enabled)
        origin = config.origins.get(key, "")
        yield Dial(
            group,
            key,
            title,
            annotation.__metadata__[0].description.replace("`", ""),
            kind,
            options,
            list(value) if isinstance(value, tuple) else value,
            value == loose,
            origin if origin.startswith("HERMA_") else "",
        )
