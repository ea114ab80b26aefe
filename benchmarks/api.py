"""Times the API of `herma gateway run` beside the library, and the pages of `herma dashboard` on a large profile."""

import argparse
import http.client
import itertools
import json
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx2
from audit import HERMA, fill
from harness import median_seconds, print_table, read_rows, seconds

from herma import Guard
from herma.agent.loop import Agent
from herma.config.loading import load_config
from herma.store.audit import Audit
from herma.store.database import Database

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.gateway.fakes import until
from tests.gateway.rig import free_port
from tests.scripted_model import Say, ScriptedModel

CLIENTS = 8
PAGES = ("approvals", "audit", "audit?text=install", "audit?period=24h&verdict=deny", "checkpoints", "pairing", "dials")


@contextmanager
def started(folder: Path, environ: dict[str, str], *arguments: str) -> Iterator[subprocess.Popen[str]]:
    quiet, pipe = subprocess.DEVNULL, subprocess.PIPE
    with subprocess.Popen(
        [HERMA, *arguments], cwd=folder, env=environ, stdin=quiet, stdout=pipe, stderr=quiet, text=True
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def client(environ: dict[str, str], path: str, body: Callable[[], dict[str, object]]) -> Callable[[], None]:
    """Each call is one request, on one connection that is kept alive."""
    connection = http.client.HTTPConnection("127.0.0.1", int(environ["API_SERVER_PORT"]))

    headers, session = {"Authorization": f"Bearer {environ['API_SERVER_KEY']}"}, {}

    def post() -> None:
        connection.request("POST", path, json.dumps((sent := body()) | session), headers)
        answer = (response := connection.getresponse()).read()
        assert response.status == 200, answer
        if "session" in sent:
            session["session"] = json.loads(answer)["session"]

    return post


def time_api(project: Path, environ: dict[str, str], model: ScriptedModel, commands: list[str]) -> Iterator[list[str]]:
    def chat(text: str, stream: bool = False) -> dict[str, object]:
        return {"messages": [{"role": "user", "content": text}], "stream": stream}

    def reply(text: str, stream: bool = False) -> None:
        with Agent(guard) as agent:
            agent.reply(text, on_text=len if stream else None)

    long_answer = Say("A line of the answer.\n" * 5000, piece=20)
    model.otherwise = lambda request: long_answer if request.messages[-1]["content"] == "long" else "Hello."
    own, sent = (partial(next, itertools.cycle(commands)) for _ in range(2))
    script, pasted, loud = "\n".join(commands[:200]), "A line of the question.\n" * 10_000, "seq 200000"
    kept = {"command": "true", "session": "new"}
    with Guard(load_config(project, environ=environ)) as guard:
        for name, runs, library, path, body in (
            ("check", 1000, lambda: guard.check_command(own()), "check", lambda: {"command": sent()}),
            ("check, 200 lines", 20, lambda: guard.check_command(script), "check", lambda: {"command": script}),
            ("run `true`", 40, lambda: guard.run("true"), "run", lambda: {"command": "true"}),
            ("the same in a kept session", 200, lambda: guard.run("true"), "run", lambda: kept),
            ("run, 1.3 MB of output", 10, lambda: guard.run(loud), "run", lambda: {"command": loud}),
            ("completion", 200, lambda: reply("hi"), "chat/completions", lambda: chat("hi")),
            ("completion, 240 kB in", 10, lambda: reply(pasted), "chat/completions", lambda: chat(pasted)),
            ("stream, 110 kB out", 3, lambda: reply("long", True), "chat/completions", lambda: chat("long", True)),
        ):
            posts = [client(environ, f"/v1/{path}", body) for _ in range(CLIENTS)]
            inside, outside = (1000 * median_seconds(call, runs) for call in (library, posts[0]))
            with ThreadPoolExecutor(CLIENTS) as threads:
                each = partial(median_seconds, runs=(share := max(runs // 4, 1)))
                rate = CLIENTS * share / seconds(lambda: list(threads.map(each, posts)))  # noqa: B023
            yield [name, f"{inside:.2f}", f"{outside:.2f}", f"{outside - inside:.2f}", f"{rate:.0f}"]


def time_dashboard(project: Path, environ: dict[str, str], files: int) -> Iterator[list[str]]:
    for number in range(files):
        (project / f"module_{number}.py").write_text("".join(f"value_{line} = {number}\n" for line in range(200)))
    with Guard(load_config(project, environ=environ)) as guard:
        assert guard.run("sed -i '0~10s/value/amount/' *.py").exit_code == 0
    with started(project, environ, "dashboard", "--port", "0") as dashboard:
        link = next(line.strip() for line in dashboard.stdout or () if "token=" in line)
        with httpx2.Client(trust_env=False, timeout=300) as browser:
            home = link.partition("/enter")[0] + browser.get(link).headers["location"].removesuffix("approvals")
            for page in (*PAGES, "checkpoints/undo"):
                visit = partial(lambda url: browser.get(url).raise_for_status(), home + page)
                yield [page, f"{1000 * seconds(visit):.0f}", f"{1000 * median_seconds(visit, 3):.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", help='JSON Lines of {"command"}. They are judged, and never run')
    parser.add_argument("--audit-rows", type=int, default=1_000_000, help="0 leaves the dashboard out")
    parser.add_argument("--changed-files", type=int, default=5000)
    options = parser.parse_args()
    commands = [row["command"] for row in read_rows(options.commands)]
    with tempfile.TemporaryDirectory() as home, ScriptedModel() as model:
        project, profile = Path(home, "project"), Path(home, ".herma")
        project.mkdir()
        profile.mkdir(0o700)
        (profile / "config.yaml").write_text(model.settings)
        environ = {"HOME": home, "PATH": os.environ["PATH"], "API_SERVER_WORKSPACE": str(project)}
        environ |= {"API_SERVER_ENABLED": "1", "API_SERVER_KEY": secrets.token_hex(16)}
        environ["API_SERVER_PORT"] = str(free_port())
        with started(project, environ, "gateway", "run", "--allow-root"):
            until(lambda: any("is running" in log.read_text() for log in profile.glob("logs/gateway.log")))
            header = ["Request", "Library ms", "API ms", "Added ms", f"A second, {CLIENTS} clients"]
            print_table(header, time_api(project, environ, model, commands))
        if options.audit_rows:
            fill(Audit(Database(profile)), options.audit_rows, commands)
            print()
            print_table(["Page", "First ms", "Later ms"], time_dashboard(project, environ, options.changed_files))


if __name__ == "__main__":
    main()
