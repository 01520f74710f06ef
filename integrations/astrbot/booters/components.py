"""The parts of a booter, with the results that AstrBot's own tools expect."""

import asyncio
import base64
import io
import shlex
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from hutch import AsyncSandbox, SandboxError

Result = dict[str, Any]

LINE_LENGTH_MAX = 1000
TEXT_SIZE_MAX = 32 << 20


def lines_of(text: str) -> list[str]:
    """As grep counts them. str.splitlines() would also break at a form feed, among others."""
    return io.StringIO(text, newline="\n").readlines()


@dataclass
class Component:
    sandbox: AsyncSandbox


class Shell(Component):
    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout: int | None = 300,
        shell: bool = True,
        background: bool = False,
    ) -> Result:
        line = command if shell else shlex.split(command)
        env = {name: str(value) for name, value in (env or {}).items()}
        if background:
            process = await self.sandbox.exec(line, cwd=cwd, env=env, background=True)
            await process.close()
            [pid] = [each.pid for each in await self.sandbox.processes() if each.id == process.id]
            note = f"The command runs in the background, with the pid {pid}."
            return {"success": True, "stdout": note, "stderr": "", "pid": pid}
        result = await self.sandbox.run(line, cwd=cwd, env=env, timeout=timeout or 300)
        return {
            "success": result.returncode == 0,
            "stdout": result.stdout,
            "stderr": result.stderr + ("\n[timed out]" if result.timed_out else ""),
            "exit_code": result.returncode,
        }


class Python(Component):
    async def exec(
        self,
        code: str,
        kernel_id: str | None = None,
        timeout: int = 30,
        silent: bool = False,
        cwd: str | None = None,
    ) -> Result:
        """AstrBot parses the text, so it comes from the data and not from what a model is shown."""
        result = await self.sandbox.call("python", {"code": code, "timeout": timeout})
        data = result.data
        parts = [data.get(key, "").rstrip("\n") for key in ("stdout", "stderr", "value")]
        images = [{"image/png": base64.b64encode(image.data).decode()} for image in result.images]
        error = ""
        if data.get("truncated"):
            error = "The output was too long to be kept whole; write it to a file."
        elif result.is_error:
            is_plain = not data.get("timed_out") and not data.get("kernel_died")
            error = (is_plain and data.get("traceback")) or result.text
        text = "" if silent else "\n".join(filter(None, parts))
        return {
            "success": not error,
            "data": {"output": {"text": text, "images": images}, "error": error},
        }


class Files(Component):
    async def _read(self, path: str, encoding: str) -> str:
        async with self.sandbox.files.open(path, "rb") as file:
            data = await file.read(TEXT_SIZE_MAX + 1)
        if len(data) > TEXT_SIZE_MAX:
            raise ValueError(f"{path} is larger than {TEXT_SIZE_MAX >> 20} MiB; use the shell")
        return data.decode(encoding)

    async def create_file(self, path: str, content: str = "", mode: int = 0o644) -> Result:
        await self.sandbox.files.write_text(path, content, mode=mode)
        return {"success": True, "path": path}

    async def read_file(
        self,
        path: str,
        encoding: str = "utf-8",
        offset: int | None = None,
        limit: int | None = None,
    ) -> Result:
        lines = lines_of(await self._read(path, encoding))
        return {"success": True, "path": path, "content": "".join(lines[offset:][:limit])}

    async def write_file(
        self, path: str, content: str, mode: str = "w", encoding: str = "utf-8"
    ) -> Result:
        try:
            await self.sandbox.files.write_text(path, content, encoding, append="a" in mode)
        except SandboxError as error:
            return {"success": False, "error": str(error)}
        return {"success": True, "path": path}

    async def edit_file(
        self,
        path: str,
        old_string: str,
        new_string: str,
        replace_all: bool = False,
        encoding: str = "utf-8",
    ) -> Result:
        """Unlike Hutch's own tool, AstrBot's takes the first of several matches."""
        text = await self._read(path, encoding)
        count = text.count(old_string) if replace_all else int(old_string in text)
        if not count:
            return {"success": False, "error": "the old text is not in the file", "replacements": 0}
        await self.sandbox.files.write_text(
            path, text.replace(old_string, new_string, count), encoding
        )
        return {"success": True, "path": path, "replacements": count}

    async def search_files(
        self,
        pattern: str,
        path: str | None = None,
        glob: str | None = None,
        after_context: int | None = None,
        before_context: int | None = None,
    ) -> Result:
        context = [f"-A{after_context}"] if after_context else []
        context += [f"-B{before_context}"] if before_context else []
        common = ["-H", "-n", *context, "-e", pattern, "--", path or "."]
        result = await self.sandbox.run(
            ["rg", f"--glob={glob}", *common] if glob else ["rg", *common], timeout=30
        )
        if result.returncode == 127:
            argv = ["grep", "-rIE", f"--include={glob or '*'}", *common]
            result = await self.sandbox.run(argv, timeout=30)
        if result.returncode > 1:
            return {"success": False, "error": result.stderr, "exit_code": result.returncode}
        lines = (line.rstrip("\r\n")[:LINE_LENGTH_MAX] + "\n" for line in lines_of(result.stdout))
        return {"success": True, "content": "".join(lines)}

    async def delete_file(self, path: str) -> Result:
        await self.sandbox.files.remove(path, recursive=True)
        return {"success": True, "path": path}

    async def list_dir(self, path: str = ".", show_hidden: bool = False) -> Result:
        found = await self.sandbox.files.list(path)
        entries = [asdict(each) for each in found if show_hidden or not each.name.startswith(".")]
        return {"success": True, "path": path, "entries": entries}


class Gui(Component):
    async def screenshot(self, path: str | None = None) -> Result:
        """`path` is on AstrBot's machine."""
        picture = (await self.sandbox.desktop.capture("png")).data
        if path:
            await asyncio.to_thread(Path(path).write_bytes, picture)
        encoded = base64.b64encode(picture).decode()
        return {"success": True, "path": path, "mime_type": "image/png", "base64": encoded}

    async def click(self, x: int, y: int, button: Any = "left") -> Result:
        await self.sandbox.desktop.mouse.click(x, y, button)
        return {"success": True}

    async def type_text(self, text: str) -> Result:
        await self.sandbox.desktop.keyboard.type(text)
        return {"success": True}

    async def press_key(self, key: str) -> Result:
        await self.sandbox.desktop.keyboard.press(key)
        return {"success": True}
