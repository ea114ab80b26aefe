"""What each tool of the hosts does. Their names do not clash, so one table serves them all."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from herma.guard.hosted.calls import Step, command_line
from herma.model import HermaError

Arguments = dict[str, Any]

_PATHS = ("file_path", "path", "notebook_path", "absolute_path", "target_file", "filePath")
_CONTENTS = ("content", "contents", "new_source", "old_string", "new_string", "oldText", "newText")
_PATCH_HEADING = r"\s*\*\*\*\s*(?:(Add|Update|Delete|Move)\s+File|(Move)\s+to):\s*(.+?)\s*"
_WITHOUT_EFFECTS = frozenset(("slashcommand", "skill", "task", "agent", "todowrite", "exitplanmode", "skill_view"))


def text_in(holder: Arguments, *names: str, default: str | None = None) -> str:
    """The first of these fields that is set. Without a default, one must be."""
    for name in names:
        if isinstance(value := holder.get(name), str):
            if value or len(names) == 1 or default is None:
                return value
        elif value is not None:
            raise HermaError(f"The field {name} is not text.")
    if default is None:
        raise HermaError(f"The field {names[0]} is missing.")
    return default


def steps_of(tool: str, arguments: Arguments) -> tuple[tuple[Step, ...], bool]:
    """Also returns whether they were guessed, for a tool that is not known."""
    name = tool.lower()
    for names, reader in _READERS:
        if name in names.split():
            return tuple(reader(arguments)), False
    return () if name in _WITHOUT_EFFECTS else tuple(_guessed(name, arguments)), True


def _texts_in(arguments: Arguments, *names: str) -> list[str]:
    values = [arguments.get(name) for name in names]
    flat = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return [item for item in flat if isinstance(item, str)]


def _shell(arguments: Arguments) -> Iterator[Step]:
    words = arguments.get("command")
    is_list = isinstance(words, list) and words and all(isinstance(word, str) for word in words)
    command = command_line(*arguments["command"]) if is_list else text_in(arguments, "command", "cmd")
    yield Step("command", command)
    # Codex applies a patch that it finds in a shell command.
    if "*** Begin Patch" in command and re.search(r"(?m)(?:^|[;&|'])\s*apply_?patch\b", command):
        yield from _patch_steps(command)


def _monitor(arguments: Arguments) -> Iterator[Step]:
    """It may watch a socket instead."""
    if "command" in arguments:
        yield from _shell(arguments)


def _powershell(arguments: Arguments) -> Iterator[Step]:
    yield Step("command", command_line("pwsh", "-Command", text_in(arguments, "command")))


def _exit_worktree(arguments: Arguments) -> Iterator[Step]:
    if arguments.get("action") == "remove" and arguments.get("discard_changes"):
        yield Step("command", "git worktree remove --force .")


def _python(arguments: Arguments) -> Iterator[Step]:
    yield Step("command", command_line("python3", "-c", text_in(arguments, "code")))


def _process(arguments: Arguments) -> Iterator[Step]:
    action = text_in(arguments, "action", default="write" if "chars" in arguments else "")
    if action in ("write", "submit"):
        data = str(arguments.get("data", arguments.get("chars", "")))
        yield Step("typed", data + "\n" * (action == "submit"), (str(arguments.get("session_id")),))


def _read(arguments: Arguments) -> Iterator[Step]:
    yield Step("read", text_in(arguments, *_PATHS))


def _read_many(arguments: Arguments) -> Iterator[Step]:
    for pattern in _texts_in(arguments, "include", "paths"):
        yield Step("search", _fixed_part(pattern) or ".")


def _fixed_part(pattern: str) -> str:
    wildcard = re.search(r"[*?\[{]", pattern)
    return pattern[: pattern.rfind("/", 0, wildcard.start()) + 1] if wildcard else pattern


def _folder(arguments: Arguments) -> str:
    return text_in(arguments, "path", "dir_path", "target_directory", default=".")


def _list(arguments: Arguments) -> Iterator[Step]:
    fixed = _fixed_part(text_in(arguments, "pattern", "glob_pattern", default="")).rpartition("/")[0]
    yield Step("read", fixed if fixed.startswith(("/", "~")) else f"{_folder(arguments)}/{fixed}".rstrip("/") or "/")


def _search(arguments: Arguments) -> Iterator[Step]:
    only_names = arguments.get("target") in ("files", "find")
    yield Step("read" if only_names else "search", _folder(arguments))


def _write(arguments: Arguments) -> Iterator[Step]:
    yield Step("write", text_in(arguments, *_PATHS), (text_in(arguments, "content", "contents", default=""),))


def _edit(arguments: Arguments) -> Iterator[Step]:
    if arguments.get("mode") == "patch":
        yield from _patch(arguments)
        return
    edits = arguments.get("edits")
    parts = [arguments, *(each for each in edits if isinstance(each, dict))] if isinstance(edits, list) else [arguments]
    texts = tuple(text for part in parts for text in _texts_in(part, *_CONTENTS))
    yield Step("edit", text_in(arguments, *_PATHS), texts)


def _delete(arguments: Arguments) -> Iterator[Step]:
    yield Step("delete", text_in(arguments, *_PATHS))


def _patch(arguments: Arguments) -> Iterator[Step]:
    if not (steps := list(_patch_steps(text_in(arguments, "patch", "command", "input")))):
        raise HermaError("The patch names no file.")
    yield from steps


def _patch_steps(patch: str) -> Iterator[Step]:
    """A step's text is its part of the patch, whole, so that placeholders can be put back into it."""
    headings = list(re.finditer(r"(?m)^[^\S\n]*\*\*\*.*$", patch))
    found = [(line, parts) for line in headings if (parts := re.fullmatch(_PATCH_HEADING, line[0]))]
    path = ""
    for at, (line, parts) in enumerate(found):
        body = patch[line.end() : found[at + 1][0].start() if at + 1 < len(found) else len(patch)]
        previous, path = path, parts[3]
        if parts[1] == "Delete":
            yield Step("delete", path)
        elif parts[1] == "Move":
            origin, _, target = path.partition("->")
            yield Step("move", origin.strip(), (target.strip(),))
        elif parts[2]:
            yield Step("move", previous, (path,))
            yield Step("edit", previous, (body,))
        else:
            yield Step("write" if parts[1] == "Add" else "edit", path, (body,))


def _fetch(arguments: Arguments) -> Iterator[Step]:
    urls = _texts_in(arguments, "url", "urls")
    # Gemini CLI finds the addresses in a prompt.
    for prompt in [] if urls else _texts_in(arguments, "prompt"):
        urls += re.findall(r"(?i)[a-z][a-z0-9+.-]{0,20}://\S+", prompt)
    if not urls and "prompt" not in arguments:
        raise HermaError("The field url is missing.")
    return (Step("fetch", url) for url in dict.fromkeys(urls))


def _image(arguments: Arguments) -> Iterator[Step]:
    source = text_in(arguments, "image_url", "path")
    if not source.startswith("data:"):
        yield Step("fetch" if re.match("(?i)https?:", source) else "read", source.removeprefix("file://"))


def _guessed(name: str, arguments: Arguments) -> Iterator[Step]:
    """A new tool or an MCP server's, by its last name and by the names of its arguments."""
    verb = name.rpartition("__")[2]
    yield from (Step("command", text) for text in map(arguments.get, ("command", "cmd")) if isinstance(text, str))
    if "fetch" in verb:
        yield from (Step("fetch", url) for url in _texts_in(arguments, "url", "urls") if "://" in url)
    # A relative path may mean something in a remote repository.
    for path in _texts_in(arguments, *_PATHS, "paths", "source", "destination"):
        if not path.startswith(("/", "~/")):
            continue
        if "delete" in verb or "remove" in verb:
            yield Step("delete", path)
        elif any(word in verb for word in ("write", "edit", "replace", "create", "move", "append", "patch")):
            yield Step("edit", path, tuple(_texts_in(arguments, *_CONTENTS)))
        elif "read" in verb:
            yield Step("read", path)


_READERS: tuple[tuple[str, Callable[[Arguments], Iterator[Step]]], ...] = (
    ("bash shell terminal run_shell_command exec_command shell_command local_shell", _shell),
    ("read read_file notebookread", _read),
    ("write write_file", _write),
    ("edit multiedit notebookedit replace strreplace patch", _edit),
    ("grep grep_search search_file_content search_files", _search),
    ("glob ls list_directory list_dir", _list),
    ("read_many_files", _read_many),
    ("apply_patch applypatch", _patch),
    ("delete", _delete),
    ("webfetch web_fetch web_extract browser_navigate", _fetch),
    ("vision_analyze view_image", _image),
    ("execute_code", _python),
    ("monitor", _monitor),
    ("powershell", _powershell),
    ("exitworktree", _exit_worktree),
    ("process write_stdin", _process),
)
