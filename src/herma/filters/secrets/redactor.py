"""Swaps secrets for placeholders, and placeholders back for the secrets of the same file."""

from _blake2 import blake2s  # what `hashlib` re-exports, without the milliseconds that loading OpenSSL takes
from _thread import allocate_lock
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from herma.filters.secrets import blocks, commands, encoded, keys, nearby, protocols, settings, shapes
from herma.filters.secrets.finder import COLOUR, ESCAPE, Finder, blank
from herma.filters.secrets.known import known_rules, needles
from herma.filters.secrets.placeholder import DIGITS, EXACT, OPENING, RECOGNISABLE, find_placeholder
from herma.filters.secrets.rule import Rule, Span, decode, encode, regex
from herma.filters.secrets.stream import Stream
from herma.model import HermaError


class Redactor:
    """Safe to share between threads.

    `key` makes the placeholders stable and useless for guessing; a function is called when one is first needed.
    `secrets=False` leaves only the `extra` rules.
    """

    def __init__(
        self,
        key: bytes | Callable[[], bytes],
        known: Iterable[str] = (),
        *,
        secrets: bool = True,
        extra: Sequence[Rule] = (),
    ) -> None:
        self._key = key
        self._secrets = secrets
        self._hash: blake2s | None = None
        self._lock = allocate_lock()
        self._needles: dict[bytes, None] = {}
        self._extra = tuple(extra)
        self._finder: Finder | None = None
        self.add(*known)

    def add(self, *values: str) -> None:
        """Hides these values from now on, in open streams too. Short ones and plain words are ignored."""
        found = dict.fromkeys(needle for value in values for needle in needles(value))
        with self._lock:
            if self._secrets and not found.keys() <= self._needles.keys():
                self._needles |= found
                self._finder = None

    def count_known(self) -> int:
        return len(self._needles)

    def redact(self, text: str) -> str:
        data = encode(text)
        if not (spans := self._find(data)):
            return text
        output: list[bytes | memoryview] = []
        view, position = memoryview(data), 0
        for start, end in spans:
            output += (view[position:start], self._mask(data[start:end]))
            position = end
        return decode(b"".join((*output, view[position:])))

    def stream(self) -> Stream:
        return Stream(self._find, self._mask)

    def restore(self, new: str, current: str) -> str:
        """`new`, with each placeholder replaced by the text that it stands for in `current`, the same file as it is."""
        if not find_placeholder(new):
            return new
        data, wanted = encode(current), encode(new)
        meanings = self._meanings(data, self._find(data))
        uses = Counter(regex(EXACT).findall(wanted))
        if not uses.keys() <= meanings.keys():
            # A line that was shown alone can have been read differently.
            for line in set(data.splitlines(keepends=True)):
                for placeholder, texts in self._meanings(line, self._find(line)).items():
                    meanings.setdefault(placeholder, texts)
        # A file may hold a secret and also, literally, its placeholder. Only their order tells them apart.
        in_order = {each: iter(texts) for each, texts in meanings.items() if len(set(texts)) > 1}

        output: list[bytes] = []
        position = 0
        for found in regex(f"{EXACT}|{RECOGNISABLE}").finditer(wanted):
            placeholder = found[0]
            if placeholder not in meanings:
                if placeholder in data:
                    continue
                raise _refusal(placeholder, "did not come from this file as it is now, so the secret would be lost")
            if placeholder in in_order and uses[placeholder] != len(meanings[placeholder]):
                raise _refusal(placeholder, "stands in this file both for a secret and as plain text")
            text = next(in_order[placeholder]) if placeholder in in_order else meanings[placeholder][0]
            output += (wanted[position : found.start()], text)
            colours = _colours(text)
            position = found.end() + (len(colours) if wanted.startswith(colours, found.end()) else 0)
        return decode(b"".join((*output, wanted[position:])))

    def hidden(self, text: str) -> list[str]:
        """What `redact` takes out of the text."""
        data = encode(text)
        return [decode(data[start:end]) for start, end in self._find(data)]

    def _meanings(self, data: bytes, spans: list[Span]) -> dict[bytes, list[bytes]]:
        """For each placeholder in the redacted text, what each of its occurrences replaced."""
        places = [(start, self._placeholder(data[start:end]), data[start:end]) for start, end in spans]
        visible = blank(data, spans)
        places += [(found.start(), found[0], found[0]) for found in regex(EXACT).finditer(visible)]
        meanings: dict[bytes, list[bytes]] = {}
        for _, placeholder, text in sorted(places):
            meanings.setdefault(placeholder, []).append(text)
        return meanings

    def _find(self, data: bytes) -> list[Span]:
        if (finder := self._finder) is None:
            with self._lock:
                finder = self._finder = self._finder or _finder_of(self._secrets, tuple(self._needles), self._extra)
        return finder.spans(data)

    def _mask(self, secret: bytes) -> bytes:
        # Colour codes inside a secret are kept, or the terminal would stay in whatever colour came before.
        return self._placeholder(secret) + _colours(secret) if ESCAPE in secret else self._placeholder(secret)

    def _placeholder(self, secret: bytes) -> bytes:
        if self._hash is None:
            with self._lock:
                if self._hash is None:
                    key = self._key() if callable(self._key) else self._key
                    self._hash = blake2s(key=blake2s(key).digest(), digest_size=DIGITS // 2, person=b"secret")
        digest = self._hash.copy()
        digest.update(secret)
        return f"{OPENING}{digest.hexdigest()}]".encode()


@lru_cache(maxsize=8)
def _finder_of(secrets: bool, known: tuple[bytes, ...], extra: tuple[Rule, ...]) -> Finder:
    """A gateway's sessions mostly know the same values, and making a finder would be most of what opening one costs."""
    if not secrets:
        return Finder(extra)
    rules = [rule for kind in (shapes, protocols, keys, commands, settings, nearby, blocks) for rule in kind.rules()]
    rules += (*known_rules(known), *extra)
    # What was decoded is not decoded again, so that no text can make the work pile up.
    return Finder([*rules, *encoded.rules(Finder(rules).search)])


def _colours(secret: bytes) -> bytes:
    return b"".join(regex(COLOUR).findall(secret))


def _refusal(placeholder: bytes, reason: str) -> HermaError:
    return HermaError(
        f"Nothing was written: the placeholder {placeholder.decode()} {reason}. A placeholder can only go back, "
        "unchanged, into the file that it was read from. Elsewhere, refer to the secret by a variable's name, or ask "
        "the user to put it there."
    )
