"""Puts protected files back. Commands may be racing them, so none follows a link."""

import contextlib
import os
import stat
import time
from collections.abc import Callable
from functools import partial

from herma.backends.inside import files


def restore(path: str, wanted: tuple[int, bytes] | None, set_aside: str) -> str:
    """Puts a mode and content at `path`, or nothing. Returns where that which was there now is, if anything was."""
    unlock(os.path.dirname(path))
    if wanted and stat.S_ISREG(wanted[0]):
        # In one step if it can be. Git would take missing settings for empty ones, and write those back.
        with contextlib.suppress(OSError):
            kept = _set_aside(path, set_aside, partial(os.link, follow_symlinks=False))
            put(path, *wanted)
            return kept
    kept = _set_aside(path, set_aside, os.rename)
    if wanted:
        put(path, *wanted)
    return kept


def _set_aside(path: str, set_aside: str, rename: Callable[..., None]) -> str:
    # First to a name that means nothing, which cannot fail for lack of space or across file systems.
    inert = f".herma-set-aside-{os.urandom(6).hex()}"
    try:
        parent, name = files.open_parent(path)
        try:
            rename(name, inert, src_dir_fd=parent, dst_dir_fd=parent)
        finally:
            os.close(parent)
    except FileNotFoundError:
        return ""
    import shutil

    resting = os.path.join(os.path.dirname(path), inert)
    folder = f"{set_aside}/{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"
    try:
        os.makedirs(os.path.dirname(set_aside), 0o700, exist_ok=True)
        os.makedirs(folder, 0o700)
        return shutil.move(resting, f"{folder}/{name}")
    except OSError:
        return resting


def unlock(folder: str) -> None:
    """Commands own the workspace's folders too, and could take away Herma's right to repair them."""
    if not os.access(folder, os.R_OK | os.W_OK | os.X_OK) and os.path.realpath(folder) == folder:
        with contextlib.suppress(OSError):
            os.chmod(folder, stat.S_IMODE(os.lstat(folder).st_mode) | stat.S_IRWXU)


def put(path: str, mode: int, content: bytes) -> None:
    if stat.S_ISREG(mode):
        files.write(path, content, stat.S_IMODE(mode))
        return
    parent, name = files.open_parent(path, make=True)
    try:
        if stat.S_ISDIR(mode):
            os.mkdir(name, dir_fd=parent)
        else:
            os.symlink(content, name, dir_fd=parent)
    finally:
        os.close(parent)
