"""The control `vr` with no Monado, and the template `vr/openxr` with Debian's hello_xr."""

import array
import asyncio
import base64
import io
import json
import math
import os
import re
import struct
import subprocess
import time

import pytest
from PIL import Image, ImageChops

from harness import ROOT, eventually
from hutch import AsyncSandbox, InvalidArgument, Sandbox, SandboxError, SandboxTimeout, SetupError
from test_desktop import IMPOSTOR, report

BARE = ROOT / "tests/bare-headset.toml"
HELLO = "hello_xr -g Vulkan2 < <(sleep infinity)"  # it ends when its stdin does
WIDTH, HEIGHT = 160, 180
FOCAL = WIDTH / 2 / math.tan(math.radians(85 / 2))  # pixels
EYES_APART = 0.063
PATIENCE = 60
DATA, SIGHT = 102, 500  # types of frame


@pytest.fixture(scope="module")
def bare(shared):
    with shared(None).sandbox(template=BARE) as env:
        yield env


def test_what_is_left_out_keeps_its_value(bare):
    rest = bare.vr.reset()
    assert rest["head"] == {"position": [0, 1.6, 0], "orientation": [0, 0, 0, 1]}
    bare.vr.action({"left": {"a_click": True, "thumbstick": array.array("d", [-1, 0.25])}})
    state = bare.vr.action({"left": {"active": False}, "head": {"orientation": (0, 3, 0, 4)}})
    changes = {"a_click": True, "thumbstick": [-1, 0.25], "active": False}
    assert state == bare.vr.state()
    assert state["left"] == rest["left"] | changes
    assert state["head"] == rest["head"] | {"orientation": [0, 0.6, 0, 0.8]}
    assert state["right"] == rest["right"]
    assert bare.vr.reset() == rest
    assert bare.vr.action(state) == state


def test_angles_are_yaw_then_pitch_then_roll(bare):
    half = math.sqrt(0.5)
    for angles, orientation in [
        ([90, 0, 0], [0, half, 0, half]),
        ([90, 90, 0], [0.5, 0.5, -0.5, 0.5]),
        ([0, 90, 90], [0.5, -0.5, 0.5, 0.5]),
        ([90, 90, 90], [half, 0, 0, half]),
    ]:
        state = bare.vr.action({"right": {"angles": angles}})
        assert state["right"]["orientation"] == pytest.approx(orientation, abs=1e-6)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"position": [0, 1]}, "right: position: expected a list of 3 numbers"),
        ({"position": [0, "1", 0]}, "item 2: expected a number"),
        ({"position": [1e300, 0, 0]}, "must be at most 10000"),
        ({"orientation": [0, 0, 0, 0]}, "it has no length"),
        ({"orientation": [0, 0, 0, 1], "angles": [0, 0, 0]}, "not both"),
        ({"trigger_value": 1.5}, "trigger_value: must be at most 1"),
        ({"thumbstick": [0, -2]}, "must be at least -1"),
        ({"a_click": 1}, "expected true or false"),
        ({"a_clik": True}, "a_click"),
        ([0, 0, 0], "expected a table"),
    ],
)
def test_one_bad_field_rejects_the_whole_action(bare, bad, message):
    rest = bare.vr.reset()
    for method in (bare.vr.action, bare.vr.step):
        with pytest.raises(InvalidArgument, match=message):
            method({"head": {"position": [1, 1, 1]}, "right": bad})
    assert bare.vr.state() == rest


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"width": 5000}, "width: must be at most 1344"),
        ({"hz": 0}, "hz: must be at least 1"),
        ({"game_command": 5}, "game_command: "),
        ({"game_cwd": "here"}, "game_cwd: "),
        ({"game_comand": "x"}, "game_command"),
    ],
)
def test_a_bad_key_is_refused_before_anything_is_built(new_hutch, keys, message):
    with pytest.raises(InvalidArgument, match=message):
        new_hutch().start().sandbox(template="vr/openxr", controls={"vr": keys})


def test_a_game_is_a_service_that_must_show_a_frame(hutch):
    game = {"game_command": 'echo "$WORD in $PWD"; exit 3', "game_env": {"WORD": "lost"}}
    with pytest.raises(SetupError, match=r'(?s)"game" exited with status 3.*lost in /tmp'):
        hutch.sandbox(template=BARE, controls={"vr": game | {"game_cwd": "/tmp"}})
    game = {"game_command": ["sleep", "60"], "ready_timeout": 0.1}
    with pytest.raises(SetupError, match="no OpenXR program has shown a frame"):
        hutch.sandbox(template=BARE, controls={"vr": game})


def test_with_no_program_there_is_no_frame(bare):
    with pytest.raises(SandboxTimeout, match="action was taken, but no OpenXR program"):
        bare.vr.step({"head": {"position": [1, 2, 3]}}, timeout=0.05)
    assert bare.vr.state()["head"]["position"] == [1, 2, 3]


def test_a_program_is_turned_away_if_monado_fails(hutch, bare):
    connect = "import socket as s; c = s.socket(s.AF_UNIX); c.connect('/dev/shm/monado_comp_ipc')"
    ran = bare.run(["python3", "-c", f"{connect}; print(c.recv(1))"], timeout=PATIENCE)
    assert ran.stdout == "b''\n"
    assert "cannot reach Monado" in hutch.cli("logs", bare.id, "vr").stderr


def test_poses_outlive_hutchd(new_hutch):
    hutch = new_hutch().start()
    hutch.cli("create", "--template", BARE, "--name", "kept")
    hutch.cli("control", "kept", "vr", "action", '{"action": {"left": {"b_touch": true}}}')
    hutch.kill()
    assert json.loads(hutch.cli("control", "kept", "vr", "state").stdout)["left"]["b_touch"]


def frame(kind, payload):
    return struct.pack("<2I", len(payload), kind) + payload


def test_nothing_that_the_guest_says_is_trusted(hutch):
    def told(answer, method):
        impostor = env.exec(["python3", "-c", IMPOSTOR.replace("5899", "5891"), answer.hex()])
        impostor.stdout.readline()
        try:
            return method()
        finally:
            impostor.wait()

    sight = frame(SIGHT, struct.pack("<I3QI", 0, *[2**64 - 1] * 3, 0))
    with hutch.sandbox(template=BARE, services=False) as env:
        for answer, method in [
            (frame(SIGHT, b"short"), env.vr.observe),
            (sight + sight, env.vr.observe),
            (sight + report(1 << 16, 1 << 16, 12), env.vr.step),
            (frame(DATA, bytes(375)), env.vr.state),
        ]:
            with pytest.raises(SandboxError, match="makes no sense"):
                told(answer, method)
        no_numbers = frame(DATA, b"\xff" * 376)
        assert told(no_numbers, env.vr.state)["head"]["position"] == [None] * 3


def test_only_a_headset_has_its_tools(hutch, env, bare):
    def offered(sandbox):
        tools = hutch.api("GET", f"/v1/tools?sandbox={sandbox.id}")[1]["tools"]
        return {tool["name"] for tool in tools}

    assert offered(bare) - offered(env) == {"vr_observe", "vr_step"}
    assert not hasattr(env, "vr")


def test_the_template_is_listed_by_its_whole_name(hutch):
    assert re.search(r"^vr/openxr ", hutch.cli("templates").stdout, re.MULTILINE)


@pytest.fixture(scope="module")
def hello(shared, tmp_path_factory):
    template = tmp_path_factory.mktemp("vr") / "hello.toml"
    template.write_text(
        f'extends = "vr/openxr"\n[controls.vr]\nwidth = {WIDTH}\ngame_command = "{HELLO}"\n'
        'game_user = "nobody"\n[controls.gamepad]\n'
    )
    with shared(None).sandbox(template=template, network="offline") as env:
        yield env


@pytest.fixture
def vr(hello):
    """hello_xr draws a cube 2 m before the head, and one of 10 cm in each hand."""
    hello.vr.reset()
    hello.vr.step({"left": {"active": False}, "right": held_at(0)}, PATIENCE, frames=5)
    return hello.vr


def held_at(x):
    """Below the cube that follows the head. Its near face is 45 cm from the eyes."""
    return {"position": [x, 1.45, -0.5]}


def face(eye, left=10):
    """How far right the blue face of the hand's cube is, and how wide. The edges have others."""
    red, _, blue = eye.crop((left, HEIGHT * 6 // 10, WIDTH - 10, HEIGHT)).split()
    box = ImageChops.subtract(blue, red).point(lambda value: value > 128).getbbox()
    return box and ((box[0] + box[2]) / 2 + left - WIDTH / 2, box[2] - box[0])


def faces_for(x, size=0.1):
    """What the two eyes should see of a cube that is `x` to the right of the head."""
    scale = FOCAL / (0.5 - size / 2)
    offsets = (EYES_APART / 2, -EYES_APART / 2)
    return [pytest.approx(((x + offset) * scale, size * scale), abs=2) for offset in offsets]


def faces(pair):
    return [face(pair.left), face(pair.right)]


@pytest.mark.coding
def test_the_eyes_differ_by_parallax(vr):
    pair = vr.observe()
    assert pair.left.size == pair.right.size == (WIDTH, HEIGHT)
    assert faces(pair) == faces_for(0)
    assert face(pair.left)[0] - face(pair.right)[0] > 10


@pytest.mark.coding
def test_every_step_shows_its_own_action_to_both_eyes(vr):
    for turn in range(30):
        x, squeeze = (turn % 5 - 2) / 10, turn % 2
        pair = vr.step({"right": held_at(x) | {"squeeze_force": squeeze}}, PATIENCE)
        assert faces(pair) == faces_for(x, 0.05 if squeeze else 0.1)
        assert pair.metadata["frame_time"] > pair.metadata["input_time"]


@pytest.mark.coding
def test_the_very_first_frame_after_an_action_has_its_pose(vr):
    """A count of frames that was one too early would show here."""
    for x in [-0.1, 0.1] * 15:
        assert faces(vr.step({"right": held_at(x)}, PATIENCE, frames=1)) == faces_for(x)


@pytest.mark.coding
def test_the_head_moves_the_view(vr):
    assert faces(vr.step({"head": {"position": [0.08, 1.6, 0]}}, PATIENCE)) == faces_for(-0.08)
    turned = vr.step({"head": {"position": [0, 1.6, 0], "angles": [20, 0, 0]}}, PATIENCE)
    middle = sum(face(eye, left=WIDTH // 2)[0] for eye in (turned.left, turned.right)) / 2
    assert middle == pytest.approx(FOCAL * math.tan(math.radians(20)), abs=2)


@pytest.mark.coding
def test_each_hand_is_its_own(vr):
    assert faces(vr.step({"right": {"active": False}}, PATIENCE)) == [None, None]
    assert faces(vr.step({"left": held_at(-0.1) | {"active": True}}, PATIENCE)) == faces_for(-0.1)


@pytest.mark.coding
def test_frames_are_numbered(vr):
    first = vr.observe()
    assert vr.observe(first.sequence + 3, PATIENCE).sequence > first.sequence + 3
    with pytest.raises(SandboxTimeout, match="no such frame within"):
        vr.observe(first.sequence + 10**6, 0.05)


@pytest.mark.coding
def test_every_front_door_gives_the_same_picture(hutch, hello, vr, tmp_path):
    raw = vr.observe()
    assert vr.observe(format="png").image.tobytes() == raw.image.tobytes()
    assert vr.observe(format="jpeg", scale=0.5).right.size == (WIDTH // 2, HEIGHT // 2)
    hutch.cli("control", hello.id, "vr", "observe", '{"eye": "right"}', "--output", tmp_path / "r")
    assert Image.open(tmp_path / "r").tobytes() == raw.right.tobytes()

    async def observe():
        return await (await AsyncSandbox.connect(hello.id)).vr.observe()

    assert asyncio.run(observe()).data == raw.data
    picture = hutch.tool("vr_observe", {}, sandbox=hello.id)["content"][1]["data"]
    assert Image.open(io.BytesIO(base64.b64decode(picture))).tobytes() == raw.image.tobytes()
    text, picture = hutch.tool("vr_step", {"right": held_at(0.1)}, sandbox=hello.id)["content"]
    assert "right: position [0.1, 1.45, -0.5] orientation [0, 0, 0, 1]" in text["text"]
    assert face(Image.open(io.BytesIO(base64.b64decode(picture["data"])))) == faces_for(0.1)[0]
    assert hello.desktop.screenshot().size == (1280, 720)


@pytest.mark.coding
def test_a_recording_has_each_action_and_its_picture(vr, tmp_path):
    action = {"right": held_at(0.2)}
    with vr.record(tmp_path):
        pair = vr.step(action, PATIENCE)
    lines = [json.loads(line) for line in (tmp_path / "actions.jsonl").read_text().splitlines()]
    assert [line["action"] for line in lines] == [None, action]
    assert Image.open(tmp_path / lines[1]["picture"]).tobytes() == pair.image.tobytes()


@pytest.mark.coding
@pytest.mark.skipif(os.geteuid() != 0, reason="only root saves a sandbox's memory")
def test_a_copy_with_memory_plays_on(hutch, hello, vr):
    hello.gamepad.hold(["a"])
    with hutch.sandbox(snapshot=hello.snapshot(state="memory")) as copy:
        assert copy.gamepad.state().buttons == ["a"]
        assert faces(copy.vr.step(timeout=PATIENCE)) == faces_for(0)
        assert faces(copy.vr.step({"right": held_at(0.1)}, PATIENCE)) == faces_for(0.1)
    assert faces(vr.step(timeout=PATIENCE)) == faces_for(0)


@pytest.mark.coding
def test_programs_on_vulkan_and_opengl_come_and_go(coding, tmp_path):
    def switches():
        return env.run("grep ctxt /proc/$(pgrep -x vr)/status", check=True).stdout

    def play(x, command=HELLO):
        program = env.exec(command)
        env.vr.step({"right": held_at(0.2)}, PATIENCE, frames=5)
        assert faces(env.vr.step({"right": held_at(x)}, PATIENCE)) == faces_for(x)
        return program

    def has_no_frame():
        try:
            return not env.vr.observe(timeout=0)
        except SandboxTimeout:
            return True

    with Sandbox(template="vr/openxr", controls={"vr": {"height": HEIGHT}}) as env:
        env.vr.action({"left": {"active": False}})
        eventually(lambda: switches() == (time.sleep(0.2) or switches()))
        assert env.run("pgrep monado").returncode == 1
        program = play(-0.1)
        env.vr.action({"right": {"b_click": True}})  # it ends hello_xr's session
        eventually(has_no_frame)
        program.kill()
        env.vr.action({"right": {"b_click": False}})
        program = play(0.1)
        env.run("kill -KILL $(pgrep monado)", check=True)
        program.kill()
        eventually(has_no_frame)
        library = tmp_path / "mode.so"
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-o", library, ROOT / "tests/vr/mode.c"], check=True
        )
        env.files.upload(library, "/tmp/mode.so")
        play(0, "LD_PRELOAD=/tmp/mode.so " + HELLO.replace("Vulkan2", "OpenGL"))
