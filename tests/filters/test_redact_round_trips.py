import base64
import random
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.redaction_samples import by_setting, by_shape, fill, is_gone, private_key, spellings
from herma.filters.secrets.redactor import Redactor
from herma.model import HermaError

CHANCE = random.Random(11)
VALUE, TOKEN, KEY = fill("<p20>", CHANCE), fill("ghp_<a36>", CHANCE), private_key(CHANCE, size=300)
REDACTOR = Redactor(b"key", [VALUE])
SAMPLES = [text for text, _ in (*by_shape(CHANCE), *by_setting(CHANCE), *spellings(VALUE))]
GLUE = ["\n", "\n", "\r\n", "\r", " ", '"', "=", "\0", "é", "\udcff", "\x1b[1m", "password=", "[REDACTED]", "-"]
BLOCKS = [
    KEY,
    KEY[:150],
    KEY[97:],
    TOKEN,
    REDACTOR.redact(TOKEN),
    base64.encodebytes(b"x" * 50 + VALUE.encode()).decode(),
]
texts = st.lists(st.one_of(*map(st.sampled_from, (SAMPLES, GLUE, GLUE, BLOCKS)), st.text(max_size=4)), max_size=12).map(
    "".join
)


def streamed(data, sizes, redactor=REDACTOR):
    stream, output, position = redactor.stream(), [], 0
    while position < len(data):
        size = sizes[len(output) % len(sizes)]
        output.append(stream.feed(data[position : position + size]))
        position += size
    return b"".join(output) + stream.finish()


@settings(max_examples=300)
@given(texts)
def test_redacting_twice_changes_nothing_and_restoring_gives_the_original(text):
    shown = REDACTOR.redact(text)
    assert REDACTOR.redact(shown) == shown
    assert Redactor(b"key", [VALUE]).restore(shown, text) == text


@settings(max_examples=300)
@given(texts, st.lists(st.integers(1, 90), min_size=1, max_size=4))
def test_a_stream_gives_the_same_however_it_is_split(text, sizes):
    expected = REDACTOR.redact(text).encode(errors="surrogatepass")
    assert streamed(text.encode(errors="surrogatepass"), sizes) == expected


def test_a_later_line_does_not_decide_what_an_earlier_one_shows():
    text = f'apikey: = {fill("<m16>", random.Random(3))}"\nfc-17523'
    assert streamed(text.encode(), [1]) == REDACTOR.redact(text).encode()


def test_lines_seen_alone_or_numbered_are_restored():
    for text in [*SAMPLES[::3], KEY]:
        file = f"# settings\n{text}\nend\n"
        numbered = "".join(f"{n:6}\t{line}" for n, line in enumerate(file.splitlines(keepends=True)))
        views = [
            numbered,
            file[: file.rfind("\n", 0, 300) + 1],
            *(f"app/secrets:7:{line}\n" for line in file.split("\n")),
        ]
        for view in views:
            assert REDACTOR.restore(REDACTOR.redact(view), file) == view


def test_a_placeholder_standing_inside_a_secret_is_restored():
    header, line = KEY.splitlines()[:2]
    file = f"{TOKEN}\n{header}\n{line} {REDACTOR.redact(TOKEN)} {line}\n"
    assert REDACTOR.restore(REDACTOR.redact(file), file) == file


def test_an_edit_keeps_the_secret():
    file = f"TOKEN={TOKEN}\nDEBUG=0\n"
    assert REDACTOR.restore(REDACTOR.redact(file).replace("=0", "=1"), file) == file.replace("=0", "=1")


def test_a_placeholder_from_elsewhere_or_damaged_is_refused():
    file, placeholder = f"TOKEN={TOKEN}\n", REDACTOR.redact(TOKEN)
    assert REDACTOR.restore(placeholder, file) == TOKEN
    for new, current in [(placeholder, ""), (placeholder, f"A={VALUE}"), (placeholder[:-3] + "]", file)]:
        with pytest.raises(HermaError, match="did not come from this file") as refusal:
            REDACTOR.restore(new, current)
        assert TOKEN not in str(refusal.value)


def test_text_that_only_looks_masked_is_written_as_it_is():
    placeholder = REDACTOR.redact(TOKEN)
    assert REDACTOR.restore("shown as [REDACTED]", "") == "shown as [REDACTED]"
    assert REDACTOR.restore(f"{placeholder} twice {placeholder}", placeholder) == f"{placeholder} twice {placeholder}"


def test_lines_and_progress_bars_are_released_at_once():
    stream = REDACTOR.stream()
    assert stream.feed(b"building\n 10%\r 20") == b"building\n 10%\r"
    assert stream.feed(b"%\r" + TOKEN[:20].encode()) == b" 20%\r"
    assert stream.feed(TOKEN[20:].encode() + b"\n") == REDACTOR.redact(TOKEN + "\n").encode()


def test_binary_data_passes_through():
    data = random.Random(1).randbytes(600_000)
    assert streamed(data, [4096, 70_001]) == data


def test_secrets_at_every_edge_of_an_endless_line():
    line = "".join(f"{'.' * (n % 61)} {TOKEN} {VALUE} " for n in range(6_500))
    expected = REDACTOR.redact(line).encode()
    assert is_gone(TOKEN, expected.decode())
    assert streamed(line.encode(), [10**7]) == streamed(line.encode(), [997]) == expected


@pytest.mark.parametrize("chunk", [b"no end in sight " * 4096, base64.encodebytes(random.Random(1).randbytes(9_120))])
def test_memory_is_constant(chunk):
    stream = Redactor(b"key").stream()
    stream.feed(chunk * 10)
    tracemalloc.start()
    released = sum(len(stream.feed(chunk)) for _ in range(6_000_000 // len(chunk)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert released > 5_500_000 and peak < 3_000_000
