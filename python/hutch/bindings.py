"""Which class stands for the controls of which provider."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from .browser import AsyncBrowser
from .client import Client
from .controls import AsyncControl, AsyncOpenControl, OpenControl
from .desktop import AsyncDesktop
from .errors import UnsupportedFeature
from .gamepad import AsyncGamepad
from .vr import AsyncVR

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    from .plugin.control import ControlProvider

_CLASSES: dict[str, type[AsyncControl]] = {
    "browser": AsyncBrowser,
    "desktop": AsyncDesktop,
    "gamepad": AsyncGamepad,
    "vr": AsyncVR,
}

# A module stays as it was imported, whatever pip does later, and so does its version.
_imported: dict[str, tuple[type[ControlProvider], str]] = {}


def entry_points_of(provider: str | None = None) -> list[tuple[EntryPoint, str, str]]:
    """Those of one provider or of all, each with its package's name and version. This is slow."""
    from importlib.metadata import entry_points

    return [
        (entry, entry.dist.name, entry.dist.version)
        for entry in entry_points(group="hutch.controls.v1")
        if entry.dist and provider in (None, entry.name)
    ]


def installed_versions() -> dict[str, str]:
    """Of every provider that this process has or would import."""
    found = {entry.name: version for entry, _, version in entry_points_of()}
    return found | {name: version for name, (_, version) in _imported.items()}


class _Unusable(AsyncOpenControl):
    """Its package fails to load, which does not keep anyone from the rest of the sandbox."""

    failure: Exception

    def _target(self, rest: str = "") -> str:
        provider = self.config["provider"]
        raise UnsupportedFeature(
            f'cannot load the control provider "{provider}": {self.failure!r}'
        ) from self.failure


def _bind_plugin(client: Client, url: str, name: str, config: dict[str, Any]) -> AsyncControl:
    key = config["provider"]
    control: AsyncControl = AsyncOpenControl(client, url, name, config)
    blocking_class, version = None, None
    try:
        if key not in _imported and (entries := entry_points_of(key)):
            entry, _, version = entries[0]
            _imported[key] = entry.load(), version
        if key in _imported:
            provider, version = _imported[key]
            control = provider.async_client(client, url, name, config)
            blocking_class = provider.client
    except Exception as error:
        control = _Unusable(client, url, name, config)
        control.failure = error
    control._blocking_class = blocking_class or OpenControl
    control._version = version
    return control


def bind(client: Client, url: str, declared: dict[str, Any]) -> dict[str, AsyncControl]:
    """The controls of the sandbox at `url`, by name."""
    return {
        name: _CLASSES.get(config["provider"], _bind_plugin)(client, url, name, config)
        for name, config in declared.items()
    }


async def check_versions(controls: Iterable[AsyncControl]) -> None:
    """Fails where this process and hutchd have different versions of a provider."""
    for control in controls:
        if control._version:
            await AsyncControl.describe(control)
