"""A pool's sandboxes: how many exist, which are warm, and who gets the next."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from .errors import Cancelled, SandboxError, SandboxTimeout
from .jobs import Function, Work
from .progress import Watch, listening
from .sandbox import Sandbox

SAVED = {"snapshot", "cache"}
RECIPE = {"template", "image", "setup", "inputs"}


def overridden(options: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A pool's options, with those of one task laid over them."""
    replaced = SAVED if overrides.keys() & {"template", "image"} else set()
    if overrides.keys() & SAVED:
        replaced = SAVED | RECIPE
    kept = {key: value for key, value in options.items() if key not in replaced}
    env = {**(kept.get("env") or {}), **(overrides.get("env") or {})}
    return kept | dict(overrides) | {"env": env}


class Lease(Sandbox):
    """A pool's sandbox. Ending it, as leaving `with` does, makes room for the next."""

    _release: Callable[[Lease], None]

    def __exit__(self, *exception: object) -> None:
        self.delete()

    def delete(self, wait: bool = True) -> None:
        """End the sandbox, and make room in the pool once it is gone."""
        self._release(self)


class Stock:
    """Each sandbox holds one of `size` slots, from before it is created until it is deleted."""

    def __init__(self, size: int, warm: int, options: Mapping[str, Any]) -> None:
        self._pid = os.getpid()
        self._size = size
        self._warm = warm
        self._options = options
        self._changed = threading.Condition()
        self._slots_taken = 0
        self._live: set[Lease] = set()
        self._idle: deque[Lease] = deque()
        self._waiting = 0
        self._warming = 0
        self._closed = False

    def check_open(self) -> None:
        if self._closed:
            raise Cancelled("the pool is closed")

    def fill(self) -> None:
        """Create the warm sandboxes that are missing, while there is room."""
        while self._reserve_for_warming():
            self._warm_one()

    def take(self, timeout: float | None, overrides: Mapping[str, Any]) -> Lease:
        """A clean sandbox. A warm one serves unless `overrides` asks for something else."""
        sandbox = self._claim(timeout, prefer_warm=not overrides)
        if sandbox is None or overrides or not self._put_to_use(sandbox):
            sandbox = self._create(overridden(self._options, overrides), in_place_of=sandbox)
        self._refill()
        return sandbox

    def work(self, fn: Function) -> Work:
        """What does a job of `fn`, in a sandbox of its own."""
        return lambda job: job.call(fn, self.take(None, job.task.options))

    def close(self) -> None:
        """Delete every sandbox, and wait for those that are on their way in or out."""
        if self._pid != os.getpid():
            return
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            live = list(self._live)
        for sandbox in live:
            self._release(sandbox)
        with self._changed:
            self._changed.wait_for(lambda: not self._slots_taken)

    def _claim(self, timeout: float | None, prefer_warm: bool) -> Lease | None:
        """A warm sandbox with its slot, or None and an empty slot."""
        with self._changed:
            self._waiting += 1
            try:
                found = self._changed.wait_for(
                    lambda: self._closed or self._idle or self._slots_taken < self._size, timeout
                )
            finally:
                self._waiting -= 1
            self.check_open()
            if not found:
                raise SandboxTimeout(f"all {self._size} of the pool's sandboxes stayed in use")
            if self._idle and (prefer_warm or self._slots_taken == self._size):
                return self._idle.popleft()
            self._slots_taken += 1
            return None

    def _put_to_use(self, sandbox: Lease) -> bool:
        """Start a warm sandbox's time to live, and say whether it is still there."""
        with suppress(SandboxError):
            if ttl := self._options.get("ttl"):
                sandbox.set_ttl(ttl)
            return sandbox.status() == "running"
        return False

    def _create(self, options: dict[str, Any], in_place_of: Lease | None = None) -> Lease:
        """Fill the caller's slot. On failure the slot is freed."""
        if in_place_of and not self._disown(in_place_of):
            self.check_open()
        try:
            if in_place_of:
                Sandbox.delete(in_place_of)
            sandbox = self._build(options)
            sandbox._release = self._release
        except BaseException:
            self._free_slot()
            raise
        with self._changed:
            self._live.add(sandbox)
        if self._closed:
            self._release(sandbox)
            self.check_open()
        return sandbox

    def _build(self, options: dict[str, Any]) -> Lease:
        with listening(options.get("progress", True)) as show:
            arguments: dict[str, Any] = options | {"progress": Watch(show, self.check_open)}
            return Lease(**arguments)

    def _release(self, sandbox: Lease) -> None:
        if self._pid == os.getpid() and self._disown(sandbox):
            try:
                Sandbox.delete(sandbox)
            finally:
                self._free_slot()
            self._refill()

    def _disown(self, sandbox: Lease) -> bool:
        """Whether the caller is the one to delete this sandbox."""
        with self._changed:
            owned = sandbox in self._live
            self._live.discard(sandbox)
            return owned

    def _free_slot(self) -> None:
        with self._changed:
            self._slots_taken -= 1
            self._changed.notify_all()

    def _reserve_for_warming(self) -> bool:
        with self._changed:
            enough = len(self._idle) + self._warming >= self._warm
            if self._closed or enough or self._slots_taken + self._waiting >= self._size:
                return False
            self._slots_taken += 1
            self._warming += 1
            return True

    def _warm_one(self) -> None:
        made = []
        try:
            made.append(self._create({**self._options, "ttl": None}))
        finally:
            with self._changed:
                self._warming -= 1
                self._idle.extend(made)
                self._changed.notify_all()

    def _refill(self) -> None:
        def warm_quietly() -> None:
            # The next caller to find no warm sandbox meets the same error, and can be told.
            with suppress(SandboxError):
                self._warm_one()

        while self._reserve_for_warming():
            threading.Thread(target=warm_quietly, name="hutch-refill", daemon=True).start()
