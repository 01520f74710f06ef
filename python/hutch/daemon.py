"""Finds a home's daemon, and starts it when none listens."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping
from typing import Any

from .connection import Connection
from .endpoint import Endpoint, Home
from .errors import DaemonUnavailable, InvalidArgument, printable
from .options import host_path
from .waiting import Waiter

PLACE_OPTIONS = ("home", "url", "token", "ca_file")

_starting = threading.Lock()


def _forget_starts() -> None:
    global _starting
    _starting = threading.Lock()


os.register_at_fork(after_in_child=_forget_starts)


def find_home(home: Home | None) -> str | Endpoint:
    """The folder that holds the daemon's socket and state, or its endpoint with the defaults."""
    if not home and (url := os.environ.get("HUTCH_URL")):
        home = Endpoint(url)
    if isinstance(home, Endpoint):
        token = home.token or os.environ.get("HUTCH_TOKEN") or ""
        ca_file = home.ca_file or os.environ.get("HUTCH_CA_FILE")
        return Endpoint(home.url.strip(), token.strip(), host_path(ca_file) if ca_file else None)
    data = os.environ.get("XDG_DATA_HOME") or "~/.local/share"
    return host_path(home or os.environ.get("HUTCH_HOME") or os.path.join(data, "hutch"))


def home_in(options: Mapping[str, Any]) -> Home | None:
    """The daemon that the PLACE_OPTIONS of a call name."""
    home: Home | None = options.get("home")
    url, token, ca_file = map(options.get, PLACE_OPTIONS[1:])
    if not (url or token or ca_file):
        return home
    if home or not (url := url or os.environ.get("HUTCH_URL")):
        raise InvalidArgument("give either home, or url with its token and ca_file")
    return Endpoint(url, token, ca_file)


def _find_program() -> str:
    import shutil
    import sysconfig

    schemes = (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user"))
    folders = [sysconfig.get_path("scripts", scheme) for scheme in schemes] + os.get_exec_path()
    program = shutil.which("hutch", path=os.pathsep.join(folders))
    if not program:
        raise DaemonUnavailable(
            "cannot start hutchd: the `hutch` program is neither among Python's scripts nor on "
            "PATH; install Hutch with pip, or add the folder that holds it to PATH"
        )
    return program


def _serve(home: str) -> None:
    import subprocess

    with _starting:
        started = subprocess.run(
            [_find_program(), "serve", "--detach"],
            env={**os.environ, "HUTCH_HOME": home},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            check=False,
        )
    if started.returncode:
        reason = printable(started.stderr.decode(errors="replace").strip())
        raise DaemonUnavailable(f"cannot start hutchd: {reason or f'status {started.returncode}'}")


async def connect(home: str, waiter: Waiter) -> Connection:
    """A new connection to the daemon of `home`."""
    try:
        try:
            return await Connection.open(home, waiter)
        except (FileNotFoundError, ConnectionRefusedError):
            await waiter.call(lambda: _serve(home))
        return await Connection.open(home, waiter)
    except DaemonUnavailable:
        raise
    except OSError as error:
        raise DaemonUnavailable(f"cannot reach hutchd in {home}: {error.strerror}") from None
