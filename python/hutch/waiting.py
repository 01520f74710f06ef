"""The one place where the blocking SDK and the asyncio one differ.

All logic is written once, as coroutines that wait through a Waiter. The blocking Waiter never
suspends, so `complete` runs such a coroutine to its end with no event loop.
"""

from __future__ import annotations

import functools
import select
import time
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

READ = select.POLLIN
WRITE = select.POLLOUT

_LONGEST_POLL = 86400.0  # poll(2) counts milliseconds in an int


class Waiter(Protocol):
    """A way to wait."""

    async def ready(self, events: Mapping[int, int], timeout: float | None = None) -> None:
        """Wait for one of the descriptors' events, or the timeout. It may return early."""

    async def call(self, function: Callable[[], T]) -> T:
        """Call a function that blocks."""


class BlockingWaiter:
    """Blocks the calling thread."""

    async def ready(self, events: Mapping[int, int], timeout: float | None = None) -> None:
        poller = select.poll()
        for descriptor, mask in events.items():
            poller.register(descriptor, mask)
        poller.poll(None if timeout is None else min(max(timeout, 0), _LONGEST_POLL) * 1000)

    async def call(self, function: Callable[[], T]) -> T:
        return function()


class AsyncioWaiter:
    """Suspends the calling task."""

    async def ready(self, events: Mapping[int, int], timeout: float | None = None) -> None:
        import asyncio

        loop = asyncio.get_running_loop()
        woken = asyncio.Event()
        # A loop keeps one callback for each descriptor, but several tasks may wait on one socket.
        with select.epoll() as poller:
            for descriptor, mask in events.items():
                poller.register(descriptor, mask)
            loop.add_reader(poller.fileno(), woken.set)
            timer = None if timeout is None else loop.call_later(timeout, woken.set)
            try:
                await woken.wait()
            finally:
                loop.remove_reader(poller.fileno())
                if timer:
                    timer.cancel()

    async def call(self, function: Callable[[], T]) -> T:
        import asyncio

        return await asyncio.to_thread(function)


def deadline_after(timeout: float | None) -> float | None:
    """The moment on the monotonic clock at which a timeout ends."""
    return None if timeout is None else time.monotonic() + timeout


def time_left(deadline: float | None) -> float | None:
    """Seconds until a deadline: 0 once it has passed, and None if there is none."""
    return None if deadline is None else max(deadline - time.monotonic(), 0)


def complete(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that waits only through a BlockingWaiter."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise AssertionError("a blocking call was suspended")


def blocking(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Any, P], T]:
    """The blocking form of a method, for a class that holds its asyncio twin as `_twin`."""

    @functools.wraps(method)
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return complete(method(self._twin, *args, **kwargs))

    return call
