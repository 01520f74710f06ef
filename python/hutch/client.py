"""Calls the daemon's HTTP API over connections that are kept alive."""

from __future__ import annotations

import functools
import json
import os
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any
from urllib.parse import quote_from_bytes

from . import daemon
from .connection import Connection, disconnected
from .endpoint import Endpoint, Home
from .errors import InvalidArgument, SandboxError, error_from
from .exchange import Exchange
from .leases import LEASE, Leases
from .options import encode
from .progress import Progress, Watch, listening
from .waiting import AsyncioWaiter, BlockingWaiter, Waiter, complete, deadline_after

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
    """One daemon. Threads and tasks share it; each call has a connection to itself."""

    def __init__(self, home: str | Endpoint, waiter: Waiter) -> None:
        self.home = home
        self.waiter = waiter
        self._idle: deque[Connection] = deque(maxlen=_IDLE_CONNECTIONS)
        self._leases: Leases | None = None
        self._open: Callable[[Waiter], Awaitable[Connection]]
        if isinstance(home, Endpoint):
            from .tcp import Dialer

            dialer = Dialer(home)
            self._open, self._prefix, self._headers = dialer.connect, dialer.prefix, dialer.headers
            self._leases = Leases(lambda *call: complete(blocking_client(home).call(*call)))
        else:
            self._open = functools.partial(daemon.connect, home)
            self._prefix, self._headers = "", "Host: localhost\r\n"

    async def _connect(self) -> Connection:
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                return await self._open(self.waiter)
            if connection.is_reusable():
                return connection
            connection.close()

    async def begin(
        self, method: str, target: str, headers: str = "", body: bytes = b""
    ) -> Exchange:
        """Send a request, never more than once. The caller closes the exchange."""
        head = f"{method} {self._prefix}{target} HTTP/1.1\r\n{self._headers}{headers}\r\n"
        exchange = Exchange(await self._connect(), self._idle.append)
        try:
            await exchange.send(head.encode() + body)
        except BaseException:
            exchange.close()
            raise
        return exchange

    async def begin_json(self, method: str, target: str, body: object) -> Exchange:
        """Send JSON. The caller closes the exchange."""
        data = b"" if body is None else encode(body)
        headers = f"Content-Type: application/json\r\nContent-Length: {len(data)}\r\n"
        return await self.begin(method, target, headers, data)

    async def call(self, method: str, target: str, body: object = None) -> Any:
        """Send JSON and return JSON."""
        with await self.begin_json(method, target, body) as exchange:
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

    async def create(self, target: str, body: dict[str, Any]) -> list[dict[str, Any]]:
        """Make sandboxes. If the caller is interrupted, none is left with no handle to it."""
        if not self._leases or body.get("detached"):
            return await self._create(target, body)
        made = await self._create(
            target, body | {"detached": True, "ttl": body.get("ttl") or LEASE}
        )
        for sandbox in [] if body.get("ttl") else made:
            self._leases.hold(sandbox["id"])
        return made

    async def end_lease(self, sandbox: str) -> None:
        """Leave a sandbox's ttl alone from now on."""
        if self._leases:
            await self.waiter.call(functools.partial(self._leases.release, sandbox))

    async def _create(self, target: str, body: object) -> list[dict[str, Any]]:
        with await self.begin_json("POST", target, body) as exchange:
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
        with await self.begin_json("POST", target, body) as exchange, listening(progress) as show:
            await exchange.answer()
            if isinstance(show, Watch):
                exchange.connection.waiter = show  # It is closed afterwards, never reused.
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
def _shared(home: str | Endpoint, waiter: type[Waiter]) -> Client:
    return Client(home, waiter())


def blocking_client(home: Home | None) -> Client:
    """A client whose coroutines are for `complete`."""
    return _shared(daemon.find_home(home), BlockingWaiter)


def asyncio_client(home: Home | None) -> Client:
    """A client whose coroutines are for any asyncio loop."""
    return _shared(daemon.find_home(home), AsyncioWaiter)
