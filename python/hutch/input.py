"""A desktop's mouse and keyboard. A call returns once the input is sent, before any repainting."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from .controls import AsyncControl
from .errors import InvalidArgument
from .waiting import blocking

Button = Literal["left", "middle", "right", "back", "forward"]
Keys = str | Sequence[str]  # "enter", "ctrl+s" or ["ctrl", "s"]


class AsyncMouse:
    """The asyncio twin of Mouse."""

    def __init__(self, desktop: AsyncControl) -> None:
        self._desktop = desktop

    async def _send(self, action: object, modifiers: Keys = ()) -> None:
        batch: list[object] = [{"mouse": action}]
        if modifiers:
            down, up = ({"keyboard": {key: modifiers}} for key in ("keys_down", "keys_up"))
            batch = [down, *batch, up]
        await self._desktop.call("action", action=batch)

    async def position(self) -> tuple[int, int]:
        """Return where the pointer is."""
        x, y = (await self._desktop.call("action"))["pointer"]
        return x, y

    async def move(self, x: int, y: int) -> None:
        """Put the pointer on a point."""
        await self._send({"move": (x, y)})

    async def click(
        self,
        x: int | None = None,
        y: int | None = None,
        button: Button = "left",
        *,
        count: int = 1,
        modifiers: Keys = (),
    ) -> None:
        """Click a point, or where the pointer is, with the `modifiers` held down."""
        if not 1 <= count <= 3:
            raise InvalidArgument(f"count is 1, 2 or 3, not {count!r}")
        point = None if x is None and y is None else (x, y)
        presses = [f"{button}_down", f"{button}_up"] * count
        await self._send({"move": point, "buttons": presses}, modifiers=modifiers)

    async def drag(
        self, points: Sequence[tuple[int, int]], button: Button = "left", *, modifiers: Keys = ()
    ) -> None:
        """Press at the first point, pass through the others, and release at the last."""
        await self._send({f"{button}_click_drag": points}, modifiers=modifiers)

    async def scroll(self, dy: int = 0, dx: int = 0, *, modifiers: Keys = ()) -> None:
        """Turn the wheel by notches, where the pointer is. Positive is down and right."""
        await self._send({"scroll": {"dx": dx, "dy": dy}}, modifiers=modifiers)

    async def down(self, button: Button = "left") -> None:
        """Hold a button until `up`."""
        await self._send({"buttons": f"{button}_down"})

    async def up(self, button: Button = "left") -> None:
        """Release a button."""
        await self._send({"buttons": f"{button}_up"})


class AsyncKeyboard:
    """The asyncio twin of Keyboard."""

    def __init__(self, desktop: AsyncControl) -> None:
        self._desktop = desktop

    async def _send(self, **action: object) -> None:
        await self._desktop.call("action", action={"keyboard": action})

    async def type(self, text: str) -> None:
        """Type text in any script."""
        await self._send(text=text)

    async def press(self, keys: Keys) -> None:
        """Press and release a key or a chord, such as "enter" or "ctrl+s"."""
        await self._send(keys=keys)

    async def down(self, keys: Keys) -> None:
        """Hold keys until `up`."""
        await self._send(keys_down=keys)

    async def up(self, keys: Keys) -> None:
        """Release keys."""
        await self._send(keys_up=keys)


class Mouse:
    """A desktop's mouse."""

    def __init__(self, twin: AsyncMouse) -> None:
        self._twin = twin

    position = blocking(AsyncMouse.position)
    move = blocking(AsyncMouse.move)
    click = blocking(AsyncMouse.click)
    drag = blocking(AsyncMouse.drag)
    scroll = blocking(AsyncMouse.scroll)
    down = blocking(AsyncMouse.down)
    up = blocking(AsyncMouse.up)


class Keyboard:
    """A desktop's keyboard. It types into the window that has the focus."""

    def __init__(self, twin: AsyncKeyboard) -> None:
        self._twin = twin

    type = blocking(AsyncKeyboard.type)
    press = blocking(AsyncKeyboard.press)
    down = blocking(AsyncKeyboard.down)
    up = blocking(AsyncKeyboard.up)
