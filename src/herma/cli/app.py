"""The command group. A command's module is imported only when that command is used."""

import importlib
import io
import keyword
import os
import sys

import click

from herma.cli.streams import reopen_closed_streams
from herma.model import HermaError

# 1 and 2 are verdicts of `herma check`, so no error may exit with them.
ERROR_EXIT = 3
INTERRUPTED_EXIT = 130

_TOPICS = {
    "Guard a command": {
        "run": "Judge a command, confine it, and record it.",
        "check": "Judge a command or a URL, and run nothing.",
        "explain": "Say why a rule objects, and name a safer way.",
        "undo": "Take back what the last command changed.",
        "diff": "Show what a command changed.",
        "checkpoints": "List or delete the points that undo can go back to.",
        "grants": "List or revoke what no longer asks.",
        "redact": "Mask the secrets in standard input.",
        "scan": "Look for prompt injection in files.",
    },
    "Guard another agent": {
        "protect": "Install Herma's hook in an agent that you use.",
        "approve": "Answer an agent that cannot ask you itself.",
        "wrap": "Run a whole agent in the sandbox.",
        "mcp": "Manage, proxy or serve MCP tools.",
        "import": "Bring over Hermes' settings.",
        "hook": "What the installed hook calls.",
    },
    "Herma's own agent": {
        "setup": "Choose a model, a key and a posture.",
        "chat": "Talk to the agent.",
        "auth": "Manage API keys.",
        "skills": "Install, scan and trust skills.",
        "hooks": "Consent to your programs that run on its events.",
        "sessions": "List or delete conversations.",
        "gateway": "Serve it to chats, webhooks and the API.",
        "pairing": "Let people in.",
        "cron": "Run prompts on a schedule.",
        "dashboard": "Approve, audit and undo in a browser.",
    },
    "Look after Herma": {
        "config": "Read and change settings.",
        "profile": "Keep separate settings, secrets and state.",
        "audit": "Search and verify the record of every action.",
        "doctor": "Check the set-up, with a fix for each finding.",
        "drill": "Watch each layer hold, harmlessly.",
        "sandbox": "Show what confines commands, and its gaps.",
        "advisories": "List or refresh the known compromised packages.",
        "backup": "Write an encrypted copy of Herma's home.",
        "restore": "Put a backup in place.",
        "prune": "Delete what is past its retention.",
        "incident": "Stop everything, keep the evidence, and lock up.",
        "update": "Upgrade Herma.",
    },
}
# Any other command has a module of its own name.
_MODULE_OF = {
    "advisories": "doctor",
    "checkpoints": "undo",
    "diff": "undo",
    "import": "importing",
    "prune": "sessions",
    "restore": "backup",
}


def _choose_profile(ctx: click.Context, _: click.Parameter, name: str | None) -> None:
    if name is not None:
        ctx.obj = name


_PROFILE = click.Option(
    ["-p", "--profile"],
    metavar="NAME",
    help="Use this profile instead of the active one.",
    callback=_choose_profile,
    expose_value=False,
    is_eager=True,
)


def _offer_profile(command: click.Command) -> None:
    """`-p NAME` may stand before or after any command."""
    if _PROFILE not in command.params:
        command.params.append(_PROFILE)
    for subcommand in getattr(command, "commands", {}).values():
        _offer_profile(subcommand)


class _LazyGroup(click.Group):
    """Its own `commands` are only names, for click to suggest from."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands:
            return None
        module = importlib.import_module(f"herma.cli.{_MODULE_OF.get(cmd_name, cmd_name)}")
        command: click.Command = getattr(module, cmd_name + "_" * keyword.iskeyword(cmd_name))
        _offer_profile(command)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for topic, commands in _TOPICS.items():
            with formatter.section(topic):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in commands.items()])


@click.group(
    cls=_LazyGroup,
    commands=[click.Command(name) for commands in _TOPICS.values() for name in commands],
    params=[_PROFILE],
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="herma", message="herma %(version)s")
@click.pass_context
def app(ctx: click.Context) -> None:
    """A security runtime for AI agents. With no command, it opens the chat."""
    if ctx.invoked_subcommand is None and (chat := app.get_command(ctx, "chat")):
        ctx.invoke(chat)


def run_app() -> None:
    reopen_closed_streams()
    try:
        code = app.main(prog_name="herma", standalone_mode=False)
    except click.ClickException as error:
        error.show(shown := io.StringIO())
        sys.stderr.write(_safe_to_show(shown.getvalue()))
        code = ERROR_EXIT
    except click.Abort as abort:
        is_unanswered = isinstance(abort.__context__, EOFError) and not sys.stdin.isatty()
        code = _fail("No answer came. Run this in a terminal.") if is_unanswered else INTERRUPTED_EXIT
    except SystemExit as stop:
        # Commands give a verdict by `ctx.exit`. This 1 is click's own, for when the reader of our output has gone.
        code = ERROR_EXIT if stop.code == 1 else stop.code
    except Exception as error:
        code = report(error)
    try:
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try again as it exits
        code = code if code == ERROR_EXIT else report(error)
    sys.exit(code if isinstance(code, int) else 0)


def report(error: BaseException) -> int:
    """Tells the user of a failure, and returns the exit code."""
    if isinstance(error, KeyboardInterrupt):
        return INTERRUPTED_EXIT
    if isinstance(error, OSError) and error.strerror:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}.")
    if isinstance(error, (HermaError, OSError)):
        return _fail(str(error))
    if os.environ.get("HERMA_DEBUG"):
        sys.excepthook(type(error), error, error.__traceback__)
    return _fail(f"internal error: {error!r} (HERMA_DEBUG=1 shows where)")


def _fail(message: str) -> int:
    print(f"herma: {_safe_to_show(message)}", file=sys.stderr)
    return ERROR_EXIT


def _safe_to_show(message: str) -> str:
    from herma.filters.secrets.redactor import Redactor
    from herma.filters.visible import visible

    # The settings may be what is broken, so only the shapes of secrets are known here.
    return visible(Redactor(os.urandom(32)).redact(message))
