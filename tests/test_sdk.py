"""Sandbox: creation, lifetime, snapshots, progress and the connection to the daemon."""

import io
import json
import os
import socket
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from hashlib import sha256
from pathlib import Path

import pytest

import hutch
from harness import ROOT
from hutch import Mount, Network, Sandbox, Setup

pytestmark = pytest.mark.usefixtures("hutch")


def python(program):
    """What a program prints in a process of its own."""
    command = [sys.executable, "-c", f"if True:\n{program}"]
    return subprocess.check_output(command, cwd=ROOT / "python", text=True)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working directory, with a setup script that no other test has cached."""
    monkeypatch.chdir(tmp_path)
    Path("input").write_text(str(tmp_path))
    Path("setup.sh").write_text("printf 'a\\033[2Jb\\n'; cp input /tmp/input; date +%N >/tmp/time")
    Path("mine.toml").write_text('extends = "host"\n[env]\nFROM = "mine"\n')
    return tmp_path


def test_import_leaves_the_heavy_modules_alone():
    program = """
        import sys
        before = set(sys.modules)
        import hutch
        print(*sys.modules.keys() - before)
    """
    loaded = set(python(program).split())
    assert loaded & {"hutch", "asyncio", "tarfile", "subprocess", "tempfile", "http"} == {"hutch"}


def test_with_ends_only_a_sandbox_that_it_created():
    with Sandbox.create(template="host", name="é?#%41") as env:
        with Sandbox.connect("é?#%41") as borrowed:
            assert (borrowed.id, borrowed.name) == (env.id, "é?#%41")
        assert env.status() == "running"
        assert env.id in [each.id for each in Sandbox.list()]
        with pytest.raises(hutch.Conflict):
            Sandbox(template="host", name=env.name)
    assert env.status() == "terminated"
    env.terminate()
    env.delete()
    with pytest.raises(hutch.NotFound) as caught:
        env.run("true")
    assert caught.value.code == "not_found"


@pytest.mark.parametrize("name", ["", None, "a/processes"])
def test_a_name_cannot_lead_to_another_route(name):
    with pytest.raises(hutch.InvalidArgument, match="not an id or a name"):
        Sandbox.connect(name)


def test_options_reach_the_sandbox(project):
    with Sandbox(
        template="host",
        memory="256 MiB",
        limits="best-effort",
        network=Network(allowed_hosts=["example.test"]),
        env={"A": "b"},
        workdir=Path("/tmp"),
        mounts=iter([Mount(".", "/mnt")]),
        ttl=timedelta(hours=1),
    ) as env:
        assert env.run("echo $A $PWD; cat /mnt/input").stdout == f"b /tmp\n{project}"
        info = env.info
    assert info["limits"]["memory"]["value"] == 256 << 20
    assert info["network"]["allowed_hosts"] == ["example.test"]
    assert info["mounts"] == [{"source": str(project), "destination": "/mnt", "read_only": True}]
    assert info["expires_at"]


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"memory": "lots"}, "lots"),
        ({"memroy": "1g"}, "memroy"),
        ({"cpu": float("nan")}, "cannot be sent"),
        ({"mounts": ["/a:/b"]}, "list of Mount"),
        ({"template": 5}, "template"),
        ({"cache": "a"}, "exclude"),
        ({"cache": "a", "snapshot": "b"}, "not both"),
    ],
)
def test_a_bad_option_is_named(options, cause):
    with pytest.raises(ValueError, match=cause) as caught:
        Sandbox(**{"template": "host"} | options)
    assert caught.value.code == "invalid"


@pytest.mark.parametrize("template", ["mine.toml", "./mine.toml", "~/mine.toml", Path("mine.toml")])
def test_a_template_file_is_found_from_the_callers_folder(project, monkeypatch, template):
    monkeypatch.setenv("HOME", str(project))
    with Sandbox(template=template) as env:
        assert env.run("echo $FROM").stdout == "mine\n"


def test_states_and_settings(env):
    env.files.write_text("kept", "text")
    for change, state in [
        (env.pause, "paused"),
        (env.resume, "running"),
        (env.stop, "stopped"),
        (env.start, "running"),
    ]:
        change()
        assert env.status() == state
    assert env.files.read_text("kept") == "text"
    env.rename(f"renamed-{env.id}")
    assert Sandbox.connect(env.name).id == env.id
    env.set_ttl("1h")
    assert env.info["expires_at"]
    env.set_ttl(None)
    env.go_offline()
    assert (env.info["expires_at"], env.info["network"]["mode"]) == (None, "offline")


def test_a_wait_ends_when_its_sandbox_does(env):
    process = env.exec("echo before; sleep 600")
    assert process.stdout.read(3) == "bef"
    env.delete()
    with pytest.raises(hutch.SandboxError):
        process.wait()
    assert process.stdout.readline() == "ore\n"


def test_forward(env):
    server = "import socket; s = socket.create_server(('', 80)); print(); s.accept()[0].send(b'hi')"
    env.exec(["python3", "-uc", server]).stdout.readline()
    forward = env.forward(80)
    with socket.create_connection(("127.0.0.1", forward.host_port)) as connection:
        assert connection.recv(2) == b"hi"
    env.unforward(forward)
    assert env.info["forwards"] == []


def test_setup_is_shown_once_and_then_cached(project, capsys):
    def built_at(**options):
        with Sandbox(template="host", setup=Setup("setup.sh", ["input"]), **options) as env:
            assert env.files.read_text("/tmp/input") == str(project)
            return env.files.read_text("/tmp/time")

    first = built_at()
    assert "setup.sh" in capsys.readouterr().err
    assert built_at() == first
    assert built_at(refresh=True, progress=False) != first
    assert capsys.readouterr() == ("", "")


def test_progress_goes_where_it_is_sent(project, env):
    events, stream = [], io.StringIO()
    env.setup("setup.sh", ["input"], progress=lambda *event: events.append(event))
    assert "".join(text for kind, text in events if kind == "output") == "a\x1b[2Jb\n"
    hutch.prepare("host", setup=Setup("setup.sh", [Path("input")]), progress=stream)
    assert "setup.sh" in stream.getvalue()


def test_a_terminal_gets_a_scripts_output_escaped(project, env):
    screen, terminal = os.openpty()
    with open(screen, "rb", 0) as screen, open(terminal, "w") as terminal:
        env.setup("setup.sh", ["input"], progress=terminal)
        print("END", file=terminal, flush=True)
        shown = b""
        while b"END" not in shown:
            shown += screen.read(4096)
    assert rb"a\x1b[2Jb" in shown


def test_a_failed_setup_quotes_its_output(project):
    with pytest.raises(hutch.SetupError, match="No such file") as caught:
        Path("setup.sh").write_text("printf '\\033[2J'; cat undeclared")
        Sandbox(template="host", setup="setup.sh", progress=None)
    assert "\x1b" not in str(caught.value)


def test_snapshots_caches_and_forks(env):
    name = f"cache-{env.id}"
    with pytest.raises(hutch.CacheMiss):
        Sandbox(cache=name)
    env.files.write_text("state", "first")
    first = env.cache(name)
    with pytest.raises(hutch.Conflict):
        env.snapshot(name)
    env.files.write_text("state", "second")
    second = env.cache(name)
    assert second in hutch.snapshots()
    env.files.write_text("state", "third")
    states = []
    for copy in [Sandbox(snapshot=first), Sandbox(cache=name), *env.fork(2)]:
        with copy:
            states.append(copy.files.read_text("state"))
        assert copy.status() == "terminated"
    assert states == ["first", "second", "third", "third"]
    assert hutch.gc(dry_run=True).named > 0
    hutch.remove_snapshot(name)
    assert second not in hutch.snapshots()


def test_a_forked_child_owns_what_it_creates_and_spares_its_parents():
    output = python("""
        import os, sys, hutch
        with hutch.Sandbox(template="host") as env, hutch.Pool(template="host") as pool:
            lease = pool.acquire()
            if not os.fork():
                info = hutch.Sandbox(template="host").info
                print(env.info["owner_pid"] == os.getppid(), info["owner_pid"] == os.getpid())
                sys.exit()
            os.wait()
            print(env.status(), lease.status())
    """).split()
    assert output == ["True", "True", "running", "running"]


def test_a_default_socket_timeout_does_not_apply():
    program = """
        import socket, hutch
        socket.setdefaulttimeout(0.01)
        with hutch.Sandbox(template="host") as env:
            print(env.run("sleep 0.3; echo done").stdout, end="")
    """
    assert python(program) == "done\n"


def test_the_daemon_starts_on_demand_once_in_a_home_with_a_long_path(new_hutch):
    own = new_hutch(home="家 " * 50)
    with ThreadPoolExecutor() as threads:
        sandboxes = list(threads.map(lambda _: own.sandbox(), range(4)))
    assert {each.id for each in Sandbox.list(home=own.home)} == {each.id for each in sandboxes}


def test_a_handle_outlives_a_daemon_that_is_killed(new_hutch):
    own = new_hutch().start()
    with own.sandbox() as env:
        env.files.write_text("kept", "text")
        process = env.exec(["sleep", "600"])
        own.kill()
        with pytest.raises(hutch.OperationUnknown):
            process.wait()
        assert env.run("cat kept").stdout == "text"


def test_a_daemon_that_cannot_start_says_why(new_hutch):
    own = new_hutch(config={"sandbocks": {}})
    with pytest.raises(hutch.DaemonUnavailable, match="sandbocks"):
        own.sandbox()


def test_an_image_by_a_relative_path(project):
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as tar:
        tar.add("input")
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{sha256(layer.getvalue()).hexdigest()}"]}
    config = json.dumps({"rootfs": rootfs}).encode()
    config_name = f"{sha256(config).hexdigest()}.json"
    members = {
        "layer.tar": layer.getvalue(),
        config_name: config,
        "manifest.json": json.dumps([{"Config": config_name, "Layers": ["layer.tar"]}]).encode(),
    }
    with tarfile.open("image.tar", "w") as tar:
        for name, data in members.items():
            Path(name).write_bytes(data)
            tar.add(name)

    image = hutch.pull("docker-archive:image.tar", progress=False)
    assert image in hutch.images()
    with Sandbox(image=Path("image.tar")) as env:
        assert env.files.read_text("/input") == str(project)
    hutch.remove_image(image)
    assert image not in hutch.images()


def test_templates_lists_the_built_in_ones():
    assert {"coding", "host"} <= {each.name for each in hutch.templates()}
