"""sed: the files that it reads and edits, and the commands in its script that write a file or run a program."""

import re
from collections.abc import Iterator
from functools import partial

from herma.policy.rules import reading, text_tools, unseen, writing
from herma.policy.scene import Scene
from herma.shell.command import Command
from herma.shell.marks import DECODED, DOWNLOADED, derived_from, plain
from herma.shell.regexes import deferred

_LONG_OPTIONS = {"--expression": "e", "--file": "f", "--line-length": "l", "--in-place": "i"}
_SET = r"\[\^?\]?(?:\[:\w+:\]|[^\]\n]|(?!)){0,200}+\]"
_COMMAND = deferred(rf"""(?sx)
    (?: [\s;{{}}!,$~+\d\ud800-\ud8ffIM] | /(?:\\.|{_SET}|[^\\/]|(?!))*+/
      | \\(?P<a>.)(?:\\.|(?!(?P=a))[^\\]|(?!))*+(?P=a) |(?!))*+
    (?: (?:(?P<s>s)|y) (?P<d>.)
        (?:\\.|(?(s){_SET}|(?!))|(?!(?P=d))[^\\]|(?!))*+ (?P=d)
        (?P<new>(?:\\.|(?!(?P=d))[^\\]|(?!))*+) (?P=d)
        (?P<flags>[gpiImMe\d]*) (?:w(?P<out>[^\n]*))?
      | (?P<line>[wWrRe]) (?P<operand>[^\n]*)
      | [aic\#] (?:\\.|[^\n]|(?!))*+
      | [:btT] [^\n;]*
      | [^sy/\\] )
""")
# Finds the letters without which no command has an effect.
_MAY_HAVE_EFFECT = deferred(r"(?<![a-zA-Z])[gpiImMe]{0,6}[wWrRe]")


def judge(command: Command, scene: Scene) -> str | None:
    scripts, files, in_place = _read_arguments(command, scene)
    outputs: list[str] = []
    for script in scripts:
        if DOWNLOADED in script[:2] or script.endswith(DECODED):
            unseen.flag_unknown_code(scene, command, "`sed` is given code", script)
        if _MAY_HAVE_EFFECT.search(script):
            outputs += _follow(plain(script), command, scene)
    output = text_tools.read_all(scene, command, files) if files else None
    for path in files if in_place else ():
        writing.write(scene, command, path, edits=True, change=partial(_edited, scripts, command, scene))
    if in_place:
        return None
    return derived_from(output or "", command.stdin or "", *outputs) if outputs else output


def _edited(scripts: list[str], command: Command, scene: Scene, text: str) -> str | None:
    from herma.policy.rules.edits.expressions import Dialect
    from herma.policy.rules.edits.lines import edited

    switches = "".join(arg.partition("i")[0] for arg in command.args if re.match("-[a-zA-Z]", arg))
    names = {arg.partition("=")[0] for arg in command.args if arg.startswith("--")}
    if set(switches) - set("-Eres") or names - {"--in-place", "--expression", "--regexp-extended", "--"}:
        return None
    is_extended = "E" in switches or "r" in switches or "--regexp-extended" in names
    return edited("\n".join(scripts), Dialect(is_extended), scene.shell.charge_text, text)


def _read_arguments(command: Command, scene: Scene) -> tuple[list[str], list[str], bool]:
    """The scripts, the files, and whether those are edited."""
    scripts: list[str] = []
    operands: list[str] = []
    in_place = has_script = False
    args = command.argv[:0:-1]
    while args:
        arg = args.pop()
        if arg[:1] != "-" or arg == "-":
            operands.append(arg)
        elif arg == "--":
            operands += args[::-1]
            break
        elif arg != "-n":
            letter, value = _option(arg)
            if letter in ("i", "I"):
                in_place = True
                # BSD sed takes the suffix for the backup as a word of its own.
                may_be_suffix = len(args) > 2 and not (has_script or operands)
                if not value and args and (not args[-1] or (may_be_suffix and re.fullmatch(r"\.[\w.~-]+", args[-1]))):
                    args.pop()
            elif letter:
                value = value or (args.pop() if args else "")
                has_script |= letter != "l"
                if letter != "l":
                    scripts += [value] if letter == "e" else scripts_in(value, command, scene)
    return (scripts, operands, in_place) if has_script else (operands[:1], operands[1:], in_place)


def _option(arg: str) -> tuple[str, str]:
    """The letter of the option that takes a value, if there is one, and as much of that as is in the same word."""
    if arg.startswith("--"):
        name, _, value = arg.partition("=")
        return next((letter for full, letter in _LONG_OPTIONS.items() if full.startswith(name)), ""), value
    at = next((at for at, letter in enumerate(arg) if letter in "efliI"), len(arg))
    return arg[at : at + 1], arg[at + 1 :]


def scripts_in(path: str, command: Command, scene: Scene) -> list[str]:
    if path in ("-", "/dev/stdin"):
        return [command.stdin or ""]
    return [source.text for source in reading.sources(scene, command, path)]


def _follow(script: str, command: Command, scene: Scene) -> Iterator[str]:
    """Yields what the script brings in from other files and programs."""
    at, lines = 0, derived_from(command.stdin or "")
    while found := _COMMAND.match(script, at):
        at, verb, operand = found.end(), found["line"], (found["operand"] or found["out"] or "").strip()
        if verb == "e" or "e" in (found["flags"] or ""):
            replaced = re.sub(r"\\\d|(?<!\\)&", lines, found["new"] or "").replace("\\/", "/")
            is_whole_line = re.search(r"s(.)\^?\.\*\$?\1", found[0])
            as_it_stands = command.stdin or lines
            text = (operand or as_it_stands) if verb else replaced if is_whole_line else f"{replaced}{lines}"
            yield scene.run_shell(text, command)
        if verb in ("w", "W") or found["out"]:
            writing.write(scene, command, operand)
        elif verb in ("r", "R") and (secret := text_tools.read_all(scene, command, [operand])):
            yield secret
