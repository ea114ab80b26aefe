"""Judges a piece of code, given inline or in a script, with the reader for its language."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from herma.policy.rules import reading, unseen
from herma.policy.rules.inline.run import Run
from herma.policy.rules.inline.values import has_origin
from herma.policy.scene import Scene
from herma.shell.command import Command
from herma.shell.limits import PastLimit
from herma.shell.marks import DECODED, DOWNLOADED, derived_from, is_foreign, is_unknown, plain, replace_unknown
from herma.shell.options import Options
from herma.shell.shells import entering
from herma.shell.state import OUTPUT

_LARGEST_ON_DISK = 64_000


def scripts_at(path: str, command: Command, scene: Scene) -> Iterator[tuple[str, Command]]:
    """Each content that a script may have, with the command as it stands inside it."""
    for source in reading.sources(scene, command, path):
        if source.on_disk and len(source.text) > _LARGEST_ON_DISK:
            continue
        if frame := entering(path, command, scene.shell):
            # A file that an earlier program makes is no more unknown than one that is missing.
            lenient = source.on_disk or (_is_wholly_unknown(source.text) and not path.startswith("/dev/fd/"))
            yield source.text, replace(command, frame=replace(frame, script=path, lenient=lenient))


def run_script(language: str, argv: list[str], command: Command, scene: Scene) -> str | None:
    path = argv[0]
    if is_foreign(path) or path.startswith(("http://", "https://")):
        unseen.flag_unknown_code(scene, command, f"`{command.name}` is given code", path + DOWNLOADED * ("://" in path))
        return None
    if path.endswith(("manage.py", "artisan", "bin/rails")):
        run_console(language, argv[1:], command, scene)
    outputs = [judge_code(language, code, argv, inside, scene) for code, inside in scripts_at(path, command, scene)]
    return "".join(filter(None, outputs)) or None


def _is_wholly_unknown(code: str) -> bool:
    return is_unknown(code) and not replace_unknown(code, "").strip()


def judge_code(language: str, code: str, argv: list[str], command: Command, scene: Scene) -> str | None:
    """Returns what the code prints, if that has an origin that matters."""
    code = plain(code)
    if is_foreign(code) or _is_wholly_unknown(code):
        unseen.flag_unknown_code(scene, command, f"`{command.name}` is given code", code)
        code = code.rstrip(derived_from(code))
    if not code.strip():
        return None
    scene.shell.charge_text(len(code))
    run = Run(scene, command, code, argv)
    try:
        _follow(run, code, language)
    except (PastLimit, RecursionError):
        if not command.frame.lenient:
            raise
    output = run.finish()
    return output if has_origin(output) else None


def _follow(run: Run, code: str, language: str) -> None:
    if language == "python":
        _judge_python(run, code)
    elif language in ("powershell", "tcl"):
        from herma.policy.rules.inline import command_languages

        command_languages.judge(run, code, language)
    else:
        from herma.policy.rules.inline import loose_reading

        loose_reading.judge(run, code, language)


def _judge_python(run: Run, code: str) -> None:
    from herma.policy.rules.inline.python_library import may_have_effects, words_in

    scene, command, words = run.scene, run.command, words_in(code)
    if b"coding" in words and re.match(r"(?i)(?:.*\n)?[ \t]*#.{0,80}coding[:=]\s*(?:utf.?7|\w*.escape|rot)", code):
        run.flag_unknown(DECODED)
    if command.name.startswith("ipython"):
        for line in re.findall(r"(?m)^[ \t]*(?:!|%(?:sx|system) )(.*)", code):
            run.shell(line)
        code = re.sub(r"(?m)^([ \t]*)[!%].*", r"\1pass", code)
    for path in [path for path in scene.tree.written if path.endswith(".py")]:
        module = path.rpartition("/")[2][:-3]
        is_imported = module.encode(errors="replace") in words and re.search(rf"(?:import|from) +{module}\b", code)
        if is_imported and not command.frame.script.endswith(f"{module}.py"):
            run_script("python", [path], command, scene)
    prints_secret = OUTPUT in command.state and b"environ" in words
    if may_have_effects(words) or prints_secret or is_unknown(code):
        from herma.policy.rules.inline import python

        python.judge(run, code)


def run_console(language: str, args: list[str], command: Command, scene: Scene) -> None:
    """A framework's own interpreter, with the application loaded."""
    if args[:1] in (["shell"], ["shell_plus"], ["runner"], ["r"], ["console"], ["tinker"]):
        options = Options(args[1:], "-c --command --execute -e -i")
        codes = options.values("-c", "--command", "--execute") + options.operands * args[0].startswith("r")
        for code in codes or filter(None, [command.stdin]):
            judge_code(language, code, ["-"], command, scene)
