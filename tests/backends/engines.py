"""Real engines for tests and benchmarks. Each runs in namespaces of its own, and touches nothing of the machine."""

import contextlib
import glob
import os
import re
import shlex
import shutil
import subprocess
import time
from pathlib import Path

from tests.needs import TOOLS, need

PATH = f"{TOOLS}/engines/bin:/usr/sbin:/usr/bin:/sbin:/bin"
ENVIRON = {"PATH": PATH, "LANG": "C.UTF-8"}


def run(*argv, **options):
    done = subprocess.run([*map(str, argv)], capture_output=True, text=True, **{"env": ENVIRON, **options})
    assert done.returncode == 0, f"{argv}: {done.stderr}"
    return done.stdout


def installed(*names):
    need(os.geteuid() == 0, "root, to start an engine")
    for name in ("unshare", "nsenter", "ip", *names):
        need(shutil.which(name, path=PATH), name)


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def build_root(root, flavour):
    """An image's files: `busybox` alone, with `bash`, or with `python` or `perl` too."""
    installed("busybox", "bash", "python3", "perl")
    for name in ("bin", "etc", "root", "proc", "sys", "dev", "tmp", "var/tmp", "srv"):
        (root / name).mkdir(parents=True)
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\n")
    shutil.copy(shutil.which("busybox", path=PATH), root / "bin/busybox")
    for name in set(run("busybox", "--list").split()) - {"busybox"}:
        (root / "bin" / name).symlink_to("busybox")
    programs = ["/bin/bash"] * (flavour != "busybox")
    programs += {"python": ["/usr/bin/python3"], "perl": ["/usr/bin/perl"]}.get(flavour, [])
    linked = programs + glob.glob("/usr/lib/python3*/lib-dynload/_ctypes.*") * (flavour == "python")
    files = [*programs, *(re.findall(r"\s(/\S+) \(", run("ldd", *linked)) if programs else ())]
    for path in set(files):
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path[1:])
    if flavour == "perl":  # As in Debian's own image: the essential part of Perl, and no nc.
        (root / "bin/nc").unlink()
        for library in glob.glob("/usr/lib/*/perl-base"):
            shutil.copytree(library, root / library[1:])
    if flavour == "python":
        library = run("/usr/bin/python3", "-c", "import os; print(os.path.dirname(os.__file__))").strip()
        shutil.copytree(library, root / library[1:], ignore=shutil.ignore_patterns("test", "config-*", "sitecust*"))
    return root


class Island:
    """Network, mount and process namespaces. Whatever runs in them ends with them."""

    def __init__(self, folder, prepare=":"):
        self.folder, self.cgroup = folder, f"herma-test-{os.urandom(4).hex()}"
        self.bin = folder / "bin"
        self.bin.mkdir(parents=True)
        self._daemons = []
        setup = (
            f"ip link set lo up; mount -t tmpfs x /run; mount -t tmpfs x /var/lib; {prepare}; echo up; cat >/dev/null"
        )
        unshare = ["unshare", "-n", "-m", "-p", "-f", "--mount-proc", "--kill-child", "sh", "-ec", setup]
        self._holder = subprocess.Popen(unshare, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=ENVIRON)
        assert self._holder.stdout.readline() == b"up\n"
        first = Path(f"/proc/{self._holder.pid}/task/{self._holder.pid}/children").read_text().strip()
        self.enter = [shutil.which("nsenter", path=PATH), "-t", first, "-n", "-m", "-p"]

    def offer(self, name, *arguments, before=""):
        """Puts a client in `bin` that works inside."""
        argv = shlex.join([*self.enter, shutil.which(name, path=PATH), *map(str, arguments)])
        script(self.bin / name, f'{before}\nexec {argv} "$@"')
        return self.bin / name

    def start(self, *argv):
        with open(self.folder / "log", "ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self._daemons.append(subprocess.Popen([*self.enter, *map(str, argv)], env=ENVIRON, **streams))

    def wait_for(self, *argv, seconds=90):
        deadline = time.monotonic() + seconds
        while (done := subprocess.run([*map(str, argv)], capture_output=True, env=ENVIRON)).returncode:
            is_hopeful = time.monotonic() < deadline and all(each.poll() is None for each in self._daemons)
            assert is_hopeful, (done.stderr, (self.folder / "log").read_text()[-3000:])
            time.sleep(0.2)

    def close(self):
        self._holder.communicate()
        for daemon in self._daemons:
            daemon.wait()
        for top in glob.glob(f"/sys/fs/cgroup/*/{self.cgroup}") + glob.glob(f"/sys/fs/cgroup/{self.cgroup}"):
            for folder, _, _ in os.walk(top, topdown=False):
                with contextlib.suppress(OSError):
                    os.rmdir(folder)


class Engines:
    """Starts each engine and builds each image when it is first asked for."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self._stack, self._made = contextlib.ExitStack(), {}

    def close(self):
        self._stack.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def once(self, key, make):
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def island(self, name, prepare=":"):
        folder = self.folder / f"{name}-{os.urandom(2).hex()}"
        return self.keep(Island(folder, prepare))

    def keep(self, thing):
        return self._stack.enter_context(contextlib.closing(thing))

    def root(self, flavour):
        return self.once(flavour, lambda: build_root(self.folder / f"root-{flavour}", flavour))

    def archive(self, flavour):
        path = self.folder / f"{flavour}.tar"
        self.once(path, lambda: run("tar", "-C", self.root(flavour), "-cf", path, "."))
        return path

    def get(self, name):
        return self.once(name, getattr(self, f"_{name}"))

    def image(self, engine, flavour):
        name, client = f"localhost/herma-{flavour}:test", self.get(engine).bin / engine
        self.once((engine, flavour), lambda: run(client, "import", self.archive(flavour), name))
        return name

    def _docker(self):
        installed("dockerd", "docker")
        island = self.island("docker", "for d in /etc/docker /opt; do [ ! -d $d ] || mount -t tmpfs x $d; done")
        island.start(
            *("dockerd", "--iptables=false", "--ip6tables=false", "--bridge=none", "--ip-forward=false"),
            *("--ip-masq=false", f"--data-root={island.folder}/data", "--exec-root=/run/engine"),
            *("--pidfile=/run/engine.pid", f"--cgroup-parent=/{island.cgroup}", "--host=unix:///run/engine.sock"),
        )
        island.wait_for(island.offer("docker", "--host=unix:///run/engine.sock"), "info")
        return island

    def _podman(self):
        installed("podman", "runc")
        island = self.island("podman", "mount -t tmpfs x /dev/shm")
        options = ["--runtime=runc", "--cgroup-manager=cgroupfs", "--events-backend=none", "--storage-driver=vfs"]
        own_cgroup = f'[ "$1" != run ] || {{ shift; set -- run --cgroup-parent=/{island.cgroup} "$@"; }}'
        island.offer("podman", *options, f"--root={island.folder}/data", before=own_cgroup)
        return island

    def _apptainer(self):
        installed("apptainer")
        island = self.island("apptainer")
        island.offer("apptainer")
        return island

    def _ssh(self):
        installed("sshd", "ssh", "ssh-keygen")
        island = self.island("ssh", "mkdir /run/sshd")
        folder = island.folder
        for key in ("host", "user"):
            run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key)
        (folder / "home").mkdir()
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:2222\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\nUsePAM no\n"
            f"StrictModes no\nPidFile none\nPermitUserRC no\nAcceptEnv *\nSetEnv HOME={folder}/home\n"
        )
        (folder / "known_hosts").write_text(f"[127.0.0.1]:2222 {(folder / 'host.pub').read_text()}")
        (folder / "config").write_text(
            f"Host box\nHostName 127.0.0.1\nPort 2222\nIdentityFile {folder}/user\n"
            f"UserKnownHostsFile {folder}/known_hosts\n"
        )
        island.start(shutil.which("sshd", path=PATH), "-D", "-e", "-f", folder / "sshd_config")
        island.wait_for(island.offer("ssh"), "-F", folder / "config", "box", "true")
        return island

    def _cluster(self):
        from tests.backends.cluster import Cluster

        return Cluster(self)

    def _modal(self):
        from tests.backends.fake_modal import FakeModal

        return self.keep(FakeModal(self))

    def _daytona(self):
        from tests.backends.fake_daytona import FakeDaytona

        return self.keep(FakeDaytona(self))
