"""The start of a runner in a Linux sandbox: it gives up what it can, then serves."""

import _socket
import os
import resource
import struct

from herma.backends.inside import landlock, linux, seccomp
from herma.backends.inside.limits import Limits
from herma.backends.inside.reaper import fork_runner
from herma.backends.inside.runner import Runner
from herma.backends.inside.wire import UNAVAILABLE

# A second channel, for descriptors, and a pipe whose closing tells the crash clean-up that the sandbox has ended.
_SIDE_FD, _LIFE_FD = 3, 4
_CAPABILITY_VERSION = 0x20080522


def main(
    shell: str,
    max_processes: int,
    max_memory: int,
    max_allocation: int,
    rules: list[tuple[str, int]],
    expected: dict[str, tuple[int, int] | None] | None = None,
    mounts: list[tuple[str, ...]] | None = None,
    staging: str = "",
    in_memory: list[str] | None = None,
) -> None:
    """Without `expected` there are no namespaces. Without `mounts`, bubblewrap has made them already."""
    libc = linux.Libc()
    abi = landlock.version(libc)
    if expected is None and abi < landlock.MINIMUM_VERSION:
        raise SystemExit(f"{UNAVAILABLE}it needs Linux 6.2 or later, with Landlock enabled")
    if mounts:
        from herma.backends.inside import namespaces

        namespaces.enter(libc, staging, mounts)
    if expected is not None:
        _verify(expected)
        _limit_processes(max_processes)
    _give_up_privileges(libc)
    if max_allocation:
        _lower_limit(resource.RLIMIT_DATA, max_allocation)
    fork_runner(Limits(max_processes, max_memory, in_memory or []).enforce)

    os.close(_LIFE_FD)
    os.set_inheritable(_SIDE_FD, False)
    side = _socket.socket(fileno=_SIDE_FD)
    if expected is None:
        landlock.restrict(libc, landlock.every_right(abi), rules, scoped=abi >= landlock.SCOPES_VERSION)
        handed = [seccomp.install(libc, shares_network=True)]
    else:
        if abi >= landlock.UNIX_SOCKETS_VERSION:
            # A read-only mount does not stop a connection to a socket on it.
            handled = landlock.RESOLVE_UNIX | landlock.REFER
            landlock.restrict(libc, handled, [("/", landlock.REFER), *rules], scoped=True)
        seccomp.install(libc, shares_network=False)
        handed = [_socket.socket(*linux.SOCKET_DIAGNOSTICS).detach()]
    _hand_over(side, abi, handed)
    runner = Runner(shell)
    if expected is not None:
        runner.watch(_SIDE_FD, lambda _: _make_socket(side))
    runner.serve()


def _verify(expected: dict[str, tuple[int, int] | None]) -> None:
    """Another sandbox's process may have swapped a folder for a link while the mounts were being made."""
    with open("/proc/self/mountinfo", "rb") as file:
        points = {line.split(b" ")[4] for line in file}
    for path, identity in expected.items():
        escaped = os.fsencode(path)
        for byte in b"\\ \t\n":
            escaped = escaped.replace(bytes([byte]), b"\\%03o" % byte)
        status = os.lstat(path)
        if escaped not in points or identity not in (None, (status.st_dev, status.st_ino)):
            raise SystemExit(f"{path} changed while the sandbox was starting")


def _limit_processes(most: int) -> None:
    # Since Linux 5.14 this counts only the user namespace's own. Before, it would count the user's whole desktop.
    if tuple(map(int, os.uname().release.replace("-", ".").split(".")[:2])) >= (5, 14):
        _lower_limit(resource.RLIMIT_NPROC, most)


def _lower_limit(kind: int, most: int) -> None:
    hard = resource.getrlimit(kind)[1]
    most = most if hard == resource.RLIM_INFINITY else min(most, hard)
    resource.setrlimit(kind, (most, most))


def _give_up_privileges(libc: linux.Libc) -> None:
    try:
        # When memory runs out, the kernel picks a command before it picks any of the user's programs.
        with open("/proc/self/oom_score_adj", "wb", buffering=0) as file:
            file.write(b"1000")
    except OSError:
        pass
    # With this set, not even root regains a capability by running a program.
    libc.prctl(linux.PR_SET_NO_NEW_PRIVS, 1)
    libc.call("capset", struct.pack("Ii", _CAPABILITY_VERSION, 0), bytes(24))
    libc.prctl(linux.PR_SET_DUMPABLE, 0)


def _hand_over(side: _socket.socket, note: int, descriptors: list[int]) -> None:
    rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack(f"{len(descriptors)}i", *descriptors))
    side.sendmsg([bytes([note])], [rights] if descriptors else [])
    for descriptor in descriptors:
        os.close(descriptor)


def _make_socket(side: _socket.socket) -> None:
    """A socket stays in the network namespace where it was made, so with these Herma listens and connects in there."""
    if not (family := side.recv(1)):
        raise EOFError
    try:
        made = [_socket.socket(family[0]).detach()]
    except OSError:
        made = []
    _hand_over(side, 0, made)
