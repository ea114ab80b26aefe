import ast
import re
from pathlib import Path

from herma.guard.catalogue import all_rules

SOURCE = Path(__file__).parent.parent / "src" / "herma"
EFFECTS = {"subprocess", "socket", "sqlite3", "shutil", "httpx2", "urllib.request", "http.client"}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


def called_by(path):
    return {ast.unparse(node.func) for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Call)}


def test_only_the_lower_layers_have_effects():
    """The agent has no way to start a process, open a file or connect, but through the guard."""
    files = sorted((SOURCE / "agent").rglob("*.py"))
    effects = {path.name: found for path in files if (found := EFFECTS & set(imported_by(path)))}
    # That one converts HTML in a child of its own, to bound the memory that a page can take.
    assert effects == {"markup.py": {"subprocess"}}
    assert {path.name for path in files if called_by(path) & {"open", "os.open", "os.system", "os.remove"}} == set()


def test_deciding_opens_no_file():
    files = [path for package in ("shell", "filters", "policy") for path in (SOURCE / package).rglob("*.py")]
    assert {
        path.name for path in files if any(name == "open" or name[:3] == "os." for name in called_by(path))
    } == set()


def test_a_possessive_group_ends_in_a_branch_that_fails():
    """Before Python 3.11.5, as on Debian 12, `(?:ab)*+` keeps the `a` of a try that failed. `(?:ab|(?!))*+` is safe."""
    unsafe = re.compile(r"(?<!\\)(?<!\[\()(?<!\|\(\?!\))\)(?:[*+?]|\{+[0-9,]+\}+)\+")
    assert unsafe.search("(?:ab)*+") and not unsafe.search("(?:ab|(?!))*+")
    assert [path.name for path in SOURCE.rglob("*.py") if unsafe.search(path.read_text())] == []


def test_every_rule_can_be_explained():
    source = "".join(path.read_text() for path in SOURCE.rglob("*.py"))
    declared = set(re.findall(r'\bRule\(\s*"([a-z]+\.[a-z-]+)",\s*Verdict', source))
    assert len(declared) > 50
    assert declared - all_rules().keys() == set()
