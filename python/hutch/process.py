"""A command that is running in a sandbox."""

from __future__ import annotations

import signal as signals
from contextlib import suppress
from functools import partial
from typing import AnyStr, Generic

from .channel import STDERR, STDOUT, Channel
from .errors import NotFound, OutputLimitExceeded, SandboxTimeout
from .streams import AsyncReader, AsyncWriter, Reader, Writer
from .values import CommandResult, parse
from .waiting import blocking, complete, deadline_after


class AsyncProcess(Generic[AnyStr]):
    """The asyncio twin of Process."""

    def __init__(
        self, channel: Channel, sandbox: str, id: int, *, binary: bool, owns_stdin: bool
    ) -> None:
        encoding = None if binary else "utf-8"
        self.id = id
        self.stdin = AsyncWriter(channel.write, channel.close_stdin)
        self.stdout: AsyncReader[AnyStr] = AsyncReader(partial(channel.read, STDOUT), encoding)
        self.stderr: AsyncReader[AnyStr] = AsyncReader(partial(channel.read, STDERR), encoding)
        self._channel = channel
        self._url = f"{sandbox}/processes/{id}"
        self._owns_stdin = owns_stdin
        self._result: CommandResult[AnyStr] | None = None

    def __repr__(self) -> str:
        return f"<AsyncProcess {self.id} returncode={self.returncode}>"

    @property
    def returncode(self) -> int | None:
        """The exit status, once a call has seen the command end."""
        return self._channel.exit["returncode"] if self._channel.exit else None

    async def poll(self) -> int | None:
        """Return the exit status, or None while the command runs."""
        if self._channel.detached:
            self._channel.exit = (await self._channel.client.call("GET", self._url))["exit"]
        elif not self._channel.exit:
            with suppress(SandboxTimeout):
                await self.wait(0)
        return self.returncode

    async def wait(self, timeout: float | None = None) -> int:
        """Return the exit status. A timeout raises TimeoutError, and the command runs on."""
        return int((await self._channel.wait(deadline_after(timeout)))["returncode"])

    async def result(
        self, timeout: float | None = None, *, check: bool = False
    ) -> CommandResult[AnyStr]:
        """Close stdin, wait, and return the status with all the output that has not been read."""
        if self._result is None:
            deadline = deadline_after(timeout)
            if self._owns_stdin:
                await self._channel.close_stdin(deadline)
            status = await self._channel.wait(deadline)
            output = {
                "stdout": await self._rest(STDOUT, self.stdout),
                "stderr": await self._rest(STDERR, self.stderr),
                "truncated": any(spool.dropped for spool in self._channel.spools.values()),
            }
            self._result = parse(CommandResult, status | output)
        if check:
            self._result.check_returncode()
        return self._result

    async def _rest(self, stream: int, reader: AsyncReader[AnyStr]) -> AnyStr:
        self._channel.spools[stream].trim()
        with suppress(OutputLimitExceeded):
            return await reader.read()
        return await reader.read()

    async def send_signal(self, signal: int | str) -> None:
        """Signal the command's process group, unless it has ended."""
        await self._control("signal", {"signal": signal})

    async def terminate(self) -> None:
        """Send SIGTERM."""
        await self.send_signal(signals.SIGTERM)

    async def kill(self) -> None:
        """End the command and all that it started."""
        await self.send_signal(signals.SIGKILL)

    async def resize(self, rows: int, cols: int) -> None:
        """Resize the command's terminal."""
        await self._control("resize", {"rows": rows, "cols": cols})

    async def _control(self, action: str, body: object) -> None:
        if self.returncode is None:
            with suppress(NotFound):
                await self._channel.client.call("POST", f"{self._url}/{action}", body)

    async def close(self) -> None:
        """Hang up. That kills a foreground command; a background one runs on."""
        self._channel.close()

    async def __aenter__(self) -> AsyncProcess[AnyStr]:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


class Process(Generic[AnyStr]):
    """A running command, from `Sandbox.exec` or `Sandbox.attach`. Leaving `with` closes it."""

    def __init__(self, twin: AsyncProcess[AnyStr]) -> None:
        self._twin: AsyncProcess[AnyStr] = twin
        self.id = twin.id
        self.stdin = Writer(twin.stdin)
        self.stdout: Reader[AnyStr] = Reader(twin.stdout)
        self.stderr: Reader[AnyStr] = Reader(twin.stderr)

    def __repr__(self) -> str:
        return f"<Process {self.id} returncode={self.returncode}>"

    @property
    def returncode(self) -> int | None:
        """The exit status, once a call has seen the command end."""
        return self._twin.returncode

    def result(self, timeout: float | None = None, *, check: bool = False) -> CommandResult[AnyStr]:
        """Close stdin, wait, and return the status with all the output that has not been read."""
        return complete(self._twin.result(timeout, check=check))

    poll = blocking(AsyncProcess.poll)
    wait = blocking(AsyncProcess.wait)
    send_signal = blocking(AsyncProcess.send_signal)
    terminate = blocking(AsyncProcess.terminate)
    kill = blocking(AsyncProcess.kill)
    resize = blocking(AsyncProcess.resize)
    close = blocking(AsyncProcess.close)

    def __enter__(self) -> Process[AnyStr]:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
