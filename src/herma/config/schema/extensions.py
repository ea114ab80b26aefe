from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta

from herma.config.schema.section import Section


class McpServer(Section, frozen=True):
    command: Annotated[str, Meta(description="The program of a stdio server.")] = ""
    args: Annotated[tuple[str, ...], Meta(description="Its arguments.")] = ()
    env: Annotated[dict[str, str], Meta(description="Its variables. `${NAME}` stands for one of yours.")] = {}
    cwd: Annotated[str, Meta(description="Its folder. Unset, your home, or the workspace when it is sandboxed.")] = ""
    sandbox: Annotated[bool, Meta(description="Run it inside the sandbox, behind the egress proxy.")] = False
    url: Annotated[str, Meta(description="The endpoint of an HTTP server.")] = ""
    headers: Annotated[dict[str, str], Meta(description="Sent to it. `${NAME}` stands for a variable.")] = {}
    enabled: Annotated[bool, Meta(description="Whether its tools are offered.")] = True
    allow: Annotated[tuple[str, ...], Meta(description="Globs of tools that run without asking.")] = ()
    ask: Annotated[tuple[str, ...], Meta(description="Globs of tools that ask.")] = ()
    deny: Annotated[tuple[str, ...], Meta(description="Globs of tools that are neither offered nor run.")] = ()
    default: Annotated[Literal["allow", "ask", "deny"], Meta(description="For tools that no glob matches.")] = "ask"
    timeout: Annotated[float, Meta(gt=0, description="Seconds that a call may take.")] = 120
    connect_timeout: Annotated[float, Meta(gt=0, description="Seconds that starting may take.")] = 30


class ShellHook(Section, frozen=True):
    command: Annotated[str, Meta(description="The program to run, with its arguments. No shell reads it.")]
    matcher: Annotated[str, Meta(description="A regular expression for the whole name of the tools to run for.")] = ""
    timeout: Annotated[float, Meta(gt=0, description="Seconds that it may take.")] = 10


class Browser(Section, frozen=True):
    executable: Annotated[str, Meta(description="Chromium's name or path. Unset, the first found on PATH.")] = ""
    timeout: Annotated[float, Meta(gt=0, description="Seconds that a page may take.")] = 30
