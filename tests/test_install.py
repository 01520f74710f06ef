"""The two ways to install Hutch, each used from outside the checkout."""

import subprocess
import sys

import pytest

from harness import ROOT

pytestmark = pytest.mark.slow

PROGRAM = """
from importlib.resources import files
from hutch import Sandbox
with Sandbox(template="host") as env:
    print(env.run("echo $((6 * 7))").stdout, files("hutch").joinpath("py.typed").is_file())
"""


def check_a_plugin_runs(hutch):
    hutch.cli("plugins", "new", "mine")
    assert hutch.cli("run", "--provider", "mine", "echo", "plugged").stdout == "plugged\n"


def test_make_install(new_hutch):
    hutch = new_hutch()
    prefix = hutch.folder / "a prefix"
    subprocess.run(
        ["make", "install", f"PREFIX={prefix}"], cwd=ROOT, check=True, capture_output=True
    )
    hutch.programs = prefix / "bin"
    assert hutch.cli("run", "--template", "host", "echo", "installed").stdout == "installed\n"
    assert (prefix / "share/hutch/apparmor/hutch").is_file()
    check_a_plugin_runs(hutch)


def test_pip_install_gives_the_sdk_and_the_programs(new_hutch):
    hutch = new_hutch()
    venv = hutch.folder / "venv"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    quickly = "--config-settings=setup-args=-Doptimization=0"
    subprocess.run([venv / "bin/pip", "install", "--quiet", quickly, ROOT], check=True)
    hutch.programs = venv / "bin"
    env = {"HUTCH_HOME": str(hutch.home), "PATH": "/usr/bin:/bin"}
    command = [*hutch.prefix, venv / "bin/python", "-c", PROGRAM]
    assert subprocess.check_output(command, env=env, cwd=hutch.folder, text=True) == "42\n True\n"
    assert (venv / "share/hutch/web/lib/novnc/core/rfb.js").is_file()
    assert "coding" in hutch.cli("templates").stdout
    check_a_plugin_runs(hutch)
    assert (venv / "share/hutch/python/hutch/plugin/host.py").is_file()
