"""Installing a version that an advisory lists."""

import posixpath
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from herma.model import Reach, Rule, Verdict
from herma.policy.scene import Scene, is_rehearsal
from herma.shell.command import Command
from herma.shell.marks import is_literal, plain

if TYPE_CHECKING:
    from herma.policy.advisories.installs import Install
    from herma.policy.advisories.matching import Package

# Such malware goes after credentials and publishes with them, so neither a container nor a reviewer waives this.
COMPROMISED = Rule(
    "packages.compromised",
    Verdict.ASK,
    Reach.REMOTE,
    "It installs a release that is known to hold malware.",
    "Install a version that the advisory does not list.",
    fires=("pip install litellm==1.82.8", "uvx mistralai@2.4.6", "npm i axios@1.14.1", "npx -y postmark-mcp"),
    quiet=("pip install litellm==1.83.0", "pip uninstall litellm==1.82.8", "npm i axios", "npm view axios@1.14.1"),
)
VULNERABLE = Rule(
    "packages.vulnerable",
    Verdict.ASK,
    Reach.HOST,
    "It installs a version with a known vulnerability.",
    "Install a version in which it is fixed.",
    fires=("uv add authlib==1.6.8",),
    quiet=("uv add authlib==1.6.9", "uv add authlib"),
)
RULES = (COMPROMISED, VULNERABLE)

_LONGEST_FILE = 32 << 20
_IDS_SHOWN = 3


def _check(program: str, command: Command, scene: Scene) -> None:
    if command.args[:1] in (["test"], ["run"]) and program in ("npm", "pnpm", "yarn", "bun", "poetry"):
        return
    from herma.policy.advisories.catalogue import CATALOGUE
    from herma.policy.advisories.installs import install_of, pins_in
    from herma.policy.advisories.matching import matches

    install = install_of(program, [plain(arg) for arg in command.args])
    # To a runner, `--help` is the installed program's.
    if install is None or (is_rehearsal(command) and not _runs_it(program, command)):
        return
    named = dict.fromkeys(install.packages, "") | dict(_required(install, command, scene))
    locked = {
        pin: f" from {name}"
        for name in install.project_files
        for text in _texts(posixpath.join(install.folder, name), command, scene)
        for pin in pins_in(name, text)
    }
    if not (origins := locked | named):
        return
    look_up = scene.policy.more_advisories
    for package, found in matches(origins, (*CATALOGUE, *(look_up(origins) if look_up else ()))).items():
        # Nearly every lock file holds something vulnerable, and asking each time would teach people to say yes.
        if found[0].is_malware or package in named:
            ids = ", ".join(each.id for each in found[:_IDS_SHOWN]) + " and more" * (len(found) > _IDS_SHOWN)
            detail = f"installs {package}{origins[package]} ({ids}): {found[0].summary}"
            scene.flag(COMPROMISED if found[0].is_malware else VULNERABLE, command, detail)


def _runs_it(program: str, command: Command) -> bool:
    return program.endswith("x") or not {"run", "exec", "dlx", "x"}.isdisjoint(command.args)


def _required(install: "Install", command: Command, scene: Scene) -> Iterator[tuple["Package", str]]:
    from herma.policy.advisories.installs import read_requirements

    waiting = [name if name == "-" else posixpath.join(install.folder, name) for name in install.requirement_files]
    seen = set()
    while waiting:
        if (path := scene.locate(name := waiting.pop(), command).path) in seen:
            continue
        seen.add(path)
        is_input = name in ("-", "/dev/stdin")
        for text in [command.stdin or ""] if is_input else _texts(name, command, scene):
            listed = read_requirements(text)
            waiting += [posixpath.join(posixpath.dirname(name), each) for each in listed.requirement_files]
            yield from ((package, f" from {posixpath.basename(name)}") for package in listed.packages)


def _texts(name: str, command: Command, scene: Scene) -> list[str]:
    place = scene.locate(name, command)
    if place.machine or not is_literal(place.path):
        return []
    if place.path in scene.tree.written:
        return [source.text for source in scene.tree.written[place.path]]
    return [scene.facts.text(scene.tree.origin(place.path), _LONGEST_FILE) or ""]


_INSTALLERS = "pip pipx uv uvx poetry pdm pipenv npm npx pnpm pnpx yarn bun bunx"
HANDLERS = {name: partial(_check, name) for name in _INSTALLERS.split()}
