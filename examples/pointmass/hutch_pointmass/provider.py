"""The worker's side. The state is a file in the guest, so a snapshot carries it."""

import json
import math
from dataclasses import asdict
from typing import Annotated, Any

from hutch import Conflict, InvalidArgument, NoSuchFile
from hutch.plugin.control import ControlProvider, Guest, Media, Range, method

from .client import AsyncBall, Ball, Observation
from .physics import GOAL_RADIUS, TRAIL_LENGTH, State, World
from .picture import draw

Point = Annotated[list[float], Range(2, 2)]
Wall = Annotated[list[float], Range(4, 4)]
Newtons = Annotated[float, Range(-100, 100)]


def file_of(guest: Guest) -> str:
    return f"/var/lib/pointmass/{guest.control}.json"


def parse(data: bytes) -> State:
    """Code in the sandbox can write anything there."""

    def pair(values: Any) -> list[float]:
        x, y = map(float, values)
        if not abs(x) + abs(y) < 1000:
            raise ValueError("out of range")
        return [x, y]

    try:
        saved = json.loads(data)
        trail = [pair(point) for point in saved["trail"][-TRAIL_LENGTH:]]
        steps, bounces = int(saved["steps"]), int(saved["bounces"])
        return State(pair(saved["position"]), pair(saved["velocity"]), steps, bounces, trail)
    except (ValueError, TypeError, KeyError, OverflowError):
        raise Conflict("the ball's state is damaged; call reset") from None


class PointMass(ControlProvider):
    """A ball to push to its goal, in an arena of 10 by 10 metres with y pointing up."""

    client = Ball
    async_client = AsyncBall

    def __init__(
        self,
        mass: Annotated[float, Range(least=0.01)] = 1,
        drag: Annotated[float, Range(least=0)] = 0.5,
        dt: Annotated[float, Range(0.001, 1)] = 0.1,
        start: Point | None = None,
        goal: Point | None = None,
        walls: list[Wall] | None = None,
    ) -> None:
        self.world = World(mass, drag, dt, goal or [8, 8], walls or [])
        if any(left > right or bottom > top for left, bottom, right, top in self.world.walls):
            raise InvalidArgument("walls: each is [left, bottom, right, top]")
        self.start = self.free("start", start or [2, 2])
        self.free("goal", self.world.goal)

    def free(self, name: str, point: list[float]) -> list[float]:
        if not self.world.is_free(point):
            raise InvalidArgument(f"{name}: {point} is in a wall, or outside the arena")
        return point

    def load(self, guest: Guest) -> State:
        try:
            return parse(guest.read(file_of(guest), user="root"))
        except NoSuchFile:
            return State(self.start)

    def save(self, guest: Guest, state: State) -> dict[str, Any]:
        guest.write(file_of(guest), json.dumps(vars(state)), user="root")
        return self.report(state)

    def report(self, state: State) -> dict[str, Any]:
        distance = math.dist(state.position, self.world.goal)
        seen = Observation(
            position=[round(along, 4) for along in state.position],
            velocity=[round(along, 4) for along in state.velocity],
            goal=self.world.goal,
            distance=round(distance, 4),
            reached=distance <= GOAL_RADIUS,
            steps=state.steps,
            bounces=state.bounces,
        )
        return asdict(seen)

    @method()
    def reset(
        self,
        guest: Guest,
        position: Annotated[Point | None, "[x, y]; by default, the start."] = None,
    ) -> dict[str, Any]:
        """Put the ball at rest."""
        return self.save(guest, State(self.free("position", position or self.start)))

    @method()
    def step(
        self,
        guest: Guest,
        force: Annotated[list[Newtons], Range(2, 2), "[x, y], in newtons."],
        steps: Annotated[int, Range(1, 1000), "How many time steps it lasts."] = 1,
    ) -> dict[str, Any]:
        """Push the ball, and see where it is then. Time passes only here."""
        state = self.load(guest)
        for _ in range(steps):
            self.world.step(state, force)
        return self.save(guest, state)

    @method(read_only=True)
    def observe(self, guest: Guest) -> dict[str, Any]:
        """See the ball's position and velocity, and how far its goal is."""
        return self.report(self.load(guest))

    @method(read_only=True)
    def render(self, guest: Guest, size: Annotated[int, Range(50, 2000), "Pixels."] = 400) -> Media:
        """Draw the arena: the ball is blue, its goal green, and the walls dark."""
        state = self.load(guest)
        return Media(draw(self.world, state, size), "image/png", self.report(state))
