"""Every provider passes the conformance suite, and a wrong one does not."""

import contextlib
import io
import json
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from docker_engine import IMAGE, busybox_root
from harness import ROOT, eventually
from runner_support import join, open_port

AWKWARD_HOME = "a home, 家 " + "x" * 160
STRICT_UMASK = ["sh", "-c", 'umask 077; exec "$@"', "sh"]


def conform(hutch, provider, *words, **options):
    """Returns the suite's output, and the names of the checks with each outcome."""
    command = [sys.executable, "-m", "hutch.conformance", provider, "--runs=24", *words]
    result = subprocess.run(
        [*command, "--options", json.dumps(options)],
        env=hutch.env | {"PYTHONPATH": str(ROOT / "python"), "COLUMNS": "200"},
        capture_output=True,
        text=True,
        check=False,
    )
    print(result.stdout, result.stderr)
    outcomes = {"PASSED": set(), "SKIPPED": set(), "FAILED": set(), "ERROR": set()}
    for name, outcome in re.findall(r"::test_(\S+) ([A-Z]+)", result.stdout):
        outcomes[outcome].add(name)
    assert outcomes["PASSED"] and not outcomes["ERROR"]
    assert result.returncode == bool(outcomes["FAILED"])
    assert hutch.json("list") == [] and not list(
        hutch.folder.rglob("hutch-conformance-" + "?" * 12)
    )
    return outcomes


def passes(hutch, provider, **options):
    """Returns how many checks were skipped."""
    outcomes = conform(hutch, provider, "--durations=8", **options)
    assert not outcomes["FAILED"]
    return len(outcomes["SKIPPED"])


@pytest.fixture
def hutch(new_hutch):
    config = {"sandbox": {"template": "host"}}
    hutch = new_hutch(home=AWKWARD_HOME, prefix=STRICT_UMASK, config=config)
    hutch.env["HOME"] = str(hutch.folder)
    return hutch


def test_native(hutch):
    assert passes(hutch.start(), "native") == 0


def test_local(hutch):
    assert passes(hutch.start(), "local") == 4


def test_docker(hutch, engine):
    """With the host's Python, and no ripgrep."""
    hutch.env["DOCKER_HOST"] = engine.host
    lent = {"/usr/lib": "/usr/lib", "/usr/bin/python3": "/usr/bin/python3"}
    lent |= {path: path for path in ("/lib", "/lib64") if Path(path).exists()}
    mounts = [{"source": source, "destination": place} for source, place in lent.items()]
    assert passes(hutch.start(), "docker", image=IMAGE, mounts=mounts) == 1
    eventually(lambda: not engine.containers(hutch.home))


def test_remote(hutch):
    open_port(hutch)
    with join(hutch, "desk") as runner:
        hutch.cli("runners", "sync", runner.connected().name, "on")
        assert passes(hutch, "remote", runner="desk") == 2
