"""What has to exist on the disk while a path is opened for one command, and is removed afterwards."""

import contextlib
import os
from collections.abc import Iterator

from herma.backends.inside import files
from herma.backends.sandbox.plan import Plan
from herma.model import HermaError
from herma.policy.places import lineage


@contextlib.contextmanager
def made_if_missing(paths: tuple[str, ...], plan: Plan) -> Iterator[None]:
    """Only what exists can be mounted. What the command then leaves untouched is removed again."""
    made = {}
    try:
        for named in paths:
            path = named.rstrip("/")
            if not path or os.path.lexists(path) or path not in plan.areas or not plan.is_writable(path):
                continue
            try:
                if named.endswith("/"):
                    os.close(files.open_parent(f"{path}/_", make=True)[0])
                else:
                    files.write(path, b"", durable=False)
                os.utime(path, (0, 0), follow_symlinks=False)
            except OSError as error:
                raise HermaError(f"The command did not run: {path} cannot be made: {error.strerror}.") from None
            made[path] = os.rmdir if named.endswith("/") else os.unlink
        yield
    finally:
        for path, remove in made.items():
            with contextlib.suppress(OSError):
                status = os.lstat(path)
                if (
                    status.st_mtime == 0
                    and (remove is os.rmdir or not status.st_size)
                    and os.path.realpath(path) == path
                ):
                    remove(path)


def _points_in_private_folders(plan: Plan) -> set[str]:
    return {
        f"{outer.source}/{os.path.basename(step)}"
        for path, area in plan.areas.items()
        for step in lineage(path)
        if area.shown and (outer := plan.areas.get(os.path.dirname(step))) and outer.source
    }


@contextlib.contextmanager
def mount_points(plan: Plan, usual: Plan) -> Iterator[None]:
    """Opening the host's /tmp/x leaves an empty x in the private /tmp, which later commands must not take for it."""
    points = _points_in_private_folders(plan) - _points_in_private_folders(usual)
    if link := next(filter(os.path.islink, points), None):
        raise HermaError(f"The command did not run: the sandbox's own /tmp/{os.path.basename(link)} is in the way.")
    new = [point for point in points if not os.path.lexists(point)]
    try:
        yield
    finally:
        for point in new:
            with contextlib.suppress(OSError):
                (os.rmdir if os.path.isdir(point) else os.unlink)(point)
