"""A plugin's main class, and what it knows of Hutch."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from .rpc import Json

T = TypeVar("T")


@dataclass
class Context:
    """`data_dir` is a folder for the plugin's own files.

    In create_booter(), `record` is the sandbox's and `user` its holder: None for the operator.
    """

    plugin_name: str
    data_dir: Path
    provider_settings: Json = field(default_factory=dict)
    user: str | None = None
    record: Json | None = None

    def get_config(self, umo: str | None = None) -> Json:
        """The part of config.json that is for plugins, which is the same for every session."""
        return {"provider_settings": self.provider_settings}


class Star:
    """main.py has one subclass. It is made with the context, and with `config` if it takes that."""

    def __init__(self, context: Context, config: Json | None = None) -> None:
        self.context = context

    async def initialize(self) -> None:
        """Runs once it is made. Providers are registered by the end of this."""

    async def terminate(self) -> None:
        """Runs when the plugin is unloaded or reloaded, and when hutchd ends."""


def register(name: str, author: str = "", *about: Any, **more: Any) -> Callable[[T], T]:
    """Marks the main class for the reader. Hutch takes these facts from metadata.yaml."""
    return lambda cls: cls
