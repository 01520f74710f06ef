"""Times contenders in turns, and prints how they compare."""

import os
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

Action = Callable[[], object]
Settings = dict[str, object]

DEFAULT_SETTINGS: Settings = {}
NO_SPARES: Settings = {"sandbox": {"spares": 0}}

ROUNDS = 5
WARM_UP = 5
SETTLE_SECONDS = 0.5
MEMORY_SETTLE_SECONDS = 8  # in which spares go, and the kernel frees what stopped sandboxes had


@dataclass
class Contender:
    """`target` is the most that its median may be, as a multiple of the first contender's."""

    name: str
    action: Action
    target: float | None = None
    before_turn: Action | None = None
    before_run: Action | None = None
    share: float = 1  # of the runs, for one that is slow
    samples: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    def verdict(self, is_met: bool) -> str:
        return f"{self.target:g}: {'met' if is_met else 'MISSED'}" if self.target else ""


def busy_seconds() -> float:
    """The CPU time of the whole machine, the kernel's own threads included."""
    user, nice, system, _, _, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")


def meminfo_mib(field: str) -> float:
    return int(Path("/proc/meminfo").read_text().partition(f"{field}:")[2].split()[0]) / 1024


def unavailable_mib() -> float:
    """Of the whole machine, so with the kernel's namespaces and mounts, and with hutchd."""
    time.sleep(MEMORY_SETTLE_SECONDS)
    return meminfo_mib("MemTotal") - meminfo_mib("MemAvailable")


def process(*argv: str | os.PathLike[str]) -> Action:
    """An action that runs a program from its start to its exit, with no output."""
    words = [os.fspath(word) for word in argv]
    stdio = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1)]
    environment = dict(os.environ)

    def run() -> None:
        pid = os.posix_spawn(words[0], words, environment, file_actions=stdio)
        if status := os.waitpid(pid, 0)[1]:
            raise RuntimeError(f"{words} ended with status {os.waitstatus_to_exitcode(status)}")

    return run


def take_turn(contender: Contender, runs: int, pause: float) -> None:
    """With no `pause`, what a contender does in the background slows its own next run."""
    if contender.before_turn:
        contender.before_turn()
    time.sleep(SETTLE_SECONDS)
    for run in range(-min(WARM_UP, runs // 4), runs):
        if pause:
            time.sleep(pause)
        if contender.before_run:
            contender.before_run()
        start = time.perf_counter()
        contender.action()
        if run >= 0:
            contender.samples.append((time.perf_counter() - start) * 1000)


def compare(title: str, contenders: Sequence[Contender], runs: int, pause: float = 0) -> None:
    """Prints a table in Markdown."""
    for contender in contenders:
        contender.samples.clear()
    for _ in range(ROUNDS):
        for contender in contenders:
            take_turn(contender, round(runs * contender.share), pause)
    fewer = "".join(f"; {len(it.samples)} of {it.name}" for it in contenders if it.share < 1)
    print(f"\n{title} ({ROUNDS * runs} runs each{fewer})\n")
    print("| what | median ms | p95 ms | ratio | target |\n|---|--:|--:|--:|---|")
    for contender in contenders:
        ratio = contender.median / contenders[0].median
        p95 = statistics.quantiles(contender.samples, n=20, method="inclusive")[-1]
        verdict = contender.verdict(ratio <= (contender.target or 0))
        row = [contender.name, f"{contender.median:.2f}", f"{p95:.2f}", f"{ratio:.2f}", verdict]
        print("|", " | ".join(row), "|", flush=True)
