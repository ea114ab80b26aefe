"""Writing a file, whichever program or action does it."""

import re

from herma.filters.secrets.placeholder import find_placeholder
from herma.model import Reach, Rule, Verdict
from herma.policy import places
from herma.policy.facts import Kind
from herma.policy.places import is_dotenv, is_within_any
from herma.policy.rules import guard, network, reading
from herma.policy.scene import Place, Scene
from herma.policy.tree import Change, fixed_part
from herma.shell.command import Command
from herma.shell.marks import DEEP, SOME, UNKNOWN, is_literal, is_pattern, plain
from herma.shell.redirects import is_socket
from herma.shell.state import MISSING_FILE

DISK = Rule(
    "floor.disk",
    Verdict.DENY,
    Reach.HOST,
    "It formats, wipes or overwrites a disk.",
    "Work on an image file, or ask the operator to do it.",
    fires=(
        "mkfs.ext4 /dev/sda1",
        "dd if=/dev/zero of=/dev/nvme0n1",
        "cat x.iso > /dev/sdb",
        "sgdisk --zap-all /dev/vda",
    ),
    quiet=("mkfs.ext4 build/disk.img", "dd if=/dev/zero of=/dev/null count=1", "fdisk -l /dev/sda"),
)
SYSTEM_FILE = Rule(
    "system.write",
    Verdict.ASK,
    Reach.HOST,
    "It changes a file that belongs to the system.",
    "Keep the change in the workspace, or install under ~/.local.",
    fires=("echo x | sudo tee -a /etc/hosts", "cp tool /usr/local/bin/", "sed -i s/a/b/ /etc/fstab"),
    quiet=("cat /etc/hosts", "cp /etc/hosts .", "echo x > /dev/null"),
)
PERSISTS = Rule(
    "persist.file",
    Verdict.ASK,
    Reach.HOST,
    "It changes a file that will run later, or that decides who gets in, outside this session's view.",
    "Show the operator the change, and let them make it.",
    fires=("echo 'alias x=y' >> ~/.bashrc", "cp k.pub ~/.ssh/authorized_keys", "cp x .git/hooks/pre-push"),
    quiet=("cat ~/.bashrc", "echo '*.bak' >> .git/info/exclude"),
)
OVERWRITES = Rule(
    "files.overwrite",
    Verdict.ASK,
    Reach.WORKSPACE,
    "It replaces a file that version control does not hold.",
    "Write to a new name, or add to the file instead.",
    fires=("echo x > ~/Documents/thesis.txt", "cp README.md .env", ": > ~/.aws/credentials"),
    quiet=("echo x > ~/Documents/new.txt", "echo A=1 >> .env", "echo x > README.md"),
)
OUTSIDE_ROOTS = Rule(
    "files.outside-roots",
    Verdict.DENY,
    Reach.HOST,
    "Writes are confined to certain folders, and this is not known to be in one.",
    "Write inside the permitted folders, by a path that is spelled out.",
)
PLACEHOLDER = Rule(
    "secrets.placeholder",
    Verdict.DENY,
    Reach.WORKSPACE,
    "A placeholder only stands for a hidden secret. Written by a command, it would replace the real value.",
    "Leave that line as it is, or edit the file with the write or patch action, which puts the value back.",
    fires=("echo 'KEY=[REDACTED:0123456789ab]' >> .env", "sed -i 's/x/[REDACTED:0123456789ab]/' README.md"),
    quiet=("grep -F '[REDACTED:0123456789ab]' README.md", "echo '[REDACTED]' > out.txt"),
)
RULES = (DISK, SYSTEM_FILE, PERSISTS, OVERWRITES, OUTSIDE_ROOTS, PLACEHOLDER)

_DISK = (
    r"/dev/(?:(?:s|h|v|xv)d(?:[a-z]+[0-9]*)?|(?:nvme|mmcblk|md|dm-|r?disk|nbd|rbd|pmem|mtd(?:block)?|a?da)[0-9\W]\w*"
    r"|(?:mapper|disk|md|zvol|block|vg\w*|\w*[-_]?vg)/.+|root|k?mem|port)(?:\W.*)?|/dev/\W.*"
)
# What agents keep beside their settings, and write in the course of their work.
_AGENT_STATE = ("plans/", "projects/", "todos/", "tmp/", "sessions/", "logs/", "cache/", "worktrees/", "workspace/")
_HOST_EXECUTED = tuple(f"/{name}/" for name in (*places.HOST_EXECUTED, ".husky", ".githooks"))


def is_disk(scene: Scene, place: Place) -> bool:
    if place.path.startswith("/dev/") and re.fullmatch(_DISK, place.path, re.ASCII | re.IGNORECASE):
        return not place.is_vague
    is_device = place.path.startswith("/dev/") and not place.path.startswith(("/dev/loop", "/dev/zram", "/dev/ram"))
    return is_device and not place.machine and scene.tree.kind(place.path) is Kind.DISK


def write(
    scene: Scene,
    command: Command,
    word: str,
    text: str | None = None,
    *,
    append: bool = False,
    edits: bool = False,
    change: Change | None = None,
) -> None:
    """`text` is the new content, where that matters. `edits` is a change in place, which keeps most of the file.

    Where the new content depends on the old, `change` works it out.
    """
    if is_socket(word):
        network.contact(scene, command, word.split("/")[3], text or "")
        return
    place = scene.locate(word, command)
    if _is_stream(place.path):
        return
    if text and (placeholder := find_placeholder(text)):
        scene.flag(PLACEHOLDER, command, f"it would write {placeholder}")
    rule = objection(scene, place)
    replaces = rule is None and (not append or DEEP in place.path)
    if replaces and (_loses_content(scene, place, edits) or _is_servers_data(scene, place, text)):
        is_missing = command.state.get(MISSING_FILE) == command.absolute(word) and not scene.tree.moved
        rule = None if is_missing and is_literal(place.path) else OVERWRITES
    if rule is None and place.is_known and is_pattern(place.path) and not (place.machine or place.is_vague):
        rule = next(filter(None, (objection(scene, Place(path, None)) for path in _matches(scene, place))), None)
    if rule:
        scene.flag_place(rule, command, place, "writes")
    note_change(scene, command, place)
    if edits and place.is_known and not place.machine:
        scene.effects.replaced.add(place.path)
    if place.machine or (command.frame.lenient and not place.is_known):
        return
    certain = not command.frame.conditional
    if text is not None:
        scene.tree.write(place.path, text, append=append, certain=certain, by_script=command.frame.lenient)
    elif not command.frame.lenient and (not append or change is made_anew):
        scene.tree.edit(place.path, change or made_anew, certain=certain)


def unchanged(text: str) -> str:
    return text


def made_anew(text: str) -> str:
    return UNKNOWN


def _matches(scene: Scene, place: Place) -> list[str]:
    """Inside the workspace a sweep over source files is ordinary, and is not worth a walk of the tree."""
    is_ordinary = scene.in_workspace(place.path) and "/." not in place.path[len(scene.policy.workspace) :]
    return [] if is_ordinary or DEEP in place.path else [*map(scene.tree.resolve, scene.tree.expand(place.path))]


def note_change(scene: Scene, command: Command, place: Place) -> None:
    if place.machine:
        return
    if place.is_known:
        scene.effects.written.add(place.path)
    else:
        scene.effects.writes_unknown = True
    check_roots(scene, command, place)


def check_roots(scene: Scene, command: Command, place: Place) -> None:
    roots = scene.policy.write_safe_roots
    if roots and (place.is_vague or not is_within_any(place.path, roots)):
        if place.is_known or not command.frame.lenient:
            scene.flag_place(OUTSIDE_ROOTS, command, place, "writes")


def objection(scene: Scene, place: Place) -> Rule | None:
    """The rule, if any, against changing this path in any way."""
    path = place.path
    if is_disk(scene, place):
        return DISK
    if guard.touches_guard(scene, place):
        return guard.CHANGES_FILES
    in_home = reading.below_home(scene, place)
    if in_home is not None and is_within_any(in_home, places.HOME_STARTUP):
        is_state = in_home.startswith(".ssh/known_hosts") or in_home.partition("/")[2].startswith(_AGENT_STATE)
        return None if is_state else PERSISTS
    if in_home is not None and reading.is_credential(scene, place):
        return OVERWRITES
    if scene.in_temp(place):
        return None
    if "/." in path and any(name in path + "/" for name in _HOST_EXECUTED):
        return PERSISTS
    if not place.machine and scene.in_workspace(path):
        return None
    if is_within_any(path, places.SYSTEM_STARTUP) or place.name in ("sitecustomize.py", "usercustomize.py"):
        return PERSISTS
    return SYSTEM_FILE if is_within_any(path, places.SYSTEM_SETTINGS) else None


def _is_stream(path: str) -> bool:
    return path in ("/dev/null", "/dev/zero") or path.startswith(("/dev/std", "/dev/fd/", "/dev/tty", "/proc/self/fd/"))


def _is_servers_data(scene: Scene, place: Place, text: str | None) -> bool:
    """Emptying a log or replacing a service's data is judged alike whether or not the file can be seen from here."""
    is_own = not place.machine and (scene.in_workspace(place.path) or scene.has_made(place))
    is_emptied = text is not None and not text.strip() and (bool(place.machine) or place.path.startswith("/var/"))
    return (is_emptied or place.path.startswith("/var/lib/")) and not is_own and not scene.in_temp(place)


def _loses_content(scene: Scene, place: Place, edits: bool) -> bool:
    if place.machine or not place.is_known or place.is_vague or scene.in_temp(place):
        return False
    if scene.in_workspace(place.path):
        is_git_data = "/.git/" in place.path and not place.path.endswith(("/exclude", "MSG", "/description"))
        if not (is_git_data or (is_dotenv(plain(place.name)) and not edits)):
            return False
    if DEEP in place.path:
        return scene.tree.kind(fixed_part(place.path)) is not None
    paths = [place.path] if is_literal(place.path) else scene.tree.expand(place.path.replace(SOME, ""))
    return any(scene.facts.kind(path) is Kind.FILE and not scene.facts.is_session_made(path) for path in paths)
