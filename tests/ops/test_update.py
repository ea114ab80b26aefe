import json
import subprocess
import sys
from importlib.metadata import Distribution

import pytest

from herma.extras import install_line
from herma.model import HermaError
from herma.ops.update import Update, carry_out, plan_update

PIP = [sys.executable, "-P", "-m", "pip", "install"]
GIT = {"url": "https://example.com/herma.git", "vcs_info": {"vcs": "git", "commit_id": "0" * 40}}


@pytest.fixture
def plan(tmp_path, monkeypatch):
    """The plan for a Herma whose installer left these records. No installer is run."""
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setattr("herma.ops.update._is_installed", lambda name: name in ("pip", "rich"))
    monkeypatch.setattr("shutil.which", lambda name: name)

    def make(origin, installer="pip", metadata=""):
        (folder := tmp_path / "herma-1.dist-info").mkdir(exist_ok=True)
        (folder / "METADATA").write_text(f"Name: herma\nVersion: 1\n{metadata}")
        (folder / "INSTALLER").write_text(f"{installer}\n")
        if origin is not None:
            (folder / "direct_url.json").write_text(json.dumps(origin))
        made = plan_update(Distribution.at(folder))
        assert all(" @ " in each[-1] or each[-1][0] == "/" for each in made.commands if each[0] != "git")
        return made

    return make


def git(folder, *args):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", "-C", folder, *identity, *map(str, args)], check=True, capture_output=True)


def test_a_git_url_keeps_its_branch_its_folder_and_the_extras_in_use(plan):
    origin = GIT | {"vcs_info": {"vcs": "git", "requested_revision": "stable"}, "subdirectory": "py"}
    extras = "".join(f"Provides-Extra: {x}\nRequires-Dist: {x}>=1; extra == '{x}'\n" for x in ("rich", "absent"))
    spec = "herma[rich] @ git+https://example.com/herma.git@stable#subdirectory=py"
    made = plan(origin, metadata=extras)
    assert (made.commands, made.obstacle) == ([[*PIP, spec], [*PIP, "--force-reinstall", "--no-deps", spec]], "")


def test_a_repository_on_this_machine_is_named_as_every_pip_accepts(plan, tmp_path):
    assert plan(GIT | {"url": tmp_path.as_uri()}).commands[0][-1] == f"herma @ git+file://localhost{tmp_path}"


def test_the_installer_that_was_used_is_used_again(plan, tmp_path):
    assert plan(GIT, "uv").commands[0][:5] == ["uv", "pip", "install", "--python", sys.executable]
    assert "conda" in plan(GIT, "conda").obstacle
    (tmp_path / "pipx_metadata.json").touch()
    assert plan(GIT).commands[0][:3] == ["pipx", "runpip", tmp_path.name]


@pytest.mark.parametrize("editable", [False, True])
def test_a_checkout_is_pulled_and_then_installed(editable, plan, tmp_path):
    upstream, checkout = tmp_path / "upstream", tmp_path / "my checkout"
    git(tmp_path, "init", upstream)
    git(upstream, "commit", "--allow-empty", "-m", "First")
    git(tmp_path, "clone", upstream, checkout)
    (upstream / "new").touch()
    git(upstream, "add", "new")
    git(upstream, "commit", "-m", "Second")
    pull, install = plan({"url": checkout.as_uri(), "dir_info": {"editable": editable}}).commands
    assert install == [*PIP, *(["--editable", str(checkout)] if editable else [f"herma @ {checkout.as_uri()}"])]
    carry_out(Update("", [pull]))
    assert (checkout / "new").exists()
    assert len(plan({"url": upstream.as_uri(), "dir_info": {}}).commands) == 1, "it has nothing to pull from"


def test_a_wheel_is_installed_again_while_it_is_there(plan, tmp_path):
    wheel = tmp_path / "herma-1-py3-none-any.whl"
    origin = {"url": wheel.as_uri(), "archive_info": {}}
    assert "no longer there" in plan(origin).obstacle
    wheel.touch()
    assert (plan(origin).obstacle, plan(origin).commands[0]) == ("", [*PIP, f"herma @ {wheel.as_uri()}"])


def test_an_unknown_or_unsafe_source_is_only_shown(plan):
    assert "did not record" in plan(None).obstacle
    assert "alter" in plan(GIT | {"url": "http://example.com/herma.git"}).obstacle
    for damaged in ([], {"url": "herma"}, {"url": "https://example.com/a --pre"}):
        with pytest.raises(HermaError, match="Reinstall"):
            plan(damaged)


def test_a_failed_step_stops_the_rest(tmp_path):
    with pytest.raises(HermaError, match="false exited with 1"):
        carry_out(Update("", [["touch", f"{tmp_path}/first"], ["false"], ["touch", f"{tmp_path}/last"]]))
    assert [each.name for each in tmp_path.iterdir()] == ["first"]


def test_the_command_prints_what_it_cannot_do(herma, tmp_path):
    (folder := tmp_path / "herma-1.dist-info").mkdir()
    (folder / "METADATA").write_text("Name: herma\nVersion: 1\n")
    done = herma("update", "--dry-run", env={"PYTHONPATH": str(tmp_path)})
    assert (done.returncode, "install 'herma @ URL'" in done.stdout) == (1, True)
    assert "To upgrade by hand:\n" in done.stdout


def test_an_extra_is_added_by_the_same_installer_from_the_same_branch(plan, tmp_path, monkeypatch):
    plan(GIT | {"vcs_info": {"vcs": "git", "requested_revision": "stable"}}, "uv")
    monkeypatch.syspath_prepend(tmp_path)
    wanted = "'herma[slack] @ git+https://example.com/herma.git@stable'"
    assert install_line("slack") == f"uv pip install --python {sys.executable} {wanted}"
