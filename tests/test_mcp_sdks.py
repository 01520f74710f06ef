"""MCP's official clients, in Python and TypeScript, over both transports and in both eras."""

import base64
import contextlib
import io
import json
import shutil
import subprocess
import zipfile
from functools import partial
from subprocess import PIPE
from urllib.parse import urlencode
from xml.etree import ElementTree

import anyio.from_thread
import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from harness import ROOT, eventually
from mcp_support import VERSION, add_skill

pytestmark = pytest.mark.slow

ERAS = {"legacy": "2025-11-25", "auto": VERSION}


@contextlib.contextmanager
def python_client(hutch, mode, argv=None, url=None, token=None):
    """Gives the revision, and a function like the TypeScript client's methods."""
    with anyio.from_thread.start_blocking_portal() as portal, contextlib.ExitStack() as stack:

        def enter(manager):
            return stack.enter_context(portal.wrap_async_context_manager(manager))

        if url:
            headers = {"Authorization": f"Bearer {token}"}
            http = enter(httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False))
            server = streamable_http_client(url, http_client=http)
        else:
            server = mcp.StdioServerParameters(command=argv[0], args=argv[1:], env=hutch.env)
        client = enter(mcp.Client(server, mode=mode))
        methods = {
            "listTools": client.list_tools,
            "callTool": client.call_tool,
            "listResources": client.list_resources,
            "readResource": client.read_resource,
        }

        def ask(method, timeout=None, **parameters):
            parameters |= {"read_timeout_seconds": timeout} if timeout else {}
            try:
                result = portal.call(partial(methods[method], **parameters))
            except mcp.MCPError as error:
                return {"raised": str(error)}
            return result.model_dump(mode="json", by_alias=True, exclude_none=True)

        yield client.protocol_version, ask


@contextlib.contextmanager
def typescript_client(hutch, **settings):
    """`make test` installs its packages in build/, and a script must stand beside them."""
    script = hutch.folder / "relay.mjs"
    if not script.exists():
        shutil.copy(ROOT / "tests/mcp_client/relay.js", script)
        (hutch.folder / "node_modules").symlink_to(ROOT / "build/mcp-client/node_modules")
    argv = ["node", script, json.dumps(settings)]
    with subprocess.Popen(argv, stdin=PIPE, stdout=PIPE, text=True, env=hutch.env) as node:

        def ask(method, timeout=120, **parameters):
            print(json.dumps([method, parameters, timeout * 1000]), file=node.stdin, flush=True)
            return json.loads(node.stdout.readline())

        yield json.loads(node.stdout.readline()), ask
    assert node.returncode == 0


@contextlib.contextmanager
def over_stdio(hutch, template):
    yield {"argv": hutch.command("mcp", "--template", template)}


@contextlib.contextmanager
def over_http(hutch, template):
    url = hutch.cli("serve", "--detach", "--listen", "0").stdout.strip()
    token = hutch.json("token", "create")
    query = urlencode({"session": token["id"], "options": json.dumps({"template": template})})
    try:
        yield {"url": f"{url}/mcp?{query}", "token": token["token"]}
    finally:
        hutch.cli("sessions", "--rm", token["id"])
        hutch.cli("token", "revoke", token["id"])
        hutch.api("PUT", "/v1/listener", {})


def call(ask, name, **arguments):
    result = ask("callTool", name=name, arguments=arguments)
    assert result.get("isError") is False, result
    return result["content"]


@pytest.mark.parametrize("mode", ERAS)
@pytest.mark.parametrize("transport", [over_stdio, over_http])
@pytest.mark.parametrize("client", [python_client, typescript_client])
def test_a_client_lists_calls_and_cancels(new_hutch, client, transport, mode):
    hutch = new_hutch().start()
    file = add_skill(hutch, "greet", "Says hello")
    with transport(hutch, "host") as where, client(hutch, mode=mode, **where) as (version, ask):
        assert version == ERAS[mode]
        assert "shell" in [tool["name"] for tool in ask("listTools")["tools"]]
        (skill,) = ask("listResources")["resources"]
        assert ask("readResource", uri=skill["uri"])["contents"][0]["text"] == file.read_text()
        assert "你好" in call(ask, "shell", command="echo 你好")[0]["text"]
        assert 'no tool "fly"' in ask("callTool", name="fly", arguments={})["raised"]
        slow = {"command": "echo $$ > pid; exec sleep 600"}
        assert "raised" in ask("callTool", timeout=0.3, name="shell", arguments=slow)
        check = {"command": "! test -e /proc/$(cat pid || echo 1)"}
        eventually(lambda: not ask("callTool", name="shell", arguments=check)["isError"])


def test_no_result_is_so_large_that_a_client_drops_its_server(hutch):
    argv = hutch.command("mcp", "--template", "host")
    with typescript_client(hutch, mode="auto", argv=argv) as (_, ask):
        flood = {"command": "head -c 9M /dev/zero | tee big; yes 你 | head -c 1M >&2"}
        data = ask("callTool", name="shell", arguments=flood)["_meta"]["hutch/data"]
        assert data["truncated"] and set(data["stderr"]) == set("你\n")
        large = ask("callTool", name="download_file", arguments={"path": "big"})
        assert large["isError"] and "left out" in large["content"][-1]["text"]
        assert "big" in call(ask, "shell", command="ls")[0]["text"]


WORKBOOK = """
import openpyxl
book = openpyxl.Workbook()
for row in [("city", "sales"), ("北京", 120), ("Brno", 45), ("北京", 80), ("Brno", 5)]:
    book.active.append(row)
book.save("/tmp/sales.xlsx")
"""
ANALYSIS = """
import pandas, matplotlib.pyplot as plt
totals = pandas.read_excel("sales.xlsx").groupby("city").sales.sum()
totals.plot.bar(rot=0)
totals.to_dict()
"""
SCRIPT = """import pandas
pandas.read_excel("sales.xlsx").groupby("city").sales.sum().to_excel("report.xlsx")
"""


def numbers_in(workbook):
    sheet = ElementTree.fromstring(zipfile.ZipFile(workbook).read("xl/worksheets/sheet1.xml"))
    return [float(cell.findtext("{*}v")) for cell in sheet.iterfind(".//{*}c[@t='n']")]


@pytest.mark.parametrize(
    ("client", "transport", "mode"),
    [(python_client, over_stdio, "auto"), (typescript_client, over_http, "legacy")],
)
def test_a_whole_task(data, client, transport, mode):
    with data.sandbox(template="data") as env:
        env.run(["python", "-c", WORKBOOK], check=True)
        workbook = base64.b64encode(env.files.read_bytes("/tmp/sales.xlsx")).decode()
    with transport(data, "data") as where, client(data, mode=mode, **where) as (_, ask):
        call(ask, "upload_file", path="sales.xlsx", base64=workbook)
        assert "北京" in call(ask, "read_file", path="sales.xlsx")[0]["text"]

        blocks = {block["type"]: block for block in call(ask, "python", code=ANALYSIS)}
        assert "{'Brno': 50, '北京': 200}" in blocks["text"]["text"]
        plot = base64.b64decode(blocks["image"]["data"])
        assert (blocks["image"]["mimeType"], plot[:4]) == ("image/png", b"\x89PNG")
        assert "250" in call(ask, "python", code="int(totals.sum())")[0]["text"]

        call(ask, "write_file", path="report.py", content=SCRIPT)
        call(ask, "edit_file", path="report.py", old=".sum()", new=".mean()")
        call(ask, "shell", command="python report.py")
        report = call(ask, "download_file", path="report.xlsx")[-1]["resource"]
        assert numbers_in(io.BytesIO(base64.b64decode(report["blob"]))) == [25, 100]
