"""A git command line, and the repository that it acts on."""

from msgspec import Struct
from msgspec.structs import replace

from herma.policy.facts import Kind
from herma.policy.scene import Scene
from herma.shell.command import Command
from herma.shell.limits import MAX_TEXT
from herma.shell.marks import is_literal
from herma.shell.options import Options

READING_VERBS = frozenset(
    """
    blame cat-file describe diff grep log ls-files ls-tree merge-base rev-list rev-parse shortlog show show-ref status
    """.split()
)


class Call(Struct):
    verb: str
    args: list[str]
    settings: dict[str, str]
    command: Command
    """With the working directory that `-C` gives."""
    is_redirected: bool
    """It acts on some other repository than the one around its working directory."""
    work_tree: str


def split_call(command: Command) -> Call:
    options = Options(command.args, "-C -c --git-dir --work-tree --namespace --config-env", leading=True)
    for folder in filter(None, options.values("-C")):
        command = replace(command, cwd=command.absolute(folder))
    settings = {name.lower(): value for name, _, value in (each.partition("=") for each in options.values("-c"))}
    verb, *args = options.operands or [""]
    if command.name != "git":
        verb, args = command.name.removeprefix("git-"), command.args
    is_redirected = options.has("--git-dir", "--work-tree") or any(map(command.variable, ("GIT_DIR", "GIT_WORK_TREE")))
    work_tree = options.value("--work-tree") or command.variable("GIT_WORK_TREE") or "."
    return Call(verb, args, settings, command, is_redirected, work_tree)


def is_branch(call: Call, scene: Scene, name: str) -> bool:
    folder, name = f"{root(call, scene)}/.git", name.removeprefix("refs/heads/")
    packed = scene.facts.text(f"{folder}/packed-refs", MAX_TEXT) or ""
    return scene.facts.kind(f"{folder}/refs/heads/{name}") is Kind.FILE or f" refs/heads/{name}\n" in packed


def is_free_name(call: Call, scene: Scene, name: str) -> bool:
    """Whether there is surely no such branch."""
    is_usual = scene.facts.kind(f"{root(call, scene)}/.git/refs/heads") is Kind.FOLDER and not call.is_redirected
    return is_usual and is_literal(name) and not is_branch(call, scene, name)


def note_success(call: Call, scene: Scene, fact: str, holds: bool = True) -> None:
    """Records what is so in the repository once this command has succeeded."""
    # A launcher may succeed without it, and a new repository is not the one on disk.
    if call.command.launcher or call.is_redirected or scene.tree.is_in_clone(scene.locate(".", call.command).path):
        return
    if folder := root(call, scene):
        scene.shell.on_success[f"git {fact} in {folder}"] = "" if holds else None


def is_so(call: Call, scene: Scene, fact: str) -> bool:
    """Whether every way of getting to this command passes one that made it so."""
    state = call.command.state
    return len(state) > 1 and not call.is_redirected and state.get(f"git {fact} in {root(call, scene)}") == ""


def root(call: Call, scene: Scene) -> str:
    """The top of the working tree; empty when it is not known."""
    place = scene.locate(".", call.command)
    folder = place.path if is_literal(place.path) and not place.machine else ""
    while folder and scene.facts.kind(f"{folder}/.git") is None:
        folder = folder.rpartition("/")[0]
    return folder
