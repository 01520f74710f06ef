"""The sandbox of one call to a control, as its worker reaches it."""

from __future__ import annotations

import io
import subprocess
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping, Sequence
from typing import Any

Ask = Callable[..., Any]


def _encoded(data: bytes | str) -> str:
    return b64encode(data.encode() if isinstance(data, str) else data).decode()


class _Port(io.RawIOBase):
    def __init__(self, ask: Ask, port: int) -> None:
        self._ask = ask
        self._link = ask("port.open", port=port)

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = b64decode(self._ask("port.read", link=self._link, size=len(buffer)))
        buffer[: len(data)] = data
        return len(data)

    def write(self, data: Any) -> int:
        self._ask("port.write", link=self._link, data=_encoded(data))
        return len(data)


class Guest:
    """It works until the method returns. Failures are the SDK's errors, such as NoSuchFile.

    `user` is the sandbox's own by default. Whatever comes back is the guest's word: check it.
    """

    def __init__(self, ask: Ask, sandbox: str, control: str) -> None:
        self._ask = ask
        self.id = sandbox
        self.control = control  # its name in the template, which may declare several

    def run(
        self,
        command: str | Sequence[str],
        *,
        input: bytes | str = b"",
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
        user: str | None = None,
    ) -> subprocess.CompletedProcess[bytes]:
        """Run a shell string or an argv list to its end."""
        line: dict[str, object]
        line = {"command": command} if isinstance(command, str) else {"argv": list(command)}
        env = dict(env or {})
        ran = self._ask("run", **line, data=_encoded(input), env=env, cwd=cwd, user=user)
        streams = b64decode(ran["stdout"]), b64decode(ran["stderr"])
        return subprocess.CompletedProcess(command, ran["returncode"], *streams)

    def read(self, path: str, *, user: str | None = None) -> bytes:
        """Return a whole file."""
        return b64decode(self._ask("file.read", path=path, user=user))

    def write(self, path: str, data: bytes | str, *, user: str | None = None) -> None:
        """Replace a whole file, and make the folders that it lacks."""
        self._ask("file.write", path=path, data=_encoded(data), user=user)

    def connect(self, port: int) -> io.BufferedRWPair:
        """Open a TCP port on the sandbox's loopback. Flush what you write before you read."""
        raw = _Port(self._ask, port)
        return io.BufferedRWPair(raw, raw, 128 << 10)
