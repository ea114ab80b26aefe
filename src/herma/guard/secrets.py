"""Gathers the secrets that a session can know of, and holds its redactor."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from herma.config.files import read_bytes, write_atomically
from herma.config.home import CONFIG_FILE
from herma.config.loading import Config, saved_settings
from herma.filters.environment import is_secret_name
from herma.filters.secrets.known import secrets_in
from herma.filters.secrets.redactor import Redactor
from herma.filters.secrets.stream import Stream
from herma.guard.secret_settings import secret_values
from herma.model import HermaError

if TYPE_CHECKING:
    import logging

KEY_FILE = "redaction.key"
_KEY_BYTES = 32
_TEMPLATES = (".example", ".sample", ".template", ".dist", ".tpl", ".schema", ".swp")
# Loading a dotenv library would take a quarter of a hook's time, and it would drop the lines that it finds malformed.
_ASSIGNMENT = (
    r"(?m)^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*[=:][ \t]*"
    r"""(?:(?:"((?:\\.|[^"\\]|(?!))*+)"|'([^']*+)'|`([^`]*+)`)[ \t;]*(?:#.*)?$|(.*))"""
)


class Secrets:
    """Safe to share between threads. The two settings that it honours are fixed when it is made."""

    def __init__(self, config: Config, *, always: bool = False) -> None:
        self._config = config
        self._hides_secrets = always or config.settings.security.redact_secrets
        self._hides_people = config.settings.privacy.redact_pii
        self._keys: dict[str, bytes] = {}
        self._stamps: dict[str, tuple[int, ...]] = {}
        extra = []
        if self._hides_people:
            from herma.filters.personal import rules

            extra = rules()
        self._redactor = Redactor(self._key, secrets=self._hides_secrets, extra=extra)
        self.refresh()
        self._redactor.add(*self._variables())

    def redact(self, text: str) -> str:
        return self._redactor.redact(text)

    def stream(self) -> Stream:
        return self._redactor.stream()

    def restore(self, new: str, current: str) -> str:
        """`new` with the secrets of `current`, the same file as it is now, put back. Refuses any other placeholder."""
        restored = self._redactor.restore(new, current)
        if restored != new:
            # A secret that was known only by its setting's name could now stand where nothing marks it.
            shown = self.redact(restored)
            self._redactor.add(*(value for value in self._redactor.hidden(current) if value in shown))
        return restored

    def add(self, value: str) -> None:
        self._redactor.add(value)

    def count_known(self) -> int:
        """It grows whenever a value is learned."""
        return self._redactor.count_known()

    def user_id(self, user_id: str) -> str:
        """The id to show and to record."""
        if not self._hides_people:
            return user_id
        from herma.filters.personal import hash_user_id

        return hash_user_id(self._key(), user_id)

    def refresh(self) -> None:
        """Learns the values of files that are new or have changed. A value is never forgotten."""
        if not self._hides_secrets:
            return
        own = [os.path.join(self._config.profile_dir, name) for name in (".env", "auth.json")]
        for path in (*own, *self._settings_files(), *self._project_files()):
            # What cannot be read here cannot be printed by a command either, and the other rules still apply.
            with suppress(OSError, HermaError):
                status = os.stat(path)
                stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
                if self._stamps.get(path) != stamp:
                    self._redactor.add(*_secrets_in_file(path))
                    self._stamps[path] = stamp

    def log_formatter(self, inner: "logging.Formatter | None" = None) -> "logging.Formatter":
        """For a handler: what `inner` makes of a record, traceback and all, redacted."""
        import logging

        redact, plain = self.redact, inner or logging.Formatter()

        class Redacting(logging.Formatter):
            def format(self, record: logging.LogRecord) -> str:
                try:
                    return redact(plain.format(record))
                except Exception:
                    # Left to itself, `logging` would print the record's arguments to standard error as they are.
                    return redact(f"{record.name}: cannot format {record.msg!r} with {record.args!r}")

        return Redacting()

    def _variables(self) -> Iterator[str]:
        for name, value in self._config.environ.items():
            if is_secret_name(name):
                yield from secrets_in(name, value, secret_name=True)
            elif "@" in value:
                yield from secrets_in(name, value, secret_name=False)
        for name, value in self._config.dotenv.items():
            yield from secrets_in(name, value, secret_name=is_secret_name(name), secret_file=True)

    def _settings_files(self) -> list[str]:
        """Every profile's, since a command may read any of them."""
        folders = [self._config.home]
        with suppress(OSError):
            folders += [entry.path for entry in os.scandir(os.path.join(self._config.home, "profiles"))]
        return [os.path.join(folder, CONFIG_FILE) for folder in folders]

    def _project_files(self) -> list[str]:
        workspace = self._config.workspace
        try:
            return [os.path.join(workspace, name) for name in os.listdir(workspace) if is_env_file(name)]
        except OSError:
            return []

    def _key(self) -> bytes:
        # Should two threads load a key each, both use the first.
        return self._keys.get(KEY_FILE) or self._keys.setdefault(KEY_FILE, _load_key(self._config.profile_dir))


def is_env_file(name: str) -> bool:
    return (name.startswith(".env.") or name.endswith(".env") or name == ".envrc") and not any(
        mark in name or name.startswith(mark[1:]) for mark in _TEMPLATES
    )


def _secrets_in_file(path: str) -> Iterator[str]:
    if os.path.basename(path) == CONFIG_FILE:
        with suppress(HermaError):  # or a broken file would be parsed again for every text
            yield from secret_values(saved_settings(os.path.dirname(path)))
        return
    text = (read_bytes(path) or b"").decode("utf-8-sig", "replace")
    for name, value in _json_strings(text) if path.endswith(".json") else assignments_in(text):
        yield from secrets_in(name, value, secret_name=is_secret_name(name), secret_file=True)


def assignments_in(text: str) -> Iterator[tuple[str, str]]:
    """Each value as it is written and as it is meant, since shells and dotenv libraries disagree on what is meant."""
    for found in re.finditer(_ASSIGNMENT, text.replace("\r\n", "\n").replace("\r", "\n")):
        name, quoted, bare = found[1], found[2], found[5]
        if bare is not None:
            yield name, bare.replace("\t#", " #").partition(" #")[0].strip().strip("\"'“”‘’")
        else:
            yield name, found[found.lastindex or 0]
        if quoted and "\\" in quoted:
            yield name, re.sub(r"""\\([\\"'$`n])""", lambda escape: "\n" if escape[1] == "n" else escape[1], quoted)


def _json_strings(text: str) -> Iterator[tuple[str, str]]:
    """Every string with the last name before it. A file that is cut short or damaged still gives what it has."""
    name = ""
    for found in re.finditer(r'("(?:\\.|[^"\\\n])*")(\s*:)?', text):
        with suppress(msgspec.DecodeError):
            string = msgspec.json.decode(found[1], type=str)
            if found[2]:
                name = string
            else:
                yield name, string


def _load_key(profile_dir: str) -> bytes:
    path = os.path.join(profile_dir, KEY_FILE)
    try:
        if len(key := read_bytes(path) or b"") == _KEY_BYTES:
            return key
        from herma.config.locking import locked

        with locked(profile_dir):
            if len(key := read_bytes(path) or b"") != _KEY_BYTES:
                write_atomically(path, key := os.urandom(_KEY_BYTES))
            return key
    except (OSError, HermaError):
        # Secrets are hidden all the same. Only the placeholders differ from one session to the next.
        return os.urandom(_KEY_BYTES)
