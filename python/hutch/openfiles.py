"""Files of a sandbox that are held open: each is one streamed request."""

from __future__ import annotations

import errno
import io
from collections.abc import Callable
from typing import Any, AnyStr

from .client import Client
from .connection import CHUNK
from .errors import InvalidArgument
from .exchange import Exchange
from .streams import AsyncReader, AsyncWriter
from .waiting import complete


class Transfer:
    """A request that is made on first use."""

    def __init__(self, client: Client, target: str) -> None:
        self._client = client
        self._target = target
        self._exchange: Exchange | None = None
        self._closed = False

    async def _request(self) -> Exchange:
        raise NotImplementedError

    async def begin(self) -> Exchange:
        if self._closed:
            raise InvalidArgument("the file is closed")
        self._exchange = self._exchange or await self._request()
        return self._exchange

    def hang_up(self) -> None:
        self._closed = True
        if self._exchange:
            self._exchange.close()


class Download(Transfer):
    """The body of a GET."""

    async def _request(self) -> Exchange:
        return await self._client.get(self._target)

    async def read(self) -> bytes:
        return await (await self.begin()).read()


class Upload(Transfer):
    """The body of a PUT. The daemon discards it unless `finish` is reached."""

    async def _request(self) -> Exchange:
        return await self._client.begin("PUT", self._target, "Transfer-Encoding: chunked\r\n")

    async def write(self, data: bytes | memoryview) -> None:
        exchange = await self.begin()
        try:
            for start in range(0, len(data), CHUNK):
                await exchange.send_chunk(memoryview(data)[start : start + CHUNK])
        except BaseException:
            self.hang_up()
            raise

    async def finish(self) -> None:
        if self._closed:
            return
        try:
            exchange = await self.begin()
            await exchange.send_chunk(b"")
            await exchange.result()
        finally:
            self.hang_up()


class AsyncFileReader(AsyncReader[AnyStr]):
    """A sandbox's file that is open for reading."""

    def __init__(self, download: Download, encoding: str | None, errors: str) -> None:
        super().__init__(lambda _: download.read(), encoding, errors)
        self._download = download

    async def close(self) -> None:
        """Stop reading."""
        self._download.hang_up()

    async def __aenter__(self) -> AsyncFileReader[AnyStr]:
        await self._download.begin()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


class AsyncFileWriter(AsyncWriter):
    """A sandbox's file that is open for writing. An exception in `async with` abandons it."""

    def __init__(self, upload: Upload, encoding: str, errors: str) -> None:
        super().__init__(upload.write, upload.finish, encoding, errors)
        self._upload = upload

    async def __aenter__(self) -> AsyncFileWriter:
        return self

    async def __aexit__(self, failure: object, *details: object) -> None:
        if failure:
            self._upload.hang_up()
        await self.close()


class RawReader(io.RawIOBase):
    """What io.BufferedReader needs. A seek begins a new download at its offset."""

    def __init__(self, download_from: Callable[[int], Download], size: Callable[[], int]) -> None:
        self._download_from = download_from
        self._size = size
        self._position = 0
        self._download = download_from(0)
        complete(self._download.begin())

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = complete(complete(self._download.begin()).borrow(len(buffer)))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_CUR:
            offset += self._position
        elif whence == io.SEEK_END:
            offset += self._size()
        if offset < 0:
            raise OSError(errno.EINVAL, "cannot seek before the start of the file")
        if offset != self._position:
            self._download.hang_up()
            self._download = self._download_from(offset)
            self._position = offset
        return offset

    def close(self) -> None:
        self._download.hang_up()
        super().close()


class RawWriter(io.RawIOBase):
    """What io.BufferedWriter needs."""

    def __init__(self, upload: Upload) -> None:
        self._upload = upload

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        complete(self._upload.write(data))
        return len(data)

    def close(self) -> None:
        super().close()
        complete(self._upload.finish())
