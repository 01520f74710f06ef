"""Pools on Ray. Those that need a cluster are in cluster_cases.py."""

import os
import subprocess
import sys

import pytest

import hutch
from harness import ROOT
from hutch.cluster.resources import reservation

pytestmark = pytest.mark.slow


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give Ray namespaces of its own")
def test_on_a_cluster_of_two_nodes():
    """Ray's sockets have only a loopback of their own, and its processes end with the test."""
    apart = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    cases = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "tests/cluster_cases.py"]
    command = [*apart, "sh", "-c", 'ip link set lo up && "$@"; exit $?', "sh", *cases]
    assert subprocess.run(command, cwd=ROOT, check=False).returncode == 0


def test_ray_is_needed_only_by_a_pool_that_asks_for_it():
    program = """if True:
        import sys, hutch
        assert "ray" not in sys.modules
        sys.modules["ray"] = None
        hutch.Pool()
        hutch.Pool(engine="ray")
    """
    ran = subprocess.run([sys.executable, "-c", program], cwd=ROOT / "python", capture_output=True)
    assert b'UnsupportedFeature: engine="ray" needs Ray' in ran.stderr


@pytest.mark.parametrize(
    "options", [{"engine": "Ray"}, {"retries": 1}, {"engine": "ray", "retries": -1}]
)
def test_bad_engines_are_refused(options):
    with pytest.raises(hutch.InvalidArgument):
        hutch.Pool(**options)


@pytest.mark.parametrize(
    ("options", "reserved"),
    [
        ({"gpu": False}, {"num_cpus": 1}),
        ({"cpu": 0.5, "memory": "1.5 GiB"}, {"num_cpus": 0.5, "memory": 3 << 29}),
        ({"cpu": 1.5, "memory": "64MB"}, {"num_cpus": 2, "memory": 64_000_000}),
        ({"memory": "8g", "gpu": True}, {"num_cpus": 1, "memory": 8 << 30, "num_gpus": 1}),
        ({"gpu": hutch.GPU()}, {"num_cpus": 1, "num_gpus": 1}),
        ({"gpu": "H100"}, {"num_cpus": 1, "num_gpus": 1, "accelerator_type": "H100"}),
    ],
)
def test_options_become_resources(options, reserved):
    assert reservation(options) == reserved


@pytest.mark.parametrize(
    "options",
    [{"gpu": 0}, {"gpu": hutch.GPU(shared=True)}, {"gpu": "GPU-12ab"}, {"memory": "8"}, {"cpu": 0}],
)
def test_what_ray_cannot_reserve_is_refused(options):
    with pytest.raises(hutch.InvalidArgument):
        reservation(options)
