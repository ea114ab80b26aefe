"""Load on `herma gateway run`, between a fake Telegram and a scripted model on loopback. Linux only.

Added time is a message's round trip less the time that the model holds it, so it includes the two fakes' own.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import print_table

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.gateway.fakes import Telegram, until
from tests.gateway.rig import write_profile
from tests.scripted_model import Say, ScriptedModel

_IDLE_SECONDS = 3


def megabytes(pid: int, field: str) -> float:
    line = next(line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) / 1024


def processor_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Load:
    def __init__(self, fake: Telegram, model: ScriptedModel, users: list[str]) -> None:
        self.fake, self.users, self.pid = fake, users, 0
        self.hold = 0.0
        self.held: dict[str, float] = {}
        self.said: dict[str, float] = {}
        self.crossed = 0
        model.otherwise = self.answer

    def answer(self, request) -> str:
        start = time.perf_counter()
        texts = [message["content"] for message in request.messages if message["role"] == "user"]
        self.crossed += len({text.split()[0] for text in texts}) > 1
        time.sleep(self.hold)
        self.held[texts[-1]] = time.perf_counter() - start
        return texts[-1]

    def run(self, name: str, rounds: int, hold: float, spread: float) -> list[object]:
        """Each user sends one message a round, and a round's messages are spread evenly over `spread` seconds."""
        self.hold, self.said, before = hold, {}, len(self.fake.sent)
        start, processor = time.perf_counter(), processor_seconds(self.pid)
        for number in range(rounds * len(self.users)):
            time.sleep(max(start + number * spread / len(self.users) - time.perf_counter(), 0))
            user = self.users[number % len(self.users)]
            self.said[text := f"u{user} {name} {number}"] = time.perf_counter()
            self.fake.say(user, text)
        replies = []
        while len(replies) < len(self.said):  # a message that has to wait long also gets a notice
            until(lambda: len(self.fake.sent) > before, 120)  # noqa: B023
            arrived = self.fake.sent[before:]
            replies += [each for each in arrived if each.text in self.said]
            before += len(arrived)
            time.sleep(0.05)
        in_order = sum(
            [reply.text for reply in replies if reply.chat == user]
            == [text for text in self.said if text.startswith(f"u{user} ")]
            for user in self.users
        )
        added = [1000 * (reply.time - self.said[reply.text] - self.held[reply.text]) for reply in replies]
        return [
            name,
            len(replies),
            f"{in_order} of {len(self.users)}",
            self.crossed,
            f"{statistics.median(added):.1f}",
            f"{statistics.quantiles(added, n=20)[-1]:.1f}",
            f"{1000 * (processor_seconds(self.pid) - processor) / len(replies):.1f}",
            f"{megabytes(self.pid, 'VmHWM'):.0f}",
        ]

    def long_reply(self, model: ScriptedModel, lines: int) -> list[object]:
        model.script(Say(text := "A line of the answer, with a /path and more.\n" * lines + "End", piece=1000))
        before, start = len(self.fake.sent), time.perf_counter()
        self.fake.say(self.fake.owner, "say much")
        until(lambda: self.fake.sent[-1].text.endswith("End"), 300)
        pieces = self.fake.sent[before:]
        is_whole = "".join(each.text for each in pieces) == text
        return [len(text), len(pieces), is_whole, f"{pieces[-1].time - start:.2f}"]

    def idle_share(self) -> str:
        before = processor_seconds(self.pid)
        time.sleep(_IDLE_SECONDS)
        return f"{(processor_seconds(self.pid) - before) / _IDLE_SECONDS:.1%}"

    def strangers(self, first: int, count: int) -> None:
        for user in range(first, first + count):
            self.fake.say(user, "let me in")
        time.sleep(0.1)
        until(lambda: not self.fake.updates, 300)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=200)
    parser.add_argument("--strangers", type=int, default=10_000)
    parser.add_argument("--model-seconds", type=float, default=5, help="how long the model holds a message")
    parser.add_argument("--in-flight", type=int, default=200, help="how many messages it holds at once")
    options = parser.parse_args()
    spread = options.model_seconds * max(options.conversations / options.in_flight, 1)
    users, hold = [str(1000 + number) for number in range(options.conversations)], options.model_seconds
    with tempfile.TemporaryDirectory() as home, Telegram() as fake, ScriptedModel() as model:
        room = {"gateway.max_sessions": len(users) + 1}
        write_profile(home, model, fake, room, TELEGRAM_ALLOWED_USERS=",".join([fake.owner, *users]))
        load = Load(fake, model, users)
        argv = [str(Path(sys.executable).with_name("herma")), "gateway", "run", "--allow-root"]
        environ = {"HOME": home, "PATH": os.environ["PATH"]}
        with subprocess.Popen(argv, cwd=home, env=environ, stderr=subprocess.DEVNULL) as gateway:
            try:
                load.pid = gateway.pid
                fake.ask(fake.owner, "warm up")
                load.strangers(1_000_000, 1000)
                calls, before, start = len(model.requests), megabytes(load.pid, "VmRSS"), time.perf_counter()
                load.strangers(2_000_000, options.strangers)
                seconds, growth = time.perf_counter() - start, megabytes(load.pid, "VmRSS") - before
                strangers = [options.strangers, len(model.requests) - calls, f"{growth:.2f}", f"{seconds:.1f}"]
                rows = [
                    load.run("opening", 1, hold, spread),
                    load.run("steady", 3, hold, spread * 1.05),
                    load.run("one burst, instant model", max(1000 // len(users), 1), 0, 0),
                ]
                long_reply = [*load.long_reply(model, 10_000), load.idle_share()]
            finally:
                gateway.terminate()
    checks = ["Messages", "Whole and in order", "Crossed"]
    print_table(["Load", *checks, "Added ms, median", "95th", "Processor ms each", "Peak MB"], rows)
    print()
    print_table(["Strangers", "Model calls", "Growth in MB", "Seconds"], [strangers])
    print()
    print_table(["Characters in one reply", "Messages", "Whole", "Seconds", "Then idle, share of a core"], [long_reply])


if __name__ == "__main__":
    main()
