import os
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from herma.config import cache
from herma.config.loading import load_config
from herma.config.reading import read_settings
from herma.config.schema import Settings
from herma.config.schema.approvals import Approvals
from herma.model import HermaError

CLEAN = "approvals:\n  mode: off\n  timeout: 5\n  deny:\n    - git push*\nprivacy:\n  redact_pii: true\n"


@pytest.fixture
def folder(home):
    (home / ".herma").mkdir()
    return home / ".herma"


def test_nothing_to_read_gives_defaults_and_creates_nothing(home, workspace):
    assert load_config(workspace).settings == Settings()
    assert not (home / ".herma").exists()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace(" ", "\xa0"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "  \n\n").rstrip(),
        CLEAN.replace("mode: off", "Mode : OFF").replace("redact_pii: true", "redact-pii: Yes"),
        CLEAN.replace("5", '"5"').replace("true", "'true'").replace("git push*", '" git push* "'),
        CLEAN.replace("\n    - git", " git"),
        f"---\n{CLEAN}terminal:\n---\n",
        '{"approvals": {"mode": "off", "timeout": 5, "deny": ["git push*"]}, "privacy": {"redact_pii": true}}',
    ],
)
def test_files_as_people_save_them(folder, workspace, text):
    (folder / "config.yaml").write_bytes(text.encode())
    for settings in (load_config(workspace).settings, load_config(workspace).settings):
        approvals = settings.approvals
        assert (approvals.mode, approvals.timeout, approvals.deny) == ("off", 5, ("git push*",))
        assert settings.privacy.redact_pii is True


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ("approvals:\n  mode: no", 2, "off, not 'no'"),
        ("approvals:\n  mode: false", 2, "not 'false'"),
        ("approvals:\n  mode:\n\n  timeout: 3", 2, "has no value"),
        ("approvals:\n  mdoe: off", 2, "Did you mean approvals.mode"),
        ("redact_pii: true", 1, "Did you mean privacy.redact_pii"),
        ("approvals.mode: off", 1, "line of its own"),
        ("approvals:\n  mode: off\n  MODE: manual", 3, "twice"),
        ("approvals:\n  timeout: 60s", 2, "a number"),
        ("approvals:\n  timeout: inf", 2, "a number"),
        ("approvals:\n  timeout: 0", 2, "> 0"),
        ("approvals:\n\tmode: off", 2, "tabs"),
        ("```yaml\napprovals:\n```", 1, "``` lines"),
        ("approvals:\n  mode:off", 2, "space after"),
        ("approvals:\n  deny:\n    - *rm*", 3, "quotes"),
        ("approvals:\n  deny:\n    - !rm x", 3, "quotes"),
        ("approvals:\n  deny:\n    - echo a: b", 3, "quotes"),
        ("approvals:\n  deny:\n    - “rm *”", 3, "curly"),
        ("approvals:\n  deny: rm *, git push*", 2, "must be a list"),
        ('approvals:\n  deny: ["a\n\n', 2, "missing quote"),
        ("network:\n  allowed_hosts:", 2, "has no value"),
        ("command_allowlist:\n  - rule: a", 2, "target"),
        ("approvals: {}\n---\napprovals: {}", 3, "second document"),
        ("\n\0", 2, "control character"),
    ],
)
def test_a_fault_names_file_line_and_fix(configure, workspace, text, line, says):
    configure(text)
    with pytest.raises(HermaError, match=f"config.yaml, line {line}: ") as error:
        load_config(workspace)
    assert says in str(error.value)


@given(st.lists(st.sampled_from([*"\n\t :-[]{},\"'&*!|>#?%\\aU1", "approvals", "deny", "mode", "---", "\n  "])))
def test_any_text_is_read_or_explained(pieces):
    with suppress(HermaError):
        assert isinstance(read_settings("f", "".join(pieces).encode())[0], dict)


@pytest.mark.parametrize("name", ["config.yaml", ".env"])
@pytest.mark.parametrize(
    ("make", "says"),
    [
        (lambda path: path.symlink_to("gone"), "link to nothing"),
        (lambda path: path.mkdir(), "directory"),
        (os.mkfifo, "not a regular file"),
        (lambda path: path.write_text("a: b", encoding="utf-16"), "UTF-8"),
    ],
)
def test_an_unreadable_file_is_never_the_defaults(folder, workspace, name, make, says):
    make(folder / name)
    with pytest.raises(HermaError, match=says):
        load_config(workspace)


def test_a_dangling_home_or_misnamed_file_is_never_the_defaults(home, folder, workspace):
    (home / "link").symlink_to("gone")
    with pytest.raises(HermaError, match="link to nothing"):
        load_config(workspace, environ={"HOME": str(home), "HERMA_HOME": "~/link"})
    (folder / "config.yml").write_text(CLEAN)
    with pytest.raises(HermaError, match="Rename"):
        load_config(workspace)


def test_dotenv_wins_is_literal_and_stays_out_of_the_environment(folder, workspace, monkeypatch):
    monkeypatch.setenv("SHARED", "outer")
    monkeypatch.setenv("OUTER", "only")
    (folder / ".env").write_bytes(b'\xef\xbb\xbfSHARED = inner \r\nexport raw_value="${HOME}"\r\n')
    config = load_config(workspace)
    assert [config.variable(n) for n in ("SHARED", "OUTER", "RAW_VALUE", "NONE")] == ["inner", "only", "${HOME}", None]
    assert os.environ["SHARED"] == "outer"
    assert "inner" not in repr(config)


@pytest.mark.parametrize("line", ["hunter2", "KEY: hunter2", 'KEY="hunter2', "A=hunter2", "HERMA_HOME=hunter2"])
def test_a_bad_dotenv_line_is_named_but_not_quoted(folder, workspace, line):
    (folder / ".env").write_text(f"A=1\n\n{line}\n")
    with pytest.raises(HermaError, match=r"\.env, line 3") as error:
        load_config(workspace)
    assert "hunter2" not in str(error.value)


def test_hermas_own_variables(home, workspace):
    def load(**more):
        return load_config(workspace, environ={"HOME": str(home), **more})

    assert [load(HERMA_YOLO_MODE=word).yolo for word in ("1", " True", "0", "false", "")] == [1, 1, 0, 0, 0]
    assert load(HERMA_REDACT_SECRETS="off").settings.security.redact_secrets is False
    assert load(HERMA_WRITE_SAFE_ROOT="~/a: out").write_safe_roots == (f"{home}/a", f"{workspace}/out")
    for name, value in (("HERMA_REDACT_SECRETS", "flase"), ("HERMA_WRITE_SAFE_ROOT", ":")):
        with pytest.raises(HermaError, match=name):
            load(**{name: value})


def test_a_repeat_load_imports_no_parser(folder, workspace):
    (folder / "config.yaml").write_text(CLEAN)
    (folder / ".env").write_text("A=1")
    (workspace / ".herma.yaml").write_text("approvals: {ask: [make]}")
    script = (
        "import sys; from herma.config.loading import load_config; load_config()\n"
        "print('ruamel.yaml' in sys.modules, 'dotenv' in sys.modules)"
    )
    runs = [subprocess.check_output([sys.executable, "-c", script], cwd=workspace, text=True) for _ in range(2)]
    assert runs == ["True True\n", "False False\n"]
    assert {path.stat().st_mode & 0o777 for path in (folder / "cache").iterdir()} == {0o600}


def test_the_cache_is_never_stale(folder, monkeypatch):
    def load(data, result):
        return cache.cached(str(folder), "entry", data, lambda: result)

    assert [load(b"a", "first"), load(b"a", "unused"), load(b"b", "edited")] == ["first", "first", "edited"]
    entry = folder / "cache" / "entry"
    entry.write_bytes(entry.read_bytes().replace(b"edited", b"broken"))
    assert load(b"b", "reparsed") == "reparsed"
    monkeypatch.setattr(cache, "_code_stamp", lambda: b"next release")
    assert load(b"b", "upgraded") == "upgraded"


def test_a_cache_that_cannot_be_written_is_no_error(folder, workspace):
    (folder / "config.yaml").write_text(CLEAN)
    (folder / "cache").write_text("in the way")
    assert load_config(workspace).settings.approvals.mode == "off"


def test_deleted_secrets_leave_the_cache(folder, workspace):
    (folder / ".env").write_text("A=hunter2")
    load_config(workspace)
    (folder / ".env").unlink()
    assert load_config(workspace).dotenv == {}
    assert not list((folder / "cache").iterdir())


@pytest.mark.parametrize("name", ["HERMA_WRITE_SAFEROOT", "HERMES_WRITE_SAFE_ROOT", "herma_write_safe_roots"])
def test_a_misspelt_variable_is_not_dropped(herma, name):
    assert herma("config", "set", "HERMA_DASHBOARD_PUBLIC_URL", "https://example.com").returncode == 0
    with open(os.path.expanduser("~/.herma/.env"), "a") as file:
        file.write(f"{name}=/srv\n")
    with pytest.raises(HermaError, match=f"line 2: {name} would be ignored. Did you mean HERMA_WRITE_SAFE_ROOT"):
        load_config(".")
    assert herma("config", "unset", name.upper()).returncode == 0
    assert list(load_config(".").dotenv) == ["HERMA_DASHBOARD_PUBLIC_URL"]


def test_hermes_settings_that_change_nothing_are_accepted(folder, workspace):
    (folder / "config.yaml").write_text(
        "_config_version: 33\nhooks_auto_accept: false\napprovals:\n  timeout: 5\n  mcp_reload_confirm: True\n"
        "security: {acked_advisories: [], allow_lazy_installs: true}\nmodel: {api_key: ''}\n"
        "terminal:\n  docker_network: yes\n  docker_env: {}\n  docker_extra_args:\n"
    )
    assert load_config(workspace).settings == Settings(approvals=Approvals(timeout=5))


@pytest.mark.parametrize(
    ("text", "instead"),
    [
        ("terminal: {docker_network: false}", "network.allowed_hosts"),
        ("terminal: {docker_network: [true]}", "network.allowed_hosts"),
        ("terminal: {docker_extra_args: [--net=none]}", "terminal.docker_volumes"),
        ("hooks_auto_accept: true", "agreed"),
        ("model: {api_key: abc}", "herma auth add"),
    ],
)
def test_hermes_settings_that_would_be_dropped_say_what_to_use(folder, workspace, text, instead):
    (folder / "config.yaml").write_text(text)
    with pytest.raises(HermaError, match=f"line 1: .*{instead}"):
        load_config(workspace)
