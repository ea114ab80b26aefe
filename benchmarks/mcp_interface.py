"""Times `herma mcp serve`, and `herma mcp proxy` beside the same server direct, through the official client."""

import argparse
import asyncio
import compileall
import os
import statistics
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from harness import print_table
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

import herma

HERMA = os.path.join(os.path.dirname(sys.executable), "herma")
SIZES = {"small": 200, "1 MB": 1_000_000, "10 MB": 10_000_000}
# A server on the official SDK, with as many tools as a large one has.
SERVER = """
from mcp.server import MCPServer
server = MCPServer("plain", log_level="CRITICAL")
def read_file(path: str) -> str:
    return open(path).read()
for name in ("read_file", *(f"other_{number}" for number in range(39))):
    server.tool(name, description="Returns the text of the file at a path. " * 5, structured_output=False)(read_file)
server.run()
"""
PLAIN = [sys.executable, "-c", SERVER]
SERVERS = {
    "direct": PLAIN,
    "proxy": [HERMA, "mcp", "proxy", "--allow", "*", "--", *PLAIN],
    "serve": [HERMA, "mcp", "serve"],
}


@asynccontextmanager
async def connected(argv: list[str], home: str) -> AsyncIterator[Client]:
    server = StdioServerParameters(command=argv[0], args=argv[1:], env={"HOME": home}, cwd=f"{home}/project")
    async with Client(stdio_client(server), cache=None) as client:
        await client.list_tools()
        yield client


async def start_up(argv: list[str], home: str) -> float:
    start = time.perf_counter()
    async with connected(argv, home):
        return time.perf_counter() - start


async def call(client: Client, tool: str, arguments: dict[str, Any]) -> tuple[float, int]:
    start = time.perf_counter()
    result = await client.call_tool(tool, arguments)
    took = time.perf_counter() - start
    assert not result.is_error, result
    return took, len(result.content[0].text)


async def measure(home: str, runs: int) -> list[list[str]]:
    starts = [[await start_up(argv, home) for argv in SERVERS.values()] for _ in range(5)]
    rows = [
        [
            "start, to the list of tools",
            *(f"{statistics.median(each) * 1000:.0f} ms" for each in zip(*starts, strict=True)),
            "",
        ]
    ]
    async with AsyncExitStack() as stack:
        direct, proxy, serve = [await stack.enter_async_context(connected(argv, home)) for argv in SERVERS.values()]
        for name, size in SIZES.items():
            calls = [(client, "read_file", {"path": name}) for client in (direct, proxy, serve)]
            calls.append((serve, "terminal", {"command": f"cat '{name}'"}))
            turns = [[await call(*each) for each in calls] for _ in range(runs * 10 if size < 1000 else runs)]
            cells = [
                f"{statistics.median(took for took, _ in column) * 1000:.1f} ms ({column[0][1]:,} characters)"
                for column in zip(*turns, strict=True)
            ]
            rows.append([f"{name} result", *cells])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    compileall.compile_dir(os.path.dirname(herma.__file__), quiet=2)
    with open(argparse.__file__) as source:
        text = source.read()
    with tempfile.TemporaryDirectory() as home:
        os.mkdir(f"{home}/project")
        for name, size in SIZES.items():
            with open(f"{home}/project/{name}", "w") as file:
                file.write((text * (size // len(text) + 1))[:size])
        rows = asyncio.run(measure(home, runs))
    print_table(("Measure", "A server, direct", "Through the proxy", "serve: read_file", "serve: terminal"), rows)


if __name__ == "__main__":
    main()
