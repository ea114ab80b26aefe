"""Removes a folder that commands have had the use of."""

import contextlib
import os


def remove_tree(path: str, parent: int | None = None) -> None:
    """Also where commands left folders read-only, as Go does. Nothing of the sandbox's may still be running."""
    with contextlib.suppress(OSError, RecursionError):
        if not os.access(path, os.R_OK | os.W_OK | os.X_OK, dir_fd=parent):
            os.chmod(path, 0o700, dir_fd=parent)
        folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
        try:
            for entry in list(os.scandir(folder)):
                if entry.is_dir(follow_symlinks=False):
                    remove_tree(entry.name, folder)
                else:
                    os.unlink(entry.name, dir_fd=folder)
        finally:
            os.close(folder)
        os.rmdir(path, dir_fd=parent)
