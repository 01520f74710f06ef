"""Where a daemon is: in a home of this machine, or at a URL."""

from __future__ import annotations

from dataclasses import dataclass, field

from .values import StrPath


@dataclass(frozen=True)
class Endpoint:
    """A daemon that listens on TCP. It may be given wherever a `home` is taken.

    `token` is HUTCH_TOKEN by default, and `ca_file` is HUTCH_CA_FILE or else the system's CAs.
    """

    url: str
    token: str | None = field(default=None, repr=False)
    ca_file: StrPath | None = None


Home = StrPath | Endpoint
