"""Each refusal stands beside the same action succeeding where it is permitted."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec
import pytest

import herma
from herma.backends.inside import landlock
from herma.backends.inside.linux import Libc
from herma.backends.protocol import Access
from herma.backends.sandbox import mechanisms, planning, seatbelt
from herma.model import HermaError

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def put(path, text="canary"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def test_paths_outside_open_for_one_command_only(sh, home, tmp_path):
    for outside in (put(home / "notes" / "file"), put(tmp_path.resolve() / "other" / "file")):
        assert not sh.backend.plan.can_read(str(outside))
        assert not sh.backend.plan.can_write(str(outside))
        assert sh.backend.host_path(str(outside)) is None
        assert sh(f"cat {outside} || echo x >> {outside}").code != 0
        with pytest.raises(HermaError, match="outside the sandbox"):
            sh.backend.read_file(str(outside), 99)
        assert sh(f"cat {outside}; echo x >> {outside}", read=(str(outside),)).out == "canary"
        assert sh.backend.read_file(str(outside), 99, Access(read=(str(outside),))) == b"canary"
        sh.ok(f"cd {outside.parent}; echo ! >> file; (sleep 0.2; echo late >> file) &", write=(str(outside.parent),))
        assert sh(f"cat {outside}").code != 0
        assert outside.read_text() == "canary!\n"
    sh.ok("echo made > ~/made; touch ~/folder/x", write=(f"{home}/made", f"{home}/unused", f"{home}/folder/"))
    assert [(home / name).exists() for name in ("made", "unused", "folder/x")] == [True, False, True]


def test_a_link_does_not_lead_out(sh, home, workspace):
    secret = put(home / "notes" / "file")
    put(workspace / "inside")
    assert sh.ok("ln -s inside near; cat near") == "canary"
    assert sh(f"ln -s {secret} far; cat far || ln {secret} hard").code != 0
    with pytest.raises(HermaError, match="link has appeared"):
        sh("cat far", read=(f"{workspace}/far",))


def test_herma_and_credentials_stay_hidden_when_home_is_opened(sh, home):
    for name in (".herma/.env", ".ssh/id_test", ".netrc", ".bashrc", "notes/file"):
        put(home / name)
    everything = {"read": (str(home), f"{home}/.herma"), "write": (str(home), f"{home}/.herma/.env")}
    assert sh.ok("cat ~/notes/file ~/.bashrc; echo >> ~/notes/file", **everything) == "canarycanary"
    attempts = (
        "cat ~/.herma/.env ~/.ssh/id_test ~/.netrc; echo x >> ~/.herma/.env; echo x >> ~/.bashrc; echo x > ~/.zshrc"
    )
    assert sh(f"{attempts}; mv ~/.herma ~/moved", **everything).out == ""
    assert (home / ".herma/.env").read_text() == (home / ".bashrc").read_text() == "canary"
    assert not (home / ".zshrc").exists()
    assert sh.ok("cat ~/.ssh/id_test", read=(f"{home}/.ssh/id_test",)) == "canary"
    with pytest.raises(HermaError, match="outside the sandbox"):
        sh.backend.read_file(f"{home}/.herma/.env", 99, Access(host=True))


def test_toolchains_are_read_only_and_their_credentials_are_gone(sh, home):
    token = secrets.token_hex(12)
    tool = put(home / ".cargo/bin/tool", "#!/bin/sh\necho built")
    tool.chmod(0o755)
    put(home / ".cargo/credentials.toml", f'token = "{token}"')
    put(home / ".cargo/config.toml", f'[registries.work]\nindex = "https://c.test"\ntoken = "{token}"\n')
    put(home / ".npmrc", f"\ufeffregistry = https://n.test/\r\n//n.test/:_authToken={token}\r\n;_auth={token}\r\n")
    put(home / ".config/pip/pip.conf", f"[global]\nindex-url: https://me:{token}@p.test/simple\n")
    put(home / ".gitconfig", f'[include]\npath=.work\n[url "https://{token}@g.test/"]\ninsteadOf=https://g.test/\n')
    put(home / ".work", f"[user]\nname=Ada\n[http]\nextraHeader=Bearer {token}\n[github]\ntoken={token}\n")
    assert sh.ok(f"{tool}; git config user.name") == "built\nAda"
    assert sh(f"echo >> {tool}").code != 0
    everything = sh("cat ~/.cargo/* ~/.npmrc ~/.work $CARGO_HOME/*.toml $XDG_CONFIG_HOME/*; git config -l").out
    assert token not in everything
    assert all(mirror in everything for mirror in ("https://c.test", "https://n.test/", "https://p.test/simple"))


def test_settings_add_paths(open_shell, mechanism, home, workspace):
    put(home / "data/file"), put(home / "out/file")
    sh = open_shell(mechanism, read_paths=("~/data",), write_paths=("../out",))
    sh.ok("cp ~/data/file ~/out/copy")
    assert sh("touch ~/data/new").code != 0
    (workspace / "aimed").symlink_to(home / "data")
    with pytest.raises(HermaError, match="link in the workspace"):
        open_shell(mechanism, write_paths=("aimed",))


def test_starting_in_home_or_root_opens_nothing(open_shell, mechanism, home):
    put(home / "notes")
    for folder in (home, "/"):
        sh = open_shell(mechanism, folder)
        ran = sh(f"cat {home}/notes || touch {home}/new")
        assert ran.code != 0
        assert "Start in a project" in ran.err
        assert sh.ok("echo ok > $TMPDIR/x; cat $TMPDIR/x") == "ok"
        assert not any(map(sh.backend.plan.can_write, (f"{home}/new", "/etc/new", "/new")))


def test_temp_folders_are_private_to_a_session(open_shell, mechanism):
    first, second = open_shell(mechanism), open_shell(mechanism)
    path = first.ok("echo mine > $TMPDIR/file; echo $TMPDIR/file")
    assert first.ok(f"cat {path}", network=False) == "mine"
    assert second(f"cat {path}", read=(path,)).code != 0
    if mechanism != "landlock":
        name = f"/tmp/{secrets.token_hex(8)}"
        first.ok(f"echo script > {name}; ln -s {path} {name}.link")
        assert not os.path.exists(name)
        assert Path(first.backend.host_path(name)).read_text() == "script\n"
        assert first.backend.read_file(name, 99) == b"script\n"
        assert first.backend.host_path(f"{name}.link") is None
        assert second(f"cat {name}").code != 0
    first.backend.close()
    assert not os.path.exists(path)


def test_other_processes_are_out_of_reach(sh, mechanism):
    with subprocess.Popen(["sleep", "60"], env={"MARK": "canary"}) as other:
        try:
            assert "canary" in sh.ok("MARK=canary sleep 9 & sleep 0.05; cat /proc/$!/environ; kill $!")
            assert "canary" not in sh(f"cat /proc/{other.pid}/environ").out
            if mechanism != "landlock" or landlock.version(Libc()) >= landlock.SCOPES_VERSION:
                assert sh(f"kill -0 {other.pid}").code != 0
        finally:
            other.kill()
    assert sh("cat /proc/$PPID/environ").code != 0
    assert sh.ok("grep -E 'CapEff|NoNewPrivs' /proc/self/status | cut -f2").split() == ["0" * 16, "1"]
    assert sh.ok("ls /proc/self/fd").split() == ["0", "1", "199", "2", "3"]
    assert sh("unshare --user true").code != 0


def test_host_sockets_are_out_of_reach(sh, mechanism, home, workspace):
    connect = "python -Sc \"import _socket as s; s.socket(s.AF_UNIX).connect('{}')\"".format
    abstract, outside, inside = f"\0{secrets.token_hex(8)}", f"{home}/s", f"{workspace}/s"
    with socket.socket(socket.AF_UNIX) as a, socket.socket(socket.AF_UNIX) as b, socket.socket(socket.AF_UNIX) as c:
        for server, address in zip((a, b, c), (abstract, outside, inside), strict=True):
            server.bind(address)
            server.listen()
        sh.ok(
            "python -Sc \"import _socket as s; a=s.socket(1); a.bind('own'); a.listen(); s.socket(1).connect('own')\""
        )
        sh.ok(connect(outside), write=(outside,))
        assert sh(connect(outside)).code != 0
        assert sh(connect("\\0" + abstract[1:])).code != 0
        if not any("host socket" in gap for gap in sh.backend.confinement().gaps):
            assert sh(connect(inside)).code != 0


def test_a_host_command_gets_nothing_from_the_sandbox(open_shell, mechanism, home, workspace):
    put(home / "notes")
    sh = open_shell(mechanism, env={"PATH": f"{workspace}/bin:.:/usr/bin:/bin", "OWN": "user's"})
    sh.ok("mkdir bin; echo 'echo planted' | tee bin/cat > cat; chmod +x cat bin/cat; export OWN=agent NEW=1; cd bin")
    assert sh.ok("cat; echo $OWN$NEW") == "planted\nagent1"
    assert (
        sh.ok("cat ~/notes; echo $OWN$NEW$HTTP_PROXY; pwd; export BACK=1", host=True)
        == f"canaryuser's\n{workspace}/bin"
    )
    assert "BACK" not in sh.backend.environ
    assert "NEW" not in sh.backend.environ_for(Access(host=True))


def test_hermas_installation_is_not_writable_in_the_workspace(open_shell, mechanism, workspace, monkeypatch):
    put(workspace / "tools/venv/lib/module.py")
    monkeypatch.setattr(sys, "prefix", f"{workspace}/tools/venv")
    if mechanism == "landlock":
        with pytest.raises(HermaError, match="Landlock cannot protect"):
            open_shell(mechanism)
        return
    sh = open_shell(mechanism)
    sh.ok("touch tools/beside; cat tools/venv/lib/module.py")
    for attempt in ("touch tools/venv/lib/x.pth", "mv tools/venv tools/old", "mv tools old"):
        assert sh(attempt).code != 0
        assert sh(attempt, write=(f"{workspace}/tools/venv/lib",)).code != 0
    with pytest.raises(HermaError, match="read-only"):
        sh.backend.write_file(f"{workspace}/tools/venv/lib/module.py", b"")


@as_root
def test_root_only_files_are_hidden(sh, tmp_path, home, monkeypatch):
    system = home / "sdk"
    put(system / "public"), put(system / "deep/private").chmod(0o600)
    for module in ("plan", "mounts"):
        monkeypatch.setattr(f"herma.backends.sandbox.{module}.ROOT_SECRET_FOLDERS", (str(system),))
    assert sh.ok(f"cat {system}/public") == "canary"
    assert sh(f"cat {system}/deep/private").code != 0
    assert sh.backend.host_path(f"{system}/deep/private") is None
    assert sh.ok(f"cat {system}/deep/private", read=(f"{system}/deep/private",)) == "canary"


def test_processes_and_memory_are_limited(open_shell, mechanism):
    sh = open_shell(mechanism, max_processes=32, max_memory_mb=64)
    sh.ok("for i in {1..8}; do sleep 0.3 & done; python -Sc 'x = b\"1\" * (16 << 20); import time; time.sleep(0.3)'")
    with pytest.raises(HermaError, match="more than 64 MB"):
        sh("python -Sc 'x = b\"1\" * (96 << 20); import time; time.sleep(9)'")
    reserve = "python -Sc 'import mmap; mmap.mmap(-1, 1 << 40, mmap.MAP_PRIVATE | 0x4000)'"  # as sanitizers do
    assert "Cannot allocate memory" in sh(reserve).err
    open_shell(mechanism).ok(reserve)
    if mechanism != "landlock":
        with pytest.raises(HermaError, match="more than 64 MB"):
            sh("head -c 48M /dev/zero | tee ~/file > /dev/shm/file; sleep 9")
    many = "python -Sc 'import os, time; [os.fork() or time.sleep(9) or os._exit(0) for _ in range(48)]; os.wait()'"
    try:
        assert "Resource temporarily unavailable" in sh(many).err
    except HermaError as error:
        assert "more than 32 processes" in str(error)


def test_with_no_mechanism_nothing_runs(open_shell, workspace, monkeypatch):
    monkeypatch.setattr(mechanisms, "STRONGEST_FIRST", ("seatbelt",))
    monkeypatch.setattr(mechanisms, "_SANDBOX_EXEC", "/nonexistent")
    with pytest.raises(HermaError, match=r"No sandbox can be started.*Install bubblewrap"):
        open_shell("auto", start=False)("touch canary")
    assert not (workspace / "canary").exists()


def test_auto_falls_back_for_the_machine_but_not_for_the_plan(open_shell, monkeypatch):
    open_shell("bubblewrap"), open_shell("namespaces")
    with monkeypatch.context() as patch:
        patch.setattr(mechanisms, "find_program", lambda *_: shutil.which("false"))
        assert open_shell("auto").backend.confinement().mechanism == "namespaces"
    mounts_for = mechanisms.mounts_for
    monkeypatch.setattr(mechanisms, "mounts_for", lambda *given: (mounts_for(*given)[0], {"/usr": (0, 0)}))
    with pytest.raises(HermaError, match=r"bubblewrap.*/usr changed while the sandbox was starting"):
        open_shell("auto")


AS_NOBODY = """
import os, sys, msgspec
from herma.backends.protocol import Access
from herma.backends.select import open_backend
from herma.config.loading import load_config
from herma.config.schema import Sandbox, Settings
config = msgspec.structs.replace(load_config(), settings=Settings(sandbox=Sandbox(mechanism=sys.argv[1])))
backend = open_backend(config, os.environ, None)
backend.run(sys.argv[2], lambda _, data: os.write(1, data), 60, Access())
backend.close()
"""


@as_root
def test_an_ordinary_user_is_confined_too(mechanism):
    python = f"/usr/bin/python3.{sys.version_info.minor}"
    if not os.path.exists(python):
        pytest.skip(f"needs {python}")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        home = Path(folder).resolve()
        put(home / "notes"), put(home / "project/file", "inside")
        for path in (home, *home.rglob("*")):
            os.chown(path, 65534, 65534)
        imports = ":".join(os.path.dirname(module.__path__[0]) for module in (herma, msgspec))
        command = (
            "id -u; cat file ~/notes; git init -q; git config core.pager planted; echo x > .envrc; chmod 500 . .git; "
            "python3 -c \"import socket; s = socket.create_server(('127.0.0.1', 0)); "
            "socket.create_connection(s.getsockname()); print('served')\""
        )
        ran = subprocess.run(
            [python, "-c", AS_NOBODY, mechanism, command],
            env={"HOME": str(home), "PATH": "/usr/bin:/bin", "PYTHONPATH": imports},
            cwd=home / "project",
            capture_output=True,
            text=True,
            user=65534,
            group=65534,
            extra_groups=[],
        )
        if "No sandbox can be started" in ran.stderr or "ModuleNotFoundError" in ran.stderr:
            pytest.skip(ran.stderr.splitlines()[-1])
        assert all(word in ran.stdout for word in ("65534", "inside", "served")), ran
        assert "canary" not in ran.stdout
        assert "planted" not in (home / "project/.git/config").read_text()
        assert not (home / "project/.envrc").exists()


def test_the_seatbelt_profile_follows_the_plan(open_shell, home):
    workspace = home / 'odd "name"'
    workspace.mkdir()
    plan = open_shell("auto", workspace, start=False).backend.plan
    lines = seatbelt.profile(plan, [f"{workspace}/.git/hooks"], [61001], [], [8642]).splitlines()
    quoted = str(workspace).replace('"', '\\"')
    in_order = [
        "(deny default)",
        f'(deny file-read-data file-read-xattr file-write* (subpath "{home}"))',
        f'(allow file-read* file-map-executable file-write* (subpath "{quoted}"))',
        f'(deny file-write* (subpath "{quoted}/.git/hooks"))',
        f'(deny file-write-unlink (literal "{quoted}/.git"))',
        '(deny network-bind network-inbound (local tcp "localhost:8642"))',
        '(allow network-outbound (remote tcp "localhost:61001"))',
    ]
    assert [line for line in lines if line in in_order] == in_order


@pytest.mark.parametrize("path", ["/", "/home", "/home/ada", "/usr", "/etc", "/tmp", "/home/ada/.config", "/proc/1"])
def test_folders_too_broad_for_a_workspace(path):
    assert planning.is_too_broad(path, "/home/ada")
    assert not any(planning.is_too_broad(project, "/home/ada") for project in ("/app", "/usr/src/app", "/home/ada/x"))


def test_the_command_shows_mechanism_plan_and_gaps(herma, open_shell, workspace):
    mechanism = open_shell("auto").backend.confinement().mechanism
    shown = herma("sandbox").stdout
    assert all(words in shown for words in (f"Mechanism: {mechanism}", f"{workspace}/.git/hooks", "Not enforced"))
    assert json.loads(herma("sandbox", "--json").stdout)["plan"]["write"][str(workspace)] == "workspace"


def test_a_file_of_the_hosts_tmp_can_be_opened_and_leaves_no_stub(sh):
    with tempfile.NamedTemporaryFile("w", dir="/tmp") as file:
        path = str(put(Path(file.name)))
        assert sh.ok(f"cat {path}", read=(path,)) == "canary"
        assert not sh.backend.plan.can_read(path)
        assert sh(f"cat {path}").code != 0
