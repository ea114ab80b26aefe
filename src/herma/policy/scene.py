"""What the rules share while one action is judged."""

import re
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from herma.model import Finding, Reach, Rule, Verdict
from herma.policy.facts import Facts
from herma.policy.places import SYSTEM_FOLDERS, is_within, lineage
from herma.policy.settings import Policy
from herma.policy.tree import Tree, fixed_part
from herma.shell import programs
from herma.shell.command import Command, Machine
from herma.shell.interpreter import Interpreter
from herma.shell.launchers.launch import Launch
from herma.shell.marks import DEEP, SOME, STAR, UNKNOWN, is_literal, is_unknown, replace_unknown, shown

_LONGEST_DETAIL = 300
_MOST_LISTED = 50


class Effects(Struct):
    """What an action does on this machine, as far as that is known, whether or not a rule objects."""

    programs: list[Command] = []
    read: set[str] = set()
    written: set[str] = set()
    removed: set[str] = set()
    replaced: set[str] = set()
    """Edited in place, which most tools do by renaming a new file over the old."""
    folders: set[str] = set()
    moved: dict[str, str] = {}
    destinations: set[str] = set()
    """Host names that it connects to. They may hold marks."""
    writes_unknown: bool = False


class Place(Struct):
    """Where a word points."""

    path: str
    """Absolute and normalised; it starts with an unknown mark when even its folder is not known."""
    machine: Machine | None
    is_vague: bool = False
    """A part of it was unknown, and stands as a wildcard."""

    @property
    def is_known(self) -> bool:
        return self.path.startswith("/")

    @property
    def name(self) -> str:
        return self.path[self.path.rfind("/") + 1 :]


class Scene:
    shell: Interpreter

    def __init__(self, text: str, policy: Policy, facts: Facts) -> None:
        self.text = text
        self.policy = policy
        self.facts = facts
        self.tree = Tree(facts, policy.workspace.rstrip("/"))
        self.findings: list[Finding] = []
        self.effects = Effects()
        self._mentioned: dict[str, bool] = {}
        self._counts: dict[str, int] = {}
        self.new_accounts: set[tuple[Machine | None, str]] = set()
        self.commits = False
        """An earlier part of the command may commit, so that a branch is all that holds someone's work."""
        self.unstages = False
        """An earlier part of the command may take changes out of git's index."""
        self.worktree_changes = False
        """An earlier part of the command may bring uncommitted work into the working tree."""

    def flag(self, rule: Rule, command: Command, detail: str = "", *, definite: bool = True) -> None:
        """Objects to a command. Pass `definite=False` when the objection is only that something is not known."""
        machine = command.frame.machine
        is_contained = machine and machine.disposable and rule.reach is not Reach.REMOTE and rule.verdict is Verdict.ASK
        if (definite or not command.frame.lenient) and not is_contained and self._count(rule):
            reach = Reach.REMOTE if machine else rule.reach
            self._add(rule, command, detail or str(command), self._scope(command, detail), reach, ())

    def flag_place(self, rule: Rule, command: Command, place: Place, verb: str, paths: Iterable[str] = ()) -> None:
        """Objects to what a command does to a path. A grant then covers that path, whatever the command."""
        if (place.machine and place.machine.disposable and rule.verdict is Verdict.ASK) or not self._count(rule):
            return
        where = shown(place.path) + (f" on {place.machine.name}" if place.machine else "")
        is_exact = place.is_known and not place.is_vague and SOME not in place.path
        reach = Reach.REMOTE if place.machine else rule.reach
        if reach is Reach.WORKSPACE and not self.in_workspace(place.path):
            reach = Reach.HOST
        lost = tuple(paths) or ((place.path,) if is_literal(place.path) and not place.machine else ())
        self._add(rule, command, f"{verb} {where}", where if is_exact else self.text, reach, lost)

    def _count(self, rule: Rule) -> bool:
        """Whether this objection is still listed. Describing every one would take time in the square of the words."""
        self._counts[rule.id] = count = self._counts.get(rule.id, 0) + 1
        if count == _MOST_LISTED + 1:
            # One finding stands for all the rest, and only a grant for the whole text covers it.
            self.findings.append(rule.finding("and more of the same", self.text))
        return count <= _MOST_LISTED

    def _add(
        self, rule: Rule, command: Command, detail: str, target: str, reach: Reach, paths: tuple[str, ...]
    ) -> None:
        detail = shown(detail if len(detail) <= _LONGEST_DETAIL else detail[:_LONGEST_DETAIL] + "…")
        if command.frame.script:
            detail += f" (in {shown(command.frame.script)})"
        spellings = []
        each = command if command.argv and not command.frame.machine else None
        while each:
            spellings.append(str(each))
            each = each.launcher
        self.findings.append(
            Finding(rule.id, rule.verdict, reach, rule.reason, detail, rule.safer, target, paths, tuple(spellings))
        )

    def _scope(self, command: Command, detail: str) -> str:
        """The command alone where that says everything about it, and otherwise the whole text."""
        is_whole = (
            command.argv
            and all(map(is_literal, command.argv))
            and command.stdin is None
            and not (command.env or command.frame.machine)
            and not any(key.startswith("export ") for key in command.state)
        )
        scope = str(command) if is_whole else self.text
        if command.cwd != self.policy.workspace and not command.frame.machine:
            scope += f" (in {shown(command.cwd)})"
        return f"{scope} [{shown(detail)}]" if detail else scope

    def mentions(self, pattern: str) -> bool:
        """Whether the raw text holds a match, for the little that resolved words no longer show."""
        if pattern not in self._mentioned:
            self._mentioned[pattern] = re.search(pattern, self.text) is not None
        return self._mentioned[pattern]

    def run_argv(self, argv: Sequence[str], by: Command, *, cwd: str | None = None) -> str:
        """Judges a program that `by` starts, and returns what it prints."""
        return programs.launch(Launch(list(argv), cwd=cwd), by, self.shell)

    def run_shell(self, text: str, by: Command, *, cwd: str | None = None) -> str:
        """Judges shell text that `by` runs, and returns what it prints."""
        return programs.launch(Launch(text=text, cwd=cwd), by, self.shell)

    def locate(self, word: str, command: Command, *, follow: bool = True) -> Place:
        machine, path, is_vague = command.frame.machine, command.absolute(word), False
        if not path.isascii():
            if is_unknown(path):
                if not path.startswith("/") or "/.." in path[replace_unknown(path, UNKNOWN).index(UNKNOWN) :]:
                    return Place(UNKNOWN + path, machine, is_vague=True)
                path, is_vague = replace_unknown(path, STAR + SOME), True
            path = path.replace(f"/{STAR}{STAR}/", f"/{DEEP}/")
        if machine:
            path = self.tree.resolve(path, here=False)
            for there, here in machine.mounts:
                if not there or is_within(path, there):
                    outside = replace(command, frame=replace(command.frame, machine=None))
                    return self.locate(here + path[len(there) :], outside, follow=follow)
            return Place(path, machine, is_vague)
        return Place(self.tree.resolve(path, follow=follow), None, is_vague)

    def in_workspace(self, path: str) -> bool:
        """A session started in `/` or at home does not make the system, or home's hidden files, its own."""
        workspace, home = self.policy.workspace, self.policy.user_home
        if not is_within(path, workspace) or workspace in self.policy.temp_folders:
            return False
        if workspace == home:
            return not path.startswith((f"{home}/.", f"{home}/Library/"))
        return workspace not in SYSTEM_FOLDERS and not is_within(home, workspace)

    def has_made(self, place: Place) -> bool:
        """Whether this session made it, or an earlier part of the command does."""
        path, tree = fixed_part(place.path), self.tree
        is_new = path in tree.written or path in tree.links
        is_new = is_new or any(each in tree.folders or each in tree.copied for each in lineage(path))
        return not place.machine and ((is_new and self.facts.kind(path) is None) or self.facts.is_session_made(path))

    def in_temp(self, place: Place) -> bool:
        """Strictly below a temp folder, and in no workspace or home that lies there."""
        path = place.path
        folders = [folder for folder in self.policy.temp_folders if path.startswith(folder + "/")]
        if not folders or place.machine:
            return bool(folders)
        nearest = max(folders, key=len)
        return not any(
            is_within(path, own) and not is_within(nearest, own)
            for own in (self.policy.workspace, self.policy.user_home)
        )


Handler = Callable[[Command, Scene], str | None]
"""Judges one program. It may return what the program prints."""


def handlers(table: dict[str, Handler]) -> dict[str, Handler]:
    """Spreads out a table whose keys list several program names."""
    return {name: handler for names, handler in table.items() for name in names.split()}


def is_rehearsal(command: Command) -> bool:
    """Whether the command only asks for help, or for a dry run."""
    args = command.args[: command.args.index("--")] if "--" in command.args else command.args
    if any(arg in ("--no-dry-run", "--dry-run=false", "--dry-run=none", "--dry-run=0") for arg in args):
        return False
    return any(
        (arg in ("--help", "--dryrun", "--what-if") or arg.partition("=")[0] == "--dry-run")
        and not (at and args[at - 1] in _TAKE_ANY_TEXT)
        for at, arg in enumerate(args)
    )


_TAKE_ANY_TEXT = frozenset(("-m", "--message", "-c", "-e", "-o", "-d", "-H", "--reason", "--comment", "--description"))
