"""Checks of the profile's files. They need no settings, so they run when those are broken."""

import os
import shlex
import shutil
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import closing, suppress

from herma.config.files import read_bytes
from herma.config.home import CONFIG_FILE
from herma.config.loading import Config
from herma.filters.secrets.redactor import Redactor
from herma.model import HermaError
from herma.ops.doctor.finding import Finding, note, problem
from herma.store.audit import Audit
from herma.store.audit_chain import verify
from herma.store.database import Database

_SECRET_FILES = (".env", "auth.json", "redaction.key", "state.db", "state.db-wal", "state.db-shm", "logs", "cache")
_MOST_AUDIT_ROWS = 100_000
_LEAST_FREE_BYTES = 20 << 20


def loose_modes(config: Config) -> dict[str, tuple[int, int]]:
    """By path, the mode that it has and the one that it should have."""
    folders = dict.fromkeys((config.home, config.profile_dir))
    names = {folder: sorted(os.listdir(folder)) for folder in folders if os.path.isdir(folder)}
    closed = {
        f"{folder}/{name}": 0o077 if name in _SECRET_FILES else 0o022 for folder in names for name in names[folder]
    }
    closed |= {folder: 0o077 if names[folder] else 0o022 for folder in names}
    loose = {}
    for path, bits in sorted(closed.items()):
        # Another link may lead to something that is not Herma's to change.
        if os.path.exists(path) and (os.path.basename(path) in (CONFIG_FILE, ".env") or not os.path.islink(path)):
            if (mode := stat.S_IMODE(os.stat(path).st_mode)) & bits:
                loose[path] = (mode, mode & ~0o077)
    return loose


def modes(config: Config) -> Iterator[Finding]:
    for path, (mode, wanted) in loose_modes(config).items():
        message = f"Other users can {'change' if mode & 0o022 else 'read'} {path} (mode {mode:03o})."
        yield problem("file-modes", message, f"herma doctor --fix, or chmod {wanted:o} {shlex.quote(path)}")
    for path in dict.fromkeys((config.home, config.profile_dir, os.path.join(config.profile_dir, CONFIG_FILE))):
        if os.path.exists(path) and os.stat(path).st_uid not in (0, os.geteuid()):
            yield problem("file-owner", f"{path} belongs to another user.", "Run Herma as that user, or chown it.")


def room(config: Config) -> Iterator[Finding]:
    """Nothing runs that cannot be recorded."""
    if not os.path.isdir(folder := config.profile_dir):
        return
    if not os.access(folder, os.W_OK):
        yield problem("disk", f"{folder} cannot be written, so nothing runs.", "Make it writable.")
    elif (free := shutil.disk_usage(folder).free) < _LEAST_FREE_BYTES:
        message = f"The disk of {folder} has {free >> 20} MB free. Once it is full, nothing runs."
        yield problem("disk", message, "Free some space. `herma prune --checkpoints` deletes every checkpoint.")


def repair_modes(config: Config) -> list[str]:
    """What it cannot repair is found again by `modes`."""
    repaired = []
    with suppress(OSError):
        for path, (mode, wanted) in loose_modes(config).items():
            with suppress(OSError):
                os.chmod(path, wanted)
                repaired.append(f"Changed the mode of {path} from {mode:03o} to {wanted:03o}.")
    return repaired


def _settings_text(config: Config) -> str:
    with suppress(HermaError):
        return (read_bytes(os.path.join(config.profile_dir, CONFIG_FILE)) or b"").decode("utf-8-sig", "replace")
    return ""


def secrets_written_in_settings(config: Config) -> list[str]:
    return [each for each in Redactor(os.urandom(32)).hidden(_settings_text(config)) if not each.startswith("${")]


def secrets_in_settings(config: Config) -> Iterator[Finding]:
    text = _settings_text(config)
    starts = map(text.find, secrets_written_in_settings(config))
    if lines := sorted({text.count("\n", 0, start) + 1 for start in starts}):
        where = f"{os.path.join(config.profile_dir, CONFIG_FILE)}, line {', '.join(map(str, lines))}"
        fix = "Move it to .env with `herma config set NAME`, and rotate it. For an MCP server, write ${NAME} there."
        yield problem("secret-in-config", f"There is a secret in {where}. That file is not kept as a secret.", fix)


class _Untouched(Database):
    """Opening it the usual way would repair its mode, and make it if it were missing."""

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, isolation_level=None)
        connection.execute("PRAGMA query_only = ON")
        return connection


class _Enough(Exception):
    pass


def audit_chain(config: Config) -> Iterator[Finding]:
    def stop_in_time(done: int, total: int) -> None:
        if _MOST_AUDIT_ROWS <= done < total:
            raise _Enough(f"The first {done:,} of {total:,} audit rows are sound. The rest take longer to check.")

    with closing(_Untouched(config.profile_dir)) as database:
        if not (os.path.exists(database.path) and database.query("SELECT 1 FROM sqlite_master WHERE name = 'audit'")):
            return
        try:
            if fault := verify(Audit(database), progress=stop_in_time).problem:
                fix = "Compare it with a backup. If you cannot explain it, run `herma incident`."
                yield problem("audit-chain", f"The audit chain is broken. {fault}", fix)
        except _Enough as enough:
            yield note("audit-chain", str(enough), "herma audit verify")
