"""Ends a sandbox with this process where the daemon cannot see it, by a ttl that is renewed."""

from __future__ import annotations

import atexit
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from .errors import NotFound, SandboxError

LEASE = 60.0  # seconds

Request = Callable[[str, str, object], object]


class Leases:
    """This process's sandboxes on one daemon. `request` makes a blocking call to it."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._reset()
        os.register_at_fork(after_in_child=self._reset)
        atexit.register(self._end_all)

    def _reset(self) -> None:
        self._held: set[str] = set()
        self._lock = threading.Lock()
        self._renewing = threading.Lock()
        self._has_thread = False

    def hold(self, sandbox: str) -> None:
        """Renew the ttl of a sandbox that was made with LEASE."""
        with self._lock:
            self._held.add(sandbox)
            if not self._has_thread:
                threading.Thread(target=self._keep, name="hutch-leases", daemon=True).start()
                self._has_thread = True

    def release(self, sandbox: str) -> None:
        """Stop renewing. It waits for a renewal that is under way."""
        with self._renewing, self._lock:
            self._held.discard(sandbox)

    def _keep(self) -> None:
        while True:
            time.sleep(LEASE / 4)
            with self._lock:
                due = list(self._held)
                self._has_thread = bool(due)
            if not due:
                return
            for sandbox in due:
                try:
                    with self._renewing:
                        if sandbox in self._held:
                            self._request("PATCH", f"/v1/sandboxes/{sandbox}", {"ttl": LEASE})
                except NotFound:
                    self.release(sandbox)
                except SandboxError:
                    pass  # The daemon may be back before the lease is over.

    def _end_all(self) -> None:
        with suppress(SandboxError):
            for sandbox in list(self._held):
                with suppress(NotFound):
                    self._request("DELETE", f"/v1/sandboxes/{sandbox}?wait=false", None)
