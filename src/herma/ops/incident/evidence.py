"""Copies what shows what happened, and lists the copies' hashes."""

import hashlib
import os
import shutil

from herma.config.files import ensure_private_dir, write_atomically
from herma.config.home import CONFIG_FILE, ENV_FILE
from herma.guard.secrets import KEY_FILE, Secrets
from herma.model import HermaError
from herma.models.keys import AUTH_FILE
from herma.ops.backup.contents import Item, copy_database, is_database, walk

MANIFEST = "SHA256SUMS"
# Secrets, other profiles, and copies of workspaces. Nothing prunes the last while the profile is locked.
_NOT_COPIED = (ENV_FILE, AUTH_FILE, KEY_FILE, "profiles", "checkpoints")


def preserve(profile_dir: str, folder: str, secrets: Secrets, problems: list[str]) -> None:
    """A file that cannot be copied does not hold up the rest."""
    try:
        for item in walk(profile_dir, lambda line: problems.append(f"Not preserved: {line}."), without=_NOT_COPIED):
            try:
                _copy(item, f"{folder}/{item.name}", secrets, problems)
            except (OSError, HermaError) as error:
                problems.append(f"Not preserved: {item.name}: {error}")
    except OSError as error:
        problems.append(f"Not everything was preserved: {error}")


def seal(folder: str) -> str:
    """Makes the files read-only, and writes a manifest for `sha256sum -c`. Returns the manifest's own hash."""
    lines = []
    for parent, _, names in sorted(os.walk(folder)):
        for path in (os.path.join(parent, name) for name in sorted(names)):
            with open(path, "rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            os.chmod(path, 0o400)
            name = os.path.relpath(path, folder)
            escaped = name.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "\\r")
            lines.append("\\" * (escaped != name) + f"{digest}  {escaped}\n")
    write_atomically(f"{folder}/{MANIFEST}", manifest := os.fsencode("".join(lines)), 0o400)
    return hashlib.sha256(manifest).hexdigest()


def _copy(item: Item, target: str, secrets: Secrets, problems: list[str]) -> None:
    if item.is_folder:
        ensure_private_dir(target)
    elif item.name == CONFIG_FILE:
        with open(item.path, encoding="utf-8", errors="replace") as file:
            write_atomically(target, secrets.redact(file.read()).encode())
    elif is_database(item.name):
        try:
            copy_database(item.path, target)
        except HermaError as error:
            os.unlink(target)
            for suffix in filter(lambda suffix: os.path.exists(item.path + suffix), ("", "-wal")):
                shutil.copyfile(item.path + suffix, f"{target}.damaged{suffix}")
            problems.append(f"{error} Its bytes were preserved as they are.")
    else:
        shutil.copyfile(item.path, target)
        os.utime(target, ns=(item.status.st_atime_ns, item.status.st_mtime_ns))
