"""One sandbox of Hutch's, as AstrBot's booter."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Any

from astrbot.api import logger
from astrbot.core.computer import computer_client
from astrbot.core.computer.booters.base import ComputerBooter
from hutch import AsyncSandbox, NotFound, SandboxError

from .components import Files, Gui, Python, Shell

PIECE_SIZE = 1 << 20
WATCH_SECONDS = 60


class HutchBooter(ComputerBooter):
    def __init__(self, sandbox: AsyncSandbox, ttl: int | None) -> None:
        self.sandbox = sandbox
        self.ttl = ttl
        self._keeper: asyncio.Task[None] | None = None

    @property
    def shell(self) -> Shell:
        return Shell(self.sandbox)

    @property
    def python(self) -> Python:
        return Python(self.sandbox)

    @property
    def fs(self) -> Files:
        return Files(self.sandbox)

    @property
    def gui(self) -> Gui | None:
        return Gui(self.sandbox) if "desktop" in self.sandbox.controls else None

    @property
    def capabilities(self) -> tuple[str, ...]:
        desktop = ("gui", "screenshot", "mouse", "keyboard") if self.gui else ()
        return ("shell", "python", "filesystem", *desktop)

    async def _renew(self) -> None:
        record = computer_client.sandbox_manager.registry.get_sandbox(self.sandbox.name) or {}
        is_persistent = record.get("retention_policy") == "persistent"
        await self.sandbox.set_ttl(None if is_persistent else self.ttl)

    async def _keep(self, ttl: int) -> None:
        """AstrBot does not tell a provider when a sandbox becomes persistent, so this looks."""
        while True:
            await asyncio.sleep(min(WATCH_SECONDS, ttl / 3))
            try:
                await self._renew()
            except NotFound:
                return
            except SandboxError as error:
                logger.warning("Cannot renew the sandbox %s: %s", self.sandbox.name, error)

    async def _wake(self) -> None:
        """hutchd stops its sandboxes when it ends."""
        if await self.sandbox.status() == "paused":
            await self.sandbox.resume()
        await self.sandbox.start()

    async def boot(self, session_id: str) -> None:
        await self._wake()
        await self._renew()
        if self.ttl:
            self._keeper = asyncio.create_task(self._keep(self.ttl))

    async def available(self) -> bool:
        """Another failure is raised, since on False AstrBot gives the sandbox up."""
        try:
            await self._wake()
        except NotFound:
            return False
        return True

    async def shutdown(self, **options: Any) -> None:
        """Disconnects. The sandbox stays."""
        if self._keeper:
            self._keeper.cancel()
        with suppress(NotFound):
            await self._renew()
        await self.sandbox.close()

    async def upload_file(self, path: str, file_name: str) -> dict[str, Any]:
        with Path(path).open("rb") as source:
            async with self.sandbox.files.open(file_name, "wb") as target:
                while piece := await asyncio.to_thread(source.read, PIECE_SIZE):
                    await target.write(piece)
        return {"success": True, "file_path": file_name}

    async def download_file(self, remote_path: str, local_path: str) -> None:
        """Only bytes come, so a sandbox cannot leave a link for AstrBot to follow."""
        async with self.sandbox.files.open(remote_path, "rb") as source:
            piece = await source.read(PIECE_SIZE)
            Path(local_path).parent.mkdir(parents=True, exist_ok=True)
            with Path(local_path).open("wb") as target:
                while piece:
                    await asyncio.to_thread(target.write, piece)
                    piece = await source.read(PIECE_SIZE)
