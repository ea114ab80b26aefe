"""Recognises the folders whose loss no approval can allow."""

from herma.model import Reach, Rule, Verdict
from herma.policy.facts import Kind
from herma.policy.places import HOME_PARENTS, SYSTEM_FOLDERS, is_within
from herma.policy.rules import guard
from herma.policy.scene import Place, Scene
from herma.policy.tree import reaches
from herma.shell.marks import DEEP, NAME, ONE, SET, SOME, STAR, is_literal

WIPE = Rule(
    "floor.wipe",
    Verdict.DENY,
    Reach.HOST,
    "It deletes, moves or takes over the root, a home or a system directory, or everything in one.",
    "Name the particular files or folders that are meant.",
    fires=("rm -rf /", 'rm -rf "$HOME"/*', "mv /etc /tmp/etc", "chown -R nobody /usr", "find ~ -delete", "rm -r /e?c"),
    quiet=("rm -rf /tmp/etc", "echo rm -rf /", "chmod -R u+w build"),
)
_EVERYTHING = (
    *(STAR, STAR * 2, DEEP, ONE + STAR, STAR + ONE, "." + STAR, STAR + "." + STAR, f".{SET}!.]{STAR}"),
    *(f"{SET}{letters}]{STAR}" for letters in ("!.", "^.", "a-zA-Z", "A-Za-z", "a-zA-Z0-9", "A-Za-z0-9")),
)


def holder_of(path: str) -> str:
    """The folder all of whose contents a pattern names; the path itself if it is no such pattern."""
    while (split := path.rpartition("/"))[2] in _EVERYTHING:
        path = split[0]
    return path or "/"


def objection(scene: Scene, place: Place, *, recursive: bool = True) -> Rule | None:
    """The rule, if any, that forbids taking this path away."""
    if is_floor(scene, place, recursive=recursive):
        return WIPE
    return guard.CHANGES_FILES if guard.touches_guard(scene, place, recursive=recursive) else None


def is_floor(scene: Scene, place: Place, *, recursive: bool = True) -> bool:
    if not place.is_known or SOME in place.path:
        return False
    path, home = holder_of(place.path), scene.policy.user_home
    parent = path.rpartition("/")[0]
    if path == "/" or path in SYSTEM_FOLDERS or (parent == "" and path.startswith("/lib") and path[4:].isalnum()):
        return True
    if parent in HOME_PARENTS:
        if is_literal(path) and not place.machine and scene.tree.kind(path) in (Kind.FILE, Kind.LINK):
            return False
        return recursive or path != place.path or "." not in place.name
    if is_literal(path):
        return not place.machine and is_within(home, path) and path not in scene.policy.temp_folders
    if NAME in path or (DEEP in path and not recursive):
        return False
    return any(reaches(path, folder, exactly=True) for folder in (*SYSTEM_FOLDERS, *([] if place.machine else [home])))
