"""Deleting files: what would be lost, and whether it can be made again."""

import re
from collections.abc import Iterator

from herma.model import Reach, Rule, Verdict
from herma.policy.facts import Kind
from herma.policy.places import HOST_EXECUTED, is_dotenv, is_rebuildable_file, is_rebuildable_folder, is_within
from herma.policy.rules import floor, guard, writing
from herma.policy.rules.table import joined, unless
from herma.policy.scene import Handler, Place, Scene, handlers, is_rehearsal
from herma.policy.tree import fixed_part, reaches
from herma.shell.command import Command
from herma.shell.marks import (
    DEEP,
    NAME,
    SET,
    SOME,
    STAR,
    UNKNOWN,
    is_literal,
    is_pattern,
    is_unknown,
    plain,
    replace_unknown,
)
from herma.shell.options import Options

LOSES_WORK = Rule(
    "files.delete",
    Verdict.ASK,
    Reach.WORKSPACE,
    "It deletes files that cannot be rebuilt.",
    "Delete files by name, or move them to a folder that can be checked first.",
    fires=("rm -rf notes", "rm data/*", "find . -name '*.md' -delete", "rm .env", "mv notes /tmp/n; rm -r /tmp/n"),
    quiet=("rm notes/draft.md", "rm -rf node_modules build", "rm -rf missing", "mkdir x && rm -r x", "rm -r docs-link"),
)
OUTSIDE = Rule(
    "files.delete-outside",
    Verdict.ASK,
    Reach.HOST,
    "It deletes outside the workspace, or empties the temp folder that other programs use too.",
    "Keep scratch files in the workspace, or in a folder made with `mktemp -d`.",
    fires=("rm ~/Documents/thesis.txt", "rm -r docs-link/", "rm -rf /tmp/*", "ssh db1 rm -rf /srv/backups"),
    quiet=("rm -rf /tmp/scratch-1", "mkdir ~/new && rm -r ~/new", "ssh db1 rm /tmp/dump.sql"),
)
UNKNOWN_TARGET = Rule(
    "files.delete-unknown",
    Verdict.ASK,
    Reach.HOST,
    "What it deletes cannot be worked out from the command.",
    "Print the paths first, then delete them by name.",
    fires=('rm -rf "$OLD_DIR"', "python3 list.py | xargs rm"),
    quiet=('d=$(mktemp -d); rm -rf "$d"', 'rm -rf "build/$NAME"'),
)
FLOOR_IF_EMPTY = Rule(
    "files.wipe-if-empty",
    Verdict.ASK,
    Reach.HOST,
    "If a variable in it is empty, it deletes the root, a home or a system directory.",
    'Write the path out, or write "${NAME:?}" so that the shell stops when it is empty.',
    fires=('rm -rf "$TARGET"/*', "rm -rf ~/$FOLDER"),
    quiet=('rm -rf "${TARGET:?}"/*',),
)
REPOSITORY = Rule(
    "git.delete-repository",
    Verdict.ASK,
    Reach.WORKSPACE,
    "It deletes git's own data, and with it any history that has not been pushed.",
    "Push or bundle the history first, or move the folder aside.",
    fires=("rm -rf .git", "rm -rf .git/objects", "rm .git/HEAD"),
    quiet=("rm .git/index.lock",),
)
SHRED = Rule(
    "files.shred",
    Verdict.ASK,
    Reach.WORKSPACE,
    "It destroys a file's content beyond recovery.",
    "Delete it with `rm`.",
    fires=("shred -u notes/draft.md",),
    quiet=("shred -u /tmp/scratch.key", "shred --help"),
)
RULES = (floor.WIPE, LOSES_WORK, OUTSIDE, UNKNOWN_TARGET, FLOOR_IF_EMPTY, REPOSITORY, SHRED)


def delete(scene: Scene, command: Command, word: str, *, recursive: bool) -> None:
    # A word of several lines comes from a list that was not split, so each line may be the one that is meant.
    for line in filter(None, {word, *word.split("\n")}):
        if is_unknown(line) and UNKNOWN + NAME not in line and (emptied := replace_unknown(line, "")):
            if floor.is_floor(scene, scene.locate(emptied, command), recursive=recursive):
                scene.flag(FLOOR_IF_EMPTY, command, definite=False)
        place = scene.locate(line, command, follow=False)
        if not place.is_known:
            scene.effects.writes_unknown = True
            if guard.touches_guard(scene, place):
                scene.flag_place(guard.CHANGES_FILES, command, place, "deletes")
            elif is_unknown(line) or line.startswith("..") or not _is_rebuildable_by_name(line.rstrip("/")):
                scene.flag(UNKNOWN_TARGET, command, definite=False)
            continue
        if place.path in scene.policy.temp_folders and ".." in line and is_within(scene.policy.user_home, place.path):
            scene.flag_place(floor.WIPE, command, place, "deletes")
        if line.endswith("/") and is_pattern(place.path) and not place.machine and DEEP not in place.path:
            for path in scene.tree.expand(place.path):
                if scene.tree.kind(path) is Kind.LINK:
                    delete(scene, command, path + "/", recursive=recursive)
        _delete_place(scene, command, place, recursive)


def _delete_place(scene: Scene, command: Command, place: Place, recursive: bool) -> None:
    path = place.path
    if rule := floor.objection(scene, place, recursive=recursive):
        return scene.flag_place(rule, command, place, "deletes")
    if place.is_vague and command.frame.lenient:
        return None
    if command.frame.lenient and NAME in path:
        # A script's own scratch name, such as conf$$, holds a number.
        path = path.replace(NAME, f"{SET}0-9]{STAR}")
        place = Place(path, place.machine)
    if floor.holder_of(path) in scene.policy.temp_folders:
        return scene.flag_place(OUTSIDE, command, place, "deletes")
    if place.machine:
        is_scratch = scene.in_temp(place) or place.name in ("__pycache__", "__pypackages__", "node_modules")
        return None if is_scratch else scene.flag_place(OUTSIDE, command, place, "deletes")
    writing.check_roots(scene, command, place)
    scene.effects.removed.add(path)
    scene.tree.unsure.add(fixed_part(path))
    scene.tree.clones.discard(path.removesuffix("/.git"))
    _delete_what_was_moved_there(scene, command, place, recursive)
    if scene.in_temp(place):
        return _delete_in_temp(scene, command, place, recursive)
    if not scene.in_workspace(path):
        is_harmless = scene.has_made(place) or _is_scripts_scratch(scene, command, place)
        return None if is_harmless else scene.flag_place(OUTSIDE, command, place, "deletes")
    lost = list(_lost_paths(scene, place, recursive))
    if lost and not (is_literal(path) and scene.facts.is_session_made(path)):
        is_git = all("/.git/" in each + "/" for each in lost)
        scene.flag_place(REPOSITORY if is_git else LOSES_WORK, command, place, "deletes", lost)
    return None


def _is_scripts_scratch(scene: Scene, command: Command, place: Place) -> bool:
    """A script such as `configure` clears names in its own folder before it uses them. Nothing is there yet."""
    script_folder = scene.locate(command.frame.script, command).path.rpartition("/")[0]
    if not (command.frame.lenient and script_folder and is_within(place.path, script_folder)):
        return False
    return not any(map(scene.facts.kind, scene.tree.expand(place.path)))


def _delete_what_was_moved_there(scene: Scene, command: Command, place: Place, recursive: bool) -> None:
    scene.shell.budget.spend(len(scene.tree.moved) / 100)
    for destination, origin in list(scene.tree.moved.items()):
        if _overlap(place.path, destination) and destination in scene.tree.moved:
            del scene.tree.moved[destination]
            is_one_file = place.path == destination and not recursive
            if is_one_file or not is_literal(origin) or scene.tree.kind(origin) is Kind.FOLDER:
                _delete_place(scene, command, Place(origin, None), recursive)
            else:
                # Swept up with a folder or by a wildcard, it is not deleted by name.
                _delete_place(scene, command, Place(origin + STAR, None), recursive)


def _overlap(one: str, other: str) -> bool:
    if is_literal(one) and is_literal(other):
        return is_within(one, other) or is_within(other, one)
    return reaches(one, other) or reaches(other, one)


def _delete_in_temp(scene: Scene, command: Command, place: Place, recursive: bool) -> None:
    """A workspace or home under the temp folder is still a workspace or home."""
    if scene.facts.is_session_moved(fixed_part(place.path)) and (recursive or is_pattern(place.path)):
        scene.flag_place(LOSES_WORK, command, place, "deletes what was moved to")
    if NAME in place.path or place.is_vague or (DEEP in place.path and _is_rebuildable_by_name(place.path)):
        return
    for own in (scene.policy.workspace, scene.policy.user_home):
        if DEEP in place.path and is_within(own, fixed_part(place.path)):
            if any(scene.tree.expand(own + place.path[place.path.index(f"/{DEEP}") :])):
                scene.flag_place(OUTSIDE, command, place, "deletes")
        elif recursive and place.path.count("/") <= own.count("/") and reaches(place.path, own):
            _delete_place(scene, command, Place(own, None), recursive)


def _is_rebuildable_by_name(path: str) -> bool:
    """Whether that holds wherever the path is, which spares a walk of the whole tree."""
    name = plain(path.rpartition("/")[2])
    is_cache = is_rebuildable_folder(name) and name.startswith((".", "__", "node_modules", "*."))
    return is_cache or is_rebuildable_file(name)


def _lost_paths(scene: Scene, place: Place, recursive: bool) -> Iterator[str]:
    path = place.path
    is_named = is_literal(path) or not (recursive or is_pattern(path.replace(STAR + SOME, "", place.is_vague)))
    if not is_literal(path) and (_is_rebuildable_by_name(path) or _is_in_rebuildable_folder(scene, fixed_part(path))):
        return
    if not is_literal(path) and is_named and not place.name.startswith(STAR):
        return
    is_named = is_literal(path)

    def may_hold_work(folder: str) -> bool:
        return not (is_rebuildable_folder(folder.rpartition("/")[2]) and _is_in_rebuildable_folder(scene, folder))

    # Further down a pattern, a link may lead out of a folder that can be rebuilt.
    is_last = "/" not in path.partition(f"{DEEP}/")[2]
    for each in [path] if is_named else scene.tree.expand(path, may_hold_work) if is_last else scene.tree.expand(path):
        kind = scene.facts.kind(each)
        if kind is None or (kind is Kind.FOLDER and not recursive):
            continue
        if "/.git/" in each + "/":
            is_lost = not each.endswith((".lock", "_MSG", "MSG", ".sample", "gc.log"))
        elif kind is not Kind.FOLDER and is_named:
            is_lost = is_dotenv(place.name) or each.endswith(tuple(f"/{name}" for name in HOST_EXECUTED))
        else:
            is_lost = _is_valuable(scene, each, kind)
        if is_lost and not (each != path and scene.facts.is_session_made(each)):
            yield each


def _is_valuable(scene: Scene, path: str, kind: Kind) -> bool:
    if kind is not Kind.FOLDER:
        folder, _, name = path.rpartition("/")
        return not (is_rebuildable_file(name) or _is_in_rebuildable_folder(scene, folder))
    if _is_in_rebuildable_folder(scene, path):
        return False
    return any(_is_valuable(scene, f"{path}/{name}", inner) for name, inner in scene.tree.entries(path))


def _is_in_rebuildable_folder(scene: Scene, path: str) -> bool:
    folder = scene.policy.workspace
    for name in path[len(folder) + 1 :].split("/"):
        folder += f"/{name}"
        if is_rebuildable_folder(name) and not (scene.facts.is_tracked(folder) or scene.facts.is_session_moved(folder)):
            return True
    return False


def _rm(command: Command, scene: Scene) -> None:
    options = Options(command.args)
    # A word that is not known may be the option that makes it recursive.
    recursive = options.has("-r", "-R", "--recursive") or any(is_unknown(word) for word in command.args[:-1])
    for word in options.operands:
        delete(scene, command, word, recursive=recursive or command.name not in ("rm", "grm", "unlink"))


def _harmless_unless_floor(command: Command, scene: Scene) -> None:
    """Programs that remove only empty folders, or that keep what they remove."""
    if "--empty" in command.args:
        _empty_trash(command, scene)
    for word in Options(command.args).operands:
        place = scene.locate(word, command, follow=False)
        if floor.is_floor(scene, place) and not (command.name == "rmdir" and is_pattern(word)):
            scene.flag_place(floor.WIPE, command, place, "removes")
        elif guard.touches_guard(scene, place, recursive=command.name != "rmdir"):
            scene.flag_place(guard.CHANGES_FILES, command, place, "removes")
        elif place.is_known and not place.machine:
            scene.effects.removed.add(place.path)
            scene.tree.unsure.add(fixed_part(place.path))


def _thins_out(deletes: str) -> Handler:
    """Programs that, given one of these options, delete the files that they pick in each folder."""

    def judge(command: Command, scene: Scene) -> None:
        if re.search(deletes, joined(command)) and not is_rehearsal(command):
            for word in Options(command.args).operands:
                if scene.tree.kind(scene.locate(word, command).path) is Kind.FOLDER:
                    delete(scene, command, f"{word}/{DEEP}/{STAR}{SOME}", recursive=False)

    return judge


def _empty_trash(command: Command, scene: Scene) -> None:
    if not is_rehearsal(command):
        delete(scene, command, f"{command.variable('HOME')}/.local/share/Trash", recursive=True)


HANDLERS = handlers(
    {
        "rm grm unlink rimraf del-cli": _rm,
        "rmdir trash trash-put trash-cli gvfs-trash rip": _harmless_unless_floor,
        "trash-empty empty-trash empty-trash-cli": _empty_trash,
        "fdupes jdupes": _thins_out(r"(?:^| )(?:-\w*d|--delete)"),
        "rdfind": _thins_out("-deleteduplicates true"),
        "tmpwatch tmpreaper": _thins_out(unless("-t|--test")),
    }
)
