"""Locks, stops, preserves and reports, in that order. No failure holds up a later step."""

import json
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime

import msgspec
from msgspec import Struct

from herma.config.files import write_atomically
from herma.config.home import Home
from herma.config.loading import Config, load_config
from herma.config.lockdown import INCIDENTS, current_lock, lock_path
from herma.config.schema import Settings
from herma.guard.secrets import Secrets
from herma.guard.structured import redacted
from herma.model import HermaError
from herma.ops.incident import evidence, reach
from herma.ops.incident.credentials import Credential, exposed_credentials
from herma.ops.incident.stopping import Stopped, lock_and_stop
from herma.store import audit_chain
from herma.store.audit import Audit, Entry, storable_text
from herma.store.database import Database

REPORT = "report.json"


class Report(Struct):
    """A part that is None could not be read, and `problems` says why."""

    profile: str
    time: str
    is_locked: bool = True
    stopped: list[str] = []
    has_stopped_all: bool = True
    evidence: str = ""
    audit: audit_chain.Verification | None = None
    setup: reach.Setup | None = None
    activity: reach.Activity | None = None
    credentials: list[Credential] = []
    problems: list[str] = []
    manifest_hash: str = ""
    """Empty in the copy that the manifest itself covers."""

    def as_json(self) -> str:
        return json.dumps(msgspec.to_builtins(self), indent=2)


def respond(home: Home, profile: str | None, user: str, since: float = 0) -> Report:
    """`since` narrows the activity that is listed, and never the evidence or the credentials."""
    name, profile_dir = home.choose(profile)
    report = Report(name, datetime.now(UTC).isoformat(timespec="seconds"))
    stopped = lock_and_stop(home.path, name, profile_dir, report.problems)
    report.stopped, report.has_stopped_all = list(_described(stopped)), not report.problems
    report.is_locked = bool(current_lock(home.path, name))

    config = Config(Settings(), "/", home.user_home, home.path, name, profile_dir, dict(os.environ), {})
    with _carrying_on(report, "The settings cannot be read, so the worst is assumed"):
        config = load_config("/", name, {**os.environ, "HERMA_HOME": home.path}, as_written=True)
        report.setup = reach.read_setup(config)
    secrets = Secrets(config, always=True)
    with _carrying_on(report, "The lock is not in the audit trail"):
        _record(profile_dir, user, "locked")
    with _carrying_on(report, "No evidence was preserved"):
        report.evidence = tempfile.mkdtemp(
            prefix=time.strftime(f"{name}-%Y%m%d-%H%M%S-"), dir=f"{home.path}/{INCIDENTS}"
        )
        evidence.preserve(profile_dir, report.evidence, secrets, report.problems)

    folders, is_unconfined = [each.workspace for each in stopped.sessions], True
    # From the copy where there is one, so that the chain's head is that of the evidence.
    source = report.evidence if os.path.exists(f"{report.evidence or profile_dir}/state.db") else ""
    with _carrying_on(report, "The audit trail cannot be read"), closing(Database(source or profile_dir)) as database:
        audit = Audit(database)
        report.audit = audit_chain.verify(audit)
        report.activity = reach.read_activity(audit, since)
        folders += [folder for (folder,) in database.query("SELECT DISTINCT cwd FROM audit")]
        backends = {report.setup.backend if report.setup else "local", *(each.backend for each in stopped.sessions)}
        is_unconfined = "local" in backends or bool(report.audit.problem) or reach.has_left_the_sandbox(audit)
    with _carrying_on(report, "The list of credentials is not complete"):
        report.credentials = exposed_credentials(config, folders, stopped.environments, is_unconfined)

    # A message may quote a line of a broken file, and a secret may have been stored only after it was used.
    report.problems = [secrets.redact(storable_text(problem)) for problem in report.problems]
    report.activity = msgspec.convert(
        redacted(msgspec.json.decode(msgspec.json.encode(report.activity)), secrets.redact), reach.Activity | None
    )
    if report.evidence:
        with _carrying_on(report, "The evidence has no manifest"):
            write_atomically(f"{report.evidence}/{REPORT}", report.as_json().encode())
            report.manifest_hash = evidence.seal(report.evidence)
    return report


def release(home: Home, profile: str | None, user: str) -> None:
    """The caller has made sure that a person wants it."""
    name, profile_dir = home.choose(profile)
    if not current_lock(home.path, name):
        raise HermaError(f"The profile {name} is not locked.")
    _record(profile_dir, user, "released")
    os.unlink(lock_path(home.path, name))


def _record(profile_dir: str, user: str, outcome: str) -> None:
    with closing(Database(profile_dir)) as database:
        Audit(database).append(Entry("", user, "cli", "incident", "herma incident", outcome=outcome))
        # A yes that was given before the incident must not be spent after it.
        if database.query("SELECT 1 FROM formats WHERE component = 'requests'"):
            database.query("UPDATE requests SET status = 'expired' WHERE status IN ('pending', 'approved')")


@contextmanager
def _carrying_on(report: Report, consequence: str) -> Iterator[None]:
    try:
        yield
    except (HermaError, OSError) as error:
        report.problems.append(f"{consequence}: {error}")


def _described(stopped: Stopped) -> Iterator[str]:
    if stopped.gateway:
        yield f"the gateway, process {stopped.gateway.pid} ({', '.join(stopped.gateway.serves) or 'starting'})"
    yield from (f"the dashboard, process {each.pid}" for each in stopped.dashboards)
    for each in stopped.sessions:
        whose = "" if each.is_herma else ", which is not Herma's and goes on running"
        yield f"session {each.id} ({each.backend}, {each.workspace}) in process {each.pid}{whose}"
