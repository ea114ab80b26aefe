"""Launchers that run one command on this machine."""

import re

from msgspec import Struct

from herma.shell.command import Command, World
from herma.shell.launchers.launch import Launch, Launcher, split_assignments
from herma.shell.marks import UNKNOWN
from herma.shell.options import Options, values_of
from herma.shell.state import UNSET


class Wrapper(Struct):
    valued: str = ""
    """Options that take a value."""
    skips: int = 0
    """Operands before the command, such as the duration of `timeout`."""
    verbs: str = ""
    """The subcommands that launch, when not all do."""
    text: str = ""
    """Options whose value is shell text."""
    folder: str = ""
    """Options whose value is the working directory."""
    joins: bool = False
    """The operands are joined and given to a shell."""
    packages: bool = False
    """The program may be named as `package@version`."""

    def __call__(self, command: Command, world: World) -> list[Launch]:
        valued = f"{self.valued} {self.text} {self.folder}"
        options = Options(command.args, valued, leading=True)
        folder = options.value(*self.folder.split())
        if self.verbs:
            if not options.operands or options.operands[0] not in self.verbs.split():
                return []
            options = Options(options.operands[1:], valued, leading=True)
        if self.skips:
            given = options.given
            options = Options(options.operands[self.skips :], valued, leading=True)
            options.given += given
        folder = options.value(*self.folder.split()) or folder
        if texts := options.values(*self.text.split()):
            return [Launch(text=text, cwd=folder) for text in texts]
        env, argv = split_assignments(options.operands)
        if not argv:
            return []
        if self.joins:
            return [Launch(text=" ".join(argv), cwd=folder, env=env)]
        if self.packages:
            argv = [re.sub(r"(?<=.)(@[^/@]*+|[=<>~]=(?s:.*))$", "", argv[0]), *argv[1:]]
        return [Launch(argv, cwd=folder, env=env)]


_SUDO = Wrapper(
    "-u -g -h -p -C -r -t -T -U -R --user --group --host --prompt --role --type --chroot", folder="-D --chdir"
)
_NPX = Wrapper("-p --package -w --workspace --registry --cache --prefix", text="-c --call", packages=True)
_UV = (
    "-p -w --python --with --with-editable --with-requirements --from --project --package --extra --group --env-file "
    "--index --index-url --default-index --extra-index-url --only-group --no-group --config-file --cache-dir"
)
_NODE_MANAGER = "--filter -F -p --package --prefix -w --workspace"


def _sudo(command: Command, world: World) -> list[Launch]:
    options = Options(command.args, f"{_SUDO.valued} {_SUDO.folder}", leading=True)
    if options.has("-l", "--list", "-e", "--edit"):
        return []
    if options.has("-i", "-s", "--login", "--shell") and len(options.operands) <= 1:
        return [Launch(text=options.operands[0]) if options.operands else Launch(["bash"])]
    launches = _SUDO(command, world)
    for launch in launches if options.has("-i", "--login") else []:
        launch.cwd = launch.cwd or ("/root" if options.value("-u", "--user") in (None, "root") else UNKNOWN)
    return launches


def _env(command: Command, world: World) -> list[Launch]:
    options = Options(command.args, "-u --unset -C --chdir -S --split-string -a --argv0 -P", leading=True)
    folder = options.value("-C", "--chdir")
    if (split := options.value("-S", "--split-string")) is not None:
        return [Launch(["env", *options.operands], text=f'env {split} "$@"', cwd=folder)]
    cleared = options.has("-i", "--ignore-environment") or options.operands[:1] == ["-"]
    env, argv = split_assignments(options.operands[options.operands[:1] == ["-"] :])
    env = dict.fromkeys(options.values("-u", "--unset"), UNSET) | env
    return [Launch(argv, cwd=folder, env=env, clears_environment=cleared)] if argv else []


def _as_user(command: Command, world: World) -> list[Launch]:
    options = Options(command.args, "-c --command --session-command -s --shell -g --group -G -u --user -w")
    if texts := options.values("-c", "--command", "--session-command"):
        return [Launch(text=text) for text in texts]
    if options.has_exactly("-u", "--user"):
        return Wrapper("-u --user -g --group -G")(command, world)
    if command.name == "sg" and any(name.startswith("--") for name, _ in options.given):
        return []  # ast-grep goes by the same name.
    operands = [operand for operand in options.operands if operand != "-"]
    return [Launch(text=operands[1])] if command.name == "sg" and operands[1:] else [Launch(["bash", *operands[1:]])]


def _script(command: Command, world: World) -> list[Launch]:
    options = Options(command.args, "-c --command -I -O -B -T -m -E -o")
    if texts := options.values("-c", "--command"):
        return [Launch(text=text) for text in texts]
    return Wrapper(skips=1)(command, world)


def _reads_commands(command: Command, world: World) -> list[Launch]:
    script = Options(command.args, "-f -q -t").value("-f")
    return [Launch(["sh", script] if script else ["sh"])]


def _node_manager(command: Command, world: World) -> list[Launch]:
    """yarn, pnpm and bun run a package's program even without `exec`."""
    folder = "-C --dir --cwd"
    text = "-c --call" if command.name == "npm" else ""
    launches = Wrapper(_NODE_MANAGER, verbs="exec dlx x", folder=folder, text=text, packages=True)(command, world)
    if launches or command.name == "npm":
        return launches
    options = Options(command.args, f"{_NODE_MANAGER} {folder}", leading=True)
    argv = options.operands[options.operands[:1] == ["run"] :]
    is_own_verb = not argv or argv[0] in _NODE_VERBS or "." in argv[0]
    return [] if is_own_verb else [Launch(argv, cwd=options.value(*folder.split()))]


_NODE_VERBS = frozenset(
    {"add", "install", "i", "rm", "remove", "link", "unlink", "test", "start", "init", "publish", "patch", "env"}
    | {"info", "import", "set", "config", "cache", "store", "update", "upgrade", "version", "prune", "ln", "help"}
)


def _uv(command: Command, world: World) -> list[Launch]:
    verbs = Options(command.args, f"{_UV} --directory", leading=True).operands[:2]
    launches = Wrapper(_UV, int(verbs[:1] == ["tool"]), "run tool", folder="--directory", packages=True)(command, world)
    if verbs[:1] == ["tool"]:
        return launches if verbs == ["tool", "run"] else []
    for launch in launches:
        if launch.argv[0].endswith(".py") or launch.argv[0] == "-":
            launch.argv = ["python", *launch.argv]
    return launches


def _tmux(command: Command, world: World) -> list[Launch]:
    words = Options(command.args, "-L -S -f", leading=True).operands
    options = Options(words[1:], "-t -s -n -c -x -y -e -F -l -p", leading=True)
    if not options.operands:
        return []
    if words[0].startswith("send"):
        keys = ("\n" if key in ("Enter", "C-m") else " " if key == "Space" else key for key in options.operands)
        text = "".join(keys)
        return [Launch(text=text, is_typed=True)] if text.endswith("\n") else []
    if not words[0].startswith(("new", "split", "run", "respawn")):
        return []
    is_text = len(options.operands) == 1
    return [Launch([] if is_text else options.operands, options.operands[0] if is_text else None, options.value("-c"))]


def _screen(command: Command, world: World) -> list[Launch]:
    options = Options(command.args, "-S -p -t -c -e -h -T -Logfile", leading=True)
    if options.has("-X"):
        return [Launch(text=text, is_typed=True) for text in options.operands[1:2] if options.operands[0] == "stuff"]
    return [] if options.has("-r", "-x", "-R") else [Launch(options.operands)]


def _each_text(command: Command, world: World) -> list[Launch]:
    options = Options(command.args, "-w --warmup -r --runs -n --names -c -p --prepare --export-json --export-markdown")
    return [Launch(text=text) for text in options.operands + options.values("--prepare")]


def _after(command: Command, *words: str) -> list[str]:
    """The arguments that follow the first of `words`."""
    return next((command.argv[at + 1 :] for at, arg in enumerate(command.argv) if at and arg in words), [])


def _following(*words: str) -> Launcher:
    """Tools that put secrets, a toolchain or a debugger in place, then run what follows one of these words."""
    return lambda command, _: [Launch(argv)] if (argv := _after(command, *words)) else []


def _in_network_namespace(command: Command, world: World) -> list[Launch]:
    words = Options(command.args, leading=True).operands
    is_exec = words[:2] in (["netns", "exec"], ["vrf", "exec"])
    return [Launch(words[2 if "-all" in command.args[:1] else 3 :])] if is_exec else []


def _sops(command: Command, world: World) -> list[Launch]:
    words = Options(command.args, "--user --input-type --output-type --filename").operands
    return [Launch(text=words[2])] if len(words) > 2 and words[0] in ("exec-env", "exec-file") else []


def _daemon(command: Command, world: World) -> list[Launch]:
    options = Options(command.args, "-x --exec -a --startas -d --chdir -p -c -u -n")
    program = options.value("-a", "--startas") or options.value("-x", "--exec")
    launch = Launch([program or "", *_after(command, "--")], cwd=options.value("-d", "--chdir"))
    return [launch] if program and options.has("-S", "--start") else []


def _portable(verbs: dict[str, str], *lead: str) -> Launcher:
    """Tools with their own spellings of the file commands, as in `cmake -E remove_directory`."""

    def launch(command: Command, world: World) -> list[Launch]:
        verb, *rest = command.args[len(lead) :] or [""]
        is_known = verb in verbs and tuple(command.args[: len(lead)]) == lead
        return [Launch([*verbs[verb].split(), *rest])] if is_known else []

    return launch


def _multi_call(command: Command, world: World) -> list[Launch]:
    return [Launch([arg.removeprefix("--coreutils-prog=") for arg in command.args])]


_RUN_AFTER_SEPARATOR = "aws-vault bws chamber devbox doppler dotenvx envchain infisical lldb mise op summon teller"
_RUN_OPERANDS = """
    busybox catchsegv chronic corepack cross-env dbus-run-session dumb-init eatmydata fakeroot firejail heaptrack ifne
    ld.so ld-linux-x86-64.so.2 ld-linux-aarch64.so.1 linux32 linux64 nocache nohup prlimit run-one setsid shx ssh-agent
    systemd-inhibit torsocks toybox tsocks unbuffer valgrind winpty with-contenv
"""
LAUNCHERS: dict[str, Launcher] = {
    **dict.fromkeys(("sudo", "sudo-rs"), _sudo),
    **dict.fromkeys(("env", "genv"), _env),
    "script": _script,
    "coreutils": _multi_call,
    "cmake": _portable({"rm": "rm", "remove": "rm", "remove_directory": "rm -r", "rename": "mv", "env": "env"}, "-E"),
    "gio": _portable({"remove": "rm", "trash": "trash", "move": "mv", "copy": "cp"}),
    **dict.fromkeys(("wsl", "wsl.exe"), Wrapper("-d --distribution -u --user", folder="--cd")),
    "tmux": _tmux,
    "screen": _screen,
    "uv": _uv,
    **dict.fromkeys(("su", "runuser", "sg"), _as_user),
    **dict.fromkeys(("at", "batch"), _reads_commands),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), _node_manager),
    **dict.fromkeys(("hyperfine", "concurrently"), _each_text),
    **dict.fromkeys(("npx", "pnpx", "bunx"), _NPX),
    **dict.fromkeys(_RUN_AFTER_SEPARATOR.split(), _following("--")),
    **dict.fromkeys(_RUN_OPERANDS.split(), Wrapper()),
    **dict.fromkeys(("doas", "pkexec", "run0"), Wrapper("-u -C --user")),
    **dict.fromkeys(("gosu", "su-exec", "setarch", "faketime", "taskset", "chrt", "setuidgid"), Wrapper(skips=1)),
    **dict.fromkeys(("timeout", "gtimeout"), Wrapper("-s --signal -k --kill-after", skips=1)),
    **dict.fromkeys(("proxychains", "proxychains4"), Wrapper("-f")),
    **dict.fromkeys(("strace", "ltrace"), Wrapper("-o -e -p -s -u -E -P -a -b -I -O -S -X")),
    **dict.fromkeys(("poetry", "pipenv", "pdm", "hatch", "rye", "pixi"), Wrapper("-e", verbs="run", folder="-C")),
    **dict.fromkeys(("conda", "mamba", "micromamba"), Wrapper("-n --name -p --prefix", verbs="run", folder="--cwd")),
    **dict.fromkeys(
        ("bundle", "composer", "rbenv", "pyenv", "nodenv", "goenv", "asdf", "opam", "stack", "cabal"),
        Wrapper(verbs="exec"),
    ),
    "time": Wrapper("-f --format -o --output"),
    "nice": Wrapper("-n --adjustment"),
    "ionice": Wrapper("-c --class -n --classdata -p"),
    "stdbuf": Wrapper("-i -o -e"),
    "caffeinate": Wrapper("-t -w"),
    "cpulimit": Wrapper("-l -p -e"),
    "numactl": Wrapper("-N -m -C -i"),
    "xvfb-run": Wrapper("-s -n -e -f -w -p"),
    "sshpass": Wrapper("-p -f -d -P"),
    "dotenv": Wrapper("-e -f -v"),
    "flock": Wrapper("-w --timeout -E --conflict-exit-code", skips=1, text="-c --command"),
    "watch": Wrapper("-n --interval -q", joins=True),
    "entr": Wrapper(joins=True),
    "unshare": Wrapper("-S -G -R --root --setuid --setgid", folder="-w --wd"),
    "nsenter": Wrapper("-t --target -S -G"),
    "systemd-run": Wrapper("-u --unit -p --property -E --setenv --uid --gid --on-active --on-calendar --slice -M"),
    "perf": Wrapper("-e -o -F -p", verbs="stat record trace"),
    "direnv": Wrapper(skips=1, verbs="exec"),
    "nix-shell": Wrapper("-p -A -I", text="--run --command"),
    "uvx": Wrapper(_UV, packages=True),
    "pipx": Wrapper("--spec --python", verbs="run", packages=True),
    "xcrun": Wrapper("--sdk -sdk"),
    "setpriv": Wrapper("--reuid --regid --ruid --rgid --euid --egid --groups --inh-caps --ambient-caps --bounding-set"),
    "tini": Wrapper("-p -e"),
    "rlwrap": Wrapper("-f -H -s -C -P -S -b -z"),
    "chpst": Wrapper("-u -U -e -b -n -l -L -m -d -o -p -f -c"),
    "daemonize": Wrapper("-e -o -p -u -l -E", folder="-c"),
    "cgexec": Wrapper("-g"),
    "choom": Wrapper("-n -p"),
    "arch": Wrapper("-arch -e -d"),
    "sandbox-exec": Wrapper("-f -p -n -D"),
    "trickle": Wrapper("-d -u -w -t -l"),
    "retry": Wrapper("-t -d --times --delay -u -w"),
    "srun": Wrapper("-n -N -c -p -t -J -A -o -e -w -G --mem --gres --time --partition --ntasks --nodes", folder="-D"),
    "sbatch": Wrapper("-n -N -c -p -t -J -A -o -e -w -G --mem --gres --time --partition", text="--wrap", folder="-D"),
    **dict.fromkeys(
        ("mpirun", "mpiexec"), Wrapper("-n -np -c -H -x --host --hostfile -hostfile -f --map-by", folder="-wdir")
    ),
    "watchexec": Wrapper("-e -w -i -f -d -s --exts --watch --ignore --filter --debounce", joins=True),
    "nodemon": lambda command, _: [Launch(text=text) for text in values_of(command.args, "-x --exec")],
    "env-cmd": Wrapper("-f -e -r --file --environments"),
    "cross-env-shell": Wrapper(joins=True),
    "rustup": Wrapper(skips=1, verbs="run"),
    "nvm": Wrapper(skips=1, verbs="exec"),
    "fnm": Wrapper("--using", verbs="exec"),
    "volta": Wrapper("--node --npm --yarn --pnpm --env", verbs="run"),
    **dict.fromkeys(("foreman", "honcho", "berglas"), Wrapper("-e -f --env", verbs="run exec")),
    **dict.fromkeys(("envdir", "setlock", "runcon", "logsave", "envuidgid"), Wrapper(skips=1)),
    "ip": _in_network_namespace,
    "nix": _following("-c", "--command"),
    "sops": _sops,
    "gdb": _following("--args", "-args"),
    "start-stop-daemon": _daemon,
    "systemd-cat": Wrapper("-t -p --identifier --priority"),
    "terramate": Wrapper("--tags --parallel -j", verbs="run", folder="-C --chdir"),
    "railway": Wrapper("-s -e --service --environment", verbs="run"),
}
