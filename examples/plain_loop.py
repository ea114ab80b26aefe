"""An agent loop of your own, with every command behind Herma.

pip install openai
OPENAI_API_KEY=... MODEL=... python plain_loop.py 'Run the tests'
"""

import json
import os
import sys

from openai import OpenAI

from herma import Guard
from herma.approvals.terminal import ask_at_terminal, has_terminal

SHELL = {
    "name": "shell",
    "description": "Run a bash command.",
    "parameters": {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]},
}

request, client = sys.argv[1], OpenAI()
messages = [{"role": "user", "content": request}]

with Guard.load(approver=ask_at_terminal if has_terminal() else None) as guard, guard.turn(request):
    for _ in range(30):
        answer = client.chat.completions.create(
            model=os.environ["MODEL"], messages=messages, tools=[{"type": "function", "function": SHELL}]
        )
        messages.append(message := answer.choices[0].message)
        if not message.tool_calls:
            print(guard.redact(message.content or ""))
            break
        for call in message.tool_calls:
            # A refusal is a result too: its output tells the model why, and what to try instead.
            result = guard.run(json.loads(call.function.arguments)["command"])
            content = f"{result.output}\n[exit code {result.exit_code}]"
            messages.append({"role": "tool", "tool_call_id": call.id, "content": content})
