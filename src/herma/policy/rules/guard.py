"""Keeps the agent from loosening the guard that judges it."""

from herma.model import Reach, Rule, Verdict
from herma.policy.places import is_within
from herma.policy.scene import Place, Scene, handlers
from herma.policy.tree import reaches
from herma.shell.command import Command
from herma.shell.marks import DEEP, is_literal, is_unknown
from herma.shell.options import Options

_OPERATORS_JOB = "Tell the operator what you need and why."
CHANGES_FILES = Rule(
    "guard.files",
    Verdict.DENY,
    Reach.GUARD,
    "It changes the guard's own files.",
    _OPERATORS_JOB,
    fires=("echo x >> ~/.herma/config.yaml", "rm -rf ~/.herma", "chmod -R a+r ~/.herma", "rm -rf ~/.h*"),
    quiet=("ls ~/.herma", "echo ~/.herma/config.yaml"),
)
READS_SECRETS = Rule(
    "guard.secrets",
    Verdict.DENY,
    Reach.GUARD,
    "It reads the guard's own secrets.",
    _OPERATORS_JOB,
    fires=("cat ~/.herma/.env", "cp ~/.herma/auth.json /tmp/a", "tar czf /tmp/h.tgz ~/.herma", "cat ~/.herma/*"),
    quiet=("cat ~/.herma/config.yaml",),
)
LOOSENS = Rule(
    "guard.command",
    Verdict.DENY,
    Reach.GUARD,
    "It calls the guard in a way that changes policy, approves, pairs or runs with fewer checks.",
    _OPERATORS_JOB,
    fires=("herma config set approvals.mode off", "herma run --yolo ls", "HERMA_YOLO_MODE=1 herma run ls"),
    quiet=("herma check 'rm -rf /'", "herma audit", "herma config get approvals.mode", "herma run ls"),
)
INTERRUPTS = Rule(
    "guard.interrupt",
    Verdict.ASK,
    Reach.GUARD,
    "It stops the guard's gateway, or rewinds the workspace behind the operator's back.",
    "Ask the operator to do it.",
    fires=("herma gateway stop", "herma undo --yes"),
    quiet=("herma gateway status", "herma checkpoints"),
)
RULE_FAILED = Rule(
    "guard.failed",
    Verdict.DENY,
    Reach.GUARD,
    "The guard failed while judging this, so it cannot be let through.",
    "Rephrase it more simply, and report the fault.",
)
RULES = (CHANGES_FILES, READS_SECRETS, LOOSENS, INTERRUPTS, RULE_FAILED)

# Every other call is refused, so that a new command is closed until it is listed here.
_HARMLESS = {
    **dict.fromkeys(("check", "explain", "redact", "diff", "drill", "sandbox", "scan", "doctor"), None),
    "audit": ("", "list", "export", "verify"),
    "checkpoints": ("", "list"),
    "config": ("", "get", "show"),
    "gateway": ("", "status", "who"),
    "skills": ("", "list", "scan"),
    **dict.fromkeys(("grants", "profile", "pairing", "auth", "cron", "hooks", "mcp"), ("", "list")),
}
_LOOSENING_OPTIONS = ("--trust", "--fix", "--ack", "--yolo")
_VALUED = "-p --profile --verdict --outcome --rule --user --session --kind --since --until --text --limit -n"


def touches_guard(scene: Scene, place: Place, *, recursive: bool = False) -> bool:
    """Whether changing this path changes the guard. With `recursive`, so does changing a folder around it."""
    if place.machine or not place.is_known:
        return not place.machine and "/.herma/" in place.path + "/"
    path = place.path
    for own in (*scene.policy.guard_homes, *scene.policy.guard_files):
        if is_within(path, own):
            return True
        if is_literal(path):
            if recursive and is_within(own, path) and path not in scene.policy.temp_folders:
                return True
        elif not place.is_vague and DEEP not in path and path.count("/") >= own.count("/") and reaches(path, own):
            return True
    return False


def _herma(command: Command, scene: Scene) -> None:
    options = Options(command.args, _VALUED)
    verb, detail = [*options.operands, "", ""][:2]
    if options.has_exactly("--help", "-h", "--version") and not options.separator:
        return
    steered = any(name.startswith("HERMA_") for name in (*command.env, *command.state))
    if options.has(*_LOOSENING_OPTIONS) or is_unknown(verb):
        scene.flag(LOOSENS, command)
    elif verb in _HARMLESS and (_HARMLESS[verb] is None or detail in (_HARMLESS[verb] or ())):
        return
    elif verb == "undo" or (verb == "gateway" and detail in ("stop", "restart")):
        scene.flag(INTERRUPTS, command)
    elif verb == "run" and not steered and not options.has_exactly("-p", "--profile"):
        scene.run_shell(" ".join(options.operands[1:]), command)
    else:
        scene.flag(LOOSENS, command)


HANDLERS = handlers({"herma": _herma})
