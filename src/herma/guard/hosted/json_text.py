"""JSON as hosts write it. msgspec is quicker to load and to run, but only `json` takes half of a surrogate pair."""

from typing import Any

import msgspec


def loads(text: str | bytes) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError):
        import json

        return json.loads(text if isinstance(text, str) else text.decode("utf-8-sig"))


def dumps(value: object) -> str:
    try:
        return msgspec.json.encode(value).decode()
    except UnicodeError:
        import json

        return json.dumps(msgspec.to_builtins(value), separators=(",", ":"))
