"""Docker's client. A grant covers the listed commands and options; any other needs approval for that exact call."""

import os
import re
import shlex
from collections.abc import Callable

from herma.backends.sandbox.plan import Plan
from herma.guard.host_tools.rules import CALL, MOUNT
from herma.guard.host_tools.staging import Stage
from herma.model import Finding, HermaError
from herma.policy.places import is_within
from herma.shell.options import Options

_CONTAINER = (
    "-d --detach -i --interactive -t --tty --rm --init --read-only -q --quiet -P --publish-all --no-healthcheck",
    "-a --attach --add-host --cap-drop -c --cpu-shares --cpus --cpuset-cpus --entrypoint -e --env --env-file --expose "
    "--gpus --group-add --health-cmd --health-interval --health-retries --health-timeout --health-start-period -h "
    "--hostname -l --label --link -m --memory --memory-swap --mount --name --net --network --network-alias "
    "--pids-limit --platform -p --publish --pull --restart --shm-size --stop-signal --stop-timeout --tmpfs --ulimit "
    "-u --user -v --volume -w --workdir",
)
_BUILD = (
    "--no-cache --pull -q --quiet --rm --force-rm --load --push --check",
    "-t --tag -f --file --build-arg --target --platform --label --progress --provenance --sbom --network --add-host",
)
# For each command that can name a path or a privilege: its harmless switches, and its harmless options with values.
_OPTIONS = {
    **dict.fromkeys(("run", "create"), _CONTAINER),
    **dict.fromkeys(("build", "buildx build"), _BUILD),
    "exec": ("-d --detach -i --interactive -t --tty", "-e --env --env-file -u --user -w --workdir"),
    "cp": ("-a --archive -L --follow-link -q --quiet", ""),
    **dict.fromkeys(("save", "export"), ("", "-o --output --platform")),
    "load": ("-q --quiet", "-i --input --platform"),
    "start": ("-a --attach -i --interactive", ""),
    "volume create": ("", "--name --label"),
    "network create": ("--internal --attachable --ipv6", "--label --subnet --gateway"),
}
_PLAIN = """
    ps ls list images logs inspect info version stats top port events history search pull push tag rm rmi remove prune
    stop kill restart pause unpause wait rename diff
"""
_GROUPS = {
    "volume": "create ls list inspect rm remove prune",
    "network": "create ls list inspect rm remove prune connect disconnect",
    "system": "df info prune events",
    "buildx": "build ls version du prune",
    "builder": "prune",
    "context": "ls list show",
    "manifest": "inspect",
}
# Anything else is a plug-in, or takes settings or credentials from a place that a command chose.
_ONLY_IF_APPROVED = "attach commit import update swarm service stack node secret config context manifest buildx"
_PLAIN_NETWORK = r"(?!host$)[\w.-]+"
_INPUT = r"-|-[dt]*i[dt]*|--interactive(=true)?|-f-|--file=-"
VARIABLES = ("DOCKER_BUILDKIT", "DOCKER_DEFAULT_PLATFORM", "BUILDKIT_PROGRESS")


class Reach:
    """Collects what one call needs beyond the grant."""

    def __init__(self, argv: list[str], cwd: str, workspace: str, plan: Plan, stage: Stage | None) -> None:
        """Without a `stage` it only foresees, and copies nothing."""
        self.cwd, self.stage = cwd, stage
        self._argv, self._workspace, self._plan = argv, workspace, plan
        self.findings: list[Finding] = []
        self.is_verbatim = False
        """Its paths were not replaced, so it has to run in the command's own folder."""

    def beyond(self, what: str, state: str = "") -> None:
        self.findings.append(CALL.finding(what, f"{shlex.join(self._argv)} [{state or what}]"))

    def read(self, path: str) -> str:
        return self.stage.copy(path) if self.stage and path != "-" else path

    def context(self, path: str) -> str:
        if "://" in path or path.startswith(("git@", "github.com/")):
            self.beyond(f"builds from {path}")
            return path
        if not self.stage or path == "-":
            return path
        return self.stage.copy(os.path.join(self.cwd, path), self.stage.ignored_by_docker(path))

    def mount(self, source: str, target: str, is_read_only: bool) -> tuple[str, dict[str, str]]:
        """The path to mount, and the protected ones to mount read-only on top, by their place in the container."""
        named = os.path.normpath(os.path.join(self.cwd, source))
        path = os.path.realpath(self._plan.host_path(named) or named)
        if any(is_within(path, sealed) for sealed in self._plan.sealed[:2]):
            raise HermaError("Herma's own files cannot be mounted.")
        if ":" in path:
            raise HermaError(f"{path} cannot be mounted: docker would cut it at the colon.")
        is_inside = is_within(path, self._workspace) and self._plan.is_writable(path)
        if not is_inside or (self._plan.is_protected(path) and not is_read_only):
            self.beyond(f"mounts {path}")
        elif path != self._workspace or not (is_read_only or self._plan.has_mounts):
            self.findings.append(MOUNT.finding(f"mounts {path}", path))
        if is_read_only or not is_inside:
            return path, {}
        # Whole top-level entries, which the sandbox's mounts keep commands from swapping for links.
        held = (each for each in (*self._plan.protected, *self._plan.installation) if os.path.lexists(each))
        tops = {each[len(path) + 1 :].partition("/")[0] for each in held if is_within(each, path) and each != path}
        return path, {
            f"{target.rstrip('/')}/{top}": f"{path}/{top}"
            for top in sorted(tops)
            if not os.path.islink(f"{path}/{top}")
        }

    def network(self, name: str) -> None:
        if not re.fullmatch(_PLAIN_NETWORK, name):
            self.beyond(f"joins the network {name}")


def split_verb(args: list[str]) -> tuple[str, list[str]]:
    if args[0] in ("container", "image") and args[1:]:
        return args[1], args[2:]
    return (" ".join(args[:2]), args[2:]) if args[0] in _GROUPS else (args[0], args[1:])


def refusal(args: list[str]) -> str:
    verb = split_verb(args)[0]
    known = (*_OPTIONS, *_PLAIN.split(), *_GROUPS, *_ONLY_IF_APPROVED.split(), "compose")
    if verb.startswith("-"):
        return f"`docker {verb}` may not run on the host, which uses the engine and the settings that you chose."
    if verb.partition(" ")[0] not in known or verb == "buildx bake":
        return f"`docker {verb}` is not one of the built-in commands that may run on the host."
    return ""


def rewritten(args: list[str], reach: Reach, variable: Callable[[str], str | None]) -> tuple[list[str], list[str]]:
    """The arguments for the host, and the containers that they enter. Each option is spelled out as it was read."""
    verb, rest = split_verb(args)
    group, _, action = verb.partition(" ")
    if verb not in _OPTIONS:
        if verb not in _PLAIN.split() and action not in _GROUPS.get(group, "-").split():
            reach.beyond(f"`docker {verb}` is not covered by a grant for docker")
            reach.is_verbatim = True
        return args, []
    switches, valued = _OPTIONS[verb]
    options = Options(rest, valued, leading=verb in ("run", "create", "exec"))
    if unknown := [name for name, _ in options.given if name not in f"{switches} {valued}".split()]:
        # How the rest would be read is not known, so it goes as the person saw it.
        reach.beyond(f"uses {', '.join(dict.fromkeys(unknown))}")
        reach.is_verbatim = True
        return args, []
    words = args[: len(args) - len(rest)]
    for name, value in options.given:
        value = value.removeprefix("=") if value and len(name) == 2 else value
        words += [name if value is None else f"{name}={value}"] if name in switches.split() else []
        words += _option(name, value or "", reach, variable) if name in valued.split() else []
    operands = options.operands
    if verb.endswith("build"):
        operands = list(map(reach.context, operands))
    containers = operands[:1] if verb == "exec" else operands if verb == "start" else []
    if verb == "cp":
        operands, containers = copied(operands, reach)
    return [*words, *["--"] * any(word.startswith("-") for word in operands[:1] if word != "-"), *operands], containers


def reads_input(args: list[str]) -> bool:
    """Input is taken only then, so that a loop around the call keeps its own."""
    return split_verb(args)[0] == "load" or any(re.fullmatch(_INPUT, word) for word in args)


def copied(operands: list[str], reach: Reach) -> tuple[list[str], list[str]]:
    words, containers = [], []
    for at, word in enumerate(operands):
        if found := re.match(r"(\w[\w.-]*):", word):
            containers.append(found[1])
        elif reach.stage and word != "-":
            word = reach.stage.target(word) if at else reach.stage.copy(word)
        words.append(word)
    return words, containers


def _option(name: str, value: str, reach: Reach, variable: Callable[[str], str | None]) -> list[str]:
    if name in ("-v", "--volume"):
        return volume(value, reach)
    if name == "--mount":
        return _mount(value, reach)
    if name in ("--env-file", "-f", "--file", "-i", "--input"):
        value = reach.read(os.path.join(reach.cwd, value) if value != "-" else value)
    elif name in ("-o", "--output") and reach.stage:
        value = reach.stage.target(value)
    elif name in ("--net", "--network"):
        reach.network(value)
    elif name in ("-e", "--env", "--build-arg") and "=" not in value:
        known = variable(value)
        return [] if known is None else [name, f"{value}={known}"]
    return [name, value]


def _read_only(places: dict[str, str]) -> list[str]:
    return [word for there, here in places.items() for word in ("-v", f"{here}:{there}:ro")]


def volume(value: str, reach: Reach) -> list[str]:
    source, colon, rest = value.partition(":")
    if not colon or re.fullmatch(r"\w[\w.-]*", source):
        return ["-v", value]
    target, _, modes = rest.partition(":")
    path, protected = reach.mount(source, target, "ro" in modes.split(",") and "rw" not in modes)
    return ["-v", f"{path}:{rest}", *_read_only(protected)]


def _mount(value: str, reach: Reach) -> list[str]:
    pairs = [field.partition("=") for field in value.split(",")]
    spellings = {"src": "source", "dst": "target", "destination": "target", "ro": "readonly"}
    fields = {spellings.get(key, key): text for key, _, text in pairs}
    is_plain = set(fields) <= {"type", "source", "target", "readonly", "tmpfs-size", "consistency"} and '"' not in value
    if not is_plain or len(fields) < len(pairs) or fields.get("type", "volume") not in ("bind", "volume", "tmpfs"):
        reach.beyond(f"mounts {value}")
    elif fields.get("type") == "bind":
        is_read_only = fields.get("readonly") in ("", "true", "1")
        fields["source"], protected = reach.mount(fields.get("source", ""), fields.get("target", ""), is_read_only)
        if not set(fields["source"]).isdisjoint(',"'):
            reach.beyond(f"mounts {fields['source']}")
        return [
            "--mount",
            ",".join(f"{key}={text}" if text else key for key, text in fields.items()),
            *_read_only(protected),
        ]
    return ["--mount", value]
