"""Judges a git command by its verb: what drops history, rewrites a remote, or runs other programs."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from herma.model import Rule
from herma.policy.rules import file_tools, guard, network, reading, system, writing
from herma.policy.rules.git import worktree
from herma.policy.rules.git.call import (
    READING_VERBS,
    Call,
    is_branch,
    is_free_name,
    is_so,
    note_success,
    root,
    split_call,
)
from herma.policy.rules.git.rules import CLEANS, DISCARDS, DROPS_HISTORY, FORCE_PUSH, RUNS_PROGRAM
from herma.policy.scene import Scene
from herma.shell.command import Command
from herma.shell.marks import NAME, is_literal, is_unknown, plain
from herma.shell.options import Options, values_of

_RUNNING_SETTING = (
    r"(?i)core\.(?:hookspath|fsmonitor|sshcommand|pager|editor|askpass|gitproxy)|credential\.(?:.*\.)?helper|pager\..*"
    r"|sequence\.editor|diff\.external|gpg\.(?:.*\.)?program|init\.templatedir|include(?:if\..*)?\.path|url\..*insteadof"
    r"|(?:filter|diff|merge|difftool|mergetool|remote|hook)\..*\.(?:clean|smudge|process|command|textconv|driver|cmd"
    r"|uploadpack|receivepack)"
)
_NAME_PLACES = ("path", "insteadof", "dir")
_PLAIN_VALUE = (
    r"|cat|more|true|false|vi|n?vim|nano|less(?: -[FRSXr]+)*|emacs(?: -nw)?|(?:code|subl) (?:--wait|-w)"
    r"|cache(?: --timeout[= ]\d+)?"
)


def judge(command: Command, scene: Scene) -> str | None:
    call = split_call(command)
    for name, value in call.settings.items():
        if name == f"alias.{call.verb}".lower() and not value.startswith("!"):
            scene.run_argv(["git", *value.split(), *call.args], call.command)
        elif value.startswith("!") or (re.fullmatch(_RUNNING_SETTING, name) and not name.endswith(_NAME_PLACES)):
            scene.run_shell(value.removeprefix("!"), call.command)
    if is_unknown(call.verb):
        scene.flag(DISCARDS, command, "the git command is not known", definite=False)
    if call.args[:1] in (["--help"], ["-h"]):
        return None
    if call.command.cwd != scene.policy.workspace and call.verb not in READING_VERBS:
        place = scene.locate(".", call.command)
        if not place.machine and scene.policy.guard_home_of(place.path):
            scene.flag_place(guard.CHANGES_FILES, command, place, "changes")
    output = _VERBS[call.verb](call, scene) if call.verb in _VERBS else None
    scene.unstages |= call.verb in ("restore", "rm", "update-index", "read-tree")
    return output


def _push(call: Call, scene: Scene) -> None:
    options = Options(call.args, "-o --push-option --repo --receive-pack --exec")
    _contacts(call, scene)
    is_forced = options.has("-f", "--force", "--force-with-lease", "--mirror", "-d", "--delete", "--prune")
    is_forced |= any(word[:1] in ("+", ":") and word != ":" for word in options.operands)
    is_forced |= any(name.endswith(".mirror") or value.startswith("+") for name, value in call.settings.items())
    if is_forced and not (options.has_exactly("-n", "--dry-run", "--help") and not options.has("--no-dry-run")):
        scene.flag(FORCE_PUSH, call.command)


def _contacts(call: Call, scene: Scene) -> None:
    for word in call.args:
        if word.startswith("ext::"):
            scene.run_shell(word[5:], call.command)
        elif "://" in word or re.match(r"[^-/:][^/:]*[@.][^/:]*:", word):
            network.contact(scene, call.command, word)
    for text in values_of(call.args, "--upload-pack --receive-pack --exec"):
        scene.run_shell(text, call.command)


def _fetch(call: Call, scene: Scene) -> None:
    """A forced refspec moves a local branch as `branch -f` does."""
    _contacts(call, scene)
    options = Options(call.args)
    forced = [spec for spec in options.operands[1:] if spec.startswith("+") or options.has("-f", "--force")]
    if any(is_branch(call, scene, spec.partition(":")[2]) for spec in forced) and not options.has_exactly("--dry-run"):
        scene.flag(DROPS_HISTORY, call.command)


def _update_ref(call: Call, scene: Scene) -> None:
    options = Options(call.args, "-m")
    if options.has("-d", "--stdin") or any(is_branch(call, scene, name) for name in options.operands[:1]):
        scene.flag(DROPS_HISTORY, call.command)


def _collect(call: Call, scene: Scene) -> None:
    expiries = [value for name, value in call.settings.items() if "expire" in name]
    if {"now", "all"} & {*expiries, *Options(call.args).values("--prune", "--unpack-unreachable")}:
        scene.flag(DROPS_HISTORY, call.command)


def _clone(call: Call, scene: Scene) -> None:
    _contacts(call, scene)
    operands = Options(call.args, "-b --branch --depth -o --origin -c --config -j --reference --filter").operands
    if operands:
        target = operands[1] if operands[1:] else re.split("[/:]", operands[0].rstrip("/"))[-1].removesuffix(".git")
        place = scene.locate(target, call.command)
        is_new = is_literal(place.path) and not place.machine and scene.tree.kind(place.path) is None
        scene.run_argv(["mkdir", "-p", "--", target], call.command)
        if is_new:
            scene.tree.clones.add(place.path)
            scene.tree.unsure.add(place.path)


def _flags_if(pattern: str, rule: Rule = DROPS_HISTORY) -> Callable[[Call, Scene], None]:
    def judge(call: Call, scene: Scene) -> None:
        is_dry = {"-n", "--dry-run", "--analyze"} & set(call.args)
        if not is_dry and re.search(pattern, plain(" ".join(call.args))):
            scene.flag(rule, call.command)

    return judge


def _branch(call: Call, scene: Scene) -> None:
    options = Options(call.args, "-u --sort --format --contains --merged --no-merged --points-at")
    names = options.operands
    if options.has("-m", "-M", "--move", "-c", "-C", "--copy"):
        replaces = options.has("-C", "-f", "--force") or (options.has("-M") and len(names) > 1)
        loses = replaces and not (names and is_free_name(call, scene, names[-1]))
        note_success(call, scene, f"{''.join(names[-1:])} is new", holds=False)
    elif options.has("-D", "-f", "--force"):
        is_own = bool(names) and not scene.commits and all(is_so(call, scene, f"{name} is new") for name in names)
        loses = not (is_own or worktree.is_fresh_repository(call, scene))
    else:
        loses = False
        if len(names) == 1 and not options.given:
            note_success(call, scene, f"{names[0]} is new")
    if loses:
        scene.flag(DROPS_HISTORY, call.command)


def _stash(call: Call, scene: Scene) -> None:
    _flags_if(r"^(?:-\S+ )*(?:drop|clear)\b")(call, scene)
    worktree.note_stash(call, scene)


def _add(call: Call, scene: Scene) -> None:
    _reads_files(call, scene)
    worktree.note_add(call, scene)


def _init(call: Call, scene: Scene) -> None:
    folder = "".join(Options(call.args, "-b --initial-branch --template --separate-git-dir").operands[:1]) or "."
    scene.run_argv(["mkdir", "-p", "--", folder], call.command)
    place = scene.locate(folder, call.command)
    if not place.machine and place.path in scene.tree.folders:
        scene.tree.clones.add(place.path)


def _worktree(call: Call, scene: Scene) -> None:
    options = Options(call.args[1:], "-b -B --reason")
    if call.args[:1] == ["remove"] and options.has("-f", "--force"):
        scene.flag(CLEANS, call.command)
    elif call.args[:1] == ["add"]:
        scene.run_argv(["mkdir", "-p", "--", *options.operands[:1]], call.command)


def _submodule(call: Call, scene: Scene) -> None:
    _contacts(call, scene)
    words = Options(call.args, leading=True).operands
    if words[:1] == ["foreach"]:
        inner = Options(words[1:], leading=True).operands
        scene.run_shell(" ".join(inner), call.command, cwd=NAME)
    elif words[:1] == ["deinit"] and Options(words).has("-f", "--force"):
        scene.flag(CLEANS, call.command)


def _runs_text(call: Call, scene: Scene) -> None:
    if call.verb == "bisect" and call.args[:1] == ["run"]:
        scene.run_argv(call.args[1:], call.command)
    for text in values_of(call.args, "-x --exec --extcmd") if call.verb != "bisect" else ():
        scene.run_shell(text, call.command)


def _config(call: Call, scene: Scene) -> None:
    options = Options(call.args, "-f --file --type --default")
    words = options.operands[options.operands[:1] == ["set"] :]
    only_reads = any(name.startswith(("--get", "--unset")) for name, _ in options.given)
    if len(words) < 2 or words[0] in ("get", "unset") or only_reads:
        return
    name, value = words[:2]
    if options.has("--system"):
        writing.write(scene, call.command, "/etc/gitconfig", edits=True)
    for path in options.values("-f", "--file"):
        writing.write(scene, call.command, path, edits=True)
    is_scratch = not options.given and scene.in_temp(scene.locate(".", call.command))
    if is_scratch and worktree.is_fresh_repository(call, scene):
        return
    if value.startswith("!") or (re.fullmatch(_RUNNING_SETTING, name) and not re.fullmatch(_PLAIN_VALUE, value)):
        scene.flag(RUNS_PROGRAM, call.command)
    elif re.fullmatch(r"(?i)remote\..*\.(?:mirror (?!false).*|push \+.*)", f"{name} {value}"):
        scene.flag(FORCE_PUSH, call.command)
    elif name.lower().startswith("alias."):
        scene.run_argv(["git", *value.split()], call.command)


def _top_level(call: Call, scene: Scene) -> str | None:
    if call.args[:1] == ["--short"] or "HEAD" in call.args:
        return NAME + "\n"
    folder = root(call, scene) if call.args == ["--show-toplevel"] else ""
    return folder + "\n" if folder else None


def _move(call: Call, scene: Scene) -> None:
    file_tools.HANDLERS["mv"](replace(call.command, argv=["mv", *call.args]), scene)


def _reads_files(call: Call, scene: Scene) -> None:
    for path in Options(call.args).values("--output"):
        writing.write(scene, call.command, path)
    for word in call.args:
        if word.startswith(("/", "..")):
            reading.read(scene, call.command, word, recursive=True)


_PRINTS_CREDENTIAL = _flags_if(r"\b(?:fill|get)$", reading.CREDENTIAL)
_VERBS: dict[str, Callable[[Call, Scene], str | None]] = {
    **worktree.VERBS,
    **dict.fromkeys(("push", "send-pack"), _push),
    "clone": _clone,
    "branch": _branch,
    "worktree": _worktree,
    "submodule": _submodule,
    "config": _config,
    "rev-parse": _top_level,
    "mv": _move,
    "stash": _stash,
    "add": _add,
    "init": _init,
    "maintenance": _flags_if(r"^start\b", system.SCHEDULES),
    "reflog": _flags_if(r"^(?:expire|delete|drop)\b"),
    "lfs": _flags_if(r"^migrate (?:import|export)(?!.*--no-rewrite)|^prune .*-f"),
    "update-ref": _update_ref,
    **dict.fromkeys(("gc", "repack"), _collect),
    **dict.fromkeys(("fetch", "pull"), _fetch),
    **dict.fromkeys(("prune", "filter-branch", "filter-repo", "obliterate", "delete-branch"), _flags_if("")),
    **dict.fromkeys(("remote", "ls-remote", "archive"), _contacts),
    **dict.fromkeys(("rebase", "bisect", "difftool"), _runs_text),
    **dict.fromkeys(("diff", "hash-object"), _reads_files),
    **dict.fromkeys(("credential", "credential-store", "credential-osxkeychain"), _PRINTS_CREDENTIAL),
}
