"""Installs plugins: the example, and those in tests/plugins."""

import shutil

import pytest

from harness import ROOT

EXAMPLE = ROOT / "examples/plugins/gvisor"


def install(hutch, source, name=None):
    """Copies a plugin's folder into the home, and returns the copy. It is not loaded."""
    folder = hutch.home / "plugins" / (name or source.name)
    shutil.copytree(source, folder)
    hutch.give(hutch.home)
    return folder


def install_example(hutch):
    """Loads the example plugin, whose provider is "gvisor"."""
    if not shutil.which("runsc"):
        pytest.skip("gVisor's runsc is not installed")
    if not (hutch.home / "plugins" / EXAMPLE.name).exists():
        install(hutch, EXAMPLE)
    hutch.cli("plugins", "load", EXAMPLE.name)
    return hutch


@pytest.fixture
def gvisor(new_hutch):
    """A daemon of the test's own, whose default provider is the example plugin's."""
    return install_example(new_hutch(config={"sandbox": {"mode": "gvisor"}}))
