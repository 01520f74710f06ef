"""The template `gnome`, and what the desktop's input does to real applications."""

import base64
import contextlib
import io
import shutil
import socket
import struct
import subprocess
import sys

import pytest
from PIL import Image

from harness import ROOT, eventually
from hutch import Conflict

pytestmark = pytest.mark.coding


@pytest.fixture(scope="module")
def gnome(shared):
    with shared(None).sandbox(template="gnome", resolution="1600x900", network="offline") as env:
        yield env


@pytest.fixture
def desktop(gnome):
    yield gnome.desktop
    for window in gnome.desktop.windows():
        # Until it has gone, it keeps its name on the bus from the next one.
        gnome.run(f"kill -KILL {window.pid}; tail -s 0.05 --pid {window.pid} -f /dev/null")
    eventually(lambda: not gnome.desktop.windows())


def holds(env, path, text):
    return env.run(["cat", path]).stdout == text


def save(env, path, text):
    """The editor ignores Ctrl+S while it is busy, and ends a file with a line break."""

    def is_saved():
        env.desktop.step({"keyboard": {"keys": "ctrl+s"}})
        return holds(env, path, text + "\n")

    with contextlib.suppress(AssertionError):  # the comparison below says more
        eventually(is_saved, 60)
    assert env.files.read_text(path) == text + "\n"


def is_sky(pixel):
    red, green, blue = pixel
    return blue > green > red


def test_ready_means_that_it_takes_input(gnome):
    """It is the first test, so the desktop has only just started."""

    def shows_overview():
        return not is_sky(gnome.desktop.screenshot().getpixel((5, 200)))

    assert not shows_overview()
    gnome.desktop.keyboard.press("super")
    eventually(shows_overview)
    gnome.desktop.keyboard.press("esc")
    eventually(lambda: not shows_overview())


def test_the_example(hutch, gnome, tmp_path):
    folder = shutil.copytree(ROOT / "examples/desktop", tmp_path / "example")
    env = hutch.env | {"PYTHONPATH": str(ROOT / "python")}
    output = subprocess.check_output([sys.executable, "screenshot.py"], cwd=folder, env=env)
    assert output.startswith(b"jq-")
    with Image.open(folder / "desktop.png") as picture:
        assert picture.size == (1920, 1080)
        # Between the top bar and the dock there is only the sky: no dialog, banner or overview.
        sky = picture.crop((0, 40, 1920, 560))
        assert all(is_sky(colour) for _, colour in sky.getcolors())


def test_every_character_arrives_every_time(gnome, desktop):
    line = "Žluťoučký 你好 🙂\n"
    desktop.launch(["gnome-text-editor", "typed.txt"])
    for _ in range(100):
        desktop.keyboard.type(line)
    rest = "".join(map(chr, [*range(0x4E00, 0x4E00 + 300), 10, *range(32, 127), *range(161, 384)]))
    desktop.keyboard.type(rest)
    save(gnome, "typed.txt", line * 100 + rest)


def test_the_clipboard_goes_both_ways(gnome, desktop):
    text = "".join(f"{number} 你好\n" for number in range(100)) + "end"
    desktop.launch(["gnome-text-editor", "pasted.txt"])
    desktop.set_clipboard(text)
    desktop.keyboard.press("ctrl+v")
    save(gnome, "pasted.txt", text)
    desktop.action(
        [{"keyboard": {"text": "!", "keys": "ctrl+a"}}, {"keyboard": {"keys": "ctrl+c"}}]
    )

    def is_copied():
        with contextlib.suppress(Conflict):  # while the editor is busy
            return desktop.get_clipboard() == text + "!"

    eventually(is_copied, 60)


def test_windows_are_moved_focused_and_typed_into(gnome, desktop):
    terminal = desktop.launch("gnome-terminal")
    desktop.mouse.drag([(terminal.x + 150, terminal.y + 20), (200, 100)])
    files = desktop.launch(["nautilus", "/usr"])
    top, below = desktop.windows()
    assert (top.id, top.title, top.focused) == (files.id, "usr", True)
    assert (below.id, below.x, below.y, below.focused) == (terminal.id, 50, 80, False)
    desktop.action([{"mouse": {"left_click": [100, 300]}}, {"keyboard": {"text": "echo é > e\n"}}])
    eventually(lambda: holds(gnome, "e", "é\n"))
    desktop.focus(files)
    eventually(lambda: desktop.windows()[0] == top)


def test_a_click_on_a_tools_picture_lands_on_what_it_showed(hutch, gnome, desktop):
    def tool(name, **arguments):
        result = hutch.api("POST", f"/v1/tools/{name}?sandbox={gnome.id}", arguments)[1]
        return Image.open(io.BytesIO(base64.b64decode(result["content"][1]["data"])))

    before = tool("screenshot")
    assert before.size == (1280, 720)
    dock = [before.getpixel((x, 690)) for x in range(1280)]
    cabinet = [x for x, (red, _, blue) in enumerate(dock) if blue > 200 and red < 100]
    after = tool("mouse", x=cabinet[len(cabinet) // 2], y=690)
    assert after.tobytes() != before.tobytes()
    (window,) = eventually(desktop.windows)
    assert window.application == "org.gnome.Nautilus"
    eventually(lambda: desktop.windows()[0].focused)
    tool("keyboard", keys="ctrl+l")
    tool("keyboard", text="/etc", keys="enter")
    eventually(lambda: desktop.windows()[0].title == "etc")


def vnc_screen(port, password):
    """The screen's size, or None if the server refuses."""
    key = bytes(int(f"{byte:08b}"[::-1], 2) for byte in password.encode().ljust(8, b"\0"))
    encrypt = ["openssl", "enc", "-des-ede3", "-nopad", "-K", key.hex() * 3]
    with socket.create_connection(("127.0.0.1", port), 20) as link, link.makefile("rb") as answer:
        link.sendall(answer.read(12))
        assert answer.read(2) == b"\1\2"  # a password is the only way in
        link.sendall(b"\2")
        link.sendall(subprocess.check_output(encrypt, input=answer.read(16)))
        if answer.read(4) != bytes(4):
            return None
        link.sendall(b"\1")
        return struct.unpack(">HH", answer.read(4))


def test_the_live_view_needs_its_latest_password(gnome):
    assert vnc_screen(gnome.forward(5900).host_port, "") is None
    old, view = gnome.desktop.vnc(), gnome.desktop.vnc()
    assert (view.host, view.port) == ("127.0.0.1", old.port)
    assert vnc_screen(view.port, old.password) is None
    assert vnc_screen(view.port, view.password) == (1600, 900)


def test_windows_outlast_a_crash_of_the_shell(gnome, desktop):
    terminal = desktop.launch("gnome-terminal")
    gnome.run("rm $XDG_RUNTIME_DIR/ready; kill -KILL $(pidof gnome-shell)", check=True)
    eventually(lambda: gnome.run("test -e $XDG_RUNTIME_DIR/ready").returncode == 0, 60)
    desktop.focus(terminal)
    desktop.keyboard.type("echo alive > after\n")
    eventually(lambda: holds(gnome, "after", "alive\n"))
