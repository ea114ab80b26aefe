"""Launchers that run a command on another machine, or in a container."""

from itertools import pairwise

from herma.shell.command import ELSEWHERE, Command, Machine, World
from herma.shell.launchers.launch import Launch, Launcher, split_assignments
from herma.shell.marks import shown
from herma.shell.options import Options

SSH_OPTIONS = "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -P -p -Q -R -S -W -w"
ENGINES = ("docker", "podman", "nerdctl", "finch", "docker-compose", "podman-compose")
_ENGINE_OPTIONS = "-H --host -c --context --config -l --log-level --url --connection --namespace"
_COMPOSE_OPTIONS = "-f --file -p --project-name --profile --env-file --project-directory --progress --ansi"
_RUN_OPTIONS = (
    "-a --attach --add-host --annotation --cap-add --cap-drop --cgroup-parent --cgroupns --cidfile -c --cpu-shares "
    "--cpus --cpuset-cpus --detach-keys --device --dns --entrypoint -e --env --env-file --expose --gpus --group-add "
    "--health-cmd --health-interval --health-retries --health-timeout -h --hostname --index --ip --ipc -l --label "
    "--link --log-driver --log-opt --mac-address -m --memory --memory-swap --mount --name --net --network "
    "--network-alias --pid --pids-limit --platform --pod -p --publish --pull --restart --runtime --security-opt "
    "--shm-size --stop-signal --stop-timeout --sysctl --tmpfs --ulimit -u --user --userns --uts -v --volume "
    "--volumes-from -w --workdir"
)


def container_call(command: Command) -> tuple[str, Options]:
    """The verb given to a container engine, such as `run` or `compose exec`, and the options after it."""
    is_compose = command.name.endswith("compose")
    words = Options(command.args, _COMPOSE_OPTIONS if is_compose else _ENGINE_OPTIONS, leading=True).operands
    if words[:1] in (["compose"], ["container"]):
        is_compose = words[0] == "compose"
        words = Options(words[1:], _COMPOSE_OPTIONS, leading=True).operands
    return "compose " * is_compose + "".join(words[:1]), Options(words[1:], _RUN_OPTIONS, leading=True)


def mounts_of(options: Options, command: Command) -> list[tuple[str, str, bool]]:
    """The host folders given to a container, as (there, here, read-only)."""
    mounts = []
    for volume in options.values("-v", "--volume"):
        here, _, rest = volume.partition(":")
        there, _, modes = rest.partition(":")
        mounts.append((there, here, "ro" in modes.split(",")))
    for mount in options.values("--mount"):
        fields = {name: value for name, _, value in (field.partition("=") for field in mount.split(","))}
        there = fields.get("target") or fields.get("dst") or fields.get("destination") or ""
        mounts.append((there, fields.get("source") or fields.get("src") or "", "readonly" in fields or "ro" in fields))
    return [
        (there.rstrip("/"), command.absolute(here), read_only)
        for there, here, read_only in mounts
        if there and (here[:1] in ("/", ".") or not here.isascii())
    ]


def _container(command: Command, world: World) -> list[Launch]:
    verb, options = container_call(command)
    if verb.removeprefix("compose ") not in ("exec", "run") or not options.operands:
        return []
    name, *argv = options.operands
    if entrypoint := options.value("--entrypoint"):
        argv = [entrypoint, *argv]
    elif verb == "run" and argv and (tool := name.rpartition("/")[2].partition(":")[0]) in _TOOL_IMAGES:
        argv = [_TOOL_IMAGES[tool], *argv]
    mounts = tuple((there, here) for there, here, read_only in mounts_of(options, command) if not read_only)
    has_volumes = len(options.values("-v", "--volume", "--mount", "--volumes-from")) > len(mounts_of(options, command))
    machine = Machine(f"container {shown(name)}", mounts, disposable=verb == "run" and not has_volumes)
    env, _ = split_assignments([pair for pair in options.values("-e", "--env") if "=" in pair])
    return [Launch(argv, cwd=options.value("-w", "--workdir"), env=env, machine=machine)]


# Images whose entry point is a tool that can act on remote systems.
_TOOL_IMAGES = {"aws-cli": "aws", "terraform": "terraform", "kubectl": "kubectl", "helm": "helm", "rclone": "rclone"}


def _on_host(host: str, words: list[str]) -> Launch:
    """As ssh does it: the words are joined for a shell, which reads standard input when there are none."""
    argv, text = ([], " ".join(words)) if words else (["sh"], None)
    return Launch(argv, text, cwd=ELSEWHERE["HOME"], machine=Machine(shown(host)))


def _ssh(command: Command, world: World) -> list[Launch]:
    before = Options(command.args, SSH_OPTIONS + " -M" * (command.name == "autossh"), leading=True)
    after = Options(before.operands[1:], SSH_OPTIONS, leading=True)
    launches = []
    for setting in before.values("-o") + after.values("-o"):
        name, _, text = setting.replace("=", " ", 1).partition(" ")
        if name.lower() in ("proxycommand", "localcommand", "knownhostscommand"):
            launches.append(Launch(text=text, keeps_input=False))
        elif name.lower() == "remotecommand" and before.operands:
            launches.append(_on_host(before.operands[0], [text]))
    return launches + [_on_host(host, after.operands) for host in before.operands[:1]]


def _many_hosts(command: Command, world: World) -> list[Launch]:
    options = Options(command.args, "-h -H -l -p -t -o -e -O -x -w -g -f", leading=True)
    return [_on_host("many hosts", options.operands)]


def _ansible(command: Command, world: World) -> list[Launch]:
    options = Options(command.args, "-m --module-name -a --args -i --inventory -u --user -e -f -l --limit")
    module, text = options.value("-m", "--module-name") or "command", options.value("-a", "--args")
    if module.rpartition(".")[2] == "file" and text and "state=absent" in text:
        paths = [word.partition("=")[2] for word in text.split() if word.startswith(("path=", "dest=", "name="))]
        module, text = "shell", " ".join(["rm -r", *paths])
    is_shell = module.rpartition(".")[2] in ("command", "shell", "raw")
    return [_on_host("".join(options.operands[:1]), [text])] if text and is_shell else []


def _salt(command: Command, world: World) -> list[Launch]:
    """`salt TARGET cmd.run TEXT`"""
    calls = pairwise(command.args)
    texts = [text for function, text in calls if function.startswith(("cmd.run", "cmd.shell"))]
    return [_on_host("a host reached by salt", [text]) for text in texts]


def _exec_verb(command: Command, world: World) -> list[Launch]:
    """`kubectl exec pod -- command`, and the tools that copied that form."""
    options = Options(command.args, "-n --namespace -c --container --context --kubeconfig --image")
    split = len(options.operands) if options.separator is None else options.separator
    before, argv = options.operands[:split], options.operands[split:]
    verb = next((word for word in before[:3] if word in ("exec", "run", "debug", "rsh", "ssh", "enter")), None)
    if verb is None:
        return []
    target = before[before.index(verb) + 1 :]
    if options.separator is None and len(target) > 1:
        argv = command.argv[command.argv.index(target[1], command.argv.index(target[0]) + 1) :]
    name = "".join(target[:1]) or command.name
    if verb == "ssh":
        return [_on_host(name, argv)]
    return [Launch(argv, machine=Machine(shown(name), disposable=verb == "run"))]


def _command_option(command: Command, world: World) -> list[Launch]:
    """Cloud clients that take the remote command as an option."""
    if not {"ssh", "exec", "execute-command", "run-command"} & set(command.args):
        return []
    options = Options(command.args, "-c -C --command --scripts --exec-command")
    texts = options.values("-c", "-C", "--command", "--scripts", "--exec-command")
    if options.separator is not None and not texts and "ssh" in command.args:
        texts = [" ".join(Options(options.operands[options.separator :], SSH_OPTIONS, leading=True).operands)]
    return [_on_host(f"a host reached by {command.name}", [text]) for text in texts]


def _trailing_text(command: Command, world: World) -> list[Launch]:
    """`heroku run ...` and `adb shell ...`"""
    verb, valued = "shell" if command.name == "adb" else "run", "-a --app -r --remote -s --size"
    words = Options(command.args, valued, leading=True).operands
    if words[:1] != [verb]:
        return []
    return [_on_host(f"a host reached by {command.name}", Options(words[1:], valued, leading=True).operands)]


def _chroot(command: Command, world: World) -> list[Launch]:
    root, *argv = Options(command.args, leading=True).operands or [""]
    return [Launch(argv or ["sh"], cwd="/", machine=Machine(f"chroot {shown(root)}", (("", command.absolute(root)),)))]


LAUNCHERS: dict[str, Launcher] = {
    **dict.fromkeys(ENGINES, _container),
    **dict.fromkeys(("ssh", "autossh", "mosh", "rsh"), _ssh),
    **dict.fromkeys(("pssh", "parallel-ssh", "pdsh", "clush"), _many_hosts),
    **dict.fromkeys(("kubectl", "oc", "lxc", "incus", "multipass", "minikube", "distrobox", "tsh"), _exec_verb),
    **dict.fromkeys(("gcloud", "aws", "az", "fly", "flyctl", "vagrant", "doctl"), _command_option),
    **dict.fromkeys(("heroku", "adb"), _trailing_text),
    **dict.fromkeys(("chroot", "arch-chroot"), _chroot),
    "ansible": _ansible,
    **dict.fromkeys(("salt", "salt-ssh", "salt-call"), _salt),
}
