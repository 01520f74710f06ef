"""A sandbox's desktop: its screen, mouse, keyboard, clipboard and windows."""

from __future__ import annotations

import functools
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from .controls import Media
from .input import AsyncKeyboard, AsyncMouse, Keyboard, Mouse
from .options import Command, Duration, complete_command
from .recording import AsyncRecordable, Recordable
from .values import StrPath, parse
from .waiting import blocking

if TYPE_CHECKING:
    from PIL.Image import Image

Format = Literal["png", "jpeg", "raw"]
Region = tuple[int, int, int, int]  # x, y, width and height

_DECODERS = {"image/png": "PNG", "image/jpeg": "JPEG"}


@dataclass(frozen=True)
class Picture:
    """A picture as it was sent. Raw `data` is rows of red, green and blue bytes."""

    data: bytes | bytearray = field(repr=False)
    mime_type: str
    metadata: dict[str, Any]

    @functools.cached_property
    def image(self) -> Image:
        """The picture, for Pillow."""
        from PIL import Image

        if decoder := _DECODERS.get(self.mime_type):
            return Image.open(io.BytesIO(self.data), formats=[decoder])
        return Image.frombytes("RGB", (self.metadata["width"], self.metadata["height"]), self.data)


@dataclass(frozen=True)
class Observation(Picture):
    """A picture of the screen."""

    @property
    def changed(self) -> bool:
        """After a step, whether the screen differs from what it was before."""
        return bool(self.metadata.get("changed"))

    @property
    def settled(self) -> bool:
        """After a step, whether the screen had come to rest."""
        return bool(self.metadata.get("settled"))


@dataclass(frozen=True)
class Window:
    """An application's window, in the screen's pixels. `pid` is 0 if it does not tell."""

    id: int
    title: str
    application: str
    pid: int
    x: int
    y: int
    width: int
    height: int
    focused: bool
    minimized: bool


@dataclass(frozen=True)
class LiveView:
    """Where a VNC viewer finds the desktop."""

    host: str
    port: int
    password: str


def _observation(media: Media) -> Observation:
    return Observation(media.data, media.media_type, media.metadata)


class AsyncDesktop(AsyncRecordable):
    """The asyncio twin of Desktop."""

    @property
    def mouse(self) -> AsyncMouse:
        """Moves, clicks, drags and scrolls."""
        return AsyncMouse(self)

    @property
    def keyboard(self) -> AsyncKeyboard:
        """Types, and presses keys."""
        return AsyncKeyboard(self)

    async def screenshot(self, *, region: Region | None = None, scale: float = 1) -> Image:
        """Return the screen, or its region (x, y, width, height), shrunk by `scale`."""
        return (await self.capture("raw", region=region, scale=scale)).image

    async def capture(
        self,
        format: Format = "png",
        *,
        quality: int | None = None,
        region: Region | None = None,
        scale: float = 1,
    ) -> Observation:
        """Return a screenshot as a file's bytes. `quality` is JPEG's, from 1 to 100."""
        return _observation(
            await self.call(
                "screenshot", format=format, quality=quality, region=region, scale=scale
            )
        )

    async def action(self, action: object, *, scale: float = 1) -> None:
        """Send an action or a list of them, as `step` does, and wait for nothing."""
        await self.call("action", action=action, scale=scale)

    async def step(
        self,
        action: object = None,
        *,
        format: Format = "png",
        quality: int | None = None,
        scale: float = 1,
        timeout: Duration | None = None,
        settle: Duration | None = None,
    ) -> Observation:
        """Act, wait until the screen has changed and been still for `settle`, and return it.

        An action is Hutch's own, Anthropic's or OpenAI's. Its points are those of a picture at
        `scale`. The wait ends after `timeout`, which is no error.
        """
        picture = {"format": format, "quality": quality, "scale": scale}
        return _observation(
            await self.call("step", action=action, timeout=timeout, settle=settle, **picture)
        )

    async def get_clipboard(self) -> str:
        """Return the clipboard's text, which is empty if it has none."""
        text: str = await self.call("get_clipboard")
        return text

    async def set_clipboard(self, text: str) -> None:
        """Put up to 1 MiB of text on the clipboard."""
        await self.call("set_clipboard", text=text)

    async def windows(self) -> Sequence[Window]:
        """List the windows, the topmost first."""
        return [parse(Window, each) for each in await self.call("windows")]

    async def focus(self, window: Window | int) -> None:
        """Bring a window to the front, and give it the keyboard."""
        await self.call("focus", window=window.id if isinstance(window, Window) else window)

    async def launch(
        self,
        command: Command,
        *,
        cwd: StrPath | None = None,
        env: Mapping[str, str] | None = None,
        timeout: Duration | None = None,
    ) -> Window:
        """Start a shell string or an argv list, and return its window once that is drawn."""
        options = {"cwd": cwd, "env": env, "timeout": timeout}
        arguments = {key: value for key, value in options.items() if value is not None}
        complete_command(command, arguments)
        return parse(Window, await self.call("launch", **arguments))

    async def vnc(self) -> LiveView:
        """Offer the desktop on the host's 127.0.0.1, with a password that replaces the last."""
        return parse(LiveView, await self.call("vnc"))

    def _blocking(self) -> Desktop:
        return Desktop(self)


class Desktop(Recordable):
    """The desktop of a sandbox such as `gnome`. Points are pixels from the top left corner."""

    _twin: AsyncDesktop

    @property
    def mouse(self) -> Mouse:
        """Moves, clicks, drags and scrolls."""
        return Mouse(self._twin.mouse)

    @property
    def keyboard(self) -> Keyboard:
        """Types, and presses keys."""
        return Keyboard(self._twin.keyboard)

    screenshot = blocking(AsyncDesktop.screenshot)
    capture = blocking(AsyncDesktop.capture)
    action = blocking(AsyncDesktop.action)
    step = blocking(AsyncDesktop.step)
    get_clipboard = blocking(AsyncDesktop.get_clipboard)
    set_clipboard = blocking(AsyncDesktop.set_clipboard)
    windows = blocking(AsyncDesktop.windows)
    focus = blocking(AsyncDesktop.focus)
    launch = blocking(AsyncDesktop.launch)
    vnc = blocking(AsyncDesktop.vnc)
