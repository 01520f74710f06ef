"""The fixtures, and the mark `needs`, which names the capabilities that a check is about."""

import signal
from collections.abc import Iterator

import pytest

from hutch import Sandbox
from hutch.conformance.subject import PATIENCE, Chat, Place, Subject

SECONDS_FOR_A_CHECK = 4 * PATIENCE


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "needs(*capabilities): skipped unless all are declared")


@pytest.fixture
def subject(pytestconfig: pytest.Config) -> Subject:
    for plugin in pytestconfig.pluginmanager.get_plugins():
        if isinstance(plugin, Subject):
            return plugin
    pytest.exit("run these checks by `python -m hutch.conformance PROVIDER`")


@pytest.fixture(autouse=True)
def declared_and_timed(request: pytest.FixtureRequest, subject: Subject) -> Iterator[None]:
    for mark in request.node.iter_markers("needs"):
        if lacking := [name for name in mark.args if name not in subject.capabilities]:
            pytest.skip(f"not declared: {', '.join(lacking)}")
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"no end in {SECONDS_FOR_A_CHECK} s"))
    signal.setitimer(signal.ITIMER_REAL, SECONDS_FOR_A_CHECK, PATIENCE)
    yield
    signal.setitimer(signal.ITIMER_REAL, 0)


@pytest.fixture
def here(subject: Subject) -> Iterator[Place]:
    """In the shared sandbox."""
    with subject.place(subject.sandbox) as place:
        yield place


@pytest.fixture
def fresh(subject: Subject) -> Iterator[Place]:
    """In a sandbox of the check's own."""
    with Sandbox(**subject.options) as sandbox, subject.place(sandbox) as place:
        yield place


@pytest.fixture
def chat(subject: Subject, here: Place) -> Chat:
    return Chat(subject.session, here)


@pytest.fixture
def python(subject: Subject) -> None:
    """An image is its user's choice, so one with no Python is not the provider's fault."""
    image = subject.info["image"]
    if image and subject.sandbox.run("command -v python3 || command -v python").returncode:
        pytest.skip(f"{image} has no Python")
