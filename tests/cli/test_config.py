import json
import secrets
import sys


def editor(tmp_path, text):
    script = tmp_path / "editor.py"
    script.write_text(f"import sys; open(sys.argv[1], 'w').write({text!r})")
    return {"VISUAL": f"{sys.executable} {script}"}


def test_set_get_and_show_with_sources(herma, home, workspace):
    assert herma("config", "set", "approvals.mode", "off").returncode == 0
    assert herma("config", "get", "approvals.mode").stdout == "off\n"
    (workspace / ".herma.yaml").write_text("privacy:\n  redact_pii: true\n")
    assert ".herma.yaml:2 sets it to true" in herma("config", "set", "privacy.redact_pii", "false").stderr
    shown = json.loads(herma("config", "show", "--json").stdout)
    assert shown["approvals.mode"] == {"value": "off", "source": f"{home}/.herma/config.yaml:2"}
    assert shown["privacy.redact_pii"] == {"value": True, "source": f"{workspace}/.herma.yaml:2"}
    assert shown["approvals.cron_mode"] == {"value": "deny", "source": "default"}


def test_a_variable_goes_to_dotenv_and_is_never_printed(herma, home):
    runs = [
        herma("config", "set", "OPENAI_API_KEY", "-hunter2"),
        herma("config", "set", "OTHER_KEY", stdin="hunter2\n"),
        herma("config", "get", "OPENAI_API_KEY"),
        herma("config", "show"),
        herma("config", "show", "--json"),
    ]
    assert [run.returncode for run in runs] == [0] * 5
    assert not any("hunter2" in run.stdout + run.stderr for run in runs)
    assert (home / ".herma/.env").read_text() == "OPENAI_API_KEY='-hunter2'\nOTHER_KEY='hunter2'\n"


def test_secrets_in_the_settings_are_hidden_however_they_are_read(herma, configure, home):
    values = [secrets.token_hex(9) for _ in range(10)]
    text = """terminal: {{backend: local}}
model: {{base_url: "http://me:{}@127.0.0.1:1/v1"}}
dashboard:
  basic_auth: {{username: ann, password: {}, password_hash: scrypt$1$8$3${}, secret: 'it''s {}'}}
  oidc: {{client_secret: {}}}
mcp_servers:
  notes:
    args:
      - --api-key
      - {}
    env: {{NODE_ENV: production, ODD: {}, OWN: "${{MINE}}"}}
    url: https://notes.example/mcp?key={}&x=1
    headers: {{Authorization: Bearer {}, X-Team: {}}}
""".format(*values)
    configure(text)
    keys = ("dashboard", "dashboard.basic_auth.password", "mcp_servers", "mcp_servers.notes.env.ODD", "model")
    runs = [herma("config", "show"), herma("config", "show", "--json"), *(herma("config", "get", key) for key in keys)]
    runs.append(herma("run", "cat ~/.herma/config.yaml"))
    (other := home / ".herma/profiles/other").mkdir(parents=True)
    (other / "config.yaml").write_text("terminal: {backend: local}")
    runs.append(herma("-p", "other", "run", "cat ~/.herma/config.yaml"))
    assert [run.returncode for run in runs] == [0] * len(runs)
    assert [value for value in values for run in runs if value in run.stdout + run.stderr] == []
    assert all(word in runs[0].stdout for word in ("ann", "${MINE}", "notes.example"))
    assert "NODE_ENV: production" in runs[-1].stdout


def test_a_secret_setting_is_asked_for_and_a_field_of_an_entry_can_be_set(herma, configure, home):
    configure("mcp_servers:\n  my.notes:\n    command: notes\n")
    assert herma("config", "set", "dashboard.oidc.client_secret", stdin="hunter2\n").returncode == 0
    assert herma("config", "set", "approvals.mode", stdin="off\n").returncode != 0
    assert herma("config", "set", "mcp_servers.my.notes.sandbox", "true").returncode == 0
    assert herma("config", "set", "mcp_servers.my.notes.env.Mode", "quiet").returncode == 0
    assert herma("config", "add", "mcp_servers.my.notes.allow", "read_*").returncode == 0
    server = json.loads(herma("config", "get", "mcp_servers.my.notes").stdout)
    assert (server["sandbox"], server["allow"], server["env"]) == (True, ["read_*"], {"Mode": "(hidden)"})
    assert "client_secret: hunter2" in (home / ".herma/config.yaml").read_text()


def test_set_mends_a_bad_value(herma, configure):
    configure("approvals:\n  mode: no\n")
    broken = herma("config", "get", "approvals.mode")
    assert broken.returncode == 3
    assert "line 2" in broken.stderr
    herma("config", "set", "approvals.mode", "manual")
    assert herma("config", "get", "approvals.mode").stdout == "manual\n"


def test_edit_mends_broken_yaml_and_saves_only_what_is_valid(herma, configure, home, tmp_path):
    configure("approvals: [")
    refused = herma("config", "edit", env=editor(tmp_path, "approvals: {mode: no}"))
    assert refused.returncode == 3
    assert (home / ".herma/config.yaml").read_text() == "approvals: ["
    (draft,) = (home / ".herma").glob("draft-*")
    assert draft.read_text() == "approvals: {mode: no}"
    assert str(draft) in refused.stderr
    assert herma("config", "edit", env=editor(tmp_path, "approvals: {mode: off}")).returncode == 0
    assert herma("config", "get", "approvals.mode").stdout == "off\n"


def test_a_pattern_that_cannot_be_used_is_reported_at_once(herma):
    assert herma("config", "add", "security.guardrails.input", "fine.*").stderr == ""
    assert "entry 2" in herma("config", "add", "security.guardrails.input", "(open").stderr
