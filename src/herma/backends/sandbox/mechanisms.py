"""Starts one sandbox under one mechanism, and says what that mechanism cannot enforce."""

import os
import socket
import sys

from msgspec import Struct, structs

from herma.backends.channel import ProcessChannel, find_program, spawn
from herma.backends.inside import landlock
from herma.backends.sandbox.layout import Layout
from herma.backends.sandbox.mounts import landlock_rules, mounts_for
from herma.backends.sandbox.plan import Area, Plan
from herma.model import HermaError

MOUNTING = ("bubblewrap", "namespaces")
STRONGEST_FIRST = (*MOUNTING, "landlock") if sys.platform == "linux" else ("seatbelt",)

# No --die-with-parent: it follows the thread that started the sandbox. The reaper ends it when the channel closes.
_BUBBLEWRAP = ("--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--as-pid-1", "--new-session", "--chdir", "/")
_SANDBOX_EXEC = "/usr/bin/sandbox-exec"


class Unavailable(HermaError):
    """The mechanism does not work on this machine, whatever the plan."""


class Launch(Struct, frozen=True):
    plan: Plan
    layout: Layout
    fixed: list[str]
    sockets: list[str]
    """Below these, commands may connect to sockets that they did not make."""
    ports: list[int]
    shell: str
    search_path: list[str]
    max_processes: int
    max_memory: int | None
    copies: dict[str, str]
    """Of those `fixed`, the folders that a writable copy stands in for, where the mechanism can mount."""
    reserved_ports: tuple[int, ...] = ()


def _bubblewrap(launch: Launch) -> str:
    if program := find_program("bwrap", ()) or find_program("bwrap", launch.plan.trusted(launch.search_path)):
        return program
    raise Unavailable("it is not installed")


def bubblewrap_works(launch: Launch) -> bool:
    """Tells a machine that refuses bubblewrap from a plan that failed, which must not lead to a weaker mechanism."""
    argv = [_bubblewrap(launch), *_BUBBLEWRAP, "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"]
    with open(os.devnull, "r+b") as nowhere:
        return os.waitpid(spawn([*argv, launch.shell, "-c", ":"], [nowhere.fileno()] * 3), 0)[1] == 0


def start(mechanism: str, launch: Launch, side: socket.socket, life: int) -> ProcessChannel:
    plan = launch.plan
    if mechanism not in STRONGEST_FIRST or (mechanism == "seatbelt" and not os.path.exists(_SANDBOX_EXEC)):
        raise Unavailable("this operating system does not have it")
    if mechanism == "seatbelt":
        from herma.backends.sandbox.seatbelt import profile

        launcher = [
            _SANDBOX_EXEC,
            "-p",
            profile(plan, launch.fixed, launch.ports, launch.sockets, launch.reserved_ports),
        ]
        return ProcessChannel(["unconfined"], {"shell": launch.shell}, launcher)

    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    arguments: dict[str, object] = {
        "shell": launch.shell,
        "max_processes": launch.max_processes,
        "max_memory": launch.max_memory or machine // 4 * 3,
        # A JVM sets aside a share of the machine's memory when it starts, and so do threads for their stacks.
        "max_allocation": launch.max_memory + max(machine // 16, 1 << 30) if launch.max_memory else 0,
    }
    modules, launcher = ["landlock", "seccomp", "limits", "confined"], []
    if mechanism == "landlock":
        _refuse_what_landlock_cannot_protect(plan)
        arguments["rules"] = landlock_rules(plan)
    else:
        copies = {path: Area("write", source=copy) for path, copy in launch.copies.items()}
        plan = structs.replace(plan, areas=plan.areas | copies)
        mounts, arguments["expected"] = mounts_for(plan, launch.fixed, f"{launch.layout.private}/blank")
        scratch = [mount[1] for mount in mounts if mount[0] == "--tmpfs" and ("--remount-ro", mount[1]) not in mounts]
        arguments["in_memory"] = ["/dev", *scratch]
        arguments["rules"] = [(path, landlock.RESOLVE_UNIX) for path in launch.sockets]
        if mechanism == "bubblewrap":
            launcher = [_bubblewrap(launch), *_BUBBLEWRAP, *(word for mount in mounts for word in mount), "--"]
        else:
            modules.insert(-1, "namespaces")
            arguments |= {"mounts": mounts, "staging": f"{launch.layout.private}/root"}
    return ProcessChannel(modules, arguments, launcher, [side.fileno(), life])


def _refuse_what_landlock_cannot_protect(plan: Plan) -> None:
    for path in (*plan.installation, *plan.sealed):
        if plan.nearest(os.path.dirname(path))[1].why == "workspace":
            raise HermaError(
                f"Herma's own files ({path}) lie in the workspace, where Landlock cannot protect them. "
                "Keep them elsewhere (`pipx install` does), or make bubblewrap work on this machine."
            )


def gaps(mechanism: str, landlock_version: int, plan: Plan) -> list[str]:
    root = os.geteuid() == 0
    found = [
        "Git's settings, and protected files that do not exist yet, are checked as they change and after each "
        "command, so a program on the host could act on one in the moment before it is set aside.",
        "A repository inside node_modules, a build folder or their like is checked only if it is a submodule, a "
        "worktree, a remote or a command's working directory.",
    ]
    if imported := [
        folder
        for folder in map(os.path.realpath, sys.path)
        if plan.nearest(folder)[1].why == "workspace" and plan.is_writable(folder)
    ]:
        found.append(f"This program imports from {imported[0]}, where commands can write. Start it with `python -P`.")
    if mechanism == "seatbelt":
        return [
            *found,
            "The Seatbelt profile has not been run on macOS by this project's tests.",
            "Processes and memory are not limited, and a process that leaves its group outlives the session.",
            "/tmp and the home folder cannot be written; programs must use $TMPDIR.",
            "Commands reach a server that they started only if its port is in sandbox.ports.",
            "Other programs on this machine can connect to the egress proxy.",
            "Names, sizes and times of hidden files can be read.",
        ]
    limited = "Processes and memory are" if root or mechanism == "landlock" else "Memory is"
    found.append(f"{limited} measured several times a second. The kernel does not cap the sandbox's total.")
    if root:
        found.append("As root, private files outside /etc and /usr/local/etc (in /opt, say) are not hidden.")
    if mechanism == "landlock":
        found += [
            "Protected files in the workspace can be written, and are put back by that same check.",
            "Modes, times and attributes can be changed on any file that the user owns"
            + (", which for root is the whole system." if root else "."),
            "Hidden files can be looked up by name for their size and times, and some hidden folders can be listed.",
            "Other processes and their command lines are visible. /dev/shm and System V memory are the host's.",
            "/tmp and the home folder cannot be written; programs must use $TMPDIR. UDP and new terminals do not work.",
            "A folder that holds something hidden, such as the home folder, cannot be opened for new files.",
            "Servers that commands start are on the host's loopback, whatever sandbox.publish_ports says.",
        ]
        if landlock_version < landlock.SCOPES_VERSION:
            found.append("Commands can signal the user's other processes (Linux 6.12 stops that).")
        return found
    if landlock_version < landlock.UNIX_SOCKETS_VERSION:
        found.append("A host socket that lies in the workspace or in another visible folder can be connected to.")
    if root and mechanism == "bubblewrap":
        found.append("As root, the modes of /dev/null and its like can be changed.")
    return found
