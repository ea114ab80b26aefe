"""Starts a program: reports it, then follows whatever it would start in turn."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec.structs import replace

from herma.shell import shells
from herma.shell.command import ELSEWHERE, Command, Source, program_name
from herma.shell.launchers import LAUNCHERS
from herma.shell.launchers.launch import Launch
from herma.shell.marks import UNKNOWN, derived_from, is_foreign, is_literal, is_pattern, is_unknown
from herma.shell.outputs import OUTPUTS
from herma.shell.parser import is_shell_text
from herma.shell.state import OUTPUT, UNSET

if TYPE_CHECKING:
    from herma.shell.interpreter import Interpreter

_INSTALLED = ("/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/")


def started_by(launcher: Command, argv: list[str]) -> Command:
    return replace(launcher, argv=argv, name=program_name(argv[0]), launcher=launcher)


def start(command: Command, shell: Interpreter) -> str:
    """Returns what the program prints."""
    word = command.argv[0]
    if not word.isascii() and (not is_literal(command.name) or is_foreign(word)):
        return _start_unknown(command, shell)
    output = shell.world.run(command)
    if command.name in shells.SHELLS:
        return shells.run_shell(command, shell)
    if launcher := LAUNCHERS.get(command.name):
        outputs = [launch(each, command, shell) for each in launcher(command, shell.world)]
        if outputs and output is None:
            output = "".join(outputs)
    if "/" in word or word.endswith(".sh") or "PATH" in command.env or "PATH" in command.state:
        output = _start_file(command, shell) or output
    if output is not None or OUTPUT not in command.state:
        return output or ""
    known = OUTPUTS[command.name](command, shell.world) if command.name in OUTPUTS else None
    shell.budget.produce(len(known or ""))
    return derived_from(command.stdin or "", *command.argv) if known is None else known


def launch(what: Launch, launcher: Command, shell: Interpreter) -> str:
    shell.budget.spend(1 + len(what.argv) / 16)
    frame = shell.descend(launcher.frame)
    if not what.keeps_input:
        frame = replace(frame, stdin=None)
    site = replace(launcher, frame=frame, env={**launcher.env, **what.env}, launcher=launcher)
    if what.machine or what.clears_environment:
        kept = {key: value for key, value in launcher.state.items() if key == OUTPUT}
        site = replace(site, state=kept, env=what.env, frame=replace(frame, environ={}))
    if what.machine:
        frame = replace(frame, machine=what.machine, environ=ELSEWHERE)
        site = replace(site, frame=frame, cwd=what.cwd or UNKNOWN, launcher=None)
    elif what.cwd is not None:
        site = replace(site, cwd=launcher.absolute(what.cwd))
    for name, value in what.env.items():
        if value != UNSET:
            shell.world.export(name, value, site)
    if what.text is not None:
        if what.is_typed and not is_shell_text(what.text, shell.budget):
            site = replace(site, frame=replace(site.frame, lenient=True))
        return shells.run_text(what.text, site, shell, what.argv)
    return start(replace(site, argv=what.argv, name=program_name(what.argv[0])), shell) if what.argv else ""


def _start_unknown(command: Command, shell: Interpreter) -> str:
    word = command.argv[0]
    found = shell.world.paths(word, command) if is_pattern(word) and not is_unknown(word) else [word]
    if found and all(map(is_literal, found)):
        return "".join(launch(Launch([path, *command.args]), command, shell) for path in found)
    if not is_unknown(word) and (output := _start_file(command, shell)):
        return output
    if found or "/" not in word:
        shell.world.opaque("the name of the program is not known", word, command)
    else:
        # No file matches yet, as in `make && build/test_*`. That is no more unknown than a missing script.
        shell.world.run(command)
    # It may be empty, or a launcher, and then the rest is a command.
    rest = next((at for at, each in enumerate(command.argv) if is_literal(each) and each[:1] != "-"), None)
    if rest is not None:
        launch(Launch(command.argv[rest:]), command, shell)
    return derived_from(command.stdin or "", *command.argv)


def _start_file(command: Command, shell: Interpreter) -> str | None:
    word = command.argv[0]
    folders = [] if "/" in word else (command.variable("PATH") or "").split(":")
    for path in [f"{folder or '.'}/{word}" for folder in folders] or [word]:
        if not (path.startswith(_INSTALLED) and ".." not in path) and (sources := shell.world.sources(path, command)):
            return "".join(_start_source(source, path, command, shell) for source in sources) or UNKNOWN
    return None


def _start_source(source: Source, path: str, command: Command, shell: Interpreter) -> str:
    interpreter = source.text[2:256].partition("\n")[0].split() if source.text.startswith("#!") else ["bash"]
    if interpreter and interpreter[0].endswith("/env"):
        interpreter = [word for word in interpreter[1:] if word != "-S"]
    if not interpreter:
        return UNKNOWN
    if program_name(interpreter[0]) not in shells.SHELLS:
        return launch(Launch([*interpreter, path, *command.args]), command, shell)
    frame = replace(command.frame, posix=program_name(interpreter[0]) in ("sh", "dash") and not source.on_disk)
    return shells.run_source(source, [path, *command.args], replace(command, frame=frame), shell)
