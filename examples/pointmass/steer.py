"""Pushes the ball, takes a snapshot, and gives two copies different futures.

pip install ./examples/pointmass && python examples/pointmass/steer.py
"""

from pathlib import Path
from typing import Any

from hutch import Sandbox


def steer(ball: Any, x: float, y: float, steps: int) -> None:
    """Pulls towards a point like a damped spring."""
    seen = ball.observe()
    for _ in range(steps):
        axes = zip((x, y), seen.position, seen.velocity, strict=True)
        seen = ball.step([2 * (aim - at) - 2 * speed for aim, at, speed in axes])


with Sandbox(template=Path(__file__).with_name("pointmass.toml")) as env:
    steer(env.control("ball"), 3, 9, steps=20)
    midway = env.snapshot()

for name, route in {"around": [(8, 9), (8, 2)], "straight": [(2, 2), (8, 2)]}.items():
    with Sandbox(snapshot=midway) as env:
        ball = env.control("ball")
        for x, y in route:
            steer(ball, x, y, steps=35)
        seen = ball.observe()
        print(f"{name}: {'reached the goal' if seen.reached else f'{seen.distance:.1f} m short'}")
        ball.render().save(f"{name}.png")
