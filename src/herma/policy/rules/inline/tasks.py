"""The shell text behind a task runner's names: a package.json script, or the recipe of a make target."""

import re
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from herma.policy.rules import reading, unseen
from herma.policy.scene import Scene
from herma.shell.command import Command, Source
from herma.shell.marks import UNKNOWN, is_foreign, is_literal
from herma.shell.options import Options
from herma.shell.shells import entering

_FOLDER_OPTIONS = ("--prefix", "-C", "--dir", "--cwd")
_NPM_SHORTHANDS = {"test": "test", "t": "test", "start": "start", "stop": "stop", "restart": "restart"}
_OWN_VERBS = ("install", "i", "add", "remove", "publish", "exec", "dlx", "x", "link", "update", "upgrade", "version")
_LARGEST_MAKEFILE = 100_000
_DEEPEST_VARIABLE = 6


class _Package(msgspec.Struct):
    scripts: dict[str, object] = {}


def _run(text: str, name: str, source: Source, command: Command, scene: Scene) -> None:
    if frame := entering(f"{command.cwd}:{name}", command, scene.shell):
        scene.run_shell(text, replace(command, frame=replace(frame, script=name, lenient=source.on_disk)))


def judge_bun(command: Command, scene: Scene) -> str | None:
    from herma.policy.rules.inline import interpreters

    judge_package_script(command, scene)
    return interpreters.judge(command, scene)


def judge_package_script(command: Command, scene: Scene) -> None:
    options = Options(command.args, " ".join(_FOLDER_OPTIONS) + " -w --workspace --filter -F")
    verb, *rest = options.operands or [""]
    if verb in ("run", "run-script", "rum", "urn"):
        verb, *rest = rest or [""]
    elif command.name == "npm" or verb in _OWN_VERBS:
        verb = _NPM_SHORTHANDS.get(verb, "")
    if not verb or options.has_exactly("--help", "-h", "--workspace", "--filter", "-F"):
        return
    if folder := options.value(*_FOLDER_OPTIONS):
        command = replace(command, cwd=command.absolute(folder))
    arguments = str(replace(command, argv=rest)) if all(map(is_literal, rest)) else UNKNOWN
    for source in reading.sources(scene, command, "package.json"):
        try:
            scripts = msgspec.json.decode(source.text.removeprefix("\ufeff"), type=_Package).scripts
        except (msgspec.DecodeError, UnicodeError):
            continue
        for name in (f"pre{verb}", verb, f"post{verb}"):
            if isinstance(text := scripts.get(name), str):
                _run(f"{text} {arguments}" if name == verb else text, f"package.json: {name}", source, command, scene)


def judge_make(command: Command, scene: Scene) -> None:
    options = Options(command.args, "-C --directory -f --file --makefile -I -o -W")
    if "." in command.name or options.has_exactly("-n", "--dry-run", "--just-print", "-q", "-t", "--version", "--help"):
        return
    for folder in options.values("-C", "--directory"):
        command = replace(command, cwd=command.absolute(folder))
    settings = dict(word.split("=", 1) for word in options.operands if "=" in word)
    goals = [word for word in options.operands if "=" not in word and not word.isdigit()]
    for path in options.values("-f", "--file", "--makefile") or ["GNUmakefile", "makefile", "Makefile"]:
        is_input = path in ("-", "/dev/stdin")
        sources = [Source(command.stdin or "", on_disk=False)] if is_input else reading.sources(scene, command, path)
        for source in sources:
            if is_foreign(source.text):
                unseen.flag_unknown_code(scene, command, "`make` is given code", source.text)
            elif len(source.text) <= _LARGEST_MAKEFILE:
                # Much of make's language is not followed, so only what is definite counts.
                for target, line in _Makefile(source.text, settings, command, scene).recipes(goals):
                    _run(line, f"{path}: {target}", Source(line, on_disk=True), command, scene)
        if sources:
            break


class _Makefile:
    """Its plain rules and variables. Whatever stands under a condition is left unknown."""

    def __init__(self, text: str, settings: dict[str, str], command: Command, scene: Scene) -> None:
        self._scene = scene
        self._variables = {
            "MAKE": "make",
            "RM": "rm -f",
            "CURDIR": command.cwd,
            "HOME": command.variable("HOME") or UNKNOWN,
        }
        self._rules: dict[str, tuple[list[str], list[str]]] = {}
        targets: list[str] = []
        conditions = 0
        for line in text.removeprefix("\ufeff").replace("\r", "").replace("\\\n", " ").split("\n"):
            word = line.split(maxsplit=1)[0] if line.strip() else "#"
            if line.startswith("\t"):
                for target in () if conditions else targets:
                    scene.shell.charge_text(0)
                    self._rules[target][1].append(line.lstrip("\t @+-"))
            elif word in ("ifeq", "ifneq", "ifdef", "ifndef", "define", "endif", "endef"):
                conditions += -1 if word.startswith("end") else 1
            elif found := re.match(r"(?:export +)?(\w+) *([:?+!]*)= *([^#]*)", line):
                is_plain = not conditions and found[2] in ("", ":", "::", "?")
                self._variables[found[1]] = found[3].strip() if is_plain else UNKNOWN
            elif found := re.match(r"([^#:=]+)::?([^#;=]*)(?:;(.*)|#.*)?$", line):
                targets = [] if conditions else found[1].split()
                for target in targets:
                    scene.shell.charge_text(len(line))
                    needs, recipe = self._rules.setdefault(target, ([], []))
                    needs += found[2].split()
                    recipe += filter(None, [found[3]])
        self._variables |= settings

    def recipes(self, goals: list[str]) -> Iterator[tuple[str, str]]:
        pending = goals or [target for target in self._rules if not target.startswith(".")][:1]
        for target in pending:
            needs, recipe = self._rules.pop(target, ([], []))
            pending += needs
            yield from ((target, self._expand(line, 0)) for line in recipe)

    def _expand(self, text: str, depth: int) -> str:
        self._scene.shell.charge_text(len(text))

        def value(found: re.Match[str]) -> str:
            known = self._variables.get(found[0][2:-1]) if depth < _DEEPEST_VARIABLE else None
            return "$" if found[0] == "$$" else UNKNOWN if known is None else self._expand(known, depth + 1)

        return re.sub(r"\$(?:\((?:[^()]|\([^()]*\)|(?!))*+\)|\{[^{}]*\}|.)", value, text)
