"""A pydantic-ai agent whose tools go through Herma.

pip install 'pydantic-ai-slim[openai]'
OPENAI_API_KEY=... MODEL=... python with_pydantic_ai.py 'Run the tests'
"""

import os
import sys

from pydantic_ai import Agent, RunContext
from pydantic_ai.models.openai import OpenAIChatModel

from herma import Guard, HermaError
from herma.approvals.terminal import ask_at_terminal, has_terminal

agent = Agent(OpenAIChatModel(os.environ["MODEL"]), deps_type=Guard)


@agent.tool
async def shell(ctx: RunContext[Guard], command: str) -> str:
    """Run a bash command."""
    result = await ctx.deps.arun(command)
    return f"{result.output}\n[exit code {result.exit_code}]"


@agent.tool
async def read_file(ctx: RunContext[Guard], path: str) -> str:
    """Read a text file."""
    try:
        return await ctx.deps.call(lambda: ctx.deps.read_file(path))
    except HermaError as error:  # Its message is fit for the model.
        return str(error)


with Guard.load(approver=ask_at_terminal if has_terminal() else None) as guard, guard.turn(sys.argv[1]):
    print(guard.redact(agent.run_sync(sys.argv[1], deps=guard).output))
