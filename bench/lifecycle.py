"""Create a sandbox, run `true` and destroy it, through the SDK and beside every peer."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

import hutch

from . import peers
from .measure import DEFAULT_SETTINGS, NO_SPARES, Contender, Settings, compare
from .rate import compare_rates

PLOT = Path("build/start.png")
PAUSE = 0.02


def run_true(network: str, wait: bool) -> None:
    """Without `wait`, as on leaving `with`, hutchd answers before it destroys the sandbox."""
    env = hutch.Sandbox(network=network)
    env.run(["/bin/true"], check=True)
    env.delete(wait)


def plot(series: dict[str, Sequence[Contender]]) -> None:
    figure = Figure(figsize=(9, 5.6), layout="constrained")
    axes = figure.subplots()
    names = [each.name for each in sorted(next(iter(series.values())), key=lambda it: it.median)]
    for shift, (label, contenders) in zip((-0.2, 0.2), series.items(), strict=True):
        places = [names.index(each.name) + shift for each in contenders]
        bars = axes.barh(places, [each.median for each in contenders], 0.4, label=label)
        axes.bar_label(bars, fmt="%.1f", padding=3, fontsize=8)
    axes.set_yticks(range(len(names)), names)
    axes.set(xscale="log", xlim=(1, 1000), xlabel="median milliseconds, on a logarithmic scale")
    axes.set_title("Create a sandbox, run true, destroy it")
    axes.invert_yaxis()
    axes.legend()
    figure.savefig(PLOT, dpi=100)
    print(f"\nThe plot is in {PLOT}")


def measure(root: Path, configure: Callable[[Settings], None]) -> None:
    def ours(
        network: str, *, spares: bool = True, wait: bool = False, target: float | None = None
    ) -> Contender:
        name = f"Hutch, {network}" + ", no spares" * (not spares) + ", teardown awaited" * wait
        settings = DEFAULT_SETTINGS if spares else NO_SPARES
        return Contender(
            name, partial(run_true, network, wait), target, partial(configure, settings)
        )

    with contextlib.ExitStack() as stack:
        quick = [
            peers.bubblewrap(root),
            ours("offline", target=0.5),
            ours("offline", wait=True, target=0.5),
            ours("internet"),
            # Last, as their restart of hutchd ends the spares before a peer's turn.
            ours("offline", spares=False),
            ours("offline", spares=False, wait=True),
            ours("internet", spares=False),
            *peers.kernel_floor(root),
        ]
        everyone = [
            *quick,
            *peers.oci_runtime("crun", root, share=0.3),
            *peers.oci_runtime("runc", root, share=0.1),
            *peers.oci_runtime("runsc", root, "--network=none", share=0.04),
            *peers.docker(root, stack),
        ]
        os.sync()
        paced = [dataclasses.replace(each, samples=[]) for each in quick]
        title = "Create a sandbox, run `true` and destroy it, from Python"
        compare(f"{title}, back to back", everyone, 100)
        compare(f"{title}, with 20 ms between runs", paced, 50, PAUSE)
        plot({"back to back": everyone, "20 ms between runs": paced})
        quick[1].target = quick[2].target = 1
        compare_rates(everyone, partial(hutch.gc, dry_run=True))
