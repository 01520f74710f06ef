"""Calls AstrBot's own tools as its agent would, with the settings of docs/astrbot.md."""

import asyncio
import json
import os
from pathlib import Path
from types import SimpleNamespace

import relay
from astrbot.core.computer import computer_client
from astrbot.core.tools import computer_tools as tools
from astrbot_sandbox_hutch.main import HutchPlugin
from PIL import Image

SETTINGS = {
    "computer_use_runtime": "sandbox",
    "sandbox": {
        "booter": "shipyard_neo",
        "shipyard_neo_endpoint": "http://127.0.0.1:7420/bay",
        "shipyard_neo_access_token": os.environ["TOKEN"],
    },
}
DATA = Path(os.environ["ASTRBOT_ROOT"], "data")
BOT = SimpleNamespace(get_config=lambda umo=None: {"provider_settings": SETTINGS})
EVENT = SimpleNamespace(
    unified_msg_origin="qq:GroupMessage:12", role="admin", get_platform_name=lambda: "qq"
)
CONTEXT = SimpleNamespace(context=SimpleNamespace(context=BOT, event=EVENT), tool_call_timeout=120)


async def call(tool, **arguments):
    return await tool().call(CONTEXT, **arguments)


async def shell(command, **arguments):
    result = json.loads(await call(tools.ExecuteShellTool, command=command, **arguments))
    assert result["success"], result
    return result["stdout"]


async def use_skills():
    skill = DATA / "skills/greet/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: greet\ndescription: 问候\n---\nSay 你好.\n")
    assert (await shell("cat skills/greet/SKILL.md")).endswith("Say 你好.")


async def run_code():
    assert await shell("printenv WORD", env={"WORD": "a b"}) == "a b"
    await shell("sleep 0.2; echo late > late", background=True)
    assert await shell("until test -s late; do sleep 0.1; done; cat late", timeout=30) == "late"
    await call(tools.PythonTool, code="x = 6")
    assert (await call(tools.PythonTool, code="x * 7")).content[0].text == "42"
    assert "NameError" in (await call(tools.PythonTool, code="y")).content[0].text


async def change_files():
    name = "笔记/第一 章.txt"
    await call(tools.FileWriteTool, path=name, content="一\n二\n三\n")
    await call(tools.FileEditTool, path=f"/workspace/{name}", old="二", new="贰")
    assert await call(tools.FileReadTool, path=name) == "一\n贰\n三\n"
    assert await call(tools.FileReadTool, path=name, offset=2, limit=1) == "三\n"
    assert f"{name}:2:贰" in await call(tools.GrepTool, pattern="贰")


async def move_files():
    picture = DATA / "图片.png"
    Image.effect_noise((900, 900), 64).save(picture)
    assert "success" in await call(tools.FileUploadTool, local_path=str(picture))
    assert (await call(tools.FileReadTool, path=picture.name)).content[0].type == "image"
    await call(tools.FileDownloadTool, remote_path="/workspace/图片.png", also_send_to_user=False)
    [copy] = DATA.glob("temp/*图片.png")
    assert copy.read_bytes() == picture.read_bytes()


async def main():
    async with await relay.serve("7420", "/link/socket"):
        await HutchPlugin(BOT, {}).terminate()
        for step in (use_skills, run_code, change_files, move_files):
            await step()
        await computer_client.session_booter.popitem()[1].shutdown(delete_sandbox=True)
    print("all done")


asyncio.run(main())
