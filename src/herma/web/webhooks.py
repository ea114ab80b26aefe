"""The HTTP side of the gateway's webhooks."""

import asyncio

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from herma.gateway.webhooks import Webhooks
from herma.web.serving import listen, read_body, serve_until

_DRAIN_SECONDS = 2


class WebhookServer:
    def __init__(self, webhooks: Webhooks) -> None:
        self._webhooks = webhooks

    async def serve(self, stopping: asyncio.Event) -> None:
        # Not a redirect, which would lead past the proxy in front, and which senders do not follow.
        paths = ("/webhooks/{name}", "/webhooks/{name}/")
        app = Starlette(routes=[Route(path, self._receive, methods=["POST"]) for path in paths])
        settings = self._webhooks.settings
        listener = listen(self._webhooks.config, "webhook", settings.host, settings.port)
        await serve_until(stopping, app, listener, _DRAIN_SECONDS)

    async def _receive(self, request: Request) -> Response:
        body = await read_body(request, self._webhooks.settings.max_body_bytes)
        status, message = await self._webhooks.accept(request.path_params["name"], request.headers, body)
        return PlainTextResponse(message, status, {"Retry-After": "60"} if status in (429, 503) else None)
