"""Unified diffs, as `patch` and `git apply` take them."""

import re
from collections.abc import Iterator
from functools import partial

from herma.policy.rules import reading, writing
from herma.policy.scene import Scene
from herma.shell.command import Command
from herma.shell.options import Options

Hunk = tuple[str, str]
"""Some lines before and after."""

_FILE = r"(?m)^--- (.*)\n\+\+\+ (.*)\n"


def apply(scene: Scene, command: Command, options: Options, diffs: list[str], target: str = "") -> None:
    """Judges applying the diffs in these files, or else on standard input. `target` overrides the names in them."""
    text = "".join(reading.content(scene, command, path) for path in diffs if path != "-") or command.stdin or ""
    scene.shell.charge_text(len(text))
    folder = options.value("-d", "--directory") or "."
    strip = options.value("-p", "--strip") or ("1" if command.name == "git" else "")
    for name, is_new, hunks in list(_files(text, options.has("-R", "--reverse"))) or [("", False, [])]:
        path = target or _stripped(name, strip) or "(files)"
        path = path if path.startswith("/") else f"{folder}/{path}"
        if is_new:
            writing.write(scene, command, path, "".join(new for _, new in hunks))
        else:
            writing.write(scene, command, path, edits=True, change=partial(_patched, hunks, scene))


def _stripped(name: str, count: str) -> str:
    return name.split("/", int(count) if re.fullmatch("[0-9]{1,3}", count) else -1)[-1]


def _files(text: str, is_reversed: bool) -> Iterator[tuple[str, bool, list[Hunk]]]:
    """Each file's name, whether it is new, and its hunks."""
    _, *pieces = re.split(_FILE, text)
    for at in range(0, len(pieces), 3):
        old, new = (name.partition("\t")[0].strip() for name in pieces[at : at + 2])
        signs = "+-" if is_reversed else "-+"
        bodies = re.split(r"(?m)^@@.*\n", pieces[at + 2])[1:]
        hunks = [(_side(body, signs[0]), _side(body, signs[1])) for body in bodies]
        yield old if new == "/dev/null" else new, (new if is_reversed else old) == "/dev/null", hunks


def _side(body: str, sign: str) -> str:
    return "".join(line[1:] + "\n" for line in body.rstrip("\n").split("\n") if line[:1] in ("", " ", sign))


def _patched(hunks: list[Hunk], scene: Scene, text: str) -> str | None:
    """None unless each hunk fits in exactly one place."""
    text = "\n" + text.removesuffix("\n") + "\n"
    for old, new in hunks:
        scene.shell.charge_text(len(text) // 20)
        if not old or text.count("\n" + old) != 1:
            return None
        text = text.replace("\n" + old, "\n" + new)
    return text[1:] if hunks else None
