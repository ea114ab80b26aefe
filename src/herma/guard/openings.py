"""What a command needs that the sandbox does not give it. Only a person, or their saved grant, opens these."""

import os
from collections.abc import Iterator

from herma.backends.protocol import Access, Bounds
from herma.backends.sandbox.plan import Plan
from herma.guard.facts import DiskFacts
from herma.guard.git_openings import git_paths
from herma.model import Finding, Reach, Rule, Verdict
from herma.policy.places import HOST_EXECUTED, is_within
from herma.policy.scene import Effects
from herma.policy.settings import Policy
from herma.policy.tree import fixed_part
from herma.shell.command import Command
from herma.shell.marks import is_literal, is_unknown
from herma.shell.options import Options

_STAY_INSIDE = "Work inside the workspace, or tell the operator what you need."
READ = Rule(
    "sandbox.read",
    Verdict.ASK,
    Reach.HOST,
    "It needs a path that the sandbox hides. That path would be readable, for this command only.",
    _STAY_INSIDE,
)
WRITE = Rule(
    "sandbox.write",
    Verdict.ASK,
    Reach.HOST,
    "It needs a path that the sandbox protects. That path would be writable, for this command only.",
    _STAY_INSIDE,
)
HOST = Rule(
    "sandbox.host",
    Verdict.ASK,
    Reach.HOST,
    "It needs the host. The whole command would run outside the sandbox, with all of your rights.",
    "Run only the part that needs the host, as a command of its own.",
)
RULES = (READ, WRITE, HOST)

_NEED_HOST = frozenset(
    """
    sudo doas su pkexec run0 systemctl service journalctl launchctl loginctl crontab mount umount reboot shutdown
    iptables nft ufw useradd usermod userdel modprobe
    """.split()
)
_PACKAGE_MANAGERS = frozenset(("apt", "apt-get", "dnf", "yum", "apk", "zypper", "brew", "snap", "flatpak"))
_PACKAGE_CHANGES = frozenset(
    ("install", "add", "update", "upgrade", "reinstall", "remove", "purge", "uninstall", "del")
)
_ONLY_TALK: tuple[list[str], ...] = ([], ["--version"], ["-V"], ["-h"])
# The rules take no interest in the paths that these are given, but the sandbox does.
_LOOK_AT_OPERANDS = frozenset(
    "ls du tree stat file wc cd pushd find bash sh source . md5sum sha1sum sha256sum sha512sum".split()
)


def host_program(effects: Effects) -> str | None:
    """The first program that cannot work in the sandbox. A script's optional steps do not count."""
    for command in effects.programs:
        if _needs_host(command) and not (command.frame.lenient and command.frame.conditional):
            return command.name
    return None


def _needs_host(command: Command) -> bool:
    if command.name in _PACKAGE_MANAGERS:
        rehearses = command.name.startswith("apt") and Options(command.args).has_exactly(
            "-s", "--simulate", "--dry-run"
        )
        return not (_PACKAGE_CHANGES.isdisjoint(command.args) or rehearses or "--help" in command.args)
    return command.name in _NEED_HOST and command.args not in _ONLY_TALK and "--help" not in command.args[:2]


def path_openings(
    effects: Effects, plan: Bounds, policy: Policy, facts: DiskFacts | None = None
) -> tuple[Access, list[Finding]]:
    """`facts` are needed for a command, and not for a file action."""
    git_reads, git_writes = git_paths(effects.programs, plan, policy.workspace, facts) if facts else ([], [])
    write = _outermost({*_to_write(effects, plan, policy), *git_writes})
    wanted = {fixed_part(path) for path in (*effects.read, *_looked_at(effects.programs, policy), *git_reads)}
    read = _outermost(
        {
            path
            for path in wanted
            if path != "/" and not is_within(path, policy.workspace) and not is_within(path, policy.guard_home)
            if not plan.can_read(path) and os.path.lexists(path)
            if not any(is_within(path, opened.rstrip("/")) for opened in write)
        }
    )
    findings = [READ.finding(f"reads {path}", path) for path in read]
    findings += [WRITE.finding(f"writes {path}", path) for path in write]
    return Access(read=read, write=(*write, *_absent_but_allowed(effects, plan, wanted))), findings


def _absent_but_allowed(effects: Effects, plan: Bounds, read: set[str]) -> Iterator[str]:
    """Unless these are made and mounted for the command, its writes go to the stand-in home and are lost."""
    for allowed in plan.absent if isinstance(plan, Plan) else ():
        written = [pattern for pattern in effects.written | effects.removed if is_within(fixed_part(pattern), allowed)]
        if os.path.lexists(allowed):
            yield from [allowed] * bool(written or any(is_within(path, allowed) for path in read))
        elif written:
            yield allowed + "/" * (written != [allowed] or allowed in effects.folders)


def _outermost(paths: set[str]) -> tuple[str, ...]:
    kept: list[str] = []
    for path in sorted(paths, key=lambda each: each.split("/")):
        if not (kept and is_within(path, kept[-1].rstrip("/") or "/")):
            kept.append(path)
    return tuple(kept)


def _looked_at(programs: list[Command], policy: Policy) -> Iterator[str]:
    for command in programs:
        words = [command.argv[0]] if "/" in command.argv[0] else []
        if command.name in _LOOK_AT_OPERANDS and "-c" not in command.args:
            words += Options(command.args).operands[: 1 if command.name in ("find", "bash", "sh") else None]
        elif command.name == "git":
            words += Options(command.args, "-C -c", leading=True).values("-C")
        for word in words:
            if not command.frame.lenient and not is_unknown(path := command.absolute(word)):
                path = os.path.realpath(fixed_part(path))
                # The way to the workspace is there already.
                if not (command.name in ("cd", "pushd") and is_within(policy.workspace, path)):
                    yield path


def _made_anew(programs: list[Command]) -> set[str]:
    """Where programs make an entry of their own, and fail on one that was put there to be mounted."""
    made: set[str] = set()
    may_exist: set[str] = set()
    for command in programs:
        if command.name not in ("mkdir", "mv", "ln", "cp"):
            continue
        options = Options(command.args, "-t --target-directory -m --mode -S --suffix")
        if command.name == "mkdir":
            words = options.operands
        elif command.name != "cp" or options.has("-r", "-R", "-a", "-n", "-s", "--recursive", "--archive"):
            words = options.values("-t", "--target-directory") or options.operands[-1:]
        else:
            words = []
        paths = may_exist if command.name == "mkdir" and options.has("-p", "--parents") else made
        paths.update(os.path.realpath(path) for word in words if is_literal(path := command.absolute(word)))
    return made - may_exist


def _to_write(effects: Effects, plan: Bounds, policy: Policy) -> Iterator[str]:
    made_anew = _made_anew(effects.programs)
    for pattern in effects.written | effects.removed:
        # A name in parentheses stands for files whose names are not known.
        path = os.path.dirname(pattern) if pattern.endswith(("/(files)", "/(unpacked)")) else fixed_part(pattern)
        is_gone = path in effects.removed
        if is_gone and not os.path.lexists(path):
            continue
        folder = os.path.dirname(path)
        is_replaced = effects.moved.get(path) in effects.removed and not os.path.isdir(path)
        is_new = is_replaced or not (os.path.lexists(path) or made_anew.isdisjoint((path, folder)))
        is_open = plan.can_write(folder) or (plan.can_write(path) and os.path.lexists(path))
        if is_new and not is_open and os.path.isdir(folder) and not is_within(path, policy.workspace):
            yield folder
        elif plan.can_write(path):
            holds_protected = any(is_within(f"{policy.workspace}/{name}", path) for name in HOST_EXECUTED)
            yield from [path] * (is_gone and holds_protected and path != policy.workspace)
        elif (is_gone or (path in effects.replaced and os.path.lexists(path))) and not is_within(
            path, policy.workspace
        ):
            yield os.path.dirname(path)
        elif os.path.lexists(path):
            yield path
        else:
            top = path
            while not os.path.lexists(os.path.dirname(top)) and not plan.can_write(os.path.dirname(top)):
                top = os.path.dirname(top)
            yield top + "/" * (top != pattern or top in effects.folders)
