"""Secret redaction beside Hermes: secrets removed, ordinary lines changed, and speed."""

import os
import random
import sys
import tracemalloc
from collections.abc import Iterator
from functools import partial

from harness import arguments, ask_peer, median_seconds, print_table
from redaction_samples import by_setting, by_shape, fill, is_gone, spellings

from herma.filters.secrets.redactor import Redactor

TIMING = """
import statistics

def timed(texts):
    start = time.perf_counter()
    for text in texts:
        redact(text)
    return time.perf_counter() - start

def changed(text):
    return len(set(text.split("\\n")) - set(redact(text).split("\\n")))

answer = {
    "secrets": {name: [redact(text) for text in texts] for name, texts in given["secrets"].items()},
    "changed": sum(map(changed, given["files"])),
    "seconds": {name: statistics.median(timed(texts) for _ in range(3)) for name, texts in given["speed"].items()},
}
"""
HERMES = "from agent.redact import redact_sensitive_text as redact"
HERMA = "from herma.filters.secrets.redactor import Redactor; redact = Redactor(b'key').redact"
# In a new process, with the import, since one compiles its patterns there and the other when they are first needed.
FIRST_CALL = "start = time.perf_counter(); {}; redact(given); answer = time.perf_counter() - start"
BOTH_MASK = ("API_KEY=<a32>", "DB_PASSWORD=<p16>", "GH=ghp_<a36>", '  "token": "<u43>",', "Authorization: Bearer <a40>")
NEAR_MISSES = (
    "token = self.next_token\nsk-learn ghp_short password=$PASSWORD https://host:8080/a@b Bearer token eyJ.x AKIA12\n"
)
REPEATED = ("token=", "sk-", "eyJ", "://a:", "password: ", "a", "-----BEGIN PRIVATE KEY", "\x1b[0m", "key_")


def source_files(folders: list[str], megabytes: float, chance: random.Random) -> Iterator[str]:
    """A random sample of the distinct text files, less key files, which are not ordinary."""
    paths = sorted(
        os.path.join(folder, name) for root in folders for folder, _, names in os.walk(root) for name in names
    )
    chance.shuffle(paths)
    seen, room = set(), megabytes * 1e6
    for path in paths:
        if room <= 0:
            return
        if path.endswith((".pem", ".key")) or not os.path.isfile(path) or os.path.getsize(path) > 1e6:
            continue
        try:
            with open(path, encoding="utf-8") as file:
                text = file.read()
        except UnicodeDecodeError:
            continue
        if text not in seen:
            seen.add(text)
            room -= len(text)
            yield text


def redact_each(redactor: Redactor, texts: list[str]) -> None:
    for text in texts:
        redactor.redact(text)


def stream_peak(redactor: Redactor, megabytes: int) -> float:
    stream, chunk = redactor.stream(), b"one endless line " * 4000
    tracemalloc.start()
    for _ in range(megabytes * 10**6 // len(chunk)):
        stream.feed(chunk)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("sources", nargs="+", help="Folders of ordinary source, documents and lock files")
    parser.add_argument("--megabytes", type=float, default=60, help="How much of them to sample")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance = random.Random(options.seed)

    known = [fill(template, chance) for template in ("<a32>", "<p20>", "<h40>", "<b40>", "<l16>") * 2]
    redactor = Redactor(chance.randbytes(32), known)
    secrets = {
        "by shape": [case for _ in range(3) for case in by_shape(chance)],
        "by setting": [case for _ in range(3) for case in by_setting(chance)],
        "by value": [case for value in known for case in spellings(value)],
    }
    files = list(source_files(options.sources, options.megabytes, chance))
    ordinary = "".join(files)[:10_000_000]
    speed = {
        "ordinary source, 10 MB": [ordinary],
        "the same in texts of 100 kB": [ordinary[start : start + 100_000] for start in range(0, 5_000_000, 100_000)],
        "the same in texts of 1 kB": [ordinary[start : start + 1_000] for start in range(0, 5_000_000, 5_000)],
        "a secret on every line, in every form": [
            "\n".join(text for text, _ in secrets["by shape"] + secrets["by setting"])
        ],
        "the same, in forms that both know": ["\n".join(fill(template, chance) for template in BOTH_MASK * 2000)],
        "near misses on every line": [NEAR_MISSES * 5000],
        "one line of 'token='": ["token=" * 50_000],
    }
    texts = {name: [text for text, _ in cases] for name, cases in secrets.items()}
    peer = ask_peer(options.hermes_python, HERMES + TIMING, {"secrets": texts, "files": files, "speed": speed})

    rows = []
    for name, parts in speed.items():
        ours, theirs = median_seconds(partial(redact_each, redactor, parts), 3), peer["seconds"][name]
        size = sum(len(part.encode()) for part in parts) / 1e6
        rows.append((f"MB/s, {name}", f"{size / theirs:.1f}", f"{size / ours:.1f} ({theirs / ours:.1f}x)"))
    for size in (1_000, 100_000, 1_000_000, 10_000_000):
        theirs, ours = (
            min(ask_peer(python, FIRST_CALL.format(load), ordinary[:size]) for _ in range(3)) * 1000
            for python, load in ((options.hermes_python, HERMES), (sys.executable, HERMA))
        )
        rows.append(
            (f"ms, a process's first call on {size:,} bytes", f"{theirs:.0f}", f"{ours:.0f} ({theirs / ours:.1f}x)")
        )
    for name, cases in secrets.items():
        outputs = (peer["secrets"][name], map(redactor.redact, texts[name]))
        gone = [sum(is_gone(case[1], text) for case, text in zip(cases, each, strict=True)) for each in outputs]
        rows.append((f"Secrets removed {name}, of {len(cases):,}", *(f"{count / len(cases):.1%}" for count in gone)))
    lines = sum(text.count("\n") for text in files)
    changed = sum(len(set(text.split("\n")) - set(redactor.redact(text).split("\n"))) for text in files)
    rates = (f"{count} (1 in {lines // max(count, 1):,})" for count in (peer["changed"], changed))
    rows.append((f"Ordinary lines changed, of {lines:,}", *rates))
    rows += [(f"Peak MB, one line of {size} MB streamed", "", f"{stream_peak(redactor, size):.1f}") for size in (5, 50)]
    for unit in REPEATED:
        small, large = (
            median_seconds(partial(redactor.redact, unit * (size // len(unit))), 3) for size in (50_000, 400_000)
        )
        rows.append((f"Time for 8 times as much {unit!r}", "", f"{large / small:.1f}x ({0.4 / large:.1f} MB/s)"))
    print_table(("Measure", "Hermes", "Herma"), rows)


if __name__ == "__main__":
    main()
