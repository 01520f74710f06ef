"""The kernel of Hutch's python tool. It needs only the standard library of Python 3.8 or later.

Each line of stdin is a request: {"mark": ..., "code": ...}. The code writes straight to stdout and
stderr, as its child processes do. Among that output go the kernel's records, each the mark, a
letter, some base64 and a newline, and short enough for a pipe to take in one piece:

    B, E   the cell begins, and ends; on both streams
    V, T   part of its value, or of its traceback
    I, P   part of a picture, and that picture's end
"""

from __future__ import annotations

import ast
import binascii
import builtins
import importlib
import io
import json
import linecache
import os
import re
import signal
import sys
import traceback
import types

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

RECORD_BYTES = 3000
IMAGES_MAX = 16
IMAGE_BYTES_MAX = 15 << 18
IMAGE_SIDE_MAX = 2000
CO_COROUTINE = 0x80
CJK_FONTS = "NotoSans(CJK|SC)", "SourceHanSans", "wqy", "CJK|DroidSansFallback|msyh|simhei|uming"
LIBRARY = re.compile(
    rf"<frozen |{re.escape(os.path.dirname(os.__file__))}/|.*/(site|dist)-packages/"
)


class Reply:
    """The kernel's own hold on the two streams, which the code may close or redirect."""

    def __init__(self) -> None:
        self.streams = os.dup(1), os.dup(2)
        self.mark = b""

    def record(self, kind: bytes, data: bytes = b"", stream: int = 0) -> None:
        # A child such as node may have made the pipe, which it shares, non-blocking.
        os.set_blocking(self.streams[stream], True)
        os.write(self.streams[stream], self.mark + kind + binascii.b2a_base64(data))

    def announce(self, kind: bytes) -> None:
        self.record(kind, stream=0)
        self.record(kind, stream=1)

    def send(self, kind: bytes, data: bytes) -> None:
        for start in range(0, len(data), RECORD_BYTES):
            self.record(kind, data[start : start + RECORD_BYTES])

    def send_text(self, kind: bytes, text: str) -> None:
        self.send(kind, text.encode(errors="backslashreplace"))


class AfterImport:
    """A finder that adjusts modules once they are imported, so that none is imported for that."""

    def __init__(self, hooks: dict[str, Callable[[Any], None]]) -> None:
        self.hooks = hooks

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name not in self.hooks:
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec: Any = next(filter(None, (f.find_spec(name, path, target) for f in others)), None)
        if spec:
            execute = spec.loader.exec_module

            def execute_and_adjust(module: types.ModuleType) -> None:
                execute(module)
                if module.__name__ == name:
                    self.hooks[name](module)

            spec.loader.exec_module = execute_and_adjust
        return spec


def adjust_fonts(fonts: Any) -> None:
    import logging

    said: set[str] = set()

    def is_news(record: logging.LogRecord) -> bool:
        """A missing font is otherwise reported for every label."""
        count = len(said)
        said.add(record.getMessage())
        return len(said) > count

    logging.getLogger(fonts.__name__).addFilter(is_news)
    add_cjk_font(fonts)


def add_cjk_font(fonts: Any) -> None:
    installed = sorted(fonts.findSystemFonts(), key=lambda path: ("Regular" not in path, path))
    found = (path for name in CJK_FONTS for path in installed if re.search(name, path, re.I))
    path = next(found, None)
    if not path:
        return
    manager = fonts.fontManager
    if hasattr(manager, "_find_fonts_by_props"):
        # Not through rcParams, which styles, seaborn and the code itself overwrite.
        find = manager._find_fonts_by_props
        manager._find_fonts_by_props = lambda *given, **named: [*find(*given, **named), path]
    else:  # before 3.6, a text has only one font
        manager.addfont(path)
        sys.modules["matplotlib"].rcParams["font.sans-serif"].insert(0, manager.ttflist[-1].name)


def widen_tables(pandas: Any) -> None:
    """It takes this for a terminal of 80 columns, and would hide what does not fit."""
    pandas.set_option("display.max_columns", 50, "display.width", 200)


def is_instance(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def png_of_figure(figure: Any) -> bytes:
    file = io.BytesIO()
    dpi = min(figure.dpi, IMAGE_SIDE_MAX / max(figure.get_size_inches()))
    try:
        figure.savefig(file, format="png", dpi=dpi, bbox_inches="tight")
    finally:
        if "matplotlib.pyplot" in sys.modules:
            sys.modules["matplotlib.pyplot"].close(figure)
    return fitted(file.getvalue())


def fitted(png: bytes) -> bytes:
    """Models refuse a large picture, and with it the whole conversation."""
    side = max(int.from_bytes(png[at : at + 4], "big") for at in (16, 20))
    if side <= IMAGE_SIDE_MAX and len(png) <= IMAGE_BYTES_MAX:
        return png
    pillow = importlib.import_module("PIL.Image")
    return png_of_image(pillow.open(io.BytesIO(png)))


def png_of_image(image: Any) -> bytes:
    image = image.convert(image.mode if image.mode in ("1", "L", "RGB") else "RGBA")
    side = IMAGE_SIDE_MAX
    while True:
        file = io.BytesIO()
        image.thumbnail((side, side))
        image.save(file, "PNG", compress_level=3)
        if file.tell() <= IMAGE_BYTES_MAX:
            return file.getvalue()
        side = side * 2 // 3


def png_of(value: Any) -> bytes | None:
    if is_instance(value, "matplotlib.figure", "Figure"):
        return png_of_figure(value)
    if is_instance(value, "PIL.Image", "Image"):
        return png_of_image(value)
    png = value._repr_png_() if hasattr(type(value), "_repr_png_") else None
    png = png[0] if isinstance(png, tuple) else png
    png = binascii.a2b_base64(png) if isinstance(png, str) else png
    return fitted(png) if isinstance(png, bytes) and png.startswith(b"\x89PNG") else None


class Pictures:
    def __init__(self, reply: Reply) -> None:
        self.reply = reply
        self.count = 0
        os.environ["MPLBACKEND"] = "Agg"
        hooks: dict[str, Callable[[Any], None]] = {
            "matplotlib.font_manager": adjust_fonts,
            "matplotlib.pyplot": lambda m: setattr(m, "show", lambda *_, **__: self.show_open()),
            "matplotlib.figure": lambda module: self.take_over_show(module.Figure),
            "pandas": widen_tables,
            "PIL.Image": lambda module: self.take_over_show(module.Image),
        }
        sys.meta_path.insert(0, AfterImport(hooks))

    def take_over_show(self, kind: Any) -> None:
        kind.show = lambda picture, *_, **__: self.display(picture)

    def show(self, value: object) -> bool:
        """Returns whether it is a picture."""
        png = png_of(value)
        if png is None:
            return False
        self.count += 1
        if self.count > IMAGES_MAX:
            print(f"[hutch: a picture is left out; a call returns {IMAGES_MAX}]", file=sys.stderr)
        else:
            self.reply.send(b"I", png)
            self.reply.record(b"P")
        return True

    def display(self, *values: object) -> None:
        for value in values:
            if not self.show(value):
                print(repr(value))

    def show_open(self) -> None:
        pyplot: Any = sys.modules.get("matplotlib.pyplot")
        for number in pyplot.get_fignums() if pyplot else ():
            self.show(pyplot.figure(number))

    def close_open(self) -> None:
        if "matplotlib.pyplot" in sys.modules:
            sys.modules["matplotlib.pyplot"].close("all")


def describe(error: BaseException) -> str:
    """Its traceback, without the frames of the kernel and of libraries."""
    whole = traceback.TracebackException.from_exception(error)
    parts: list[Any] = [whole]
    for part in parts:
        part.stack[:] = [
            frame
            for frame in part.stack
            if frame.filename != __file__ and not LIBRARY.match(frame.filename)
        ]
        members = getattr(part, "exceptions", None) or ()
        parts += filter(None, (part.__cause__, part.__context__, *members))
    return "".join(whole.format())


def incarnation() -> int | None:
    """Differs in each copy of a memory snapshot, where Hutch's socket is bound anew."""
    try:
        return os.stat("/.hutch/run/guest.sock").st_mtime_ns
    except OSError:
        return None


class Kernel:
    def __init__(self) -> None:
        self.reply = Reply()
        self.pictures = Pictures(self.reply)
        self.main = types.ModuleType("__main__")
        self.pid = os.getpid()
        self.incarnation = incarnation()
        self.cells = 0
        self.running = False
        self.loop: Any = None

    def interrupt(self, *_: object) -> None:
        if self.running:
            raise KeyboardInterrupt

    def await_(self, coroutine: Any) -> Any:
        """The loop runs only for a cell that awaits, so that others can call asyncio.run()."""
        import asyncio

        if not self.loop or self.loop.is_closed():
            self.loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self.loop)
        task = self.loop.create_task(coroutine)
        try:
            return self.loop.run_until_complete(task)
        finally:
            if not task.done():
                task.cancel()
                self.loop.run_until_complete(asyncio.wait([task]))

    def evaluate(self, source: str) -> object:
        self.cells += 1
        name = f"<cell {self.cells}>"
        lines = io.StringIO(source + "\n", newline=None).readlines()
        linecache.cache[name] = len(source), None, lines, name

        def compiled(what: Any, mode: str, flags: int = 0) -> Any:
            flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
            return compile(what, name, mode, flags, dont_inherit=True)

        tree = compiled(source, "exec", ast.PyCF_ONLY_AST)
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        codes = [compiled(tree, "exec")]
        if last:
            codes.append(compiled(ast.Expression(last.value), "eval"))
        for code in codes:
            value = eval(code, vars(self.main))
            if code.co_flags & CO_COROUTINE:
                value = self.await_(value)
        return value

    def execute(self, source: str) -> None:
        try:
            value = self.evaluate(source)
            self.leave_if_forked(0)
            if value is not None:
                vars(builtins)["_"] = value
                if not self.pictures.show(value):
                    self.reply.send_text(b"V", repr(value))
        except SystemExit as exit:
            self.leave_if_forked(exit.code if isinstance(exit.code, int) else bool(exit.code))
            if exit.code:
                raise
        self.pictures.show_open()

    def leave_if_forked(self, status: int) -> None:
        if os.getpid() != self.pid:
            os._exit(status)

    def reseed_if_restored(self) -> None:
        before, self.incarnation = self.incarnation, incarnation()
        for name in ("random", "numpy.random") if before != self.incarnation else ():
            getattr(sys.modules.get(name), "seed", int)()

    def run(self, mark: str, code: str) -> None:
        self.reply.mark = mark.encode()
        self.pictures.count = 0
        signal.signal(signal.SIGINT, self.interrupt)
        importlib.invalidate_caches()  # for what was installed or written since the last cell
        if sys.stdin.closed:  # by exit()
            sys.stdin = open(os.devnull)  # noqa: SIM115
        try:
            try:
                self.running = True
                self.reply.announce(b"B")
                self.reseed_if_restored()
                self.execute(code)
            finally:
                self.running = False
        except BaseException as error:
            self.leave_if_forked(1)
            self.reply.send_text(b"T", describe(error))
            self.pictures.close_open()
        for stream in sys.stdout, sys.stderr:
            try:  # noqa: SIM105
                stream.flush()
            except Exception:  # the code may have put anything there
                pass
        self.reply.announce(b"E")

    def serve(self) -> None:
        requests = os.fdopen(os.dup(0), "rb")
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        streams: Any = sys.stdout, sys.stderr
        for stream in streams:
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        sys.argv = [""]
        sys.path[:] = ["", *(path for path in sys.path if path != os.path.dirname(__file__))]
        sys.modules["__hutch_kernel__"], sys.modules["__main__"] = sys.modules[__name__], self.main
        vars(builtins)["display"] = self.pictures.display
        for line in requests:
            try:
                request = json.loads(line)
            except ValueError:  # the part of a request that its sender did not live to finish
                continue
            self.run(**request)


if __name__ == "__main__":
    Kernel().serve()
