"""AstrBot's provider protocol. AstrBot routes and reuses sandboxes; this makes and finds them."""

import json
from pathlib import Path
from typing import Any

from astrbot.api.star import Context
from hutch import AsyncSandbox, Endpoint, NotFound

from .booters.hutch import HutchBooter
from .tools.desktop import PROVIDER_ID, TOOLS

Record = dict[str, Any]

SCHEMA = json.loads(Path(__file__).with_name("_conf_schema.json").read_bytes())
DEFAULTS: Record = {key.removeprefix("hutch_"): each["default"] for key, each in SCHEMA.items()}


def home_of(config: Record) -> Endpoint | None:
    if not config["url"]:
        return None
    return Endpoint(config["url"], config["token"] or None, config["ca_file"] or None)


class HutchProvider:
    provider_id = PROVIDER_ID
    supports_persistent_reconnect = True
    system_prompt = (
        "The sandbox is a Linux machine whose working directory is /workspace. Python keeps its "
        "variables between calls, and has no % or ! syntax. Where the template has a desktop, "
        "look with hutch_screenshot before using hutch_mouse and hutch_keyboard."
    )

    def __init__(self, context: Context, plugin_config: Record) -> None:
        self.context = context
        self.plugin_config = plugin_config
        self.capabilities = {
            "shell",
            "python",
            "filesystem",
            "gui",
            "screenshot",
            "mouse",
            "keyboard",
        }
        self.tool_names = {tool.name for tool in TOOLS}

    def build_create_config(self, context: Context, session_id: str) -> Record:
        """The plugin's settings, under any of the same name in provider_settings.sandbox."""
        legacy = context.get_config(umo=session_id).get("provider_settings", {}).get("sandbox", {})
        config = dict(DEFAULTS)
        for source in (self.plugin_config, legacy):
            for key in DEFAULTS:
                value = source.get(f"hutch_{key}")
                value = value.strip() if isinstance(value, str) else value
                if value not in (None, ""):
                    config[key] = value
        return config

    def build_connect_info(self, sandbox_name: str, config: Record) -> Record:
        """AstrBot saves this and shows it, so it has no token."""
        return {"name": sandbox_name, "url": config["url"], "template": config["template"]}

    def update_connect_info(self, record: Record, *, sandbox_name: str) -> Record:
        return {**(record.get("connect_info") or {}), "name": sandbox_name}

    async def _find(self, record: Record) -> AsyncSandbox | None:
        session = record.get("owner_session_id") or "dashboard"
        home = home_of(self.build_create_config(self.context, session))
        try:
            return await AsyncSandbox.connect(record["sandbox_id"], home=home)
        except NotFound:
            return None

    async def check_persistent_sandbox_exists(self, record: Record) -> bool:
        return await self._find(record) is not None

    async def create_booter(
        self, context: Context, session_id: str, sandbox_id: str, config: Record
    ) -> HutchBooter:
        """AstrBot's id for a sandbox is its name in Hutch."""
        ttl = int(config["ttl"]) or None
        try:
            sandbox = await AsyncSandbox.connect(sandbox_id, home=home_of(config))
        except NotFound:
            if config.get("resume"):
                raise
            sandbox = await AsyncSandbox.create(
                home=home_of(config),
                name=sandbox_id,
                template=config["template"],
                memory=config["memory"] or None,
                network=config["network"],
                ttl=ttl,
                detached=True,
                progress=False,
            )
        booter = HutchBooter(sandbox, ttl)
        await booter.boot(session_id)
        return booter

    async def destroy_booter(self, booter: HutchBooter | None, record: Record) -> None:
        if booter:
            await booter.shutdown()
        if sandbox := booter.sandbox if booter else await self._find(record):
            await sandbox.delete()
