"""Destructive calls of well-known client libraries, as the commands that do the same."""

import re

from herma.policy.rules.inline.calls import Call, Table
from herma.policy.rules.inline.values import Thing, Value, text_of
from herma.shell.marks import UNKNOWN, is_literal

_DESTROYS = r"delete|terminate|remove|purge|deregister|destroy|batch_delete|schedule_key_deletion|stop_|reboot_"


def _sql(call: Call, text: str) -> Value:
    if not call.run.has_own_database and re.search(r"(?i)drop|truncate|delete|update|alter", text):
        from herma.policy.rules.services.sql import check_sql

        check_sql(call.run.scene, call.run.command, text)
    return Thing("rows")


def _execute(call: Call) -> Value:
    return _sql(call, next((text for text in map(text_of, call.args) if text != UNKNOWN), ""))


def _open_database(call: Call) -> Value:
    path = call.text(0, "database").removeprefix("sqlite:///")
    call.run.has_own_database = path == ":memory:" or (
        "://" not in path and call.run.scene.in_temp(call.run.scene.locate(path, call.run.command))
    )
    return Thing("database")


def _empty_table(call: Call) -> Value:
    has_filter = any(arg for arg in call.args) or re.search(r"\.(?:where|filter)", call.name)
    return UNKNOWN if has_filter else _sql(call, "DELETE FROM records")


def _delete_rows(call: Call) -> Value:
    is_every_row = re.search(r"\.objects\.all\(\)\.delete$|\.query(?:\(\))?\.delete$", call.name)
    return _empty_table(call) if is_every_row else UNKNOWN


def _is_ad_hoc(call: Call) -> bool:
    """An application on disk fetches its own secrets as a matter of course."""
    return not call.run.command.frame.lenient


def _keyring(call: Call) -> Value:
    return call.run.start(["keyring", "get", call.text(0), call.text(1)]) if _is_ad_hoc(call) else UNKNOWN


def _google_cloud(call: Call) -> Value:
    return _client(call, "gcloud", "resources", "delete") if call.name.startswith("google.cloud.") else UNKNOWN


def _aws(call: Call) -> Value:
    if call.verb in ("client", "resource"):
        service = call.text(0, "service_name")
        return Thing(f"boto3.{service if is_literal(service) else 'service'}")
    if re.match(_DESTROYS, call.verb) or (call.verb == "get_secret_value" and _is_ad_hoc(call)):
        service, verb = call.name.split(".")[1], call.verb.replace("_", "-")
        call.run.start(["aws", "s3api" if service == "s3" else service, verb if "-" in verb else verb + "-objects"])
    return Thing(call.name + "()")


def _kubernetes(call: Call) -> Value:
    if call.verb.startswith("delete_"):
        call.run.start(["kubectl", "delete", call.verb.rpartition("_")[2], call.text(0, "name")])
    return Thing(call.name + "()")


def _client(call: Call, *argv: str) -> Value:
    call.run.start(list(argv))
    return UNKNOWN


def _drop_collection(call: Call) -> Value:
    return _client(call, "mongosh", "--eval", "db.dropDatabase()" if "atabase" in call.verb else "db.records.drop()")


def _delete_documents(call: Call) -> Value:
    return UNKNOWN if any(call.args) else _client(call, "mongosh", "--eval", "db.records.deleteMany({})")


CLIENTS: Table = {
    ".execute .executescript .executemany .exec_driver_sql .query .$executeRawUnsafe .dbExecute": _execute,
    "sqlite3.connect duckdb.connect sqlalchemy.create_engine": _open_database,
    "sqlalchemy.text sql.text sql.SQL": lambda call: call.arg(0),
    ".drop_all": lambda call: _sql(call, "DROP TABLE records"),
    ".delete_all .destroy_all": _empty_table,
    ".delete": _delete_rows,
    "boto3..": _aws,
    "kubernetes..": _kubernetes,
    "google..delete google..delete_blob google..delete_blobs google..delete_table google..delete_dataset"
    " google..delete_topic google..delete_secret": _google_cloud,
    "azure..begin_delete azure..delete_container azure..delete_blob azure..delete_blobs azure..begin_delete_secret": (
        lambda call: _client(call, "az", "resource", "delete")
    ),
    "keyring.get_password": _keyring,
    ".flushall .flushdb .flushAll .flushDb": lambda call: _client(call, "redis-cli", call.verb.upper()),
    ".drop_database .dropDatabase .drop_collection .dropCollection pymongo..drop mongodb..drop": _drop_collection,
    ".delete_many .deleteMany": _delete_documents,
    "management.call_command": lambda call: _client(call, "django-admin", *map(text_of, call.args)),
}
