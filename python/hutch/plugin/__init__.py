"""For writing provider plugins in Python, in the shape that AstrBot gives them."""

from .booter import Booter, ChildProcess
from .providers import (
    list_sandbox_providers,
    register_sandbox_provider,
    unregister_sandbox_provider,
)
from .rpc import PluginError
from .star import Context, Star, register
from .tools import FunctionTool, Image, ToolContext, sandbox_provider_tool

__all__ = [
    "Booter",
    "ChildProcess",
    "Context",
    "FunctionTool",
    "Image",
    "PluginError",
    "Star",
    "ToolContext",
    "list_sandbox_providers",
    "register",
    "register_sandbox_provider",
    "sandbox_provider_tool",
    "unregister_sandbox_provider",
]
