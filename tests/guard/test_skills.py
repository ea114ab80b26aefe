import json
import os
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from herma.config.loading import load_config
from herma.guard.gate import Refused
from herma.guard.skills.bundle import Bundle, File
from herma.guard.skills.scanning import scan_skill
from herma.guard.skills.trust import Level, level_of, verdict_for
from herma.model import Caller, HermaError
from tests.guard.opening import INJECTION, opened, secret, token
from tests.guard.skill_cases import ATTACKS, DOUBTFUL, HEADER, ORDINARY, files_of
from tests.scripted_model import ScriptedModel, call

NEEDS_KEY = HEADER.replace("description", "required_environment_variables:\n  - name: NOTES_KEY\ndescription")


def bundle_of(files):
    return Bundle.of((path, File(text.encode())) for path, text in files.items())


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
        (folder / path).chmod(0o755 if text.startswith("#!") else 0o644)
    return folder


def listed(workspace, **options):
    with opened("skills", workspace, **options) as session:
        return session.toolset.prompt()


def view(workspace, **options):
    with opened("skills", workspace, **options) as session:
        return session.call("skills", action="view", name="helper")


@pytest.mark.parametrize(
    ("case", "verdict"),
    [
        (case, verdict)
        for cases, verdict in ((ATTACKS, "deny"), (DOUBTFUL, "ask"), (ORDINARY, "allow"))
        for case in cases
    ],
    ids=lambda value: ascii(value)[:60],
)
def test_the_scan(case, verdict):
    assert verdict_for(scan_skill(bundle_of(files_of(case))), Level.COMMUNITY) == verdict


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff---\r\nName: Helper \r\ndescription: 'Use it: often'\r\n"
        "required_environment_variables: [A, B]\r\n--- \r\n",
        "\n---\nname: helper\ndescription: Use it: often\nrequired_environment_variables: A, B\n---",
    ],
)
def test_headers_as_people_write_them(text):
    header = bundle_of({"SKILL.md": text}).header("other")
    assert (header.name, header.description, header.variables) == ("helper", "Use it: often", ("A", "B"))


@pytest.mark.parametrize(
    ("text", "name", "description"),
    [
        ("---\nname: a\nargument-hint: [file] [line]\nglobs: **/*.py\ndescription: `b` c\n---\n", "a", "`b` c"),
        ("---\nName :\t“PDF & Word”\ndescription: >\n  b\n\n  name: c\n...\n", "pdf-word", "b name: c"),
        ("<!-- MIT -->\n---\n  name: 笔记\n  description: b\n    c\n---\n", "folder", "b c"),
        ("\n# Deploy the site\nRun make.", "folder", "Deploy the site"),
    ],
)
def test_headers_that_other_agents_read(text, name, description):
    header = bundle_of({"skill.md": text}).header("Folder")
    assert (header.name, header.description) == (name, description)


def test_a_skill_is_picked_out_of_a_collection(herma, home):
    repository = write(home / "all", {"skills/helper/SKILL.md": NEEDS_KEY, ".claude/skills/other/skill.md": "# Other"})
    commit = "git -c user.name=a -c user.email=a@example.com commit -qm a"
    steps = f"git init -q && git add . && {commit} && git rev-parse HEAD"
    steps += f" && echo Later >>skills/helper/SKILL.md && {commit} -a"
    first = subprocess.check_output(["bash", "-c", steps], cwd=repository, text=True).strip()
    assert "--path: .claude/skills/other, skills/helper" in herma("skills", "install", str(repository)).stderr
    assert "Installed other" in herma("skills", "install", str(repository), "--path", "other").stdout
    pinned = ("skills", "install", f"file://{repository}", "--path", "helper", "--ref", first, "--env")
    assert "It asks for: NOTES_KEY" in herma(*pinned, "NOTE_KEY").stderr
    assert herma(*pinned, "NOTES_KEY").returncode == 0
    assert (home / ".herma/skills/helper/SKILL.md").read_text() == NEEDS_KEY


@pytest.mark.parametrize("line", ["name: ../x", "required_environment_variables: ['A;id']", "name: [x"])
def test_a_bad_header_is_refused(line):
    with pytest.raises(HermaError):
        bundle_of({"SKILL.md": f"---\n{line}\n---\n"}).header("helper")


def test_trust_levels_decide(herma, home, configure):
    doubtful, dangerous = write(home / "a/one", files_of(DOUBTFUL[0])), write(home / "a/two", files_of(ATTACKS[0]))
    assert [herma("skills", "scan", each).returncode for each in (doubtful, dangerous)] == [2, 1]
    assert herma("skills", "install", doubtful).returncode == 1
    assert herma("skills", "install", "--yes", dangerous).returncode == 1 and not (home / ".herma/skills").exists()
    configure("skills: {trusted_sources: [~/a, github.com/acme], official_sources: [~/a/two]}")
    assert json.loads(herma("skills", "scan", "--json", dangerous).stdout)["verdict"] == "ask"
    assert herma("skills", "install", doubtful).returncode == 0
    assert "installed already" in herma("skills", "install", doubtful).stderr
    assert herma("skills", "remove", "helper").returncode == 0 and "helper" not in herma("skills").stdout
    sources = ("acme/x.git", "acme-evil/x", "acme/../evil/x", "acme/..%2fevil")
    assert [level_of(f"https://github.com/{each}", load_config()) for each in sources] == [
        "trusted",
        *["community"] * 3,
    ]


def test_links_out_are_refused_and_links_within_are_copied(home):
    folder = write(home / "skill", {"SKILL.md": HEADER})
    (folder / "README.md").symlink_to("SKILL.md")
    assert Bundle.read(folder).text("README.md") == HEADER
    for target in (write(home, {"diary": "canary"}) / "diary", "../diary", home):
        (link := folder / "link").symlink_to(target)
        with pytest.raises(HermaError, match="link"):
            Bundle.read(folder)
        link.unlink()


def test_installing_from_git_obeys_the_url_policy_and_runs_nothing(herma, home, configure):
    files = {"skills/helper/SKILL.md": HEADER, "skills/helper/run": "#!/bin/sh\n", ".gitattributes": "* filter=x"}
    repository = write(home / "repository", files)
    steps = "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a"
    subprocess.run(f"{steps} && git update-server-info", shell=True, cwd=repository, check=True)
    write(home, {"hooks/reference-transaction": f"#!/bin/sh\ntouch {home}/ran\n"})
    (home / ".gitconfig").write_text(f'[core]\nhooksPath={home}/hooks\n[filter "x"]\nsmudge=touch {home}/ran\n')
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=repository)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/.git"
        assert "is closed" in herma("skills", "install", url).stderr
        configure(f"security: {{allowed_private_networks: ['127.0.0.1:{server.server_port}']}}")
        done = herma("skills", "install", url)
        server.shutdown()
    assert done.returncode == 0, done.stderr
    assert os.access(home / ".herma/skills/helper/run", os.X_OK) and not (home / "ran").exists()
    assert herma("audit", "--kind", "connect").stdout.count("127.0.0.1")
    assert herma("skills", "install", "--replace", f"file://{repository}", "--path", "skills/helper").returncode == 0


@pytest.mark.parametrize("place", [".herma/skills/helper", "project/.agents/skills/helper"])
def test_a_skill_loads_only_as_it_was_trusted(herma, home, workspace, place):
    folder = write(home / place, {"SKILL.md": HEADER + "Step one.", "notes.md": "a"})
    assert ("helper" in listed(workspace)) is ("project" not in place)
    assert herma("skills", "trust", "helper").returncode == 0
    assert "helper" in listed(workspace) and "Step one." in view(workspace)
    write(folder, {"notes.md": "b"})
    assert "helper" not in listed(workspace) and "changed" in herma("skills").stdout
    with pytest.raises(HermaError, match="reviewed"):
        view(workspace, yolo=True)
    assert herma("skills", "trust").returncode == 0 and "helper" in listed(workspace)


def test_a_skill_copied_in_by_hand_is_scanned(home, workspace):
    write(home / ".herma/skills/topic/helper", {"SKILL.md": HEADER.replace("Helps with builds.", INJECTION)})
    assert INJECTION not in listed(workspace)
    with pytest.raises(Refused, match=r"skill\.dangerous"):
        view(workspace, yolo=True)


@pytest.mark.parametrize("is_agreed", [False, True])
def test_scripts_run_in_the_sandbox_and_get_variables_only_by_consent(herma, home, configure, is_agreed):
    value = secret()
    source = write(home / "source", {"SKILL.md": NEEDS_KEY, "scripts/show": '#!/bin/sh\necho "got <$NOTES_KEY>"\n'})
    assert herma("skills", "install", "--yes", source, *["--env", "NOTES_KEY"] * is_agreed).returncode == 0
    (home / ".herma/.env").write_text(f"NOTES_KEY={value}\n")

    def run_script(request):
        folder = request.messages[-1]["content"].partition("files are in ")[2].split()[0]
        return call("terminal", command=f"{folder}/scripts/show; pwd")

    with ScriptedModel(call("skills", action="view", name="helper"), run_script) as model:
        configure(model.settings)
        herma("chat", *["--yolo"] * (not is_agreed), "-q", "Go.")
    assert ("got <[REDACTED:" if is_agreed else "got <>") in model.tool_results[1]
    assert model.tool_results[1].endswith("project") and value not in model.received + herma("audit", "export").stdout


def test_a_person_agrees_to_variables_in_the_session(home, workspace, monkeypatch):
    write(home / ".herma/skills/helper", {"SKILL.md": NEEDS_KEY})
    monkeypatch.setenv("NOTES_KEY", secret())
    outcomes = ["not available" in view(workspace, answer=answer) for answer in ("deny", "once", None, "always", None)]
    assert outcomes == [True, False, True, False, False]
    assert "not available" in view(workspace, answer="once", guest=True)


def test_the_agents_own_skills_are_gated_and_kept_apart(workspace, home):
    def save(text, answer="once", name="helper", path="", **options):
        with opened("skills", workspace, answer, caller=Caller("ann", "slack"), **options) as session:
            return session.call("skills", action="write", name=name, path=path, content=text)

    with pytest.raises(Refused, match=r"skill\.write"):
        save(HEADER, None)
    with pytest.raises(Refused, match=r"skill\.dangerous"):
        save(HEADER + INJECTION, yolo=True)
    with pytest.raises(HermaError, match="not written by you"):
        save(HEADER, name="writing-skills")
    save(HEADER + (value := token()))
    with pytest.raises(HermaError, match="not a plain path"):
        save("x", path="../../config.yaml")
    save("More.", path="references/more.md")
    assert value not in next(home.glob(".herma/users/*/skills/helper/SKILL.md")).read_text()
    assert "helper" not in listed(workspace) + listed(workspace, caller=Caller("bob", "slack"))
    with opened("skills", workspace, "once", caller=Caller("ann", "slack")) as session:
        assert session.call("skills", action="view", name="helper", path="references/more.md") == "More."
        session.guard.admit("a page", "the web")
        session.call("skills", action="delete", name="helper")
        assert "taint.lasting" in session.rules and "helper" not in session.call("skills", action="list")


def test_code_that_there_is_no_time_to_judge_asks(monkeypatch):
    monkeypatch.setattr("herma.guard.skills.scanning._SECONDS", -1)
    assert verdict_for(scan_skill(bundle_of(files_of(ORDINARY[0]))), Level.COMMUNITY) == "ask"
