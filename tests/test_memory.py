"""Snapshots with memory. The first one fetches CRIU from Debian."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import ROOT, Hutch, eventually
from hutch import Conflict, InvalidArgument, Mount, ResourceUnavailable, Sandbox, UnsupportedFeature
from network_world import PRIVATE, PUBLIC, WEB_PORT, World

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="CRIU needs root")

OFFER = '--files-only \\(state="filesystem"\\) starts from its files alone'
PROBE = Path(__file__).with_name("network_probe.py").read_text()

# Evaluates each line of its stdin, with no connection to it in between.
INTERPRETER = """
import sys
for line in sys.stdin:
    print(eval(line), flush=True)
"""

HOLDINGS = """
import ctypes, fcntl, mmap, os, select, socket, threading, time
libc = ctypes.CDLL(None)
listener = socket.create_server(("127.0.0.1", 0))
near = socket.create_connection(listener.getsockname())
far = listener.accept()[0]
near.send(b"in flight")
gone = open("/tmp/gone", "w+b", 0); gone.write(b"x" * (2 << 20)); os.unlink("/tmp/gone")
log = open("/tmp/log", "wb", 0); log.write(b"before "); fcntl.flock(log, fcntl.LOCK_EX)
shared = open("/dev/shm/shared", "w+b"); shared.truncate(4096)
view = mmap.mmap(shared.fileno(), 0); view[:6] = b"shared"
master, slave = os.openpty()
os.mkdir("/tmp/watched"); watch = libc.inotify_init()
libc.inotify_add_watch(watch, b"/tmp/watched", 256)
event = threading.Event(); thread = threading.Thread(target=event.wait); thread.start()
began = time.monotonic()
"""

CONFINEMENT = r"""
for pid in 1 self; do
    grep -E '^(Uid|Gid|Groups|Cap|NoNewPrivs|Seccomp|Cpus_allowed:|Umask)' /proc/$pid/status
    cat /proc/$pid/uid_map /proc/$pid/gid_map /proc/$pid/cgroup /proc/$pid/limits
    cat /proc/$pid/oom_score_adj
done
cut -d' ' -f5,6 /proc/self/mountinfo | sort
hostname; ls /sys/class/net /dev; df --output=size /dev; cat /proc/net/route
for attempt in 'cat /proc/1/environ' 'ls /proc/1/root/' 'unshare -U true' 'touch /usr/x' \
    'touch /.hutch/x' 'touch /in/x' 'mount -o remount,rw /in' 'umount /proc/sys' \
    'tee /proc/sys/net/ipv4/ip_forward' 'mknod /tmp/disk b 8 0' 'chmod u+s /out/file'; do
    $attempt >/dev/null 2>&1 && echo "ALLOWED: $attempt" || echo "refused: $attempt"
done
"""


@pytest.fixture(scope="module")
def home(programs):
    with contextlib.closing(Hutch(programs)) as hutch:
        yield hutch.start()


@pytest.fixture
def hutch(home):
    yield home.start()
    home.start().cli("rm", "--all")
    for snapshot in home.json("snapshots"):
        home.api("DELETE", f"/v1/snapshots/{snapshot['id']}")


def sh(env, command):
    return env.run(command, check=True).stdout


def python(env, code):
    result = env.call("python", {"code": code})
    assert not result.is_error, result.text
    return result.data["value"]


def start_interpreter(env, **options):
    with env.exec(["python3", "-IS", "-c", INTERPRETER], background=True, **options) as process:
        return process.id


def evaluate(env, interpreter, expression):
    with env.attach(interpreter) as process:
        mark = os.urandom(8).hex()
        process.stdin.write(f"({mark!r}, {expression})\n")
        return eval(next(line for line in process.stdout if mark in line))[1]


def count(env):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        env.forward(80).url, timeout=60
    ) as answer:
        return int(answer.read())


def layers(hutch):
    return set((hutch.home / "layers").iterdir())


def memory_layers(hutch):
    return [images.parent for images in hutch.home.glob("layers/*/images")]


def test_two_copies_carry_on_and_then_differ(hutch):
    with hutch.sandbox(template=ROOT / "tests/memory/counter.toml") as source:
        interpreter = start_interpreter(source, user="nobody")
        assert evaluate(source, interpreter, "(items := [1])") == [1]
        python(source, "import random; x = 40")
        assert [count(source), count(source)] == [1, 2]
        snapshot = source.snapshot("warm", state="memory")
        assert snapshot.state == "memory"
        assert (count(source), python(source, "x")) == (3, "40")
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda _: hutch.sandbox(snapshot="warm"), range(2))
    with first, second:
        assert [count(first), count(first), count(second), count(first)] == [3, 4, 3, 5]
        assert (python(first, "x += 2; x"), python(second, "x")) == ("42", "40")
        assert evaluate(first, interpreter, "items.append(2) or items") == [1, 2]
        assert evaluate(second, interpreter, "items") == [1]
        assert python(first, "random.random()") != python(second, "random.random()")
        assert sh(first, "cat /tmp/starts") == sh(second, "cat /tmp/starts") == "started\n"
        first.stop()
        first.start()
        assert (count(first), sh(first, "wc -l </tmp/starts")) == (1, "2\n")
    with hutch.sandbox(snapshot="warm", state="filesystem") as booted:
        assert count(booted) == 1


@pytest.fixture(params=[None, "64MiB"], ids=["shared disk", "own disk"])
def source(hutch, request):
    with hutch.sandbox(disk=request.param) as sandbox:
        yield sandbox


def test_what_a_process_holds_is_restored(hutch, source):
    python(source, HOLDINGS)
    with hutch.sandbox(snapshot=source.snapshot(state="memory")) as copy:
        assert copy.run("flock -n /tmp/log true").returncode == 1
        for code, value in {
            "far.recv(99), far.send(b'back'), near.recv(99)": (b"in flight", 4, b"back"),
            "gone.seek(0), len(gone.read())": (0, 2 << 20),
            "log.write(b'after'); open('/tmp/log').read()": "before after",
            "view[0] = 83; open('/dev/shm/shared').read(6)": "Shared",
            "os.write(master, b'typed\\n'); os.read(slave, 99)": b"typed\n",
            "open('/tmp/watched/new', 'w'); b'new' in os.read(watch, 99)": True,
            "alive = thread.is_alive(); event.set(); thread.join(); alive": True,
            "0 < time.monotonic() - began < 600": True,
        }.items():
            assert python(copy, code) == repr(value)
    assert python(source, "far.recv(99), view[:6]") == repr((b"in flight", b"shared"))


def test_what_commands_left_behind_is_restored(hutch, env):
    listing = "ps -C sleep -o pid=,ppid=,args="
    quiet = "exec >/dev/null 2>&1;"
    # With so many processes, an id takes another byte in CRIU's images.
    sh(env, f"{quiet} sleep 1001 & for n in {{1..150}}; do env true; done; sleep 1002 &")
    sh(env, f"{quiet} set -m; (sleep 1003; true) | sleep 1004 &")
    sh(env, f"{quiet} setsid --fork sh -c 'sleep 1005 &'")
    with env.exec("(sleep 1006 &); exec sleep 1007", background=True) as leader:
        pass
    eventually(lambda: len(sh(env, listing).splitlines()) == 7)
    before = sh(env, listing).splitlines()
    with hutch.sandbox(snapshot=env.snapshot(state="memory")) as copy:
        with hutch.sandbox(snapshot=copy.snapshot(state="memory")) as second:
            assert sh(second, listing).splitlines() == sh(copy, listing).splitlines() == before
        with copy.attach(leader.id) as process:
            process.kill()
        others = [line for line in before if not line.endswith(("1006", "1007"))]
        eventually(lambda: sh(copy, listing).splitlines() == others)


@pytest.fixture
def mounts(hutch, tmp_path):
    for name in ("in", "out"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").write_text(name)
    return [Mount(tmp_path / "in", "/in"), Mount(tmp_path / "out", "/out", read_only=False)]


def test_a_copy_is_confined_as_a_booted_sandbox_is(hutch, mounts):
    with hutch.sandbox(mounts=mounts, memory="128MiB", pids=40) as source:
        booted = sh(source, CONFINEMENT)
        assert "ALLOWED" not in booted
        snapshot = source.snapshot(state="memory")
    with hutch.sandbox(snapshot=snapshot, mounts=mounts, cpu=0.5) as copy:
        assert sh(copy, CONFINEMENT) == booted
        sh(copy, "echo new >/out/new")
        assert (Path(mounts[1].source) / "new").stat().st_uid == 0
        assert copy.run(["python3", "-IS", "-c", "b'x' * (200 << 20)"]).oom_killed
        assert "50000" in cpu_quotas(hutch)


def cpu_quotas(hutch):
    """Of the cgroups that have processes."""
    return [
        quota.read_text().split()[0]
        for cgroup in hutch.leftovers()
        for quota in (cgroup / "cpu.max", cgroup / "cpu.cfs_quota_us")
        if quota.exists() and (cgroup / "cgroup.procs").read_text()
    ]


def test_a_guest_cannot_trade_its_mounts_for_each_other(hutch, mounts):
    mounts = [Mount(mounts[0].source, "/a/m"), Mount(mounts[1].source, "/b/m", read_only=False)]
    with hutch.sandbox(mounts=mounts) as source:
        sh(source, "mv /a /c; mv /b /a; mv /c /b")
        snapshot = source.snapshot(state="memory")
    with pytest.raises(UnsupportedFeature, match=OFFER):
        hutch.sandbox(snapshot=snapshot, mounts=mounts)
    hutch.assert_nothing_is_left()


def test_a_copy_has_the_network_that_it_is_given(hutch):
    def reaches(copy, address):
        command = ["python3", "-IS", "-c", PROBE, "tcp", address, str(WEB_PORT)]
        return sh(copy, command).strip() == f"{address}:{WEB_PORT}"

    with hutch.sandbox() as source:
        snapshot = source.snapshot(state="memory")
    hutch.cli("shutdown")
    with contextlib.closing(World()) as world, world.host.entered():
        hutch.start()
        try:
            with hutch.sandbox(snapshot=snapshot) as copy:
                assert (reaches(copy, PUBLIC), reaches(copy, PRIVATE[0])) == (True, False)
                copy.go_offline()
                assert not reaches(copy, PUBLIC)
            with hutch.sandbox(snapshot=snapshot, network="offline") as copy:
                assert not reaches(copy, PUBLIC)
        finally:
            hutch.cli("shutdown")


def test_a_copy_is_a_sandbox_like_any_other(hutch, source):
    interpreter = start_interpreter(source)
    evaluate(source, interpreter, "(n := 1)")
    hutch.cli("snapshot", source.id, "--with-memory", "--name", "first")
    hutch.cli("create", "--from", "first", "--name", "copy")
    hutch.cli("snapshots", "--rm", "first")
    assert memory_layers(hutch) == []
    hutch.kill()
    hutch.start()
    with Sandbox.connect("copy", home=hutch.home) as copy:
        assert evaluate(copy, interpreter, "(n := n + 1)") == 2
        time.sleep(0.5)  # for the guest to close that connection, which it cannot once paused
        copy.pause()
        again = copy.snapshot(state="memory")
        assert copy.status() == "paused"
        copy.resume()
        assert evaluate(copy, interpreter, "(n := n * 10)") == 20
        copy.delete()
    with hutch.sandbox(snapshot=again) as third:
        assert evaluate(third, interpreter, "n") == 2


@pytest.mark.slow
def test_snapshots_and_sandboxes_outlive_an_upgrade(hutch, env, tmp_path, monkeypatch):
    interpreter = start_interpreter(env)
    evaluate(env, interpreter, "(n := 7)")
    old_guest = sh(env, "cksum /.hutch/guest")
    before = env.snapshot(state="memory")
    shutil.copytree(hutch.programs.parent, tmp_path / "stage")
    with open(tmp_path / "stage/bin/hutch-guest", "ab") as guest:
        guest.write(b"a later version")
    hutch.kill()
    monkeypatch.setattr(hutch, "programs", tmp_path / "stage/bin")
    hutch.start()
    after = env.snapshot(state="memory")
    env.delete()
    hutch.cli("shutdown")
    hutch.start()
    for snapshot in before, after:
        with hutch.sandbox(snapshot=snapshot) as copy:
            assert evaluate(copy, interpreter, "n") == 7
            assert sh(copy, "cksum /.hutch/guest") == old_guest
    with hutch.sandbox(snapshot=before, state="filesystem") as booted:
        assert sh(booted, "cksum /.hutch/guest") != old_guest
    monkeypatch.undo()
    hutch.cli("shutdown")
    hutch.start()


def test_memory_is_counted_and_freed(hutch, env):
    interpreter = start_interpreter(env)
    evaluate(env, interpreter, "len(ballast := b'x' * (20 << 20))")
    assert env.snapshot("kept", state="memory").size > 20 << 20 > env.snapshot().size
    env.snapshot(state="memory")
    assert [row["state"] for row in hutch.json("snapshots")] == [
        "memory",
        "filesystem",
        "memory",
    ]
    assert hutch.json("gc", "--budget", "0")["named"] > 20 << 20
    assert len(memory_layers(hutch)) == 1
    assert hutch.cli("run", "--from", "kept", "--", "pgrep", "-c", "python3").stdout == "1\n"
    hutch.cli("snapshots", "--rm", "kept")
    assert memory_layers(hutch) == []


def test_a_refusal_says_why_and_harms_nothing(hutch, env):
    hutch.cli("setup", "--template", "criu")
    before = layers(hutch)
    with env.exec(["cat"]) as attached:
        with pytest.raises(Conflict, match="a command is still attached"):
            env.snapshot("never", state="memory")
        attached.stdin.write("still here\n")
        assert attached.stdout.readline() == "still here\n"
    interpreter = start_interpreter(env)
    # CRIU cannot save a POSIX message queue.
    evaluate(env, interpreter, "(fd := __import__('ctypes').CDLL(None).mq_open(b'/q', 66, 384, 0))")
    with pytest.raises(UnsupportedFeature, match='memory cannot be saved: CRIU says "'):
        env.snapshot("never", state="memory")
    assert evaluate(env, interpreter, "fd") == 3
    sh(env, "rm /.hutch/run/guest.sock")
    assert (
        "removed Hutch's socket"
        in hutch.cli("snapshot", env.id, "--with-memory", check=False).stderr
    )
    env.stop()
    with pytest.raises(Conflict, match="is stopped"):
        env.snapshot("never", state="memory")
    assert (layers(hutch), hutch.json("snapshots")) == (before, [])


def test_what_a_restore_cannot_do_is_refused(hutch, env, mounts):
    env.snapshot("warm", state="memory")
    for name, value in {
        "memory": "1GiB",
        "pids": 99,
        "limits": "best-effort",
        "services": False,
        "controls": {},
        "mounts": mounts,
    }.items():
        with pytest.raises(InvalidArgument, match=f'the option "{name}".*{OFFER}'):
            hutch.sandbox(snapshot="warm", **{name: value})
    with pytest.raises(InvalidArgument, match="needs a snapshot that has memory"):
        hutch.sandbox(snapshot=env.snapshot(), state="memory")
    with pytest.raises(InvalidArgument, match="filesystem"):
        env.snapshot(state="everything")
    env.delete()

    (layer,) = memory_layers(hutch)
    (layer / "images/pstree.img").write_bytes(b"damaged")
    with pytest.raises(UnsupportedFeature, match=f"CRIU says.*{OFFER}"):
        hutch.sandbox(snapshot="warm")
    (layer / "kernel").unlink()
    (layer / "kernel").symlink_to("Linux 5.15.0 for x86_64")
    with pytest.raises(UnsupportedFeature, match=f"saved under Linux 5.15.0.*{OFFER}"):
        hutch.sandbox(snapshot="warm")
    hutch.assert_nothing_is_left()
    hutch.cli("run", "--from", "warm", "--files-only", "--memory", "1GiB", "--", "true")


def test_a_full_host_is_not_blamed_on_the_memory(hutch, env):
    snapshot = env.snapshot(state="memory")
    hutch.configure(sandbox={"max_total": 1})
    try:
        with pytest.raises(ResourceUnavailable, match="max_total") as refusal:
            hutch.sandbox(snapshot=snapshot)
    finally:
        hutch.configure()
    assert "--files-only" not in str(refusal.value)


def test_a_session_starts_from_the_files(hutch, env):
    start_interpreter(env)
    sh(env, "echo saved >/tmp/note")
    env.snapshot("warm", state="memory")
    command = {"command": "cat /tmp/note; pgrep -c python3"}
    result = hutch.tool("shell", command, session="s", options='{"snapshot": "warm"}')
    assert result["data"]["stdout"] == "saved\n0\n"


def test_criu_is_not_taken_from_a_mirror_without_debians_signature(hutch):
    with hutch.sandbox(network="offline", mounts=[Mount(ROOT / "templates", "/t")]) as env:
        sh(env, "mkdir -p dists/forky; echo 'Codename: forky' >dists/forky/InRelease")
        env.exec("python3 -m http.server 80", background=True).close()
        eventually(lambda: env.run("echo >/dev/tcp/127.0.0.1/80").returncode == 0)
        result = env.run("cd /t; criu/install.sh", env={"HUTCH_DEBIAN_MIRROR": "http://127.0.0.1"})
        assert result.returncode == 1
        assert "has no forky that Debian has signed" in result.stderr


def is_dumping(hutch):
    return list(hutch.home.glob("layers/*.draft/images/*"))


def is_restoring(hutch):
    with contextlib.suppress(OSError):
        lists = [path / "cgroup.procs" for path in hutch.leftovers()]
        pids = [pid for path in lists if path.exists() for pid in path.read_text().split()]
        return any(Path(f"/proc/{pid}/comm").read_text() == "criu\n" for pid in pids)
    return False


def kill_once(hutch, arguments, sign):
    """Kills hutchd when `sign` says so, in the midst of a command, and starts another."""
    with hutch.popen(*arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as command:
        eventually(lambda: sign(hutch) or command.poll() is not None)
        hutch.kill()
    hutch.start()
    return command.returncode


@pytest.mark.slow
def test_a_crash_leaves_nothing_behind(hutch, env):
    interpreter = start_interpreter(env)
    evaluate(env, interpreter, "len(ballast := b'x' * (200 << 20))")
    hutch.cli("setup", "--template", "criu")
    before = layers(hutch)
    assert kill_once(hutch, ["snapshot", env.id, "--with-memory"], is_dumping)
    assert evaluate(env, interpreter, "len(ballast)") == 200 << 20
    assert (layers(hutch), hutch.json("snapshots")) == (before, [])
    snapshot = env.snapshot(state="memory")
    env.delete()
    assert kill_once(hutch, ["create", "--from", snapshot.id], is_restoring)
    hutch.assert_nothing_is_left()


def stop_criu_and_kill_its_copy(hutch):
    for folder in hutch.home.glob("sandboxes/*"):
        with contextlib.suppress(OSError):
            copy = int(os.readlink(folder / "init").split()[0])
            parent = int(Path(f"/proc/{copy}/stat").read_text().rpartition(")")[2].split()[1])
            if Path(f"/proc/{parent}/comm").read_text() == "criu\n":
                os.kill(parent, signal.SIGSTOP)
                os.kill(copy, signal.SIGKILL)
                return True
    return False


def test_a_restore_does_not_wait_for_a_copy_that_was_killed(hutch, env):
    evaluate(env, start_interpreter(env), "len(ballast := b'x' * (200 << 20))")
    snapshot = env.snapshot(state="memory")
    env.delete()

    def is_told():
        """CRIU hangs by itself only at some moments, so it is made to. A try may come too late."""
        hutch.cli("rm", "--all")
        command = hutch.popen("create", "--from", snapshot.id, stderr=subprocess.PIPE, text=True)
        while command.poll() is None and not stop_criu_and_kill_its_copy(hutch):
            time.sleep(0.001)
        return "killed while its memory was restored" in command.communicate(timeout=60)[1]

    assert any(is_told() for _ in range(10))
    hutch.assert_nothing_is_left()


def test_an_ordinary_user_is_told_that_it_needs_root(shared, hutch):
    assert hutch.checks()["memory snapshots"]["status"] == "ok"
    user = shared("user")
    assert "needs root" in user.checks()["memory snapshots"]["detail"]
    with user.sandbox() as env:
        with pytest.raises(UnsupportedFeature, match="CRIU needs root"):
            env.snapshot(state="memory")
        sh(env, "true")


def test_other_providers_have_no_memory_snapshots(hutch):
    status, sandbox = hutch.api("POST", "/v1/sandboxes", {"provider": "local"})
    assert status == 201, sandbox
    refusal = hutch.cli("snapshot", sandbox["id"], "--with-memory", check=False).stderr
    assert "has no memory snapshots" in refusal
    hutch.cli("rm", sandbox["id"])
