"""The tool definitions that have been approved, by server."""

import hashlib
import os
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct

from herma.config.loading import Config
from herma.store.records import Records

Definition = dict[str, Any]
"""A tool as `tools/list` gives it: `name`, `description`, `inputSchema` and whatever else the server says."""


class _File(Struct):
    servers: dict[str, dict[str, Definition]] = {}


def fingerprint(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:32]


class Pins:
    def __init__(self, config: Config, server: str) -> None:
        self._records = Records(os.path.join(config.profile_dir, "mcp-pins.json"), _File)
        self._server = server

    def read(self) -> dict[str, Definition] | None:
        """None for a server that has never been seen."""
        return self._records.read().servers.get(self._server)

    def start(self, tools: Iterable[Definition]) -> dict[str, Definition]:
        """Pins a first listing, unless another session just has."""
        with self._records.changing() as file:
            return file.servers.setdefault(self._server, {tool["name"]: tool for tool in tools})

    def add(self, tools: Iterable[Definition]) -> None:
        with self._records.changing() as file:
            file.servers.setdefault(self._server, {}).update({tool["name"]: tool for tool in tools})
