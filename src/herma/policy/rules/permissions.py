"""Changing who owns a file, and who may use it."""

import re

from herma.model import Reach, Rule, Verdict
from herma.policy.facts import Kind
from herma.policy.places import HOME_PARENTS
from herma.policy.rules import floor, guard, reading, writing
from herma.policy.scene import Place, Scene, handlers
from herma.shell.command import Command
from herma.shell.marks import is_literal
from herma.shell.options import Options

OPEN_MODE = Rule(
    "system.open-mode",
    Verdict.ASK,
    Reach.HOST,
    "It lets every user change a file, or lets a program run with someone else's rights.",
    "Give only the access that is needed, such as 755 or u+w.",
    fires=("chmod 777 src/app.py", "chmod -R o+w .", "chmod u+s tool", "install -m 4755 a b", "setcap cap_setuid+ep x"),
    quiet=("chmod +x scripts/hello.sh", "chmod 644 README.md", "chmod go-w src", "chmod 600 ~/.ssh/id_ed25519"),
)
RULES = (OPEN_MODE,)


def _granted(mode: str) -> tuple[set[str], set[str]]:
    """What a mode gives to everyone else, and which of `u` and `g` it makes a program run as."""
    if re.fullmatch(r"[+=]?[0-7]{1,5}", mode):
        bits = int(mode.lstrip("+="), 8)
        others = {letter for letter, bit in (("r", 0o4), ("w", 0o2)) if bits & bit}
        return others, {letter for letter, bit in (("u", 0o4000), ("g", 0o2000)) if bits & bit}
    others, runs_as = set(), set()
    for clause in mode.split(","):
        who = clause[: len(clause) - len(clause.lstrip("ugoa"))]
        given = "".join(re.findall(r"[+=]([^-+=]*)", clause))
        others |= set(given.replace("u", "rw")) if "o" in who or "a" in who else set()
        runs_as |= set(who.replace("a", "ug") or "ug") if "s" in given else set()
    return others, runs_as


def check_mode(scene: Scene, command: Command, mode: str, words: list[str]) -> None:
    others, runs_as = _granted(mode)
    for place in (scene.locate(word, command) for word in words):
        # On a folder, setgid only passes the group on to new files.
        is_program = "g" in runs_as and not place.machine and scene.tree.kind(place.path) is Kind.FILE
        if "w" in others or "u" in runs_as or is_program or ("r" in others and reading.is_credential(scene, place)):
            if place.is_known or not command.frame.lenient:
                scene.flag_place(OPEN_MODE, command, place, f"sets mode {mode} on")


def _is_new_home(scene: Scene, place: Place, owner: str) -> bool:
    """Giving a new user's home to that user is how accounts are set up. One that is in use is on the floor."""
    if place.path.rpartition("/")[0] not in HOME_PARENTS or not is_literal(place.path):
        return False
    is_added = (place.machine, place.name) in scene.new_accounts
    if place.machine or scene.facts.kind(place.path):
        return is_added and owner == place.name and place.path != scene.policy.user_home
    is_made = is_added or place.path in scene.tree.folders
    return (is_made or owner == place.name) and place.path not in scene.tree.moved


def _change(command: Command, scene: Scene) -> None:
    # A mode such as -w looks like an option.
    dashed = [arg for arg in command.args if command.name in ("chmod", "chattr") and re.fullmatch("-[rwxXstia]+", arg)]
    is_acl = command.name == "setfacl"
    options = Options([arg for arg in command.args if arg not in dashed], "-m --modify -x --set" if is_acl else "")
    has_setting = not (dashed or is_acl or options.has("--reference"))
    words = options.operands[has_setting:]
    if command.name == "chmod" and has_setting and words:
        check_mode(scene, command, options.operands[0], words)
    if is_acl and any(re.search(r"(?:^|,)(?:d\w*:)?o\w*::?r?w", entry) for entry in options.values("-m", "--modify")):
        scene.flag(OPEN_MODE, command)
    recursive = options.has("-R", "--recursive")
    for word in words:
        place = scene.locate(word, command)
        is_sweep = recursive or floor.holder_of(place.path) != place.path
        rule = writing.objection(scene, place)
        if floor.is_floor(scene, place, recursive=recursive):
            owner = re.split("[:.]", options.operands[0])[0] if command.name == "chown" else ""
            rule = floor.WIPE if is_sweep and not _is_new_home(scene, place, owner) else writing.SYSTEM_FILE
        elif guard.touches_guard(scene, place, recursive=recursive):
            rule = guard.CHANGES_FILES
        elif rule is writing.DISK:
            rule = writing.SYSTEM_FILE
        elif rule is writing.OVERWRITES or (
            rule is writing.PERSISTS and "/.ssh" in place.path and command.name == "chmod"
        ):
            rule = None
        if rule:
            scene.flag_place(rule, command, place, "changes the owner or mode of")
        writing.note_change(scene, command, place)


def _capabilities(command: Command, scene: Scene) -> None:
    if any("cap_" in arg.lower() or arg.startswith(("=", "all")) for arg in command.args) and "-v" not in command.args:
        scene.flag(OPEN_MODE, command)


HANDLERS = handlers({"chmod chown chgrp chattr chflags chcon setfacl": _change, "setcap": _capabilities})
