"""A sandbox is a folder with an OCI bundle and a workspace, and a container while it runs."""

import asyncio
import subprocess
from pathlib import Path
from typing import Any

from hutch.plugin import Context

from .booter import GvisorBooter

Json = dict[str, Any]


class GvisorProvider:
    provider_id = "gvisor"
    capabilities = frozenset({"shell", "python", "filesystem"})
    tool_names: frozenset[str] = frozenset()
    system_prompt = "There is no network, and /usr is read-only. Only /workspace is kept."
    supports_persistent_reconnect = True

    def __init__(self, config: Json) -> None:
        self.plugin_config = config

    def build_create_config(self, context: Context, session_id: str) -> Json:
        older = context.get_config(umo=session_id)["provider_settings"].get("sandbox", {})
        own = {key: older.get(f"gvisor_{key}", value) for key, value in self.plugin_config.items()}
        return {**own, "root": str(context.data_dir)}

    def build_connect_info(self, sandbox_name: str, config: Json) -> Json:
        return {"name": sandbox_name, "folder": f"{config['root']}/{config['sandbox_id']}"}

    def update_connect_info(self, record: Json, *, sandbox_name: str) -> Json:
        return {**record["connect_info"], "name": sandbox_name}

    async def check_persistent_sandbox_exists(self, record: Json) -> bool:
        return Path(record["connect_info"]["folder"], "workspace").is_dir()

    async def create_booter(
        self, context: Context, session_id: str, sandbox_id: str, config: Json
    ) -> GvisorBooter:
        booter = GvisorBooter(Path(config["root"], sandbox_id), config)
        try:
            await booter.boot(session_id)
        except BaseException:
            await (booter.shutdown() if config.get("resume") else self.destroy_booter(booter, {}))
            raise
        return booter

    async def destroy_booter(self, booter: GvisorBooter, record: Json) -> None:
        await booter.shutdown()
        # The sandbox chose these modes and this depth. Neither program follows a link.
        for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
            await asyncio.to_thread(subprocess.run, [*command, str(booter.folder)], check=True)
