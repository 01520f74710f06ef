"""A sandbox's files. A relative path starts at its working directory."""

from __future__ import annotations

import builtins
import io
import os
from collections.abc import Iterable
from typing import IO, Any, BinaryIO, Literal, TextIO, overload

from .client import Client, query
from .connection import CHUNK
from .errors import InvalidArgument, NoSuchFile, NotADirectory
from .openfiles import AsyncFileReader, AsyncFileWriter, Download, RawReader, RawWriter, Upload
from .options import host_path
from .streams import as_bytes
from .values import FileInfo, StrPath, parse
from .waiting import blocking

_MODES = ("r", "w", "a", "rt", "wt", "at", "rb", "wb", "ab")


def _placed(source: StrPath, destination: StrPath) -> str:
    """Where a copy goes: at `destination`, or inside it if it ends with a slash."""
    path = os.fspath(destination)
    if not path.endswith("/"):
        return path
    name = os.path.basename(os.path.normpath(source))
    return path if name in (".", "..") else path + name


def _check_mode(mode: str) -> None:
    if mode not in _MODES:
        raise InvalidArgument(f"the mode {mode!r} is none of {', '.join(_MODES)}")


class AsyncFiles:
    """The asyncio twin of Files."""

    def __init__(self, client: Client, sandbox: str) -> None:
        self._client = client
        self._url = sandbox

    def _at(self, route: str, path: StrPath, user: str | None, **more: str | int | None) -> str:
        return f"{self._url}/{route}{query(path=os.fspath(path), user=user, **more)}"

    def _download(self, path: StrPath, user: str | None, offset: int = 0) -> Download:
        return Download(self._client, self._at("files", path, user, offset=offset or None))

    def _upload(self, path: StrPath, user: str | None, append: bool) -> Upload:
        return Upload(self._client, self._at("files", path, user, append=append))

    async def _put(self, target: str, pieces: Iterable[bytes]) -> None:
        upload = Upload(self._client, target)
        try:
            for data in pieces:
                await upload.write(data)
            await upload.finish()
        finally:
            upload.hang_up()

    async def read_bytes(self, path: StrPath, *, user: str | None = None) -> bytes:
        """Return a file's bytes."""
        with await self._client.get(self._at("files", path, user)) as answer:
            return await answer.read_all()

    async def read_text(
        self,
        path: StrPath,
        encoding: str = "utf-8",
        errors: str = "strict",
        *,
        user: str | None = None,
    ) -> str:
        """Return a file's text, with its line endings as they are."""
        return (await self.read_bytes(path, user=user)).decode(encoding, errors)

    async def write_bytes(
        self,
        path: StrPath,
        data: bytes,
        *,
        mode: int | None = None,
        append: bool = False,
        user: str | None = None,
    ) -> None:
        """Replace a file, or append to it, and make its parents. `mode` is as for chmod."""
        if not isinstance(mode, int | None):
            raise InvalidArgument(f"mode is a number such as 0o755, not {mode!r}")
        octal = None if mode is None else f"{mode:o}"
        await self._put(self._at("files", path, user, mode=octal, append=append), [as_bytes(data)])

    async def write_text(
        self,
        path: StrPath,
        text: str,
        encoding: str = "utf-8",
        *,
        mode: int | None = None,
        append: bool = False,
        user: str | None = None,
    ) -> None:
        """Write text as `write_bytes` writes bytes."""
        await self.write_bytes(path, as_bytes(text, encoding), mode=mode, append=append, user=user)

    @overload
    def open(
        self,
        path: StrPath,
        mode: Literal["r", "rt"] = "r",
        *,
        encoding: str = "utf-8",
        errors: str = "strict",
        user: str | None = None,
    ) -> AsyncFileReader[str]: ...
    @overload
    def open(
        self, path: StrPath, mode: Literal["rb"], *, user: str | None = None
    ) -> AsyncFileReader[bytes]: ...
    @overload
    def open(
        self,
        path: StrPath,
        mode: Literal["w", "a", "wt", "at", "wb", "ab"],
        *,
        encoding: str = "utf-8",
        errors: str = "strict",
        user: str | None = None,
    ) -> AsyncFileWriter: ...
    def open(
        self,
        path: StrPath,
        mode: str = "r",
        *,
        encoding: str = "utf-8",
        errors: str = "strict",
        user: str | None = None,
    ) -> AsyncFileReader[Any] | AsyncFileWriter:
        """Stream a file, for `async with`. What is written appears when it is closed."""
        _check_mode(mode)
        if "r" not in mode:
            return AsyncFileWriter(self._upload(path, user, "a" in mode), encoding, errors)
        return AsyncFileReader(
            self._download(path, user), None if "b" in mode else encoding, errors
        )

    async def stat(
        self, path: StrPath, *, follow_symlinks: bool = False, user: str | None = None
    ) -> FileInfo:
        """Describe a file, a folder or a link."""
        target = self._at("files/stat", path, user, follow=follow_symlinks)
        return parse(FileInfo, await self._client.call("GET", target))

    async def exists(self, path: StrPath, *, user: str | None = None) -> bool:
        """Say whether a path leads to something. A broken link does not."""
        try:
            await self.stat(path, follow_symlinks=True, user=user)
        except (NoSuchFile, NotADirectory):
            return False
        return True

    async def list(
        self, path: StrPath = ".", *, user: str | None = None
    ) -> builtins.list[FileInfo]:
        """Describe what a folder holds, sorted by name."""
        answer = await self._client.call("GET", self._at("files/list", path, user))
        return [parse(FileInfo, entry) for entry in answer["entries"]]

    async def mkdir(self, path: StrPath, *, user: str | None = None) -> None:
        """Make a folder and its parents, unless it exists."""
        await self._client.call("POST", self._at("files/mkdir", path, user))

    async def remove(
        self, path: StrPath, *, recursive: bool = False, user: str | None = None
    ) -> None:
        """Remove a file, a link or an empty folder; with `recursive`, any folder."""
        await self._client.call("DELETE", self._at("files", path, user, recursive=recursive))

    async def upload(
        self, source: StrPath, destination: StrPath, *, user: str | None = None
    ) -> None:
        """Copy a file or folder of the host to `destination`, or into it if it ends with "/"."""
        from .packing import pack

        destination = _placed(source, destination)
        source = host_path(source)
        if os.path.isdir(source):
            await self._put(self._at("archive", destination, user), pack(source))
            return
        with open(source, "rb") as file:
            mode = f"{os.fstat(file.fileno()).st_mode & 0o777:o}"
            pieces = iter(lambda: file.read(CHUNK), b"")
            await self._put(self._at("files", destination, user, mode=mode), pieces)

    async def download(
        self, source: StrPath, destination: StrPath, *, user: str | None = None
    ) -> None:
        """Copy a file or folder to the host's `destination`, or into it if it ends with "/"."""
        from .unpacking import save_file, save_folder

        destination = host_path(_placed(source, destination))
        found = await self.stat(source, follow_symlinks=True, user=user)
        if found.type == "directory":
            target = self._at("archive", os.path.join(source, "."), user, **{"as": "."})
            with await self._client.get(target) as answer:
                await save_folder(answer.read, destination)
        else:
            with await self._client.get(self._at("files", source, user)) as answer:
                await save_file(answer.borrow, destination, found.mode)


class Files:
    """A sandbox's files, as `Sandbox.files`. Each call acts as `user`, or as the sandbox's own."""

    def __init__(self, twin: AsyncFiles) -> None:
        self._twin = twin

    read_bytes = blocking(AsyncFiles.read_bytes)
    read_text = blocking(AsyncFiles.read_text)
    write_bytes = blocking(AsyncFiles.write_bytes)
    write_text = blocking(AsyncFiles.write_text)
    stat = blocking(AsyncFiles.stat)
    exists = blocking(AsyncFiles.exists)
    list = blocking(AsyncFiles.list)
    mkdir = blocking(AsyncFiles.mkdir)
    remove = blocking(AsyncFiles.remove)
    upload = blocking(AsyncFiles.upload)
    download = blocking(AsyncFiles.download)

    @overload
    def open(
        self,
        path: StrPath,
        mode: Literal["r", "w", "a", "rt", "wt", "at"] = "r",
        *,
        encoding: str = "utf-8",
        errors: str = "strict",
        newline: str | None = None,
        user: str | None = None,
    ) -> TextIO: ...
    @overload
    def open(
        self, path: StrPath, mode: Literal["rb", "wb", "ab"], *, user: str | None = None
    ) -> BinaryIO: ...
    def open(
        self,
        path: StrPath,
        mode: str = "r",
        *,
        encoding: str = "utf-8",
        errors: str = "strict",
        newline: str | None = None,
        user: str | None = None,
    ) -> IO[Any]:
        """Stream a file through Python's own io classes. What is written appears at `close`."""
        _check_mode(mode)
        file: BinaryIO
        if "r" in mode:
            raw = RawReader(
                lambda offset: self._twin._download(path, user, offset),
                lambda: self.stat(path, follow_symlinks=True, user=user).size,
            )
            file = io.BufferedReader(raw, CHUNK)
        else:
            file = io.BufferedWriter(RawWriter(self._twin._upload(path, user, "a" in mode)), CHUNK)
        return file if "b" in mode else io.TextIOWrapper(file, encoding, errors, newline)
