"""The control `desktop`, on a bare X server. test_gnome.py has applications."""

import asyncio
import io
import json
import re
import signal
import struct
from pathlib import Path

import pytest
from PIL import Image, ImageChops

from harness import eventually
from hutch import (
    AsyncSandbox,
    Conflict,
    Forbidden,
    InvalidArgument,
    NotFound,
    Sandbox,
    SandboxError,
    TooLarge,
)
from test_access import Door

TEMPLATE = Path(__file__).with_name("bare-desktop.toml")
EVENT = re.compile(r"(Key|Button)(Press|Release) .*\n.*root:\((.*)\),\n.*(?:, (\w+)\)|button (\d))")
RED = (255, 0, 0)
SIGN = "xmessage -bg red -geometry 101x60+400+300 Hello"


class Witness:
    """Tells of the input that has arrived: "+a -a" for a key, and "+1@5,6" for a button."""

    def __init__(self, env):
        self.env = env
        command = "stdbuf -oL xev -root -event keyboard -event button"
        self.process = env.exec(command, background=True).id
        self.seen = 0
        eventually(lambda: env.desktop.keyboard.press("F11") or self.all())
        self.news()

    def all(self):
        return [
            "-+"[way == "Press"] + (key or f"{button}@{place}")
            for _, way, place, key, button in EVENT.findall(self.env.logs(self.process))
        ]

    def news(self):
        self.env.desktop.keyboard.press("F12")
        events = eventually(lambda: "-F12" in (new := self.all()[self.seen :]) and new)
        self.seen += len(events)
        return " ".join(events[:-2])


@pytest.fixture(scope="module")
def bare(shared):
    with shared(None).sandbox(template=TEMPLATE) as env:
        yield env


@pytest.fixture(scope="module")
def witness(bare):
    return Witness(bare)


@pytest.fixture
def fresh(hutch):
    with hutch.sandbox(template=TEMPLATE) as env:
        yield env


def clicks(button, place, count=1):
    return " ".join([f"+{button}@{place} -{button}@{place}"] * count)


def held(env):
    return env.desktop.call("action")["held"]


def show_sign(env):
    env.exec(SIGN, background=True)
    eventually(lambda: env.desktop.screenshot().getpixel((498, 350)) == RED)
    return env.desktop.step(settle=0.05).image


CTRL_A = "+Control_L +a -a -Control_L"
ACTIONS = [
    ({"mouse": {"left_click": [639, 479]}}, clicks(1, "639,479")),
    ({"mouse": {"scroll": {"dx": -1}, "move": [3, 4]}}, clicks(6, "3,4")),
    ({"mouse": {"right_click_drag": [[1, 2], [30, 40]]}}, "+3@1,2 -3@30,40"),
    ({"keyboard": {"text": "a"}, "mouse": {"back_click": [0, 0]}}, clicks(8, "0,0") + " +a -a"),
    ({"keyboard": {"keys": ["ctrl", "a"]}}, CTRL_A),
    ({"keyboard": {"keys": "Ctrl + A"}}, CTRL_A),
    ({"keyboard": {"keys": "ctrl++"}}, "+Control_L +Shift_R +plus -plus -Shift_R -Control_L"),
    ({"keyboard": {"text": "Ž\r\n🙂"}}, "+U017D -U017D +Return -Return +U0001F642 -U0001F642"),
    ({"action": "triple_click", "coordinate": [5, 6]}, clicks(1, "5,6", 3)),
    (
        {"action": "left_click", "coordinate": [5, 6], "text": "shift"},
        f"+Shift_L {clicks(1, '5,6')} -Shift_L",
    ),
    (
        {"action": "left_click_drag", "start_coordinate": [1, 2], "coordinate": [9, 8]},
        "+1@1,2 -1@9,8",
    ),
    (
        {"action": "scroll", "coordinate": [7, 7], "scroll_direction": "up", "scroll_amount": 2},
        clicks(4, "7,7", 2),
    ),
    ({"action": "key", "text": "Page_Down"}, "+Next -Next"),
    ({"action": "key", "text": "KP_7"}, "+KP_7 -KP_7"),
    ({"action": "hold_key", "text": "alt", "duration": 0.05}, "+Alt_L -Alt_L"),
    (
        [
            {"action": "mouse_move", "coordinate": [2, 2]},
            {"action": "left_mouse_down"},
            {"action": "left_mouse_up", "coordinate": [4, 4]},
        ],
        "+1@2,2 -1@4,4",
    ),
    ({"action": "screenshot"}, ""),
    ({"type": "click", "button": "wheel", "x": 1, "y": 2, "keys": None}, clicks(2, "1,2")),
    ({"type": "double_click", "x": 1, "y": 2}, clicks(1, "1,2", 2)),
    ({"type": "drag", "path": [{"x": 1, "y": 2}, {"x": 3, "y": 4}]}, "+1@1,2 -1@3,4"),
    ({"type": "scroll", "x": 1, "y": 2, "scroll_x": 0, "scroll_y": 200}, clicks(5, "1,2", 2)),
    ({"type": "keypress", "keys": ["CTRL", "A"]}, CTRL_A),
    ({"type": "keypress", "keys": ["ARROWLEFT"]}, "+Left -Left"),
    ({"type": "type", "text": "B"}, "+Shift_R +B -B -Shift_R"),
]


@pytest.mark.parametrize(("action", "events"), ACTIONS)
def test_an_action_arrives_as_its_events(bare, witness, action, events):
    bare.desktop.action(action)
    assert witness.news() == events


def test_the_mouse_and_the_keyboard(bare, witness):
    mouse, keyboard = bare.desktop.mouse, bare.desktop.keyboard
    mouse.move(10, 20)
    assert mouse.position() == (10, 20)
    mouse.click(button="right", modifiers="ctrl")
    mouse.scroll(1)
    assert witness.news() == f"+Control_L {clicks(3, '10,20')} -Control_L {clicks(5, '10,20')}"
    keyboard.down("alt")
    mouse.down()
    assert held(bare) == 2
    mouse.up()
    keyboard.up("alt")
    assert (held(bare), witness.news()) == (0, f"+Alt_L {clicks(1, '10,20')} -Alt_L")


def test_each_press_of_a_triple_click_has_a_time_of_its_own(bare, witness):
    bare.desktop.mouse.click(8, 9, count=3)
    assert witness.news() == clicks(1, "8,9", 3)
    times = re.findall(r"ButtonPress .*\n.* time (\d+)", bare.logs(witness.process))
    assert len({*times[-3:]}) == 3


def test_caps_lock_does_not_change_text(bare, witness):
    lock = {"keyboard": {"keys": "capslock"}}
    bare.desktop.action([lock, {"keyboard": {"text": "a", "keys": "b"}}, lock])
    assert witness.news().replace("+Caps_Lock -Caps_Lock", "").split() == ["+a", "-a", "+B", "-B"]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ({"mouse": {"move": [640, 0]}}, r"\(640, 0\) is off the screen.* to \(639, 479\)"),
        ({"mouse": {"left_click_drag": [[5, 5], [5, -90]]}}, "is off the screen"),
        ({"mouse": {"move": [1]}}, "expected a point"),
        ({"mouse": {"click": [1, 2]}}, 'unknown key "click"'),
        ({"keyboard": {"keys": "ctrl+entr"}}, 'unknown key "entr"; did you mean "enter"'),
        ({"keyboard": {"keys": "ctrl+"}}, 'unknown key ""'),
        ({"keyboard": {"text": "a\x1b"}}, r"no key types U\+001B"),
        ({"action": "left_clik"}, 'did you mean "left_click"'),
        ({"action": "key"}, '"text" is missing'),
        ({"type": "click", "x": 1}, '"y" is missing'),
        ({"wait": "1h"}, "at most 5m"),
        ("click", "expected a table"),
    ],
)
def test_a_mistake_sends_nothing(bare, witness, action, message):
    with pytest.raises(InvalidArgument, match=message):
        bare.desktop.step([{"keyboard": {"keys_down": "ctrl"}}, action])
    assert (witness.news(), held(bare)) == ("", 0)


def test_too_much_text_is_refused(bare, witness):
    with pytest.raises(TooLarge, match="65536"):
        bare.desktop.keyboard.type("x" * 70_000)
    assert witness.news() == ""


@pytest.mark.parametrize(
    "step",
    [
        {"action": {"action": "hold_key", "text": "shift", "duration": 200}},
        {"action": {"keyboard": {"keys_down": "shift"}}, "timeout": 200},
    ],
)
def test_a_caller_who_dies_leaves_no_key_held(hutch, bare, witness, step):
    with hutch.popen("control", bare.id, "desktop", "step", json.dumps(step)) as caller:
        eventually(lambda: witness.all()[witness.seen :])
        caller.send_signal(signal.SIGKILL)
    assert (witness.news(), held(bare)) == ("+Shift_L -Shift_L", 0)


def test_pictures(fresh):
    desktop = fresh.desktop
    whole = show_sign(fresh)
    assert (whole.size, whole.getpixel((0, 0))) == ((640, 480), (0, 0, 0))
    assert desktop.screenshot().tobytes() == whole.tobytes() == desktop.capture("raw").data
    part = desktop.screenshot(region=(395, 290, 77, 51))
    assert part.tobytes() == whole.crop((395, 290, 472, 341)).tobytes()
    difference = ImageChops.difference(desktop.screenshot(scale=0.5), whole.reduce(2))
    assert max(high for _, high in difference.getextrema()) <= 1
    zoom = desktop.step({"action": "zoom", "region": [200, 150, 250, 180]}, scale=0.5, timeout=0)
    assert zoom.image.tobytes() == whole.crop((400, 300, 500, 360)).tobytes()
    jpeg = desktop.capture("jpeg", quality=95)
    assert (jpeg.mime_type, jpeg.image.size) == ("image/jpeg", whole.size)
    assert jpeg.image.getpixel((480, 340)) == pytest.approx(RED, abs=8)
    assert len(desktop.capture("jpeg", quality=5).data) < len(jpeg.data)
    with pytest.raises(InvalidArgument, match="does not fit on the screen, which is 640x480"):
        desktop.screenshot(region=(600, 0, 41, 1))


@pytest.mark.parametrize("scale", [0.1, 1 / 3, 0.77])
def test_a_point_of_a_scaled_picture_is_what_it_shows(fresh, scale):
    whole = show_sign(fresh)
    small = fresh.desktop.screenshot(scale=scale)
    reds = [i for i, pixel in enumerate(small.getdata()) if pixel == RED]
    for y, x in (divmod(reds[0], small.width), divmod(reds[-1], small.width)):
        fresh.desktop.action({"type": "move", "x": x, "y": y}, scale=scale)
        assert whole.getpixel(fresh.desktop.mouse.position()) == RED


def test_a_step_waits_for_a_change_and_no_longer_than_its_bound(fresh):
    key = {"keyboard": {"keys": "a"}}
    idle = fresh.desktop.step(key, timeout=0.2, settle=0.05)
    assert (idle.changed, idle.settled) == (False, True)
    watch = "stdbuf -oL xev -root -event keyboard"
    fresh.exec(f"{watch} | (grep -m1 Escape; sleep 0.3; {SIGN})", background=True)
    eventually(lambda: "KeyPress" in fresh.run("xwininfo -root -events").stdout)
    late = fresh.desktop.step({"keyboard": {"keys": "esc"}}, timeout=30)
    assert (late.changed, late.settled, late.image.getpixel((498, 350))) == (True, True, RED)


def test_the_clipboard(bare):
    paste = "xclip -out -selection clipboard"
    assert bare.desktop.get_clipboard() == ""
    bare.desktop.set_clipboard("Žluťoučký 🙂\n")
    assert bare.run(paste).stdout == bare.desktop.get_clipboard() == "Žluťoučký 🙂\n"
    bare.desktop.set_clipboard("x" * (1 << 20))
    assert bare.run(f"{paste} | wc -c").stdout == "1048576\n"
    with pytest.raises(TooLarge):
        bare.desktop.set_clipboard("x" * ((1 << 20) + 1))
    bare.run("printf '你好' | xclip -selection clipboard &> /dev/null")
    eventually(lambda: bare.desktop.get_clipboard() == "你好")


def test_a_recording_has_each_action_and_its_picture(fresh, tmp_path):
    move, click = {"type": "move", "x": 1, "y": 2}, {"mouse": {"left_click": [3, 4]}}
    with fresh.desktop.record(tmp_path / "run"):
        fresh.desktop.action(move)
        show_sign(fresh)
        fresh.desktop.step(click, scale=0.5, timeout=0)
        with pytest.raises(Conflict, match="already"):
            fresh.desktop.call("start_recording", folder="other")
    with pytest.raises(Conflict, match="has a recording"), fresh.desktop.record(tmp_path / "run"):
        pass
    lines = [*map(json.loads, (tmp_path / "run/actions.jsonl").read_text().splitlines())]
    assert [(line["action"], line["scale"]) for line in lines] == [
        (None, 1),
        (move, 1),
        (click, 0.5),
    ]
    pictures = [(tmp_path / "run" / line["picture"]).read_bytes() for line in lines]
    signs = [Image.open(io.BytesIO(data)).getpixel((498, 350)) == RED for data in pictures]
    assert signs == [False, False, True]


def test_a_program_that_fails_to_launch_says_why(bare):
    with pytest.raises(InvalidArgument, match=r"(?s)status 3.*no luck"):
        bare.desktop.launch("echo no luck; exit 3")
    with pytest.raises(TimeoutError, match="opened no window within 0.1s"):
        bare.desktop.launch(["sleep", "5"], timeout=0.1)
    with pytest.raises(NotFound, match="no window 7"):
        bare.desktop.focus(7)


@pytest.mark.parametrize("size", ["800x600", " 800 × 600", "800X600", (800, 600)])
def test_the_resolution(hutch, size):
    async def measure():
        async with AsyncSandbox(template=TEMPLATE, resolution=size) as env:
            return (await env.desktop.screenshot()).size

    assert asyncio.run(measure()) == (800, 600)


@pytest.mark.parametrize(
    ("size", "message"),
    [
        ("1080p", "a size such as"),
        ("9000x600", "width: must be at most 3840"),
        ((800, 6), "height"),
    ],
)
def test_a_wrong_resolution_is_refused(hutch, size, message):
    with pytest.raises(InvalidArgument, match=message):
        hutch.sandbox(template=TEMPLATE, resolution=size)


def test_a_crashed_desktop_says_so_and_comes_back_with_a_start(hutch, fresh):
    hutch.cli("kill", fresh.id, "display", "--signal", "KILL")
    eventually(lambda: hutch.cli("desktop", fresh.id, "windows", check=False).returncode)
    with pytest.raises(SandboxError, match="the desktop has crashed"):
        fresh.desktop.mouse.click(1, 1)
    fresh.stop()
    fresh.start()
    assert fresh.desktop.screenshot().size == (640, 480)


def test_the_command_line(hutch, bare, witness, tmp_path):
    def desktop(*words, **options):
        return hutch.cli("desktop", bare.id, *words, **options)

    desktop("click", 10, 20, "--scale", 0.5)
    desktop("scroll", "down", 1)
    desktop("drag", 1, 2, 3, 4)
    desktop("type", "a")
    desktop("press", "tab", "esc")
    keys = "+a -a +Tab -Tab +Escape -Escape"
    assert witness.news() == f"{clicks(1, '21,41')} {clicks(5, '21,41')} +1@1,2 -1@3,4 {keys}"
    desktop("screenshot", tmp_path / "a.JPG", "--region", "0,0,40,20", "--scale", 0.5)
    with Image.open(tmp_path / "a.JPG") as image:
        assert (image.format, image.size) == ("JPEG", (20, 10))
    assert desktop("screenshot", text=False).stdout.startswith(b"\x89PNG")
    desktop("set-clipboard", "ß")
    assert desktop("get-clipboard").stdout == "ß"
    assert json.loads(hutch.cli("control", bare.id, "desktop", "get_clipboard").stdout) == "ß"
    assert "usage is `hutch desktop ID click X Y`" in desktop("click", 1, check=False).stderr


def test_the_tools_share_one_coordinate_space(hutch):
    with hutch.sandbox(template=TEMPLATE, resolution="2560x1440") as env:
        witness = Witness(env)

        def tool(name, **arguments):
            return hutch.api("POST", f"/v1/tools/{name}?sandbox={env.id}", arguments)[1]

        seen = tool("screenshot")
        assert [block["type"] for block in seen["content"]] == ["text", "image"]
        assert (seen["data"]["width"], seen["data"]["height"]) == (1280, 720)
        assert tool("screenshot", x=5, y=5, width=100, height=50)["data"]["width"] == 200
        dragged = tool("mouse", action="drag", x="10", y=20.0, to_x=1279, to_y="719")
        assert "(1279, 719). Nothing on it has changed" in dragged["content"][0]["text"]
        assert witness.news() == "+1@21,41 -1@2559,1439"
        refused = tool("mouse", x=1280, y=0)
        assert refused["is_error"] and "to (1279, 719)" in refused["content"][0]["text"]


def test_only_a_desktop_has_its_tools(hutch, env, bare):
    def offered(sandbox):
        tools = hutch.api("GET", f"/v1/tools?sandbox={sandbox.id}")[1]["tools"]
        return {tool["name"] for tool in tools}

    assert offered(bare) - offered(env) == {"screenshot", "mouse", "keyboard"}
    assert not hasattr(env, "desktop")


def test_a_user_reaches_only_their_own_desktop_and_opens_no_port(new_hutch):
    config = {"sandbox": {"template": str(TEMPLATE)}, "computer_use": {"admins": ["alice", "bob"]}}
    door = Door(new_hutch(config=config), secure=True)
    alice, bob = (door.new_token("--user", name) for name in ("alice", "bob"))
    assert not door.ask(alice, "POST /v1/tools/screenshot")[1]["is_error"]
    (env,) = Sandbox.list(home=door.endpoint(alice))
    assert env.desktop.screenshot().size == (640, 480)
    with pytest.raises(Forbidden, match="only the operator"):
        env.desktop.vnc()
    assert door.ask(bob, f"POST /v1/sandboxes/{env.id}/controls/desktop/windows")[0] == 404


IMPOSTOR = """
import socket, sys
server = socket.create_server(("127.0.0.1", 5899))
print(flush=True)
caller = server.accept()[0]
caller.recv(9999)
caller.sendall(bytes.fromhex(sys.argv[1]))
caller.shutdown(socket.SHUT_WR)
caller.recv(9999)
"""


def report(width, height, size, *runs):
    return struct.pack(f"<{12 + len(runs)}I", 40, 300, *[0] * 7, width, height, size, *runs)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (report(1 << 16, 1 << 16, 12, 1, 0, 0), "makes no sense"),
        (report(2, 2, 1 << 31), "makes no sense"),
        (report(2, 2, 12, 1, 4, 0), "makes no sense"),
        (report(2, 2, 12, 0, 4, 0), "makes no sense"),
        (report(2, 2, 12, 4, 0, 0), "makes no sense"),
        (report(2, 2, 12, 1), "has crashed"),
        (b"HTTP/1.1 200 OK", "has crashed"),
    ],
)
def test_nothing_that_the_guest_says_is_trusted(hutch, answer, message):
    with hutch.sandbox(template=TEMPLATE, services=False) as env:
        env.exec(["python3", "-c", IMPOSTOR, answer.hex()], background=True).stdout.readline()
        with pytest.raises(SandboxError, match=message):
            env.desktop.screenshot()
