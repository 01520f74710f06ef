"""Templates from end to end: what they give a sandbox, and how their steps are built and cached."""

import contextlib
import os
import secrets
import shutil
import signal
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import eventually
from hutch import InvalidArgument, Setup, SetupError, prepare

STAMP = "cat /proc/sys/kernel/random/uuid"


def write(folder, files):
    """Returns the first file."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / next(iter(files))


def step(script, extends="host", more=""):
    return f'extends = "{extends}"\n[setup]\nscript = "{script}"\n{more}\n'


def one_step(folder, script, more=""):
    """A template that no other test has built."""
    files = {"t.toml": step("s.sh", more=more), "s.sh": f"# {secrets.token_hex()}\n{script}\n"}
    return write(folder, files)


def output(hutch, template, command, *options):
    return hutch.cli("run", "--template", template, *options, "-c", command).stdout


def layers(hutch):
    return sorted(path.name for path in hutch.home.glob("layers/*"))


class Gate:
    """A template whose script writes /begun, waits until the test lets it on, and writes /ended."""

    def __init__(self, folder, afterwards="", more=""):
        duration = f"600.{secrets.randbelow(10**9)}"
        self.command_line = f"sleep\0{duration}\0".encode()
        script = f"{STAMP} >/begun\necho at the gate\nsleep {duration}\necho past the gate\n"
        self.template = one_step(folder, f"{script}{afterwards}\ncp /begun /ended", more)

    def waiting(self):
        pids = []
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with contextlib.suppress(OSError):
                pids += [int(path.parent.name)] * (path.read_bytes() == self.command_line)
        return pids

    def open(self):
        (pid,) = eventually(self.waiting)
        os.kill(pid, signal.SIGTERM)


@pytest.fixture
def caller():
    """Starts `hutch`, and returns once it has shown that the script is at the gate."""
    with contextlib.ExitStack() as stack:

        def start(hutch, *arguments):
            pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
            client = hutch.popen(*arguments, stdin=subprocess.DEVNULL, text=True, **pipes)
            stack.enter_context(client)
            stack.callback(client.kill)
            assert any("at the gate" in line for line in client.stderr)
            return client

        yield start


def test_a_template_gives_user_workdir_env_resources_and_controls(hutch, tmp_path):
    parent = """
        extends = "host"
        user = "nobody"
        workdir = "/tmp/project"
        env = { KEPT = "parent", CHANGED = "parent" }
        resources = { memory = "512 MB", pids = 64, network = "offline" }
        controls.robot = { arms = 2, legs = 4 }
    """
    child = """
        extends = "../base/parent"
        env = { CHANGED = "child", PORT = 8000 }
        resources = { memory = "1g" }
        controls.robot = { legs = 6 }
    """
    template = write(tmp_path, {"app/child.toml": child, "base/parent.toml": parent})
    with hutch.sandbox(template=template) as env:
        said = env.run("id -un; pwd; echo $KEPT $CHANGED $PORT; touch mine", check=True).stdout
        info = hutch.json("info", env.id)
        assert "robot" in hutch.cli("info", env.id).stdout
    assert said == "nobody\n/tmp/project\nparent child 8000\n"
    assert (info["limits"]["memory"]["value"], info["limits"]["pids"]["value"]) == (1 << 30, 64)
    assert info["network"]["mode"] == "offline"
    assert info["controls"] == {"robot": {"provider": "robot", "arms": 2, "legs": 6}}

    with hutch.sandbox(template=template, pids=99, user="root", env={"KEPT": "caller"}) as env:
        assert env.run("echo $(id -u) $KEPT").stdout == "0 caller\n"
        assert env.info["limits"]["pids"]["value"] == 99


def chain(folder, depth):
    for i in range(depth):
        parent = f"{i - 1}.toml" if i else "host"
        text = step("s.sh", parent, f"[env]\nLEVEL = {i}")
        template = write(folder, {f"{i}.toml": text, "s.sh": "echo $LEVEL >>/order"})
    return template


def test_steps_run_in_order_through_a_deep_chain(hutch, tmp_path):
    assert output(hutch, chain(tmp_path, 40), "cat /order").split() == [*map(str, range(40))]


def test_more_steps_than_an_overlay_takes_are_refused_before_any_runs(hutch, tmp_path):
    result = hutch.cli("setup", "--template", chain(tmp_path, 257), check=False)
    assert result.returncode == 125
    assert "257 setup steps and the limit is 256" in result.stderr
    assert "Step" not in result.stderr


def test_only_declared_inputs_are_sent(anyone):
    folder = anyone.folder / "inputs"
    script = "find . -type f | sort >/sent; pwd >/where; cp -r app /workspace"
    template = one_step(folder, script, 'inputs = ["needs.txt", "app"]')
    write(folder, {"needs.txt": "", "app/deep/main.py": "main", "secret.env": ""})
    sent = output(anyone, template, "cat /sent app/deep/main.py; test ! -e $(cat /where)")
    assert sent.split() == ["./app/deep/main.py", "./needs.txt", "./s.sh", "main"]


def test_a_step_runs_as_its_user(hutch, tmp_path):
    template = one_step(tmp_path, "touch scratch && id -un >/tmp/who", 'user = "nobody"')
    assert output(hutch, template, "cat /tmp/who") == "nobody\n"


def test_a_setup_argument_is_a_cached_last_step(hutch, tmp_path):
    template = one_step(tmp_path, "echo first >/order", '[env]\nWORD = "second"')
    script = write(tmp_path, {"x/more.sh": f"echo $WORD $(cat n) >>/order; {STAMP} >/stamp"})
    write(tmp_path, {"x/n": "third"})
    stamps = set()
    for _ in range(2):
        with hutch.sandbox(template=template, setup=Setup(script, ["n"])) as env:
            assert env.files.read_text("/order") == "first\nsecond third\n"
            stamps.add(env.files.read_text("/stamp"))
    stamps.add(output(hutch, template, "cat /stamp", "--setup", script, "--input", "n"))
    assert len(stamps) == 1


def test_setup_in_a_running_sandbox_runs_every_time(hutch, tmp_path):
    script = write(tmp_path, {"s.sh": "cat word | tee -a /said", "word": "hello\n"})
    heard = []
    with hutch.sandbox() as env:
        env.setup(script, ["word"], progress=lambda *event: heard.append(event))
        hutch.cli("setup", env.id, script, "--input", "word")
        assert env.files.read_text("/said") == "hello\nhello\n"
        with pytest.raises(SetupError, match=r"s\.sh exited with status 3.*\nno luck"):
            env.setup(write(tmp_path, {"s.sh": "echo no luck >&2; exit 3"}))
        assert ".hutch-setup" not in env.run("ls -a /", check=True).stdout
    assert heard == [("output", "hello\n")]


def test_progress_is_live_and_the_log_is_kept(hutch, tmp_path, caller):
    gate = Gate(tmp_path, r"printf 'caf\303\251 \033[2J \377'")
    client = caller(hutch, "setup", "--template", gate.template)
    log = max(hutch.home.glob("logs/builds/*"))
    assert log.read_text() == "== Step 1 of 1: s.sh\nat the gate\n"
    gate.open()
    for text in client.stderr.read(), log.read_text():
        assert "past the gate" in text
        assert "café" in text
        assert "\033" not in text
    assert client.wait() == 0


def test_a_log_is_cut_at_its_limit(hutch, tmp_path):
    template = one_step(tmp_path, "yes $(printf %1000s | tr ' ' x) | head -c 20000000")
    prepare(template, progress=False)
    log = max(hutch.home.glob("logs/builds/*")).read_text()
    assert 16 << 20 <= len(log) < 18 << 20
    assert log.endswith("== The rest is left out\n")


@pytest.fixture
def three_steps(tmp_path):
    files = {}
    for name, parent in ("c", "b.toml"), ("b", "a.toml"), ("a", "host"):
        files[f"{name}.toml"] = step(f"{name}.sh", parent, f'inputs = ["{name}.in"]')
        files[f"{name}.sh"] = f"{STAMP} >/{name}"
        files[f"{name}.in/data"] = secrets.token_hex()
    return write(tmp_path / "project", files)


def rebuilt(hutch, template, change):
    """The steps that ran again after the change, which may return the template's new place."""
    before = output(hutch, template, "cat /a /b /c").split()
    after = output(hutch, change() or template, "cat /a /b /c").split()
    return "".join(name for name, old, new in zip("abc", before, after, strict=True) if old != new)


@pytest.mark.parametrize(("name", "expected"), [("a", "abc"), ("b", "bc"), ("c", "c")])
def test_one_changed_byte_rebuilds_its_step_and_those_after_it(hutch, three_steps, name, expected):
    def change():
        path = three_steps.parent / f"{name}.in/data"
        status = path.stat()
        path.write_text("x" + path.read_text()[1:])
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    assert rebuilt(hutch, three_steps, change) == expected


def test_resources_services_times_and_the_folders_place_rebuild_nothing(hutch, three_steps):
    def change():
        folder = three_steps.parent
        with (folder / "a.toml").open("a") as text:
            text.write('[resources]\nmemory = "300MiB"\n[services.idle]\ncommand = "sleep 60"\n')
        write(folder, {"undeclared": ""})
        for path in folder.rglob("*"):
            os.utime(path, (1, 1))
        return folder.rename(folder.with_name("moved here")) / three_steps.name

    assert rebuilt(hutch, three_steps, change) == ""


def test_the_cache_outlives_the_daemon_and_refresh_replaces_it(new_hutch, three_steps):
    hutch = new_hutch()

    def refresh():
        assert not hutch.json("setup", "--template", three_steps)["built"]
        assert hutch.json("setup", "--template", three_steps, "--refresh")["built"]
        hutch.kill()

    assert rebuilt(hutch, three_steps, hutch.kill) == ""
    assert rebuilt(hutch, three_steps, refresh) == "abc"
    hutch.cli("gc")
    assert len(layers(hutch)) == 3


@pytest.mark.parametrize("first_hangs_up", [False, True])
def test_twenty_callers_build_once(new_hutch, tmp_path, caller, first_hangs_up):
    hutch = new_hutch().start()
    gate = Gate(tmp_path)
    arguments = ("run", "--template", gate.template, "cat", "/ended")
    clients = [caller(hutch, *arguments) for _ in range(20)]
    (pid,) = eventually(gate.waiting)
    clients.pop().kill()
    if first_hangs_up:
        clients.pop(0).kill()
        eventually(lambda: set(gate.waiting()) - {pid} and pid not in gate.waiting())
    gate.open()
    assert all("past the gate" in client.stderr.read() for client in clients)
    assert len({client.stdout.read() for client in clients}) == 1
    assert {client.wait() for client in clients} == {0}
    assert len(list(hutch.home.glob("logs/builds/*"))) == 1 + first_hangs_up
    assert len(layers(hutch)) == 1


def test_threads_that_start_together_build_once(hutch, tmp_path):
    template = one_step(tmp_path, f"{STAMP} >/stamp")

    def stamp(_):
        with hutch.sandbox(template=template, progress=False) as env:
            return env.files.read_text("/stamp")

    with ThreadPoolExecutor(20) as threads:
        assert len(set(threads.map(stamp, range(20)))) == 1


@pytest.mark.parametrize("mebibytes", [4, 24])
def test_a_caller_that_stops_reading_holds_up_no_other(hutch, tmp_path, mebibytes):
    template = one_step(tmp_path, f"head -c {mebibytes}M /dev/zero | tr '\\0' '~'")
    heard, is_built = [], threading.Event()

    def stall(_kind, text):
        heard.append(text.count("~"))
        if heard[-1]:
            is_built.wait()

    with ThreadPoolExecutor() as threads:
        try:
            leader = threads.submit(prepare, template=template, progress=stall)
            eventually(lambda: any(heard))
            threads.submit(prepare, template=template, progress=False).result(timeout=30)
        finally:
            is_built.set()
        leader.result()
    assert sum(heard) >> 20 == min(mebibytes, 16)


def test_a_failed_build_fails_all_its_callers_and_is_not_cached(new_hutch, tmp_path, caller):
    hutch = new_hutch().start()
    gate = Gate(tmp_path, "echo the disk is on fire >&2; exit 7")
    for attempt in 1, 2:
        clients = [caller(hutch, "create", "--template", gate.template) for _ in range(2)]
        gate.open()
        for client in clients:
            message = client.stderr.read().partition(f"{tmp_path}/s.sh exited with status 7")[2]
            assert client.wait() == 125
            assert "the disk is on fire" in message
            assert "the disk is on fire" in Path(message.split()[-1]).read_text()
        assert len(list(hutch.home.glob("logs/builds/*"))) == attempt
    assert layers(hutch) == []
    hutch.assert_nothing_is_left()


@pytest.mark.parametrize("ending", ["client", "daemon", "shutdown"])
def test_a_build_that_is_cut_off_leaves_nothing(new_hutch, tmp_path, caller, ending):
    hutch = new_hutch().start()
    gate = Gate(tmp_path)
    client = caller(hutch, "setup", "--template", gate.template)
    eventually(gate.waiting)
    ends = {"client": client.kill, "daemon": hutch.kill, "shutdown": lambda: hutch.cli("shutdown")}
    ends[ending]()
    assert client.wait() != 0
    hutch.start().assert_nothing_is_left()
    assert (gate.waiting(), layers(hutch)) == ([], [])

    client = caller(hutch, "run", "--template", gate.template, "cmp", "/begun", "/ended")
    gate.open()
    assert client.wait() == 0


def test_an_input_saved_during_the_build_counts_for_the_next(hutch, tmp_path, caller):
    write(tmp_path, {"data": "old"})
    gate = Gate(tmp_path, "cp data /data", 'inputs = ["data"]')
    for saved in "new", "old":
        client = caller(hutch, "setup", "--template", gate.template)
        write(tmp_path, {"data": saved})
        gate.open()
        assert client.wait() == 0
    assert output(hutch, gate.template, "cat /data") == "old"


def test_a_layer_whose_files_were_lost_is_built_again(new_hutch, tmp_path):
    hutch = new_hutch()
    template = one_step(tmp_path, "echo built >/mark")
    hutch.cli("setup", "--template", template)
    hutch.cli("shutdown")
    shutil.move(*hutch.home.glob("layers/*"), hutch.home / "layers/stray")
    assert output(hutch, template, "cat /mark") == "built\n"
    assert "stray" not in layers(hutch)


@pytest.mark.parametrize("script", ["sleep 600 &", 'rm -r "$PWD"', "cat"])
def test_a_step_may_leave_a_process_remove_its_folder_or_read_stdin(hutch, tmp_path, script):
    assert output(hutch, one_step(tmp_path, f"{script}\necho on >/mark"), "cat /mark") == "on\n"


def test_setup_that_is_cut_off_leaves_nothing_in_a_running_sandbox(hutch, tmp_path, caller):
    gate = Gate(tmp_path)
    with hutch.sandbox() as env:
        caller(hutch, "setup", env.id, tmp_path / "s.sh").kill()
        eventually(lambda: ".hutch-setup" not in env.run("ls -a /", check=True).stdout)
        eventually(lambda: not gate.waiting())


def test_setup_has_the_network_even_for_an_offline_sandbox(hutch, tmp_path):
    routes = "tail -n +2 /proc/net/route"
    template = one_step(tmp_path, f"{routes} >/routes", '[resources]\nnetwork = "offline"')
    during = [line.split() for line in output(hutch, template, "cat /routes").splitlines()]
    assert any(device != "lo" and destination == "0" * 8 for device, destination, *_ in during)
    assert output(hutch, template, routes) == ""


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows(hutch, tmp_path, encoding):
    def saved(text):
        return text.replace("\n", "\r\n").encode(encoding)

    template = step(r"tools\\s.sh", more='inputs = ["data"]\n[env]\nWORD = "café"')
    script = f"#!/bin/sh\nset -eu\n# {encoding}\necho $WORD >/word\ncp data /data\n"
    files = {"t.toml": saved(template), "tools/s.sh": saved(script), "data": saved("a\n")}
    with hutch.sandbox(template=write(tmp_path, files)) as env:
        assert env.files.read_text("/word") == "café\n"
        assert env.files.read_bytes("/data") == saved("a\n")


@pytest.mark.parametrize(
    ("text", "line", "advice"),
    [
        ('extends = "host"\n\nworkdri = "/x"', 3, "workdir"),
        ('extends = "host"\n[resources]\nmemroy = "1g"', 3, "memory"),
        ('extends = "host"\n[resources]\npids = "many"', 3, "number"),
        ('extends = "host"\n[resources]\nmemory = "lots"', 3, "GiB"),
        ('\nextends = "hots"', 2, "host"),
        ('extends = "other.toml"', 1, "cycle"),
        (step("instal.sh"), 3, "install.sh"),
        (step("install.sh", more='inputs = ["../outside"]'), 4, "folder"),
        ('extends = "host"\n[services.a]\ncommand = "true"\nready = { htpp = "/" }', 4, "http"),
    ],
)
def test_a_mistake_gets_its_file_its_line_and_advice(hutch, tmp_path, text, line, advice):
    files = {"t.toml": text, "install.sh": "", "other.toml": 'extends = "t"', "../outside": ""}
    template = write(tmp_path / "project", files)
    result = hutch.cli("run", "--template", "./t.toml", "true", check=False, cwd=template.parent)
    with pytest.raises(InvalidArgument) as raised:
        hutch.sandbox(template=template)
    assert result.returncode == 125
    assert str(raised.value) in result.stderr
    assert advice in result.stderr.partition(f".toml:{line}: ")[2]


def test_the_api_builds_on_first_use_unless_told_not_to(hutch, tmp_path):
    body = {"template": str(one_step(tmp_path, "true"))}
    _, refusal = hutch.api("POST", "/v1/sandboxes", body | {"prepare": False})
    assert refusal["error"]["code"] == "not_prepared"
    status, created = hutch.api("POST", "/v1/sandboxes", body)
    assert status == 201
    hutch.cli("rm", created["id"])


def test_no_change_among_many_inputs_is_missed(hutch, tmp_path):
    project = tmp_path / "above/project"
    files = {f"app/{i // 20}/{i}": str(i) for i in range(60)}
    write(project, files)
    template = one_step(project, "cp -R app /app", 'inputs = ["app"]')
    deep = project / "app/new/deep"

    def replace_a_folder_above():
        (tmp_path / "above").rename(tmp_path / "old")
        shutil.copytree(tmp_path / "old", tmp_path / "above")
        deep.write_text("elsewhere")

    for change in (
        lambda: None,
        lambda: (project / "app/1/25").write_text("52"),
        lambda: (project / "app/2/45").chmod(0o755),
        lambda: (project / "app/0/5").rename(project / "app/0/five"),
        lambda: write(project, {"app/new/deep": "1"}),
        lambda: deep.write_text("2"),
        replace_a_folder_above,
        lambda: os.link(deep, tmp_path / "alias") or deep.write_text("3"),
        lambda: (tmp_path / "alias").write_text("4"),
    ):
        change()
        built = [hutch.json("setup", "--template", template)["built"] for _ in range(4)]
        assert built == [True, False, False, False]


def test_a_refresh_that_fails_leaves_the_template_as_it_was(new_hutch, tmp_path):
    hutch = new_hutch()
    files = {
        "child.toml": step("child.sh", "parent.toml"),
        "child.sh": "[ $(cat /built-at) -lt $(cat deadline) ]",
        "parent.toml": step("parent.sh"),
        "parent.sh": "date +%s >/built-at",
        "deadline": str(deadline := int(time.time()) + 4),
    }
    files["child.toml"] += 'inputs = ["deadline"]'
    template = write(tmp_path, files)
    before = output(hutch, template, "cat /built-at")
    eventually(lambda: time.time() > deadline)
    assert hutch.cli("setup", "--template", template, "--refresh", check=False).returncode == 125
    for disturb in (lambda: None, hutch.kill, lambda: hutch.cli("gc")):
        disturb()
        assert output(hutch, template, "cat /built-at") == before
    assert len(layers(hutch)) == 2


def test_every_user_may_write_to_the_workspace(hutch, tmp_path):
    template = one_step(tmp_path, "touch /workspace/by-setup", 'user = "user"')
    assert output(hutch, template, "touch mine; ls", "--user", "nobody") == "by-setup\nmine\n"


def test_a_step_reaches_the_ranges_that_its_template_opens(hutch, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as mirror:
        script = f"bash -c ': >/dev/tcp/10.0.2.2/{mirror.getsockname()[1]}'"
        with pytest.raises(SetupError, match="refused"):
            prepare(one_step(tmp_path, script))
        prepare(one_step(tmp_path, script, '[resources.network]\nallow_cidrs = ["127.0.0.1"]'))
