"""Calls the daemon's HTTP API over connections that are kept alive."""

from __future__ import annotations

import functools
import json
import os
from collections import deque
from contextlib import suppress
from typing import Any
from urllib.parse import quote_from_bytes

from . import daemon
from .connection import Connection, disconnected
from .errors import InvalidArgument, SandboxError, error_from
from .exchange import Exchange
from .options import encode
from .progress import Progress, listening
from .values import StrPath
from .waiting import AsyncioWaiter, BlockingWaiter, Waiter, deadline_after

_IDLE_CONNECTIONS = 16
_LAST_WORDS = 2.0  # seconds that an interrupted creation waits to learn what it made


def _quote(value: str | int) -> str:
    text = json.dumps(value) if isinstance(value, int) else value
    return quote_from_bytes(os.fsencode(text), safe="")


def segment(name: str | int) -> str:
    """An id or a name as one part of a URL's path."""
    if not isinstance(name, str | int) or name == "" or "/" in str(name):
        raise InvalidArgument(f"{name!r} is not an id or a name")
    return _quote(name)


def query(**parameters: str | int | None) -> str:
    """A URL's query, without the parameters that are None."""
    return "?" + "&".join(
        f"{key}={_quote(value)}" for key, value in parameters.items() if value is not None
    )


class Client:
    """The daemon of one home. Threads and tasks share it; each call has a connection to itself."""

    def __init__(self, home: str, waiter: Waiter) -> None:
        self.home = home
        self.waiter = waiter
        self._idle: deque[Connection] = deque(maxlen=_IDLE_CONNECTIONS)

    async def _connect(self) -> Connection:
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                return await daemon.connect(self.home, self.waiter)
            if connection.is_reusable():
                return connection
            connection.close()

    async def begin(
        self, method: str, target: str, headers: str = "", body: bytes = b""
    ) -> Exchange:
        """Send a request, never more than once. The caller closes the exchange."""
        head = f"{method} {target} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n"
        exchange = Exchange(await self._connect(), self._idle.append)
        try:
            await exchange.send(head.encode() + body)
        except BaseException:
            exchange.close()
            raise
        return exchange

    async def _begin_json(self, method: str, target: str, body: object) -> Exchange:
        data = b"" if body is None else encode(body)
        headers = f"Content-Type: application/json\r\nContent-Length: {len(data)}\r\n"
        return await self.begin(method, target, headers, data)

    async def call(self, method: str, target: str, body: object = None) -> Any:
        """Send JSON and return JSON."""
        with await self._begin_json(method, target, body) as exchange:
            return await exchange.result()

    async def get(self, target: str, headers: str = "") -> Exchange:
        """An answer whose body is still to be read. The caller closes it."""
        exchange = await self.begin("GET", target, headers)
        try:
            await exchange.answer()
        except BaseException:
            exchange.close()
            raise
        return exchange

    async def create(self, target: str, body: object) -> list[dict[str, Any]]:
        """Make sandboxes. If the caller is interrupted, none is left with no handle to it."""
        with await self._begin_json("POST", target, body) as exchange:
            try:
                return _sandboxes_in(await exchange.result())
            except (SandboxError, GeneratorExit):  # A coroutine that is being closed may not wait.
                raise
            except BaseException:
                exchange.connection.stop_sending()
                exchange.connection.deadline = deadline_after(_LAST_WORDS)
                with suppress(SandboxError, ValueError):
                    for made in _sandboxes_in(await exchange.result()):
                        await self.call("DELETE", f"/v1/sandboxes/{made['id']}?wait=false")
                raise

    async def follow(self, target: str, body: object, progress: Progress) -> Any:
        """Do long work, show its progress, and return its result."""
        with await self._begin_json("POST", target, body) as exchange, listening(progress) as show:
            await exchange.answer()
            rest = b""
            while data := await exchange.read():
                *lines, rest = (rest + data).split(b"\n")
                for event in map(json.loads, lines):
                    if event["type"] == "error":
                        raise error_from(event["error"])
                    if event["type"] == "done":
                        return event.get("result")
                    show(event["type"], event.get("text", ""))
        raise disconnected()


def _sandboxes_in(answer: dict[str, Any]) -> list[dict[str, Any]]:
    made: list[dict[str, Any]] = answer.get("sandboxes", [answer])
    return made


@functools.lru_cache(maxsize=16)
def _shared(home: str, waiter: type[Waiter]) -> Client:
    return Client(home, waiter())


def blocking_client(home: StrPath | None) -> Client:
    """A client whose coroutines are for `complete`."""
    return _shared(daemon.find_home(home), BlockingWaiter)


def asyncio_client(home: StrPath | None) -> Client:
    """A client whose coroutines are for any asyncio loop."""
    return _shared(daemon.find_home(home), AsyncioWaiter)
