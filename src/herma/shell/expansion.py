"""Turns the words of one command into values."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from herma.shell import arithmetic, parameters
from herma.shell.command import Command, Frame, program_name
from herma.shell.limits import MAX_ALTERNATIVES, MAX_WAYS, PastLimit
from herma.shell.marks import (
    NAME,
    SOME,
    STAR,
    UNKNOWN,
    derived_from,
    is_literal,
    is_pattern,
    is_unknown,
    settle_brackets,
    with_globs,
    with_outer_matches,
)
from herma.shell.parameters import Segment
from herma.shell.state import (
    CWD,
    UNSET,
    Choice,
    Single,
    Spread,
    State,
    Value,
    assigned,
    choice_of,
    join,
    widened,
)
from herma.shell.syntax import Arithmetic, Bare, Parameter, Part, ProcessSubstitution, Substitution, Tilde, Word

if TYPE_CHECKING:
    from herma.shell.interpreter import Interpreter

Picks = tuple[int, ...]
"""Which value is taken from each `Choice`, in the order in which they are met."""
_ALL = -1

_BLANKS = " \t\n"
_ALWAYS_SET = frozenset(
    {"$", "?", "RANDOM", "SRANDOM", "BASHPID", "PPID", "UID", "EUID", "SECONDS", "LINENO", "EPOCHSECONDS"}
    | {"HOSTNAME", "USER", "LOGNAME", "OSTYPE"}
)
_SET_BY_SHELL = frozenset(
    {"_", "-", "FUNCNAME", "PIPESTATUS", "DIRSTACK", "GROUPS", "SHELLOPTS", "SHLVL", "HOSTTYPE", "MACHTYPE", "OPTIND"}
    | {"OPTERR", "PS4", "EPOCHREALTIME", "COPROC", "COPROC_PID", "HISTCMD"}
)


class Expander:
    """Expands under one pick from each `Choice` that it meets, and queues the other picks in `ways`."""

    is_spread = False
    """The word being expanded has a part that may stand for any number of words."""
    spread_at: int | None = None
    has_own_input = False
    """The command's own redirection opened its input, so nothing has been read from it yet."""
    _picked = 0
    _before_user = ""

    def __init__(self, shell: Interpreter, frame: Frame, state: State, picks: Picks, ways: list[Picks]) -> None:
        self.shell = shell
        self.frame = frame
        self.state = state
        self.picks = picks
        self.ways = ways

    def command(self, argv: list[str], env: dict[str, str] | None = None) -> Command:
        cwd = self.get(CWD)
        frame = replace(self.frame, conditional=True) if self.picks else self.frame
        name = program_name(argv[0]) if argv else ""
        return Command(argv, name, cwd if isinstance(cwd, str) else UNKNOWN, frame, self.state, env or {})

    def pick(self, value: Value) -> Single:
        if not isinstance(value, Choice):
            return value
        if self._picked == len(self.picks):
            is_skimmed = self.shell.skimmed is not None and widened(value) is not value
            if is_skimmed or len(self.ways) + len(value) > (MAX_ALTERNATIVES if self.frame.lenient else MAX_WAYS):
                self.picks += (_ALL,)
            else:
                self.ways += [(*self.picks, other) for other in range(1, len(value))]
                self.picks += (0,)
        index = self.picks[self._picked]
        self._picked += 1
        if index == _ALL:
            value = widened(value)
        if isinstance(value, Choice) and index == _ALL:
            raise PastLimit("a name may stand for too many functions")
        return value[min(index, len(value) - 1)] if isinstance(value, Choice) else value

    def get(self, key: str) -> Single:
        value = self.state.get(key)
        if isinstance(value, Choice):
            value = self.pick(value)
            self.state = {**self.state, key: value}
        return value

    def variable(self, name: str) -> Single:
        """None for a variable that nothing is known about."""
        value = self.get(name)
        if value is not None:
            return value
        if name == "PWD":
            return self.get(CWD)
        if name in ("BASH_SOURCE", "0"):
            return (self.frame.script if name != "0" else "") or self.get("0") or "bash"
        if name == "!":
            return self.pick(Choice([NAME, ""]))
        if name == "IFS":
            return _BLANKS
        if name in _SET_BY_SHELL or (name.startswith("BASH") and name not in _ALWAYS_SET):
            return UNKNOWN
        return self.frame.environ.get(name, NAME if name in _ALWAYS_SET else None)

    def set(self, name: str, value: Value) -> None:
        if f"readonly {name}" in self.state:
            self.abandon(self.state)
        self.state = assigned(self.state, name, value)

    def text(self, word: Word) -> str:
        if isinstance(word, str):
            return word
        texts = [" " if segment is None else segment[0] for segment in self.segments(word, splits=False)]
        self.shell.budget.produce(sum(map(len, texts)))
        return "".join(texts)

    def pattern(self, word: Word) -> str:
        if isinstance(word, str):
            return word
        segments = [segment or (" ", False) for segment in self.segments(word, splits=False)]
        self.shell.budget.produce(sum(len(text) for text, _ in segments))
        if any(active and ("\\" in text or "(" in text) for text, active in segments):
            return derived_from(*(text for text, _ in segments))
        return settle_brackets("".join(with_globs(text) if active else text for text, active in segments))

    def fields(self, words: list[Word]) -> list[str]:
        fields: list[str] = []
        self.spread_at = None
        for word in words:
            if isinstance(word, str) and word.isascii():
                fields.append(word)
                continue
            self.is_spread = isinstance(word, str) and not is_literal(word)
            found = [word] if isinstance(word, str) else self._split(word)
            if self.spread_at is None and (self.is_spread or any(map(is_pattern, found))):
                self.spread_at = len(fields)
            if "shopt dotglob" in self.state or self.state.get("GLOBIGNORE"):
                found = [each for field in found for each in _with_hidden(field)]
            fields += found
        return fields

    def as_list(self, items: Sequence[str]) -> tuple[str, ...]:
        """The last `fields`, or the end of them, as an array."""
        return tuple(items) if self.spread_at is None or all(map(is_literal, items)) else Spread(items)

    def separators(self) -> str:
        value = self.get("IFS")
        return value if isinstance(value, str) and value != UNSET else _BLANKS

    def _counted(self, text: str) -> str:
        self.shell.budget.produce(len(text) + 100)
        return text

    def _split(self, word: list[Part]) -> list[str]:
        fields: list[str] = []
        current: list[str] = []

        def close() -> None:
            if current:
                fields.append(self._counted(settle_brackets("".join(current))))
                current.clear()

        for segment in self.segments(word):
            if segment is None:
                close()
            elif not segment[1]:
                self.shell.budget.produce(len(segment[0]))
                current.append(segment[0])
            else:
                pieces = split_fields(segment[0], self.separators())
                self.shell.budget.produce(len(segment[0]) + 20 * len(pieces))
                self.is_spread = self.is_spread or is_unknown(segment[0]) or not is_literal(self.separators())
                for at, piece in enumerate(pieces):
                    if at % 2 == 0:
                        current += [with_globs(piece)] if piece else []
                        continue
                    if piece.strip(_BLANKS):
                        current.append("")
                    close()
        close()
        return fields

    def segments(self, word: Word, splits: bool = True) -> Iterator[Segment]:
        for part in [word] if isinstance(word, str) else word:
            match part:
                case str():
                    yield part, False
                case Parameter() if self.frame.unreachable and any("/" in x for x in word if isinstance(x, str)):
                    # In `[ -n "$d" ] && rm -r "$d"/*`, that the variable is empty is the very reason it does not run.
                    found = list(parameters.expand(part, self, splits))
                    yield from found if any(each and each[0] for each in found) else [(UNKNOWN, False)]
                case Parameter():
                    yield from parameters.expand(part, self, splits)
                case Substitution():
                    outputs = self.shell.capture(part.body, self.frame, self.state)
                    output = self.pick(choice_of([each for text in outputs for each in _substituted(text)]))
                    if splits and not part.quoted:
                        output = with_outer_matches(str(output)) if len(word) > 1 else output
                    elif is_pattern(str(output)) and SOME not in str(output):
                        # The matches stay together here, until a later word splits them.
                        output = self.pick(choice_of([output, with_outer_matches(str(output))]))
                    yield str(output), not part.quoted
                case Tilde():
                    yield self._home(part.user), False
                case Bare():
                    yield part.text, True
                case Arithmetic():
                    self.calculate(self.text(part.expression))
                    yield NAME, False
                case ProcessSubstitution():
                    yield self._process(part), False

    def _process(self, part: ProcessSubstitution) -> str:
        frame = replace(self.frame, stdin=derived_from(self.frame.stdin or "")) if part.reads else self.frame
        outputs = self.shell.capture(part.body, replace(frame, forks=frame.forks + 1), self.state)
        return self.shell.world.pipe("" if part.reads else str(self.pick(choice_of([*outputs]))))

    def _home(self, user: str) -> str:
        name = {"": "HOME", "+": "PWD", "-": "OLDPWD"}.get(user)
        if name:
            value = self.variable(name)
            if value == UNSET:
                value = self.frame.environ.get(name)
            return value if isinstance(value, str) else UNKNOWN
        if user[0] in "+-" and not user[1:].isdigit():
            return f"~{user}"
        if user.lstrip("+-").isdigit():
            return UNKNOWN
        if user == "root":
            return "/root"
        # Without such a user, the word stays as it is.
        self._before_user = self._before_user or str(self.pick(Choice(["/home/", "~"])))
        return self._before_user + user

    def calculate(self, expression: str) -> None:
        """Arithmetic inside a word, where an error drops the whole line."""
        before = self.state
        if not arithmetic.evaluate(expression, self):
            self.abandon(before)
            self.abandon(self.state)

    def abandon(self, state: State) -> None:
        self.shell.abandoned = join(self.shell.abandoned, state)


def _with_hidden(field: str) -> list[str]:
    folder, slash, name = field.rpartition("/")
    return [field, f"{folder}{slash}.{name}"] if name.startswith(STAR) else [field]


def _substituted(output: str) -> list[str]:
    """What `$(...)` may give. If an unknown last line is empty, the line break before it goes too."""
    text = output.replace("\0", "").rstrip("\n")
    before = text.rstrip(UNKNOWN)
    return [text, before.rstrip("\n")] if before != text and before.endswith("\n") else [text]


def split_fields(text: str, separators: str) -> list[str]:
    """Fields at even positions, and the separators between them at odd ones."""
    if not is_literal(separators):
        return [derived_from(text)]
    blanks = "".join(char for char in _BLANKS if char in separators)
    others = re.escape("".join(char for char in separators if char not in _BLANKS))
    if blanks and others:
        return re.split(f"([{blanks}]+(?:[{others}][{blanks}]*)?|[{others}][{blanks}]*)", text)
    return re.split(f"([{blanks}]+)" if blanks else f"([{others}])", text) if separators else [text]
