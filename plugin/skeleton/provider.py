"""A provider whose sandboxes are folders on this machine. Put your runtime in their place."""

import asyncio
import os
import shutil
import signal
from asyncio.subprocess import PIPE, Process
from pathlib import Path

from hutch.plugin import Booter, Context


class FolderBooter(Booter):
    def __init__(self, folder: Path, shell: str) -> None:
        self.folder = folder
        self.workdir = str(folder)
        self.env = {"PATH": os.environ["PATH"], "HOME": self.workdir, "SHELL": shell}

    async def boot(self, session_id: str) -> None:
        self.folder.mkdir(exist_ok=True)

    async def spawn(self, argv: list[str], cwd: str | None, env: dict[str, str]) -> Process:
        # Through a shell, which gives the status 127 for a program that is missing.
        return await asyncio.create_subprocess_exec(
            *("/bin/sh", "-c", 'exec "$@"', "sh", *argv),
            cwd=cwd or self.folder,
            env=self.env | env,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            start_new_session=True,
        )

    async def kill(self, process: Process) -> None:
        os.killpg(process.pid, signal.SIGKILL)


class Provider:
    provider_id = "skeleton"
    capabilities = frozenset({"shell", "python", "filesystem"})
    tool_names = frozenset({"count_files"})
    system_prompt = "Keep your files in the working directory."
    supports_persistent_reconnect = True

    # Keeps out users who are not admins. Remove it once commands can no longer reach the host.
    isolated = False

    def __init__(self, config: dict) -> None:
        self.plugin_config = config

    def build_create_config(self, context: Context, session_id: str) -> dict:
        older = context.get_config()["provider_settings"].get("sandbox", {})
        shell = older.get("skeleton_shell", self.plugin_config["shell"])
        return {"root": str(context.data_dir), "shell": shell}

    def build_connect_info(self, sandbox_name: str, config: dict) -> dict:
        return {"name": sandbox_name, "folder": f"{config['root']}/{config['sandbox_id']}"}

    def update_connect_info(self, record: dict, *, sandbox_name: str) -> dict:
        return {**record["connect_info"], "name": sandbox_name}

    async def check_persistent_sandbox_exists(self, record: dict) -> bool:
        return Path(record["connect_info"]["folder"]).is_dir()

    async def create_booter(
        self, context: Context, session_id: str, sandbox_id: str, config: dict
    ) -> FolderBooter:
        booter = FolderBooter(Path(config["root"], sandbox_id), config["shell"])
        await booter.boot(session_id)
        return booter

    async def destroy_booter(self, booter: FolderBooter, record: dict) -> None:
        await asyncio.to_thread(shutil.rmtree, booter.folder)
