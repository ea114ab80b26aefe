"""The manual names only what exists. Its examples are parsed here, and none is run."""

import ast
import importlib
import re
import shlex
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import get_origin

import click
import pytest

from herma.cli.app import app
from herma.cli.common import _ListingGroup
from herma.config.keys import all_fields, alternatives
from herma.config.reading import read_settings
from herma.model import HermaError
from scripts import generate_rules_page

ROOT = Path(__file__).parent.parent
PAGES = [page for page in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")] if page != generate_rules_page.PAGE]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
SETTINGS = {key for key, _ in all_fields()}
# Under these, the names are the user's own.
MAPPINGS = tuple(f"{key}." for key, field in all_fields() if get_origin(alternatives(field.type)[0]) is dict)
FILE_NAME = re.compile(r".*\.(db|json|log|md|py|yaml|yml)")


def blocks(text, language):
    return [body for name, body in BLOCK.findall(text) if name == language]


def spans(text):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", BLOCK.sub("", text))]


def calls(text):
    """The words after each `herma`, without a synopsis' brackets and the description that follows it."""
    lines = [line for _, body in BLOCK.findall(text) for line in re.sub(r"\s*\\\n\s*", " ", body).splitlines()]
    for line in lines + spans(text):
        if found := re.search(r"(?:^|[$|] |bin/|\./dev )herma (.*?)(?:  |$)", line):
            words = takewhile(lambda word: word not in ("|", "<", ">", "&&"), shlex.split(found[1], comments=True))
            yield [word.strip("[]") for word in words]


def parse(command, words):
    """Uses click's parser alone, so that no callback runs and no file is looked for."""
    context = click.Context(command, **command.context_settings)
    if isinstance(command, _ListingGroup) and words and words[0].startswith("-"):
        words = ["list", *words]
    values, rest, _ = command.make_parser(context).parse_args(list(words))
    key = values.get("key")
    if isinstance(key, str) and key.islower() and key not in SETTINGS:
        context.fail(f"no setting {key}")
    if rest:
        subcommand = isinstance(command, click.Group) and command.get_command(context, rest[0])
        parse(subcommand or context.fail(f"no command or argument {rest[0]}"), rest[1:])


def options(command):
    yield from (name for parameter in command.params for name in parameter.opts)
    for name in getattr(command, "commands", ()):
        yield from options(command.get_command(None, name))


@cache
def rule_ids():
    """Some rules belong to the guard and are not on the rules page, so they are looked for in the source."""
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    return set(re.findall(r'Rule\(\s*"([\w.-]+)"', source))


def faults(text):
    for words in calls(text):
        try:
            parse(app, words)
        except click.UsageError as error:
            yield f"herma {shlex.join(words)}: {error}"
    for cell in re.findall(r"^\| (`-.*?) \|", text, re.MULTILINE):
        yield from set(re.findall(r"`(-[\w-]+)", cell)) - set(options(app))
    for name in re.findall(r"^([a-z_]+(?:\.[a-z_-]+)+)(?:$|: )", "\n".join(spans(text)), re.MULTILINE):
        if name.partition(".")[0] in SETTINGS and not name.startswith(MAPPINGS) and not FILE_NAME.fullmatch(name):
            yield from {name} - SETTINGS - rule_ids()
    for block in blocks(text, "yaml"):
        try:
            if not block.startswith("---"):  # a skill's header
                read_settings("config.yaml", block.encode())
        except HermaError as error:
            yield str(error)
    for block in blocks(text, "python"):
        for node in ast.walk(ast.parse(block)):
            if isinstance(node, ast.ImportFrom):
                module = importlib.import_module(node.module)
                yield from (alias.name for alias in node.names if not hasattr(module, alias.name))


def test_commands_options_settings_and_examples_are_real():
    assert [(page.name, fault) for page in PAGES for fault in faults(page.read_text())] == []


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("Run `herma {}`.", "undo", "redo"),
        ("Run `herma\naudit {} 7d`.", "--since", "--after"),
        ("```sh\nls | herma -p work cron add a b \\\n    {} x  # why\n```", "--name", "--title"),
        ("```\nherma skills scan SOURCE [{}]   a description\n```", "--json", "--yaml"),
        ("`herma config set {} 1`", "approvals.timeout", "approvals.time"),
        ("| `{}` | Repairs |", "--fix", "--mend"),
        ("Set `{}: smart`.", "approvals.mode", "approvals.style"),
        ("```yaml\napprovals:\n  mode: {}\n```", "smart", "clever"),
        ("```python\nfrom herma import {}\n```", "Guard", "Warden"),
    ],
)
def test_a_mistake_in_a_page_is_noticed(text, right, wrong):
    assert not list(faults(text.format(right)))
    assert list(faults(text.format(wrong)))


def test_the_rules_page_is_current():
    assert generate_rules_page.PAGE.read_text() == generate_rules_page.render(), "run scripts/generate_rules_page.py"


def test_every_test_that_a_page_names_exists():
    files = list((ROOT / "tests").rglob("test_*.py"))
    tests = {name for path in files for name in (path.stem, *re.findall(r"def (test_\w+)", path.read_text()))}
    named = {name for page in PAGES for name in re.findall(r"`(test_\w+)`", page.read_text())}
    assert named
    assert named - tests == set()


def test_every_claim_of_the_threat_model_names_a_test():
    table = (ROOT / "docs" / "threat-model.md").read_text().partition("## Claims")[2]
    _, *claims = re.findall(r"^\| .*", table, re.MULTILINE)
    assert claims
    assert [claim for claim in claims if "`test_" not in claim] == []


def headings(page):
    titles = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_links_lead_to_a_page_and_a_heading():
    for page in PAGES:
        for path, heading in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not heading or heading in headings(target), (page.name, path, heading)


def test_the_readme_links_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"(docs/{page.name})" not in readme] == []
