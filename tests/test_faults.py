"""Whatever is killed, and whenever the disk fills, nothing acknowledged is lost and nothing leaks.

HUTCH_FAULT_SEED=N draws the same operations, faults and moments again.
"""

import contextlib
import itertools
import os
import random
import shutil
import signal
import subprocess

import pytest

from fault_home import FaultHome
from fault_rounds import FAULTS, OPERATIONS, Model, Rounds, content, restore, save_memory
from harness import ACCOUNTS, eventually
from image_layouts import Layout, base_layer, file, layer, skopeo_copy, symlink
from image_servers import Registry

IMAGE_TOKENS = ("first", "second")

TWO_SERVICES = """
extends = "host"
services.first = { command = "sleep 1d", ready.exec = "test ! -e /hold && test ! -e /dev/shm/held" }
services.second.command = "sleep 1d"
"""

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not os.access("/dev/loop-control", os.W_OK),
    reason="a small filesystem needs root and loop devices",
)
long = pytest.mark.skipif(
    not os.environ.get("HUTCH_LONG_TESTS"), reason="more rounds need HUTCH_LONG_TESTS=1"
)


@pytest.fixture
def new_home(programs):
    with contextlib.ExitStack() as stack:

        def make(account="root"):
            home = stack.enter_context(contextlib.closing(FaultHome(programs, account)))
            stack.callback(home.make_room)
            return home.start()

        yield make


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    folder = tmp_path_factory.mktemp("registry")
    layers = [base_layer()] + [
        layer(file(f"data/{token}", content(token)), symlink("bin/sha256sum", "busybox"))
        for token in IMAGE_TOKENS
    ]
    source = Layout(folder / "layout").add_image("faults", layers)
    with Registry(folder, folder / "storage") as registry:
        skopeo_copy(source, f"docker://{registry.host}/faults", "--dest-tls-verify=false")
        yield f"{registry.host}/faults"


def is_enough(rounds, operations, count):
    names = [operation.__name__ for operation in operations]
    # These two are replaced so soon that a caller seldom learns of it.
    felt = set(FAULTS) - {"launcher", "hutch-net"}
    return (
        rounds.struck["all"] >= count
        and rounds.interrupted["all"] >= count // 4
        and all(rounds.struck[name] >= count // 20 for name in (*names, *FAULTS))
        and all(rounds.interrupted[name] >= 3 for name in (*names, *felt))
    )


def play(model, operations, count, offset=0):
    seed = int(os.environ.get("HUTCH_FAULT_SEED", "1"))
    print(f"HUTCH_FAULT_SEED={seed}")
    rounds = Rounds(model, f"{seed}.{offset}")
    for operation in operations:
        rounds.play(operation)
    pairs = [*itertools.product(operations, FAULTS)]
    random.Random(rounds.seed).shuffle(pairs)
    # A fault that comes too late is not counted, so a loaded machine only plays more rounds.
    for operation, fault in itertools.islice(itertools.cycle(pairs), 10 * count):
        rounds.play(operation, fault)
        if rounds.played % 25 == 0:
            model.check_all()
        if is_enough(rounds, operations, count):
            break
    print(f"struck: {rounds.struck}\ninterrupted: {rounds.interrupted}")
    assert is_enough(rounds, operations, count)
    rounds.finish()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("account", "offset"),
    [
        pytest.param(account, offset, marks=long if offset else ())
        for offset, account in enumerate([*ACCOUNTS] * 3)
    ],
)
def test_two_hundred_faults(new_home, image, account, offset):
    play(Model(new_home(account), image, IMAGE_TOKENS), OPERATIONS, 200, offset)


@long
@pytest.mark.slow
def test_faults_while_memory_is_saved_and_restored(new_home):
    model = Model(new_home())
    # The first fetches CRIU, which then leaves a file in the home.
    model.home.cli(*restore(model).arguments)
    model.home.cli("rm", "--all")
    model.sandboxes.clear()
    play(model, (save_memory, restore), 60)


def create(home, name, *options):
    home.cli("create", "--template", "host", "--name", name, *options)


@contextlib.contextmanager
def next_order_lost(home):
    """The launcher dies with the first order that the block leads to."""
    launcher = home.program("hutch-launcher")
    home.signal(launcher, signal.SIGSTOP)
    try:
        yield
        eventually(lambda: "scm_fds: 1" in (home.proc / f"{launcher}/fdinfo/3").read_text())
    finally:
        home.signal(launcher)


def kill(home, pid):
    home.signal(pid)
    home.await_end(pid)


def only_guest(home):
    (guest,) = (process.pid for process in home.processes() if process.inner_pid == 1)
    return guest


@pytest.mark.parametrize("options", [(), ("--disk", "32MiB")])
def test_a_removal_that_is_cut_off_is_repeated(new_home, options):
    home = new_home()
    create(home, "doomed", *options)
    with next_order_lost(home):
        client = home.popen("rm", "doomed")
    assert client.wait() == 0
    assert home.leftovers() == []


def test_the_network_comes_back_though_its_restart_is_cut_off(new_home):
    home = new_home()
    create(home, "online")
    with next_order_lost(home):
        kill(home, home.program("hutch-net"))
    eventually(lambda: home.census()[0]["descriptor of hutch-net: /dev/net/tun"] == 1)


def test_a_fault_does_not_make_a_disk_limit_soft(new_home):
    home = new_home()
    command = ("create", "--template", "host", "--disk", "32MiB")
    with next_order_lost(home):
        client = home.popen(*command, stderr=subprocess.PIPE, text=True)
    assert "cannot make the sandbox's disk" in client.communicate()[1]
    assert [*home.leftovers(), *home.home.glob("disks/*")] == []


def test_the_disk_of_a_sandbox_that_ended_unseen_is_unmounted(new_home):
    home = new_home()
    create(home, "limited", "--disk", "32MiB")
    home.kill()
    kill(home, only_guest(home))
    assert home.start().census()[0]["mount"] == 0


def test_a_pause_ends_with_the_sandbox_though_no_daemon_saw_it(new_home):
    home = new_home("bare")  # with no freezer to keep its guest from dying
    create(home, "paused")
    home.cli("pause", "paused")
    home.kill()
    kill(home, only_guest(home))
    home.cli("start", "paused")
    home.kill()
    assert home.json("info", "paused")["state"] == "running"


def test_a_start_that_is_cut_off_is_undone(new_home):
    home = new_home()
    template = home.folder / "template.toml"
    template.write_text(TWO_SERVICES)
    home.cli("create", "--template", template, "--name", "served")
    home.cli("exec", "served", "touch", "/hold")
    home.cli("stop", "served")
    client = home.popen("start", "served")
    eventually(lambda: home.json("info", "served")["state"] == "running")
    home.cli("exec", "served", "-c", "touch /dev/shm/held && rm /hold")
    home.kill()
    assert client.wait() != 0
    assert home.json("info", "served")["state"] == "stopped"
    home.cli("start", "served")
    home.kill()
    assert len(home.json("info", "served")["services"]) == 2


def test_missing_services_are_not_forgotten_with_the_daemon(new_home):
    home = new_home()
    template = home.folder / "template.toml"
    template.write_text(TWO_SERVICES)
    home.cli("create", "--template", template, "--name", "bare", "--no-services")
    home.kill()
    assert "without all its services" in home.cli("start", "bare", check=False).stderr


def test_a_full_disk_is_freed_by_removing_a_snapshot(new_home):
    home = new_home()
    create(home, "source")
    home.cli("exec", "source", "-c", "head -c 8M /dev/zero > large")
    home.cli("snapshot", "source", "--name", "large")
    home.fill()
    for i in range(20):
        home.ask("PATCH", "sandboxes/source", {"ttl": 3600 + i})
    home.cli("snapshots", "--rm", "large")
    eventually(lambda: shutil.disk_usage(home.home).free >= 8 << 20)


def test_a_daemon_starts_on_a_full_disk_and_finishes_a_collection(new_home):
    home = new_home()
    create(home, "source")
    home.cli("snapshot", "source")
    daemon = home.program("hutchd")
    home.cli("shutdown")
    home.await_end(daemon)
    (half_removed,) = home.home.glob("layers/*")
    shutil.rmtree(half_removed)
    home.fill()
    assert home.json("snapshots") == []
    home.cli("rm", "source")
    assert home.leftovers() == []


def test_a_full_host_costs_a_sandbox_with_a_disk_nothing(new_home):
    home = new_home()
    create(home, "limited", "--disk", "32MiB")
    refused = home.cli("create", "--template", "host", "--disk", "1GiB", check=False)
    assert "takes all of its disk limit at once" in refused.stderr
    home.cli("run", "--template", "host", "--disk", "1GiB", "true")
    home.cli("exec", "limited", "-c", "yes | head -c 4M > before")
    home.fill()
    home.cli("exec", "limited", "cp", "before", "during")
    home.cli("stop", "limited")
    home.cli("start", "limited")
    home.cli("exec", "limited", "-c", "yes | head -c 4M | cmp before && cmp before during")
