"""Judges a listed client: by the rows written for it, by its verb, and by whatever it is given to run or to copy."""

import re
from collections.abc import Callable
from functools import cache
from importlib import import_module

from msgspec import Struct

from herma.model import Rule
from herma.policy.rules import unseen
from herma.policy.rules.services import clients, tables
from herma.policy.rules.services.call import Call
from herma.policy.rules.services.patterns import Pattern
from herma.policy.rules.services.rules import DELETES, DELETES_VOLUME, DISRUPTS, PRINTS_SECRET, STOPS_CONTAINER
from herma.policy.rules.services.verbs import Verb, classify, find_verb
from herma.policy.scene import Scene
from herma.shell.command import Command
from herma.shell.marks import SECRET, UNKNOWN, is_unknown

Reader = Callable[[str, Call, Command, Scene], str | None]

_DEPTHS = ((clients.VERB_FIRST, 1), (clients.NOUN_THEN_VERB, 2), (clients.MACHINES, 2), (clients.DEEP, 6))
# The modules that read more than a client's verb, and for which clients.
_READERS = {
    "containers": clients.ENGINES,
    "databases": f"""{clients.SQL} pg_dump pg_dumpall mysqldump mariadb-dump bq aws gcloud wrangler turso cockroach
        dolt snow influx influxdb3 supabase heroku fly flyctl pscale prisma manage django-admin rails artisan wp drush
        console sqlite-utils typeorm""",
    "stores": f"{clients.STORES} rails manage django-admin artisan nsupdate",
    "storage": "aws awslocal gsutil gcloud az azcopy rclone s3cmd s4cmd s5cmd mc mcli b2 ossutil gh",
    "requests": "gh glab hub az oci",
}
# These hand the rest of their arguments to another client.
_HOSTS = {"k3s": "kubectl crictl", "k0s": "kubectl", "microk8s": "kubectl helm", "minikube": "kubectl"}
_HOSTS |= dict.fromkeys(("sail", "ddev", "lando", "symfony"), "artisan console drush wp mysql psql")


class Client(Struct, frozen=True):
    depth: int
    is_local: bool
    rehearsals: list[Pattern]
    own_files: list[Pattern]
    rows: list[tuple[Rule, list[Pattern]]]
    readers: list[Reader]


def _is_among(name: str, names: str) -> bool:
    return names == "*" or (name in names and name in names.split())


def _patterns(name: str, table: dict[str, str]) -> list[Pattern]:
    rows = ";".join(rows for names, rows in table.items() if _is_among(name, names))
    return [Pattern(row) for row in rows.replace("\n", ";").split(";") if row.strip()]


@cache
def _client(name: str) -> Client:
    return Client(
        next((depth for names, depth in _DEPTHS if _is_among(name, names)), 0),
        _is_among(name, clients.MACHINES),
        _patterns(name, tables.REHEARSALS),
        _patterns(name, tables.OWN_FILES),
        [(rule, patterns) for rule, table in tables.ROWS if (patterns := _patterns(name, table))],
        [import_module(f"{__package__}.{each}").read for each, names in _READERS.items() if _is_among(name, names)],
    )


def judge(name: str, args: list[str], command: Command, scene: Scene) -> str | None:
    if args and name in _HOSTS and args[0] in _HOSTS[name].split():
        return judge(args[0], args[1 + (args[1:2] == ["--"]) :], command, scene)
    client, call = _client(name), Call(args)
    # An engine's arguments end with another program's, whose --help is not its own.
    if not _is_among(name, clients.ENGINES):
        if call.is_rehearsal or any(pattern.matches(call) for pattern in client.rehearsals):
            return None
    broken = [rule for rule, patterns in client.rows if any(pattern.matches(call) for pattern in patterns)]
    if client.depth and not broken:
        broken = _by_verb(name, client, call, command, scene)
    for rule in broken:
        scene.flag(rule, command)
    outputs = [output for read in client.readers if (output := read(name, call, command, scene)) is not None]
    if PRINTS_SECRET in broken or "get-login-password" in args:
        return UNKNOWN + SECRET
    return "".join(outputs) if outputs else None


def _by_verb(name: str, client: Client, call: Call, command: Command, scene: Scene) -> list[Rule]:
    if name in ("az", "oci"):  # Everything is given by an option, so the verb ends the path.
        verb = classify("".join(call.path[-1:]))
    else:
        verb, _ = find_verb(call, client.depth)
    first = "".join(call.path[:1])
    if verb is None and is_unknown(first[:1]) and "/" not in first:
        if any(map(classify, call.words)):  # the variable may hold options
            verb, _ = find_verb(call, client.depth + 1)
        else:
            scene.flag(unseen.UNREADABLE, command, f"the `{name}` command is not known", definite=False)
    if verb in (None, Verb.HARMLESS) or any(pattern.matches(call) for pattern in client.own_files):
        return []
    if name in _COPY_LOCALLY and not any(re.match(r"[\w.,=-]*:|\W", arg) for arg in call.args if arg[:1] not in "-./~"):
        return []
    if verb is Verb.STOP:
        return [STOPS_CONTAINER if client.is_local else DISRUPTS]
    return [DELETES_VOLUME if client.is_local else DELETES]


_COPY_LOCALLY = ("rclone",)
"""Given only local paths, these are judged by the files that they delete."""
