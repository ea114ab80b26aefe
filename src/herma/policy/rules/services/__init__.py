"""Clients of clouds, clusters, databases, registries and other services.

Only the names of the programs are loaded at the start. The code for a kind of client is loaded when one appears.
"""

from herma.policy.rules.services import clients
from herma.policy.rules.services.rules import RULES
from herma.policy.scene import Handler, Scene
from herma.shell.command import Command

__all__ = ["HANDLERS", "RULES", "check_request", "check_unlisted"]


def _judge_as(name: str, args: list[str], command: Command, scene: Scene) -> str | None:
    from herma.policy.rules.services.judging import judge

    return judge(name, args, command, scene)


def _judge(command: Command, scene: Scene) -> str | None:
    return _judge_as(clients.listed_name(command.name), command.args, command, scene)


def _interpreter(command: Command, scene: Scene) -> str | None:
    """`python manage.py flush` is judged as `manage.py flush`."""
    for at, arg in enumerate(command.argv[1:8], 2):
        if (name := arg.rpartition("/")[2].partition(".")[0]) in clients.SCRIPTS:
            return _judge_as(name, command.argv[at:], command, scene)
    return None


def _java(command: Command, scene: Scene) -> str | None:
    """`java -jar jenkins-cli.jar delete-job` is judged as `jenkins-cli delete-job`."""
    if "-jar" not in command.argv[:-1]:
        return None
    at = command.argv.index("-jar") + 1
    if (name := clients.listed_name(command.argv[at].rpartition("/")[2])) not in clients.NAMES:
        return None
    return _judge_as(name, command.argv[at + 1 :], command, scene)


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys((*clients.NAMES, *clients.SCRIPT_FILES), _judge),
    **dict.fromkeys(("python", "pypy", "php", "node", "ruby", "ts-node", "tsx"), _interpreter),
    "java": _java,
}


def check_unlisted(command: Command, scene: Scene) -> None:
    """Judges a program that has no handler."""
    scope = command.argv[0].removeprefix("@").removesuffix("/cli") if command.name == "cli" else ""
    if scope in clients.NAMES:  # as in `npx @railway/cli`
        _judge_as(scope, command.args, command, scene)
    elif len(command.argv) > 1:
        from herma.policy.rules.services.unlisted import check

        check(command, scene)


def check_request(command: Command, scene: Scene, method: str, url: str, body: str) -> None:
    """Judges an HTTP request."""
    if method not in ("GET", "HEAD", "OPTIONS") or "?" in url or "query=" in body or "q=" in body:
        from herma.policy.rules.services.requests import check

        check(command, scene, method, url, body)
