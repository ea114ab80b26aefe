from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta

from herma.config.schema.section import Section

DmBehavior = Literal["pair", "ignore"]
Ids = str | tuple[str, ...]
_CHATS = Meta(description="When set, the only group chats in which it answers.")


class Gateway(Section, frozen=True):
    unauthorized_dm_behavior: Annotated[
        DmBehavior | None, Meta(description="Another spelling of the top-level setting, which it overrides.")
    ] = None
    workspaces: Annotated[
        str, Meta(min_length=1, description="Where each user in each chat gets a folder to work in.")
    ] = "~/herma-workspaces"
    owner_workspace: Annotated[str, Meta(description="A folder that owners' direct chats work in instead.")] = ""
    share_with_guests: Annotated[
        tuple[Literal["mcp_servers", "credentials"], ...],
        Meta(description="What guests and webhooks may use too: `mcp_servers`, `credentials`, or both."),
    ] = ()
    max_message_chars: Annotated[int, Meta(gt=0, description="A longer message is refused.")] = 16_000
    max_attachment_bytes: Annotated[int, Meta(ge=0, description="Of the text files with one message.")] = 100_000
    messages_per_minute: Annotated[int, Meta(gt=0, description="From one user, or to one webhook route.")] = 30
    max_waiting_messages: Annotated[int, Meta(gt=0, description="Unanswered messages in one conversation.")] = 20
    max_sessions: Annotated[int, Meta(gt=0, le=4096, description="Open sessions. Owners always get one.")] = 256
    idle_seconds: Annotated[float, Meta(gt=0, description="Until an idle session and its sandbox are closed.")] = 1800
    drain_seconds: Annotated[float, Meta(ge=0, description="How long SIGTERM lets work under way finish.")] = 30


class ChatPlatform(Section, frozen=True):
    unauthorized_dm_behavior: Annotated[DmBehavior | None, Meta(description="For this platform alone.")] = None
    require_mention: Annotated[bool, Meta(description="In a group, answer only when mentioned or replied to.")] = True
    base_url: Annotated[str, Meta(description="The platform's API, if not at its usual address.")] = ""
    pace_replies: Annotated[bool, Meta(description="Stay below the platform's published rates.")] = True


class Telegram(ChatPlatform, frozen=True):
    allowed_chats: Annotated[Ids, _CHATS] = ()


class Discord(ChatPlatform, frozen=True):
    allowed_channels: Annotated[Ids, _CHATS] = ()
    gateway_url: Annotated[str, Meta(description="Its WebSocket, if not at its usual address.")] = ""


class Slack(ChatPlatform, frozen=True):
    allowed_channels: Annotated[Ids, _CHATS] = ()


class Matrix(ChatPlatform, frozen=True):
    allowed_rooms: Annotated[Ids, _CHATS] = ()


class WebhookRoute(Section, frozen=True):
    secret_env: Annotated[str, Meta(min_length=1, description="The variable that holds the signing secret.")]
    prompt: Annotated[str, Meta(min_length=1, description="What to do with the body, which follows as data.")]
    signature: Annotated[Literal["standard", "github"], Meta(description="How the sender signs.")] = "standard"
    deliver: Annotated[str, Meta(description="Where the reply goes: PLATFORM or PLATFORM:CHAT.")] = ""


class Webhook(Section, frozen=True):
    host: Annotated[str, Meta(min_length=1, description="The address to listen on.")] = "127.0.0.1"
    port: Annotated[int, Meta(ge=1, le=65535, description="The port to listen on.")] = 8644
    max_body_bytes: Annotated[int, Meta(gt=0, description="A larger body is refused.")] = 100_000
    routes: Annotated[dict[str, WebhookRoute], Meta(description="What is served at /webhooks/NAME.")] = {}
