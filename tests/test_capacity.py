"""The disk limit, hard and soft, and what happens when the host is full of sandboxes."""

import os
import subprocess
from pathlib import Path

import pytest

from harness import eventually
from hutch import DiskFull, ResourceUnavailable

FILL = "head -c 100M /dev/zero > {}"
can_loop = pytest.mark.skipif(
    os.geteuid() != 0 or not os.access("/dev/loop-control", os.W_OK),
    reason="a hard limit needs root and loop devices",
)


def traces(hutch):
    """The mounts, loop devices and images of a home."""
    mounts = Path("/proc/self/mountinfo").read_text().splitlines()
    devices = subprocess.check_output(["losetup", "--list"], text=True).splitlines()
    named = [line for line in mounts + devices if str(hutch.home) in line]
    return named + list(hutch.home.glob("disks/*"))


@can_loop
def test_a_hard_limit_fails_the_write_and_loses_nothing(new_hutch):
    hutch = new_hutch().start()
    with hutch.sandbox(disk="32MiB", network="offline") as env:
        limit = {"value": 32 << 20, "enforced_by": "filesystem", "soft": False}
        assert env.info["limits"]["disk"] == limit
        env.files.write_text("note", "kept")
        for place in ("/.hutch/run/big", "/workspace/big"):
            assert "No space left" in env.run("rm -f /.hutch/run/big; " + FILL.format(place)).stderr
            assert 16 << 20 < env.files.stat(place).size < 32 << 20
        env.run("while mkdir d$((++n)); do :; done")
        with pytest.raises(DiskFull):
            env.files.write_bytes("more", bytes(1 << 20))
        env.run("sync big")
        assert 16 << 20 < hutch.json("gc")["sandboxes"] <= 33 << 20
        env.stop()
        assert 16 << 20 < hutch.json("gc")["sandboxes"] <= 33 << 20
        assert (
            hutch.api("GET", f"/v1/usage?sandboxes={env.id}")[1]["usage"][env.id]["disk"] > 16 << 20
        )
        eventually(lambda: len(traces(hutch)) == 1)
        saved = env.snapshot()
        env.start()
        assert env.run("rm big && head -c 8M /dev/zero > small && cat note").stdout == "kept"
        with hutch.sandbox(snapshot=saved) as copy:
            assert (copy.files.read_text("note"), copy.info["limits"]["disk"]) == ("kept", limit)
    eventually(lambda: not traces(hutch))


@can_loop
def test_a_disk_is_found_again_by_a_daemon_with_mounts_of_its_own(new_hutch):
    hutch = new_hutch(prefix=["unshare", "--mount"]).start()
    with hutch.sandbox(disk="32MiB", network="offline") as env:
        env.run("echo before > note; sleep 1000 > /dev/null 2>&1 &")
        hutch.kill()
        hutch.start()
        assert env.run("cat note; pgrep -c sleep").stdout == "before\n1\n"
    eventually(lambda: not traces(hutch))


@pytest.mark.parametrize("account", ["user", "bare"])
def test_a_soft_limit_stops_the_sandbox_until_it_is_tidied(anyone):
    with anyone.sandbox(disk="16MiB", network="offline") as env:
        assert "16 MiB, soft, enforced by polling" in anyone.cli("info", env.id).stdout
        with pytest.raises(DiskFull, match="soft disk limit of 16 MiB"):
            env.run("head -c 20M /dev/zero > big; sleep 60")
        with pytest.raises(DiskFull):
            env.run("true")
        env.start()
        assert env.run("sleep 1.2 && rm big && sleep 1.2").returncode == 0
        with pytest.raises(DiskFull):
            env.run("head -c 20M /dev/zero > /.hutch/run/big; sleep 60")


def test_one_that_is_above_its_soft_limit_can_be_tidied_under_a_later_daemon(new_hutch):
    hutch = new_hutch("user").start()
    with hutch.sandbox(disk="16MiB", network="offline") as env:
        with pytest.raises(DiskFull):
            env.run("head -c 20M /dev/zero > big; sleep 60")
        hutch.kill()
        hutch.start()
        env.start()
        assert env.run("sleep 1.5 && rm big").returncode == 0


def test_past_the_most_sandboxes_the_next_is_refused(new_hutch):
    hutch = new_hutch(config={"sandbox": {"max_total": 2}}).start()
    first, second = hutch.sandbox(), hutch.sandbox()
    with pytest.raises(ResourceUnavailable, match=r"2 sandboxes .* sandbox\.max_total"):
        hutch.sandbox()
    first.stop()
    third = hutch.sandbox()
    hutch.kill()
    hutch.start()
    with pytest.raises(ResourceUnavailable):
        first.start()
    second.terminate()
    first.start()
    assert first.run("true").returncode == third.run("true").returncode == 0


def test_descriptors_run_out_for_a_new_sandbox_before_they_do_for_the_rest(new_hutch):
    hutch = new_hutch(prefix=["prlimit", "--nofile=150:150"]).start()
    held = [hutch.sandbox(ttl="1h") for _ in range(30)]
    with pytest.raises(ResourceUnavailable, match="ulimit -Hn"):
        hutch.sandbox()
    assert all(env.run("true").returncode == 0 for env in held)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can show hutchd another /proc/meminfo")
def test_a_host_that_is_short_of_memory_takes_no_more(new_hutch):
    hutch = new_hutch()
    (hutch.folder / "meminfo").write_text("MemTotal: 8000000 kB\nMemAvailable: 100000 kB\n")
    hutch.unshare_mounts('mount --bind "$1" /proc/meminfo', hutch.folder / "meminfo")
    with pytest.raises(ResourceUnavailable, match="less than 128 MiB"):
        hutch.start().sandbox()
