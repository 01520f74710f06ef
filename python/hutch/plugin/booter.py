"""What a provider's create_booter() returns: the client of one sandbox."""

import asyncio
from typing import Any, Protocol

from .rpc import Json


class ChildProcess(Protocol):
    """As much of asyncio's Process, with all three streams piped, as is needed."""

    @property
    def stdin(self) -> asyncio.StreamWriter | None: ...
    @property
    def stdout(self) -> asyncio.StreamReader | None: ...
    @property
    def stderr(self) -> asyncio.StreamReader | None: ...
    @property
    def returncode(self) -> int | None: ...
    async def wait(self) -> int: ...
    def kill(self) -> None: ...


class Booter:
    """A base class that may be left out. What a subclass does not define, Hutch does without.

    Commands need `spawn` or `shell`. Files need either of those, or else `fs`.
    """

    shell: Any = None
    """Has `async exec(command, cwd, env, timeout)`, which gives {stdout, stderr, exit_code}."""

    python: Any = None
    """Has `async exec(code, timeout)`, which gives {data: {output: {text, images}, error}}."""

    fs: Any = None
    """Has `read_file`, `write_file`, `list_dir` and `delete_file`."""

    workdir: str | None = None
    """Where commands start. By default, what `pwd` says."""

    async def boot(self, session_id: str) -> None:
        """For the provider to call."""

    async def available(self) -> bool:
        """Is asked when a command has failed to run."""
        return True

    async def shutdown(self, **options: Any) -> None:
        """Lets go of the sandbox. That of a provider that reconnects keeps its files."""

    async def spawn(self, argv: list[str], cwd: str | None, env: dict[str, str]) -> ChildProcess:
        """Starts a command. This gives streams, exact bytes and Hutch's own Python kernel."""
        raise NotImplementedError

    async def kill(self, process: Any) -> None:
        """Ends what `spawn` has returned, with all that it has started."""
        process.kill()

    async def upload_file(self, path: str, file_name: str) -> Json:
        """Copies a file of the host in, and gives {success, file_path}."""
        raise NotImplementedError

    async def download_file(self, remote_path: str, local_path: str) -> None:
        raise NotImplementedError


def has(booter: Any, member: str) -> bool:
    """Whether the booter has a part of its own by that name."""
    value = getattr(booter, member, None)
    return value is not None and getattr(value, "__func__", value) is not getattr(
        Booter, member, None
    )
