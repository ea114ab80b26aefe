"""The loop: ask the model, run what it calls, and go on until it answers."""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, Literal, Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from herma.agent.instructions import instructions
from herma.agent.toolbox import Toolbox, arguments_of
from herma.agent.trimming import BYTES_A_TOKEN, fitted, size_of
from herma.guard.api import Guard
from herma.guard.building import built_once
from herma.guard.gate import Interrupted
from herma.guard.guardrails import Blocked, Guardrails, ReplyStream
from herma.guard.structured import redacted
from herma.model import BadMessage, Context, HermaError
from herma.models.client import Model
from herma.models.endpoints import main_endpoint
from herma.models.failures import TooLong
from herma.models.messages import Completion, Message, Prompt, Reasoning, ToolCall
from herma.models.stopping import Stop, Stopped
from herma.store.conversations import Conversations

_NOT_RUN = "The user interrupted before this call had a result."
_NOT_FINISHED = "[The user interrupted this answer.]"
_CUT_OFF = "This call was cut off, and nothing was done. Do it in smaller parts."
_LONGEST_TITLE = 80
_SHARE_OF_ANSWER = 1 / 8
_INTERRUPT_AGAIN_SECONDS = 0.5


class Reply(Struct, frozen=True):
    text: str
    """The model's last words, safe to show. Empty if it did not get that far."""
    ending: Literal["answered", "cut_short", "blocked", "interrupted", "out_of_steps"] = "answered"
    notice: str = ""
    """Why it ended otherwise than with a whole answer."""


class ToolEvent(Struct, frozen=True):
    """Sent when a call starts, and again with its result. It is redacted."""

    name: str
    arguments: dict[str, Any]
    result: str | None = None
    has_failed: bool = False


OnText = Callable[[str], object]
OnTool = Callable[[ToolEvent], object]


class Agent:
    """One conversation, in one guard's session. The caller closes the guard."""

    def __init__(
        self, guard: Guard, *, prior: Iterable[Message] = (), keep_history: bool = False, resume: str | None = None
    ) -> None:
        """`prior` messages come from elsewhere, and are held to the same filters as new ones.

        With `keep_history`, the conversation is stored under the guard's caller. `resume` is the id, or the start of
        the id, of one that this caller stored.
        """
        self.guard = guard
        self.notify = guard.gate.session.notify
        caller = guard.gate.session.caller
        self._is_watched = (caller.channel, caller.context) == ("cli", Context.INTERACTIVE)
        self.model = Model(guard.config, main_endpoint(guard.config), self.notify, is_watched=self._is_watched)
        self._author = f"{self.model.endpoint.base_url} {self.model.endpoint.model}"
        self.conversation: str | None = None
        self._guardrails = Guardrails(guard.gate)
        self._keeps_history = keep_history or resume is not None
        self._room = guard.config.settings.model.context_length * BYTES_A_TOKEN
        self._stop = Stop()
        self._under_way: Stop | None = None
        self._replying = threading.Lock()
        self._note = ""
        earlier = []
        if resume is not None:
            self.conversation = self.history.find(resume).id
            earlier = [msgspec.json.decode(each, type=Message) for each in self.history.messages(self.conversation)]
        earlier += prior
        if earlier:
            guard.gate.session.secrets.refresh()
        self.messages = [self._recalled(message) for message in earlier]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @built_once
    def history(self) -> Conversations:
        session = self.guard.gate.session
        return Conversations(session.audit.database, session.caller)

    def reply(self, text: str, *, on_text: OnText | None = None, on_tool: OnTool | None = None) -> Reply:
        """`on_text` gets all that the model says, as it becomes safe to show. Raises when the model cannot be had.

        The text is never read as a slash command. Calls from several threads take turns.
        """
        with self._replying:
            self._stop = self._under_way = Stop()
            try:
                request = self._guardrails.prompt(text)
                if not request.strip():
                    raise BadMessage("The message is empty.")
                with self.guard.turn(request):
                    return self._work(request, on_text, on_tool or (lambda _: None))
            except Blocked as error:
                return Reply("", "blocked", str(error))
            except (Stopped, Interrupted):
                return Reply("", "interrupted", "Interrupted.")
            except BadMessage:
                raise
            except HermaError as error:
                raise HermaError(self._guardrails.clean(str(error))) from None
            finally:
                self._under_way = None

    def interrupt(self) -> None:
        """Ends the reply under way, with its command, approval or model call. Safe from any thread."""
        if (stop := self._under_way) and not stop.is_set():
            stop.set()
            threading.Thread(target=self._keep_interrupting, args=(stop,), daemon=True).start()

    def tell(self, note: str) -> None:
        """Something that the model should know when it is next asked, such as that its changes were undone."""
        self._note += f"[{self._guardrails.clean(note)}]\n"

    def close(self) -> None:
        self.interrupt()
        with self._replying:
            if toolbox := self.__dict__.pop("_toolbox", None):
                toolbox.close()

    @built_once
    def _toolbox(self) -> Toolbox:
        return Toolbox(self.guard, self._guardrails, self.notify)

    @built_once
    def _system(self) -> str:
        parts = (*instructions(self.guard, self.notify), *self._toolbox.prompts())
        return self._guardrails.clean("\n\n".join(filter(None, parts)))

    def _work(self, request: str, on_text: OnText | None, on_tool: OnTool) -> Reply:
        unsaved = [Message("user", request, note=self._note)]
        budget = self.guard.config.settings.agent.max_turns
        for _ in range(budget):
            stream = self._guardrails.reply_stream(on_text) if on_text else None
            try:
                completion = self._ask(unsaved, stream)
            except Stopped:
                shown_so_far = "".join(stream.passed_on) if stream else ""
                self._keep([*unsaved, Message("assistant", shown_so_far + _NOT_FINISHED)], request)
                raise
            said = completion.text
            if on_text and said and not stream:
                on_text(said)
            calls = tuple(map(self._cleaned, completion.calls))
            results: list[str] = []
            try:
                for call, shown in zip(completion.calls, calls, strict=True):
                    cut_short = completion.cut_short if call is completion.calls[-1] else ""
                    results.append(self._run(call, shown, cut_short, on_tool))
            finally:
                # However the step ends, every call gets a result, or no provider would take the conversation again.
                results += [_NOT_RUN] * (len(calls) - len(results))
                answers = [Message("tool", text, answers=call.id) for call, text in zip(calls, results, strict=True)]
                step = Message("assistant", said, calls, reasoning=self._own(completion.reasoning))
                self._keep([*unsaved, step, *answers], request)
                unsaved = []
            if not calls:
                if completion.cut_short:
                    return Reply(said, "cut_short", completion.cut_short)
                return Reply(said, notice="" if said.strip() else "The model ended its turn without a word.")
            self._stop.check()
        return Reply("", "out_of_steps", f"Stopped after {budget} steps (agent.max_turns). Say so to go on.")

    def _ask(self, unsaved: list[Message], stream: ReplyStream | None) -> Completion:
        """A request joins the conversation only once the model has taken it, so a failed one can be typed again."""
        tools = list(self._toolbox.tools().values())
        fixed = len(self._system) + len(msgspec.json.encode([(each.description, each.parameters) for each in tools]))
        room = self._room

        def for_messages(room: int) -> int:
            return max(int(room * (1 - _SHARE_OF_ANSWER)) - fixed, 0)

        def restart() -> bool:
            """A person can be told that an answer starts again, and a program cannot."""
            return not stream or stream.restart() or self._is_watched

        while True:
            messages = fitted([*self.messages, *unsaved], for_messages(room))
            size = fixed + sum(map(size_of, messages))
            if size > self._room and len(messages) == 1 and unsaved:
                raise BadMessage("The message is too long for model.context_length. Send less at a time.")
            try:
                completion = self.model.complete(
                    Prompt(self._system, messages, tools), stream.feed if stream else None, self._stop, restart
                )
                break
            except TooLong as error:
                room = min(room, size) * 2 // 3
                if fitted(messages, for_messages(room)) == messages or room < fixed:
                    self.notify(str(error))
                    raise BadMessage("The message is too long for the model. Send less at a time.") from None
        said = self._guardrails.reply(completion.text)
        if len(messages) < len(self.messages) + len(unsaved):
            self.notify("The conversation has outgrown the model, which no longer sees its oldest part.")
        self._room, self.messages = room, messages[: len(messages) - len(unsaved)]
        if stream:
            stream.finish()
        return replace(completion, text=said)

    def _run(self, call: ToolCall, shown: ToolCall, cut_short: str, on_tool: OnTool) -> str:
        self._stop.check()
        arguments = arguments_of(shown)
        on_tool(ToolEvent(shown.name, arguments))
        self._stop.check()
        if cut_short:
            result, has_failed = f"{cut_short} {_CUT_OFF}", True
        else:
            result, has_failed = self._toolbox.run(call, self._stop.check)
        on_tool(ToolEvent(shown.name, arguments, result, has_failed))
        return result

    def _cleaned(self, call: ToolCall) -> ToolCall:
        """The call as the conversation keeps it: redacted, and always well formed."""
        clean, arguments = self._guardrails.clean, {}
        with suppress(HermaError):
            arguments = redacted(arguments_of(call), clean)
        name = clean(call.name)
        is_name = len(name) <= 128 and name.isascii() and name.replace("-", "_").isidentifier()
        return ToolCall(clean(call.id), name if is_name else "unknown", msgspec.json.encode(arguments).decode())

    def _recalled(self, message: Message) -> Message:
        clean, text = self._guardrails.clean, self._guardrails.recalled(message)
        calls = tuple(map(self._cleaned, message.calls))
        reasoning = message.reasoning if message.reasoning and message.reasoning.author == self._author else None
        return Message(message.role, text, calls, clean(message.answers), self._own(reasoning), clean(message.note))

    def _own(self, reasoning: Reasoning | None) -> Reasoning | None:
        if reasoning is None:
            return None
        return replace(reasoning, text=reasoning.text and self._guardrails.clean(reasoning.text), author=self._author)

    def _keep(self, messages: list[Message], request: str) -> None:
        self.messages += messages
        self._note = ""
        if self._keeps_history:
            title = " ".join(request[: 4 * _LONGEST_TITLE].split())[:_LONGEST_TITLE]
            stored = list(map(self._guardrails.storable, messages))
            try:
                self.conversation = self.history.append(self.conversation, title, stored)
            except HermaError as error:
                self.notify(f"This step could not be saved: {error}")

    def _keep_interrupting(self, stop: Stop) -> None:
        """A command that was still being judged or checkpointed would miss a single interrupt."""
        while self._under_way is stop:
            self.guard.interrupt()
            time.sleep(_INTERRUPT_AGAIN_SECONDS)
