"""The client's side of RFC 6455, as far as a Unix socket to hutchd needs it."""

from __future__ import annotations

import base64
import os
import struct

from .client import Client
from .connection import Connection, disconnected

TEXT, BINARY, _CLOSE, _PING, _PONG = 1, 2, 8, 9, 10

_FINAL = _MASKED = 0x80
_LENGTH_BYTES = {126: 2, 127: 8}
# A mask keeps a browser's script from fooling proxies. A Unix socket has neither, so the key is
# zero, which leaves the payload as it is.
_MASK = bytes(4)


class WebSocket:
    """Messages over a connection. Nothing here waits."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.unsent = bytearray()
        self._opcode = 0
        self._fragments = bytearray()

    @classmethod
    async def open(cls, client: Client, target: str) -> WebSocket:
        key = base64.b64encode(os.urandom(16)).decode()
        headers = (
            "Connection: Upgrade\r\nUpgrade: websocket\r\n"
            f"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {key}\r\n"
        )
        return cls((await client.get(target, headers)).connection)

    def queue(self, opcode: int, payload: bytes | bytearray | memoryview) -> None:
        """Add a message to `unsent`."""
        size = len(payload)
        if size < 126:
            head = struct.pack("!BB", _FINAL | opcode, _MASKED | size)
        elif size < 1 << 16:
            head = struct.pack("!BBH", _FINAL | opcode, _MASKED | 126, size)
        else:
            head = struct.pack("!BBQ", _FINAL | opcode, _MASKED | 127, size)
        self.unsent += head + _MASK
        self.unsent += payload

    def flush(self) -> bool:
        """Send what fits of `unsent`, and say whether that changed."""
        try:
            sent = self.connection.send_now(self.unsent) if self.unsent else 0
        except ConnectionError:
            sent = len(self.unsent)  # What the daemon said before it left is still to be read.
        del self.unsent[:sent]
        return sent > 0

    def next_message(self) -> tuple[int, memoryview] | None:
        """The next whole message's opcode, and its payload, which the next receive overwrites."""
        while frame := self._next_frame():
            first, payload = frame
            opcode = first & 0x0F
            if opcode == _CLOSE:
                raise disconnected()
            if opcode == _PING:
                self.queue(_PONG, payload)
            elif first in (_FINAL | TEXT, _FINAL | BINARY):
                return opcode, payload
            elif opcode != _PONG:
                self._opcode = opcode or self._opcode
                self._fragments += payload
                if first & _FINAL:
                    message, self._fragments = self._fragments, bytearray()
                    return self._opcode, memoryview(message)
        return None

    def _next_frame(self) -> tuple[int, memoryview] | None:
        received = self.connection.received
        if len(received) < 2:
            return None
        start = 2 + _LENGTH_BYTES.get(received[1], 0)
        end = start + (int.from_bytes(received[2:start], "big") if start > 2 else received[1])
        if len(received) < end:
            return None
        return received[0], self.connection.take(end)[start:]
