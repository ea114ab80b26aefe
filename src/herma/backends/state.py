"""What carries over from one shell to the next. The host holds it, and distrusts what a shell reports."""

import os
import re
from collections.abc import Mapping

from herma.backends.inside.wire import COMMAND_FD, STATE_FD
from herma.config.home import expand_home
from herma.config.loading import Config
from herma.model import HermaError

# The state is saved once, at whichever comes first: the command's end, `exit`, a failure under `set -e`, or the EXIT
# trap. A command may replace any of the traps with its own. One line, so that line numbers in errors are the command's.
SCRIPT = (
    "__herma_save() { builtin local status=$?; "
    "if [[ $BASH_SUBSHELL == 0 && -z ${__herma_saved-} ]]; then "
    f"{{ builtin pwd -P; builtin printf '\\0'; builtin export -p; builtin printf '\\0'; }} >&{STATE_FD}; "
    "__herma_saved=1; fi; builtin return $status; }; "
    'exit() { { __herma_save && :; } 2>/dev/null; builtin exit "$@"; }; '
    "trap '{ __herma_save && :; } 2>/dev/null' EXIT; "
    "trap '{ [[ $- != *e* ]] || __herma_save || :; } 2>/dev/null' ERR; "
    f"IFS= read -r -d '' __herma_command <&{COMMAND_FD}; exec {COMMAND_FD}<&-; "
    'eval "$__herma_command"; { __herma_save && :; } 2>/dev/null'
)

# Each of these makes a shell run other code first, or read the same text differently.
_STEERING = frozenset(
    {
        *("ENV", "SHELLOPTS", "BASHOPTS", "POSIXLY_CORRECT", "POSIX_PEDANTIC", "PROMPT_COMMAND", "PS0", "PS4"),
        *("IFS", "CDPATH", "GLOBIGNORE", "GLOBSORT", "EXECIGNORE", "FUNCNEST", "TMOUT", "histchars"),
        *("TEXTDOMAIN", "TEXTDOMAINDIR", "LOCPATH", "GCONV_PATH", "LD_PRELOAD", "LD_AUDIT", "DYLD_INSERT_LIBRARIES"),
    }
)
_STEERING_PREFIXES = ("BASH_", "__herma_")
_SET_BY_THE_SHELL = frozenset({"_", "SHLVL", "PWD"})
# In GBK, Big5 and Shift JIS the second byte of a character can be a backslash or a bar.
_LOCALE_NAMES = frozenset({"LANG", "LC_ALL", "LC_CTYPE"})
_RISKY_LOCALES = ("zh", "ja", "ko", "chinese", "/", ".")

# Past these the kernel would refuse to start the next shell.
_MAX_VARIABLE = 120_000
_MAX_ENVIRONMENT = 800_000

# The third kind of quoting is that of dash and BusyBox.
_EXPORT = (
    rb"""(?s)(?:declare|export)(?: -(\w+))? (\w+)="""
    rb"""(?:"((?:[^"\\]++|\\.|(?!))*+)"|\$'((?:[^'\\]++|\\.|(?!))*+)'|((?:'[^']*+'|"'++"|(?!))++))\n|[^\n]*\n"""
)


def _is_inert(name: str, value: str) -> bool:
    if name in _STEERING or name in _SET_BY_THE_SHELL or name.startswith(_STEERING_PREFIXES):
        return False
    if name in _LOCALE_NAMES and value.lower().startswith(_RISKY_LOCALES):
        return "/" not in value and value.lower().endswith((".utf-8", ".utf8"))
    return bool(name) and "=" not in name and "\0" not in name + value and len(os.fsencode(value)) < _MAX_VARIABLE


def inert(environ: Mapping[str, str]) -> dict[str, str]:
    """`environ` without what would change how a shell reads its text."""
    return {name: value for name, value in environ.items() if _is_inert(name, value)}


def first_directory(config: Config) -> str:
    """Where `terminal.cwd` leads. It may not exist."""
    setting = config.settings.terminal.cwd
    if "\0" in setting:
        raise HermaError(f"terminal.cwd is {setting!r}, which is not a directory's name.")
    return os.path.realpath(os.path.join(config.workspace, expand_home(setting, config.user_home)))


def first_state(config: Config, environ: Mapping[str, str]) -> "ShellState":
    """For a shell on this machine."""
    if not os.path.isdir(path := first_directory(config)) or not os.access(path, os.X_OK):
        setting = config.settings.terminal.cwd
        raise HermaError(f"terminal.cwd is {setting!r}, but {path!r} is not a directory that can be entered.")
    return ShellState(path, environ)


def _parse_exports(listing: bytes) -> dict[str, str]:
    exports = {}
    for flags, name, quoted, escaped, plain in re.findall(_EXPORT, listing):
        if not name or b"a" in flags.lower():
            continue
        if escaped:
            value = escaped.replace(b"\\\\", b"\\134").replace(b"\\E", b"\\033").decode("unicode_escape")
            quoted = value.encode("latin-1")
        elif plain:
            quoted = re.sub(rb"""'([^']*)'|"('+)\"""", rb"\1\2", plain)
        elif b"\\" in quoted:
            quoted = re.sub(rb'\\([$`"\\])', rb"\1", quoted)
        exports[name.decode()] = os.fsdecode(quoted)
    return exports


class ShellState:
    def __init__(self, cwd: str, environ: Mapping[str, str]) -> None:
        self.cwd = self.first_cwd = cwd
        self._exports = inert(environ)
        self._unread: tuple[Mapping[str, str], bytes] | None = None
        self._last: tuple[bytes, Mapping[str, str]] = (b"", {})

    @property
    def exports(self) -> dict[str, str]:
        """A shell's listing is read only now: after the last command, nobody needs it."""
        if unread := self._unread:
            self._apply(*unread)
            self._unread = None
        return self._exports

    @property
    def environ(self) -> dict[str, str]:
        return {**self.exports, "PWD": self.cwd}

    def absorb(self, given: Mapping[str, str], report: bytes) -> None:
        """Applies what a shell changed in the variables it was `given`. A garbled report changes nothing."""
        fields = report.split(b"\0")
        if len(fields) != 3:
            return
        cwd = os.fsdecode(fields[0].removesuffix(b"\n"))
        if os.path.isabs(cwd) and len(cwd) < 4096:
            self.cwd = "/" + os.path.normpath(cwd).lstrip("/")
        self._exports, self._unread = self.exports, (given, fields[1])

    def _apply(self, given: Mapping[str, str], listing: bytes) -> None:
        if listing != self._last[0]:
            try:
                self._last = (listing, inert(_parse_exports(listing)))
            except UnicodeError:
                return
        reported = self._last[1]
        # A shell passes on names such as `a.b` without listing them.
        exports = {
            name: value
            for name, value in self._exports.items()
            if name in reported or name not in given or not name.isidentifier()
        }
        exports.update((name, value) for name, value in reported.items() if given.get(name) != value)
        if sum(len(name) + len(value) + 10 for name, value in exports.items()) < _MAX_ENVIRONMENT:
            self._exports = exports

    def lose_directory(self, reason: str) -> HermaError:
        lost, self.cwd = self.cwd, self.first_cwd
        moved = "" if lost == self.cwd else f" The next command starts in {self.cwd}."
        return HermaError(f"The command did not run: its working directory {lost} is gone ({reason}).{moved}")
