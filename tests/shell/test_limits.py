"""Any text gets an answer, and a limit costs no more than it must. Nothing here is run."""

import random
import re

import pytest

from herma.shell.limits import FOLLOWED_SCRIPT_STEPS, MAX_SCRIPT_STEPS, MAX_STEPS, MAX_TEXT
from tests.shell import scripts
from tests.shell.hostile import HOSTILE
from tests.shell.recording import Recording

TOO_DEEP = "$(" * 100 + ")" * 100


def test_costly_texts_get_an_answer():
    for name, write in HOSTILE.items():
        assert Recording(write(2000)).shell.budget.steps < 2 * MAX_STEPS, name


def test_any_text_gets_an_answer():
    rng = random.Random(0)
    pieces = [piece for seed in range(300) for piece in re.findall(r"\w+|\W", scripts.generated(seed))]
    for seed in range(1500):
        words = re.findall(r"\w+|\W", scripts.generated(seed))
        for _ in range(3):
            words[rng.randrange(len(words))] = rng.choice([*rng.sample(pieces, 9), "²", "9" * 5000, "$u", ""])
        seen = Recording("".join(words))
        assert seen.commands or seen.doubts


@pytest.mark.parametrize("joint", ["; ", "\n", " && "])
@pytest.mark.parametrize("rest", [TOO_DEEP, "{a,b}" * 30, "'"])
def test_commands_before_a_limit_are_judged(joint, rest):
    seen = Recording(f"a first{joint}b {rest}")
    assert seen.calls("a") == {"first"}
    assert seen.asks


def test_text_past_the_limit_asks():
    assert not Recording("a " + "b" * (MAX_TEXT - 2)).asks
    assert Recording("a " + "b" * MAX_TEXT).asks


@pytest.mark.parametrize("start", ["bash big.sh", "./big.sh", ". big.sh", "bash outer.sh"])
@pytest.mark.parametrize("rest", [TOO_DEEP, "x=a;" + "x=$x$x;" * 60], ids=["deep", "doubling"])
def test_a_script_on_disk_that_is_past_a_limit_asks(start, rest):
    files = {"/project/big.sh": f"a inside\n{rest}", "/project/outer.sh": ". big.sh; a outer"}
    seen = Recording(f"{start}; a after", files=files)
    assert seen.calls("a") == {"inside", "after"} | ({"outer"} if "outer" in start else set())
    assert seen.asks


NESTED_LOOPS = "for i in {1..30}; do for j in {1..30}; do for k in {1..30}; do b $i $j $k; done; done; done"
CALL_TREE = "f0() { b; }\n" + "".join(f"f{n + 1}() {{ f{n}; f{n}; f{n}; }}\n" for n in range(12)) + "f12"


@pytest.mark.parametrize(
    "hard", ["b\n" * FOLLOWED_SCRIPT_STEPS, NESTED_LOOPS, CALL_TREE], ids=["long", "loops", "calls"]
)
def test_a_script_that_is_hard_to_follow_is_still_read_to_its_end(hard):
    seen = Recording("sh big.sh", files={"/project/big.sh": f"main() {{\n{hard}\nx=end; a $x\n}}\nmain; a after"})
    assert seen.calls("a") == {"end", "after"}
    assert not seen.asks


def test_a_script_that_is_too_long_to_skim_asks():
    seen = Recording(
        "sh big.sh; a after", files={"/project/big.sh": (": " + "$x" * 200 + "\n") * (MAX_SCRIPT_STEPS // 20)}
    )
    assert seen.calls("a") == {"after"}
    assert seen.asks


def test_a_long_script_that_starts_itself_is_read_again_only_for_other_arguments():
    text = "#" * 30_000 + '\na "$@"; [ "$1" = again ] || exec sh "$0" again; sh "$0" "$@"'
    seen = Recording("sh big.sh first", files={"/project/big.sh": text})
    assert [command.args for command in seen.commands if command.name == "a"] == [["first"], ["again"]]


def test_a_script_that_the_command_writes_gets_no_leniency():
    assert Recording(f"echo '{TOO_DEEP}' > new.sh; bash new.sh").asks


def test_a_function_is_as_lenient_as_the_text_that_defines_it():
    files = {"/project/lib.sh": "theirs() { $unknown; }; ours"}
    assert not Recording(". lib.sh; theirs", files=files).asks
    assert Recording("ours() { $unknown; }; . lib.sh", files=files).asks


def test_syntax_for_another_shell_does_not_stop_the_reading():
    files = {"/project/env.sh": 'if [ -n "$ZSH_VERSION" ]; then x=${(%):-%x}; fi\na after'}
    assert Recording(". env.sh", files=files).calls("a") == {"after"}
    assert Recording("a ${(%):-%x}").asks


def test_a_loop_that_only_forks_is_a_fork_bomb():
    assert Recording("while true; do a & done").bombs
    assert not Recording("while true; do a & wait; done").bombs
    assert not Recording("while read x; do a & done").bombs


@pytest.mark.parametrize("text", ["for x in p; do done", "{ }", "( )", "if a; then fi"])
def test_an_empty_body_is_a_syntax_error(text):
    assert Recording(text).asks
    assert not Recording("a $( ) ``; case p in p) ;; esac").asks


@pytest.mark.parametrize(
    "text",
    [
        *("a k=v 'p q' \"r\" '' é", "time a", "export k=v", "a 'p'q", "k=v a", "done", 'a "p\\|q" "\\\\r"', "a '|' b"),
        *("echo p | xargs a && b|c", "a || b", "a |", "a && time b", "a | k=v b", "a |& b", "a &&& b", "'' | a"),
    ],
)
def test_the_shortcut_for_plain_commands_changes_nothing(text):
    short, full = Recording(text), Recording(f" {text}")
    assert ([each.argv for each in short.commands], short.asks) == ([each.argv for each in full.commands], full.asks)


@pytest.mark.parametrize("name", ["y!", "\\x"])
def test_a_loop_variable_must_be_a_name(name):
    assert Recording(f"for {name} in p; do a; done").asks
    assert not Recording("for y in p; do a; done").asks
