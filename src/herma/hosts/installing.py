"""Works out the changes that put the hook into a host's settings, or take it out."""

import compileall
import json
import os
import re
import shlex
import shutil
import site
import stat
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

import msgspec
from msgspec import Struct

import herma
from herma.config.files import decode_text, ensure_private_dir, read_bytes, write_atomically
from herma.config.loading import Config
from herma.guard.hosted.agents import AGENTS
from herma.hosts.jsonc import Document
from herma.model import HermaError
from herma.store.database import Database
from herma.store.hosted import HostedSessions

HOST_SECONDS = 60
"""Well past the hook's own deadline, since a host that gives up first runs the call."""
# For each event, whether a failure of the hook must block.
EVENTS = {
    "claude": {
        "PreToolUse": True,
        **dict.fromkeys(("PostToolUse", "PostToolUseFailure", "SessionStart", "Stop"), False),
    },
    "codex": {"PreToolUse": True, "PostToolUse": True, "Stop": False},
    "gemini": {"BeforeTool": True, "AfterTool": True, "AfterAgent": False},
    "cursor": {
        **dict.fromkeys(("beforeShellExecution", "beforeReadFile", "beforeMCPExecution", "preToolUse"), True),
        **dict.fromkeys(("afterShellExecution", "afterMCPExecution", "postToolUse", "stop"), False),
    },
}
# For a caller that refuses when the hook dies. It saves a process.
_MAY_DIE = ("--on-failure", "die")
_FAILED = "Herma could not start or ran out of time. If it happens again, ask the user to run: herma protect --verify"
_OR_REFUSE = f"{shlex.join(_MAY_DIE)} || {{ echo '{_FAILED}' >&2; exit 2; }}"
# The rest have events of their own, and a call that was judged twice would need two approvals.
_CURSOR_FILE_TOOLS = "^(Write|Edit|MultiEdit|StrReplace|NotebookEdit|Delete|Grep|WebFetch)$"
_MANIFEST = 'name: herma\nversion: "1"\ndescription: Has Herma judge, checkpoint and record each tool call.\n'


class Change(Struct, frozen=True):
    """None stands for no file."""

    path: str
    before: bytes | None
    after: bytes | None
    is_own: bool = False
    """The whole file is Herma's."""


def hook_command(host: str, config: Config, profile: str | None) -> list[str]:
    """It looks nothing up in PATH, and Python takes no module from the working directory or from PYTHONPATH."""
    # Isolated mode would also drop the user's own site-packages, where `pip install --user` puts the libraries.
    flags = "-EPS" if msgspec.__file__.startswith(f"{site.getusersitepackages()}/") else "-IS"
    chosen = ["--profile", config.profile] if profile or config.environ.get("HERMA_PROFILE") else []
    return [sys.executable, flags, os.path.dirname(herma.__file__), "hook", host, "--home", config.home, *chosen]


def prepare_first_call(config: Config) -> None:
    # Some installers leave compiling to the first use, and a hook in a sandbox could never keep the result.
    compileall.compile_dir(os.path.dirname(herma.__file__), quiet=2)
    # Besides, the hook takes an empty home for one that `herma wrap` has hidden.
    with suppress(HermaError), closing(Database(config.profile_dir)) as database:
        HostedSessions(database)


def host_folder(host: str, config: Config) -> str:
    return AGENTS[host].folder(config.user_home, config.environ)


def host_program(host: str, config: Config) -> str | None:
    folders = [folder for folder in config.environ.get("PATH", "").split(":") if folder.startswith("/")]
    return shutil.which(AGENTS[host].programs.split()[0], path=":".join(folders))


def settings_path(host: str, config: Config) -> str:
    return os.path.join(host_folder(host, config), AGENTS[host].user_files.split()[0])


def hermes_folders(config: Config) -> list[str]:
    """Each profile of Hermes has plugins of its own."""
    profiles = os.path.join(root := host_folder("hermes", config), "profiles")
    names = sorted(os.listdir(profiles)) if os.path.isdir(profiles) else []
    return [root, *filter(os.path.isdir, (os.path.join(profiles, name) for name in names))]


def changes(host: str, config: Config, command: list[str] | None) -> list[Change]:
    """With no command, those that remove the hook."""
    if host == "hermes":
        found = [change for folder in hermes_folders(config) for change in _hermes_changes(folder, command)]
    else:
        found = [_json_change(host, settings_path(host, config), command)]
    return [change for change in found if change.before != change.after]


def apply(change: Change) -> None:
    if read_bytes(change.path) != change.before:
        raise HermaError(f"{change.path} has just been changed by something else. Try again.")
    folder = os.path.dirname(change.path)
    if change.after is not None:
        ensure_private_dir(folder)
        mode = 0o600 if change.before is None else stat.S_IMODE(os.stat(change.path).st_mode)
        write_atomically(change.path, change.after, mode)
        return
    os.unlink(change.path)
    with suppress(OSError):
        for name in os.listdir(cache := f"{folder}/__pycache__"):
            os.unlink(f"{cache}/{name}")
        os.rmdir(cache)
    with suppress(OSError):
        os.rmdir(folder)


def read_settings(host: str, path: str) -> Document:
    return _document(host, path, read_bytes(path))


def is_ours(host: str, handler: Any) -> bool:
    command = handler.get("command") if isinstance(handler, dict) else None
    return isinstance(command, str) and bool(re.search(rf"(?:^|[\s/])herma'? hook {host}\b", command))


def entry_for(host: str, event: str, command: list[str]) -> dict[str, Any]:
    must_block, line = EVENTS[host][event], shlex.join(command)
    is_for_tools = "tool" in event.lower()
    if host == "cursor":
        matcher = {"matcher": _CURSOR_FILE_TOOLS} if is_for_tools else {}
        return {"command": line, **matcher, "timeout": HOST_SECONDS, "failClosed": must_block}
    handler = {
        "type": "command",
        # At the end of a turn, a block would make the agent go on for ever.
        "command": f"{line} {_OR_REFUSE}" if must_block else f"{line} || true",
        "timeout": HOST_SECONDS * (1000 if host == "gemini" else 1),
    }
    return {"matcher": ".*", "hooks": [handler]} if is_for_tools else {"hooks": [handler]}


def _document(host: str, path: str, data: bytes | None) -> Document:
    document = Document(path, decode_text(path, data or b""), has_comments=host in ("gemini", "cursor"))
    hooks = document.value.get("hooks", {})
    if not isinstance(hooks, dict) or not all(isinstance(hooks.get(event, []), list) for event in EVENTS[host]):
        raise HermaError(f'{path}: "hooks" must be an object that has a list for each event.')
    return document


def _encoded(text: str, like: bytes | None) -> bytes:
    """Line ends are kept. A byte-order mark is not, since some hosts then ignore the whole file."""
    return (text.replace("\n", "\r\n") if b"\r\n" in (like or b"") else text).encode()


def _json_change(host: str, path: str, command: list[str] | None) -> Change:
    before = read_bytes(path)
    document = _document(host, path, before)
    original = document.text
    wanted = {event: entry_for(host, event, command) for event in EVENTS[host]} if command else {}
    while stale := next(_stale(host, document.value.get("hooks", {}), wanted), None):
        document.remove(stale)
        for depth in (2, 1):
            holder = document.value["hooks"] if depth == 1 else document.value["hooks"][stale[1]]
            if not holder and not document.holds_comment(stale[:depth]):
                document.remove(stale[:depth])
    if wanted and host == "cursor" and "version" not in document.value:
        document.add([], 1, "version")
    for event, entry in wanted.items():
        if "hooks" not in document.value:
            document.add([], {event: [entry]}, "hooks")
        elif event not in document.value["hooks"]:
            document.add(["hooks"], [entry], event)
        elif entry not in document.value["hooks"][event]:
            document.add(["hooks", event], entry)
    is_same = document.text == original and not (wanted and (before or b"").startswith(b"\xef\xbb\xbf"))
    return Change(path, before, before if is_same else _encoded(document.text, before))


def _stale(host: str, hooks: dict[str, Any], wanted: dict[str, Any]) -> Iterator[list[str | int]]:
    """Where there is a hook of Herma's other than the wanted ones."""
    for event, entries in hooks.items():
        for at, entry in enumerate(entries if isinstance(entries, list) else []):
            if not isinstance(entry, dict) or (entry == wanted.get(event) and entries.index(entry) == at):
                continue
            handlers = entry["hooks"] if isinstance(entry.get("hooks"), list) else [entry]
            for inner, handler in enumerate(handlers):
                if is_ours(host, handler):
                    yield ["hooks", event, at] if len(handlers) == 1 else ["hooks", event, at, "hooks", inner]


def _hermes_changes(folder: str, command: list[str] | None) -> Iterator[Change]:
    from herma.hosts.hermes_settings import with_plugin

    path = os.path.join(folder, "config.yaml")
    before = read_bytes(path)
    text = decode_text(path, before or b"")
    edited = with_plugin(path, text, enabled=bool(command))
    files = {
        "__init__.py": read_bytes(os.path.join(os.path.dirname(__file__), "hermes_plugin.py")),
        "plugin.yaml": _MANIFEST.encode(),
        "command.json": json.dumps([*(command or ()), *_MAY_DIE]).encode() + b"\n",
    }
    for name, data in files.items():
        own = os.path.join(folder, "plugins", "herma", name)
        yield Change(own, read_bytes(own), data if command else None, is_own=True)
    yield Change(path, before, before if edited == text else _encoded(edited, before))
