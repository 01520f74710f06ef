"""Runs many tasks, each in a clean sandbox."""

from __future__ import annotations

import itertools
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import closing
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, overload

from .daemon import PLACE_OPTIONS, find_home, home_in
from .errors import InvalidArgument, TaskTimeout
from .options import SandboxOptions, resolve
from .sandbox import Sandbox
from .stock import Stock
from .store import prepare

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

V = TypeVar("V")
R = TypeVar("R")

_READ_AHEAD = 4  # times the pool's size: how far `map` runs past a task that is slow


def _for_pool(options: Mapping[str, Any]) -> dict[str, Any]:
    if options.get("name") or options.get("detached"):
        raise InvalidArgument("a pool's sandboxes take no name and cannot be detached")
    return resolve(options) | ({"progress": options["progress"]} if "progress" in options else {})


def _check_timeout(timeout: float | None) -> None:
    if timeout is not None and not (
        isinstance(timeout, int | float) and 0 < timeout <= threading.TIMEOUT_MAX
    ):
        raise InvalidArgument(f"a task's timeout is a positive number of seconds, not {timeout!r}")


class Task(Generic[V]):
    """A value for `Pool.map` with a timeout or sandbox options, such as `image`, of its own."""

    def __init__(
        self, value: V, *, timeout: float | None = None, **options: Unpack[SandboxOptions]
    ) -> None:
        _check_timeout(timeout)
        self.value = value
        self.timeout = timeout
        self.options = _for_pool(options)


class _Job:
    """A task on its thread. It goes to `finished` once, after its sandbox is gone."""

    def __init__(self, task: Task[Any], finished: SimpleQueue[_Job]) -> None:
        self.task = task
        self.done = False
        self._finished = finished
        self._sandbox: Sandbox | None = None
        self._decided = threading.Lock()  # taken by the first of outcome, timeout and cancel
        self._result: Any = None
        self._error: BaseException | None = None

    def run(self, stock: Stock, fn: Callable[[Sandbox, Any], Any], timeout: float | None) -> None:
        timer = threading.Timer(timeout or 0, self._expire, [timeout])
        timer.daemon = True
        try:
            self._sandbox = stock.take(None, self.task.options)
            if self._decided.locked():
                self._sandbox.delete()
                return
            if timeout:
                timer.start()
            result, error = fn(self._sandbox, self.task.value), None
        except BaseException as failure:
            result, error = None, failure
        timer.cancel()
        self.settle(result, error)

    def _expire(self, timeout: float) -> None:
        self.settle(None, TaskTimeout(f"the task did not end within {timeout:g} s"))

    def settle(self, result: Any = None, error: BaseException | None = None) -> None:
        """End the task with this outcome, unless it has one."""
        if not self._decided.acquire(blocking=False):
            return
        self._result, self._error = result, error
        try:
            if self._sandbox:
                self._sandbox.delete()
        except Exception as failure:
            self._error = error or failure
        finally:
            self._finished.put(self)

    def outcome(self, return_exceptions: bool) -> Any:
        if self._error is None:
            return self._result
        if return_exceptions and isinstance(self._error, Exception):
            return self._error
        raise self._error


class Pool:
    """Hands out clean sandboxes, each for one use. At most `size` exist at once.

    Up to `warm` of them are created ahead of need. The other arguments are those of Sandbox.
    """

    def __init__(self, size: int = 1, warm: int = 0, **options: Unpack[SandboxOptions]) -> None:
        if not (isinstance(size, int) and isinstance(warm, int) and size > 0 and 0 <= warm <= size):
            raise InvalidArgument("a pool's size is at least 1, and warm is between 0 and size")
        self.size = size
        self.warm = warm
        self._options = _for_pool(options)
        for key in PLACE_OPTIONS:
            self._options.pop(key, None)
        self._options["home"] = find_home(home_in(options))
        self._refresh = self._options.pop("refresh", False)
        self._stock = Stock(size, warm, self._options)
        self._starting = threading.Lock()
        self._started = False

    def start(self) -> None:
        """Create the warm sandboxes. `with` and the first use do this."""
        with self._starting:
            self._stock.check_open()
            if self._started:
                return
            if self._refresh:
                keys = self._options.keys() & {"template", "image", "setup", "progress", "home"}
                prepare(refresh=True, **{key: self._options[key] for key in keys})
            self._stock.fill()
            self._started = True

    def close(self) -> None:
        """Delete every sandbox, in use or not, and return once they are gone."""
        self._stock.close()

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def acquire(self, timeout: float | None = None, **options: Unpack[SandboxOptions]) -> Sandbox:
        """Take a sandbox, for `with`. If there is no room in `timeout` seconds, raise TimeoutError.

        `options` override the pool's. The sandbox is deleted after use, which makes room.
        """
        self.start()
        return self._stock.take(timeout, _for_pool(options))

    @overload
    def map(
        self,
        fn: Callable[[Sandbox, V], R],
        values: Iterable[V | Task[V]],
        return_exceptions: Literal[False] = False,
        *,
        timeout: float | None = None,
    ) -> Generator[R, None, None]: ...
    @overload
    def map(
        self,
        fn: Callable[[Sandbox, V], R],
        values: Iterable[V | Task[V]],
        return_exceptions: bool,
        *,
        timeout: float | None = None,
    ) -> Generator[R | Exception, None, None]: ...
    def map(
        self,
        fn: Callable[[Sandbox, Any], Any],
        values: Iterable[Any],
        return_exceptions: bool = False,
        *,
        timeout: float | None = None,
    ) -> Generator[Any, None, None]:
        """Yield `fn(sandbox, value)` for each value, in order. Work goes on while you iterate.

        A task that takes over `timeout` seconds loses its sandbox and fails with TaskTimeout.
        """
        with closing(self._jobs(fn, values, timeout, ordered=True)) as jobs:
            for job in jobs:
                yield job.outcome(return_exceptions)

    @overload
    def as_completed(
        self,
        fn: Callable[[Sandbox, V], R],
        values: Iterable[V | Task[V]],
        return_exceptions: Literal[False] = False,
        *,
        timeout: float | None = None,
    ) -> Generator[tuple[V, R], None, None]: ...
    @overload
    def as_completed(
        self,
        fn: Callable[[Sandbox, V], R],
        values: Iterable[V | Task[V]],
        return_exceptions: bool,
        *,
        timeout: float | None = None,
    ) -> Generator[tuple[V, R | Exception], None, None]: ...
    def as_completed(
        self,
        fn: Callable[[Sandbox, Any], Any],
        values: Iterable[Any],
        return_exceptions: bool = False,
        *,
        timeout: float | None = None,
    ) -> Generator[tuple[Any, Any], None, None]:
        """As `map`, but yield `(value, result)` as each task finishes."""
        with closing(self._jobs(fn, values, timeout, ordered=False)) as jobs:
            for job in jobs:
                yield job.task.value, job.outcome(return_exceptions)

    def _jobs(
        self,
        fn: Callable[[Sandbox, Any], Any],
        values: Iterable[Any],
        timeout: float | None,
        ordered: bool,
    ) -> Generator[_Job, None, None]:
        """Finished jobs. When the generator ends early, those that still run are ended."""
        _check_timeout(timeout)
        self.start()
        tasks = (each if isinstance(each, Task) else Task(each) for each in values)
        finished: SimpleQueue[_Job] = SimpleQueue()
        pending: deque[_Job] = deque()  # begun, and not yet yielded
        running = 0
        try:
            while True:
                room = min(self.size - running, _READ_AHEAD * self.size - len(pending))
                for task in itertools.islice(tasks, room):
                    self._stock.check_open()
                    pending.append(job := _Job(task, finished))
                    work = (self._stock, fn, task.timeout or timeout)
                    threading.Thread(target=job.run, args=work, daemon=True).start()
                    running += 1
                if not pending:
                    return
                if not pending[0].done:
                    job = finished.get()
                    job.done = True
                    running -= 1
                job = pending[0] if ordered else job
                if job.done:
                    pending.remove(job)
                    yield job
        finally:
            for job in pending:
                job.settle()
