"""Times the command line's own features, each as a whole process, on a small input and on large ones."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import print_table, read_rows, seconds

HERMA = str(Path(sys.executable).with_name("herma"))
SCALES = (1, 1_000, 10_000)
RUNS = 3


def measure(project: Path, scale: int, commands: list[str], texts: list[str]) -> Iterator[tuple[str, float]]:
    environ = {"HOME": str(project.parent), "PATH": os.environ["PATH"]}
    chance = random.Random(scale)

    def timed(*words: str, given: str = "", runs: int = RUNS) -> float:
        def call() -> None:
            done = subprocess.run([HERMA, *words], input=given.encode(), cwd=project, env=environ, capture_output=True)
            assert done.returncode in (0, 1, 2), done.stderr

        return min(seconds(call) for _ in range(runs))

    for number in range(scale):
        (folder := project / f"part{number // 20}" / str(number)).mkdir(parents=True)
        (folder / "AGENTS.md").write_text(chance.choice(texts))
    batch = "".join(json.dumps({"command": command}) + "\n" for command in chance.choices(commands, k=scale))
    yield "`check --batch`, N commands", timed("check", "--batch", given=batch)
    yield "`redact`, N documents", timed("redact", given="".join(chance.choices(texts, k=scale)))
    yield "`scan`, N documents", timed("scan", ".")
    yield "`run`, printing N documents", timed("run", "find . -type f -exec cat {} +")
    yield "`run`, editing them, first checkpoint", timed("run", "find . -type f -exec sed -i 1d {} +", runs=1)
    yield "`diff` of that", timed("diff")
    yield "`undo` of that", timed("undo", "--yes", runs=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", help='JSON Lines, each {"command": ...}. They are judged, and never run')
    parser.add_argument("documents", help='JSON Lines, each {"text": ...}')
    options = parser.parse_args()
    commands = [row["command"] for row in read_rows(options.commands)]
    texts = [row["text"] for row in read_rows(options.documents)]
    table: dict[str, list[str]] = {}
    for scale in SCALES:
        with tempfile.TemporaryDirectory() as home:
            for name, taken in measure(Path(home) / "project", scale, commands, texts):
                table.setdefault(name, []).append(f"{taken:.2f} s")
    print(f"A document averages {sum(map(len, texts)) / len(texts) / 1000:.1f} kB.")
    print_table(["Command", *(f"N = {scale:,}" for scale in SCALES)], [[name, *row] for name, row in table.items()])


if __name__ == "__main__":
    main()
