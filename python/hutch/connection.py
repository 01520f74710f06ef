"""A non-blocking connection to the daemon."""

from __future__ import annotations

import os
import socket
from contextlib import suppress

from .errors import OperationUnknown
from .waiting import READ, WRITE, Waiter, time_left

CHUNK = 256 << 10

_BACKLOG_PAUSE = 0.002
_TLS_RECORD = 16 << 10  # No read asks for less, since poll(2) cannot see the rest of one.
_SMALL_BUFFER = 2 * _TLS_RECORD
_LARGE_BUFFER = 512 << 10
_SEND_BUFFER = 1 << 20


def disconnected() -> OperationUnknown:
    """The error for an answer that was cut short."""
    return OperationUnknown(
        "the connection to hutchd ended before the whole answer came; "
        "the sandbox or the daemon may have been stopped"
    )


class Connection:
    """A socket and the bytes that have come from it. It belongs to no thread or event loop."""

    _would_block: tuple[type[OSError], ...] = (BlockingIOError,)
    _send_flags: int = socket.MSG_NOSIGNAL

    def __init__(self, opened: socket.socket, waiter: Waiter) -> None:
        self._socket = opened
        self._pid = os.getpid()
        self.waiter = waiter
        self._buffer = bytearray(_SMALL_BUFFER)
        self._start = self._end = 0  # of what has come and is not yet taken
        self.deadline: float | None = None

    @classmethod
    async def open(cls, home: str, waiter: Waiter) -> Connection:
        """Connect to the daemon of `home`, or raise OSError."""
        # A socket's address holds 108 bytes, which a home's path may exceed.
        folder = os.open(home, os.O_PATH | os.O_DIRECTORY)
        try:
            self = cls(socket.socket(socket.AF_UNIX), waiter)
            self._socket.setblocking(False)
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER)
            while True:
                try:
                    self._socket.connect(f"/proc/self/fd/{folder}/hutchd.sock")
                    return self
                except BlockingIOError:
                    # The backlog is full, and a Unix socket has no event for the end of that.
                    await waiter.ready({}, _BACKLOG_PAUSE)
        finally:
            os.close(folder)

    def fileno(self) -> int:
        return self._socket.fileno()

    @property
    def inherited(self) -> bool:
        """Whether it came through fork(). The daemon would take its requests as the parent's."""
        return self._pid != os.getpid()

    def is_reusable(self) -> bool:
        """Whether an idle connection can carry a request of this process."""
        try:
            return not self.inherited and not self.receive_now()
        except OperationUnknown:
            return False

    @property
    def received(self) -> memoryview:
        """What has come and is not yet taken. The next receive overwrites it."""
        return memoryview(self._buffer)[self._start : self._end]

    def take(self, most: int) -> memoryview:
        """Remove the start of `received`."""
        start = self._start
        self._start = min(start + most, self._end)
        return memoryview(self._buffer)[start : self._start]

    def _make_room(self) -> None:
        """Move `received` to the front: of a larger buffer, if this one has proved too small."""
        unread, size = self.received, len(self._buffer)
        if size - len(unread) < _TLS_RECORD or self._end == size < _LARGE_BUFFER:
            self._buffer = bytearray(max(2 * size, _LARGE_BUFFER))
        elif not self._start:
            return
        memoryview(self._buffer)[: len(unread)] = unread
        self._start, self._end = 0, len(unread)

    def _receive_into(self, place: memoryview) -> int:
        try:
            size = self._socket.recv_into(place)
        except self._would_block:
            return 0
        except OSError:
            size = 0
        if not size:
            raise disconnected()
        return size

    def receive_now(self) -> bool:
        """Add what has arrived to `received`, and say whether anything had."""
        if self._end:
            self._make_room()
        size = self._receive_into(memoryview(self._buffer)[self._end :])
        self._end += size
        return size > 0

    def send_now(self, data: bytes | bytearray | memoryview) -> int:
        """Send what fits and return its length, or raise ConnectionError."""
        try:
            return self._socket.send(data, self._send_flags)
        except self._would_block:
            return 0
        except OSError as error:
            raise ConnectionError from error

    async def send(self, data: bytes | memoryview) -> None:
        """Send everything, or raise ConnectionError."""
        while (sent := self.send_now(data)) < len(data):
            data = memoryview(data)[sent:]
            await self.waiter.ready({self.fileno(): WRITE})

    async def _receive(self) -> None:
        # Waiting comes first, so that a fast sender cannot starve the other tasks of a loop.
        while (timeout := time_left(self.deadline)) != 0:
            await self.waiter.ready({self.fileno(): READ}, timeout)
            if self.receive_now():
                return
        raise disconnected()

    async def borrow(self, most: int) -> memoryview:
        """At least one byte, which the next receive overwrites."""
        if self._start == self._end:
            await self._receive()
        return self.take(most)

    async def fill(self, place: memoryview) -> None:
        """Read exactly as much as `place` holds."""
        early = self.take(len(place))
        done = len(early)
        place[:done] = early
        while done < len(place):
            await self.waiter.ready({self.fileno(): READ})
            done += self._receive_into(place[done:])

    async def read_until(self, mark: bytes) -> bytes:
        """What comes before `mark`, which is dropped."""
        while (end := self._buffer.find(mark, self._start, self._end)) < 0:
            await self._receive()
        return bytes(self.take(end - self._start + len(mark))[: -len(mark)])

    def stop_sending(self) -> None:
        """Hang up, but stay able to read an answer that is on its way."""
        with suppress(OSError):
            # SSLSocket's own method would go on without TLS.
            socket.socket.shutdown(self._socket, socket.SHUT_WR)

    def close(self) -> None:
        """Hang up, even if a forked child holds a copy of the socket."""
        if not self.inherited:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def __del__(self) -> None:
        self._socket.close()
