"""An action and a screenshot at 1920x1080, beside xdotool and ImageMagick on the same desktop."""

import itertools
from functools import partial
from pathlib import Path

from hutch import Sandbox
from hutch.desktop import Format

from .measure import Contender, compare

TEMPLATE = Path(__file__).with_name("desktop.toml")


def steps() -> None:
    with Sandbox(template=TEMPLATE) as env:
        env.desktop.launch(["nautilus", "/usr/share"])
        env.desktop.launch(["gnome-text-editor", "/usr/share/common-licenses/GPL-3"])
        places = itertools.cycle([100, 200])

        def theirs(format: str) -> bytes:
            """Through a file in memory, which is quicker than import's stdout."""
            file = f"/dev/shm/screen.{format}"
            grab = f"import -silent -window root -depth 8 {file}"
            env.run(f"xdotool mousemove {next(places)} 500 && {grab}", check=True)
            return env.files.read_bytes(file)

        def ours(format: Format) -> bytes | bytearray:
            action = {"mouse": {"move": (next(places), 500)}}
            return env.desktop.step(action, format=format, timeout=0).data

        def as_image() -> None:
            env.desktop.mouse.move(next(places), 500)
            env.desktop.screenshot()

        contenders = [
            Contender("xdotool and import, raw", partial(theirs, "ppm")),
            Contender("xdotool and import, PNG", partial(theirs, "png")),
            Contender("step, raw", partial(ours, "raw"), target=0.1),
            Contender("step, PNG", partial(ours, "png")),
            Contender("step, JPEG", partial(ours, "jpeg")),
            Contender("mouse.move, then screenshot as a PIL image", as_image),
        ]
        compare("Move the mouse and get a 1080p screenshot, from Python", contenders, 12)


def cold_start() -> None:
    start = Contender("gnome", lambda: Sandbox(template="gnome").terminate())
    compare("Start a desktop until it takes input; the aim is under 4,000 ms", [start], 2)
