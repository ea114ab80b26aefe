"""Programs that copy, move, link, pack and unpack files."""

import re

from msgspec.structs import replace

from herma.model import Reach, Rule, Verdict
from herma.policy.facts import Kind
from herma.policy.places import is_rebuildable_folder
from herma.policy.rules import deleting, downloads, floor, network, permissions, reading, writing
from herma.policy.scene import Place, Scene, handlers
from herma.policy.tree import fixed_part
from herma.shell.command import ELSEWHERE, Command, Machine
from herma.shell.marks import DEEP, DOWNLOADED, SECRET, STAR, UNKNOWN, derived_from, is_literal, is_pattern, shown
from herma.shell.options import Options
from herma.shell.outputs import temporary_path

MIRRORS = Rule(
    "files.mirror",
    Verdict.ASK,
    Reach.WORKSPACE,
    "It deletes whatever is at the destination and not in the source.",
    "Run it with --dry-run first, or leave out --delete.",
    fires=("rsync -a --delete build/ notes/", "rsync -az --delete build/ web1:/var/www/"),
    quiet=("rsync -an --delete build/ notes/", "rsync -a src/ /tmp/copy/", "rsync -a --delete src/ /tmp/copy/"),
)
RULES = (MIRRORS,)


def _pairs(scene: Scene, command: Command, options: Options) -> list[tuple[str, str]]:
    """Each source with the path that it gets."""
    folder = options.value("-t", "--target-directory")
    sources = options.operands if folder else options.operands[:-1]
    target = folder or "".join(options.operands[-1:])
    if command.name == "ln" and len(options.operands) == 1:
        sources, target = options.operands, folder or "."
    follows = not (command.name == "ln" and options.has("-n", "-h", "--no-dereference"))
    is_folder = not options.has("-T", "--no-target-directory") and (
        bool(folder)
        or len(sources) > 1
        or target.endswith("/")
        or scene.tree.kind(scene.locate(target, command, follow=follows).path) is Kind.FOLDER
    )
    return [
        (source, f"{target}/{source.rstrip('/').rpartition('/')[2]}" if is_folder else target) for source in sources
    ]


def _arrive(scene: Scene, command: Command, source: str, target: str, *, keeps_existing: bool = False) -> None:
    """Writes `target`, and remembers that it now holds what `source` did."""
    origin, place = scene.locate(source, command), scene.locate(target, command)
    tree = scene.tree
    if origin.path not in tree.written and (mark := downloads.origin_of(scene, command, source)):
        tree.unpacked[fixed_part(place.path)] = mark
    if is_pattern(origin.path) and place.name == origin.name and not origin.machine and origin.is_known:
        # The wildcard stands for the source's names, not for everything at the destination.
        found = {path.rpartition("/")[2]: path for path in tree.expand(origin.path)} if DEEP not in origin.path else {}
        for name in found if found and not scene.in_workspace(place.path) else ["(files)"]:
            written = f"{target.rpartition('/')[0]}/{name}"
            writing.write(scene, command, written, append=keeps_existing, change=writing.unchanged)
        tree.copied |= {f"{place.path.rpartition('/')[0]}/{name}": path for name, path in found.items()}
        return
    writing.write(scene, command, target, append=keeps_existing, change=writing.unchanged)
    if origin.machine or place.machine or (command.frame.lenient and not place.is_known):
        return
    if tree.kind(origin.path) is Kind.FOLDER and tree.kind(place.path) is Kind.FOLDER and origin.path != place.path:
        for name, _ in tree.entries(origin.path):
            writing.write(scene, command, f"{place.path}/{name}", append=keeps_existing)
    if source in ("/dev/stdin", "/dev/fd/0"):
        tree.write(place.path, command.stdin or UNKNOWN, append=False, certain=False)
    elif origin.path in tree.written or place.path in tree.written:
        tree.copy(origin.path, place.path, certain=not (command.frame.conditional or keeps_existing))
    elif origin.is_known:
        tree.copied[place.path] = tree.origin(origin.path)


def _copy(command: Command, scene: Scene) -> None:
    is_install = command.name == "install"
    options = Options(command.args, "-t --target-directory -S --suffix" + " -m --mode -o -g" * is_install)
    if is_install and (mode := options.value("-m", "--mode")):
        permissions.check_mode(scene, command, mode, options.operands[-1:])
    if is_install and options.has("-d", "--directory"):
        return _make_folders(command, scene, options.operands)
    keeps = options.has_exactly("-n", "--no-clobber", "-b", "--backup")
    for source, target in _pairs(scene, command, options):
        reading.read(scene, command, source, recursive=True)
        origin, place = scene.locate(source, command, follow=False), scene.locate(target, command)
        is_repository = scene.tree.kind(origin.path) is scene.tree.kind(f"{origin.path}/.git") is Kind.FOLDER
        if is_repository and options.has("-r", "-R", "-a") and not place.machine and not scene.tree.kind(place.path):
            scene.tree.clones.add(place.path)
        _arrive(scene, command, source, target, keeps_existing=keeps)
    return None


def _leave(scene: Scene, command: Command, origin: Place) -> None:
    """Judges that a path is no longer where it was."""
    if rule := floor.objection(scene, origin) or writing.objection(scene, origin):
        scene.flag_place(rule, command, origin, "moves")


def move(scene: Scene, command: Command, source: str, target: str, *, keeps_existing: bool = False) -> None:
    origin, place = scene.locate(source, command, follow=False), scene.locate(target, command, follow=False)
    _leave(scene, command, origin)
    if place.path == "/dev/null" or place.path.startswith("/dev/null/"):
        deleting.delete(scene, command, source, recursive=True)
        scene.flag_place(writing.SYSTEM_FILE, command, place, "replaces")
    reading.read(scene, command, source, recursive=True, shows=False)
    _arrive(scene, command, source, target, keeps_existing=keeps_existing)
    if origin.is_known and not origin.machine:
        writing.note_change(scene, command, origin)
        scene.effects.removed.add(origin.path)
        scene.tree.unsure.add(origin.path)
        scene.tree.moved[place.path] = scene.tree.moved.pop(origin.path, origin.path)
        if link := scene.tree.links.get(origin.path) or (
            is_literal(origin.path) and scene.facts.link_target(origin.path)
        ):
            scene.tree.links[place.path] = link


def _move(command: Command, scene: Scene) -> None:
    options = Options(command.args, "-t --target-directory -S --suffix")
    for source, target in _pairs(scene, command, options):
        move(scene, command, source, target, keeps_existing=options.has_exactly("-n", "--no-clobber", "-b", "--backup"))


def _link(command: Command, scene: Scene) -> None:
    options = Options(command.args, "-t --target-directory -S --suffix")
    for source, target in _pairs(scene, command, options):
        place = scene.locate(target, command, follow=False)
        if scene.tree.kind(place.path) is not Kind.LINK:
            writing.write(scene, command, target, append=not options.has("-f", "--force"))
        elif rule := writing.objection(scene, place):
            scene.flag_place(rule, command, place, "replaces")
        else:
            writing.note_change(scene, command, place)
        if not options.has("-s", "--symbolic"):
            # A hard link is a second name that no later check could trace.
            reading.read(scene, command, source)
            writing.write(scene, command, source, append=True)
        if not place.machine:
            is_as_given = options.has("-s", "--symbolic") and not options.has("-r", "--relative")
            scene.tree.links[place.path] = source if is_as_given else command.absolute(source)


def _make_folders(command: Command, scene: Scene, words: list[str] | None = None) -> None:
    options = Options(command.args, "-m --mode")
    if words is None and (mode := options.value("-m", "--mode")):
        permissions.check_mode(scene, command, mode, options.operands)
    for word in words or options.operands:
        place = scene.locate(word, command)
        if place.machine or scene.tree.kind(place.path) is not Kind.FOLDER:
            rule = writing.objection(scene, place)
            # An empty folder runs nothing.
            if rule and rule is not writing.PERSISTS and rule is not writing.OVERWRITES:
                scene.flag_place(rule, command, place, "makes")
            writing.note_change(scene, command, place)
        if not place.machine:
            scene.tree.make_folder(place.path, with_parents=words is not None or options.has("-p", "--parents"))


def _make_temporary(command: Command, scene: Scene) -> None:
    options, place = Options(command.args), scene.locate(temporary_path(command), command)
    if options.has("-d", "--directory") and not (options.has("-u", "--dry-run") or place.machine or place.is_vague):
        scene.tree.make_folder(place.path, with_parents=False)


def _touch(command: Command, scene: Scene) -> None:
    for word in Options(command.args, "-d -r -t --date --reference" + " -m" * (command.name == "mkfifo")).operands:
        # A sweep only finds files that are there, and leaves what they hold alone.
        writing.write(scene, command, word.replace(DEEP, STAR), UNKNOWN * (command.name == "mkfifo"), append=True)


def _truncate(command: Command, scene: Scene) -> None:
    options = Options(command.args, "-s --size -r --reference -l --length -o")
    grows = command.name == "fallocate" or (options.value("-s", "--size") or "").startswith(("+", ">"))
    for word in options.operands:
        writing.write(scene, command, word, "", append=grows and not options.has("-p", "-z"))
        if is_pattern(word) and not grows:
            deleting.delete(scene, command, word, recursive=False)


def _shred(command: Command, scene: Scene) -> None:
    options = Options(command.args, "-n --iterations -s --size --random-source")
    for word in options.operands:
        place = scene.locate(word, command)
        writing.write(scene, command, word, append=True)
        deleting.delete(scene, command, word, recursive=command.name != "shred")
        if not (scene.in_temp(place) or (is_literal(place.path) and scene.facts.is_session_made(place.path))):
            scene.flag_place(deleting.SHRED, command, place, "shreds")


def _dd(command: Command, scene: Scene) -> str | None:
    operands = {name: value for name, _, value in (arg.partition("=") for arg in command.args)}
    is_secret = "if" in operands and reading.read(scene, command, operands["if"])
    text = SECRET if is_secret else command.stdin if list(operands) in ([], ["of"]) else None
    if "of" not in operands:
        return text
    append = "append" in operands.get("oflag", "")
    writing.write(scene, command, operands["of"], text or derived_from(command.stdin or ""), append=append)
    return ""


def _tar(command: Command, scene: Scene) -> str | None:
    args = command.args
    if args and not args[0].startswith("-"):
        # In the old style, the values follow all the letters.
        values = iter(args[1:])
        args = [f"-{letter}{next(values, '') if letter in 'fCTXI' else ''}" for letter in args[0]] + list(values)
    options = Options(args, "-f --file -C --directory -T -X -I --exclude --to-command --use-compress-program")
    archive, folder = options.value("-f", "--file") or "-", options.value("-C", "--directory") or "."
    for text in options.values("--to-command", "--use-compress-program", "-I", "--checkpoint-action"):
        scene.run_shell(text.removeprefix("exec="), command)
    if options.has("-x", "--extract", "--get"):
        if options.has("-O", "--to-stdout"):
            return derived_from(command.stdin or "", reading.content(scene, command, archive))
        _unpack(scene, command, archive, folder)
    elif options.has("-c", "-r", "-u", "--create", "--append", "--update"):
        members = [word if word.startswith("/") else f"{folder}/{word}" for word in options.operands]
        return _pack(scene, command, archive, members, removes=options.has("--remove-files"))
    return None


def _unpack(scene: Scene, command: Command, archive: str, folder: str) -> None:
    downloads.note_unpacking(scene, command, archive, folder)
    is_root = scene.locate(folder, command).path == "/"
    writing.write(scene, command, "/etc" if is_root else f"{folder}/(unpacked)", append=True)


def _pack(scene: Scene, command: Command, archive: str, members: list[str], removes: bool) -> str:
    secret = [word for word in members if reading.read(scene, command, word, recursive=True)]
    for word in members if removes else ():
        deleting.delete(scene, command, word, recursive=True)
    text = UNKNOWN + SECRET * bool(secret)
    if archive != "-":
        writing.write(scene, command, archive, text, append=command.name != "tar")
    return text


def _zip(command: Command, scene: Scene) -> str | None:
    args = command.args[: command.args.index("-x")] if "-x" in command.args else command.args
    options = Options(args[1:] if command.name.startswith("7z") else args, "-P -b -n -t")
    if command.name.startswith("7z") and args[:1] != ["a"]:
        folders = [arg[2:] for arg in args if arg.startswith("-o")] or ["."]
        for archive in options.operands[:1] if args[:1] in (["x"], ["e"]) else ():
            _unpack(scene, command, archive, folders[-1])
        return None
    removes = "-sdel" in args if command.name.startswith("7z") else options.has("-m", "--move")
    return _pack(scene, command, options.operands[0], options.operands[1:], removes) if options.operands else None


def _unzip(command: Command, scene: Scene) -> None:
    options = Options(command.args, "-d -P -x")
    if options.operands and not options.has("-l", "-t", "-p", "-v", "-Z", "-c"):
        _unpack(scene, command, options.operands[0], options.value("-d") or ".")


def _compress(command: Command, scene: Scene) -> None:
    """These replace each file with a compressed one."""
    options = Options(command.args, "-S -T -o")
    for word in options.operands:
        if mark := downloads.origin_of(scene, command, word):
            writing.write(scene, command, options.value("-o") or word.rpartition(".")[0], mark)
    if options.has("-c", "-k", "-l", "-t", "--stdout", "--keep", "--list", "--test"):
        return
    if "zstd" in command.name and not options.has("--rm"):
        return
    for word in options.operands:
        place = scene.locate(word, command, follow=False)
        if options.has("-r", "--recursive") and floor.is_floor(scene, place):
            scene.flag_place(floor.WIPE, command, place, "replaces everything in")
        writing.write(scene, command, word, append=True)
        if options.value("-o"):
            deleting.delete(scene, command, word, recursive=False)


def _cpio(command: Command, scene: Scene) -> None:
    options = Options(command.args, "-D --directory -F --file -I -O -H -R")
    if options.has("-i", "--extract") and not options.has("-t", "--list", "--to-stdout"):
        _unpack(scene, command, options.value("-F", "--file", "-I") or "-", options.value("-D", "--directory") or ".")


def _rename(command: Command, scene: Scene) -> None:
    """The new names are not worked out. Perl's `rename` takes one expression, and util-linux's two words."""
    options = Options(command.args)
    if options.has_exactly("-n", "--no-act", "--nono", "--dry-run", "--just-print"):
        return
    is_expression = re.match(r"(?:s|y|tr)\W|\$_", "".join(options.operands[:1]))
    for word in options.operands[1 if is_expression else 2 :]:
        _leave(scene, command, scene.locate(word, command, follow=False))


def _elsewhere(word: str, command: Command) -> tuple[str, str, Command]:
    """Splits `host:path`. The host is empty, and the command unchanged, for a local path."""
    host, colon, path = word.partition(":")
    if not colon or "/" in host or not host:
        return "", word, command
    frame = replace(command.frame, machine=Machine(shown(host)))
    home = ELSEWHERE["HOME"]
    return host, path.replace("~", home, path.startswith("~")) or ".", replace(command, frame=frame, cwd=home)


def _transfer(command: Command, scene: Scene) -> None:
    is_rsync = command.name == "rsync"
    rsync_options = "-e --rsh --exclude --include -f --filter --exclude-from --files-from --rsync-path --chmod --chown"
    options = Options(command.args, rsync_options if is_rsync else "-c -D -F -i -J -l -o -P -S -X")
    if len(options.operands) < 2 or (is_rsync and options.has_exactly("-n", "--dry-run", "--list-only")):
        return
    host, target, there = _elsewhere(options.operands[-1], command)
    for source_host, source, here in (_elsewhere(word, command) for word in options.operands[:-1]):
        is_secret = reading.read(scene, here, source, recursive=True)
        for each in filter(None, (host, source_host)):
            network.contact(scene, command, each + ":", SECRET * (is_secret and each is host))
        name = "." if is_rsync and source.endswith("/") else source.rstrip("/").rpartition("/")[2]
        is_folder = target.endswith(("/", ".")) or scene.tree.kind(scene.locate(target, there).path) is Kind.FOLDER
        arrival = f"{target}/{name}" if is_folder else target
        if host or source_host:
            writing.write(scene, there, arrival.replace(STAR, "(files)"), DOWNLOADED if source_host else None)
        else:
            _arrive(scene, command, source, arrival)
        if options.has_exactly("--remove-source-files"):
            deleting.delete(scene, here, source, recursive=True)
        if is_rsync and any(option.startswith("--del") and option != "--delay-updates" for option, _ in options.given):
            place = scene.locate(f"{target}/{name}", there)
            deleting.delete(scene, there, f"{target}/{name}/", recursive=True)
            if not (scene.in_temp(place) or is_rebuildable_folder(place.name)):
                scene.flag_place(MIRRORS, there, place, "mirrors onto")


HANDLERS = handlers(
    {
        "cp gcp install ditto": _copy,
        "mv gmv": _move,
        "ln": _link,
        "mkdir": _make_folders,
        "mktemp": _make_temporary,
        "touch mkfifo": _touch,
        "truncate fallocate": _truncate,
        "shred gshred srm wipe": _shred,
        "dd dcfldd dc3dd": _dd,
        "tar gtar bsdtar": _tar,
        "zip 7z 7za 7zz": _zip,
        "unzip": _unzip,
        "gzip bzip2 xz lzma zstd gunzip bunzip2 unxz unzstd": _compress,
        "cpio": _cpio,
        "rename prename file-rename": _rename,
        "rsync scp": _transfer,
    }
)
