import json
import os
import subprocess

import click
import pytest

from herma.cli.app import app
from tests.conftest import HERMA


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


@pytest.mark.parametrize("words", [["check", "ls"], ["check", "--batch"]])
def test_output_that_cannot_be_written_is_never_taken_for_a_verdict(words):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed, open("/dev/full", "wb") as full:
        for output, code in ((closed, 3), (full, 3), (subprocess.DEVNULL, 0)):
            done = subprocess.run([HERMA, *words], input=b'{"command": "ls"}', stdout=output, stderr=subprocess.PIPE)
            assert done.returncode == code and b"Exception" not in done.stderr
