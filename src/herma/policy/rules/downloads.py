"""Files that the command itself downloads or decodes, and then runs: programs, packages and what archives hold."""

from herma.policy.places import lineage
from herma.policy.rules import unseen
from herma.policy.scene import Scene, handlers, is_rehearsal
from herma.shell.command import Command
from herma.shell.marks import DECODED, DOWNLOADED, shown
from herma.shell.options import Options

# Package managers make these, beside whatever was unpacked.
_INSTALLED = frozenset(("venv", ".venv", "node_modules"))
# These are a step in building from source, which trusts the archive no more than the `make` after them does.
_BUILD_SCRIPTS = frozenset(("configure", "Configure", "config", "autogen.sh", "bootstrap"))
_PACKAGES = (".deb", ".rpm", ".apk")


def mark_in(text: str) -> str:
    return next((mark for mark in (DOWNLOADED, DECODED) if mark in text), "")


def origin_of(scene: Scene, command: Command, word: str) -> str:
    """The mark of a file that comes from outside, and otherwise nothing."""
    tree = scene.tree
    if not tree.has_foreign_files or (place := scene.locate(word, command)).machine:
        return ""
    if written := tree.written_at(place.path):
        return "".join(mark_in(source.text) for path in written for source in tree.written[path])[:1]
    if not tree.unpacked or tree.kind(place.path) is not None:
        return ""
    # What an archive holds is not known, so any file that is not there yet may come from it.
    for folder in lineage(tree.origin(place.path)):
        if folder in tree.unpacked or folder.rpartition("/")[2] in _INSTALLED:
            mark = tree.unpacked.get(folder, "")
            return "" if mark == DOWNLOADED and place.name in _BUILD_SCRIPTS else mark
    return ""


def note_unpacking(scene: Scene, command: Command, archive: str, folder: str) -> None:
    mark = mark_in(command.stdin or "") if archive == "-" else origin_of(scene, command, archive)
    if mark and not (place := scene.locate(folder, command)).machine:
        scene.tree.unpacked[place.path], scene.tree.has_foreign_files = mark, True


def check_run(scene: Scene, command: Command, word: str) -> None:
    if mark := origin_of(scene, command, word):
        how = "downloaded" if mark == DOWNLOADED else "decoded"
        unseen.flag_unknown_code(scene, command, f"it runs `{shown(word)}`, which has just been {how}", mark)


def check_program(scene: Scene, command: Command) -> None:
    """Judges where the program itself comes from."""
    word = command.argv[0]
    if "/" in word:
        return check_run(scene, command, word)
    paths = [f"{folder or '.'}/{word}" for folder in (command.variable("PATH") or "").split(":")]
    found = next((path for path in paths if scene.tree.kind(scene.locate(path, command).path)), None)
    for path in [found] if found else paths:
        check_run(scene, command, path)
    return None


def _java(command: Command, scene: Scene) -> None:
    options = Options(command.args, "-jar -cp -classpath --class-path -p --module-path", leading=True)
    named = [path for _, value in options.given if value for path in value.split(":")]
    sources = [word for word in options.operands[:1] if word.endswith(".java")]
    for path in [each for each in named if each.endswith((".jar", ".war", "*"))] + sources:
        check_run(scene, command, path)


def _runs_files(command: Command, scene: Scene) -> None:
    """`go run a.go`, `dotnet a.dll`, `wine a.exe`"""
    operands = Options(command.args).operands
    if command.name != "go" or operands[:1] == ["run"]:
        for word in operands:
            if word.endswith((".go", ".cs", ".dll", ".exe", ".msi", ".wasm")):
                check_run(scene, command, word)


def _installs_files(command: Command, scene: Scene) -> None:
    """A package's own scripts run as it is installed, and one given as a file has no signature to check."""
    options = Options(command.args)
    installs = options.has_exactly("-i", "-U", "--install") or {"install", "add"} & set(options.operands)
    for word in options.operands if installs and not is_rehearsal(command) else ():
        if word.endswith(_PACKAGES):
            check_run(scene, command, word)


HANDLERS = handlers(
    {
        "java": _java,
        "go dotnet mono wine wasmtime wasmer": _runs_files,
        "dpkg apt apt-get rpm dnf yum zypper apk": _installs_files,
    }
)
