"""Masks the output of a command that fails in Claude Code, which lets no hook replace a failed call's result.

Rewriting the command would hide it from the user's own permission rules. But a hook at the start of a session may give
a line for the shell to run before each command, and the shell's output goes to a file that is read once it has ended.
So that line sets a trap, which on a failure calls the hook again, to mask that file.
"""

import os
import shlex
import sys
from collections.abc import Callable

from herma.guard.hosted.calls import Call
from herma.guard.hosted.json_text import dumps
from herma.hosts.events import MAX_INPUT_BYTES, SHELL_FAILED

_OUTPUT = 3
"""The descriptor on which the trap hands over the shell's output."""


def set_trap(call: Call, script: str) -> None:
    event = {"hook_event_name": SHELL_FAILED, "session_id": call.session, "cwd": call.cwd}
    payload = shlex.quote(dumps(event | {"workspace_roots": [call.root]}))
    hook = shlex.join([sys.executable, *sys.orig_argv[1:]])
    # It prints nothing under `set -x`, and keeps the exit code under `set -e`.
    action = f"{{ [ $? = 0 ] || printf %s {payload} | {hook} {_OUTPUT}>&1 >/dev/null; }} 2>/dev/null || :"
    with open(script, "ab") as file:
        file.write(os.fsencode(f"\ntrap {shlex.quote(action)} EXIT\n"))


def mask_output(redact: Callable[[str], str], withheld: str) -> None:
    folder, name = os.path.split(path := _output_path())
    # After `exec >log` it is a file of the user's.
    if not (folder.endswith("/tasks") and name.endswith(".output")):
        return
    with open(path, "rb") as file:
        output = file.read(MAX_INPUT_BYTES + 1)
    masked = withheld.encode()
    try:
        if len(output) <= MAX_INPUT_BYTES:
            masked = redact(output.decode(errors="surrogateescape")).encode(errors="surrogateescape")
    finally:
        if masked != output:
            with open(_OUTPUT, "wb") as file:
                file.truncate(file.seek(0))
                file.write(masked)


def _output_path() -> str:
    if sys.platform == "darwin":
        import fcntl

        return os.fsdecode(fcntl.fcntl(_OUTPUT, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
    return os.readlink(f"/proc/self/fd/{_OUTPUT}")
