"""After a command has failed: which of its complaints the sandbox caused."""

import os
import re
from collections.abc import Iterator

from herma.backends.sandbox.plan import Plan
from herma.backends.sandbox.planning import is_too_broad
from herma.policy.places import is_within_any, lineage

_COMPLAINT = r"(?i)read-only file system|permission denied|no such file|not permitted|EROFS|EACCES|ENOENT|cannot access"
_WRITING = r"(?i)read-only|EROFS|mkdir|create|touch"
_PATH = r"""(?<=['"`‘])/[^'"`’\0]+(?=['"`’])|(?<![\w.:/])/[\w.@+/-]+"""
_TAIL = 8000
_MAX_LINE = 500
_UNPROXIED = (
    r"EAI_AGAIN|ENETUNREACH|UnknownHostException|UnresolvedAddressException|Temporary failure in name resolution"
    r"|Network is unreachable"
)


def network_trouble(output: str, has_bound_hosts: bool) -> str:
    if has_bound_hosts and "PKIX path building failed" in output:
        return "Java does not trust the proxy, which stands in for hosts that have a bound credential. Use curl there."
    if not re.search(_UNPROXIED, output):
        return ""
    node = " Node's fetch does with NODE_USE_ENV_PROXY=1, from 22.21 on." * ("fetch failed" in output)
    return f"the sandbox has no DNS and no direct network: a program must use the proxy in $HTTPS_PROXY.{node}"


def closed_paths(output: str, plan: Plan, user_home: str) -> Iterator[tuple[str, str]]:
    """The setting that would open each, and the path. The output is the command's word, so no credential is named."""
    lines = [line[:_MAX_LINE] for line in output[-_TAIL:].splitlines() if re.search(_COMPLAINT, line)]
    for line in reversed(lines):
        for named in map(os.path.realpath, re.findall(_PATH, line)[-2:]):
            writes = re.search(_WRITING, line) is not None
            path = next(step for step in lineage(named) if os.path.lexists(step))
            is_private = is_within_any(path, (*plan.sealed, *plan.installation, *plan.protected))
            if is_private or plan.nearest(path)[1].why == "credentials" or is_too_broad(path, user_home):
                continue
            if writes and not plan.can_write(path) and os.access(path, os.W_OK):
                yield "sandbox.write_paths", path
            elif path == named and not plan.can_read(path):
                yield "sandbox.read_paths", path
