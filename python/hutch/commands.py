"""Runs and starts a sandbox's commands."""

from __future__ import annotations

import base64
from contextlib import suppress
from typing import Any

from .channel import STDERR, STDOUT, UNREAD_LIMIT, Channel
from .client import Client, segment
from .errors import StdinClosed
from .options import encode
from .process import AsyncProcess
from .streams import AsyncReader, as_bytes
from .values import CommandResult, ProcessInfo, parse

_INLINE_INPUT = 512 << 10  # At six bytes for an escape, this still fits a JSON body.
_RUN_OUTPUT = 16 << 20


class Commands:
    """The commands of one sandbox handle. A `request` is the API's Command, and is consumed."""

    def __init__(self, client: Client, sandbox: str) -> None:
        self._client = client
        self._url = sandbox
        # Hanging up kills a command, so its channel must outlive a Process that is dropped.
        self._channels: set[Channel] = set()

    async def run(self, request: dict[str, Any], binary: bool) -> CommandResult[Any]:
        given = request.get("input")
        if given is not None and len(data := as_bytes(given)) > _INLINE_INPUT:
            del request["input"]
            return await self._run_streamed(request, data, binary)
        if not binary and (given is None or (isinstance(given, str) and "\0" not in given)):
            return parse(CommandResult, await self._post("run", request))
        request["encoding"] = "base64"
        request["input"] = None if given is None else base64.b64encode(data).decode()
        answer = await self._post("run", request)
        for stream in ("stdout", "stderr"):
            output = base64.b64decode(answer[stream])
            answer[stream] = output if binary else output.decode(errors="replace")
        return parse(CommandResult, answer)

    async def _run_streamed(
        self, request: dict[str, Any], data: bytes, binary: bool
    ) -> CommandResult[Any]:
        if request.get("max_output_bytes") is None:
            request["max_output_bytes"] = _RUN_OUTPUT
        async with await self.start(request, binary) as process:
            with suppress(StdinClosed):
                await process.stdin.write(data)
            await process.stdin.close()
            return await process.result()

    async def start(self, request: dict[str, Any], binary: bool) -> AsyncProcess[Any]:
        limit = request.pop("max_output_bytes", None)
        limit = UNREAD_LIMIT if limit is None else limit
        request["stdin"] = True
        if request.get("background"):
            # It is joined on first use, so a command that nobody looks at holds no connection.
            id = (await self._post("processes", request))["id"]
            channel = Channel(self._client, f"{self._url}/processes/{id}/attach", limit)
        else:
            channel = Channel(self._client, f"{self._url}/exec", limit)
            id = await channel.start(encode(request))
            self._channels -= {each for each in self._channels.copy() if each.has_hung_up()}
            self._channels.add(channel)
        return AsyncProcess(channel, self._url, id, binary=binary, owns_stdin="pty" not in request)

    async def attach(self, process: int | str, binary: bool) -> AsyncProcess[Any]:
        channel = Channel(self._client, f"{self._url}/processes/{segment(process)}/attach")
        id = await channel.start()
        return AsyncProcess(channel, self._url, id, binary=binary, owns_stdin=False)

    async def logs(self, process: int | str) -> str:
        target = f"{self._url}/processes/{segment(process)}/attach?follow=false"
        channel = Channel(self._client, target)
        channel.spools[STDERR] = channel.spools[STDOUT]
        try:
            return await AsyncReader[str](lambda _: channel.read(STDOUT, None), "utf-8").read()
        finally:
            channel.close()

    async def describe(self) -> list[ProcessInfo]:
        return [
            parse(ProcessInfo, each | {"returncode": each["exit"] and each["exit"]["returncode"]})
            for each in (await self._client.call("GET", f"{self._url}/processes"))["processes"]
        ]

    def hang_up(self) -> None:
        """Close every foreground command."""
        for channel in self._channels.copy():
            channel.close()
        self.forget()

    def forget(self) -> None:
        """Stop keeping commands alive, once the sandbox is gone."""
        self._channels.clear()

    async def _post(self, route: str, request: dict[str, Any]) -> Any:
        return await self._client.call("POST", f"{self._url}/{route}", request)
