"""The default template, with real packages, as root and as both kinds of ordinary user."""

import os
import re
import subprocess
import sys
import tarfile

import pytest

from harness import ROOT
from hutch import Sandbox

pytestmark = pytest.mark.coding

PACKAGE = "more-itertools==10.5.0"


@pytest.fixture
def env(anyone, account):
    if account == "bare" and not os.environ.get("HUTCH_LONG_TESTS"):
        pytest.skip("builds `coding` a third time; set HUTCH_LONG_TESTS=1")
    anyone.cli("setup", "--template", "coding")
    with Sandbox(home=anyone.home) as sandbox:
        yield sandbox


def test_it_has_what_it_promises(env):
    programs = "python python3 pip bash git curl rg".split()
    assert [env.run([program, "--version"]).returncode for program in programs] == [0] * 7
    assert env.run("pwd; . /etc/os-release; echo $VERSION_ID").stdout == "/workspace\n13\n"
    assert env.run("dpkg --audit; ls -d /.hutch-* /debootstrap").stdout == ""
    env.run("python -m venv venv && venv/bin/pip --version && git init -q repository", check=True)


def test_apt_installs_packages(env, account):
    env.run("apt-get install -y jq cron", check=True)
    assert env.run("jq .a", input='{"a": 42}').stdout == "42\n"
    group = env.run("stat -c %G /usr/bin/crontab").stdout
    assert group == ("root\n" if account == "bare" else "crontab\n")


def test_pip_installs_a_package(env):
    env.run("pip install markupsafe", check=True)
    program = "import markupsafe._speedups; print(markupsafe.escape('<'))"
    assert env.run(["python", "-c", program]).stdout == "&lt;\n"


def summary(output):
    return re.sub(r" in [\d.]+s", "", output[output.rindex("Ran ") :])


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    """A package's source, and how its own tests end on the host."""
    folder = tmp_path_factory.mktemp("package")
    download = ["download", "--quiet", "--no-deps", "--no-binary", "more-itertools", PACKAGE]
    subprocess.run([sys.executable, "-m", "pip", *download], cwd=folder, check=True)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        archive.extractall(folder)
    source = next(path for path in folder.iterdir() if path.is_dir())
    command = [sys.executable, "-B", "-m", "unittest"]
    result = subprocess.run(command, cwd=source, capture_output=True, text=True, check=True)
    return source, summary(result.stderr)


def test_a_packages_own_tests_pass_as_on_the_host(env, suite):
    source, on_the_host = suite
    env.files.upload(source, "package")
    inside = summary(env.run("python -m unittest", cwd="package", check=True).stderr)
    assert int(inside.split()[1]) > 500
    # Which tests skip themselves depends on the version of Python.
    assert inside.partition("OK")[:2] == on_the_host.partition("OK")[:2]


def test_no_setting_of_the_host_is_stored_in_a_layer(env, anyone):
    tops = {path.name for path in anyone.home.glob("layers/*/*")}
    assert "usr" in tops and ".hutch" not in tops
    assert env.run("grep -rIl '/.hutch' /etc").stdout == ""


def test_the_demo(coding):
    mounts = ["--mount", f"{ROOT}/src:/src", "--mount", f"{ROOT}/examples/demo:/demo"]
    output = coding.cli("run", *mounts, "python", "/demo/layers.py", "/src").stdout
    folders = [line.split()[0] for line in output.splitlines()[3:]]
    assert "Debian GNU/Linux 13" in output and folders[0] == "wire"
    assert sorted(folders) == sorted(path.name for path in (ROOT / "src").iterdir())
