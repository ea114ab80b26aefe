import json
import subprocess
import sys

import pytest


@pytest.mark.parametrize(("command", "code"), [("ls", 0), ("rm -rf /", 1), ("git push -f", 2), ("", 0)])
def test_check_exits_with_the_verdict(herma, home, command, code):
    done = herma("check", command, "--json")
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (code, ["allow", "deny", "ask"][code])
    assert not (home / ".herma").exists()


def test_check_says_why_and_names_a_safer_way(herma):
    shown = herma("check", "git push -f").stdout
    assert "git.force-push" in shown
    assert "Safer: Push to a new branch" in shown
    assert "git push origin +main" in herma("explain", "git.force-push").stdout
    assert "Did you mean git.force-push?" in herma("explain", "git.forcepush").stderr


@pytest.mark.parametrize("args", [["check"], ["check", "a", "b"], ["check", "--nope"], ["-p", "gone", "check", "ls"]])
def test_no_error_looks_like_a_verdict(herma, args):
    assert herma(*args).returncode == 3


def test_broken_settings_stop_everything(herma, configure, workspace):
    configure("approvals:\n  mode: no\n")
    for verb in ("check", "run"):
        done = herma(verb, "touch canary")
        assert (done.returncode, "config.yaml, line 2" in done.stderr) == (3, True)
    assert not (workspace / "canary").exists()


def test_batch_answers_stay_in_step_with_the_lines(herma):
    done = herma("check", "--batch", stdin='\ufeff{"command": "ls", "id": 1}\r\n\nnope\n{"command": "git push -f"}')
    assert [json.loads(line)["verdict"] for line in done.stdout.splitlines()] == ["allow", "deny", "ask"]
    assert (done.returncode, "line 3" in done.stderr) == (3, True)


def test_check_imports_nothing_it_does_not_use(workspace):
    program = (
        "import sys; from herma.cli import main; sys.argv = ['herma', 'check', 'ls -l | wc -l']\n"
        "try: main()\nexcept SystemExit: print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=workspace, capture_output=True, text=True)
    heavy = {"sqlite3", "subprocess", "asyncio", "ssl", "re2", "sqlglot", "ruamel.yaml", "rich", "openai", "herma.net"}
    assert done.stdout.startswith("allow")
    assert heavy & set(done.stdout.split()) == set()


def test_run_gives_the_commands_own_streams_and_code(herma):
    done = herma("run", "cat; echo err >&2; exit 7", stdin="piped\n")
    assert (done.returncode, done.stdout, done.stderr) == (7, "piped\n", "err\n")
    assert herma("run", "echo", "a  b", "$HOME").stdout == "a  b $HOME\n"


def test_a_shell_that_reads_piped_input_is_not_waved_through(herma, configure, workspace):
    configure("terminal: {backend: local}")
    assert herma("run", "sh", stdin="touch canary").returncode == 126
    assert not (workspace / "canary").exists()


@pytest.mark.parametrize("yolo", [[], ["--yolo"]])
def test_run_refuses_with_126_and_yolo_warns(herma, configure, workspace, yolo):
    configure("approvals: {ask: ['touch asked'], deny: ['touch denied']}")
    assert herma("run", *yolo, "touch denied").returncode == 126
    done = herma("run", *yolo, "touch asked")
    assert (done.returncode, "YOLO" in done.stderr) == ((0, True) if yolo else (126, False))
    assert [path.name for path in workspace.iterdir()] == ["asked"] * len(yolo)


def test_an_option_after_the_shell_text_is_pointed_out(herma):
    done = herma("run", "echo hi", "--yolo")
    assert (done.returncode, "Put --yolo before the command" in done.stderr) == (3, True)
    assert herma("run", "echo", "--yolo").stdout == "--yolo\n"
