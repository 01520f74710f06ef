"""What a tool returns, and its forms for each vendor's models."""

from __future__ import annotations

import base64
import posixpath
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from .values import StrPath


@dataclass(frozen=True)
class Attachment:
    """An image or a downloaded file. Only a file has a `name`, which has no folder in it."""

    data: bytes = field(repr=False)
    media_type: str
    name: str | None = None

    def save(self, path: StrPath) -> None:
        """Write it to a file on the host."""
        Path(path).write_bytes(self.data)


@dataclass(frozen=True, repr=False)
class ToolResult:
    """`content` is MCP's blocks, for a model; `data` has the same facts for a program."""

    content: list[dict[str, Any]]
    data: dict[str, Any]
    is_error: bool

    @classmethod
    def from_error(cls, error: Exception) -> ToolResult:
        """A result that tells a model why its call was refused."""
        return cls([{"type": "text", "text": f"Error: {error}"}], {}, is_error=True)

    def __repr__(self) -> str:
        return f"<ToolResult{' error' if self.is_error else ''} {self.text[:200]!r}>"

    def _blocks(self, kind: str) -> list[dict[str, Any]]:
        return [block for block in self.content if block["type"] == kind]

    @property
    def text(self) -> str:
        """All that it says in words."""
        return "\n".join(block["text"] for block in self._blocks("text"))

    @property
    def images(self) -> list[Attachment]:
        """Plots, screenshots and pictures that were read."""
        return [
            Attachment(base64.b64decode(block["data"]), block["mimeType"])
            for block in self._blocks("image")
        ]

    @property
    def files(self) -> list[Attachment]:
        """What was downloaded. It is for the program: no vendor's form has these bytes."""
        return [
            Attachment(
                base64.b64decode(file["blob"]),
                file["mimeType"],
                posixpath.basename(unquote(file["uri"])),
            )
            for file in (block["resource"] for block in self._blocks("resource"))
        ]

    def to_mcp(self) -> dict[str, Any]:
        """The result of `tools/call`."""
        return {"content": self.content, "isError": self.is_error}

    def to_anthropic(self, tool_use_id: str) -> dict[str, Any]:
        """A `tool_result` block, for the content of the next user message."""
        content: list[dict[str, Any]] = []
        for block in self.content:
            if block["type"] == "image":
                source = {"type": "base64", "media_type": block["mimeType"], "data": block["data"]}
                content.append({"type": "image", "source": source})
            elif block.get("text", "").strip():  # The API refuses a blank one.
                content.append({"type": "text", "text": block["text"]})
        return {
            "type": "tool_result",
            "tool_use_id": tool_use_id,
            "content": content,
            "is_error": self.is_error,
        }

    def to_openai(self, tool_call_id: str) -> dict[str, Any]:
        """A tool message of Chat Completions. Those hold only text; see `to_openai_images`."""
        return {"role": "tool", "tool_call_id": tool_call_id, "content": self.text}

    def to_openai_images(self) -> list[dict[str, Any]]:
        """A user message with the images, if there are any. It follows a turn's tool messages."""
        urls = [f"data:{each['mimeType']};base64,{each['data']}" for each in self._blocks("image")]
        parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        return [{"role": "user", "content": parts}] if parts else []
