"""What idle sandboxes cost the whole machine, and whether many of them slow the next one down."""

import os
import random
import statistics
import time
from contextlib import suppress
from pathlib import Path

from hutch import Sandbox

from .measure import MEMORY_SETTLE_SECONDS, Action, busy_seconds, meminfo_mib, unavailable_mib

FEW, MANY = 200, 2000
TARGET_MIB, TARGET_RATIO = 1, 1.5
IDLE_SECONDS = 10
RUNS = 100
PAUSE = 0.01


def own_seconds() -> float:
    """The CPU time of all processes, but for this one and the kernel's threads."""
    total = 0
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cmdline").read_bytes() and process.name != str(os.getpid()):
                total += sum(
                    int(file.read_text().split()[0]) for file in process.glob("task/*/schedstat")
                )
    return total / 1e9


def idle_percents() -> str:
    """Of one core: the processes', and the whole machine's."""
    own = own_seconds()
    start, busy = time.monotonic(), busy_seconds()
    time.sleep(IDLE_SECONDS)
    scale = 100 / (time.monotonic() - start)
    busy = busy_seconds() - busy
    return f"{(own_seconds() - own) * scale:.1f} | {busy * scale:.1f}"


def used_mib() -> tuple[float, float]:
    """In all, and in dentries and inodes, which pass for available even where a mount pins them."""
    unavailable, cached = unavailable_mib(), meminfo_mib("SReclaimable")
    return unavailable + cached, cached


def median_ms(action: Action, afterwards: Action = lambda: None) -> float:
    samples = []
    for _ in range(RUNS):
        time.sleep(PAUSE)
        start = time.perf_counter()
        action()
        samples.append((time.perf_counter() - start) * 1000)
        afterwards()
    return statistics.median(samples)


def time_calls(idle: list[Sandbox], network: str) -> dict[str, float]:
    def create() -> None:
        idle.append(Sandbox(network=network))

    count = len(idle)
    command = median_ms(lambda: random.choice(idle).run(["/bin/true"], check=True))
    in_turn = median_ms(create, lambda: idle.pop().delete())
    while len(idle) > count - RUNS // 2:  # so that the median creation is at `count`
        idle.pop().delete()
    time.sleep(MEMORY_SETTLE_SECONDS)
    creation = median_ms(create)
    for env in idle[-RUNS:]:
        env.run(["/bin/true"], check=True)
    return {"command": command, "creation": creation, "creation after a deletion": in_turn}


def verdict(what: str, figure: float, target: float) -> str:
    return f"{what} {figure:.2f}, of {target}: {'met' if figure <= target else 'MISSED'}"


def measure(network: str) -> None:
    """The daemon has no spares, so that each creation is a whole one."""
    print(f"\nIdle sandboxes of `coding`, {network}, with no spares\n")
    print(
        "| sandboxes | MiB each | of which reclaimable slab "
        "| idle CPU % of processes | of the machine "
        "| command ms | creation ms | creation after a deletion, ms |\n" + "|--:" * 8 + "|"
    )
    empty = used_mib()
    print(f"| 0 | | | {idle_percents()} | | | |")
    idle: list[Sandbox] = []
    times = {}
    for count in (FEW, MANY):
        while len(idle) < count:
            idle.append(Sandbox(network=network))
            idle[-1].run(["/bin/true"], check=True)
        each, slab = ((now - then) / count for now, then in zip(used_mib(), empty, strict=True))
        cpu = idle_percents()
        times[count] = time_calls(idle, network)
        cells = " | ".join(f"{ms:.2f}" for ms in times[count].values())
        print(f"| {count} | {each:.2f} | {slab:.2f} | {cpu} | {cells} |", flush=True)
    print("\nAt 2,000:", verdict("MiB each", each, TARGET_MIB))
    for name, ms in times[MANY].items():
        print("Against 200:", verdict(name, ms / times[FEW][name], TARGET_RATIO))
    for env in idle:
        env.terminate()
