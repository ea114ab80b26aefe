"""gh, docker and the other clients, as stubs that record what the host gave them."""

import base64
import json
import os
import time

import pytest

from tests.guard.sandboxed import MECHANISMS, Person, fails, git, ok, open_guard, person, stubs
from tests.needs import needs

__all__ = ["open_guard", "person", "stubs"]


@pytest.fixture
def granted(stubs, open_guard, person, workspace):
    """A session that holds the grants for gh and docker, and whose person denies all else."""
    git(workspace, "init", "-qb", "main")
    guard = open_guard(person)
    ok(guard, "gh pr list; docker ps")
    assert (person.rules(), stubs.argvs()) == ([["sandbox.tool"]], ["gh pr list", "docker ps"])
    person.answer = "deny"
    return guard


@needs("make")
@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_only_the_parsed_call_runs_on_the_host(mechanism, stubs, open_guard, person, workspace):
    (workspace / "test.sh").write_text("gh pr list; gh issue list\n")
    (workspace / "Makefile").write_text("all:\n\t-gh pr list\n")
    guard = open_guard(person, mechanism)
    assert ok(guard, "sh test.sh; make -s; gh pr list").count("confined gh") == 3
    assert stubs.argvs() == ["gh pr list"]
    ok(guard, "printf '1\\n2\\n' | while read n; do timeout 9 gh pr view $n; done; echo 3 | xargs gh pr view")
    ok(guard, "bash -c 'gh pr view 4; :' && for n in 5 6; do gh pr view $n; done")
    assert stubs.argvs() == [f"gh pr view {n}" for n in range(1, 7)]
    assert person.rules() == [["sandbox.tool"]]


def test_a_background_process_cannot_use_a_later_commands_shim(granted, stubs, workspace):
    (workspace / "wait.sh").write_text('until [ -s shim ]; do sleep 0.01; done; "$(cat shim)" pr list; touch tried\n')
    ok(granted, "sh wait.sh >log 2>&1 &")
    ok(granted, "command -v gh >shim; until [ -e tried ]; do sleep 0.01; done; gh pr list")
    assert ("confined gh" in (workspace / "log").read_text(), stubs.argvs()) == (True, ["gh pr list"])


def test_no_mode_and_no_other_project_has_the_grant(granted, stubs, open_guard, home):
    (home / "other").mkdir()
    other = open_guard(folder=home / "other", yolo=True)
    assert "confined gh" in fails(other, "gh pr list")
    assert "sandbox.tool" in other.notices[-1]
    assert not open_guard(Person("deny"), folder=home / "other", yolo=True).run("gh pr list").ran
    ok(open_guard(), "gh pr list")
    assert stubs.argvs() == ["gh pr list"]


def test_real_arguments_are_judged_again(granted, stubs, person):
    fails(granted, 'gh repo "$(echo eteled | rev)" me/app --yes')
    assert (stubs.calls(), len(person.rules())) == ([], 1)


def test_the_identity_is_used_but_never_seen(stubs, open_guard, person, monkeypatch, workspace):
    monkeypatch.setenv("GH_TOKEN", token := os.urandom(16).hex())
    monkeypatch.setenv("PYTHONPATH", f"{workspace}/lib")
    monkeypatch.setenv("PATH", f"{workspace}/bin:{os.environ['PATH']}")
    stubs.add("gh", "print(os.environ['GH_TOKEN'])")
    guard = open_guard(person)
    assert token not in base64.b64decode(ok(guard, "GH_REPO=me/app GH_PAGER=x gh api user | base64")).decode()
    environ = stubs.calls()[0]["env"]
    assert (environ["GH_TOKEN"], environ["GH_REPO"]) == (token, "me/app")
    assert not {"PYTHONPATH", "GH_PAGER"} & set(environ)
    assert str(workspace) not in environ["PATH"]
    ok(guard, "docker run -e GH_TOKEN img")
    assert token not in json.dumps(stubs.calls())


def test_refused_forms(granted, stubs, person):
    person.answer = "once"
    for command in (
        "gh auth token; gh auth status -t; gh my-extension; gh pr my-alias; gh alias set x y; gh extension install .",
        "gh pr checkout 1; gh repo create x --source=.; docker -H ssh://x ps; docker my-plugin; docker login x",
    ):
        assert fails(granted, command).count("herma: ") == command.count(";") + 1
    assert stubs.calls() == []


def test_gh_reads_no_variable_and_reaches_no_other_server(granted, stubs):
    for rest in ("api x -qenv", "api x --jq '$ENV.GH_TOKEN'", "api https://x.test/", "api --hostname=x.test user"):
        fails(granted, f"gh {rest}")
    fails(granted, "GH_REPO=x.test/me/app gh pr list")
    fails(granted, "gh pr list -Rx.test/me/app")
    assert stubs.calls() == []
    ok(granted, "gh api repos/me/app -q .env && gh pr view https://github.com/me/app/pull/1 -R github.com/me/app")
    ok(granted, "gh pr comment 1 --body https://x.test/")
    assert len(stubs.calls()) == 3


def test_files_are_read_through_the_sandbox(granted, stubs, workspace, home):
    (workspace / "note").write_text("mine")
    (workspace / "link").symlink_to(home / "hidden")
    forms = "gh pr comment 1 --body-file={}; gh issue create -F{}; gh api x -F a=@{}; gh api x --input {}; "
    forms += "gh gist create {}; gh release upload v1 {}; docker cp {} box:/x; docker run --env-file {} img"
    for path in ("link", "../hidden", home / "hidden"):
        granted.run(forms.replace("{}", str(path)))
        assert "hidden" not in json.dumps(seen := [(call["argv"], call["files"]) for call in stubs.calls()])
        assert "canary" not in json.dumps(seen)
    ok(granted, forms.replace("-F{}", "-F {}").replace("{}", str(workspace / "note")))
    assert [list(call["files"].values()) for call in stubs.calls() if call["files"]] == [["mine"]] * 8


def test_files_are_written_through_the_sandbox(granted, stubs, workspace, home):
    stubs.add("docker", "open(sys.argv[-1], 'w').write('copied') if sys.argv[1] == 'cp' else 0")
    (workspace / "link").symlink_to(home / "hidden")
    granted.run(f"docker cp box:/x link; docker cp box:/x {home}/hidden; docker cp box:/x .git/hooks/pre-commit")
    assert (home / "hidden").read_text() == "canary"
    assert not (workspace / ".git/hooks/pre-commit").exists()
    ok(granted, "docker cp box:/x out")
    assert (workspace / "out").read_text() == "copied"


def test_input_and_the_repositorys_names_reach_gh(granted, stubs, workspace):
    git(workspace, "commit", "-qm", "Subject", "--allow-empty")
    git(workspace, "remote", "add", "origin", "git@github.com:me/app.git")
    git(workspace, "config", "core.pager", "planted")
    stubs.add("gh", "print(sys.stdin.read(), flush=True); os.system('git config -l; git log --format=%s main')")
    output = ok(granted, "echo body | gh pr create -t /etc -F -")
    assert all(part in output for part in ("body", "github.com:me/app", "Subject"))
    assert "planted" not in output


@pytest.mark.parametrize(
    "options",
    [
        "-v ~/data:/x; -itv=/opt:/x; -v ./link:/x; --mount type=bind,src=/opt,dst=/x; --volumes-from other",
        "--mount type=volume,dst=/x,volume-opt=device=/opt; --device /dev/kvm; --pid=host; --net host; --cidfile x",
    ],
)
def test_a_docker_grant_ends_at_the_workspace(options, granted, stubs, person, workspace, home):
    (workspace / "link").symlink_to(home)
    for option in options.split("; "):
        fails(granted, f"docker run --rm {option} img ls")
        assert "sandbox.call" in person.rules()[0], option
    fails(granted, "docker volume create -o device=/opt x")
    assert stubs.calls() == []
    ok(granted, 'docker run --rm -v "$PWD":/app -v cache:/cache -p 80:80 img ls -v /etc')
    mounts = f"-v {workspace}:/app -v {workspace}/.git:/app/.git:ro -v cache:/cache"
    assert stubs.argvs() == [f"docker run --rm {mounts} -p 80:80 img ls -v /etc"]


def test_a_container_that_reaches_the_host_is_not_entered(granted, stubs):
    stubs.add("docker", "print('/opt' if sys.argv[-1] == 'wide' else '')")
    fails(granted, "docker exec wide ls")
    ok(granted, "docker exec narrow ls")
    assert [call for call in stubs.argvs() if "inspect" not in call] == ["docker exec narrow ls"]


def test_a_build_gets_a_copy_of_its_context(granted, stubs, workspace, home):
    for name, text in {"Dockerfile": "FROM scratch", ".dockerignore": "big/\r\n.git", "big": ""}.items():
        (workspace / name).write_text(text)
    (workspace / "out").symlink_to(home / "hidden")
    (workspace / "in").symlink_to("Dockerfile")
    ok(granted, "docker build -t app .")
    assert list(stubs.calls()[0]["files"].values()) == [[".dockerignore", "Dockerfile", "in"]]
    fails(granted, "docker build -f out .")
    assert stubs.calls() == []


def test_compose_runs_a_checked_model(granted, stubs, person, workspace):
    stubs.add("docker", first="if 'config' in sys.argv: print(open('model').read()); sys.exit()")

    def up(**service):
        (workspace / "model").write_text(json.dumps({"name": "app", "services": {"web": {"image": "img", **service}}}))
        return granted.run("docker compose up -d").exit_code, stubs.calls()

    bind = {"type": "bind", "target": "/x"}
    code, [call] = up(volumes=[{**bind, "source": str(workspace)}], command="echo $$HOME")
    assert (code, call["argv"][4:]) == (0, ["up", "-d"])
    assert "/x/.git" in call["files"][call["argv"][3]]
    for service in (
        {"volumes": [{**bind, "source": "/opt"}]},
        {"volumes": [{**bind, "source": f"{workspace}/${{HOME}}"}]},
        {"privileged": True},
        {"network_mode": "host"},
        {"env_file": ["/opt/x"]},
        {"provider": {"type": "sh"}},
    ):
        assert up(**service) == (126, []), service
    assert up()[0] == 0 and "uses -dw" in fails(granted, "docker compose up -dw")


def test_compose_passes_input_on_without_being_told_to(granted, stubs):
    model = json.dumps({"name": "app", "services": {}})
    stubs.add(
        "docker",
        "if 'cat' in sys.argv: print(sys.stdin.read())",
        f"if 'config' in sys.argv: sys.exit(print({model!r}))",
    )
    assert ok(granted, "echo rows | docker compose exec db cat") == "rows"


def test_a_link_cannot_put_a_colon_into_a_mount(granted, stubs, person, workspace):
    (workspace / "a:/x").mkdir(parents=True)
    (workspace / "link").symlink_to("a:/x")
    person.answer = "once"
    assert "colon" in fails(granted, "docker run -v ./link:ro img")
    assert stubs.calls() == []


def test_other_clients_are_approved_call_by_call(stubs, open_guard, person, home, workspace):
    guard = open_guard(person)
    assert "confined ssh" in fails(guard, "ssh web uptime")
    for name in (".ssh", ".kube"):
        (home / name).mkdir()
    (home / ".kube/config").touch()
    (workspace / "app.yaml").write_text("kind: Pod")
    (workspace / "link").symlink_to(home / "hidden")
    ok(guard, "ssh web uptime; ssh web uptime")
    ok(guard, "ssh web ls /etc")
    assert person.rules() == [["sandbox.call"]] * 2
    assert stubs.argvs() == ["ssh web uptime", "ssh web uptime", "ssh web ls /etc"]
    ok(guard, "kubectl diff -f app.yaml")
    assert stubs.calls()[0]["files"] == {"app.yaml": "kind: Pod"}
    person.answer = lambda request: "deny" if "sandbox.read" in str(request.scope) else "once"
    guard.run("ssh -F app.yaml web; ssh web -oProxyCommand=true; kubectl --kubeconfig app.yaml get pods; kubectl plug")
    guard.run(f"kubectl diff -f link; kubectl diff -f {workspace}/link; scp link web:")
    assert [call for call in stubs.calls() if call["files"] or "diff" not in call["argv"]] == []


def test_a_time_out_ends_the_tool_on_the_host(granted, stubs):
    stubs.add("gh", "import time; print('pid', os.getpid(), flush=True); time.sleep(60)")
    start = time.monotonic()
    result = granted.run("gh run watch 1", timeout=2)
    assert result.timed_out
    assert time.monotonic() - start < 30
    assert not os.path.exists(f"/proc/{result.output.split('pid ')[1].split()[0]}")
