"""Ordinary work, on each mechanism, with nothing but loopback servers and local files."""

import ensurepip
import io
import json
import os
import ssl
import sys
import sysconfig
import tarfile
import zipfile

import pytest
import trustme

from tests.needs import needs


def signed_for(host):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(host).configure_cert(context)
    return authority.cert_pem.bytes(), context


def test_git(sh, home, workspace, git):
    (home / ".gitconfig").write_text(
        "[user]\nname = Ada Lovelace\nemail = ada@home.test\n[commit]\ngpgSign = true\n"
        '[includeIf "gitdir:~/project/"]\npath = .work\n[core]\nexcludesFile = ~/.ignored\n'
    )
    (home / ".work").write_text("[user]\nemail = ada@work.test\n")
    (home / ".ignored").write_text("*.tmp\ntrees\n")
    for step in (
        "git init -qb main && touch a b.tmp && git add . && git commit -qm First",
        "git switch -qc feature && echo x > a && git commit -qam Second && git stash list",
        "git remote add origin https://example.test/a.git && git config user.name Ada",
        "git worktree add -q trees/fix -b fix && git -C trees/fix commit -qm Third --allow-empty",
        "git worktree remove trees/fix",
        "git clone -q --bare . $TMPDIR/lib && git -c protocol.file.allow=always submodule add -q $TMPDIR/lib deps/lib",
        "git commit -qm Fourth && git -C deps/lib switch -qc local && git gc -q",
    ):
        sh.ok(step)
    assert git(workspace, "log", "-1", "--format=%an %ae", "main") == "Ada Lovelace ada@work.test"
    assert git(workspace, "remote") == "origin"
    assert git(workspace, "-c", f"core.excludesFile={home}/.ignored", "status", "--porcelain") == ""
    assert git(workspace, "ls-files").split() == [".gitmodules", "a", "deps/lib"]


def test_git_in_one_folder_of_a_repository(open_shell, mechanism, repository, git):
    (repository / "app").mkdir()
    sh = open_shell(mechanism, repository / "app")
    sh.ok("touch new; git add -A; git -c user.name=a -c user.email=a@b commit -qm Second")
    assert git(repository, "ls-files").split() == ["README", "app/new"]
    assert sh("echo x > ../README").code != 0


def test_pip_in_a_venv_then_pytest(sh, home, workspace, serve, tmp_path):
    (tmp_path / "simple/tiny").mkdir(parents=True)
    with zipfile.ZipFile(tmp_path / "simple/tiny/tiny-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "ANSWER = 42")
        wheel.writestr("tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n")
        wheel.writestr("tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("tiny-1.0.dist-info/RECORD", "")
    certificate, tls = signed_for("mirror.test")
    sh.egress.hosts["mirror.test"] = serve(tmp_path, tls)
    (home / "company.pem").write_bytes(certificate)
    (home / ".config/pip").mkdir(parents=True)
    (home / ".config/pip/pip.conf").write_text(
        f"[global]\nindex-url = https://mirror.test/simple\ncert = {home}/company.pem\ndisable-pip-version-check = 1\n"
    )
    (workspace / "test_it.py").write_text("def test_it(tmp_path):\n    (tmp_path / 'x').touch()\n")
    # The pip that ships with Python, run from its wheel, which saves the seconds of installing it.
    wheels = sysconfig.get_config_var("WHEEL_PKG_DIR") or f"{ensurepip.__path__[0]}/_bundled"
    wheel = f"$(echo {wheels}/pip-*.whl)"
    sh.ok(f"python -m venv --without-pip .venv && . .venv/bin/activate && python {wheel}/pip install -q tiny")
    assert sh.ok("python -c 'import tiny; print(tiny.ANSWER)'") == "42"
    assert "1 passed" in sh.ok("PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -q")


@needs("npm")
def test_npm_from_the_users_mirror(sh, home, workspace, serve, tmp_path):
    package = {
        "package.json": '{"name":"tiny","version":"1.0.0","bin":{"tiny":"index.js"}}',
        "index.js": "#!/usr/bin/env node\nconsole.log(42)",
    }
    with tarfile.open(tmp_path / "tiny.tgz", "w:gz") as archive:
        for name, text in package.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    version = json.loads(package["package.json"]) | {"dist": {"tarball": "https://mirror.test/tiny.tgz"}}
    listing = {"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    (tmp_path / "tiny").write_text(json.dumps(listing))
    certificate, tls = signed_for("mirror.test")
    sh.egress.hosts["mirror.test"] = serve(tmp_path, tls)
    (home / "company.pem").write_bytes(certificate)
    (home / ".npmrc").write_text(f"registry=https://mirror.test/\ncafile={home}/company.pem\nupdate-notifier=false\n")
    (workspace / "package.json").write_text("{}")
    assert sh.ok("npm install --silent --no-audit tiny && node -e 'require(\"tiny\")'") == "42"
    assert not (home / ".npm").exists()
    assert "sandbox only" in sh("npm install --silent --no-audit -g tiny").err
    assert sh.ok("tiny") == "42"


def test_installs_last_for_one_project_and_shadow_nothing(open_shell, mechanism, home, workspace):
    python = os.path.realpath(sys.executable)
    (theirs := home / f".local/lib/python3.{sys.version_info.minor}/site-packages").mkdir(parents=True)
    (theirs / "theirs.py").touch()
    install = (
        f"mkdir -p $GOPATH/bin; cd $GOPATH/bin; echo 'echo installed' | tee tool > cat; chmod +x tool cat; "
        f"touch $({python} -m site --user-site)/ours.py"
    )
    notice = open_shell(mechanism)(install).err
    assert all(words in notice for words in ("sandbox only", "cat, tool", "bin/cat comes first"))
    sh = open_shell(mechanism)
    assert sh.ok(f"tool | cat -n; {python} -c 'import ours, theirs'").split() == ["1", "installed"]
    assert sh("tool", host=True).code == 127
    (other := home / "other").mkdir()
    assert open_shell(mechanism, other)("tool").code == 127
    assert os.listdir(theirs) == ["theirs.py"]


def test_pnpms_store_is_the_sandboxs_own_at_the_hosts_path(open_shell, home):
    (store := home / ".local/share/pnpm/store").mkdir(parents=True)
    (store / "theirs").touch()
    first = open_shell("namespaces")
    assert f"store-dir={store}" in first.ok(f"touch {store}/ours; cat $XDG_CONFIG_HOME/pnpm/rc")
    assert first.backend.transient_paths() == []
    assert open_shell("namespaces").ok(f"ls {store}") == "ours"
    assert os.listdir(store) == ["theirs"]
    assert open_shell("landlock").ok("ls $(tail -1 $XDG_CONFIG_HOME/pnpm/rc | cut -d= -f2)") == "ours"


MAVEN_SETTINGS = """\ufeff<?xml version="1.0" encoding="UTF-8"?>\r
<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0"><!-- {token} -->
<servers><server><id>work</id><password>{token}</password></server></servers>
<profiles><profile><id>p</id><properties><sonar.login>{token}</sonar.login></properties></profile></profiles>
<mirrors><mirror><id>work</id><mirrorOf>*</mirrorOf><url>http://me:{token}@mirror.test/</url></mirror></mirrors>
</settings>"""


def test_mavens_settings_are_copied_without_their_secrets(open_shell, home):
    (home / ".m2").mkdir()
    (home / ".m2/settings.xml").write_text(MAVEN_SETTINGS.format(token=(token := os.urandom(8).hex())))
    copy = open_shell("auto").ok("cat $MAVEN_USER_HOME/settings.xml")
    assert (token in copy, "<url>http://mirror.test/</url>" in copy) == (False, True)


@pytest.mark.heavy
@needs("mvn")
def test_maven_uses_the_proxy_and_the_users_mirror_and_keeps_its_downloads(
    open_shell, mechanism, home, workspace, serve, tmp_path
):
    pom = "<project><modelVersion>4.0.0</modelVersion>{}<packaging>pom</packaging></project>".format
    parent = "<groupId>g</groupId><artifactId>parent</artifactId><version>1</version>"
    (tmp_path / "g/parent/1").mkdir(parents=True)
    (tmp_path / "g/parent/1/parent-1.pom").write_text(pom(parent))
    (workspace / "pom.xml").write_text(pom(f"<parent>{parent}</parent><artifactId>child</artifactId>"))
    (home / ".m2").mkdir()
    (home / ".m2/settings.xml").write_text(MAVEN_SETTINGS.format(token="x"))
    sh = open_shell(mechanism)
    sh.egress.hosts["mirror.test"] = serve(tmp_path)
    sh.ok("mvn -q validate")
    open_shell(mechanism).ok("mvn -q --offline validate")


@pytest.mark.parametrize(("version", "value"), [(22, ""), (24, "1")])
def test_node_is_told_of_the_proxy_unless_it_would_warn_of_it(open_shell, home, version, value):
    for name, text in {
        "bin/node": "",
        "include/node/node_version.h": f"#define NODE_MAJOR_VERSION {version}\n",
    }.items():
        (path := home / "node" / name).parent.mkdir(parents=True)
        path.write_text(text)
        path.chmod(0o755)
    sh = open_shell("auto", env={"PATH": f"{home}/node/bin:/usr/bin"}, start=False)
    assert sh.backend.environ.get("NODE_USE_ENV_PROXY", "") == value


@needs("cc")
def test_a_c_build_and_python_workers(sh, workspace):
    (workspace / "main.c").write_text('#include <stdio.h>\nint main(void) { puts("built"); }\n')
    assert sh.ok("cc -o main main.c && ./main && cat <(echo substituted) > /dev/stdout") == "built\nsubstituted"
    assert sh.ok("python -Sc 'import multiprocessing as m; print(m.Pool(2).map(abs, [-1]))'") == "[1]"


@needs("curl")
@needs("wget")
def test_the_proxys_authority_joins_the_users_own(open_shell, mechanism, home, serve, tmp_path):
    (tmp_path / "page").write_text("served")
    signers = {host: signed_for(host) for host in ("company.test", "bound.test", "stranger.test")}
    (home / "company.pem").write_bytes(signers["company.test"][0])
    sh = open_shell(mechanism, env={"CURL_CA_BUNDLE": f"{home}/company.pem"}, start=False)
    sh.egress.authority = signers["bound.test"][0]
    sh.egress.hosts = {host: serve(tmp_path, tls) for host, (_, tls) in signers.items()}
    assert [sh(f"curl -fsS https://{host}/page").code for host in signers] == [0, 0, 60]
    assert [sh(f"wget -qO- https://{host}/page").code for host in signers] == [0, 0, 5]


@pytest.mark.heavy
@needs("javac")
def test_plain_java_uses_the_proxy_and_says_nothing_of_it(open_shell, workspace, serve, tmp_path):
    (tmp_path / "page").write_text("served")
    read = 'java.net.URI.create("http://mirror.test/page").toURL().openStream().transferTo(System.out);'
    (workspace / "Get.java").write_text(
        f"class Get {{ public static void main(String[] a) throws Exception {{ {read} }} }}"
    )
    sh = open_shell("namespaces")
    sh.egress.hosts["mirror.test"] = serve(tmp_path)
    assert sh("java Get.java")[1:] == ("served", "")
