"""Controls from packages that pip installs, into a virtual environment that holds Hutch too."""

import base64
import contextlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema
import PIL
import pytest
from flit_core.wheel import make_wheel_in
from PIL import Image

from harness import ROOT, Hutch, eventually, is_alive
from hutch import (
    Conflict,
    InvalidArgument,
    NoSuchFile,
    NotFound,
    SandboxError,
    SandboxTimeout,
    Session,
    SetupError,
    UnsupportedFeature,
)

EXAMPLE = ROOT / "examples/pointmass"
ARENA = EXAMPLE / "pointmass.toml"
PROBE = (ROOT / "tests/control_probe.py").read_text()
PROJECT = """
[project]
name = "{name}"
version = "{version}"
description = "For a test"
entry-points."hutch.controls.v1".{name} = "{name}:Probe"
"""


class Python:
    """A virtual environment with the SDK and Pillow."""

    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.folder = folder
        self.program = folder / "bin/python3"
        (site,) = folder.glob("lib/*/site-packages")
        (site / "hutch").symlink_to(ROOT / "python/hutch")
        (site / "PIL").symlink_to(Path(PIL.__file__).parent)

    def install(self, *projects):
        wheels = [make_wheel_in(each / "pyproject.toml", self.folder).file for each in projects]
        pip = [sys.executable, "-m", "pip", "--python", self.program, "--quiet"]
        subprocess.run([*pip, "install", "--no-index", "--no-deps", *wheels], check=True)

    def run(self, hutch, *arguments):
        command = [self.program, *arguments]
        return subprocess.check_output(command, env=hutch.env, cwd=hutch.folder, text=True)

    def script(self, hutch, code):
        return self.run(hutch, "-c", "from hutch import *\n" + textwrap.dedent(code)).splitlines()


def project(folder, name, version="1", source=PROBE):
    folder = folder / f"{name}-{version}"
    folder.mkdir()
    (folder / "pyproject.toml").write_text(PROJECT.format(name=name, version=version))
    (folder / f"{name}.py").write_text(source)
    return folder


def template(folder, text, extends="host"):
    file = folder / "template.toml"
    file.write_text(f'extends = "{extends}"\n{text}\n')
    return file


@pytest.fixture(scope="module")
def python(programs):
    python = Python(programs.parent.with_name("venv"))
    shutil.copytree(programs.parent, python.folder, dirs_exist_ok=True, copy_function=os.link)
    broken = project(python.folder, "broken", source="import a_simulator")
    (source,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/controls.md").read_text(), re.S)
    counter = project(python.folder, "counter", source=f"{source}\nProbe = Counter")
    python.install(EXAMPLE, project(python.folder, "probe"), broken, counter)
    return python


@pytest.fixture(scope="module")
def daemon(python):
    with contextlib.closing(Hutch(python.folder / "bin")) as daemon:
        yield daemon.start()


@pytest.fixture
def arena(daemon):
    with daemon.sandbox(template=ARENA) as sandbox:
        yield sandbox


@pytest.fixture
def both(tmp_path):
    return template(tmp_path, "[controls.probe]", extends=ARENA)


@pytest.fixture
def probed(daemon, both):
    with daemon.sandbox(template=both) as sandbox:
        yield sandbox


def test_the_example_gives_two_copies_different_futures(python, daemon):
    around, straight = python.run(daemon, "-W", "error", EXAMPLE / "steer.py").splitlines()
    assert around == "around: reached the goal"
    assert straight.startswith("straight: 3.") and straight.endswith(" m short")
    with Image.open(daemon.folder / "around.png") as picture:
        assert picture.getpixel((320, 320)) == (0x25, 0x63, 0xEB)


def test_the_packages_own_classes_serve_asyncio_too(python, daemon):
    code = f"""
        import asyncio
        async def main():
            async with AsyncSandbox(template="{ARENA}") as env:
                seen = await env.ball.step((1, 0), steps=3)
                print(repr(env.ball), seen.steps, (await env.ball.render(64)).size)
                print(repr(Sandbox.connect(env.id).ball))
        asyncio.run(main())
    """
    assert python.script(daemon, code) == ["<AsyncBall 'ball'> 3 (64, 64)", "<Ball 'ball'>"]


def test_the_provider_in_the_guide(daemon, tmp_path):
    with daemon.sandbox(template=template(tmp_path, "[controls.counter]\nstart = 5")) as env:
        assert env.counter.add(amount=2) == 7
        assert env.call("counter_add").text == "8"


def test_the_physics(daemon):
    with daemon.sandbox(template=ARENA, controls={"ball": {"drag": 0, "mass": 2}}) as env:
        seen = env.ball.step(force=[0, 4], steps=10)
        assert seen["velocity"] == [0, 2]
        assert seen["position"] == pytest.approx([2, 3], abs=0.01)
        env.ball.reset()
        assert env.ball.step(force=[100, 0], steps=100)["position"][0] < 4.5
    with daemon.sandbox(template=ARENA) as env:
        assert env.ball.step(force=[0, 0.1], steps=200)["velocity"] == [0, 0.2]


def test_the_state_is_the_guests(daemon, arena):
    pushed = arena.ball.step(force=[0, 1], steps=5)
    with daemon.sandbox(snapshot=arena.snapshot()) as copy:
        assert copy.ball.observe() == pushed
        assert copy.ball.step(force=[1, 0])["position"][0] > 2
    assert arena.ball.observe() == pushed
    arena.files.write_text("/var/lib/pointmass/ball.json", '{"trail": [[NaN, 1]]}')
    with pytest.raises(Conflict, match="damaged; call reset"):
        arena.ball.observe()
    assert arena.ball.reset()["steps"] == 0


def test_calls_to_one_control_take_turns(arena):
    with ThreadPoolExecutor(8) as threads:
        steps = threads.map(lambda _: arena.ball.step(force=[0, 0])["steps"], range(24))
    assert sorted(steps) == list(range(1, 25))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, '"force" is required'),
        ({"force": [1]}, "force: expected a list of at least 2"),
        ({"force": [1, "2"]}, r'force\[1\]: expected a number, not "2"'),
        ({"force": [1, 2], "steps": True}, "steps: expected a whole number, not true"),
        ({"force": [1, 2], "steps": 10**6}, "steps: expected at most 1000"),
        ({"forse": [1, 2]}, 'unknown key "forse"; the keys are force, steps'),
    ],
)
def test_wrong_arguments_are_refused(arena, arguments, message):
    with pytest.raises(InvalidArgument, match=message):
        arena.ball.step(**arguments)


def test_only_marked_methods_can_be_called(arena):
    with pytest.raises(NotFound, match='no method "save", only reset, step, observe, render'):
        arena.ball.save()


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("[controls.ball]\ngoal = [5, 5]", InvalidArgument, "ball: .*goal: .* is in a wall"),
        ("[controls.ball]\ngravity = 1", InvalidArgument, 'unknown key "gravity"'),
        ("[controls.probe]\ncolour = 'green'", InvalidArgument, 'one of ."red", "blue"'),
        ("[controls.broken]", SetupError, "cannot load .*No module named 'a_simulator'"),
    ],
)
def test_a_wrong_control_is_refused_before_the_build(daemon, tmp_path, text, error, message):
    (tmp_path / "setup.sh").write_text("exit 1")
    for setup in ("", "\n[setup]\nscript = 'setup.sh'"):
        with pytest.raises(error, match=message):
            daemon.sandbox(template=template(tmp_path, text + setup, extends=ARENA))
    assert daemon.json("list") == []


def test_the_command_line(daemon, arena, tmp_path):
    listing = daemon.cli("control", arena.id).stdout
    assert listing.startswith("ball (pointmass 1.0.0): A ball to push")
    assert "  step     Push the ball" in listing
    assert "force (array, required)  [x, y], in newtons." in listing
    assert daemon.cli("control", arena.id, "ball").stdout == listing
    assert daemon.json("control", arena.id) == [arena.ball.describe()]
    pushed = daemon.cli("control", arena.id, "ball", "step", '{"force": [1, 0]}').stdout
    assert json.loads(pushed) == arena.ball.observe()
    daemon.cli("control", arena.id, "ball", "render", "--output", tmp_path / "arena.png")
    assert (tmp_path / "arena.png").read_bytes() == arena.ball.render().data


def names(tools):
    return [tool["name"] for tool in tools if tool["name"].startswith("ball")]


def test_tools(daemon, arena):
    tools = {tool["name"]: tool for tool in arena.tools()}
    assert names(tools.values()) == ["ball_reset", "ball_step", "ball_observe", "ball_render"]
    assert tools["ball_render"]["annotations"] == {"readOnlyHint": True}
    schema = jsonschema.Draft202012Validator(tools["ball_step"]["inputSchema"])
    schema.check_schema(schema.schema)
    assert schema.is_valid({"force": [1, 2]}) and not schema.is_valid({"force": [1, 200]})
    pushed = arena.call("ball_step", {"force": [1, 2], "steps": "3"})
    assert json.loads(pushed.text) == pushed.data["result"] == arena.ball.observe()
    assert arena.call("ball_step", {"force": [1, 200]}).is_error
    with pytest.raises(NotFound, match="ball_step"):
        arena.call("ball_stop")
    with daemon.sandbox() as plain:
        assert names(plain.tools()) == []
        with pytest.raises(NotFound):
            plain.call("ball_observe")


def test_a_picture_through_mcp(daemon, arena):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test"}}
    draw = {"name": "ball_render", "arguments": {"size": 80}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with daemon.popen("mcp", "--sandbox", arena.id, **pipes) as server:
        for method, params in (("initialize", hello), ("tools/call", draw)):
            request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
            answer = json.loads(server.stdout.readline())
    _, image = answer["result"]["content"]
    assert Image.open(io.BytesIO(base64.b64decode(image["data"]))).size == (80, 80)


def test_tools_are_for_those_who_may_execute(new_hutch, python):
    config = {
        "controls": {"python": str(python.program)},
        "computer_use": {"admins": ["alice"]},
        "sandbox": {"template": str(ARENA)},
    }
    hutch = new_hutch(config=config).start()
    alice, bob = (Session(user=user, home=hutch.home) for user in ("alice", "bob"))
    assert names(bob.tools()) == []
    with pytest.raises(SandboxError, match="ball_observe is not offered: it needs an admin"):
        bob.call("ball_observe")
    assert workers_of(hutch) == []
    assert len(names(alice.tools())) == 4
    assert alice.call("ball_observe").data["result"]["position"] == [2, 2]


def workers_of(hutch):
    found = ["pgrep", "--parent", str(hutch.pid), "--full", "control_worker"]
    return subprocess.run(found, capture_output=True, check=False).stdout.split()


def test_commands_files_and_ports(probed):
    assert probed.probe.shell(command="cat; echo $COLOUR >&2; exit 3", input="é") == [
        3,
        "é",
        "red\n",
    ]
    data = os.urandom(4 << 20)  # more than a model takes as a picture
    probed.files.write_bytes("/tmp/data", data)
    assert probed.probe.fetch(path="/tmp/data").data == data
    saved = probed.call("probe_fetch", {"path": "/tmp/data", "media_type": "image/png"})
    assert probed.files.read_bytes(saved.data["path"]) == data
    with pytest.raises(NoSuchFile):
        probed.probe.fetch(path=str(ARENA) + ".missing")
    with pytest.raises(SandboxError, match="media type"):
        probed.probe.fetch(path="/tmp/data", media_type="a/b\r\nSet-Cookie: c")
    with pytest.raises(Conflict, match="7000"):
        probed.probe.converse(port=7000, lines=[])
    probed.exec("busybox nc -ll -p 7000 -e sh -c 'echo hello; cat'")
    eventually(lambda: ":1B58 " in probed.run("cat /proc/net/tcp*").stdout)
    lines = ["a", "b" * 300_000]
    assert probed.probe.converse(port=7000, lines=lines).split() == ["hello", *lines]


def test_a_call_reaches_only_its_own_sandbox(daemon, both, probed):
    with daemon.sandbox(template=both) as other:
        assert other.probe.whoami()["sandbox"] == other.id
        late, named = probed.probe.stray()
        assert "is over" in late
        assert 'unknown key "sandbox"' in named
        assert other.run("test -e /tmp/stray").returncode == 1


@pytest.mark.parametrize(
    ("how", "error", "message", "survives"),
    [
        ("raise", SandboxError, "ZeroDivisionError", True),
        ("nan", SandboxError, "not JSON compliant", True),
        ("object", SandboxError, "not JSON serializable", True),
        ("exit", SandboxError, "ended with status 3; its last words: goodbye", False),
        ("rubbish", SandboxError, "something other than JSON-RPC on stdout: rubbish", False),
        ("wait", SandboxTimeout, "no answer within 1 s", False),
        ("freeze", SandboxTimeout, "no answer within 1 s", False),
    ],
)
def test_a_fault_fails_only_its_own_call(daemon, probed, how, error, message, survives):
    pid = probed.probe.whoami()["pid"]
    others = set(workers_of(daemon)) - {b"%d" % pid}
    with pytest.raises(error, match=f"plugin probe.*{message}"):
        probed.probe.misbehave(how=how)
    assert probed.ball.observe()["steps"] == 0
    assert probed.probe.chatter() == "fine"
    assert (probed.probe.whoami()["pid"] == pid, is_alive(pid)) == (survives, survives)
    assert others < set(workers_of(daemon))


def test_installing_and_upgrading_while_hutchd_runs(new_hutch, python, tmp_path):
    """The client is `python`, with version 1 all along."""
    theirs = Python(tmp_path / "theirs")
    hutch = new_hutch(config={"controls": {"python": "/no/python"}}).start()
    file = template(tmp_path, "[controls.probe]")
    with hutch.sandbox():
        assert workers_of(hutch) == []
    env = hutch.sandbox(template=file)
    with pytest.raises(UnsupportedFeature, match="set controls.python .*cannot run /no/python"):
        env.probe.whoami()

    hutch.configure(controls={"python": str(theirs.program)})
    advice = f"not installed; install its package with `{theirs.program} -m pip install`"
    with pytest.raises(UnsupportedFeature, match=advice):
        env.probe.whoami()
    assert advice in hutch.cli("control", env.id).stdout
    assert advice in env.call("probe_whoami").text
    assert workers_of(hutch) == []

    theirs.install(project(tmp_path, "probe"))
    assert env.probe.describe()["version"] == "1"
    snapshot = env.snapshot()
    theirs.install(project(tmp_path, "probe", "2", PROBE.replace('= "red"', '= "blue"')))
    assert env.probe.whoami()["colour"] == "blue"

    (tmp_path / "setup.sh").write_text("exit 1")
    code = f"""
        for attempt in (
            lambda: Sandbox(template="{file}"),
            lambda: Sandbox(template="{file}", setup="{tmp_path}/setup.sh"),
            lambda: Sandbox(snapshot="{snapshot.id}"),
            Sandbox.connect("{env.id}").probe.whoami,
        ):
            try:
                attempt()
            except UnsupportedFeature as error:
                print(error)
        print(len(Sandbox.list()))
    """
    *errors, count = python.script(hutch, code)
    mismatch = f'"probe" is version 1 in this program and 2 in hutchd, which uses {theirs.program}'
    assert ([mismatch in error for error in errors], count) == ([True] * 4, "1")
