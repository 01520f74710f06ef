"""Fixtures for black-box tests of the programs that `make` installs in build/stage."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest

import docker_engine
from harness import ACCOUNTS, ROOT, Hutch

pytest_plugins = ["cli_support", "plugin_support", "command_tools"]


@pytest.fixture(scope="session")
def programs():
    """The folder of the programs, in a copy of the installation that every user can reach."""
    with tempfile.TemporaryDirectory(prefix="hutch-test-") as folder:
        Path(folder).chmod(0o755)
        shutil.copytree(os.environ.get("HUTCH_STAGE", ROOT / "build/stage"), f"{folder}/stage")
        yield Path(folder, "stage/bin")


@pytest.fixture(scope="session")
def engine():
    """The run's one dockerd. A hutchd reaches it with DOCKER_HOST set to `engine.host`."""
    if reason := docker_engine.obstacle():
        pytest.skip(reason)
    with docker_engine.DockerEngine() as engine:
        yield engine


def make(stack, programs, account=None, **options):
    if account and ACCOUNTS[account] != os.geteuid() and os.geteuid() != 0:
        pytest.skip(f"only root can run Hutch as the account '{account}'")
    return stack.enter_context(contextlib.closing(Hutch(programs, account, **options)))


@pytest.fixture
def new_hutch(programs):
    """Makes homes of the test's own, whose daemons are not started yet. See Hutch."""
    with contextlib.ExitStack() as stack:
        yield lambda account=None, **options: make(stack, programs, account, **options)


@pytest.fixture(scope="session")
def shared(programs):
    """Gives each account's one daemon, which tests share."""
    daemons = {}
    homes = {None: os.environ.get("HUTCH_TEST_HOME")}
    with contextlib.ExitStack() as stack:

        def get(account):
            if account not in daemons:
                home = homes.get(account) or "home"
                daemons[account] = make(stack, programs, account, home=home).start()
            return daemons[account]

        yield get


def use(hutch, monkeypatch):
    for name in ("HUTCH_HOME", "PATH"):
        monkeypatch.setenv(name, hutch.env[name])
    return hutch


@pytest.fixture
def hutch(shared, monkeypatch):
    """A shared daemon of whoever runs the tests. A plain Sandbox() and `hutch` reach it too."""
    return use(shared(None), monkeypatch)


@pytest.fixture
def env(hutch):
    with hutch.sandbox() as sandbox:
        yield sandbox


@pytest.fixture(params=ACCOUNTS)
def account(request):
    return request.param


@pytest.fixture
def anyone(shared, account):
    """A shared daemon of each account in turn."""
    return shared(None if account == "root" and os.geteuid() == 0 else account)


@pytest.fixture
def coding(hutch):
    """`hutch`, with the template `coding` prepared."""
    hutch.cli("setup", "--template", "coding")
    return hutch


@pytest.fixture
def data(coding):
    """`hutch`, with the templates `reader` and `data` prepared too."""
    coding.cli("setup", "--template", "data")
    return coding


def group_of(item):
    """Tests that share a built template, or a module's fixtures, run in one process."""
    if not item.get_closest_marker("coding"):
        return item.path.stem
    account = item.callspec.params.get("account") if hasattr(item, "callspec") else None
    return f"coding-{account or 'root'}"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "coding" in item.fixturenames:
            item.add_marker("coding")
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
