"""Files that come with a message. Text reaches the model as data from outside; the rest is named as unread."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence

from msgspec import Struct

from herma.model import HermaError

_MOST_FILES = 10
_DOWNLOAD_SECONDS = 30
_ONLY_TEXT = "only UTF-8 text files can be read"


class Attachment(Struct, frozen=True):
    name: str
    fetch: Callable[[int], Awaitable[bytes]] | None = None
    """It may stop once it has more than so many bytes. None for what cannot be text, such as a voice message."""


async def download(url: str, most: int, token: str = "", follows_redirects: bool = False) -> bytes:
    """From the platform's own file server, and never from an address that a sender chose."""
    import httpx2

    headers = {"Accept-Encoding": "identity"} | ({"Authorization": f"Bearer {token}"} if token else {})
    client, data = await asyncio.to_thread(httpx2.AsyncClient, follow_redirects=follows_redirects), b""
    async with client, client.stream("GET", url, headers=headers) as response:
        if not response.is_success:
            raise HermaError(f"the platform answered {response.status_code}")
        async for piece in response.aiter_raw():
            if len(data := data + piece) > most:
                break
    return data


async def read_attachments(attachments: Sequence[Attachment], most: int) -> tuple[list[tuple[str, str]], list[str]]:
    """Each name with its text, of `most` bytes together, and a sentence for each file that was left out."""
    texts, unread, room = [], [], most
    for each in attachments[:_MOST_FILES]:
        name = " ".join(each.name[:80].split())
        try:
            text = await _text_of(each, room, most)
        except HermaError as error:
            unread.append(f"Not read: {name} ({error}).")
        else:
            texts.append((name, text))
            room -= len(text.encode())
    if len(attachments) > _MOST_FILES:
        unread.append(f"Not read: the files after the first {_MOST_FILES}.")
    return texts, unread


async def _text_of(attachment: Attachment, room: int, most: int) -> str:
    if attachment.fetch is None:
        raise HermaError(_ONLY_TEXT)
    try:
        data = await asyncio.wait_for(attachment.fetch(room), _DOWNLOAD_SECONDS)
    except Exception as error:
        logging.getLogger(__name__).warning("A file could not be downloaded: %s", str(error) or repr(error))
        raise HermaError("it could not be downloaded") from None
    if b"\0" in data:
        raise HermaError(_ONLY_TEXT)
    if len(data) > room:
        raise HermaError(f"a message's files may hold {most:,} bytes")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise HermaError(_ONLY_TEXT) from None
