"""Lists and calls the tools of one caller, for a session and a sandbox alike."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from .client import Client, query, segment
from .options import encode
from .results import ToolResult
from .values import parse

ToolFormat = Literal["mcp", "openai", "anthropic"]
Arguments = Mapping[str, Any] | str

_LARGEST_CALL = 48 << 20


async def list_tools(
    client: Client, caller: Mapping[str, str | None], format: ToolFormat
) -> list[dict[str, Any]]:
    """The schemas of the tools that are offered."""
    answer = await client.call("GET", "/v1/tools" + query(**caller, format=format))
    tools: list[dict[str, Any]] = answer["tools"]
    return tools


async def call_tool(
    client: Client, caller: Mapping[str, str | None], name: str, arguments: Arguments | None
) -> ToolResult:
    """Text is sent as it is, since that is how OpenAI's models give their JSON."""
    if isinstance(arguments, str):
        body = arguments.encode(errors="replace")
    else:
        body = encode({} if arguments is None else arguments, _LARGEST_CALL)
    target = f"/v1/tools/{segment(name)}{query(**caller)}"
    headers = f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n"
    with await client.begin("POST", target, headers, body) as exchange:
        return parse(ToolResult, await exchange.result())
