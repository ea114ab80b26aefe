"""What an adapter gives the gateway and gets from it. An adapter translates, and decides nothing."""

import asyncio
from abc import ABC, abstractmethod
from importlib import import_module
from typing import ClassVar, Protocol

from msgspec import Struct

from herma.config.loading import Config
from herma.extras import install_line
from herma.gateway.attachments import Attachment
from herma.model import HermaError


class Message(Struct, frozen=True):
    platform: str
    chat: str
    user: str
    text: str
    """The sender's own words."""
    is_direct: bool
    id: str = ""
    name: str = ""
    reply_to: str = ""
    is_addressed: bool = False
    """Whether it mentions the bot or replies to it."""
    parent_chat: str = ""
    """The channel that a thread is in."""
    attachments: tuple[Attachment, ...] = ()
    problem: str = ""
    """Why it cannot be read, for its sender."""


class Button(Struct, frozen=True):
    label: str
    value: str


class Inbox(Protocol):
    def receive(self, message: Message) -> None:
        """Returns at once and never raises. Call it in the order in which messages came."""

    async def press(self, platform: str, chat: str, user: str, value: str) -> str | None:
        """A button was pressed. Returns what to show that user alone; None for a stranger, who gets no sign."""

    def admits(self, platform: str, user: str) -> bool: ...


class TryAgain(Exception):
    """The platform is busy or cannot be reached."""

    def __init__(self, cause: object, seconds: float | None = None) -> None:
        super().__init__(str(cause))
        self.seconds = seconds


class Pace(Struct, frozen=True):
    """Seconds between two messages."""

    direct: float = 0
    group: float = 0
    overall: float = 0


class Channel(ABC):
    longest: ClassVar[int]
    """Of one message, once escaped, in UTF-16 units."""
    pace: ClassVar[Pace] = Pace()
    is_connected: asyncio.Event

    def __init__(self, config: Config) -> None:
        self.config = config
        self.is_connected = asyncio.Event()

    @abstractmethod
    async def listen(self, inbox: Inbox) -> None:
        """Until cancelled. `HermaError` says that only the operator can help; after any other it is called again."""

    @abstractmethod
    async def send(self, chat: str, text: str, buttons: tuple[Button, ...]) -> str:
        """Sends text that is escaped and fits, with no mention or preview. Returns the message's id."""

    async def show_typing(self, chat: str) -> None:  # noqa: B027 - not every platform has such a sign
        pass

    async def close(self) -> None:  # noqa: B027 - most have nothing left once `listen` has ended
        pass

    def escaped(self, text: str) -> str:
        return text

    def is_group(self, chat: str) -> bool:
        return False

    def variable(self, name: str) -> str:
        value = (self.config.variable(name) or "").strip()
        if not value:
            raise HermaError(f"{name} is not set. Put it in the profile's .env.")
        if not (value.isascii() and value.isprintable()) or " " in value:
            raise HermaError(f"{name} holds a space or an unusual character. Copy it again.")
        return value


def open_channel(config: Config, platform: str) -> Channel:
    """Connects nowhere yet."""
    try:
        module = import_module(f"herma.gateway.channels.{platform}")
    except ModuleNotFoundError:
        raise HermaError(f"{platform.title()} needs an extra: {install_line(platform)}") from None
    channel: Channel = getattr(module, platform.title())(config)
    return channel
