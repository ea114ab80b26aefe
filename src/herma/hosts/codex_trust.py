"""Codex silently skips a hook that is not trusted. Only Codex can say whether one is, so this asks it."""

import json
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from herma.config.loading import Config
from herma.hosts.installing import host_program, is_ours
from herma.model import HermaError

_SECONDS = 30
Ask = Callable[[str, dict[str, Any]], Any]


def untrusted_hooks(config: Config) -> list[str]:
    """The events at which Codex, started in the workspace, would skip Herma's hook."""
    with _server(config) as ask:
        if not (hooks := _own_hooks(ask, config)):
            raise HermaError("Codex does not load the hook: its settings switch hooks off, or it cannot read them.")
    return [hook["eventName"] for hook in hooks if not _is_trusted(hook)]


def set_trust(config: Config, lines: set[str] | None) -> int:
    """Trusts the hooks that run exactly these command lines or, with None, forgets Herma's. Returns how many."""
    with _server(config) as ask:
        hooks = [hook for hook in _own_hooks(ask, config) if hook.get("source") == "user"]
        if lines is not None:
            hooks = [hook for hook in hooks if hook["command"] in lines and not _is_trusted(hook)]
        edits = [
            {
                "keyPath": f"hooks.state.{json.dumps(hook['key'], ensure_ascii=False)}",
                "value": None if lines is None else {"trusted_hash": hook["currentHash"]},
                "mergeStrategy": "replace",
            }
            for hook in hooks
        ]
        if edits:
            ask("config/batchWrite", {"edits": edits})
    return len(edits)


def _is_trusted(hook: dict[str, Any]) -> bool:
    return hook.get("trustStatus") in ("trusted", "managed") and hook.get("enabled") is not False


def _own_hooks(ask: Ask, config: Config) -> list[dict[str, Any]]:
    listed = ask("hooks/list", {"cwds": [config.workspace]})
    return [hook for entry in listed["data"] for hook in entry["hooks"] if is_ours("codex", hook)]


@contextmanager
def _server(config: Config) -> Iterator[Ask]:
    if not (program := host_program("codex", config)):
        raise HermaError("The codex command is not on PATH, so it cannot be asked whether it trusts the hook.")
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen([program, "app-server"], stdin=pipe, stdout=pipe, stderr=nowhere, cwd="/") as server:
        assert server.stdin and server.stdout
        requests, replies = server.stdin, server.stdout

        def ask(method: str, params: dict[str, Any]) -> Any:
            requests.write(json.dumps({"id": method, "method": method, "params": params}).encode() + b"\n")
            requests.flush()
            for reply in map(json.loads, replies):
                if reply.get("id") == method:
                    if "error" in reply:
                        raise HermaError(f"Codex refused {method}: {reply['error'].get('message')}")
                    return reply["result"]
            raise HermaError(f"Codex did not answer {method}.")

        timer = threading.Timer(_SECONDS, server.terminate)
        timer.start()
        try:
            ask("initialize", {"clientInfo": {"name": "herma", "version": "1"}})
            requests.write(b'{"method":"initialized"}\n')
            yield ask
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise HermaError(f"Codex's answer was not understood ({error!r}).") from None
        finally:
            timer.cancel()
            server.terminate()
