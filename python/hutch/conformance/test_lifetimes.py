"""Stops, pauses, copies and ends; and what one sandbox or user sees of another."""

import os
import pickle
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

import hutch
from hutch import Sandbox, Session
from hutch.conformance.subject import (
    HEARTBEAT,
    NAME,
    PATIENCE,
    Place,
    Subject,
    eventually,
    unique_name,
)

CLIENT = """
import hutch, pickle, sys
print(hutch.Sandbox(**pickle.load(sys.stdin.buffer)).id, flush=True)
sys.stdin.read()
"""


def start_beating(subject: Subject, place: Place) -> None:
    """On somebody's machine, and with no guest there, an orphan cannot be told from the rest."""
    if {"signals", "isolation"} & {*subject.capabilities}:
        place.run(f"({HEARTBEAT}) > /dev/null 2>&1 &", timeout=PATIENCE)
    else:
        place.exec(f"({HEARTBEAT}) > /dev/null 2>&1")
    eventually(place.beats, "a child runs")


@pytest.mark.needs("shell")
def test_a_stop_ends_every_process(subject: Subject, fresh: Place) -> None:
    start_beating(subject, fresh)
    fresh.sandbox.stop()
    assert fresh.sandbox.status() == "stopped"
    with pytest.raises(hutch.Conflict):
        fresh.run("true")
    fresh.sandbox.start()
    fresh.sandbox.files.mkdir(fresh.folder)
    assert fresh.run("echo again").stdout == "again\n"
    eventually(lambda: not fresh.beats(), "the child has ended")


@pytest.mark.needs("filesystem", "persistence")
def test_files_outlast_a_stop(fresh: Place) -> None:
    fresh.sandbox.files.write_text(fresh / "note", "kept")
    fresh.sandbox.stop()
    fresh.sandbox.start()
    assert fresh.sandbox.files.read_text(fresh / "note") == "kept"


@pytest.mark.needs("shell", "streams", "pause")
def test_a_pause_holds_every_process(fresh: Place) -> None:
    with fresh.exec(HEARTBEAT) as process:
        process.stdout.readline(timeout=PATIENCE)
        fresh.sandbox.pause()
        with pytest.raises(TimeoutError):
            for _ in range(200):  # the lines that were under way
                process.stdout.readline(timeout=0.4)
        fresh.sandbox.resume()
        assert process.stdout.readline(timeout=PATIENCE) == "beat\n"


@pytest.mark.needs("filesystem", "snapshots")
def test_a_fork_has_files_of_its_own(fresh: Place) -> None:
    fresh.sandbox.files.write_text(fresh / "note", "before")
    with fresh.sandbox.fork()[0] as copy:
        fresh.sandbox.files.write_text(fresh / "note", "after")
        assert copy.files.read_text(fresh / "note") == "before"


@pytest.mark.needs("shell", "streams")
def test_a_deletion_ends_every_process_and_no_other_sandbox(
    subject: Subject, fresh: Place, here: Place
) -> None:
    start_beating(subject, fresh)
    with fresh.exec("echo up; sleep 60") as process:
        process.stdout.readline(timeout=PATIENCE)
        fresh.sandbox.delete()
        with suppress(hutch.SandboxEnded):
            assert process.wait(PATIENCE) != 0
    with pytest.raises(hutch.NotFound):
        Sandbox.connect(fresh.sandbox.id)
    assert here.run("echo still").stdout == "still\n"
    if here.sandbox.files.exists(fresh.folder):
        eventually(lambda: not Place(here.sandbox, fresh.folder).beats(), "the child has ended")


def test_a_sandbox_ends_with_a_client_that_is_killed(subject: Subject) -> None:
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", CLIENT], stdin=pipe, stdout=pipe, env=env) as it:
        assert it.stdin and it.stdout
        pickle.dump(subject.options, it.stdin)
        it.stdin.flush()
        sandbox = Sandbox.connect(it.stdout.readline().decode().strip())
        it.kill()
    eventually(lambda: sandbox.status() == "terminated", "its sandbox has ended")


@pytest.mark.needs("shell", "isolation")
def test_a_sandbox_sees_neither_another_nor_the_host(
    fresh: Place, here: Place, tmp_path: Path
) -> None:
    name = unique_name()
    (tmp_path / name).touch()
    here.run(f": > /tmp/{name}; sh -c 'sleep 9; :' {name} > /dev/null 2>&1 &", timeout=PATIENCE)
    try:
        assert fresh.run(["test", "-e", str(tmp_path / name)]).returncode == 1
        assert fresh.run(["test", "-e", f"/tmp/{name}"]).returncode == 1
        assert name not in fresh.run("cat /proc/[0-9]*/cmdline").stdout
    finally:
        here.run(["rm", "-f", f"/tmp/{name}"])


@pytest.mark.needs("filesystem")
def test_a_user_does_not_see_anothers_files(subject: Subject) -> None:
    if subject.info["runner"]:
        pytest.skip("a runner serves one user")
    alice, bob = (Session(NAME, user=f"{NAME}-{n}", options=subject.options) for n in (1, 2))
    with ExitStack() as stack:
        try:
            hers = alice.sandbox()
        except hutch.Forbidden:
            if "isolation" in subject.capabilities:
                raise
            return
        stack.callback(hers.delete)
        stack.callback(bob.sandbox().delete)
        name, secret = unique_name(), unique_name()
        assert not alice.call("write_file", {"path": name, "content": secret}).is_error
        stack.callback(hers.files.remove, name)
        assert secret in alice.call("read_file", {"path": name}).text
        assert secret not in bob.call("read_file", {"path": name}).text
        # With no isolation an admin has the whole host, and these two may count as admins.
        if "isolation" in subject.capabilities:
            path = f"{hers.info['workdir']}/{name}"
            assert secret not in bob.call("read_file", {"path": path}).text
