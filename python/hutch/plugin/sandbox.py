"""Answers the methods about one running sandbox from whichever parts its booter has."""

import asyncio
import base64
import contextlib
import math
import posixpath
import secrets
import stat
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from shlex import quote
from typing import Any

from .booter import has
from .rpc import Json, PluginError
from .streams import Children, encode

Method = Callable[[Json], Awaitable[Any]]

OUTPUT_MAX = 64 << 20  # both streams together, which in base64 fit one message
WORD_MAX = 96 << 10  # of one command line
GRACE_SECONDS = 1  # for a booter to keep a timeout itself, and so to give what was printed


def checked(result: Json, code: str | None = None) -> Json:
    if result.get("success") is False:
        raise PluginError(str(result.get("error") or result.get("message") or result), code)
    return result


def to_bytes(output: str | bytes | None) -> bytes:
    return output.encode(errors="surrogateescape") if isinstance(output, str) else output or b""


class Shell:
    """The method "exec", from `shell.exec`."""

    def __init__(self, booter: Any) -> None:
        self.booter = booter

    async def _put(self, data: bytes) -> str:
        """A new file in the sandbox, since `shell.exec` takes no input."""
        name = f".hutch-input-{secrets.token_hex(8)}"
        if has(self.booter, "upload_file"):
            with tempfile.NamedTemporaryFile() as file:
                Path(file.name).write_bytes(data)
                path = checked(await self.booter.upload_file(file.name, name)).get("file_path")
            return posixpath.join(await find_workdir(self.booter) or "", path or name)
        text, path = encode(data), f"/tmp/{name}"
        for start in range(0, len(text), WORD_MAX):
            part = text[start : start + WORD_MAX]
            result = await self.booter.shell.exec(f"umask 77; echo {part} | base64 -d >> {path}")
            if checked(result).get("exit_code"):
                raise PluginError(f"cannot pass the input on: {result.get('stderr')}")
        return path

    async def run(self, params: Json) -> Json:
        command, timeout = params["command"], params["timeout"]
        if params["stdin"]:
            path = quote(await self._put(base64.b64decode(params["stdin"])))
            command = f"exec < {path}; rm -f {path}; {command}"
        seconds = timeout and math.ceil(timeout)
        running = self.booter.shell.exec(
            command, cwd=params["cwd"], env=params["env"], timeout=seconds
        )
        deadline = time.monotonic() + (timeout or math.inf)
        try:
            result = await asyncio.wait_for(running, seconds and seconds + GRACE_SECONDS)
        except Exception:
            if time.monotonic() < deadline:
                raise
            result = {"success": False}
        code = result.get("exit_code")
        code = int(result.get("success") is False) if code is None else code
        errors = to_bytes(result.get("stderr"))[: OUTPUT_MAX // 8]
        output = to_bytes(result.get("stdout"))
        if len(output) + len(errors) > OUTPUT_MAX:
            raise PluginError("the command printed more than 64 MiB", "too_large")
        return {
            "stdout": encode(output),
            "stderr": encode(errors),
            "returncode": code,
            "timed_out": code != 0 and time.monotonic() >= deadline,
        }


class Files:
    """The "file." methods, from `fs` and the two transfers."""

    def __init__(self, booter: Any) -> None:
        self.booter = booter

    async def read(self, params: Json) -> Json:
        if not has(self.booter, "download_file"):
            result = checked(await self.booter.fs.read_file(params["path"]), "no_such_file")
            return {"data": encode(to_bytes(result["content"]))}
        with tempfile.TemporaryDirectory() as folder:
            await self.booter.download_file(params["path"], f"{folder}/file")
            return {"data": encode(Path(folder, "file").read_bytes())}

    async def write(self, params: Json) -> None:
        data = base64.b64decode(params["data"])
        if has(self.booter, "upload_file"):
            with tempfile.NamedTemporaryFile() as file:
                Path(file.name).write_bytes(data)
                checked(await self.booter.upload_file(file.name, params["path"]))
            return
        try:
            checked(await self.booter.fs.write_file(params["path"], data.decode()))
        except UnicodeDecodeError:
            raise PluginError("this sandbox takes only text files", "unsupported") from None

    async def _names(self, path: str) -> list[str] | None:
        """None for what is no folder."""
        with contextlib.suppress(OSError, PluginError):
            entries = checked(await self.booter.fs.list_dir(path, show_hidden=True))["entries"]
            return [entry if isinstance(entry, str) else entry["name"] for entry in entries]
        return None

    async def stat(self, params: Json) -> Json:
        folder, name = posixpath.split(params["path"])
        if await self._names(params["path"]) is not None:
            return {"name": name, "mode": stat.S_IFDIR | 0o755}
        if name not in (await self._names(folder) or ()):
            raise PluginError("No such file or directory", "no_such_file")
        size = len(base64.b64decode((await self.read(params))["data"]))
        return {"name": name, "mode": stat.S_IFREG | 0o644, "size": size}

    async def entries(self, params: Json) -> Json:
        if (names := await self._names(params["path"])) is None:
            await self.stat(params)
            raise PluginError("Not a directory", "not_directory")
        paths = [posixpath.join(params["path"], name) for name in names]
        return {"entries": [await self.stat({"path": path}) for path in paths]}

    async def mkdir(self, params: Json) -> None:
        """`fs` makes a folder only as the parent of a file."""
        path = posixpath.join(params["path"], f".hutch-{secrets.token_hex(8)}")
        checked(await self.booter.fs.write_file(path, ""))
        checked(await self.booter.fs.delete_file(path))

    async def remove(self, params: Json) -> None:
        await self.stat(params)
        if not params["recursive"] and await self._names(params["path"]):
            raise PluginError("Directory not empty", "not_empty")
        checked(await self.booter.fs.delete_file(params["path"]))


async def run_python(booter: Any, params: Json) -> Json:
    seconds = math.ceil(params["timeout"])
    try:
        running = booter.python.exec(params["code"], timeout=seconds)
        result = await asyncio.wait_for(running, seconds + GRACE_SECONDS)
    except asyncio.TimeoutError:
        raise PluginError(f"the code timed out after {seconds} s", "timeout") from None
    data = result.get("data") or {}
    output, error = data.get("output") or {}, data.get("error") or result.get("error")
    content = [{"type": "text", "text": text} for text in (output.get("text"), error) if text]
    content += [
        {"type": "image", "mimeType": kind, "data": image}
        for images in output.get("images") or ()
        for kind, image in images.items()
    ]
    return {"content": content, "is_error": bool(error)}


async def find_workdir(booter: Any) -> str | None:
    if workdir := getattr(booter, "workdir", None):
        return str(workdir)
    if not has(booter, "shell"):
        return None
    path = to_bytes((await booter.shell.exec("pwd")).get("stdout")).decode().strip()
    return path if path.startswith("/") else None


def methods_of(booter: Any) -> dict[str, Method]:
    methods: dict[str, Method] = {}
    files = Files(booter)
    if has(booter, "spawn"):
        children = Children(booter)
        methods |= {"exec": children.run, "process.start": children.start}
        methods |= {"process.poll": children.poll, "process.feed": children.feed}
        methods |= {"process.kill": children.kill}
    elif has(booter, "shell"):
        methods["exec"] = Shell(booter).run
    elif has(booter, "fs"):
        methods |= {"file.read": files.read, "file.write": files.write, "file.stat": files.stat}
        methods |= {"file.list": files.entries, "file.mkdir": files.mkdir}
        methods |= {"file.remove": files.remove}
    if has(booter, "download_file"):
        methods["file.read"] = files.read
    if has(booter, "python"):
        methods["python.exec"] = lambda params: run_python(booter, params)
    return methods
