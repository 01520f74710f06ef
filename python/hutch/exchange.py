"""One HTTP/1.1 request and its answer."""

from __future__ import annotations

import io
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .connection import CHUNK, Connection, disconnected
from .errors import SandboxError, error_from

_WORTH_NO_COPY = 64 << 10


class Exchange:
    """Closing it gives the connection to `reuse` if the answer was read whole, or else hangs up."""

    def __init__(self, connection: Connection, reuse: Callable[[Connection], None]) -> None:
        self.connection = connection
        self.headers: dict[str, str] = {}  # the answer's, with names in lower case
        self._reuse = reuse
        self._keep_alive = True
        self._closed = False
        self._finished = False
        self._chunked = False
        self._left = 0  # of the body, or of its current chunk

    def __enter__(self) -> Exchange:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        if self._finished and self._keep_alive:
            self._reuse(self.connection)
        else:
            self.connection.close()

    async def send(self, data: bytes | memoryview) -> None:
        """Send part of the request."""
        try:
            await self.connection.send(data)
        except ConnectionError:
            self._keep_alive = False
        if not self._keep_alive:
            # The daemon may refuse a request before its body has come, and then it has said why.
            await self.answer()
            raise disconnected()

    async def send_chunk(self, data: bytes | memoryview) -> None:
        """Send part of a chunked body. An empty one ends it."""
        parts = (b"%x\r\n" % len(data), data, b"\r\n")
        for part in parts if len(data) >= _WORTH_NO_COPY else [b"".join(parts)]:
            await self.send(part)

    async def answer(self) -> None:
        """Read the answer's head, and raise the error if it tells of one."""
        first, *lines = (await self.connection.read_until(b"\r\n\r\n")).decode().split("\r\n")
        status = int(first[9:12])
        for line in lines:
            name, _, value = line.partition(":")
            self.headers[name.lower()] = value.strip()
        self._left = int(self.headers.get("content-length", 0))
        self._chunked = "transfer-encoding" in self.headers
        if "close" in self.headers.get("connection", "").lower():
            self._keep_alive = False
        self._finished = status != 101 and not self._chunked and not self._left
        if status >= 400:
            body = await self.read_all()
            with suppress(json.JSONDecodeError):
                described = json.loads(body)
                raise error_from(described["error"])
            raise SandboxError(f"hutchd refused the request with HTTP status {status}")

    async def read(self, most: int = CHUNK) -> bytes:
        """Some of the body, or nothing at its end."""
        return bytes(await self.borrow(most))

    async def borrow(self, most: int = CHUNK) -> memoryview:
        """The same with no copy. The next call overwrites it."""
        if not self._left and not self._finished:
            await self._begin_chunk()
        if self._finished:
            return memoryview(b"")
        data = await self.connection.borrow(min(most, self._left))
        self._left -= len(data)
        self._finished = not self._left and not self._chunked
        return data

    async def _begin_chunk(self) -> None:
        # The empty line is the end of the previous chunk.
        while not (line := await self.connection.read_until(b"\r\n")):
            pass
        self._left = int(line, 16)
        if not self._left:
            await self.connection.read_until(b"\r\n")
            self._finished = True

    async def read_all(self) -> bytes:
        body = io.BytesIO()
        while not self._finished:
            body.write(await self.borrow())
        return body.getvalue()

    async def read_sized(self) -> bytearray:
        """A whole body whose length was told, with no copy on the way."""
        body = bytearray(self._left)
        await self.connection.fill(memoryview(body))
        self._finished = not self._chunked
        return body

    async def result(self) -> Any:
        """The answer's JSON, or None if it has no body."""
        await self.answer()
        body = await self.read_all()
        return json.loads(body.decode()) if body else None
