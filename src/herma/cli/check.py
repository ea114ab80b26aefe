"""`herma check`."""

import json
import sys
from collections.abc import Callable

import click
import msgspec

from herma.cli.common import VERDICT_COLOURS
from herma.filters.visible import visible
from herma.guard.api import Guard
from herma.model import Decision, HermaError, Verdict

_EXIT_CODES = {Verdict.ALLOW: 0, Verdict.DENY: 1, Verdict.ASK: 2}


class _Line(msgspec.Struct):
    command: str


@click.command()
@click.argument("command", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print the decision as JSON.")
@click.option("--batch", is_flag=True, help='Judge JSON Lines of {"command": ...} from standard input.')
@click.option("--confined", is_flag=True, help="Judge as `herma run` would, counting on the sandbox.")
@click.option("--url", "is_url", is_flag=True, help="Judge a URL instead. Its name is resolved.")
@click.pass_context
def check(ctx: click.Context, command: str | None, as_json: bool, batch: bool, confined: bool, is_url: bool) -> None:
    """Judge a command without running it. Exits 0 for allow, 1 for deny and 2 for ask."""
    if batch == (command is not None):
        raise click.UsageError("Give one command in quotes, or --batch.")
    with Guard.load(profile=ctx.obj) as guard:
        judge = guard.check_url if is_url else lambda text: guard.check_command(text, confined=confined)
        if command is None:
            _batch(judge)
            return
        decision = judge(command)
    click.echo(_json(decision) if as_json else _text(decision))
    ctx.exit(_EXIT_CODES[decision.verdict])


def _batch(judge: Callable[[str], Decision]) -> None:
    """A bad line gets a denial, so that answers stay in step with questions."""
    bad_lines = []
    for number, line in enumerate(sys.stdin.buffer, 1):
        if not line.strip():
            continue
        try:
            answer = _json(judge(msgspec.json.decode(line.removeprefix(b"\xef\xbb\xbf"), type=_Line).command))
        except (msgspec.DecodeError, UnicodeError) as error:
            bad_lines.append(f"line {number}: {error}")
            answer = msgspec.json.encode({"verdict": Verdict.DENY, "findings": [], "error": bad_lines[-1]}).decode()
        print(answer, flush=True)
    if bad_lines:
        raise HermaError(f'{len(bad_lines)} line(s) were not of the form {{"command": "..."}}, first {bad_lines[0]}')


def _json(decision: Decision) -> str:
    return json.dumps(decision.as_json())


def _text(decision: Decision) -> str:
    lines = [click.style(decision.verdict, fg=VERDICT_COLOURS[decision.verdict], bold=True)]
    for finding in decision.findings:
        waived = " (waived)" if finding.verdict is Verdict.ALLOW else ""
        lines.append(f"  {finding.rule}{waived}: {finding.reason}")
        lines += [f"    {line}" for line in visible(finding.detail).splitlines()]
        lines.append(f"    Safer: {finding.safer}")
    return "\n".join(lines)
