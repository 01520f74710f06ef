"""What a runner on the loopback adds to a command."""

import contextlib
import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from hutch import Sandbox, runners

from .measure import Contender, compare

ADDED_MS_MAX = 1
MEBIBYTES = 64


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def joined(program: Path, home: Path) -> Iterator[str]:
    invitation = runners.add("bench")
    command = [str(program), *invitation.join.split()[1:], "--template", "host"]
    with subprocess.Popen(command, env=os.environ | {"HUTCH_HOME": str(home)}) as process:
        try:
            while not runners.list()[-1].connected and process.poll() is None:
                time.sleep(0.05)
            yield invitation.name
        finally:
            process.terminate()
            runners.remove(invitation.name)


def measure(program: Path, scratch: Path, configure: Callable[[dict[str, object]], None]) -> None:
    configure({"sandbox": {"ws_port": free_port()}})
    with (
        joined(program, scratch / "runner") as name,
        Sandbox(template="host") as near,
        Sandbox(runner=name) as far,
    ):
        places = {"a native sandbox": near, "the same through a runner": far}
        commands = [Contender(at, partial(env.run, ["/bin/true"])) for at, env in places.items()]
        compare("Run `true` in a running sandbox, from Python", commands, 400)
        added = commands[1].median - commands[0].median
        verdict = "met" if added < ADDED_MS_MAX else "MISSED"
        print(f"\nThe runner adds {added:.2f} ms; the target is under {ADDED_MS_MAX}: {verdict}")
        for env in places.values():
            env.run(f"head -c {MEBIBYTES}M /dev/urandom > /tmp/large", check=True)
        reads = [
            Contender(at, partial(env.files.read_bytes, "/tmp/large")) for at, env in places.items()
        ]
        compare(f"Read a file of {MEBIBYTES} MiB", reads, 4)
