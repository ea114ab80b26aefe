"""Sorts a program's arguments into options and operands, as getopt would."""

from collections.abc import Sequence
from functools import cache


@cache
def _name_set(names: str) -> frozenset[str]:
    return frozenset(names.split())


class Options:
    """`valued` lists, with spaces between, the options that take a value.

    With `leading`, options end at the first operand, as for a program that starts another.
    """

    def __init__(self, args: Sequence[str], valued: str = "", *, leading: bool = False) -> None:
        self.given: list[tuple[str, str | None]] = []
        self.operands: list[str] = []
        self.separator: int | None = None
        """How many operands came before `--`."""
        takes_value = _name_set(valued)
        rest = iter(args)
        for arg in rest:
            if arg == "--":
                self.separator = len(self.operands)
                self.operands += rest
            elif len(arg) < 2 or arg[0] != "-":
                self.operands.append(arg)
                if leading:
                    self.operands += rest
            elif arg in takes_value:
                self.given.append((arg, next(rest, "")))
            elif arg[1] == "-":
                name, equals, value = arg.partition("=")
                self.given.append((name, value if equals else None))
            else:
                for at in range(1, len(arg)):
                    name = "-" + arg[at]
                    if name in takes_value:
                        self.given.append((name, arg[at + 1 :] or next(rest, "")))
                        break
                    self.given.append((name, None))

    def has(self, *names: str) -> bool:
        """Whether any is given, counting abbreviations such as `--recur`. For options that make things worse."""
        for given, _ in self.given:
            if given in names or (len(given) > 2 and any(name.startswith(given) for name in names)):
                return True
        return False

    def has_exactly(self, *names: str) -> bool:
        """For options that make a command safe, such as `--dry-run`."""
        for given, value in self.given:  # noqa: SIM110 (a generator costs three times as much)
            if given in names and value not in ("false", "0", "none"):
                return True
        return False

    def values(self, *names: str) -> list[str]:
        return [value for given, value in self.given if given in names and value is not None] if self.given else []

    def value(self, *names: str) -> str | None:
        values = self.values(*names)
        return values[-1] if values else None


def values_of(args: Sequence[str], names: str) -> list[str]:
    """The values of a few options, where no others matter."""
    return Options(args, names).values(*names.split())
