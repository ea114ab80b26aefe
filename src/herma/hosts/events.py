"""Reads a host's JSON."""

import os
from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from herma.guard.hosted import json_text
from herma.guard.hosted.calls import Call, Step
from herma.hosts.tools import steps_of, text_in
from herma.model import HermaError

Moment = Literal["start", "before", "shell failed", "after", "end", "other"]
MAX_INPUT_BYTES = 64 << 20
SHELL_FAILED = "herma_shell_failed"
"""The event that `claude_shell`'s trap sends."""

_MOMENTS: dict[Moment, str] = {
    "start": "sessionstart",
    "shell failed": SHELL_FAILED,
    "after": """posttooluse posttoolusefailure aftertool post_tool_call transform_tool_result aftershellexecution
        afterfileedit aftermcpexecution""",
    "end": "stop afteragent sessionend on_session_end",
    "other": """userpromptsubmit notification subagentstart subagentstop precompact postcompact
        permissionrequest beforeagent beforemodel aftermodel beforetoolselection precompress beforesubmitprompt
        afteragentresponse afteragentthought on_session_start pre_llm_call post_llm_call""",
}
# Cursor has an event for each kind of call, with the arguments at the top.
_CURSOR_TOOLS = {
    "beforeshellexecution": "Shell",
    "aftershellexecution": "Shell",
    "beforereadfile": "Read",
    "afterfileedit": "Write",
}
_ROOT_VARIABLES = {"claude": "CLAUDE_PROJECT_DIR", "gemini": "GEMINI_PROJECT_DIR"}
_BACKGROUND_FLAGS = ("run_in_background", "is_background", "background")
_TRANSCRIPT_TAIL = 4 << 20


class Event(Struct, frozen=True):
    name: str
    moment: Moment
    call: Call
    arguments: dict[str, Any]
    result: Any = None
    outcome: str = "finished"
    by_plugin: bool = False
    """It comes from Herma's own plugin, which can do more than a shell hook of Hermes."""


def read_event(host: str, data: bytes, environ: Mapping[str, str]) -> Event:
    if len(data) > MAX_INPUT_BYTES:
        raise HermaError(f"The input is larger than the limit of {MAX_INPUT_BYTES >> 20} MB.")
    try:
        payload = json_text.loads(data)
    except (ValueError, RecursionError):
        raise HermaError("The hook's input is not JSON in UTF-8.") from None
    if not isinstance(payload, dict):
        raise HermaError("The hook's input is not a JSON object.")
    name = text_in(payload, "hook_event_name", default="")
    moment: Moment = next((each for each, names in _MOMENTS.items() if name.lower() in names.split()), "before")
    extra, plugin = _object_in(payload, "extra"), _object_in(payload, "herma") if host == "hermes" else {}
    tool, arguments = _tool(host, name.lower(), payload) if moment in ("before", "after") else ("", {})
    cwd, root = _folders(host, payload, plugin, environ)
    call_id = text_in(payload, "tool_use_id", default="") or text_in(extra, "tool_call_id", default="")
    steps: tuple[Step, ...] = ()
    is_guessed = False
    try:
        steps, is_guessed = steps_of(tool, arguments) if tool else ((), False)
    except HermaError:
        if moment == "before":
            raise
    workdir = text_in(arguments, "workdir", "dir_path", "directory", "working_directory", "cwd", default="")
    if not (steps and steps[0].kind == "command"):
        workdir = ""
    elif host == "codex" and moment == "before" and not workdir:
        workdir = _codex_workdir(text_in(payload, "transcript_path", default=""), call_id)
    call = Call(
        host,
        text_in(payload, "session_id", "conversation_id", default=""),
        tool,
        steps,
        cwd,
        _folder(cwd, workdir) if workdir else cwd,
        root,
        # Cursor gives one call an id in some events and none in others.
        "" if host == "cursor" else call_id,
        can_ask=host == "claude" or plugin.get("can_ask") is True,
        can_rewrite=host == "claude" or bool(plugin),
        is_guessed=is_guessed,
        in_background=tool == "Monitor" or any(arguments.get(flag) is True for flag in _BACKGROUND_FLAGS),
        subagent=text_in(payload, "agent_id", default=""),
    )
    outcome = "failed" if name.lower().endswith("failure") else "finished"
    result = payload.get("error" if outcome == "failed" else "tool_response", extra.get("result"))
    return Event(name, moment, call, arguments, result, outcome, bool(plugin))


def _object_in(holder: dict[str, Any], name: str) -> dict[str, Any]:
    value = holder.get(name)
    return value if isinstance(value, dict) else {}


def _tool(host: str, event: str, payload: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    if host == "cursor" and (event in _CURSOR_TOOLS or ("tool_name" not in payload and "command" in payload)):
        return _CURSOR_TOOLS.get(event, "Shell"), payload
    tool, arguments = text_in(payload, "tool_name"), payload.get("tool_input")
    if not tool:
        raise HermaError("The hook's input names no tool.")
    if isinstance(arguments, str) and host == "cursor":
        try:
            arguments = json_text.loads(arguments)
        except ValueError:
            raise HermaError("The tool's input is not JSON.") from None
    if isinstance(arguments, str) and tool == "apply_patch":
        arguments = {"command": arguments}
    # A tool that needs arguments then says which one it lacks.
    return tool, arguments if isinstance(arguments, dict) else {}


def _folders(host: str, payload: dict[str, Any], plugin: dict[str, Any], environ: Mapping[str, str]) -> tuple[str, str]:
    """Where the session stands, and the project that the host says it is in."""
    stated = payload.get("workspace_roots") or [plugin.get("root") or environ.get(_ROOT_VARIABLES.get(host, ""))]
    if not isinstance(stated, list):
        raise HermaError("The hook's workspace_roots is not a list.")
    roots = [_folder("/", root) for root in stated if isinstance(root, str) and root.startswith("/")]
    roots = list(filter(os.path.isdir, roots))
    cwd = _folder(roots[0] if roots else ".", text_in(payload, "cwd", default=""))
    return cwd, next((root for root in roots if f"{cwd}/".startswith(f"{root}/")), roots[0] if roots else "")


def _folder(base: str, path: str) -> str:
    try:
        return os.path.realpath(os.path.join(base, os.path.expanduser(path)))
    except ValueError:  # a NUL, or half of a surrogate pair
        raise HermaError("The working directory is not a path.") from None


def _codex_workdir(transcript: str, call_id: str) -> str:
    """Codex does not tell a hook which folder the model chose for a command, but its transcript has the call."""
    if not (call_id and os.path.isfile(transcript)):
        return ""
    with open(transcript, "rb") as file:
        file.seek(max(os.fstat(file.fileno()).st_size - _TRANSCRIPT_TAIL, 0))
        lines = [line for line in file.read().split(b"\n") if call_id.encode(errors="replace") in line]
    for line in reversed(lines):
        try:
            item = json_text.loads(line)["payload"]
            if item["call_id"] == call_id:
                return text_in(json_text.loads(item["arguments"]), "workdir", default="")
        except (ValueError, KeyError, TypeError, AttributeError):
            continue
    return ""
