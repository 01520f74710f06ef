"""How long a snapshot with memory takes, and a start from it."""

import contextlib
import os
from collections.abc import Callable
from functools import partial

from hutch import Sandbox, Snapshot

from .measure import Action, Contender, compare

SERVER = "import http.server as h; ballast = b'x' * ({} << 20); h.test(h.BaseHTTPRequestHandler)"
ANSWERS = "until (echo >/dev/tcp/127.0.0.1/8000) 2>/dev/null; do sleep 0.05; done"
BALLAST_MIB = 256


def serving(mebibytes: int) -> Sandbox:
    env = Sandbox(template="host")
    env.exec(["python3", "-c", SERVER.format(mebibytes)], background=True).close()
    env.run(ANSWERS, check=True, timeout=60)
    return env


def start(snapshot: Snapshot) -> None:
    with Sandbox(snapshot=snapshot) as copy:
        copy.run(["/bin/true"], check=True)


def measure(forget_snapshots: Action) -> None:
    if os.geteuid() != 0:
        print("\nMemory snapshots are left out: they need root")
        return
    with contextlib.ExitStack() as stack:
        small, large = (stack.enter_context(serving(size)) for size in (0, BALLAST_MIB))
        saves: dict[str, Callable[[], Snapshot]] = {
            "its files alone": small.snapshot,
            "with memory": partial(small.snapshot, state="memory"),
            f"with {BALLAST_MIB} MiB more": partial(large.snapshot, state="memory"),
        }
        small.snapshot(state="memory")  # fetches CRIU
        takes = [
            Contender(what, save, before_turn=forget_snapshots) for what, save in saves.items()
        ]
        compare("Take a snapshot of a sandbox with a Python web server", takes, 4)
        starts = [Contender(what, partial(start, save())) for what, save in saves.items()]
        compare("Start from that snapshot, run `true` and delete the sandbox", starts, 4, pause=0.1)
    forget_snapshots()
