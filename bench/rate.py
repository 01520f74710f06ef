"""How many sandboxes a second the whole machine starts, runs `true` in and removes."""

import multiprocessing
import os
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor

from .measure import SETTLE_SECONDS, Action, Contender, busy_seconds

SECONDS = 30
CLIENTS = 2 * (os.cpu_count() or 1)

_action: Action  # reaches the clients by their fork, as it cannot be pickled


def _repeat(until: float) -> int:
    count = 0
    while time.monotonic() < until:
        _action()
        count += 1
    return count


def _sustain(contender: Contender, finish: Action) -> tuple[float, float]:
    """Runs a second, and the machine's milliseconds of CPU for each."""
    global _action
    _action = contender.action
    if contender.before_turn:
        contender.before_turn()
    time.sleep(4 * SETTLE_SECONDS)
    start, busy = time.monotonic(), busy_seconds()
    with ProcessPoolExecutor(CLIENTS, multiprocessing.get_context("fork")) as clients:
        count = sum(clients.map(_repeat, [start + SECONDS] * CLIENTS))
    finish()
    return count / (time.monotonic() - start), (busy_seconds() - busy) / count * 1000


def compare_rates(contenders: Sequence[Contender], finish: Action) -> None:
    """`finish` waits for what is removed in the background. A target is the least ratio."""
    print(f"\nSustained for {SECONDS} s by {CLIENTS} clients, teardown included\n")
    print("| what | runs a second | CPU ms a run | ratio | target |\n|---|--:|--:|--:|---|")
    first = 0.0
    for contender in contenders:
        rate, cpu = _sustain(contender, finish)
        first = first or rate
        verdict = contender.verdict(rate / first >= (contender.target or 0))
        print(f"| {contender.name} | {rate:.0f} | {cpu:.1f} | {rate / first:.2f} | {verdict} |")
