"""One conversation of one user: the tools that its model may call, and where they act."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from .asyncsandbox import AsyncSandbox
from .client import asyncio_client, blocking_client, query, segment
from .endpoint import Home
from .errors import NotFound
from .options import SandboxOptions, encode, resolve
from .results import ToolResult
from .sandbox import Sandbox
from .toolbox import Arguments, ToolFormat, call_tool, list_tools
from .values import parse
from .waiting import blocking, complete


@dataclass(frozen=True)
class Skill:
    """Instructions for a kind of task. `path` is where the session's read_file finds them."""

    name: str
    description: str
    source: str
    path: str | None
    problem: str | None


class AsyncSession:
    """The asyncio twin of Session."""

    id: str
    user: str | None

    def __init__(
        self,
        id: str = "default",
        *,
        user: str | None = None,
        options: SandboxOptions | None = None,
        home: Home | None = None,
    ) -> None:
        self.id = id
        self.user = user
        self._client = asyncio_client(home)
        # Sorted, since other options mean another sandbox, and another order should not.
        chosen = dict(sorted(resolve(options or {}).items()))
        text = encode(chosen).decode() if chosen else None
        self._caller = {"user": user, "session": id, "options": text}

    def __repr__(self) -> str:
        return f"<AsyncSession {self.id!r}{f' of {self.user!r}' if self.user else ''}>"

    async def tools(self, format: ToolFormat = "mcp") -> list[dict[str, Any]]:
        """Return the tools that this user may call here, in the form that a vendor's API takes."""
        return await list_tools(self._client, self._caller, format)

    async def call(self, name: str, arguments: Arguments | None = None) -> ToolResult:
        """Call a tool, with a mapping or JSON text. It raises only if the call is refused."""
        return await call_tool(self._client, self._caller, name, arguments)

    async def skills(self) -> list[Skill]:
        """Return the skills, whose names and descriptions belong in the model's prompt."""
        answer = await self._client.call("GET", "/v1/skills" + query(**self._caller))
        return [parse(Skill, each) for each in answer["skills"]]

    async def read_skill(self, name: str) -> str | None:
        """Return a skill's SKILL.md, or None if that cannot be read."""
        target = f"/v1/skills/{segment(name)}{query(**self._caller)}"
        text: str | None = (await self._client.call("GET", target))["text"]
        return text

    async def sandbox(self) -> AsyncSandbox:
        """Borrow the session's sandbox, which is made or woken if need be."""
        described = await self._client.call("POST", "/v1/sessions" + query(**self._caller))
        return AsyncSandbox()._bind(self._client, described, created=False)

    async def delete(self) -> None:
        """Delete the session's sandboxes and their files. A later call starts afresh."""
        target = f"/v1/sessions/{quote(self.id, safe='')}{query(user=self.user)}"
        with suppress(NotFound):
            await self._client.call("DELETE", target)


class Session:
    """A conversation's tools. Its sandbox is made at the first call, and outlives this process.

        session = Session("chat-1", user="alice")
        print(session.call("shell", {"command": "ls"}).text)

    Without a `user` it has the operator's rights. `options` choose the sandbox, as Sandbox's do,
    in place of the configuration. Threads may share a session.
    """

    id: str
    user: str | None

    def __init__(
        self,
        id: str = "default",
        *,
        user: str | None = None,
        options: SandboxOptions | None = None,
        home: Home | None = None,
    ) -> None:
        self.id = id
        self.user = user
        self._twin = AsyncSession(id, user=user, options=options, home=home)
        self._twin._client = blocking_client(home)

    def __repr__(self) -> str:
        return repr(self._twin).replace("Async", "", 1)

    def sandbox(self) -> Sandbox:
        """Borrow the session's sandbox, which is made or woken if need be."""
        return Sandbox._around(complete(self._twin.sandbox()))

    tools = blocking(AsyncSession.tools)
    call = blocking(AsyncSession.call)
    skills = blocking(AsyncSession.skills)
    read_skill = blocking(AsyncSession.read_skill)
    delete = blocking(AsyncSession.delete)
