"""Which class stands for the controls of which provider."""

from __future__ import annotations

from typing import Any

from .client import Client
from .controls import AsyncControl, AsyncOpenControl
from .desktop import AsyncDesktop

_CLASSES: dict[str, type[AsyncControl]] = {"desktop": AsyncDesktop}


def bind(client: Client, url: str, declared: dict[str, Any]) -> dict[str, AsyncControl]:
    """The controls of the sandbox at `url`, by name."""
    return {
        name: _CLASSES.get(config["provider"], AsyncOpenControl)(client, url, name, config)
        for name, config in declared.items()
    }
