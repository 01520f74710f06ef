"""Times contenders in turns, and prints how they compare."""

import os
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

Action = Callable[[], object]

ROUNDS = 5
WARM_UP = 5
SETTLE_SECONDS = 0.5


@dataclass
class Contender:
    """`target` is the most that its median may be, as a multiple of the first contender's."""

    name: str
    action: Action
    target: float | None = None
    before_turn: Action | None = None
    samples: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.samples)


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
            take_turn(contender, runs, pause)
    print(f"\n{title} ({ROUNDS * runs} runs each)\n")
    print("| what | median ms | p95 ms | ratio | target |\n|---|--:|--:|--:|---|")
    for contender in contenders:
        ratio = contender.median / contenders[0].median
        p95 = statistics.quantiles(contender.samples, n=20, method="inclusive")[-1]
        verdict = ""
        if contender.target:
            verdict = f"{contender.target:g}: {'met' if ratio <= contender.target else 'MISSED'}"
        row = [contender.name, f"{contender.median:.2f}", f"{p95:.2f}", f"{ratio:.2f}", verdict]
        print("|", " | ".join(row), "|", flush=True)
