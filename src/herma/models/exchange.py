"""One request to a model, and its answer.

The providers' SDKs are not used. They take longer to load than all of Herma, take keys and headers from the
environment, and join the pieces of a stream only as their own provider cuts them.
"""

from collections.abc import Callable
from types import ModuleType

import httpx2
import msgspec

from herma.config.loading import Config
from herma.model import HermaError
from herma.models import anthropic_protocol, openai_protocol
from herma.models.draft import MOST_CHARACTERS, Draft, Unusable, too_long
from herma.models.endpoints import Endpoint
from herma.models.failures import Passing, Rejected
from herma.models.messages import Completion, Prompt
from herma.models.stopping import Stop
from herma.models.transport import post

_MOST_BYTES = 4 * MOST_CHARACTERS


def exchange(
    config: Config, endpoint: Endpoint, key: str, prompt: Prompt, on_text: Callable[[str], object], stop: Stop
) -> Completion:
    """Raises `Rejected` for the endpoint's own errors, and `Passing` when no whole answer came."""
    protocol = anthropic_protocol if endpoint.is_anthropic else openai_protocol
    settings, draft, model = config.settings.model, Draft(on_text), f"The model at {endpoint.base_url}"
    stop.check()
    try:
        with post(
            config, protocol.request(endpoint, key, prompt, settings.max_tokens), stop, draft.pass_on
        ) as response:
            _read(response, protocol, draft)
    except httpx2.ConnectError as error:
        raise Passing(f"{model} cannot be reached ({error}).") from None
    except httpx2.TimeoutException:
        if not draft.is_whole:
            raise HermaError(f"{model} was silent for {settings.timeout:g} s.") from None
    except httpx2.HTTPError:
        pass  # The draft knows whether all of the answer had come.
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise Passing(f"{model} did not answer as this API does. Check model.base_url.") from None
    except Unusable as error:
        raise Passing(f"{model} failed: {error}.") from None
    finally:
        stop.check()  # A call that is stopped fails in any of these ways.
    if not draft.is_whole:
        raise Passing(f"{model} failed: its answer broke off.")
    return draft.finish()


def _read(response: httpx2.Response, protocol: ModuleType, draft: Draft) -> None:
    if not response.is_success:
        raise Rejected(response.status_code, _body(response).decode(errors="replace"), response.headers)
    # Some servers answer in one piece although they were asked for a stream.
    if "text/event-stream" not in response.headers.get("content-type", "").lower():
        body = _body(response)
        if not body.lstrip().startswith((b"data:", b"event:", b":")):
            protocol.take_whole(body, draft)
            return
        # Others stream under the wrong content type.
        response = httpx2.Response(
            200, headers={"content-type": "text/event-stream"}, content=body, request=response.request
        )
    # Reading on to the body's end keeps the connection for the next call. Without framing, that end may never come.
    is_framed = "content-length" in response.headers or "transfer-encoding" in response.headers
    for event in httpx2.EventSource(response, max_event_size=_MOST_BYTES):
        if event.data:
            protocol.take_event(event.data, draft)
        if draft.is_whole and not is_framed:
            return


def _body(response: httpx2.Response) -> bytes:
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > _MOST_BYTES:
            raise too_long()
    return bytes(body)
