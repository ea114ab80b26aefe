"""Redacts a stream in bounded memory, with the same result however it is split."""

from collections.abc import Callable

from herma.filters.secrets.finder import COLOUR
from herma.filters.secrets.keys import BARE_KEY_CUES, LINE_NUMBER, OPENERS, REACH_AFTER_HEADER
from herma.filters.secrets.rule import REACH, Span, regex

# A line is held until it ends. One that passes this size is released in windows, less a margin for a secret to end in.
_WINDOW = 256_000
_MARGIN = 32_000
# Rules look this far back, or further when a private key is near.
_CONTEXT = REACH + 1_000
_KEY_CONTEXT = REACH_AFTER_HEADER + _CONTEXT
# What follows wrapped base64 can show that it is a key's end, or that a known value runs on from it.
_HELD_BASE64 = 12_000
_KEY_CUES = tuple(cue.encode() for cue in (*OPENERS, *BARE_KEY_CUES))


class Stream:
    """One stream, for one thread. Whatever `feed` and `finish` return is safe to show."""

    def __init__(self, find: Callable[[bytes], list[Span]], mask: Callable[[bytes], bytes]) -> None:
        self._find = find
        self._mask = mask
        self._released = b""
        self._lines = b""
        self._open_line = bytearray()

    def feed(self, chunk: bytes) -> bytes:
        output = []
        position = 0
        while position < len(chunk):
            # Never past the window's end, so that a long line is cut at the same places whatever the chunks were.
            piece = chunk[position : position + _WINDOW - len(self._open_line)]
            position += len(piece)
            end = max(piece.rfind(b"\n"), piece.rfind(b"\r")) + 1
            if end:
                self._lines += self._open_line + piece[:end]
                self._open_line = bytearray(piece[end:])
                output.append(self._release(self._lines, _settled(self._lines)))
            else:
                self._open_line += piece
            if len(self._open_line) == _WINDOW:
                data = self._lines + self._open_line
                output.append(self._release(data, len(data) - _MARGIN))
                self._lines, self._open_line = b"", bytearray(self._lines)
        return b"".join(output)

    def finish(self) -> bytes:
        data = self._lines + self._open_line
        self._open_line.clear()
        return self._release(data, len(data))

    def _release(self, data: bytes, count: int) -> bytes:
        """Redacts the first `count` bytes in the light of their neighbours, and keeps the rest."""
        if not count:
            self._lines = data
            return b""
        text = self._released + data
        position = len(self._released)
        cut = position + count
        output: list[bytes] = []
        for start, end in self._find(text):
            if end > position and start < cut:
                output += (text[position:start], self._mask(text[max(start, position) : end]))
                position, cut = end, max(cut, end)
        output.append(text[position:cut])
        self._lines = text[cut:]
        near = text[max(cut - _KEY_CONTEXT, 0) : cut]
        plain = _without_colours(near)
        self._released = near if any(cue in plain for cue in _KEY_CUES) else near[-_CONTEXT:]
        return b"".join(output)


def _without_colours(data: bytes) -> bytes:
    return regex(COLOUR).sub(b"", data) if b"\x1b" in data else data


def _settled(lines: bytes) -> int:
    """How much of these whole lines no later text can turn into a secret."""
    end = len(lines)
    while end > max(len(lines) - _HELD_BASE64, 0):
        start = lines.rfind(b"\n", 0, end - 1) + 1
        line = _without_colours(lines[max(start, end - _CONTEXT) : end])
        if not _ends_in_base64(line):
            # The short last line of a key waits for the footer too.
            is_last = end == len(lines) and regex(rf"{LINE_NUMBER}[A-Za-z0-9+/]+=*[\r\n]+").fullmatch(line)
            if not (is_last and _ends_in_base64(_without_colours(lines[max(start - _CONTEXT, 0) : start]))):
                break
        end = start
    return end


def _ends_in_base64(line: bytes) -> bool:
    return regex(r"(?![0-9a-f]*$)[A-Za-z0-9+/]{60}").fullmatch(line.rstrip(b"\r\n")[-60:]) is not None
