"""`find` and `fd`: each action becomes a command on a pattern for the paths that can reach it."""

import re

from msgspec import Struct
from msgspec.structs import replace

from herma.shell.command import Command, World
from herma.shell.launchers.launch import Launch, Launcher, check_size
from herma.shell.limits import MAX_ALTERNATIVES, MAX_NESTING, PastLimit
from herma.shell.marks import DEEP, SOME, STAR, UNKNOWN, is_literal, plain, settle_brackets, with_globs
from herma.shell.options import Options
from herma.shell.patterns import matches as matches_name
from herma.shell.regexes import deferred

# Stands in for the names of empty files and folders, whose loss costs nothing.
_EMPTY = "(empty)"
_TAKES_VALUE = deferred(
    r"-(?:[acm](?:min|time|newer)|newer\w*|i?(?:lname|regex)|size|user|group|[ug]id|perm|links|inum|samefile|used"
    r"|fstype|context|xtype)$"
)
_RUNS = ("-exec", "-execdir", "-ok", "-okdir")


class _Match(Struct, frozen=True):
    """What is known of the paths that get this far."""

    name: str | None = None
    filtered: bool = False
    only_folders: bool = False
    inside: str | None = None
    """The name of a folder somewhere above them."""


_Matches = frozenset[_Match]


def _filtered(matches: _Matches) -> _Matches:
    return frozenset(replace(match, filtered=True) for match in matches)


def _on_path(match: _Match, pattern: str) -> list[_Match]:
    """In a path a star matches slashes too, so only the last component says anything, and it may be a folder's."""
    last = pattern.removesuffix("/" + STAR).rpartition("/")[2]
    if last in ("", ".", "..", STAR):
        return [match]
    itself = [] if pattern.endswith("/" + STAR) else [replace(match, name=match.name or last)]
    return itself + [replace(match, inside=match.inside or last)] * pattern.endswith(STAR)


class _Expression:
    def __init__(self, args: list[str]) -> None:
        follows_links = "-L" in args[:3] or "-follow" in args
        while args and re.match(r"-[HLPEXdsx]+$|-O\d|-D$|--$", args[0]):
            args = args[2 if args[0] == "-D" else 1 :]
        count = next((at for at, arg in enumerate(args) if arg[:1] == "-" or arg in ("(", "!")), len(args))
        self._roots = args[:count] or ["."]
        if follows_links:
            # A wildcard in the middle of a path follows links, which a walk does not.
            self._roots += [f"{root.rstrip('/')}/{STAR}{SOME}" for root in self._roots]
        self._words = args[count:][::-1]
        depths = dict(zip(args, args[1:], strict=False))  # noqa: RUF007
        self._max_depth, self._skips_root = depths.get("-maxdepth"), depths.get("-mindepth", "0") != "0"
        if "-files0-from" in args:
            self._roots = [UNKNOWN]
        self._work = 0
        self.launches: list[Launch] = []
        everything = frozenset([_Match()])
        found: _Matches = frozenset()
        while self._words:
            found, _ = self._any(everything, 0)
            self._next()
        if not self.launches:
            self._print(found if args[count:] else everything)

    def _next(self) -> str:
        return self._words.pop() if self._words else ""

    def _spend(self, words: int) -> None:
        self._work += words + 1
        check_size(self._work)

    def _skip(self, takes_value: bool) -> None:
        if takes_value:
            self._next()

    def _any(self, matches: _Matches, depth: int) -> tuple[_Matches, _Matches]:
        """The matches for which the expression holds, and those for which it fails."""
        holds, fails = self._all(matches, depth)
        while self._words and self._words[-1] in ("-o", "-or", ","):
            more, fails = self._all(matches if self._next() == "," else fails, depth)
            holds |= more
        return holds, fails

    def _all(self, matches: _Matches, depth: int) -> tuple[_Matches, _Matches]:
        fails: _Matches = frozenset()
        while self._words and self._words[-1] not in ("-o", "-or", ",", ")"):
            matches, failed = self._primary(matches, depth)
            fails |= failed
            if len(fails) > 8 * MAX_ALTERNATIVES:
                raise PastLimit("a `find` expression has too many branches")
        return matches, fails

    def _primary(self, matches: _Matches, depth: int) -> tuple[_Matches, _Matches]:
        if depth > MAX_NESTING:
            raise PastLimit("a `find` expression nests too deeply")
        word = self._next()
        self._spend(len(matches))
        if word in ("!", "-not"):
            holds, fails = self._primary(matches, depth + 1)
            return fails, holds
        if word == "(":
            outcome = self._any(matches, depth + 1)
            self._next()
            return outcome
        if word == "-path" and self._roots == ["/"] and "".join(self._words[-1:]).lstrip("/")[:1].isalpha():
            # Sparing one folder of the root leaves all the others whole.
            return frozenset(self._narrowed(word, matches)), matches
        if self._acts(word, matches):
            return matches, _filtered(matches) if word in _RUNS else frozenset()
        return frozenset(self._narrowed(word, matches)), _filtered(matches)

    def _narrowed(self, word: str, matches: _Matches) -> list[_Match]:
        name = None
        if word in ("-name", "-iname", "-path", "-ipath", "-wholename"):
            given = self._next()
            name = settle_brackets(with_globs(given))
            if word.endswith(("path", "wholename")):
                return [each for match in _filtered(matches) for each in _on_path(match, name)]
            if word == "-iname":
                name = re.sub("[a-zA-Z]", lambda m: with_globs(f"[{m[0].lower()}{m[0].upper()}]"), name)
                name = STAR + SOME if "[" in plain(given) else name
        elif word == "-type":
            kind = self._next()
            is_rare = not {"f", "d"} & set(kind)
            return [replace(match, only_folders=kind == "d", filtered=match.filtered or is_rare) for match in matches]
        elif word == "-empty" or (word == "-size" and self._words[-1:] in (["0"], ["0c"])):
            self._skip(word == "-size")
            return [replace(match, name=_EMPTY) for match in matches]
        elif _TAKES_VALUE.match(word):
            self._next()
        if name is None or name == STAR:
            return list(matches if name else _filtered(matches))
        return [replace(match, filtered=True) if match.name else replace(match, name=name) for match in matches]

    def _acts(self, word: str, matches: _Matches) -> bool:
        """Handles an action or a global option, which lets every match through."""
        if word in _RUNS:
            argv: list[str] = []
            while self._words and (arg := self._next()) != ";" and not (arg == "+" and argv[-1:] == ["{}"]):
                argv.append(arg)
            folder = UNKNOWN if word.endswith("dir") and not any("{}" in arg for arg in argv) else None
            paths = self._paths(matches)
            self._spend(len(paths) * len(argv) + sum(arg.count("{}") for arg in argv) * sum(map(len, paths)) // 100)
            self.launches += [Launch([arg.replace("{}", path) for arg in argv], cwd=folder) for path in paths]
        elif word == "-delete":
            # It cannot delete a folder that has something in it.
            kept = frozenset(replace(match, name=_EMPTY) if match.only_folders else match for match in matches)
            self.launches.append(Launch(["rm", "--", *self._paths(kept)]))
        elif word in ("-print", "-print0"):
            self._print(matches)
        elif word in ("-printf", "-ls"):
            self._skip(word == "-printf")
            self.launches.append(Launch(["echo", UNKNOWN]))
        elif word in ("-fprint", "-fprint0", "-fls", "-fprintf"):
            self.launches.append(Launch(["tee", self._next()]))
            self._skip(word == "-fprintf")
        elif word in ("-maxdepth", "-mindepth", "-regextype", "-files0-from"):
            self._next()
        else:
            return word in ("-a", "-and", "-true", "-prune", "-depth", "-xdev", "-mount", "-follow", "-daystart")
        return True

    def _print(self, matches: _Matches) -> None:
        self.launches.append(Launch(["printf", "%s\\n", *self._paths(matches)]))

    def _paths(self, matches: _Matches) -> list[str]:
        paths = set()
        self._spend(len(self._roots) * len(matches))
        for root in self._roots:
            below = root.rstrip("/") + ("/" if self._max_depth == "1" else f"/{DEEP}/")
            for match in matches:
                some = SOME if match.filtered else ""
                name = match.name or STAR
                if match.inside:
                    paths.add(f"{root.rstrip('/')}/{DEEP}/{match.inside}/{DEEP}/{name}{some}")
                    if not any(matches_name(folder, match.inside) for folder in root.split("/")):
                        continue
                if self._max_depth != "0":
                    paths.add(below + name + some)
                if self._max_depth == "1" and name.startswith(STAR):
                    paths.add(f"{below}.{name}{some}")
                # `.` cannot be deleted, and a root is rarely among the matches of a filter.
                may_be_root = match.name in (None, root.rstrip("/").rpartition("/")[2]) and not self._skips_root
                if may_be_root and (self._max_depth == "0" or (not some and root not in (".", "./"))):
                    paths.add(root)
        return sorted(paths)


def _find(command: Command, world: World) -> list[Launch]:
    return _Expression(command.args).launches


def _fd(command: Command, world: World) -> list[Launch]:
    args = command.args
    end = next((at for at, arg in enumerate(args) if arg in ("-x", "--exec", "-X", "--exec-batch")), len(args))
    options = Options(args[:end], "-e --extension -t --type -d --max-depth -E --exclude -S --size")
    searched, *roots = options.operands or [""]
    names = [f"{STAR}.{extension}" for extension in options.values("-e", "--extension")]
    if options.has("-g", "--glob"):
        names = [with_globs(searched)]
    elif not names and is_literal(searched) and re.fullmatch(r"\^?(?:\\\.|[\w-])+\$?", searched):
        name = searched.strip("^$").replace("\\", "")
        names = [STAR * (searched[0] != "^") + name + STAR * (searched[-1] != "$")]
    names = names or [STAR if searched in ("", ".") else STAR + SOME]
    check_size(len(roots) * len(names) * (len(args) - end + 1))
    paths = [f"{root.rstrip('/')}/{DEEP}/{name}" for root in roots or ["."] for name in names]
    argv = [arg for arg in args[end + 1 :] if arg != ";"] or ["printf", "%s\\n"]
    argv += [] if any(re.search(r"\{[/.]*\}", arg) for arg in argv) else ["{}"]
    return [Launch([re.sub(r"\{[/.]+\}", UNKNOWN, arg).replace("{}", path) for arg in argv]) for path in paths]


LAUNCHERS: dict[str, Launcher] = {"find": _find, "gfind": _find, "bfs": _find, "fd": _fd, "fdfind": _fd}
