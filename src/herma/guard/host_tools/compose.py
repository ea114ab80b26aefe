"""Docker Compose. The sandbox resolves the project's files into one model, and the host runs a checked copy of that."""

import hashlib
import json
import os
import re
from typing import Any

from herma.guard.host_tools.docker import Reach, copied, volume
from herma.guard.host_tools.host import Host
from herma.model import HermaError
from herma.shell.options import Options

_PROJECT_OPTIONS = "-f --file -p --project-name --profile --env-file --project-directory --progress --ansi --parallel"
_FOR_THE_HOST = ("--profile", "--progress", "--ansi", "--parallel", "--dry-run")
_VERBS = """
    up down start stop restart kill pause unpause ps ls logs top port images pull push build create rm run exec cp
    events wait stats version
"""
# These start or enter containers, or run their hooks. For the others, what a container may do is not in question.
_USE_THE_PROJECT = ("up", "start", "restart", "build", "create", "run", "exec", "cp", "down", "stop", "rm")
_RISKY_OPTIONS = (
    r"--(?:privileged|cap-add|ssh|env-from-file|watch|builder|volume(?!s)|file|env-file|project-dir)|-\w*[vw]"
)
_ONE_OFF_VALUED = (
    "-e --env -u --user -w --workdir --name -p --publish --entrypoint -l --label --index -v --volume --pull"
)
_ONE_OFF_SWITCHES = """
    -d --detach --rm -T --no-TTY --no-tty -i --interactive -t --tty --no-deps --build -P --service-ports -q --quiet
    --quiet-pull --use-aliases --remove-orphans
"""
_KEYS = {
    "project": "name services networks volumes version",
    "service": """
        image build command entrypoint environment ports expose volumes networks network_mode depends_on healthcheck
        restart container_name hostname domainname user working_dir labels profiles tty stdin_open init read_only tmpfs
        platform pull_policy stop_signal stop_grace_period shm_size mem_limit mem_reservation cpus cpu_shares ulimits
        extra_hosts dns links cap_drop group_add deploy scale logging pids_limit attach develop
    """,
    "build": "context dockerfile dockerfile_inline args target labels tags platforms no_cache pull",
    "volumes": "name external labels",
    "networks": "name external labels internal attachable ipam enable_ipv6",
}
_DEFAULT_DRIVERS = {"volumes": "local", "networks": "bridge"}
# The first four read more files on the host, and the others run a program there.
_NEVER = ("include", "extends", "env_file", "label_file", "provider", "models")


def split(args: list[str]) -> tuple[Options, str]:
    options = Options(args, _PROJECT_OPTIONS, leading=True)
    return options, "".join(options.operands[:1])


def rewritten(host: Host, program: list[str], args: list[str], reach: Reach) -> tuple[list[str], list[str]]:
    """The arguments for the host, and the containers that they may enter."""
    options, verb = split(args)
    if verb not in _VERBS.split():
        raise HermaError(f"`docker compose {verb}` is not one of the commands that may run on the host.")
    if verb in ("ls", "version"):
        return options.operands, []
    start = args[: len(args) - len(options.operands)]
    rest = _own_arguments(verb, options.operands[1:], reach)
    asked = len(reach.findings)
    try:
        text = host.call.output_of(*program, *start, "--profile", "*", "config", "--format", "json")
        model = json.loads(text)
        if "$" in text.replace("$$", "") or "\\u0024" in text:
            raise ValueError("a variable was left in it")
        _Checker(reach, text, builds=verb in ("up", "build", "create", "run")).project(model)
    except (ValueError, TypeError, AttributeError, KeyError) as error:
        raise HermaError(f"The Compose project cannot be read: {error}.") from None
    if verb not in _USE_THE_PROJECT:
        del reach.findings[asked:]
    with open(path := f"{host.folder}/compose.json", "w") as file:
        json.dump(model, file)
    kept = [name if value is None else f"{name}={value}" for name, value in options.given if name in _FOR_THE_HOST]
    # The project's name may be that of one of the user's own, whose containers were made from other files.
    containers = host.ask(*program, "-f", path, "ps", "-aq", quietly=True)[1] if verb in ("exec", "cp") else ""
    return ["-f", path, *kept, verb, *rest], containers.split()


def _own_arguments(verb: str, args: list[str], reach: Reach) -> list[str]:
    if verb == "cp":
        options = Options(args, "--index")
        return [*(f"{n}={v}" if v else n for n, v in options.given), "--", *copied(options.operands, reach)[0]]
    if verb not in ("run", "exec"):
        risky = [word for word in args if re.match(_RISKY_OPTIONS, word) and verb not in ("down", "rm")]
        if risky:
            reach.beyond(f"uses {risky[0]}")
        return args
    options, words = Options(args, _ONE_OFF_VALUED, leading=True), []
    for name, value in options.given:
        if name in ("-v", "--volume"):
            words += volume((value or "").removeprefix("="), reach)
        elif name in _ONE_OFF_VALUED.split():
            words += [name, value or ""]
        elif name in _ONE_OFF_SWITCHES.split():
            words.append(name if value is None else f"{name}={value}")
        else:
            reach.beyond(f"uses {name}")
            return args
    return [*words, *["--"] * (options.separator is not None), *options.operands]


class _Checker:
    def __init__(self, reach: Reach, text: str, builds: bool) -> None:
        self._reach, self._builds = reach, builds
        self._digest = hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
        self._contexts: dict[str, str] = {}

    def _keys(self, kind: str, owner: str, mapping: dict[str, Any]) -> None:
        for key, value in mapping.items():
            if key in _NEVER and value:
                raise ValueError(f"{owner} has `{key}`, which the host would have to follow")
            is_default = key == "driver" and value == _DEFAULT_DRIVERS.get(kind)
            if value and key not in _KEYS[kind].split() and not key.startswith("x-") and not is_default:
                # An approval holds for these files as they are now.
                self._reach.beyond(f"{owner} has {key}: {json.dumps(value)[:200]}", f"project {self._digest}")

    def project(self, model: dict[str, Any]) -> None:
        self._keys("project", "the project", model)
        for kind in _DEFAULT_DRIVERS:
            for name, each in (model.get(kind) or {}).items():
                self._keys(kind, name, each or {})
                if kind == "networks":
                    self._reach.network((each or {}).get("name", name))
        for name, service in model["services"].items():
            self._keys("service", name, service)
            if not (mode := service.get("network_mode", "none")).startswith("service:"):
                self._reach.network(mode)
            if "volumes" in service:
                service["volumes"] = [mount for each in service["volumes"] for mount in self._mounts(each)]
            if build := service.get("build"):
                self._keys("build", name, build)
                self._build(build)

    def _mounts(self, mount: dict[str, Any]) -> list[dict[str, Any]]:
        if mount["type"] in ("volume", "tmpfs"):
            return [mount]
        path, protected = self._reach.mount(mount["source"], mount["target"], mount.get("read_only") is True)
        if "$" in path:
            raise ValueError(f"{path} would be read as a variable")
        added = [{"type": "bind", "source": here, "target": at, "read_only": True} for at, here in protected.items()]
        return [{**mount, "source": path}, *added]

    def _build(self, build: dict[str, Any]) -> None:
        context = build.get("context", ".")
        if not self._builds:
            build["context"] = "."
            return
        if "dockerfile_inline" not in build and "://" not in context:
            dockerfile = os.path.join(self._reach.cwd, context, build.get("dockerfile", "Dockerfile"))
            build["dockerfile"] = self._reach.read(dockerfile)
        elif "dockerfile_inline" in build:
            build.pop("dockerfile", None)
        build["context"] = self._contexts[context] = self._contexts.get(context) or self._reach.context(context)
