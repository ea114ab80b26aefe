"""Whatever real bash does with a script was reported, unless the interpreter said that it could not tell."""

from collections import Counter

import pytest

from tests.shell import real, scripts

pytestmark = pytest.mark.skipif(not real.is_available(), reason="needs bash 5, dash and the GNU tools")

EXAMPLES = [
    # What editors' parsers misread.
    "cat <<E\n`a 1`\nE",
    "cat <<E\n  $(a 1)\nE",
    'b "${x#$(a 1)}"',
    "b 1\n\\a",
    "n\\\no hi",
    "a > o1 p q",
    "time { a; }",
    "coproc a; wait",
    "[ p > o1 ]; a",
    "a <<E <<F; b\n$(a 1)\nE\n$(a 2)\nF",
    # Words.
    "a${IFS}p${IFS}q",
    "x=k=~/p; v=(k=~/p); a $x $v k=~/p k=~/p{,q}",
    "x=\\\n~/p:~; a $x {c..a\\\n}",
    "declare z={,p}; a $z",
    'v=p; v[1]=q; a "${v[@]}"',
    "set -- *.t p; a $2",
    'b "$(echo; cat)"',
    "a $(printf 'p%s' d/*)",
    "printf -v y; a $y",
    "sh -c \"a {p,q} ~+ k=~/p \\$'r'\"",
    "sh -c 'echo -e | xargs a'",
    # State.
    "f() { set -e; cd none; a; }; f || b",
    "f() { no && local x; x=q; }; f; a $x",
    "f() { x=q; local x; }; f; a $x",
    "f() { export y=q; }; y=p f; a $y",
    'f() { a $1; shift; [ $# = 0 ] || f "$@"; }; f 1 2 3 4 5 6',
    "no && readonly x; x=q; a $x",
    "x=q eval :; a $x",
    "x=q; : $((1/0)); x=r\na $x",
    "e=x=5; : $((e)); a $x",
    "set -e; trap 'a $x' EXIT; x=q; no; x=r",
    "trap 'x=r' DEBUG; x=q; a $x",
    "cd d <none; a",
    "cd none/../d; a",
    "for i in *.t *.t; do a $x; x=$y; y=$z; z=r; done",
    "for i in 1; do (break; a); for j in 1; do break 5; done; done; b",
    'echo p | { read x; read y; a "$y"; }',
    "shopt -s lastpipe; echo q | read x; a $x",
    "a $( { echo p >&2; } 2>&1)",
    "f() { export y; }; y=p f; a $y",
    "trap 'a $x' ERR; trap 'x=q; no' EXIT",
    "sh -c 'y=p >o$y'; a",
    "a p$(echo g?.t)",
    "f() { local z=q -g; }; f; a $z",
    "read -# x <<<q; a $x",
    'a "${y:+$"p"}"',
    "shopt -s expand_aliases; alias c='b '\nc {c,p}",
    "[[ p ]]\\\n; a ~+p; [[ q ]]",
    "b <<E\n${z:=p}\nE\na $z",
    'f() { local y; a "$y"; }; y=p f',
    "x=q eval :; sh -c 'x=p; sh -c \"a \\$x\"'",
    "v[1]=q eval 'a \"${v[@]}\"'",
    "a ~p-k; eval a \\$! p",
    "a $(echo -n g?.t; echo 7)",
    "y=$(echo g?.t); a p$y",
    "printf -v y '%\\n' p; a \"$y\"",
    "y=<(b); a ${y: -1}",
    # Launchers.
    "echo p g?.t | xargs -n 2 a",
    "echo p $(say) | xargs -d: a",
    "echo p q\\'r | xargs a",
    "printf \\' | xargs -n2 a",
    "echo p q r | xargs -n2 a",
    "echo | xargs -0 a; echo p:q | xargs -d: a",
    "echo \"'p q' r\" | xargs a",
    "x=q env -u x sh -c 'a ${x-unset}'",
]


@pytest.fixture
def bench(tmp_path):
    return real.Bench(tmp_path.resolve())


@pytest.mark.parametrize("script", EXAMPLES)
def test_examples(bench, script):
    assert bench.run(scripts.START + script)[0]
    assert bench.compare(scripts.START + script) in ("exact", "covered")


@pytest.mark.parametrize(
    ("write", "least_exact", "most_opaque"),
    [(scripts.generated, 0.45, 0.04), (scripts.mutated, 0.35, 0.55), (scripts.continued, 0.55, 0.2)],
)
def test_generated_scripts(bench, write, least_exact, most_opaque):
    results = [bench.compare(write(seed)) for seed in range(250)]
    assert not [(write(seed), result) for seed, result in enumerate(results) if result.startswith("missed")]
    counts = Counter(results)
    assert counts["exact"] >= least_exact * len(results)
    assert counts["opaque"] + counts["slow"] <= most_opaque * len(results)


def test_the_comparison_notices_what_was_not_reported(bench, monkeypatch):
    assert bench.compare("a p >o1") == "exact"
    monkeypatch.setattr(real.Recording, "redirect", lambda *_: None)
    assert bench.compare("a p >o1").startswith("missed writing")
    monkeypatch.setattr(real.Recording, "run", lambda *_: "")
    assert bench.compare("a p").startswith("missed ['a', 'p']")
