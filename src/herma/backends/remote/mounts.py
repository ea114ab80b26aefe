"""The folders of this machine that the user asked to have in a container."""

import contextlib
import os
import stat

from herma.backends.remote.venue import WORKSPACE, Mount
from herma.config.home import expand_home
from herma.config.loading import Config
from herma.model import HermaError
from herma.policy.places import HOME_STARTUP, HOST_EXECUTED, SYSTEM_SETTINGS, SYSTEM_STARTUP, is_within


def asked_for(config: Config) -> tuple[Mount, ...]:
    """Outermost first, with what the host would run inside them mounted read-only."""
    settings = config.settings.terminal
    named = [Mount(WORKSPACE, config.workspace, True)] if settings.docker_mount_cwd_to_workspace else []
    named += [_parse(entry, config) for entry in settings.docker_volumes]
    mounts: dict[str, Mount] = {}
    for mount in named:
        _vet(mount, config)
        if mounts.setdefault(mount.there, mount) != mount:
            raise HermaError(f"Two folders are to be mounted at {mount.there}.")
    for mount in named:
        for inner in _protections(mount, config) if mount.writable else ():
            mounts.setdefault(inner.there, inner)
    return tuple(sorted(mounts.values(), key=lambda mount: mount.there))


def protected_versions(mounts: tuple[Mount, ...]) -> dict[str, tuple[int, int]]:
    """Tells apart the versions of what is read-only inside a writable mount.

    When this machine replaces one, as git does to its settings, the kernel drops the mount that protected it.
    """
    versions = {}
    for mount in mounts:
        if not mount.writable and any(outer.writable and is_within(mount.here, outer.here) for outer in mounts):
            with contextlib.suppress(OSError):
                status = os.lstat(mount.here)
                versions[mount.here] = (status.st_ino, status.st_ctime_ns)  # An inode's number is soon used again.
    return versions


def _parse(entry: str, config: Config) -> Mount:
    parts = [part.strip() for part in entry.split(":")]
    mode = parts.pop() if len(parts) == 3 else "rw"
    if len(parts) != 2 or mode not in ("ro", "rw") or not parts[0] or not parts[1].startswith("/") or "\0" in entry:
        raise HermaError(f"{entry!r} in terminal.docker_volumes is not HOST_PATH:/PATH or HOST_PATH:/PATH:ro.")
    named = os.path.normpath(os.path.join(config.workspace, expand_home(parts[0], config.user_home)))
    here = os.path.realpath(named)
    if here != named and is_within(named, config.workspace):
        raise HermaError(
            f"{parts[0]} in terminal.docker_volumes is a link in the workspace, which commands can aim anywhere. "
            f"If you mean {here}, name that."
        )
    return Mount("/" + os.path.normpath(parts[1]).lstrip("/"), here, mode == "rw")


def _vet(mount: Mount, config: Config) -> None:
    from herma.backends.sandbox.planning import is_too_broad

    here, problem = mount.here, ""
    closed = (*SYSTEM_SETTINGS, *SYSTEM_STARTUP, *(f"{config.user_home}/{name}" for name in HOME_STARTUP))
    if not os.path.exists(here):
        problem = "it does not exist"
    elif stat.S_IFMT(os.stat(here).st_mode) not in (stat.S_IFDIR, stat.S_IFREG) or is_within(here, "/run"):
        problem = "a socket or a device would give commands this machine"
    elif is_too_broad(here, config.user_home) or mount.there == "/":
        problem = "it is a whole home or a part of the system, and not one project's folder"
    elif any(is_within(here, own) or is_within(own, here) for own in (config.home, config.profile_dir)):
        problem = "it holds Herma's own files"
    elif mount.writable and here != config.workspace and any(is_within(here, folder) for folder in closed):
        problem = "this machine runs what is in it, so it must be read-only (add `:ro`)"
    elif any(char in here + mount.there for char in ',:"\n'):
        problem = "engines cannot take a path with a comma, a colon or a quote in it"
    if problem:
        raise HermaError(f"{here} cannot be mounted: {problem}.")


def _protections(mount: Mount, config: Config) -> list[Mount]:
    from herma.backends.sandbox.planning import installation_paths

    found = []
    own = [path for path in installation_paths(config.workspace, config.user_home) if is_within(path, mount.here)]
    for path in (*(f"{mount.here}/{name}" for name in HOST_EXECUTED), *own):
        # Mounting through a link would show whatever it points to.
        if os.path.exists(path) and os.path.realpath(path) == path:
            step = path
            # A folder that is a mount cannot be renamed, and so swapped for another.
            while step != mount.here:
                found.append(Mount(mount.there + step[len(mount.here) :], step, writable=step != path))
                step = os.path.dirname(step)
    return sorted(found, key=lambda each: each.writable)
