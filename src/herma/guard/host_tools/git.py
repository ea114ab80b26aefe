"""Git runs in the sandbox, hooks and all. The host is only its remote helper, and holds it to the judged command."""

import os
import re
import shlex
import socket
import subprocess
import threading
from collections.abc import Iterator
from contextlib import suppress

from herma.backends.sandbox.shims import ShimCall
from herma.guard.host_tools.host import Host, Process
from herma.guard.host_tools.private_git import OBJECT_ID, PrivateGit
from herma.guard.host_tools.pushing import Push
from herma.guard.host_tools.remotes import Remote, options_of, parse_remote
from herma.model import HermaError

HELPER = "git-remote-herma"
KEY = "HERMA_GIT_CALL"
"""Tells the helper which judged call it serves."""
_MAX_LINE = 1 << 16
_FAILED = 128
_CONNECT = r"""read -r _; printf 'connect\n\n'; read -r _ service && [ "$service" ] || exit 0; echo"""
_WANTS_LOG_IN = r"(?i)could not read (?:username|password)|authentication failed|error: 40[13]|not found|certificate"


def with_helper(call: ShimCall, verb: str, args: list[str]) -> list[str]:
    """The same git command, with every remote that it may use turned over to the helper."""
    options = options_of(verb, args)
    urls = [] if verb in ("clone", "submodule") else [word for word in options.operands[:1] if parse_remote(word)]
    start = call.argv[: len(call.argv) - len(args) - 1]
    names = {"origin"} if verb in ("clone", "submodule") else set()
    if verb == "clone":
        names.update(options.values("-o", "--origin"))
    else:
        with suppress(HermaError):
            for line in call.output_of(*start, "remote", "-v").splitlines():
                name, _, rest = line.partition("\t")
                if parse_remote(rest.partition(" (")[0]):
                    names.add(name)
    settings = [f"remote.{name}.vcs=herma" for name in (*sorted(names), *urls)]
    settings += [*(f"remote.{url}.url={url}" for url in urls), "protocol.herma.allow=always", "protocol.version=2"]
    added = [word for setting in settings for word in ("-c", setting)]
    with_shims = ["sh", "-c", 'PATH="$PATH:$0" exec "$@"', call.shims]
    return [*with_shims, *start, *added, verb, *args]


def is_started_by_git(call: ShimCall, verb: str) -> bool:
    """Rather than by a hook, a filter or the like that git has started. Launchers such as `timeout` come before git."""
    if call.started_by is None:
        return False
    is_git = [name.startswith("git") for name in call.started_by]
    return is_git == sorted(is_git, reverse=True) and (verb != "push" or sum(is_git) <= 2)


def own_helper(name: str, url: str) -> list[str]:
    """What the sandbox's git would have used."""
    if url.startswith(("http://", "https://")):
        return ["git", "remote-https", name, url]
    if remote := parse_remote(url):
        return [
            "sh",
            "-c",
            f'{_CONNECT}; exec ssh "$@" "$service $0"',
            f"'{_remote_path(remote)}'",
            *_ssh_arguments(remote),
        ]
    serving = 'unset $(git rev-parse --local-env-vars); exec git "${service#git-}" "$0"'
    return ["sh", "-c", f"{_CONNECT}; {serving}", url.removeprefix("file://")]


def anonymous_failure(call: ShimCall, url: str) -> str:
    """Why the sandbox's own git cannot read a repository, if it cannot."""
    try:
        call.output_of(
            "env", "GIT_TERMINAL_PROMPT=0", "git", "-c", f"remote.herma.url={url}", "ls-remote", "herma", "HEAD"
        )
    except HermaError as error:
        return str(error)
    return ""


def wants_log_in(failure: str) -> bool:
    return re.search(_WANTS_LOG_IN, failure) is not None


def _ssh_arguments(remote: Remote) -> list[str]:
    port = ["-p", str(remote.port)] if remote.port != 22 else []
    return [*port, f"{remote.user}@" * bool(remote.user) + remote.host.strip("[]")]


def _remote_path(remote: Remote) -> str:
    return remote.path[1:] if remote.path.startswith("/~") else remote.path


class Transport:
    """Speaks the protocol of gitremote-helpers(7) to the sandbox's git, for one remote."""

    def __init__(self, host: Host, remote: Remote) -> None:
        self._host, self._call, self._remote = host, host.call, remote
        self._git = PrivateGit(host)

    def _lines(self, source: socket.socket) -> Iterator[str]:
        """Unbuffered, since what follows a line may be for another program."""
        with source.makefile("rb", 0) as file:
            while line := file.readline(_MAX_LINE):
                yield os.fsdecode(line).removesuffix("\n")

    def _say(self, text: str) -> None:
        self._call.write("stdout", os.fsencode(text))

    def fetch(self) -> int:
        host = self._host
        url = host.ask("git", "ls-remote", "--get-url", self._remote.url)[1].strip()
        if not (remote := parse_remote(url)) and not url.startswith(("https://", "http://")):
            raise HermaError(f"Your git settings turn {self._remote.url} into an address that is not https or ssh.")
        host.environ["GIT_PROTOCOL"] = "version=2"
        with self._call.take_input() as source:
            if remote and remote.scheme == "ssh":
                return self._connect(source, self._ssh(remote))
            with host.started(["git", "-c", "protocol.version=2", "remote-https", url, url], subprocess.PIPE) as helper:
                assert helper.stdin and helper.stdout
                helper.stdin.write(b"stateless-connect git-upload-pack\n")
                if (answer := helper.stdout.readline()) == b"\n":
                    self._accept(source, "stateless-connect")
                    threading.Thread(target=_pour, args=(source, helper), daemon=True).start()
                if answer != b"fallback\n":
                    return host.relay(helper, is_text=False)
            return self._serve_a_copy(source, url)

    def _serve_a_copy(self, source: socket.socket, url: str) -> int:
        """For a server without version 2 of the protocol, which git's own helper cannot pass through."""
        host = self._host
        code, heads = host.ask("git", "ls-remote", "--symref", url, "HEAD")
        if code or host.ask("git", "fetch", "--quiet", "--no-recurse-submodules", url, "+refs/*:refs/*")[0]:
            return _FAILED
        if heads.startswith("ref: "):
            self._git.write("HEAD", heads.partition("\t")[0] + "\n")
        return self._connect(source, ["git", "upload-pack", self._git.folder])

    def _ssh(self, remote: Remote) -> list[str]:
        environ = self._host.environ
        command = environ.get("GIT_SSH_COMMAND") or self._host.ask("git", "config", "core.sshCommand")[1].strip()
        command = command or shlex.quote(environ.get("GIT_SSH", "ssh"))
        service = f"git-upload-pack '{_remote_path(remote)}'"
        return [
            "sh",
            "-c",
            f'exec env {command} "$@"',
            "sh",
            "-o",
            "SendEnv=GIT_PROTOCOL",
            *_ssh_arguments(remote),
            service,
        ]

    def _accept(self, source: socket.socket, capability: str) -> None:
        for line in self._lines(source):
            if line == f"{capability} git-upload-pack":
                return self._say("\n")
            if line != "capabilities":
                break
            self._say(f"{capability}\n\n")
        raise HermaError("The command that was judged only fetches.")

    def _connect(self, source: socket.socket, argv: list[str]) -> int:
        self._accept(source, "connect")
        with self._host.started(argv, source.fileno()) as server:
            return self._host.relay(server, is_text=False)

    def push(self, args: list[str]) -> int:
        push = Push(options_of("push", args))
        with self._call.take_input() as source:
            for line in self._lines(source):
                verb, _, rest = line.partition(" ")
                if verb == "capabilities":
                    self._say("push\noption\n\n")
                elif verb == "option":
                    self._say("ok\n" if push.take_option(rest) else "unsupported\n")
                elif verb == "list":
                    code, listing = self._host.ask("git", "ls-remote", "--refs", self._remote.url)
                    if code:
                        return _FAILED
                    self._say(listing.replace("\t", " ") + "\n")
                elif verb == "push":
                    push.add(rest, self._object_named)
                elif not line and push.results:
                    self._send(push)
                    break
                else:
                    break
        return 0

    def _object_named(self, name: str) -> str:
        found = self._call.output_of("git", "rev-parse", "--verify", "--end-of-options", name)
        if not re.fullmatch(OBJECT_ID, found):
            raise HermaError(f"{name} names nothing that can be pushed.")
        return found

    def _send(self, push: Push) -> None:
        if arguments := push.arguments(self._remote.url):
            self._git.take_objects()
            push.take_report(self._host.ask("git", "-c", "advice.pushUpdateRejected=false", "push", *arguments)[1])
        self._say("".join(f"{line}\n" for line in push.results.values()) + "\n")


def _pour(source: socket.socket, helper: Process) -> None:
    assert helper.stdin
    with suppress(OSError, ValueError), helper.stdin:
        while data := source.recv(1 << 16):
            helper.stdin.write(data)
