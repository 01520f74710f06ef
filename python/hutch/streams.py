"""File-like ends for streams of bytes, as text or as they are."""

from __future__ import annotations

import codecs
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, AnyStr, Generic

from .waiting import blocking, complete, deadline_after


def as_bytes(data: str | bytes, encoding: str = "utf-8") -> bytes:
    """Text encoded, or any bytes-like object as bytes."""
    if isinstance(data, str):
        return data.encode(encoding)
    return data if isinstance(data, bytes) else bytes(memoryview(data))


class AsyncReader(Generic[AnyStr]):
    """A stream to read. A call that times out or is cancelled loses nothing."""

    def __init__(
        self,
        source: Callable[[float | None], Awaitable[bytes]],
        encoding: str | None,
        errors: str = "replace",
    ) -> None:
        self._source = source
        self._decoder = codecs.getincrementaldecoder(encoding)(errors) if encoding else None
        self._newline: Any = "\n" if encoding else b"\n"
        self._empty: AnyStr = self._newline[:0]
        self._piece: AnyStr = self._empty
        self._at = 0

    async def read(self, size: int | None = -1, *, timeout: float | None = None) -> AnyStr:
        """Read `size` characters or bytes, fewer at the end; by default all up to the end."""
        return await self._collect(size, timeout, one_line=False)

    async def readline(self, size: int | None = -1, *, timeout: float | None = None) -> AnyStr:
        """Read a line with its newline, but no more than `size`. It is empty at the end."""
        return await self._collect(size, timeout, one_line=True)

    async def readlines(self) -> list[AnyStr]:
        """Read every line up to the end."""
        return [line async for line in self]

    async def read_some(self, *, timeout: float | None = None) -> AnyStr:
        """Read whatever comes next, such as a prompt. It is empty at the end."""
        await self._fill(deadline_after(timeout))
        start, self._at = self._at, len(self._piece)
        return self._piece[start:]

    def __aiter__(self) -> AsyncReader[AnyStr]:
        return self

    async def __anext__(self) -> AnyStr:
        if line := await self.readline():
            return line
        raise StopAsyncIteration

    async def _fill(self, deadline: float | None) -> bool:
        while self._at == len(self._piece):
            data = await self._source(deadline)
            piece: Any = self._decoder.decode(data, final=not data) if self._decoder else data
            self._piece, self._at = piece, 0
            if not data:
                return bool(piece)
        return True

    async def _collect(self, size: int | None, timeout: float | None, one_line: bool) -> AnyStr:
        size = -1 if size is None else size
        deadline = deadline_after(timeout)
        parts: list[AnyStr] = []
        try:
            while size and await self._fill(deadline):
                end = len(self._piece) if size < 0 else min(len(self._piece), self._at + size)
                newline = self._piece.find(self._newline, self._at, end) if one_line else -1
                parts.append(self._piece[self._at : end if newline < 0 else newline + 1])
                self._at += len(parts[-1])
                size = size - len(parts[-1]) if newline < 0 else 0
        except BaseException:
            self._piece, self._at = self._empty.join(parts) + self._piece[self._at :], 0
            raise
        return self._empty.join(parts)


class AsyncWriter:
    """A stream to write text or bytes to. Nothing is buffered."""

    def __init__(
        self,
        sink: Callable[[bytes], Awaitable[None]],
        end: Callable[[], Awaitable[None]],
        encoding: str = "utf-8",
        errors: str = "strict",
    ) -> None:
        self._sink = sink
        self._end = end
        self._encoder = codecs.getincrementalencoder(encoding)(errors)

    async def write(self, data: str | bytes) -> int:
        """Write all of `data`, and return its length."""
        await self._sink(self._encoder.encode(data) if isinstance(data, str) else as_bytes(data))
        return len(data)

    async def writelines(self, lines: Iterable[str | bytes]) -> None:
        """Write each item, and add no newlines."""
        for line in lines:
            await self.write(line)

    async def flush(self) -> None:
        """Do nothing, since every write is sent at once."""

    async def close(self) -> None:
        """End the stream."""
        await self._end()


class Reader(Generic[AnyStr]):
    """A command's stdout or stderr. A call that times out loses nothing."""

    def __init__(self, twin: AsyncReader[AnyStr]) -> None:
        self._twin: AsyncReader[AnyStr] = twin

    def read(self, size: int | None = -1, *, timeout: float | None = None) -> AnyStr:
        """Read `size` characters or bytes, fewer at the end; by default all up to the end."""
        return complete(self._twin.read(size, timeout=timeout))

    def readline(self, size: int | None = -1, *, timeout: float | None = None) -> AnyStr:
        """Read a line with its newline, but no more than `size`. It is empty at the end."""
        return complete(self._twin.readline(size, timeout=timeout))

    def readlines(self) -> list[AnyStr]:
        """Read every line up to the end."""
        return list(self)

    def read_some(self, *, timeout: float | None = None) -> AnyStr:
        """Read whatever comes next, such as a prompt. It is empty at the end."""
        return complete(self._twin.read_some(timeout=timeout))

    def __iter__(self) -> Reader[AnyStr]:
        return self

    def __next__(self) -> AnyStr:
        if line := self.readline():
            return line
        raise StopIteration


class Writer:
    """A command's stdin. It takes text or bytes, and buffers nothing."""

    def __init__(self, twin: AsyncWriter) -> None:
        self._twin = twin

    write = blocking(AsyncWriter.write)
    writelines = blocking(AsyncWriter.writelines)
    flush = blocking(AsyncWriter.flush)
    close = blocking(AsyncWriter.close)
