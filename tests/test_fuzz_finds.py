"""What `scripts/fuzz.py` has found."""

import json

import pytest

from herma.hosts.events import read_event
from herma.model import HermaError
from herma.policy import tree
from tests import sample_project
from tests.policy.conftest import judge_in


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"workspace_roots": 1.5}, "not a list"),
        ({"workspace_roots": ["/a\0b"]}, "not a path"),
        ({"tool_input": {"command": "ls", "workdir": "a\0b"}}, "not a path"),
        ({"cwd": "/a\ud800"}, "not a path"),
    ],
)
def test_a_hook_names_what_is_wrong_with_its_folders(workspace, changes, cause):
    payload = {"tool_name": "Bash", "tool_input": {"command": "ls"}, "cwd": str(workspace)}
    assert read_event("claude", json.dumps(payload).encode(), {}).call.cwd == str(workspace)
    with pytest.raises(HermaError, match=cause):
        read_event("claude", json.dumps(payload | changes).encode(), {})


def test_a_find_over_too_many_files_stops_looking_and_asks(home, monkeypatch):
    judge, command = judge_in(sample_project.make(home)), "find . -name '*.sh' -exec sh {} +"
    monkeypatch.setattr(tree, "MAX_ENTRIES", 5)
    assert any("more than 5 files" in finding.detail for finding in judge(command).findings)
    assert judge("ls").verdict == "allow"


@pytest.mark.parametrize("edit", ["echo \udcff > run.sh; sed -i s/R// run.sh", "sed -i 's/\udcff//' run.sh"])
def test_editing_bytes_that_are_not_text_asks_instead_of_crashing(home, edit):
    judge = judge_in(sample_project.make(home))
    command = f"echo ls > run.sh; {edit}; sh run.sh"
    assert judge(command).verdict == "ask"
    assert judge(command.replace("\udcff", "é")).verdict == "allow"
