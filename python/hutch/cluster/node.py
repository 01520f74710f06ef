"""What Ray runs on a node, in that node's own HUTCH_HOME."""

from __future__ import annotations

import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import ray
from ray.exceptions import RayError

from ..errors import NotFound, SandboxError
from ..jobs import Job, Task
from ..sandbox import Sandbox
from ..store import find_snapshot, import_pieces
from .outcomes import Outcome, load


@dataclass(frozen=True)
class Missing:
    """A task's answer when its node lacks the snapshot. The function has not been called."""

    node: str


def _has(snapshot: str) -> bool:
    try:
        find_snapshot(snapshot, None)
    except NotFound:
        return False
    return True


def _with_assigned_gpu(options: dict[str, Any]) -> dict[str, Any]:
    assigned = ray.get_gpu_ids()
    return options | {"gpu": assigned[0] if assigned else False}


def _perform(fn: bytes, value: bytes, options: dict[str, Any], timeout: float | None) -> Any:
    function = load(fn, "the function")
    finished: SimpleQueue[Job] = SimpleQueue()
    job = Job(Task(load(value, "the task's value")), timeout, finished)
    options = _with_assigned_gpu(options)
    job.start(lambda job: job.call(function, Sandbox(**options)))
    return finished.get().outcome(return_exceptions=False)


def run_task(
    fn: bytes, value: bytes, options: dict[str, Any], timeout: float | None
) -> Outcome | Missing:
    """Call the function in a sandbox, which is gone when this returns."""
    found = Outcome.of(lambda: _has(options["snapshot"]))
    if found.trace:
        return found
    if not found.unwrap():
        return Missing(ray.get_runtime_context().get_node_id())
    outcome = Outcome.of(lambda: _perform(fn, value, options, timeout))
    # When a keeper dies, its sweeper removes the snapshot and then the sandboxes. What a function
    # makes of a command that was killed so is no result.
    with suppress(SandboxError):
        if not _has(options["snapshot"]):
            raise RuntimeError("the node removed the pool's sandboxes while the task ran")
    return outcome


class Keeper:
    """An actor that imports one pool's snapshots. Ray ends it when the driver ends.

    That end is abrupt, so the removing is left to a process that outlives it.
    """

    def __init__(self, prefix: str) -> None:
        self._sweeper = subprocess.Popen(
            [sys.executable, "-m", f"{__package__}.sweeper", prefix],
            cwd=Path(__file__).parents[2],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._sweeper.wait()

    def receive(self, name: str, pieces: list[ray.ObjectRef[bytes]]) -> Outcome:
        """Import an archive, unless the node has it."""
        archive = (ray.get(piece) for piece in pieces)
        return Outcome.of(
            lambda: _has(name) or import_pieces(archive, None, name=name, host_programs=True),
            passing=RayError,
        )

    def sweep(self) -> None:
        """Return once all that the pool had on this node is gone."""
        self._sweeper.communicate()
