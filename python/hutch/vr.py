"""A sandbox's virtual headset and its two controllers."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .desktop import Format, Picture
from .options import Duration
from .recording import AsyncRecordable, Recordable
from .waiting import blocking

if TYPE_CHECKING:
    from PIL.Image import Image

Action = Mapping[str, Mapping[str, object]]  # by "head", "left" and "right"
State = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class StereoPair(Picture):
    """Both eyes of one frame. `image` and `data` have them side by side."""

    @functools.cached_property
    def left(self) -> Image:
        """The left eye, for Pillow or `numpy.asarray`."""
        return self.image.crop((0, 0, self.image.width // 2, self.image.height))

    @functools.cached_property
    def right(self) -> Image:
        """The right eye."""
        return self.image.crop((self.image.width // 2, 0, *self.image.size))

    @property
    def sequence(self) -> int:
        """The frame's number, for `observe(after=...)`."""
        return int(self.metadata["sequence"])


class AsyncVR(AsyncRecordable):
    """The asyncio twin of VR."""

    async def observe(
        self,
        after: int = 0,
        timeout: Duration | None = None,
        *,
        format: Format = "raw",
        quality: int | None = None,
        scale: float = 1,
    ) -> StereoPair:
        """Return the frame that is shown, once its `sequence` is greater than `after`."""
        return await self._look(
            "observe", after=after, timeout=timeout, format=format, quality=quality, scale=scale
        )

    async def step(
        self,
        action: Action | None = None,
        timeout: Duration | None = None,
        *,
        frames: int | None = None,
        format: Format = "raw",
        quality: int | None = None,
        scale: float = 1,
    ) -> StereoPair:
        """Act, and return a frame that the program began afterwards: number `frames`, or a later.

        `frames` is 2 by default. With no such frame within `timeout`, it raises SandboxTimeout.
        """
        picture = {"format": format, "quality": quality, "scale": scale}
        return await self._look("step", action=action, timeout=timeout, frames=frames, **picture)

    async def action(self, action: Action) -> State:
        """Set poses, buttons and axes, and return them all. What is left out keeps its value."""
        state: State = await self.call("action", action=action)
        return state

    async def state(self) -> State:
        """Return all poses, buttons and axes, as an action that would bring them back."""
        state: State = await self.call("state")
        return state

    async def reset(self) -> State:
        """Go back to the first poses, and let go of everything. The program runs on."""
        state: State = await self.call("reset")
        return state

    async def _look(self, method: str, **arguments: object) -> StereoPair:
        media = await self.call(method, **arguments)
        return StereoPair(media.data, media.media_type, media.metadata)

    def _blocking(self) -> VR:
        return VR(self)


class VR(Recordable):
    """The headset of a sandbox such as `vr/openxr`. +X is right, +Y is up, and -Z is forward."""

    _twin: AsyncVR

    observe = blocking(AsyncVR.observe)
    step = blocking(AsyncVR.step)
    action = blocking(AsyncVR.action)
    state = blocking(AsyncVR.state)
    reset = blocking(AsyncVR.reset)
