import json

import click

from herma.cli.app import app


def test_every_command_in_the_help_loads(herma):
    shown = herma("--help").stdout
    with click.Context(app) as ctx:
        for name in app.commands:
            assert f"\n  {name} " in shown
            assert app.get_command(ctx, name).name == name


def test_a_mistyped_command_gets_a_suggestion(herma):
    result = herma("chek", "ls")
    assert result.returncode == 3 and "'check'" in result.stderr


def test_the_profile_may_be_named_at_any_level(herma):
    herma("profile", "create", "work")
    assert herma("config", "add", "-p", "work", "approvals.deny", "ls*").returncode == 0
    assert herma("check", "ls").returncode == 0
    assert herma("check", "ls", "--profile", "work").returncode == 1
    assert herma("run", "-p", "work", "ls").returncode == 126
    for words in (["-p", "work", "audit"], ["audit", "-p", "work"], ["audit", "-p", "work", "list"]):
        assert json.loads(herma(*words, "--json").stdout)["outcome"] == "refused"
    assert herma("audit", "--json").stdout == ""
