"""Registers the provider and its tools. `hutch plugins reload skeleton` takes up a change."""

from dataclasses import dataclass

from hutch.plugin import (
    Context,
    FunctionTool,
    Star,
    ToolContext,
    register,
    register_sandbox_provider,
    sandbox_provider_tool,
    unregister_sandbox_provider,
)

from .provider import Provider


@sandbox_provider_tool("skeleton")
@dataclass
class CountFiles(FunctionTool):
    name: str = "count_files"
    description: str = "Count the files in the working directory."

    async def call(self, context: ToolContext) -> str:
        return str(sum(path.is_file() for path in context.booter.folder.iterdir()))


@register("skeleton", "you", "Sandboxes that are folders on this machine", "0.1.0")
class Plugin(Star):
    def __init__(self, context: Context, config: dict) -> None:
        super().__init__(context)
        register_sandbox_provider(Provider(config), tools=[CountFiles()])

    async def terminate(self) -> None:
        unregister_sandbox_provider(Provider.provider_id, force=True)
