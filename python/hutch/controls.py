"""A sandbox's controls: the interfaces, such as a desktop, that its template declares."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any

from .client import Client, query, segment
from .errors import UnsupportedFeature
from .waiting import complete


class NoSuchControl(UnsupportedFeature, AttributeError):
    """The sandbox's template does not declare the control."""


@dataclass(frozen=True)
class Media:
    """A control's binary result, and what it says about it."""

    data: bytes | bytearray = field(repr=False)
    media_type: str
    metadata: Any = None


class AsyncControl:
    """The asyncio twin of Control."""

    def __init__(self, client: Client, url: str, name: str, config: dict[str, Any]) -> None:
        self._client = client
        self._sandbox_url = url
        self.name = name
        self.config = config
        self._version: str | None = None  # of the provider's package in this process
        self._blocking_class: type[Control] = Control

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"

    async def call(self, method: str, /, **arguments: object) -> Any:
        """Call a method. The result is JSON's values, or a Media."""
        target = self._target(f"/{segment(method)}")
        with await self._client.begin_json("POST", target, arguments) as exchange:
            await exchange.answer()
            headers, data = exchange.headers, await exchange.read_sized()
        if "hutch-result" not in headers:
            return json.loads(data)["result"]
        return Media(data, headers["content-type"], json.loads(headers["hutch-result"]))

    async def describe(self) -> dict[str, Any]:
        """Return its provider's `version`, and its `methods` with their help and schemas."""
        described: dict[str, Any] = await self._client.call("GET", self._target())
        return described

    def _target(self, rest: str = "") -> str:
        version = query(version=self._version)
        return f"{self._sandbox_url}/controls/{segment(self.name)}{rest}{version}"

    def _blocking(self) -> Control:
        return self._blocking_class(self)


class Control:
    """What every control has: its `name`, its `config` from the template, and `call`."""

    def __init__(self, twin: AsyncControl) -> None:
        self._twin = twin
        self.name = twin.name
        self.config = twin.config

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"

    def call(self, method: str, /, **arguments: object) -> Any:
        """Call a method. The result is JSON's values, or a Media."""
        return complete(self._twin.call(method, **arguments))

    def describe(self) -> dict[str, Any]:
        """Return its provider's `version`, and its `methods` with their help and schemas."""
        return complete(self._twin.describe())


class AsyncOpenControl(AsyncControl):
    """The asyncio twin of OpenControl."""

    def __getattr__(self, method: str) -> Callable[..., Coroutine[Any, Any, Any]]:
        if method.startswith("_"):
            raise AttributeError(method)
        return functools.partial(self.call, method)


class OpenControl(Control):
    """A control with no class of its own: `arm.step(force=1)` is `arm.call("step", force=1)`."""

    def __getattr__(self, method: str) -> Callable[..., Any]:
        if method.startswith("_"):
            raise AttributeError(method)
        return functools.partial(self.call, method)
