"""One Apptainer (Singularity) container for each runner. Its files are in a folder of the session's."""

import os
import socket
import tempfile
from collections.abc import Mapping
from functools import cached_property

from herma.backends.channel import Channel
from herma.backends.remote.mounts import asked_for
from herma.backends.remote.programs import Failed, Program, ProgramChannel, Removal
from herma.backends.remote.venue import MAX_PROCESSES, WORKSPACE, Mount, Venue, is_orphan, process_label
from herma.backends.removal import remove_tree
from herma.config.home import expand_home
from herma.config.loading import Config
from herma.model import HermaError

_HOME = "/home/herma"
_PULL_SECONDS = 900
_PREFIXES = ("APPTAINER", "SINGULARITY")
# The others add mounts and variables, or undo an option.
_HARMLESS = ("_CACHEDIR", "_TMPDIR", "_CONFIGDIR", "_DOCKER_USERNAME", "_DOCKER_PASSWORD")
_REMOVE = 'chmod -R u+rwX "$0"; rm -rf "$0"'


class _Passed:
    """A stream that reaches the container as one more descriptor of the same process."""

    def __init__(self, stream: socket.socket) -> None:
        self.stream = stream

    def close(self) -> bytes:
        self.stream.close()
        return b""


class Apptainer(Venue):
    name = "singularity"
    has_only_loopback = True

    def __init__(self, config: Config, environ: Mapping[str, str], owner: str) -> None:
        super().__init__(config, environ, owner)
        self.mounts = asked_for(config)
        self._is_mounted = any(mount.there == WORKSPACE for mount in self.mounts)
        self.kept = (_HOME, *([] if self._is_mounted else [WORKSPACE])) if self.settings.container_persistent else ()
        self._options: list[str] = []
        self._removal: Removal | None = None
        self._unlimited = ""

    @cached_property
    def _engine(self) -> Program:
        engine = Program(self, ("apptainer", "singularity"), _PREFIXES)
        engine.environ = {
            name: value
            for name, value in engine.environ.items()
            if not name.startswith(_PREFIXES) or (name.endswith(_HARMLESS) and "ENV_" not in name)
        }
        # Even with --cleanenv it passes these on.
        self._unset = [name for name in engine.environ if name.upper().endswith("_PROXY") or name == "TERM"]
        return engine

    def open_shells(self, count: int) -> list[Channel]:
        if not self._options:
            self._create()
        for name in self._unset:
            self._engine.environ.pop(name, None)
        shell = [*self._options, *self._starting("sh")]
        if count == 1:
            return [ProgramChannel(self._engine, shell)]
        # A second `exec` would get a network of its own.
        ours, theirs = socket.socketpair()
        with theirs:
            both = "sh <&3 >&3 3>&- & exec sh 3>&-"
            return [ProgramChannel(self._engine, [*shell, "-c", both], theirs), _Passed(ours)]

    def _starting(self, *command: str) -> list[str]:
        image = self.settings.singularity_image.strip()
        if "://" not in image:
            image = os.path.join(self.config.user_home, expand_home(image, self.config.user_home))
            if not os.path.exists(image):
                raise Failed(f"there is no image at {image} (terminal.singularity_image)")
        binds = (f"--bind={each.here}:{each.there}:{'rw' if each.writable else 'ro'}" for each in self.mounts)
        return [*binds, "--", image, *command]

    def _create(self) -> None:
        engine, root = self._engine, f"{self.config.profile_dir}/containers"
        try:
            os.makedirs(root, 0o700, exist_ok=True)
            for name in os.listdir(root):
                if is_orphan(name.partition(".")[0]):
                    remove_tree(f"{root}/{name}")
            session = tempfile.mkdtemp(prefix=f"{process_label()}.", dir=root)
            self._removal = Removal(engine, ["/bin/sh", "-c", _REMOVE, session])
            files = f"{root}/{self.storage_name()}" if self.kept else session
            for folder in (f"{files}/home", f"{files}/workspace"):
                os.makedirs(folder, 0o700, exist_ok=True)
        except OSError as error:
            raise HermaError(f"The container's folders cannot be made: {error}.") from None
        options = [
            *("exec", "--containall", "--no-eval", "--no-mount=hostfs,bind-paths,cwd", "--net", "--network=none"),
            *("--no-privs", "--writable-tmpfs", "--pwd=/", f"--workdir={session}", f"--home={files}/home:{_HOME}"),
            *([] if self._is_mounted else [f"--bind={files}/workspace:{WORKSPACE}"]),
        ]
        memory, cpus = self.settings.container_memory, self.settings.container_cpu
        limits = [f"--memory={memory}m", f"--cpus={cpus:g}", f"--pids-limit={MAX_PROCESSES}"]
        try:
            # This also fetches the image, while the client still has this machine's proxy settings.
            try:
                engine.call(*options, *limits, *self._starting("sh", "-c", ":"), seconds=_PULL_SECONDS)
            except Failed as error:
                if not any(word in str(error).lower() for word in ("cgroup", "dbus", "systemd")):
                    raise
                self._unlimited, limits = str(error), []
        except BaseException:
            self.close()
            raise
        self._options = [*options, *limits]

    def remount(self, mounts: tuple[Mount, ...]) -> bool:
        self.mounts = mounts
        return True

    def gaps(self) -> list[str]:
        gaps = ["terminal.container_disk is not enforced, and /tmp has no size: Apptainer has no quotas."]
        if self._unlimited:
            gaps.append(f"CPU, memory and processes are not limited: {self._unlimited}.")
        return gaps

    def close(self) -> None:
        if self._removal:
            self._removal.run()
        self._removal, self._options = None, []
