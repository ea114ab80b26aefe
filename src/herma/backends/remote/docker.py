"""One container a session, on Docker or Podman."""

import contextlib
import os
import resource
import sys
from collections.abc import Mapping
from functools import cached_property

from herma.backends.channel import Channel
from herma.backends.remote.mounts import asked_for
from herma.backends.remote.programs import Failed, Program, ProgramChannel, Removal
from herma.backends.remote.venue import (
    IDLE,
    MAX_PROCESSES,
    TEMP_MEGABYTES,
    WORKSPACE,
    Mount,
    Venue,
    is_orphan,
    new_name,
    process_label,
)
from herma.config.loading import Config
from herma.model import HermaError

LABEL = "dev.herma.process"
_HOME = "/root"
_PULL_SECONDS = 900
# Docker copies these from its client's settings, log-ins and all, unless they are given.
_PROXIES = [f"{name}_PROXY" for name in ("HTTP", "HTTPS", "FTP", "ALL", "NO")]


class Docker(Venue):
    name = "docker"
    has_only_loopback = True

    def __init__(self, config: Config, environ: Mapping[str, str], owner: str) -> None:
        super().__init__(config, environ, owner)
        self.mounts = asked_for(config)
        self._own_folders = [folder for folder in (WORKSPACE, _HOME) if all(m.there != folder for m in self.mounts)]
        self.kept = tuple(self._own_folders) if self.settings.container_persistent else ()
        self.container = ""
        self._removal: Removal | None = None
        self._warnings: list[str] = []

    @cached_property
    def _engine(self) -> Program:
        chosen = self.settings.docker_engine
        names = ("docker", "podman") if chosen == "auto" else (chosen,)
        return Program(self, names, ("DOCKER_", "CONTAINER_", "CONTAINERS_", "REGISTRY_AUTH_FILE", "SSH_AUTH_SOCK"))

    @cached_property
    def _is_podman(self) -> bool:
        """Also when it is installed under the name `docker`."""
        return self._engine.name == "podman" or "podman" in self._engine.call("--version")[0].lower()

    @cached_property
    def _user(self) -> str:
        """Root, unless what root writes to a mounted folder would then be root's on this machine too."""
        if os.geteuid() == 0 or sys.platform != "linux" or not any(mount.writable for mount in self.mounts):
            return "0:0"
        is_rootless = self._is_podman or "rootless" in self._engine.call("info", "--format={{.SecurityOptions}}")[0]
        return "0:0" if is_rootless else f"{os.geteuid()}:{os.getegid()}"

    def open_shells(self, count: int) -> list[Channel]:
        if is_new := not self.container:
            self._create()
        arguments = ["exec", "--interactive", f"--user={self._user}", self.container, "sh"]
        # With its default keys, a client takes Ctrl-P Ctrl-Q in the data for a wish to detach.
        arguments[1:1] = ["--detach-keys="] if self._is_podman else []
        shells: list[Channel] = [ProgramChannel(self._engine, arguments) for _ in range(count)]
        if is_new:
            with contextlib.suppress(HermaError):  # Another session may be removing them too.
                self._remove_orphans()
        return shells

    def _create(self) -> None:
        name, options = new_name(), self._options()
        self._removal = Removal(self._engine, [*self._engine.argv, *self._removing(), name])
        tail = [f"--name={name}", "--entrypoint=sh", "--", self.settings.docker_image, "-c", IDLE]
        try:
            try:
                quota = f"--storage-opt=size={self.settings.container_disk}m"
                warnings = self._engine.call("run", quota, *options, *tail, seconds=_PULL_SECONDS)[1]
            except Failed as error:
                if not any(word in str(error).lower() for word in ("storage-opt", "storage opt", "quota", "size")):
                    raise
                warnings = self._engine.call("run", *options, *tail, seconds=_PULL_SECONDS)[1]
            if self._user != "0:0" and self._own_folders:
                hand_over = 'mkdir -p "$@" && chown "$0" "$@"'
                self._engine.call("exec", name, "sh", "-c", hand_over, self._user, *self._own_folders)
        except BaseException as error:
            self.close()
            if isinstance(error, Failed):
                raise Failed(f"{self.settings.docker_image} did not start: {error}") from None
            raise
        self._warnings = [line for line in warnings.splitlines() if "limit" in line.lower()]
        self.container = name

    def _options(self) -> list[str]:
        settings = self.settings
        options = [
            *("--detach", f"--label={LABEL}={process_label()}", "--log-driver=none", "--no-healthcheck"),
            *("--cap-drop=ALL", "--cap-add=DAC_OVERRIDE", "--cap-add=CHOWN", "--cap-add=FOWNER"),
            *("--security-opt=no-new-privileges", "--network=none", "--ipc=private", "--user=0:0"),
            *(f"--pids-limit={MAX_PROCESSES}", f"--cpus={settings.container_cpu:g}", f"--env=HOME={_HOME}"),
            *(f"--memory={settings.container_memory}m", f"--memory-swap={settings.container_memory}m"),
            *(f"--tmpfs={path}:rw,exec,nosuid,nodev,mode=1777,size={TEMP_MEGABYTES}m" for path in ("/tmp", "/var/tmp")),
            *(f"--volume={self.storage_name()}-{folder[1:]}:{folder}" for folder in self.kept),
            *(f"--mount=type=bind,src={m.here},dst={m.there}{'' if m.writable else ',readonly'}" for m in self.mounts),
        ]
        # An engine that cannot raise its own limits fails on its defaults.
        for name, kind in (("nofile", resource.RLIMIT_NOFILE), ("nproc", resource.RLIMIT_NPROC)):
            if 0 < (limit := resource.getrlimit(kind)[1]) < 1 << 22 and sys.platform == "linux":
                options.append(f"--ulimit={name}={limit}:{limit}")
        if self._is_podman:
            # No `--rm`: Podman may act on it in the middle of a restart, and the container's files go with it.
            return [*options, "--http-proxy=false", "--env-host=false"]
        return [*options, "--rm", *(f"--env={name}=" for each in _PROXIES for name in (each, each.lower()))]

    def _removing(self) -> list[str]:
        return ["rm", "--force", "--volumes", *(["--time=0"] if self._is_podman else [])]

    def _remove_orphans(self) -> None:
        """Those whose Herma and whose `Removal` both ended abruptly."""
        label = f'index .Labels "{LABEL}"' if self._is_podman else f'.Label "{LABEL}"'
        listing = self._engine.call("ps", "--all", f"--filter=label={LABEL}", "--format={{.ID}} {{" + label + "}}")[0]
        rows = [line.partition(" ") for line in listing.splitlines()]
        if orphans := [container for container, _, process in rows if is_orphan(process)]:
            self._engine.call(*self._removing(), *orphans)

    def remount(self, mounts: tuple[Mount, ...]) -> bool:
        if self.container and set(self.mounts) <= set(mounts):
            with contextlib.suppress(Failed):
                self._engine.call("restart", "-t0", self.container)
                return True
        return super().remount(mounts)

    def has_ended(self) -> bool:
        with contextlib.suppress(Failed):
            return not self._engine.call("ps", "--quiet", f"--filter=name={self.container}")[0].strip()
        return False

    def gaps(self) -> list[str]:
        gaps = [f"The engine says: {warning}" for warning in self._warnings]
        # Some engines accept a size and ignore it, so the container itself is asked.
        try:
            kilobytes = int(self._engine.call("exec", self.container, "df", "-Pk", "/")[0].split()[-5])
        except (Failed, ValueError, IndexError):
            kilobytes = sys.maxsize
        if not 0.9 < kilobytes / 1024 / self.settings.container_disk < 1.05:
            gaps.append("terminal.container_disk is not enforced: this engine's storage has no quotas.")
        elif self.kept or self.mounts:
            gaps.append("terminal.container_disk does not cover mounted or persistent folders.")
        return gaps

    def close(self) -> None:
        if self._removal:
            self._removal.run()
        self._removal, self.container = None, ""
