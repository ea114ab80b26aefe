"""Programs that print or edit the files they are given."""

import re

from herma.policy.rules import downloads, reading, writing
from herma.policy.scene import Handler, Scene, handlers, is_rehearsal
from herma.shell.command import Command
from herma.shell.marks import DEEP, SECRET, UNKNOWN
from herma.shell.options import Options


def read_all(scene: Scene, command: Command, words: list[str], *, recursive: bool = False) -> str | None:
    """Judges reading each file. Returns what a filter prints of them, where that is secret."""
    secret = [word for word in words if word != "-" and reading.read(scene, command, word, recursive=recursive)]
    if not secret:
        return None
    # Settings stay assignments, so that `env $(grep -v '^#' .env) make` can be read.
    return reading.content(scene, command, secret[0]) if command.name in ("cat", "grep", "egrep") else UNKNOWN + SECRET


def _printer(valued: str = "", output: str = "") -> Handler:
    def judge(command: Command, scene: Scene) -> str | None:
        options = Options(command.args, f"{valued} {output}")
        for path in options.values(*output.split()):
            writing.write(scene, command, path)
        return read_all(scene, command, options.operands, recursive=command.name == "diff")

    return judge


def _in_then_out(valued: str) -> Handler:
    """Filters whose second operand is the file that they write."""

    def judge(command: Command, scene: Scene) -> str | None:
        # xxd's `-ps` is one switch, not `-p -s`.
        operands = Options([arg for arg in command.args if not arg.startswith("-p")], valued).operands
        if len(operands) == 2 and operands[1] != "-":
            writing.write(scene, command, operands.pop())
        return read_all(scene, command, operands)

    return judge


def _search(command: Command, scene: Scene) -> str | None:
    valued = "-e --regexp -f --file -m -A -B -C -d --include --exclude --exclude-dir --glob --type"
    options = Options(command.args, valued + (" -g -t -T -r -j -M" if command.name == "rg" else ""))
    paths = options.operands[0 if options.has_exactly("-e", "--regexp", "-f", "--file", "--files") else 1 :]
    if options.has_exactly("-l", "-L", "-c", "-q", "--files", "--files-with-matches", "--count", "--quiet"):
        paths = [path for path in paths if not scene.locate(path, command).path.startswith("/dev/")]
        # Like a recursive search, a sweep that prints only names shows nothing of what it reads.
        return read_all(scene, command, [path for path in paths if DEEP not in path]) and None
    # rg and its kind skip hidden folders unless told otherwise.
    hidden = options.has("-r", "-R", "--recursive") if "grep" in command.name else options.has("-u", "--hidden")
    recursive = hidden and not options.has_exactly("--include")
    return read_all(scene, command, (paths or ["."] * recursive) + options.values("-f", "--file"), recursive=recursive)


def _query(command: Command, scene: Scene) -> str | None:
    options = Options(command.args, "-f --from-file --indent -o -p")
    paths = options.operands[0 if options.has_exactly("-f", "--from-file") else 1 :]
    if command.name == "yq" and options.has("-i", "--inplace", "--in-place"):
        for path in paths[-1:]:
            writing.write(scene, command, path, edits=True)
    return read_all(scene, command, paths)


def _without_returns(text: str) -> str:
    return text.replace("\r\n", "\n")


def _editor(command: Command, scene: Scene) -> None:
    options = Options(command.args, "-c -u -S --cmd")
    for path in options.operands:
        if not path.startswith("+"):
            reading.read(scene, command, path)
            is_converted = command.name in ("dos2unix", "unix2dos")
            writing.write(scene, command, path, edits=True, change=_without_returns if is_converted else None)
    for script in [*options.values("-c", "--cmd"), *options.operands]:
        if script.lstrip("+:").startswith("!"):
            scene.run_shell(script.lstrip("+:")[1:], command)
        for _, text in re.findall(r"""\bsystem(?:list)?\((["'])(.{0,2000}?)\1""", script[:10_000]):
            scene.run_shell(text, command)


def _patch(command: Command, scene: Scene) -> None:
    from herma.policy.rules.edits import diffs

    options = Options(command.args, "-p --strip -i --input -o --output -d --directory -F -r -z -B")
    if not is_rehearsal(command):
        files = options.values("-i", "--input") or options.operands[1:2]
        target = options.value("-o", "--output") or "".join(options.operands[:1])
        diffs.apply(scene, command, options, files, target)


def _compile(command: Command, scene: Scene) -> None:
    options = Options(command.args, "-o -x -I -L")
    marks = [downloads.origin_of(scene, command, word) for word in options.operands if word != "-"]
    mark = downloads.mark_in("".join(marks) + (command.stdin or ""))
    for path in options.values("-o") or ["a.out"] * bool(mark):
        writing.write(scene, command, path, mark, append=True)


def _tee(command: Command, scene: Scene) -> None:
    options = Options(command.args)
    for path in options.operands:
        text = UNKNOWN if command.stdin is None else command.stdin
        writing.write(scene, command, path, text, append=options.has("-a", "--append"))


HANDLERS = handlers(
    {
        "cat tac rev more less most bat batcat strings od hexdump hd cmp comm diff sdiff colordiff zcat bzcat xzcat"
        " zless uuencode pbcopy column expand pr join": _printer(),
        "uniq": _in_then_out("-f -s -w --skip-fields --skip-chars --check-chars"),
        "xxd": _in_then_out("-c -g -l -o -s -n -cols -groupsize -len -offset -seek -name"),
        "head tail": _printer("-n -c --lines --bytes"),
        "nl": _printer("-b -n -s -w -v -i"),
        "cut paste": _printer("-d -f -c -b"),
        "fold fmt": _printer("-w"),
        "base64 base32 basenc": _printer("-w", "-o"),
        "sort shuf iconv": _printer("-k -t -T -S", "-o --output"),
        "grep egrep fgrep zgrep rg ag ack": _search,
        "jq yq gojq": _query,
        "vi vim nvim ex ed nano pico emacs micro sudoedit dos2unix unix2dos": _editor,
        "tee sponge": _tee,
        "patch": _patch,
        "cc gcc c++ g++ clang clang++ gfortran rustc nasm ld": _compile,
        "history": lambda *_: UNKNOWN + SECRET,
    }
)
