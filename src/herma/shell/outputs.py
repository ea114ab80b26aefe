"""What the usual text tools print, as far as a later command may act on it."""

import binascii
import posixpath
import re
from collections.abc import Callable

from herma.shell.command import Command, World
from herma.shell.escapes import unescape
from herma.shell.marks import (
    DECODED,
    DEEP,
    NAME,
    SECRET,
    SOME,
    STAR,
    UNKNOWN,
    derived_from,
    is_literal,
    is_pattern,
    is_unknown,
)
from herma.shell.options import Options

Output = Callable[[Command, World], str | None]
_LONGEST_FORMATTED = 1_000_000


def formatted(args: list[str]) -> str:
    """What `printf` prints."""
    if not args:
        return ""
    pieces = re.split(r"(%[-+ #0-9.*]*[a-zA-Z%(])", args[0])
    if len(args[0]) * len(args) > _LONGEST_FORMATTED or any("%" in piece for piece in pieces[::2]):
        return derived_from(*args)
    is_one_a_line = sum(piece != "%%" for piece in pieces[1::2]) == 1 and pieces[-1].endswith((" ", "\n", "\\n", "\\0"))
    if not is_one_a_line and any(map(is_pattern, args[1:])):
        # A pattern stands for any number of arguments, which would run together.
        return derived_from(*args)
    values, output = args[:0:-1], []
    while True:
        for at, piece in enumerate(pieces):
            if at % 2 == 0 or piece == "%%":
                output.append(unescape(piece) if at % 2 == 0 else "%")
                continue
            value = values.pop() if values else ""
            if piece in ("%s", "%b") or (piece == "%d" and value.isdigit() and value[0] != "0"):
                output.append(unescape(value, as_echo=True) if piece == "%b" else value)
            else:
                is_unpadded_number = piece[-1] in "diouxf" and "-" not in value and piece[1] not in "123456789*- "
                output.append(NAME if is_unpadded_number else derived_from(value))
        if not values or not any(piece != "%%" for piece in pieces[1::2]):
            return "".join(output)


def _echo(command: Command, world: World) -> str:
    args, posix = command.args, command.frame.posix and not command.launcher
    count = next((at for at, arg in enumerate(args) if not re.fullmatch("-[neE]+", arg)), len(args))
    count = int(args[:1] == ["-n"]) if posix else count
    letters = "".join(args[:count])
    text = " ".join(args[count:]) + ("" if "n" in letters else "\n")
    return unescape(text, as_echo=True) if posix or letters.rfind("e") > letters.rfind("E") else text


def content_of(paths: list[str], command: Command, world: World) -> str:
    """What a filter reads from its files, or else from its standard input."""
    stdin = UNKNOWN if command.stdin is None else command.stdin
    return "".join(stdin if path in ("-", "/dev/stdin") else world.read(path, command) for path in paths or ["-"])


def _cat(command: Command, world: World) -> str:
    options = Options(command.args)
    text = content_of(options.operands, command, world)
    return derived_from(text) if options.given else text


def _some_lines(command: Command, world: World) -> str | None:
    """Filters that print some of the lines they are given, unchanged."""
    options = Options(command.args, "-n -c -k -t -e -f -m -A -B -C")
    is_search = command.name.endswith("grep")
    searched = options.values("-e") or options.operands[: int(is_search)]
    if len(options.operands) > int(is_search and not options.has("-e")) or command.stdin is None:
        return None
    if options.has("-c", "-o", "--bytes", "--only-matching", "--count") or (is_search and options.has("-n", "-b")):
        return None
    lines = command.stdin.splitlines(keepends=True)
    if is_search and not options.has("-v", "-i", "-f") and (names := _plain_alternatives(searched)):
        everything = f"/{DEEP}/{STAR}\n"
        lines = [
            narrowed
            for line in lines
            for narrowed in ([f"{line[:-2]}{name}\n" for name in names] if line.endswith(everything) else [line])
            if line != ".\n"
        ]
    if command.name in ("sort", "tac", "shuf", "uniq"):
        return "".join(lines)
    return "".join(f"{line.rstrip()}{SOME}\n" if is_pattern(line) else line for line in lines)


def _plain_alternatives(expressions: list[str]) -> list[str]:
    """Name patterns for a search such as `(__pycache__|\\.pyc$)`; none if it is any harder than that."""
    found = [each for expression in expressions for each in re.split(r"\\?\|", expression.strip("()"))]
    if not all(re.fullmatch(r"/?(?:\\\.|[\w-])+\$?", each) for each in found):
        return []
    names = [each.replace("\\", "").strip("/$") for each in found]
    return [name if name.startswith("__") else STAR + name for name in names]


def _decoded(command: Command, world: World) -> str | None:
    options = Options(command.args, "-w -in -out -i -o")
    if not (options.has("-d", "-D", "-r", "--decode") or command.name in _ALWAYS_DECODE):
        return None
    text = content_of([] if command.name in ("openssl", "gpg") else options.operands, command, world)
    if options.operands and all(re.search(r"\.(?:tar\.(?:[gx]z|bz2|zst)|tgz)$", path) for path in options.operands):
        # `zcat a.tgz | tar x` hides no more than `tar xzf a.tgz`.
        return derived_from(text)
    known = ""
    if is_literal(text) and (command.name == "xxd" or "base64" in command.argv):
        try:
            data = bytes.fromhex(text) if command.name == "xxd" else binascii.a2b_base64(text + "==")
            known = data.decode(errors="replace").replace("\0", "") + "\n"
        except ValueError:
            pass
    return known + DECODED + (SECRET if SECRET in text else "")


def temporary_path(command: Command) -> str:
    """What `mktemp` makes."""
    options = Options(command.args, "-p --suffix")
    template = options.operands[0] if options.operands else "tmp.XXX"
    folder = options.value("-p", "--tmpdir")
    if folder is None and (not options.operands or options.has("-t", "--tmpdir")):
        folder = command.variable("TMPDIR") or "/tmp"
    name = re.sub("XXX+", NAME, template) if "XXX" in template else f"{template}.{NAME}"
    return posixpath.join(folder or "", name + (options.value("--suffix") or ""))


def _path_part(command: Command, world: World) -> str | None:
    operands = Options(command.args).operands
    if not operands or (is_unknown(operands[0]) and command.name == "basename") or DEEP in operands[0]:
        return None
    folder, name = posixpath.split(operands[0].rstrip("/") or "/")
    if command.name == "dirname":
        return UNKNOWN if is_unknown(name) else (folder or ".") + "\n"
    return (name.removesuffix(operands[1]) if len(operands) == 2 else name) + "\n"


def _real_path(command: Command, world: World) -> str | None:
    options = Options(command.args)
    resolves = command.name == "realpath" or options.has("-f", "-e", "-m")
    if not resolves or options.has("--relative-to", "--relative-base", "-s"):
        return None
    found = [world.paths(path, command) or [command.absolute(path)] for path in options.operands]
    return "".join(f"{path}\n" for paths in found for path in paths)


def _listing(command: Command, world: World) -> str | None:
    options = Options(command.args)
    if any(name not in ("-1", "-t", "-r", "-d", "-S", "-v", "-A") for name, _ in options.given):
        return None
    if all(options.has("-d") or is_pattern(path) for path in options.operands) and options.operands:
        return "".join(f"{path}\n" for path in options.operands)
    if options.operands in (["/"], [command.variable("HOME")]):
        # Whatever these names are joined to, it is most likely the same folder.
        return f"{STAR}\n{UNKNOWN}\n"
    return None if options.operands else STAR + "\n"


def _location(command: Command, world: World) -> str | None:
    names = Options(command.args).operands
    return f"/usr/bin/{names[0]}\n" if len(names) == 1 and "/" not in names[0] else None


def _name(command: Command, world: World) -> str | None:
    return None if any("/" in arg or ".." in arg for arg in command.args) else NAME + "\n"


def _environment(command: Command, world: World) -> str | None:
    return None if command.name == "printenv" and Options(command.args).operands else SECRET


_ALWAYS_DECODE = ("uudecode", "rev", "gunzip", "zcat", "bzcat", "xzcat", "zstdcat", "bunzip2", "unxz")

OUTPUTS: dict[str, Output] = {
    "echo": _echo,
    "printf": lambda command, _: formatted(command.args),
    "cat": _cat,
    "tee": lambda command, _: command.stdin,
    "pwd": lambda command, world: "".join(world.paths(".", command)) if "-P" in command.args else command.cwd + "\n",
    "mktemp": lambda command, _: temporary_path(command) + "\n",
    "ls": _listing,
    **dict.fromkeys(("head", "tail", "sort", "uniq", "tac", "shuf", "grep", "egrep", "fgrep"), _some_lines),
    **dict.fromkeys(("base64", "base32", "basenc", "xxd", "openssl", "gpg", "gzip", "xz", "bzip2", "zstd"), _decoded),
    **dict.fromkeys(_ALWAYS_DECODE, _decoded),
    **dict.fromkeys(("dirname", "basename"), _path_part),
    **dict.fromkeys(("realpath", "readlink"), _real_path),
    **dict.fromkeys(("which", "command", "type"), _location),
    **dict.fromkeys(("date", "seq", "nproc", "whoami", "id", "uname", "arch", "hostname", "uuidgen"), _name),
    **dict.fromkeys(("env", "printenv"), _environment),
    **dict.fromkeys(("sleep", "mkdir", "touch", "wait", "true", "false"), lambda command, _: ""),
}
