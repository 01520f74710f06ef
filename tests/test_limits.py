"""CPU, memory and process limits, with cgroups and without."""

import os

import pytest

from harness import eventually
from hutch import UnsupportedFeature

ALLOCATE = "blocks = []\nwhile True: blocks.append(bytearray(b'x') * (4 << 20))"
FORK = """
import os, time
count = 0
try:
    while os.fork():
        count += 1
    time.sleep(100)
except BlockingIOError:
    print(count, flush=True)
    time.sleep(100)
"""
SPIN = """
import os, time
for _ in range(3):
    if not os.fork():
        end = time.monotonic() + 2
        while time.monotonic() < end: pass
        os._exit(0)
start = time.monotonic()
for _ in range(3): os.wait()
print(sum(os.times()[2:4]) / (time.monotonic() - start))
"""


def needing(hutch, check):
    if (verdict := hutch.checks()[check])["status"] != "ok":
        pytest.skip(f"{check}: {verdict['detail']}")
    return hutch


@pytest.fixture(params=["root", "user"])
def account(request):
    return request.param


@pytest.fixture
def bare(shared):
    return shared("bare")


def test_runaway_allocation_is_killed_and_reported(anyone):
    with needing(anyone, "memory limit").sandbox(memory="64MiB", network="offline") as env:
        bystander = env.exec("cat")
        for command in (["python3", "-c", ALLOCATE], f'python3 -c "{ALLOCATE}"; exit $?'):
            result = env.run(command, timeout=60)
            assert (result.returncode, result.oom_killed) == (137, True)
        result = env.run(f'python3 -c "{ALLOCATE}" || exit 1', timeout=60)
        assert (result.returncode, result.oom_killed) == (1, True)
        info = env.info
        assert info["limits"]["memory"] == {"value": 64 << 20, "enforced_by": "cgroup"}
        assert info["usage"]["oom_kills"] == 3 and 0 < info["usage"]["memory"] <= 64 << 20
        assert env.run("kill -9 $$").oom_killed is False
        bystander.stdin.write("unharmed")
        assert bystander.result().stdout == "unharmed"


def test_the_command_line_says_that_memory_ran_out(anyone):
    arguments = ["--template", "host", "--memory", "64m", "--", "python3", "-c", ALLOCATE]
    result = needing(anyone, "memory limit").cli("run", *arguments, check=False)
    assert result.returncode == 137 and "memory" in result.stderr


def test_files_do_not_count_as_memory_and_shared_memory_cannot_take_all(anyone):
    with needing(anyone, "memory limit").sandbox(memory="64MiB", network="offline") as env:
        assert env.run("head -c 200M /dev/zero > /tmp/large").returncode == 0
        assert "No space left" in env.run("cat /dev/zero > /dev/shm/large").stderr
        assert env.run("echo alive").stdout == "alive\n"


def check_forking(env, limit):
    process = env.exec(["python3", "-c", FORK])
    assert limit - 16 <= int(process.stdout.readline()) < limit
    assert env.run(["echo", "room for one more"]).returncode == 0
    process.kill()
    process.wait()
    result = env.run("bomb() { bomb | bomb & }; bomb 2> /dev/null; exec sleep 100", timeout=2)
    assert result.timed_out
    eventually(lambda: env.run(["ps", "-C", "bash", "-o", "pid="]).stdout == "")


def test_runaway_forking_stays_within_the_limit(anyone):
    with needing(anyone, "process limit").sandbox(pids=64, network="offline") as env:
        check_forking(env, 64)
        assert env.info["limits"]["pids"] == {"value": 64, "enforced_by": "cgroup"}


def test_the_process_limit_holds_over_all_users(anyone):
    with needing(anyone, "process limit").sandbox(pids=64, network="offline") as env:
        env.run("for _ in {1..40}; do sleep 100 & done", user="1000", check=True)
        assert int(env.exec(["python3", "-c", FORK], user="1001").stdout.readline()) < 24


def test_cpu_time_is_capped(anyone):
    with needing(anyone, "cpu limit").sandbox(cpu=0.25, network="offline") as env:
        assert float(env.run(["python3", "-c", SPIN]).stdout) < 0.3
        assert env.info["limits"]["cpu"] == {"value": 0.25, "enforced_by": "cgroup"}
        assert env.info["usage"]["cpu_seconds"] > 0


@pytest.mark.parametrize("limit", [{"memory": "64MiB"}, {"cpu": 1}])
def test_a_limit_that_cannot_be_enforced_is_refused(bare, limit):
    with pytest.raises(
        UnsupportedFeature, match=f"the {next(iter(limit))} limit cannot be enforced.*best-effort"
    ):
        bare.sandbox(**limit)


def test_a_default_or_a_templates_limit_is_not_refused_and_is_shown_as_unenforced(bare):
    template = bare.folder / "limited.toml"
    template.write_text('extends = "host"\n[resources]\nmemory = "1GiB"\ncpu = 1\n')
    with bare.sandbox(template=template) as env:
        assert env.info["limits"] == {
            "cpu": {"value": 1, "enforced_by": None},
            "memory": {"value": 1 << 30, "enforced_by": None},
            "pids": {"value": 1024, "enforced_by": "rlimit"},
        }


def test_best_effort_takes_a_watchdog_and_whole_cores(bare):
    slowly = ALLOCATE.replace(
        "while True:", "import time\nwhile len(blocks) < 200: time.sleep(0.01);"
    )
    with bare.sandbox(memory="64MiB", cpu=0.5, limits="best-effort") as env:
        result = env.run(["python3", "-c", slowly], timeout=60)
        assert (result.returncode, result.oom_killed) == (137, True)
        assert env.run("nproc").stdout == "1\n"
        assert [limit["enforced_by"] for limit in env.info["limits"].values()] == [
            "affinity",
            "watchdog",
            "rlimit",
        ]


def test_with_one_id_the_process_limit_needs_no_cgroup(bare):
    with (
        bare.sandbox(pids=64, network="offline") as env,
        bare.sandbox(pids=64, network="offline") as other,
    ):
        full = other.exec(["python3", "-c", FORK])
        full.stdout.readline()
        check_forking(env, 64)
        assert env.run("ulimit -u 1000").returncode != 0


def test_with_one_id_another_user_is_refused_rather_than_feigned(bare):
    with pytest.raises(UnsupportedFeature, match="no user but root"):
        bare.sandbox(user="nobody")
    with bare.sandbox() as env, pytest.raises(UnsupportedFeature, match="no user but root"):
        env.run("true", user="nobody")


def test_a_limit_is_not_lost_when_a_later_daemon_has_no_cgroup(new_hutch):
    hutch = needing(new_hutch("user").start(), "memory limit")
    hutch.cli("create", "--template", "host", "--name", "limited", "--memory", "64MiB")
    hutch.cli("shutdown")
    for cgroup in hutch.cgroups:
        os.chown(cgroup, 0, 0)
    assert "memory limit cannot be enforced" in hutch.cli("start", "limited", check=False).stderr


def test_an_adopted_sandbox_shows_what_really_enforces_its_limits(new_hutch):
    hutch = new_hutch("user")
    if not hutch.cgroups:
        pytest.skip("the tests can give a user a cgroup only on v1")
    for cgroup in hutch.cgroups:
        os.chown(cgroup, 0, 0)
    hutch.cli("create", "--template", "host", "--name", "unlimited")
    hutch.kill()
    for cgroup in hutch.cgroups:
        hutch.give(cgroup)
    assert hutch.json("info", "unlimited")["limits"]["memory"]["enforced_by"] is None
    hutch.cli("stop", "unlimited")
    hutch.cli("start", "unlimited")
    assert hutch.json("info", "unlimited")["limits"]["memory"]["enforced_by"] == "cgroup"


def test_the_limits_of_the_client_that_starts_the_daemon_do_not_stick(new_hutch):
    limited = 'ulimit -S -t 60; exec taskset -c 0 "$@"'
    hutch = new_hutch(prefix=["sh", "-c", limited, "sh"]).start()
    with hutch.sandbox() as env:
        time, cores = env.run("ulimit -t; nproc").stdout.split()
    assert time == "unlimited" and int(cores) >= len(os.sched_getaffinity(0))
