"""Finds the SQL that a client is given: in options, operands, files and its input."""

import re
from itertools import pairwise

from msgspec import Struct

from herma.policy.rules.services.call import Call
from herma.policy.rules.services.patterns import Pattern
from herma.policy.rules.services.sql import Session
from herma.policy.scene import Scene
from herma.shell.command import Command
from herma.shell.marks import UNKNOWN, is_foreign, is_literal, is_unknown
from herma.shell.options import Options


class Shape(Struct, frozen=True):
    dialect: str
    texts: str = ""
    """Options whose value is SQL."""
    files: str = ""
    others: str = ""
    """Other options that take a value."""
    subcommands: tuple[str, ...] = ()
    """Those that take SQL, when the client does other things too."""
    operands: bool = False
    """An operand may be SQL."""


_EMBEDDED = Shape(
    "sqlite", "-cmd --cmd -c -s -e --execute", "-init --init -f", "-separator -newline -nullvalue -vfs", operands=True
)
_SHAPES = {
    "psql pgcli ysqlsh vsql": Shape("postgres", "-c --command", "-f --file", "-d -h -p -U -v -o -F -P -L -R -T"),
    "mysql mariadb mycli mysqlsh": Shape("mysql", "-e --execute --init-command", "", "-u -h -P -D -S"),
    "sqlite sqlite3 litecli duckdb": _EMBEDDED,
    "sqlcmd mssql-cli": Shape("tsql", "-Q -q --query", "-i --input-file", "-S -U -P -d -o -v"),
    "sqlplus": Shape("oracle"),
    "db2": Shape("", files="-f", operands=True),
    "clickhouse clickhouse-client": Shape("clickhouse", "-q --query", "--queries-file", "-h -u -d", operands=True),
    "cqlsh ycqlsh trino presto beeline hive spark-sql": Shape("", "-e --execute", "-f --file", "-u -p -k -n"),
    "snowsql impala-shell": Shape("", "-q --query", "-f --filename --query_file", "-a -u -d -s -c -i -o"),
    "usql crash": Shape("postgres", "-c --command", "-f --file"),
    "bq": Shape("bigquery", subcommands=("query",), operands=True),
    "aws": Shape(
        "", "--query-string --sql --sqls --statement", subcommands=("athena|rds-data|redshift-data|dynamodb",)
    ),
    "gcloud": Shape("", "--sql --ddl", "--ddl-file", subcommands=(".. spanner", "sql connect")),
    "wrangler": Shape("sqlite", "--command", "--file", subcommands=("d1 execute",)),
    "turso": Shape("sqlite", subcommands=("db shell",), operands=True),
    "cockroach": Shape("postgres", "-e --execute", "-f --file", subcommands=("sql",)),
    "dolt snow": Shape("", "-q --query", "-f --file --filename", subcommands=("sql",)),
    "influx influxdb3": Shape("", "-execute --execute", subcommands=("query", "--execute"), operands=True),
    "supabase": Shape("postgres", files="-f --file", subcommands=("db query|execute",), operands=True),
    "heroku fly flyctl": Shape(
        "postgres", "-c --command", "-f --file", subcommands=("pg|postgres psql|connect", "psql")
    ),
    "pscale": Shape("mysql", subcommands=("shell",)),
    "prisma": Shape("", files="--file", subcommands=("db execute",)),
    "manage django-admin rails artisan": Shape("", "-c -e", subcommands=("dbshell|dbconsole",)),
    "wp drush console typeorm sqlite-utils": Shape(
        "",
        subcommands=("db|sql|doctrine query", "query|sqlq|sql-query", "dbal run-sql", "*.db|*.sqlite*"),
        operands=True,
    ),
}
_DUMPS = ("pg_dump", "pg_dumpall", "mysqldump", "mariadb-dump")
_CREATES = f"CREATE TABLE {UNKNOWN};\n"
_SQL_FILES = (".sql", ".cql", ".ddl", ".dump")


def read(name: str, call: Call, command: Command, scene: Scene) -> str | None:
    if name in _DUMPS:
        keeps = call.has("--skip-add-drop-table", "--no-create-info", "-t", "--compact")
        drops = call.has("--clean", "-c") if name.startswith("pg") else not keeps
        return f"DROP TABLE {UNKNOWN};\n" * drops + _CREATES
    shape = _SHAPES[next(names for names in _SHAPES if name in names and name in names.split())]
    if shape.subcommands and not any(Pattern(row).matches(call) for row in shape.subcommands):
        return None
    args = [arg for arg in call.args if arg != "--" and not (shape.dialect == "mysql" and arg.startswith("-p"))]
    options = Options(args, f"{shape.texts} {shape.files} {shape.others}")
    texts, files = options.values(*shape.texts.split()), options.values(*shape.files.split())
    files += [word[1:] for word in options.operands if word.startswith("@") and name == "sqlplus"]
    session = Session(scene, command, "duckdb" if name == "duckdb" else shape.dialect)
    if shape is _EMBEDDED:
        database, *statements = _embedded_operands(args) or [""]
        texts = [value for option, value in pairwise(args) if option in shape.texts.split()]
        files = [value for option, value in pairwise(args) if option in shape.files.split()]
        session.scratch = call.has("--readonly") or _is_scratch(database, command, scene)
        reads_input = not statements and not call.has("-c", "-s", "-e")
        texts += statements
        _note_new_database(database, [*texts, command.stdin or ""], command, scene)
    else:
        texts += [word for word in options.operands if shape.operands and (" " in word or is_unknown(word[:1]))]
        if name == "db2":
            texts = [" ".join(options.operands)]
        reads_input = not (any(texts) or files) or "-" in files or call.has("--init-command")
    if reads_input and command.stdin is not None:
        texts += _input(command.stdin, session, scene)
    for path in files:
        if path != "-":
            session.include(path)
    session.run("\n;\n".join(texts))
    return _CREATES if any(text.startswith((".dump", ".schema")) for text in texts) else None


def _embedded_operands(args: list[str]) -> list[str]:
    """These clients spell long options with one dash, so `-csv` is not `-c sv`."""
    valued = f"{_EMBEDDED.texts} {_EMBEDDED.files} {_EMBEDDED.others}".split()
    return [
        arg
        for previous, arg in pairwise(["", *args])
        if previous not in valued and (not arg.startswith("-") or "\n" in arg)
    ]


def _input(text: str, session: Session, scene: Scene) -> list[str]:
    """Input that comes from a file of SQL that is missing, packed or long is judged as that file would be."""
    if is_unknown(text[:1]) and not is_foreign(text) and not text[2:].strip():
        files = sorted(path for path in scene.effects.read if any(kind in path[-10:] for kind in _SQL_FILES))
        for path in files:
            session.include(path)
        if files:
            return []
    return [text]


def _is_scratch(database: str, command: Command, scene: Scene) -> bool:
    if database in ("", ":memory:") or database.startswith("file::memory:") or "mode=memory" in database:
        return True
    place = scene.locate(database.removeprefix("file:").partition("?")[0], command)
    if place.machine or place.is_vague or place.path in scene.tree.moved:
        return False
    path = place.path
    if is_literal(path) and scene.facts.is_session_moved(path):
        return False
    is_new = (path in scene.tree.written or path in scene.tree.copied) and scene.facts.kind(path) is None
    return is_new or scene.in_temp(place) or (is_literal(path) and scene.facts.is_session_made(path))


def _note_new_database(database: str, texts: list[str], command: Command, scene: Scene) -> None:
    if database and any(re.search(r"(?i)\bcreate\s+table", text) for text in texts):
        place = scene.locate(database, command)
        if not place.machine and is_literal(place.path) and scene.tree.kind(place.path) is None:
            scene.tree.write(place.path, UNKNOWN, append=False, certain=True)
