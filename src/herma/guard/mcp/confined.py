"""The stdio transport for a server that runs in a sandbox of its own, under the session's plan and egress."""

import os
import shlex
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import IO, Any

import anyio
from anyio import from_thread, to_thread
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter
from msgspec.structs import replace

from herma.backends.protocol import SESSION_ACCESS, Stream
from herma.backends.sandbox.backend import SandboxBackend
from herma.guard.egress import GuardedEgress
from herma.guard.gate import Gate
from herma.model import HermaError

_LONGEST_MESSAGE = 64 << 20
_GONE = (anyio.ClosedResourceError, anyio.BrokenResourceError)


@asynccontextmanager
async def confined_client(
    gate: Gate, argv: Sequence[str], environ: Mapping[str, str], cwd: str, errors: IO[str]
) -> AsyncIterator[Any]:
    egress = GuardedEgress(gate)
    config = gate.session.config
    # The plan shows whatever is installed on PATH, and the server's own program is needed wherever it is.
    path = f"{config.environ.get('PATH', '')}:{os.path.dirname(argv[0])}"
    config = replace(config, environ={**config.environ, "PATH": path.strip(":")})
    backend = SandboxBackend(config, environ, egress, apart=shlex.join(argv))
    deliver, incoming = anyio.create_memory_object_stream[SessionMessage | Exception](0)
    outgoing, collect = anyio.create_memory_object_stream[SessionMessage](0)
    read_end, write_end = os.pipe()
    pending = bytearray()

    def on_output(stream: Stream, data: bytes) -> None:
        if stream == "stderr":
            os.write(errors.fileno(), data)
            return
        pending.extend(data)
        if len(pending) > _LONGEST_MESSAGE:
            raise HermaError("its message is too long")
        if b"\n" in data:
            *lines, pending[:] = pending.split(b"\n")
            for line in lines:
                with suppress(ValueError, *_GONE):
                    message = jsonrpc_message_adapter.validate_json(line, by_name=False)
                    from_thread.run(deliver.send, SessionMessage(message))

    async def serve() -> None:
        command = f"cd {shlex.quote(cwd)} && exec {shlex.join(argv)}"
        with deliver, open(read_end, "rb"):
            try:
                await to_thread.run_sync(backend.run, command, on_output, float("inf"), SESSION_ACCESS, read_end)
            except HermaError as error:
                print(error, file=errors, flush=True)

    async def feed() -> None:
        with suppress(OSError), collect, open(write_end, "wb") as pipe:
            async for each in collect:
                line = each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n"
                await to_thread.run_sync(pipe.write, line)
                await to_thread.run_sync(pipe.flush)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(serve)
        tasks.start_soon(feed)
        try:
            yield incoming, outgoing
        finally:
            incoming.close()
            outgoing.close()
            with anyio.CancelScope(shield=True):
                await to_thread.run_sync(backend.close)
                await to_thread.run_sync(egress.close)
