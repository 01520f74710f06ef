"""The provider `local`: hutch-guest as a plain process of the host."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import eventually, is_alive
from hutch import Sandbox

# Prints the pids of a child, an orphan, and an orphan with a session of its own.
SCATTER = """
sleep 600 >/dev/null 2>&1 & echo $!
(sleep 600 >/dev/null 2>&1 & echo $!)
(setsid sh -c 'echo $$; trap "" TERM HUP; exec sleep 600 >/dev/null 2>&1' &) | head -1
"""


def run(hutch, *arguments, **options):
    return hutch.cli("run", "--provider", "local", *arguments, **options)


def scatter(hutch, name):
    hutch.cli("create", "--provider", "local", "--name", name)
    pids = [int(pid) for pid in hutch.cli("exec", name, "--", "sh", "-c", SCATTER).stdout.split()]
    assert [is_alive(pid) for pid in pids] == [True] * 3
    return pids


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def ancestors(pid):
    """The reaper, the guest and the keeper of an orphan."""
    found = [pid]
    for _ in range(3):
        found.append(parent_of(found[-1]))
    names = [Path(f"/proc/{pid}/comm").read_text().strip() for pid in found[1:]]
    assert names == ["hutch-reaper", "hutch-guest", "hutch-keeper"]
    return found[1:]


@pytest.fixture
def bystander():
    with subprocess.Popen(["sleep", "600"]) as process:
        yield process
        state = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[0]
        process.kill()
        assert state == "S"


def test_a_command_runs_on_the_host_as_the_daemons_user(anyone):
    script = "id -u; pwd; readlink /proc/self/ns/pid; cat /proc/self/oom_score_adj; echo x > made"
    result = run(anyone, "--workdir", anyone.folder, "--", "sh", "-c", script)
    assert result.stdout.split() == [
        str(anyone.uid),
        str(anyone.folder),
        str(Path("/proc/self/ns/pid").readlink()),
        Path("/proc/self/oom_score_adj").read_text().strip(),
    ]
    assert (anyone.folder / "made").stat().st_uid == anyone.uid
    assert run(anyone, "--tty", "--", "tty").stdout.startswith("/dev/pts/")


def test_the_environment_and_umask_are_those_that_the_daemon_was_started_with(new_hutch):
    hutch = new_hutch(env={"FLAVOUR": "plum"}, prefix=["sh", "-c", 'umask 027; exec "$@"', "sh"])
    hutch.start()
    with Sandbox(home=hutch.home, provider="local", workdir=str(hutch.folder)) as sandbox:
        lines = sandbox.run('echo "$FLAVOUR"; umask; echo "$PATH"').stdout.splitlines()
        sandbox.files.write_text("written", "x")
    assert lines == ["plum", "0027", hutch.env["PATH"]]
    assert (hutch.folder / "written").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("option", "said"),
    [
        (["--mount", "/usr:/mnt"], "no mounts"),
        (["--network", "offline"], "no network policies"),
        (["--memory", "1G"], "no limits"),
        (["--pids", "100", "--limits", "best-effort"], "no limits"),
        (["--image", "alpine"], "no images"),
        (["--template", "host"], "no templates"),
        (["--user", "nobody"], 'cannot act as "nobody"'),
    ],
)
def test_what_cannot_be_honoured_is_refused(hutch, option, said):
    result = run(hutch, *option, "--", "true", check=False)
    assert (result.returncode, said in result.stderr) == (125, True), result.stderr


@pytest.mark.parametrize("ending", ["stop", "rm"])
def test_no_process_is_left_and_no_other_is_touched(anyone, bystander, ending):
    pids = scatter(anyone, "scattered")
    pids += ancestors(pids[2])
    assert "no way to pause" in anyone.cli("pause", "scattered", check=False).stderr
    anyone.cli(ending, "scattered")
    eventually(lambda: not any(map(is_alive, pids)))
    if ending == "stop":
        anyone.cli("start", "scattered")
        anyone.cli("exec", "scattered", "--", "true")
        anyone.cli("rm", "scattered")
    eventually(lambda: not list(anyone.home.glob("local/*")))


@pytest.mark.parametrize("victim", [1, 2], ids=["guest", "keeper"])
def test_no_process_is_left_when_a_part_is_killed(hutch, bystander, victim):
    pids = scatter(hutch, "wounded")
    parts = ancestors(pids[2])
    os.kill(parts[victim], signal.SIGKILL)
    eventually(lambda: not any(map(is_alive, pids + parts)))
    eventually(lambda: hutch.api("GET", "/v1/sandboxes/wounded")[1]["state"] == "stopped")
    hutch.cli("rm", "wounded")


def test_it_outlives_the_daemon_and_is_adopted(new_hutch):
    hutch = new_hutch().start()
    pids = scatter(hutch, "kept")
    hutch.kill()
    hutch.start()
    assert hutch.cli("exec", "kept", "--", "echo", "here").stdout == "here\n"
    assert all(map(is_alive, pids))
    hutch.cli("shutdown")
    assert not any(map(is_alive, pids))


def test_it_needs_no_user_namespaces_and_warns_when_it_is_the_default(new_hutch):
    # The one namespace that this allows is spent on becoming an ordinary user.
    deny = 'echo 1 > /proc/sys/user/max_user_namespaces; exec "$@"'
    ordinary = ["unshare", "--map-user=61003", "--map-group=61003"]
    hutch = new_hutch(
        config={"sandbox": {"mode": "local"}},
        prefix=["unshare", "--map-root-user", "sh", "-ec", deny, "sh", *ordinary],
    )
    assert hutch.cli("run", "--", "echo", "ran").stdout == "ran\n"
    assert "namespace" in hutch.cli("run", "--template", "host", "--", "true", check=False).stderr
    assert 'warning: sandbox.mode is "local"' in (hutch.home / "logs/hutchd.log").read_text()


def test_the_guest_binds_its_own_socket_and_keeps_no_limits_on_the_host(programs, tmp_path):
    guest = [programs / "hutch-guest", "--listen", "guest.sock"]
    assert subprocess.run([*guest, "0", "1"], cwd=tmp_path, check=False).returncode == 1
    with subprocess.Popen(guest, cwd=tmp_path) as process:
        eventually((tmp_path / "guest.sock").is_socket)
        mode = (tmp_path / "guest.sock").stat().st_mode & 0o777
        process.terminate()
    assert mode == 0o600
