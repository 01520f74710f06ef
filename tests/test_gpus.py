"""Choice, leases and mounts against a stand-in for NVIDIA's driver; and a real GPU."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import ROOT, Hutch
from hutch import GPU, InvalidArgument, ResourceUnavailable, UnsupportedFeature
from test_nested_docker import wide

HAS_GPU = Path("/dev/nvidiactl").exists()
LOAD = "python3 -c \"import ctypes; print(ctypes.CDLL('libcuda.so.1').nvmlShutdown())\""

# The stand-ins are /dev/null by other names, in a /dev that only the test's daemons see.
MAKE_DEVICES = """
mkdir -p dev/net && cd dev
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/fd .
for name in 0 1 2 3 ctl -uvm -modeset; do mknod -m 666 nvidia$name c 1 3; done
mknod -m 666 net/tun c 10 200
"""
WITH_DEVICES = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0/dev" /dev && exec "$@"']


@pytest.fixture(scope="module")
def driver():
    """The environment of a host whose driver is laid out as Debian's is."""
    if os.geteuid() != 0:
        pytest.skip("only root can make device files")
    with tempfile.TemporaryDirectory(prefix="hutch-test-") as name:
        top = Path(name)
        top.chmod(0o755)
        (top / "current").mkdir()
        nvml = top / "current/libnvidia-ml.so.555.1"
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-o", nvml, ROOT / "tests/gpu/nvml.c"], check=True
        )
        for copy in ["current/libcuda.so.555.1", "libnvidia-glcore.so.555.1", "libother.so.1"]:
            shutil.copy(nvml, top / copy)
        (top / "libcuda.so.1").symlink_to("current/libcuda.so.555.1")
        (top / "libnvidia-ml.so.1").symlink_to(nvml)
        (top / "nvidia-smi").write_text("#!/bin/sh\necho a table\n")
        (top / "nvidia-smi").chmod(0o755)
        subprocess.run(["sh", "-euc", MAKE_DEVICES], cwd=top, check=True)
        yield {"LD_LIBRARY_PATH": name, "PATH": f"{name}:/usr/bin:/usr/sbin"}


def furnish(hutch):
    at = hutch.prefix.index("setpriv") if hutch.account else len(hutch.prefix)
    hutch.prefix[at:at] = [*WITH_DEVICES, hutch.env["LD_LIBRARY_PATH"]]
    return hutch.start()


@pytest.fixture(scope="module")
def host(programs, driver):
    with contextlib.closing(Hutch(programs, env=driver)) as hutch:
        yield furnish(hutch)


def devices(env):
    return env.run("cd /dev && echo nvidia*").stdout.split()


def device(env):
    return devices(env)[1]


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        (True, "nvidia2"),
        ("A10", "nvidia0"),
        ("a100", "nvidia2"),
        ("rtx-4090", "nvidia3"),
        ("4090", "nvidia3"),
        (1, "nvidia0"),
        (0, "nvidia2"),
        ("GPU-DDDD", "nvidia3"),
        (GPU("A10"), "nvidia0"),
    ],
)
def test_only_the_chosen_device_is_there(host, choice, expected):
    with host.sandbox(gpu=choice) as env:
        assert devices(env) == ["nvidia-uvm", expected, "nvidiactl"]
        assert env.run(f"echo > /dev/{expected}", user="nobody").returncode == 0


def test_the_drivers_files_are_shown_read_only_and_nothing_beside_them(host):
    with host.sandbox(gpu=True) as env:
        assert env.run("ls /.hutch/gpu").stdout.split() == [
            "libcuda.so.1",
            "libcuda.so.555.1",
            "libnvidia-glcore.so.555.1",
            "libnvidia-ml.so.1",
            "libnvidia-ml.so.555.1",
            "nvidia-smi",
        ]
        assert env.run(LOAD, user="nobody").stdout == "0\n"
        assert "Read-only" in env.run("echo > /.hutch/gpu/libcuda.so.1").stderr
        assert json.loads(env.files.read_text("/etc/vulkan/icd.d/nvidia_icd.json"))["ICD"]
        assert "nvidia" not in env.run("ls -l /proc/self/fd/ /proc/1/fd/").stdout
        assert env.info["gpu"]["device"] == "0: NVIDIA A100-SXM4-80GB (GPU-aaaa)"
        assert "A100" in host.cli("info", env.id).stdout
        saved = env.snapshot()
    with host.sandbox(snapshot=saved) as env:
        assert device(env) == "nvidia2"
    with host.sandbox(snapshot=saved, gpu=False) as env:
        assert devices(env) == ["nvidia*"]
        assert env.run("ls /.hutch/gpu || ls /etc/vulkan").returncode != 0
        assert env.info["gpu"] is None


def test_a_gpu_has_one_sandbox_until_that_stops(host, new_hutch, driver):
    other_home = furnish(new_hutch(env=driver))
    with host.sandbox(gpu=True) as first, host.sandbox(gpu=True) as second:
        first.pause()
        host.kill()
        with other_home.sandbox(gpu=True) as third:
            assert device(third) == "nvidia3"
            host.start()
            with pytest.raises(ResourceUnavailable, match="leased to another sandbox"):
                host.sandbox(gpu=GPU(shared=True))
            second.stop()
            assert second.info["gpu"]["device"] is None
            with host.sandbox(gpu=True) as fourth:
                assert device(fourth) == "nvidia0"
                third.delete()
                second.start()
                assert device(second) == "nvidia3"


def test_those_that_ask_share_and_take_an_idle_one_first(host):
    with contextlib.ExitStack() as stack:
        sharers = [stack.enter_context(host.sandbox(gpu=GPU(shared=True))) for _ in range(4)]
        assert [device(env) for env in sharers] == ["nvidia2", "nvidia0", "nvidia3", "nvidia2"]
        run = ["run", "--template", "host", "--gpu", "A10"]
        assert "nvidia0" in host.cli(*run, "--share-gpu", "--", "ls", "/dev").stdout
        assert "--share-gpu" in host.cli(*run, "--", "true", check=False).stderr


@pytest.mark.parametrize(
    ("options", "kind", "words"),
    [
        ({"gpu": "L4"}, UnsupportedFeature, 'no GPU "L4".*1: NVIDIA A10;'),
        ({"gpu": "H100"}, UnsupportedFeature, "split by MIG"),
        ({"gpu": 7}, UnsupportedFeature, 'no GPU "7"'),
        ({"gpu": ""}, InvalidArgument, "it is empty"),
        ({"gpu": "x" * 97}, InvalidArgument, "at most 96"),
        ({"gpu": ["A10"]}, InvalidArgument, "a model such as"),
    ],
)
def test_what_cannot_be_had_is_refused(host, options, kind, words):
    with pytest.raises(kind, match=words):
        host.sandbox(**options)


def test_its_memory_cannot_be_saved(host):
    with host.sandbox(gpu=True) as env, pytest.raises(UnsupportedFeature, match="it has a GPU"):
        env.snapshot(state="memory")


def test_one_that_may_run_containers_holds_its_gpu_too(host):
    with wide(host, gpu="A10") as env:
        assert devices(env) == ["nvidia-uvm", "nvidia0", "nvidiactl"]
        assert env.run(LOAD).stdout == "0\n"
        assert "Read-only" in env.run("echo > /.hutch/gpu/libcuda.so.1").stderr
        with pytest.raises(ResourceUnavailable, match="leased to another sandbox"):
            env.fork()


def test_other_providers_and_users_get_none(host):
    status, answer = host.api("POST", "/v1/sandboxes", {"provider": "local", "gpu": True})
    assert (status, "has no GPUs" in str(answer)) == (422, True)
    host.configure(computer_use={"admins": ["alice"]})
    token = host.cli("token", "create", "--user", "alice").stdout.strip()
    url = host.cli("serve", "--detach", "--listen", "0").stdout.strip()
    ask = [
        "curl",
        "-s",
        "--noproxy",
        "*",
        "--oauth2-bearer",
        token,
        "--json",
        '{"template": "cuda"}',
    ]
    assert b"takes a GPU" in subprocess.check_output([*ask, f"{url}/v1/sessions/chat"])


def test_an_ordinary_user_gets_those_that_the_settings_allow(new_hutch, driver):
    hutch = new_hutch("user", config={"sandbox": {"gpus": [1, "4090"]}}, env=driver)
    with furnish(hutch).sandbox(gpu=True) as env:
        assert device(env) == "nvidia0"
        assert env.run(LOAD).stdout == "0\n"
    assert "sandbox.gpus leaves it out" in hutch.checks()["gpus"]["detail"]


@pytest.mark.parametrize("broken", [False, True])
def test_with_no_gpu_nothing_is_built(new_hutch, driver, broken):
    if HAS_GPU and not broken:
        pytest.skip("this host has a GPU")
    hutch = new_hutch(env={**driver, "NVML_IS_BROKEN": "1"} if broken else {})
    result = hutch.cli("run", "--template", "cuda", "--", "true", check=False)
    assert result.returncode == 125
    assert "there is no GPU" in result.stderr
    assert ("version mismatch" if broken else "no NVIDIA driver") in result.stderr
    assert not any(hutch.home.glob("layers/*")) and not any(hutch.home.glob("logs/builds/*"))


@pytest.mark.skipif(not HAS_GPU, reason="this host has no NVIDIA GPU")
@pytest.mark.parametrize("template", ["host", pytest.param("cuda", marks=pytest.mark.coding)])
def test_a_real_kernel_runs(hutch, template):
    with hutch.sandbox(template=template, gpu=True) as env:
        env.files.upload(ROOT / "tests/gpu/squares.py", "/tmp/squares.py")
        result = env.run("python3 /tmp/squares.py", check=True)
        assert result.stdout.split() == ["1", str(sum(n * n for n in range(256)))]
        assert len(env.run("/.hutch/gpu/nvidia-smi -L", check=True).stdout.splitlines()) == 1
