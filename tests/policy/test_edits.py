"""What an edit is thought to make of a file is what sed and Perl really make of it."""

import random
import shutil
import subprocess

import pytest

from herma.policy.rules.edits.expressions import Dialect
from herma.policy.rules.edits.lines import edited

TEXT = "#!/bin/sh\r\necho one two\n\n  a+b (x|y) a.b ^c$ {2}\nPATH=/usr/bin:/bin # é\nend aa\\t\n"
ADDRESSES = ["", "", "", "2", "$", "/a/", "2,4", "4,2", "/echo/,/PATH/", "/^$/,$", "3,/e/", "2!", "/o/!", "1,/sh/"]
ADDRESSES += ["0,/e/", "2,+1", "/one/,+2"]
PIECES = [
    *["a", "e", "o", " ", ".", ".*", "a*", "^", "$", "\\$", "\\.", "+", "\\+", "?", "|", "\\|", "[a-e]", "[^ ]*"],
    *["(o.)", "\\(o.\\)", "a{2}", "a\\{2\\}", "\\/", "\\r", "\\s", "\\w", "\\b", "[[:alpha:]]", "[\\]", "\\\\", "é"],
]
REPLACEMENTS = ["", "X", "<&>", "\\&", "\\1", "a\\nb", "\\/", "$x", "$1", "\\U&"]
OTHERS = ["d", "a new", "i\\  new", "c\\\nfirst\\\nsecond", "a\\\ttab\\tx", "p", "y/a/b/"]
OTHERS += ["s//X/", "s/\\<one\\>/1/", "{s/e/X/;/X/d}", "{/a/{s/a/b/g};2,4d;}"]


def script(rng, is_perl):
    def substitution():
        old = "".join(rng.choices(PIECES, k=rng.randint(1, 2)))
        return f"s/{old}/{rng.choice(REPLACEMENTS)}/{rng.choice(['', '', 'g', 'i'])}"

    if is_perl:
        return substitution()
    return "\n".join(
        rng.choice(ADDRESSES) + (substitution() if rng.random() < 0.7 else rng.choice(OTHERS))
        for _ in range(rng.randint(1, 2))
    )


def compare(argv, dialect, seeds):
    """How many scripts were followed, and those that were followed wrongly."""
    followed, wrong = 0, []
    for seed in seeds:
        text = script(random.Random(seed), dialect.is_perl)
        if (expected := edited(text, dialect, lambda _: None, TEXT)) is not None:
            real = subprocess.run([*argv, text], input=TEXT.encode(), capture_output=True, env={"LC_ALL": "C.UTF-8"})
            followed += not real.returncode
            wrong += [text] * (not real.returncode and real.stdout.decode(errors="replace") != expected)
    return followed, wrong


@pytest.mark.parametrize(
    ("program", "options", "dialect"),
    [("sed", "-e", Dialect()), ("sed", "-Ee", Dialect(is_extended=True)), ("perl", "-pe", Dialect(is_perl=True))],
)
def test_edits_agree_with_the_real_program(program, options, dialect):
    path = shutil.which(program)
    if not path or subprocess.run([path, "--version"], capture_output=True).returncode:
        pytest.skip("needs GNU sed and Perl")
    followed, wrong = compare([path, options], dialect, range(150))
    assert wrong == []
    assert followed > 40


def test_an_expression_that_would_backtrack_is_followed_at_once():
    assert edited("s/(a*)*b/x/", Dialect(is_extended=True), lambda _: None, "a" * 5000 + "\n") == "a" * 5000 + "\n"
