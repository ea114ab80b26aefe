"""Asks a model, moving through its keys and trying again where that can help."""

import time
from collections.abc import Callable

from msgspec.structs import replace

from herma.config.loading import Config
from herma.model import HermaError
from herma.models.endpoints import Endpoint
from herma.models.exchange import exchange
from herma.models.failures import NOT_ACCEPTED, OUT_OF_QUOTA, RATE_LIMITED, Passing, Rejected, TooLong
from herma.models.keys import Key, KeyPool, clean_key, when
from herma.models.messages import Completion, Prompt
from herma.models.stopping import Stop

_PAUSES = (0.2, 1.0, 2.0)
_LONGEST_WAIT = 10
# A person who sees the wait, and can end it, would sooner wait than lose the turn.
_WATCHED_PAUSES = (5.0, 15.0, 30.0)
_LONGEST_WATCHED_WAIT = 60
_RESTS = {RATE_LIMITED: 60, OUT_OF_QUOTA: 3600, NOT_ACCEPTED: 300}
_REST_OF_ONLY_KEY = 2
_LONGEST_QUOTE = 2000


class Model:
    """Cheap to make. Connections are shared across the process."""

    def __init__(
        self,
        config: Config,
        endpoint: Endpoint,
        on_notice: Callable[[str], object] = lambda _: None,
        *,
        is_watched: bool = False,
    ) -> None:
        """`is_watched` says that a person reads the notices as they come."""
        self.endpoint = endpoint
        self._config = config
        self._on_notice = on_notice
        self._is_watched = is_watched
        self._pool = KeyPool(config.profile_dir)
        self._unpooled: Key | None = None

    def complete(
        self,
        prompt: Prompt,
        on_text: Callable[[str], object] | None = None,
        stop: Stop | None = None,
        restart: Callable[[], bool] = lambda: False,
    ) -> Completion:
        """Once `on_text` has had a piece of an answer, a failure is final unless `restart` can take it back."""
        stop, has_begun = stop or Stop(), False

        def pass_on(text: str) -> None:
            nonlocal has_begun
            if on_text:
                has_begun = True
                on_text(text)

        def may_repeat() -> bool:
            return not has_begun or restart()

        attempt = 0
        while True:
            try:
                return self._with_each_key(prompt, pass_on, stop, may_repeat)
            except Passing as failure:
                if (pause := self._pause_after(failure, attempt)) is None or not may_repeat():
                    raise HermaError(str(failure)) from None
                if self._is_watched:
                    self._on_notice(f"{failure} Trying again" + (f" in {pause:.0f} s." if pause >= 1 else "."))
            stop.sleep(pause)
            attempt += 1

    def _pause_after(self, failure: Passing, attempt: int) -> float | None:
        is_patient = self._is_watched and failure.is_busy
        pauses = (*_PAUSES, *_WATCHED_PAUSES) if is_patient else _PAUSES
        if attempt >= len(pauses) or failure.wait > (_LONGEST_WATCHED_WAIT if is_patient else _LONGEST_WAIT):
            return None
        return max(pauses[attempt], failure.wait)

    def _with_each_key(
        self, prompt: Prompt, on_text: Callable[[str], object], stop: Stop, may_repeat: Callable[[], bool]
    ) -> Completion:
        tried, said = set[str](), ""
        while True:
            keys = self._keys()
            key = next((key for key in keys if key.rests_until <= time.time() and key.id not in tried), None)
            if key is None:
                raise self._all_spent(keys, said)
            try:
                return exchange(self._config, self.endpoint, key.api_key, prompt, on_text, stop)
            except Rejected as error:
                said = self._quoted(error, key)
                if not error.fault_of_key:
                    raise _explained(error, said) from None
                self._charge(key, error, said, is_only_key=len(keys) == 1)
            tried.add(key.id)
            if not may_repeat():
                raise HermaError(said)

    def _keys(self) -> list[Key]:
        if pooled := self._pool.stored(self.endpoint.base_url):
            self._unpooled = None
            return [replace(key, api_key=clean_key(key.api_key, f"The key {key.id}")) for key in pooled]
        if self._unpooled is None:
            name = next((name for name in self.endpoint.variables if (self._config.variable(name) or "").strip()), "")
            value = clean_key(self._config.variable(name) or "", name) if name else ""
            self._unpooled = Key(id=name, base_url=self.endpoint.base_url, api_key=value)
        return [self._unpooled]

    def _quoted(self, error: Rejected, key: Key) -> str:
        # Some servers quote the key that they refuse.
        words = " ".join((str(error).replace(key.api_key, "[key]") if key.api_key else str(error)).split())
        words = words[:_LONGEST_QUOTE].rstrip(".")
        return f"{self.endpoint.base_url} answered {error.status}" + (f": {words}." if words else ".")

    def _charge(self, key: Key, error: Rejected, said: str, *, is_only_key: bool) -> None:
        """A rest lets other keys go first. An only key needs none, and must work as soon as its account does."""
        fault, seconds = error.fault_of_key, error.retry_after
        if is_only_key and fault != RATE_LIMITED and (seconds is None or self._unpooled):
            if not key.api_key:
                raise HermaError(f"There is no key for this endpoint; `herma auth add` stores one. {said}")
            if self._unpooled:
                raise HermaError(f"The key in {key.id} is {fault}. {said}")
            raise HermaError(f"The key {key.name} is {fault}; `herma auth add` stores another. {said}")
        if self._unpooled:
            self._unpooled = replace(key, rests_until=time.time() + (seconds or 0), failure=fault)
        elif is_only_key:
            self._pool.rest(key, _REST_OF_ONLY_KEY if seconds is None else seconds, fault)
        else:
            self._pool.rest(key, _RESTS[fault] if seconds is None else seconds, fault)
            remedy = f" If it is wrong: herma auth remove {key.id}" if fault == NOT_ACCEPTED else ""
            self._on_notice(f"Key {key.name} is {fault}.{remedy}")

    def _all_spent(self, keys: list[Key], said: str) -> Passing:
        url, first = self.endpoint.base_url, min(keys, key=lambda key: key.rests_until)
        wait = first.rests_until - time.time()
        if len(keys) > 1:
            state = f"All {len(keys)} keys for {url} are spent. The first ({first.failure})"
        else:
            state = f"The key for {url} is {first.failure}. It"
        sooner = "; `herma auth reset` tries sooner" if wait > _LONGEST_WAIT and not self._unpooled else ""
        back = f"{state} comes back {when(first.rests_until)}{sooner}." if wait > 0 else ""
        return Passing(" ".join(filter(None, (said, back))), wait, is_busy=True)


def _explained(error: Rejected, said: str) -> HermaError:
    if error.is_too_long:
        return TooLong(said)
    if error.status >= 500 or error.status == 408:
        return Passing(said, error.retry_after or 0, is_busy=True)
    if error.status < 400:
        return HermaError(f"{said} Redirects are not followed; set the final address.")
    return HermaError(f"{said} Check model.base_url and model.default." if error.status in (404, 405) else said)
