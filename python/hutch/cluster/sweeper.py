"""Waits for the end of its input, then removes a pool's snapshots, sandboxes and layers."""

import os
import sys
from contextlib import suppress

from ..errors import NotFound
from ..sandbox import Sandbox
from ..store import gc, remove_snapshot, snapshots

_NO_BUDGET = 1 << 53  # so only what nothing refers to is freed


def sweep(prefix: str) -> None:
    """Remove the snapshots whose names start with `prefix`, and all that stands on them."""
    ours = {each.id for each in snapshots() if (each.name or "").startswith(prefix)}
    for snapshot in ours:
        with suppress(NotFound):
            remove_snapshot(snapshot)
    for sandbox in Sandbox.list():
        with suppress(NotFound):
            if sandbox.info["snapshot"] in ours:
                sandbox.delete()
    gc(_NO_BUDGET)


# Ray kills the children of a worker that ends, but not their orphans.
if __name__ == "__main__" and os.fork() == 0:
    sys.stdin.read()
    sweep(sys.argv[1])
