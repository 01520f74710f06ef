"""The released AstrBot, and the browser commands that its model sends, on the built templates."""

import asyncio
import subprocess
import sys

import pytest
from shipyard_neo import BayClient

from harness import ROOT, eventually
from hutch import Endpoint, Mount

pytestmark = pytest.mark.slow

BOT = ROOT / "tests/astrbot_bot"
PAGE = """<meta charset=utf-8><title>表单</title><input id=who>
<select id=size><option>S<option>L</select>
<button onclick="out.textContent = `${who.value} ${size.value}`">Send</button><p id=out>"""


@pytest.fixture
def listening(coding):
    url = coding.cli("serve", "--listen", "0").stdout.strip()
    token = coding.cli("token", "create").stdout.strip()
    yield Endpoint(url, token)
    coding.cli("token", "revoke", token)
    coding.cli("serve", "--listen", "off")


@pytest.fixture
def link(coding, listening):
    """A folder with a socket that leads to the daemon's listener."""
    socket = coding.folder / "astrbot-link/socket"
    socket.parent.mkdir()
    port = listening.url.rpartition(":")[2]
    with subprocess.Popen([sys.executable, BOT / "relay.py", socket, port]) as relay:
        try:
            eventually(socket.exists)
            yield socket.parent
        finally:
            relay.terminate()


def test_astrbot_runs_its_own_tools(coding, listening, link):
    """It runs in an offline sandbox, whose one way out is the link."""
    mounts = [
        Mount(BOT, "/bot"),
        Mount(ROOT / "integrations/astrbot", "/plugins/astrbot_sandbox_hutch"),
        Mount(link, "/link"),
    ]
    env = {
        "TOKEN": listening.token,
        "ASTRBOT_ROOT": "/workspace",
        "PYTHONPATH": "/opt/astrbot:/plugins",
    }
    with coding.sandbox(template=BOT / "template.toml", network="offline", mounts=mounts) as bot:
        result = bot.run("python /bot/chat.py 2>&1", env=env, timeout=600)
    assert "all done" in result.stdout, result.stdout[-6000:]
    assert 'shipyard_neo_endpoint to "http://127.0.0.1:7420/bay"' in result.stdout


async def browse(sandbox):
    async def run(command):
        result = await sandbox.browser.exec(command, timeout=120)
        assert result.success, result
        return result.output

    await sandbox.filesystem.write_file("form.html", PAGE)
    await run("open file:///workspace/form.html")
    [button] = [
        line.split()[0] for line in (await run("snapshot -i")).splitlines() if "Send" in line
    ]
    commands = ["fill #who 'Zoë #1'", "select #size L", f"click @{button}", "get title"]
    batch = await sandbox.browser.exec_batch(commands, timeout=120)
    assert batch.success and "表单" in batch.results[-1].stdout, batch
    assert await run("eval out.textContent") == '"Zoë #1 L"'

    for command in ("screenshot", "screenshot --full 图/页.png"):
        path = (await run(command)).removeprefix("Saved ")
        assert (await sandbox.filesystem.download(path)).startswith(b"\x89PNG")
    await run("tab new about:blank")
    await run("tab 1")
    assert "form.html" in await run("get url")

    batch = await sandbox.browser.exec_batch(["reload", "fly 'away", "reload"])
    assert (batch.success, batch.completed_steps, batch.total_steps) == (False, 2, 3)
    assert "click REF" in batch.results[1].stderr


def test_browser_commands(coding, listening):
    coding.cli("setup", "--template", "browser")

    async def scenario():
        async with BayClient(f"{listening.url}/bay", listening.token) as client:
            sandbox = await client.create_sandbox(profile="browser")
            while sandbox.status == "starting":
                await asyncio.sleep(0.1)
                await sandbox.refresh()
            assert "browser" in sandbox.capabilities
            await browse(sandbox)
            await sandbox.delete()

    asyncio.run(scenario())
