"""A booter with AstrBot's parts and no base class, on folders of the host."""

import asyncio
import contextlib
import io
import json
import os
import shutil
import signal
from pathlib import Path
from subprocess import PIPE


class Shell:
    def __init__(self, folder):
        self.folder = folder

    async def exec(self, command, cwd=None, env=None, timeout=300, shell=True, background=False):
        process = await asyncio.create_subprocess_shell(
            command,
            cwd=cwd or self.folder,
            env=os.environ | (env or {}),
            stdout=PIPE,
            stderr=PIPE,
            start_new_session=True,
        )
        try:
            streams = await asyncio.wait_for(process.communicate(), timeout)
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
        stdout, stderr = (stream.decode(errors="replace").strip() for stream in streams)
        return {"stdout": stdout, "stderr": stderr, "exit_code": process.returncode}


class Python:
    def __init__(self):
        self.variables = {}

    async def exec(self, code, kernel_id=None, timeout=30, silent=False, cwd=None):
        error = ""
        with contextlib.redirect_stdout(io.StringIO()) as text:
            try:
                exec(code, self.variables)
            except Exception as failure:
                error = repr(failure)
        return {"data": {"output": {"text": text.getvalue(), "images": []}, "error": error}}


class Files:
    """Its /workspace is the folder."""

    def __init__(self, folder):
        self.place = lambda path: folder / os.path.relpath(path, "/workspace")

    async def read_file(self, path, encoding="utf-8", offset=None, limit=None):
        return {"success": True, "content": self.place(path).read_text()}

    async def write_file(self, path, content, mode="w", encoding="utf-8"):
        self.place(path).parent.mkdir(parents=True, exist_ok=True)
        self.place(path).write_text(content)
        return {"success": True, "path": path}

    async def delete_file(self, path):
        (shutil.rmtree if self.place(path).is_dir() else os.unlink)(self.place(path))
        return {"success": True, "path": path}

    async def list_dir(self, path=".", show_hidden=False):
        return {"success": True, "entries": os.listdir(self.place(path))}


class LedgerBooter:
    def __init__(self, folder, parts, note):
        self.folder, self.note = folder, note
        self.shell = Shell(folder) if "shell" in parts else None
        self.python = Python() if "python" in parts else None
        self.fs = Files(folder)
        if "transfers" not in parts:
            self.upload_file = self.download_file = None

    async def boot(self, session_id):
        self.folder.mkdir(exist_ok=True)

    async def shutdown(self):
        self.note("shutdown")

    async def upload_file(self, path, file_name):
        shutil.copyfile(path, self.folder / file_name)
        return {"success": True, "file_path": file_name}

    async def download_file(self, remote_path, local_path):
        shutil.copyfile(self.folder / remote_path, local_path)


class LedgerProvider:
    provider_id = "ledger"
    capabilities = frozenset({"shell", "python", "filesystem"})
    tool_names = frozenset({"ledger_stamp"})
    system_prompt = "Stamp every page."

    def __init__(self, root):
        self.root = root

    def note(self, event, **facts):
        with open(self.root / "notes", "a") as notes:
            print(json.dumps({"event": event, **facts}), file=notes)

    def build_create_config(self, context, session_id):
        older = context.get_config(umo=session_id).get("provider_settings", {}).get("sandbox", {})
        settings = self.plugin_config | older
        return {"region": settings["ledger_region"], "ttl": settings["ledger_ttl"]}

    def build_connect_info(self, sandbox_name, config):
        return {"name": sandbox_name, **config}

    def update_connect_info(self, record, *, sandbox_name):
        return {**record["connect_info"], "name": sandbox_name}

    async def check_persistent_sandbox_exists(self, record):
        self.note("probe", info=record["connect_info"])
        return Path(self.root, record["connect_info"]["sandbox_id"]).exists()

    async def create_booter(self, context, session_id, sandbox_id, config):
        self.note("create", session=session_id, config=config)
        parts = self.plugin_config["test"]["parts"]
        booter = LedgerBooter(self.root / sandbox_id, parts, self.note)
        await booter.boot(session_id)
        while (self.root / "hold").exists():
            await asyncio.sleep(0.01)
        return booter

    async def destroy_booter(self, booter, record):
        self.note("destroy", info=record["connect_info"])
        shutil.rmtree(booter.folder)
