"""A provider on gVisor, whose sandboxes never make a system call of the host's kernel themselves.

apt-get install runsc busybox-static
cp -r examples/plugins/gvisor ~/.local/share/hutch/plugins/
hutch plugins load gvisor
hutch run --provider gvisor -- dmesg
"""

import shutil
from typing import Any

from hutch.plugin import (
    Context,
    PluginError,
    Star,
    register,
    register_sandbox_provider,
    unregister_sandbox_provider,
)

from .provider import GvisorProvider


@register("gvisor", "Hutch", "Sandboxes on gVisor's own kernel", "0.1.0")
class GvisorPlugin(Star):
    def __init__(self, context: Context, config: dict[str, Any]) -> None:
        super().__init__(context)
        if not shutil.which(config["runsc"]):
            raise PluginError(f"there is no {config['runsc']}; `apt-get install runsc` brings it")
        register_sandbox_provider(GvisorProvider(config))

    async def terminate(self) -> None:
        unregister_sandbox_provider(GvisorProvider.provider_id, force=True)
