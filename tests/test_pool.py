"""Pool."""

import itertools
import signal
import subprocess
import sys
import threading
import time

import pytest

import hutch
from harness import ROOT, eventually
from hutch import Pool, Sandbox, Task
from image_layouts import Layout, base_layer, file, layer


@pytest.fixture
def existing(hutch):
    """Lists the ids of the sandboxes made since the test began. None may remain at its end."""
    before = {each.id for each in Sandbox.list()}

    def existing():
        return {each.id for each in Sandbox.list()} - before

    yield existing
    assert not existing()


@pytest.fixture
def pool(existing):
    with Pool(size=3, warm=1, template="host") as pool:
        yield pool


def test_map_keeps_order_and_size_and_gives_each_task_a_clean_sandbox(pool, existing):
    def task(env, number):
        assert len(existing()) <= 3
        return env.run(f"echo {number} >> log; sleep 0.0{9 - number % 10}; cat log").stdout

    assert list(pool.map(task, range(30))) == [f"{number}\n" for number in range(30)]


def test_as_completed_does_not_wait_for_a_slow_task(pool):
    others_seen = threading.Event()
    results = pool.as_completed(lambda env, n: n or others_seen.wait(60), range(30))
    assert sorted(itertools.islice(results, 29)) == [(n, n) for n in range(1, 30)]
    others_seen.set()
    assert list(results) == [(0, True)]


def test_an_endless_iterable_is_read_only_a_little_ahead(pool):
    values = itertools.count()
    results = pool.map(lambda env, n: time.sleep(0 if n else 0.5) or n, values)
    assert list(itertools.islice(results, 2)) == [0, 1]
    results.close()
    assert next(values) <= 2 + 4 * pool.size


def test_exceptions_are_raised_or_returned_in_their_place(pool):
    results = pool.map(lambda env, n: 6 // n, [1, 0, 2])
    assert next(results) == 6
    with pytest.raises(ZeroDivisionError):
        next(results)
    first, failure, last = pool.map(lambda env, n: 6 // n, [1, 0, 2], return_exceptions=True)
    assert (first, type(failure), last) == (6, ZeroDivisionError, 3)


def test_a_failure_ends_the_other_tasks(pool):
    both_run = threading.Barrier(2)
    sandboxes = []

    def task(env, command):
        sandboxes.append(env)
        both_run.wait(60)
        env.run(command, check=True)

    with pytest.raises(hutch.CommandError):
        list(pool.map(task, ["false", "sleep 600"]))
    assert [each.status() for each in sandboxes] == ["terminated"] * 2


def test_a_timeout_ends_the_sandbox_even_of_a_task_that_is_stuck_on_the_host(pool):
    never = threading.Event()
    sandboxes = []

    def task(env, work):
        sandboxes.append(env)
        return work(env)

    tasks = [
        lambda env: env.run("sleep 600"),
        lambda env: never.wait(),
        Task(lambda env: env.run("sleep 0.5").returncode, timeout=60),
    ]
    *slow, patient = pool.map(task, tasks, return_exceptions=True, timeout=0.2)
    assert ([type(each) for each in slow], patient) == ([hutch.TaskTimeout] * 2, 0)
    assert [each.status() for each in sandboxes] == ["terminated"] * 3
    never.set()


def test_a_task_has_options_of_its_own_even_when_every_slot_is_warm(existing, tmp_path):
    tasks = [Task(1, env={"A": "own"}), 2, Task(3, image=f"oci:{tmp_path}/missing")]
    with Pool(size=1, warm=1, template="host", env={"A": "pool"}) as pool:
        own, plain, failed = pool.map(lambda env, _: env.run("echo $A").stdout, tasks, True)
    assert (own, plain) == ("own\n", "pool\n")
    assert isinstance(failed, hutch.SandboxError)
    assert "missing" in str(failed)


def test_acquire_takes_a_warm_sandbox_which_is_replaced(pool, existing):
    (warm,) = existing()
    with pool.acquire() as env:
        assert env.id == warm
        eventually(lambda: len(existing()) == 2)
    assert warm not in existing()


def test_acquire_waits_for_room(pool):
    first, *_ = (pool.acquire() for _ in range(3))
    with pytest.raises(TimeoutError, match="in use"):
        pool.acquire(timeout=0.05)
    threading.Timer(0.05, first.terminate).start()
    assert pool.acquire(timeout=60).run("true").returncode == 0


def test_a_warm_sandbox_that_is_gone_is_not_handed_out(pool, existing):
    Sandbox.connect(*existing()).delete()
    assert pool.acquire().run("true").returncode == 0


def test_the_time_to_live_starts_at_acquire(existing):
    with Pool(size=1, warm=1, template="host", ttl="1h") as pool:
        assert Sandbox.connect(*existing()).info["expires_at"] is None
        assert pool.acquire().info["expires_at"]


def test_close_ends_sandboxes_in_use_and_wakes_those_who_wait(pool):
    for _ in range(3):
        pool.acquire()
    threading.Timer(0.05, pool.close).start()
    with pytest.raises(hutch.Cancelled, match="closed"):
        pool.acquire()


def test_close_ends_a_build_that_is_silent(existing, tmp_path):
    (tmp_path / "step.sh").write_text("echo begun; sleep 60")

    def close_soon(_kind, text):
        if "begun" in text:
            closer.start()

    pool = Pool(template="host", setup=tmp_path / "step.sh", progress=close_soon)
    closer = threading.Timer(0.2, pool.close)
    start = time.monotonic()
    with pytest.raises(hutch.Cancelled, match="closed"):
        pool.acquire()
    closer.join()
    assert time.monotonic() - start < 30


@pytest.mark.parametrize(
    "options", [{"size": 0}, {"warm": 2}, {"name": "a"}, {"detached": True}, {"memory": "lots"}]
)
def test_bad_options_are_refused(existing, options):
    with pytest.raises(ValueError), Pool(**{"template": "host", "warm": 1} | options):
        pass


def test_ctrl_c_leaves_nothing(existing):
    program = """if True:
        import signal, sys, hutch
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            with hutch.Pool(size=4, warm=2, template="host") as pool:
                list(pool.map(lambda env, _: env.run("sleep 600"), range(100)))
        except KeyboardInterrupt:
            print("interrupted", flush=True)
            sys.stdin.read()
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], cwd=ROOT / "python", **pipes) as child:
        eventually(lambda: len(existing()) == 4)
        child.send_signal(signal.SIGINT)
        assert child.stdout.readline() == b"interrupted\n"
        assert not existing()


def test_a_task_runs_in_its_own_image_with_the_pools_variables(existing, tmp_path):
    layout = Layout(tmp_path / "layout")
    images = [
        layout.add_image(name, [base_layer(), layer(file("name", name.encode()))]) for name in "ab"
    ]
    tasks = [Task(None, image=image, env={"OWN": "own"}) for image in images]
    with Pool(size=2, template="host", env={"ALL": "all"}) as pool:
        outputs = pool.map(lambda env, _: env.run("echo $(cat /name) $ALL $OWN").stdout, tasks)
        assert [*outputs] == ["a all own\n", "b all own\n"]
