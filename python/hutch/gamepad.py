"""A sandbox's gamepad: the buttons, sticks and triggers that its games read."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from .controls import AsyncControl, Control
from .options import Duration
from .values import parse
from .waiting import blocking


@dataclass(frozen=True)
class GamepadState:
    """The buttons that are down, all six axes, and how many programs have the pad open."""

    buttons: list[str]
    axes: dict[str, float]
    readers: int


def _gesture(buttons: Iterable[str], axes: Mapping[str, float] | None) -> dict[str, object]:
    names = [buttons] if isinstance(buttons, str) else list(buttons)
    return {"buttons": names, "axes": dict(axes) if isinstance(axes, Mapping) else axes}


class AsyncGamepad(AsyncControl):
    """The asyncio twin of Gamepad."""

    async def press(self, button: str, hold: Duration = 0.2) -> None:
        """Press a button for `hold`, which is at most 10 seconds, and return when it is up."""
        await self.call("press", button=button, hold=hold)

    async def action(
        self,
        buttons: Iterable[str] = (),
        axes: Mapping[str, float] | None = None,
        hold: Duration = 0.2,
    ) -> None:
        """Press buttons and move axes together for `hold`, and return when that is over."""
        await self.call("action", hold=hold, **_gesture(buttons, axes))

    async def hold(
        self, buttons: Iterable[str] = (), axes: Mapping[str, float] | None = None
    ) -> None:
        """Press buttons and move axes until `release`. What is held already stays so."""
        await self.call("hold", **_gesture(buttons, axes))

    async def release(self, *names: str) -> None:
        """Let go of these buttons and axes or, with none named, of all."""
        await self.call("release", names=names or None)

    async def state(self) -> GamepadState:
        """Return what is pressed now."""
        return parse(GamepadState, await self.call("state"))

    def _blocking(self) -> Gamepad:
        return Gamepad(self)


class Gamepad(Control):
    """An Xbox 360 pad.

    Its buttons are a, b, x, y, lb, rb, back, start, menu, ls, rs, left, right, up and down. The
    sticks lx, ly, rx and ry go from -1 (left, up) to 1, and the triggers lt and rt from 0 to 1.
    """

    _twin: AsyncGamepad

    press = blocking(AsyncGamepad.press)
    action = blocking(AsyncGamepad.action)
    hold = blocking(AsyncGamepad.hold)
    release = blocking(AsyncGamepad.release)
    state = blocking(AsyncGamepad.state)
