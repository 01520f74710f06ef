"""A pool's engine on Ray. Ray places each task; a node gets its snapshot when a task needs it."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ..daemon import PLACE_OPTIONS
from ..errors import Cancelled, ClusterError, InvalidArgument, UnsupportedFeature, printable
from ..jobs import Function, Job, Work
from ..stock import RECIPE, SAVED, overridden
from .node import Keeper, Missing, run_task
from .outcomes import Outcome, dump
from .parcels import Parcel, Parcels
from .resources import reservation

_DRIVERS_OWN = {*RECIPE, *SAVED, *PLACE_OPTIONS, "refresh", "progress"}
_DELIVERY_TRIES = 3
_CLOSING_PATIENCE = 60.0  # seconds for the nodes to tidy up; a slower one goes on by itself

_Submit = Callable[[], "ray.ObjectRef[Any]"]

# By default Ray would run a task again when its worker dies, or when its result is lost.
_run_task: Any = ray.remote(max_retries=0)(run_task)
_Keeper: Any = ray.remote(num_cpus=0)(Keeper)


def _check(options: Mapping[str, Any]) -> None:
    """Refuse what can be, before a build."""
    if "runner" in options or options.get("provider", "native") != "native":
        raise InvalidArgument('a pool on Ray has only the provider "native"')
    if options.get("state") == "memory":
        raise InvalidArgument("state: a snapshot's memory stays in its home; Ray gets its files")
    reservation(options)


class Cluster:
    """Each job waits on its own thread for a Ray task."""

    def __init__(self, retries: int, options: Mapping[str, Any]) -> None:
        _check(options)
        self._pid = os.getpid()
        self._retries = retries
        self._options = options
        self._parcels = Parcels(options["home"])
        self._lock = threading.Lock()
        self._closing = threading.Lock()
        self._closed = False
        self._running: set[ray.ObjectRef[Any]] = set()
        self._keepers: dict[str, Any] = {}

    def check_open(self) -> None:
        if self._closed:
            raise Cancelled("the pool is closed")

    def fill(self) -> None:
        """Join the cluster, unless the caller has."""
        if not ray.is_initialized():
            ray.init()

    def take(self, timeout: float | None, overrides: Mapping[str, Any]) -> NoReturn:
        raise UnsupportedFeature("a pool on Ray has its sandboxes on other machines; use map")

    def work(self, fn: Function) -> Work:
        """What does a job of `fn`. The function is sent once for all of them."""
        return functools.partial(self._do, ray.put(dump(fn, "the function")))

    def close(self) -> None:
        """End the tasks, and wait until the nodes have removed what the pool brought."""
        if self._pid == os.getpid():
            with self._closing:
                self._close()

    def _close(self) -> None:
        with self._lock:
            self._closed = True
            running, keepers = list(self._running), list(self._keepers.values())
            self._keepers.clear()
        if ray.is_initialized():
            for task in running:
                self._cancel(task)
            sweeps = [keeper.sweep.remote() for keeper in keepers]
            ray.wait(sweeps, num_returns=len(sweeps), timeout=_CLOSING_PATIENCE)
            for keeper in keepers:
                ray.kill(keeper)
        self._parcels.clear()

    def _do(self, fn: ray.ObjectRef[bytes], job: Job) -> Any:
        options = overridden(self._options, job.task.options)
        _check(options)
        value = dump(job.task.value, "the task's value")
        parcel = self._parcels.get(options)
        there = parcel.withheld | {key: options[key] for key in options.keys() - _DRIVERS_OWN}
        task = _run_task.options(**reservation(there))
        arguments = (fn, value, there | {"snapshot": parcel.name}, job.timeout)
        for retries_left in reversed(range(self._retries + 1)):
            try:
                outcome = self._run(job, functools.partial(task.remote, *arguments), parcel)
                break
            except RayError as error:
                self.check_open()
                if not retries_left:
                    reason = printable(str(error))
                    raise ClusterError(f"Ray could not finish the task: {reason}") from error
        if outcome.trace:
            self.check_open()  # a sandbox that `close` took away is no failure of the function
        return outcome.unwrap()

    def _run(self, job: Job, submit: _Submit, parcel: Parcel) -> Outcome:
        """Submit until a node has the snapshot, and so calls the function."""
        lost = 0
        while isinstance(answer := self._attempt(job, submit), Missing):
            try:
                if (delivery := self._deliver(parcel, answer.node)).trace:
                    return delivery
            except RayError:
                if (lost := lost + 1) == _DELIVERY_TRIES:
                    raise
        return answer

    def _attempt(self, job: Job, submit: _Submit) -> Outcome | Missing:
        with self._lock:
            self.check_open()
            if job.is_settled():
                raise Cancelled("the task was given up")
            self._running.add(running := submit())
        try:
            job.hold(functools.partial(self._cancel, running))
            answer: Outcome | Missing = ray.get(running)
            return answer
        finally:
            with self._lock:
                self._running.discard(running)

    def _cancel(self, task: ray.ObjectRef[Any]) -> None:
        """Kill its worker, which is the owner of its sandbox."""
        if task in self._running:
            ray.cancel(task, force=True)

    def _deliver(self, parcel: Parcel, node: str) -> Outcome:
        with self._lock:
            self.check_open()
            if node not in self._keepers:
                place = NodeAffinitySchedulingStrategy(node, soft=False)
                keeper = _Keeper.options(scheduling_strategy=place)
                self._keepers[node] = keeper.remote(self._parcels.prefix)
            keeper = self._keepers[node]
        try:
            outcome: Outcome = ray.get(keeper.receive.remote(parcel.name, parcel.pieces))
            return outcome
        except RayError:
            with self._lock:
                if self._keepers.get(node) is keeper:
                    del self._keepers[node]
            raise
