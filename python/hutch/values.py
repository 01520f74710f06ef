"""The plain values that calls take and return."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, AnyStr, Generic, Literal, TypeVar

from .errors import CommandError, CommandTimeout, printable

StrPath = str | os.PathLike[str]
T = TypeVar("T")

_QUOTED_OUTPUT = 2000


def parse(kind: type[T], described: Mapping[str, Any]) -> T:
    """Build a value from the API's object. Keys that a newer daemon adds are left out."""
    return kind(**{key: described[key] for key in kind.__annotations__})


@dataclass(frozen=True)
class Mount:
    """A file or folder of the host, shown at `destination` in the sandbox."""

    source: StrPath
    destination: StrPath
    read_only: bool = True


@dataclass(frozen=True)
class Network:
    """What a sandbox may reach. With no `mode`, hosts mean an allow-list and none the internet."""

    mode: Literal["internet", "offline", "allowlist"] | None = None
    allowed_hosts: Sequence[str] | None = None
    allow_cidrs: Sequence[str] | None = None


@dataclass(frozen=True)
class GPU:
    """One GPU: any, or by its model, index or UUID. Only sandboxes that are `shared` share one."""

    model: str | int | None = None
    shared: bool = False


@dataclass(frozen=True)
class Setup:
    """A script on the host, and the files that it needs, named relative to the script's folder."""

    script: StrPath
    inputs: Sequence[StrPath] = ()
    user: str | None = None


SnapshotState = Literal["filesystem", "memory"]


@dataclass(frozen=True)
class Snapshot:
    """A sandbox's saved files, and perhaps its memory. `size` counts its own bytes."""

    id: str
    name: str | None
    template: str | None
    image: str | None
    size: int
    created_at: str
    state: SnapshotState


@dataclass(frozen=True)
class Image:
    """An image that has been pulled. `size` includes the layers that it shares."""

    reference: str
    digest: str
    size: int
    pulled_at: str


@dataclass(frozen=True)
class TemplateInfo:
    """A built-in template."""

    name: str
    description: str
    prepared: bool


@dataclass(frozen=True)
class DiskUsage:
    """Bytes on disk. A layer counts under the first of `in_use`, `named` and `cached` that fits."""

    freed: int
    budget: int
    in_use: int
    named: int
    cached: int
    sandboxes: int
    inputs: int


@dataclass(frozen=True)
class Forward:
    """A port of the sandbox that answers at `host_port` on the host's 127.0.0.1."""

    port: int
    host_port: int

    @property
    def url(self) -> str:
        """The address for a web server on that port."""
        return f"http://127.0.0.1:{self.host_port}"


@dataclass(frozen=True)
class FileInfo:
    """A file in a sandbox. `mode` holds the permission bits, and `target` is a link's."""

    name: str
    type: Literal["file", "directory", "symlink", "other"]
    size: int
    mode: int
    uid: int
    gid: int
    modified: float
    target: str | None


@dataclass(frozen=True)
class ProcessInfo:
    """A command or a service. `returncode` is None while it runs."""

    id: int
    pid: int
    argv: list[str]
    service: str | None
    background: bool
    pty: bool
    restarts: int
    returncode: int | None


@dataclass(frozen=True)
class CommandResult(Generic[AnyStr]):
    """How a command ended. `returncode` is 128+N after signal N, and 124 after a timeout."""

    stdout: AnyStr
    stderr: AnyStr
    returncode: int
    signal: int | None
    timed_out: bool
    oom_killed: bool
    truncated: bool
    duration: float

    def check_returncode(self) -> None:
        """Raise CommandTimeout or CommandError unless the command succeeded."""
        if self.returncode == 0:
            return
        if self.timed_out:
            cause = f"timed out after {self.duration:.1f} s"
        elif self.oom_killed:
            cause = "was killed for lack of memory"
        else:
            cause = f"exited with status {self.returncode}"
        tail: str | bytes = (self.stderr or self.stdout)[-_QUOTED_OUTPUT:]
        quoted = tail.decode(errors="replace") if isinstance(tail, bytes) else tail
        message = f"the command {cause}\n{printable(quoted)}".rstrip()
        error = CommandTimeout(message) if self.timed_out else CommandError(message)
        error.result = self
        raise error
