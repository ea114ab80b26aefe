"""What the top of a SKILL.md says."""

import re
from contextlib import suppress

from msgspec import Struct

from herma.model import HermaError

MANIFEST = "SKILL.md"
_LONGEST_NAME = 64
_LONGEST_DESCRIPTION = 1024
_LONGEST_HEADER = 64_000
_OPENING = r"(?s)\s*(?:<!--.*?-->\s*)?---[ \t]*\n"
_CLOSING = r"(?m)^[ \t]*(?:---|\.\.\.)[ \t]*$"


class Header(Struct, frozen=True):
    name: str
    description: str
    variables: tuple[str, ...] = ()


def read_header(text: str, default_name: str) -> Header:
    """With no name or description in it, the folder's name and the first line stand in."""
    if "\0" in text or not text.strip():
        raise HermaError(f"{MANIFEST} is empty, or is not UTF-8 text.")
    header, body = "", text[:_LONGEST_HEADER]
    if opening := re.match(_OPENING, body):
        header, *rest = re.split(_CLOSING, body[opening.end() :], maxsplit=1)
        if not rest:
            raise HermaError(f"The header of {MANIFEST} must end with a line of ---.")
        body = rest[0]
    description = _text(_field(header, "description")) or body.strip().partition("\n")[0].lstrip("# ")
    return Header(
        _name(_text(_field(header, "name")), default_name),
        " ".join(description.split())[:_LONGEST_DESCRIPTION],
        _variables(_field(header, "required_environment_variables")),
    )


def plain_name(text: str) -> str:
    name = "-".join(text.lower().split())
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]*", name) or len(name) > _LONGEST_NAME:
        raise HermaError(
            f"{text[:80]!a} is not a skill's name: use up to {_LONGEST_NAME} letters, digits, dots and hyphens."
        )
    return name


def _name(title: str, default: str) -> str:
    """A title such as `PDF & Word` is made into a name. A path or a list is not."""
    if title.startswith((".", "/", "[", "{")):
        return plain_name(title)
    slugs = ("-".join(re.findall(r"[a-z0-9][a-z0-9._-]*", each.lower()))[:_LONGEST_NAME] for each in (title, default))
    return plain_name(next(filter(None, slugs), title or default))


def _field(header: str, key: str) -> str:
    """All that follows the key, up to the next one.

    Other agents read `argument-hint: [file] [line]` and the like, so many headers are not YAML as a whole.
    """
    indent = re.match(r"(?:[ \t]*\n)*([ \t]*)", header)
    margin = indent[1] if indent else ""
    values = re.findall(rf"""(?im)^{margin}["']?{key}["']?[ \t]*:(.*(?:\n(?!{margin}["']?\w).*)*)""", header)
    return values[-1].replace("\t", "  ") if values else ""


def _text(value: str) -> str:
    from herma.config.syntax import parse

    with suppress(HermaError):
        node = parse(MANIFEST, f"text: {value}\n", aliases=False).pairs[0][1]
        if node.kind not in ("list", "mapping"):
            return "" if node.is_null else node.text
    return value.strip()


def _variables(value: str) -> tuple[str, ...]:
    from herma.config.syntax import parse

    problem = f"{MANIFEST}: required_environment_variables must list names"
    try:
        listed = parse(MANIFEST, f"names: {value}\n", aliases=False).pairs[0][1]
    except HermaError:
        raise HermaError(f"{problem}, as in [ONE_KEY, OTHER_KEY].") from None
    names: list[str] = []
    for item in listed.children if listed.kind == "list" else () if listed.is_null else (listed,):
        named = [value for key, value in item.pairs if key.text == "name"] if item.kind == "mapping" else [item]
        names += (named[0].text if named else "").replace(",", " ").split() or [""]
    if bad := [name for name in names if not (name.isascii() and name.isidentifier())]:
        raise HermaError(f"{problem}, not {bad[0][:40]!a}.")
    return tuple(dict.fromkeys(names))
