"""What each far backend confines, read back from inside, and how it fails."""

import json
import os
import subprocess
import sys
import time

import msgspec
import pytest
from ruamel.yaml import YAML

from herma.backends.protocol import Access
from herma.backends.remote import docker, kubernetes
from herma.backends.remote.venue import process_label
from herma.backends.select import open_backend
from herma.config.loading import load_config
from herma.config.schema import Settings
from herma.model import HermaError
from tests.backends.cluster import MANIFESTS
from tests.backends.conftest import LoopbackEgress
from tests.backends.engines import run, script
from tests.backends.venues import BOUNDARIES, CONTAINERS, heavy, pretend_ssh

DOCKERS = heavy("docker-bash", "podman-bash")


def status(sh):
    return {
        name: value.strip()
        for name, _, value in (line.partition(":") for line in sh.ok("cat /proc/self/status").split("\n"))
    }


def command_lines():
    return run("ps", "-eww", "-o", "args")


def containers(engines, engine="docker"):
    return run(engines.get(engine).bin / engine, "ps", "-a", "--format={{.Names}}").split()


def unstarted(workspace, environ=None, **terminal):
    settings = msgspec.convert({"terminal": terminal}, Settings)
    config = msgspec.structs.replace(
        load_config(workspace, environ={**os.environ, **(environ or {})}), settings=settings
    )
    return open_backend(config, {}, None)


@pytest.mark.parametrize("kind", DOCKERS)
def test_docker_hardening_reads_back_from_inside(open_far, kind):
    sh = open_far(kind, container_memory=300, container_cpu=0.5)
    found = status(sh)
    assert (int(found["CapEff"], 16), int(found["CapBnd"], 16), found["NoNewPrivs"]) == (0b1011, 0b1011, "1")
    limit = "cd /sys/fs/cgroup; cat {} 2>/dev/null | head -1".format
    assert sh.ok(limit("pids.max pids/pids.max")) == "256"
    assert sh.ok(limit("memory.max memory/memory.limit_in_bytes")) == str(300 << 20)
    assert sh.ok(limit("cpu.max cpu/cpu.cfs_quota_us")).split()[0] == "50000"
    for folder in ("/tmp", "/var/tmp"):
        assert {"tmpfs", "nosuid", "size=524288k"} <= set(sh.ok(f"grep ' {folder} ' /proc/mounts | tr , ' '").split())
    assert any("container_disk is not enforced" in gap for gap in sh.backend.confinement().gaps)


@pytest.mark.parametrize("kind", heavy("apptainer-bash", "kubernetes-python"))
def test_no_privileges_inside(open_far, kind):
    sh = open_far(kind)
    assert (int(status(sh)["CapEff"], 16), status(sh)["NoNewPrivs"]) == (0, "1")
    assert sh("ls /var/run/secrets").code != 0


@pytest.mark.parametrize("kind", BOUNDARIES)
def test_only_forwarded_variables_enter_and_no_host_folder(open_far, kind, home, workspace, eventually):
    secret = os.urandom(12).hex()
    (workspace / "canary").touch()
    (home / ".docker").mkdir()
    (home / ".docker/config.json").write_text(json.dumps({"proxies": {"default": {"ftpProxy": "http://left-out"}}}))
    left_out = dict.fromkeys(("PLAIN", "ftp_proxy", "APPTAINERENV_X", "TERM"), "left-out")
    sh = open_far(
        kind,
        env={"MY_TOKEN": secret, "APPTAINER_BIND": str(workspace), **left_out},
        docker_forward_env=("MY_TOKEN", "UNSET"),
    )
    assert sh.ok("echo $MY_TOKEN") == secret
    assert "left-out" not in sh("env; cat /proc/[0-9]*/environ").out
    assert sh(f"ls {workspace}/canary || ls canary").code != 0
    assert secret not in sh("sleep 30 & cat /proc/[0-9]*/cmdline /proc/1/environ").out + command_lines()


@pytest.mark.parametrize("kind", BOUNDARIES + heavy("docker-busybox", "docker-perl"))
def test_the_only_way_out_is_the_egress(open_far, kind, serve, tmp_path):
    (tmp_path / "file").write_bytes(data := os.urandom(3_000_000))
    sh = open_far(kind)
    sh.egress.hosts["files.test"] = serve(tmp_path)
    sh.ok("for n in 1 2 3 4; do wget -q -O $n http://files.test/file & done; wait")
    assert [sh.backend.read_file(f"/workspace/{n}", len(data)) == data for n in "1234"] == [True] * 4
    assert "403" in sh("wget -O - http://other.test/").err
    assert sh.egress.seen == ["files.test"] * 4 + ["other.test"]
    if kind.startswith("kubernetes"):
        assert "metadata" in sh.backend.confinement().gaps[0]
    else:
        assert sh.ok("tail -n +2 /proc/net/route") == ""


@pytest.mark.parametrize("kind", heavy("docker-bash", "docker-perl"))
def test_connections_that_end_together_do_not_stall_the_shell_tunnel(open_far, kind, serve, tmp_path):
    (tmp_path / "file").write_text("x")
    sh = open_far(kind)
    sh.egress.hosts["files.test"] = serve(tmp_path)
    fetches = "for n in {1..25}; do wget -qO- http://files.test/file; done"
    assert sh.ok(f"for n in 1 2 3 4; do {fetches} & done; wait") == "x" * 100


@pytest.mark.heavy
def test_a_bound_credential_enters_as_its_placeholder(open_far, configure):
    configure("network: {credentials: {API_TOKEN: [api.example.test]}}")
    egress = LoopbackEgress()
    egress.placeholders, egress.authority = {"API_TOKEN": "stand-in"}, b"AUTHORITY\n"
    sh = open_far("docker-bash", egress=egress, env={"API_TOKEN": "real"}, docker_forward_env=("API_TOKEN",))
    assert sh.ok("echo $API_TOKEN; cat $SSL_CERT_FILE") == "stand-in\nAUTHORITY"
    assert sh.backend.forwarded == {}


@pytest.mark.heavy
def test_a_killed_tunnel_comes_back(open_far, serve, tmp_path, eventually):
    (tmp_path / "file").write_text("here")
    sh = open_far("docker-python")
    sh.egress.hosts["files.test"] = serve(tmp_path)
    sh.ok("touch kept; for p in /proc/[0-9]*; do [ -S $p/fd/3 ] && kill -9 ${p#/proc/}; done; true")
    eventually(lambda: sh.backend._link.has_lost_tunnel)
    assert sh.ok("ls; wget -qO- http://files.test/file") == "kept\nhere"


@pytest.mark.heavy
def test_an_image_with_only_busybox(open_far):
    sh = open_far("docker-busybox")
    assert sh("""mkdir a; cd a; export Q="it's \\"so\\"\n"; echo out; echo err >&2; exit 3""")[1:] == ("out\n", "err\n")
    assert (sh.backend.cwd, sh.backend.environ["Q"], sh("exit 3").code) == ("/workspace/a", 'it\'s "so"\n', 3)
    data = os.urandom(200_000)
    assert os.fsencode(sh("cat", stdin=data).out) == data
    assert sh("sleep 60", timeout=0.2).exit.timed_out
    sh.backend.write_file("/workspace/b/c", data)
    assert sh.backend.read_file("/workspace/b/c", len(data)) == data
    assert any("no bash" in gap for gap in sh.backend.confinement().gaps)


@pytest.mark.parametrize("kind", ["pretend-ssh", *heavy("docker-busybox")])
def test_the_shell_runner_keeps_output_whole_and_apart(open_far, kind):
    sh = open_far(kind)
    sh.ok("(while sleep 0.01; do echo late; done) & sleep 0.03")
    assert sh.ok("sleep 0.1; printf 'a\\0\\0\\1\\177'") == "a\0\0\1\x7f"
    assert len(sh("sleep 5 & head -c 3000000 /dev/zero").out) == 3_000_000
    assert sh.ok("cat /dev/stdin", stdin=b"short") == "short"
    assert sh.ok("export dir=x kind=x PATH=/nowhere; echo $dir") == sh.ok("echo $kind") == "x"


@pytest.mark.parametrize("kind", ["pretend-ssh", *heavy("docker-busybox")])
def test_the_shell_runner_passes_a_flood_on_whole_and_at_once(open_far, kind):
    sh, data = open_far(kind), os.urandom(5_000_000)
    sh.backend.write_file(f"{sh.backend.cwd}/flood", data)
    for command in ("cat flood; printf end", "sleep 5 & cat flood; sleep 0.02; printf end"):
        assert os.fsencode(sh(command).out) == data + b"end"
    sizes = []

    def stop_at_its_end(stream, piece):
        sizes.append(len(piece))
        if sum(sizes) == len(data):
            sh.backend.interrupt()

    assert sh.backend.run("cat flood; sleep 60", stop_at_its_end, 30, Access()).interrupted
    assert len(sizes) < len(data) / 65536


@pytest.mark.parametrize("kind", CONTAINERS[1:])
def test_what_this_machine_replaces_is_protected_again(open_far, kind, repository, git, home):
    sh = open_far(kind, docker_mount_cwd_to_workspace=True)
    sh.ok("touch ~/own; echo >> README")
    git(repository, "config", "user.name", "Ann")
    ran = sh("ls ~; echo >> .git/config")
    assert (ran.code, ran.out) == (1, "own\n") and ".git/config changed on the host" in ran.err
    sh.ok("true")
    (home / "private").write_text("private")
    (repository / ".git/config").unlink()
    (repository / ".git/config").symlink_to(home / "private")
    assert sh("cat README .git/config").out == "hello\n\n"


@pytest.mark.heavy
def test_commits_in_a_mounted_repository_are_the_users(open_far, repository, git):
    git(repository, "config", "--global", "user.name", "Ann O'Neil")
    sh = open_far("docker-bash", docker_mount_cwd_to_workspace=True)
    sh.backend.write_file("/bin/git", b'#!/bin/sh\n[ "$2" = --global ] && echo "$3=$4" >> /root/set\n')
    sh.ok("chmod +x /bin/git")
    sh.backend._runner.close()
    assert "user.name=Ann O'Neil" in sh.ok("cat /root/set")


@pytest.mark.parametrize("kind", CONTAINERS[1:])
def test_mounts_and_what_the_host_would_run(open_far, kind, repository, home):
    (home / "data").mkdir()
    (home / "data/set").write_text("rows")
    (repository / ".envrc").symlink_to(home / "data/set")
    sh = open_far(kind, docker_mount_cwd_to_workspace=True, docker_volumes=("~/data:/srv:ro",))
    assert sh.ok("cat README /srv/set; touch made .git/made") == "hello\nrows"
    assert (repository / "made").exists() and sh.backend.host_path("/workspace/made") == f"{repository}/made"
    for command in ("touch /srv/new", "touch .git/hooks/new", "echo >> .git/config", "mv .git moved", "cat .envrc"):
        assert sh(command).code != 0, command


@pytest.mark.heavy
def test_files_in_a_mount_belong_to_the_user(open_far, workspace, monkeypatch):
    monkeypatch.setattr(docker, "os", type("User", (), {"geteuid": lambda: 1234, "getegid": lambda: 1234}))
    os.chown(workspace, 1234, 1234)
    open_far("docker-bash", docker_mount_cwd_to_workspace=True).ok("touch made ~/own")
    assert (workspace / "made").stat().st_uid == 1234


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ("~:/home", "whole home"),
        ("/:/host", "part of the system"),
        ("~/.herma/logs:/x", "Herma's own"),
        ("~/.ssh:/x", "read-only"),
        ("/dev/null:/x", "socket or a device"),
        ("missing:/x", "does not exist"),
        ("link:/x", "is a link"),
        ("data", "is not HOST_PATH"),
        (".:/x:shared", "is not HOST_PATH"),
    ],
)
def test_mounts_that_are_refused(home, workspace, entry, reason):
    for name in (".herma/logs", ".ssh"):
        (home / name).mkdir(0o700, parents=True)
    (workspace / "link").symlink_to(home / ".ssh")
    assert unstarted(workspace, backend="docker", docker_volumes=[" . : /x/ "]).host_path("/x/a") == f"{workspace}/a"
    with pytest.raises(HermaError, match=reason):
        unstarted(workspace, backend="docker", docker_volumes=[entry])


@pytest.mark.parametrize("kind", CONTAINERS[1:])
def test_persistence_is_asked_for_and_is_one_users(open_far, kind):
    def session(command, **options):
        sh = open_far(kind, **options)
        try:
            return sh(command).out.split()
        finally:
            sh.backend.close()

    session("touch passing")
    assert session("ls; touch kept ~/own", container_persistent=True, owner="ann") == []
    assert session("ls; ls ~", container_persistent=True, owner="ann") == ["kept", "own"]
    assert session("ls; ls ~", container_persistent=True, owner="bo") == session("ls") == []


@pytest.mark.heavy
def test_a_container_goes_with_its_session_however_that_ends(open_far, far_config, engines, workspace, eventually):
    config = far_config("docker-bash")
    program = (
        "import os, sys, msgspec\nfrom herma.backends.select import open_backend\n"
        "from herma.config.loading import load_config\nfrom herma.config.schema import Settings\n"
        "config = msgspec.structs.replace(load_config(), settings=msgspec.json.decode(sys.argv[1], type=Settings))\n"
        "backend = open_backend(config, {}, None); backend.start(); print(backend.venue.container, flush=True); input()"
    )
    argv = [sys.executable, "-c", program, msgspec.json.encode({"terminal": config.settings.terminal})]
    with subprocess.Popen(argv, env=config.environ, cwd=workspace, stdin=-1, stdout=-1, text=True) as herma:
        name = herma.stdout.readline().strip()
        assert name in containers(engines)
        herma.kill()
    eventually(lambda: name not in containers(engines))


@pytest.mark.parametrize("kind", DOCKERS)
def test_orphans_are_removed_and_live_sessions_spared(open_far, engines, kind):
    engine = kind.partition("-")[0]
    living = open_far(kind)
    (ended := subprocess.Popen(["true"])).wait()
    label = f"--label={docker.LABEL}={process_label().partition('-')[0]}-{ended.pid}"
    run(engines.get(engine).bin / engine, "create", "--name=orphan", label, engines.image(engine, "bash"), "true")
    assert "orphan" in containers(engines, engine)
    open_far(kind).backend.close()
    assert containers(engines, engine) == [living.backend.venue.container]


@pytest.mark.parametrize("kind", heavy("docker-python", "modal-python", "daytona-python"))
def test_a_lost_container_is_said_to_be_lost(open_far, engines, kind):
    sh, engine = open_far(kind), kind.partition("-")[0]
    sh.ok("mkdir work; cd work")
    if engine == "docker":
        run(engines.get(engine).bin / engine, "rm", "-f", sh.backend.venue.container)
    else:
        [*engines.get(engine).sandboxes.values()][-1].end()
    time.sleep(1)
    with pytest.raises(HermaError, match=r"^Nothing ran.*its files are gone[^\n]*$"):
        sh("true")
    assert sh.ok("pwd; ls") == "/workspace"


@pytest.mark.heavy
def test_a_container_that_is_lost_under_a_command_is_one_error(open_far, engines):
    sh = open_far("docker-bash")

    def remove(stream, data):
        run(engines.get("docker").bin / "docker", "rm", "-f", sh.backend.venue.container)

    with pytest.raises(HermaError, match=r"may have run in part.*its files are gone"):
        sh.backend.run("echo started; sleep 60", remove, 30, Access())
    assert sh.ok("echo next") == "next"


@pytest.mark.parametrize("backend", ["docker", "singularity", "kubernetes", "ssh"])
def test_a_missing_client_is_one_line(workspace, backend):
    for name in ("docker", "apptainer", "kubectl", "ssh"):
        script(workspace / "bin" / name, f"touch {workspace}/ran")
    with pytest.raises(HermaError, match=rf"^The {backend} backend needs `\w+`.* not on PATH\.$"):
        unstarted(workspace, {"PATH": f"{workspace}/bin"}, backend=backend, ssh_host="box").start()
    assert not (workspace / "ran").exists()


@pytest.mark.parametrize("backend", ["modal", "daytona"])
def test_a_missing_extra_gives_the_line_that_installs_it(workspace, monkeypatch, backend):
    monkeypatch.setitem(sys.modules, backend, None)
    with pytest.raises(HermaError, match=rf"pip install .*\[{backend}\]"):
        unstarted(workspace, backend=backend).start()


@pytest.mark.parametrize(
    ("kind", "options", "reason"),
    [
        pytest.param(*case, marks=pytest.mark.heavy)
        for case in [
            ("docker-bash", {"docker_image": "localhost:1/absent"}, "localhost:1/absent did not start"),
            ("podman-bash", {"docker_image": "Not An Image"}, "reference"),
            ("apptainer-bash", {"singularity_image": "/nonexistent.sif"}, "nonexistent.sif"),
            ("ssh", {"ssh_port": 1}, "Connection refused"),
            ("ssh", {"cwd": "nowhere"}, "nowhere is not a directory"),
            ("kubernetes", {"kubernetes_namespace": "default"}, "forbidden"),
            ("modal-python", {"env": {"MODAL_TOKEN_SECRET": "wrong"}}, "not valid"),
            ("modal-python", {"container_persistent": True}, "cannot honour"),
            ("daytona-python", {"env": {"DAYTONA_API_KEY": ""}}, "needs DAYTONA_API_KEY"),
            ("daytona-python", {"env": {"DAYTONA_API_KEY": "wrong"}}, "Invalid API key"),
        ]
    ],
)
def test_a_failure_to_start_is_one_line(open_far, kind, options, reason):
    with pytest.raises(HermaError, match=reason) as raised:
        open_far(kind, **options)
    assert "\n" not in str(raised.value)


@pytest.mark.heavy
def test_ssh_checks_the_host_and_lends_it_nothing(open_far, engines, tmp_path, eventually):
    island = engines.get("ssh")
    lax = "StrictHostKeyChecking no\nForwardAgent yes\n"
    (own := tmp_path / "config").write_text(lax + (island.folder / "config").read_text())
    island.start("ssh-agent", "-D", "-a", agent := f"/run/agent-{os.urandom(4).hex()}")
    island.wait_for(*island.enter, "test", "-S", agent)
    probe = "echo ${SSH_AUTH_SOCK:+forwarded}"
    assert run(island.bin / "ssh", "-F", own, "box", probe, env={"SSH_AUTH_SOCK": agent}).strip() == "forwarded"
    sh = open_far("ssh", ssh_config=str(own), env={"SSH_AUTH_SOCK": agent})
    assert sh.ok(probe) == ""
    assert not sh.backend.confinement().confined and "metadata" in " ".join(sh.backend.confinement().gaps)
    own.write_text(f"UserKnownHostsFile {tmp_path}/unknown\n{own.read_text()}")
    with pytest.raises(HermaError, match=r"Host key verification failed\. Connect once"):
        open_far("ssh", ssh_config=str(own))


@pytest.mark.parametrize("host", ["", "-oProxyCommand=x", "a b", "a;b"])
def test_an_ssh_host_is_only_a_name(workspace, host):
    with pytest.raises(HermaError, match="ssh_host"):
        unstarted(workspace, backend="ssh", ssh_host=host)


@pytest.mark.heavy
def test_a_real_api_server_admits_the_pod_under_the_shipped_rbac(far_config, engines, eventually):
    config, cluster = far_config("kubernetes"), engines.get("cluster")
    venue = kubernetes.Kubernetes(config, config.environ, "")
    kubectl = [cluster.island.bin / "kubectl", "-n", "herma-sessions"]
    venue.create()
    spec = json.loads(run(*kubectl, "get", "pod", name := venue.pod, "-ojson"))["spec"]
    assert spec["activeDeadlineSeconds"] == 28800 and all("emptyDir" in volume for volume in spec["volumes"])
    assert spec["containers"][0]["resources"]["limits"] == {"cpu": "1", "memory": "5Gi", "ephemeral-storage": "50Gi"}
    loose = venue.manifest("loose")
    loose["spec"]["securityContext"] = {}
    with pytest.raises(AssertionError, match="violates PodSecurity"):
        run(*kubectl, "create", "-f-", input=json.dumps(loose))
    rights = ("create pods --subresource=exec", "get secrets", "delete networkpolicies", "patch pods")
    answers = [subprocess.run([*kubectl, "auth", "can-i", *each.split()], capture_output=True) for each in rights]
    assert [answer.stdout.strip() for answer in answers] == [b"yes", b"no", b"no", b"no"]
    venue.close()
    eventually(lambda: name not in run(*kubectl, "get", "pods"), 60)

    opened = json.dumps({"spec": {"egress": [{}]}})
    cluster.admin("patch", "networkpolicy", "herma-sessions", "-n", "herma-sessions", "--type=merge", "-p", opened)
    with pytest.raises(HermaError, match="no longer closes"):
        venue.create()
    cluster.admin("delete", "networkpolicy", "herma-sessions", "-n", "herma-sessions")
    cluster.admin("apply", "-f", MANIFESTS / "sessions.yaml")


@pytest.mark.heavy
def test_cloud_sandboxes_are_limited_closed_and_removed(open_far, engines):
    made = {}
    for name in ("modal", "daytona"):
        sh = open_far(f"{name}-python", container_cpu=2, container_memory=1024, container_lifetime=600)
        made[name] = sandbox = [*engines.get(name).sandboxes.values()][-1]
        assert sandbox.is_alive and "metadata" in sh.backend.confinement().gaps[0]
        sh.backend.close()
        assert not sandbox.is_alive
    modal, daytona = made["modal"].request.definition, made["daytona"].request
    assert modal.network_access.network_access_type == modal.network_access.BLOCKED
    assert (modal.resources.milli_cpu_max, modal.resources.memory_mb_max, modal.timeout_secs) == (2000, 1024, 600)
    assert (daytona["cores_max"], daytona["memory_max_mib"], daytona["disk_max_mib"]) == (2, 1024, 51200)
    assert daytona["network_policy"]["block_all"] is True
    assert daytona["lifecycle_policy"] == {"timeout_seconds": 600, "on_timeout": "delete"}


def test_herma_sandbox_shows_the_gaps_of_the_backend_in_use(configure, herma, tmp_path):
    configure("terminal: {backend: ssh, ssh_host: box}")
    shown = herma("sandbox", env={"PATH": f"{pretend_ssh(tmp_path)}:/usr/bin:/bin"}).stdout
    assert "Mechanism: ssh box" in shown and "metadata" in shown


def test_herma_in_docker_is_not_root_and_publishes_nothing():
    service = YAML(typ="safe").load(MANIFESTS.parent / "compose.yaml")["services"]["herma"]
    assert not {"ports", "network_mode", "privileged"} & set(service)
    assert (service["user"], service["volumes"]) == ("10001:10001", ["state:/home/herma"])
    instructions = (MANIFESTS.parent / "Dockerfile").read_text()
    assert "\nUSER 10001:10001\n" in instructions and "EXPOSE" not in instructions
