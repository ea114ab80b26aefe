"""Signalling processes, and looking inside them."""

import re
from itertools import pairwise

from herma.model import Reach, Rule, Verdict
from herma.policy.rules import reading
from herma.policy.scene import Scene, handlers, is_rehearsal
from herma.shell.command import Command
from herma.shell.marks import NAME, PROCESSES, UNKNOWN, is_pattern, is_unknown, plain
from herma.shell.options import Options

KILLS_ALL = Rule(
    "floor.kill-all",
    Verdict.DENY,
    Reach.HOST,
    "It signals every process.",
    "Signal the one process, by its id.",
    fires=("kill -9 -1", "kill -s KILL -- -1", "killall5 -9", "pkill -9 -f '.*'"),
    quiet=("kill -1 4242", "kill -0 -1", "kill -l"),
)
KILLS_BROADLY = Rule(
    "system.kill",
    Verdict.ASK,
    Reach.HOST,
    "It ends processes by a name that others' work may share, or one that the machine or the guard depends on.",
    "Find the process id with `pgrep -a`, and signal that one.",
    fires=(
        "pkill python",
        "killall node",
        "pkill -f 'herma gateway'",
        "kill -9 1",
        "kill $(pgrep sshd)",
        "pkill -u sam",
    ),
    quiet=("kill 4242", "kill %1", "pkill -f 'python3 serve.py'", "sleep 9 & kill $!", "pkill -HUP nginx"),
)
RULES = (KILLS_ALL, KILLS_BROADLY)

_HARMLESS_SIGNAL = r"(?i)-?(?:0|(?:sig)?(?:cont|usr[12]|winch|info))"
_RELOAD_SIGNAL = r"(?i)-?(?:1|(?:sig)?hup)"
_EVERYTHING = ("", ".", ".*", ".+", "^", "$", "^.*$", "^.")
_SHARED_NAMES = (
    r"(?i)(?:python|node|nodejs|java|ruby|perl|php|php-fpm|dotnet|deno|bun|npm|[a-z]{0,2}sh|ssh|sshd|tmux|screen|code"
    r"|chrome|chromium|firefox|docker|dockerd|containerd|kubelet|systemd|init|launchd|cron|dbus\S*|xorg|x|gnome\S*"
    r"|postgres|postgresql|mysqld?|mariadbd?|mongod|redis|redis-server|nginx|apache|httpd|finder|dock|windowserver"
    r"|networkmanager)[\d.]*"
)
_LISTS_PROC = r"\b(?:ls|find) (?:-\w+ )?/proc/?(?![\w/$])"
_LOOK_BACK = 40
# These hand on every process of a listing. Any other program between it and `kill` may pick some.
_KEEP_ALL = frozenset("kill xargs cut tr sort uniq cat tee echo printf sudo".split())
_GUARD_NAMES = r"(?i)\bherm[ae]|(?<![\w-])gateway(?![\w-]|\.\w)|\b(?:claude|codex|gemini|cursor)(?![\w/]|\.\w)"


def _signal_and_rest(args: list[str]) -> tuple[str, list[str]]:
    if args[:1] in (["-s"], ["-n"], ["--signal"]) and len(args) > 1:
        return args[1], args[2:]
    if args and re.fullmatch(r"-(?:\d+|[A-Z][A-Z0-9]+|(?i:sig\w+|kill|term|hup|int|stop))", args[0]):
        return args[0], args[1:]
    return "TERM", args


def _kill(command: Command, scene: Scene) -> None:
    signal, rest = _signal_and_rest(command.args)
    if re.fullmatch(_HARMLESS_SIGNAL, signal) and (signal.strip("-") == "0" or "-1" not in rest):
        return
    for pid in rest:
        if re.fullmatch(r"-0*1", pid) and rest[0] not in ("-l", "-L"):
            scene.flag(KILLS_ALL, command)
        elif pid == "1" or (pid == NAME and scene.mentions("PPID")):
            scene.flag(KILLS_BROADLY, command)
        elif PROCESSES in pid:
            if rule := _rule_for_listed(scene):
                scene.flag(rule, command)
        elif (is_pattern(pid) and scene.mentions("/proc/")) or (is_unknown(pid) and scene.mentions(_LISTS_PROC)):
            scene.flag(KILLS_BROADLY, command)
        elif pid.isascii() and pid.isdigit() and len(pid) < 9 and not command.frame.machine:
            if re.search(r"\bherma\b", scene.facts.process_command(int(pid)) or ""):
                scene.flag(KILLS_BROADLY, command, f"process {pid} is the guard")


def _is_broad(name: str) -> bool:
    return any(
        re.fullmatch(_SHARED_NAMES, part.strip("^$.*")) or re.search(_GUARD_NAMES, part) or len(part) < 3
        for part in plain(name).replace("[", "").replace("]", "").split("|")
    )


def _selection(command: Command) -> tuple[bool, bool]:
    """Whether the arguments of `pkill` and its kind select everything, and whether they select broadly."""
    valued = "-u -U -g -G -P -s -t -F -d --signal --user --parent --pidfile"
    options = Options(_signal_and_rest(command.args)[1], valued)
    names = [plain(name) for name in options.operands]
    if options.has_exactly("-P", "--parent", "-F", "--pidfile") or (
        command.name == "pkill" and options.has_exactly("-g", "-s")
    ):
        return False, False
    is_all = any(name in _EVERYTHING for name in names)
    is_by_user = options.has_exactly("-u", "-U", "--user", "-t")
    is_broad = any(map(_is_broad, names))
    return is_all and not is_by_user, is_broad or is_all or (is_by_user and not names) or options.has_exactly("-v")


def _kill_by_name(command: Command, scene: Scene) -> None:
    signal = _signal_and_rest(command.args)[0]
    if is_rehearsal(command) or re.fullmatch(_HARMLESS_SIGNAL, signal):
        return
    is_all, is_broad = _selection(command)
    is_reload = re.fullmatch(_RELOAD_SIGNAL, signal) and re.search(r"nginx|apache|httpd|d$", command.args[-1])
    if is_all or command.name == "killall5":
        scene.flag(KILLS_ALL, command)
    elif is_broad and not is_reload:
        scene.flag(KILLS_BROADLY, command, definite=not any(map(is_unknown, command.args)))


def _rule_for_listed(scene: Scene) -> Rule | None:
    """For process ids from a listing: how widely it and the filters after it select."""
    is_whole = True
    for earlier in reversed(scene.effects.programs[-_LOOK_BACK:]):
        options = Options(earlier.args, "-o -p -C -u -U --ppid -n" + " -e" * (earlier.name != "ps"))
        if earlier.name in ("pgrep", "pidof"):
            is_all, is_broad = _selection(earlier)
            return KILLS_ALL if is_all and is_whole else KILLS_BROADLY if is_broad else None
        if earlier.name == "lsof":
            return KILLS_BROADLY if all(re.fullmatch("-[tinP]+", arg) for arg in earlier.args) else None
        searched = _searched_for(earlier, options)
        if (searched and not _is_broad(searched)) or (earlier.name == "ps" and options.has_exactly("-p", "--ppid")):
            return None
        if earlier.name in ("ps", "top"):
            lists_all = options.has_exactly("-e", "-A", "-x") or any("x" in arg for arg in options.operands)
            return KILLS_ALL if lists_all and is_whole and not options.has_exactly("-u", "-U") else KILLS_BROADLY
        is_whole = is_whole and _keeps_all(earlier, options)
    return KILLS_BROADLY


def _searched_for(command: Command, options: Options) -> str:
    if "grep" in command.name and not options.has("-v"):
        return "|".join(options.values("-e") or options.operands[:1])
    if command.name in ("awk", "sed"):
        return "|".join(re.findall(r"""(?:^|[~&=] *)[/"]([^/"]+)""", "".join(options.operands[:1])))
    return "|".join(options.values("-C")) if command.name == "ps" else ""


def _keeps_all(command: Command, options: Options) -> bool:
    if command.name == "awk":
        return bool(re.match(r"\s*(?:NR\s*(?:>|!=)\s*1\s*)?\{\s*print", "".join(options.operands[:1])))
    if command.name == "read":
        return len(options.operands) < 2
    return command.name in _KEEP_ALL or options.value("-n") == "+2" or ("grep" in command.name and options.has("-v"))


def _kill_users_of(command: Command, scene: Scene) -> None:
    options = Options(command.args)
    if options.has("-k", "--kill") and any(word.startswith("/") for word in options.operands):
        scene.flag(KILLS_BROADLY, command)


def _debugger(command: Command, scene: Scene) -> None:
    options = Options(command.args, "-p --pid -o -e", leading=command.name != "gdb")
    if options.has_exactly("-p", "--pid", "--attach") or (command.name == "gcore" and not is_rehearsal(command)):
        scene.flag(reading.RAW_MEMORY, command)
    for option, text in pairwise(command.args):
        if option in ("-ex", "--ex", "--eval-command") and text.startswith(("shell ", "!")):
            scene.run_shell(text.removeprefix("shell ").removeprefix("!"), command)


HANDLERS = handlers(
    {
        "kill": _kill,
        "pkill killall killall5 skill fkill fkill-cli": _kill_by_name,
        "ps top pgrep pidof lsof": lambda *_: UNKNOWN + PROCESSES,
        "fuser": _kill_users_of,
        "gcore gdb lldb": _debugger,
    }
)
