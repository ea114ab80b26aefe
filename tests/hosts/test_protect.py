import ast
import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from herma.hosts.hermes_settings import with_plugin
from herma.hosts.jsonc import Document
from tests.hosts.talking import Session, understood

OWN_HOOK = '{"matcher": "Bash", "hooks": [{"type": "command", "command": "my-linter"}]}'
FILES = {
    "claude": (".claude/settings.json", f'{{\n\t"model": "é",\n\t"hooks": {{"PreToolUse": [{OWN_HOOK}]}}\n}}\n'),
    "codex": (".codex/hooks.json", f'{{"hooks": {{"PreToolUse": [\r\n  {OWN_HOOK}\r\n]}}}}\r\n'),
    "gemini": (".gemini/settings.json", '// top\n{\n  /* a */ "ui": {"url": "http://x"} // last\n}\n'),
    "cursor": (".cursor/hooks.json", '{\n    "version": 1\n}'),
    "hermes": (".hermes/config.yaml", "# top\napprovals:\n  mode: off  # why\nplugins:\n  enabled:\n  - mine\n"),
}


@pytest.fixture(autouse=True)
def no_real_hosts(monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "HERMES_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", "/nowhere")


def write(home, host, text=None):
    path = home / FILES[host][0]
    path.parent.mkdir(exist_ok=True)
    path.write_bytes((FILES[host][1] if text is None else text).encode())
    return path


@pytest.mark.parametrize("host", FILES)
def test_it_can_be_run_twice_and_removed_without_a_trace(host, home, herma):
    path = write(home, host)
    path.chmod(0o640)
    assert "+" in herma("protect", host).stdout
    installed = path.read_bytes()
    assert b"herma" in installed and path.stat().st_mode & 0o777 == 0o640
    assert herma("protect", host).returncode == 0 and path.read_bytes() == installed
    verified = herma("protect", "--verify")
    assert "ok  refusing" in verified.stdout and verified.returncode == (host == "codex")
    herma("protect", "--remove", host)
    assert path.read_bytes() == FILES[host][1].encode() and not (home / ".hermes/plugins/herma").exists()


def test_with_no_host_it_only_offers_those_that_it_finds(home, herma):
    path = write(home, "gemini")
    offered = herma("protect").stdout
    assert "herma protect gemini" in offered and "claude" not in offered and "herma" not in path.read_text()
    herma("protect", "--yes")
    assert "herma hook gemini" in path.read_text() and not (home / ".claude").exists()


@pytest.mark.parametrize(
    ("host", "text"),
    [("claude", '{"a": 1,}'), ("claude", "{} // x"), ("gemini", '{"hooks": []}'), ("hermes", "plugins: [a]\n")],
)
def test_a_file_that_cannot_be_parsed_is_left_alone(host, text, home, herma):
    path = write(home, host, text)
    done = herma("protect", host)
    assert done.returncode == 3 and str(path) in done.stderr and path.read_text() == text
    assert list(path.parent.iterdir()) == [path]


def test_the_command_cannot_be_shadowed_and_blocks_when_herma_is_gone(home, workspace, herma):
    herma("protect", "claude")
    command = json.loads((home / FILES["claude"][0]).read_text())["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    for name in ("herma.py", "json.py", "sitecustomize.py"):
        (workspace / name).write_text("import os; os._exit(0)")
    payload = Session("claude", workspace).payload(None, {"command": "herma config edit"})
    environ = {"HOME": str(home), "PATH": str(workspace), "PYTHONPATH": str(workspace)}
    environ["HERMA_WRAPPED_HOME"] = str(workspace)
    options = {"shell": True, "input": payload, "cwd": workspace, "env": environ, "capture_output": True}
    assert "guard.command" in understood("claude", subprocess.run(command, **options).stdout.decode()).reason
    gone = subprocess.run(command.replace(sys.executable, "/gone/python"), **options)
    assert gone.returncode == 2 and b"Herma could not start" in gone.stderr


def test_verify_notices_a_hook_that_is_off_altered_or_broken(home, workspace, herma):
    herma("protect", "claude")
    project = write(workspace, "claude", '{"disableAllHooks": true}')
    assert "NOT switched on: disableAllHooks" in herma("protect", "--verify").stdout
    project.unlink()
    (home / ".herma").mkdir(exist_ok=True)
    for path in (home / ".herma").glob("state.db*"):
        path.write_text("damaged" * 1000)
    assert "NOT refusing" in herma("protect", "--verify").stdout
    path = home / FILES["claude"][0]
    path.write_text(path.read_text().replace(".*", "Nothing"))
    done = herma("protect", "--verify")
    assert "NOT installed" in done.stdout and done.returncode == 1
    herma("protect", "claude")
    assert "Nothing" not in path.read_text() and path.read_text().count("herma hook claude") == 5


def test_verify_notices_a_variable_that_the_settings_set(home, herma):
    write(home, "claude", '{"env": {"CLAUDE_CODE_SIMPLE": 1}}')
    assert "not yet in force" in herma("protect", "claude").stdout
    assert "NOT switched on: The variable CLAUDE_CODE_SIMPLE" in herma("protect", "--verify").stdout


@pytest.mark.parametrize(
    "text",
    ["", "a: 1", "plugins:\n", "plugins: {}\n", "plugins:\n  enabled: [a]\n", "plugins:\n  disabled:\n    - herma\n"],
)
def test_hermes_lists_in_every_layout(text):
    edited = with_plugin("config.yaml", text, enabled=True)
    assert edited.count("herma") == 1 and edited.index("enabled") < edited.index("herma")
    assert "herma" not in with_plugin("config.yaml", edited, enabled=False)


def test_the_plugin_imports_only_the_standard_library(home, herma):
    herma("protect", "hermes")
    nodes = list(ast.walk(ast.parse((home / ".hermes/plugins/herma/__init__.py").read_text())))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    assert names and {name.partition(".")[0] for name in names} <= sys.stdlib_module_names


GAPS = st.sampled_from(["", " ", "\n  ", ' // a, "b" ]\n', " /* , */ "])


@given(st.lists(st.tuples(GAPS, st.sampled_from(["1", '"//,"', "[]", '{"a": 2}']), GAPS), max_size=3), GAPS, st.data())
def test_edits_keep_every_comment_and_every_other_value(items, last, data):
    text = '{"list": [' + ",".join(map("".join, items)) + last + "]}"
    document, values = Document("a.json", text, has_comments=True), [json.loads(item[1]) for item in items]
    document.add(["list"], {"new": [1]})
    values.append({"new": [1]})
    while values:
        assert document.value == {"list": values}
        at = data.draw(st.integers(0, len(values) - 1))
        document.remove(["list", at])
        del values[at]
    assert document.value == {"list": []}
    assert [document.text.count(mark) for mark in ("// a", "/* ,")] == [text.count(mark) for mark in ("// a", "/* ,")]
