"""A server whose answers go on to another client: they keep their shape, and every text in them is filtered."""

import base64
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from herma.config.schema.extensions import McpServer
from herma.filters.visible import strip_controls
from herma.guard.guardrails import Guardrails
from herma.guard.mcp.pins import Definition
from herma.guard.mcp.policy import LONGEST_RESULT, ServerPolicy
from herma.guard.mcp.server import Server
from herma.guard.structured import redacted, strings_in
from herma.model import Action, HermaError, Verdict

if TYPE_CHECKING:
    from herma.guard.api import Guard

Json = dict[str, Any]
_ENCODED = {"image": "data", "audio": "data"}


class _ReadingPolicy(ServerPolicy):
    """Takes `resources/read` and `prompts/get` for tools, which have no description to approve."""

    def _require_approval(self, tool: str, action: Action) -> None:
        pass


class RelayedServer(Server):
    def __init__(self, guard: "Guard", name: str, settings: McpServer) -> None:
        super().__init__(guard, name, settings)
        self._clean = Guardrails(guard.gate).clean
        self._reading = _ReadingPolicy(guard, name, replace(settings, default=settings.default.replace("ask", "allow")))

    def list_tools(self) -> list[Definition]:
        self.review()
        return self.policy.offered() or []

    def call_tool(self, tool: str, arguments: Json) -> Json:
        result = self.call_unfiltered(tool, arguments)
        self._guard.gate.session.taint.mark(f"MCP {self.name}/{tool}")
        blocks = [
            {"type": "text", "text": self.policy.admit(strip_controls(block["text"], keep_colours=False), tool)}
            if block["type"] == "text"
            else self._block(block)
            for block in result.get("content", ())
        ]
        return {"content": blocks, **self._filtered(_only(result, "structuredContent", "isError"))}

    def listing(self, method: str, field: str, cursor: str | None) -> Json:
        """One page of resources, their templates or prompts. Empty where reading them is denied."""
        kind, reading = ("prompts", "prompts/get") if field == "prompts" else ("resources", "resources/read")
        if self._reading.verdict(reading) is Verdict.DENY:
            return {field: []}
        page = self._send(kind, method, cursor=cursor)
        return {field: self._filtered(page.get(field, [])), **_only(page, "nextCursor")}

    def read_resource(self, uri: str) -> Json:
        with self._reading.calling("resources/read", {"uri": uri}):
            result = self._read("resources", "read_resource", uri=uri)
        return {"contents": [self._block(each) for each in result["contents"]]}

    def get_prompt(self, name: str, arguments: dict[str, str]) -> Json:
        with self._reading.calling("prompts/get", {"name": name, "arguments": arguments}):
            result = self._read("prompts", "get_prompt", name=name, arguments=arguments)
        messages = [{"role": each["role"], "content": self._block(each["content"])} for each in result["messages"]]
        return {"messages": messages, **self._filtered(_only(result, "description"))}

    def _read(self, kind: str, method: str, **arguments: Any) -> Json:
        self._guard.gate.session.taint.mark(f"MCP {self.name}")
        if not (result := self._send(kind, method, **arguments)):
            raise HermaError(f"The MCP server {self.name} has no {kind}.")
        return result

    def _send(self, kind: str, method: str, **arguments: Any) -> Json:
        return self._use(lambda connection: connection.send(kind, method, arguments, self._settings.timeout), kind)

    def _block(self, block: Json) -> Json:
        if "resource" in block:
            return {"type": "resource", "resource": self._block(block["resource"])}
        field = _ENCODED.get(block.get("type", ""), "blob")
        rest: Json = self._filtered({key: value for key, value in block.items() if key not in (field, "_meta")})
        return {**rest, field: self._encoded(block[field])} if field in block else rest

    def _encoded(self, text: str) -> str:
        """Text is filtered even when it is sent as bytes. Pictures and the like cannot be."""
        try:
            data = base64.b64decode(text)
        except ValueError:
            raise HermaError(f"The MCP server {self.name} sent bytes that are not base64.") from None
        with suppress(UnicodeDecodeError):
            data = self._filtered(data.decode()).encode()
        return base64.b64encode(data).decode()

    def _filtered(self, value: Any) -> Any:
        if sum(map(len, strings_in(value))) > 4 * LONGEST_RESULT:
            raise HermaError(f"The MCP server {self.name} sent more than {4 * LONGEST_RESULT:,} characters at once.")
        return redacted(redacted(value, self._clean), lambda text: self._guard.scan(text).text)


def _only(result: Json, *fields: str) -> Json:
    return {field: result[field] for field in fields if field in result}
