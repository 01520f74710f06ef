"""Stereo pairs per second from hello_xr, which Mesa draws in software unless there is a GPU."""

import itertools
import time
from collections.abc import Callable

from hutch import VR, Sandbox, StereoPair

GAME = "hello_xr -g Vulkan2 < <(sleep infinity)"
SIZES = [(320, 360), (960, 1080)]
HZ = 90
SECONDS = 4


def rate(next_pair: Callable[[StereoPair], StereoPair], pair: StereoPair) -> float:
    """Each pair counts once it is two of Pillow's images."""
    start, count = time.perf_counter(), 0
    while (spent := time.perf_counter() - start) < SECONDS:
        pair = next_pair(pair)
        count += pair.left.size == pair.right.size
    return count / spent


def rates(vr: VR) -> tuple[float, float]:
    places = itertools.cycle([-0.1, 0.1])
    warm = vr.step(frames=20, timeout=60)
    return (
        rate(lambda last: vr.observe(after=last.sequence), warm),
        rate(lambda _: vr.step({"right": {"position": [next(places), 1.4, -0.5]}}), warm),
    )


def pairs() -> None:
    print(f"\nStereo pairs per second from hello_xr at {HZ} Hz, in Python ({SECONDS} s each)\n")
    print("| pixels of an eye | new pairs, by observe | steps |\n|---|--:|--:|")
    for width, height in SIZES:
        keys = {"width": width, "height": height, "hz": HZ, "game_command": GAME}
        with Sandbox(template="vr/openxr", controls={"vr": keys}) as env:
            observed, stepped = rates(env.vr)
        print(f"| {width}x{height} | {observed:.1f} | {stepped:.1f} |", flush=True)
