"""Pools on one real Ray cluster. test_cluster.py runs this file, in namespaces of its own.

The tests run in order, since the last kills a node.
"""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from types import SimpleNamespace

import pytest
import ray
from ray._private.node import Node
from ray.cluster_utils import Cluster
from ray.exceptions import WorkerCrashedError

import hutch
from harness import ROOT, Hutch, eventually
from hutch import Pool, Task
from image_layouts import Layout, base_layer, file, layer
from test_gpus import driver as nvidia  # noqa: F401
from test_gpus import furnish

assert [name for _, name in socket.if_nameindex()] == ["lo"], "run test_cluster.py instead"


@pytest.fixture(scope="module")
def cluster(programs, nvidia):  # noqa: F811
    """Two nodes of one CPU each. They and the driver each have a home of their own.

    The first has the stand-in GPUs, of which Ray is given one. The second's hutchd is not started.
    """
    with contextlib.ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="hutch-test-"))
        driver, *homes = (
            stack.enter_context(contextlib.closing(Hutch(programs, env=env)))
            for env in (None, nvidia, None)
        )
        furnish(homes[0])
        settings = {
            "HOME": folder,
            "HUTCH_HOME": str(driver.start().home),
            "PATH": driver.env["PATH"],
            "PYTHONPATH": str(ROOT / "python"),
            "RAY_TMPDIR": folder,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_enable_worker_prestart": "0",
            "RAY_prestart_worker_first_driver": "0",
        }
        for name, value in settings.items():
            patch.setenv(name, value)
        # Even with no dashboard and no statistics, this server would ask clouds' metadata services.
        patch.setattr(Node, "start_api_server", lambda *arguments, **options: None)
        nodes = Cluster(shutdown_at_exit=False)
        stack.callback(nodes.shutdown)
        for home, gpus in zip(homes, ["1", ""], strict=True):
            home.node = nodes.add_node(
                node_ip_address="127.0.0.1",
                env_vars={"HUTCH_HOME": str(home.home), "CUDA_VISIBLE_DEVICES": gpus},
                num_gpus=len(gpus),
                memory=1 << 30,
                no_monitor=True,
                include_log_monitor=False,
            )
        ray.init(nodes.address, _node_ip_address="127.0.0.1", log_to_driver=False)
        stack.callback(ray.shutdown)
        layout = Layout(driver.folder / "layout")
        images = [
            layout.add_image(name, [base_layer(), layer(file("name", name.encode()))])
            for name in "ab"
        ]
        yield SimpleNamespace(nodes=nodes, driver=driver, homes=homes, images=images)


def kept_in(home):
    return [
        *hutch.snapshots(home=home.home),
        *hutch.Sandbox.list(home=home.home),
        *home.home.glob("layers/*"),
    ]


@pytest.fixture(scope="class")
def pool(cluster):
    with Pool(size=4, engine="ray", image=cluster.images[0], env={"ALL": "all"}) as pool:
        yield pool
    assert [kept_in(home) for home in cluster.homes] == [[], []]


def meet(folder, count):
    """A function for tasks, which returns once `count` of them have called it."""

    def arrive(number):
        (folder / str(number)).touch()
        while len(list(folder.iterdir())) < count:
            time.sleep(0.05)

    return arrive


class TestOnePool:
    def test_an_image_crosses_to_each_node_once(self, cluster, pool, tmp_path):
        arrive = meet(tmp_path, 2)

        def task(env, number):
            arrive(number)
            output = env.run(f"echo {number} >> /log; cat /log /name").stdout
            return output, (os.environ["HUTCH_HOME"], env.info["snapshot"])

        outputs, places = zip(*pool.map(task, range(12)), strict=True)
        assert outputs == tuple(f"{number}\na" for number in range(12))
        imported = [(home, hutch.snapshots(home=home.home)) for home in cluster.homes]
        assert set(places) == {(str(home.home), only.id) for home, (only,) in imported}
        assert [len([*home.home.glob("layers/*")]) for home in cluster.homes] == [2, 2]

    def test_tasks_have_origins_and_options_of_their_own(self, cluster, pool):
        with cluster.driver.sandbox(env={"OWN": "saved"}) as env:
            env.run("echo host > /name")
            env.cache("saved")
        tasks = [
            Task(1, image=cluster.images[1], env={"OWN": "own"}),
            Task(2, cache="saved"),
            Task(3, cache="absent"),
            Task(4, user=""),
        ]
        image, saved, *failures = pool.map(
            lambda env, _: env.run("echo $(cat /name) $ALL $OWN").stdout, tasks, True
        )
        assert (image, saved) == ("b all own\n", "host all saved\n")
        assert [*map(type, failures)] == [hutch.CacheMiss, hutch.InvalidArgument]

    def test_ray_sets_aside_what_the_sandbox_is_limited_to(self, pool):
        def task(env, _):
            return ray.get_runtime_context().get_assigned_resources(), env.info["limits"]

        ((assigned, limits),) = pool.map(task, [Task(0, memory="64MiB", limits="best-effort")])
        assert assigned == {"CPU": 1, "memory": 64 << 20}
        assert limits["memory"]["value"] == 64 << 20

    def test_a_templates_gpu_and_ranges_hold_on_the_node(self, pool, tmp_path):
        (tmp_path / "t.toml").write_text(
            'extends = "host"\n[resources]\ngpu = true\nnetwork = { allow_cidrs = ["10.1.0.0/16"] }'
        )
        ((devices, network),) = pool.map(
            lambda env, _: (env.run("echo /dev/nvidia?").stdout, env.info["network"]),
            [Task(0, template=tmp_path / "t.toml")],
        )
        assert (devices, network["allow_cidrs"]) == ("/dev/nvidia0\n", ["10.1.0.0/16"])

    def test_a_templates_disk_and_controls_hold_and_its_policy_is_refused(self, pool, tmp_path):
        parts = {
            "pad": '[resources]\ndisk = "64MiB"\n[controls.gamepad]',
            "nested": "[policy]\ncontainers = true",
        }
        for name, part in parts.items():
            (tmp_path / f"{name}.toml").write_text(f'extends = "host"\n{part}')
        pad, nested = pool.map(
            lambda env, _: (
                env.info["limits"]["disk"]["value"],
                env.run("echo $LD_PRELOAD").stdout,
            ),
            [Task(0, template=tmp_path / f"{name}.toml") for name in parts],
            return_exceptions=True,
        )
        assert pad == (64 << 20, "/.hutch/gamepad.so\n")
        assert type(nested) is hutch.UnsupportedFeature

    def test_a_functions_exceptions_come_back_as_they_are(self, pool):
        class Picky(Exception):
            def __init__(self, *, code):
                super().__init__(f"code {code}")
                self.code = code

        def fail(error):
            raise error

        cases = [
            lambda env: env.run("echo why >&2; exit 3", check=True),
            lambda env: fail(Picky(code=7)),
            lambda env: fail(WorkerCrashedError()),
            lambda env: fail(KeyError(threading.Lock())),
            lambda env: threading.Lock(),
            Task(lambda env: threading.Event().wait(), timeout=0.1),
            lambda env: ValueError("only returned"),
        ]
        outcomes = list(pool.map(lambda env, case: case(env), cases, return_exceptions=True))
        assert [*map(type, outcomes)] == [
            hutch.CommandError,
            Picky,
            WorkerCrashedError,
            KeyError,
            hutch.InvalidArgument,
            hutch.TaskTimeout,
            ValueError,
        ]
        assert (outcomes[0].result.stderr, outcomes[1].code) == ("why\n", 7)
        with pytest.raises(ZeroDivisionError) as caught:
            list(pool.map(lambda env, number: 1 // number, [1, 0]))
        assert "1 // number" in str(caught.value.__cause__)
        with pytest.raises(SystemExit):
            list(pool.map(lambda env, _: sys.exit(), [0], return_exceptions=True))

    def test_what_cannot_work_on_a_cluster_is_refused(self, pool):
        with pytest.raises(hutch.UnsupportedFeature, match="use map"):
            pool.acquire()
        for options in {"warm": 1}, {"provider": "docker"}, {"memory": "lots"}, {"state": "memory"}:
            with pytest.raises(hutch.InvalidArgument):
                Pool(engine="ray", **options)

    def test_a_map_that_is_given_up_ends_its_sandboxes(self, cluster, pool, tmp_path):
        arrive = meet(tmp_path, 2)
        results = pool.map(lambda env, n: arrive(n) or env.run(f"sleep {n}"), [0, 600])
        assert next(results).returncode == 0
        results.close()
        eventually(lambda: not any(hutch.Sandbox.list(home=each.home) for each in cluster.homes))


def test_a_killed_driver_leaves_nothing(cluster, tmp_path):
    program = """if True:
        import pathlib, sys, hutch, ray
        address, image, mark = sys.argv[1:]
        ray.init(address, _node_ip_address="127.0.0.1", log_to_driver=False)
        pool = hutch.Pool(engine="ray", image=image)
        next(pool.map(lambda env, _: pathlib.Path(mark).touch() or env.run("sleep 600"), [0]))
    """
    mark = tmp_path / "running"
    arguments = [cluster.nodes.address, cluster.images[0], mark]
    with subprocess.Popen([sys.executable, "-c", program, *arguments]) as driver:
        try:
            eventually(mark.exists, 120)
            assert any(map(kept_in, cluster.homes))
        finally:
            driver.kill()
    eventually(lambda: not any(map(kept_in, cluster.homes)), 120)


def test_retries_run_a_lost_task_again_but_not_one_that_close_ends(cluster, tmp_path):
    def die_once(env, _):
        if not (tmp_path / "ran").exists():
            (tmp_path / "ran").touch()
            os._exit(1)
        return "again"

    with Pool(engine="ray", retries=1, image=cluster.images[0]) as pool:
        assert list(pool.map(die_once, [0])) == ["again"]
        mark = tmp_path / "running"
        threading.Thread(target=lambda: eventually(mark.exists, 120) and pool.close()).start()
        with pytest.raises(hutch.Cancelled, match="closed"):
            next(pool.map(lambda env, _: mark.touch() or env.run("sleep 600"), [0]))
    assert not any(map(kept_in, cluster.homes))


def test_a_task_whose_sandbox_was_swept_gives_no_result(cluster, tmp_path):
    """As on a node that is going down, where the keeper may die before the task's worker."""
    mark = tmp_path / "running"

    def task(env, _):
        with contextlib.suppress(hutch.SandboxError):
            mark.touch()
            env.run("sleep 600")
        return "failed"

    def kill_keepers():
        eventually(mark.exists, 120)
        for keeper in list(pool._engine._keepers.values()):
            ray.kill(keeper)

    with Pool(engine="ray", image=cluster.images[0]) as pool:
        threading.Thread(target=kill_keepers).start()
        with pytest.raises(hutch.ClusterError, match="while the task ran"):
            next(pool.map(task, [0]))
        assert list(pool.map(lambda env, _: env.run("cat /name").stdout, [0])) == ["a"]
    eventually(lambda: not any(map(kept_in, cluster.homes)), 120)


def test_a_killed_node_fails_its_own_task_and_no_other(cluster, tmp_path):
    doomed = cluster.homes[1]
    doomed_home, log, victim = str(doomed.home), tmp_path / "log", tmp_path / "victim"

    def task(env, number):
        with log.open("a") as lines:
            lines.write(f"{number}\n")
        if os.environ["HUTCH_HOME"] == doomed_home:
            victim.symlink_to(str(number))
            env.run("sleep 600")
        while not victim.is_symlink():
            time.sleep(0.05)
        return env.run(f"echo {number}").stdout

    def kill():
        eventually(victim.is_symlink, 120)
        cluster.nodes.remove_node(doomed.node, allow_graceful=False)

    threading.Thread(target=kill).start()
    with Pool(size=2, engine="ray", image=cluster.images[0]) as pool:
        outcomes = dict(enumerate(pool.map(task, range(8), return_exceptions=True)))
    assert type(outcomes.pop(int(os.readlink(victim)))) is hutch.ClusterError
    assert outcomes == {number: f"{number}\n" for number in outcomes}
    assert sorted(log.read_text().split()) == [*"01234567"]
    eventually(lambda: not any(map(kept_in, cluster.homes)), 120)
