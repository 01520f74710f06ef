"""The blocking interface to a sandbox."""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING, Any, Literal, overload

from .asyncsandbox import AsyncSandbox
from .browser import Browser
from .client import blocking_client
from .controls import Control
from .daemon import home_in
from .desktop import Desktop
from .endpoint import Home
from .files import Files
from .gamepad import Gamepad
from .options import Command, Duration, ExecOptions, RunOptions, SandboxOptions
from .process import Process
from .values import CommandResult
from .vr import VR
from .waiting import blocking, complete

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class Sandbox:
    """An isolated computer, ready when the constructor returns.

        with Sandbox(template="coding", memory="1GiB", network="offline") as env:
            print(env.run("python3 --version").stdout)

    It ends when `with` is left or, unless it is `detached`, when this process does. SandboxOptions
    lists the arguments. Threads may share a sandbox.
    """

    desktop: Desktop  # only where the template declares it
    browser: Browser  # likewise
    gamepad: Gamepad  # likewise
    vr: VR  # likewise

    def __init__(self, **options: Unpack[SandboxOptions]) -> None:
        self._twin = complete(AsyncSandbox(**options)._boot(blocking_client(home_in(options))))

    @classmethod
    def _around(cls, twin: AsyncSandbox) -> Self:
        self = cls.__new__(cls)
        self._twin = twin
        return self

    @classmethod
    def create(cls, **options: Unpack[SandboxOptions]) -> Self:
        """Create a sandbox, as the constructor does."""
        return cls(**options)

    @classmethod
    def connect(cls, id_or_name: str, *, home: Home | None = None) -> Self:
        """Borrow a sandbox that exists. Leaving `with` does not end it."""
        return cls._around(complete(AsyncSandbox._find(blocking_client(home), id_or_name)))

    @classmethod
    def list(cls, *, home: Home | None = None) -> builtins.list[Self]:
        """Borrow every sandbox, the oldest first."""
        return [*map(cls._around, complete(AsyncSandbox._find_all(blocking_client(home))))]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        complete(self._twin.__aexit__())

    def __repr__(self) -> str:
        return f"<Sandbox {self.id}{f' {self.name!r}' if self.name else ''}>"

    @property
    def id(self) -> str:
        """What names this sandbox for as long as it exists."""
        return self._twin.id

    @property
    def name(self) -> str | None:
        """The name that this handle knows it by."""
        return self._twin.name

    @property
    def files(self) -> Files:
        """Reads, writes and copies the sandbox's files."""
        return Files(self._twin.files)

    @property
    def controls(self) -> dict[str, Control]:
        """The controls that the template declares, by name."""
        return {name: twin._blocking() for name, twin in self._twin.controls.items()}

    def control(self, name: str) -> Any:
        """Return a control that the template declares, as `env.<name>` does."""
        return self._twin.control(name)._blocking()

    if not TYPE_CHECKING:  # To a type checker, __getattr__ makes every misspelt name valid.

        def __getattr__(self, name):
            if name in ("browser", "desktop", "gamepad", "vr") or (
                name != "_twin" and name in self._twin.controls
            ):
                return self.control(name)
            return object.__getattribute__(self, name)

    @property
    def info(self) -> dict[str, Any]:
        """The daemon's description, fetched anew: state, limits, usage, services and more."""
        return complete(self._twin.info)

    @overload
    def run(
        self,
        command: Command | None = None,
        *,
        binary: Literal[False] = False,
        **options: Unpack[RunOptions],
    ) -> CommandResult[str]: ...
    @overload
    def run(
        self,
        command: Command | None = None,
        *,
        binary: Literal[True],
        **options: Unpack[RunOptions],
    ) -> CommandResult[bytes]: ...
    def run(self, command: Command | None = None, **options: Any) -> CommandResult[Any]:
        """Run a shell string or an argv list to its end. RunOptions lists the arguments."""
        result: CommandResult[Any] = complete(self._twin.run(command, **options))
        return result

    @overload
    def exec(
        self,
        command: Command | None = None,
        *,
        binary: Literal[False] = False,
        **options: Unpack[ExecOptions],
    ) -> Process[str]: ...
    @overload
    def exec(
        self,
        command: Command | None = None,
        *,
        binary: Literal[True],
        **options: Unpack[ExecOptions],
    ) -> Process[bytes]: ...
    def exec(self, command: Command | None = None, **options: Any) -> Process[Any]:
        """Start a shell string or an argv list, with stdin open. See ExecOptions."""
        return Process(complete(self._twin.exec(command, **options)))

    @overload
    def attach(self, process: int | str, *, binary: Literal[False] = False) -> Process[str]: ...
    @overload
    def attach(self, process: int | str, *, binary: Literal[True]) -> Process[bytes]: ...
    def attach(self, process: int | str, *, binary: Any = False) -> Process[Any]:
        """Join a background command by id, or a service by name. Its last 1 MiB comes first."""
        return Process(complete(self._twin.attach(process, binary=binary)))

    def fork(
        self, count: int = 1, *, detached: bool = False, ttl: Duration | None = None
    ) -> builtins.list[Sandbox]:
        """Make independent sandboxes with copies of this one's files, all of them or none."""
        return [*map(Sandbox._around, complete(self._twin.fork(count, detached=detached, ttl=ttl)))]

    def delete(self, wait: bool = True) -> None:
        """End the sandbox, if it still exists, and wait until its processes and files are gone."""
        complete(self._twin.delete(wait))

    def terminate(self) -> None:
        """End the sandbox, if it still exists. Its files are deleted in the background."""
        self.delete(wait=False)

    status = blocking(AsyncSandbox.status)
    processes = blocking(AsyncSandbox.processes)
    logs = blocking(AsyncSandbox.logs)
    forward = blocking(AsyncSandbox.forward)
    unforward = blocking(AsyncSandbox.unforward)
    setup = blocking(AsyncSandbox.setup)
    snapshot = blocking(AsyncSandbox.snapshot)
    cache = blocking(AsyncSandbox.cache)
    tools = blocking(AsyncSandbox.tools)
    call = blocking(AsyncSandbox.call)
    pause = blocking(AsyncSandbox.pause)
    resume = blocking(AsyncSandbox.resume)
    stop = blocking(AsyncSandbox.stop)
    start = blocking(AsyncSandbox.start)
    rename = blocking(AsyncSandbox.rename)
    set_ttl = blocking(AsyncSandbox.set_ttl)
    go_offline = blocking(AsyncSandbox.go_offline)
    close = blocking(AsyncSandbox.close)
