"""The provider that is being checked, and the places where checks work."""

from __future__ import annotations

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from hutch import (
    CommandResult,
    DirectoryNotEmpty,
    NoSuchFile,
    Process,
    Sandbox,
    Session,
    ToolResult,
)

NAME = "hutch-conformance"
PATIENCE = 30  # seconds

# It ends by itself in a minute or so, even where a provider fails to end it.
HEARTBEAT = "n=0; while [ $((n += 1)) -le 1000 ]; do echo beat; : > beat; sleep 0.05; done"
AWAIT_GO = "n=0; until [ -e go ] || [ $((n += 1)) -gt 1000 ]; do sleep 0.05; done"

Value = TypeVar("Value")


def unique_name() -> str:
    return f"{NAME}-{secrets.token_hex(6)}"


def eventually(condition: Callable[[], Value], what: str) -> Value:
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"after {PATIENCE} s it is still not so that {what}"
        time.sleep(0.02)
    return value


@dataclass(frozen=True)
class Place:
    """A folder of one check's own. A working directory may be somebody's home or project."""

    sandbox: Sandbox
    folder: str

    def __truediv__(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def run(self, command: str | list[str], **options: Any) -> CommandResult[Any]:
        result: CommandResult[Any] = self.sandbox.run(command, cwd=self.folder, **options)
        return result

    def exec(self, command: str, **options: Any) -> Process[Any]:
        process: Process[Any] = self.sandbox.exec(command, cwd=self.folder, **options)
        return process

    def remove(self) -> bool:
        """Fails while a command that is ending still writes here."""
        try:
            self.sandbox.files.remove(self.folder, recursive=True)
        except NoSuchFile:
            pass
        except DirectoryNotEmpty:
            return False
        return True

    def beats(self) -> bool:
        """Whether HEARTBEAT runs here."""
        return self.run("rm -f beat; sleep 0.2; test -e beat").returncode == 0


@dataclass(frozen=True)
class Chat:
    """A session, and a place in its sandbox."""

    session: Session
    place: Place

    def call(self, tool: str, **arguments: Any) -> ToolResult:
        """Requires that it succeeds."""
        result = self.session.call(tool, arguments)
        assert not result.is_error, result.text
        return result

    def shell(self, command: str, **arguments: Any) -> ToolResult:
        return self.session.call("shell", {"command": command, **arguments})


class Subject:
    """While it is entered, it has one session with a sandbox, which most checks share."""

    def __init__(self, options: dict[str, Any], runs: int) -> None:
        # Other options mean another sandbox, so no session gets one that was there before.
        mark = {"HUTCH_CONFORMANCE": unique_name()}
        self.options: Any = options | {"detached": False, "env": options.get("env", {}) | mark}
        self.runs = runs

    def __enter__(self) -> Subject:
        with ExitStack() as stack:
            self.session = Session(NAME, options=self.options)
            self.sandbox = self.session.sandbox()
            stack.callback(self.sandbox.delete)
            self.info = self.sandbox.info
            self.capabilities: list[str] = self.info["capabilities"]
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    @contextmanager
    def place(self, sandbox: Sandbox) -> Iterator[Place]:
        place = Place(sandbox, f"{sandbox.info['workdir'].rstrip('/')}/{unique_name()}")
        sandbox.files.mkdir(place.folder)
        try:
            yield place
        finally:
            # Where the sandbox has gone, the shared one may still see its folder.
            is_there = sandbox.status() == "running"
            remove = (place if is_there else Place(self.sandbox, place.folder)).remove
            eventually(remove, f"{place.folder} can be removed")
