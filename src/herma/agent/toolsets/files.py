"""The `read_file`, `write_file`, `patch` and `search_files` tools."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from herma.agent.tool import Toolset, typed_tool
from herma.filters.visible import strip_controls
from herma.guard.api import Guard
from herma.model import HermaError

_PAGE_CHARACTERS = 50_000


class _Read(Struct):
    path: str
    offset: Annotated[int, Meta(ge=0, description="The first line, counting from 1.")] = 1
    limit: Annotated[int, Meta(ge=1, description="How many lines.")] = 2000


class _Write(Struct):
    path: str
    content: str


class _Patch(Struct):
    path: str
    old_string: str
    new_string: str
    replace_all: bool = False


class _Search(Struct):
    pattern: Annotated[str, Meta(min_length=1, description="An RE2 regular expression; for file names, a glob.")]
    path: str = "."
    target: Literal["content", "files"] = "content"
    file_glob: Annotated[str, Meta(description="Search only such files, as in *.py.")] = ""
    limit: Annotated[int, Meta(ge=1)] = 100


def open_toolset(guard: Guard) -> Toolset:
    def write(given: _Write) -> str:
        guard.write_file(given.path, given.content)
        return f"Wrote {given.path}."

    def patch(given: _Patch) -> str:
        guard.patch_file(given.path, given.old_string, given.new_string, everywhere=given.replace_all)
        return f"Patched {given.path}."

    def search(given: _Search) -> str:
        return guard.search_files(
            given.pattern, given.path or ".", glob=given.file_glob, by_name=given.target == "files", limit=given.limit
        )

    return Toolset(
        typed_tool("read_file", "Read a text file.", _Read, lambda given: _page(guard.read_file(given.path), given)),
        typed_tool("write_file", "Create a file, or replace all of it.", _Write, write),
        typed_tool("patch", "Replace an exact piece of a file's text, which must occur once.", _Patch, patch),
        typed_tool("search_files", "Find lines in the files under a path, or files by name.", _Search, search),
    )


def _page(text: str, given: _Read) -> str:
    """Says whenever it is not the file as it is, so that the model does not write the page back in its place."""
    if not text:
        return "(the file is empty)"
    lines = text.removesuffix("\n").split("\n")
    first = max(given.offset, 1)
    if first > len(lines):
        raise HermaError(f"{given.path} has only {len(lines):,} lines.")
    page = "\n".join(lines[first - 1 : first - 1 + given.limit])
    notes = []
    if len(page) > _PAGE_CHARACTERS:
        whole_lines, newline, rest = page[:_PAGE_CHARACTERS].rpartition("\n")
        page = whole_lines if newline else rest
        if not newline:
            notes.append(f"Line {first:,} is cut at {_PAGE_CHARACTERS:,} characters.")
    last = first + page.count("\n")
    page += "\n" if last < len(lines) or text.endswith("\n") else ""
    if first > 1 or last < len(lines):
        notes.append(f"Lines {first:,} to {last:,} of {len(lines):,}.")
    if strip_controls(page, keep_colours=False) != page:
        notes.append("Control characters are not shown, so change this file with patch.")
    return f"{page}\n[{' '.join(notes)}]" if notes else page
