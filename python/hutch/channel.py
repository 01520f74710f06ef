"""A command stream: one WebSocket that carries stdin, stdout, stderr and the exit status."""

from __future__ import annotations

import json
import os
import select
import threading
from collections.abc import Callable
from typing import Any

from .client import Client
from .connection import CHUNK
from .errors import (
    Cancelled,
    InvalidArgument,
    OutputLimitExceeded,
    SandboxError,
    SandboxTimeout,
    StdinClosed,
    error_from,
)
from .spool import Spool
from .waiting import READ, WRITE, time_left
from .websocket import BINARY, TEXT, WebSocket

STDOUT, STDERR = 1, 2
UNREAD_LIMIT = 256 << 20


class Channel:
    """No thread stands behind it: whoever waits for something moves the bytes of every stream.

    So a command that nobody waits for is held back by the socket, and no wait is stuck behind a
    stream that nobody reads. Any number of threads or tasks may wait at once.
    """

    def __init__(self, client: Client, target: str, limit: int = UNREAD_LIMIT) -> None:
        if not isinstance(limit, int) or limit < 1:
            raise InvalidArgument(f"max_output_bytes must be a positive integer, not {limit!r}")
        self.client = client
        self.spools = {STDOUT: Spool(limit), STDERR: Spool(limit)}
        self.process: int | None = None
        self.exit: dict[str, Any] | None = None
        self.ended = False
        self._target = target
        self._socket: WebSocket | None = None
        self._error: SandboxError | None = None
        self._stdin_open = True
        self._told_of_loss: set[int] = set()
        self._lock = threading.Lock()  # never held while waiting
        self._sleepers: set[int] = set()  # an eventfd for each wait

    @property
    def detached(self) -> bool:
        """Whether it is yet to be joined, or was closed before the command ended."""
        return not (self.exit or self._error) and (self.ended or not self._socket)

    async def start(self, command: bytes | None = None) -> int:
        """Send the command, if there is one, and return the process's id once it has started."""
        try:
            socket = await self._connect()
            if command:
                socket.queue(TEXT, command)
            await self._until(lambda: self.process is not None)
            if self.process is None:
                raise self._failure()
        except BaseException:
            self.close()
            raise
        return self.process

    async def read(self, stream: int, deadline: float | None) -> bytes:
        """Some output, or nothing at its end."""
        spool = self.spools[stream]
        await self._until(lambda: spool.size > 0 or spool.dropped, deadline)
        with self._lock:
            data = spool.take()
            self._wake()
        if not data and spool.dropped and stream not in self._told_of_loss:
            self._told_of_loss.add(stream)
            raise OutputLimitExceeded(
                "the rest of this output was dropped, as too much of it lay unread; "
                "read it sooner, or raise max_output_bytes"
            )
        if not data and self._error:
            raise self._error
        return data

    async def write(self, data: bytes) -> None:
        """Return once the socket has taken all of this input."""
        socket = await self._connect()
        for start in range(0, len(data), CHUNK):
            with self._lock:
                if self.ended or not self._stdin_open:
                    raise StdinClosed("the command has ended, or its stdin was closed")
                socket.queue(BINARY, memoryview(data)[start : start + CHUNK])
            await self._until(lambda: not socket.unsent)

    async def close_stdin(self, deadline: float | None = None) -> None:
        socket = await self._connect()
        with self._lock:
            if self._stdin_open:
                socket.queue(TEXT, b'{"type":"eof"}')
            self._stdin_open = False
        await self._until(lambda: not socket.unsent, deadline)

    async def wait(self, deadline: float | None) -> dict[str, Any]:
        """The API's Exit object."""
        await self._until(lambda: False, deadline)
        if self.exit is None:
            raise self._failure()
        return self.exit

    def has_hung_up(self) -> bool:
        """Whether the daemon has sent all that it will."""
        with self._lock:
            if self.ended or not self._socket:
                return self.ended
            poller = select.poll()
            poller.register(self._socket.connection, select.POLLRDHUP)
            return bool(poller.poll(0))

    def close(self) -> None:
        """Hang up. Output that has come can still be read."""
        with self._lock:
            self._end()

    def _failure(self) -> SandboxError:
        return self._error or Cancelled("the process was closed before it ended")

    async def _connect(self) -> WebSocket:
        if not self._socket:
            socket = await WebSocket.open(self.client, self._target)
            with self._lock:
                self._socket = self._socket or socket
                if self.ended or self._socket is not socket:
                    socket.connection.close()
        elif self._socket.connection.inherited and not self.ended:
            raise SandboxError("a process's streams cannot be used across fork()")
        return self._socket

    async def _until(self, done: Callable[[], bool], deadline: float | None = None) -> None:
        """Move bytes until `done` or the stream's end. Even a late call gets what has arrived."""
        socket = await self._connect()
        late = False
        while True:
            with self._lock:
                self._advance(socket, done)
                if self.ended or done():
                    return
                if late:
                    raise SandboxTimeout("the wait timed out; the command still runs")
                pause = self._patience()
                mask = (0 if pause else READ) | (WRITE if socket.unsent else 0)
                events = {socket.connection.fileno(): mask} if mask else {}
                alarm = os.eventfd(0)
                self._sleepers.add(alarm)
            timeout = time_left(deadline)
            late = timeout == 0
            if pause and (timeout is None or pause < timeout):
                timeout = pause
            try:
                await self.client.waiter.ready({alarm: READ, **events}, timeout)
            finally:
                with self._lock:
                    self._sleepers.remove(alarm)
                os.close(alarm)
            self._receive(socket, done)

    def _receive(self, socket: WebSocket, done: Callable[[], bool]) -> None:
        with self._lock:
            # Another waiter may have left messages, which come before a failure to receive.
            self._advance(socket, done)
            if self.ended or done() or self._patience():
                return
            try:
                if socket.connection.receive_now():
                    self._wake()
            except SandboxError as error:
                self._end(error)

    def _advance(self, socket: WebSocket, done: Callable[[], bool]) -> None:
        if not self.ended and socket.flush():
            self._wake()
        try:
            while not (self.ended or done() or self._patience()):
                if not (message := socket.next_message()):
                    return
                self._deliver(*message)
                self._wake()
        except SandboxError as error:
            self._end(error)

    def _deliver(self, opcode: int, payload: memoryview) -> None:
        if opcode == BINARY:
            self.spools[payload[0]].put(payload[1:])
            return
        message = json.loads(bytes(payload))
        if message["type"] == "started":
            self.process = message["process"]
        elif message["type"] == "error":
            self._end(error_from(message["error"]))
        elif message["type"] == "exit":
            self.exit = message
            self._end()
        elif message["type"] == "end":
            self._end()

    def _patience(self) -> float:
        return max(self.spools[STDOUT].patience(), self.spools[STDERR].patience())

    def _end(self, error: SandboxError | None = None) -> None:
        if not self.ended:
            self.ended = True
            self._error = error
            self._wake()
            if self._socket:
                self._socket.connection.close()

    def _wake(self) -> None:
        for alarm in self._sleepers:
            os.eventfd_write(alarm, 1)
