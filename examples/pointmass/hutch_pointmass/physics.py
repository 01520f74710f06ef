"""A ball in a square arena, seen from above. Units are metres, seconds and kilograms; y is up."""

import math
from dataclasses import dataclass, field

SIZE = 10.0
RADIUS = 0.25
GOAL_RADIUS = 0.5
BOUNCE = 0.6  # the share of its speed into a wall that the ball comes back with
SUBSTEP = 0.005
TOP_SPEED = RADIUS / SUBSTEP / 2  # so that no wall is jumped
TRAIL_LENGTH = 500


@dataclass
class State:
    position: list[float]
    velocity: list[float] = field(default_factory=lambda: [0.0, 0.0])
    steps: int = 0
    bounces: int = 0
    trail: list[list[float]] = field(default_factory=list)


@dataclass(frozen=True)
class World:
    mass: float
    drag: float
    dt: float
    goal: list[float]
    walls: list[list[float]]  # left, bottom, right, top

    def is_free(self, position: list[float]) -> bool:
        x, y = position
        return all(RADIUS <= along <= SIZE - RADIUS for along in position) and not any(
            left - RADIUS < x < right + RADIUS and bottom - RADIUS < y < top + RADIUS
            for left, bottom, right, top in self.walls
        )

    def step(self, state: State, force: list[float]) -> None:
        """Semi-implicit Euler, in substeps and one axis at a time."""
        state.trail = [*state.trail, state.position][-TRAIL_LENGTH:]
        count = math.ceil(self.dt / SUBSTEP)
        for _ in range(count):
            for axis in (0, 1):
                self._move(state, axis, force[axis], self.dt / count)
        state.steps += 1

    def _move(self, state: State, axis: int, force: float, dt: float) -> None:
        speed = (state.velocity[axis] * self.mass + force * dt) / (self.mass + self.drag * dt)
        speed = max(-TOP_SPEED, min(speed, TOP_SPEED))
        ahead = list(state.position)
        ahead[axis] += speed * dt
        if self.is_free(ahead):
            state.position, state.velocity[axis] = ahead, speed
        else:
            state.velocity[axis] = -speed * BOUNCE
            state.bounces += 1
