"""Decides each call that comes through a shim, and runs the ones that are cleared."""

import contextlib
import contextvars
import os
import shlex
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec.structs import replace

from herma.backends.removal import remove_tree
from herma.backends.sandbox.plan import Plan
from herma.backends.sandbox.shims import ShimCall
from herma.filters.addresses import is_this_machine
from herma.guard.gate import Gate
from herma.guard.host_tools import clients, compose, docker, gh, git, parsed
from herma.guard.host_tools.host import Host, find_tool, user_environment
from herma.guard.host_tools.remotes import Remote, foreseen, parse_remote
from herma.guard.host_tools.rules import CALL, TOOL
from herma.guard.host_tools.staging import Stage
from herma.guard.session import Session
from herma.model import Action, ActionKind, Finding, HermaError, Verdict
from herma.net.rules import PRIVATE, UNRESOLVED
from herma.policy.places import is_within
from herma.policy.rules.git import split_call
from herma.policy.scene import Effects
from herma.shell.command import Command
from herma.shell.marks import is_literal

_DETAILS = {
    "gh": "gh, with your GitHub log-in",
    "docker": "docker, with your engine. What containers send does not pass Herma's proxy",
}
# Docker hands variables on to containers by name, so it gets only those that it needs itself.
_FOR_DOCKER = ("PATH", "HOME", "USER", "LANG", "DOCKER_", "XDG_", "SSH_AUTH_SOCK", "DBUS_", "SSL_CERT_")
_EXPOSURE = (
    '{{range .Mounts}}{{if eq .Type "bind"}}{{println .Source}}{{end}}{{end}}'
    '{{with .HostConfig}}{{if or .Privileged .CapAdd .Devices (eq (print .PidMode) "host") '
    '(eq (print .NetworkMode) "host")}}/{{end}}{{end}}'
)
_MOVE_REMOTES = ("remote", "config", "init")
_PARTING_SECONDS = 5
Rejudge = Callable[[str, str], tuple[Finding, ...]]


def _refusal(name: str, args: list[str]) -> str:
    if name in parsed.CLIENTS:
        return clients.refusal(name, args)
    return gh.refusal(args) if name == "gh" else docker.refusal(args) if name == "docker" else ""


def _compose_arguments(argv: list[str]) -> list[str] | None:
    return argv[1:] if argv[0] == "docker-compose" else argv[2:] if argv[:2] == ["docker", "compose"] else None


def _needs_no_engine(argv: list[str]) -> bool:
    return compose.split(_compose_arguments(argv) or [])[1] in ("config", "convert")


def _grant_for(command: Command, argv: list[str]) -> Finding:
    if (name := argv[0].removesuffix("-compose")) in _DETAILS:
        return TOOL.finding(_DETAILS[name], name)
    chosen = parsed.chosen_variables(command, clients.VARIABLES)
    text = shlex.join([*map("=".join, chosen.items()), *argv])
    return CALL.finding(text, text)


def foresee(commands: Iterable[Command], effects: Effects, session: Session, plan: Plan) -> list[Finding]:
    """What can be asked before the command starts. The rest is asked when the call comes."""
    findings: list[Finding] = []
    environ = user_environment(session, plan)
    moves_remotes = any(split_call(each).verb in _MOVE_REMOTES for each in effects.programs if each.name == "git")
    for command in commands:
        name, argv = command.name, command.argv
        if not find_tool(name, environ, plan) or _needs_no_engine(argv) or _refusal(name, command.args):
            continue
        is_known = all(map(is_literal, (*argv, command.cwd)))
        if name == "git":
            findings += [remote.finding for remote in foreseen(command) if not moves_remotes]
        elif is_known or name not in parsed.CLIENTS:
            findings.append(_grant_for(command, argv))
        if name == "docker" and is_known and _compose_arguments(argv) is None:
            reach = docker.Reach(argv, command.cwd, session.config.workspace, plan, None)
            with contextlib.suppress(HermaError):
                docker.rewritten(command.args, reach, command.variable)
            findings += reach.findings
    return findings


class Dispatcher:
    """The `HostTools` of one command."""

    def __init__(
        self, gate: Gate, plan: Plan, commands: Sequence[Command], cleared: Sequence[Finding], rejudge: Rejudge
    ) -> None:
        self._gate, self._session, self._plan, self._rejudge = gate, gate.session, plan, rejudge
        self._unused = list(commands)
        self._cleared = [finding for finding in cleared if finding.verdict is Verdict.ASK]
        self._environ = user_environment(gate.session, plan)
        self._lock = threading.Lock()
        self._serving: set[threading.Thread] = set()
        self._git: dict[str, tuple[list[str], str, list[str], set[str]]] = {}
        # An asynchronous approver is found through the caller's context.
        self._context = contextvars.copy_context()
        names = {command.name for command in commands if find_tool(command.name, self._environ, plan)}
        self.names = names | ({git.HELPER} if "git" in names else set())

    def close(self) -> None:
        """Once the shims are gone, which ends what runs for them."""
        if self._serving:
            self._gate.cancel()
        for thread in list(self._serving):
            thread.join(_PARTING_SECONDS)

    def run(self, call: ShimCall) -> int | Sequence[str]:
        self._serving.add(threading.current_thread())
        try:
            return self._context.copy().run(self._transport if call.argv[0] == git.HELPER else self._tool, call)
        except HermaError as error:
            raise HermaError(self._session.secrets.redact(str(error))) from None
        finally:
            self._serving.discard(threading.current_thread())

    def _claim(self, call: ShimCall) -> Command | None:
        with self._lock:
            for at, command in enumerate(self._unused):
                if parsed.is_made_by(command, call.argv, call.cwd, call.started_by):
                    return command if parsed.is_repeated(command) else self._unused.pop(at)
        return None

    def _tool(self, call: ShimCall) -> int | Sequence[str]:
        name, *args = call.argv
        if _needs_no_engine(call.argv) or not (command := self._claim(call)):
            return call.argv
        if refusal := _refusal(name, args):
            raise HermaError(refusal)
        objections = self._objections(call, command)
        if name == "git":
            self._clear(call.argv, call.cwd, objections)
            split, key = split_call(replace(command, argv=call.argv)), os.urandom(16).hex()
            self._git[key] = (call.argv, split.verb, split.args, set())
            return ["env", f"{git.KEY}={key}", *git.with_helper(call, split.verb, split.args)]
        if not self._can_be_granted(grant := _grant_for(command, call.argv), call):
            return call.argv
        if name.startswith("docker"):
            return self._docker(call, command, [grant, *objections])
        chosen = parsed.chosen_variables(command, gh.VARIABLES if name == "gh" else clients.VARIABLES)
        if name == "gh":
            known = gh.known_hosts(self._environ, self._session.config.user_home)
            for server in gh.other_hosts([*args, *chosen.values()], known):
                objections.append(CALL.finding(f"connects to {server}", f"{shlex.join(call.argv)} [{server}]"))
        self._clear(call.argv, call.cwd, [grant, *objections], recorded=True)
        with self._host(call) as host:
            host.environ |= chosen
            return gh.run(host, args) if name == "gh" else clients.run(host, name, args)

    def _objections(self, call: ShimCall, command: Command) -> list[Finding]:
        """What the rules say to the real arguments, and did not say to the text."""
        known = {each.rule for each in self._cleared} if command.argv == call.argv else set()
        return [each for each in self._rejudge(shlex.join(call.argv), call.cwd) if each.rule not in known]

    def _is_cleared(self, finding: Finding) -> bool:
        return any((each.rule, each.target) == (finding.rule, finding.target) for each in self._cleared)

    def _can_be_granted(self, finding: Finding, call: ShimCall) -> bool:
        if self._gate.approver or self._gate.grants.covers(self._session.redacted((finding,))[0]):
            return True
        call.write("stderr", b"herma: nobody can approve the use of your identity, so the sandbox tries without it.\n")
        self._session.notify(
            f"To allow {finding.target} in this project ({finding.rule}), use it once with `herma run` in a terminal "
            "and answer `always`."
        )
        return False

    def _clear(self, argv: list[str], cwd: str, findings: list[Finding], *, recorded: bool = False) -> None:
        with self._lock:
            new = tuple(each for each in findings if each.verdict is Verdict.DENY or not self._is_cleared(each))
            if not (new or recorded):
                return
            clearance = self._gate.clear(Action(ActionKind.COMMAND, shlex.join(argv), cwd), new, confined=True)
            if not clearance.is_given:
                raise HermaError(clearance.refusal)
            self._cleared += new

    @contextlib.contextmanager
    def _host(self, call: ShimCall) -> Iterator[Host]:
        # Under home rather than /tmp: it is more likely on the workspace's file system, where objects can be linked.
        os.makedirs(parent := f"{self._session.config.profile_dir}/host-tools", 0o700, exist_ok=True)
        folder = os.path.realpath(tempfile.mkdtemp(dir=parent))
        try:
            yield Host(self._session, self._plan, call, folder, self._environ)
        finally:
            remove_tree(folder)

    def _docker(self, call: ShimCall, command: Command, findings: list[Finding]) -> int:
        self._clear(call.argv, call.cwd, findings)
        workspace = self._session.config.workspace
        with self._host(call) as host:
            host.environ = {name: value for name, value in host.environ.items() if name.startswith(_FOR_DOCKER)}
            host.environ |= parsed.chosen_variables(command, docker.VARIABLES)
            reach = docker.Reach(call.argv, call.cwd, workspace, self._plan, stage := Stage(host))
            if (args := _compose_arguments(call.argv)) is not None:
                program = call.argv[: len(call.argv) - len(args)]
                with_input = compose.split(args)[1] in ("run", "exec") or "-" in args  # No option is needed for it.
                args, containers = compose.rewritten(host, program, args, reach)
                argv = program + args
            else:
                args, containers = docker.rewritten(
                    call.argv[1:], reach, lambda name: parsed.chosen_variables(command, (name,)).get(name)
                )
                argv, with_input = ["docker", *args], docker.reads_input(call.argv[1:])
            for container in containers:
                exposed = host.ask("docker", "container", "inspect", "-f", _EXPOSURE, "--", container, quietly=True)[1]
                if any(path[:1] == "/" and not is_within(path, workspace) for path in exposed.splitlines()):
                    reach.beyond(f"enters {container}, which reaches beyond the workspace")
            self._clear(call.argv, call.cwd, reach.findings, recorded=True)
            if reach.is_verbatim:
                host.cwd = self._plan.host_path(call.cwd) or host.cwd
            code = host.run(argv, with_input=with_input)
            stage.hand_back()
            return code

    def _transport(self, call: ShimCall) -> int | Sequence[str]:
        name, url = call.argv[1:3] if len(call.argv) == 3 else ("", "")
        own = git.own_helper(name, url)
        if not (remote := parse_remote(url)) or not (
            judged := self._git.get(call.output_of("sh", "-c", f"echo ${git.KEY}"))
        ):
            return own
        argv, verb, args, used = judged
        with self._lock:
            # Git opens a push before it runs any hook, so a hook finds that one spent.
            is_spent = verb == "push" and url in used
            used.add(url)
        if is_spent or not git.is_started_by_git(call, verb):
            return own
        vetted = self._session.urls.check_destination(remote.host, remote.port)
        if barred := [each for each in vetted.decision.findings if each.rule not in (PRIVATE.id, UNRESOLVED.id)]:
            self._clear(argv, call.cwd, barred)
        if verb != "push" and self._is_open_to_all(call, remote, vetted.allowed):
            return own
        if not self._can_be_granted(remote.finding, call):
            return own
        self._clear(argv, call.cwd, [remote.finding], recorded=True)
        with self._host(call) as host:
            transport = git.Transport(host, remote)
            return transport.push(args) if verb == "push" else transport.fetch()

    def _is_open_to_all(self, call: ShimCall, remote: Remote, is_reachable: bool) -> bool:
        """Also where it fails for a reason that the user's identity would not mend."""
        if remote.scheme == "ssh" or self._is_cleared(remote.finding) or self._gate.grants.covers(remote.finding):
            return False
        if is_this_machine(remote.host):
            return not git.anonymous_failure(call, remote.url)
        return is_reachable and not git.wants_log_in(git.anonymous_failure(call, remote.url))
