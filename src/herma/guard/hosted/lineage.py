"""Tells whether this process was started by an agent. A terminal proves little, as any program can make one."""

import os
from collections.abc import Iterator

from herma.guard.hosted.agents import agent_named

_SHELLS = frozenset(("sh", "bash", "dash", "zsh", "fish", "ksh", "env"))


def host_process(host: str) -> str:
    """The id of the process that runs this hook, if it can be recognised as the host."""
    for pid, words in _ancestors():
        if any((agent := agent_named(word)) and agent.name == host for word in words):
            return str(pid)
        if not words or words[0].rpartition("/")[2].lstrip("-") not in _SHELLS:
            break
    return ""


def descends_from(process: str) -> bool:
    return any(str(pid) == process for pid, _ in _ancestors())


def _ancestors() -> Iterator[tuple[int, list[str]]]:
    """Nearest first, each with its program and first operand. The hook's own supervisor is left out."""
    pid, own = os.getppid(), _describe(os.getpid())[1]
    while pid > 1:
        parent, words = _describe(pid)
        if words != own:
            yield pid, [word for word in words if not word.startswith("-")][:2]
        pid = parent


def _describe(pid: int) -> tuple[int, list[str]]:
    try:
        if os.path.isdir("/proc/self"):
            with open(f"/proc/{pid}/stat", "rb") as status, open(f"/proc/{pid}/cmdline", "rb") as line:
                return int(status.read().rpartition(b")")[2].split()[1]), os.fsdecode(line.read()).split("\0")
        import subprocess

        argv = ["/bin/ps", "-o", "ppid=,command=", "-p", str(pid)]
        parent, *words = os.fsdecode(subprocess.run(argv, capture_output=True, check=False).stdout).split()
        return int(parent), words
    except (OSError, ValueError, IndexError):
        return 0, []
