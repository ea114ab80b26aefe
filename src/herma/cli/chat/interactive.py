"""The chat at a terminal."""

import sys
import threading

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.shortcuts import CompleteStyle
from prompt_toolkit.styles import Style

from herma.agent.chat import COMMANDS, Chat, is_command
from herma.agent.loop import Reply, ToolEvent
from herma.approvals.request import Choice, Request
from herma.approvals.terminal import has_terminal
from herma.cli.chat.keyboard import Keyboard
from herma.cli.chat.screen import Screen
from herma.config.home import local_user
from herma.config.loading import Config
from herma.filters.visible import visible
from herma.guard.api import Guard
from herma.guard.gate import YOLO_WARNING
from herma.guard.guardrails import plain_text
from herma.model import Caller, Context, HermaError

_LEAVING = ("/exit", "/quit")
_MORE_HELP = f"\n{_LEAVING[0]:10} leave\nAlt-Enter  start a new line of the same message"
_STYLES = {"bottom-toolbar": "noreverse ansibrightblack", "you": "bold ansicyan", "yolo": "bold ansiwhite bg:ansired"}
_THINKING, _RUNNING = "thinking…", "  running…"
_RECALLED_MESSAGES = 2
_RECALLED_LINES = 6
_RECALLED_CHARACTERS = 600


def converse(config: Config, yolo: bool, resume: str | None) -> None:
    terminal = _Terminal(config, yolo, resume)
    with terminal.chat:
        terminal.run()
    if conversation := terminal.chat.agent.conversation:
        profile = f" -p {config.profile}" * (config.profile != "default")
        Screen(sys.stdout).line(f"To go on with it: herma{profile} chat -r {conversation}", dim=True)


class _Terminal:
    def __init__(self, config: Config, yolo: bool, resume: str | None) -> None:
        self._config = config
        self._starts_in_yolo = yolo
        self._screen = Screen(sys.stdout)
        self._keyboard = Keyboard()
        self._asking = threading.Lock()
        self.chat = Chat(self._open_guard, resume=resume)
        keys = KeyBindings()
        keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
        # Typed lines are recalled from memory only: they are not redacted yet.
        self._input: PromptSession[str] = PromptSession(
            self._prompt,
            bottom_toolbar=self._status_bar,
            completer=WordCompleter([*COMMANDS, _LEAVING[0]], sentence=True),
            complete_style=CompleteStyle.READLINE_LIKE,
            key_bindings=keys,
            style=Style.from_dict(_STYLES),
        )

    def run(self) -> None:
        self._screen.line(
            f"Herma in {self._config.workspace.replace(self._config.user_home + '/', '~/', 1)}", bold=True
        )
        self._screen.line("/help lists commands. Ctrl-C stops a turn, Ctrl-D leaves.", dim=True)
        self._introduce()
        while True:
            self._screen.line()
            try:
                line = self._input.prompt().strip()
                if line.lower() in _LEAVING:
                    return
                if is_command(line):
                    self._command(line)
                elif line:
                    self._turn(line)
            except EOFError:
                return
            except KeyboardInterrupt:
                continue
            except HermaError as error:
                self._screen.line(f"herma: {self.chat.agent.guard.redact(str(error))}", fg="red")

    def _open_guard(self) -> Guard:
        is_attended = has_terminal()
        return Guard.load(
            self._config.workspace,
            self._config.profile,
            approver=self._approve if is_attended else None,
            caller=Caller(local_user(), "cli", Context.INTERACTIVE if is_attended else Context.UNATTENDED),
            yolo=self._starts_in_yolo,
            on_notice=self._screen.notice,
            on_progress=self._show_progress,
            on_output=self._show_output,
        )

    def _approve(self, request: Request) -> Choice | None:
        with self._asking:
            status = self._screen.status("")
            choice = self._keyboard.ask(request)
            if choice not in (None, Choice.DENY):
                self._screen.status(status)
            return choice

    def _show_output(self, _stream: str, data: bytes) -> None:
        """A command's latest line. It may print while a person is asked, and must not write over the question."""
        text = plain_text(data.rstrip().rpartition(b"\n")[2].decode(errors="replace"))
        if text.strip() and self._asking.acquire(blocking=False):
            try:
                # Again, since controls can split a secret, and the command may have only just made this one.
                self._screen.status(f"{_RUNNING} {self.chat.agent.guard.redact(text).strip().splitlines()[-1]}")
            finally:
                self._asking.release()

    def _show_progress(self, done: int, total: int) -> None:
        self._screen.status(f"  checkpoint: {done:,} of {total:,} files" if done < total else _RUNNING)

    def _turn(self, line: str) -> None:
        def show_tool(event: ToolEvent) -> None:
            self._screen.tool(event)
            self._screen.status(_RUNNING if event.result is None else _THINKING)

        try:
            with self._keyboard.held_for(self.chat.agent, self._screen.show_stopping):
                self._screen.status(_THINKING)
                reply = self.chat.say(line, on_text=self._screen.text, on_tool=show_tool)
        except KeyboardInterrupt:
            reply = Reply("", "interrupted", "Interrupted.")
        finally:
            self._screen.end_turn()
        if reply.notice:
            self._screen.line(reply.notice, fg="yellow")

    def _command(self, line: str) -> None:
        agent = self.chat.agent
        answer = self.chat.command(line)
        if answer == YOLO_WARNING:
            self._screen.warn_of_yolo()
        else:
            self._screen.line(answer + (_MORE_HELP if line.lower() == "/help" else ""))
        if self.chat.agent is not agent:
            self._introduce()

    def _introduce(self) -> None:
        spoken = [each for each in self.chat.agent.messages if each.role != "tool" and each.text.strip()]
        for message in spoken[-_RECALLED_MESSAGES:]:
            text = message.text.strip()
            start = "\n".join(text[:_RECALLED_CHARACTERS].split("\n")[:_RECALLED_LINES])
            shown = start.replace("\r", "") + "…" * (start != text)
            self._screen.line(f"› {shown}" if message.role == "user" else shown, dim=True)
        if self.chat.agent.guard.yolo:
            self._screen.warn_of_yolo()

    def _prompt(self) -> StyleAndTextTuples:
        # Here as well as in the status bar, which some terminals cannot show.
        return [("bold ansired", "YOLO › ")] if self.chat.agent.guard.yolo else [("class:you", "› ")]

    def _status_bar(self) -> StyleAndTextTuples:
        agent, settings = self.chat.agent, self.chat.agent.guard.config.settings
        facts = [agent.model.endpoint.model, settings.terminal.backend, f"approvals {settings.approvals.mode}"]
        facts += [f"profile {self._config.profile}"] * (self._config.profile != "default")
        facts += ["has read untrusted text"] * bool(agent.guard.gate.session.taint.source)
        bar: StyleAndTextTuples = [("", " " + visible(" · ".join(facts)))]
        return [("class:yolo", " YOLO "), *bar] if agent.guard.yolo else bar
