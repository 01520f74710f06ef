"""What all controls share. test_desktop.py has a provider at work."""

import asyncio

import pytest

from hutch import AsyncSandbox, InvalidArgument, NoSuchControl, NotFound, UnsupportedFeature


@pytest.fixture
def template(tmp_path):
    file = tmp_path / "robot.toml"
    file.write_text('extends = "host"\n[controls.arm]\nprovider = "robot"\njoints = 6\nreach = 1\n')
    return file


def test_only_a_declared_control_is_there(hutch, env, template):
    assert (env.controls, hasattr(env, "arm")) == ({}, False)
    with pytest.raises(NoSuchControl, match="declares none"):
        env.control("arm")
    with hutch.sandbox(template=template) as robot:
        assert robot.arm.config == {"provider": "robot", "joints": 6, "reach": 1}
        failed = hutch.cli("control", robot.id, "leg", "kick", check=False)
    assert failed.returncode == 125
    assert 'no control "leg"; its template declares arm' in failed.stderr


def test_an_unknown_provider_fails_when_it_is_called(hutch, template):
    async def wave():
        async with AsyncSandbox(template=template) as robot:
            await robot.arm.wave(times=2)

    with pytest.raises(UnsupportedFeature, match='provider "robot", which is not installed'):
        asyncio.run(wave())


def test_a_caller_changes_keys_for_one_sandbox_and_its_copies(hutch, template):
    with hutch.sandbox(template=template, controls={"arm": {"joints": 7}}) as robot:
        (copy,) = robot.fork()
    with copy:
        assert copy.arm.config == {"provider": "robot", "joints": 7, "reach": 1}
    with hutch.sandbox(template=template) as robot:
        assert robot.arm.config["joints"] == 6


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"leg": {}}, NotFound, 'no control "leg"'),
        ({"arm": {"provider": "other"}}, InvalidArgument, "only a template"),
        ({"arm": 1}, InvalidArgument, "a table for each control"),
        (["arm"], InvalidArgument, "a table for each control"),
    ],
)
def test_wrong_changes_are_refused(hutch, template, changes, error, message):
    with pytest.raises(error, match=message):
        hutch.sandbox(template=template, controls=changes)
