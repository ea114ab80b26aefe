"""Answers in the form that each host obeys. No objection is silence, since a yes would skip the host's own prompt."""

from typing import Any

from herma.guard.hosted.calls import Ruling
from herma.guard.hosted.json_text import dumps
from herma.hosts.events import Event

# Claude Code ignores a replacement whose fields of fixed choices have changed.
_CHOICES = ("type", "mode", "status")
_LEAKED = "Herma could not mask a secret in this failed call's output, so the model sees it. Replace that secret."


def _sound(text: str) -> str:
    """Codex takes a lone surrogate for an invalid answer, and then runs the call."""
    return text.encode(errors="backslashreplace").decode()


def refusal(host: str, reason: str) -> str:
    reason = _sound(reason)
    if host == "cursor":
        return dumps({"permission": "deny", "user_message": reason, "agent_message": reason})
    return dumps({"decision": "block", "reason": reason})


def ruling(event: Event, ruled: Ruling) -> str:
    host = event.call.host
    if ruled.answer == "refuse":
        return refusal(host, ruled.reason)
    if host == "cursor":
        # It counts silence as a failure.
        return dumps({"permission": "allow"} if event.moment == "before" else {})
    arguments = _restored(event.arguments, ruled.restored) if ruled.restored else None
    if event.by_plugin:
        answer = {"decision": ruled.answer, "reason": _sound(ruled.reason), "shown": ruled.shown, "args": arguments}
        return dumps(answer)
    output: dict[str, Any] = {"updatedInput": arguments} if arguments else {}
    if ruled.answer == "ask":
        output |= {"permissionDecision": "ask", "permissionDecisionReason": _sound(ruled.reason)}
    return dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", **output}}) if output else ""


def _restored(value: Any, restored: dict[str, str], name: str = "") -> Any:
    if isinstance(value, list):
        return [_restored(item, restored) for item in value]
    if isinstance(value, dict):
        return {key: _restored(item, restored, key) for key, item in value.items()}
    if name == "patch" and isinstance(value, str):
        for part, whole in restored.items():
            value = value.replace(part, whole)
        return value
    return restored.get(value, value) if isinstance(value, str) else value


def _can_replace(event: Event) -> bool:
    is_listening = event.call.host in ("claude", "codex", "gemini") or event.by_plugin
    return is_listening and event.moment == "after" and event.outcome == "finished" and event.result is not None


def result(event: Event, shown: Any) -> str:
    """Puts `shown` in place of the tool's result, if they differ and the host allows it."""
    host = event.call.host
    if event.by_plugin:
        return dumps({"decision": "pass", "result": shown} if shown != event.result else {"decision": "pass"})
    if host == "claude" and event.outcome == "failed" and shown != event.result:
        return dumps({"systemMessage": _LEAKED})
    if not _can_replace(event) or shown == event.result:
        return "{}" if host == "cursor" else ""
    if host == "claude":
        field = "updatedMCPToolOutput" if event.call.tool.startswith("mcp__") else "updatedToolOutput"
        return dumps({"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": shown, field: shown}})
    if host == "gemini" and isinstance(shown, dict) and "llmContent" in shown:
        if shown["llmContent"] == event.result["llmContent"] and shown.get("error") == event.result.get("error"):
            return ""
        shown = shown["llmContent"]
    # These hosts word the replacement as a failure.
    text = shown if isinstance(shown, str) else dumps(shown)
    return refusal(host, f"The call ran. Herma has masked secrets in its result:\n{text}")


def withheld(event: Event, reason: str) -> str:
    if not _can_replace(event):
        return result(event, event.result)
    if event.call.host == "claude":
        return result(event, _blanked(event.result, reason))
    return refusal(event.call.host, reason)


def is_media(value: dict[str, Any]) -> bool:
    """Masking part of a picture's encoding would only damage it."""
    return value.get("type") in ("image", "audio", "pdf", "image_url") or "inlineData" in value


def _blanked(value: Any, reason: str) -> Any:
    if isinstance(value, list):
        return [_blanked(item, reason) for item in value[:1]]
    if isinstance(value, dict) and not is_media(value):
        return {name: item if name in _CHOICES else _blanked(item, reason) for name, item in value.items()}
    return reason if value and isinstance(value, str) else value
