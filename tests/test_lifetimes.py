"""How long a sandbox lives, and what is left when it, its client or its daemon ends."""

import contextlib
import http.client
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import ROOT, eventually, is_alive
from hutch import Conflict, DiskFull, InvalidArgument, NotFound, Sandbox, SandboxError

COUNTER = (
    "i=0; while :; do i=$((i + 1)); echo $i > /tmp/next; mv /tmp/next /tmp/count; sleep 0.02; done"
)
CLIENT = """
import sys, hutch
env = hutch.Sandbox(template="host")
env.run("head -c 1M /dev/zero > file; setsid sleep 1000 &")
print(env.id, flush=True)
sys.stdin.read()
"""


def processes_of(hutch):
    """The host's pids of all processes whose root is one of this home's sandboxes."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (
                f"{hutch.folder.name}/"
                in (process / "mountinfo")
                .read_text()
                .partition(" /.hutch/run ")[0]
                .rpartition("\n")[2]
                and (process / "root/.hutch").exists()
            ):
                found.append(int(process.name))
    return found


def children_of(pid):
    return [*map(int, subprocess.check_output(["pgrep", "--parent", str(pid)]).split())]


def names(hutch):
    return {
        sandbox["name"]: sandbox["state"]
        for sandbox in hutch.api("GET", "/v1/sandboxes")[1]["sandboxes"]
    }


def start_client(hutch):
    env = hutch.env | {"PYTHONPATH": str(ROOT / "python")}
    client = subprocess.Popen(
        [sys.executable, "-c", CLIENT], env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    assert client.stdout.readline()
    return client


def assert_all_gone(hutch):
    eventually(lambda: not names(hutch))
    hutch.assert_nothing_is_left()
    assert processes_of(hutch) == []


def test_a_killed_client_takes_its_sandbox_with_it(new_hutch, account):
    hutch = new_hutch(account).start()
    arguments = ["run", "--template", "host", "-c", "setsid sleep 1000 & echo; sleep 1000"]
    with start_client(hutch) as sdk, hutch.popen(*arguments, stdout=subprocess.PIPE) as cli:
        cli.stdout.readline()
        assert len(processes_of(hutch)) >= 7 and hutch.leftovers()
        sdk.kill()
        cli.kill()
    assert_all_gone(hutch)
    assert hutch.folder.name not in Path("/proc/self/mountinfo").read_text()


def test_a_sandbox_belongs_to_the_process_not_to_a_thread_or_a_connection(hutch):
    with ThreadPoolExecutor(1) as thread:
        env = thread.submit(hutch.sandbox).result()
    env.close()
    time.sleep(0.2)
    with Sandbox.connect(env.id) as again:
        assert again.info["owner_pid"] == os.getpid()
        again.delete()


def test_time_to_live(new_hutch):
    hutch = new_hutch().start()
    for name in ("expires", "paused", "stopped", "extended", "endless"):
        hutch.cli("create", "--template", "host", "--name", name, "--ttl", "1h")
    hutch.cli("pause", "paused")
    hutch.cli("stop", "stopped")
    for name in ("extended", "endless", "expires", "paused", "stopped"):
        Sandbox.connect(name, home=hutch.home).set_ttl(2)
    Sandbox.connect("extended", home=hutch.home).set_ttl("1h")
    Sandbox.connect("endless", home=hutch.home).set_ttl(0)
    eventually(lambda: names(hutch).keys() == {"extended", "endless"})
    result = hutch.cli("run", "--template", "host", "--ttl", "0.3", "sleep", "100", check=False)
    assert result.returncode == 125 and "time to live" in result.stderr


def test_pause_and_resume(anyone):
    with anyone.sandbox() as env:
        env.exec(COUNTER, background=True).close()
        eventually(lambda: env.files.exists("/tmp/count"))
        env.pause()
        env.pause()
        [count] = anyone.home.glob("sandboxes/*/upper/tmp/count")
        time.sleep(0.1)
        frozen_at = int(count.read_text())
        time.sleep(0.3)
        assert (int(count.read_text()), env.status()) == (frozen_at, "paused")
        with pytest.raises(Conflict, match="is paused; resume it first"):
            env.run("true")
        env.resume()
        eventually(lambda: int(env.files.read_text("/tmp/count")) > frozen_at)
        env.pause()
        env.delete()
    assert not count.exists()


def test_stop_keeps_the_files_and_ends_the_processes(anyone):
    with anyone.sandbox(env={"KEPT": "too"}) as env:
        env.run(
            "echo kept > file; rm /etc/profile; touch /dev/shm/lost; setsid sleep 1000 &",
            check=True,
        )
        running = env.exec("sleep 1000")
        for _ in range(3):
            env.stop()
            with pytest.raises(Conflict, match="is stopped; start it first"):
                env.files.read_text("file")
            env.start()
        assert (
            env.run("cat file; echo $KEPT; ls /etc/profile /dev/shm/*; pgrep sleep").stdout
            == "kept\ntoo\n"
        )
        with pytest.raises(SandboxError, match="stopped meanwhile"):
            running.wait()


def test_names(hutch):
    with hutch.sandbox(name="première") as first, hutch.sandbox() as second:
        for taken in ("première", first.id):
            with pytest.raises(Conflict):
                second.rename(taken)
        with pytest.raises(Conflict, match=first.id):
            hutch.sandbox(name="première")
        for bad in ("", "a b", "a/b", "a:b", "-f", "..", "a\x1b[2J", "a\u202eb", "x" * 129):
            with pytest.raises(InvalidArgument):
                second.rename(bad)
        first.rename("第二?#%20")
        second.rename("première")
        assert Sandbox.connect("第二?#%20").id == first.id
        with pytest.raises(NotFound, match='did you mean "première"'):
            Sandbox.connect("premiere")


def test_a_sandbox_whose_first_process_is_killed_is_stopped_and_starts_again(new_hutch):
    hutch = new_hutch().start()
    with hutch.sandbox() as env:
        env.files.write_text("file", "kept")
        (first,) = eventually(lambda: len(pids := processes_of(hutch)) == 1 and pids)
        os.kill(first, signal.SIGKILL)
        eventually(lambda: env.status() == "stopped")
        env.start()
        assert env.files.read_text("file") == "kept"


def test_sandboxes_are_adopted_after_the_daemon_is_killed(new_hutch, account):
    hutch = new_hutch(account).start()
    for name in ("running", "paused", "stopped", "expiring"):
        hutch.cli("create", "--template", "host", "--name", name)
        hutch.cli("exec", name, "-c", f"echo {name} > file")
    hutch.cli("pause", "paused")
    hutch.cli("stop", "stopped")
    owned = hutch.sandbox(name="owned")
    waiting = owned.exec("echo before; read line; echo $line", background=True)
    assert waiting.stdout.readline() == "before\n"
    Sandbox.connect("expiring", home=hutch.home).set_ttl(2)
    throwaway = hutch.popen(
        "run",
        "--template",
        "host",
        "-c",
        "echo; sleep 1000",
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    with throwaway, start_client(hutch) as orphaned, start_client(hutch) as survivor:
        throwaway.stdout.readline()
        hutch.kill()
        assert throwaway.wait() == 125
        orphaned.kill()
        orphaned.wait()

        hutch.start()
        expected = {
            "running": "running",
            "paused": "paused",
            "stopped": "stopped",
            "owned": "running",
        }
        eventually(
            lambda: names(hutch) == expected | {None: "running"} and len(hutch.json("list")) == 5
        )
        survivor.kill()
    eventually(lambda: names(hutch) == expected and len(list(hutch.home.glob("sandboxes/*"))) == 4)

    again = owned.attach(waiting.id)
    again.stdin.write("after\n")
    assert again.result().stdout == "before\nafter\n"
    hutch.cli("resume", "paused")
    hutch.cli("start", "stopped")
    for name in ("running", "paused", "stopped"):
        assert hutch.cli("exec", name, "cat", "file").stdout == f"{name}\n"
    hutch.cli("rm", "--all")
    assert_all_gone(hutch)


def test_no_record_is_left_without_a_sandbox_nor_the_reverse(new_hutch):
    hutch = new_hutch(config={"sandbox": {"spares": 0}})
    options = {"template": "host", "detached": True}
    made, removed, doubtful = set(), set(), set()

    def churn():
        with contextlib.suppress(OSError, ValueError, http.client.HTTPException):
            while True:
                pair = [hutch.api("POST", "/v1/sandboxes", options)[1]["id"] for _ in range(2)]
                made.update(pair)
                doubtful.add(pair[0])
                hutch.api("DELETE", f"/v1/sandboxes/{pair[0]}")
                removed.add(pair[0])

    for round in range(10):
        hutch.start()
        threads = [threading.Thread(target=churn) for _ in range(3)]
        count = len(made)
        for thread in threads:
            thread.start()
        eventually(lambda count=count: len(made) > count)
        time.sleep(0.007 * round)
        hutch.kill()
        for thread in threads:
            thread.join()

    listed = {
        sandbox["id"] for sandbox in hutch.start().api("GET", "/v1/sandboxes")[1]["sandboxes"]
    }
    assert made and made - doubtful <= listed and not listed & removed
    assert len(list(hutch.home.glob("sandboxes/*"))) == len(listed)
    eventually(lambda: len(processes_of(hutch)) == len(listed))  # once the first reapers have gone
    for sandbox in listed:
        assert Sandbox.connect(sandbox, home=hutch.home).run(["true"]).returncode == 0
    hutch.cli("rm", "--all")
    assert_all_gone(hutch)


def test_a_launcher_that_is_killed_is_replaced(new_hutch):
    hutch = new_hutch().start()
    with hutch.sandbox() as before:
        [launcher] = children_of(hutch.pid)
        os.kill(launcher, signal.SIGKILL)
        eventually(lambda: not is_alive(launcher))
        with hutch.sandbox() as after:
            assert before.run(["true"]).returncode == after.run(["true"]).returncode == 0
    assert_all_gone(hutch)


def test_shutdown_stops_detached_sandboxes_and_deletes_the_rest(new_hutch):
    hutch = new_hutch().start()
    hutch.cli("create", "--template", "host", "--name", "kept")
    hutch.cli("exec", "kept", "-c", "echo whole > file")
    hutch.sandbox(name="owned")
    [launcher] = children_of(hutch.pid)
    helpers = [launcher, *children_of(launcher)]
    hutch.cli("shutdown")
    eventually(lambda: not any(map(is_alive, helpers)))
    assert hutch.leftovers() == list(hutch.home.glob("sandboxes/*"))
    assert names(hutch.start()) == {"kept": "stopped"}
    hutch.cli("start", "kept")
    assert hutch.cli("exec", "kept", "cat", "file").stdout == "whole\n"


def test_many_clients_at_once_start_one_daemon(new_hutch):
    hutch = new_hutch()
    with ThreadPoolExecutor(12) as threads:
        outputs = threads.map(
            lambda i: hutch.cli("run", "--template", "host", "echo", i).stdout, range(12)
        )
        assert [*outputs] == [f"{i}\n" for i in range(12)]
    assert (hutch.home / "logs/hutchd.log").read_text().count(" serves ") == 1


def test_spares_are_fresh_and_go_when_the_requests_stop(new_hutch):
    hutch = new_hutch().start()
    for i in range(8):
        with hutch.sandbox(env={f"ONLY_{i}": "1"}) as env:
            assert env.run("ls /tmp; touch /tmp/used; env | grep ONLY_").stdout == f"ONLY_{i}=1\n"
    eventually(lambda: not names(hutch) and processes_of(hutch))
    eventually(lambda: not hutch.leftovers())


def test_a_long_home_with_odd_letters_and_a_strict_umask(new_hutch, account):
    home = "家 " * 30 + "a,b:c\\" + "x" * 60
    hutch = new_hutch(account, home=home, prefix=["sh", "-c", 'umask 077; exec "$@"', "sh"])
    assert len(bytes(hutch.home)) > 200
    command = "touch file; stat -c %a / /tmp /etc/hosts file"
    assert hutch.cli("run", "--template", "host", "-c", command).stdout.split() == [
        "755",
        "1777",
        "644",
        "644",
    ]
    with hutch.sandbox() as env, env.fork()[0] as copy:
        assert copy.run("echo works").stdout == "works\n"


def test_a_full_disk_is_an_error_of_its_own_and_loses_nothing(new_hutch, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("only root can mount a small filesystem")
    image = tmp_path / "disk"
    subprocess.run(["mkfs.ext4", "-q", "-m0", image, "48M"], check=True, capture_output=True)
    hutch = new_hutch()
    hutch.home.mkdir()
    inside = hutch.unshare_mounts('mount -o loop "$1" "$2"', image, hutch.home)
    hutch.home = Path(f"/proc/{inside}/root{hutch.home}")

    env = hutch.start().sandbox(name="filler", detached=True, network="offline")
    env.files.write_text("precious", "whole")
    with pytest.raises(DiskFull, match="disk of .* is full"):
        env.run("cat /dev/zero > large")
    for fails in (lambda: env.files.write_bytes("precious", b"x" * (8 << 20)), env.snapshot):
        with pytest.raises(DiskFull):
            fails()
    assert env.files.read_text("precious") == "whole"

    hutch.kill()
    hutch.cli("exec", "filler", "rm", "large")
    with hutch.sandbox() as other:
        assert other.run("echo fine > file").returncode == 0
    assert env.files.read_text("precious") == "whole"


def test_a_guest_that_closes_its_socket_to_all_is_still_found_and_ended(new_hutch):
    hutch = new_hutch("user").start()
    hutch.cli("create", "--template", "host", "--name", "deaf")
    hutch.cli("exec", "deaf", "-c", "setsid sleep 1000 & chmod 0 /.hutch/run/guest.sock")
    hutch.kill()
    assert names(hutch.start()) == {"deaf": "running"}
    hutch.cli("rm", "deaf")
    assert_all_gone(hutch)


def test_a_folder_with_other_files_is_not_taken_for_a_home(new_hutch):
    hutch = new_hutch()
    mine = hutch.home / "layers/base/mine.txt"
    mine.parent.mkdir(parents=True)
    mine.write_text("kept")
    result = hutch.cli("list", check=False)
    assert result.returncode == 125 and "has files in layers/ and no hutch.db" in result.stderr
    assert mine.read_text() == "kept"
