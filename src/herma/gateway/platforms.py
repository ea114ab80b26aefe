"""The chat platforms, and how their ids are written."""

import re
from collections.abc import Iterable
from types import MappingProxyType

from msgspec import Struct

from herma.config.loading import Config
from herma.config.schema.gateway import ChatPlatform
from herma.model import HermaError

# A comment and a bullet each stay whole, so that they are reported, and that no number or star in them lets anyone in.
# systemd and Docker leave a comment in a variable's value.
_ENTRY = r"(?<!\S)#.*|\* +[^\s,;]+|[^\s,;，、]+"


class Platform(Struct, frozen=True):
    name: str
    tokens: tuple[str, ...]
    """The variables that hold its credentials."""
    chats_key: str
    user_pattern: str
    chat_pattern: str
    direct_chat_pattern: str = "(?!)"
    """Where an id shows that its chat is a direct one."""
    chat_has_users_id: bool = False

    def settings(self, config: Config) -> ChatPlatform:
        section: ChatPlatform = getattr(config.settings, self.name)
        return section

    def is_configured(self, config: Config) -> bool:
        return any((config.variable(name) or "").strip() for name in self.tokens)

    def spelled(self, typed: str) -> str:
        """An id as the platform sends it. People paste mentions, such as `<@123>`, or write `discord:123`."""
        text = re.sub(r"^<[@#]!?(\w+)(?:\|.*)?>$", r"\1", re.sub(f"(?i)^{self.name}:", "", typed.strip()))
        return text.upper() if self.name == "slack" and text.isascii() else text

    def is_user(self, text: str) -> bool:
        return re.fullmatch(self.user_pattern, text, re.ASCII) is not None

    def is_chat(self, text: str) -> bool:
        return re.fullmatch(self.chat_pattern, text, re.ASCII) is not None


PLATFORMS = MappingProxyType(
    {
        each.name: each
        for each in (
            Platform("telegram", ("TELEGRAM_BOT_TOKEN",), "allowed_chats", r"\d{1,20}", r"-?\d{1,20}", r"\d+", True),
            Platform("discord", ("DISCORD_BOT_TOKEN",), "allowed_channels", r"\d{1,20}", r"\d{1,20}"),
            Platform(
                "slack",
                ("SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"),
                "allowed_channels",
                r"[UW]\w{1,30}",
                r"[CGD]\w{1,30}",
                r"D\w+",
            ),
            Platform("matrix", ("MATRIX_ACCESS_TOKEN",), "allowed_rooms", r"@[!-9;-~]+:[!-~]+", r"![!-~]{1,254}"),
        )
    }
)


def platform_named(name: str) -> Platform:
    if (platform := PLATFORMS.get(name.strip().lower())) is None:
        raise HermaError(f"There is no platform {name[:40]!a}. There are: {', '.join(PLATFORMS)}.")
    return platform


def listed(value: str | Iterable[str] | None) -> list[str]:
    """The entries of a list as people type it: with commas, semicolons or spaces, in brackets or in quotes."""
    text = value if isinstance(value, str) else "\n".join(value or ())
    entries = (each.strip("[]\"'“”‘’\u200b\u200e\u200f\ufeff") for each in re.findall(_ENTRY, text))
    return list(dict.fromkeys(filter(None, entries)))
