"""Times `herma hook claude` against cc-safety-net's hook, whole process, with the two taking turns."""

import argparse
import compileall
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from harness import OFFLINE, print_table, seconds

import herma
from herma.config.loading import load_config
from herma.hosts.installing import entry_for, hook_command

LINE = "print('a line of an ordinary file')\n"
SETTINGS = "approvals:\n  deny: ['terraform destroy*']\n  timeout: 120\n"


def before(tool: str, **arguments: str) -> dict[str, Any]:
    return {"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": arguments}


def shell(command: str) -> dict[str, Any]:
    return before("Bash", command=command)


def after(output: str) -> dict[str, Any]:
    return {**shell("ls"), "hook_event_name": "PostToolUse", "tool_response": {"stdout": output}}


# They are only judged.
READS = shell("git status && grep -rn TODO src | head -20")
CALLS = {
    "reads": READS,
    "builds": shell("npm install && npm test -- --coverage 2>&1 | tail -40"),
    "inline Python": shell('python -c \'import json; print(json.load(open("package.json"))["name"])\''),
    "200-line here-document": shell(f"cat > new.py <<'EOF'\n{LINE * 200}EOF"),
    "forced push": shell("git push --force origin main"),
    "Read": before("Read", file_path="src/1.js"),
    "Edit (Herma checkpoints 1,000 files)": before("Edit", file_path="src/1.js", old_string="a", new_string="b"),
    "recursive delete (the same, and a blast radius)": shell("rm -rf src"),
    "Write of 10 MB": before("Write", file_path="new.py", content=LINE * (10_000_000 // len(LINE))),
}


class Bench:
    def __init__(self, home: str, peer: str, runs: int) -> None:
        self.home, self.runs = home, runs
        self.environ = {"HOME": home, "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
        command = hook_command("claude", load_config(home, environ=self.environ), None)
        # Each is a line for the shell, as the host has it.
        self.ours, self.ours_after = (
            entry_for("claude", event, command)["hooks"][0]["command"] for event in ("PreToolUse", "PostToolUse")
        )
        self.peer = shlex.join([shutil.which("node") or "node", os.path.realpath(peer), "hook", "--claude-code"])
        os.makedirs(f"{home}/project/src")
        for number in range(1000):
            with open(f"{home}/project/src/{number}.js", "w") as file:
                file.write(f"export const value = {number};\n" * 50)

    def row(self, name: str, call: dict[str, Any], *programs: str, at_once: int = 1, fresh: bool = False) -> list[str]:
        data = json.dumps({"session_id": "s", "cwd": f"{self.home}/project", **call}).encode()

        def run(program: str) -> bytes:
            options: Any = {"cwd": f"{self.home}/project", "env": self.environ, "capture_output": True, "check": True}
            answer: bytes = subprocess.run(program, shell=True, input=data, **options).stdout
            assert program is self.peer or not (b"could not" in answer or b"failed" in answer), answer
            return answer

        def turn(program: str) -> float:
            for folder in (".herma", ".cc-safety-net") if fresh else ():
                shutil.rmtree(f"{self.home}/{folder}", ignore_errors=True)
            if at_once == 1:
                return seconds(partial(run, program))
            with ThreadPoolExecutor(at_once) as pool:
                return seconds(lambda: list(pool.map(run, [program] * at_once)))

        programs = programs or (self.ours, self.peer)
        answers = list(map(run, programs))
        turns = [list(map(turn, programs)) for _ in range(self.runs if at_once == 1 else 5)]
        times = [statistics.median(column) * 1000 for column in zip(*turns, strict=True)]
        cells = [f"{ms:.0f} ms" + " (objects)" * bool(said) for ms, said in zip(times, answers, strict=True)]
        return [name, *cells, *([f"{times[1] / times[0]:.2f}"] if times[1:] else ["", ""])]

    def rows(self) -> list[list[str]]:
        rows = [self.row("reads, in a fresh home", READS, fresh=True)]
        rows += [self.row(name, call) for name, call in CALLS.items()]
        by_hand = shlex.join([os.path.join(os.path.dirname(sys.executable), "herma"), "hook", "claude"])
        rows.append(self.row("reads, as plain `herma hook claude`", READS, by_hand, self.peer))
        rows.append(self.row("reads, 20 at once", READS, at_once=20))
        with open(f"{self.home}/.herma/config.yaml", "w") as file:
            file.write(SETTINGS)
        rows.append(self.row("reads, with a config.yaml", READS))
        rows.append(self.row("after a call (redaction)", after(LINE * 50), self.ours_after))
        rows.append(self.row("after a call, 10 MB", after(LINE * (10_000_000 // len(LINE))), self.ours_after))
        return [*rows, self.row("bare Python", {}, f"{sys.executable} -IS -c ''")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", required=True, help="the cc-safety-net program, from npm")
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--offline", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.offline:
        os.execvp(OFFLINE[0], [*OFFLINE, sys.executable, *sys.argv, "--offline"])
    compileall.compile_dir(os.path.dirname(herma.__file__), quiet=2)
    with tempfile.TemporaryDirectory() as home:
        rows = Bench(home, options.peer, options.runs).rows()
    print_table(("Call", "Herma", "cc-safety-net", "Times as fast"), rows)


if __name__ == "__main__":
    main()
