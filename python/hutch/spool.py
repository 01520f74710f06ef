"""Keeps a stream's output until it is read."""

from __future__ import annotations

import math
import time
from collections import deque
from typing import IO

_IN_MEMORY = 1 << 20
_ON_DISK = 32 << 20  # for each file
_PIECE = 64 << 10
_SMALL = 4 << 10
_PATIENCE = 5.0


class Spool:
    """A queue of bytes: the oldest in memory, and the rest in unnamed temporary files.

    It is full at `limit`. The first output to find it full is dropped, and so is all that follows,
    so that a reader never gets a stream with a hole in it.
    """

    def __init__(self, limit: int) -> None:
        self.size = 0
        self.dropped = False
        self._limit = limit
        self._memory: deque[bytes] = deque()
        self._files: deque[IO[bytes]] = deque()
        self._offset = 0  # in the first file
        self._last_read = -math.inf

    def patience(self) -> float:
        """Seconds for which a full spool should get no more, since it still has a reader."""
        if self.size < self._limit or self.dropped:
            return 0
        return max(self._last_read + _PATIENCE - time.monotonic(), 0)

    def put(self, data: memoryview) -> None:
        self.dropped |= self.size >= self._limit
        if self.dropped:
            return
        if self._files or self.size >= _IN_MEMORY:
            self._spill(data)
        elif self._memory and len(self._memory[-1]) < _SMALL:
            self._memory[-1] += data
        else:
            self._memory.append(bytes(data))
        self.size += len(data)

    def _spill(self, data: memoryview) -> None:
        import tempfile

        try:
            if not self._files or self._files[-1].seek(0, 2) >= _ON_DISK:
                self._files.append(tempfile.TemporaryFile())  # noqa: SIM115
            self._files[-1].write(data)
            self._files[-1].flush()
        except OSError:
            self.dropped = True
            raise

    def trim(self) -> None:
        """Drop what the last `put` brought beyond the limit."""
        if self.size > self._limit:
            self.size = self._limit
            self.dropped = True

    def take(self) -> bytes:
        """The oldest bytes, or none if it is empty."""
        self._last_read = time.monotonic()
        most = min(self.size, _PIECE)
        data = self._memory.popleft()[: self.size] if self._memory else b""
        while most and not data:
            self._files[0].seek(self._offset)
            data = self._files[0].read(most)
            self._offset += len(data)
            if not data:
                self._close_first_file()
        self.size -= len(data)
        if not self.size:
            self._close_files()
        return data

    def _close_first_file(self) -> None:
        self._offset = 0
        self._files.popleft().close()

    def _close_files(self) -> None:
        while self._files:
            self._close_first_file()

    def __del__(self) -> None:
        self._close_files()
