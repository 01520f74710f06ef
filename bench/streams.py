"""A large file copied in and out, and piped through a command, beside cp and cat on the host."""

import os
import shlex
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from hutch import Sandbox

from .measure import Action, Contender, compare, process

MEBIBYTES = 256
TARGET = 2
RUNS = 3
INSIDE = "/var/tmp/large"


def shell(line: str) -> Action:
    return process("/bin/bash", "-o", "pipefail", "-c", line)


def drain(read: Callable[[int], object]) -> None:
    while read(1 << 20):
        pass


def copy(program: Path, env: Sandbox, source: Path) -> None:
    """Each copy makes a new file, as ext4 starts writing to the disk when one is replaced."""
    outer, inner = source.with_suffix(".copy"), f"{INSIDE}.copy"

    def tidy() -> None:
        outer.unlink(missing_ok=True)
        env.run(["rm", "-f", inner], check=True)

    actions: dict[str, Action] = {
        "hutch cp, in": process(program, "cp", source, f"{env.id}:{inner}"),
        "hutch cp, out": process(program, "cp", f"{env.id}:{INSIDE}", outer),
        "files.upload": partial(env.files.upload, source, inner),
        "files.download": partial(env.files.download, INSIDE, outer),
    }
    contenders = [
        Contender("cp", process("/bin/cp", source, outer), before_run=tidy),
        *(Contender(name, action, TARGET, before_run=tidy) for name, action in actions.items()),
    ]
    compare(f"Copy a file of {MEBIBYTES} MiB", contenders, RUNS)
    tidy()


def pipe(program: Path, env: Sandbox, source: Path) -> None:
    cat = shlex.join(["cat", str(source)])
    execute = shlex.join([str(program), "exec", env.id, "--"])
    contenders = [
        Contender("cat, piped to wc -c", shell(f"{cat} | wc -c")),
        Contender("cat through hutch exec", shell(f"{execute} cat {INSIDE} | wc -c"), TARGET),
        Contender("wc through hutch exec", shell(f"{cat} | {execute} wc -c"), TARGET),
    ]
    compare(f"Pipe {MEBIBYTES} MiB in a shell", contenders, RUNS)


def stream(env: Sandbox, source: Path) -> None:
    def theirs() -> None:
        with subprocess.Popen(["cat", source], stdout=subprocess.PIPE) as cat:
            assert cat.stdout
            drain(cat.stdout.read)

    def ours() -> None:
        with env.exec(["cat", INSIDE], binary=True) as cat:
            drain(cat.stdout.read)

    contenders = [Contender("subprocess.Popen", theirs), Contender("env.exec", ours, TARGET)]
    compare(f"Read {MEBIBYTES} MiB from cat, in Python", contenders, RUNS)


def measure(program: Path, scratch: Path) -> None:
    source = scratch / "large"
    source.write_bytes(os.urandom(1 << 20) * MEBIBYTES)
    with Sandbox() as env:
        env.files.upload(source, INSIDE)
        os.sync()
        copy(program, env, source)
        pipe(program, env, source)
        stream(env, source)
    source.unlink()
