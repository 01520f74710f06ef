"""Sessions and tools in the SDK, and the agent of examples/."""

import asyncio
import base64
import contextlib
import http.server
import json
import subprocess
import sys
import threading

import pytest

from harness import ROOT, eventually
from hutch import AsyncSession, Attachment, Forbidden, InvalidArgument, NotFound, Session
from mcp_support import add_skill
from test_cli_tools import PIXEL


@pytest.fixture
def home(new_hutch):
    settings = {"sandbox": {"template": "host"}, "computer_use": {"admins": ["alice"]}}
    hutch = new_hutch(config=settings).start()
    add_skill(hutch, "greet", "Says hello")
    return hutch


def test_a_session_has_its_users_tools_skills_and_sandbox(home):
    alice, bob = (Session("group/群 1", user=user, home=home.home) for user in ("alice", "bob"))
    assert "shell" in [tool["function"]["name"] for tool in alice.tools("openai")]
    assert "shell" not in [tool["name"] for tool in bob.tools("anthropic")]
    with pytest.raises(Forbidden, match="needs an admin"):
        bob.call("shell", {"command": "true"})
    with pytest.raises(NotFound):
        alice.call("fly")
    with pytest.raises(InvalidArgument, match="not valid JSON"):
        alice.call("shell", '{"command": ')

    (skill,) = alice.skills()
    assert (skill.name, skill.description) == ("greet", "Says hello")
    assert "Step one." in alice.read_skill("greet")
    assert "Step one." in alice.call("read_file", {"path": skill.path}).text

    result = alice.call("shell", '{"command": "echo a > a; exit 3"}')
    assert (result.is_error, result.data["exit_code"]) == (True, 3)
    assert bob.call("read_file", {"path": "a"}).is_error
    with alice.sandbox() as env:
        assert env.files.read_text("a") == env.call("shell", {"command": "cat a"}).data["stdout"]
        assert env.tools() == alice.tools()
    for _ in range(2):
        alice.delete()
    assert [each["holder"] for each in home.json("sessions")] == ["bob"]


def test_a_download_is_for_the_program_and_not_the_model(env):
    big = bytes(5 << 20)
    env.call("upload_file", {"path": "d/a b", "base64": base64.b64encode(big).decode()})
    download = env.call("download_file", {"path": "d/a b"})
    assert download.files == [Attachment(big, "application/octet-stream", "a b")]
    assert len(json.dumps([download.to_anthropic("1"), download.to_openai("1")])) < 1000
    assert download.to_openai_images() == []


def test_an_image_takes_each_vendors_form(data, env):
    env.files.write_bytes("dot.png", PIXEL)
    result = env.call("read_file", {"path": "dot.png"})
    (image,) = result.images
    assert (image.media_type, image.data[:24]) == ("image/png", PIXEL[:24])
    encoded = base64.b64encode(image.data).decode()
    assert result.to_mcp() == {"content": result.content, "isError": False}
    block = result.to_anthropic("use_1")
    assert (block["type"], block["tool_use_id"]) == ("tool_result", "use_1")
    source = {"type": "base64", "media_type": "image/png", "data": encoded}
    assert {"type": "image", "source": source} in block["content"]
    part = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{encoded}"}}
    assert result.to_openai_images() == [{"role": "user", "content": [part]}]


def test_an_async_session_with_options_and_a_cancelled_call(hutch):
    async def main():
        session = AsyncSession("async", options={"template": "host", "env": {"A": "b"}})
        same = AsyncSession("async", options={"env": {"A": "b"}, "template": "host"})
        call = asyncio.create_task(session.call("shell", {"command": "touch $A; sleep 600"}))
        env = await same.sandbox()
        await env.run("until [ -e b ]; do sleep 0.02; done", timeout=20, check=True)
        call.cancel()
        await asyncio.wait([call])
        eventually(lambda: "sleep" not in hutch.cli("exec", env.id, "ps", "-e").stdout)
        await session.delete()
        assert await env.status() == "terminated"

    asyncio.run(main())
    assert {*dir(Session)} - {*dir(AsyncSession)} == {*dir(AsyncSession)} - {*dir(Session)} == set()


@contextlib.contextmanager
def scripted_model(replies, requests):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response_only(200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": replies.pop(0)}]}).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def calling(**calls):
    functions = [{"name": name, "arguments": json.dumps(calls[name])} for name in calls]
    entries = [{"id": each["name"], "type": "function", "function": each} for each in functions]
    return {"role": "assistant", "content": None, "tool_calls": entries}


def test_the_example_agent(home):
    replies = [
        calling(shell={"command": "echo $((6 * 7)) > answer"}),
        calling(read_file={"path": "answer"}, fly={}),
        {"role": "assistant", "content": "It is 42."},
    ]
    requests = []
    with scripted_model(replies, requests) as url:
        env = home.env | {"PYTHONPATH": ROOT / "python", "OPENAI_BASE_URL": url, "no_proxy": "*"}
        argv = [sys.executable, ROOT / "examples/agent/agent.py", "model", "What is it?"]
        assert subprocess.check_output(argv, env=env, text=True) == "It is 42.\n"
    system, *_, answer, refused = requests[-1]["messages"]
    assert "Says hello" in system["content"]
    assert (answer["role"], answer["tool_call_id"]) == ("tool", "read_file")
    assert "42" in answer["content"]
    assert 'no tool "fly"' in refused["content"]
    assert home.json("sessions") == []
