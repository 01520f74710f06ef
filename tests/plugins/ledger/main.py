from dataclasses import dataclass, field

from hutch.plugin import (
    Context,
    FunctionTool,
    Image,
    Star,
    register,
    register_sandbox_provider,
    sandbox_provider_tool,
    unregister_sandbox_provider,
)

from .provider import LedgerProvider

print("what a plugin prints is no message")


@sandbox_provider_tool("ledger")
@dataclass
class StampTool(FunctionTool):
    name: str = "ledger_stamp"
    description: str = "Stamp the ledger."
    parameters: dict = field(
        default_factory=lambda: {
            "type": "object",
            "properties": {"times": {"type": "integer"}},
            "required": ["times"],
        }
    )

    async def call(self, context, times: int):
        (self.client.folder / "stamps").write_text("x" * times)
        return [f"{context.user} in {context.session_id}: {12 // times}", Image(b"picture")]


@register("ledger", "Hutch", "For the tests", "1.2.0")
class LedgerPlugin(Star):
    def __init__(self, context: Context, config=None) -> None:
        super().__init__(context)
        self.provider = LedgerProvider(context.data_dir)
        self.provider.plugin_config = config or {}
        self.provider.supports_persistent_reconnect = config["test"]["persistent"]
        register_sandbox_provider(self.provider, replace=True, tools=[StampTool()])

    async def terminate(self) -> None:
        self.provider.note("terminate")
        unregister_sandbox_provider(self.provider.provider_id, force=True)
