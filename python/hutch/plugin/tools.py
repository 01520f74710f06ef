"""Tools that a model is offered on one provider's sandboxes."""

import base64
import json
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

from .rpc import Json
from .star import Context

T = TypeVar("T")


@dataclass
class ToolContext:
    """What a tool's `call` gets first: whose call it is, and the booter of their sandbox."""

    context: Context
    booter: Any
    sandbox_id: str
    session_id: str
    user: str | None


CALLING: ContextVar[ToolContext] = ContextVar("CALLING")


@dataclass
class Image:
    """A picture in a tool's result."""

    data: bytes
    mime_type: str = "image/png"


@dataclass
class FunctionTool:
    """A subclass adds `async def call(self, context, **arguments)`.

    That returns text, an Image, a list of those, or anything else, which is shown as JSON.
    """

    name: str = ""
    description: str = ""
    parameters: Json = field(default_factory=lambda: {"type": "object", "properties": {}})
    read_only: bool = False

    def __getattr__(self, name: str) -> Any:
        """During a call, a tool with no `client` of its own has the booter's, or else its `gui`."""
        if name != "client" or not (context := CALLING.get(None)):
            raise AttributeError(f"{type(self).__name__} has no {name}")
        booter = context.booter
        return getattr(booter, "client", None) or getattr(booter, "gui", None) or booter


def sandbox_provider_tool(provider_id: str, **options: Any) -> Callable[[T], T]:
    """Binds a tool's class to a provider, so that no other can register it."""

    def bind(cls: Any) -> Any:
        cls.sandbox_provider_id = provider_id
        return cls

    return bind


def declare(tool: FunctionTool) -> Json:
    return {key: getattr(tool, key) for key in ("name", "description", "parameters", "read_only")}


def to_block(part: Any) -> Json:
    if isinstance(part, Image):
        data = base64.b64encode(part.data).decode()
        return {"type": "image", "mimeType": part.mime_type, "data": data}
    text = part if isinstance(part, str) else json.dumps(part, ensure_ascii=False, default=str)
    return {"type": "text", "text": text}


def to_result(value: Any) -> Json:
    if hasattr(value, "model_dump") and hasattr(value, "content"):  # MCP's CallToolResult
        result = value.model_dump(mode="json", by_alias=True)
        return {"content": result["content"], "is_error": bool(result.get("isError"))}
    if isinstance(value, list) and any(isinstance(part, Image) for part in value):
        return {"content": [to_block(part) for part in value]}
    failed = isinstance(value, dict) and value.get("success") is False
    return {"content": [] if value is None else [to_block(value)], "is_error": failed}
