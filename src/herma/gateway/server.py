"""Runs the channels and any other services until told to stop, and then drains them."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Protocol

from herma.config.loading import Config
from herma.gateway.approver import deny_abandoned
from herma.gateway.channel import Channel, open_channel
from herma.gateway.door import Door
from herma.gateway.outbox import Outbox
from herma.gateway.pairing import Pairing
from herma.gateway.platforms import PLATFORMS
from herma.gateway.progress import Progress
from herma.gateway.seats import check_workspaces
from herma.gateway.sessions import Sessions
from herma.gateway.trail import Trail
from herma.gateway.trust import check_is_confined, configured_trust, read_trust, trust_warnings
from herma.gateway.webhooks import Webhooks
from herma.guard.guardrails import patterns_of
from herma.model import HermaError
from herma.models.endpoints import main_endpoint
from herma.store.requests import Requests

GRACE_SECONDS = 20
"""The most that stopping takes beyond `gateway.drain_seconds`."""
_TIDY_SECONDS = 0.25
_SECONDS_BETWEEN_REFUSAL_ROWS = 600
_CONNECT_SECONDS = 10
_LONGEST_PAUSE = 60
_log = logging.getLogger(__name__)


class Service(Protocol):
    async def serve(self, stopping: asyncio.Event) -> None:
        """Returns once it has drained. Raising stops the gateway."""


class Gateway:
    """Making one checks the settings, and connects nowhere. Add to `services` before `serve`."""

    def __init__(self, config: Config, channels: Mapping[str, Channel] | None = None) -> None:
        self.config = config
        self._trust = configured_trust(config)
        for platform in PLATFORMS:
            check_is_confined(config, read_trust(config, platform))
        check_workspaces(config)
        patterns_of(config)
        self.channels = channels or {platform: open_channel(config, platform) for platform in self._trust}
        self.trail = Trail(config)
        self.sessions = Sessions(config.settings.gateway)
        self.services: dict[str, Service] = {}
        self._outbox = Outbox(self.channels, self._trust, self.trail.secrets)
        self.deliver = self._outbox.deliver
        self.webhooks = Webhooks(config, self.trail, self._outbox, self.sessions)

    def warnings(self) -> list[str]:
        found = trust_warnings(self.config, Pairing(self.config.profile_dir).users())
        if not self.channels:
            return ["No chat platform has a token, such as TELEGRAM_BOT_TOKEN, so everyone is refused.", *found]
        return found

    async def serve(
        self, stopping: asyncio.Event, on_ready: Callable[[tuple[str, ...]], object] = lambda _: None
    ) -> None:
        """Only with the profile's lock held. If one part fails, the rest drain and then the failure is raised."""
        for warning in self.warnings():
            _log.warning("%s", warning)
        if self.channels or self.webhooks.settings.routes:
            try:
                main_endpoint(self.config)
            except HermaError as error:
                _log.warning("No message can be answered yet: %s", error)
        deny_abandoned(Requests(self.trail.database))
        door = Door(self.config, self._trust, self.trail, self._outbox, self.sessions)
        listeners = [asyncio.create_task(_keep_listening(*each, door)) for each in self.channels.items()]
        services = [asyncio.create_task(service.serve(stopping)) for service in self.services.values()]
        progress = Progress(self.config.profile_dir, self.sessions, self._outbox)
        announcing = asyncio.create_task(self._announce(on_ready))
        upkeep = map(asyncio.create_task, (self._keep_tidy(door), self._keep_recording_refusals(), progress.follow()))
        tasks = [*listeners, *services, announcing, *upkeep]

        def stop_if_failed(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and task.exception():
                stopping.set()

        for task in tasks:
            task.add_done_callback(stop_if_failed)
        try:
            await stopping.wait()
            announcing.cancel()
            await self._drain(door, services)
        finally:
            for task in (everything := [*tasks, *self._outbox.errands.tasks]):
                task.cancel()
            endings = await asyncio.gather(*everything, return_exceptions=True)
            await asyncio.gather(*(channel.close() for channel in self.channels.values()), return_exceptions=True)
            await self.trail.record_refusals()
            await asyncio.get_running_loop().shutdown_default_executor()  # a cancelled write may still be going on
            progress.finish()
            self.trail.database.close()
        for ending in endings[: len(tasks)]:
            if isinstance(ending, Exception):
                raise HermaError(self.trail.secrets.redact(str(ending) or repr(ending)))
        _log.info("The gateway has stopped.")

    async def _drain(self, door: Door, services: list[asyncio.Task[None]]) -> None:
        """The channels stay open meanwhile, for the last replies."""
        deadline = time.monotonic() + self.config.settings.gateway.drain_seconds + GRACE_SECONDS / 2
        self.sessions.is_draining = True
        door.withdraw_requests()
        await self.sessions.drain()
        if services:
            await asyncio.wait(services, timeout=max(deadline - time.monotonic(), 0))
        await self._outbox.errands.finish(GRACE_SECONDS / 4)

    async def _announce(self, on_ready: Callable[[tuple[str, ...]], object]) -> None:
        # A service that cannot start says so at once. A platform that is down is not waited for.
        await asyncio.sleep(0.05)
        with suppress(TimeoutError):
            async with asyncio.timeout(_CONNECT_SECONDS):
                for channel in self.channels.values():
                    await channel.is_connected.wait()
        on_ready(names := (*self.channels, *self.services))
        _log.info("The gateway is running: %s.", ", ".join(names) or "nothing is configured")

    async def _keep_tidy(self, door: Door) -> None:
        while True:
            await asyncio.sleep(_TIDY_SECONDS)
            for part in (self.sessions, self._outbox, door):
                part.tidy()

    async def _keep_recording_refusals(self) -> None:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_REFUSAL_ROWS if await self.trail.record_refusals() else _TIDY_SECONDS)


async def _keep_listening(platform: str, channel: Channel, door: Door) -> None:
    pause = 0.5
    while True:
        began, cause = time.monotonic(), "the connection ended"
        try:
            await channel.listen(door)
        except HermaError:
            raise
        except Exception as error:
            cause = str(error) or repr(error)
        pause = 0.5 if time.monotonic() - began > _LONGEST_PAUSE else min(pause * 2, _LONGEST_PAUSE)
        _log.warning("Lost %s (%s). Trying again in %g s.", platform, cause, pause)
        await asyncio.sleep(pause)
