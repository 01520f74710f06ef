"""Shows what a long call is doing."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TextIO

from .errors import printable
from .waiting import BlockingWaiter

Listener = Callable[[str, str], object]
Progress = bool | TextIO | Listener | None

_CHECK_SECONDS = 0.1


class Watch(BlockingWaiter):
    """A listener whose `check` ends a blocking call by raising, even while the work is silent."""

    def __init__(self, show: Listener, check: Callable[[], None]) -> None:
        self._show = show
        self._check = check

    def __call__(self, kind: str, text: str) -> None:
        self._show(kind, text)

    async def ready(self, events: Mapping[int, int], timeout: float | None = None) -> None:
        self._check()
        await super().ready(events, _CHECK_SECONDS)


class _Display:
    """Prints each step. A terminal also gets one line, rewritten, with the latest activity."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._activity_shown = False

    def show(self, kind: str, text: str) -> None:
        if kind == "step":
            self.clear()
            print(f"hutch: {printable(text)}", file=self._stream, flush=True)
        elif text.strip() and self._stream.isatty():
            columns = os.get_terminal_size(self._stream.fileno()).columns or 80
            line = printable(text.strip().splitlines()[-1]).expandtabs()
            self.clear()
            print(f"  {line}"[: columns - 1], end="", file=self._stream, flush=True)
            self._activity_shown = True

    def clear(self) -> None:
        if self._activity_shown:
            print("\r\x1b[K", end="", file=self._stream, flush=True)
            self._activity_shown = False


@contextmanager
def listening(progress: Progress) -> Iterator[Listener]:
    """The function to call with each event's kind and text, for a `progress` argument."""
    target = sys.stderr if progress is True else progress
    if callable(target):
        yield target
    elif not target:
        yield lambda kind, text: None
    else:
        display = _Display(target)
        try:
            yield display.show
        finally:
            display.clear()
