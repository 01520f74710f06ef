"""Turns keyword arguments into the API's objects. The daemon checks the keys and the values."""

from __future__ import annotations

import dataclasses
import difflib
import json
import os
from collections.abc import Mapping, Sequence, Set
from datetime import timedelta
from typing import Any, Literal, TypedDict

from .endpoint import Home
from .errors import InvalidArgument, TooLarge
from .progress import Progress
from .values import GPU, Mount, Network, Setup, Snapshot, SnapshotState, StrPath

Duration = float | str | timedelta
Command = str | Sequence[StrPath]

_LARGEST_REQUEST = 4 << 20
_FILE_PREFIXES = ("/", "./", "../", "~/")
_IMAGE_FILES = ("oci:", "oci-archive:", "docker-archive:")


class SandboxOptions(TypedDict, total=False):
    """The keyword arguments of Sandbox and Pool. None stands for the default."""

    template: StrPath | None
    image: StrPath | None
    setup: StrPath | Setup | None
    inputs: Mapping[str, StrPath] | None
    snapshot: str | Snapshot | None
    cache: str | None
    state: SnapshotState | None
    refresh: bool
    services: bool
    name: str | None
    cpu: float | None
    memory: int | str | None
    disk: int | str | None
    pids: int | None
    gpu: bool | str | int | GPU | None
    limits: Literal["strict", "best-effort"] | None
    network: str | Sequence[str] | Network | None
    env: Mapping[str, str] | None
    user: str | None
    workdir: StrPath | None
    mounts: Sequence[Mount] | None
    controls: Mapping[str, Mapping[str, object]] | None
    resolution: str | tuple[int, int] | None
    ttl: Duration | None
    detached: bool
    provider: str | None
    runner: str | None
    progress: Progress
    home: Home | None
    url: str | None
    token: str | None
    ca_file: StrPath | None


class CommandOptions(TypedDict, total=False):
    """The keyword arguments that run and exec share. None stands for the default."""

    argv: Sequence[StrPath] | None
    cwd: StrPath | None
    env: Mapping[str, str] | None
    user: str | None
    timeout: Duration | None
    shell: str | None
    login: bool
    pty: bool | tuple[int, int]
    max_output_bytes: int | None


class RunOptions(CommandOptions, total=False):
    """The keyword arguments of run."""

    input: str | bytes | None
    check: bool


class ExecOptions(CommandOptions, total=False):
    """The keyword arguments of exec."""

    background: bool


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        return list(value)
    if dataclasses.is_dataclass(value):
        return vars(value)
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers, and tensors, as policies give them
        return value.tolist()
    if hasattr(value, "model_dump"):  # Pydantic's objects, as the models' own SDKs give actions
        return value.model_dump()
    raise TypeError(f"{value!r} is not text, a number, a path, a list or a mapping")


_ENCODER = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain
)


def encode(body: object, limit: int = _LARGEST_REQUEST) -> bytes:
    """A request's JSON."""
    try:
        data = _ENCODER.encode(body).encode()
    except (TypeError, ValueError) as error:
        raise InvalidArgument(f"an argument cannot be sent: {error}") from None
    if len(data) > limit:
        raise TooLarge(
            f"a request takes at most {limit >> 20} MiB; send more as a file or as input"
        )
    return data


def host_path(path: StrPath) -> str:
    """An absolute path, since the daemon has a working directory of its own."""
    return os.path.abspath(os.path.expanduser(path))


def _template(template: StrPath) -> str:
    if isinstance(template, str) and not (
        template.lower().endswith(".toml") or template.startswith(_FILE_PREFIXES)
    ):
        return template
    return host_path(template)


def _image(image: StrPath) -> str:
    if not isinstance(image, str):
        return ("oci:" if os.path.isdir(host_path(image)) else "docker-archive:") + host_path(image)
    for prefix in _IMAGE_FILES:
        if image.startswith(prefix):
            return prefix + host_path(image.removeprefix(prefix))
    return image


def _setup(setup: StrPath | Setup) -> Setup:
    if not isinstance(setup, Setup):
        setup = Setup(setup)
    return dataclasses.replace(setup, script=host_path(setup.script))


def _inputs(inputs: Mapping[str, StrPath]) -> dict[str, str]:
    if not isinstance(inputs, Mapping):
        raise InvalidArgument("inputs maps names to paths; a script's files go in Setup")
    return {name: "" if path == "" else host_path(path) for name, path in inputs.items()}


def _mounts(mounts: Sequence[Mount]) -> list[Mount]:
    mounts = [mounts] if isinstance(mounts, Mount) else list(mounts)
    if not all(isinstance(mount, Mount) for mount in mounts):
        raise InvalidArgument("mounts takes a list of Mount(source, destination, read_only=True)")
    return [dataclasses.replace(mount, source=host_path(mount.source)) for mount in mounts]


def snapshot_id(snapshot: str | Snapshot) -> str:
    """What names a snapshot to the daemon."""
    return snapshot.id if isinstance(snapshot, Snapshot) else snapshot


_CONVERSIONS: dict[str, Any] = {
    "template": _template,
    "image": _image,
    "setup": _setup,
    "inputs": _inputs,
    "mounts": _mounts,
    "snapshot": snapshot_id,
}


def resolve(options: Mapping[str, Any]) -> dict[str, Any]:
    """Sandbox options without those that are None, and with every host path absolute."""
    if unknown := sorted(options.keys() - SandboxOptions.__annotations__.keys()):
        close = difflib.get_close_matches(unknown[0], SandboxOptions.__annotations__, n=1)
        hint = f'; did you mean "{close[0]}"?' if close else ""
        raise InvalidArgument(f'unknown key "{unknown[0]}"{hint}')
    resolved = {key: value for key, value in options.items() if value is not None}
    for key in resolved.keys() & _CONVERSIONS:
        try:
            resolved[key] = _CONVERSIONS[key](resolved[key])
        except TypeError as error:
            raise InvalidArgument(f"{key}: {error}") from None
    if "resolution" in resolved:
        controls = resolved.get("controls", {})
        desktop = {**controls.get("desktop", {}), "resolution": resolved.pop("resolution")}
        resolved["controls"] = {**controls, "desktop": desktop}
    return resolved


def complete_command(command: Command | None, options: dict[str, Any]) -> None:
    """Make a call's own dictionary of options into the API's Command."""
    if command is not None:
        if options.get("argv") is not None:
            raise InvalidArgument("give a command or argv, not both")
        options["command" if isinstance(command, str) else "argv"] = command
    match options.pop("pty", None):
        case None | False:
            pass
        case True:
            options["pty"] = {"rows": 24, "cols": 80}
        case (rows, cols):
            options["pty"] = {"rows": rows, "cols": cols}
        case other:
            raise InvalidArgument(f"pty is True, False or (rows, cols), not {other!r}")
