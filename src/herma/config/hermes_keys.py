"""Hermes' settings that Herma has no dial for, as they arrive in a `config.yaml` copied from a guide."""

from types import MappingProxyType
from typing import Any, NamedTuple

from herma.config.syntax import Node
from herma.config.variables import SWITCHES


class _Fixed(NamedTuple):
    value: Any
    """What Herma does anyway: a switch's position, `_EMPTY`, or `_ANY` where no value asks for anything."""
    instead: str


_ANY, _EMPTY = object(), object()
_FIXED = MappingProxyType(
    {
        "_config_version": _Fixed(_ANY, "Leave it out."),
        "approvals.destructive_slash_confirm": _Fixed(True, "What needs confirming is always confirmed."),
        "approvals.mcp_reload_confirm": _Fixed(True, "A changed MCP tool always needs approval again."),
        "credential_pool_strategies": _Fixed(_EMPTY, "Keys are used in the order of `herma auth list`."),
        "hooks_auto_accept": _Fixed(False, "A shell hook runs only once you have agreed to it."),
        "model.api_key": _Fixed(_EMPTY, "Store the key with `herma auth add`, or set OPENAI_API_KEY."),
        "model_catalog": _Fixed(_ANY, "No catalogue is fetched."),
        "security.acked_advisories": _Fixed(_EMPTY, "Run `herma doctor --ack ID` for each."),
        "security.allow_lazy_installs": _Fixed(_ANY, "Herma installs nothing by itself."),
        "skills.inline_shell": _Fixed(False, "Loading a skill never runs a command."),
        "terminal.docker_env": _Fixed(_EMPTY, "Name the variables in terminal.docker_forward_env."),
        "terminal.docker_extra_args": _Fixed(_EMPTY, "Use terminal.docker_volumes and terminal.container_*."),
        "terminal.docker_network": _Fixed(True, "To close the network, set network.allowed_hosts to []."),
        "terminal.docker_run_as_host_user": _Fixed(False, "The container's user cannot be chosen."),
    }
)


def changes_nothing(key: str, node: Node) -> bool:
    """Whether the entry asks only for what Herma does anyway. Passing over any other would drop a setting."""
    if (fixed := _FIXED.get(key)) is None:
        return False
    if fixed.value is _EMPTY:
        return node.is_null or not (node.text or node.children)
    return fixed.value is _ANY or SWITCHES.get(node.text.strip().lower()) is fixed.value


def instead_of(key: str) -> str:
    """What to do instead of setting it. Empty for a key that is not one of these."""
    fixed = _FIXED.get(key)
    return f"It is one of Hermes'. {fixed.instead}" if fixed else ""
