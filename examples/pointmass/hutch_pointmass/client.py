"""The client's side: what `env.ball` is. Without it, the methods would give dicts and bytes."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image

from hutch import AsyncControl, Control


@dataclass(frozen=True)
class Observation:
    position: list[float]
    velocity: list[float]
    goal: list[float]
    distance: float
    reached: bool
    steps: int
    bounces: int


class Ball(Control):
    def reset(self, position: Sequence[float] | None = None) -> Observation:
        return Observation(**self.call("reset", position=position))

    def step(self, force: Sequence[float] = (0, 0), steps: int = 1) -> Observation:
        return Observation(**self.call("step", force=force, steps=steps))

    def observe(self) -> Observation:
        return Observation(**self.call("observe"))

    def render(self, size: int = 400) -> Image.Image:
        return Image.open(io.BytesIO(self.call("render", size=size).data))


class AsyncBall(AsyncControl):
    async def reset(self, position: Sequence[float] | None = None) -> Observation:
        return Observation(**await self.call("reset", position=position))

    async def step(self, force: Sequence[float] = (0, 0), steps: int = 1) -> Observation:
        return Observation(**await self.call("step", force=force, steps=steps))

    async def observe(self) -> Observation:
        return Observation(**await self.call("observe"))

    async def render(self, size: int = 400) -> Image.Image:
        return Image.open(io.BytesIO((await self.call("render", size=size)).data))
