"""A wrapped agent works on a copy of its state folder, so that nothing it leaves there runs outside the sandbox.

All that ever goes back is a renewed token, since a provider may cancel the old one when it issues the next.
"""

import fcntl
import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import msgspec
from msgspec import Struct

from herma.backends.inside import files
from herma.backends.removal import remove_tree
from herma.config.files import ensure_private_dir, read_bytes, write_atomically
from herma.config.loading import Config
from herma.config.locking import try_lock
from herma.guard.programs import agent_can_write
from herma.model import HermaError

_LARGEST_FILE = 64 << 20
_LARGEST_LOGIN = 1 << 20
_RENEWABLE = r"(?i)(access|refresh|id)_?token|agent_key|\w*(expir|obtained_at|last_refresh)\w*"
_TOKEN = r"[\w.~+/=:-]*"


class State(Struct, frozen=True):
    """Each mapping is from a path in the copy to the user's own file or folder."""

    logins: Mapping[str, str]
    settings: Mapping[str, str]
    """Files that are copied afresh at each start."""
    linked: Mapping[str, str]
    """Shown read-only."""
    seeded: Mapping[str, str]
    """Copied once, and then the copy's own."""
    renamed: tuple[str, ...] = ()
    """Settings that other settings name by their path, as Codex does to trust a hook."""


def folder_for(config: Config, agent: str) -> str:
    """One for each project and profile, so that a project cannot plant anything for another."""
    project = hashlib.sha256(os.fsencode(f"{config.profile_dir}\0{config.workspace}")).hexdigest()[:16]
    folder = os.path.realpath(f"{config.user_home}/.local/state/herma/wrapped/{agent}-{project}")
    if agent_can_write(config, folder):
        raise HermaError(f"The wrapped agents' state ({folder}) lies in the workspace or in sandbox.write_paths.")
    return folder


@contextmanager
def copied(state: State, folder: str) -> Iterator[None]:
    """Sessions in one project share the copy. It is refreshed and tidied only while none of them runs."""
    ensure_private_dir(folder)
    with open(f"{folder}.lock", "w") as lock:
        if try_lock(lock.fileno()):
            _carry_back(state, folder)  # The last session may have been killed.
            _refresh(state, folder)
        fcntl.flock(lock, fcntl.LOCK_SH)
        try:
            yield
        finally:
            _carry_back(state, folder)
            if try_lock(lock.fileno()):
                for name, own in (*state.logins.items(), *state.settings.items()):
                    if os.path.exists(own):
                        _clear(folder, name)


def _clear(folder: str, name: str) -> str:
    """Makes room at a path in the copy, following no link that the agent left on the way."""
    path = folder
    for part in name.split("/"):
        ensure_private_dir(path)
        os.chmod(path, 0o700)
        path = f"{path}/{part}"
        if os.path.islink(path) or (os.path.lexists(path) and not os.path.isdir(path)):
            os.unlink(path)
    remove_tree(path)
    return path


def _refresh(state: State, folder: str) -> None:
    for name, own in (*state.logins.items(), *state.settings.items()):
        if os.path.isfile(own):
            data = read_bytes(own, _LARGEST_FILE) or b""
            for other in state.renamed:
                data = data.replace(os.fsencode(f'"{state.settings[other]}:'), os.fsencode(f'"{folder}/{other}:'))
            files.write(_clear(folder, name), data, durable=False)
    for name, own in state.linked.items():
        if os.path.exists(own):
            os.symlink(os.path.realpath(own), _clear(folder, name))
    for name, own in state.seeded.items():
        if os.path.lexists(f"{folder}/{name}"):
            continue
        if os.path.isdir(own):
            shutil.copytree(own, _clear(folder, name), symlinks=True)
        elif os.path.isfile(own):
            shutil.copy(own, _clear(folder, name))


def _carry_back(state: State, folder: str) -> None:
    for name, own in state.logins.items():
        with suppress(OSError, HermaError, msgspec.DecodeError, RecursionError):
            if os.lstat(f"{folder}/{name}").st_mtime_ns > os.stat(own).st_mtime_ns:
                before = msgspec.json.decode(read_bytes(own) or b"")
                after = _renewed(before, msgspec.json.decode(files.read(f"{folder}/{name}", _LARGEST_LOGIN)))
                if after != before:
                    write_atomically(own, msgspec.json.format(msgspec.json.encode(after)) + b"\n")


def _renewed(old: object, new: object, may_change: bool = False) -> object:
    """`old`, with the tokens and expiry times of `new`, where `old` has a refresh token. Nothing else is taken."""
    if isinstance(old, dict) and isinstance(new, dict):
        is_login = any(value and re.fullmatch("(?i)refresh_?token", key) for key, value in old.items())
        return {
            key: _renewed(
                value, new.get(key), (is_login or key == "last_refresh") and bool(re.fullmatch(_RENEWABLE, key))
            )
            for key, value in old.items()
        }
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [_renewed(*pair) for pair in zip(old, new, strict=True)]
    if isinstance(old, str) and isinstance(new, str):
        return new if may_change and new and re.fullmatch(_TOKEN, new) else old
    return new if may_change and isinstance(old, int | float) and isinstance(new, int | float) else old
