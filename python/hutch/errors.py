"""Every failure that the SDK raises, and the API's code for each."""

from __future__ import annotations

import errno
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .values import CommandResult

_CONTROLS = [*range(0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in _CONTROLS if chr(code) not in "\n\t"}


def printable(text: str) -> str:
    """Escape what a terminal would obey, in text that may come from a guest."""
    return text.translate(_ESCAPES)


class SandboxError(RuntimeError):
    """The base of all errors. `code` names the kind, as the HTTP API does."""

    code = "internal"


class InvalidArgument(SandboxError, ValueError):
    """An argument, or a file that it names, is wrong."""

    code = "invalid"


class TooLarge(InvalidArgument):
    """A request or an answer is past a stated limit."""

    code = "too_large"


class Unauthorized(SandboxError):
    """The token is missing, wrong, revoked or expired."""

    code = "unauthorized"


class Forbidden(SandboxError):
    """The caller may not do this."""

    code = "forbidden"


class NotFound(SandboxError, LookupError):
    """There is no such sandbox, process, template, image or snapshot."""

    code = "not_found"


class CacheMiss(NotFound):
    """Nothing is saved under the name given as `cache`."""


class Conflict(SandboxError):
    """The name is taken, or the sandbox's state does not allow this."""

    code = "conflict"


class NotPrepared(Conflict):
    """The template must be built first."""

    code = "not_prepared"


class UnsupportedFeature(SandboxError):
    """This host cannot do it."""

    code = "unsupported"


class SetupError(SandboxError):
    """A setup script failed, or a service did not get ready."""

    code = "setup_failed"


class SandboxEnded(SandboxError):
    """The sandbox ended, or broke the protocol, during the call."""

    code = "guest_failed"


class ResourceUnavailable(SandboxError):
    """There are no processes, descriptors or memory left."""

    code = "exhausted"


class Cancelled(SandboxError):
    """The work was given up: its daemon is shutting down, or its pool or stream was closed."""

    code = "cancelled"


class SandboxTimeout(SandboxError, TimeoutError):
    """A wait ran out of time."""

    code = "timeout"


class TaskTimeout(SandboxTimeout):
    """A pool's task ran out of time, and its sandbox was deleted."""


class DiskFull(SandboxError, OSError):
    """The disk is full."""

    code = "disk_full"
    errno = errno.ENOSPC


class DaemonUnavailable(SandboxError, ConnectionError):
    """hutchd could not be started or reached. The request was not sent."""

    code = "unavailable"


class OperationUnknown(SandboxError, ConnectionError):
    """The connection ended before the whole answer came. The request may have taken effect."""

    code = "disconnected"


class ClusterError(SandboxError):
    """Ray lost a task's node or worker, or could not run it. The task may have run in part."""

    code = "cluster_failed"


class UnsafeArchive(SandboxError):
    """A download is malformed, or would write outside its destination or through a link."""

    code = "unsafe_archive"


class OutputLimitExceeded(SandboxError):
    """A stream was left unread for so long that its later output was dropped."""

    code = "output_limit"


class StdinClosed(SandboxError, BrokenPipeError):
    """The command takes no more input."""

    code = "stdin_closed"
    errno = errno.EPIPE


class CommandError(SandboxError):
    """A command that ran with `check=True` failed. `result` has its status and output."""

    code = "command_failed"
    result: CommandResult[Any]


class CommandTimeout(CommandError, SandboxTimeout):
    """A command that ran with `check=True` was ended by its timeout."""

    code = "timeout"


class NoSuchFile(SandboxError, FileNotFoundError):
    """A path in the sandbox does not exist."""

    code = "no_such_file"
    errno = errno.ENOENT


class FileExists(SandboxError, FileExistsError):
    """A path in the sandbox exists already."""

    code = "file_exists"
    errno = errno.EEXIST


class IsADirectory(SandboxError, IsADirectoryError):
    """A path in the sandbox is a folder."""

    code = "is_directory"
    errno = errno.EISDIR


class NotADirectory(SandboxError, NotADirectoryError):
    """A path in the sandbox is not a folder."""

    code = "not_directory"
    errno = errno.ENOTDIR


class DirectoryNotEmpty(SandboxError, OSError):
    """A folder in the sandbox is not empty."""

    code = "not_empty"
    errno = errno.ENOTEMPTY


class PermissionDenied(SandboxError, PermissionError):
    """The sandbox's user may not do this to a file."""

    code = "permission_denied"
    errno = errno.EACCES


_FROM_DAEMON: tuple[type[SandboxError], ...] = (
    InvalidArgument,
    TooLarge,
    Unauthorized,
    Forbidden,
    NotFound,
    Conflict,
    NotPrepared,
    UnsupportedFeature,
    SetupError,
    SandboxEnded,
    ResourceUnavailable,
    Cancelled,
    SandboxTimeout,
    DiskFull,
    NoSuchFile,
    FileExists,
    IsADirectory,
    NotADirectory,
    DirectoryNotEmpty,
    PermissionDenied,
)


def error_from(described: dict[str, str]) -> SandboxError:
    """The exception for one of the API's Error objects."""
    kind = next((kind for kind in _FROM_DAEMON if kind.code == described["code"]), SandboxError)
    error = kind(printable(described["message"]))
    error.code = described["code"]
    return error
