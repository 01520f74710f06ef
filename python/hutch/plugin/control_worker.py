"""The process in which hutchd runs one provider of controls. control/worker.h has the methods."""

import asyncio
import inspect
import os
import site
import sys
from base64 import b64encode
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from weakref import WeakValueDictionary

from ..bindings import entry_points_of
from ..controls import Media
from ..errors import Cancelled, InvalidArgument, SandboxError, error_from
from .control import ControlProvider
from .guest import Guest
from .rpc import Call, Connection, Json, PluginError
from .signature import checked_arguments, parameters_of

CALLS_AT_ONCE = 1024


def stamps_of(paths: Iterable[str]) -> dict[str, int]:
    return {path: os.stat(path).st_mtime_ns if os.path.exists(path) else 0 for path in paths}


def describe_method(function: Any) -> Json:
    if inspect.iscoroutinefunction(function):
        raise TypeError(f"{function.__qualname__} is async, but methods run on threads")
    return {
        "help": inspect.getdoc(function) or "",
        "parameters": parameters_of(function, skipped=2),
        **vars(function.offer),
    }


def result_of(value: Any) -> Json:
    if not isinstance(value, Media):
        return {"value": value}
    data = b64encode(value.data).decode()
    return {"value": value.metadata, "data": data, "media_type": value.media_type}


class Errands:
    """Carries a thread's requests to the event loop, for as long as hutchd waits for the call."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._loop = asyncio.get_running_loop()
        self.ended: asyncio.Future[None] = self._loop.create_future()

    async def _request(self, method: str, params: Json) -> Any:
        answer = asyncio.ensure_future(self._call.request(method, **params))
        await asyncio.wait([answer, self.ended], return_when=asyncio.FIRST_COMPLETED)
        if answer.cancel():
            raise Cancelled("the call that this guest belongs to is over")
        return answer.result()

    def ask(self, method: str, /, **params: Any) -> Any:
        answer = asyncio.run_coroutine_threadsafe(self._request(method, params), self._loop)
        try:
            return answer.result()
        except PluginError as error:
            raise error_from({"code": error.code or "internal", "message": str(error)}) from None


class Worker:
    provider: type[ControlProvider]

    def __init__(self, name: str) -> None:
        # Before the packages are looked at, so that hutchd misses no change to them. The user's
        # folder is on the path only once it exists.
        users = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
        self.watch = stamps_of(sys.path + users)
        self.entries = entry_points_of(name)
        self.methods: dict[str, Json] = {}
        self.keys: Json = {}
        self.turns: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()
        self.threads = ThreadPoolExecutor(CALLS_AT_ONCE)

    async def on_thread(self, work: Callable[[], Any]) -> Any:
        try:
            return await asyncio.wrap_future(self.threads.submit(work))
        except SandboxError as error:
            raise PluginError(str(error), error.code) from None

    def instance(self, config: Json) -> ControlProvider:
        keys = {key: value for key, value in config.items() if key != "provider"}
        try:
            return self.provider(**checked_arguments(self.keys, keys))
        except ValueError as error:
            raise InvalidArgument(str(error)) from None

    async def find(self, call: Call) -> Json:
        return {"installed": bool(self.entries), "watch": self.watch}

    async def describe(self, call: Call) -> Json:
        (entry, package, version), *others = self.entries
        if others:
            message = f"the packages {package} and {others[0][1]} both provide it; uninstall one"
            raise PluginError(message, "conflict")
        self.provider = entry.load()
        if not (isinstance(self.provider, type) and issubclass(self.provider, ControlProvider)):
            raise TypeError(f"{entry.value} is not a subclass of ControlProvider")
        self.keys = parameters_of(self.provider.__init__, skipped=1)
        self.methods = {
            name: describe_method(member)
            for base in reversed(self.provider.__mro__)
            for name, member in vars(base).items()
            if hasattr(member, "offer")
        }
        # An editable install changes with no trace in any folder of the path.
        top = entry.module.partition(".")[0]
        modules = [
            module for name, module in sys.modules.copy().items() if name.split(".")[0] == top
        ]
        sources = [path for module in modules if (path := getattr(module, "__file__", None))]
        return {
            "package": package,
            "version": version,
            "help": inspect.cleandoc(self.provider.__doc__ or ""),
            "methods": self.methods,
            "watch": self.watch | stamps_of(sources),
        }

    async def configure(self, call: Call) -> None:
        await self.on_thread(lambda: self.instance(call.params["config"]))

    async def call(self, call: Call) -> Any:
        params, errands = call.params, Errands(call)
        place = params["sandbox"], params["control"]

        def work() -> Json:
            name = params["method"]
            arguments = checked_arguments(self.methods[name]["parameters"], params["arguments"])
            function = getattr(self.instance(params["config"]), name)
            return result_of(function(Guest(errands.ask, *place), **arguments))

        try:
            async with self.turns.setdefault(place, asyncio.Lock()):
                return await self.on_thread(work)
        finally:
            errands.ended.set_result(None)


async def serve(name: str) -> None:
    connection = Connection()
    worker = Worker(name)
    handlers = (worker.find, worker.describe, worker.configure, worker.call)
    await connection.serve({handler.__name__: handler for handler in handlers})
    os._exit(0)  # Python would wait for the threads of methods that hang.


if __name__ == "__main__":
    if os.getcwd() in sys.path:
        sys.path.remove(os.getcwd())
    asyncio.run(serve(sys.argv[1]))
