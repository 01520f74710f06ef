"""The "process." methods, from a booter's `spawn`."""

import asyncio
import base64
import contextlib
import itertools
from typing import Any

from .booter import ChildProcess, has
from .rpc import Json

BACKLOG_MAX = 1 << 20
POLL_SECONDS = 0.1


def encode(data: bytes | bytearray) -> str:
    return base64.b64encode(data).decode()


class Child:
    """A command, whose output is read no further ahead than hutchd asks for it."""

    def __init__(self, process: ChildProcess, stdin: bytes | None) -> None:
        self.process = process
        self.output = {"stdout": bytearray(), "stderr": bytearray()}
        self.news = asyncio.Event()
        self.room = asyncio.Event()
        self.is_followed = True
        self.left_after_exit = 2 * BACKLOG_MAX
        self.work = asyncio.create_task(self._run(stdin))
        self.work.add_done_callback(lambda _: self.news.set())

    async def _run(self, stdin: bytes | None) -> None:
        await asyncio.gather(*map(self._collect, self.output), self._give(stdin))
        await self.process.wait()

    async def _give(self, stdin: bytes | None) -> None:
        if stdin:
            await self.feed(stdin)
        if stdin is not None:
            await self.feed(b"")

    async def _collect(self, name: str) -> None:
        while data := await getattr(self.process, name).read(1 << 16):
            while self.is_followed and len(self.output[name]) > BACKLOG_MAX:
                self.room.clear()
                await self.room.wait()
            if self.is_followed:
                self.output[name] += data
                self.news.set()

    async def feed(self, data: bytes) -> None:
        """Nothing is the end of the input."""
        assert self.process.stdin
        with contextlib.suppress(ConnectionError):
            if not data:
                self.process.stdin.close()
            elif not self.process.stdin.is_closing():
                self.process.stdin.write(data)
                await self.process.stdin.drain()

    def abandon(self) -> None:
        """From now on, its output is read and dropped."""
        self.is_followed = False
        self.room.set()

    async def poll(self) -> Json:
        had_exited = self.process.returncode is not None
        if not self.news.is_set():
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self.news.wait(), POLL_SECONDS)
        self.news.clear()
        size = sum(map(len, self.output.values()))
        answer: Json = {name: encode(data) for name, data in self.output.items()}
        for data in self.output.values():
            data.clear()
        self.room.set()
        # What it has left running may hold its pipes open, and may go on writing for ever.
        self.left_after_exit -= had_exited * max(size, BACKLOG_MAX // 32)
        if self.work.done():
            self.work.result()
        if self.work.done() or (had_exited and (not size or self.left_after_exit < 0)):
            self.abandon()
            answer["returncode"] = self.process.returncode
        return answer


class Children:
    def __init__(self, booter: Any) -> None:
        self.booter = booter
        self.by_id: dict[int, Child] = {}
        self.ids = itertools.count(1)

    async def start(self, params: Json) -> Json:
        process = await self.booter.spawn(params["argv"], params["cwd"], params["env"])
        stdin = None if params["stdin"] is None else base64.b64decode(params["stdin"])
        number = next(self.ids)
        child = self.by_id[number] = Child(process, stdin)
        child.work.add_done_callback(lambda _: self._forget_if_over(number))
        return {"process": number}

    def _forget_if_over(self, number: int) -> None:
        if (child := self.by_id.get(number)) and child.work.done() and not child.is_followed:
            del self.by_id[number]

    async def poll(self, params: Json) -> Json:
        answer = await self.by_id[params["process"]].poll()
        self._forget_if_over(params["process"])
        return answer

    async def feed(self, params: Json) -> None:
        if child := self.by_id.get(params["process"]):
            await child.feed(base64.b64decode(params["data"]))

    async def kill(self, params: Json) -> None:
        if not (child := self.by_id.get(params["process"])):
            return
        with contextlib.suppress(ProcessLookupError):
            if has(self.booter, "kill"):
                await self.booter.kill(child.process)
            else:
                child.process.kill()

    async def run(self, params: Json) -> Json:
        """The method "exec", for the short commands by which hutchd works on files."""
        process = await self.start(params)
        output = {"stdout": bytearray(), "stderr": bytearray()}
        answer: Json = {}
        try:
            while "returncode" not in answer:
                answer = await self.poll(process)
                for name, data in output.items():
                    data += base64.b64decode(answer[name])
                if sum(map(len, output.values())) > 70 * BACKLOG_MAX:
                    raise OverflowError("the file or the folder is too large")
        finally:
            if "returncode" not in answer:
                self.by_id[process["process"]].abandon()
                self._forget_if_over(process["process"])
                await self.kill(process)
        return answer | {name: encode(data) for name, data in output.items()}
