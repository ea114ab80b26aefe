"""Asynchronous clients, such as an MCP server's or the browser's, for synchronous callers."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, ExitStack
from typing import TypeVar

from anyio.from_thread import BlockingPortal

from herma.guard.gate import Gate, Interrupted

T = TypeVar("T")


def enter(gate: Gate, portal: BlockingPortal, stack: ExitStack, client: AbstractAsyncContextManager[T]) -> T:
    """Starts a client, which ends with the stack. An interrupt cancels the start, and stops the portal."""
    with ThreadPoolExecutor(1) as thread:
        try:
            return gate.result_of(lambda: thread.submit(stack.enter_context, portal.wrap_async_context_manager(client)))
        except (Interrupted, KeyboardInterrupt):
            portal.call(portal.stop, True)
            raise
