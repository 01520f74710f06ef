"""A pool's tasks: what the caller gives, and how one comes to its outcome."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from .errors import InvalidArgument, TaskTimeout
from .options import SandboxOptions, resolve
from .sandbox import Sandbox

if TYPE_CHECKING:
    from typing_extensions import Unpack

V = TypeVar("V")

Function = Callable[[Sandbox, Any], Any]


def for_pool(options: Mapping[str, Any]) -> dict[str, Any]:
    """Options as they are kept for later: resolved, and fit for a sandbox of one use."""
    if options.get("name") or options.get("detached"):
        raise InvalidArgument("a pool's sandboxes take no name and cannot be detached")
    return resolve(options) | ({"progress": options["progress"]} if "progress" in options else {})


def check_timeout(timeout: float | None) -> None:
    if timeout is not None and not (
        isinstance(timeout, int | float) and 0 < timeout <= threading.TIMEOUT_MAX
    ):
        raise InvalidArgument(f"a task's timeout is a positive number of seconds, not {timeout!r}")


class Task(Generic[V]):
    """A value for `Pool.map` with a timeout or sandbox options, such as `image`, of its own."""

    def __init__(
        self, value: V, *, timeout: float | None = None, **options: Unpack[SandboxOptions]
    ) -> None:
        check_timeout(timeout)
        self.value = value
        self.timeout = timeout
        self.options = for_pool(options)


class Job:
    """A task on its thread. It goes to `finished` once, after what it held is released."""

    def __init__(self, task: Task[Any], timeout: float | None, finished: SimpleQueue[Job]) -> None:
        self.task = task
        self.timeout = task.timeout or timeout
        self.done = False
        self._finished = finished
        self._release: Callable[[], object] = lambda: None
        self._timer = threading.Timer(self.timeout or 0, self._expire)
        self._timer.daemon = True
        self._decided = threading.Lock()  # taken by the first of outcome, timeout and cancel
        self.result: Any = None
        self.error: BaseException | None = None

    def start(self, work: Work) -> None:
        """Do `work` on a new thread. What it returns or raises is the outcome."""
        threading.Thread(target=self._run, args=[work], daemon=True).start()

    def _run(self, work: Work) -> None:
        try:
            result, error = work(self), None
        except BaseException as failure:
            result, error = None, failure
        self._timer.cancel()
        self.settle(result, error)

    def is_settled(self) -> bool:
        return self._decided.locked()

    def hold(self, release: Callable[[], object]) -> bool:
        """Have `release` called when the job ends. If it has ended, call it now and say False."""
        self._release = release
        if ended := self.is_settled():
            release()
        return not ended

    def call(self, fn: Function, sandbox: Sandbox) -> Any:
        """Call `fn` within the timeout. The sandbox ends with the job."""
        if not self.hold(sandbox.delete):
            return None
        if self.timeout:
            self._timer.start()
        return fn(sandbox, self.task.value)

    def _expire(self) -> None:
        self.settle(None, TaskTimeout(f"the task did not end within {self.timeout:g} s"))

    def settle(self, result: Any = None, error: BaseException | None = None) -> None:
        """End the task with this outcome, unless it has one."""
        if not self._decided.acquire(blocking=False):
            return
        self.result, self.error = result, error
        try:
            self._release()
        except Exception as failure:
            self.error = error or failure
        finally:
            self._finished.put(self)

    def outcome(self, return_exceptions: bool) -> Any:
        if self.error is None:
            return self.result
        if return_exceptions and isinstance(self.error, Exception):
            return self.error
        raise self.error


Work = Callable[[Job], Any]
