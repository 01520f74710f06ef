"""Every provider passes the conformance suite, and a wrong one does not."""

import contextlib
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import docker_engine
from harness import ROOT, Hutch, eventually
from plugin_support import install_example
from runner_support import SHARED_TOKEN, join, open_port
from xbot_peers import StockRunner

AWKWARD_HOME = "a home, 家 " + "x" * 160
STRICT_UMASK = ["sh", "-c", 'umask 077; exec "$@"', "sh"]


def conform(hutch, provider, *words, **options):
    """Returns the suite's report, and the names of the checks with each outcome."""
    command = [sys.executable, "-m", "hutch.conformance", provider, "--runs=24", *words]
    result = subprocess.run(
        [*command, "--options", json.dumps(options)],
        env=hutch.env | {"PYTHONPATH": str(ROOT / "python")},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    outcomes = {"PASSED": set(), "SKIPPED": set(), "FAILED": set(), "ERROR": set()}
    for name, outcome in re.findall(r"::test_(\S+) ([A-Z]+)", result.stdout):
        outcomes[outcome].add(name)
    assert outcomes["PASSED"] and not outcomes["ERROR"], result.stdout
    assert result.returncode == bool(outcomes["FAILED"]), result.stdout
    assert hutch.json("list") == []
    for place in (
        "workspaces/*",
        "docker/workspaces/*",
        "user-skills/*",
        "../machine/*/*/workspace",
    ):
        assert not list(hutch.home.glob(f"{place}/hutch-conformance-*"))
    return result.stdout, outcomes


def native(hutch):
    return conform(hutch.start(), "native", template="host")


def local(hutch):
    hutch.env["HOME"] = str(hutch.folder)
    return conform(hutch.start(), "local")


def docker(hutch):
    """BusyBox, with the host's Python and no ripgrep."""
    if not hutch.engine:
        pytest.skip(docker_engine.obstacle())
    hutch.env["DOCKER_HOST"] = hutch.engine.host
    lent = filter(Path.exists, map(Path, ["/usr/bin/python3", "/usr/lib", "/lib", "/lib64"]))
    mounts = [{"source": str(path), "destination": str(path)} for path in lent]
    verdict = conform(hutch.start(), "docker", image=docker_engine.IMAGE, mounts=mounts)
    eventually(lambda: not hutch.engine.containers(hutch.home))
    return verdict


def on_runner(hutch, name):
    hutch.cli("runners", "sync", name, "on")
    return conform(hutch, "remote", runner=name)


def remote(hutch):
    open_port(hutch)
    with join(hutch, "desk") as runner:
        return on_runner(hutch, runner.connected().name)


def xbot(hutch):
    (workspace := hutch.folder / "theirs").mkdir()
    with StockRunner(open_port(hutch), SHARED_TOKEN, "theirs", workspace):
        return on_runner(hutch, "theirs")


def gvisor(hutch):
    return conform(install_example(hutch), "gvisor")


@pytest.fixture(scope="module")
def verdicts(request, programs):
    """Those that are selected run at once, each in a home of its own, since they mostly wait."""
    specs = [item.callspec for item in request.session.items if "verdicts" in item.fixturenames]
    trials = [spec.params["trial"] for spec in specs]
    has_engine = docker in trials and not docker_engine.obstacle()
    engine = request.getfixturevalue("engine") if has_engine else None

    def run(trial):
        with contextlib.closing(Hutch(programs, home=AWKWARD_HOME, prefix=STRICT_UMASK)) as hutch:
            hutch.engine = engine
            return trial(hutch)

    with ThreadPoolExecutor(len(trials)) as pool:
        return {trial: pool.submit(run, trial) for trial in trials}


@pytest.mark.parametrize(
    ("trial", "skipped"),
    [
        pytest.param(native, 0, marks=pytest.mark.slow),
        pytest.param(local, 4, marks=pytest.mark.slow),
        (docker, 1),
        (remote, 2),
        (xbot, 10),
        pytest.param(gvisor, 8, marks=pytest.mark.slow),
    ],
)
def test_a_provider_conforms(verdicts, trial, skipped):
    report, outcomes = verdicts[trial].result()
    assert (outcomes["FAILED"], len(outcomes["SKIPPED"])) == (set(), skipped), report


def test_a_wrong_plugin_fails_what_it_gets_wrong(new_hutch):
    hutch = new_hutch(config={"computer_use": {"require_admin": False}})
    source = Path(hutch.cli("plugins", "new", "wrong").stdout.strip(), "provider.py")
    faults = {
        "a_sandbox_sees_neither_another_nor_the_host": ("isolated = False", "isolated = True"),
        "arguments_variables_and_the_folder_arrive": ("self.env | env", "self.env"),
        "files_outlast_a_stop": (
            "self.folder.mkdir(",
            "shutil.rmtree(self.folder, True); self.folder.mkdir(",
        ),
    }
    for right, wrong in faults.values():
        source.write_text(source.read_text().replace(right, wrong))
    hutch.cli("plugins", "reload", "wrong")
    _, outcomes = conform(hutch, "wrong", "-k", " or ".join([*faults, "here_document", "terminal"]))
    assert outcomes["FAILED"] == faults.keys()
    assert outcomes["SKIPPED"] == {"a_terminal_has_a_size_and_takes_keys"}
