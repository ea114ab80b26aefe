"""Redacts a command's output as it comes, passes it on, and keeps a bounded part of it."""

from herma.backends.protocol import OnOutput, Stream
from herma.guard.secrets import Secrets

_TAIL = 8000


class Output:
    """Past the cap it keeps the start and the end, where the cause and the result of a failure are."""

    def __init__(self, secrets: Secrets, cap: int, listener: OnOutput | None) -> None:
        self._redactors = {"stdout": secrets.stream(), "stderr": secrets.stream()}
        self._half = max(cap // 2, 1)
        self._listener = listener
        self._kept = bytearray()
        self.left_out = 0

    def feed(self, stream: Stream, data: bytes) -> None:
        self._emit(stream, self._redactors[stream].feed(data))

    def remark(self, text: str) -> None:
        """A line of Herma's own, once the command has ended."""
        is_mid_line = self.tail()[-1:] not in ("", "\n")
        self.feed("stderr", b"\n" * is_mid_line + f"herma: {text}\n".encode(errors="replace"))

    def tail(self) -> str:
        """Once the command has ended."""
        self._emit("stdout", self._redactors["stdout"].finish())
        self._emit("stderr", self._redactors["stderr"].finish())
        return self._kept[-_TAIL:].decode(errors="replace")

    def finish(self) -> str:
        self.tail()
        self._trim()
        if self.left_out:
            self._kept[self._half : self._half] = b"\n[... %d bytes left out ...]\n" % self.left_out
        return self._kept.decode(errors="replace")

    def _emit(self, stream: Stream, data: bytes) -> None:
        if not data:
            return
        self._kept += data
        if len(self._kept) > 4 * self._half:
            self._trim()
        if self._listener:
            self._listener(stream, data)

    def _trim(self) -> None:
        if (excess := len(self._kept) - 2 * self._half) > 0:
            del self._kept[self._half : self._half + excess]
            self.left_out += excess
