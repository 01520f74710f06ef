"""What idle sandboxes cost the whole machine, and whether many of them slow the next one down."""

import random
import statistics
import time

from hutch import Sandbox

from .measure import Action, busy_seconds, unavailable_mib

FEW, MANY = 200, 2000
TARGET_MIB, TARGET_RATIO = 1, 1.5
IDLE_SECONDS = 10
RUNS = 300
PAUSE = 0.01


def idle_percent() -> float:
    """Of one core."""
    before = busy_seconds()
    time.sleep(IDLE_SECONDS)
    return (busy_seconds() - before) / IDLE_SECONDS * 100


def median_ms(action: Action, afterwards: Action = lambda: None) -> float:
    samples = []
    for _ in range(RUNS):
        time.sleep(PAUSE)
        start = time.perf_counter()
        action()
        samples.append((time.perf_counter() - start) * 1000)
        afterwards()
    return statistics.median(samples)


def time_calls(idle: list[Sandbox], network: str) -> tuple[float, float]:
    """One more sandbox, and a command in any of those that there are."""
    creation = median_ms(lambda: idle.append(Sandbox(network=network)), lambda: idle.pop().delete())
    return creation, median_ms(lambda: random.choice(idle).run(["/bin/true"]))


def measure(network: str) -> None:
    """The daemon has no spares, so that each creation is a whole one."""
    print(f"\nIdle sandboxes of `coding`, {network}, with no spares\n")
    print("| sandboxes | MiB each | idle CPU, % of a core | creation ms | command ms |")
    print("|--:|--:|--:|--:|--:|")
    empty = unavailable_mib()
    print(f"| 0 | | {idle_percent():.1f} | | |")
    idle: list[Sandbox] = []
    times = []
    for count in (FEW, MANY):
        while len(idle) < count:
            idle.append(Sandbox(network=network))
            idle[-1].run(["/bin/true"], check=True)
        each, cpu = (unavailable_mib() - empty) / count, idle_percent()
        creation, command = time_calls(idle, network)
        times.append((creation, command))
        print(f"| {count} | {each:.2f} | {cpu:.1f} | {creation:.2f} | {command:.2f} |", flush=True)
    ratios = [many / few for few, many in zip(*times, strict=True)]
    verdicts = [
        f"{each:.2f} MiB each, of {TARGET_MIB}: {'met' if each < TARGET_MIB else 'MISSED'}",
        *(
            f"{name} {ratio:.2f} times, of {TARGET_RATIO}: "
            f"{'met' if ratio <= TARGET_RATIO else 'MISSED'}"
            for name, ratio in zip(("creation", "command"), ratios, strict=True)
        ),
    ]
    print("\nAt 2,000:", "; ".join(verdicts))
    for env in idle:
        env.terminate()
