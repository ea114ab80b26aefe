"""How soon `chat -q` sends its first model request, and what a step, a long history and many sessions cost."""

import os
import resource
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from fcntl import ioctl
from pathlib import Path

from harness import OFFLINE, arguments, print_table, seconds

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.scripted_model import Say, ScriptedModel, call

CONVERSATIONS = 200
STEPS = 50
MESSAGES = 2000
PROSE = "The parser drops the last line of a file that has no newline, so add one.\n"
HERMES_SETTINGS = """\
model: {{provider: custom, default: scripted, base_url: '{url}', api_key: made-up, context_length: 128000}}
security: {{tirith_enabled: false, allow_lazy_installs: false}}
model_catalog: {{enabled: false}}
"""


def bring_up_loopback() -> None:
    set_flags, up = 0x8914, 1
    with socket.socket() as sock:
        ioctl(sock, set_flags, struct.pack("16sH22x", b"lo", up))


def make_home(folder: str, name: str, settings: str) -> str:
    for part in (f".{name}", "project"):
        Path(folder, name, part).mkdir(parents=True)
    Path(folder, name, f".{name}", "config.yaml").write_text(settings)
    return f"{folder}/{name}"


def one_query(program: Path, home: str, server: ScriptedModel) -> tuple[float, float, float]:
    """Seconds to the first request, seconds to the end, and peak megabytes."""
    server.requests.clear()
    environment = {"HOME": home, "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "OPENAI_API_KEY": "made-up"}
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    start = time.perf_counter()
    child = subprocess.Popen([program, "chat", "-q", "hello"], cwd=f"{home}/project", env=environment, **quiet)
    _, status, usage = os.wait4(child.pid, 0)
    end, child.returncode = time.perf_counter(), status
    if status:
        raise SystemExit(f"{program} failed")
    first = next(request for request in server.requests if request.path.endswith("/chat/completions"))
    return first.time - start, end - start, usage.ru_maxrss / 1024


def many_conversations(home: str) -> None:
    """The server shares this process, so its own time and memory are counted too."""
    from herma import Guard
    from herma.agent.loop import Agent
    from herma.config.loading import load_config
    from herma.model import Caller

    config = load_config(f"{home}/project", environ={"HOME": home, "OPENAI_API_KEY": "made-up"})
    agents: list[Agent] = []

    def begin() -> None:
        agents.append(Agent(Guard(config, caller=Caller(f"user {len(agents)}")), keep_history=True))
        agents[-1].reply("hello")

    first = statistics.median(seconds(begin) for _ in range(CONVERSATIONS))
    later = statistics.median(seconds(lambda agent=agent: agent.reply("and again")) for agent in agents)
    with ThreadPoolExecutor(CONVERSATIONS) as threads:
        together = seconds(lambda: list(threads.map(lambda agent: agent.reply("all at once"), agents)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    times = [f"{each * 1000:.1f}" for each in (first, later, together / CONVERSATIONS)]
    header = ["Conversations", "First message, ms", "Later message, ms", "All at once, ms each", "Peak MB"]
    print_table(header, [[CONVERSATIONS, *times, f"{peak:.0f}"]])


def inside_a_conversation(home: str, server: ScriptedModel) -> None:
    """CPU time of the agent's own thread, which leaves out the server and the commands."""
    from herma import Guard
    from herma.agent.loop import Agent
    from herma.config.loading import load_config
    from herma.models.messages import Message

    def milliseconds(work: Callable[[], object], count: int = 1) -> str:
        start = time.thread_time()
        work()
        return f"{(time.thread_time() - start) * 1000 / count:.3g}"

    def turn(steps: list[Say], count: int) -> str:
        with Agent(guard, keep_history=True) as agent:
            server.script(steps[0])
            agent.reply("warm up", on_text=len)
            server.script(*steps)
            return milliseconds(lambda: agent.reply("go", on_text=len), count)

    Path(home, "project", "notes.txt").write_text(PROSE * 50)
    chunks = Say(PROSE * 1000, piece=5)
    config = load_config(f"{home}/project", environ={"HOME": home, "PATH": "/usr/bin:/bin"})
    with Guard(config, on_notice=lambda _: None) as guard:
        history = [Message(role, PROSE * 20) for role in ("user", "assistant")] * (MESSAGES // 2)
        stored = Agent(guard).history.append(None, "long", history)
        rows = [
            ["A step that reads a file", turn([call("read_file", path="notes.txt")] * STEPS, STEPS)],
            ["A step that runs a command", turn([call("terminal", command="echo hi")] * STEPS, STEPS)],
            ["A streamed chunk", turn([chunks], len(chunks.text) // chunks.piece)],
            [f"Resuming {MESSAGES:,} messages", milliseconds(lambda: Agent(guard, resume=stored).reply("go on"))],
        ]
    print_table(["", "CPU, ms"], rows)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--isolated", action="store_true", help="set once it has a network namespace of its own")
    options = parser.parse_args()
    if not options.isolated:
        os.execvp(OFFLINE[0], [*OFFLINE, sys.executable, *sys.argv, "--isolated"])
    bring_up_loopback()
    with ScriptedModel() as server, tempfile.TemporaryDirectory() as folder:
        homes = {
            Path(sys.executable).with_name("herma"): make_home(folder, "herma", server.settings),
            Path(options.hermes_python).with_name("hermes"): make_home(
                folder, "hermes", HERMES_SETTINGS.format(url=server.url)
            ),
        }
        # They take turns, so that both meet the same load. The first round fills the caches.
        rounds = [[one_query(*each, server) for each in homes.items()] for _ in range(options.runs + 1)][1:]
        ours, theirs = ([*map(statistics.median, zip(*runs, strict=True))] for runs in zip(*rounds, strict=True))
        names = ("First request, s", "Whole query, s", "Peak memory, MB")
        rows = [[name, f"{a:.2f}", f"{b:.2f}", f"{b / a:.1f}"] for name, a, b in zip(names, ours, theirs, strict=True)]
        print_table(["", "Herma", "Hermes", "Ratio"], rows)
        print()
        many_conversations(f"{folder}/herma")
        print()
        inside_a_conversation(f"{folder}/herma", server)


if __name__ == "__main__":
    main()
