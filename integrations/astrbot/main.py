"""Offers Hutch as a sandbox provider, or says what to do on an AstrBot that has none."""

from typing import Any

from astrbot.api import logger
from astrbot.api.star import Context, Star
from astrbot.core.computer import computer_client

WITHOUT_PROVIDERS = (
    "This AstrBot takes no sandbox providers from plugins, and needs none to use Hutch. "
    'Under provider_settings, set computer_use_runtime to "sandbox", sandbox.booter to '
    '"shipyard_neo", sandbox.shipyard_neo_endpoint to "{url}/bay", and '
    "sandbox.shipyard_neo_access_token to a token from `hutch token create`. "
    "Hutch's docs/astrbot.md has the steps."
)


class HutchPlugin(Star):
    def __init__(self, context: Context, config: dict[str, Any] | None = None) -> None:
        super().__init__(context)
        self.provider_id: str | None = None
        config = config or {}
        if not hasattr(computer_client, "register_sandbox_provider"):
            url = str(config.get("hutch_url") or "").strip().rstrip("/")
            logger.warning(WITHOUT_PROVIDERS.format(url=url or "http://127.0.0.1:7420"))
            return
        # These need the provider API, and Hutch's SDK.
        from .provider import HutchProvider
        from .tools.desktop import TOOLS

        provider = HutchProvider(context, config)
        computer_client.register_sandbox_provider(
            provider, replace=True, tools=[tool() for tool in TOOLS]
        )
        self.provider_id = provider.provider_id

    async def terminate(self) -> None:
        if self.provider_id:
            await computer_client.cleanup_sandbox_provider(self.provider_id)
            computer_client.unregister_sandbox_provider(self.provider_id, force=True)
