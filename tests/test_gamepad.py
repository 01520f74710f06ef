"""The control `gamepad`, as SDL's own testers and evtest see it."""

import asyncio
import contextlib
import itertools
import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import eventually
from hutch import AsyncSandbox, GamepadState, InvalidArgument, Sandbox, SandboxError
from image_layouts import Layout, base_layer

TEMPLATE = Path(__file__).with_name("bare-gamepad.toml")
FRAMES = Path(__file__).with_name("gamepad_frames.py").read_text()
TESTERS = "/usr/libexec/installed-tests/SDL2"
REST = dict.fromkeys(["lx", "ly", "rx", "ry", "lt", "rt"], 0)

# Our name, a game controller's, and a plain joystick's.
BUTTONS = [
    ("a", "a", "button 0"),
    ("b", "b", "button 1"),
    ("x", "x", "button 2"),
    ("y", "y", "button 3"),
    ("lb", "leftshoulder", "button 4"),
    ("rb", "rightshoulder", "button 5"),
    ("back", "back", "button 6"),
    ("start", "start", "button 7"),
    ("menu", "guide", "button 8"),
    ("ls", "leftstick", "button 9"),
    ("rs", "rightstick", "button 10"),
    ("left", "dpleft", "left"),
    ("right", "dpright", "right"),
    ("up", "dpup", "up"),
    ("down", "dpdown", "down"),
]
AXES = [
    ("lx", "leftx", 0),
    ("ly", "lefty", 1),
    ("lt", "lefttrigger", 2),
    ("rx", "rightx", 3),
    ("ry", "righty", 4),
    ("rt", "righttrigger", 5),
]


@pytest.fixture(scope="module")
def bare(shared):
    with shared(None).sandbox(template=TEMPLATE) as env:
        yield env


@pytest.fixture
def pad(bare):
    yield bare.gamepad
    bare.gamepad.release()


@contextlib.contextmanager
def running(env, command, sign):
    """Gives a function for the program's output so far, once `sign` is in that."""
    process = env.exec(f"exec {command} 2>&1", background=True)
    try:
        eventually(lambda: sign in env.logs(process.id))
        yield lambda: env.logs(process.id)
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def game(env, **options):
    """Gives a function that runs one frame, and returns what is pressed in it."""
    process = env.exec(["python3", "-c", FRAMES], **options)

    def frame():
        process.stdin.write("\n")
        line = process.stdout.readline()
        assert line, process.stderr.read()
        return line.strip()

    try:
        yield frame
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def both_testers(env):
    with (
        running(env, f"{TESTERS}/testgamecontroller", "device 0 added") as controller,
        running(env, f"{TESTERS}/testjoystick", "VID/PID") as joystick,
    ):
        yield controller, joystick


def test_each_button_arrives_in_two_programs_at_once(bare, pad):
    with both_testers(bare) as (controller, joystick):
        assert pad.state().readers == 2
        for name, _, _ in BUTTONS:
            pad.press(name, hold=0)
        eventually(lambda: controller().count("released") == len(BUTTONS))
        assert re.findall(r"button (\w+) pressed", controller()) == [row[1] for row in BUTTONS]
        plain = re.compile(r"(button \d+) down|hat 0 value:\s+INFO: +(left|right|up|down)")
        expected = [row[2] for row in BUTTONS]
        eventually(lambda: ["".join(each) for each in plain.findall(joystick())] == expected)


def test_each_axis_arrives_with_its_value_and_sign(bare, pad):
    def is_near(pattern, output, value):
        found = re.findall(pattern + r" (-?\d+)", output())
        return found and abs(int(found[-1]) / 32767 - value) < 0.005

    with both_testers(bare) as (controller, joystick):
        for turn in range(3):
            moves = {}
            for name, _, number in AXES:
                values = (0.5, 1, 0.2) if name[1] == "t" else (-1, 1, -0.1 - number / 10)
                moves[name] = values[(turn + number // 3) % 3]
            pad.hold(axes=moves)
            assert pad.state().axes == pytest.approx(moves)
            for name, mapped, number in AXES:
                value = moves[name]
                plain = value * 2 - 1 if name[1] == "t" else value
                eventually(lambda m=mapped, v=value: is_near(f"{m} changed to", controller, v))
                eventually(lambda n=number, v=plain: is_near(f"axis {n} value:", joystick, v))


def test_a_slow_game_sees_every_short_press(bare, pad):
    with game(bare) as frame:
        assert frame() == ""
        for button in "aab":
            pad.press(button, hold=0)
        pad.action(axes={"lx": -1, "rt": 1}, hold=0)
        time.sleep(0.1)
        seen = []
        eventually(lambda: seen.append(frame()) or (len(set(seen)) == 4 and not seen[-1]))
        changes = [state for state, _ in itertools.groupby(seen) if state]
        assert changes == ["a", "a", "b", "leftx=-1.0 righttrigger=1.0"]


def test_a_game_that_lags_skips_to_the_sticks_last_place(bare, pad):
    with game(bare) as frame:
        frame()
        for step in range(1, 101):
            pad.hold(axes={"lx": step / 100})
        seen = []
        eventually(lambda: seen.append(frame()) or seen[-1] == "leftx=1.0")
        assert len(set(seen)) <= 2


def test_a_later_program_of_any_user_finds_the_state(bare, pad):
    pad.hold(["y", "up"], {"ry": -0.5, "lt": 1})
    with game(bare, user="65534") as frame:
        assert frame().startswith("y dpup righty=-0.5")
        eventually(lambda: frame() == "y dpup righty=-0.5 lefttrigger=1.0")


def test_an_sdl_that_insists_on_udev_finds_it_too(hutch):
    with hutch.sandbox(template=TEMPLATE) as env:
        env.run("rm /run/host/container-manager")  # which SDL in its older versions ignores
        env.gamepad.hold(["start"])
        with game(env) as frame:
            assert frame() == "start"


def test_actions_lie_over_what_is_held(bare, pad):
    pad.hold(["lb", "left"], {"lx": 0.3})
    with game(bare) as frame:
        frame()
        pad.action(["a"], {"lx": -1}, hold=0)
        eventually(lambda: frame() == "a leftshoulder dpleft leftx=-1.0")
        eventually(lambda: frame() == "leftshoulder dpleft leftx=0.3")
    pad.release("LB", "right")
    assert pad.state() == GamepadState(["left"], REST | {"lx": 0.3}, 0)
    pad.release()
    assert pad.state() == GamepadState([], REST, 0)


def test_numbered_axes_are_a_plain_joysticks(pad):
    values = [0.1, 0.2, -1, 0.3, 0.4, 0, 1, -1]
    pad.hold(axes={f"axis{number}": value for number, value in enumerate(values)})
    axes = {"lx": 0.1, "ly": 0.2, "lt": 0, "rx": 0.3, "ry": 0.4, "rt": 0.5}
    assert pad.state() == GamepadState(["right", "up"], axes, 0)


def test_an_axis_may_be_a_number_of_numpys(pad):
    pad.hold(axes={"lx": SimpleNamespace(tolist=lambda: 0.5)})
    assert pad.state().axes["lx"] == 0.5


def test_a_program_without_sdl_sees_an_event_device(bare, pad):
    with running(bare, "stdbuf -oL evtest /dev/input/event0", "Testing") as output:
        pad.action(["b"], {"ly": -1}, hold=0)
        eventually(lambda: "(BTN_EAST), value 0" in output())
        assert "(ABS_Y), value -32768" in output()
        assert "vendor 0x45e product 0x28e" in output()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"buttons": ["a", "fire"]}, '"fire" is not one of a, b, x'),
        ({"buttons": ["a", "rt"]}, '"rt" is an axis'),
        ({"buttons": ["a", 1]}, "item 2: expected a string"),
        ({"buttons": ["left", "right"]}, "contradicts"),
        ({"buttons": ["a"], "axes": {"lx": 1, "axis0": 0}}, "contradicts"),
        ({"buttons": ["a"], "axes": {"lx": 1, "ly": 1.1}}, "ly: "),
        ({"buttons": ["a"], "axes": {"lt": -0.1}}, "lt: "),
        ({"buttons": ["a"], "axes": {"rx": "1"}}, "expected a number"),
        ({"buttons": ["a"], "axes": [1]}, "expected a table"),
        ({"buttons": ["a"], "pad": 2}, "pad"),
    ],
)
def test_one_bad_field_refuses_it_all(pad, arguments, words):
    for method in ("action", "hold"):
        with pytest.raises(InvalidArgument, match=words):
            pad.call(method, **arguments)
    assert pad.state() == GamepadState([], REST, 0)


def test_a_press_is_timed_and_bounded(pad):
    began = time.monotonic()
    pad.press("a")
    assert time.monotonic() - began >= 0.19
    with pytest.raises(InvalidArgument, match=r"hold: .*10"):
        pad.press("a", hold=11)


def test_a_press_ends_with_its_caller_or_with_hutchd(new_hutch):
    hutch = new_hutch().start()
    env = hutch.sandbox(template=TEMPLATE, detached=True)
    env.gamepad.hold(["x"])
    press = ["control", env.id, "gamepad", "press", json.dumps({"button": "a", "hold": 10})]
    with hutch.popen(*press) as caller:
        eventually(lambda: env.gamepad.state().buttons == ["a", "x"])
        caller.kill()
    eventually(lambda: env.gamepad.state().buttons == ["x"], seconds=5)
    with hutch.popen(*press, stderr=subprocess.DEVNULL):
        eventually(lambda: env.gamepad.state().buttons == ["a", "x"])
        hutch.kill()
    again = Sandbox.connect(env.id, home=hutch.start().home)
    assert again.gamepad.state().buttons == ["x"]


def test_a_stop_during_a_press_is_no_crash(hutch):
    with hutch.sandbox(template=TEMPLATE) as env, ThreadPoolExecutor() as threads:
        press = threads.submit(env.gamepad.press, "a", hold=10)
        eventually(lambda: env.gamepad.state().buttons)
        env.stop()
        with pytest.raises(SandboxError, match="stopped or deleted meanwhile"):
            press.result()


def test_services_snapshots_and_restarts_have_the_pad(hutch, tmp_path):
    template = tmp_path / "arcade.toml"
    template.write_text(
        f'extends = "{TEMPLATE}"\nuser = "65534"\nenv.LD_PRELOAD = "libm.so.6"\n'
        '[services.arcade]\ncommand = "exec evtest /dev/input/event0"\n'
    )
    with hutch.sandbox(template=template) as env:
        eventually(lambda: env.gamepad.state().readers == 1)
        env.gamepad.hold(["a"])
        with env.fork()[0] as copy:
            eventually(lambda: copy.gamepad.state() == GamepadState([], REST, 1))
            assert copy.run("echo $LD_PRELOAD").stdout == "libm.so.6:/.hutch/gamepad.so\n"
            copy.stop()
            with pytest.raises(SandboxError, match="stopped"):
                copy.gamepad.state()
            copy.start()
            eventually(lambda: copy.gamepad.state().readers == 1)


def test_every_account_has_a_pad_that_survives_a_crash(anyone):
    with anyone.sandbox(template=TEMPLATE) as env:
        env.gamepad.hold(["a"])
        env.run("kill -9 $(pgrep -fx /.hutch/gamepad)")

        def state():
            with contextlib.suppress(SandboxError):
                return env.gamepad.state()

        assert eventually(state) == GamepadState([], REST, 0)
        with running(env, "stdbuf -oL evtest /dev/input/event0", "Testing"):
            assert env.gamepad.state().readers == 1


def test_an_image_needs_nothing_for_it(hutch, tmp_path):
    layout = Layout(tmp_path / "layout")
    image = layout.tag("arcade", layout.add_manifest([base_layer()], User="app"))
    template = tmp_path / "image.toml"
    template.write_text(f'image = "{image}"\n[controls.gamepad]\n')
    with hutch.sandbox(template=template) as env:
        env.gamepad.hold(["a"])
        assert env.gamepad.state().buttons == ["a"]
        assert env.run('test -w /dev/input/event0 -a -r "$LD_PRELOAD"').returncode == 0


def test_the_library_asks_for_no_particular_libc(programs):
    library = programs.parent / "share/hutch/gamepad.so"
    listing = subprocess.check_output(["readelf", "-dW", "--dyn-syms", library], text=True)
    assert not re.search(r"NEEDED|GLIBC|UND (mem|str)", listing)
    assert "UND openat" in listing


def test_other_files_are_as_without_the_library(bare):
    assert bare.run("umask 027; : > /tmp/f; stat -c %a /tmp/f").stdout == "640\n"
    assert "No such file" in bare.run("cat /dev/input/event1", check=False).stderr
    assert bare.run("script -qc 'stty rows 7; stty size' /dev/null").stdout.split()[0] == "7"


def test_only_a_sandbox_with_the_control_has_any_of_it(hutch, env, bare):
    def offered(sandbox):
        tools = hutch.api("GET", f"/v1/tools?sandbox={sandbox.id}")[1]["tools"]
        return {tool["name"] for tool in tools}

    assert offered(bare) - offered(env) == {"gamepad"}
    assert not hasattr(env, "gamepad")
    assert env.run('test ! -e /dev/input && echo "[$LD_PRELOAD]"').stdout == "[]\n"
    with pytest.raises(InvalidArgument, match=r"gamepad: .*pads"):
        hutch.sandbox(template=TEMPLATE, controls={"gamepad": {"pads": 2}})


def test_a_model_presses_holds_and_releases(hutch, bare, pad):
    def tool(**arguments):
        return hutch.tool("gamepad", arguments, sandbox=bare.id)["content"][0]["text"]

    said = tool(action="hold", buttons=["rb"], rt="0.5", lx=0)
    assert said == "Done. Held now: rb rt=0.5. No program is reading the gamepad."
    with game(bare) as frame:
        eventually(lambda: "trigger" in frame())
        assert tool(buttons=["a"], ly=-1, rt=0, seconds=0.01) == "Done. Held now: rb rt=0.5."
        eventually(lambda: frame() == "a rightshoulder lefty=-1.0 righttrigger=0.5")
        assert tool(action="release") == "Done. Held now: nothing."
    assert "not one of" in tool(buttons=["jump"])


def test_a_release_ends_an_action_that_is_under_way(hutch, bare):
    async def play():
        env = await AsyncSandbox.connect(bare.id, home=hutch.home)
        action = asyncio.create_task(env.gamepad.action(["a", "b"], hold=10))
        while (await env.gamepad.state()).buttons != ["a", "b"]:
            assert not action.done()
        await env.gamepad.release("a")
        assert (await env.gamepad.state()).buttons == ["b"]
        action.cancel()

    asyncio.run(play())
    eventually(lambda: not bare.gamepad.state().buttons, seconds=5)
