"""A sandbox's operations, as coroutines. Sandbox runs the same ones without an event loop."""

from __future__ import annotations

import builtins
import os
from collections.abc import Coroutine, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, overload

from .bindings import bind, check_versions, installed_versions
from .browser import AsyncBrowser
from .client import Client, asyncio_client, query, segment
from .commands import Commands
from .controls import AsyncControl, NoSuchControl
from .daemon import PLACE_OPTIONS, home_in
from .desktop import AsyncDesktop
from .endpoint import Home
from .errors import CacheMiss, InvalidArgument, NotFound, NotPrepared, SandboxError
from .files import AsyncFiles
from .gamepad import AsyncGamepad
from .options import (
    Command,
    Duration,
    ExecOptions,
    RunOptions,
    SandboxOptions,
    complete_command,
    resolve,
)
from .process import AsyncProcess
from .progress import Progress
from .results import ToolResult
from .toolbox import Arguments, ToolFormat, call_tool, list_tools
from .values import (
    CommandResult,
    Forward,
    ProcessInfo,
    Setup,
    Snapshot,
    SnapshotState,
    StrPath,
    parse,
)
from .vr import AsyncVR

if TYPE_CHECKING:
    from typing_extensions import Unpack

State = Literal["running", "paused", "stopped", "terminated"]


async def _create(client: Client, options: Mapping[str, Any]) -> dict[str, Any]:
    progress = options.get("progress", True)
    body = resolve(
        {key: options[key] for key in options if key not in ("progress", *PLACE_OPTIONS)}
    )
    refresh = body.pop("refresh", False)
    recipe = {key: body[key] for key in ("template", "image", "setup", "inputs") if key in body}
    if "cache" in body and "snapshot" in body:
        raise InvalidArgument("give cache or snapshot, not both")
    if ("cache" in body or "snapshot" in body) and (recipe or refresh):
        raise InvalidArgument("cache and snapshot exclude template, image, setup and refresh")
    if (cache := body.pop("cache", None)) is not None:
        try:
            body["snapshot"] = (await client.call("GET", f"/v1/snapshots/{segment(cache)}"))["id"]
        except NotFound:
            raise CacheMiss(f"nothing is cached as {cache!r}; save it with .cache()") from None
    if not refresh:
        with suppress(NotPrepared):
            return (await client.create("/v1/sandboxes", body | {"prepare": False}))[0]
    if versions := installed_versions():
        recipe["control_versions"] = versions
    await client.follow("/v1/templates/prepare", recipe | {"refresh": refresh}, progress)
    return (await client.create("/v1/sandboxes", body))[0]


class AsyncSandbox:
    """The asyncio twin of Sandbox: `async with AsyncSandbox(...)`, or `await .create(...)`."""

    id: str
    name: str | None
    files: AsyncFiles
    controls: Mapping[str, AsyncControl]
    desktop: AsyncDesktop  # only where the template declares it
    browser: AsyncBrowser  # likewise
    gamepad: AsyncGamepad  # likewise
    vr: AsyncVR  # likewise

    def __init__(self, **options: Unpack[SandboxOptions]) -> None:
        self._options = options
        self._creator: int | None = None

    if not TYPE_CHECKING:  # To a type checker, __getattr__ makes every misspelt name valid.

        def __getattr__(self, name):
            if name in ("id", "name", "files", "controls", "_client", "_commands", "_url"):
                raise SandboxError(
                    "the sandbox does not exist yet; "
                    "use `async with AsyncSandbox(...)` or `await AsyncSandbox.create(...)`"
                )
            if name in ("browser", "desktop", "gamepad", "vr") or name in vars(self).get(
                "controls", ()
            ):
                return self.control(name)
            return object.__getattribute__(self, name)

    def __repr__(self) -> str:
        return f"<AsyncSandbox {vars(self).get('id', 'not created')}>"

    def _bind(self, client: Client, described: dict[str, Any], created: bool) -> AsyncSandbox:
        self.id = described["id"]
        self.name = described["name"]
        self._client = client
        self._creator = os.getpid() if created else None
        self._url = f"/v1/sandboxes/{self.id}"
        self._caller = {"user": described.get("holder"), "sandbox": self.id}
        self._commands = Commands(client, self._url)
        self.files = AsyncFiles(client, self._url)
        self.controls = bind(client, self._url, described["controls"])
        return self

    def control(self, name: str) -> Any:
        """Return a control that the template declares, as `env.<name>` does."""
        if name not in self.controls:
            declared = ", ".join(self.controls) or "none"
            raise NoSuchControl(
                f'the sandbox has no control "{name}"; its template declares {declared}'
            )
        return self.controls[name]

    async def _boot(self, client: Client) -> AsyncSandbox:
        self._bind(client, await _create(client, self._options), created=True)
        try:
            await check_versions(self.controls.values())
        except BaseException as error:
            if not isinstance(error, GeneratorExit):  # which allows no more waiting
                await self.terminate()
            raise
        return self

    @classmethod
    async def _find(cls, client: Client, id_or_name: str) -> AsyncSandbox:
        described = await client.call("GET", f"/v1/sandboxes/{segment(id_or_name)}")
        return cls()._bind(client, described, created=False)

    @classmethod
    async def _find_all(cls, client: Client) -> builtins.list[AsyncSandbox]:
        answer = await client.call("GET", "/v1/sandboxes")
        return [cls()._bind(client, each, created=False) for each in answer["sandboxes"]]

    @classmethod
    async def create(cls, **options: Unpack[SandboxOptions]) -> AsyncSandbox:
        """Create a sandbox, and wait until it is ready."""
        return await cls(**options).__aenter__()

    @classmethod
    async def connect(cls, id_or_name: str, *, home: Home | None = None) -> AsyncSandbox:
        """Borrow a sandbox that exists. Leaving `async with` does not end it."""
        return await cls._find(asyncio_client(home), id_or_name)

    @classmethod
    async def list(cls, *, home: Home | None = None) -> builtins.list[AsyncSandbox]:
        """Borrow every sandbox, the oldest first."""
        return await cls._find_all(asyncio_client(home))

    async def __aenter__(self) -> AsyncSandbox:
        if "id" not in vars(self):
            await self._boot(asyncio_client(home_in(self._options)))
        return self

    async def __aexit__(self, *exception: object) -> None:
        await (self.terminate() if self._creator == os.getpid() else self.close())

    async def _call(self, method: str, route: str = "", body: object = None) -> Any:
        return await self._client.call(method, self._url + route, body)

    @property
    def info(self) -> Coroutine[Any, Any, dict[str, Any]]:
        """`await env.info` is the daemon's description: state, limits, usage, services and more."""
        return self._call("GET")

    async def status(self) -> State:
        """Return the sandbox's state now."""
        try:
            state: State = (await self.info)["state"]
        except NotFound:
            return "terminated"
        return state

    @overload
    async def run(
        self,
        command: Command | None = None,
        *,
        binary: Literal[False] = False,
        **options: Unpack[RunOptions],
    ) -> CommandResult[str]: ...
    @overload
    async def run(
        self,
        command: Command | None = None,
        *,
        binary: Literal[True],
        **options: Unpack[RunOptions],
    ) -> CommandResult[bytes]: ...
    async def run(
        self, command: Command | None = None, *, binary: bool = False, **options: Any
    ) -> CommandResult[Any]:
        """Run a shell string or an argv list to its end. Cancelling the call kills it."""
        check = options.pop("check", False)
        complete_command(command, options)
        result = await self._commands.run(options, binary)
        if check:
            result.check_returncode()
        return result

    @overload
    async def exec(
        self,
        command: Command | None = None,
        *,
        binary: Literal[False] = False,
        **options: Unpack[ExecOptions],
    ) -> AsyncProcess[str]: ...
    @overload
    async def exec(
        self,
        command: Command | None = None,
        *,
        binary: Literal[True],
        **options: Unpack[ExecOptions],
    ) -> AsyncProcess[bytes]: ...
    async def exec(
        self, command: Command | None = None, *, binary: bool = False, **options: Any
    ) -> AsyncProcess[Any]:
        """Start a shell string or an argv list, with its stdin open."""
        complete_command(command, options)
        return await self._commands.start(options, binary)

    @overload
    async def attach(
        self, process: int | str, *, binary: Literal[False] = False
    ) -> AsyncProcess[str]: ...
    @overload
    async def attach(self, process: int | str, *, binary: Literal[True]) -> AsyncProcess[bytes]: ...
    async def attach(self, process: int | str, *, binary: bool = False) -> AsyncProcess[Any]:
        """Join a background command by id, or a service by name. Its last 1 MiB comes first."""
        return await self._commands.attach(process, binary)

    async def processes(self) -> builtins.list[ProcessInfo]:
        """List the running commands and services, and the last background ones that ended."""
        return await self._commands.describe()

    async def logs(self, service: int | str) -> str:
        """Return the last 1 MiB that a service or a background command wrote, on both streams."""
        return await self._commands.logs(service)

    async def forward(self, port: int, host_port: int | None = None) -> Forward:
        """Make a TCP port answer on the host's 127.0.0.1, by default at a free port."""
        body = {"port": port, "host_port": host_port}
        return parse(Forward, await self._call("POST", "/forwards", body))

    async def unforward(self, forward: Forward | int) -> None:
        """Stop a forward, given as such or by its host port."""
        host_port = forward.host_port if isinstance(forward, Forward) else forward
        await self._call("DELETE", f"/forwards/{segment(host_port)}")

    async def setup(
        self,
        script: StrPath,
        inputs: Sequence[StrPath] = (),
        user: str | None = None,
        *,
        progress: Progress = True,
    ) -> None:
        """Run a script of the host here, as root by default, with its inputs and no caching."""
        body = resolve({"setup": Setup(script, inputs, user)})["setup"]
        await self._client.follow(f"{self._url}/setup", body, progress)

    async def snapshot(
        self, name: str | None = None, *, state: SnapshotState = "filesystem"
    ) -> Snapshot:
        """Save the files, and run on. Without a name, gc may remove the snapshot.

        With `state="memory"` the processes are saved too, and go on in each sandbox made from it.
        """
        body = {"name": name, "state": state}
        return parse(Snapshot, await self._call("POST", "/snapshots", body))

    async def cache(self, name: str, *, state: SnapshotState = "filesystem") -> Snapshot:
        """Save the files for `Sandbox(cache=name)`, in place of what had that name."""
        body = {"name": name, "replace": True, "state": state}
        return parse(Snapshot, await self._call("POST", "/snapshots", body))

    async def fork(
        self, count: int = 1, *, detached: bool = False, ttl: Duration | None = None
    ) -> builtins.list[AsyncSandbox]:
        """Make independent sandboxes with copies of this one's files, all of them or none."""
        body = {"count": count, "detached": detached, "ttl": ttl}
        copies = await self._client.create(f"{self._url}/fork", body)
        return [AsyncSandbox()._bind(self._client, copy, created=True) for copy in copies]

    async def tools(self, format: ToolFormat = "mcp") -> builtins.list[dict[str, Any]]:
        """Return the tools that a model may call here, as Session.tools does."""
        return await list_tools(self._client, self._caller, format)

    async def call(self, name: str, arguments: Arguments | None = None) -> ToolResult:
        """Call a tool in this sandbox, as Session.call does."""
        return await call_tool(self._client, self._caller, name, arguments)

    async def pause(self) -> None:
        """Freeze every process. Commands and file calls are refused until `resume`."""
        await self._call("POST", "/pause")

    async def resume(self) -> None:
        """Let a paused sandbox run on."""
        await self._call("POST", "/resume")

    async def stop(self) -> None:
        """End every process, and keep the files for `start`."""
        await self._call("POST", "/stop")

    async def start(self) -> None:
        """Boot a stopped sandbox and its services."""
        await self._call("POST", "/start")

    async def rename(self, name: str) -> None:
        """Give the sandbox a name that `connect` and the command line accept."""
        self.name = (await self._call("PATCH", body={"name": name}))["name"]

    async def set_ttl(self, ttl: Duration | None) -> None:
        """Have the sandbox deleted this long from now; with None, never."""
        if ttl:
            await self._client.end_lease(self.id)
        await self._call("PATCH", body={"ttl": ttl or 0})

    async def go_offline(self) -> None:
        """Take the network away for good. Open connections end."""
        await self._call("PATCH", body={"network": "offline"})

    async def delete(self, wait: bool = True) -> None:
        """End the sandbox, if it still exists, and wait until its processes and files are gone."""
        with suppress(NotFound):
            await self._call("DELETE", query(wait=wait))
        self._commands.forget()
        await self._client.end_lease(self.id)

    async def terminate(self) -> None:
        """End the sandbox, if it still exists. Its files are deleted in the background."""
        await self.delete(wait=False)

    async def close(self) -> None:
        """Hang up on this handle's foreground commands, which kills them. The sandbox runs on."""
        self._commands.hang_up()
