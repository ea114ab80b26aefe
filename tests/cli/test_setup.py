from herma.config.loading import load_config
from herma.models.endpoints import main_url
from tests.scripted_model import ScriptedModel


def test_setup_leads_to_a_working_chat(herma, workspace, home):
    with ScriptedModel("Hello.") as server:
        answers = ["nonsense", "Custom", "not a url", server.url, "small", "two words", "the-stored-key", "team"]
        done = herma("setup", stdin="\n".join(answers) + "\n")
        assert done.returncode == 0
        assert herma("chat", "-q", "hi").stdout == "Hello.\n"
    assert (server.requests[0].key, server.requests[0].body["model"]) == ("the-stored-key", "small")
    assert load_config(workspace).settings.privacy.redact_pii
    assert "the-stored-key" not in done.stdout + (home / ".herma" / "config.yaml").read_text()


def test_running_it_again_keeps_what_was_chosen(herma, configure, workspace):
    configure("model:\n  base_url: http://127.0.0.1:9/v1\n  default: m\nprivacy:\n  redact_pii: true\n")
    before = load_config(workspace).settings
    assert herma("setup", stdin="\n\n\n\n\n").returncode == 0
    assert load_config(workspace).settings == before
    herma("setup", stdin="ollama\nllama\n\nsolo\n")
    config = load_config(workspace)
    assert (main_url(config), config.settings.privacy.redact_pii) == ("http://localhost:11434/v1", False)
    assert not config.settings.model.base_url  # so that another provider's key does not follow it there


def test_an_unfinished_setup_writes_nothing(herma, home):
    assert herma("setup", stdin="openai\nsome-model\na-key\n").returncode != 0
    assert not (home / ".herma" / "auth.json").exists()
    assert not (home / ".herma" / "config.yaml").exists()


def test_a_question_with_no_input_says_so(herma):
    done = herma("setup")
    assert done.returncode == 3 and "No answer came" in done.stderr
