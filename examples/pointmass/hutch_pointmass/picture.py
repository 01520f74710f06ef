"""Draws the arena."""

import io

from PIL import Image, ImageDraw

from .physics import GOAL_RADIUS, RADIUS, SIZE, State, World

SMOOTHING = 2


def draw(world: World, state: State, pixels: int) -> bytes:
    """A square PNG."""
    scale = pixels * SMOOTHING / SIZE
    image = Image.new("RGB", (pixels * SMOOTHING,) * 2, "#f8fafc")
    pen = ImageDraw.Draw(image)

    def at(x: float, y: float) -> tuple[float, float]:
        return x * scale, (SIZE - y) * scale

    def disc(x: float, y: float, radius: float, colour: str) -> None:
        pen.ellipse([at(x - radius, y + radius), at(x + radius, y - radius)], colour)

    for metre in range(1, int(SIZE)):
        pen.line([at(metre, 0), at(metre, SIZE)], "#e2e8f0", SMOOTHING)
        pen.line([at(0, metre), at(SIZE, metre)], "#e2e8f0", SMOOTHING)
    for left, bottom, right, top in world.walls:
        pen.rectangle([at(left, top), at(right, bottom)], "#334155")
    disc(world.goal[0], world.goal[1], GOAL_RADIUS, "#4ade80")
    pen.line([at(*point) for point in [*state.trail, state.position]], "#93c5fd", 2 * SMOOTHING)
    disc(state.position[0], state.position[1], RADIUS, "#2563eb")
    png = io.BytesIO()
    image.reduce(SMOOTHING).save(png, "PNG")
    return png.getvalue()
