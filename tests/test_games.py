"""The game templates from end to end, on stand-ins that have the layout of the real downloads."""

import hashlib
import zipfile
from pathlib import Path

import pytest
from PIL import ImageChops

from harness import eventually
from hutch import SetupError, prepare

TESTERS = Path("/usr/libexec/installed-tests/SDL2")
SMALL = {"vr": {"width": 160, "fps": 10, "ready_timeout": 60}}
FLAT = "games/gunspinning-gamepad"

# hello_xr ends with its input. Godot takes XR_KHR_vulkan_enable2, and xrizer the older extension.
HELLO_XR = "sleep infinity | hello_xr --graphics {} --space Stage"

GODOT = f"""#!/bin/sh
echo "Godot has $*"
{HELLO_XR.format("Vulkan2")}
"""

# It finds its data beside it, and the VR runtime as OpenVR does.
UNITY = r"""#!/bin/sh
set -eu
echo "Unity has $*"
cd "$(dirname "$0")/GunSpinningVR_Data"
case $* in
*"-vrmode None") exec sh -c 'chmod +x testgamecontroller && exec ./testgamecontroller' ;;
*"-vrmode OpenVR") cd "$(python3 -c 'import json, sys; print(json.load(sys.stdin)["runtime"][0])' \
    < "${XDG_CONFIG_HOME:-$HOME/.config}/openvr/openvrpaths.vrpath")" ;;
esac
exec sh bin/linux64/vrclient.so
"""


def vouched(path):
    return f"{path}@sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}"


def archive(path, files):
    """With no modes, as a zip from Windows has none, and the same bytes each time."""
    with zipfile.ZipFile(path, "w") as made:
        for name, content in files.items():
            made.writestr(zipfile.ZipInfo(name), content)
    return vouched(path)


def xrizer(folder):
    runtime = {"version.txt": "", "linux64/vrclient.so": HELLO_XR.format("Vulkan")}
    files = {f"xrizer-v0.5/bin/{name}": content for name, content in runtime.items()}
    return archive(folder / "xrizer-v0.5.zip", files)


def gunspinning(folder, top=""):
    data = ["testgamecontroller", "axis.bmp", "button.bmp", "controllermap.bmp"]
    files = {
        f"{top}GunSpinningVR_Data/{name}": (TESTERS / name).read_bytes()
        for name in [*data, "controllermap_back.bmp"]
    }
    return archive(folder / "gunspinning-vr-linux.zip", {f"{top}GunSpinningVR": UNITY, **files})


def set_up(hutch, template, folder, **inputs):
    options = [word for name, path in inputs.items() for word in ("--input", f"{name}={path}")]
    hutch.cli("setup", "--template", template, *options)
    for file in folder.iterdir():
        file.unlink()


@pytest.fixture
def shooter(coding, tmp_path):
    set_up(coding, "vr/gunspinning", tmp_path, game=gunspinning(tmp_path), xrizer=xrizer(tmp_path))
    return coding


def differ(one, other):
    return ImageChops.difference(one, other).getbbox() is not None


def play_in_the_headset(env):
    def step(x):
        return env.vr.step({"right": {"position": [x, 1.6, -0.6]}}, timeout=60)

    first, moved, back = step(0.1), step(-0.1), step(0.1)
    assert differ(first.left, first.right)
    assert differ(first.image, moved.image)
    assert not differ(first.image, back.image)


def test_open_saber(coding, tmp_path):
    game = tmp_path / "OpenSaber0.5.0.Linux.x86_64"
    game.write_text(GODOT)
    set_up(coding, "vr/opensaber", tmp_path, game=vouched(game))
    with coding.sandbox(template="vr/opensaber", controls=SMALL, network="offline") as env:
        play_in_the_headset(env)
        assert "Godot has --xr-mode on --rendering-driver vulkan" in env.logs("game")


def test_gunspinning_in_the_headset(shooter):
    with shooter.sandbox(template="vr/gunspinning", controls=SMALL, network="offline") as env:
        play_in_the_headset(env)
        assert "Unity has -force-vulkan" in env.logs("game")


def test_gunspinning_with_the_gamepad(shooter):
    with shooter.sandbox(template=FLAT, resolution="640x480", network="offline") as env:
        assert set(env.controls) == {"desktop", "gamepad"}
        assert "-screen-width 640 -screen-height 480 -vrmode None" in env.logs("game")
        eventually(lambda: env.gamepad.state().readers)
        eventually(lambda: len(env.desktop.screenshot().getcolors(1 << 16)) > 10)
        rest = env.desktop.screenshot()
        for held in ({"buttons": ["a"]}, {"axes": {"rx": 1}}):
            env.gamepad.hold(**held)
            eventually(lambda: differ(env.desktop.screenshot(), rest))
            env.gamepad.release()
            eventually(lambda: not differ(env.desktop.screenshot(), rest))


def test_other_archives(shooter, tmp_path):
    def build(game):
        prepare("vr/gunspinning", inputs={"game": game}, remember=False, progress=False)

    inputs = {"game": gunspinning(tmp_path, "GunSpinning VR 2.1/")}
    with shooter.sandbox(template="vr/gunspinning", inputs=inputs, services=False) as env:
        env.run("cd /opt/gunspinning; test -x GunSpinningVR -a -d GunSpinningVR_Data", check=True)
    game = tmp_path / "windows.zip"
    with pytest.raises(SetupError, match="Is it the zip for Linux"):
        build(archive(game, {"GunSpinningVR.exe": "MZ"}))
    game.write_bytes(game.read_bytes()[:50])
    with pytest.raises(SetupError, match="no whole zip"):
        build(vouched(game))


def test_the_game_is_asked_for_before_anything_is_built(new_hutch, tmp_path):
    hutch = new_hutch()
    for template in ("vr/gunspinning", FLAT):
        said = hutch.cli("create", "--template", template, check=False).stderr
        assert "demonixis.itch.io" in said
        assert f"`hutch setup --template {template} --input game=PATH`" in said
    assert list(hutch.home.glob("layers/*")) == []
