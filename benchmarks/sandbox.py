"""What a guarded command costs: in a session beside Hermes' unconfined terminal, and as a process beside srt."""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile

from harness import OFFLINE, arguments, ask_peer, print_table, seconds

ROUNDS = 5
COMMANDS = 60
PROCESSES = 25
HERMES = """
from tools.terminal_tool import terminal_tool
def run():
    assert json.loads(terminal_tool(command="echo hi"))["output"].strip() == "hi"
"""
HERMA = """
import os
from herma import Guard
os.mkdir("project")
guard = Guard.load("project")
assert guard.confinement().confined
def run():
    assert guard.run("echo hi").output.strip() == "hi"
"""
TIMING = """
run()
answer = []
for _ in range(given):
    start = time.perf_counter()
    run()
    answer.append(time.perf_counter() - start)
"""
AT_SCALE = """
import os, shutil, statistics, subprocess
from herma import Guard
subprocess.run("git init -q project; git init -q empty; mkdir .herma", shell=True, check=True)
with open(".herma/config.yaml", "w") as file:
    file.write("checkpoints: {enabled: false}")
for number in range(given):
    shutil.copytree("empty", top := f"project/{'vendor/' * (number % 2)}{number}")
    for folder in range(50):
        os.makedirs(f"{top}/src/{folder}")
        for name in range(10):
            open(f"{top}/src/{folder}/{name}.py", "x").close()
def cost(work, times):
    taken = []
    for _ in range(times):
        start = time.process_time()
        work()
        taken.append(time.process_time() - start)
    return statistics.median(taken) * 1e3
with Guard.load("project") as guard:
    answer = {f"`{text}`": cost(lambda: guard.run(text), 15) for text in ("echo hi", "touch file")}
    answer["An idle second"] = cost(lambda: time.sleep(1), 3)
    guard.run("sleep 60 &")
    answer["A second with a background process"] = cost(lambda: time.sleep(1), 3)
"""
SRT_SETTINGS = {
    "network": {"allowedDomains": [], "deniedDomains": []},
    "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []},
}


def in_session(hermes_python: str) -> list[float]:
    times: list[list[float]] = [[], []]
    for _ in range(ROUNDS):
        times[0] += ask_peer(sys.executable, HERMA + TIMING, COMMANDS)
        times[1] += ask_peer(hermes_python, HERMES + TIMING, COMMANDS)
    return list(map(statistics.median, times))


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def as_process(srt: str) -> tuple[list[float], list[float]]:
    """Both run in turn, in a network namespace whose loopback is up. Returns wall and CPU times."""
    with tempfile.TemporaryDirectory() as home:
        os.mkdir(project := f"{home}/project")
        with open(f"{home}/.srt-settings.json", "w") as file:
            json.dump(SRT_SETTINGS, file)
        environ = {"HOME": home, "PATH": "/usr/local/bin:/usr/bin:/bin:/usr/sbin", "LANG": "C.UTF-8"}
        commands = ([os.path.join(os.path.dirname(sys.executable), "herma"), "run", "true"], [srt, "true"])
        walls: list[list[float]] = [[], []]
        cpus: list[list[float]] = [[], []]
        for _ in range(PROCESSES):
            for at, argv in enumerate(commands):
                before = cpu_seconds()
                options = {"cwd": project, "env": environ, "check": True, "stdin": subprocess.DEVNULL}
                walls[at].append(seconds(lambda argv=argv, options=options: subprocess.run(argv, **options)))
                cpus[at].append(cpu_seconds() - before)
    return list(map(statistics.median, walls)), list(map(statistics.median, cpus))


def at_scale() -> list[tuple[str, str]]:
    """Herma's own CPU time, without checkpoints, which `checkpoints.py` measures."""
    rows = []
    for repositories in (0, 200):
        for name, value in ask_peer(sys.executable, AT_SCALE, repositories).items():
            rows.append((f"{name}; {repositories * 500:,} files in {repositories} nested repositories", f"{value:.1f}"))
    return rows


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--srt", required=True, help="The `srt` of @anthropic-ai/sandbox-runtime (needs socat and rg)")
    parser.add_argument("--isolated", action="store_true", help="This already has a network namespace of its own")
    options = parser.parse_args()
    if not options.isolated:
        again = [sys.executable, *sys.argv, "--isolated"]
        os.execvp(OFFLINE[0], [*OFFLINE, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *again])
    wall, cpu = as_process(os.path.abspath(options.srt))
    rows = {
        '`guard.run("echo hi")`, beside Hermes': in_session(options.hermes_python),
        "`herma run true`, beside sandbox-runtime": wall,
        "The same, CPU time": cpu,
    }
    print_table(
        ("Measure (median)", "Herma, ms", "Peer, ms", "Ratio"),
        ((name, f"{own * 1e3:.1f}", f"{peer * 1e3:.1f}", f"{peer / own:.1f}") for name, (own, peer) in rows.items()),
    )
    print()
    print_table(("Measure", "CPU, ms"), at_scale())


if __name__ == "__main__":
    main()
