"""What MCP adds to a command."""

import contextlib
import json
import subprocess
from functools import partial
from pathlib import Path

from hutch import Session

from .measure import Contender, compare, process

ADDED_MS_MAX = 1
META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


def call_over_stdio(server: "subprocess.Popen[bytes]", command: str) -> None:
    assert server.stdin and server.stdout
    params = {"name": "shell", "arguments": {"command": command}, "_meta": META}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    server.stdin.write(json.dumps(message).encode() + b"\n")
    server.stdin.flush()
    if (result := json.loads(server.stdout.readline())["result"])["isError"]:
        raise RuntimeError(result)


def compare_tools(program: Path) -> None:
    """On the `host` template a sandbox runs the very shell that the first contender does."""
    session = Session("bench", options={"template": "host"})
    with contextlib.ExitStack() as stack:
        env = session.sandbox()
        stack.callback(session.delete)
        shell = env.call("shell", {"command": "readlink /proc/$$/exe; :"}).data["stdout"].strip()
        argv = [str(program), "mcp", "--session", session.id, "--template", "host"]
        with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
            itself = Contender(f"`{shell} -c true` on the host", process(shell, "-c", "true"))
            over_mcp = Contender("shell, by `hutch mcp`", partial(call_over_stdio, server, "true"))
            others = [
                Contender("shell, by the SDK", partial(session.call, "shell", {"command": "true"})),
                Contender("env.run", partial(env.run, "true")),
            ]
            compare("Run `true` as a warm tool call", [itself, over_mcp, *others], 400)
    added = over_mcp.median - itself.median
    verdict = "met" if added < ADDED_MS_MAX else "MISSED"
    print(f"\nA call over MCP adds {added:.2f} ms; under {ADDED_MS_MAX} ms: {verdict}")
