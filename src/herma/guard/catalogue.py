"""Every rule that can appear in a finding, for `herma explain` and the rules page."""

from importlib import import_module

from herma.model import Rule
from herma.net.rules import RULES as URL_RULES
from herma.policy.rules import RULES as COMMAND_RULES

# The guard's own modules that have `RULES`. Importing all of them to find out would take most of a second.
_WITH_RULES = (
    "egress",
    "gate",
    "guardrails",
    "host_tools.rules",
    "hosted.ruling",
    "hosted.unhooking",
    "mcp.policy",
    "memory",
    "openings",
    "shell_hooks",
    "skills.access",
    "taint",
    "tirith",
)


def all_rules() -> dict[str, Rule]:
    rules = [*COMMAND_RULES.values(), *URL_RULES]
    rules += (rule for name in _WITH_RULES for rule in import_module(f"herma.guard.{name}").RULES)
    return {rule.id: rule for rule in sorted(rules, key=lambda rule: rule.id)}
