"""The keys of Matrix's encrypted rooms. Nobody's devices are verified, so a homeserver is trusted to name them."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import nio  # type: ignore[import-untyped]

from herma.extras import install_line
from herma.gateway.channel import TryAgain

_KEY_SECONDS = 10
"""How long a message waits for its key, which travels apart from it."""


class Client(nio.AsyncClient):  # type: ignore[misc]
    def _handle_timeline_event(self, event: Any, room_id: str, *more: Any) -> Any:
        """Leaves decrypting to `Keys`. The library would believe a change of members that anyone had encrypted."""
        if not isinstance(event, nio.MegolmEvent):
            return super()._handle_timeline_event(event, room_id, *more)
        event.room_id = room_id
        return None


class Keys:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._held: list[tuple[str, Any, float]] = []

    @property
    def are_awaited(self) -> bool:
        return bool(self._held)

    async def load(self, folder: str) -> str:
        """Returns why encryption is not to be had, if it is not."""
        client = self._client
        if not nio.crypto.ENCRYPTION_ENABLED:
            return f"a library is missing. {install_line('matrix')}"
        if not client.device_id:
            return "MATRIX_ACCESS_TOKEN belongs to no device. Get one by logging in."
        client.store_path = folder
        client.load_store()
        client.olm.users_for_key_query.add(client.user_id)
        if isinstance(response := await client.keys_query(), nio.ErrorResponse):
            raise TryAgain(response)
        published = response.device_keys.get(client.user_id, {}).get(client.device_id, {}).get("keys")
        if published and client.olm.account.identity_keys["ed25519"] not in published.values():
            # Publishing ours would break that client, and nobody would accept a device whose keys have changed.
            self.close()
            return (
                "the device of MATRIX_ACCESS_TOKEN has keys that another client made, or that were lost. "
                "Get a token by a new log-in, and not from a client such as Element."
            )
        return ""

    async def exchange(self) -> None:
        """Between two syncs."""
        client = self._client
        if client.should_upload_keys:
            await client.keys_upload()
        await self.learn_devices()
        if client.should_claim_keys:
            await client.keys_claim(client.get_users_for_key_claiming())
        await client.send_to_device_messages()

    async def learn_devices(self) -> None:
        if self._client.should_query_keys:
            await self._client.keys_query()

    def in_order(self, events: list[tuple[str, Any]], admits: Callable[[str], bool]) -> list[tuple[str, Any]]:
        """Takes rooms' ids with new events. Gives those that need wait no longer, neither for a key nor their turn."""
        now, ready, waiting = time.monotonic(), [], set()
        held, self._held = [*self._held, *((chat, event, now) for chat, event in events)], []
        for chat, event, since in held:
            sender = event.source["sender"]
            if is_locked := bool(isinstance(event, nio.MegolmEvent) and self._client.olm and admits(sender)):
                with suppress(nio.EncryptionError):
                    event, is_locked = self._client.decrypt_event(event), False
            if (is_locked and now - since < _KEY_SECONDS) or (chat, sender) in waiting:
                waiting.add((chat, sender))
                self._held.append((chat, event, since))
            elif isinstance(event, nio.RoomMessage | nio.MegolmEvent):  # a malformed one could name any sender
                ready.append((chat, event))
        return ready

    def close(self) -> None:
        if store := self._client.store:
            store.database.close()
        self._client.olm = self._client.store = None
