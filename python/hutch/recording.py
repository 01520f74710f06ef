"""What the desktop and the headset share: a folder of their actions and pictures."""

from __future__ import annotations

import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from .controls import AsyncControl, Control
from .errors import Conflict
from .files import AsyncFiles
from .values import StrPath
from .waiting import complete


class AsyncRecordable(AsyncControl):
    """The asyncio twin of Recordable."""

    @asynccontextmanager
    async def record(self, folder: StrPath) -> AsyncIterator[None]:
        """Keep every action of the block, with a picture after it, in a folder of the host."""
        if Path(folder, "actions.jsonl").exists():
            raise Conflict(f"{folder} has a recording already; give another folder")
        Path(folder).mkdir(parents=True, exist_ok=True)
        files = AsyncFiles(self._client, self._sandbox_url)
        inside = f"/tmp/recording-{uuid.uuid4().hex}"
        await self.call("start_recording", folder=inside)
        try:
            yield
        finally:
            # The pictures that led up to a crash are the most wanted of all.
            try:
                await self.call("stop_recording")
            finally:
                await files.download(inside, folder)
                await files.remove(inside, recursive=True)


class Recordable(Control):
    """A control with the methods `start_recording` and `stop_recording`."""

    _twin: AsyncRecordable

    @contextmanager
    def record(self, folder: StrPath) -> Iterator[None]:
        """Keep every action of the block, with a picture after it, in a folder of the host."""
        recording = self._twin.record(folder)
        complete(recording.__aenter__())
        try:
            yield
        finally:
            complete(recording.__aexit__(None, None, None))
