"""The released AstrBot. It runs in an offline sandbox, whose one way out leads to hutchd."""

import subprocess
import sys

import pytest

from harness import ROOT, eventually
from hutch import Mount

BOT = ROOT / "tests/astrbot_bot"


@pytest.fixture
def link(coding):
    """A folder with a socket that leads to the daemon's listener."""
    folder = coding.folder / "astrbot-link"
    folder.mkdir()
    port = coding.cli("serve", "--listen", "0").stdout.strip().rpartition(":")[2]
    with subprocess.Popen([sys.executable, BOT / "relay.py", folder / "socket", port]) as relay:
        eventually((folder / "socket").exists)
        yield folder
        relay.terminate()
    coding.cli("serve", "--listen", "off")


@pytest.mark.slow
def test_astrbot_runs_its_own_tools(coding, link):
    token = coding.cli("token", "create").stdout.strip()
    mounts = [
        Mount(BOT, "/bot"),
        Mount(ROOT / "integrations/astrbot", "/plugins/astrbot_sandbox_hutch"),
        Mount(link, "/link"),
    ]
    env = {"TOKEN": token, "ASTRBOT_ROOT": "/workspace", "PYTHONPATH": "/opt/astrbot:/plugins"}
    with coding.sandbox(template=BOT / "template.toml", network="offline", mounts=mounts) as bot:
        result = bot.run("python /bot/chat.py 2>&1", env=env, timeout=600)
    coding.cli("token", "revoke", token)
    assert "all done" in result.stdout, result.stdout[-6000:]
    assert 'shipyard_neo_endpoint to "http://127.0.0.1:7420/bay"' in result.stdout
