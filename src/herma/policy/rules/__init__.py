"""Each module holds some rules, and the handlers of the programs that can break them."""

from herma.model import Rule
from herma.policy.rules import (
    advisories,
    deception,
    deleting,
    disks,
    downloads,
    file_tools,
    git,
    guard,
    inline,
    network,
    packages,
    permissions,
    processes,
    reading,
    services,
    system,
    text_tools,
    unseen,
    user,
    writing,
)
from herma.policy.scene import Handler

_WITH_RULES = (deception, reading, unseen, user, writing)
_WITH_HANDLERS = (downloads, text_tools)
_WITH_BOTH = (
    *(advisories, deleting, disks, file_tools, git, guard, inline),
    *(network, packages, permissions, processes, services, system),
)

RULES: dict[str, Rule] = {rule.id: rule for module in (*_WITH_BOTH, *_WITH_RULES) for rule in module.RULES}

HANDLERS: dict[str, list[Handler]] = {}
for _module in (*_WITH_BOTH, *_WITH_HANDLERS):
    for _name, _handler in _module.HANDLERS.items():
        HANDLERS.setdefault(_name, []).append(_handler)
