"""The `browser_navigate` tool."""

from contextlib import ExitStack, closing
from functools import cache
from typing import TYPE_CHECKING

from msgspec import Struct

from herma.agent.tool import Toolset, typed_tool
from herma.guard.api import Guard

if TYPE_CHECKING:
    from herma.guard.browser import Browser


class _Arguments(Struct):
    url: str


def open_toolset(guard: Guard) -> Toolset:
    opened = ExitStack()

    @cache
    def browser() -> "Browser":
        from herma.guard.browser import Browser

        return opened.enter_context(closing(Browser(guard)))

    description = "Open a URL in a fresh browser, run its scripts, and return its text and links."
    tool = typed_tool("browser_navigate", description, _Arguments, lambda given: browser().navigate(given.url))
    return Toolset(tool, close=opened.close)
