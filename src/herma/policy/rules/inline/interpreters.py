"""Works out from an interpreter's arguments where its code comes from: an option, a file or standard input."""

import binascii
import re
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from herma.policy.rules import downloads, text_tools, unseen, writing
from herma.policy.rules.inline.code import judge_code, run_console, run_script
from herma.policy.scene import Scene
from herma.shell.command import Command
from herma.shell.marks import DECODED, UNKNOWN, derived_from, is_foreign
from herma.shell.options import Options
from herma.shell.shells import STANDARD_INPUT


class Interpreter(Struct, frozen=True):
    language: str
    code: str
    """The options whose value is code."""
    valued: str = ""
    runs_nothing: str = "--version --help"


_PYTHON = Interpreter("python", "-c", "-m -W -X -Q --check-hash-based-pycs", "--version --help -V -h")
_NODE = Interpreter(
    "javascript",
    "-e --eval -p --print",
    "-r --require --import --loader --input-type --env-file -C --conditions -P --project --tsconfig --config",
    "--version --help -v -h --check",
)
_RUBY = Interpreter("ruby", "-e", "-r -I -C -E", "--version --help -c")
_LUA = Interpreter("lua", "-e", "-l")
_R = Interpreter("r", "-e", "-f --file")
_TCL = Interpreter("tcl", "-c", "-f")
_INTERPRETERS = {
    **dict.fromkeys(("python", "pythonw", "py", "pypy", "ipython", "jython", "micropython"), _PYTHON),
    **dict.fromkeys(("node", "nodejs", "tsx", "ts-node", "zx", "deno", "bun"), _NODE),
    **dict.fromkeys(("ruby", "jruby", "irb"), _RUBY),
    **dict.fromkeys(("lua", "luajit"), _LUA),
    **dict.fromkeys(("rscript", "r"), _R),
    **dict.fromkeys(("tclsh", "wish", "expect"), _TCL),
    "perl": Interpreter("perl", "-e -E", "-I -M -m", "--version --help -v -V"),
    "php": Interpreter("php", "-r -B -R -E --run", "-d -c -f -S -t -z", "--version --help -v -l -i -m -S"),
    "julia": Interpreter("julia", "-e -E --eval --print", "-t -p -J -L"),
    "osascript": Interpreter("applescript", "-e", "-l -s"),
}
# These run the script or the statement that follows their own options.
_SCRIPT_RUNNERS = ("pdb", "cProfile", "profile", "trace", "code", "asyncio")


def judge(command: Command, scene: Scene) -> str | None:
    name = command.name.partition(".")[0].rstrip("0123456789-")
    interpreter = _INTERPRETERS[name]
    language, args = interpreter.language, command.args
    in_place = False
    if language in ("perl", "ruby"):
        args, in_place = _without_attached_values(args)
    elif language == "javascript":
        args = _as_for_node(args, name)
    elif language == "python":
        args = _ending_options(args)
    options = Options(args, f"{interpreter.code} {interpreter.valued}", leading=True)
    operands = options.operands
    if options.given and options.has_exactly(*interpreter.runs_nothing.split()):
        return None
    if language == "python" and (module := options.value("-m")):
        return _run_module(module, operands, command, scene)
    if language == "applescript" and options.value("-l") == "JavaScript":
        language = "javascript"
    if in_place or (language in ("perl", "ruby") and options.has_exactly("-n", "-p")):
        files = operands[0 if options.values("-e", "-E") else 1 :]
        for path in files if in_place else ():
            writing.write(scene, command, path, edits=True, change=partial(_edited, command, options, scene))
        command = _filtering(files, command, scene)
    if codes := options.values(*interpreter.code.split()):
        code = "\n".join([*(f"use {module};" for module in options.values("-M")), *codes])
        return _with_input(judge_code(language, code, ["-c", *operands], command, scene), command)
    operands = options.values("-f", "--file") + operands
    if operands and operands[0] not in STANDARD_INPUT:
        downloads.check_run(scene, command, operands[0])
        return _with_input(run_script(language, operands, command, scene), command)
    if command.stdin is None:
        return None
    reading_it = replace(command, frame=replace(command.frame, stdin=None))
    return judge_code(language, command.stdin, operands or ["-"], reading_it, scene)


def _with_input(output: str | None, command: Command) -> str | None:
    return derived_from(output, command.stdin or "", *command.argv) if output else None


def _ending_options(args: list[str]) -> list[str]:
    """For Python, whatever follows the code or the module is its arguments."""
    for at, arg in enumerate(args):
        if arg[:1] != "-" and args[at - 1 : at] not in (["-W"], ["-X"]):
            break
        if found := re.match("-[bBdEiIOPqRsSuvx]*[cm]", arg):
            end = at + 1 + (found.end() == len(arg))
            return [*args[:end], "--", *args[end:]]
    return args


def _without_attached_values(args: list[str]) -> tuple[list[str], bool]:
    """Perl's and Ruby's `-i.bak`, `-0777` and `-F:` take their value from the same word or not at all."""
    kept, in_place = list(args), False
    for at, arg in enumerate(args):
        if at and re.fullmatch(r"-[a-z\d]*[eE]|-[IMr]", kept[at - 1]):
            continue
        if arg[:1] != "-" or arg == "--":
            break
        if found := re.match(r"(-[aclnpstuwWTU\d]*)([iFxdD])", arg):
            in_place |= found[2] == "i"
            kept[at] = found[1] + "w"
    return kept, in_place


def _as_for_node(args: list[str], name: str) -> list[str]:
    if name in ("deno", "bun", "tsx") and args[:1] in (["eval"], ["run"], ["watch"]):
        rest = Options(args[1:], "--config --ext", leading=True).operands
        return ["-e", *rest] if args[0] == "eval" else rest
    is_doubled = args[:1] in (["-p"], ["--print"]) and args[1:2] in (["-e"], ["--eval"])
    return ["-e" if arg == "-pe" else arg for arg in args[is_doubled:]]


def _edited(command: Command, options: Options, scene: Scene, text: str) -> str | None:
    from herma.policy.rules.edits.expressions import Dialect
    from herma.policy.rules.edits.lines import edited

    letters = {name for name, _ in options.given}
    if command.name != "perl" or not {"-p", "-e"} <= letters <= {"-p", "-e", "-w"}:
        return None
    return edited("\n".join(options.values("-e")), Dialect(is_perl=True), scene.shell.charge_text, text)


def _filtering(files: list[str], command: Command, scene: Scene) -> Command:
    """The command with what it reads from these files as its input."""
    if not files:
        return command
    read = text_tools.read_all(scene, command, files) or UNKNOWN
    written = (scene.tree.written.get(scene.locate(path, command).path, ()) for path in files)
    stdin = derived_from(read, *(source.text for sources in written for source in sources))
    return replace(command, frame=replace(command.frame, stdin=stdin))


def _run_module(module: str, args: list[str], command: Command, scene: Scene) -> str | None:
    if module in _SCRIPT_RUNNERS:
        return scene.run_argv(["python", *Options(args, "-o -s -c", leading=True).operands], command)
    if module == "timeit":
        options = Options(args, "-s -n -r -u")
        return judge_code("python", "\n".join(options.values("-s") + options.operands), ["-"], command, scene)
    if module == "http.server":
        return None
    path = module.replace(".", "/")
    for each in (path + ".py", path + "/__main__.py"):
        run_script("python", [each, *args], command, scene)
    return scene.run_argv([module, *args], command) or None


def judge_origin(command: Command, scene: Scene) -> None:
    """For a language that is not read: only where its code comes from is judged."""
    script = next((arg for arg in Options(command.args).operands if arg != "run"), "-")
    if is_foreign(code := (command.stdin or "") if script in STANDARD_INPUT else script):
        unseen.flag_unknown_code(scene, command, f"`{command.name}` is given code", code)
    elif "." in script or "/" in script:
        downloads.check_run(scene, command, script)


def judge_console(command: Command, scene: Scene) -> None:
    run_console({"rails": "ruby", "artisan": "php"}.get(command.name, "python"), command.args, command, scene)


def judge_powershell(command: Command, scene: Scene) -> str | None:
    """Its options are whole words after one dash, in any case, cut short at will."""
    args = command.args
    for at, arg in enumerate(args):
        option, rest = arg.lower().lstrip("-"), args[at + 1 :]
        if arg[:1] != "-":
            if arg.lower().endswith(".ps1"):
                return run_script("powershell", args[at:], command, scene)
            if " " in arg:
                return judge_code("powershell", " ".join(args[at:]), ["-"], command, scene)
        elif option and "command".startswith(option) and rest != ["-"]:
            return judge_code("powershell", " ".join(rest), ["-"], command, scene)
        elif option and (option == "ec" or "encodedcommand".startswith(option)) and rest:
            try:
                known = binascii.a2b_base64(rest[0]).decode("utf-16-le")
            except ValueError:
                known = ""
            return judge_code("powershell", known + DECODED, ["-"], command, scene)
    return judge_code("powershell", command.stdin, ["-"], command, scene) if command.stdin else None
