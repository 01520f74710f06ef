"""Loads the plugin in the working directory, and takes hutchd's calls to its providers."""

import asyncio
import contextlib
import dataclasses
import importlib
import inspect
import sys
import traceback
import types
from collections.abc import Awaitable
from functools import partial
from pathlib import Path
from typing import Any

from . import providers
from .booter import has
from .providers import Registration
from .rpc import Call, Connection, Handler, Json, PluginError
from .sandbox import Method, find_workdir, methods_of
from .star import Context, Star
from .tools import CALLING, ToolContext, to_result

PACKAGE = "hutch_plugin"
PATIENCE_SECONDS = 20  # at the end, for sandboxes that are still being made
SANDBOX_METHODS = (
    *("exec", "python.exec", "process.start", "process.poll", "process.feed", "process.kill"),
    *("file.read", "file.write", "file.stat", "file.list", "file.mkdir", "file.remove"),
)


@dataclasses.dataclass
class Running:
    registration: Registration
    booter: Any
    record: Json
    context: Context
    methods: dict[str, Method]


def find_main_class() -> Any:
    """main.py is part of a package, so that it can say `from .provider import ...`."""
    package = sys.modules[PACKAGE] = types.ModuleType(PACKAGE)
    package.__path__ = [str(Path.cwd())]
    members = vars(importlib.import_module(f"{PACKAGE}.main")).values()
    stars = {each for each in members if inspect.isclass(each) and issubclass(each, Star)} - {Star}
    last = [each for each in stars if not stars & set(each.__subclasses__())]
    if len(last) != 1:
        raise PluginError(f"main.py must have one subclass of Star, and has {len(last)}", "invalid")
    return last[0]


async def call_if_there(thing: Any, name: str, *arguments: Any) -> Any:
    result = getattr(thing, name)(*arguments) if hasattr(thing, name) else None
    return await result if inspect.isawaitable(result) else result


async def log_failure(work: Awaitable[None]) -> None:
    """For tidying up, where one failure must not keep the rest from being done."""
    try:
        await work
    except Exception:
        traceback.print_exc()


class Host:
    def __init__(self) -> None:
        self.context = Context("", Path())
        self.star: Star | None = None
        self.running: dict[str, Running] = {}
        self.unwanted: dict[str, asyncio.Task[None]] = {}

    def handlers(self) -> dict[str, Handler]:
        return {
            "initialize": self.initialize,
            "terminate": self.terminate,
            "sandbox.create": self.create,
            "sandbox.exists": self.exists,
            "sandbox.rename": self.rename,
            "sandbox.stop": self.stop,
            "sandbox.destroy": self.destroy,
            "tool.call": self.call_tool,
            **{method: partial(self.ask_sandbox, method) for method in SANDBOX_METHODS},
        }

    async def initialize(self, call: Call) -> Json:
        self.context = Context(call.params["name"], Path(call.params["data_dir"]))
        main = find_main_class()
        takes_config = len(inspect.signature(main).parameters) > 1
        self.star = (
            main(self.context, call.params["config"]) if takes_config else main(self.context)
        )
        await call_if_there(self.star, "initialize")
        return {"providers": providers.list_sandbox_providers()}

    async def terminate(self, call: Call | None = None) -> None:
        """Sandboxes go first, while the plugin's clients are still open."""
        await asyncio.gather(*(log_failure(self._let_go(each)) for each in [*self.running]))
        if self.unwanted:
            await asyncio.wait(self.unwanted.values(), timeout=PATIENCE_SECONDS)
        star, self.star = self.star, None
        await call_if_there(star, "terminate")

    def _take(self, sandbox_id: str) -> Running | None:
        if running := self.running.pop(sandbox_id, None):
            running.registration.running.discard(sandbox_id)
        return running

    async def _let_go(self, sandbox_id: str) -> None:
        if not (running := self._take(sandbox_id)):
            return
        if running.registration.reconnects:
            await running.booter.shutdown()
        else:
            await self._destroy(running)

    async def _destroy(self, running: Running) -> None:
        await running.registration.provider.destroy_booter(running.booter, running.record)
        await call_if_there(running.registration.provider, "on_sandbox_destroyed", running.record)

    async def _boot(self, params: Json, resume: bool) -> Running:
        record = params["record"]
        registration = providers.find(record["provider"])
        provider, sandbox_id = registration.provider, record["sandbox_id"]
        self.context.provider_settings = params["provider_settings"] or {}
        context = dataclasses.replace(self.context, user=record["user"])
        session = record["session"] or sandbox_id
        config = dict(provider.build_create_config(context, session))
        if resume:
            info = record["connect_info"]
            config |= {key: info[key] for key in ("sandbox_id", "host_port") if info.get(key)}
            config |= {"resume": True, "persistent_name": info.get("persistent_name", sandbox_id)}
        else:
            name = record["sandbox_name"] or sandbox_id
            info = provider.build_connect_info(name, {"sandbox_id": sandbox_id, **config})
            record["connect_info"] = info
        context.record = record
        booter = await provider.create_booter(context, session, sandbox_id, config)
        for key, value in (("sandbox_id", sandbox_id), ("provider_id", record["provider"])):
            with contextlib.suppress(AttributeError):
                setattr(booter, key, value)
        return Running(registration, booter, record, context, methods_of(booter))

    async def _boot_anew(self, params: Json) -> Running:
        """What is half made has no booter to destroy it by, so it is finished even if given up."""
        sandbox_id = params["record"]["sandbox_id"]
        if earlier := self.unwanted.get(sandbox_id):
            await asyncio.wait([earlier])
        booting = asyncio.create_task(self._boot(params, resume=False))

        async def discard() -> None:
            try:
                await self._destroy(await booting)
            finally:
                del self.unwanted[sandbox_id]

        try:
            return await asyncio.shield(booting)
        except asyncio.CancelledError:
            self.unwanted[sandbox_id] = asyncio.create_task(log_failure(discard()))
            raise

    async def create(self, call: Call) -> Json:
        params = call.params
        await self._let_go(params["record"]["sandbox_id"])
        running = await (self._boot(params, True) if params["resume"] else self._boot_anew(params))
        provider, record = running.registration.provider, running.record
        self.running[record["sandbox_id"]] = running
        running.registration.running.add(record["sandbox_id"])
        info = await call_if_there(
            provider, "update_connect_info_after_boot", record, running.booter
        )
        record["connect_info"] = record["connect_info"] if info is None else info
        if not params["resume"]:
            await call_if_there(provider, "on_sandbox_created", record)
        return {
            "connect_info": record["connect_info"],
            "workdir": await find_workdir(running.booter),
            "methods": list(running.methods),
        }

    async def exists(self, call: Call) -> bool:
        record = call.params["record"]
        provider = providers.find(record["provider"]).provider
        return bool(await provider.check_persistent_sandbox_exists(record))

    async def rename(self, call: Call) -> Json:
        record, name = call.params["record"], call.params["sandbox_name"]
        provider = providers.find(record["provider"]).provider
        info = provider.update_connect_info({"connect_info": {}, **record}, sandbox_name=name)
        if running := self.running.get(record["sandbox_id"]):
            running.record |= {"connect_info": info, "sandbox_name": name}
        return {"connect_info": info}

    async def stop(self, call: Call) -> None:
        await self._let_go(call.params["record"]["sandbox_id"])

    async def destroy(self, call: Call) -> None:
        """destroy_booter() needs a booter, so a sandbox that is stopped is resumed for it."""
        record = call.params["record"]
        running = self._take(record["sandbox_id"])
        is_kept = "connect_info" in record and providers.find(record["provider"]).reconnects
        if not running and is_kept and await self.exists(call):
            running = await self._boot(call.params, resume=True)
        if running:
            await self._destroy(running)

    def _find(self, call: Call) -> Running:
        if not (running := self.running.get(call.params["sandbox_id"])):
            raise PluginError("the sandbox was stopped meanwhile")
        return running

    async def ask_sandbox(self, method: str, call: Call) -> Any:
        running = self._find(call)
        if method not in running.methods:
            raise PluginError("its booter has neither `shell` nor `spawn`", "unsupported")
        try:
            return await running.methods[method](call.params)
        except Exception as error:
            if has(running.booter, "available") and not await running.booter.available():
                raise PluginError(f"the sandbox has gone ({error}); stop and start it") from error
            raise

    async def call_tool(self, call: Call) -> Json:
        running, params = self._find(call), call.params
        if not (tool := running.registration.tools.get(params["name"])):
            raise PluginError(f"this sandbox has no tool {params['name']}", "not_found")
        context = ToolContext(
            running.context, running.booter, params["sandbox_id"], params["session"], params["user"]
        )
        try:
            inspect.signature(tool.call).bind(context, **params["arguments"])
        except TypeError as error:
            raise PluginError(str(error), "invalid") from None
        CALLING.set(context)
        return to_result(await tool.call(context, **params["arguments"]))


async def serve(connection: Connection) -> None:
    host = Host()
    await connection.serve(host.handlers())
    await host.terminate()  # hutchd has not asked for it if it was killed
