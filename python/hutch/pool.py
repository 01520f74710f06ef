"""Runs many tasks, each in a clean sandbox."""

from __future__ import annotations

import itertools
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import closing
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar, overload

from .daemon import PLACE_OPTIONS, find_home, home_in
from .errors import InvalidArgument, UnsupportedFeature
from .jobs import Function, Job, Task, Work, check_timeout, for_pool
from .options import SandboxOptions
from .sandbox import Sandbox
from .stock import RECIPE, Stock
from .store import prepare

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

V = TypeVar("V")
R = TypeVar("R")

_READ_AHEAD = 4  # times the pool's size: how far `map` runs past a task that is slow


class _Engine(Protocol):
    """Where a pool's sandboxes are made."""

    def check_open(self) -> None: ...
    def fill(self) -> None: ...
    def take(self, timeout: float | None, overrides: Mapping[str, Any]) -> Sandbox: ...
    def work(self, fn: Function) -> Work: ...
    def close(self) -> None: ...


def _engine(name: str, size: int, warm: int, retries: int, options: dict[str, Any]) -> _Engine:
    if name not in ("local", "ray"):
        raise InvalidArgument(f'a pool\'s engine is "local" or "ray", not {name!r}')
    if not (isinstance(retries, int) and retries >= 0):
        raise InvalidArgument(f"retries is a whole number from 0 up, not {retries!r}")
    if name == "local":
        if retries:
            raise InvalidArgument('retries are for lost nodes, and go with engine="ray"')
        return Stock(size, warm, options)
    if warm:
        raise InvalidArgument("a pool on Ray keeps no warm sandboxes")
    try:
        from .cluster.driver import Cluster
    except ModuleNotFoundError as error:
        if error.name != "ray":
            raise
        raise UnsupportedFeature(
            'engine="ray" needs Ray, here and on every node: install Hutch with its extra "ray", '
            "or run `pip install ray`"
        ) from None
    return Cluster(retries, options)


class Pool:
    """Hands out clean sandboxes, each for one use. At most `size` exist at once.

    Up to `warm` of them are created ahead of need. With `engine="ray"`, `map` runs across a Ray
    cluster, and a task whose node is lost is run again up to `retries` times. The other arguments
    are those of Sandbox.
    """

    def __init__(
        self,
        size: int = 1,
        warm: int = 0,
        *,
        engine: Literal["local", "ray"] = "local",
        retries: int = 0,
        **options: Unpack[SandboxOptions],
    ) -> None:
        if not (isinstance(size, int) and isinstance(warm, int) and size > 0 and 0 <= warm <= size):
            raise InvalidArgument("a pool's size is at least 1, and warm is between 0 and size")
        self.size = size
        self.warm = warm
        self._options = for_pool(options)
        for key in PLACE_OPTIONS:
            self._options.pop(key, None)
        self._options["home"] = find_home(home_in(options))
        self._refresh = self._options.pop("refresh", False)
        self._engine = _engine(engine, size, warm, retries, self._options)
        self._starting = threading.Lock()
        self._started = False

    def start(self) -> None:
        """Create the warm sandboxes. `with` and the first use do this."""
        with self._starting:
            self._engine.check_open()
            if self._started:
                return
            if self._refresh:
                wanted = RECIPE | {"progress", "home"}
                recipe = {key: self._options[key] for key in self._options.keys() & wanted}
                prepare(refresh=True, remember=False, **recipe)
            self._engine.fill()
            self._started = True

    def close(self) -> None:
        """Delete every sandbox, in use or not, and return once they are gone."""
        self._engine.close()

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
        return self._engine.take(timeout, for_pool(options))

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
    ) -> Generator[Job, None, None]:
        """Finished jobs. When the generator ends early, those that still run are ended."""
        check_timeout(timeout)
        self.start()
        work = self._engine.work(fn)
        tasks = (each if isinstance(each, Task) else Task(each) for each in values)
        finished: SimpleQueue[Job] = SimpleQueue()
        pending: deque[Job] = deque()  # begun, and not yet yielded
        running = 0
        try:
            while True:
                room = min(self.size - running, _READ_AHEAD * self.size - len(pending))
                for task in itertools.islice(tasks, room):
                    self._engine.check_open()
                    pending.append(job := Job(task, timeout, finished))
                    job.start(work)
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
