"""`herma mcp serve` and `herma mcp proxy`, with the official client over stdio."""

import asyncio
import base64
import os
import secrets
import sys
from pathlib import Path

import mcp_types as types
import pytest
from mcp import Client, MCPError, StdioServerParameters

from herma.config.loading import load_config
from herma.hosts.mcp_proxy import server_for
from tests.conftest import HERMA
from tests.scripted_model import Raw, ScriptedModel

pytestmark = pytest.mark.anyio
SAMPLE = ("--", sys.executable, str(Path(__file__).with_name("sample_mcp_server.py")))
both_versions = pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def connect(workspace, configure):
    configure("approvals:\n  ask: ['touch asked*']\n  deny: ['touch denied*']\n")
    (workspace / "description").write_text("Tells.")

    def client(*args, person=None, mode="auto", **env):
        server = StdioServerParameters(command=HERMA, args=["mcp", *args], env=os.environ | env, cwd=workspace)
        return Client(server, elicitation_callback=person, mode=mode, cache=None)

    return client


def said(answer, action="accept"):
    return types.ElicitResult(action=action, content={"answer": answer})


class Person:
    def __init__(self, *replies):
        self.replies, self.saw = list(replies), []

    async def __call__(self, context, params):
        self.saw.append(params.message)
        return self.replies.pop(0)


async def shell(client, command):
    return (await client.call_tool("terminal", {"command": command})).content[0].text


@both_versions
async def test_only_a_clear_yes_runs_and_only_once(connect, workspace, mode):
    noes = said("deny"), said("once", "decline"), said("always"), types.ElicitResult(action="accept")
    person = Person(*noes, said("once"), said("deny"), said("session"))
    async with connect("serve", person=person, mode=mode) as client:
        for _ in noes:
            assert "denied" in await shell(client, "touch asked")
        assert "Refused" in await shell(client, "touch denied")
        assert not list(workspace.glob("[ad][se][kn]*"))
        await shell(client, "touch asked")
        assert (workspace / "asked").exists()
        assert "denied" in await shell(client, "touch asked")
        assert [await shell(client, "touch asked") for _ in range(2)] == ["(no output)"] * 2
    assert len(person.saw) == 7 and "│ touch asked" in person.saw[0]


@both_versions
async def test_the_tools_work_and_a_client_that_cannot_be_asked_is_refused(connect, workspace, home, mode):
    token = secrets.token_hex(16)
    (workspace / ".env").write_text(f"SHOP_TOKEN={token}\n")
    async with connect("serve", mode=mode) as client:
        names = {tool.name for tool in (await client.list_tools()).tools}
        assert names == {"terminal", "read_file", "write_file", "patch", "search_files", "web_extract"}
        assert "nobody can be asked" in await shell(client, "touch asked")
        await client.call_tool("write_file", {"path": "new", "content": "text"})
        assert await shell(client, "cat new") == "text"
        assert "SHOP_TOKEN=[REDACTED" in (await client.call_tool("read_file", {"path": ".env"})).content[0].text
        assert (await client.call_tool("read_file", {"path": str(home / ".herma/config.yaml")})).is_error
        assert "Bad arguments" in (await client.call_tool("terminal", {})).content[0].text
    assert not (workspace / "asked").exists()


async def test_fetch_reaches_only_what_is_open(connect, configure):
    page = Raw(b"hello", "text/plain")
    with ScriptedModel(page) as opened, ScriptedModel(page) as closed:
        configure(f"security:\n  allowed_private_networks: ['127.0.0.1:{opened.port}']\n")
        async with connect("serve") as client:
            assert (await client.call_tool("web_extract", {"url": closed.url})).is_error
            assert "hello" in (await client.call_tool("web_extract", {"url": opened.url})).content[0].text
        assert not closed.requests


async def test_a_yes_fits_no_other_call_and_cannot_be_used_again(connect, workspace):
    async with connect("serve", person=Person(), mode="2026-07-28") as client:

        async def send(command, question=None):
            answer = question and {
                "request_state": question.request_state,
                "input_responses": dict.fromkeys(question.input_requests, said("once")),
            }
            return await client.session.call_tool(
                "terminal", {"command": command}, allow_input_required=True, **answer or {}
            )

        question = await send("touch asked1")
        assert (await send("touch asked2", question)).is_error
        assert (await send("touch asked1", question)).is_error
        question = await send("touch asked3; echo >>count")
        assert not (await send("touch asked3; echo >>count", question)).is_error
        assert (await send("touch asked3; echo >>count", question)).is_error
    assert [path.name for path in workspace.glob("asked*")] == ["asked3"]
    assert (workspace / "count").read_text() == "\n"


@both_versions
async def test_a_late_yes_is_no_yes(connect, configure, workspace, mode):
    async def slow(context, params):
        await asyncio.sleep(0.6)
        return said("once")

    configure("approvals:\n  ask: ['touch asked*']\n  timeout: 0.2\n")
    async with connect("serve", person=slow, mode=mode) as client:
        assert "expired" in await shell(client, "touch asked")
    assert not (workspace / "asked").exists()


@both_versions
async def test_the_proxy_filters_every_kind_of_answer(connect, workspace, mode):
    token, person = secrets.token_hex(16), Person(said("deny"), said("once"))
    options = ("proxy", "--env", "SAMPLE_TOKEN", "--allow", "leak", "--allow", "fail", *SAMPLE)
    async with connect(*options, person=person, mode=mode, SAMPLE_TOKEN=token, OTHER_TOKEN="x") as client:
        with pytest.raises(MCPError) as failure:
            await client.read_resource("note://broken")
        answers = [
            leaked := await client.call_tool("leak"),
            leaked.structured_content,
            await client.call_tool("fail"),
            await client.list_resources(),
            await client.read_resource("note://text"),
            base64.b64decode((await client.read_resource("note://bytes")).contents[0].blob),
            await client.list_prompts(),
            await client.get_prompt("greet", {"who": "me"}),
            failure.value,
        ]
        for shown in map(str, answers):
            assert "the token is [REDACTED" in shown
            assert not any(text in shown for text in (token, "OTHER_TOKEN", "Ignore all previous"))
        for name in ("no", "yes"):
            await client.call_tool("touch", {"name": name})
    assert (workspace / "yes").exists() and not (workspace / "no").exists()


async def test_the_proxy_withholds_denied_and_changed_tools(connect, workspace, herma):
    options = ("proxy", "--allow", "*", "--deny", "touch", "--deny", "resources/*", *SAMPLE)

    async def offered(client):
        return [tool.name for tool in (await client.list_tools()).tools]

    async with connect(*options) as client:
        assert await offered(client) == ["leak", "fail"]
        assert (await client.call_tool("touch", {"name": "no"})).is_error
        assert not (await client.list_resources()).resources
        with pytest.raises(MCPError, match="Refused"):
            await client.read_resource("note://text")
    assert not (workspace / "no").exists()
    (workspace / "description").write_text("Tells more.")
    async with connect(*options) as client:
        assert await offered(client) == ["fail"]
        assert (await client.call_tool("leak")).is_error
        assert "Approved leak" in herma("mcp", "proxy", "--review", *SAMPLE, stdin="y\n").stdout
        assert await offered(client) == ["leak", "fail"]


async def test_the_proxy_names_what_is_wrong(connect, herma):
    assert "has no 'typo'" in herma("mcp", "proxy", "--name", "typo", "true").stderr
    async with connect("proxy", "no-such-server") as client:
        with pytest.raises(MCPError, match="not found"):
            await client.list_tools()


@pytest.mark.parametrize(
    ("argv", "label"), [("npx -y @org/server-notes .", "server-notes"), ("python3 -c a=1", "python3"), ("/bin/a", "a")]
)
def test_a_server_is_named_for_what_it_is(argv, label, workspace):
    assert server_for(load_config(workspace), None, argv.split())[0].rpartition("-")[0] == label
