"""Hutch's desktop tools, offered only while the session's sandbox is one of Hutch's."""

from dataclasses import dataclass, field
from typing import Any

from mcp.types import CallToolResult

from astrbot.core.agent.tool import FunctionTool
from astrbot.core.computer.computer_client import get_booter
from astrbot.core.computer.sandbox_tool_binding import sandbox_provider_tool
from astrbot.core.tools.computer_tools.util import check_admin_permission
from hutch import SandboxError

from ..booters.hutch import HutchBooter

PROVIDER_ID = "hutch"
MOUSE_ACTIONS = ["click", "double_click", "right_click", "middle_click", "move", "drag", "scroll"]


def schema(*required: str, **properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(required)}


def integer(description: str) -> dict[str, Any]:
    return {"type": "integer", "description": description}


@dataclass
class DesktopTool(FunctionTool):
    """Calls the tool of Hutch's that has its name, less the prefix."""

    async def call(self, context: Any, **arguments: Any) -> CallToolResult | str:
        if refusal := check_admin_permission(context, "Using the desktop"):
            return str(refusal)
        booter = await get_booter(context.context.context, context.context.event.unified_msg_origin)
        if not isinstance(booter, HutchBooter) or not booter.gui:
            return "error: this sandbox has no desktop; the plugin's template can be set to gnome"
        try:
            result = await booter.sandbox.call(self.name.removeprefix("hutch_"), arguments)
        except SandboxError as error:
            return f"error: {error}"
        return CallToolResult.model_validate(
            {"content": result.content, "isError": result.is_error}
        )


@sandbox_provider_tool(PROVIDER_ID)
@dataclass
class Screenshot(DesktopTool):
    name: str = "hutch_screenshot"
    description: str = "See the sandbox's desktop."
    parameters: dict[str, Any] = field(default_factory=schema)


@sandbox_provider_tool(PROVIDER_ID)
@dataclass
class Mouse(DesktopTool):
    name: str = "hutch_mouse"
    description: str = "Use the mouse at a point of the screenshot, and see the screen afterwards."
    parameters: dict[str, Any] = field(
        default_factory=lambda: schema(
            "x",
            "y",
            action={"type": "string", "enum": MOUSE_ACTIONS, "description": "By default, click."},
            x=integer("Pixels from the left."),
            y=integer("Pixels from the top."),
            to_x=integer("Where a drag ends."),
            to_y=integer("Where a drag ends."),
            direction={"type": "string", "enum": ["down", "up", "left", "right"]},
            amount=integer("Notches to scroll."),
        )
    )


@sandbox_provider_tool(PROVIDER_ID)
@dataclass
class Keyboard(DesktopTool):
    name: str = "hutch_keyboard"
    description: str = "Type text or press keys on the desktop, and see the screen afterwards."
    parameters: dict[str, Any] = field(
        default_factory=lambda: schema(
            text={"type": "string", "description": "Text in any script."},
            keys={
                "type": "string",
                "description": 'One key or chord, such as "enter" or "ctrl+s".',
            },
        )
    )


TOOLS = (Screenshot, Mouse, Keyboard)
