"""A plugin's end of JSON-RPC with hutchd: one message to a line, on stdin and stdout."""

import asyncio
import itertools
import json
import os
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

FAILURE = -32000
NO_METHOD = -32601
MESSAGE_MAX = 96 << 20
ERROR_MAX = 4096


class PluginError(Exception):
    """A failure that is expected, so no traceback is logged. `code` is one of Hutch's."""

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code


@dataclass
class Call:
    """One request from hutchd. Its handler is cancelled if hutchd gives it up."""

    connection: "Connection"
    id: int
    params: Json

    async def request(self, method: str, **params: Any) -> Any:
        """Asks hutchd for something on behalf of this call."""
        return await self.connection.request(method, {**params, "call": self.id})


Handler = Callable[[Call], Awaitable[Any]]


def describe_failure(error: BaseException) -> Json:
    if isinstance(error, PluginError):
        return {"code": FAILURE, "message": str(error)[:ERROR_MAX], "data": {"code": error.code}}
    traceback.print_exception(error)
    return {"code": FAILURE, "message": f"{type(error).__name__}: {error}"[:ERROR_MAX]}


class Connection:
    """Takes over stdin and stdout: from then on, what any code or child prints goes to stderr."""

    def __init__(self) -> None:
        self._input = os.fdopen(os.dup(0), "rb")
        self._output = os.fdopen(os.dup(1), "wb")
        with open(os.devnull, "rb") as null:
            os.dup2(null.fileno(), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        self._ids = itertools.count(1)
        self._calls: dict[int, asyncio.Task[None]] = {}
        self._requests: dict[int, asyncio.Future[Json]] = {}

    async def serve(self, handlers: Mapping[str, Handler]) -> None:
        """Runs each request as a task of its own, until hutchd hangs up."""
        inbox: asyncio.Queue[bytes] = asyncio.Queue()
        arguments = (asyncio.get_running_loop(), inbox)
        threading.Thread(target=self._listen, args=arguments, daemon=True).start()
        while line := await inbox.get():
            self._dispatch(json.loads(line), handlers)
        for task in self._calls.values():
            task.cancel()
        if self._calls:
            await asyncio.wait(self._calls.values(), timeout=1)

    async def request(self, method: str, params: Json) -> Any:
        number = next(self._ids)
        self._requests[number] = asyncio.get_running_loop().create_future()
        try:
            self._send({"id": number, "method": method, "params": params})
            answer = await self._requests[number]
        finally:
            del self._requests[number]
        if failure := answer.get("error"):
            raise PluginError(failure["message"], failure.get("data", {}).get("code"))
        return answer["result"]

    def _listen(self, loop: asyncio.AbstractEventLoop, inbox: asyncio.Queue[bytes]) -> None:
        try:
            for line in self._input:
                loop.call_soon_threadsafe(inbox.put_nowait, line)
        finally:
            loop.call_soon_threadsafe(inbox.put_nowait, b"")

    def _dispatch(self, message: Json, handlers: Mapping[str, Handler]) -> None:
        method = message.get("method")
        if method is None:
            if (waiting := self._requests.get(message["id"])) and not waiting.done():
                waiting.set_result(message)
        elif method == "cancel":
            if task := self._calls.get(message["params"]["call"]):
                task.cancel()
        elif method in handlers:
            call = Call(self, message["id"], message["params"])
            self._calls[call.id] = asyncio.create_task(self._answer(handlers[method], call))
            self._calls[call.id].add_done_callback(lambda _: self._calls.pop(call.id))
        elif "id" in message:
            failure = {"code": NO_METHOD, "message": f"there is no method {method}"}
            self._send({"id": message["id"], "error": failure})

    async def _answer(self, handler: Handler, call: Call) -> None:
        try:
            self._send({"id": call.id, "result": await handler(call)})
        except Exception as error:
            self._send({"id": call.id, "error": describe_failure(error)})

    def _send(self, message: Json) -> None:
        # hutchd ends a plugin that sends too much, NaN or half a surrogate pair, and with it the
        # sandboxes of every user.
        text = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False, allow_nan=False)
        line = text.encode(errors="replace") + b"\n"
        if len(line) > MESSAGE_MAX:
            raise PluginError(f"a message may have at most {MESSAGE_MAX >> 20} MiB", "too_large")
        self._output.write(line)
        self._output.flush()
