"""Discord, over its WebSocket. The library keeps to the rate limits, and resumes a dropped connection."""

import re
from functools import partial

import aiohttp
import discord
import yarl

from herma.config.loading import Config
from herma.gateway.attachments import Attachment, download
from herma.gateway.channel import Button, Channel, Inbox, Message, TryAgain
from herma.model import HermaError

# A backslash would break a link, so a bare one is left alone up to the first character that could be markup.
_MARKUP = r"(https?://[\w./?&=%#+:,-]+)|[\\*_~`|<>\[\]@:#-]"


class Discord(Channel):
    longest = 2000

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._token = self.variable("DISCORD_BOT_TOKEN")
        self._client: discord.Client | None = None

    async def listen(self, inbox: Inbox) -> None:
        settings = self.config.settings.discord
        # The library has no option for any of these. Voice is not used, so its warnings would only puzzle.
        discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False
        if settings.base_url:
            discord.http.Route.BASE = settings.base_url.rstrip("/")
        if settings.gateway_url:
            discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(settings.gateway_url)
        try:
            async with _Client(inbox) as self._client:
                await self._client.login(self._token)
                self.is_connected.set()
                await self._client.connect()
        except discord.LoginFailure:
            raise HermaError("Discord does not accept DISCORD_BOT_TOKEN.") from None
        except discord.PrivilegedIntentsRequired:
            raise HermaError("Switch on the bot's Message Content intent in Discord's developer portal.") from None
        finally:
            self.is_connected.clear()

    async def send(self, chat: str, text: str, buttons: tuple[Button, ...]) -> str:
        assert self._client
        view = discord.ui.View(timeout=None)
        for button in buttons:
            view.add_item(discord.ui.Button(label=button.label, custom_id=button.value))
        view.stop()  # or the library would keep it for ever; presses arrive all the same
        try:
            sent = await self._client.get_partial_messageable(int(chat)).send(
                text, view=view, allowed_mentions=discord.AllowedMentions.none(), suppress_embeds=True
            )
        except (discord.DiscordServerError, aiohttp.ClientError, OSError) as error:
            raise TryAgain(error) from None
        return str(sent.id)

    async def show_typing(self, chat: str) -> None:
        assert self._client
        await self._client.get_partial_messageable(int(chat)).typing()

    def escaped(self, text: str) -> str:
        return re.sub(_MARKUP, lambda found: found[1] or f"\\{found[0]}", text)


class _Client(discord.Client):
    def __init__(self, inbox: Inbox) -> None:
        super().__init__(intents=discord.Intents(guilds=True, messages=True, message_content=True), max_messages=None)
        self._inbox = inbox

    async def on_message(self, message: discord.Message) -> None:
        if message.author.bot or message.webhook_id or message.is_system() or not self.user:
            return
        text, mentions = re.subn(f"<@!?{self.user.id}>", "", message.content)
        self._inbox.receive(
            Message(
                "discord",
                str(message.channel.id),
                str(message.author.id),
                text,
                isinstance(message.channel, discord.DMChannel),
                str(message.id),
                message.author.name,
                str(message.reference.message_id or "") if message.reference else "",
                bool(mentions) or any(each.id == self.user.id for each in message.mentions),
                str(getattr(message.channel, "parent_id", "")),
                tuple(Attachment(each.filename, partial(download, each.url)) for each in message.attachments),
            )
        )

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        value = str(dict(interaction.data or {}).get("custom_id", ""))
        note = await self._inbox.press("discord", str(interaction.channel_id), str(interaction.user.id), value)
        if note:
            await interaction.response.send_message(note, ephemeral=True)
        elif note is not None:
            await interaction.response.defer()
