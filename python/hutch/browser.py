"""A sandbox's browser: pages as text with refs, input to them, tabs and screenshots."""

from __future__ import annotations

import io
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from .controls import AsyncControl, Control
from .options import Duration
from .values import StrPath, parse
from .waiting import blocking

if TYPE_CHECKING:
    from PIL.Image import Image
    from typing_extensions import Unpack


class CallOptions(TypedDict, total=False):
    """`accept` says OK to a confirm or a prompt, and `answer` is the text for a prompt."""

    timeout: Duration | None
    accept: bool
    answer: str | None


class ActionOptions(CallOptions, total=False):
    """With `outline`, the Page that is returned has one."""

    outline: bool


@dataclass(frozen=True)
class PageEvent:
    """Something that has happened beside the page. A finished download has a `path`."""

    type: Literal["dialog", "download", "tab", "crash"]
    message: str
    path: str | None = None


@dataclass(frozen=True)
class Page:
    """The current tab, and what has happened since the last Page. `status` is HTTP's."""

    tab: int
    url: str
    title: str
    status: int | None
    loading: bool
    events: Sequence[PageEvent]
    outline: str | None = field(repr=False)

    @property
    def downloads(self) -> list[str]:
        """The paths in the sandbox of the downloads that have finished."""
        return [event.path for event in self.events if event.path]


@dataclass(frozen=True)
class Tab:
    """A tab, known by its number."""

    tab: int
    url: str
    title: str
    current: bool


class AsyncBrowser(AsyncControl):
    """The asyncio twin of Browser."""

    async def _act(self, method: str, options: ActionOptions, /, **arguments: object) -> Page:
        page = await self.call(method, **arguments, **options)
        events = [parse(PageEvent, {"path": None, **event}) for event in page["events"]]
        return parse(Page, {**page, "events": events})

    async def navigate(self, url: str, **options: Unpack[ActionOptions]) -> Page:
        """Open a URL, or a file of the sandbox by its absolute path, and wait for its load."""
        return await self._act("navigate", options, url=url)

    async def back(self, **options: Unpack[ActionOptions]) -> Page:
        """Go to the tab's earlier page."""
        return await self._act("back", options)

    async def forward(self, **options: Unpack[ActionOptions]) -> Page:
        """Go to the tab's later page."""
        return await self._act("forward", options)

    async def reload(self, **options: Unpack[ActionOptions]) -> Page:
        """Load the page again."""
        return await self._act("reload", options)

    async def page(self, **options: Unpack[ActionOptions]) -> Page:
        """Describe the page as it is."""
        return await self._act("page", options)

    async def outline(self, **options: Unpack[CallOptions]) -> str:
        """Return the page as text. Each line starts with a ref, such as `e12`."""
        text: str = await self.call("outline", **options)
        return text

    async def wait(self, text: str, **options: Unpack[ActionOptions]) -> Page:
        """Wait until the outline has `text`."""
        return await self._act("wait", options, text=text)

    async def click(
        self,
        target: str,
        *,
        button: Literal["left", "right", "middle"] = "left",
        count: int = 1,
        **options: Unpack[ActionOptions],
    ) -> Page:
        """Scroll an element into view, click it, and wait for what follows."""
        return await self._act("click", options, target=target, button=button, count=count)

    async def hover(self, target: str, **options: Unpack[ActionOptions]) -> Page:
        """Move the mouse over an element."""
        return await self._act("hover", options, target=target)

    async def fill(
        self, target: str, text: str, *, submit: bool = False, **options: Unpack[ActionOptions]
    ) -> Page:
        """Replace a field's text, and with `submit` press Enter."""
        return await self._act("fill", options, target=target, text=text, submit=submit)

    async def select(self, target: str, *choices: str, **options: Unpack[ActionOptions]) -> Page:
        """Choose the options of a <select> that have these labels or values."""
        return await self._act("select", options, target=target, options=choices)

    async def press(
        self, keys: str, *, target: str | None = None, **options: Unpack[ActionOptions]
    ) -> Page:
        """Press a key or a chord, such as "ctrl+a", in `target` or wherever the focus is."""
        return await self._act("press", options, keys=keys, target=target)

    async def upload(self, target: str, *paths: StrPath, **options: Unpack[ActionOptions]) -> Page:
        """Give files of the sandbox to a file input."""
        return await self._act(
            "upload", options, target=target, paths=[os.fspath(path) for path in paths]
        )

    async def evaluate(self, script: str, **options: Unpack[CallOptions]) -> Any:
        """Run JavaScript in the page, and return its last value as JSON has it."""
        return await self.call("evaluate", script=script, **options)

    async def tabs(self) -> Sequence[Tab]:
        """List the tabs, the oldest first."""
        return [parse(Tab, each) for each in await self.call("tabs")]

    async def open_tab(self, url: str | None = None, **options: Unpack[ActionOptions]) -> Page:
        """Open a tab, which becomes the current one."""
        return await self._act("open_tab", options, url=url)

    async def switch_tab(self, tab: int, **options: Unpack[ActionOptions]) -> Page:
        """Make the tab with this number the current one."""
        return await self._act("switch_tab", options, tab=tab)

    async def close_tab(self, tab: int | None = None, **options: Unpack[ActionOptions]) -> Page:
        """Close a tab, by default the current one."""
        return await self._act("close_tab", options, tab=tab)

    async def capture(
        self,
        format: Literal["png", "jpeg"] = "png",
        *,
        full_page: bool = False,
        quality: int | None = None,
        **options: Unpack[CallOptions],
    ) -> bytes:
        """Return a screenshot as a file's bytes. `quality` is JPEG's, from 1 to 100."""
        picture = {"format": format, "full_page": full_page, "quality": quality}
        return bytes((await self.call("screenshot", **picture, **options)).data)

    async def screenshot(self, *, full_page: bool = False, **options: Unpack[CallOptions]) -> Image:
        """Return what is in view, or all of the page, for Pillow."""
        from PIL import Image

        data = await self.capture(full_page=full_page, **options)
        return Image.open(io.BytesIO(data), formats=["PNG"])

    def _blocking(self) -> Browser:
        return Browser(self)


class Browser(Control):
    """The browser of a sandbox such as `browser`. A target is a ref or a CSS selector."""

    _twin: AsyncBrowser

    navigate = blocking(AsyncBrowser.navigate)
    back = blocking(AsyncBrowser.back)
    forward = blocking(AsyncBrowser.forward)
    reload = blocking(AsyncBrowser.reload)
    page = blocking(AsyncBrowser.page)
    outline = blocking(AsyncBrowser.outline)
    wait = blocking(AsyncBrowser.wait)
    click = blocking(AsyncBrowser.click)
    hover = blocking(AsyncBrowser.hover)
    fill = blocking(AsyncBrowser.fill)
    select = blocking(AsyncBrowser.select)
    press = blocking(AsyncBrowser.press)
    upload = blocking(AsyncBrowser.upload)
    evaluate = blocking(AsyncBrowser.evaluate)
    tabs = blocking(AsyncBrowser.tabs)
    open_tab = blocking(AsyncBrowser.open_tab)
    switch_tab = blocking(AsyncBrowser.switch_tab)
    close_tab = blocking(AsyncBrowser.close_tab)
    capture = blocking(AsyncBrowser.capture)
    screenshot = blocking(AsyncBrowser.screenshot)
