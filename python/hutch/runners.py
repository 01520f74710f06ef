"""Runners: other machines that have joined. `Sandbox(runner=NAME)` makes a sandbox on one.

Each function acts for `user`, with that user's rights, or else for the caller.
"""

from __future__ import annotations

import builtins
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from .client import query, segment
from .endpoint import Home
from .store import _call
from .values import parse


@dataclass(frozen=True)
class Runner:
    """A machine that may join. What follows `connected` is None while it is away."""

    name: str
    user: str | None
    token_kind: Literal["own", "shared"]
    sync: bool
    connected: bool
    program: Literal["hutch", "xbot"] | None
    provider: str | None
    workspace: str | None
    llm_model: str | None


@dataclass(frozen=True)
class Invitation:
    """What a new runner joins with. `join` is the whole command line."""

    name: str
    server: str
    token: str
    join: str


@dataclass(frozen=True)
class Routing:
    """A user's choice, and where their tools act now. `problem` says why a call would fail."""

    active_runner: str | None
    provider: str | None
    runner: str | None
    problem: str | None


def _target(name: str, user: str | None, rest: str = "") -> str:
    return f"/v1/runners/{segment(name)}{rest}{query(user=user)}"


def list(*, user: str | None = None, home: Home | None = None) -> builtins.list[Runner]:
    """List the runners, the oldest first."""
    answer = _call(home, "GET", "/v1/runners" + query(user=user))
    return [parse(Runner, each) for each in answer["runners"]]


def routing(*, user: str | None = None, home: Home | None = None) -> Routing:
    """Tell where a user's tools act."""
    return parse(Routing, _call(home, "GET", "/v1/routing" + query(user=user)))


def use(choice: str | None, *, user: str | None = None, home: Home | None = None) -> Routing:
    """Choose a runner, "__docker__" or a provider for a user's tools; None takes that back."""
    body = {"active_runner": choice}
    return parse(Routing, _call(home, "PUT", "/v1/routing" + query(user=user), body))


def add(name: str, *, user: str | None = None, home: Home | None = None) -> Invitation:
    """Make a runner's token, which cannot be asked for again."""
    return parse(Invitation, _call(home, "POST", "/v1/runners" + query(user=user), {"name": name}))


def remove(name: str, *, user: str | None = None, home: Home | None = None) -> None:
    """Revoke a runner's token, and hang up on it."""
    _call(home, "DELETE", _target(name, user))


def assign(name: str, to: str | None, *, home: Home | None = None) -> Runner:
    """Give a runner to a user, or with None to the operator."""
    return parse(Runner, _call(home, "PATCH", _target(name, None), {"user": to}))


def sync(name: str, on: bool, *, user: str | None = None, home: Home | None = None) -> Runner:
    """Say whether skills/ and agents/ are copied to a runner's workspace."""
    return parse(Runner, _call(home, "PATCH", _target(name, user), {"sync": on}))


def generate(
    name: str,
    messages: Sequence[Mapping[str, Any]],
    *,
    model: str | None = None,
    tools: Sequence[Mapping[str, Any]] | None = None,
    user: str | None = None,
    home: Home | None = None,
) -> dict[str, Any]:
    """Ask a runner's own model."""
    body = {"messages": messages, "model": model, "tools": tools}
    given = {key: value for key, value in body.items() if value is not None}
    answer: dict[str, Any] = _call(home, "POST", _target(name, user, "/generate"), given)
    return answer
