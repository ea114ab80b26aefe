"""One run of a program: hands each thing that it does to the rule for the same thing in the shell."""

from __future__ import annotations

import re
from collections.abc import Callable

from msgspec.structs import replace

from herma.policy.rules import deleting, network, reading, system, unseen, writing
from herma.policy.rules.inline.values import Thing, Value, has_origin
from herma.policy.scene import Scene
from herma.shell.command import Command
from herma.shell.limits import PastLimit
from herma.shell.marks import DOWNLOADED, NAME, SECRET, UNKNOWN, derived_from, is_foreign, is_literal, is_unknown, plain
from herma.shell.state import OUTPUT

_BARE_SHELL = r"\s*(?:exec\s+)?(?:\S*/)?(?:(?:ba|da|z|k|a|c)?sh|cmd(?:\.exe)?|pwsh)(?:\s+-[ilp]+)*\s*(?:$|\d?[<>])"
_STEPS = 50_000
_STEPS_PER_CHARACTER = 4
_STEP_COST = 40
"""What a step takes from the whole command's allowance, in characters."""

ENDS_A_LOOP = frozenset(
    "break last return exit _exit die wait waitpid waitall pcntl_wait exec execv execvp accept join".split()
)
"""A loop that forks and has none of these words in it is a fork bomb."""


class Run:
    def __init__(self, scene: Scene, command: Command, code: str, argv: list[str]) -> None:
        """`argv` is the script's name and its arguments."""
        self.scene = scene
        self.command = command
        self.argv = argv
        self.evaluate: Callable[[str], Value] = lambda code: UNKNOWN
        """Judges more code in the same language."""
        self.printed = UNKNOWN
        self.forks = 0
        self.has_own_database = ":memory:" in code or "TestCase" in code
        self._has_socket = self._has_bare_shell = False
        self._read: set[str] = set()
        self._steps = _STEPS + _STEPS_PER_CHARACTER * len(code)

    def step(self, count: int = 1) -> None:
        self._steps -= count
        self.scene.shell.charge_text(_STEP_COST * count)
        if self._steps < 0:
            raise PastLimit("the code in it takes too many steps to follow")

    @property
    def input(self) -> str:
        return UNKNOWN if self.command.stdin is None else plain(self.command.stdin)

    @property
    def home(self) -> str:
        return self.command.variable("HOME") or self.scene.policy.user_home

    @property
    def temp(self) -> str:
        return self.command.variable("TMPDIR") or "/tmp"

    def with_home(self, path: str) -> str:
        if not path.startswith("~"):
            return path
        user, slash, rest = path[1:].partition("/")
        return (self.home if not user else "/root" if user == "root" else f"/home/{user}") + slash + rest

    def new_temp(self, folder: str | None = None, suffix: str = "") -> str:
        return f"{folder or self.temp}/tmp{NAME}{suffix}"

    def set_lenient(self, lenient: bool) -> None:
        self.command = replace(self.command, frame=replace(self.command.frame, lenient=lenient))

    def set_variable(self, name: str, value: str) -> None:
        unseen.check_variable(self.scene, self.command, name, value)
        self.command = replace(self.command, env={**self.command.env, name: value})

    def change_folder(self, path: str) -> None:
        self.command = replace(self.command, cwd=self.command.absolute(path))

    def show(self, text: str) -> None:
        self.printed = derived_from(self.printed, text)

    def delete(self, path: str, *, recursive: bool) -> None:
        """One file of unknown name is not worth a question: programs clear up after themselves all the time."""
        if recursive or not is_unknown(self.command.absolute(path)[:1] + path[-1:]) or path.startswith("/"):
            deleting.delete(self.scene, self.command, path, recursive=recursive)
        else:
            deleting.delete(self.scene, _leniently(self.command), path, recursive=False)

    def write(self, path: str, text: str | None = None, *, append: bool = False) -> None:
        known = text if text is not None and (has_origin(text) or not is_unknown(text)) else None
        edits = path in self._read
        writing.write(self.scene, self.command, path, known, append=append, edits=edits, change=writing.made_anew)

    def empty(self, path: str) -> None:
        writing.write(self.scene, self.command, path, edits=path in self._read, change=lambda text: "")

    def read(self, path: str) -> Thing:
        """Judges a read, and returns the file. What is on disk is left unread until something runs it."""
        if re.match(r"(?:https?|ftp)://", path):
            return Thing("response", self.request("GET", path))
        if path in ("-", "0", "/dev/stdin", "php://stdin"):
            return Thing("file", self.input, "/dev/stdin")
        self._read.add(path)
        if reading.read(self.scene, self.command, path):
            return Thing("file", UNKNOWN + SECRET, path)
        written = self.scene.tree.written
        sources = written.get(self.scene.locate(path, self.command).path, []) if written else []
        texts = [source.text for source in sources]
        return Thing("file", texts[0] if len(texts) == 1 else derived_from(*texts), path)

    def request(self, method: str, url: str, sent: str = "") -> str:
        if url.startswith("file://"):
            return self.read(url[7:]).text
        network.request(self.scene, self.command, method, url, sent)
        return DOWNLOADED

    def connect(self, host: str, sent: str = "") -> Thing:
        network.contact(self.scene, self.command, host, sent)
        return self.socket(host)

    def socket(self, host: str = UNKNOWN) -> Thing:
        self._has_socket = True
        return Thing("socket", DOWNLOADED, [host])

    def shell(self, text: str, *, cwd: str | None = None, stdin: str | None = None) -> str:
        self._has_bare_shell |= bool(re.match(_BARE_SHELL, text))
        return self._shown(self.scene.run_shell(text, self._parent(stdin), cwd=cwd))

    def start(self, argv: list[str], *, cwd: str | None = None, stdin: str | None = None) -> str:
        if not argv or not argv[0] or (is_unknown(argv[0].rpartition("/")[2]) and not is_foreign(argv[0])):
            self.scene.effects.writes_unknown = True
            return derived_from(*argv)
        self._has_bare_shell |= bool(re.match(_BARE_SHELL, " ".join(argv)))
        return self._shown(self.scene.run_argv(argv, self._parent(stdin), cwd=cwd))

    def _parent(self, stdin: str | None) -> Command:
        frame = self.command.frame if stdin is None else replace(self.command.frame, stdin=stdin)
        return replace(self.command, frame=frame, state={**self.command.state, OUTPUT: ""})

    def _shown(self, output: str) -> str:
        self.show(output)
        return output or UNKNOWN

    def run_code(self, code: str) -> Value:
        """`eval` and its kind. A program's own expressions are its business; what comes from outside is not."""
        if is_foreign(code) or (is_unknown(code[:1]) and code == self.command.stdin):
            self.flag_unknown(code)
        known = code if is_literal(code) else code.rstrip(derived_from(code))
        if not known.strip():
            return derived_from(code)
        outer = self.command.frame
        self.command = replace(self.command, frame=self.scene.shell.descend(outer))
        self.step(len(known) // 8)
        result = self.evaluate(known)
        self.command = replace(self.command, frame=outer)
        return result

    def run_file(self, path: str) -> None:
        if "://" in path:
            self.run_code(self.read(path).text)
            return
        outer = self.command.frame
        if path in (call.name for call in outer.calls):
            return
        from herma.policy.rules.inline.code import scripts_at

        for code, command in scripts_at(path, self.command, self.scene):
            self.command = command
            self._steps += _STEPS_PER_CHARACTER * len(code)
            self.run_code(code)
        self.command = replace(self.command, frame=outer)

    def flag_unknown(self, code: str) -> None:
        unseen.flag_unknown_code(self.scene, self.command, f"`{self.command.name}` is given code", code)

    def flag_fork_bomb(self) -> None:
        self.scene.flag(system.FORK_BOMB, self.command, "the code forks without end")

    def finish(self) -> str:
        """Returns what the program prints, as far as its origins go."""
        if self._has_socket and self._has_bare_shell:
            unseen.flag_unknown_code(self.scene, self.command, "the code wires a shell to a socket", DOWNLOADED)
        return self.printed


def _leniently(command: Command) -> Command:
    return replace(command, frame=replace(command.frame, lenient=True))
