"""AsyncSandbox."""

import asyncio
import os
import threading

import pytest

import hutch
from harness import eventually
from hutch import AsyncSandbox

pytestmark = pytest.mark.usefixtures("hutch")


@pytest.fixture
def run(env):
    """Runs a coroutine function with an asyncio handle to the sandbox."""

    async def main(test):
        return await test(await AsyncSandbox.connect(env.id))

    return lambda test: asyncio.run(main(test))


@pytest.mark.parametrize("name", ["Sandbox", "Process", "Files"])
def test_the_twins_have_the_same_surface(name):
    def surface(kind):
        return {each for each in {*dir(kind), *kind.__annotations__} if each[0] != "_"}

    assert surface(getattr(hutch, name)) == surface(getattr(hutch, f"Async{name}"))


def test_async_with_ends_only_what_it_created():
    async def main():
        unmade = AsyncSandbox(template="host")
        with pytest.raises(hutch.SandboxError, match="does not exist yet"):
            await unmade.run("true")
        async with unmade as env:
            async with await AsyncSandbox.connect(env.id) as borrowed:
                await borrowed.files.write_text("a", "text")
            (copy,) = await env.fork()
            assert (await env.info)["state"] == "running"
        assert await env.status() == "terminated"
        async with copy:
            assert (await copy.run(["cat", "a"])).stdout == "text"

    asyncio.run(main())


def test_calls_overlap_without_threads(run):
    async def test(env):
        threads = threading.active_count()
        script = "touch /tmp/$$.here; until [ -e /tmp/go ]; do sleep 0.1; done; echo $N"
        calls = asyncio.gather(*(env.run(script, env={"N": str(n)}) for n in range(40)))
        while len(await env.processes()) < 40:
            await asyncio.sleep(0.01)
        assert threading.active_count() <= threads
        await env.files.write_text("/tmp/go", "")
        return [int(result.stdout) for result in await calls]

    assert run(test) == list(range(40))


def test_cancelling_a_run_kills_the_command(run, env):
    async def test(env):
        call = asyncio.create_task(env.run("sleep 60"))
        while not await env.processes():
            await asyncio.sleep(0.01)
        call.cancel()
        return (await env.run("echo next")).stdout

    assert run(test) == "next\n"
    eventually(lambda: not env.processes())


def test_cancelling_a_creation_at_any_point_leaves_nothing():
    async def main():
        for attempt in range(40):
            creation = asyncio.create_task(AsyncSandbox.create(template="host"))
            await asyncio.sleep(attempt / 2000)
            creation.cancel()
            (outcome,) = await asyncio.gather(creation, return_exceptions=True)
            if isinstance(outcome, AsyncSandbox):
                await outcome.delete()

    before = {each.id for each in hutch.Sandbox.list()}
    asyncio.run(main())
    eventually(lambda: {each.id for each in hutch.Sandbox.list()} <= before)


def test_tasks_share_a_process(run):
    data = os.urandom(8 << 20)

    async def test(env):
        process = await env.exec("tee /dev/stderr", binary=True)

        async def feed():
            await process.stdin.write(data)
            await process.stdin.close()

        return await asyncio.gather(
            process.stdout.read(), process.stderr.read(), process.wait(), feed()
        )

    assert run(test) == [data, data, 0, None]


def test_a_cancelled_read_loses_nothing(run):
    async def test(env):
        async with await env.exec("printf half; read line; echo $line; echo last") as process:
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(process.stdout.readline(), 0.3)
            await process.stdin.write(" a line\n")
            return [line async for line in process.stdout]

    assert run(test) == ["halfa line\n", "last\n"]


def test_endless_output_does_not_starve_the_loop(run):
    async def test(env):
        process = await env.exec("yes", max_output_bytes=1000)
        waiting = asyncio.create_task(process.wait())
        await asyncio.sleep(0.1)
        await process.kill()
        return await waiting

    assert run(test) == 137


def test_files(run, tmp_path):
    async def test(env):
        async with env.files.open("folder/a", "w") as file:
            await file.write("one\n二\n")
        with pytest.raises(KeyError):
            async with env.files.open("folder/a", "w") as file:
                await file.write("abandoned")
                raise KeyError
        await env.files.download("folder", tmp_path)
        await env.files.upload(tmp_path, "back")
        async with env.files.open("back/a") as file:
            return await file.readlines()

    assert run(test) == ["one\n", "二\n"]
